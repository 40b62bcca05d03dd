"""A SELECT's plan: frames in, record batches out, a batch at a time on the thread pool.

FLATTENED: nested tables become `outer.inner` columns.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from math import ceil
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import Scalar
from dmxlite.common.arrays import lengths_of, offsets_of
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.grouping import EachFrame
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
FrameSource: TypeAlias = Callable[[Monitor, Arguments], Iterable[Frame]]
# How to reach the frames on the statement's cluster; None if they can be read only here.
RemoteFrames: TypeAlias = Callable[[Monitor], EachFrame | None]


def flatten(batch: pa.RecordBatch) -> pa.RecordBatch:
    """One row per nested row. Several tables are stacked; a row with no nested row still shows."""
    lengths = {
        position: lengths_of(values)
        for position, values in enumerate(batch.columns)
        if pa.types.is_list(values.type)
    }
    if not lengths:
        return batch
    row_counts = np.maximum(sum(lengths.values()), 1)
    next_free = offsets_of(row_counts)
    row_count, next_free = next_free[-1], next_free[:-1]
    outer_rows = cache(lambda: np.repeat(np.arange(len(batch)), row_counts))
    names, columns = [], []
    for position, (name, values) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        if position not in lengths:
            names.append(name)
            columns.append(pc.take(values, outer_rows(), boundscheck=False))
            continue
        rows = values.flatten()
        if len(rows) < row_count:
            nested_rows = np.arange(len(rows))
            shifts = next_free - offsets_of(lengths[position])[:-1]
            sources = np.full(row_count, -1)
            sources[nested_rows + np.repeat(shifts, lengths[position])] = nested_rows
            rows = rows.take(pa.array(sources, mask=sources < 0))
        next_free += lengths[position]
        names += [f"{name}.{field.name}" for field in rows.type]
        columns += rows.flatten()
    return flatten(pa.RecordBatch.from_arrays(columns, names))


def flatten_schema(schema: pa.Schema) -> pa.Schema:
    empty = [pa.array([], field.type) for field in schema]
    return flatten(pa.RecordBatch.from_arrays(empty, schema=schema)).schema


class Query(Rows):
    def __init__(
        self,
        frames: FrameSource,
        clauses: Clauses,
        result: TableType,
        flattened: bool,
        remote: RemoteFrames | None = None,
    ) -> None:
        self._frames, self._remote = frames, remote
        self._clauses = clauses
        self._flattened = flattened
        self._nested_schema = pa.schema(result.fields)
        self.schema = flatten_schema(self._nested_schema) if flattened else self._nested_schema

    def batches(self, monitor: Monitor, arguments: Arguments = ()) -> Iterator[pa.RecordBatch]:
        clauses = self._clauses
        # Workers would read on past the last row that a plain TOP wants, and might fail there.
        reads_all = clauses.top is None or clauses.grouping or clauses.order_by or clauses.distinct
        remote = self._remote(monitor) if self._remote and monitor.cluster and reads_all else None
        each_frame = remote or partial(ordered_map, items=self._frames(monitor, arguments))
        if clauses.grouping:
            parts = ordered_map(self._select, clauses.grouping.of_query(each_frame, monitor))
        else:
            parts = each_frame(self._select)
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

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's workers are sent the query without its source."""
        return vars(self) | {"_frames": None, "_remote": None}

    def _select(self, frame: Frame) -> tuple[pa.RecordBatch, list[pa.Array]]:
        """One batch's result rows, and their sort keys."""
        clauses = self._clauses
        if clauses.where:
            frame = frame.take(np.flatnonzero(is_true(clauses.where.evaluate(frame))))
        if clauses.top is not None and clauses.top < frame.length and not clauses.distinct:
            order = (
                sort_order(clauses.sort_keys(frame)) if clauses.order_by else range(frame.length)
            )
            frame = frame.take(order[: clauses.top])
        columns = [to_arrow(item.evaluate(frame), item.type) for item in clauses.items]
        keys = [key.evaluate(frame) for key, _ in clauses.order_by]
        return pa.RecordBatch.from_arrays(columns, schema=self._nested_schema), keys

    def _arranged(
        self, parts: Iterable[tuple[pa.RecordBatch, list[pa.Array]]], monitor: Monitor
    ) -> Iterator[pa.RecordBatch]:
        """ORDER BY and DISTINCT, which need all the rows."""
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
    """Slices are even, so that threads finish together."""
    for batch in filter(len, batches):
        step = ceil(len(batch) / ceil(len(batch) / most_rows))
        for start in range(0, len(batch), step):
            yield batch.slice(start, step)


def frames_of(rows: Rows, table: TableType) -> FrameSource:
    def frames(monitor: Monitor, _: Arguments) -> Iterator[Frame]:
        for batch in sliced(rows.batches(monitor), BATCH_ROWS):
            yield frame_of(batch.column, len(batch), table)

    return frames
