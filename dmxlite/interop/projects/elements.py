"""Keeping a project's account names and passwords out of its script.

Connection strings, descriptions and comments are never copied. This guards the text that must be.

The list of what a script leaves out of its project.

Finding things in ASSL. Namespaces vary by version, so only local names count, in any case.
"""

import re
from xml.etree.ElementTree import Element

from dmxlite.common.markup import local_name
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_PROJECT_VALUE_CHARACTERS


def tag(element: Element) -> str:
    return local_name(element).lower()


def children(parent: Element, *path: str) -> list[Element]:
    found = [parent]
    for step in map(str.lower, path):
        found = [child for element in found for child in element if tag(child) == step]
    return found


def text(parent: Element, *path: str) -> str:
    """That of the first element at the path; empty if there is none."""
    found = children(parent, *path)
    return _limited(found[0].text or "", local_name(found[0])) if found else ""


def word(parent: Element, *path: str) -> str:
    """One of a fixed set of values, so that `Key Time`, `KeyTime` and `KEY_TIME` are alike."""
    return re.sub(r"[\s_]", "", text(parent, *path)).lower()


def is_true(parent: Element, name: str) -> bool:
    return word(parent, name) in ("true", "1")


def whole_number(parent: Element, name: str) -> int:
    digits = text(parent, name) or "0"
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", digits):
        raise DataError(f"its {name} is not a whole number")
    return int(digits)


def attribute(element: Element, name: str) -> str:
    for key, value in element.items():
        if key.rpartition("}")[2].lower() == name.lower():
            return _limited(value, name)
    return ""


def schema_type(element: Element) -> str:
    """Its `xsi:type`, without a prefix and in lower case."""
    return attribute(element, "type").rpartition(":")[2].lower()


def name_of(element: Element) -> str:
    return text(element, "Name") or text(element, "ID")


def key_of(element: Element) -> str:
    """What other objects refer to it by, in lower case."""
    return (text(element, "ID") or text(element, "Name")).lower()


def described(kind: str, element: Element) -> str:
    return f"{kind} {bracket(name_of(element))}"


def _limited(value: str, name: str) -> str:
    if len(value) > MOST_PROJECT_VALUE_CHARACTERS:
        raise DataError(f"a {name} has more than {MOST_PROJECT_VALUE_CHARACTERS:,} characters")
    return value.strip()
