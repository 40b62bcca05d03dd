"""The list of what a script leaves out of its project, or changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from dmxlite.common.markup import local_name
from dmxlite.errors import Error
from dmxlite.interop.projects.elements import tag, word

_LONGEST_LINE = 600
# What an object is called, the designer's and the server's bookkeeping, and permissions.
_IMMATERIAL = (
    "ID Name Annotations CreatedTimestamp LastSchemaUpdate LastProcessed State Language "
    "HoldoutActualSize MiningStructurePermissions MiningModelPermissions"
)


@dataclass(frozen=True)
class Omissions:
    """A list of reasons without repeats, each about the subject that it was added under."""

    _subject: str = ""
    _lines: dict[str, None] = field(default_factory=dict)  # A set that keeps its order.

    @property
    def lines(self) -> list[str]:
        return list(self._lines)

    def about(self, subject: str) -> "Omissions":
        """Return a view of the same list that puts `subject` before each entry."""
        return replace(self, _subject=f"{self._subject}, {subject}" if self._subject else subject)

    def add(self, reason: str) -> None:
        """Add an entry.

        It is one line whatever its names hold, so that it can stand in a comment.
        """
        line = f"{self._subject}: {reason}"[:_LONGEST_LINE]
        self._lines["".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)] = None

    @contextmanager
    def attempting(self, subject: str) -> Iterator["Omissions"]:
        """Run a block. If it fails, list `subject` as left out, and let the work go on."""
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
