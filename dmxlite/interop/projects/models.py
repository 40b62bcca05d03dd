"""A MiningModel as ALTER MINING STRUCTURE ... ADD MINING MODEL."""

import re
from dataclasses import dataclass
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
    word,
)
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.interop.projects.structures import (
    Columns,
    ProjectColumn,
    listed_columns,
    modeling_flags,
)
from dmxlite.syntax import nodes
from dmxlite.syntax.lexical import NUMBER, literal_value
from dmxlite.syntax.parser import parse_expression
from dmxlite.syntax.walking import find_all

_USAGES = {
    "": (),
    "input": (),
    "key": (),
    "predict": ("PREDICT",),
    "predictonly": ("PREDICT_ONLY",),
}


@dataclass(frozen=True)
class ModelConverter:
    """For the models of one structure."""

    structure: nodes.Name
    columns: Columns
    credentials: Credentials

    def convert(self, model: Element, omissions: Omissions) -> nodes.AddModel:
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
        """None for a parameter that was cleared, and so has its default."""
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
        """A fault here loses the model: without its filter, it would learn from other cases."""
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
