"""The procedures that give the points of accuracy charts, and compare models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import pyarrow as pa

from dmxlite.cases.schema import Scalar, weight_column
from dmxlite.common.arrays import table_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments, Declaration, number, whole
from dmxlite.engine.procedures.datasets import Sampler
from dmxlite.engine.procedures.models_under_test import (
    CONFIDENCE,
    DATA_SET,
    MODELS,
    STATE,
    STRUCTURE,
    TARGET,
    read_models_under_test,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.errors import BindError, bracket
from dmxlite.limits import LARGEST_NUMBER, MOST_CALIBRATION_BINS, MOST_SCATTER_POINTS
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation import curves
from dmxlite.validation.comparisons import DIFFERENCES, compare
from dmxlite.validation.outcomes import Ranking
from dmxlite.validation.partitions import ModelUnderTest
from dmxlite.validation.rivals import Evaluation, note_outsiders, shares_of_cases

_CHART: Declaration = [STRUCTURE, MODELS, DATA_SET, TARGET]
# The help shows it as required, though it can be left out if every model is listed with its own.
_SOUGHT_STATE = replace(STATE, is_optional=False)
_AMOUNT = 0, LARGEST_NUMBER
_CAMPAIGN = (
    number("population", _AMOUNT, called="the population"),
    number("fixed_cost", _AMOUNT),
    number("individual_cost", _AMOUNT),
    number("revenue", _AMOUNT, called="the revenue"),
)
_MAX_POINTS = whole("max_points", 2, MOST_SCATTER_POINTS).optional(curves.MOST_POINTS)
_BINS = whole("bins", 1, MOST_CALIBRATION_BINS, called="the number of bins").optional(curves.BINS)
_Series: TypeAlias = tuple[str, pa.Table]
_Draw: TypeAlias = Callable[[Sequence[Evaluation], Monitor], Iterable[_Series]]


@dataclass(frozen=True)
class _Chart:
    """The models that a chart shows, and where their cases come from."""

    tested_models: Sequence[ModelUnderTest]
    samples: Sampler

    def rows(self, points: pa.Schema, draw: _Draw, side_by_side: bool = True) -> Rows:
        """Return the points that `draw` gives, each under its model's name.

        `side_by_side` says that each model's figures are from its own cases, so a notice is given
        if those differ.
        """
        if any(weight_column(tested.model.columns) for tested in self.tested_models):
            points = curves.with_weighed_counts(points)

        def compute(monitor: Monitor) -> pa.Table:
            evaluations = list(map(Evaluation, self.tested_models, self.samples(monitor)))
            if side_by_side:
                note_outsiders(evaluations, monitor)
            if "Threshold" in points.names:
                _note_thresholds(self.tested_models, monitor)
            return pa.concat_tables(
                table.cast(points).add_column(0, "ModelName", pa.repeat(name, len(table)))
                for name, table in draw(evaluations, monitor)
            )

        return ComputedRows(pa.schema([("ModelName", pa.string()), *points]), compute)

    def ranked(
        self, points: pa.Schema, curve: Callable[[Ranking], pa.Table], thins: bool = False
    ) -> Rows:
        """Return a curve for each model, drawn from its cases in order of probability.

        `thins` says that the curve may leave points out, which a notice then counts.
        """

        def draw(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
            for tested, outcomes in _scored(evaluations, monitor):
                table = curve(ranking := outcomes.ranking(tested.asked.position))
                if thins:
                    left_out = len(ranking.taken) - 1 - table["Threshold"].drop_null().length()
                    _count_left_out(left_out, tested, monitor)
                yield tested.name, table

        return self.rows(points, draw)


def _scored(
    evaluations: Sequence[Evaluation], monitor: Monitor
) -> Iterator[tuple[ModelUnderTest, Any]]:
    """Yield each model with its outcomes, which are of the kind that `_read_chart` checked."""
    for evaluation in evaluations:
        tested, about = evaluation.tested, monitor.about(bracket(evaluation.tested.name))
        yield tested, tested.asked.outcomes(tested.trained, evaluation.sample, about)


def _note_thresholds(tested_models: Sequence[ModelUnderTest], monitor: Monitor) -> None:
    for tested in tested_models:
        if tested.had_unknown_targets:
            monitor.about(bracket(tested.name)).notice(
                "some training cases had no target, so in a query compare a threshold with "
                "PredictProbability(column, state, IF_KNOWN)",
                loss=None,
            )


@procedure(
    "SystemGetLiftTable",
    [*_CHART, STATE],
    "The lift chart at each whole percent of the cases, with the ideal and random lines.",
    example="SystemGetLiftTable(Demo, DemoTree, 2, 'Bought', 1)",
)
def _lift(arguments: Arguments) -> Rows:
    return _read_chart(arguments, STATE).rows(curves.LIFT, _lift_lines)


@procedure(
    "SystemGetProfitTable",
    [*_CHART, _SOUGHT_STATE, *_CAMPAIGN],
    "The profit from taking each percent of a population, and the best threshold.",
    example="SystemGetProfitTable(Demo, DemoTree, 2, 'Bought', 1, 50000, 5000, 3, 15)",
)
def _profit(arguments: Arguments) -> Rows:
    chart = _read_chart(arguments, _SOUGHT_STATE)
    campaign = curves.Campaign(*map(arguments.read, _CAMPAIGN))

    def draw(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
        """A filtered model can take only those of the population who pass its filter."""
        scored = _scored(evaluations, monitor)
        for (tested, outcomes), share in zip(scored, shares_of_cases(evaluations), strict=True):
            own = replace(campaign, population=campaign.population * share)
            yield tested.name, curves.profit(outcomes.ranking(tested.asked.position), own)

    return chart.rows(curves.PROFIT, draw)


@procedure(
    "SystemGetClassificationMatrix",
    _CHART,
    "The number of cases by predicted and actual state.",
    example="SystemGetClassificationMatrix(Demo, DemoTree, 2, 'Bought')",
)
def _matrix(arguments: Arguments) -> Rows:
    def draw(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
        for tested, outcomes in _scored(evaluations, monitor):
            yield tested.name, curves.classification_matrix(outcomes)

    return _read_chart(arguments).rows(curves.MATRIX, draw)


@procedure(
    "SystemGetScatterTable",
    [*_CHART, _MAX_POINTS],
    "Actual and predicted values of a continuous target, for a sample of the cases.",
    example="SystemGetScatterTable(Demo, DemoTree, 2, 'Income', 10)",
)
def _scatter(arguments: Arguments) -> Rows:
    chart = _read_chart(arguments, is_continuous=True)
    most = arguments.read(_MAX_POINTS)

    def draw(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
        for tested, outcomes in _scored(evaluations, monitor):
            points = curves.scatter(outcomes, most)
            _count_left_out(len(outcomes.cases) - len(points), tested, monitor)
            yield tested.name, points

    return chart.rows(curves.SCATTER, draw)


@procedure(
    "SystemGetRocTable",
    [*_CHART, _SOUGHT_STATE],
    "The ROC curve, with each point's threshold.",
    example="SystemGetRocTable(Demo, DemoTree, 2, 'Bought', 1)",
)
def _roc(arguments: Arguments) -> Rows:
    return _read_chart(arguments, _SOUGHT_STATE).ranked(curves.ROC, curves.roc, thins=True)


@procedure(
    "SystemGetPrecisionRecallTable",
    [*_CHART, _SOUGHT_STATE],
    "Precision and recall at each threshold.",
    example="SystemGetPrecisionRecallTable(Demo, DemoTree, 2, 'Bought', 1)",
)
def _precision_recall(arguments: Arguments) -> Rows:
    chart = _read_chart(arguments, _SOUGHT_STATE)
    return chart.ranked(curves.PRECISION_RECALL, curves.precision_recall, thins=True)


@procedure(
    "SystemGetCalibrationTable",
    [*_CHART, STATE, _BINS],
    "For each range of predicted probability, how often it came true.",
    example="SystemGetCalibrationTable(Demo, DemoTree, 2, 'Bought', 1, 5)",
)
def _calibration(arguments: Arguments) -> Rows:
    chart = _read_chart(arguments, STATE)
    bins = arguments.read(_BINS)
    return chart.ranked(curves.CALIBRATION, lambda ranking: curves.calibration(ranking, bins))


@procedure(
    "SystemGetModelComparison",
    [*_CHART, STATE, CONFIDENCE],
    "For each pair of models, the difference in each measure and its confidence interval.",
    example="SystemGetModelComparison(Demo, DemoTree, DemoBayes, 2, 'Bought')",
)
def _comparison(arguments: Arguments) -> Rows:
    chart = _read_chart(arguments, STATE, is_continuous=None)
    if len(chart.tested_models) < 2:
        raise arguments.error(
            f"a comparison needs two models, but has only {chart.tested_models[0].model}"
        )
    if len({each.asked.position for each in chart.tested_models}) > 1:
        raise arguments.error("either all of the models need a state, or none")
    confidence = arguments.read(CONFIDENCE)
    schema = pa.schema([("OtherModelName", pa.string()), *DIFFERENCES])

    def draw(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
        outcomes = [outcomes for _, outcomes in _scored(evaluations, monitor)]
        for (first, ours), (second, theirs) in combinations(
            zip(evaluations, outcomes, strict=True), 2
        ):
            monitor.check()
            name, other = first.tested.name, second.tested.name
            if not (are_rivals := first.has_answers_of(second)):
                monitor.about(bracket(name)).notice(
                    f"scored against other answers than {bracket(other)}, so there is no difference"
                    " to give",
                    loss=None,
                )
            rows = [(other, *each) for each in compare(ours, theirs, confidence, are_rivals)]
            yield name, table_of(rows, schema)

    return chart.rows(schema, draw, side_by_side=False)


def _read_chart(
    arguments: Arguments, state: Argument[Scalar] | None = None, is_continuous: bool | None = False
) -> _Chart:
    """Read the arguments that all charts share, and check that the targets suit this one.

    `state` is the chart's argument for a state, if it has one. With None for `is_continuous`, the
    targets need only be of one kind.
    """
    choice, cases = arguments.read(MODELS), arguments.read(DATA_SET)
    tested_models = read_models_under_test(arguments, choice, state)
    wanted = tested_models[0].asked.target.is_continuous if is_continuous is None else is_continuous
    for tested in tested_models:
        if tested.asked.target.is_continuous != wanted:
            needed, given = ("continuous", "discrete") if wanted else ("discrete", "continuous")
            raise BindError(
                f"a {needed} target is needed here, but that of {tested.model} is {given}",
                span=arguments.span,
                hint=f"chart it with SystemGet{'Lift' if wanted else 'Scatter'}Table, "
                "or list the other models after the structure",
            )
        if state is _SOUGHT_STATE and tested.asked.state is None:
            raise arguments.error("this chart needs the state that is sought")
    return _Chart(tested_models, choice.sampler(cases, tested_models))


def _lift_lines(evaluations: Sequence[Evaluation], monitor: Monitor) -> Iterator[_Series]:
    """Yield each model's line, then the ideal and random ones: once, if all models share them.

    A shared line has the totals of the first model.
    """
    guides: dict[str, dict[str, pa.Table]] = {"Ideal Model": {}, "Random Guess": {}}
    for tested, outcomes in _scored(evaluations, monitor):
        position = tested.asked.position
        yield tested.name, curves.lift(outcomes, position)
        guides["Ideal Model"][tested.name] = curves.ideal_lift(outcomes, position)
        guides["Random Guess"][tested.name] = curves.random_lift(outcomes, position)
    for guide, lines in guides.items():
        first, *others = lines.values()
        if guide not in lines and all(line["Value"].equals(first["Value"]) for line in others):
            yield guide, first
        else:
            yield from ((f"{guide} for {name}", line) for name, line in lines.items())


def _count_left_out(points: int, tested: ModelUnderTest, monitor: Monitor) -> None:
    monitor.about(bracket(tested.name)).count(points, "point", "left out at even steps", loss=None)
