"""Builds the rowsets of GetStatistics, GetRules and GetItemsets."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.algorithms.association.content import RuleNodes, take_text
from dmxlite.algorithms.association.declaration import least_count
from dmxlite.algorithms.model import RulePage
from dmxlite.common.arrays import Indices, offsets_of
from dmxlite.errors import BindError
from dmxlite.limits import MOST_PATTERN_CHARACTERS

_Captions: TypeAlias = Callable[[Indices, pa.Array], pa.Array]

# What SSAS tells its viewers. A page here may be of any size.
_PAGE_SIZE = 2000
_REPEAT = re.compile(r"(\)?)\{(?:[0-9]{1,9},)?([0-9]{1,9}),?\}")
# A sort is one of these, plus 1 for descending.
_SORTS = {0: "probability", 2: "importance", 4: "support", 6: "size", 8: "text"}


def statistics(nodes: RuleNodes) -> pa.Table:
    """Return one row with the least and greatest of each measure."""
    columns = {"MAX_PAGE_SIZE": pa.array([_PAGE_SIZE])}
    for measure, (least, greatest) in nodes.ranges().items():
        is_count = measure in ("SUPPORT", "ITEMSET_SIZE")
        name, kind = (measure, pa.int64()) if is_count else (f"RULE_{measure}", pa.float64())
        columns[f"MIN_{name}"] = pa.array([least], kind)
        columns[f"MAX_{name}"] = pa.array([greatest], kind)
    return pa.table(columns)


def list_rules(
    nodes: RuleNodes, page: RulePage, least_probability: float, least_importance: float
) -> pa.Table:
    """Return one page of the rules that are at least this probable and important."""
    rules, conditions = nodes.rules, nodes.names.conditions(page.long_names)
    strong = (rules.probability >= least_probability) & (rules.importance >= least_importance)
    measures = {"probability": rules.probability, "importance": rules.importance}
    total, shown = _select_page(
        page, np.flatnonzero(strong), measures, nodes.rule_captions, conditions
    )
    offsets, members = nodes.rule_members(shown)
    headings = (
        nodes.rule_ids(shown),
        nodes.rule_captions(shown, conditions),
        rules.support[shown],
        rules.probability[shown],
        rules.importance[shown],
    )
    return _lay_out(nodes, page, total, headings, np.diff(offsets), members)


def list_itemsets(
    nodes: RuleNodes, page: RulePage, least_size: int, least_support: float
) -> pa.Table:
    """Return one page of the listed itemsets that are at least this large and common."""
    support, size, listed = nodes.itemsets.support, nodes.itemsets.size, nodes.listed
    conditions, case_count = nodes.names.conditions(page.long_names), int(support[0])
    strong = (size >= least_size) & (support >= least_count(least_support, case_count))
    measures = {"support": support, "size": size}
    total, shown = _select_page(
        page, listed[strong[listed]], measures, nodes.itemset_captions, conditions
    )
    headings = (
        nodes.itemset_ids(shown),
        nodes.itemset_captions(shown, conditions),
        support[shown],
        support[shown] / case_count,
        pa.nulls(len(shown), pa.float64()),
    )
    return _lay_out(nodes, page, total, headings, size[shown], nodes.itemsets.members(shown)[1])


def _select_page(
    page: RulePage,
    rows: Indices,
    measures: Mapping[str, NDArray[Any]],
    captions: _Captions,
    conditions: pa.Array,
) -> tuple[int, Indices]:
    """Return how many of `rows` match, and those on the page. Ties stay in node order."""
    _check_page(page, [*measures, "text"])
    if page.pattern:
        rows = rows[_search(captions(rows, conditions), page.pattern)]
    measure, descending = _SORTS[page.sort // 2 * 2], page.sort % 2
    total = len(rows)
    if measure == "text":
        keys = captions(rows, pc.utf8_lower(conditions))
    else:
        keys = measures[measure][rows]
        if page.last < total:  # Sort only those that can be on the page or before it.
            costs = -keys if descending else keys
            near = np.flatnonzero(costs <= np.partition(costs, page.last)[page.last])
            rows, keys = rows[near], keys[near]
    order = pc.array_sort_indices(keys, order="descending" if descending else "ascending")
    return total, rows[order.to_numpy()[page.first : page.last + 1]]


def _check_page(page: RulePage, measures: list[str]) -> None:
    if not 0 <= page.first <= page.last:
        raise BindError(
            f"there is no page from {page.first} to {page.last}",
            hint="positions count from 0, and the last cannot come before the first",
        )
    if _SORTS.get(page.sort // 2 * 2) not in measures:
        choices = ", ".join(
            f"{sort} for {name}" for sort, name in _SORTS.items() if name in measures
        )
        raise BindError(
            f"the sort cannot be {page.sort}", hint=f"give {choices}, plus 1 for descending"
        )


def _expanded_length(pattern: str) -> int:
    """Return an upper bound on a pattern's length once its counted repeats are written out.

    A repeated group is taken to be the whole pattern.
    """
    repeats = [(group, int(most)) for group, most in _REPEAT.findall(pattern)]
    length = len(pattern) + sum(most for group, most in repeats if not group)
    return length * math.prod(max(most, 1) for group, most in repeats if group)


def _search(captions: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Mark the captions that match a regular expression.

    Arrow matches with RE2, whose time is at worst the text's length times the pattern's.
    """
    if _expanded_length(pattern) > MOST_PATTERN_CHARACTERS:
        raise BindError(
            f"a pattern can have at most {MOST_PATTERN_CHARACTERS:,} characters",
            hint="a repeat such as {50} counts as if it were written out; * and + do not",
        )
    try:
        # With no text to search, Arrow would not look at the pattern.
        pc.match_substring_regex("", pattern, ignore_case=True)
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise BindError(
            f"the filter is not a valid regular expression: {reason}",
            hint=r"put \ before ( ) [ ] * + ? to match them; lookaround and \1 are not supported",
        ) from None
    matches = pc.match_substring_regex(captions, pattern, ignore_case=True)
    return np.asarray(matches.to_numpy(zero_copy_only=False))


def _lay_out(
    nodes: RuleNodes,
    page: RulePage,
    total: int,
    headings: tuple[Any, ...],
    sizes: Indices,
    members: NDArray[Any],
) -> pa.Table:
    """Make the rowset: the number of matches, then a row for each node and each of its items."""
    starts = offsets_of(sizes + 1) + 1
    is_item = np.ones(starts[-1], dtype=np.bool_)
    is_item[0] = is_item[starts[:-1]] = False
    is_heading = ~is_item
    is_heading[0] = False
    heading = pa.array(is_heading.cumsum() - 1, mask=~is_heading)
    item = pa.array(is_item.cumsum() - 1, mask=~is_item)
    ids, captions, support, probability, importance = headings
    supports = pa.array(np.append(total, support), pa.float64())
    return pa.table(
        {
            "NODE_UNIQUE_NAME": ids.take(heading),
            "NODE_CAPTION": captions.take(heading),
            "NODE_SUPPORT": supports.take(pa.array(is_heading.cumsum(), mask=is_item)),
            "NODE_PROBABILITY": pc.take(probability, heading),
            "NODE_LIFT": pc.take(importance, heading),
            "NODE_SIZE": pc.take(sizes, heading),
            "ATTRIBUTE_NAME": take_text(nodes.names.attribute(page.long_names), members).take(item),
            "ATTRIBUTE_VALUE": take_text(nodes.names.state, members).take(item),
        }
    )
