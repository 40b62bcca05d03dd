"""The procedures that measure models: on a data set, or by cross-validation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import pyarrow as pa

from dmxlite.binding.context import cached_cases, trained
from dmxlite.binding.procedures.registry import Arguments, procedure
from dmxlite.binding.procedures.targets import check_key, find_target, read_state, target_names
from dmxlite.cases.datatypes import DataType, spell
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.execution.queries import ComputedRows
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.measures import Question, measure_clusters
from dmxlite.validation.partitions import (
    DataSet,
    Entrant,
    Score,
    cases_in,
    cross_validate,
    score_as_trained,
)

_MOST_FOLDS = 256
_MOST_SESSION_FOLDS = 10
_SCHEMA = pa.schema(
    {
        "ModelName": pa.string(),
        "AttributeName": pa.string(),
        "AttributeState": pa.string(),
        "PartitionIndex": pa.int64(),
        "PartitionSize": pa.int64(),
        "Test": pa.string(),
        "Measure": pa.string(),
        "Value": pa.float64(),
    }
)


@dataclass(frozen=True)
class _Subject:
    """The structure that a call names, and the models that it lists, each with its place."""

    structure: Structure
    store: CaseStore
    span: Span
    listed: Sequence[tuple[MiningModel, Span]]
    models: Sequence[MiningModel]  # All of the structure's.


@dataclass(frozen=True)
class _Contest:
    entrants: Sequence[Entrant]
    attribute: str | None = None
    state: str | None = None

    def rows(self, scores: Callable[[Monitor], Iterable[Score]]) -> Rows:
        def compute(monitor: Monitor) -> pa.Table:
            rows = [
                (
                    score.model.name,
                    self.attribute,
                    self.state,
                    score.partition,
                    score.size,
                    *measured,
                )
                for score in scores(monitor)
                for measured in score.measures
            ]
            return pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA)

        return ComputedRows(_SCHEMA, compute)


_ContestReader: TypeAlias = Callable[[Arguments, _Subject], _Contest]


@procedure(
    "SystemGetCrossValidationResults",
    "structure [, model ...], folds, max_cases, 'target' [, state [, threshold]]",
    "Measures for each fold of the training cases, from models trained on the other folds.",
)
def _cross_validation(arguments: Arguments) -> Rows:
    return _cross_validated(arguments, _target_contest)


@procedure(
    "SystemGetClusterCrossValidationResults",
    "structure [, model ...], folds, max_cases",
    "The mean case likelihood of each fold, under clusters found in the other folds.",
)
def _cluster_cross_validation(arguments: Arguments) -> Rows:
    return _cross_validated(arguments, _cluster_contest)


@procedure(
    "SystemGetAccuracyResults",
    "structure [, model ...], data_set, 'target' [, state [, threshold]]",
    "Measures of trained models on a data set.",
)
def _accuracy(arguments: Arguments) -> Rows:
    return _scored_as_trained(arguments, _target_contest)


@procedure(
    "SystemGetClusterAccuracyResults",
    "structure [, model ...], data_set",
    "The mean case likelihood of a data set, under trained clustering models.",
)
def _cluster_accuracy(arguments: Arguments) -> Rows:
    return _scored_as_trained(arguments, _cluster_contest)


def _cross_validated(arguments: Arguments, read_contest: _ContestReader) -> Rows:
    subject = _subject(arguments)
    most_folds = _MOST_SESSION_FOLDS if subject.structure.is_session else _MOST_FOLDS
    folds = arguments.whole("the number of folds", 2, most_folds)
    most_cases = arguments.whole("max_cases") if arguments and not arguments.next_text else 0
    contest = read_contest(arguments, subject)
    return contest.rows(partial(cross_validate, contest.entrants, subject.store, folds, most_cases))


def _scored_as_trained(arguments: Arguments, read_contest: _ContestReader) -> Rows:
    subject = _subject(arguments)
    data_set = _data_set(arguments, subject)
    contest = read_contest(arguments, subject)
    for entrant in contest.entrants:
        trained(entrant.model, subject.span)
    return contest.rows(partial(score_as_trained, contest.entrants, subject.store, data_set))


def _subject(arguments: Arguments) -> _Subject:
    context = arguments.context
    name = arguments.name("the structure")
    structure, listed = context.structure(name), []
    while arguments.next_is_name or arguments.next_text.lower() in context.snapshot.models:
        model = context.model(arguments.name("a model"))
        if context.snapshot.structure_of(model) is not structure:
            raise BindError(
                f"{model} is not a model of {structure}",
                span=arguments.span,
                hint=f"it belongs to {bracket(model.structure)}",
            )
        listed.append((model, arguments.span))
    models = context.snapshot.models_of(structure)
    _refuse_forecasters(listed, models, name.span)
    models = [model for model in models if not model.algorithm.forecasts]
    return _Subject(structure, cached_cases(structure, name.span), name.span, listed, models)


def _refuse_forecasters(
    listed: Sequence[tuple[MiningModel, Span]], models: Sequence[MiningModel], span: Span
) -> None:
    only_series = all(model.algorithm.forecasts for model in models)
    for model, place in listed or [(model, span) for model in models if only_series]:
        if model.algorithm.forecasts:
            raise BindError(
                f"{model} is a time series, whose cases cannot be scored one by one",
                span=place,
                hint=f"back-test it with SystemGetForecastAccuracy({bracket(model.name)}, 6, 3)",
            )


def _data_set(arguments: Arguments, subject: _Subject) -> DataSet:
    data_set = DataSet(arguments.whole("data_set", 1, 15))
    if not data_set & ~DataSet.FILTERED:
        raise arguments.error("data_set 4 names no cases: add 1 for training, 2 for test")
    lacks_validation = data_set & DataSet.VALIDATION and not subject.store.validation
    if lacks_validation or not len(cases_in(subject.store, data_set)):
        raise BindError(
            f"{subject.structure} has no {'validation' if lacks_validation else 'test'} cases",
            span=arguments.span,
            hint="create it WITH HOLDOUT (30 PERCENT) [VALIDATION (10 PERCENT)], or cross-validate",
        )
    return data_set


def _cluster_contest(arguments: Arguments, subject: _Subject) -> _Contest:
    _skip_options(arguments)
    for model, span in subject.listed:
        if not model.algorithm.finds_clusters:
            hint = "SystemGetAccuracyResults and SystemGetCrossValidationResults measure it"
            raise BindError(f"{model} is not a clustering model", span=span, hint=hint)
    models = [model for model, _ in subject.listed] or [
        model for model in subject.models if model.algorithm.finds_clusters
    ]
    if not models:
        raise BindError(f"{subject.structure} has no clustering model", span=subject.span)
    return _Contest([Entrant(model, measure_clusters) for model in models])


def _skip_options(arguments: Arguments) -> None:
    if arguments:
        arguments.value("the options")  # SSAS reserved this argument and never read it.


def _target_contest(arguments: Arguments, subject: _Subject) -> _Contest:
    name, name_span = arguments.text("the target"), arguments.span
    state, state_span = arguments.value("the state") if arguments else None, arguments.span
    threshold = arguments.typed("the threshold", DataType.DOUBLE) if arguments else None
    if not (threshold is None or (isinstance(threshold, float) and 0 <= threshold <= 1)):
        raise arguments.error("the threshold must be from 0 to 1")
    _skip_options(arguments)

    eligible = [model for model in subject.models if not model.algorithm.finds_clusters]
    for model, span in subject.listed:
        if not find_target(model, name):
            hint = did_you_mean(name, target_names(model))
            raise BindError(f"{model} does not predict {bracket(name)}", span=span, hint=hint)
    entrants = []
    for model in [model for model, _ in subject.listed] or eligible:
        if target := find_target(model, name):
            check_key(target, subject.store, name_span)
            question = Question(
                target, read_state(state, target, subject.store, state_span), threshold
            )
            entrants.append(Entrant(model, question.measure))
    if not entrants:
        raise BindError(
            f"no model of {subject.structure} predicts {bracket(name)}",
            span=name_span,
            hint=did_you_mean(name, (each for model in eligible for each in target_names(model))),
        )
    return _Contest(entrants, name, None if state is None else spell(state))
