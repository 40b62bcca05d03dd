"""Score models on parts of a structure's cases: data sets, and cross-validation folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntFlag
from itertools import groupby
from operator import attrgetter
from statistics import fmean, pstdev
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.model import Model
from dmxlite.algorithms.predictions import has_unknowns
from dmxlite.cases.fitting import Sample
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel
from dmxlite.catalog.training import UNFILTERED, FilterMasks, fit_model
from dmxlite.common.arrays import Selection, as_indices
from dmxlite.errors import DataError, bracket, counted
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.measures import Judge, Measure, Question, accuracy, measure_clusters


class DataSet(IntFlag):
    """Which of a structure's cases to score on. FILTERED applies each model's own filters."""

    TRAINING = 1
    TEST = 2
    FILTERED = 4
    VALIDATION = 8


@dataclass(frozen=True, eq=False)
class ModelUnderTest:
    """A mining model with the question that it is measured on, and the names that its rows go by.

    A clustering has no question.
    """

    model: MiningModel
    name: str
    question: Question | None = None
    attribute: str | None = None
    state: str | None = None
    masks: FilterMasks = UNFILTERED  # What passes the model's filters, of its structure's cases.

    @property
    def asked(self) -> Question:
        """The question, for callers that know it has one."""
        assert self.question is not None
        return self.question

    @property
    def trained(self) -> Model:
        assert self.model.trained is not None
        return self.model.trained

    @property
    def had_unknown_targets(self) -> bool:
        """Whether some training cases lacked the target.

        Its chances in measures and charts are then those of PredictProbability with IF_KNOWN.
        """
        attributes = self.trained.attributes
        return has_unknowns(attributes, self.asked.target.find(attributes)[0])

    @property
    def heading(self) -> tuple[str, str | None, str | None]:
        """The model, attribute and state that begin each of its rows."""
        return self.name, self.attribute, self.state

    def measure(
        self, trained: Model, sample: Sample, monitor: Monitor, judge: Judge = accuracy
    ) -> list[Measure]:
        """Measure `trained`, which is the model as it stands or a copy that was trained afresh."""
        if (question := self.question) is None:
            return measure_clusters(trained, sample, monitor)
        outcomes = question.outcomes(trained, sample, monitor)
        return judge(outcomes, question.position, question.threshold)


Measurer: TypeAlias = Callable[[ModelUnderTest, Model, Sample, Monitor], list[Measure]]


@dataclass(frozen=True)
class Score:
    """One model's measures on one data set or fold."""

    tested: ModelUnderTest
    partition: int  # A fold, from 1; 0 for a data set.
    size: int
    measures: list[Measure]


class Summary(NamedTuple):
    """One measure over the folds in which it is defined, each of equal weight."""

    tested: ModelUnderTest
    test: str
    name: str
    folds: int
    average: float | None
    deviation: float | None  # Of the population.


def cases_in(store: CaseStore, data_set: DataSet) -> Selection:
    """Return the positions in the store of a data set's cases, before any filter."""
    parts = {
        DataSet.TEST: store.test,
        DataSet.VALIDATION: store.validation,
        DataSet.TRAINING: store.training,
    }
    chosen = [rows for flag, rows in parts.items() if flag in data_set]
    return chosen[0] if len(chosen) == 1 else np.concatenate([*map(as_indices, chosen)])


def sample_of(tested: ModelUnderTest, store: CaseStore, data_set: DataSet) -> Sample:
    """Return a data set's cases as one model sees them."""
    masks = tested.masks if DataSet.FILTERED in data_set else UNFILTERED
    return masks.sample(tested.model, store, cases_in(store, data_set))


def score_as_trained(
    tested_models: Sequence[ModelUnderTest],
    samples: Iterable[Sample],
    monitor: Monitor,
    judge: Judge = accuracy,
) -> Iterator[Score]:
    """Measure each model, as it stands, on its own sample."""
    for tested, sample in zip(tested_models, samples, strict=True):
        trained, about = tested.trained, monitor.about(bracket(tested.name))
        yield Score(tested, 0, len(sample.rows), tested.measure(trained, sample, about, judge))


def summarise(scores: Iterable[Score]) -> Iterator[Summary]:
    """Average each model's measures over its folds, which must come together."""
    for tested, folds in groupby(scores, attrgetter("tested")):
        for measures in zip(*(fold.measures for fold in folds), strict=True):
            values = [measure.value for measure in measures if measure.value is not None]
            moments = (fmean(values), pstdev(values)) if values else (None, None)
            yield Summary(tested, measures[0].test, measures[0].name, len(values), *moments)


def cross_validate(
    tested_models: Sequence[ModelUnderTest],
    store: CaseStore,
    fold_count: int,
    most_cases: int,
    monitor: Monitor,
    measure: Measurer = ModelUnderTest.measure,
) -> Iterator[Score]:
    """Yield each model's score on each fold.

    A fold is scored by a model that learnt everything, buckets too, from the other folds. If the
    structure is split in time order, it learnt only from earlier cases.
    """
    cases = store.training[: most_cases or None]
    folds = [
        fold for tested in tested_models for fold in _folds(tested, store, most_cases, fold_count)
    ]
    quiet = replace(monitor, on_progress=None)
    can_leave = all(tested.model.algorithm.is_built_in for tested in tested_models)
    # The folds go with the work, and not as chunks, so that each worker is sent the cases once.
    places = Chunks.of(range(len(folds)), monitor.cluster if can_leave else None, most_together=1)
    measured = places.map(
        lambda index: folds[index].measure(cases, quiet, measure), monitor, "cross-validating"
    )
    for index, (size, measures) in enumerate(measured):
        position, number = divmod(index, fold_count)
        yield Score(tested_models[position], number + 1, size, measures)


@dataclass(frozen=True)
class _Fold:
    tested: ModelUnderTest
    sample: Sample  # All folds together.
    number: int
    fold_count: int

    def measure(
        self, unfiltered: range, monitor: Monitor, measure: Measurer
    ) -> tuple[int, list[Measure]]:
        """Train on the other folds, or the earlier ones. Return this one's size and measures."""
        model, rows, split = self.tested.model, as_indices(self.sample.rows), self.sample.split()
        fold = split.fold(split.fold_parts(self.fold_count), self.number)
        monitor = monitor.about(f"{bracket(self.tested.name)}, over all folds")
        held_out, fitted = rows[fold.held_out], replace(self.sample, rows=rows[fold.fitted])
        whole = replace(self.sample, rows=unfiltered).split()
        unfiltered_fitted = unfiltered.start + whole.apart_from(held_out - unfiltered.start)
        trained = fit_model(model, fitted, unfiltered_fitted, monitor)
        judged = replace(self.sample, rows=held_out)
        return len(held_out), measure(self.tested, trained, judged, monitor)


def sample_to_fold(tested: ModelUnderTest, store: CaseStore, most_cases: int) -> Sample:
    """Return the cases that a model is cross-validated on. A `most_cases` of 0 is all."""
    return tested.masks.sample(tested.model, store, store.training[: most_cases or None])


def _folds(
    tested: ModelUnderTest, store: CaseStore, most_cases: int, fold_count: int
) -> list[_Fold]:
    model = tested.model
    sample = sample_to_fold(tested, store, most_cases)
    if (split := sample.split()).most_folds < fold_count:
        few, hint = counted(split.case_count, "training case"), "ask for fewer folds or more cases"
        if column := store.holdout.column:
            few = f"{counted(split.unit_count, 'distinct value')} of {bracket(column)} to train on"
            hint = "ask for fewer folds: cases that share a value stay together"
        raise DataError(f"{model} has {few}, too few for {fold_count} folds", hint=hint)
    # The filters have been applied, and a fold has no use for what the model has learnt.
    blank = replace(tested, model=model.with_training(None), masks=UNFILTERED)
    return [_Fold(blank, sample, number, fold_count) for number in range(fold_count)]
