"""DELETE, which clears what was learnt or loaded, and DROP, which removes the object."""

from collections.abc import Mapping
from dataclasses import replace

from dmxlite.binding.context import Context
from dmxlite.catalog.catalog import Outcome
from dmxlite.catalog.objects import MiningModel
from dmxlite.catalog.snapshot import CatalogObject
from dmxlite.errors import BindError, did_you_mean
from dmxlite.syntax import nodes


def delete(node: nodes.Delete, context: Context) -> Outcome:
    snapshot, target = context.snapshot, context.model_or_structure(node.name, node.kind)
    allowed = ("CONTENT",) if isinstance(target, MiningModel) else ("CONTENT", "CASES")
    if node.suffix and node.suffix.text.upper() not in allowed:
        raise BindError(
            f"{target} has no {node.suffix} to delete",
            span=node.suffix.span,
            hint=did_you_mean(node.suffix.text, allowed),
        )
    if isinstance(target, MiningModel):
        return Outcome(snapshot.putting(target.holding(None)), f"cleared {target}")
    snapshot = snapshot.putting(replace(target, store=None))
    if node.suffix and node.suffix.key == "cases":
        return Outcome(snapshot, f"cleared the cases of {target}")
    snapshot = snapshot.putting(replace(target, store=None, registered=()))
    untrained = [model.holding(None) for model in snapshot.models_of(target)]
    return Outcome(snapshot.putting(*untrained), f"cleared {target} and its models")


def drop(node: nodes.Drop, context: Context) -> Outcome:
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
