"""INSERT: loading a structure and training its models, on the side of the published catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import time

from dmxlite.cases.loading import load_store
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel, Origin, Structure
from dmxlite.catalog.training import fit_model
from dmxlite.catalog.versions import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.query.filters import filter_masks
from dmxlite.engine.query.related import learn_relations
from dmxlite.errors import bracket, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import run_cancellable
from dmxlite.sources.rows import Rows


@dataclass(frozen=True)
class Load:
    rows: Rows
    origin: Origin


@dataclass(frozen=True)
class Training:
    """With no `load`, the models train on the structure's cache."""

    context: Context
    structure: Structure
    models: Sequence[MiningModel]
    load: Load | None

    def __call__(self, monitor: Monitor) -> Outcome:
        structure, report = self.structure, []
        if self.load:
            structure = self._loaded(self.load, monitor)
        store = structure.store
        assert store is not None
        if self.load:
            held_out = f" ({store.training.start:,} held out)" if store.training.start else ""
            report.append(f"loaded {counted(len(store.everything), 'case')}{held_out}")
        trained = [self._trained(model, structure, store, monitor) for model in self.models]
        for model in trained:
            assert model.trained is not None
            size = counted(model.trained.attributes.marginals.case_count, "case")
            report.append(f"trained {bracket(model.name)} on {size}")
        status = "; ".join(report) or f"every model of {structure} is trained already"
        loaded = len(store.everything) if self.load else 0
        return Outcome(self.context.snapshot.putting(structure, *trained), status, loaded)

    def _loaded(self, load: Load, monitor: Monitor) -> Structure:
        structure = self.structure
        monitor.progress("reading cases", 0)
        for column in structure.columns:
            if column.name not in load.origin.feeds:
                monitor.notice(f"{bracket(column.name)} is not listed, so every case lacks it")
        batches = load.rows.batches(monitor)
        store = load_store(
            structure.columns, load.origin.feeds, batches, structure.holdout, monitor
        )
        return replace(structure, store=store, origin=load.origin, processed=time())

    def _trained(
        self, model: MiningModel, structure: Structure, store: CaseStore, monitor: Monitor
    ) -> MiningModel:
        masks = filter_masks(model, structure, self.context)
        sample = masks.sample(model, store, store.training)
        monitor.progress(f"encoding cases for {bracket(model.name)}", 0)
        monitor = monitor.about(bracket(model.name))
        trained = run_cancellable(partial(fit_model, model, sample, store.training), monitor)
        relations = learn_relations(model, structure, store, masks, monitor)
        return replace(model.with_training(trained), relations=relations)
