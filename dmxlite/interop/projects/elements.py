"""Keeping a project's account names and passwords out of its script.

Connection strings, descriptions and comments are never copied. This guards the text that must be.

The list of what a script leaves out of its project.

Finding things in ASSL. Namespaces vary by version, so only local names count, in any case.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from dmxlite.common.markup import local_name
from dmxlite.errors import DataError, Error, bracket
from dmxlite.limits import MOST_PROJECT_VALUE_CHARACTERS
from dmxlite.syntax.script import BRACKETED

_LONGEST_LINE = 600
# What an object is called, the designer's and the server's bookkeeping, and permissions.
_IMMATERIAL = (
    "ID Name Annotations CreatedTimestamp LastSchemaUpdate LastProcessed State Language "
    "HoldoutActualSize MiningStructurePermissions MiningModelPermissions"
)
_LOGIN_SETTING = re.compile(
    r"\b(?:user\s?id|uid|user\s?name|user|password|passwd|pwd|secret)\s*+=\s*+"
    r"""(?:"([^"]*+)"|'([^']*+)'|\{([^}]{0,999}+)\}|([^;"']*+))""",
    re.IGNORECASE,
)
_URL_WITH_LOGIN = re.compile(r"://[^/@]*+@")


def tag(element: Element) -> str:
    return local_name(element).lower()


def children(parent: Element, *path: str) -> list[Element]:
    found = [parent]
    for step in map(str.lower, path):
        found = [child for each in found for child in each if tag(child) == step]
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


@dataclass(frozen=True)
class Omissions:
    _subject: str = ""
    _lines: dict[str, None] = field(default_factory=dict)  # A set that keeps its order.

    @property
    def lines(self) -> list[str]:
        return list(self._lines)

    def about(self, subject: str) -> "Omissions":
        """The same list, with `subject` put before each entry."""
        return replace(self, _subject=f"{self._subject}, {subject}" if self._subject else subject)

    def add(self, reason: str) -> None:
        """An entry is one line whatever its names hold, so that it can stand in a comment."""
        line = f"{self._subject}: {reason}"[:_LONGEST_LINE]
        self._lines["".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)] = None

    @contextmanager
    def attempting(self, subject: str) -> Iterator["Omissions"]:
        """An error in the block leaves `subject` out, and the work goes on."""
        inner = self.about(subject)
        try:
            yield inner
        except Error as error:
            inner.add(f"left out: {error.message}")

    def add_unread(self, element: Element, read: str) -> None:
        """List every setting of `element` but those named in `read`."""
        known = f"{read} {_IMMATERIAL}".lower().split()
        for child in element:
            if tag(child) not in known and not _changes_nothing(child):
                self.add(f"its {local_name(child)} is not converted")


def _changes_nothing(setting: Element) -> bool:
    if tag(setting) == "collation":  # dmxlite's text always ignores case.
        return not word(setting) or "ci" in (setting.text or "").lower().split("_")
    return not (len(setting) or word(setting))


class Credentials:
    def __init__(self) -> None:
        self._known: set[str] = set()

    def learn(self, root: Element) -> None:
        for element in root.iter():
            match tag(element):
                case "connectionstring":
                    self._add(*("".join(value) for value in _LOGIN_SETTING.findall(text(element))))
                case "account":
                    self._add(text(element), text(element).rpartition("\\")[2])
                case "password":
                    self._add(text(element))
                case "member":
                    self._add(text(element, "Name"))

    def is_account(self, name: str) -> bool:
        """Windows accounts are written DOMAIN\\user."""
        return "\\" in name or name.lower() in map(str.lower, self._known)

    def check_value(self, value: str, where: str) -> None:
        """Refuse quoted text that spells out a login, or holds one that the project uses."""
        if (
            _LOGIN_SETTING.search(value)
            or _URL_WITH_LOGIN.search(value)
            or any(_holds(value, secret) for secret in self._known)
        ):
            raise refusal(where)

    def masked(self, line: str) -> str:
        """With stars for a name in brackets that holds a login, as a role's may."""

        def shown(name: re.Match[str]) -> str:
            words = name[0].lower().replace("_", " ")
            secrets = (each.lower().replace("_", " ") for each in self._known)
            return "[***]" if any(_holds(words, each) for each in secrets) else name[0]

        return re.sub(BRACKETED, shown, line)

    def _add(self, *secrets: str) -> None:
        self._known.update(filter(None, map(str.strip, secrets)))


def refusal(where: str) -> DataError:
    return DataError(f"{where} may hold an account name or a password")


def _holds(value: str, secret: str) -> bool:
    if "\\" in secret:
        value, secret = value.lower(), secret.lower()
    return secret in value and bool(re.search(rf"(?<!\w){re.escape(secret)}(?!\w)", value))
