"""Finding a column by its name."""

from collections.abc import Iterable, Sequence

from dmxlite.errors import BindError, did_you_mean
from dmxlite.syntax import nodes


class ColumnNames:
    """Finds columns by name, each in a time that does not grow with their number."""

    def __init__(self, known: Iterable[str], owner: str) -> None:
        self._known, self._owner = list(known), owner
        self._positions: dict[str, list[int]] = {}
        for at, each in enumerate(self._known):
            self._positions.setdefault(each.lower(), []).append(at)

    def position(self, name: nodes.Name) -> int:
        found = self._positions.get(name.key, [])
        if len(found) > 1:
            raise BindError(f"{self._owner} has {len(found)} columns named {name}", span=name.span)
        if not found:
            hint = did_you_mean(name.text, self._known)
            raise BindError(f"{self._owner} has no column {name}", span=name.span, hint=hint)
        return found[0]


def position_of(name: nodes.Name, known: Sequence[str], owner: str) -> int:
    return ColumnNames(known, owner).position(name)


def loosely(name: str) -> str:
    return name.lower().replace(" ", "").replace("_", "")
