"""ALTER MINING MODEL ... SET THRESHOLD, which says how likely a state must be to be predicted."""

from collections.abc import Sequence
from dataclasses import replace

from dmxlite.algorithms.thresholds import coded_threshold
from dmxlite.cases.attributes import States
from dmxlite.cases.schema import (
    ContentType,
    ModelColumn,
    Scalar,
    Threshold,
    spell,
)
from dmxlite.cases.store import Coded
from dmxlite.catalog.objects import MiningModel
from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context, converted
from dmxlite.engine.binder.expressions import constant_value
from dmxlite.engine.query.states import require_among
from dmxlite.engine.statements.registry import is_session_object, statement
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes
from dmxlite.validation.outcomes import TargetColumn


@statement(
    nodes.SetThreshold,
    is_private=lambda node, snapshot: is_session_object(node.model, "MODEL", snapshot),
)
def _set_threshold(node: nodes.SetThreshold, context: Context) -> Outcome:
    model, probability = context.model(node.model), _probability(node, context)
    if node.state is None:
        if probability is not None:
            hint = "name it, as in SET THRESHOLD 0.3 FOR 'bad'"
            raise BindError("a threshold is for one state", span=node.probability.span, hint=hint)
        cleared = replace(model, columns=model.columns_without_thresholds)
        return Outcome(context.snapshot.putting(cleared), f"cleared the thresholds of {model}")
    target, state = _target_and_state(node, node.state, model, context)
    threshold = None if probability is None else Threshold(state, probability)
    changed = replace(target, threshold=threshold)
    model = replace(
        model, columns=tuple(changed if own is target else own for own in model.columns)
    )
    note_idle_thresholds(model, context.monitor)
    column = f"{bracket(target.name)} in {model}"
    status = (
        f"set the threshold of {column} to {spell(probability)} for {spell(state)!r}"
        if threshold
        else f"cleared the threshold of {column}"
    )
    return Outcome(context.snapshot.putting(model), status)


def note_idle_thresholds(model: MiningModel, monitor: Monitor) -> None:
    """Give a notice for each threshold that cannot change what the trained model predicts."""
    if model.trained is None:
        return
    attributes = model.trained.attributes
    for used in _discrete_targets(model):
        index = TargetColumn(used).find(attributes)[0]
        if used.threshold and not coded_threshold(used.threshold, attributes, index):
            monitor.notice(
                f"the threshold of {bracket(used.name)} has no effect: the model has not learnt "
                f"both {spell(used.threshold.state)!r} and another state",
                loss=None,
            )


def _probability(node: nodes.SetThreshold, context: Context) -> float | None:
    given = constant_value(node.probability, context)
    if given is None and isinstance(node.probability, nodes.Literal | nodes.Parameter):
        return None
    if given is None:
        hint = "to clear the threshold, write NULL"
        raise BindError("this query gives no threshold", span=node.probability.span, hint=hint)
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 <= given <= 1:
        raise BindError(
            "a threshold is a probability, from 0 to 1",
            span=node.probability.span,
            hint="write 30% as 0.3, or NULL to clear it",
        )
    return float(given)


def _discrete_targets(model: MiningModel) -> list[ModelColumn]:
    scalars = (own for own in model.columns if isinstance(own, ModelColumn) and own.is_target)
    targets = map(TargetColumn, scalars)
    return [own.column for own in targets if not (own.is_continuous or own.is_existence)]


def _target_and_state(
    node: nodes.SetThreshold,
    written: nodes.Literal | nodes.Parameter,
    model: MiningModel,
    context: Context,
) -> tuple[ModelColumn, Scalar]:
    """Find the one target that has the written state. Return it, and the state in its type."""
    if (given := context.value(written)) is None:
        raise BindError("Missing cannot have a threshold", span=written.span)
    found, errors = [], []
    for target in _candidates(node, model):
        try:
            state = converted(given, target.column.data_type, written.span)
            if (states := _known_states(target, model, context)) is not None:
                require_among(state, states, f"{bracket(target.name)} has no state", written.span)
        except BindError as error:
            errors.append(error)
        else:
            found.append((target, state))
    if not found:
        raise errors[0]
    if len(found) > 1:
        first, second = (bracket(target.name) for target, _ in found[:2])
        raise BindError(
            f"{spell(given)!r} may be a state of {first} or of {second}",
            span=written.span,
            hint=f"name the column: FOR {first} = {given!r}",
        )
    return found[0]


def _candidates(node: nodes.SetThreshold, model: MiningModel) -> list[ModelColumn]:
    """Return the target that the statement names, or else all that can have a threshold."""
    if not (targets := _discrete_targets(model)):
        raise BindError(
            f"{model} predicts no column that has states",
            span=node.model.span,
            hint="numbers, nested tables and MODEL_EXISTENCE_ONLY columns take no threshold",
        )
    if node.column is None:
        return targets
    if named := [target for target in targets if target.name.lower() == node.column.key]:
        return named
    raise BindError(
        f"{model} predicts no states of a column {node.column}",
        span=node.column.span,
        hint=did_you_mean(node.column.text, (target.name for target in targets)),
    )


def _known_states(
    target: ModelColumn, model: MiningModel, context: Context
) -> Sequence[Scalar] | None:
    """Return the states in the structure's cases, or else those learnt; None if any value does."""
    if target.column.content is ContentType.DISCRETIZED:
        return None
    store = context.snapshot.structure_of(model).store
    if store and isinstance(stored := store.columns[target.column.name], Coded):
        return stored.states
    coding = model.trained and TargetColumn(target).find(model.trained.attributes)[1].coding
    return coding.values if isinstance(coding, States) else None
