"""SELECT INTO, which gives a model's columns to another algorithm, and RENAME."""

from collections.abc import Callable
from dataclasses import replace

from dmxlite.binding.context import Context, cached_cases
from dmxlite.binding.definitions import checked_model
from dmxlite.binding.filters import bind_case_filter
from dmxlite.catalog.catalog import Outcome
from dmxlite.catalog.objects import MiningModel
from dmxlite.errors import BindError
from dmxlite.execution.training import Training
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes


def select_into(node: nodes.SelectInto, context: Context) -> Callable[[Monitor], Outcome]:
    original = context.model(node.original)
    structure = context.snapshot.structure_of(original)
    if node.name.key in context.snapshot.models:
        raise _name_in_use(node.name, "MODEL")
    spans = [node.using.span] * len(original.columns)
    model = checked_model(node, original.columns, spans, structure, context)
    model = replace(model, row_filters=original.row_filters, case_filter=original.case_filter)
    model = replace(model, is_session=original.is_session)
    if node.filter:
        model = replace(model, case_filter=bind_case_filter(node.filter, model, structure, context))
    if original.trained is None:
        return lambda _: Outcome(context.snapshot.putting(model), f"added {model} to {structure}")
    cached_cases(structure, node.original.span)
    return Training(context.snapshot, structure, [model], load=None)


def rename(node: nodes.Rename, context: Context) -> Outcome:
    snapshot, name = context.snapshot, node.new_name
    old = context.model_or_structure(node.name, node.kind)
    taken = snapshot.models if isinstance(old, MiningModel) else snapshot.structures
    if name.key in taken and name.key != node.name.key:
        raise _name_in_use(name, node.kind)
    models = [] if isinstance(old, MiningModel) else snapshot.models_of(old)
    moved = [replace(each, structure=name.text) for each in models]
    renamed = snapshot.dropping(old).putting(replace(old, name=name.text), *moved)
    return Outcome(renamed, f"renamed {old} to {name}")


def _name_in_use(name: nodes.Name, kind: str) -> BindError:
    hint = f"choose another name, or DROP MINING {kind} {name}"
    return BindError(f"{name} exists already", span=name.span, hint=hint)
