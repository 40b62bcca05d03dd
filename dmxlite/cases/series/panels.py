"""Encoded series: the only form in which a forecasting algorithm sees data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.cases.series.inputs import NO_INPUTS, RECENT_VALUES, KnownInputs
from dmxlite.cases.series.timelines import Timeline
from dmxlite.cases.validation import require, require_offsets, require_shape, require_values
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of
from dmxlite.errors import bracket

FEWEST_POINTS = 3


@dataclass(frozen=True)
class ValueColumn:
    """A column that holds the values of one series for each key."""

    name: str
    data_type: DataType
    is_input: bool
    is_target: bool


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """A KEY column, with its value in each of a panel's keys."""

    data_type: DataType
    values: tuple[Scalar, ...]

    @cached_property
    def shown(self) -> pa.Array:
        """The values, as a query gives them."""
        return pa.array(self.values, self.data_type.arrow)


@dataclass(frozen=True, eq=False)
class SeriesNames:
    """The keys and columns that name a panel's series.

    A *key* is one combination of the KEY columns' values, such as a store and a product.
    Key k (from 0) and column c make series `k * len(columns) + c`.
    """

    keys: tuple[KeyColumn, ...]  # Empty if the model has no series key; there is then one key.
    columns: tuple[ValueColumn, ...]

    def __len__(self) -> int:
        return self.key_count * len(self.columns)

    def __getitem__(self, series: int) -> str:
        """Return a series' name, such as `M200 Europe:Quantity`, or its column's alone."""
        key, column = self.key_label(series), self.column(series).name
        return column if key is None else f"{key}:{column}"

    @property
    def key_count(self) -> int:
        return len(self.keys[0].values) if self.keys else 1

    def key_of(self, series: int) -> int:
        return series // len(self.columns)

    def key_label(self, series: int) -> str | None:
        """Return a series' key as captions show it, such as `North / Tea`; None without a KEY."""
        key = self.key_of(series)
        return " / ".join(spell(column.values[key]) for column in self.keys) if self.keys else None

    def column(self, series: int) -> ValueColumn:
        return self.columns[series % len(self.columns)]

    def of_column(self, position: int) -> Indices:
        """Return the numbers of a column's series, one per key."""
        return np.arange(position, len(self), len(self.columns))

    def describe(self, series: int) -> str:
        return f"series {bracket(self[series])}"

    @cached_property
    def is_input(self) -> Mask:
        return np.tile([column.is_input for column in self.columns], self.key_count)

    @cached_property
    def is_target(self) -> Mask:
        return np.tile([column.is_target for column in self.columns], self.key_count)


@dataclass(frozen=True, eq=False)
class Panel:
    """All of a model's series, end to end.

    Series s has `values[offsets[s] : offsets[s + 1]]`, one for each slice from `starts[s]` on.
    """

    names: SeriesNames
    timeline: Timeline
    starts: Indices
    offsets: Indices
    values: Floats  # NaN in a gap. A series starts with a value.
    inputs: KnownInputs = NO_INPUTS
    absent_is_zero: bool = False  # Whether a slice that the source has no value for holds 0.

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, series: int) -> Floats:
        return self.values[self.offsets[series] : self.offsets[series + 1]]

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def ends(self) -> Indices:
        """The slice after each series' last."""
        return self.starts + self.lengths

    def spell_time(self, series: int, position: int) -> str:
        return self.timeline.spell(self.names.key_of(series), self.starts[series] + position)

    def dates(self, series: Indices | int, positions: Indices) -> NDArray[np.datetime64]:
        """Return the local time at positions of series, which may lie in the future.

        The arguments broadcast. The timeline must have dates.
        """
        keys, slices = np.broadcast_arrays(
            series // len(self.names.columns), self.starts[series] + positions
        )
        return self.timeline.dates(keys, slices)

    @cached_property
    def past_inputs(self) -> Floats:
        """The known inputs beside `values`, as [row, column]. A blank takes the usual value."""
        past = self.inputs.between(np.zeros_like(self.lengths), self.lengths)
        if (is_blank := np.isnan(past)).any():
            usual = np.repeat(self.inputs.usual(self.lengths), self.lengths, axis=0)
            past[is_blank] = usual[is_blank]
        return past

    @cached_property
    def assumed_inputs(self) -> Floats:
        """What stands for a future input that is not given, as [series, column]."""
        return self.inputs.usual(self.lengths, RECENT_VALUES)

    def given_inputs(self, step_count: int, new: "NewPoints") -> Floats:
        """Return the inputs given for the next steps as [series, step, column], or else NaN."""
        given = self.inputs.overlaid(new.inputs)
        rows = given.between(self.lengths, np.full(len(self), step_count))
        return rows.reshape(len(self), step_count, len(given.columns))

    def future_inputs(self, step_count: int, new: "NewPoints") -> Floats:
        """Return the inputs of the next steps as [series, step, column], given or else assumed."""
        given = self.given_inputs(step_count, new)
        is_blank = np.isnan(given)
        return np.where(is_blank, self.assumed_inputs[:, None], given) if is_blank.any() else given

    def reduced(self, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Combine each series' part of an array like `values`. An empty series gives 0."""
        result, has_values = np.zeros(len(self), dtype=values.dtype), self.lengths > 0
        result[has_values] = function.reduceat(values, self.offsets[:-1][has_values])
        return result

    def without_last(self, slices: int) -> "Panel":
        """Return a copy without each series' own last slices. Some may then be short, or empty.

        The known inputs of those slices stay, as its future ones.
        """
        lengths = np.maximum(self.lengths - slices, 0)
        offsets = offsets_of(lengths)
        kept = np.repeat(self.offsets[:-1] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return replace(self, offsets=offsets, values=self.values[kept])

    def extended(self, new: "NewPoints") -> tuple["Panel", Indices]:
        """Return the panel with new points after its series' ends, and their places in `values`."""
        offsets = offsets_of(self.lengths + new.counts(len(self)))
        values = np.full(offsets[-1], np.nan)
        moves = np.repeat((offsets - self.offsets)[:-1], self.lengths)
        values[np.arange(len(moves)) + moves] = self.values
        places = offsets[new.series] + self.lengths[new.series] + new.steps
        values[places] = new.values
        inputs = self.inputs.overlaid(new.inputs)
        return replace(self, offsets=offsets, values=values, inputs=inputs), places

    def validate(self) -> None:
        """Raise ValueError unless the parts that were read from a file fit together."""
        names = self.names
        for column in names.keys:
            require(len(column.values) == names.key_count)
            require_values(column.values, column.data_type)
        self.timeline.validate(names.key_count)
        self.inputs.validate(len(names))
        require_shape((len(names),), self.starts)
        require(self.values.ndim == 1 and not np.isinf(self.values).any())
        require_offsets(self.offsets, len(names), len(self.values))
        require(not np.isnan(self.values[self.offsets[:-1][self.lengths > 0]]).any())


class SeriesCases(NamedTuple):
    """What a forecasting algorithm trains on."""

    attributes: Attributes
    panel: Panel


class NewPoints(NamedTuple):
    """Values that continue a panel's series, by series and then by step."""

    series: Indices
    steps: Indices  # 0 is the slice after the series' last.
    values: Floats
    inputs: KnownInputs | None = None  # There may be some even where there are no values.

    def counts(self, series_count: int) -> Indices:
        """Return how many slices each series gains, gaps included."""
        counts = np.zeros(series_count, dtype=np.int64)
        np.maximum.at(counts, self.series, self.steps + 1)
        return counts

    def as_matrix(self, series_count: int, step_count: int) -> Floats:
        """[series, step], with NaN where there is no point."""
        matrix, near = np.full((series_count, step_count), np.nan), self.steps < step_count
        matrix[self.series[near], self.steps[near]] = self.values[near]
        return matrix


NO_POINTS = NewPoints(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0))
