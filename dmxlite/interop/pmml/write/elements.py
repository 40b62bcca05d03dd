"""Make PMML's elements, and spell values as XML needs them."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from xml.etree.ElementTree import Element

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.common.markup import UNWRITABLE
from dmxlite.errors import NotSupportedError
from dmxlite.interop.pmml.kinds import EXTENDER

TYPE_NAMES = {
    DataType.LONG: "integer",
    DataType.DOUBLE: "double",
    DataType.TEXT: "string",
    DataType.DATE: "dateTime",
    DataType.BOOLEAN: "boolean",
}


def element(tag: str, /, *children: Element | None, **attributes: Scalar) -> Element:
    """Make an element. Children and attributes that are None are left out."""
    given = {name: xml_value(value) for name, value in attributes.items() if value is not None}
    made = Element(tag, given)
    made.extend(child for child in children if child is not None)
    return made


def text_element(tag: str, value: Scalar, /, **attributes: Scalar) -> Element:
    """Make an element that holds a value as its text."""
    made = element(tag, **attributes)
    made.text = xml_value(value)
    return made


def extension(name: str, value: Scalar = None, content: Element | None = None) -> Element:
    """Make an <Extension>, for what dmxlite reads back and no other scorer needs."""
    return element("Extension", content, extender=EXTENDER, name=name, value=value)


def spaced(numbers: Iterable[Scalar]) -> str:
    """Spell values with spaces between them."""
    return " ".join(map(xml_value, numbers))


def xml_value(value: Scalar) -> str:
    """Spell a value, refusing one that XML cannot hold."""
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
    """Make a <DataField>."""
    return element("DataField", *content, name=name, optype=optype, dataType=kind)


def type_name(data_type: DataType, states: Sequence[Scalar]) -> str:
    """Return PMML's name for a type.

    Scorers take an integer to have 32 bits, so a LONG is one only where its states fit.
    """
    if data_type is not DataType.LONG:
        return TYPE_NAMES[data_type]
    largest = max((abs(state) for state in states if isinstance(state, int)), default=2**31)
    if largest > 2**53:
        raise NotSupportedError(f"no number in PMML holds the state {largest} exactly")
    return "integer" if largest < 2**31 else "double"


def apply(function: str, *arguments: Element) -> Element:
    """Make an <Apply> of a built-in function."""
    return element("Apply", *arguments, function=function)


def reference(name: str) -> Element:
    """Make a <FieldRef>."""
    return element("FieldRef", field=name)


def constant(value: float, data_type: str = "double") -> Element:
    """Make a <Constant>."""
    return text_element("Constant", value, dataType=data_type)
