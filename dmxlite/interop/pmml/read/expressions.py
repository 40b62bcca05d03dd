"""Read derived fields, their expressions, and the built-in functions that those apply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import pairwise
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import (
    COMPARISONS,
    Apply,
    Choice,
    Definitions,
    Expression,
    IsIn,
    Lookup,
    Operator,
    is_condition,
    truth,
)
from dmxlite.cases.schema import Scalar
from dmxlite.cases.store import SECONDS_A_DAY, to_number
from dmxlite.errors import counted
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    PmmlValue,
    attribute,
    children,
    fault,
    forbid,
    kind_of,
    literal,
    number,
    only,
    option,
    refusal,
    within,
)

COMPARED = {operator.value for operator in COMPARISONS} | {"notEqual"}
# A time that is held as days can fall short of its second by this much.
_ROUNDING = 1e-5
EXPRESSIONS = "Constant FieldRef Apply NormContinuous NormDiscrete Discretize MapValues".split()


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
        expression = truth(value.expression) if is_condition(value.expression) else value.expression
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
        forbid(source, "mapMissingTo")
        arguments = [self.expression(child) for child in children(source, EXPRESSIONS)]
        value = applied(attribute(source, "function"), arguments, self.definitions)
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
                return PmmlValue(_normalised(source, value.as_number("<NormContinuous>")), "double")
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
    guess = "integer" if digits.isdecimal() else "double" if digits[:1].isdecimal() else "string"
    kind = option(source, "dataType", DATA_TYPES, guess)
    return PmmlValue(None if source.get("missing") == "true" else literal(text, kind), kind)


def _normalised(source: Element, subject: Expression) -> Expression:
    """Read a <NormContinuous>: straight lines through the points, the outer two running on."""
    points = [
        (number(point, "orig"), number(point, "norm")) for point in children(source, ["LinearNorm"])
    ]
    if len(points) < 2 or any(left[0] >= right[0] for left, right in pairwise(points)):
        raise fault("<NormContinuous> needs two or more rising points")
    *lines, last = (
        Operator.ADD(y, Operator.MULTIPLY(Operator.SUBTRACT(subject, x), (top - y) / (end - x)))
        for (x, y), (end, top) in pairwise(points)
    )
    tests = [Operator.LESS(subject, x) for x, _ in points[1:-1]]
    treatment = option(source, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    if treatment != "asIs":
        tests[:0] = Operator.LESS(subject, points[0][0]), Operator.GREATER(subject, points[-1][0])
        lines[:0] = (
            (points[0][1], points[-1][1]) if treatment == "asExtremeValues" else (None, None)
        )
    return Choice(tuple(tests), tuple(lines), last) if tests else last


def applied(function: str, arguments: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    """Apply one of PMML's built-in functions, or refuse it."""
    values = [_as_value(argument) for argument in arguments]
    match function, values:
        case "lowercase", [PmmlValue(_, "string") as text]:
            return text  # All text is compared so.
        case "isMissing" | "isNotMissing", [value]:
            return PmmlValue(Operator(function)(value.expression), "boolean")
        case "if", [_, then, *others] if len(others) < 2:
            return _if(
                arguments[0].expression, then, others[0] if others else PmmlValue(None, then.kind)
            )
        case "equal" | "notEqual", [PmmlValue(subject, "string"), PmmlValue(str(text), _)]:
            return PmmlValue(compared(function, IsIn(subject, (text,))), "boolean")
        case _, [left, right] if function in COMPARED:
            numbers = left.as_number(f"{function}()"), right.as_number(f"{function}()")
            operator = Operator.EQUAL if function == "notEqual" else Operator(function)
            return PmmlValue(compared(function, operator(*numbers)), "boolean")
        case "dateDaysSinceYear", [
            PmmlValue(days, "date" | "dateTime"),
            PmmlValue(float(year), _),
        ] if 1 <= year <= 9999:
            start = to_number(datetime(int(year), 1, 1))
            return PmmlValue(Operator.SUBTRACT(Operator.FLOOR(days), start), "integer")
        case "dateSecondsSinceMidnight", [PmmlValue(days, "date" | "dateTime")]:
            seconds = Operator.MULTIPLY(
                Operator.SUBTRACT(days, Operator.FLOOR(days)), SECONDS_A_DAY
            )
            return PmmlValue(Operator.FLOOR(Operator.ADD(seconds, _ROUNDING)), "integer")
    return _arithmetic(function, values, definitions)


def compared(operator: str, test: Expression) -> Expression:
    """Negate a test of equality if the operator is `notEqual`."""
    return Operator.NOT(test) if operator == "notEqual" else test


def _as_value(value: PmmlValue) -> PmmlValue:
    is_test = is_condition(value.expression)
    return value._replace(expression=truth(value.expression)) if is_test else value


def _if(test: Expression, then: PmmlValue, otherwise: PmmlValue) -> PmmlValue:
    kind = _widest([then, otherwise])
    if kind != "string" and "string" in (then.kind, otherwise.kind):
        raise refusal("an if() that gives either text or a number")
    if test == Apply(Operator.IS_MISSING, (otherwise.expression,)):
        return PmmlValue(Operator.COALESCE(otherwise.expression, then.expression), kind)
    if test == Apply(Operator.IS_PRESENT, (then.expression,)) and otherwise.expression is None:
        return then
    test = test if is_condition(test) else Operator.EQUAL(test, 1.0)
    return PmmlValue(Operator.IF(test, then.expression, otherwise.expression), kind)


def _arithmetic(function: str, values: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    counts = {"+": 2, "-": 2, "*": 2, "/": 2, "abs": 1, "exp": 1, "floor": 1}
    if len(values) != counts.get(function) and not (function in ("min", "max") and values):
        raise refusal(f"the function {function}() of {counted(len(values), 'argument')}")
    numbers, kind = [value.as_number(f"{function}()") for value in values], _widest(values)
    if function == "/" and kind == "integer":
        raise refusal("a division of two integers")
    if function in ("min", "max"):
        numbers = _skipping_missing(numbers, definitions)
    kind = {"floor": "integer", "exp": "double"}.get(function, kind)
    result = Operator(function)(*numbers)
    return PmmlValue(Operator.SINGLE(result) if kind == "float" else result, kind)


def _skipping_missing(numbers: list[Expression], definitions: Definitions) -> list[Expression]:
    """Replace each missing argument of min or max with another, which changes no extreme."""
    spare: Expression = next((operand for operand in numbers if isinstance(operand, float)), None)
    if spare is None:
        numbers = [definitions.define("argument", operand) for operand in numbers]
        spare = definitions.define("first", Operator.COALESCE(*numbers))
    return [
        operand if operand is spare else Operator.COALESCE(operand, spare) for operand in numbers
    ]


def _widest(values: Sequence[PmmlValue]) -> str:
    kinds = {value.kind for value in values}
    if len(kinds) == 1:
        return kinds.pop()
    return "float" if kinds == {"float", "integer"} else "double"
