"""Declaring a schema rowset, and selecting from one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.scopes import Scope, table_scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.errors import BindError, NotSupportedError, did_you_mean
from dmxlite.syntax import nodes

# By column name. A column that a row leaves out is NULL.
Row: TypeAlias = Mapping[str, object]
_Rows: TypeAlias = Callable[[Context], Iterable[Row]]
_SUFFIX_TYPES = {
    "#": DataType.LONG,
    "?": DataType.BOOLEAN,
    "@": DataType.DATE,
    "%": DataType.DOUBLE,
}


@dataclass(frozen=True)
class Rowset:
    """A schema rowset: its help, its columns, and the function that gives its rows."""

    name: str
    doc: str
    table: TableType
    frames: Callable[[Context], Iterable[Frame]]


ROWSETS: dict[str, Rowset] = {}


def rowset(name: str, doc: str, columns: str) -> Callable[[_Rows], _Rows]:
    """Declare a schema rowset, whose function yields its rows.

    `columns` lists names. A column is TEXT unless it ends in `#` (LONG), `%` (DOUBLE), `?`
    (BOOLEAN) or `@` (DATE).
    """
    table = TableType(
        tuple(
            Heading(word.rstrip("#%?@"), _SUFFIX_TYPES.get(word[-1], DataType.TEXT))
            for word in columns.split()
        )
    )

    def register(rows: _Rows) -> _Rows:
        ROWSETS[name.lower()] = Rowset(
            name, doc, table, lambda context: frames_of_rows(rows(context), table)
        )
        return rows

    return register


def frames_of_rows(rows: Iterable[Row], table: TableType) -> list[Frame]:
    """Put rows into one frame that has the table's columns."""
    found = pa.RecordBatch.from_pylist(list(rows), pa.schema(table.fields))
    return [Frame.of(len(found), found.column)]


def bind_rowset(table: nodes.NamedTable, context: Context) -> tuple[Scope, FrameSource]:
    """Bind `$SYSTEM.name`. The rows are made when the query is read."""
    name = table.parts[-1]
    if (found := ROWSETS.get(name.key)) and len(table.parts) == 2:
        scope = table_scope(found.table, found.name, context, [*table.parts, table.alias])
        return scope, CatalogFrames(lambda: found.frames(context))
    hint = "SELECT TABLE_NAME FROM $SYSTEM.DBSCHEMA_TABLES lists the rowsets"
    if name.key.startswith(("mdschema_", "tmschema_")):
        message = f"{name} describes OLAP cubes or tabular models, which dmxlite does not have"
        raise NotSupportedError(message, span=name.span, hint=hint)
    close = did_you_mean(name.text, (each.name for each in ROWSETS.values()), most_listed=0)
    raise BindError(f"$SYSTEM has no rowset {name}", span=name.span, hint=close or hint)
