"""Find things in ASSL. Namespaces vary by version, so only local names count, in any case."""

import re
from xml.etree.ElementTree import Element

from dmxlite.common.markup import local_name
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_PROJECT_VALUE_CHARACTERS


def tag(element: Element) -> str:
    """Return an element's local name, in lower case."""
    return local_name(element).lower()


def children(parent: Element, *path: str) -> list[Element]:
    """Return all the elements at a path of tags below `parent`."""
    found = [parent]
    for step in map(str.lower, path):
        found = [child for element in found for child in element if tag(child) == step]
    return found


def text(parent: Element, *path: str) -> str:
    """Return the text of the first element at the path; empty if there is none."""
    found = children(parent, *path)
    return _limited(found[0].text or "", local_name(found[0])) if found else ""


def word(parent: Element, *path: str) -> str:
    """Return the text as a keyword, so that `Key Time`, `KeyTime` and `KEY_TIME` are alike."""
    return re.sub(r"[\s_]", "", text(parent, *path)).lower()


def is_true(parent: Element, name: str) -> bool:
    """Say whether a setting is there and true."""
    return word(parent, name) in ("true", "1")


def whole_number(parent: Element, name: str) -> int:
    """Return a setting as a whole number; 0 if it is absent."""
    digits = text(parent, name) or "0"
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", digits):
        raise DataError(f"its {name} is not a whole number")
    return int(digits)


def attribute(element: Element, name: str) -> str:
    """Return an attribute in any namespace; empty if there is none."""
    for key, value in element.items():
        if key.rpartition("}")[2].lower() == name.lower():
            return _limited(value, name)
    return ""


def schema_type(element: Element) -> str:
    """Return an element's `xsi:type`, without a prefix and in lower case."""
    return attribute(element, "type").rpartition(":")[2].lower()


def name_of(element: Element) -> str:
    """Return an object's Name, or failing that its ID."""
    return text(element, "Name") or text(element, "ID")


def key_of(element: Element) -> str:
    """Return what other objects refer to this one by, in lower case."""
    return (text(element, "ID") or text(element, "Name")).lower()


def described(kind: str, element: Element) -> str:
    """Name an object for a message, as in `model [Buyers]`."""
    return f"{kind} {bracket(name_of(element))}"


def _limited(value: str, name: str) -> str:
    if len(value) > MOST_PROJECT_VALUE_CHARACTERS:
        raise DataError(f"a {name} has more than {MOST_PROJECT_VALUE_CHARACTERS:,} characters")
    return value.strip()
