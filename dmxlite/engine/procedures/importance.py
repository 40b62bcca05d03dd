"""The procedure that says which inputs a model's score depends on."""

import pyarrow as pa

from dmxlite.common.arrays import table_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, whole
from dmxlite.engine.procedures.models_under_test import (
    DATA_SET,
    MODELS,
    STRUCTURE,
    TARGET,
    read_models_under_test,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.errors import bracket
from dmxlite.limits import MOST_SHUFFLES
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.importance import importances

_REPEATS = whole("repeats", 1, MOST_SHUFFLES).optional(5)
_MAX_CASES = whole("max_cases").optional(100_000)
_SCHEMA = pa.schema(
    dict.fromkeys(("ModelName", "Attribute", "Measure"), pa.string())
    | dict.fromkeys(("Importance", "StandardDeviation"), pa.float64())
)


@procedure(
    "SystemGetAttributeImportance",
    [STRUCTURE, MODELS, DATA_SET, TARGET, _REPEATS, _MAX_CASES],
    "How much worse each model scores when an input is shuffled, the most important first.",
    example="SystemGetAttributeImportance(Demo, DemoTree, 2, 'Bought')",
)
def _attribute_importance(arguments: Arguments) -> Rows:
    choice, cases = arguments.read(MODELS), arguments.read(DATA_SET)
    tested_models = read_models_under_test(arguments, choice)
    repeats, most_cases = arguments.read(_REPEATS), arguments.read(_MAX_CASES)
    samples = choice.sampler(cases, tested_models)

    def compute(monitor: Monitor) -> pa.Table:
        rows = []
        for tested, sample in zip(tested_models, samples(monitor), strict=True):
            about = monitor.about(bracket(tested.name))
            outcomes = tested.asked.outcomes(tested.trained, sample, about)
            found = importances(tested, sample, outcomes, repeats, most_cases, about)
            rows += [(tested.name, *each) for each in found]
        return table_of(rows, _SCHEMA)

    return ComputedRows(_SCHEMA, compute)
