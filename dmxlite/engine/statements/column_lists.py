"""Pairing an INSERT's list of columns with its source's columns.

They go by position. Names serve only to notice a list that seems to be in the wrong order.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dmxlite.cases.schema import Column, DataType, ModelColumn, ModelTable, Table
from dmxlite.cases.store import SourceColumn
from dmxlite.catalog.objects import Structure
from dmxlite.engine.binder.scopes import ColumnNames, loosely
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.errors import BindError, Span, bracket, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import ColumnPath, Rows
from dmxlite.syntax import nodes

Listable = Column | Table | ModelColumn | ModelTable


def listable_columns(
    columns: Sequence[Listable], declared: Sequence[Column | Table]
) -> list[Listable]:
    """Return the columns that an INSERT may list: a model's own, then the structure's that those do
    not hide.
    """
    taken = {each.name.lower() for each in columns}
    return [*columns, *(each for each in declared if each.name.lower() not in taken)]


def bind_column_list(
    listed: Sequence[nodes.InsertColumn],
    listable: Sequence[Listable],
    source: Sequence[Heading],
    owner: str,
    span: Span,
    needs_keys: bool = True,
) -> dict[str, SourceColumn]:
    """Check an INSERT's list, and return each listed column's place in the source, by the
    structure's name for it.
    """
    check_shape(listed, source, span)
    names = ColumnNames((each.name for each in listable), owner)
    source_columns: dict[str, SourceColumn] = {}
    for position, (entry, heading) in enumerate(zip(listed, source, strict=True)):
        if entry.name is None:
            continue
        found = listable[names.position(entry.name)]
        declared = declared_as(found)
        if isinstance(declared, Table) != bool(entry.nested):
            how = (
                "needs its columns listed"
                if isinstance(declared, Table)
                else "is not a nested table"
            )
            raise BindError(f"{entry.name} {how}", span=entry.span)
        if declared.name in source_columns:
            raise BindError(f"{bracket(declared.name)} is listed twice", span=entry.span)
        fields: Mapping[str, SourceColumn] = {}
        if isinstance(found, Table | ModelTable) and isinstance(declared, Table):
            assert isinstance(heading.type, TableType)
            inner = listable_columns(found.columns, declared.columns)
            fields = bind_column_list(
                entry.nested,
                inner,
                heading.type.columns,
                f"table {entry.name}",
                entry.span,
                needs_keys,
            )
        source_columns[declared.name] = SourceColumn(
            position, {name: source_column.position for name, source_column in fields.items()}
        )
    for column in map(declared_as, listable if needs_keys else ()):
        if (
            isinstance(column, Column)
            and column.content.is_key
            and column.name not in source_columns
        ):
            raise BindError(f"the key {bracket(column.name)} of {owner} must be listed", span=span)
    return source_columns


def check_shape(
    listed: Sequence[nodes.InsertColumn], source: Sequence[Heading], span: Span
) -> None:
    """Refuse a list that differs from the source in length, or in where its nested tables are."""
    if len(listed) != len(source):
        raise BindError(
            f"the list has {counted(len(listed), 'column')}, but the source has {len(source)}",
            span=Span(listed[0].span.start, listed[-1].span.end) if listed else span,
            hint="columns go by position, and SKIP passes over one; the source has "
            + ", ".join(bracket(each.name) for each in source[:30]),
        )
    for entry, (name, column_type) in zip(listed, source, strict=True):
        if entry.name and isinstance(column_type, TableType) != bool(entry.nested):
            kind = "a nested table" if isinstance(column_type, TableType) else "not a nested table"
            raise BindError(
                f"{entry.name} lines up with the source's {bracket(name)}, which is {kind}",
                span=entry.span,
                hint="SHAPE puts nested tables last; list their columns, as in Items (SKIP, Name)",
            )
        if entry.name and isinstance(column_type, TableType):
            check_shape(entry.nested, column_type.columns, entry.span)


def declared_as(found: Listable) -> Column | Table:
    """Return the structure's column that a listed one stands for."""
    if isinstance(found, ModelTable):
        return found.table
    return found.column if isinstance(found, ModelColumn) else found


def typed_rows(
    rows: Rows, structure: Structure, source_columns: Mapping[str, SourceColumn]
) -> Rows:
    """Tell a source the type of each listed column, so that it reads them as those types."""
    expected: dict[ColumnPath, DataType] = {}
    for declared in structure.columns:
        source_column = source_columns.get(declared.name)
        if source_column and isinstance(declared, Table):
            listed = [each for each in declared.columns if each.name in source_column.fields]
            expected |= {
                (source_column.position, source_column.fields[each.name]): each.data_type
                for each in listed
            }
        elif source_column and isinstance(declared, Column):
            expected[(source_column.position,)] = declared.data_type
    return rows.expecting(expected)


class _Misfit(NamedTuple):
    """A listed column that gets one source column while another has its name."""

    name: nodes.Name
    given: str
    is_swapped: bool  # It is one of two or more that have each other's.

    def __str__(self) -> str:
        return f"{self.name} gets the source's {bracket(self.given)}"


def check_order(
    listed: Sequence[nodes.InsertColumn],
    source_columns: Mapping[str, SourceColumn],
    source: Sequence[Heading],
    monitor: Monitor,
    is_repeat: bool = False,
) -> None:
    """Refuse columns that have each other's data, and give a notice of lesser misfits.

    A saved INSERT that `is_repeat`ed cannot be corrected, so it gets only notices.
    """
    misfits = list(_misfits(listed, source_columns, source))
    if not is_repeat and (swapped := [each for each in misfits if each.is_swapped]):
        first = swapped[0]
        raise BindError(
            f"columns go by position, so {' and '.join(map(str, swapped))}",
            span=first.name.span,
            hint="list them in the source's order; if this is meant, rename them in the source, "
            f"as in SELECT {bracket(first.given)} AS {first.name}",
        )
    for misfit in misfits:
        monitor.notice(
            f"columns go by position, so {misfit} and not the one of its own name", loss=None
        )


def _misfits(
    listed: Sequence[nodes.InsertColumn],
    source_columns: Mapping[str, SourceColumn],
    source: Sequence[Heading],
) -> Iterator[_Misfit]:
    """Yield the listed columns that get one source column while another has their name."""
    offered = [loosely(heading.name) for heading in source]
    positions = {name: position for position, name in enumerate(offered)}
    wanted: dict[int, int] = {}  # By a misfit's position, that of its namesake in the source.
    for declared, source_column in source_columns.items():
        entry, heading = listed[source_column.position], source[source_column.position]
        assert entry.name is not None
        own = [loosely(entry.name.text), loosely(declared)]  # A model may have aliased it.
        namesakes = [positions[name] for name in own if name in positions]
        if namesakes and offered[source_column.position] not in own:
            wanted[source_column.position] = namesakes[0]
        if isinstance(heading.type, TableType):
            inner = {
                name: SourceColumn(position, {}) for name, position in source_column.fields.items()
            }
            yield from _misfits(entry.nested, inner, heading.type.columns)
    swapped = _in_cycles(wanted)
    for position in wanted:
        name = listed[position].name
        assert name is not None
        yield _Misfit(name, source[position].name, position in swapped)


def _in_cycles(following: Mapping[int, int]) -> set[int]:
    """Return the positions to which `following` leads back."""
    cyclic: set[int] = set()
    seen: set[int] = set()
    for position in following:
        path = []
        while position in following and position not in seen:
            seen.add(position)
            path.append(position)
            position = following[position]
        if position in path:
            cyclic.update(path[path.index(position) :])
    return cyclic
