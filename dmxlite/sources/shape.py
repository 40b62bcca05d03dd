"""SHAPE: each parent row gets its child rows as a nested table, whatever order they come in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.cases.conversion import convert_or_null, distinct_values
from dmxlite.cases.schema import DataType
from dmxlite.errors import BindError, bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import one_batch
from dmxlite.sources.rows import ColumnPath, Expected, Rows

_Positions: TypeAlias = NDArray[np.int64]

# Keys of two types are compared as the earlier one, so that '007' and 7.0 both find 7.
_KEY_TYPES = (DataType.LONG, DataType.DOUBLE, DataType.DATE, DataType.BOOLEAN, DataType.TEXT)


@dataclass(frozen=True)
class Child:
    """`({rows} RELATE parent_column TO child_column) AS name`, with columns by position."""

    rows: Rows
    parent_column: int
    child_column: int
    name: str


def shape(parent: Rows, children: Sequence[Child]) -> Rows:
    """Return the parent's rows with one nested table added for each child.

    Children are read whole.
    """
    return _ShapedRows(parent, children)


class _ShapedRows(Rows):
    def __init__(self, parent: Rows, children: Sequence[Child]) -> None:
        self._parent = parent
        self._children = children
        self._key_types = [_key_type(parent, child) for child in children]
        tables = [(child.name, pa.list_(pa.struct(child.rows.schema))) for child in children]
        self.schema = pa.schema([*parent.schema, *tables])

    def expecting(self, types: Expected) -> Rows:
        width = len(self._parent.schema)
        of_parent = {path: kind for path, kind in types.items() if path[0] < width}
        for table, child in enumerate(self._children, width):
            if kind := types.get((table, child.child_column)):
                of_parent.setdefault((child.parent_column,), kind)
        children = []
        for table, child in enumerate(self._children, width):
            of_child: dict[ColumnPath, DataType] = {
                path[1:]: kind for path, kind in types.items() if path[0] == table and path[1:]
            }
            if kind := of_parent.get((child.parent_column,)):
                of_child.setdefault((child.child_column,), kind)
            children.append(replace(child, rows=child.rows.expecting(of_child)))
        return _ShapedRows(self._parent.expecting(of_parent), children)

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        joins = [
            _Join(child, key_type, monitor)
            for child, key_type in zip(self._children, self._key_types, strict=True)
        ]
        # Each look-up hashes a child's keys anew, so it should serve about as many parents.
        least = max((join.key_count for join in joins), default=0) // 4
        parents = _at_least(least, self._parent.batches(monitor))
        for batch in parents:
            monitor.check()
            tables = [join.exact_tables(batch) for join in joins]
            if any(join.differs_by_case(batch) for join in joins):
                # A later parent may yet match exactly, so all must be seen first.
                batch = one_batch([batch, *parents], batch.schema)
                tables = [join.last_tables(batch) for join in joins]
            yield pa.record_batch([*batch.columns, *tables], schema=self.schema)
        for child, join in zip(self._children, joins, strict=True):
            text = f"of {bracket(child.name)} left out for want of a parent row"
            monitor.count(join.orphan_count, "nested row", text, loss=Loss.ROW)


def _key_type(parent: Rows, child: Child) -> DataType:
    keys = parent.schema.field(child.parent_column), child.rows.schema.field(child.child_column)
    for key in keys:
        if pa.types.is_nested(key.type):
            raise BindError(f"RELATE needs a column of values, but {bracket(key.name)} is a table")
    return min((DataType.of_arrow(key.type) for key in keys), key=_KEY_TYPES.index)


def _at_least(rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join batches until each but the last has at least so many rows."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        if count >= rows:
            yield one_batch(held, batch.schema)
            held, count = [], 0
    if held:
        yield one_batch(held, held[0].schema)


class _Groups:
    """Rows grouped by key. One more group, the last, is empty and stands for no match."""

    def __init__(self, values: pa.Array, key_type: DataType) -> None:
        run_starts = _run_starts(values)
        run_sizes = np.diff(run_starts, append=len(values))
        heads = convert_or_null(values.take(run_starts), key_type)
        self.keys = heads
        # None while each key's rows are already side by side.
        self.order: _Positions | None = None
        if not _is_rising(heads):
            indices, self.keys = distinct_values(heads)
            if indices.null_count:
                indices = indices.fill_null(len(self.keys))
                self.keys = pa.concat_arrays([self.keys, pa.nulls(1, heads.type)])
            codes = np.repeat(np.asarray(indices, np.int64), run_sizes)
            run_sizes = np.bincount(codes)
            if (codes[1:] < codes[:-1]).any():
                # Sorting code and row as one number is several times quicker than an argsort.
                self.order = np.sort(codes << 32 | np.arange(len(codes))) & 0xFFFFFFFF
        self.sizes = np.append(run_sizes, 0)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def find(self, keys: pa.Array) -> _Positions:
        """Return the group of each key. A missing or unknown key gets the last, empty group."""
        if not keys.null_count and keys.equals(self.keys):
            return np.arange(len(keys))
        found = pc.index_in(keys, self.keys, skip_nulls=True).fill_null(len(self.keys))
        return np.asarray(found.to_numpy(), np.int64)

    def rows(self, groups: _Positions) -> _Positions:
        """Return the rows of these groups, one group after another."""
        sizes = self.sizes[groups]
        places = np.repeat(self.starts[groups] - (np.cumsum(sizes) - sizes), sizes)
        places += np.arange(len(places))
        return places if self.order is None else self.order[places]

    def first_row(self, groups: _Positions) -> int | None:
        """Return where `rows` would start, if it would be one unbroken range."""
        filled = groups[groups < len(self.keys)]
        if self.order is not None or not len(filled) or (np.diff(filled) != 1).any():
            return None
        return int(self.starts[filled[0]])


def _is_rising(keys: pa.Array) -> bool:
    return not keys.null_count and not pc.less(keys[:-1], keys[1:]).false_count


def _run_starts(values: pa.Array) -> _Positions:
    """Return the positions at which a value differs from the one before it."""
    if pa.types.is_dictionary(values.type):
        values = values.indices
    if len(values) < 2 or pa.types.is_null(values.type):
        return np.arange(len(values))
    changes = pc.not_equal(values[1:], values[:-1])
    changes = changes.fill_null(True) if changes.null_count else changes
    return np.append(0, np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1)


class _Join:
    """One child's rows, and which of them have found a parent so far."""

    def __init__(self, child: Child, key_type: DataType, monitor: Monitor) -> None:
        rows = one_batch(list(child.rows.batches(monitor)), child.rows.schema)
        self._rows = pa.StructArray.from_arrays(rows.columns, fields=list(child.rows.schema))
        self._parent_column = child.parent_column
        self._key_type = key_type
        self._child_keys = rows.column(child.child_column)
        self._groups = _Groups(self._child_keys, key_type)
        self.key_count = len(self._groups.keys)
        self._waiting = self._groups.sizes > 0
        self._matched_loosely = 0

    @property
    def orphan_count(self) -> int:
        return int(self._groups.sizes[self._waiting].sum()) - self._matched_loosely

    def exact_tables(self, parents: pa.RecordBatch) -> pa.Array:
        """Return each parent's nested table, of the rows whose keys match its own exactly."""
        groups = self._match(parents)
        sizes = self._groups.sizes[groups]
        if (first := self._groups.first_row(groups)) is not None:
            return _tables(sizes, self._rows.slice(first, sizes.sum()))
        return _tables(sizes, self._rows.take(self._groups.rows(groups)))

    def differs_by_case(self, parents: pa.RecordBatch) -> bool:
        """Whether rows that have no parent yet would have one of these if case were ignored."""
        if self._key_type is not DataType.TEXT or not self._waiting.any():
            return False
        waiting = pc.utf8_lower(self._groups.keys.filter(self._waiting[:-1]))
        found = pc.is_in(waiting, pc.utf8_lower(self._keys(parents)), skip_nulls=True)
        return bool(found.true_count)

    def last_tables(self, parents: pa.RecordBatch) -> pa.Array:
        """Return the nested tables of the last parents: their exact matches, then the leftover rows
        that match in any letter case.
        """
        if self._key_type is not DataType.TEXT:
            return self.exact_tables(parents)
        exact = self._match(parents)
        left_over = self._groups.rows(np.flatnonzero(self._waiting))
        left_keys = convert_or_null(self._child_keys.take(left_over), DataType.TEXT)
        folded = _Groups(pc.utf8_lower(left_keys), DataType.TEXT)
        loose = folded.find(pc.utf8_lower(self._keys(parents)))
        self._matched_loosely = int(folded.sizes[np.unique(loose)].sum())
        sizes = self._groups.sizes[exact], folded.sizes[loose]
        rows = np.append(self._groups.rows(exact), left_over[folded.rows(loose)])
        owners = np.concatenate([np.repeat(np.arange(len(parents)), size) for size in sizes])
        return _tables(np.add(*sizes), self._rows.take(rows[np.argsort(owners, kind="stable")]))

    def _match(self, parents: pa.RecordBatch) -> _Positions:
        groups = self._groups.find(self._keys(parents))
        self._waiting[groups] = False
        return groups

    def _keys(self, parents: pa.RecordBatch) -> pa.Array:
        return convert_or_null(parents.column(self._parent_column), self._key_type)


def _tables(sizes: _Positions, rows: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(np.append(0, np.cumsum(sizes)), pa.int32()), rows)
