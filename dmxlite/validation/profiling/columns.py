"""Each column's part in a structure: the key, the target, an input, or none.

Whether one column gives the target away.

Columns that name rows rather than describe them.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_or_null
from dmxlite.cases.schema import Column, ContentType, DataType, Table, spell
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.arrays import Indices
from dmxlite.errors import DataError, bracket
from dmxlite.limits import LARGEST_NUMBER
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.profiling.reading import NUMBER, is_whole, row_hashes, typed

MOST_STATES = 100  # The default of MAXIMUM_STATES.
_FEW_STATES = 10
_ID_WORDS = frozenset({"id", "key", "guid", "uuid", "code", "zip", "postcode"})
_FEWEST_CASES = 30
_MOST_RANGES = 128
_NEARLY_ALL = 0.95
# A group settles a state if chance would have put many other cases in it, and almost none are.
_PURE, _EXPECTED_OTHERS = 0.995, 5
_FEWEST_SETTLED, _SHARE_SETTLED = 200, 1 / 3
# Ruling out a rarer state, and so settling a common one, is what honest inputs do.
_COMMONEST_SETTLED = 0.6
SAMPLE_ROWS = 100_000
_FEW_NUMBERS, _FEW_TARGET_NUMBERS = 10, 20


def find_key(names: Sequence[str], columns: Mapping[int, pa.Array]) -> int | None:
    """One with an identifier's name comes first. A measure that happens to be unique is no key."""
    for position in sorted(columns, key=lambda at: not is_named_as_id(names[at])):
        values = columns[position]
        is_id = values.type == pa.string() or (is_named_as_id(names[position]) and is_whole(values))
        if _is_unique(values) if is_id else _counts_rows(values):
            return position
    return None


def names_rows(name: str, values: pa.Array, sample: pa.Array) -> str | None:
    """Why a column seems to identify something, if it does."""
    is_label = is_named_as_id(name) or name.lower().endswith("name")
    if (is_label and len(sample.unique()) > MOST_STATES) or _counts_rows(values):
        return "it looks like an identifier"
    return too_varied(sample)


def too_varied(values: pa.Array) -> str | None:
    """Why a column of text has too many states to learn from, if it has."""
    if values.type != pa.string():
        return None
    present = values.drop_null()
    counts = np.sort(present.value_counts().field("counts").to_numpy())[::-1]
    is_mostly_unique = len(counts) > max(_FEW_STATES, len(present) / 2)
    if not is_mostly_unique and 2 * counts[:MOST_STATES].sum() >= len(present):
        return None
    words = present.filter(pc.invert(pc.match_substring_regex(present, NUMBER)))
    if 0 < len(words) < len(present) / 2 and len(words.unique()) <= _FEW_STATES:
        return f"it is mostly numbers, but also text such as {pc.min(words).as_py()[:40]!r}"
    return "it looks like an identifier or free text"


def is_named_as_id(name: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return bool(words) and words[-1].lower() in _ID_WORDS


def _counts_rows(values: pa.Array) -> bool:
    """Whether it gives each row its own whole number, with hardly a gap."""
    if values.type != pa.int64():
        return False
    ends = pc.min_max(values).as_py()
    return ends["max"] - ends["min"] < 1.1 * len(values) and _is_unique(values)


def _is_unique(values: pa.Array) -> bool:
    if values.null_count or len(first := values[:1000]) > len(first.unique()):
        return False
    hashes = np.sort(row_hashes([values]))
    return bool((hashes[1:] != hashes[:-1]).all())


def find_leak(values: pa.Array, target: pa.Array, is_discrete: bool) -> str | None:
    """How `values` give away `target`, if they do. Every case has a target."""
    if len(target) < _FEWEST_CASES:
        return None
    groups = _groups(values)
    if not is_discrete:
        # Ranks, so that neither an outlier nor a change of scale hides a copy of the target.
        ranks = pc.rank(target, tiebreaker="min").to_numpy().astype(np.float64)
        sums = np.bincount(groups, ranks)
        return _determines(groups, float(ranks @ ranks), sums**2, float(sums.sum() ** 2))
    coded = target.dictionary_encode()
    states = coded.indices.to_numpy()
    totals = np.bincount(states)
    cells, counts = np.unique(groups * len(totals) + states, return_counts=True)
    group, state = np.divmod(cells, len(totals))
    squared_sums = np.bincount(group, counts**2)
    if reason := _determines(groups, len(states), squared_sums, float(totals @ totals)):
        return reason
    sizes, shares = np.bincount(groups)[group], totals / len(states)
    is_pure = (counts >= _PURE * sizes) & (sizes * (1 - shares[state]) >= _EXPECTED_OTHERS)
    settled = np.bincount(state, counts * is_pure)
    given_away = (settled >= _FEWEST_SETTLED) & (settled >= _SHARE_SETTLED * totals)
    found = [
        (settled[each] / totals[each], spell(coded.dictionary[each].as_py()))
        for each in np.flatnonzero(given_away & (shares <= _COMMONEST_SETTLED))
    ]
    if not found:
        return None
    share, name = max(found)
    return f"it picks out {share:.0%} of the cases of {name!r} almost without error"


def _determines(
    groups: Indices, squares: float, squared_sums: np.ndarray, squared_total: float
) -> str | None:
    """By adjusted R², which many small groups cannot inflate. A state counts as a 0/1 column."""
    sizes, count = np.bincount(groups), len(groups)
    total = squares - squared_total / count
    if total <= 0 or 2 * len(sizes) > count:
        return None
    within = squares - (squared_sums / sizes).sum()
    explained = 1 - within / (count - len(sizes)) / (total / (count - 1))
    return f"it alone explains {explained:.0%} of the target" if explained >= _NEARLY_ALL else None


def _groups(values: pa.Array) -> Indices:
    """States, or ranges of about equal size, numbered from 0. Missing is one of them."""
    coded = values.dictionary_encode(null_encoding="encode")
    ranges = min(_MOST_RANGES, len(values) // 10)
    if values.type == pa.string() or len(coded.dictionary) <= ranges:
        return np.asarray(coded.indices, np.int64)
    numbers = values.to_numpy(zero_copy_only=False)
    ordered = np.sort(numbers)[: len(values) - values.null_count]
    edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, ranges).astype(np.int64)])
    # An edge is a group of its own, since a common value such as 0 often means "did not happen".
    places = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, side="right")
    return np.asarray(np.cumsum(np.bincount(places) > 0)[places] - 1, np.int64)


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True)
class SuggestedTable:
    """A table of its key alone, which is the source's nested column at `position`."""

    table: Table
    position: int


Part: TypeAlias = Column | SuggestedTable | LeftOut


def parts_of(table: pa.Table, target: int, options: SourceOptions, monitor: Monitor) -> list[Part]:
    """Types, constants and the key are judged on all rows, and the rest on a sample."""
    if not len(table):
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    names = table.column_names
    columns: list[pa.Array | LeftOut] = []
    for column in ordered_map(partial(_read, options=options), table.columns):
        monitor.progress("profiling columns", len(columns) / len(names))
        columns.append(column)
    if isinstance(answers := columns[target], LeftOut):
        raise _no_target(names[target], answers.reason)
    usable = {at: each for at, each in enumerate(columns) if not isinstance(each, LeftOut)}
    key = find_key(names, {at: each for at, each in usable.items() if at != target})
    rows = _sample(list(usable.values()) if key is None else [usable[key]], answers)
    answers = answers.take(rows)
    predicted = _target(names[target], answers)
    is_discrete = predicted.content is ContentType.DISCRETE

    def part(position: int) -> Part:
        monitor.check()
        name, values = names[position], columns[position]
        if position == target:
            return predicted
        if isinstance(values, LeftOut):
            return values
        if position == key:
            is_text = values.type == pa.string()
            return Column(name, DataType.TEXT if is_text else DataType.LONG, ContentType.KEY)
        if pa.types.is_list(values.type):
            return _nested(name, values)
        sample = values.take(rows)
        if reason := names_rows(name, values, sample):
            return LeftOut(reason)
        if leak := find_leak(sample, answers, is_discrete):
            return LeftOut(f"it may leak the target, since {leak}")
        return _column(name, sample, _FEW_NUMBERS)

    return list(ordered_map(part, range(len(names))))


def _read(given: pa.ChunkedArray, options: SourceOptions) -> pa.Array | LeftOut:
    values = given.chunk(0) if given.num_chunks == 1 else given.combine_chunks()
    if pa.types.is_list(values.type):
        return values
    try:
        values = typed(values, options)
    except ConversionError as error:
        reason = f"it cannot be read, since in row {error.row + 1:,} {error.message}"
        return LeftOut(f"{reason}; {error.hint}" if error.hint else reason)
    if values.null_count == len(values):
        return LeftOut("it is empty")
    if not values.null_count and not pc.not_equal(values, values[0]).true_count:
        return LeftOut("it is constant")
    if values.type == pa.float64() and pc.max(pc.abs(values)).as_py() > LARGEST_NUMBER:
        return LeftOut("its numbers are too large to model")
    return values


def _sample(identity: list[pa.Array], answers: pa.Array) -> pa.Array:
    """Rows that have a target, evenly spaced in the order of their hashes."""
    rows = np.flatnonzero(answers.is_valid())
    if len(rows) > SAMPLE_ROWS:
        step = math.ceil(len(rows) / SAMPLE_ROWS)
        rows = np.sort(rows[np.argsort(row_hashes(identity)[rows])[::step]])
    return pa.array(rows)


def _target(name: str, values: pa.Array) -> Column:
    is_constant = len(values.unique()) == 1
    if reason := "it is constant" if is_constant else too_varied(values):
        raise _no_target(name, reason)
    return _column(name, values, _FEW_TARGET_NUMBERS)


def _no_target(name: str, reason: str) -> DataError:
    hint = "choose a column of numbers, or of a few states"
    return DataError(f"{bracket(name)} cannot be the target: {reason}", hint=hint)


def _column(name: str, values: pa.Array, few: int) -> Column:
    data_type = DataType.of_arrow(values.type)
    is_discrete = data_type in (DataType.TEXT, DataType.BOOLEAN)
    if not is_discrete:
        states = values.unique().drop_null()
        most = MOST_STATES if is_named_as_id(name) else min(few, len(values) / 2)
        is_discrete = len(states) <= 2 or (len(states) <= most and is_whole(states))
    return Column(name, data_type, ContentType.DISCRETE if is_discrete else ContentType.CONTINUOUS)


def _nested(name: str, lists: pa.Array) -> SuggestedTable | LeftOut:
    """Its key varies within a case, as the column that points to the case does not."""
    rows = lists.flatten()
    owners = pc.list_parent_indices(lists).to_numpy()
    same_case = pa.array(owners[1:] == owners[:-1])
    keys = [
        SuggestedTable(Table(name, (Column(field.name, kind, ContentType.KEY),)), position)
        for kind in (DataType.TEXT, DataType.LONG)
        for position, (field, values) in enumerate(zip(rows.type, rows.flatten(), strict=True))
        if DataType.of_arrow(field.type) is kind
        and not pa.types.is_nested(field.type)
        and (len(rows.type) == 1 or _varies(convert_or_null(values, kind), same_case))
    ]
    return keys[0] if keys and len(rows) else LeftOut("none of its columns names an item")


def _varies(values: pa.Array, same_case: pa.Array) -> bool:
    return bool(pc.and_(pc.not_equal(values[1:], values[:-1]), same_case).true_count)
