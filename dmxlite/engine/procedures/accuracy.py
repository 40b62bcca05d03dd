"""The procedures that measure models: on a set of cases, or by cross-validation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from dmxlite.common.arrays import table_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, Declaration, value
from dmxlite.engine.procedures.models_under_test import (
    DATA_SET,
    FOLDS,
    MAX_CASES,
    MODELS,
    STATE,
    STRUCTURE,
    TARGET,
    THRESHOLD,
    ModelChoice,
    clusterings_under_test,
    read_models_under_test,
    store_to_fold,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation import measures
from dmxlite.validation.partitions import (
    ModelUnderTest,
    Score,
    cross_validate,
    sample_to_fold,
    score_as_trained,
    summarise,
)
from dmxlite.validation.rivals import Evaluation, note_outsiders

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_TESTED = dict.fromkeys(("ModelName", "AttributeName", "AttributeState"), _TEXT)
_MEASURE = {"Test": _TEXT, "Measure": _TEXT}
_RESULTS = pa.schema(
    _TESTED | {"PartitionIndex": _COUNT, "PartitionSize": _COUNT} | _MEASURE | {"Value": _NUMBER}
)
_SUMMARY = pa.schema(
    _TESTED | _MEASURE | {"Folds": _COUNT, "Average": _NUMBER, "StandardDeviation": _NUMBER}
)
_TestedReader: TypeAlias = Callable[[Arguments, ModelChoice], Sequence[ModelUnderTest]]
_Scores: TypeAlias = Callable[[Monitor], Iterable[Score]]


_OPTIONS = value("", called="the options").optional(None)  # SSAS reserved it and never read it.
_BY_FOLDS: Declaration = [STRUCTURE, MODELS, FOLDS, MAX_CASES]
_ON_CASES: Declaration = [STRUCTURE, MODELS, DATA_SET]
_QUESTION: Declaration = [TARGET, STATE, THRESHOLD, _OPTIONS]


@procedure(
    "SystemGetCrossValidationResults",
    [*_BY_FOLDS, *_QUESTION],
    "Measures for each fold of the training cases, from models trained on the other folds.",
    example="SystemGetCrossValidationResults(Demo, DemoTree, 3, 0, 'Bought')",
)
def _cross_validation(arguments: Arguments) -> Rows:
    return _results(_cross_validated(arguments, _predictors))


@procedure(
    "SystemGetCrossValidationSummary",
    [*_BY_FOLDS, *_QUESTION],
    "Each measure's average and standard deviation over the folds.",
    example="SystemGetCrossValidationSummary(Demo, DemoTree, DemoBayes, 3, 0, 'Bought')",
)
def _cross_validation_summary(arguments: Arguments) -> Rows:
    return _summary(_cross_validated(arguments, _predictors))


@procedure(
    "SystemGetClusterCrossValidationResults",
    [*_BY_FOLDS, _OPTIONS],
    "The mean case likelihood of each fold, under clusters found in the other folds.",
    example="SystemGetClusterCrossValidationResults(Demo, DemoClusters, 3, 0)",
)
def _cluster_cross_validation(arguments: Arguments) -> Rows:
    return _results(_cross_validated(arguments, _clusterers))


@procedure(
    "SystemGetClusterCrossValidationSummary",
    [*_BY_FOLDS, _OPTIONS],
    "The case likelihood's average and standard deviation over the folds.",
    example="SystemGetClusterCrossValidationSummary(Demo, DemoClusters, 3, 0)",
)
def _cluster_cross_validation_summary(arguments: Arguments) -> Rows:
    return _summary(_cross_validated(arguments, _clusterers))


@procedure(
    "SystemGetAccuracyResults",
    [*_ON_CASES, *_QUESTION],
    "Measures of trained models on a data set.",
    example="SystemGetAccuracyResults(Demo, DemoTree, 2, 'Bought', 1)",
)
def _accuracy(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _predictors))


@procedure(
    "SystemGetClusterAccuracyResults",
    [*_ON_CASES, _OPTIONS],
    "The mean case likelihood of a data set, under trained clustering models.",
    example="SystemGetClusterAccuracyResults(Demo, DemoClusters, 2)",
)
def _cluster_accuracy(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _clusterers))


@procedure(
    "SystemGetScores",
    [*_ON_CASES, *_QUESTION],
    "Accuracy and each chart's score; with a state, also AUC, precision and recall.",
    example="SystemGetScores(Demo, 2, 'Bought', 1)",
)
def _scores(arguments: Arguments) -> Rows:
    return _results(_scored_as_trained(arguments, _predictors, measures.scores))


def _cross_validated(arguments: Arguments, read: _TestedReader) -> _Scores:
    """Read the arguments of a cross-validation, and return the work that scores each fold."""
    choice = arguments.read(MODELS)
    store = store_to_fold(arguments)
    folds, most_cases = arguments.read(FOLDS), arguments.read(MAX_CASES)
    tested_models = read(arguments, choice)

    def scores(monitor: Monitor) -> Iterable[Score]:
        evaluations = [
            Evaluation(each, sample_to_fold(each, store, most_cases)) for each in tested_models
        ]
        note_outsiders(evaluations, monitor)
        return cross_validate(tested_models, store, folds, most_cases, monitor)

    return scores


def _scored_as_trained(
    arguments: Arguments, read: _TestedReader, judge: measures.Judge = measures.accuracy
) -> _Scores:
    """Read the arguments that name models and cases, and return the work that scores them."""
    choice = arguments.read(MODELS)
    cases = arguments.read(DATA_SET)
    tested_models = read(arguments, choice)
    samples = choice.sampler(cases, tested_models)

    def scores(monitor: Monitor) -> Iterable[Score]:
        drawn = list(samples(monitor))
        note_outsiders(list(map(Evaluation, tested_models, drawn)), monitor)
        return score_as_trained(tested_models, drawn, monitor, judge)

    return scores


def _predictors(arguments: Arguments, choice: ModelChoice) -> list[ModelUnderTest]:
    tested_models = read_models_under_test(arguments, choice, STATE)
    threshold = arguments.read(THRESHOLD)
    arguments.read(_OPTIONS)
    return [
        replace(tested, question=replace(tested.asked, threshold=threshold))
        for tested in tested_models
    ]


def _clusterers(arguments: Arguments, choice: ModelChoice) -> list[ModelUnderTest]:
    arguments.read(_OPTIONS)
    return clusterings_under_test(choice, arguments.context)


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
        rows = [(*tested.heading, *rest) for tested, *rest in summarise(scores(monitor))]
        return table_of(rows, _SUMMARY)

    return ComputedRows(_SUMMARY, compute)
