"""GROUP BY, over a query's rows a batch at a time, or within each of a column of nested tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import convert_column
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Indices, offsets_of, owners_of
from dmxlite.engine.evaluator.aggregates import Aggregate
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.operators import is_true, unsigned_zero, without_case
from dmxlite.engine.evaluator.ordering import combinations, sort_order
from dmxlite.engine.evaluator.values import Bound
from dmxlite.runtime.monitor import Monitor


class _Tally(NamedTuple):
    """The groups found so far, with their sizes and each aggregate's partial result.

    The first key says which nested table a group is in. A whole query has only table 0.
    """

    keys: list[pa.Array]
    sizes: Indices
    partials: list[pa.Table]

    @property
    def rows_held(self) -> int:
        return len(self.sizes) + sum(map(len, self.partials))


@dataclass(frozen=True)
class Grouping:
    """The plan of a SELECT's WHERE, GROUP BY and aggregates.

    It gives frames that have a row for each group, sorted by key. Their columns are the keys and
    then the aggregates.
    """

    where: Bound | None
    keys: tuple[Bound, ...]
    aggregates: tuple[tuple[Aggregate, Bound], ...]

    def tally_frame(self, frame: Frame) -> _Tally:
        """Group one of a query's frames, for `of_query` to merge with the others."""
        return self._tally(frame, np.zeros(frame.length, dtype=np.int64))

    def of_query(self, frame_tallies: Iterable[_Tally], monitor: Monitor) -> Frame:
        """Merge the tallies of all a query's frames into one frame, with a row for each group."""
        tallies = [self._empty(table_count=1)]
        waiting = 0
        for tally in frame_tallies:
            monitor.check()
            tallies.append(tally)
            # Merging only once the newcomers outweigh the rest keeps the whole linear.
            if (waiting := waiting + tally.rows_held) > tallies[0].rows_held:
                tallies, waiting = [self._merged(tallies)], 0
        return self._finish(tallies)[1]

    def of_tables(self, table: TableColumn, outer: Frame) -> TableColumn:
        """Group the rows of each nested table separately. `outer` holds the tables."""
        tally = self._tally(table.within(outer), owners_of(table.offsets))
        owners, groups = self._finish([self._empty(outer.length), tally])
        return TableColumn(offsets_of(np.bincount(owners, minlength=outer.length)), groups)

    def _empty(self, table_count: int) -> _Tally:
        """Return the tally of no rows. With no GROUP BY, even an empty table is one group."""
        count = 0 if self.keys else table_count
        keys = [pa.array(np.arange(count)), *(pa.nulls(0, key.type.arrow) for key in self.keys)]
        partials = [
            aggregate.start(pa.nulls(0, pa.int64()), pa.nulls(0, argument.type.arrow))
            for aggregate, argument in self.aggregates
        ]
        return _Tally(keys, np.zeros(count, dtype=np.int64), partials)

    def _tally(self, frame: Frame, owners: Indices) -> _Tally:
        """Filter and group a frame's rows. `owners` says which table each row is in."""
        if self.where:
            kept = np.flatnonzero(is_true(self.where.array(frame)))
            frame, owners = frame.take(kept), owners[kept]
        keys = [pa.array(owners), *(_values(key, frame) for key in self.keys)]
        groups, firsts = combinations(keys)
        partials = []
        for aggregate, argument in self.aggregates:
            known = pa.table({"group": groups, "value": _values(argument, frame)}).drop_null()
            started = aggregate.start(*(column.combine_chunks() for column in known.columns))
            partials.append(aggregate.merge(started))
        return _Tally([key.take(firsts) for key in keys], np.bincount(groups), partials)

    def _merged(self, tallies: Sequence[_Tally]) -> _Tally:
        keys = [pa.concat_arrays(each) for each in zip(*(t.keys for t in tallies), strict=True)]
        starts = offsets_of(np.array([len(tally.sizes) for tally in tallies]))
        partials = [
            pa.concat_tables(
                each.set_column(0, "group", pc.add(each["group"], start))
                for each, start in zip(tables, starts, strict=False)
            )
            for tables in zip(*(tally.partials for tally in tallies), strict=True)
        ]
        sizes = np.concatenate([tally.sizes for tally in tallies])
        return self._regrouped(_Tally(keys, sizes, partials), *combinations(keys))

    def _regrouped(self, tally: _Tally, groups: Indices, shown: Indices) -> _Tally:
        """Move each old group into the new one that `groups` names.

        The new groups take their keys from the old groups listed in `shown`.
        """
        partials = [
            aggregate.merge(each.set_column(0, "group", pc.take(groups, each["group"])))
            for (aggregate, _), each in zip(self.aggregates, tally.partials, strict=True)
        ]
        sizes = np.bincount(groups, tally.sizes).astype(np.int64)
        return _Tally([key.take(shown) for key in tally.keys], sizes, partials)

    def _finish(self, tallies: Sequence[_Tally]) -> tuple[Indices, Frame]:
        """Return the table that each group is in, and a frame of the groups."""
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
        """Merge groups whose text differs only in case, under the commonest spelling."""
        names = [str(position) for position in range(len(tally.keys) + 1)]
        ranked = pa.table([-tally.sizes, *tally.keys], names)
        order = pc.sort_indices(ranked, [(name, "ascending") for name in names]).to_numpy()
        groups, firsts = combinations([without_case(key.take(order)) for key in tally.keys])
        return self._regrouped(tally, groups[np.argsort(order)], order[firsts].astype(np.int64))


def _values(bound: Bound, frame: Frame) -> pa.Array:
    values = bound.array(frame)
    if bound.type is DataType.DOUBLE:  # Converting makes NaN missing.
        return unsigned_zero(convert_column(values, DataType.DOUBLE))
    return values
