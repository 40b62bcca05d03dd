"""DELETE, which clears what was learnt or loaded; DROP, which removes the object; and RENAME."""

from collections.abc import Mapping
from dataclasses import replace

from dmxlite.cases.baselines import without_identifiers
from dmxlite.catalog.objects import CatalogObject, MiningModel
from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.query.baselines import structure_baselines
from dmxlite.engine.statements.create import name_in_use
from dmxlite.engine.statements.registry import names_session_object, statement
from dmxlite.engine.statements.versions import summarised, unless_unreadable
from dmxlite.engine.statements.written_rows import without_cases
from dmxlite.errors import BindError, did_you_mean
from dmxlite.syntax import nodes


@statement(nodes.Delete, is_private=names_session_object)
def _delete(node: nodes.Delete, context: Context) -> Outcome:
    snapshot, target = context.snapshot, context.model_or_structure(node.name, node.kind)
    allowed = ("CONTENT",) if isinstance(target, MiningModel) else ("CONTENT", "CASES")
    if node.suffix and node.suffix.text.upper() not in allowed:
        raise BindError(
            f"{target} has no {node.suffix} to delete",
            span=node.suffix.span,
            hint=did_you_mean(node.suffix.text, allowed),
        )
    if isinstance(target, MiningModel):
        return Outcome(snapshot.putting(target.with_training(None)), f"cleared {target}")
    cleared = without_cases(target)
    if node.suffix and node.suffix.key == "cases":
        with unless_unreadable(f"the drift of {target} can no longer be measured", context):
            baselines = without_identifiers(structure_baselines(target, context))
            cleared = replace(cleared, baselines=baselines)
        models = [summarised(model, context) for model in snapshot.models_of(target)]
        return Outcome(snapshot.putting(cleared, *models), f"cleared the cases of {target}")
    snapshot = snapshot.putting(replace(cleared, registered=(), baselines=(), earlier=()))
    untrained = [model.with_training(None) for model in snapshot.models_of(target)]
    return Outcome(snapshot.putting(*untrained), f"cleared {target} and its models")


@statement(nodes.Drop, is_private=names_session_object)
def _drop(node: nodes.Drop, context: Context) -> Outcome:
    snapshot, name = context.snapshot, node.name
    kinds: dict[str, Mapping[str, CatalogObject]] = {
        "MODEL": snapshot.models,
        "STRUCTURE": snapshot.structures,
        "SOURCE": snapshot.sources,
    }
    kind = "data source" if node.kind == "SOURCE" else node.kind.lower()
    if name.key not in kinds[node.kind] and node.if_exists:
        return Outcome(snapshot, f"there was no {kind} {name} to drop")
    found = context.find(name, kinds[node.kind], kind)
    return Outcome(snapshot.dropping(found), f"dropped {kind} {name}")


@statement(nodes.Rename, is_private=names_session_object)
def _rename(node: nodes.Rename, context: Context) -> Outcome:
    snapshot, name = context.snapshot, node.new_name
    old = context.model_or_structure(node.name, node.kind)
    taken = snapshot.models if isinstance(old, MiningModel) else snapshot.structures
    if name.key in taken and name.key != node.name.key:
        raise name_in_use(name, node.kind)
    models = [] if isinstance(old, MiningModel) else snapshot.models_of(old)
    moved = [replace(each, structure=name.text) for each in models]
    renamed = snapshot.dropping(old).putting(replace(old, name=name.text), *moved)
    return Outcome(renamed, f"renamed {old} to {name}")
