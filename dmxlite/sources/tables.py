"""What the SQL of a source selects from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import TypeVar

from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.notation import Notation
from dmxlite.sources.rows import Rows

_Entry = TypeVar("_Entry")


class SourceTable(ABC):
    """A file or a frame, opened for one query. Only its column names are known at first."""

    names: list[str]
    notation = Notation()
    monitor = Monitor()  # Hears of the reading that it takes to learn the types.

    @cached_property
    def unique_names(self) -> list[str]:
        """The names as a query knows them."""
        return unique_names(self.names)

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Rows:
        """These columns, by position; one may be asked for twice."""


def unique_names(names: Sequence[str]) -> list[str]:
    """The second `Age`, in any case, is `Age_2`."""
    taken = {name.lower() for name in names}
    unique: dict[str, str] = {}
    for name in names:
        if name.lower() in unique or not name:
            numbered = (f"{name}_{number}" for number in count(2))
            name = next(other for other in numbered if other.lower() not in taken)
            taken.add(name.lower())
        unique[name.lower()] = name
    return list(unique.values())


def named(name: str, names: Mapping[_Entry, str], hint_if_empty: str | None = None) -> _Entry:
    """The one entry that has this table name."""
    found = [entry for entry, own in names.items() if own.lower() == name.lower()]
    if not found:
        hint = did_you_mean(name, names.values()) or hint_if_empty
        raise BindError(f"the data source has no table {bracket(name)}", hint=hint)
    if len(found) > 1:
        raise BindError(
            f"table {bracket(name)} could be {' or '.join(map(str, found))}",
            hint="rename or remove all but one",
        )
    return found[0]
