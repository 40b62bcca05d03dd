"""Keeping a model's versions when it is retrained or replaced, and RESTORE VERSION."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dmxlite.cases.baselines import without_identifiers
from dmxlite.cases.schema import ModelColumn, spell
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.snapshots import Outcome, Snapshot, SupersededError
from dmxlite.engine.binder.context import Context
from dmxlite.engine.query.baselines import model_baselines
from dmxlite.engine.statements.registry import is_session_object, statement
from dmxlite.errors import OperationalError, bracket
from dmxlite.limits import MOST_VERSIONS
from dmxlite.syntax import nodes


@statement(
    nodes.Restore,
    is_private=lambda node, snapshot: is_session_object(node.model, "MODEL", snapshot),
)
def _restore(node: nodes.Restore, context: Context) -> Outcome:
    model, wanted = context.model(node.model), context.model_to_read(node.model)
    versions = model.versions if wanted is model else summarised(model, context).versions
    others = tuple(kept for kept in versions if kept.version != wanted.version)
    restored = replace(wanted, earlier=others)
    status = f"restored version {wanted.version} of {model}"
    return Outcome(context.snapshot.putting(restored), status)


def retired_versions(model: MiningModel, context: Context) -> tuple[MiningModel, ...]:
    """Return a model's versions as they are kept once its structure's cases are replaced."""

    def retired(kept: MiningModel) -> MiningModel:
        own = replace(kept, structure=model.structure)  # That may have been renamed since.
        return replace(summarised(own, context), is_outdated=True)

    return tuple(kept if kept.is_outdated else retired(kept) for kept in model.versions)


def summarised(model: MiningModel, context: Context) -> MiningModel:
    """Return a model with the baselines that drift needs when its cases are gone."""
    with unless_unreadable(f"the drift of {model} can no longer be measured", context):
        if model.trained and not model.baselines and (found := model_baselines(model, context)):
            return replace(model, baselines=without_identifiers(found))
    return model


def following(model: MiningModel, versions: Sequence[MiningModel]) -> MiningModel:
    """Give a new definition or training the versions that came before it, and the next number."""
    if not versions:
        return model
    kept = tuple(versions[: MOST_VERSIONS - bool(model.trained)])
    return replace(model, version=max(old.version for old in versions) + 1, earlier=kept)


def replacing_model(model: MiningModel, context: Context) -> MiningModel:
    """Give a new model the versions of the one that it replaces, if their columns are the same."""
    if old := context.snapshot.models.get(model.name.lower()):
        with unless_unreadable(f"the versions of {old} are not kept", context):
            if _takes_over(model, old, context):
                return following(model, retired_versions(old, context))
    return model


def replacing_structure(structure: Structure, context: Context) -> Structure:
    """Give a new structure the versions of the old one's models, if the columns are the same."""
    snapshot = context.snapshot
    if old := snapshot.structures.get(structure.name.lower()):
        with unless_unreadable(f"the versions of the models of {old} are not kept", context):
            if set(old.columns) == set(structure.columns):
                waiting = [
                    replace(kept, name=model.name, structure=structure.name)
                    for model in snapshot.models_of(old)
                    if old.is_session or not model.is_session
                    for kept in retired_versions(model, context)
                ]
                return replace(structure, earlier=(*waiting, *old.earlier))
            for model in snapshot.models_of(old):
                _note_lost_versions(model, context)
    return structure


def with_added(model: MiningModel, structure: Structure, context: Context) -> Snapshot:
    """Add a model to the catalog, with any versions that its structure has kept for it."""
    key = model.name.lower()
    waiting = [kept for kept in structure.earlier if kept.name.lower() == key]
    if not waiting or (model.is_session and not structure.is_session):
        return context.snapshot.putting(model)
    if _takes_over(model, waiting[0], context):
        model = following(model, waiting)
    left = tuple(kept for kept in structure.earlier if kept.name.lower() != key)
    return context.snapshot.putting(replace(structure, earlier=left), model)


@contextmanager
def unless_unreadable(consequence: str, context: Context) -> Iterator[None]:
    """Turn a failure to read saved data into a notice. What is damaged can still be replaced."""
    try:
        yield
    except SupersededError:
        raise
    except OperationalError as error:
        context.monitor.check()
        context.monitor.notice(f"{consequence}: {error.message}", loss=None)


def _takes_over(new: MiningModel, old: MiningModel, context: Context) -> bool:
    """Say whether a new model gets the old one's versions, and give notice of what it does not get.

    It gets them if their columns are the same, in any order.
    """
    for used in old.columns:
        if isinstance(used, ModelColumn) and used.threshold:
            context.monitor.notice(
                f"the threshold of {bracket(used.name)} is not kept: it was "
                f"{spell(used.threshold.probability)} for {spell(used.threshold.state)!r}",
                loss=None,
            )
    if not (is_same := set(new.columns) == set(old.columns_without_thresholds)):
        _note_lost_versions(old, context)
    return is_same


def _note_lost_versions(old: MiningModel, context: Context) -> None:
    """Give notice if more goes with a change of columns than the model that was to be replaced."""
    if old.earlier or old.is_outdated:
        text = f"the versions of {old} are not kept, since the columns are not the same"
        context.monitor.notice(text, loss=None)
