"""Writing the DMX that SystemSuggestStructure suggests.

That is a model made from a table's profile, and the source rewritten so that its placeholders are
read as missing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import pyarrow as pa

from dmxlite.cases.schema import Column, ContentType, DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.common.names import UniqueNames
from dmxlite.errors import NOWHERE, bracket
from dmxlite.limits import MOST_NAME_CHARACTERS
from dmxlite.syntax import nodes
from dmxlite.syntax.query_printer import format_expression, format_source
from dmxlite.validation.profiling.columns import LeftOut, Part, SuggestedTable, TableProfile
from dmxlite.validation.profiling.reading import NUMBER_COLUMN

_FEWEST_TO_HOLD_OUT, _MANY_CASES = 30, 10_000
_OWN = "_Structure"  # Ends the name of a model's own structure.
_LINE_WIDTH = 74
_MOST_LISTED = 3
# The name that a model gives a column, its part in the model, and its field in the source.
DraftColumn: TypeAlias = tuple[str, Part, pa.Field]


class Draft:
    """A suggested model of a table.

    `profile` says what each column is to be, and `size` counts the rows.
    """

    def __init__(
        self, source: nodes.Source, schema: pa.Schema, profile: TableProfile, target: int, size: int
    ) -> None:
        self._profile, parts = profile, profile.parts
        self._is_keyed = any(map(_is_key, parts))
        if not self._is_keyed:
            parts = [*parts, Column(NUMBER_COLUMN, DataType.LONG, ContentType.KEY)]
            schema = schema.append(pa.field(NUMBER_COLUMN, pa.int64()))
            source = nodes.Call((nodes.Name("SystemNumberRows"),), (source,), span=NOWHERE)
        self._source, self._size = source, size
        self._names = names = usable_names(schema.names)
        self._columns = list(zip(names, parts, schema, strict=True))
        self._used = [
            (name, part) for name, part, _ in self._columns if not isinstance(part, LeftOut)
        ]
        self._target = names[target]

    def notices(self) -> Iterator[str]:
        """Yield notices of columns left out or renamed, and of weaknesses in the data."""
        yield from part_notices(self._columns if self._is_keyed else self._columns[:-1])
        for position, how in sorted(self._profile.strong.items()):
            yield f"check that {self._listing([position])} is known before the target is: {how}"
        yield from self._split_notices()
        if not self._is_keyed:
            yield "no column identifies a row, so SystemNumberRows adds a key"
        if len(self._used) == 2 + (self._profile.group is not None):
            yield "no input is left, so the model will give every case the same answer"
        if self._size < _FEWEST_TO_HOLD_OUT:
            yield "there are too few rows to hold any out, so the scores will be too good"

    def _split_notices(self) -> Iterator[str]:
        """Say why the holdout goes by group, or else when it should go by group or by time."""
        profile = self._profile
        if profile.group is not None:
            name = self._listing([profile.group])
            yield f"{name} repeats, so the holdout keeps its rows together, and it is not an input"
            return
        if groups := profile.possible_groups:
            yield (
                f"if the model will be asked about new values of {self._listing(groups)}, a random "
                f"holdout flatters it: end the CREATE with GROUP BY {self._listing(groups[:1])}"
            )
        if times := profile.possible_times:
            yield (
                f"if the model will be asked about a later {self._listing(times)}, a random "
                f"holdout flatters it: end the CREATE with ORDER BY {self._listing(times[:1])}"
            )

    def _listing(self, positions: Sequence[int]) -> str:
        return " or ".join(bracket(self._names[position]) for position in positions[:_MOST_LISTED])

    def statements(self, snapshot: Snapshot, state: str | float | None) -> list[str]:
        """Write the CREATE, INSERT and CALL that make and score the model.

        `state` is the one to score, if any.
        """
        name = model_name(snapshot, self._target, "Model")
        model, structure = bracket(name), bracket(name + _OWN)
        definitions = column_list(
            definition_of(name, part) + " PREDICT" * (name == self._target)
            for name, part in self._used
        )
        percent = 30 if self._size < _MANY_CASES else 20
        percent *= self._size >= _FEWEST_TO_HOLD_OUT
        group = self._profile.group
        grouping = "" if group is None else f" GROUP BY {self._listing([group])}"
        holdout = f" WITH HOLDOUT ({percent} PERCENT){grouping}" if percent or grouping else ""
        asked = [2 if percent else 1, self._target, *([] if state is None else [state])]
        question = ", ".join(format_expression(nodes.Literal(it, span=NOWHERE)) for it in asked)
        return [
            f"CREATE MINING MODEL {model} {definitions} USING Automatic{holdout};",
            insert_statement(model, self._columns, self._source),
            f"CALL SystemGetLeaderboard({structure}, {question});",
        ]


def part_notices(columns: Iterable[DraftColumn]) -> Iterator[str]:
    """Yield a notice for each column that is left out or renamed."""
    for name, part, field in columns:
        if isinstance(part, LeftOut):
            yield f"{bracket(field.name)} is left out: {part.reason}"
        elif name != field.name:
            yield f"the source's {bracket(field.name)} is named {bracket(name)}"


def model_name(snapshot: Snapshot, target: str, noun: str) -> str:
    """Return a name such as `Sales Model` that is free for a model and its own structure."""
    taken = {*snapshot.models, *(key.removesuffix(_OWN.lower()) for key in snapshot.structures)}
    stem = target[: MOST_NAME_CHARACTERS - len(f" {noun} 9999{_OWN}")]
    return free_names(taken).take(f"{stem} {noun}")


def insert_statement(model: str, columns: Iterable[DraftColumn], source: nodes.Source) -> str:
    """Write the INSERT that trains a model, with SKIP for each column that is left out."""
    bindings = column_list(_packed(_binding(*column) for column in columns))
    return f"INSERT INTO {model} {bindings} {format_source(source)};"


def _is_key(part: Part) -> bool:
    return isinstance(part, Column) and part.content.is_key


def definition_of(name: str, part: Column | SuggestedTable) -> str:
    """Write a column's name, type and content type."""
    if isinstance(part, SuggestedTable):
        return f"{bracket(name)} TABLE ({definition_of(_key_name(part), part.table.key)})"
    return f"{bracket(name)} {part.data_type.value} {part.content.value}"


def _binding(name: str, part: Part, field: pa.Field) -> str:
    if isinstance(part, LeftOut):
        return f"SKIP /* {name.replace('*/', '* /')} */"
    if isinstance(part, SuggestedTable):
        inner = ["SKIP"] * len(field.type.value_type)
        inner[part.position] = bracket(_key_name(part))
        return f"{bracket(name)} ({', '.join(inner)})"
    return bracket(name)


def _key_name(part: SuggestedTable) -> str:
    return usable_names([part.table.key.name])[0]


def column_list(entries: Iterable[str]) -> str:
    """Write entries in parentheses, one to a line."""
    return "(\n    " + ",\n    ".join(entries) + "\n)"


def _packed(entries: Iterable[str]) -> list[str]:
    """Join entries with commas, as many to a line as fit."""
    lines: list[str] = []
    for entry in entries:
        if lines and len(joined := f"{lines[-1]}, {entry}") <= _LINE_WIDTH:
            lines[-1] = joined
        else:
            lines.append(entry)
    return lines


def usable_names(names: Sequence[str]) -> list[str]:
    """Return column names that are not empty, too long or repeated, and are on one line."""
    free = free_names()
    return [
        free.take(" ".join(name.split()) or f"Column {position}")
        for position, name in enumerate(names, 1)
    ]


def free_names(taken: Iterable[str] = ()) -> UniqueNames:
    """Return a supply of new names for DMX to use, numbered as in `Sales Model 2`."""
    return UniqueNames(taken, separator=" ", longest=MOST_NAME_CHARACTERS)


def with_missing(
    node: nodes.OpenQuery | nodes.OpenRowset, words: Iterable[str], options: SourceOptions
) -> nodes.Source:
    """Return the same query, with a MISSING option that adds these words to those in force."""
    marks = tuple(dict.fromkeys(chain(options.missing or (), map(str.strip, words))))
    others = (option for option in node.options if option.name.key != "missing")
    missing = nodes.SourceOption(nodes.Name("MISSING"), _literals(marks))
    return replace(node, options=(*others, missing))


def masking_select(
    node: nodes.Source, names: Sequence[str], words: Mapping[int, Sequence[str]]
) -> nodes.Source | None:
    """Wrap any source in a SELECT that gives NULL for each column's words.

    Return None if none can be written.
    """
    if isinstance(node, nodes.Shape):
        parent = masking_select(node.parent, names[: -len(node.children)], words)
        return parent and replace(node, parent=parent)
    are_names = all(0 < len(name) <= MOST_NAME_CHARACTERS for name in names)
    if not are_names or len(set(map(str.lower, names))) < len(names):
        return None
    table: nodes.Function | nodes.Parameter | nodes.Select | nodes.Call
    options = node.options if isinstance(node, nodes.OpenQuery | nodes.OpenRowset) else ()
    match node:
        case nodes.OpenQuery():
            source = nodes.Reference((node.data_source,))
            table = nodes.Function(nodes.Name("OPENQUERY"), (source, node.sql))
        case nodes.OpenRowset():
            table = nodes.Function(
                nodes.Name("OPENROWSET"), (node.provider, node.connection, node.sql)
            )
        case nodes.Parameter() | nodes.Select() | nodes.Call():
            table = node
        case _:
            return None
    items = [_item(nodes.Name(name), words.get(position)) for position, name in enumerate(names)]
    return nodes.Select(tuple(items), nodes.DerivedTable(table, nodes.Name("t"), options))


def _item(name: nodes.Name, words: Sequence[str] | None) -> nodes.SelectItem:
    column = nodes.Reference((name,))
    if not words:
        return nodes.SelectItem(column)
    branch = nodes.When(nodes.In(column, _literals(words)), nodes.Literal(None))
    return nodes.SelectItem(nodes.Case(None, (branch,), column), name)


def _literals(words: Iterable[str]) -> tuple[nodes.Literal, ...]:
    return tuple(map(nodes.Literal, words))
