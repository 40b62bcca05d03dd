"""The procedure that says which inputs a model's score depends on."""

import pyarrow as pa

from dmxlite.common.arrays import table_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.datasets import read_case_set
from dmxlite.engine.procedures.models_under_test import (
    read_models_under_test,
    read_subject,
)
from dmxlite.engine.procedures.registry import Arguments, procedure
from dmxlite.errors import bracket
from dmxlite.limits import MOST_SHUFFLES
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.importance import importances

_REPEATS = 5
_MOST_CASES = 100_000
_IMPORTANCE_SCHEMA = pa.schema(
    dict.fromkeys(("ModelName", "Attribute", "Measure"), pa.string())
    | dict.fromkeys(("Importance", "StandardDeviation"), pa.float64())
)


@procedure(
    "SystemGetAttributeImportance",
    "structure [, model ...], data_set, 'target' [, repeats [, max_cases]]",
    "How much worse each model scores when an input is shuffled, the most important first.",
    example="SystemGetAttributeImportance(Demo, DemoTree, 2, 'Bought')",
)
def _attribute_importance(arguments: Arguments) -> Rows:
    subject = read_subject(arguments)
    cases = read_case_set(arguments, subject.structure, subject.span)
    entrants = read_models_under_test(arguments, subject, with_state=False)
    repeats = arguments.whole("repeats", 1, MOST_SHUFFLES) if arguments else _REPEATS
    most_cases = arguments.whole("max_cases") if arguments else _MOST_CASES
    samples = subject.sampler(cases, entrants)

    def compute(monitor: Monitor) -> pa.Table:
        rows = []
        for entrant, sample in zip(entrants, samples(monitor), strict=True):
            about = monitor.about(bracket(entrant.name))
            outcomes = entrant.asked.outcomes(entrant.trained, sample, about)
            found = importances(entrant, sample, outcomes, repeats, most_cases, about)
            rows += [(entrant.name, *each) for each in found]
        return table_of(rows, _IMPORTANCE_SCHEMA)

    return ComputedRows(_IMPORTANCE_SCHEMA, compute)
