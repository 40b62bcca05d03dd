"""What the SQL of a source selects from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from dmxlite.sources.rows import Rows


class Table(ABC):
    """A file or a frame, opened for one query. Only its column names are known at first."""

    name: str
    names: list[str]

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Rows:
        """These columns, by position; one may be asked for twice."""
