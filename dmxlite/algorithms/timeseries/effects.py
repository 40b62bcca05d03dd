"""What known inputs, holidays and the time of year add to each series, or multiply it by.

A series' *plain* values are what is left without these effects. Every method is fitted to the plain
values, and the effects of the future are put back into its forecasts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.timeseries.holiday_calendars import GENERAL_TERMS, HolidayCalendar
from dmxlite.cases.series.panels import NewPoints, Panel
from dmxlite.cases.validation import require, require_shape
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.monitor import Monitor

WAVES = 8  # The harmonics of a year of days.
_CELLS_PER_CALL = 2**20
CLOSED = 0.2  # A 0 at a factor below this says nothing of the series' level.


@dataclass(frozen=True, eq=False)
class EffectTerms:
    """What the effects are effects of: inputs, then the waves of the year, then holidays."""

    inputs: tuple[int, ...]  # Columns of the known inputs. A discrete one comes for each state.
    states: tuple[int, ...]  # For each of those; 0 if it is continuous.
    year: float  # In slices; 0 for no waves.
    holidays: HolidayCalendar | None

    def __len__(self) -> int:
        named = len(self.holidays.term_names) if self.holidays else 0
        return int(self.waves.stop) + named

    @property
    def waves(self) -> slice:
        """Where the waves are among the terms."""
        return slice(len(self.inputs), len(self.inputs) + 2 * WAVES * bool(self.year))

    @property
    def general_count(self) -> int:
        """How many terms come before those of single holidays."""
        return int(self.waves.stop) + len(GENERAL_TERMS) * bool(self.holidays)

    def values(self, panel: Panel, series: Indices, positions: Indices, inputs: Floats) -> Floats:
        """Return [row, term] for rows that each have a series, a position in it and inputs."""
        chosen, states = inputs[:, list(self.inputs)], np.array(self.states)
        columns = [np.where(states > 0, chosen == states, chosen)]
        if self.year:
            turns = (panel.starts[series] + positions) / self.year % 1
            angles = 2 * np.pi * turns[:, None] * np.arange(1, WAVES + 1)
            columns += [np.cos(angles), np.sin(angles)]
        if self.holidays:
            days = panel.dates(series, positions).astype("M8[D]").astype(np.int64)
            span = panel.timeline.days_per_slice
            columns.append(self.holidays.terms(days, round(span) if span > 2 else 1))
        return np.hstack(columns)


class StepEffects(NamedTuple):
    """What turns plain values into real ones: `plain * factors + shifts`.

    The coefficients' own errors add a deviation of `abs(real) * doubt_shares + doubts`.
    """

    factors: Floats
    shifts: Floats
    doubt_shares: Floats
    doubts: Floats


@dataclass(frozen=True, eq=False)
class Effects:
    """Each series' coefficients. Its total effect is their sum over the terms, less its centre."""

    terms: EffectTerms
    coefficients: Floats  # [series, term]
    deviations: Floats  # Of each coefficient, given the others.
    recents: Floats  # Each term's recent mean. A coefficient's error matters only away from it.
    centres: Floats  # The mean of that sum in training.
    multiplies: Mask  # Whether the total is added to `log(value + offset)`, or to the value.
    offsets: Floats
    reaches: Floats  # How far from 0 a total that multiplies may go.
    levels: Floats  # The plain value of a slice in which a slow seller was closed.
    moves: Indices  # How many slices REPLACE_MODEL_CASES has moved each series on.

    def removed(self, panel: Panel) -> Panel:
        """Return the plain values of a panel that has no gaps."""
        series = np.repeat(np.arange(len(panel)), panel.lengths)
        positions = np.arange(len(series)) - panel.offsets[series]
        totals = self._totals(panel, series, positions, panel.past_inputs)
        return replace(panel, values=self._plain(panel.values, series, totals))

    def removed_from_points(self, panel: Panel, new: NewPoints) -> Floats:
        """Return the plain values of a join's new points."""
        inputs = panel.future_inputs(int(new.steps.max()) + 1, new)[new.series, new.steps]
        totals = self._totals(panel, new.series, panel.lengths[new.series] + new.steps, inputs)
        return self._plain(new.values, new.series, totals)

    def ahead(self, panel: Panel, step_count: int, new: NewPoints, monitor: Monitor) -> StepEffects:
        """Return the effects of the steps to come, as [series, step]."""
        series = np.repeat(np.arange(len(panel)), step_count)
        positions = (panel.lengths[:, None] + np.arange(step_count)).ravel()
        inputs = panel.future_inputs(step_count, new).reshape(len(series), -1)
        totals = self._totals(panel, series, positions, inputs)
        monitor.count(
            np.count_nonzero(self.multiplies[series] & (np.abs(totals) > self.reaches[series])),
            "forecast",
            "given a limited effect: the known inputs are far outside those of training",
            loss=None,
        )
        doubts, multiplies = self._doubts(panel, series, positions, inputs), self.multiplies[series]
        shares = np.minimum(doubts, 1) * multiplies
        steps = *self._steps(series, totals), shares, np.where(multiplies, 0, doubts)
        return StepEffects(*(field.reshape(len(panel), -1) for field in steps))

    def validate(self, panel: Panel) -> None:
        """Raise ValueError unless the effects fit the panel."""
        terms = self.terms
        require(len(terms.inputs) == len(terms.states) and terms.year >= 0)
        for column, state in zip(terms.inputs, terms.states, strict=True):
            require(0 <= column < len(panel.inputs.columns))
            states = panel.inputs.columns[column].states
            require(0 < state <= len(states.values) if states else state == 0)
        if terms.holidays:
            require(panel.timeline.has_dates)
            terms.holidays.validate()
        require_shape((len(panel), len(terms)), self.coefficients, self.deviations, self.recents)
        by_series = self.centres, self.multiplies, self.offsets, self.reaches, self.levels
        require_shape((len(panel),), *by_series, self.moves)

    def _term_values(
        self, panel: Panel, series: Indices, positions: Indices, inputs: Floats
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield some of the rows at a time, with their terms as [row, term]."""
        size, positions = max(1, _CELLS_PER_CALL // len(self.terms)), positions + self.moves[series]
        for part in (slice(first, first + size) for first in range(0, len(series), size)):
            yield part, self.terms.values(panel, series[part], positions[part], inputs[part])

    def _totals(self, panel: Panel, series: Indices, positions: Indices, inputs: Floats) -> Floats:
        totals = np.empty(len(series))
        for part, values in self._term_values(panel, series, positions, inputs):
            totals[part] = np.einsum("ij,ij->i", values, self.coefficients[series[part]])
        return totals - self.centres[series]

    def _doubts(self, panel: Panel, series: Indices, positions: Indices, inputs: Floats) -> Floats:
        """Return the deviation of each total."""
        variances = np.empty(len(series))
        for part, values in self._term_values(panel, series, positions, inputs):
            errors = (values - self.recents[series[part]]) * self.deviations[series[part]]
            variances[part] = np.einsum("ij,ij->i", errors, errors)
        return np.sqrt(variances)

    def _steps(self, series: Indices, totals: Floats) -> tuple[Floats, Floats]:
        multiplies, reaches = self.multiplies[series], self.reaches[series]
        factors = np.exp(totals.clip(-reaches, reaches) * multiplies)
        shifts = np.where(multiplies, self.offsets[series] * (factors - 1), totals)
        return factors, shifts

    def _plain(self, values: Floats, series: Indices, totals: Floats) -> Floats:
        factors, shifts = self._steps(series, totals)
        was_closed = (values == 0) & (factors < CLOSED) & (self.offsets[series] == 0)
        return np.where(was_closed, self.levels[series], (values - shifts) / factors)
