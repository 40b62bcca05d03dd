"""The procedure that compares new cases with a structure's training cases."""

import pyarrow as pa

from dmxlite.algorithms.clustering.declaration import CLUSTERING
from dmxlite.cases.baselines import as_inputs
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.common.arrays import table_of
from dmxlite.engine.binder.context import cached_cases, require_present_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments
from dmxlite.engine.procedures.datasets import CasesToScore
from dmxlite.engine.procedures.models_under_test import DATA_SET, STRUCTURE, require_model_of
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.query.baselines import model_baselines, structure_baselines
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.drift import drifts
from dmxlite.validation.partitions import ModelUnderTest

_FIGURES = "StabilityIndex", "TrainingMissingShare", "MissingShare", "UnseenShare"
_SCHEMA = pa.schema(
    {"Attribute": pa.string()}
    | dict.fromkeys(_FIGURES, pa.float64())
    | {"UnseenStates": pa.list_(pa.struct({"State": pa.string(), "Cases": pa.int64()}))}
)


def _take_model(arguments: Arguments) -> MiningModel:
    structure, _, first = arguments.read(STRUCTURE)
    if first:
        return first
    if not (arguments.next_is_name or arguments.next_text):
        return _WholeStructure.of(structure)
    model = arguments.take_model("the model")
    require_model_of(structure, model, arguments.span)
    return model


def _take_source(arguments: Arguments) -> CasesToScore:
    if arguments.upcoming is None:
        arguments.take("the source")  # Reports that it is missing.
    return DATA_SET.take(arguments)


_MODEL = Argument("model", _take_model, is_skippable=True)
_SOURCE = Argument("source", _take_source)


@procedure(
    "SystemGetDrift",
    [STRUCTURE, _MODEL, _SOURCE],
    "How each attribute of new cases differs from the training cases, the most changed first.",
    example="SystemGetDrift(Demo,\n"
    "  OPENQUERY(DemoData, 'SELECT Age, Region FROM vTargetMail WHERE Age > 50'))",
)
def _drift(arguments: Arguments) -> Rows:
    (structure, span, _), model = arguments.read(STRUCTURE), arguments.read(_MODEL)
    context, is_whole = arguments.context, isinstance(model, _WholeStructure)
    if not (structure.baselines if is_whole else model.baselines):
        cached_cases(structure, span)
        require_present_cases(model, span, "no summary of them was kept")
    masks = filter_masks(model, structure, context)
    samples = arguments.read(_SOURCE).sampler([ModelUnderTest(model, model.name, masks=masks)])

    def compute(monitor: Monitor) -> pa.Table:
        old = (
            structure_baselines(structure, context) if is_whole else model_baselines(model, context)
        )
        return table_of(drifts(old, next(samples(monitor)), monitor), _SCHEMA)

    return ComputedRows(_SCHEMA, compute)


class _WholeStructure(MiningModel):
    """A stand-in model for a whole structure, since sources can be mapped only to models.

    It reads every column, predicts none and never trains.
    """

    @staticmethod
    def of(structure: Structure) -> MiningModel:
        columns = as_inputs(structure.columns)
        name = structure.name
        return _WholeStructure(name, name, columns, CLUSTERING, CLUSTERING.parameters())

    def __str__(self) -> str:
        return f"structure {bracket(self.name)}"
