"""Convert ASSL's definitions of structures and models to the statements that create them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias
from xml.etree.ElementTree import Element

from dmxlite.algorithms.registry import find_algorithm
from dmxlite.errors import DataError, NotSupportedError, ParseError, bracket
from dmxlite.interop.projects.credentials import Credentials
from dmxlite.interop.projects.elements import (
    children,
    described,
    is_true,
    key_of,
    name_of,
    schema_type,
    text,
    whole_number,
    word,
)
from dmxlite.interop.projects.key_errors import rejects_nulls, tolerance
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.limits import MOST_PROJECT_COLUMNS
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_expression
from dmxlite.syntax.script import NUMBER, literal_value
from dmxlite.syntax.walking import find_all

_TYPES = ("LONG", "DOUBLE", "TEXT", "DATE", "BOOLEAN")
_KEYS = {"key": "KEY", "keytime": "KEY TIME", "keysequence": "KEY SEQUENCE"}
_CONTENT = ("discrete", "continuous", "discretized", "ordered", "cyclical")
_METHODS = {"automatic": "AUTOMATIC", "equalareas": "EQUAL_AREAS", "clusters": "CLUSTERS"}
_DISTRIBUTIONS = {"normal": "NORMAL", "lognormal": "LOG_NORMAL", "uniform": "UNIFORM"}
_FLAGS = {
    "notnull": "NOT NULL",
    "modelexistenceonly": "MODEL_EXISTENCE_ONLY",
    "regressor": "REGRESSOR",
}
_STRUCTURE_SETTINGS = (
    "Source Columns MiningModels CacheMode HoldoutMaxPercent HoldoutMaxCases HoldoutSeed "
    "ErrorConfiguration"
)
_SCALAR_SETTINGS = (
    "Type Content IsKey KeyColumns NameColumn Distribution ModelingFlags "
    "DiscretizationMethod DiscretizationBucketCount"
)
_USAGES = {
    "": (),
    "input": (),
    "key": (),
    "predict": ("PREDICT",),
    "predictonly": ("PREDICT_ONLY",),
}


@dataclass(frozen=True)
class ProjectColumn:
    """A structure's column: its ASSL element, and the definition that it became."""

    element: Element
    name: nodes.Name
    content: str  # TABLE for a nested table.
    definition: nodes.ColumnDefinition
    nested: "Columns" = field(default_factory=dict)
    named_by: Element | None = None  # The NameColumn that it reads, in place of its KeyColumns.

    @property
    def is_key(self) -> bool:
        return self.content in _KEYS.values()


Columns: TypeAlias = Mapping[str, ProjectColumn]  # By ID, in lower case.


def convert_structure(
    structure: Element, omissions: Omissions
) -> tuple[nodes.CreateStructure, Columns]:
    """Convert a MiningStructure to CREATE MINING STRUCTURE. Returns its columns too."""
    if any("dimension" in schema_type(source) for source in children(structure, "Source")):
        raise NotSupportedError("its cases come from a cube")
    columns = _columns(structure, structure, omissions)
    omissions.add_unread(structure, _STRUCTURE_SETTINGS)
    holdout = _holdout(structure)
    scalars = [inner for column in columns.values() for inner in (column, *column.nested.values())]
    if holdout and any(column.content == "KEY TIME" for column in scalars):
        omissions.add("its holdout is left out: a time series cannot have one")
        holdout = None
    name = nodes.Name(name_of(structure))
    return nodes.CreateStructure(name, _definitions(columns), holdout, or_replace=True), columns


def modeling_flags(column: Element, content: str, omissions: Omissions) -> list[str]:
    """Return the flags of a structure's or a model's column that apply to its content."""
    flags = []
    for element in children(column, "ModelingFlags", "ModelingFlag"):
        flag = _FLAGS.get(word(element))
        if flag and content != "TABLE" and (flag != "REGRESSOR" or content == "CONTINUOUS"):
            flags.append(flag)
        else:
            omissions.add(f"the flag {bracket(text(element))} does not apply, and is left out")
    return list(dict.fromkeys(flags))


def listed_columns(parent: Element) -> list[Element]:
    """Return the Column elements, refusing too many."""
    elements = children(parent, "Columns", "Column")
    if len(elements) > MOST_PROJECT_COLUMNS:
        raise DataError(f"it has more than {MOST_PROJECT_COLUMNS:,} columns")
    return elements


def _columns(parent: Element, structure: Element, omissions: Omissions) -> Columns:
    is_nested = parent is not structure
    columns: dict[str, ProjectColumn] = {}
    for element in listed_columns(parent):
        with omissions.attempting(described("column", element)) as its:
            if key_of(element) in columns:
                raise DataError("an earlier column has the same ID")
            is_table = schema_type(element).startswith("table") or children(element, "Columns")
            if is_table and is_nested:
                raise NotSupportedError("a nested table cannot hold another")
            columns[key_of(element)] = (
                _table(element, structure, its)
                if is_table
                else _scalar(element, structure, its, is_nested)
            )
    if not any(column.is_key for column in columns.values()):
        raise DataError("it has no key column")
    return columns


def _definitions(columns: Columns) -> tuple[nodes.ColumnDefinition, ...]:
    return tuple(column.definition for column in columns.values())


def _table(element: Element, structure: Element, omissions: Omissions) -> ProjectColumn:
    name, nested = nodes.Name(name_of(element)), _columns(element, structure, omissions)
    omissions.add_unread(element, "Type Columns ForeignKeyColumns")
    definition = nodes.ColumnDefinition(name, "TABLE", nested=_definitions(nested))
    return ProjectColumn(element, name, "TABLE", definition, nested)


def _scalar(
    element: Element, structure: Element, omissions: Omissions, is_nested: bool
) -> ProjectColumn:
    name, data_type = nodes.Name(name_of(element)), word(element, "Type").upper()
    if data_type not in _TYPES:
        raise NotSupportedError(f"there is no type {bracket(text(element, 'Type'))}")
    content = _content(element)
    first = _buckets(element, omissions) if content == "DISCRETIZED" else nodes.Modifier(content)
    words = modeling_flags(element, content, omissions)
    if rejects_nulls(element) and content not in _KEYS.values() and "NOT NULL" not in words:
        if tolerance(structure, "NullKeyNotAllowed"):
            omissions.add("its nulls, which ErrorConfiguration lets pass, are loaded as missing")
        else:
            words.append("NOT NULL")
    if distribution := _DISTRIBUTIONS.get(word(element, "Distribution")):
        words.insert(0, distribution)
    elif text(element, "Distribution"):
        omissions.add("its Distribution is not converted")
    omissions.add_unread(element, _SCALAR_SETTINGS)
    modifiers = (first, *map(nodes.Modifier, words))
    has_states = content == "DISCRETE" or (is_nested and content == "KEY")
    names = _name_column(element, has_states, omissions)
    definition = nodes.ColumnDefinition(name, data_type if names is None else "TEXT", modifiers)
    return ProjectColumn(element, name, content, definition, named_by=names)


def _name_column(column: Element, has_states: bool, omissions: Omissions) -> Element | None:
    """Return the NameColumn, if the column is to read it in place of its key.

    DMX has one value where ASSL has a key and a name. Of a state, people read the name.
    """
    names = next(iter(children(column, "NameColumn")), None)
    keys = children(column, "KeyColumns", "KeyColumn")
    if names is None or [*map(_bound_to, keys)] == [_bound_to(names)]:
        return None
    if not (has_states and all(_bound_to(names))):
        omissions.add("its NameColumn is not converted")
        return None
    omissions.add(
        f"it holds the text of its NameColumn, {bracket(text(names, 'Source', 'ColumnID'))}, "
        "so queries and filters must give names, and keys that share a name are one state"
    )
    return names


def _bound_to(item: Element) -> tuple[str, str]:
    return text(item, "Source", "TableID").lower(), text(item, "Source", "ColumnID").lower()


def _content(element: Element) -> str:
    content = word(element, "Content")
    if content in _KEYS or is_true(element, "IsKey"):
        return _KEYS.get(content, "KEY")
    if content not in _CONTENT:
        raise NotSupportedError(f"no algorithm takes {bracket(text(element, 'Content'))} content")
    return content.upper()


def _buckets(element: Element, omissions: Omissions) -> nodes.Modifier:
    method = _METHODS.get(word(element, "DiscretizationMethod") or "automatic")
    if method is None:
        written = bracket(text(element, "DiscretizationMethod"))
        omissions.add(f"there is no bucket method {written}, so it is AUTOMATIC")
        method = "AUTOMATIC"
    count = whole_number(element, "DiscretizationBucketCount")
    return nodes.Modifier(
        "DISCRETIZED",
        method=nodes.Name(method) if count or method != "AUTOMATIC" else None,
        buckets=nodes.Literal(count) if count else None,
    )


def _holdout(structure: Element) -> nodes.Holdout | None:
    """Convert the holdout. 0 is each setting's default, and means that it is not set."""
    limits = tuple(
        nodes.Limit(nodes.Literal(amount), unit.upper())
        for unit in ("Percent", "Cases")
        if (amount := whole_number(structure, f"HoldoutMax{unit}"))
    )
    seed = whole_number(structure, "HoldoutSeed")
    return nodes.Holdout(limits, seed=nodes.Literal(seed) if seed else None) if limits else None


@dataclass(frozen=True)
class ModelConverter:
    """Converts the models of one structure."""

    structure: nodes.Name
    columns: Columns
    credentials: Credentials

    def convert(self, model: Element, omissions: Omissions) -> nodes.AddModel:
        """Convert a MiningModel to ALTER MINING STRUCTURE ... ADD MINING MODEL."""
        using = self._using(model, omissions)
        uses = self._uses(model, self.columns, omissions)
        omissions.add_unread(
            model, "Algorithm AlgorithmParameters AllowDrillThrough Columns Filter"
        )
        name, drillthrough = nodes.Name(name_of(model)), is_true(model, "AllowDrillThrough")
        return nodes.AddModel(self.structure, name, uses, using, drillthrough, self._filter(model))

    def _using(self, model: Element, omissions: Omissions) -> nodes.Using:
        algorithm = find_algorithm(text(model, "Algorithm"))
        if algorithm is None:
            raise NotSupportedError(f"there is no algorithm {bracket(text(model, 'Algorithm'))}")
        settings = []
        for parameter in children(model, "AlgorithmParameters", "AlgorithmParameter"):
            with omissions.attempting(described("parameter", parameter)):
                if (value := self._value(parameter)) is not None:
                    algorithm.parameters.read(name_of(parameter), value)
                    name = nodes.Name(name_of(parameter))
                    settings.append(nodes.Setting(name, nodes.Literal(value)))
        return nodes.Using(nodes.Name(algorithm.name), tuple(settings))

    def _value(self, parameter: Element) -> int | float | str | None:
        """Return a parameter's value; None for one that was cleared, and so has its default."""
        if not (value := text(parameter, "Value")):
            return None
        is_text = schema_type(children(parameter, "Value")[0]) == "string"
        if not is_text and re.fullmatch(f"[+-]?{NUMBER}", value):
            return literal_value(value)
        self.credentials.check_value(value, "its value")
        return value

    def _uses(
        self, parent: Element, columns: Columns, omissions: Omissions
    ) -> tuple[nodes.ColumnUse, ...]:
        uses = []
        for element in listed_columns(parent):
            if word(element, "Usage") == "none":
                continue
            its = omissions.about(described("column", element))
            if column := columns.get(text(element, "SourceColumnID").lower() or key_of(element)):
                uses.append(self._use(element, column, its))
            else:
                its.add("left out: the structure has no such column")
        if not uses:  # In DMX, no list would mean every column.
            raise DataError(f"{bracket(name_of(parent))} uses no columns")
        return tuple(uses)

    def _use(
        self, element: Element, column: ProjectColumn, omissions: Omissions
    ) -> nodes.ColumnUse:
        usage, name = word(element, "Usage"), nodes.Name(name_of(element) or column.name.text)
        if usage not in _USAGES or (usage == "key" and not column.is_key):
            raise DataError(f"{name} cannot have the usage {bracket(text(element, 'Usage'))}")
        words = (*modeling_flags(element, column.content, omissions), *_USAGES[usage])
        omissions.add_unread(element, "SourceColumnID Usage ModelingFlags Columns Filter")
        return nodes.ColumnUse(
            column.name,
            alias=None if name == column.name else name,
            modifiers=tuple(map(nodes.Modifier, words)),
            nested=self._uses(element, column.nested, omissions) if column.nested else (),
            filter=self._filter(element),
        )

    def _filter(self, owner: Element) -> nodes.Expression | None:
        """Parse a filter. A fault loses the model, which would otherwise learn from other cases."""
        if not (condition := text(owner, "Filter")):
            return None
        where = f"the filter of {bracket(name_of(owner))}"
        try:
            parsed = parse_expression(condition)
        except ParseError as error:  # Its message would quote text that has not been checked.
            place = error.span.start + 1 if error.span else 1
            raise DataError(f"{where} is not valid at its character {place}") from None
        for literal in find_all(parsed, nodes.Literal):
            if isinstance(literal.value, str):
                self.credentials.check_value(literal.value, where)
        return parsed
