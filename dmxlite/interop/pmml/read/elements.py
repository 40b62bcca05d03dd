"""Read PMML's elements, attributes and typed values, so that nothing is passed over."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from dmxlite.algorithms.forms.expressions import Expression, Operator
from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.cases.store import to_number
from dmxlite.errors import DataError, NotSupportedError
from dmxlite.interop.pmml.kinds import EXTENDER

# None of these bears on a score.
_DESCRIPTIVE = frozenset(
    """
    Extension Header MiningBuildTask ModelStats ModelExplanation ModelVerification Partition
    Taxonomy KohonenMap Covariances PCovMatrix EventValues
    """.split()
)
_ARRAY_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')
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


def refusal(what: str, hint: str = "docs/exporting.md lists what is read") -> NotSupportedError:
    """Make the error for valid PMML that dmxlite cannot score."""
    return NotSupportedError(f"the PMML has {what}, which dmxlite cannot score", hint=hint)


def fault(what: str) -> DataError:
    """Make the error for PMML that is not valid."""
    return DataError(f"the PMML is not valid: {what}")


def children(parent: Element, allowed: Collection[str]) -> list[Element]:
    """Return the children that bear on a score, refusing any whose tag is not allowed."""
    found = [child for child in parent if child.tag not in _DESCRIPTIVE]
    for child in found:
        if child.tag not in allowed:
            raise refusal(f"<{child.tag}> in <{parent.tag}>")
    return found


def only(parent: Element, allowed: Collection[str]) -> Element:
    """Return the one child with any of these tags, whatever others there are."""
    found = [child for child in parent if child.tag in allowed]
    if len(found) != 1:
        raise fault(f"<{parent.tag}> needs exactly one <{'> or <'.join(allowed)}>")
    return found[0]


def attribute(owner: Element, name: str) -> str:
    """Return an attribute that must be there."""
    if (value := owner.get(name)) is None:
        raise fault(f"<{owner.tag}> has no {name}")
    return value


def option(owner: Element, name: str, allowed: Collection[str], default: str | None = None) -> str:
    """Return an attribute that must have one of the allowed values."""
    value = attribute(owner, name) if default is None else owner.get(name, default)
    if value not in allowed:
        raise refusal(f'{name}="{value}" in <{owner.tag}>')
    return value


def forbid(owner: Element, *names: str) -> None:
    """Refuse the element if it has any of these attributes."""
    for name in names:
        if name in owner.attrib:
            raise refusal(f"{name} in <{owner.tag}>")


def number(owner: Element, name: str, default: float | None = None) -> float:
    """Return an attribute as a finite number. Without a default, it must be there."""
    if default is not None and name not in owner.attrib:
        return default
    return as_number(attribute(owner, name), f"the {name} of <{owner.tag}>")


def count(owner: Element, name: str, default: float | None = None) -> float:
    """Return an attribute as a number that is not negative."""
    if (found := number(owner, name, default)) < 0:
        raise fault(f"the {name} of <{owner.tag}> is negative")
    return found


def as_number(text: str, what: str) -> float:
    """Parse a finite number. `what` names it in the error."""
    try:
        found = float(text)
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise fault(f"{what} is {text[:40]!r}, which is not a finite number")
    return found


def array(owner: Element) -> list[str]:
    """Return the items of the owner's <Array>, without their quotes."""
    items = _ARRAY_ITEM.findall(only(owner, ["Array"]).text or "")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in items]


def find_extension(owner: Element, name: str) -> Element | None:
    """Return the <Extension> of this name that dmxlite wrote, if there is one."""
    return owner.find(f"Extension[@extender='{EXTENDER}'][@name='{name}']")


def extension_numbers(owner: Element, name: str) -> tuple[float, ...]:
    """Return the numbers in one of dmxlite's extensions; none if it is absent."""
    found = find_extension(owner, name)
    words = [] if found is None else attribute(found, "value").split()
    return tuple(as_number(word, f"one of the {name}") for word in words)


class PmmlValue(NamedTuple):
    """An expression, with its PMML data type."""

    expression: Expression
    kind: str  # One of `DATA_TYPES`.

    def as_number(self, use: str) -> Expression:
        """Return the expression, refusing text. `use` names where it stands."""
        if self.kind == "string":
            raise refusal(f"text in {use}")
        return self.expression


def kind_of(field: Element) -> str:
    """Return a field's data type. Before PMML 3, a field need not state one."""
    default = "double" if field.get("optype") == "continuous" else "string"
    return option(field, "dataType", DATA_TYPES, default)


def key(text: str, kind: str) -> Scalar:
    """Convert text to a value of this type, to match a field with. A float has single precision."""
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
    """Convert text to a constant of an expression.

    An integer is read as a double, since a whole number may well be compared with a fraction.
    """
    if text is None or kind == "string":
        return text
    return to_number(key(text, "double" if kind == "integer" else kind))


def within(value: PmmlValue, interval: Element) -> Expression:
    """Return the condition that a value lies in an <Interval>."""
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
