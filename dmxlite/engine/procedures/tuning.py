"""The procedure that searches for a model's best parameters."""

from dataclasses import replace

import pyarrow as pa

from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import table_of
from dmxlite.engine.binder.context import cached_cases
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, number, whole
from dmxlite.engine.procedures.drafts import free_names
from dmxlite.engine.procedures.models_under_test import (
    FOLDS,
    MODELS,
    OPTIONAL_MAX_CASES,
    STRUCTURE,
    TARGET,
    read_models_under_test,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.rowsets.creation import creation_statement
from dmxlite.errors import BindError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.syntax.query_printer import format_expression
from dmxlite.validation.tuning import Tuning, searched

_MODEL = replace(MODELS, shown="model", is_skippable=False)
_SECONDS = number("seconds")
_MAX_TRIALS = whole("max_trials").optional(0)
_FOLDS = FOLDS.optional(5)
_SCHEMA = pa.schema(
    {"Trial": pa.int64(), "Measure": pa.string()}
    | dict.fromkeys(("Average", "StandardDeviation", "Seconds"), pa.float64())
    | dict.fromkeys(("Parameters", "ModelName", "Statement"), pa.string())
)


@procedure(
    "SystemTuneModel",
    [STRUCTURE, _MODEL, TARGET, _SECONDS, _MAX_TRIALS, _FOLDS, OPTIONAL_MAX_CASES],
    "Cross-validates other parameters for a model. Gives the trials, best first, with their DMX.",
    example="SystemTuneModel(Demo, DemoTree, 'Bought', 10, 3)",
)
def _tune_model(arguments: Arguments) -> Rows:
    tuning, snapshot = _read_tuning(arguments), arguments.context.snapshot
    measure = tuning.tested.asked.deciding_measure

    def compute(monitor: Monitor) -> pa.Table:
        rows, names = [], free_names([*snapshot.structures, *snapshot.models])
        for trial, model, *figures in tuning.run(monitor):
            name = names.take(f"{model.name} Trial {trial}")
            statement = creation_statement(replace(model, name=name))
            rows.append((trial, measure, *figures, _parameters(model), name, statement))
        return table_of(rows, _SCHEMA)

    return ComputedRows(_SCHEMA, compute)


def _read_tuning(arguments: Arguments) -> Tuning:
    choice = arguments.read(_MODEL)
    if len(choice.listed) != 1:
        raise arguments.error("one model is needed, after the structure")
    model = choice.listed[0].model
    model.parameters.check(model.columns)  # An added algorithm may not be registered.
    if not searched(model):
        raise BindError(
            f"{model.algorithm.name} has no parameter to tune",
            span=arguments.span,
            hint="an added algorithm has those that its registration gives as search={...}",
        )
    store = cached_cases(choice.structure, choice.span)
    [tested] = read_models_under_test(arguments, choice)
    if (seconds := arguments.read(_SECONDS)) <= 0:
        raise arguments.error("seconds must be above 0")
    most_trials = arguments.read(_MAX_TRIALS)
    folds, most_cases = arguments.read(_FOLDS), arguments.read(OPTIONAL_MAX_CASES)
    return Tuning(tested, store, seconds, most_trials, folds, most_cases)


def _parameters(model: MiningModel) -> str:
    return ", ".join(
        f"{name} = {format_expression(nodes.Literal(value))}"
        for name, value in model.settings.items()
    )
