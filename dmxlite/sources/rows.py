"""The interfaces between sources and the rest of dmxlite.

`Rows` is what any query gives, and `SourceTable` is what a source's query selects from.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

import pyarrow as pa

from dmxlite.cases.schema import DataType
from dmxlite.common.names import unique_names
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.values.notation import Notation

# (column,) or (table column, nested column), by position.
ColumnPath: TypeAlias = tuple[int, ...]
Expected: TypeAlias = Mapping[ColumnPath, DataType]
_Entry = TypeVar("_Entry")


class QueryParameters(NamedTuple):
    """The statement's parameters, for the `@name`s in the text of a source's query."""

    given: Collection[str]  # Their names, in lower case.
    value: Callable[[str], object]  # Raises an error for one that is not given, or is a rowset.


def _not_given(name: str) -> object:
    raise BindError(f"no value was given for @{name}")


NO_PARAMETERS = QueryParameters((), _not_given)


class RowsPart(NamedTuple):
    """Some consecutive rows that can be read on their own."""

    first_row: int  # Among the rows of all parts, from 0.
    rows: "Rows"


class Rows(ABC):
    """Rows that have not been read yet. A nested table is a `list<struct>` column."""

    schema: pa.Schema

    def expecting(self, types: Expected) -> "Rows":
        """Return the same rows, for a reader who will convert these columns to these types.

        A source whose values are text on disk uses this to read them as declared instead of as
        guessed, so the result's schema may differ in types, but never in names or order. A column
        that is expected as DOUBLE may hold NaN for null.
        """
        return self

    def split(self) -> list[RowsPart]:
        """Cut the rows, in order, into parts that other machines can read.

        Return none if they cannot.
        """
        return []

    @abstractmethod
    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        """Read the rows, afresh on each call. Batches have any size and match `schema`."""


class SourceTable(ABC):
    """A file, DataFrame or database table, opened for one query.

    Only its column names are known at first.
    """

    names: list[str]
    notation = Notation()
    monitor = Monitor()  # Hears of the reading that it takes to learn the types.

    @cached_property
    def unique_names(self) -> list[str]:
        """The column names as a query knows them, with repeats numbered."""
        return unique_names(self.names)

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Rows:
        """Return the rows of these columns, by position. A column may be asked for twice."""


def named(name: str, names: Mapping[_Entry, str], hint_if_empty: str | None = None) -> _Entry:
    """Return the one key of `names` whose table name is `name` in any letter case, or raise an
    error.
    """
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
