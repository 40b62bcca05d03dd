"""Encoded series: the only form in which a forecasting algorithm sees data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes, States
from dmxlite.cases.schema import DataType
from dmxlite.cases.series.calendars import Timeline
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
class SeriesNames:
    """The keys and columns that name a panel's series.

    Key k (from 0) and column c make series `k * len(columns) + c`.
    """

    keys: States | None  # None if the model has no series key; there is then one key.
    columns: tuple[ValueColumn, ...]

    def __len__(self) -> int:
        return self.key_count * len(self.columns)

    def __getitem__(self, series: int) -> str:
        """Return a series' name, such as `M200 Europe:Quantity`, or its column's alone."""
        key, column = self.key_label(series), self.column(series).name
        return column if key is None else f"{key}:{column}"

    @property
    def key_count(self) -> int:
        return len(self.keys.values) if self.keys else 1

    def key_of(self, series: int) -> int:
        return series // len(self.columns)

    def key_label(self, series: int) -> str | None:
        return self.keys.labels[self.key_of(series) + 1] if self.keys else None

    def column(self, series: int) -> ValueColumn:
        return self.columns[series % len(self.columns)]

    def of_column(self, position: int) -> Indices:
        """Return the numbers of a column's series, one per key."""
        return np.arange(position, len(self), len(self.columns))

    def describe(self, series: int) -> str:
        return f"series {bracket(self[series])}"

    @cached_property
    def is_input(self) -> Mask:
        return np.tile([each.is_input for each in self.columns], self.key_count)

    @cached_property
    def is_target(self) -> Mask:
        return np.tile([each.is_target for each in self.columns], self.key_count)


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

    def reduced(self, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Combine each series' part of an array like `values`. An empty series gives 0."""
        result, has_values = np.zeros(len(self), dtype=values.dtype), self.lengths > 0
        result[has_values] = function.reduceat(values, self.offsets[:-1][has_values])
        return result

    def without_last(self, slices: int) -> "Panel":
        """Return a copy without each series' own last slices. Some may then be short, or empty."""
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
        return replace(self, offsets=offsets, values=values), places


class SeriesCases(NamedTuple):
    """What a forecasting algorithm trains on."""

    attributes: Attributes
    panel: Panel


class NewPoints(NamedTuple):
    """Values that continue a panel's series, by series and then by step."""

    series: Indices
    steps: Indices  # 0 is the slice after the series' last.
    values: Floats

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
