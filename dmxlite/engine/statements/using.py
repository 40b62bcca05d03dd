"""The USING clause: finding the algorithm, and checking a new model's columns and parameters."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.parameters import AlgorithmParameter
from dmxlite.algorithms.registry import algorithm_names, find_algorithm
from dmxlite.cases.schema import (
    Column,
    ContentType,
    ModelColumn,
    ModelTable,
    is_predictable,
    spell,
)
from dmxlite.catalog.objects import (
    MiningModel,
    Structure,
)
from dmxlite.engine.binder.context import Context
from dmxlite.errors import BindError, Span, bracket, did_you_mean, placed_at
from dmxlite.runtime.access import external_access_error
from dmxlite.syntax import nodes


def checked_model(
    node: nodes.CreateModel | nodes.AddModel | nodes.SelectInto,
    columns: tuple[ModelColumn | ModelTable, ...],
    spans: Sequence[Span],
    structure: Structure,
    context: Context,
) -> MiningModel:
    """Return an untrained model, if the algorithm takes its columns and parameters.

    The columns are written at `spans`.
    """
    algorithm = _algorithm(node.using.algorithm)
    for used, span in zip(columns, spans, strict=True):
        _check_content(used, algorithm, span)
        if algorithm.finds_anomalies and is_predictable(used):
            raise BindError(
                f"{algorithm.name} predicts no column, so {bracket(used.name)} cannot be PREDICT",
                span=span,
                hint="leave a label out of the model, and select it beside PredictAnomaly()",
            )
    needs_target = not (algorithm.finds_clusters or algorithm.finds_anomalies)
    if needs_target and not any(map(is_predictable, columns)):
        raise BindError(
            f"{algorithm.name} needs a column to predict",
            span=node.name.span,
            hint="put PREDICT after one of the model's columns",
        )
    parameters = algorithm.parameters(**_settings(node.using, algorithm, context))
    with placed_at(node.using.span):
        parameters.check(columns)
    model = MiningModel(
        node.name.text, structure.name, columns, algorithm, parameters, node.drillthrough
    )
    written = {each.name.text.upper(): context.value(each.value) for each in node.using.settings}
    plain = {name: spell(v) if isinstance(v, datetime) else v for name, v in written.items()}
    return replace(model, settings=plain)


def _algorithm(name: nodes.Name) -> Algorithm[Any]:
    if algorithm := find_algorithm(name.text):
        return algorithm
    hint = did_you_mean(name.text, algorithm_names())
    raise BindError(f"there is no algorithm {name}", span=name.span, hint=hint)


def _settings(using: nodes.Using, algorithm: Algorithm[Any], context: Context) -> dict[str, object]:
    settings: dict[str, object] = {}
    for setting in using.settings:
        if setting.name.key in settings:
            raise BindError(f"{setting.name.text} is set twice", span=setting.span)
        with placed_at(setting.span):
            value = algorithm.parameters.read(setting.name.text, context.value(setting.value))
            if not (algorithm.is_built_in or context.access.external):
                _require_registered_text(
                    algorithm.parameters.declared()[setting.name.text.upper()], value
                )
        settings[setting.name.key] = value
    return settings


def _require_registered_text(declared: AlgorithmParameter, value: object) -> None:
    """Refuse text that an estimator's registration does not list.

    This is for connections that may not name files, since an estimator may take any text for a
    file's name or a URL.
    """
    listed = declared.search if isinstance(declared.search, tuple) else ()
    if isinstance(value, str) and value not in (declared.default, *listed):
        hint = "it may give only the registered text, or one that the registration's search lists"
        raise external_access_error(f"give an estimator its own text for {declared.name}", hint)


def _check_content(used: ModelColumn | ModelTable, algorithm: Algorithm[Any], span: Span) -> None:
    if isinstance(used, ModelTable):
        if is_predictable(used) and not algorithm.predicts_tables:
            raise BindError(f"{algorithm.name} cannot predict a nested table", span=span)
        declared: list[Column] = [inner.renamed for inner in used.columns]
    elif used.is_target and used.column.content.is_key:
        raise BindError(f"the key {bracket(used.name)} cannot be predicted", span=span)
    elif not (
        used.is_input or used.is_target or used.column.content.is_key or used.column.is_weight
    ):
        return  # The holdout's group column, which the algorithm never sees.
    elif used.column.is_words:
        if used.is_target:
            hint = "declare it DISCRETE to predict its whole values"
            raise BindError(
                f"the WORDS of {bracket(used.name)} cannot be predicted", span=span, hint=hint
            )
        return  # An algorithm that reads no words skips it in training.
    else:
        declared = [used.renamed]
    for column in declared:
        if column.is_regressor and not (column.is_numeric or algorithm.forecasts):
            raise BindError("only a CONTINUOUS column can be a REGRESSOR", span=span)
        is_existence = column.existence_only and not column.content.is_key
        content = ContentType.DISCRETE if is_existence else column.content
        if content not in algorithm.content_types:
            raise BindError(
                f"{algorithm.name} cannot use {bracket(column.name)}, which is {content.value}",
                span=span,
                hint=_content_hint(content, algorithm),
            )


def _content_hint(content: ContentType, algorithm: Algorithm[Any]) -> str:
    if content is ContentType.CONTINUOUS and ContentType.DISCRETIZED in algorithm.content_types:
        return (
            "leave it out, or declare it DISCRETIZED; to keep both, give the structure a "
            "DISCRETIZED copy, and select the source's column twice in the INSERT"
        )
    if content is ContentType.WEIGHT:
        return "it cannot weigh cases; list the model's columns without this one"
    taken = ", ".join(kind.value for kind in ContentType if kind in algorithm.content_types)
    return f"it takes {taken}"
