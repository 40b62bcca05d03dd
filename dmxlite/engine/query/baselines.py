"""Finding the baselines of a model or a structure, from its cases or from what was kept of them."""

from dmxlite.cases.baselines import Baseline, as_inputs, baselines_of
from dmxlite.cases.fitting import Sample
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import Context
from dmxlite.engine.query.filters import filter_masks


def model_baselines(model: MiningModel, context: Context) -> tuple[Baseline, ...]:
    """Summarise the cases that a model learns from. It is empty if nothing is left of them."""
    if model.baselines or model.is_outdated:
        return model.baselines
    structure = context.snapshot.structure_of(model)
    if (store := structure.store) is None:
        return ()
    sample = filter_masks(model, structure, context).sample(model, store, store.training)
    return baselines_of(model.columns, sample, context.monitor)


def structure_baselines(structure: Structure, context: Context) -> tuple[Baseline, ...]:
    """Summarise a structure's training cases. It is empty if nothing is left of them."""
    if (store := structure.store) is None:
        return structure.baselines
    sample = Sample(store.columns, store.training)
    return baselines_of(as_inputs(structure.columns), sample, context.monitor)
