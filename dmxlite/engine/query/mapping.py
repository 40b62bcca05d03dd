"""Pairs a source's columns with a model's in a prediction join, by name or by ON."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from dmxlite.cases.schema import DataType, ModelColumn, ModelTable, is_predictable
from dmxlite.cases.store import SourceColumn
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.scopes import ColumnNames, loosely, position_of
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.errors import BindError, Span, bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import ColumnPath, Expected
from dmxlite.syntax import nodes

_Used = ModelColumn | ModelTable
_MOST_NAMES_COMPARED = 20_000  # Pairs, for a hint.
_MOST_NAMES_LISTED = 10


class Unmapped(NamedTuple):
    """The notice about the inputs that no source column fills. Its text is empty if all are."""

    text: str = ""
    is_chosen: bool = False  # The statement spells out its inputs, so it needs no reminder.
    spare: Sequence[str] = ()  # The names of a singleton's values that nothing reads.

    def report(self, monitor: Monitor) -> None:
        """Give the notices, if there are any to give."""
        if self.spare:
            text = f"values ignored, since the model has no such column: {_listed(self.spare)}"
            monitor.notice(text, loss=None)
        if self.text and (monitor.is_strict or not self.is_chosen):
            monitor.notice(self.text, loss=Loss.INPUT)


NONE_UNMAPPED = Unmapped()


@dataclass
class ColumnMap:
    """Which source column fills each of a model's columns.

    `pair_by_name` or `pair_on` fills it in.
    """

    model: MiningModel
    source: TableType
    blank: frozenset[int] = frozenset()  # Source columns with no value, whose type says nothing.
    # The source's path for each of the model's, which is (column,) or (table, nested column).
    pairs: dict[tuple[str, ...], ColumnPath] = field(default_factory=dict)

    def pair_by_name(self, span: Span) -> None:
        """Pair the columns as NATURAL does, nested ones included."""
        for used, position in _paired(self.model.columns, self.source.columns, span):
            source_type = self.source.columns[position].type
            if isinstance(used, ModelTable) and position in self.blank:
                self.pairs[used.name, used.key.name] = position, 0
            elif isinstance(used, ModelTable) and isinstance(source_type, TableType):
                for inner, index in _paired(used.columns, source_type.columns, span):
                    self._add((used.name, inner.name), inner, (position, index), span)
                self._require_key(used, source_type, span)
            else:
                self._add((used.name,), used, (position,), span)

    def pair_on(self, condition: nodes.Expression, alias: nodes.Name | None) -> None:
        """Pair the columns that the equalities of an ON clause name. `alias` is the source's."""
        for first, second in _equalities(condition):
            if not self._is_model_side(first, second, alias):
                first, second = second, first
            path, used = self._model_path(first)
            source_path = self._source_path(second, alias)
            if len(path) > 1 and source_path[0] in self.blank:
                self.pairs[path] = source_path[0], 0
                continue
            self._add(path, used, source_path, Span(*sorted((first.span.start, second.span.end))))
        for used in self.model.columns:
            if (
                isinstance(used, ModelTable)
                and (source_column := self._source_column(used))
                and source_column.position not in self.blank
            ):
                source_type = self.source.columns[source_column.position].type
                assert isinstance(source_type, TableType)
                self._require_key(used, source_type, condition.span)

    def require_an_input(self, span: Span) -> None:
        """Refuse a join in which the model has inputs, but none of them is mapped."""
        inputs = self._inputs
        if inputs and len(inputs) == len(unmapped := self.unmapped_inputs()):
            raise BindError(
                f"no column of the source is mapped to an input of {self.model}",
                span=span,
                hint=self._near_misses(unmapped),
            )

    def unmapped_inputs(self) -> list[str]:
        """List the names of the inputs that no source column fills."""
        mapped = {path[0] for path in self.pairs}
        return [name for name in self._inputs if name not in mapped]

    def unmapped(self, is_chosen: bool = False) -> Unmapped:
        """Describe the inputs that nothing fills, nested ones too, and what they may be called."""
        inputs = self.unmapped_inputs()
        names = [*map(bracket, inputs), *self._unmapped_nested()]
        if not names:
            return NONE_UNMAPPED
        why = "nothing is mapped to them" if is_chosen else "the source has no such column"
        misses = [] if is_chosen else self._close_names(inputs)
        return Unmapped(
            "; ".join([f"inputs read as missing, since {why}: {_listed(names)}", *misses]),
            is_chosen,
        )

    def _unmapped_nested(self) -> Iterator[str]:
        """Yield the inputs that nothing fills in nested tables whose rows are given."""
        for table in self.model.columns:
            if not (isinstance(table, ModelTable) and table.is_input):
                continue
            if (given := self._source_column(table)) and given.position not in self.blank:
                for inner in table.columns:
                    if _is_read(inner) and inner.name not in given.fields:
                        yield f"{bracket(table.name)}.{bracket(inner.name)}"

    def mapped_columns(self, but: Container[str] = ()) -> tuple[tuple[_Used, SourceColumn], ...]:
        """Return each column that the model reads, with the source column that fills it.

        A nested table counts even if it is PREDICT_ONLY, so that the items in it are not
        recommended.
        """
        return tuple(
            (used, source_column)
            for used in self.model.columns
            if used.name not in but
            and (isinstance(used, ModelTable) or self.reads(used))
            and (source_column := self._source_column(used))
        )

    def paired_among(self, names: Container[str]) -> frozenset[str]:
        """Return those of these case-level inputs that a source column fills."""
        return frozenset(
            used.name
            for used in self.model.columns
            if used.name in names and used.is_input and (used.name,) in self.pairs
        )

    def expected(self) -> Expected:
        """Return the type to ask the source for in each mapped column.

        Text is asked for even where the model does not read it, so that keys keep their leading
        zeros.
        """
        return {
            self.pairs[path]: used.column.data_type
            for path, used in self._scalars()
            if path in self.pairs
            and self.pairs[path][0] not in self.blank
            and (len(path) > 1 or self.reads(used) or used.column.data_type is DataType.TEXT)
        }

    def reads(self, used: ModelColumn) -> bool:
        """Whether the model reads a case-level column.

        A forecasting model reads them all: a series is continued by its keys and its own values,
        even if it is PREDICT_ONLY.
        """
        algorithm = self.model.algorithm
        return (algorithm.forecasts or _is_read(used)) and not algorithm.skips(used)

    def _scalars(self) -> Iterator[tuple[tuple[str, ...], ModelColumn]]:
        for used in self.model.columns:
            if isinstance(used, ModelTable):
                yield from (((used.name, inner.name), inner) for inner in used.columns)
            else:
                yield (used.name,), used

    @cached_property
    def _inputs(self) -> list[str]:
        """The columns that can change a prediction. A model's only target cannot."""
        targets = [used.name for used in self.model.columns if is_predictable(used)]
        idle = targets if len(targets) == 1 and not self.model.algorithm.finds_clusters else []
        return [
            used.name
            for used in self.model.columns
            if (
                used.is_input
                if isinstance(used, ModelTable)
                else self.reads(used) and _is_read(used) and used.name not in idle
            )
        ]

    def _source_column(self, used: _Used) -> SourceColumn | None:
        if not isinstance(used, ModelTable):
            return SourceColumn(self.pairs[used.name,][0]) if (used.name,) in self.pairs else None
        paths = {path[1]: source for path, source in self.pairs.items() if path[0] == used.name}
        fields = {name: source[1] for name, source in paths.items()}
        return SourceColumn(next(iter(paths.values()))[0], fields) if paths else None

    def _add(self, path: tuple[str, ...], used: _Used, source_path: ColumnPath, span: Span) -> None:
        def name() -> str:
            return ".".join(map(bracket, path))

        heading = self.heading(source_path)
        if isinstance(used, ModelTable) or isinstance(heading.type, TableType):
            raise BindError(
                f"the model's {name()} cannot be fed from the source's {bracket(heading.name)}",
                span=span,
                hint="a nested table is fed from a nested table, column by column",
            )
        if len(path) != len(source_path):
            raise BindError(
                f"{name()} and {bracket(heading.name)} must both be nested, or neither", span=span
            )
        if self.pairs.setdefault(path, source_path) != source_path:
            raise BindError(f"{name()} is mapped twice", span=span)
        if len(path) == 1:
            return
        if len({source[0] for each, source in self.pairs.items() if each[0] == path[0]}) > 1:
            raise BindError(f"{bracket(path[0])} is fed from two tables of the source", span=span)

    def heading(self, path: ColumnPath) -> Heading:
        """Return the name and type of a source's column, which may be a nested one."""
        heading = self.source.columns[path[0]]
        return (
            heading.type.columns[path[1]]
            if len(path) > 1 and isinstance(heading.type, TableType)
            else heading
        )

    def _require_key(self, table: ModelTable, source: TableType, span: Span) -> None:
        if (table.name, table.key.name) not in self.pairs:
            given = ", ".join(bracket(heading.name) for heading in source.columns)
            raise BindError(
                f"nothing is mapped to {bracket(table.key.name)}, the key of {bracket(table.name)}",
                span=span,
                hint=f"the source's table has {given}",
            )

    def _is_model_side(
        self, first: nodes.Reference, second: nodes.Reference, alias: nodes.Name | None
    ) -> bool:
        """Whether `first` is the model's side of an equality, by qualifier or else by name."""
        owners = {self.model.name.lower(): 1} | ({alias.key: -1} if alias else {})
        votes = [
            owners.get(side.parts[0].key, 0) if len(side.parts) > 1 else 0
            for side in (first, second)
        ]
        if votes[0] != votes[1]:
            return votes[0] > votes[1]
        known = self.model.columns_by_key
        return first.parts[0].key in known or second.parts[0].key not in known

    def _model_path(self, reference: nodes.Reference) -> tuple[tuple[str, ...], _Used]:
        first, *rest = _unqualified(reference, self.model.name)
        path = [self.model.columns[self._model_names.position(first)]]
        for name in rest:
            columns = path[-1].columns if isinstance(path[-1], ModelTable) else ()
            owner = f"table {bracket(path[-1].name)}"
            path.append(columns[position_of(name, [column.name for column in columns], owner)])
        return tuple(each.name for each in path), path[-1]

    def _source_path(self, reference: nodes.Reference, alias: nodes.Name | None) -> ColumnPath:
        path, columns, names = [], self.source.columns, self._source_names
        for name in _unqualified(reference, alias.text if alias else ""):
            path.append(names.position(name))
            if path[0] in self.blank:
                break
            column_type = columns[path[-1]].type
            columns = column_type.columns if isinstance(column_type, TableType) else ()
            names = ColumnNames((column.name for column in columns), f"the source's {name}")
        return tuple(path)

    @cached_property
    def _model_names(self) -> ColumnNames:
        return ColumnNames((used.name for used in self.model.columns), str(self.model))

    @cached_property
    def _source_names(self) -> ColumnNames:
        return ColumnNames((heading.name for heading in self.source.columns), "the source")

    def _close_names(self, inputs: Sequence[str]) -> list[str]:
        """Say which of the source's unused columns have nearly the name of one of these inputs."""
        by_key = {name.lower(): name for name in inputs}
        used = {path[0] for path in self.pairs.values()}
        unused = [column for index, column in enumerate(self.source.columns) if index not in used]
        misses = [
            f"{bracket(heading.name)} is close to {bracket(by_key[close[0]])}"
            for heading in unused[: 1 + _MOST_NAMES_COMPARED // max(len(inputs), 1)]
            if (close := get_close_matches(heading.name.lower(), by_key, n=1))
        ]
        return misses[:5]

    def _near_misses(self, inputs: Sequence[str]) -> str:
        listed = f"the inputs are {', '.join(map(bracket, inputs[:20]))}"
        found = "; ".join(self._close_names(inputs)) or listed
        return f"{found}. Match names with AS and NATURAL, or map them with ON"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMES_LISTED]) + ", ..." * (len(names) > _MOST_NAMES_LISTED)


def _is_read(used: ModelColumn) -> bool:
    return used.is_attribute and used.is_input


def _paired(
    columns: Sequence[_Used], source: Sequence[Heading], span: Span
) -> list[tuple[_Used, int]]:
    pairs = paired_by_name([used.name for used in columns], source, span, "NATURAL")
    return [(columns[index], position) for index, position in pairs]


def paired_by_name(
    names: Sequence[str], source: Sequence[Heading], span: Span, clause: str
) -> list[tuple[int, int]]:
    """Pair equal names first, and then those that differ only in spaces and underscores.

    Each pair is a position in `names` and one in `source`. An error speaks of `clause`.
    """
    pairs: list[tuple[int, int]] = []
    free_names, free_source = dict(enumerate(names)), dict(enumerate(source))
    for spelling in str.lower, loosely:
        candidates: dict[str, tuple[list[int], list[int]]] = {}
        for position, name in free_names.items():
            candidates.setdefault(spelling(name), ([], []))[0].append(position)
        for position, heading in free_source.items():
            candidates.setdefault(spelling(heading.name), ([], []))[1].append(position)
        for wanted, offered in candidates.values():
            if len(wanted) == len(offered) == 1:
                pairs.append((wanted[0], offered[0]))
                del free_names[wanted[0]], free_source[offered[0]]
            elif wanted and offered:
                raise BindError(
                    f"{clause} cannot pair {', '.join(bracket(names[at]) for at in wanted)} "
                    f"with {', '.join(bracket(source[at].name) for at in offered)}",
                    span=span,
                    hint="give each source column the exact name of one model column",
                )
    return pairs


def _equalities(condition: nodes.Expression) -> Iterator[tuple[nodes.Reference, nodes.Reference]]:
    match condition:
        case nodes.Logical("AND", operands):
            for operand in operands:
                yield from _equalities(operand)
        case nodes.Comparison("=", nodes.Reference() as first, nodes.Reference() as second):
            yield first, second
        case _:
            raise BindError(
                "ON only maps columns: model.column = source.column, joined by AND",
                span=condition.span,
                hint="a condition on rows goes in WHERE",
            )


def _unqualified(reference: nodes.Reference, owner: str) -> tuple[nodes.Name, ...]:
    first, *rest = reference.parts
    return tuple(rest) if rest and first.key == owner.lower() else reference.parts
