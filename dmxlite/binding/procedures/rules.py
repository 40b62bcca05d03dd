"""The procedures behind SSAS's association viewer."""

import math

from dmxlite.algorithms.model import RuleBook, RulePage
from dmxlite.binding.context import capability
from dmxlite.binding.procedures.registry import Arguments, procedure
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows


@procedure(
    "GetStatistics",
    "'model'",
    "The ranges of support, size, probability and importance.",
    example="GetStatistics('DemoBaskets')",
)
def _statistics(arguments: Arguments) -> Rows:
    return frame_rows(_rule_book(arguments).statistics())


@procedure(
    "GetRules",
    "'model', first, last, sort, min_probability, min_importance, 'pattern', long_names",
    "A page of rules. sort is 0 for probability, 2 importance or 8 text, plus 1 to descend.",
    example="GetRules('DemoBaskets', 0, 4, 1, 0.4, 0, '', FALSE)",
)
def _rules(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    page, probability, importance = _page(arguments, "min_probability", "min_importance")
    return frame_rows(book.list_rules(page, probability, importance))


@procedure(
    "GetItemsets",
    "'model', first, last, sort, min_size, min_support, 'pattern', long_names",
    "A page of itemsets. sort is 4 for support, 6 size or 8 text, plus 1 to descend.",
    example="GetItemsets('DemoBaskets', 0, 4, 5, 2, 10, '', FALSE)",
)
def _itemsets(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    page, size, support = _page(arguments, "min_size", "min_support")
    return frame_rows(book.list_itemsets(page, math.ceil(size), support))


def _rule_book(arguments: Arguments) -> RuleBook:
    model = arguments.model("the model's name")
    return capability(model, RuleBook, "listing rules", arguments.span)


def _page(
    arguments: Arguments, first_floor: str, second_floor: str
) -> tuple[RulePage, float, float]:
    first, last, sort = (
        arguments.whole("first"),
        arguments.whole("last"),
        arguments.whole("sort", 0, 9),
    )
    floors = arguments.number(first_floor), arguments.number(second_floor)
    pattern = arguments.text_or_blank("the pattern")
    long_names = arguments.flag("long_names")
    return RulePage(
        first=first, last=last, sort=sort, pattern=pattern, long_names=long_names
    ), *floors
