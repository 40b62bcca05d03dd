"""What a trained model said of some cases, beside the truth.

All measures and curves start from the `Outcomes` that `score` returns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Model, Predictor
from dmxlite.algorithms.predictions import given_known
from dmxlite.algorithms.thresholds import predicted_states
from dmxlite.cases.attributes import UNSEEN, Attributes, DiscreteCoding, Existence, Field, Numbers
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.encoder import Encoder, code_numbers, recoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import (
    ContentType,
    ModelColumn,
    ModelTable,
    Scalar,
    Threshold,
    spell,
    state_key,
)
from dmxlite.cases.splits import SplitColumn
from dmxlite.cases.store import Coded, NestedRows, Stored, to_numbers
from dmxlite.cases.weights import scaled_weights, weights_at
from dmxlite.common.arrays import Floats, Indices, Mask, as_indices, owners_of
from dmxlite.errors import DataError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_LEAST_PROBABILITY = 1e-300
_LEAST_VARIANCE = 1e-100
# Of the training variance. A leaf whose cases agree has none, so even rounding would ruin a score.
_LEAST_SHARE_OF_VARIANCE = 1e-4
_LEAST_LOG_DENSITY = -1e100
_CELLS_PER_CHUNK = 2**22


@dataclass(frozen=True, eq=False)
class Ranking:
    """Cases in order of falling chance, which is all that lift, profit and ROC curves need.

    Step k takes the cases whose chance is at least `thresholds[k]`, so ties go together. Step 0
    takes none. A hit is a case of the kind sought. Weights are scaled to average 1.
    """

    thresholds: Floats
    taken: Indices | Floats
    hits: Indices | Floats
    mean_weight: float | None = None  # Before scaling; None if the cases are not weighed.

    @property
    def case_count(self) -> int:
        return int(self.taken[-1])

    @property
    def hit_count(self) -> float:
        return self.hits[-1:].item()

    @property
    def misses(self) -> Indices | Floats:
        return self.taken - self.hits


def rank(chances: Floats, is_hit: Mask, weights: Floats | None = None) -> Ranking:
    """Order cases by falling chance, and count cases and hits up to each distinct chance."""
    if weights is not None and len(weights):
        falling, steps = np.unique(-chances, return_inverse=True)
        scaled = scaled_weights(weights)
        taken = np.r_[0, np.bincount(steps, scaled).cumsum()]
        found = np.r_[0, np.bincount(steps, scaled * is_hit).cumsum()]
        return Ranking(np.r_[np.nan, -falling], taken, found, float(weights.mean()))
    # Two plain sorts are several times quicker than one argsort.
    distinct, counts = np.unique(chances, return_counts=True)
    of_hits = np.sort(chances[is_hit])
    hits = len(of_hits) - np.searchsorted(of_hits, distinct)
    return Ranking(
        np.r_[np.nan, distinct[::-1]], np.r_[0, counts[::-1].cumsum()], np.r_[0, hits[::-1]]
    )


@dataclass(frozen=True)
class TargetColumn:
    """A predictable column; or, with `table` and `key`, one nested row's column or existence."""

    column: ModelColumn
    table: ModelTable | None = None
    key: Scalar = None

    @property
    def is_existence(self) -> bool:
        """Whether only presence is predicted. Missing is then an answer, not an unknown."""
        return self.column.column.content.is_key or self.column.column.existence_only

    @property
    def is_continuous(self) -> bool:
        return self.column.column.content is ContentType.CONTINUOUS and not self.is_existence

    def find(self, attributes: Attributes) -> tuple[int, Field]:
        """Return the target's attribute number and field in a trained model."""
        if self.table is None:
            names = [field.name for field in attributes.dense]
            return (index := names.index(self.column.name)), attributes.dense[index]
        table = next(table for table in attributes.tables if table.name == self.table.name)
        field = next(field for field in table.fields if field.name == self.column.name)
        if (code := table.keys.code(self.key)) == UNSEEN:
            raise DataError(
                f"no training case has {spell(self.key)} in {bracket(table.name)}",
                hint="validate a commoner item, or use fewer folds",
            )
        return table.attributes_of(field)[code - 1], field

    def values(self, sample: Sample) -> Stored:
        """Return its value in each of the sample's cases, whether or not a model has seen it."""
        if self.table is None:
            return sample.values(self.column.name)
        nested = cast(NestedRows, sample.columns[self.table.name])
        keys: Coded = nested.columns[self.table.key.name]
        is_key = np.array([False, *(state_key(key) == state_key(self.key) for key in keys.states)])
        matches = np.flatnonzero(is_key[keys.codes])
        row_of_case = np.full(len(nested.offsets) - 1, -1)
        row_of_case[owners_of(nested.offsets)[matches]] = matches
        rows = row_of_case[as_indices(sample.rows)]
        values = nested.columns[self.column.name]
        if not isinstance(values, Coded):
            return values.take(pa.array(rows, mask=rows < 0))
        codes = np.zeros(len(rows), dtype=values.codes.dtype)
        codes[rows >= 0] = values.codes[rows[rows >= 0]]
        return Coded(codes, values.states, values.data_type)


@dataclass(frozen=True, eq=False)
class ActualStates:
    """Each case's state as a model codes it. States that the model lacks follow its own."""

    codes: Indices
    coding: DiscreteCoding
    unseen: tuple[Scalar, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.coding.labels, *map(spell, self.unseen))

    def code(self, state: Scalar) -> int:
        """Return a state's code, or UNSEEN if neither the model nor any case has it."""
        if isinstance(self.coding, Existence):
            return int(bool(state))
        keys = [state_key(value) for value in self.unseen]
        if state_key(state) in keys:
            return self.coding.state_count + keys.index(state_key(state))
        return self.coding.code(state)


def actual_states(values: Stored, coding: DiscreteCoding) -> ActualStates:
    """Code a column as a model does, giving new codes to the states that the model lacks."""
    if not isinstance(values, Coded):
        return ActualStates(code_numbers(coding, to_numbers(values)).astype(np.int64), coding)
    recode = recoding(coding, values).astype(np.int64)
    unseen = np.flatnonzero(recode == UNSEEN)
    recode[unseen] = coding.state_count + np.arange(len(unseen))
    return ActualStates(
        recode[values.codes], coding, tuple(values.states[code - 1] for code in unseen)
    )


@dataclass(frozen=True, eq=False)
class Classified:
    """The outcomes for a discrete target, in the cases that have one.

    A state is a position in `labels`. Chances are given that the target is known, since only such
    cases are scored.
    """

    cases: Indices  # Rows of the sample's columns.
    labels: tuple[str, ...]  # Missing, the model's states, then actual ones that it lacks.
    possible: range  # The states that the model can predict.
    commonest: int  # In training.
    actual: Indices
    predicted: Indices
    chance_of_actual: Floats
    chance_of_predicted: Floats
    asked: tuple[int, ...]  # The states that `score` was asked about; UNSEEN if nobody has one.
    chances: Floats  # [asked state, case]
    weights: Floats | None = None  # As the WEIGHT column has them; all are positive.
    split_column: SplitColumn | None = None  # Says which cases share a group or a time.

    @property
    def right(self) -> Mask:
        return np.asarray(self.predicted == self.actual)

    @property
    def log_scores(self) -> Floats:
        """The log of the chance that each case's actual state was given."""
        return np.log(np.maximum(self.chance_of_actual, _LEAST_PROBABILITY))

    def ranking(self, position: int | None = None) -> Ranking:
        """Rank by the chance of an asked state or, to find right predictions, by theirs."""
        if position is None:
            return rank(self.chance_of_predicted, self.right, self.weights)
        return rank(self.chances[position], self.actual == self.asked[position], self.weights)

    def taking(self, positions: Indices) -> "Classified":
        """Return the outcomes of the cases at these positions."""
        return replace(
            self,
            cases=self.cases[positions],
            actual=self.actual[positions],
            predicted=self.predicted[positions],
            chance_of_actual=self.chance_of_actual[positions],
            chance_of_predicted=self.chance_of_predicted[positions],
            chances=self.chances[:, positions],
            weights=weights_at(self.weights, positions),
        )


@dataclass(frozen=True, eq=False)
class Estimated:
    """The outcomes for a continuous target, in the cases that have one and an estimate.

    Dates count as days.
    """

    cases: Indices
    actual: Floats
    predicted: Floats
    variance: Floats
    training_mean: float
    training_variance: float
    weights: Floats | None = None  # As the WEIGHT column has them; all are positive.
    split_column: SplitColumn | None = None  # Says which cases share a group or a time.

    @property
    def errors(self) -> Floats:
        return self.predicted - self.actual

    @property
    def log_scores(self) -> Floats:
        """The log density of each actual value, under the normal that was predicted for it."""
        least = _LEAST_SHARE_OF_VARIANCE * self.training_variance
        return _log_density(self.errors, np.maximum(self.variance, least))

    @property
    def guessed_log_scores(self) -> Floats:
        """The log scores under a normal distribution fitted to the training cases."""
        return _log_density(self.training_mean - self.actual, self.training_variance)

    def taking(self, positions: Indices) -> "Estimated":
        """Return the outcomes of the cases at these positions."""
        return replace(
            self,
            cases=self.cases[positions],
            actual=self.actual[positions],
            predicted=self.predicted[positions],
            variance=self.variance[positions],
            weights=weights_at(self.weights, positions),
        )


Outcomes: TypeAlias = Classified | Estimated


def score(
    model: Model,
    target: TargetColumn,
    sample: Sample,
    monitor: Monitor,
    states: Sequence[Scalar] = (),
) -> Outcomes:
    """Predict each case once, keeping the chance of each of `states`.

    A state is a value of the column, any value in a bucket, or for existence True or False.
    """
    assert isinstance(model, Predictor)
    sample = sample.without_weightless(monitor)
    index, field = target.find(model.attributes)
    hidden = None if target.table else target.column.name
    inputs = {name: values for name, values in sample.columns.items() if name != hidden}
    encoder = Encoder(model.attributes, inputs, sample.scoring_monitor(monitor))
    cases = Cases(model.attributes, encoder, sample.rows)
    values, rows = target.values(sample), as_indices(sample.rows)
    outcomes: Outcomes
    if isinstance(field.coding, Numbers):
        actual_numbers = code_numbers(field.coding, to_numbers(values))  # A wild one is missing.
        outcomes = _estimate(model, index, cases, rows, actual_numbers, monitor)
        known = ~np.isnan(outcomes.errors)
    else:
        actual = actual_states(values, field.coding)
        possible = range(0 if target.is_existence else 1, field.coding.state_count)
        asked = tuple(map(actual.code, states))
        outcomes = _classify(
            model, index, cases, rows, actual, possible, asked, target.column.threshold, monitor
        )
        known = outcomes.actual >= possible.start
        why = "in a state that the model lacks, which it gives no chance"
        monitor.count(np.count_nonzero(outcomes.actual >= possible.stop), "case", why, loss=None)
    monitor.count(len(known) - known.sum(), "case", "not scored: the target is missing", loss=None)
    outcomes = replace(outcomes, weights=sample.weights, split_column=sample.split_column)
    return outcomes if known.all() else outcomes.taking(np.flatnonzero(known))


def _estimate(
    model: Predictor, index: int, cases: Cases, rows: Indices, actual: Floats, monitor: Monitor
) -> Estimated:
    def estimate(block: Block) -> Floats:
        prediction = model.predict(block, index)
        return np.array([prediction.mean, prediction.variance], dtype=np.float64)

    estimates = cases.map(estimate, monitor, "scoring")
    means, variances = np.concatenate([np.zeros((2, 0)), *estimates], axis=1)
    marginals = model.attributes.marginals
    guess = float(marginals.means[index]), float(marginals.variances[index])
    return Estimated(rows, actual, means, variances, *guess)


def _classify(
    model: Predictor,
    index: int,
    cases: Cases,
    rows: Indices,
    actual: ActualStates,
    possible: range,
    asked: tuple[int, ...],
    threshold: Threshold | None,
    monitor: Monitor,
) -> Classified:
    predicted, chances = np.empty(len(rows), dtype=np.int64), np.empty((2 + len(asked), len(rows)))

    def answer(chunk: slice) -> None:
        monitor.check()
        prediction = model.predict(cases[chunk].block(), index)
        predicted[chunk] = chosen = predicted_states(
            prediction, model.attributes, index, threshold, with_missing=0 in possible
        )
        prediction = given_known(prediction, model.attributes, index)
        wanted = actual.codes[chunk], chosen, *(np.full(len(chosen), code) for code in asked)
        for row, states in zip(chances, wanted, strict=True):
            is_modelled = (states != UNSEEN) & (states < possible.stop)
            row[chunk] = prediction.at(prediction.probability, states * is_modelled) * is_modelled

    list(ordered_map(answer, cases.chunks(max(1, _CELLS_PER_CHUNK // possible.stop))))
    counts = model.attributes.counts_of(index)
    return Classified(
        cases=rows,
        labels=actual.labels,
        possible=possible,
        commonest=possible[counts[possible.start :].argmax()] if possible else 0,
        actual=actual.codes,
        predicted=predicted,
        chance_of_actual=chances[0],
        chance_of_predicted=chances[1],
        asked=asked,
        chances=chances[2:],
    )


def _log_density(errors: Floats, variance: Floats | float) -> Floats:
    variance = np.maximum(variance, _LEAST_VARIANCE)
    with np.errstate(over="ignore"):
        log_density = -(np.log(2 * np.pi * variance) + errors**2 / variance) / 2
    return np.asarray(np.maximum(log_density, _LEAST_LOG_DENSITY))
