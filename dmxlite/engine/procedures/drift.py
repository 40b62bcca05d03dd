"""The procedure that compares new cases with a structure's training cases."""

from dataclasses import replace

import pyarrow as pa

from dmxlite.algorithms.clustering.declaration import CLUSTERING
from dmxlite.cases.schema import Column, ModelColumn, ModelTable, Table
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.common.arrays import table_of
from dmxlite.engine.binder.context import cached_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments
from dmxlite.engine.procedures.datasets import CasesToScore, take_cases
from dmxlite.engine.procedures.models_under_test import require_model_of
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import Span, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.drift import drifts
from dmxlite.validation.partitions import DataSet, ModelUnderTest, sample_of

_FIGURES = "StabilityIndex", "TrainingMissingShare", "MissingShare", "UnseenShare"
_SCHEMA = pa.schema(
    {"Attribute": pa.string()}
    | dict.fromkeys(_FIGURES, pa.float64())
    | {"UnseenStates": pa.list_(pa.struct({"State": pa.string(), "Cases": pa.int64()}))}
)


def _take_structure(arguments: Arguments) -> tuple[Structure, Span]:
    name = arguments.take_name("the structure")
    return arguments.context.structure(name), name.span


def _take_model(arguments: Arguments) -> MiningModel:
    structure, _ = arguments.read(_STRUCTURE)
    if not (arguments.next_is_name or arguments.next_text):
        return _WholeStructure.of(structure)
    model = arguments.take_model("the model")
    require_model_of(structure, model, arguments.span)
    return model


def _take_source(arguments: Arguments) -> CasesToScore:
    if arguments.upcoming is None:
        arguments.take("the source")  # Reports that it is missing.
    return take_cases(arguments, *arguments.read(_STRUCTURE))


_STRUCTURE = Argument("structure", _take_structure)
_MODEL = Argument("model", _take_model, is_skippable=True)
_SOURCE = Argument("source", _take_source)


@procedure(
    "SystemGetDrift",
    [_STRUCTURE, _MODEL, _SOURCE],
    "How each attribute of new cases differs from the training cases, the most changed first.",
    example="SystemGetDrift(Demo,\n"
    "  OPENQUERY(DemoData, 'SELECT Age, Region FROM vTargetMail WHERE Age > 50'))",
)
def _drift(arguments: Arguments) -> Rows:
    structure, span = arguments.read(_STRUCTURE)
    store, model = cached_cases(structure, span), arguments.read(_MODEL)
    masks = filter_masks(model, structure, arguments.context)
    tested = ModelUnderTest(model, model.name, masks=masks)
    samples = arguments.read(_SOURCE).sampler([tested])

    def compute(monitor: Monitor) -> pa.Table:
        training = sample_of(tested, store, DataSet.TRAINING | DataSet.FILTERED)
        return table_of(drifts(model.columns, training, next(samples(monitor)), monitor), _SCHEMA)

    return ComputedRows(_SCHEMA, compute)


class _WholeStructure(MiningModel):
    """A stand-in model for a whole structure, since sources can be mapped only to models.

    It reads every column, predicts none and never trains.
    """

    @staticmethod
    def of(structure: Structure) -> MiningModel:
        columns = tuple(map(_as_input, structure.columns))
        name = structure.name
        return _WholeStructure(name, name, columns, CLUSTERING, CLUSTERING.parameters())

    def __str__(self) -> str:
        return f"structure {bracket(self.name)}"


def _as_input(column: Column | Table) -> ModelColumn | ModelTable:
    def used(declared: Column) -> ModelColumn:
        return ModelColumn(declared.name, replace(declared, related_to=None))

    if isinstance(column, Table):
        return ModelTable(column.name, column, tuple(map(used, column.columns)))
    return used(column)
