"""The procedure that writes the HTML report."""

from pathlib import Path

import pyarrow as pa

from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import cached_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.datasets import read_case_set
from dmxlite.engine.procedures.models_under_test import read_folds, read_structure, require_model_of
from dmxlite.engine.procedures.registry import Arguments, procedure
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import BindError, Span, bracket, placed_at
from dmxlite.reports.case_sets import Samples
from dmxlite.reports.cross_validation import Folding
from dmxlite.reports.files import write_report
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

_SCHEMA = pa.schema({"Path": pa.string(), "Bytes": pa.int64()})


@procedure(
    "SystemWriteReport",
    "structure [, model ...], 'file.html' [, source] [, folds [, max_cases]]",
    "Writes the charts and viewers to one HTML file, and gives its path and size.",
    example="SystemWriteReport(Demo, DemoBayes, 'demo.html')",
)
def _write_report(arguments: Arguments) -> Rows:
    structure, models, span = _read_models(arguments)
    path, path_span = _read_path(arguments), arguments.span
    external = _read_external(arguments, structure, span) if arguments.next_is_source else None
    folding = Folding(*read_folds(arguments, structure)) if arguments else None
    if folding:
        cached_cases(structure, span)

    def compute(monitor: Monitor) -> pa.Table:
        from dmxlite.reports.report import structure_html

        masks = {model.name: filter_masks(model, structure, arguments.context) for model in models}
        with placed_at(path_span):
            size = write_report(
                path,
                lambda: structure_html(structure, models, masks, monitor, external, folding),
                monitor,
            )
        return pa.table([[str(path)], [size]], schema=_SCHEMA)

    return ComputedRows(_SCHEMA, compute)


def _read_models(arguments: Arguments) -> tuple[Structure, list[MiningModel], Span]:
    structure, first, span = read_structure(arguments)
    snapshot, listed = arguments.context.snapshot, {first.name.lower(): first} if first else {}
    while arguments.next_is_name or arguments.next_text.lower() in snapshot.models:
        model = arguments.model("a model")
        require_model_of(structure, model, arguments.span)
        listed[model.name.lower()] = model
    models = list(listed.values()) or snapshot.models_of(structure)
    if all(model.trained is None for model in models):
        raise BindError(
            "there is no trained model to report on",
            span=span,
            hint=f"add a model, and train it with INSERT INTO {bracket(structure.name)}",
        )
    return structure, models, span


def _read_path(arguments: Arguments) -> Path:
    text = arguments.text("the file's name")
    if not text.lower().endswith((".html", ".htm")) or "\0" in text:
        raise arguments.error("the file's name must end in .html")
    return arguments.context.folder / text


def _read_external(arguments: Arguments, structure: Structure, span: Span) -> Samples:
    cases = read_case_set(arguments, structure, span)
    return lambda entrants, monitor: cases.sampler(entrants)(monitor)
