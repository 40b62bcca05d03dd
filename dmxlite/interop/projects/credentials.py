"""Keep a project's account names and passwords out of its script.

Connection strings, descriptions and comments are never copied. This guards the text that must be.
"""

import re
from xml.etree.ElementTree import Element

from dmxlite.errors import DataError
from dmxlite.interop.projects.elements import (
    tag,
    text,
)
from dmxlite.syntax.script import BRACKETED

_LOGIN_SETTING = re.compile(
    r"\b(?:user\s?id|uid|user\s?name|user|password|passwd|pwd|secret)\s*+=\s*+"
    r"""(?:"([^"]*+)"|'([^']*+)'|\{([^}]{0,999}+)\}|([^;"']*+))""",
    re.IGNORECASE,
)
_URL_WITH_LOGIN = re.compile(r"://[^/@]*+@")


class Credentials:
    """The account names and passwords that a project's files hold."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def learn(self, root: Element) -> None:
        """Remember those in one file's connection strings, accounts, passwords and roles."""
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
        """Say whether a name is a known account, or a Windows one, written DOMAIN\\user."""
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
        """Put stars in place of each name in brackets that holds a login, as a role's may."""

        def shown(name: re.Match[str]) -> str:
            words = name[0].lower().replace("_", " ")
            secrets = (secret.lower().replace("_", " ") for secret in self._known)
            return "[***]" if any(_holds(words, secret) for secret in secrets) else name[0]

        return re.sub(BRACKETED, shown, line)

    def _add(self, *secrets: str) -> None:
        self._known.update(filter(None, map(str.strip, secrets)))


def refusal(where: str) -> DataError:
    """Make the error for text that may hold a login, without quoting the text."""
    return DataError(f"{where} may hold an account name or a password")


def _holds(value: str, secret: str) -> bool:
    """Say whether the secret is in the value as a whole word."""
    if "\\" in secret:
        value, secret = value.lower(), secret.lower()
    return secret in value and bool(re.search(rf"(?<!\w){re.escape(secret)}(?!\w)", value))
