"""SELECT FROM structure.CASES, and the frames of stored cases that filters also read."""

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


@dataclass(kw_only=True)
class CasesScope(Scope):
    """The scope of a structure's or a model's cases. Its frames' subject is a `CaseBatch`."""

    structure: Structure
    model: MiningModel | None = None
    masks: FilterMasks = UNFILTERED  # What passes the model's filters.


def structure_cases(
    structure: Structure, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `structure.CASES`."""
    store = cached_cases(structure, table.span)
    scope = structure_scope(structure, context, [*table.parts, table.alias])
    return scope, CatalogFrames(lambda: case_frames(store, structure.columns, store.everything))


def structure_scope(
    structure: Structure, context: Context, names: Sequence[nodes.Name | None] = ()
) -> CasesScope:
    """Make the scope in which names mean a structure's columns. `names` may qualify them."""
    return CasesScope(
        context=context,
        description=str(structure),
        columns=[Named(column.name, structure_column(column)) for column in structure.columns],
        qualifiers=keys_of(*names),
        structure=structure,
    )


@dataclass(frozen=True)
class CaseBatch:
    """Some of a store's cases. It is the subject of a frame of cases."""

    store: CaseStore
    rows: Selection

    @property
    def frame(self) -> Frame:
        """A frame with a row for each of these cases."""
        return Frame.over(len(self.rows), self)

    def scalar(self, name: str) -> pa.Array:
        """Return these cases' values in a case-level column."""
        return to_arrow(self.store.columns[name], self.rows)

    def table(self, nested: NestedRows, names: Sequence[str]) -> TableColumn:
        """Return these cases' nested tables, with the named columns."""
        offsets, rows = select_lists(nested.offsets, self.rows)
        return TableColumn(
            offsets,
            Frame.of(len(rows), lambda position: to_arrow(nested.columns[names[position]], rows)),
        )

    def within(self, part: range) -> pa.Array:
        """Return whether each case is in a part of the store, such as the test set."""
        rows = as_indices(self.rows)
        return pa.array((rows >= part.start) & (rows < part.stop))


def case_frames(
    store: CaseStore, columns: Sequence[Column | Table], rows: Selection
) -> Iterator[Frame]:
    """Yield frames of some cases, in the order of their keys, not the store's shuffled one."""
    keys = [
        column.name for column in columns if isinstance(column, Column) and column.content.is_key
    ]
    order = sort_order([(to_arrow(store.columns[name], rows), False) for name in keys])
    ordered = as_indices(rows)[order]
    for start in range(0, len(ordered), queries.BATCH_ROWS):
        yield CaseBatch(store, ordered[start : start + queries.BATCH_ROWS]).frame


def structure_column(declared: Column | Table) -> Bound:
    """Make the expression that reads one of a structure's columns or nested tables."""
    if isinstance(declared, Column):
        return computed(declared.data_type, CaseBatch, lambda batch: batch.scalar(declared.name))
    shown = [(column.name, column) for column in declared.columns]
    return _nested_column(declared, shown, lambda store: store.nested(declared))


def model_table(used: ModelTable, rows: Callable[[CaseStore], NestedRows]) -> Bound:
    """Bind a model's nested table, whose rows in a store are those that `rows` gives."""
    shown = [(each.name, each.column) for each in used.columns]
    return _nested_column(used.table, shown, once_per_store(rows))


def _nested_column(
    table: Table, shown: Sequence[tuple[str, Column]], rows: Callable[[CaseStore], NestedRows]
) -> Bound:
    """Make the expression that reads a nested table, with the columns `shown`.

    All the structure's nested columns follow as hidden ones, for StructureColumn to reach.
    """
    names = [each.name for _, each in shown] + [column.name for column in table.columns]
    table_type = TableType(tuple(Heading(name, each.data_type) for name, each in shown))
    for column in table.columns:
        table_type = table_type.answering("StructureColumn", column.name, column.data_type)
    return computed(table_type, CaseBatch, lambda batch: batch.table(rows(batch.store), names))


def passing(test: Callable[[Frame], pa.Array], store: CaseStore) -> Mask:
    """Run a test on all of a store, and return a mask of the cases or nested rows that pass."""
    frames = (CaseBatch(store, rows).frame for rows in pieces_of(store.everything))
    return np.concatenate([is_true(test(frame)) for frame in frames])


def in_same_bucket(values: Bound, value: Scalar, column: Column, table: str | None) -> Bound:
    """Make the condition that a discretized column is in the same bucket as `value`.

    The column is in the nested table named `table`, or at case level if that is None.
    """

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
