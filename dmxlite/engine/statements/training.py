"""Training mining models on their structure's cases, as INSERT and SELECT INTO do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.training import fit_model
from dmxlite.engine.binder.context import Context
from dmxlite.engine.query.filters import filter_masks
from dmxlite.engine.query.related import learn_relations
from dmxlite.engine.statements.thresholds import note_idle_thresholds
from dmxlite.engine.statements.versions import following, retired_versions
from dmxlite.errors import bracket, counted
from dmxlite.runtime.threads import run_cancellable


def train_models(
    models: Sequence[MiningModel], structure: Structure, context: Context
) -> tuple[list[MiningModel], list[str]]:
    """Train models of a loaded structure. Return them, and a few words on each for the status."""
    trained_models, report = [_trained(model, structure, context) for model in models], []
    for model in trained_models:
        assert model.trained is not None
        size = counted(model.trained.attributes.marginals.case_count, "case")
        version = f" as version {model.version}" if model.version > 1 else ""
        report.append(f"trained {bracket(model.name)} on {size}{version}")
    return trained_models, report


def _trained(model: MiningModel, structure: Structure, context: Context) -> MiningModel:
    store, masks = structure.store, filter_masks(model, structure, context)
    assert store is not None
    sample = masks.sample(model, store, store.training)
    context.monitor.progress(f"encoding cases for {bracket(model.name)}", 0)
    monitor = context.monitor.about(bracket(model.name))
    trained = run_cancellable(partial(fit_model, model, sample, store.training), monitor)
    relations = learn_relations(model, structure, store, masks, monitor)
    retrained = replace(model.with_training(trained), relations=relations)
    note_idle_thresholds(retrained, monitor)
    return following(retrained, retired_versions(model, context))
