"""INSERT ... BY NAME, which works out the list of columns from the source's own names."""

from collections.abc import Sequence
from difflib import get_close_matches

from dmxlite.cases.schema import ModelTable, Table
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.scopes import loosely
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.mapping import paired_by_name
from dmxlite.engine.statements.column_lists import Listable, declared_as, listable_columns
from dmxlite.errors import BindError, Span, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes
from dmxlite.syntax.walking import find_all

_MOST_NAMES_LISTED = 10


def list_by_name(
    target: MiningModel | Structure,
    structure: Structure,
    source: nodes.Source,
    headings: Sequence[Heading],
    span: Span,
    monitor: Monitor,
) -> tuple[nodes.InsertColumn, ...]:
    """Return the list that pairs each of the target's columns with its namesake in the source.

    A column of the target that has none is an error. A source's column that has none is skipped,
    with a notice.
    """
    links = {child.child_column.key for child in find_all(source, nodes.ShapeChild)}
    links |= {heading.name.lower() for heading in headings}
    listed = _list(target.columns, structure, headings, str(target), span)
    skipped = []
    for entry, (name, column_type) in zip(listed, headings, strict=True):
        if entry.name is None:
            skipped.append(bracket(name))
        elif isinstance(column_type, TableType):
            # The column that ties a nested row to its case has done its job.
            skipped += [
                f"{bracket(name)}.{bracket(inner.name)}"
                for nested, inner in zip(entry.nested, column_type.columns, strict=True)
                if nested.name is None and inner.name.lower() not in links
            ]
    if skipped:
        text = f"not loaded, since {target} has no such column: {_some(skipped)}"
        monitor.notice(text, loss=None)
    return listed


def _list(
    wanted: Sequence[Listable],
    declared: Structure | Table,
    headings: Sequence[Heading],
    owner: str,
    span: Span,
) -> tuple[nodes.InsertColumn, ...]:
    """Pair one level: the cases' columns, or those of a nested table."""
    listable = listable_columns(wanted, declared.columns)
    pairs = paired_by_name([column.name for column in listable], headings, span, "BY NAME")
    entries = [nodes.InsertColumn(None, span=span)] * len(headings)
    fed: set[str] = set()
    # A model's own name for a column comes first, and so wins over the structure's.
    for index, position in sorted(pairs):
        column, heading = listable[index], headings[position]
        if (stored := declared_as(column)).name in fed:
            continue
        fed.add(stored.name)
        if isinstance(stored, Table) != isinstance(heading.type, TableType):
            here, there = ("a", "not") if isinstance(stored, Table) else ("not a", "one")
            raise BindError(
                f"{bracket(column.name)} of {owner} is {here} nested table, "
                f"but the source's {bracket(heading.name)} is {there}",
                span=span,
                hint="a nested table is fed from a nested table, such as SHAPE makes",
            )
        nested: tuple[nodes.InsertColumn, ...] = ()
        if isinstance(stored, Table) and isinstance(heading.type, TableType):
            inner = column.columns if isinstance(column, ModelTable) else stored.columns
            table = f"table {bracket(column.name)}"
            nested = _list(inner, stored, heading.type.columns, table, span)
        entries[position] = nodes.InsertColumn(
            nodes.Name(column.name, span=span), nested, span=span
        )
    if lacking := [column.name for column in wanted if declared_as(column).name not in fed]:
        spare = [h.name for h, entry in zip(headings, entries, strict=True) if entry.name is None]
        raise BindError(
            f"the source has no column for {_some([*map(bracket, lacking)])} of {owner}",
            span=span,
            hint=_near_misses(lacking, spare),
        )
    return tuple(entries)


def _near_misses(lacking: Sequence[str], spare: Sequence[str]) -> str:
    offered = {loosely(name): name for name in spare}
    misses = [
        f"{bracket(offered[close[0]])} is close to {bracket(name)}"
        for name in lacking[:_MOST_NAMES_LISTED]
        if (close := get_close_matches(loosely(name), offered, n=1))
    ]
    advice = "match names with AS in the source, or list the columns to load only some"
    if not spare:
        return advice
    return f"{'; '.join(misses) or 'it has ' + _some([*map(bracket, spare)])}; {advice}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
