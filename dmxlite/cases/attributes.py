"""The attributes of a trained model, which are all that an algorithm knows of its columns.

Each has a coding, which says how its column's values become states or numbers. State 0 is Missing.

Attributes are numbered: first the discrete case-level ones, then the continuous ones, then each
nested table's, key by key. A table can have tens of thousands, so their properties come as arrays.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.schema import DataType, Scalar, spell, state_key, state_keys
from dmxlite.cases.store import from_numbers, to_number
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of

UNSEEN = -1


@dataclass(frozen=True)
class Fences:
    """Where a column's wild values begin. A number below `low` or above `high` reads as Missing.

    Only a side on which training found wild values has a fence. The other is infinite.
    """

    low: float
    high: float

    def shut_out(self, numbers: Floats) -> Mask:
        """Return which of these numbers are wild."""
        return (numbers < self.low) | (numbers > self.high)

    def tamed(self, numbers: Floats) -> Floats:
        """Return the numbers with NaN in place of the wild ones."""
        return np.where(self.shut_out(numbers), np.nan, numbers)


@dataclass(frozen=True, eq=False)
class States:
    """The coding of a discrete column: a state for each value seen in training, in order."""

    data_type: DataType
    values: tuple[Scalar, ...]

    @property
    def state_count(self) -> int:
        return len(self.values) + 1

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The caption of each state, Missing first."""
        return tuple(map(spell, (None, *self.values)))

    @cached_property
    def shown(self) -> pa.Array:
        """The value that a prediction of each state returns."""
        return pa.array((None, *self.values), self.data_type.arrow)

    def code(self, value: Scalar) -> int:
        """Return the number of a value's state, or UNSEEN if training never met it."""
        return self._codes.get(state_key(value), UNSEEN)

    def codes_of(self, values: tuple[Scalar, ...]) -> Codes:
        """Return the code of Missing, and then of each of these values.

        The last answer is remembered, because batches and queries often ask about the same values.
        """
        last = self._last_asked[0]
        if last is None or (last[0] is not values and last[0] != values):
            exact = self.exact_codes.get
            codes = np.array(
                [0, *[exact(value) or self.code(value) for value in values]], dtype=np.int32
            )
            codes.flags.writeable = False
            last = self._last_asked[0] = values, codes
        return last[1]

    @cached_property
    def _last_asked(self) -> list[tuple[tuple[Scalar, ...], Codes] | None]:
        return [None]

    @cached_property
    def exact_codes(self) -> dict[Scalar, int]:
        """The code of each value, spelt exactly as it was in training."""
        return dict(zip(self.values, count(1)))

    @cached_property
    def _codes(self) -> dict[Scalar, int]:
        return dict(zip((None, *state_keys(self.values)), count()))


@dataclass(frozen=True, eq=False)
class StatesAndUnseen(States):
    """States with one more after them, for every value that training never met."""

    @property
    def state_count(self) -> int:
        return len(self.values) + 2

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return (*map(spell, (None, *self.values)), "(unseen)")

    def code(self, value: Scalar) -> int:
        return self._codes.get(state_key(value), len(self.values) + 1)


@dataclass(frozen=True, eq=False)
class Buckets:
    """The coding of a DISCRETIZED column: a state for each range `[low, high)` between `bounds`.

    The outer bounds are the extremes seen in training. Bounds are numbers, days for dates, or
    strings for text. With no bounds there is no bucket.
    """

    data_type: DataType
    bounds: tuple[Any, ...]
    fences: Fences | None = None

    @property
    def state_count(self) -> int:
        return max(1, len(self.bounds))

    @cached_property
    def cuts(self) -> tuple[Any, ...]:
        """The bounds between one bucket and the next, in the form in which values are compared."""
        return tuple(map(state_key, self.bounds[1:-1]))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        bounds = [spell_bound(bound, self.data_type) for bound in self.bounds]
        labels = [f"{low} - {high}" for low, high in pairwise(bounds)]
        if len(labels) > 1:
            labels[0], labels[-1] = f"< {bounds[1]}", f">= {bounds[-2]}"
        return ("Missing", *labels)

    @cached_property
    def shown(self) -> pa.Array:
        """The value that a prediction of each bucket returns: its midpoint, kept inside it.

        Text has no midpoint, and shows the bucket's first value.
        """
        if self.data_type is DataType.TEXT:
            return self.lows
        bounds = np.array(self.bounds, dtype=np.float64)
        middles = (bounds[:-1] + bounds[1:]) / 2
        if self.data_type is DataType.LONG:
            middles[:-1] = np.minimum(middles[:-1], np.ceil(bounds[1:-1]) - 1)
        return self._typed(middles)

    @cached_property
    def lows(self) -> pa.Array:
        return self._typed(self.bounds[:-1])

    @cached_property
    def highs(self) -> pa.Array:
        return self._typed(self.bounds[1:])

    def code(self, value: Scalar) -> int:
        """Return the number of a value's bucket: 0 for Missing, and UNSEEN if there is none."""
        if value is None:
            return 0
        if not self.bounds:
            return UNSEEN
        position: Any = state_key(value) if isinstance(value, str) else to_number(value)
        return bisect_right(self.cuts, position) + 1

    def _typed(self, bounds: Any) -> pa.Array:
        if self.data_type is DataType.TEXT:
            return pa.array((None, *bounds), pa.string())
        return from_numbers(np.array((np.nan, *bounds)), self.data_type)


@dataclass(frozen=True, eq=False)
class Existence:
    """The coding that says only whether there is a value, or a nested row."""

    data_type = DataType.TEXT
    state_count = 2
    labels = ("Missing", "Existing")

    @cached_property
    def shown(self) -> pa.Array:
        return pa.array([None, "Existing"])

    def code(self, value: Scalar) -> int:
        return int(value is not None)


@dataclass(frozen=True, eq=False)
class Words(Existence):
    """The coding of a WORDS column. Its state says whether there is a text, which a block holds."""


@dataclass(frozen=True, eq=False)
class Numbers:
    """The coding of a continuous column, with its extremes in training (NaN if it was empty)."""

    data_type: DataType
    low: float
    high: float
    fences: Fences | None = None
    state_count = 2
    labels = ("Missing", "Existing")


DiscreteCoding: TypeAlias = States | Buckets | Existence

Coding: TypeAlias = DiscreteCoding | Numbers


def fences_of(coding: Coding) -> Fences | None:
    """Return a coding's fences, which only a column that had wild values in training has."""
    return coding.fences if isinstance(coding, Numbers | Buckets) else None


def spell_bound(bound: float | str, data_type: DataType) -> str:
    """Return a cut on a column's scale as captions show it."""
    if isinstance(bound, str):
        return bound
    if data_type is DataType.DATE:
        return spell(from_numbers(np.array([bound]), data_type)[0].as_py().replace(microsecond=0))
    return spell(float(f"{bound:.15g}"))


@dataclass(frozen=True, eq=False)
class Field:
    """A model's column with its coding and its usage.

    At case level it is one attribute. In a nested table it stands for one attribute per key.
    """

    name: str
    coding: Coding
    is_input: bool
    is_target: bool
    is_regressor: bool
    not_null: bool
    structure_column: str
    is_capped: bool = False  # Its rarest states were past the limit, and so read as Missing.

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.coding, Numbers)


@dataclass(frozen=True, eq=False)
class TableField:
    """A nested table, whose keys and fields make its attributes.

    Key k (from 0) and field f make attribute `first + k * len(fields) + f`. The field that is named
    like the key column, if there is one, is the row's existence.
    """

    name: str
    key_name: str
    keys: States
    fields: tuple[Field, ...]
    first: int
    structure_column: str

    @cached_property
    def span(self) -> range:
        """The numbers of all the table's attributes."""
        return range(self.first, self.first + len(self.keys.values) * len(self.fields))

    def attributes_of(self, field: Field) -> range:
        """Return the numbers of a field's attributes, one per key."""
        return self.span[self.fields.index(field) :: len(self.fields)]


@dataclass(frozen=True, eq=False)
class SequenceField:
    """A nested table with a KEY SEQUENCE. It makes no attributes: its rows come as steps."""

    name: str
    key_name: str
    key_type: DataType
    field: Field  # The column that holds the states.

    @property
    def coding(self) -> DiscreteCoding:
        assert not isinstance(self.field.coding, Numbers)
        return self.field.coding


@dataclass(frozen=True)
class Attribute:
    """One attribute's number, names and field. `Attributes` makes it when it is asked for."""

    index: int
    name: str  # `Age`, `Products(Milk)`, `Products(Milk).Quantity`
    short_name: str  # `Age`, `Milk`, `Milk.Quantity`
    column: str  # The model's column; for a nested attribute, its table.
    field: Field

    @property
    def labels(self) -> tuple[str, ...]:
        """The caption of each state, Missing first."""
        return self.field.coding.labels


@dataclass(frozen=True, eq=False)
class Marginals:
    """Each attribute's own distribution over the training cases."""

    case_count: int
    counts: Floats  # Per state, laid out by `Attributes.state_offsets`.
    means: Floats  # Per attribute; 0 if it is discrete or never has a value.
    variances: Floats  # Likewise, dividing by n.


@dataclass(frozen=True, eq=False)
class Attributes:
    """All of a model's attributes, which can be indexed by number or read as arrays."""

    discrete: tuple[Field, ...]
    continuous: tuple[Field, ...]
    tables: tuple[TableField, ...]
    marginals: Marginals
    sequence: SequenceField | None = None

    def __len__(self) -> int:
        return self.tables[-1].span.stop if self.tables else self.dense_count

    def __getitem__(self, index: int | np.integer[Any]) -> Attribute:
        index = int(index)
        if index < self.dense_count:
            field = self.dense[index]
            return Attribute(index, field.name, field.name, field.name, field)
        table = next(table for table in self.tables if index < table.span.stop)
        key, position = divmod(index - table.first, len(table.fields))
        field, label = table.fields[position], spell(table.keys.values[key])
        suffix = "" if field.name == table.key_name else f".{field.name}"
        return Attribute(index, f"{table.name}({label}){suffix}", label + suffix, table.name, field)

    def __iter__(self) -> Iterator[Attribute]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def dense(self) -> tuple[Field, ...]:
        """The case-level fields, by attribute number."""
        return self.discrete + self.continuous

    @property
    def dense_count(self) -> int:
        return len(self.dense)

    @cached_property
    def worded(self) -> tuple[int, ...]:
        """The attributes of WORDS columns."""
        return tuple(index for index, it in enumerate(self.discrete) if type(it.coding) is Words)

    @cached_property
    def state_counts(self) -> Indices:
        """How many states each attribute has, Missing included.

        A continuous attribute has two, Missing and Existing.
        """
        return self.each(lambda field: field.coding.state_count, np.int64)

    @cached_property
    def state_offsets(self) -> Indices:
        """Where each attribute starts in an array of all states of all attributes."""
        return offsets_of(self.state_counts)

    @cached_property
    def missing_counts(self) -> Floats:
        """The number of training cases in which each attribute is Missing."""
        return self.marginals.counts[self.state_offsets[:-1]]

    @cached_property
    def is_continuous(self) -> Mask:
        return self.each(lambda field: field.is_continuous, np.bool_)

    @cached_property
    def is_input(self) -> Mask:
        return self.each(lambda field: field.is_input, np.bool_)

    @cached_property
    def is_target(self) -> Mask:
        return self.each(lambda field: field.is_target, np.bool_)

    @cached_property
    def is_regressor(self) -> Mask:
        return self.each(lambda field: field.is_regressor, np.bool_)

    @cached_property
    def groups(self) -> Indices:
        """A number for each attribute, shared by those that would give each other away.

        Those are the attributes of one nested row, and aliases of one structure column.
        """
        columns: dict[str, int] = {}
        groups = np.arange(len(self))
        for index, field in enumerate(self.dense):
            groups[index] = columns.setdefault(field.structure_column, index)
        for position, table in enumerate(self.tables):
            rows = groups[table.first : table.span.stop].reshape(-1, len(table.fields))
            rows[:] = rows[:, :1]
            for alias in self.tables[:position]:
                if alias.structure_column == table.structure_column:
                    keys = np.array([*map(alias.keys.code, table.keys.values)], dtype=np.int64) - 1
                    rows[keys >= 0] = groups[
                        alias.first + keys[keys >= 0] * len(alias.fields), None
                    ]
        return groups

    def inputs_for(self, target: int) -> Mask:
        """Return which attributes may be used to predict `target`."""
        return np.asarray(self.is_input & (self.groups != self.groups[target]))

    def learns_missing(self, target: int) -> bool:
        """Whether a discrete target's Missing is an answer to predict, and not only unknown."""
        if target >= self.dense_count:
            return True
        return self.dense[target].is_capped or isinstance(self.dense[target].coding, Existence)

    def counts_of(self, index: int) -> Floats:
        """Return the number of training cases in each of an attribute's states."""
        return self.marginals.counts[self.state_offsets[index] : self.state_offsets[index + 1]]

    def each(self, read: Callable[[Field], object], dtype: type) -> NDArray[Any]:
        """Return an array with what `read` gives for each attribute's field."""
        parts: list[NDArray[Any]] = [np.array([read(field) for field in self.dense], dtype=dtype)]
        for table in self.tables:
            one_key: NDArray[Any] = np.array([read(field) for field in table.fields], dtype=dtype)
            parts.append(np.tile(one_key, len(table.keys.values)))
        return np.concatenate(parts)
