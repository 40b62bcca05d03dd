"""Frames over a structure's cached cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Mask, Selection, as_indices, pieces_of, select_lists
from dmxlite.cases.codings import Buckets
from dmxlite.cases.columns import Column, Table
from dmxlite.cases.datatypes import DataType, Scalar
from dmxlite.cases.discretization import fit_buckets
from dmxlite.cases.encoder import code_numbers
from dmxlite.cases.fitting import Sample
from dmxlite.cases.store import CaseStore, once_per_store
from dmxlite.cases.stored import NestedRows, to_arrow, to_numbers
from dmxlite.execution import queries
from dmxlite.execution.frames import Frame, TableColumn
from dmxlite.execution.operators import is_true
from dmxlite.execution.ordering import sort_order
from dmxlite.execution.values import Bound


@dataclass(frozen=True)
class CaseBatch:
    """What the keys of a frame of cached cases are functions of."""

    store: CaseStore
    rows: Selection

    @property
    def frame(self) -> Frame:
        return Frame.over(len(self.rows), self)

    def scalar(self, name: str) -> pa.Array:
        return to_arrow(self.store.columns[name], self.rows)

    def table(self, nested: NestedRows, names: Sequence[str]) -> TableColumn:
        offsets, rows = select_lists(nested.offsets, self.rows)
        return TableColumn(
            offsets, Frame.of(len(rows), lambda at: to_arrow(nested.columns[names[at]], rows))
        )

    def within(self, part: range) -> pa.Array:
        rows = as_indices(self.rows)
        return pa.array((rows >= part.start) & (rows < part.stop))


def passing(test: Callable[[Frame], pa.Array], store: CaseStore) -> Mask:
    """Where a test holds, of all the cases or of their nested rows."""
    frames = (CaseBatch(store, rows).frame for rows in pieces_of(store.everything))
    return np.concatenate([is_true(test(frame)) for frame in frames])


def in_same_bucket(values: Bound, value: Scalar, column: Column, table: str | None) -> Bound:
    """Whether a discretized column, at case level or in `table`, is in the bucket of `value`."""

    @once_per_store
    def buckets_of(store: CaseStore) -> Buckets:
        path = (table, column.name) if table else (column.name,)
        training = Sample(store.columns, store.training)
        return fit_buckets(column, lambda: training.pieces(*path), is_nested=bool(table))

    def evaluate(frame: Frame) -> pa.Array:
        buckets = buckets_of(frame.outermost.data.store)
        given = values.evaluate(frame)
        if column.is_numeric:
            codes = code_numbers(buckets, to_numbers(given))
        else:
            codes = np.array([buckets.code(each) for each in given.to_pylist()])
        return pa.array(codes == buckets.code(value), mask=codes == 0)

    return Bound(DataType.BOOLEAN, evaluate)


def case_frames(
    store: CaseStore, columns: Sequence[Column | Table], rows: Selection
) -> Iterator[Frame]:
    """Cases in the order of their keys, rather than the store's shuffled one."""
    keys = [each.name for each in columns if isinstance(each, Column) and each.content.is_key]
    order = sort_order([(to_arrow(store.columns[name], rows), False) for name in keys])
    ordered = as_indices(rows)[order]
    for start in range(0, len(ordered), queries.BATCH_ROWS):
        yield CaseBatch(store, ordered[start : start + queries.BATCH_ROWS]).frame
