"""The plan of a SELECT: it takes frames, and gives Arrow batches.

The frames are evaluated on the thread pool, or on a cluster, and come back in order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.cases.schema import Scalar
from dmxlite.engine.evaluator.flattening import flatten, flatten_schema
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.operators import is_true
from dmxlite.engine.evaluator.ordering import first_of_each, sort_order
from dmxlite.engine.evaluator.tables import Clauses
from dmxlite.engine.evaluator.values import TableType, frame_of, to_arrow
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.rows import Rows

BATCH_ROWS = 2**16
# The values of a singleton query, which a cached plan takes afresh on each run.
Arguments: TypeAlias = Sequence[Scalar]
_Result = TypeVar("_Result")


class FrameSource(ABC):
    """The plan of a FROM clause: it gives the frames that the rest of a SELECT works on."""

    @abstractmethod
    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterable[Frame]:
        """Give the rows, in order, as frames."""

    def map_on_cluster(
        self, work: Callable[[Frame], _Result], monitor: Monitor
    ) -> Iterator[_Result] | None:
        """Have the statement's cluster run `work` on every frame, and give the results in order.

        Return None if the frames can be read only in this process.
        """
        return None


@dataclass(frozen=True)
class RowFrames(FrameSource):
    """The frames of a source or an inner query, whose columns are those of `table`."""

    rows: Rows
    table: TableType

    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterator[Frame]:
        for batch in sliced(self.rows.batches(monitor), BATCH_ROWS):
            yield frame_of(batch.column, len(batch), self.table)


@dataclass(frozen=True)
class CatalogFrames(FrameSource):
    """Frames that `read` makes from what the catalog holds, when the query runs."""

    read: Callable[[], Iterable[Frame]]

    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterable[Frame]:
        return self.read()


class Query(Rows):
    """A bound SELECT: where its rows come from, its clauses, and the columns of its result."""

    def __init__(
        self, source: FrameSource, clauses: Clauses, result: TableType, flattened: bool
    ) -> None:
        self._source = source
        self._clauses = clauses
        self._flattened = flattened
        self._nested_schema = pa.schema(result.fields)
        self.schema = flatten_schema(self._nested_schema) if flattened else self._nested_schema

    def batches(self, monitor: Monitor, arguments: Arguments = ()) -> Iterator[pa.RecordBatch]:
        """Run the query. `arguments` are the values of a singleton query."""
        clauses = self._clauses
        if grouping := clauses.grouping:
            tallies = self._map(grouping.tally_frame, monitor, arguments)
            parts = iter([self._select(grouping.of_query(tallies, monitor))])
        else:
            parts = self._map(self._select, monitor, arguments)
        if clauses.order_by or clauses.distinct:
            batches = self._arranged(parts, monitor)
        else:
            batches = (batch for batch, _ in parts)
        wanted = clauses.top
        for batch in batches:
            monitor.check()
            if wanted is not None:
                batch = batch.slice(0, wanted)
                wanted -= len(batch)
            yield flatten(batch) if self._flattened else batch
            if wanted == 0:
                return

    def __getstate__(self) -> dict[str, object]:
        """Leave the source out when the query is sent to a cluster's workers."""
        return vars(self) | {"_source": None}

    def _map(
        self, work: Callable[[Frame], _Result], monitor: Monitor, arguments: Arguments
    ) -> Iterator[_Result]:
        """Run `work` on each frame, on the cluster if it can or else on threads, in order."""
        clauses = self._clauses
        # Workers would read on past the last row that a plain TOP wants, and might fail there.
        reads_all = clauses.top is None or clauses.grouping or clauses.order_by or clauses.distinct
        if (
            monitor.cluster
            and reads_all
            and (results := self._source.map_on_cluster(work, monitor))
        ):
            return results
        return ordered_map(work, self._source.frames(monitor, arguments))

    def _select(self, frame: Frame) -> tuple[pa.RecordBatch, list[pa.Array]]:
        """Return one frame's result rows, and their sort keys."""
        clauses = self._clauses
        if clauses.where:
            frame = frame.take(np.flatnonzero(is_true(clauses.where.array(frame))))
        if clauses.top is not None and clauses.top < frame.length and not clauses.distinct:
            order = (
                sort_order(clauses.sort_keys(frame)) if clauses.order_by else range(frame.length)
            )
            frame = frame.take(order[: clauses.top])
        columns = [to_arrow(item.evaluate(frame), item.type) for item in clauses.items]
        keys = [key.array(frame) for key, _ in clauses.order_by]
        return pa.RecordBatch.from_arrays(columns, schema=self._nested_schema), keys

    def _arranged(
        self, parts: Iterable[tuple[pa.RecordBatch, list[pa.Array]]], monitor: Monitor
    ) -> Iterator[pa.RecordBatch]:
        """Apply ORDER BY and DISTINCT, which need all the rows at once."""
        batches, keys = [], []
        for batch, batch_keys in parts:
            monitor.check()
            batches.append(batch)
            keys.append(batch_keys)
        if not batches:
            return
        table = pa.Table.from_batches(batches)
        if order_by := self._clauses.order_by:
            columns = [pa.chunked_array(each) for each in zip(*keys, strict=True)]
            descending = [descends for _, descends in order_by]
            table = table.take(sort_order(list(zip(columns, descending, strict=True))))
        if self._clauses.distinct:
            table = table.filter(first_of_each(table.columns, len(table)))
        yield from table.to_batches(BATCH_ROWS)


def sliced(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.RecordBatch]:
    """Cut batches to at most `most_rows` rows.

    Slices are of like size and come in pairs, so that threads finish together.
    """
    for batch in filter(len, batches):
        count = 1 if len(batch) <= most_rows else 2 * ceil(len(batch) / (2 * most_rows))
        step = ceil(len(batch) / count)
        for start in range(0, len(batch), step):
            yield batch.slice(start, step)
