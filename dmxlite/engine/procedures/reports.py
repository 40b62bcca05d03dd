"""The procedure that writes the HTML report."""

from pathlib import Path

import pyarrow as pa

from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import cached_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments
from dmxlite.engine.procedures.models_under_test import (
    DATA_SET,
    FOLDS,
    OPTIONAL_MAX_CASES,
    STRUCTURE,
    require_model_of,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import BindError, bracket, placed_at
from dmxlite.reports.case_sets import Samples
from dmxlite.reports.cross_validation import Folding
from dmxlite.reports.files import write_report
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

_SCHEMA = pa.schema({"Path": pa.string(), "Bytes": pa.int64()})


def _take_models(arguments: Arguments) -> list[MiningModel]:
    """Take the listed models. If none is listed, the report has all of the structure's."""
    structure, span, first = arguments.read(STRUCTURE)
    snapshot, listed = arguments.context.snapshot, {first.name.lower(): first} if first else {}
    while arguments.next_is_name or arguments.next_is_quoted_model:
        model = arguments.take_model("a model")
        require_model_of(structure, model, arguments.span)
        listed[model.name.lower()] = model
    models = list(listed.values()) or snapshot.models_of(structure)
    if all(model.trained is None for model in models):
        raise BindError(
            "there is no trained model to report on",
            span=span,
            hint=f"add a model, and train it with INSERT INTO {bracket(structure.name)}",
        )
    return models


def _take_path(arguments: Arguments) -> Path:
    text = arguments.take_text("the file's name")
    if not text.lower().endswith((".html", ".htm")) or "\0" in text:
        raise arguments.error("the file's name must end in .html")
    return arguments.context.folder / text


def _take_source(arguments: Arguments) -> Samples | None:
    if not arguments.next_is_source:
        return None
    cases = DATA_SET.take(arguments)
    return lambda tested_models, monitor: cases.sampler(tested_models)(monitor)


_MODELS = Argument("model ...", _take_models, is_skippable=True)
_PATH = Argument("'file.html'", _take_path)
_SOURCE = Argument("source", _take_source, is_skippable=True)
_FOLDS = FOLDS.optional(None)


@procedure(
    "SystemWriteReport",
    [STRUCTURE, _MODELS, _PATH, _SOURCE, _FOLDS, OPTIONAL_MAX_CASES],
    "Writes the charts and viewers to one HTML file, and gives its path and size.",
    example="SystemWriteReport(Demo, DemoBayes, 'demo.html')",
)
def _write_report(arguments: Arguments) -> Rows:
    structure, span, _ = arguments.read(STRUCTURE)
    models, path = arguments.read(_MODELS), arguments.read(_PATH)
    external, folds = arguments.read(_SOURCE), arguments.read(_FOLDS)
    folding = Folding(folds, arguments.read(OPTIONAL_MAX_CASES)) if folds else None
    if folding:
        cached_cases(structure, span)

    def compute(monitor: Monitor) -> pa.Table:
        from dmxlite.reports.report import structure_html

        masks = {model.name: filter_masks(model, structure, arguments.context) for model in models}
        with placed_at(arguments.span_of(_PATH)):
            size = write_report(
                path,
                lambda: structure_html(structure, models, masks, monitor, external, folding),
                monitor,
            )
        return pa.table([[str(path)], [size]], schema=_SCHEMA)

    return ComputedRows(_SCHEMA, compute)
