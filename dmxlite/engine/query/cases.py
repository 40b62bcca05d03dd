"""What can be selected from a model or structure besides predictions: cases and content.

Frames over a structure's cached cases.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmxlite.cases.attributes import Buckets
from dmxlite.cases.discretization import fit_buckets
from dmxlite.cases.encoder import code_numbers
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Column, DataType, ModelTable, Scalar, Table
from dmxlite.cases.store import CaseStore, NestedRows, once_per_store, to_arrow, to_numbers
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.training import UNFILTERED, FilterMasks
from dmxlite.common.arrays import Mask, Selection, as_indices, pieces_of, select_lists
from dmxlite.engine.binder.context import Context, cached_cases
from dmxlite.engine.binder.scopes import Named, Scope, keys_of
from dmxlite.engine.evaluator import queries
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.operators import is_true
from dmxlite.engine.evaluator.ordering import sort_order
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.evaluator.values import Bound, Heading, TableType, computed
from dmxlite.syntax import nodes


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
        buckets = buckets_of(frame.outermost.subject_as(CaseBatch).store)
        given = values.array(frame)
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


@dataclass(kw_only=True)
class CasesScope(Scope):
    """Its frames are over a `CaseBatch`."""

    structure: Structure
    model: MiningModel | None = None
    masks: FilterMasks = UNFILTERED  # What passes the model's filters.


def structure_scope(
    structure: Structure, context: Context, names: Sequence[nodes.Name | None] = ()
) -> CasesScope:
    return CasesScope(
        context=context,
        description=str(structure),
        columns=[Named(each.name, structure_column(each)) for each in structure.columns],
        qualifiers=keys_of(*names),
        structure=structure,
    )


def structure_cases(
    structure: Structure, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    store = cached_cases(structure, table.span)
    scope = structure_scope(structure, context, [*table.parts, table.alias])
    return scope, CatalogFrames(lambda: case_frames(store, structure.columns, store.everything))


def structure_column(declared: Column | Table) -> Bound:
    if isinstance(declared, Column):
        return computed(declared.data_type, CaseBatch, lambda batch: batch.scalar(declared.name))
    shown = [(each.name, each) for each in declared.columns]
    return _nested_column(declared, shown, lambda store: store.nested(declared))


def model_table(used: ModelTable, rows: Callable[[CaseStore], NestedRows]) -> Bound:
    """Bind a model's nested table, whose rows in a store are those that `rows` gives."""
    shown = [(each.name, each.column) for each in used.columns]
    return _nested_column(used.table, shown, once_per_store(rows))


def _nested_column(
    table: Table, shown: Sequence[tuple[str, Column]], rows: Callable[[CaseStore], NestedRows]
) -> Bound:
    """All the structure's nested columns follow the shown ones, for StructureColumn to reach."""
    names = [each.name for _, each in shown] + [each.name for each in table.columns]
    table_type = TableType(tuple(Heading(name, each.data_type) for name, each in shown))
    for each in table.columns:
        table_type = table_type.answering("StructureColumn", each.name, each.data_type)
    return computed(table_type, CaseBatch, lambda batch: batch.table(rows(batch.store), names))
