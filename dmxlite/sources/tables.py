"""What the SQL of a source selects from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from dmxlite.sources.rows import Rows


class Table(ABC):
    """A file or a frame, opened for one query. Only its column names are known at first."""

    names: list[str]

    @cached_property
    def unique_names(self) -> list[str]:
        """The names as a query knows them: the second `Age`, in any case, is `Age_2`."""
        taken = {name.lower() for name in self.names}
        unique: dict[str, str] = {}
        for name in self.names:
            if name.lower() in unique or not name:
                numbered = (f"{name}_{number}" for number in count(2))
                name = next(other for other in numbered if other.lower() not in taken)
                taken.add(name.lower())
            unique[name.lower()] = name
        return list(unique.values())

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Rows:
        """These columns, by position; one may be asked for twice."""
