"""PMML's typed values."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from dmxlite.algorithms.pmml.reading.strict import fault, option, refusal
from dmxlite.algorithms.scoring.expressions import Expression, Operator
from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.datatypes import DataType, Scalar
from dmxlite.cases.stored import to_number

DATA_TYPES = {
    "string": DataType.TEXT,
    "integer": DataType.LONG,
    "float": DataType.DOUBLE,
    "double": DataType.DOUBLE,
    "boolean": DataType.BOOLEAN,
    "date": DataType.DATE,
    "dateTime": DataType.DATE,
}
_CLOSURES = {
    "openOpen": (Operator.GREATER, Operator.LESS),
    "openClosed": (Operator.GREATER, Operator.AT_MOST),
    "closedOpen": (Operator.AT_LEAST, Operator.LESS),
    "closedClosed": (Operator.AT_LEAST, Operator.AT_MOST),
}
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class PmmlValue(NamedTuple):
    expression: Expression
    kind: str  # One of `DATA_TYPES`.

    def as_number(self, use: str) -> Expression:
        if self.kind == "string":
            raise refusal(f"text in {use}")
        return self.expression


def kind_of(field: Element) -> str:
    """Before PMML 3, a field need not state its type."""
    default = "double" if field.get("optype") == "continuous" else "string"
    return option(field, "dataType", DATA_TYPES, default)


def key(text: str, kind: str) -> Scalar:
    try:
        value = convert_value(text, DATA_TYPES[kind])
    except ConversionError:
        value = None
    if value is None:
        raise fault(f"{text[:40]!r} is not of the type {kind}")
    if kind == "float" and isinstance(value, float) and abs(value) <= _LARGEST_SINGLE:
        return float(np.float32(value))
    return value


def literal(text: str | None, kind: str) -> Expression:
    """As a constant of an expression. A whole number may well be compared with a fraction."""
    if text is None or kind == "string":
        return text
    return to_number(key(text, "double" if kind == "integer" else kind))


def within(value: PmmlValue, interval: Element) -> Expression:
    subject = value.as_number("<Interval>")
    comparisons = _CLOSURES[option(interval, "closure", _CLOSURES)]
    margins = interval.get("leftMargin"), interval.get("rightMargin")
    kind = "float" if value.kind == "float" else "double"
    tests: Sequence[Expression] = [
        compare(subject, literal(margin, kind))
        for compare, margin in zip(comparisons, margins, strict=True)
        if margin is not None
    ]
    return Operator.AND(*tests) if tests else Operator.IS_PRESENT(subject)
