"""Read a table as series: find their keys, their step, what a gap means, and the known inputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.cases.schema import Column, ContentType, DataType, spell
from dmxlite.cases.series.panels import FEWEST_POINTS
from dmxlite.cases.series.recognition import fit_timeline, misfits
from dmxlite.cases.series.steps import TimeStep
from dmxlite.cases.series.timelines import Timeline, stamps_of
from dmxlite.cases.source_options import SourceOptions
from dmxlite.cases.store import to_numbers
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_SLICES_PER_POINT
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.profiling.columns import LeftOut, read_column
from dmxlite.validation.profiling.identifiers import is_named_as_id, words_of
from dmxlite.validation.profiling.reading import is_whole

_MOST_INPUT_STATES = 20
_LONGEST_CLOSURE, _SELDOM = 4, 0.1  # In slices; and the share of values that a gap follows.
_UNITS_TRIED = ("year", "quarter", "month", "week", "day", "hour", "minute", "second", None)
_PLANNED = re.compile(
    r"price|promo|discount|deal|offer|coupon|campaign|markdown|feat|display|advert|holiday|event"
    r"|budget|plan|^open$"
)
_DATE_PARTS = frozenset("year yr quarter month mnth week weekday dow day hour hr season".split())
_GROUP_BY = (
    "add the rows up first, as in SELECT Store, CAST(Time AS date) AS Day, SUM(Units) AS Units "
    "FROM sales GROUP BY Store, CAST(Time AS date)"
)


@dataclass(frozen=True)
class SeriesProfile:
    """What each column is to be in a forecasting model, and how the rows lie in time."""

    parts: list[Column | LeftOut]
    step: TimeStep | None  # None if TIME_STEP cannot say it, as for opening hours.
    substitute: int | str | None  # For MISSING_VALUE_SUBSTITUTION; None if there is no gap.
    gap_count: int
    cycles: tuple[float, ...]
    longest: int  # The slices in the longest series.


class _Sorted(NamedTuple):
    """The rows in order of key and time."""

    keys: Indices
    times: pa.Array
    values: Floats


def profile_series(
    table: pa.Table, target: int, time: int, options: SourceOptions, monitor: Monitor
) -> SeriesProfile:
    """Give each column its part in a model that forecasts `target` along `time`."""
    if not len(table):
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    names, given = (
        table.column_names,
        monitor.tracked("profiling columns", table.columns, table.num_columns),
    )
    columns = [read_column(column, options) for column in given]
    values = _required(names[target], columns[target], "the target", (pa.int64(), pa.float64()))
    kinds = pa.int64(), pa.float64(), DataType.DATE.arrow
    times = _required(names[time], columns[time], "the time", kinds)
    if times.null_count:
        raise DataError(
            f"{bracket(names[time])} cannot be the time: it is blank in {times.null_count:,} rows",
            hint="leave those rows out in the source query",
        )
    others = {
        position: column
        for position, column in enumerate(columns)
        if position not in (target, time)
        and not (isinstance(column, LeftOut) or pa.types.is_list(column.type))
    }
    ranks = np.unique(stamps_of(times), return_inverse=True)[1]
    key_columns, keys = _find_keys(names, others, ranks, monitor)
    order = np.lexsort((ranks, keys))
    rows = _Sorted(keys[order], times.take(order), to_numbers(values)[order])

    def part(position: int) -> Column | LeftOut:
        monitor.check()
        name, column = names[position], columns[position]
        if isinstance(column, LeftOut):
            return column
        if pa.types.is_list(column.type):
            return LeftOut("it is a nested table")
        data_type = DataType.of_arrow(column.type)
        if position in key_columns:
            return Column(name, data_type, ContentType.KEY)
        if position in (target, time):
            content = ContentType.KEY_TIME if position == time else ContentType.CONTINUOUS
            return Column(name, data_type, content)
        return _input(name, column.take(order), rows)

    return _laid_out([*map(part, range(len(names)))], rows)


def _required(
    name: str, column: pa.Array | LeftOut, role: str, kinds: Sequence[pa.DataType]
) -> pa.Array:
    if not isinstance(column, LeftOut) and column.type in kinds:
        return column
    reason = column.reason if isinstance(column, LeftOut) else "it does not hold numbers"
    raise DataError(
        f"{bracket(name)} cannot be {role} of a forecast: {reason}",
        hint="the target is a column of numbers, and the time is one of dates or numbers",
    )


def _codes(values: pa.Array) -> Indices:
    """Number the distinct values from 0. NULL counts as one."""
    return np.asarray(values.dictionary_encode(null_encoding="encode").indices, dtype=np.int64)


def _combined(columns: Sequence[Indices], length: int) -> Indices:
    """Number the distinct combinations of some columns' codes from 0."""
    codes = np.zeros(length, dtype=np.int64)
    for column in columns:
        codes = _codes(pa.array(codes * (column.max() + 1) + column))
    return codes


def _find_keys(
    names: Sequence[str], columns: Mapping[int, pa.Array], ranks: Indices, monitor: Monitor
) -> tuple[list[int], Indices]:
    """Return the columns that tell apart the rows of one time, and the number of each row's key.

    It starts from every column that could name a series. It then drops those that are not needed,
    beginning with those whose values come and go, as a price's do.
    """
    size = len(ranks)
    kept = {
        position: codes
        for position, column in columns.items()
        if column.type in (pa.string(), pa.int64()) and not column.null_count
        if FEWEST_POINTS * ((codes := _codes(column)).max() + 1) <= size
    }

    def is_enough(chosen: Sequence[Indices]) -> bool:
        monitor.check()
        return bool(_combined([*chosen, ranks], size).max() + 1 == size)

    def likeness_to_a_key(position: int) -> tuple[bool, float, int]:
        codes = kept[position]
        presence = (_combined([codes, ranks], size).max() + 1) / (codes.max() + 1)
        is_name = columns[position].type == pa.string() or is_named_as_id(names[position])
        return is_name, float(presence), -position

    if is_unique := is_enough([*kept.values()]):
        for position in sorted(kept, key=likeness_to_a_key):
            if is_enough([codes for other, codes in kept.items() if other != position]):
                del kept[position]
    keys = _combined([*kept.values()], size)
    if not is_unique or (kept and FEWEST_POINTS * (keys.max() + 1) > size):
        message = "several rows share a time, and no columns divide them into series"
        raise DataError(message, hint=_GROUP_BY)
    return list(kept), keys


def _input(name: str, values: pa.Array, rows: _Sorted) -> Column | LeftOut:
    """Declare a column as a known input, if it looks like something that is planned ahead."""
    data_type, codes = DataType.of_arrow(values.type), _codes(values)
    changes = (np.diff(codes) != 0)[np.diff(rows.keys) == 0]
    words = words_of(name)
    is_planned, state_count = any(map(_PLANNED.search, words)), len(values.drop_null().unique())
    if not changes.any():
        return LeftOut("it never changes within a series")
    if data_type is DataType.DATE or (words and _DATE_PARTS.issuperset({*words} - {"of"})):
        return LeftOut("the model takes its calendar from the time")
    if not data_type.is_number or (state_count <= 2 and is_whole(values)):
        if state_count > _MOST_INPUT_STATES:
            return LeftOut("it has too many states to learn the effect of each")
        return Column(name, data_type, ContentType.DISCRETE, is_regressor=True)
    # A measure such as revenue moves whenever the target does; a setting stays put for a while.
    moves = (np.diff(rows.values) != 0)[np.diff(rows.keys) == 0]
    if is_planned or 2 * np.count_nonzero(changes & moves) < np.count_nonzero(moves):
        return Column(name, data_type, ContentType.CONTINUOUS, is_regressor=True)
    return LeftOut("it may not be known in advance; if it is, add it as a REGRESSOR")


def _laid_out(parts: list[Column | LeftOut], rows: _Sorted) -> SeriesProfile:
    """Choose the step, and what is to fill the gaps."""
    data_type, has_value = DataType.of_arrow(rows.times.type), ~np.isnan(rows.values)
    if np.bincount(rows.keys, has_value).max() < FEWEST_POINTS:
        raise DataError(f"no series has the {FEWEST_POINTS} values that a forecast needs")
    step = _common_step(rows.times.unique().sort(), data_type)
    timeline = fit_timeline(rows.keys, rows.times, data_type)
    is_uneven: Mask = misfits(timeline, rows.keys, timeline.ticks(rows.times))
    lengths = _lengths(timeline, rows)
    lacks_zeros = _lacks_zeros(timeline, rows) and lengths.sum() > has_value.sum()
    if step:
        declared = fit_timeline(rows.keys, rows.times, data_type, step)
        if is_uneven.any() or lacks_zeros or np.array_equal(_lengths(declared, rows), lengths):
            timeline, lengths = declared, _lengths(declared, rows)
        else:
            step = None
    is_sparse = lengths.sum(dtype=float) > MOST_SLICES_PER_POINT * has_value.sum()
    if is_sparse or (is_uneven.any() and not step):
        time = spell(rows.times[is_uneven.argmax()].as_py())
        raise DataError(f"the times are not evenly spaced, as at {time}", hint=_GROUP_BY)
    gap_count = int(lengths.sum() - has_value.sum())
    substitute = None if not gap_count else 0 if _lacks_zeros(timeline, rows) else "Previous"
    return SeriesProfile(parts, step, substitute, gap_count, timeline.cycles, int(lengths.max()))


def _lengths(timeline: Timeline, rows: _Sorted) -> Indices:
    """Return the slices from each series' first value to its last."""
    has_value = ~np.isnan(rows.values)
    slices = timeline.slices(rows.times)[has_value]
    _, firsts, counts = np.unique(rows.keys[has_value], return_index=True, return_counts=True)
    return np.asarray(slices[firsts + counts - 1] - slices[firsts] + 1)


def _lacks_zeros(timeline: Timeline, rows: _Sorted) -> bool:
    """Whether values come close to 0 but are never 0, as in an extract of what was sold.

    Long holes among large values are data that was not recorded, and no run of zeros.
    """
    has_value = ~np.isnan(rows.values)
    values, keys = rows.values[has_value], rows.keys[has_value]
    # A few may be negative, as returns are.
    lowest, low, median = np.quantile(values, (0.01, 0.05, 0.5))
    gaps = (np.diff(timeline.slices(rows.times)[has_value]) - 1) * (np.diff(keys) == 0)
    # A series that is so seldom missing would hardly have a long run of zeros.
    chances = np.bincount(keys[1:], gaps > 0, keys[-1] + 1) / np.bincount(keys).clip(1)
    is_hole = (gaps > _LONGEST_CLOSURE) & (chances[keys[1:]] < _SELDOM)
    is_hole &= np.maximum(values[:-1], values[1:]) > median / 5
    if 2 * gaps[is_hole].sum() > gaps.sum():
        return False
    is_count = values.min() == 1 and np.array_equal(values, values.round())
    return not (values == 0).any() and bool(is_count or (low > 0 and lowest < median / 5))


def _common_step(times: pa.Array, data_type: DataType) -> TimeStep | None:
    """Return the longest step that reaches all these distinct, sorted times exactly."""
    keys = np.zeros(len(times), dtype=np.int64)
    for unit in _UNITS_TRIED:
        step = TimeStep(1.0, unit)
        try:
            timeline = fit_timeline(keys, times, data_type, step)
        except DataError:  # The unit does not suit this kind of time.
            continue
        slices = timeline.slices(times)
        if (timeline.has_dates or not unit) and timeline.times(keys, slices).equals(times):
            return step._replace(size=float(np.gcd.reduce(np.diff(slices))))
    return None
