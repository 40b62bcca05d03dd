"""GROUP BY: of a query's rows, a batch at a time, or within each of a column of nested tables.

COUNT, SUM, AVG, MIN and MAX as partial results that merge exactly, in any order.

A partial result is a table whose first column, `group`, says which group each row belongs to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import convert_column
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Indices, offsets_of, owners_of
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.operators import is_true, unsigned_zero, without_case
from dmxlite.engine.evaluator.ordering import combinations, first_of_each, sort_order
from dmxlite.engine.evaluator.values import Bound
from dmxlite.errors import DataError, Span
from dmxlite.runtime.monitor import Monitor

_WIDE_INTEGER = pa.decimal128(38, 0)
_MANTISSA_BITS = 53
# Runs some work on each of a query's frames, and gives the results in order.
EachFrame: TypeAlias = Callable[[Callable[[Frame], Any]], Iterator[Any]]


class Aggregate(ABC):
    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        """The partial result of some values, none of them NULL."""
        return pa.table({"group": groups, "value": values})

    @abstractmethod
    def merge(self, partial: pa.Table) -> pa.Table:
        """The same result in as few rows as it takes."""

    @abstractmethod
    def finish(self, merged: pa.Table, group_count: int) -> pa.Array: ...


class Count(Aggregate):
    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        return pa.table({"group": groups, "value": pa.repeat(1, len(groups))})

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group"], "sum")

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        return _by_group(merged, group_count).fill_null(0)


@dataclass(frozen=True)
class ExactSum(Aggregate):
    """Adding doubles as they come would round by their order, so add mantissas by exponent."""

    result: DataType
    span: Span
    averaged: bool = False

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        exponents = np.zeros(len(values), dtype=np.int32)
        if pa.types.is_floating(values.type):
            fractions, exponents = np.frexp(values.to_numpy())
            values = convert_column(pa.array(np.ldexp(fractions, _MANTISSA_BITS)), DataType.LONG)
            exponents -= _MANTISSA_BITS
        columns = [groups, exponents, values.cast(_WIDE_INTEGER), pa.repeat(1, len(groups))]
        return pa.table(columns, ["group", "exponent", "value", "count"])

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group", "exponent"], "sum")

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        if self.result is DataType.LONG:
            try:
                return _by_group(merged, group_count).cast(pa.int64())
            except pa.ArrowInvalid:
                raise self._too_large() from None
        merged = merged.sort_by("exponent")
        groups = merged["group"].to_numpy()
        counts = np.bincount(groups, merged["count"].to_numpy(), group_count)
        with np.errstate(over="ignore"):
            mantissas = merged["value"].cast(pa.float64()).to_numpy()
            terms = np.ldexp(mantissas, merged["exponent"].to_numpy())
        totals = np.bincount(groups, terms, group_count)
        if not np.isfinite(totals).all():
            raise self._too_large()
        divisors = np.maximum(counts, 1) if self.averaged else 1.0
        return pa.array(totals / divisors, mask=counts == 0)

    def _too_large(self) -> DataError:
        return DataError("the sum is too large", span=self.span)


@dataclass(frozen=True)
class Extreme(Aggregate):
    function: str  # min, max

    def merge(self, partial: pa.Table) -> pa.Table:
        if not pa.types.is_string(partial["value"].type):
            return _reduced(partial, ["group"], self.function)
        # Text compares without case. Sorting by its bytes first settles which spelling wins a tie.
        rows = _reduced(partial, ["group", "value"]).sort_by("value")
        rows = rows.take(sort_order([(rows["value"], self.function == "max")]))
        return rows.filter(first_of_each([rows["group"]], len(rows)))

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        return _by_group(merged, group_count)


@dataclass(frozen=True)
class Distinct(Aggregate):
    """`inner`, given each of a group's values once."""

    inner: Aggregate

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        return super().start(groups, without_case(values))

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group", "value"])

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        groups, values = (each.combine_chunks() for each in merged.columns)
        return self.inner.finish(self.inner.merge(self.inner.start(groups, values)), group_count)


def _reduced(partial: pa.Table, keys: list[str], function: str | None = None) -> pa.Table:
    """One row for each combination of `keys`, which lead, with `function` of the other columns."""
    others = partial.column_names[len(keys) :]
    grouped = partial.group_by(keys, use_threads=False)
    reduced = grouped.aggregate([(name, function) for name in others])
    return reduced.rename_columns(partial.column_names)


def _by_group(merged: pa.Table, group_count: int) -> pa.Array:
    """Each group's one value; NULL if it has none."""
    rows = pc.index_in(np.arange(group_count), merged["group"].combine_chunks())
    return merged["value"].combine_chunks().take(rows)


class _Tally(NamedTuple):
    """Groups so far. The first key is the table that a group is in; a query has only table 0."""

    keys: list[pa.Array]
    sizes: Indices
    partials: list[pa.Table]

    @property
    def rows_held(self) -> int:
        return len(self.sizes) + sum(map(len, self.partials))


@dataclass(frozen=True)
class Grouping:
    """Its frames hold the keys and then the aggregates, by position, in the order of the keys."""

    where: Bound | None
    keys: tuple[Bound, ...]
    aggregates: tuple[tuple[Aggregate, Bound], ...]

    def of_query(self, each_frame: EachFrame, monitor: Monitor) -> Iterator[Frame]:
        def tally(frame: Frame) -> _Tally:
            return self._tally(frame, np.zeros(frame.length, dtype=np.int64))

        tallies = [self._empty(table_count=1)]
        waiting = 0
        for each in each_frame(tally):
            monitor.check()
            tallies.append(each)
            # Merging only once the newcomers outweigh the rest keeps the whole linear.
            if (waiting := waiting + each.rows_held) > tallies[0].rows_held:
                tallies, waiting = [self._merged(tallies)], 0
        yield self._finish(tallies)[1]

    def of_tables(self, table: TableColumn, outer: Frame) -> TableColumn:
        tally = self._tally(table.within(outer), owners_of(table.offsets))
        owners, groups = self._finish([self._empty(outer.length), tally])
        return TableColumn(offsets_of(np.bincount(owners, minlength=outer.length)), groups)

    def _empty(self, table_count: int) -> _Tally:
        """With no GROUP BY a table is one group, even if it has no rows."""
        count = 0 if self.keys else table_count
        keys = [pa.array(np.arange(count)), *(pa.nulls(0, key.type.arrow) for key in self.keys)]
        partials = [
            aggregate.start(pa.nulls(0, pa.int64()), pa.nulls(0, argument.type.arrow))
            for aggregate, argument in self.aggregates
        ]
        return _Tally(keys, np.zeros(count, dtype=np.int64), partials)

    def _tally(self, frame: Frame, owners: Indices) -> _Tally:
        if self.where:
            kept = np.flatnonzero(is_true(self.where.evaluate(frame)))
            frame, owners = frame.take(kept), owners[kept]
        keys = [pa.array(owners), *(_values(key, frame) for key in self.keys)]
        groups, firsts = combinations(keys)
        partials = []
        for aggregate, argument in self.aggregates:
            known = pa.table({"group": groups, "value": _values(argument, frame)}).drop_null()
            started = aggregate.start(*(each.combine_chunks() for each in known.columns))
            partials.append(aggregate.merge(started))
        return _Tally([key.take(firsts) for key in keys], np.bincount(groups), partials)

    def _merged(self, tallies: Sequence[_Tally]) -> _Tally:
        keys = [pa.concat_arrays(each) for each in zip(*(t.keys for t in tallies), strict=True)]
        starts = offsets_of(np.array([len(each.sizes) for each in tallies]))
        partials = [
            pa.concat_tables(
                each.set_column(0, "group", pc.add(each["group"], start))
                for each, start in zip(tables, starts, strict=False)
            )
            for tables in zip(*(each.partials for each in tallies), strict=True)
        ]
        sizes = np.concatenate([each.sizes for each in tallies])
        return self._regrouped(_Tally(keys, sizes, partials), *combinations(keys))

    def _regrouped(self, tally: _Tally, groups: Indices, shown: Indices) -> _Tally:
        """Each old group joins one of `groups`, whose keys are those of the old ones `shown`."""
        partials = [
            aggregate.merge(each.set_column(0, "group", pc.take(groups, each["group"])))
            for (aggregate, _), each in zip(self.aggregates, tally.partials, strict=True)
        ]
        sizes = np.bincount(groups, tally.sizes).astype(np.int64)
        return _Tally([key.take(shown) for key in tally.keys], sizes, partials)

    def _finish(self, tallies: Sequence[_Tally]) -> tuple[Indices, Frame]:
        """The table that each group is in, and the groups."""
        tally = self._merged(tallies)
        if any(key.type is DataType.TEXT for key in self.keys):
            tally = self._without_case(tally)
        count = len(tally.sizes)
        results = [
            aggregate.finish(merged, count)
            for (aggregate, _), merged in zip(self.aggregates, tally.partials, strict=True)
        ]
        order = sort_order([(key, False) for key in tally.keys])
        owners, *columns = (each.take(order) for each in (*tally.keys, *results))
        return owners.to_numpy(), Frame(dict(enumerate(columns)), count)

    def _without_case(self, tally: _Tally) -> _Tally:
        """Groups that differ only in case become one, under the commonest spelling."""
        names = [str(position) for position in range(len(tally.keys) + 1)]
        ranked = pa.table([-tally.sizes, *tally.keys], names)
        order = pc.sort_indices(ranked, [(name, "ascending") for name in names]).to_numpy()
        groups, firsts = combinations([without_case(key.take(order)) for key in tally.keys])
        return self._regrouped(tally, groups[np.argsort(order)], order[firsts].astype(np.int64))


def _values(bound: Bound, frame: Frame) -> pa.Array:
    values = bound.evaluate(frame)
    if bound.type is DataType.DOUBLE:  # Converting makes NaN missing.
        return unsigned_zero(convert_column(values, DataType.DOUBLE))
    return values
