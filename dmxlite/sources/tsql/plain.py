"""Runs `SELECT columns FROM table [ORDER BY columns]`, which needs no SQL engine."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.sorting import stable_order
from dmxlite.errors import BindError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import one_batch
from dmxlite.sources.rows import Expected, Rows, RowsPart
from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.inputs import Inputs


def plain_rows(query: nodes.SqlQuery, inputs: Inputs) -> Rows | None:
    """Return the query's rows, or None if it does more than pick and sort one table's columns."""
    select = query.body
    if not isinstance(select, nodes.SqlSelect) or not isinstance(select.source, nodes.TableName):
        return None
    bare = nodes.SqlSelect(False, None, select.items, select.source, None, (), None)
    if query != nodes.SqlQuery((), bare, query.order) or select.source.alias.columns:
        return None
    table, aliases = inputs.table(select.source), ("", select.source.alias.name.lower())
    positions = {name.lower(): position for position, name in enumerate(table.unique_names)}

    def position_of(node: nodes.Expression, known: Mapping[str, int | None]) -> int | None:
        if not isinstance(node, nodes.ColumnName) or node.table.lower() not in aliases:
            return None
        return (positions if node.table else known).get(node.name.lower())

    selected: list[tuple[str, int | None]] = []
    for node, alias in select.items:
        if isinstance(node, nodes.SqlStar) and node.table.lower() in aliases:
            selected += [(name, position) for position, name in enumerate(table.unique_names)]
        elif isinstance(node, nodes.ColumnName):
            selected.append((alias or node.name, position_of(node, positions)))
        else:
            return None
    aliased = positions | {name.lower(): position for name, position in selected}
    wanted = [position for _, position in selected]
    wanted += [position_of(key.value, aliased) for key in query.order]
    columns = [position for position in wanted if position is not None]
    if not columns or len(columns) < len(wanted):
        return None
    descending = [key.is_descending for key in query.order]
    return _PlainRows(table.rows(columns), [name for name, _ in selected], descending)


class _PlainRows(Rows):
    """A plain query's result.

    `rows` holds the selected columns, then one column for each sort key.
    """

    def __init__(self, rows: Rows, names: list[str], descending: list[bool]) -> None:
        self._rows = rows
        self._descending = descending
        self.schema = pa.schema(zip(names, rows.schema.types, strict=False))
        for key in list(rows.schema)[len(names) :]:
            if pa.types.is_nested(key.type):
                raise BindError(f"the source query cannot sort by the table {bracket(key.name)}")

    def expecting(self, types: Expected) -> Rows:
        return _PlainRows(self._rows.expecting(types), self.schema.names, self._descending)

    def split(self) -> list[RowsPart]:
        parts = [] if self._descending else self._rows.split()
        return [RowsPart(first, _PlainRows(rows, self.schema.names, [])) for first, rows in parts]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        width = len(self.schema)
        batches = self._rows.batches(monitor)
        if self._descending:
            batches = self._sorted(list(batches))
        for batch in batches:
            yield pa.record_batch(batch.columns[:width], schema=self.schema)

    def _sorted(self, batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        table = pa.Table.from_batches(batches, self._rows.schema)
        keys = map(_sort_key, table.columns[len(self.schema) :])
        order = stable_order(zip(keys, self._descending, strict=True))
        if np.array_equal(order, np.arange(len(order))):
            yield from batches
        else:
            yield one_batch(batches, table.schema).take(order)


def _sort_key(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return values as SQL Server sorts them: text ignores case and trailing spaces."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if values.type in (pa.string(), pa.large_string()):
        return pc.utf8_lower(pc.ascii_rtrim(values, " "))
    return values
