"""The procedure that lists a regression's coefficients."""

import pyarrow as pa

from dmxlite.algorithms.model import Regressor
from dmxlite.cases.count_tables import with_counts_repeated
from dmxlite.engine.binder.context import capability
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, flag, mining_model, text_or_blank
from dmxlite.engine.procedures.models_under_test import CONFIDENCE, masks_of
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.targets import find_target, target_names
from dmxlite.errors import BindError, bracket, did_you_mean, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.coefficients import COEFFICIENTS, coefficient_table

_MODEL = mining_model("model")
_TARGET = text_or_blank("'target'", called="the target").optional("")
_ROBUST = flag("robust").optional(False)


@procedure(
    "SystemGetCoefficients",
    [_MODEL, _TARGET, CONFIDENCE, _ROBUST],
    "A linear or logistic regression's coefficients, with odds ratios and intervals.",
    example="SystemGetCoefficients(DemoLogistic)",
)
def _coefficients(arguments: Arguments) -> Rows:
    context, model, span = arguments.context, arguments.read(_MODEL), arguments.span_of(_MODEL)
    trained = capability(model, Regressor, "SystemGetCoefficients", span)
    with placed_at(span):
        equations = trained.equations()
    if name := arguments.read(_TARGET):
        if not (target := find_target(model, name)):
            hint = did_you_mean(name, target_names(model))
            message = f"{model} does not predict {bracket(name)}"
            raise BindError(message, span=arguments.span, hint=hint)
        index = target.find(trained.attributes)[0]
        equations = [equation for equation in equations if equation.target == index]
    if not equations:
        hint = "a target that does not vary in the training cases is not learnt"
        raise BindError(f"{model} learnt no equation", span=arguments.span, hint=hint)
    options = arguments.read(CONFIDENCE), arguments.read(_ROBUST)
    store = None if model.is_outdated else context.snapshot.structure_of(model).store
    masks = masks_of(model, context)

    def compute(monitor: Monitor) -> pa.Table:
        training = None
        if store is not None:
            stored = masks.sample(model, store, store.training)
            training = with_counts_repeated(stored, model.columns, monitor.apart())
        return coefficient_table(trained.attributes, equations, training, *options, monitor)

    return ComputedRows(COEFFICIENTS, compute)
