"""Read derived fields and their expressions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.building import through_points
from dmxlite.algorithms.forms.expressions import (
    Choice,
    Definitions,
    Expression,
    IsIn,
    Lookup,
    Operator,
    truth,
)
from dmxlite.cases.schema import Scalar
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    PmmlValue,
    attribute,
    children,
    fault,
    kind_of,
    literal,
    number,
    only,
    option,
    refusal,
    within,
)
from dmxlite.interop.pmml.read.functions import applied, as_value

EXPRESSIONS = "Constant FieldRef Apply NormContinuous NormDiscrete Discretize MapValues".split()
_MATCHING = "equal", "notEqual", "isIn", "isNotIn"
_FRACTION = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Transformations(ABC):
    """Reads expressions, over the fields that a subclass supplies."""

    definitions: Definitions

    @abstractmethod
    def value(self, name: str) -> PmmlValue:
        """Return the value of an input or a derived field."""

    @abstractmethod
    def keys(self, name: str, kind: str, texts: Iterable[str]) -> tuple[Scalar, ...]:
        """Convert texts to the values that the named field is matched with."""

    @abstractmethod
    def nested(self) -> AbstractContextManager[None]:
        """Count one level of nesting for the block, refusing too many."""

    @abstractmethod
    def defined_function(self, name: str, arguments: Sequence[PmmlValue]) -> PmmlValue | None:
        """Apply the function of this name that the document defines, if it does."""

    def matching(self, name: str, texts: Iterable[str]) -> tuple[Expression, tuple[Scalar, ...]]:
        """Return a field's expression, and values of its type to match it with."""
        subject, kind = self.value(name)
        return subject, self.keys(name, kind, texts)

    def derived(self, field: Element) -> PmmlValue:
        """Read a <DerivedField>."""
        children(field, EXPRESSIONS + ["Value"] * (field.get("optype") == "ordinal"))
        kind = kind_of(field) if "dataType" in field.attrib else None
        value = self.expression(only(field, EXPRESSIONS), kind)
        return self.typed(field.get("name", "derived"), value, kind or value.kind)

    def typed(self, name: str, value: PmmlValue, kind: str) -> PmmlValue:
        """Cast a value, and define it so that it is worked out only once."""
        expression = as_value(value).expression
        is_exact = value.kind in ("integer", "boolean") and kind == "integer"
        is_widened = kind in ("double", "float") and value.kind != "string"
        if not (kind == value.kind or is_exact or is_widened):
            raise refusal(f"a cast of {name!r} from {value.kind} to {kind}")
        if kind == "float" and value.kind != "float":
            expression = Operator.SINGLE(expression)
        return PmmlValue(self.definitions.define(name, expression, DATA_TYPES[kind]), kind)

    def expression(self, source: Element, wanted: str | None = None) -> PmmlValue:
        """Read an expression. `wanted` is the type of a table's results, if it does not say."""
        with self.nested():
            kind = option(source, "dataType", DATA_TYPES, wanted or "string")
            match source.tag:
                case "Constant":
                    return _constant(source)
                case "Apply":
                    return self._apply(source)
                case "MapValues":
                    name = attribute(_only_pair(source), "field")
                    value = PmmlValue(self._map_values(source, name, kind), kind)
                case _:
                    name = attribute(source, "field")
                    value = self._of_field(source, name, kind)
        if (spare := literal(source.get("mapMissingTo"), value.kind)) is None:
            return value
        is_missing = Operator.IS_MISSING(self.value(name).expression)
        return value._replace(expression=Operator.IF(is_missing, spare, value.expression))

    def _apply(self, source: Element) -> PmmlValue:
        function = attribute(source, "function")
        option(source, "invalidValueTreatment", ("returnInvalid", "asMissing"), "asMissing")
        parts = children(source, EXPRESSIONS)
        arguments = [*map(self.expression, parts)]
        if function in _MATCHING and parts:
            arguments[1:] = map(partial(_matched_with, arguments[0].kind), parts[1:], arguments[1:])
        value = self.defined_function(function, arguments)
        value = value or applied(function, arguments, self.definitions)
        if (spare := literal(source.get("mapMissingTo"), value.kind)) is not None:
            # Only the condition of an if() is sure to be worked out.
            needed = arguments[:1] if function == "if" else arguments
            lacking = Operator.OR(*(Operator.IS_MISSING(as_value(own)[0]) for own in needed))
            value = value._replace(expression=Operator.IF(lacking, spare, as_value(value)[0]))
        if (spare := literal(source.get("defaultValue"), value.kind)) is None:
            return value
        result = self.typed("result", value, value.kind).expression
        return value._replace(expression=Operator.COALESCE(result, spare))

    def _of_field(self, source: Element, name: str, kind: str) -> PmmlValue:
        value = self.value(name)
        match source.tag:
            case "NormDiscrete":
                is_state = IsIn(*self.matching(name, [attribute(source, "value")]))
                return PmmlValue(truth(is_state), "integer")
            case "NormContinuous":
                return PmmlValue(normalised(source, value.as_number("<NormContinuous>")), "double")
            case "Discretize":
                bins = children(source, ["DiscretizeBin"])
                tests = [within(value, only(bucket, ["Interval"])) for bucket in bins]
                results = [literal(attribute(bucket, "binValue"), kind) for bucket in bins]
                tests.append(Operator.IS_PRESENT(value.expression))
                results.append(literal(source.get("defaultValue"), kind))
                return PmmlValue(Choice(tuple(tests), tuple(results)), kind)
        return value

    def _map_values(self, source: Element, name: str, kind: str) -> Expression:
        columns = attribute(_only_pair(source), "column"), attribute(source, "outputColumn")
        tags = [column.rpartition(":")[2] for column in columns]
        rows = children(only(source, ["InlineTable"]), ["row"])
        texts, results = ([only(row, [tag]).text or "" for row in rows] for tag in tags)
        subject, keys = self.matching(name, texts)
        default = literal(source.get("defaultValue"), kind)
        lookup = Lookup(subject, keys, tuple(literal(result, kind) for result in results), default)
        return Operator.IF(Operator.IS_MISSING(subject), None, lookup)


def _only_pair(source: Element) -> Element:
    children(source, ["FieldColumnPair", "InlineTable"])
    if len(pairs := source.findall("FieldColumnPair")) != 1:
        raise refusal(f"<MapValues> of {len(pairs)} fields")
    return pairs[0]


def _constant(source: Element) -> PmmlValue:
    """Read a <Constant>, guessing its type from its text if none is stated."""
    text = source.text or ""
    digits = text.strip().lstrip("+-")
    guess = "double" if _FRACTION.fullmatch(digits) else "string"
    guess = "integer" if digits.isdecimal() else guess
    kind = option(source, "dataType", DATA_TYPES, guess)
    return PmmlValue(None if source.get("missing") == "true" else literal(text, kind), kind)


def _matched_with(kind: str, source: Element, value: PmmlValue) -> PmmlValue:
    """Read a constant again, as the type it is matched with, if only one of the two is text."""
    if source.tag != "Constant" or (kind == "string") == (value.kind == "string"):
        return value
    return PmmlValue(None if value.expression is None else literal(source.text, kind), kind)


def normalised(source: Element, subject: Expression, is_inverse: bool = False) -> Expression:
    """Read a <NormContinuous>: straight lines through the points, the outer two running on."""
    given, result = ("norm", "orig") if is_inverse else ("orig", "norm")
    norms = children(source, ["LinearNorm"])
    points = [(number(point, given), number(point, result)) for point in norms]
    if len(points) < 2 or any(left[0] >= right[0] for left, right in pairwise(points)):
        raise fault("<NormContinuous> needs two or more rising points")
    treatment = option(source, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    if treatment == "asIs" or is_inverse:
        return through_points(subject, points)
    (low, lowest), (high, highest) = points[0], points[-1]
    outside = Operator.LESS(subject, low), Operator.GREATER(subject, high)
    ends = (lowest, highest) if treatment == "asExtremeValues" else (None, None)
    return Choice(outside, ends, through_points(subject, points))
