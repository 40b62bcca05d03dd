"""The procedures that measure models: on a set of cases, or by cross-validation."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pyarrow as pa

from dmxlite.common.arrays import table_of
from dmxlite.engine.binder.context import cached_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.datasets import read_case_set
from dmxlite.engine.procedures.models_under_test import (
    Subject,
    clusterings_under_test,
    read_folds,
    read_models_under_test,
    read_subject,
    read_threshold,
)
from dmxlite.engine.procedures.registry import Arguments, procedure
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation import measures
from dmxlite.validation.comparisons import Exam, note_outsiders
from dmxlite.validation.partitions import (
    ModelUnderTest,
    Score,
    cross_validate,
    sample_to_fold,
    score_as_trained,
    summarise,
)

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_TESTED = dict.fromkeys(("ModelName", "AttributeName", "AttributeState"), _TEXT)
_MEASURE = {"Test": _TEXT, "Measure": _TEXT}
_RESULTS = pa.schema(
    _TESTED | {"PartitionIndex": _COUNT, "PartitionSize": _COUNT} | _MEASURE | {"Value": _NUMBER}
)
_SUMMARY = pa.schema(
    _TESTED | _MEASURE | {"Folds": _COUNT, "Average": _NUMBER, "StandardDeviation": _NUMBER}
)
_FOLDS = "structure [, model ...], folds, max_cases"
_CASES = "structure [, model ...], data_set"
_QUESTION = "'target' [, state [, threshold]]"
_TestedReader: TypeAlias = Callable[[Arguments, Subject], Sequence[ModelUnderTest]]
_Scores: TypeAlias = Callable[[Monitor], Iterable[Score]]


@procedure(
    "SystemGetCrossValidationResults",
    f"{_FOLDS}, {_QUESTION}",
    "Measures for each fold of the training cases, from models trained on the other folds.",
    example="SystemGetCrossValidationResults(Demo, DemoTree, 3, 0, 'Bought')",
)
def _cross_validation(arguments: Arguments) -> Rows:
    return _results(_cross_validated(arguments, _predictors))


@procedure(
    "SystemGetCrossValidationSummary",
    f"{_FOLDS}, {_QUESTION}",
    "Each measure's average and standard deviation over the folds.",
    example="SystemGetCrossValidationSummary(Demo, DemoTree, DemoBayes, 3, 0, 'Bought')",
)
def _cross_validation_summary(arguments: Arguments) -> Rows:
    return _summary(_cross_validated(arguments, _predictors))


@procedure(
    "SystemGetClusterCrossValidationResults",
    _FOLDS,
    "The mean case likelihood of each fold, under clusters found in the other folds.",
    example="SystemGetClusterCrossValidationResults(Demo, DemoClusters, 3, 0)",
)
def _cluster_cross_validation(arguments: Arguments) -> Rows:
    return _results(_cross_validated(arguments, _clusterers))


@procedure(
    "SystemGetClusterCrossValidationSummary",
    _FOLDS,
    "The case likelihood's average and standard deviation over the folds.",
    example="SystemGetClusterCrossValidationSummary(Demo, DemoClusters, 3, 0)",
)
def _cluster_cross_validation_summary(arguments: Arguments) -> Rows:
    return _summary(_cross_validated(arguments, _clusterers))


@procedure(
    "SystemGetAccuracyResults",
    f"{_CASES}, {_QUESTION}",
    "Measures of trained models on a data set.",
    example="SystemGetAccuracyResults(Demo, DemoTree, 2, 'Bought', 1)",
)
def _accuracy(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _predictors))


@procedure(
    "SystemGetClusterAccuracyResults",
    _CASES,
    "The mean case likelihood of a data set, under trained clustering models.",
    example="SystemGetClusterAccuracyResults(Demo, DemoClusters, 2)",
)
def _cluster_accuracy(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _clusterers))


@procedure(
    "SystemGetScores",
    f"{_CASES}, {_QUESTION}",
    "Accuracy and each chart's score; with a state, also AUC, precision and recall.",
    example="SystemGetScores(Demo, 2, 'Bought', 1)",
)
def _scores(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _predictors, measures.scores))


def _cross_validated(arguments: Arguments, read: _TestedReader) -> _Scores:
    subject = read_subject(arguments)
    store = cached_cases(subject.structure, subject.span)
    folds, most_cases = read_folds(arguments, subject.structure)
    entrants = read(arguments, subject)

    def scores(monitor: Monitor) -> Iterable[Score]:
        exams = [Exam(each, sample_to_fold(each, store, most_cases)) for each in entrants]
        note_outsiders(exams, monitor)
        return cross_validate(entrants, store, folds, most_cases, monitor)

    return scores


def _scored_as_trained(
    arguments: Arguments, read: _TestedReader, judge: measures.Judge = measures.accuracy
) -> _Scores:
    subject = read_subject(arguments)
    cases = read_case_set(arguments, subject.structure, subject.span)
    entrants = read(arguments, subject)
    samples = subject.sampler(cases, entrants)

    def scores(monitor: Monitor) -> Iterable[Score]:
        drawn = list(samples(monitor))
        note_outsiders(list(map(Exam, entrants, drawn)), monitor)
        return score_as_trained(entrants, drawn, monitor, judge)

    return scores


def _predictors(arguments: Arguments, subject: Subject) -> list[ModelUnderTest]:
    entrants = read_threshold(arguments, read_models_under_test(arguments, subject))
    _skip_options(arguments)
    return entrants


def _clusterers(arguments: Arguments, subject: Subject) -> list[ModelUnderTest]:
    _skip_options(arguments)
    return clusterings_under_test(subject, arguments.context)


def _skip_options(arguments: Arguments) -> None:
    if arguments:
        arguments.value("the options")  # SSAS reserved this argument and never read it.


def _results(scores: _Scores) -> Rows:
    def compute(monitor: Monitor) -> pa.Table:
        rows = [
            (*score.tested.heading, score.partition, score.size, *measured)
            for score in scores(monitor)
            for measured in score.measures
        ]
        return table_of(rows, _RESULTS)

    return ComputedRows(_RESULTS, compute)


def _summary(scores: _Scores) -> Rows:
    def compute(monitor: Monitor) -> pa.Table:
        rows = [(*entrant.heading, *rest) for entrant, *rest in summarise(scores(monitor))]
        return table_of(rows, _SUMMARY)

    return ComputedRows(_SUMMARY, compute)
