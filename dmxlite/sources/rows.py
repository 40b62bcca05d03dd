"""What every source of rows looks like to the rest of dmxlite."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from dmxlite.cases.datatypes import DataType
from dmxlite.errors import BindError
from dmxlite.runtime.monitor import Monitor

# (column,) or (table column, nested column), by position.
ColumnPath: TypeAlias = tuple[int, ...]
Expected: TypeAlias = Mapping[ColumnPath, DataType]


class QueryParameters(NamedTuple):
    """The statement's parameters, for the `@name`s in the text of a source's query."""

    given: Collection[str]  # Their names, in lower case.
    value: Callable[[str], object]  # Raises an error for one that is not given, or is a rowset.


def _not_given(name: str) -> object:
    raise BindError(f"no value was given for @{name}")


NO_PARAMETERS = QueryParameters((), _not_given)


class Part(NamedTuple):
    first_row: int  # Among the rows of all parts, from 0.
    rows: "Rows"


class Rows(ABC):
    """Rows that have not been read yet. A nested table is a `list<struct>` column."""

    schema: pa.Schema

    def expecting(self, types: Expected) -> "Rows":
        """The same rows, for a reader who will convert these columns to these types.

        A source whose values are text on disk uses this to read them as declared instead of as
        guessed, so the result's schema may differ in types, but never in names or order. A
        column that is expected as DOUBLE may hold NaN for null.
        """
        return self

    def split(self) -> list[Part]:
        """The same rows in order, as parts that other machines can read; none if they cannot."""
        return []

    @abstractmethod
    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        """Read the rows, afresh on each call. Batches have any size and match `schema`."""
