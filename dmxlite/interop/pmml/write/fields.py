"""Write a form's expressions as derived fields and predicates."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import cast
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import (
    Apply,
    BucketNumber,
    Choice,
    Definition,
    Derived,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
    parts_of,
)
from dmxlite.cases.attributes import Fences
from dmxlite.cases.schema import Column, DataType, Scalar, state_key
from dmxlite.cases.store import SECONDS_A_DAY
from dmxlite.common.names import UniqueNames
from dmxlite.errors import NotSupportedError
from dmxlite.interop.pmml.needs import needs_first
from dmxlite.interop.pmml.write.elements import (
    TYPE_NAMES,
    apply,
    constant,
    element,
    reference,
    spaced,
    text_element,
)

# PMML's own elements in an InlineTable would be taken for markup.
_CELLS = "xmlns:data", "urn:dmxlite:cells"


class DerivedFields:
    """Writes one model's expressions, and gathers the derived fields that they need.

    In `fields`, each comes after those that it refers to.
    """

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
        """Return the name of a field that holds the subject as a number."""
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
            name = self._add(subject, f"tamed({subject.name})", _without_wild(name, fences))
        return name

    def field(self, subject: Expression) -> str:
        """Return the name of a field to match with keys. Text is put in lower case."""
        if isinstance(subject, Input) and self._type(subject) is not DataType.TEXT:
            return subject.name
        if subject in self._derived:
            return self._derived[subject]
        if isinstance(subject, Input):
            lowered = _if_present(subject.name, apply("lowercase", reference(subject.name)))
            return self._add(subject, f"lower({subject.name})", lowered, DataType.TEXT)
        if isinstance(subject, Derived):
            for needed in needs_first(subject, self._unwritten_parts):
                content = self.expression(self._definitions[needed])
                self._add(needed, needed.label, content, needed.data_type)
            return self._derived[subject]
        return self._add(subject, "term", self.expression(subject))

    def expression(self, expression: Expression) -> Element:
        """Write an expression that gives a number."""
        match expression:
            case Input() | Derived():
                return reference(self.number_field(expression))
            case Apply():
                return self._apply(expression.operator, expression.arguments)
            case Lookup():
                return self._map_values(expression)
            case BucketNumber():
                return self._discretize(expression)
            case Choice():
                return self._choose(expression)
            case IsIn(subject, keys):
                name, listed = self.field(subject), (text_element("Constant", key) for key in keys)
                return _if_present(name, apply("isIn", reference(name), *listed))
            case bool():
                return constant(expression, "boolean")
        assert isinstance(expression, int | float)
        return constant(expression, "integer" if isinstance(expression, int) else "double")

    def predicate(self, condition: Expression) -> Element:
        """Write a condition as a predicate."""
        match condition:
            case IsIn():
                return _is_in(self.field(condition.subject), [*spellings(condition.keys)])
            case Apply(Operator.AND):
                parts = map(self.predicate, condition.arguments)
                return element("CompoundPredicate", *parts, booleanOperator="and")
            case Apply(operator, (subject, *values)):
                value = spaced(value for value in values if isinstance(value, float)) or None
                name = self.number_field(subject)
                return element("SimplePredicate", field=name, operator=operator.value, value=value)
        assert condition is True
        return element("True")

    def _unwritten_parts(self, derived: Derived) -> Iterator[Derived]:
        waiting = [self._definitions[derived]]
        while waiting:
            waiting += parts_of(part := waiting.pop())
            if isinstance(part, Derived) and part not in self._derived:
                yield part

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

    def _choose(self, choice: Choice) -> Element:
        """Write nested ifs. To PMML, one of a missing condition would be missing."""
        others = [] if choice.otherwise is None else [self.expression(choice.otherwise)]
        for condition, value in reversed([*zip(choice.conditions, choice.values, strict=True)]):
            test = self.expression(condition)
            if test.tag == "Apply" and test.get("function") != Operator.IS_PRESENT.value:
                test.set(
                    "defaultValue" if test.get("function") == "if" else "mapMissingTo", "false"
                )
            others = [apply("if", test, self.expression(value), *others)]
        return others[0]

    def _map_values(self, lookup: Lookup) -> Element:
        """Write a lookup, whose values must be numbers. Any may be missing if `otherwise` is."""
        *values, otherwise = cast(tuple[Scalar, ...], (*lookup.values, lookup.otherwise))
        rows = (
            element(
                "row", text_element("data:key", key), text_element("data:value", values[position])
            )
            for key, position in spellings(lookup.keys).items()
            if values[position] is not None
        )
        is_whole = all(isinstance(value, int | None) for value in (*values, otherwise))
        mapping = element(
            "MapValues",
            element("FieldColumnPair", field=self.field(lookup.subject), column="data:key"),
            element("InlineTable", *rows),
            outputColumn="data:value",
            dataType="integer" if is_whole else "double",
            mapMissingTo=otherwise,
            defaultValue=otherwise,
        )
        mapping.set(*_CELLS)
        return mapping

    def _discretize(self, bucket: BucketNumber) -> Element:
        if isinstance(bucket.subject, Input) and self._type(bucket.subject) is DataType.TEXT:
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


def spellings(keys: Iterable[Scalar]) -> dict[Scalar, int]:
    """Return what `lowercase` can make of each key, with the key's position.

    It follows Unicode's full rules, which for two letters differ from dmxlite's.
    """
    positions = {key: position for position, key in enumerate(keys)}
    folded = {state_key(key): position for key, position in positions.items()}
    lowered = {key.lower(): position for key, position in positions.items() if isinstance(key, str)}
    return folded | {key: position for key, position in lowered.items() if key not in folded}


def _if_present(name: str, value: Element) -> Element:
    """Guard `value`, since to some scorers a function of a missing value is an error."""
    return apply("if", apply("isNotMissing", reference(name)), value)


def _without_wild(name: str, fences: Fences) -> Element:
    """Write the field's number, or missing if it is wild."""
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
    """Say whether text is safe in an <Array>. Scorers disagree on how one escapes the rest."""
    return text.isprintable() and '"' not in text and "\\" not in text
