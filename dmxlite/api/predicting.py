"""All that a model predicts for some cases, as plain values that JSON can hold.

Each answer comes from the function that a query would call, so the two always agree.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from dmxlite.algorithms.model import Clusterer, Forecaster
from dmxlite.api.given_cases import CaseReader
from dmxlite.cases.schema import ModelTable, Scalar, is_predictable
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Floats
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.binder.expressions import bind_expression
from dmxlite.engine.binder.scopes import table_scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.values import TableType, frame_of, to_arrow
from dmxlite.engine.functions.clusters import clusters_in
from dmxlite.engine.functions.statistics import Target
from dmxlite.engine.query.batches import PredictionBatch, most_cases
from dmxlite.engine.query.prediction_scope import PredictionScope
from dmxlite.errors import NOWHERE, BindError, NotSupportedError, UnknownModelError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes

_Answers: TypeAlias = Callable[[Frame], list[Any]]  # One for each case of the frame.
_NO_COLUMNS = TableType(())


class Predictions(NamedTuple):
    """What `Connection.predict` returns: a dict for each case, and the notices."""

    predictions: list[dict[str, Any]]
    notices: list[str]


class CasePlan:
    """Predicts with one model of one snapshot. `top` limits each predicted nested table."""

    def __init__(self, name: str, top: int, context: Context) -> None:
        model = _named_model(name, context)
        if isinstance(learnt := trained(model, NOWHERE), Forecaster):
            raise NotSupportedError(
                f"{model} forecasts series, so it has no cases to predict",
                hint=f"use a query: SELECT PredictTimeSeries(column, 3) FROM {bracket(model.name)}",
            )
        source = table_scope(_NO_COLUMNS, "the cases", context, [])
        scope = PredictionScope(**vars(source), model=model, span=NOWHERE)
        self._answers = dict(_answers(scope, top))
        if not self._answers:
            raise NotSupportedError(f"{model} has no column to predict")
        self._reader = CaseReader(model, scope.structure, learnt)
        self._most_cases = most_cases(max(scope.cells_per_case, learnt.attributes.dense_count))

    def predict(self, cases: Iterable[object], monitor: Monitor) -> Predictions:
        """Predict the cases, and return the answers in their order."""
        groups = self._reader.grouped(cases, monitor)
        predictions: list[dict[str, Any]] = [{} for group in groups for _ in group]
        for group in groups:
            for start in range(0, len(group), self._most_cases):
                monitor.check()
                part = group[start : start + self._most_cases]
                block = self._reader.encode(part, monitor)
                batch = PredictionBatch(partial(_itself, block), monitor)
                frame = frame_of(_itself, len(part), _NO_COLUMNS, batch)
                for name, answers in self._answers.items():
                    for case, answer in zip(part, answers(frame), strict=True):
                        predictions[case.number][name] = answer
        return Predictions(predictions, monitor.notices)


def _itself(value: Any) -> Any:
    return value


def _named_model(name: str, context: Context) -> MiningModel:
    try:
        return context.model_to_read(nodes.Name(name))
    except BindError as error:
        raise UnknownModelError(error.message, hint=error.hint) from None


def _answers(scope: PredictionScope, top: int) -> Iterator[tuple[str, _Answers]]:
    """Yield the name of each thing that the model predicts, and how to work it out."""
    for used in filter(is_predictable, scope.model.columns):
        column = _reference(used.name)
        if isinstance(used, ModelTable):
            statistics, count = _reference("INCLUDE_STATISTICS"), nodes.Literal(top)
            yield used.name, _called(scope, "Predict", column, statistics, count)
            continue
        value, fields = _called(scope, "Predict", column), scope.predictor.attributes.dense
        index = [field.name for field in fields].index(used.name)
        if fields[index].is_continuous:
            yield used.name, _objects(value=value, deviation=_called(scope, "PredictStdev", column))
        else:
            target = Target(scope.predictor, index, fields[index])
            states = fields[index].coding.shown.to_pylist()[1:]  # type: ignore[union-attr]
            chances = _chances(states, partial(_state_probabilities, target))
            yield used.name, _objects(value=value, probabilities=chances)
    if isinstance(scope.model.trained, Clusterer):
        clusters = clusters_in(scope, NOWHERE)
        chances = _chances(clusters.captions, clusters.memberships)
        yield "$CLUSTER", _objects(value=_called(scope, "Cluster"), probabilities=chances)
    if scope.model.algorithm.finds_anomalies:
        yield "$ANOMALY", _objects(value=_called(scope, "PredictAnomaly"))


def _reference(name: str) -> nodes.Reference:
    return nodes.Reference((nodes.Name(name),))


def _called(scope: PredictionScope, function: str, *arguments: nodes.Expression) -> _Answers:
    """Bind a call of a prediction function."""
    bound = bind_expression(nodes.Function(nodes.Name(function), arguments), scope)
    return lambda frame: _plain(to_arrow(bound.evaluate(frame), bound.type).to_pylist())


def _objects(**parts: _Answers) -> _Answers:
    """Join several answers into a dict for each case."""

    def answers(frame: Frame) -> list[Any]:
        columns = [part(frame) for part in parts.values()]
        return [dict(zip(parts, row, strict=True)) for row in zip(*columns, strict=True)]

    return answers


def _chances(states: Sequence[Scalar], read: Callable[[PredictionBatch], Floats]) -> _Answers:
    """Key each case's probabilities by the states, as JSON spells those."""
    keys = [state if isinstance(state, str) else json.dumps(state) for state in _plain([*states])]
    return lambda frame: [
        dict(zip(keys, row, strict=True))
        for row in read(frame.subject_as(PredictionBatch)).tolist()
    ]


def _state_probabilities(target: Target, batch: PredictionBatch) -> Floats:
    prediction = target.prediction(batch)
    return prediction.rows_of(prediction.probability)[:, 1:]


def _plain(values: list[Any]) -> list[Any]:
    """Return a column with ISO text for each date, and None for a number that is not finite."""
    match next((value for value in values if value is not None), None):
        case float():
            return [value if value is None or math.isfinite(value) else None for value in values]
        case datetime():
            return [value and value.isoformat() for value in values]
        case list():
            return [[_plain_row(row) for row in table] for table in values]
    return values


def _plain_row(row: dict[str, Any]) -> dict[str, Any]:
    return {name: _plain([value])[0] for name, value in row.items()}
