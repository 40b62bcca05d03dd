"""The procedures behind the viewer of association rules and itemsets."""

import math

from dmxlite.algorithms.model import RuleBook, RulePage
from dmxlite.engine.binder.context import capability
from dmxlite.engine.procedures.arguments import (
    Arguments,
    flag,
    number,
    text_or_blank,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.viewer_arguments import MODEL, rounded
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows

_FIRST, _LAST, _SORT = rounded("first"), rounded("last"), rounded("sort", 9)
_MIN_PROBABILITY, _MIN_IMPORTANCE = number("min_probability"), number("min_importance")
_MIN_SIZE, _MIN_SUPPORT = number("min_size"), number("min_support")
_PATTERN = text_or_blank("'pattern'", called="the pattern")
_LONG_NAMES = flag("long_names")


@procedure(
    "GetStatistics",
    [MODEL],
    "The ranges of support, size, probability and importance.",
    example="GetStatistics('DemoBaskets')",
)
def _statistics(arguments: Arguments) -> Rows:
    return frame_rows(_rule_book(arguments).statistics())


@procedure(
    "GetRules",
    [MODEL, _FIRST, _LAST, _SORT, _MIN_PROBABILITY, _MIN_IMPORTANCE, _PATTERN, _LONG_NAMES],
    "A page of rules. sort is 0 for probability, 2 importance or 8 text, plus 1 to descend.",
    example="GetRules('DemoBaskets', 0, 4, 1, 0.4, 0, '', FALSE)",
)
def _rules(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    probability, importance = arguments.read(_MIN_PROBABILITY), arguments.read(_MIN_IMPORTANCE)
    return frame_rows(book.list_rules(_page(arguments), probability, importance))


@procedure(
    "GetItemsets",
    [MODEL, _FIRST, _LAST, _SORT, _MIN_SIZE, _MIN_SUPPORT, _PATTERN, _LONG_NAMES],
    "A page of itemsets. sort is 4 for support, 6 size or 8 text, plus 1 to descend.",
    example="GetItemsets('DemoBaskets', 0, 4, 5, 2, 10, '', FALSE)",
)
def _itemsets(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    size, support = arguments.read(_MIN_SIZE), arguments.read(_MIN_SUPPORT)
    return frame_rows(book.list_itemsets(_page(arguments), math.ceil(size), support))


def _rule_book(arguments: Arguments) -> RuleBook:
    model = arguments.read(MODEL)
    return capability(model, RuleBook, "listing rules", arguments.span)


def _page(arguments: Arguments) -> RulePage:
    return RulePage(
        first=arguments.read(_FIRST),
        last=arguments.read(_LAST),
        sort=arguments.read(_SORT),
        pattern=arguments.read(_PATTERN),
        long_names=arguments.read(_LONG_NAMES),
    )
