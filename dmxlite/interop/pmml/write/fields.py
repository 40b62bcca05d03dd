"""The models' expressions as derived fields and predicates.

Making PMML's elements.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import (
    Apply,
    BucketNumber,
    Definition,
    Derived,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
)
from dmxlite.cases.attributes import Fences
from dmxlite.cases.schema import Column, DataType, Scalar, spell, state_key
from dmxlite.cases.store import SECONDS_A_DAY
from dmxlite.common.markup import UNWRITABLE
from dmxlite.common.names import UniqueNames
from dmxlite.errors import NotSupportedError
from dmxlite.interop.pmml.kinds import EXTENDER

TYPE_NAMES = {
    DataType.LONG: "integer",
    DataType.DOUBLE: "double",
    DataType.TEXT: "string",
    DataType.DATE: "dateTime",
    DataType.BOOLEAN: "boolean",
}
# PMML's own elements in an InlineTable would be taken for markup.
_CELLS = "xmlns:data", "urn:dmxlite:cells"


def element(tag: str, /, *children: Element | None, **attributes: Scalar) -> Element:
    """Children and attributes that are None are left out."""
    given = {name: xml_value(value) for name, value in attributes.items() if value is not None}
    made = Element(tag, given)
    made.extend(child for child in children if child is not None)
    return made


def text_element(tag: str, value: Scalar, /, **attributes: Scalar) -> Element:
    made = element(tag, **attributes)
    made.text = xml_value(value)
    return made


def extension(name: str, value: Scalar = None, content: Element | None = None) -> Element:
    """What dmxlite reads back, and no other scorer needs."""
    return element("Extension", content, extender=EXTENDER, name=name, value=value)


def spaced(numbers: Iterable[Scalar]) -> str:
    return " ".join(map(xml_value, numbers))


def xml_value(value: Scalar) -> str:
    match value:
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat()
        case float() if not math.isfinite(value):
            raise NotSupportedError("it holds a number that is not finite")
        case str() if UNWRITABLE.search(value):
            raise NotSupportedError(f"XML cannot spell a character in {value!r}")
    return spell(value)


def data_field(name: str, optype: str, kind: str, *content: Element) -> Element:
    return element("DataField", *content, name=name, optype=optype, dataType=kind)


def type_name(data_type: DataType, states: Sequence[Scalar]) -> str:
    """Scorers take an integer to have 32 bits, so a LONG is one only where that will do."""
    if data_type is not DataType.LONG:
        return TYPE_NAMES[data_type]
    largest = max((abs(each) for each in states if isinstance(each, int)), default=2**31)
    if largest > 2**53:
        raise NotSupportedError(f"no number in PMML holds the state {largest} exactly")
    return "integer" if largest < 2**31 else "double"


def apply(function: str, *arguments: Element) -> Element:
    return element("Apply", *arguments, function=function)


def reference(name: str) -> Element:
    return element("FieldRef", field=name)


def constant(value: float, data_type: str = "double") -> Element:
    return text_element("Constant", value, dataType=data_type)


def spellings(keys: Iterable[Scalar]) -> dict[Scalar, int]:
    """What `lowercase` can make of each key, and the key's position.

    It follows Unicode's full rules, which for two letters differ from dmxlite's.
    """
    positions = {key: at for at, key in enumerate(keys)}
    folded = {state_key(key): at for key, at in positions.items()}
    lowered = {key.lower(): at for key, at in positions.items() if isinstance(key, str)}
    return folded | {key: at for key, at in lowered.items() if key not in folded}


class Deriver:
    """`fields` gathers the derived fields of one model, each after those that it needs."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        fences: Mapping[str, Fences],
        definitions: Iterable[Definition],
        names: UniqueNames,
    ) -> None:
        self.fields: list[Element] = []
        self.names = names
        self._columns = columns
        self._fences = fences
        self._definitions = dict(definitions)
        self._derived: dict[Expression, str] = {}

    def number_field(self, subject: Expression) -> str:
        """The name of a field that holds the subject as a number."""
        if not isinstance(subject, Input):
            return self.field(subject)
        if subject in self._derived:
            return self._derived[subject]
        name = self.field(subject)
        if self._type(subject) is DataType.DATE:
            year = constant(1970, "integer")
            days = apply("dateDaysSinceYear", reference(name), year)
            seconds = apply("dateSecondsSinceMidnight", reference(name))
            seconds = apply("+", apply("*", days, constant(SECONDS_A_DAY)), seconds)
            days = _if_present(name, apply("/", seconds, constant(SECONDS_A_DAY)))
            name = self._add(subject, f"days({name})", days)
        if fences := self._fences.get(subject.name):
            name = self._add(subject, f"tamed({subject.name})", _tamed(name, fences))
        return name

    def field(self, subject: Expression) -> str:
        """The name of a field to match with keys."""
        if isinstance(subject, Input) and self._type(subject) is not DataType.TEXT:
            return subject.name
        if subject in self._derived:
            return self._derived[subject]
        if isinstance(subject, Input):
            lowered = _if_present(subject.name, apply("lowercase", reference(subject.name)))
            return self._add(subject, f"lower({subject.name})", lowered, DataType.TEXT)
        if isinstance(subject, Derived):
            content = self.expression(self._definitions[subject])
            return self._add(subject, subject.label, content, subject.data_type)
        return self._add(subject, "term", self.expression(subject))

    def expression(self, expression: Expression) -> Element:
        match expression:
            case Input() | Derived():
                return reference(self.number_field(expression))
            case Apply():
                return self._apply(expression.operator, expression.arguments)
            case Lookup():
                return self._map_values(expression)
            case BucketNumber():
                return self._discretize(expression)
        assert isinstance(expression, int | float)
        return constant(expression, "integer" if isinstance(expression, int) else "double")

    def predicate(self, condition: Expression) -> Element:
        match condition:
            case IsIn():
                return _is_in(self.field(condition.subject), [*spellings(condition.keys)])
            case Apply(Operator.AND):
                parts = map(self.predicate, condition.arguments)
                return element("CompoundPredicate", *parts, booleanOperator="and")
            case Apply(operator, (subject, *values)):
                value = spaced(each for each in values if isinstance(each, float)) or None
                name = self.number_field(subject)
                return element("SimplePredicate", field=name, operator=operator.value, value=value)
        assert condition is True
        return element("True")

    def _type(self, subject: Input) -> DataType:
        return self._columns[subject.name].data_type

    def _add(
        self, subject: Expression, label: str, content: Element, kind: DataType = DataType.DOUBLE
    ) -> str:
        self._derived[subject] = name = self.names.take(label)
        optype = "continuous" if kind is DataType.DOUBLE else "categorical"
        self.fields.append(
            element("DerivedField", content, name=name, optype=optype, dataType=TYPE_NAMES[kind])
        )
        return name

    def _apply(self, operator: Operator, arguments: Sequence[Expression]) -> Element:
        match operator, arguments:
            case Operator.ADD, [_, _, _, *_]:  # PMML's has two arguments.
                half = len(arguments) // 2
                arguments = Operator.ADD(*arguments[:half]), Operator.ADD(*arguments[half:])
            case Operator.CLAMP, [value, low, high]:
                return self.expression(Operator.MIN(Operator.MAX(value, low), high))
            case Operator.COALESCE, [value, spare]:
                return self.expression(Operator.IF(Operator.IS_MISSING(value), spare, value))
            case Operator.IS_MISSING, [Input(name)] if name not in self._fences:
                return apply(operator.value, reference(name))
        return apply(operator.value, *map(self.expression, arguments))

    def _map_values(self, lookup: Lookup) -> Element:
        """Its values are numbers."""
        *values, otherwise = (
            each for each in (*lookup.values, lookup.otherwise) if isinstance(each, float)
        )
        rows = (
            element("row", text_element("data:key", key), text_element("data:value", values[at]))
            for key, at in spellings(lookup.keys).items()
        )
        mapping = element(
            "MapValues",
            element("FieldColumnPair", field=self.field(lookup.subject), column="data:key"),
            element("InlineTable", *rows),
            outputColumn="data:value",
            dataType="double",
            mapMissingTo=otherwise,
            defaultValue=otherwise,
        )
        mapping.set(*_CELLS)
        return mapping

    def _discretize(self, bucket: BucketNumber) -> Element:
        assert isinstance(bucket.subject, Input)
        if self._type(bucket.subject) is DataType.TEXT:
            raise NotSupportedError("PMML has no buckets of text")
        bins = (
            element(
                "DiscretizeBin",
                element("Interval", closure="closedOpen", leftMargin=low, rightMargin=high),
                binValue=number,
            )
            for number, (low, high) in enumerate(pairwise([None, *bucket.cuts, None]), start=1)
            if bucket.cuts
        )
        name, only = self.number_field(bucket.subject), None if bucket.cuts else 1
        return element("Discretize", *bins, field=name, dataType="integer", defaultValue=only)


def _if_present(name: str, value: Element) -> Element:
    """To some scorers, a function of a missing value is an error."""
    return apply("if", apply("isNotMissing", reference(name)), value)


def _tamed(name: str, fences: Fences) -> Element:
    """The field's number, or missing if it is wild."""
    value = reference(name)
    for test, end in ("greaterOrEqual", fences.low), ("lessOrEqual", fences.high):
        if math.isfinite(end):
            value = apply("if", apply(test, reference(name), constant(end)), value)
    return _if_present(name, value)


def _is_in(name: str, keys: list[Scalar]) -> Element:
    tests = [element("SimplePredicate", field=name, operator="equal", value=key) for key in keys]
    if len(keys) == 1:
        return tests[0]
    if all(type(key) is int for key in keys):
        array = text_element("Array", spaced(keys), type="int")
    elif all(isinstance(key, str) and key and _fits_an_array(key) for key in keys):
        array = text_element("Array", spaced(f'"{key}"' for key in keys), type="string")
    else:
        return element("CompoundPredicate", *tests, booleanOperator="or")
    return element("SimpleSetPredicate", array, field=name, booleanOperator="isIn")


def _fits_an_array(text: str) -> bool:
    """Scorers disagree on how an array escapes these."""
    return text.isprintable() and '"' not in text and "\\" not in text
