"""The procedures that rank models beside guessing: on a target, or on a table of baskets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from dmxlite.algorithms.model import RuleBook
from dmxlite.cases.schema import ModelTable
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import table_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, text, whole
from dmxlite.engine.procedures.models_under_test import (
    DATA_SET,
    FOLDS,
    MAX_CASES,
    MODELS,
    STATE,
    STRUCTURE,
    TARGET,
    THRESHOLD,
    masks_of,
    read_models_under_test,
    store_to_fold,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.targets import declared_name
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.baskets import BasketContest
from dmxlite.validation.leaderboards import (
    Contest,
    Standing,
    TargetContest,
    cross_validated_leaderboard,
    leaderboard,
)
from dmxlite.validation.measures import Question
from dmxlite.validation.outcomes import TargetColumn
from dmxlite.validation.partitions import ModelUnderTest

_TABLE = text("'table'", called="the table")
_COUNT = whole("n", 1, called="the number of items").optional(10)
_Entrants: TypeAlias = tuple[Contest, Sequence[ModelUnderTest]]


@procedure(
    "SystemGetLeaderboard",
    [STRUCTURE, MODELS, DATA_SET, TARGET, STATE, THRESHOLD],
    "A row of the usual measures for each model and for guessing, the best first.",
    example="SystemGetLeaderboard(Demo, 2, 'Bought')",
)
def _leaderboard(arguments: Arguments) -> Rows:
    return _on_cases(arguments, _predictors)


@procedure(
    "SystemGetCrossValidationLeaderboard",
    [STRUCTURE, MODELS, FOLDS, MAX_CASES, TARGET, STATE, THRESHOLD],
    "The leaderboard, with each measure averaged over folds of the training cases.",
    example="SystemGetCrossValidationLeaderboard(Demo, 3, 0, 'Bought')",
)
def _cross_validation_leaderboard(arguments: Arguments) -> Rows:
    return _by_folds(arguments, _predictors)


@procedure(
    "SystemGetBasketLeaderboard",
    [STRUCTURE, MODELS, DATA_SET, _TABLE, _COUNT],
    "Hit rate and NDCG of each model's first n recommendations, and of the best sellers.",
    example="SystemGetBasketLeaderboard(DemoOrders, 1, 'Products', 3)",
)
def _basket_leaderboard(arguments: Arguments) -> Rows:
    return _on_cases(arguments, _recommenders)


@procedure(
    "SystemGetBasketCrossValidationLeaderboard",
    [STRUCTURE, MODELS, FOLDS, MAX_CASES, _TABLE, _COUNT],
    "The basket leaderboard, with each measure averaged over folds of the training cases.",
    example="SystemGetBasketCrossValidationLeaderboard(DemoOrders, 3, 0, 'Products', 3)",
)
def _basket_cross_validation_leaderboard(arguments: Arguments) -> Rows:
    return _by_folds(arguments, _recommenders)


def _on_cases(arguments: Arguments, read: Callable[[Arguments], _Entrants]) -> Rows:
    choice, cases = arguments.read(MODELS), arguments.read(DATA_SET)
    contest, tested_models = read(arguments)
    samples = choice.sampler(cases, tested_models)
    return _rows(
        contest,
        lambda monitor: leaderboard(contest, tested_models, list(samples(monitor)), monitor),
    )


def _by_folds(arguments: Arguments, read: Callable[[Arguments], _Entrants]) -> Rows:
    store = store_to_fold(arguments)
    folding = arguments.read(FOLDS), arguments.read(MAX_CASES)
    contest, tested_models = read(arguments)
    return _rows(
        contest,
        lambda monitor: cross_validated_leaderboard(
            contest, tested_models, store, *folding, monitor
        ),
    )


def _predictors(arguments: Arguments) -> _Entrants:
    choice, name = arguments.read(MODELS), arguments.read(TARGET)
    if any(_find_table(model, name) for model in choice.models):
        raise BindError(
            f"{bracket(name)} is a nested table, and not one target",
            span=arguments.span_of(TARGET),
            hint=f"SystemGetBasketLeaderboard scores all of it, and '{name}(item)' is one target",
        )
    listed, threshold = read_models_under_test(arguments, choice, STATE), arguments.read(THRESHOLD)
    questions = [replace(tested.asked, threshold=threshold) for tested in listed]
    if len({question.target.is_continuous for question in questions}) > 1:
        raise BindError(
            "some of these models predict a number and others a state, so no measure ranks them",
            span=choice.span,
            hint="list the models of one kind after the structure",
        )
    tested_models = [replace(t, question=q) for t, q in zip(listed, questions, strict=True)]
    return TargetContest(questions), tested_models


def _recommenders(arguments: Arguments) -> _Entrants:
    choice, name = arguments.read(MODELS), arguments.read(_TABLE)
    for listed in choice.listed:
        if listed.target:
            hint = f"write {bracket(listed.model.name)} alone"
            raise BindError("baskets are measured without a target", span=listed.span, hint=hint)
    named = {listed.model.name: listed.model for listed in choice.listed}
    models = [*named.values()] or [model for model in choice.models if _find_table(model, name)]
    lacking = next((model for model in models if not _find_table(model, name)), None)
    if lacking or not models:
        who = (
            f"{lacking} does not recommend"
            if lacking
            else f"no model of {choice.structure} recommends"
        )
        known = [table.name for model in choice.models for table in _tables(model)]
        raise BindError(
            f"{who} the items of {bracket(name)}",
            span=arguments.span_of(_TABLE),
            hint=did_you_mean(name, known) or "name a PREDICT table that is not a sequence",
        )
    tested_models = []
    for model in models:
        table = _find_table(model, name)
        assert table is not None
        question = Question(TargetColumn(table.key, table))
        masks = masks_of(model, arguments.context)
        tested_models.append(ModelUnderTest(model, model.name, question, name, masks=masks))
    return BasketContest(arguments.read(_COUNT)), tested_models


def _tables(model: MiningModel) -> Iterator[ModelTable]:
    for used in model.columns:
        if isinstance(used, ModelTable) and used.is_target and not used.is_sequence:
            yield used


def _find_table(model: MiningModel, name: str) -> ModelTable | None:
    """Find a table that the model recommends from, by its own name or else the structure's."""
    by_name = {declared_name(table).lower(): table for table in _tables(model)}
    return (by_name | {table.name.lower(): table for table in _tables(model)}).get(name.lower())


def _rows(contest: Contest, rank: Callable[[Monitor], Sequence[Standing]]) -> Rows:
    schema = pa.schema(
        {"Rank": pa.int64(), "ModelName": pa.string(), "Cases": pa.int64()}
        | dict.fromkeys((*contest.columns, "Gap", "GapLower", "GapUpper"), pa.float64())
        | {"BeatsGuessing": pa.bool_()}
    )

    def compute(monitor: Monitor) -> pa.Table:
        rows = []
        for tested, entry, place, gap, beats_guessing in rank(monitor):
            name = tested.name if tested else contest.guess_name
            figures = [entry.figures[column] for column in contest.columns]
            rows.append((place, name, entry.case_count, *figures, *gap, beats_guessing))
            if tested and beats_guessing is False:
                monitor.about(bracket(name)).notice(_no_better(contest, tested.model), loss=None)
        return table_of(rows, schema)

    return ComputedRows(schema, compute)


def _no_better(contest: Contest, model: MiningModel) -> str:
    has_rules = RuleBook in model.algorithm.capabilities
    advice = "; for more rules, lower MINIMUM_SUPPORT and MINIMUM_PROBABILITY" if has_rules else ""
    return f"not clearly better than {contest.guess_name.lower()}{advice}"
