"""What training either ensemble shares: bin the inputs once, then grow trees for each target."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from dmxlite.algorithms.ensembles.bins import Binned, Bins
from dmxlite.algorithms.ensembles.declaration import EnsembleParameters
from dmxlite.algorithms.ensembles.model import Ensemble, EnsembleModel
from dmxlite.algorithms.selection import select_attributes
from dmxlite.algorithms.tasks import Task, learn_each, require_room
from dmxlite.cases.blocks import Cases
from dmxlite.runtime.monitor import Monitor

_Parameters = TypeVar("_Parameters", bound=EnsembleParameters)


def train(
    cases: Cases,
    parameters: _Parameters,
    grow: Callable[[Task, Bins, Binned, _Parameters, Monitor], Ensemble | None],
    monitor: Monitor,
) -> EnsembleModel:
    attributes = cases.attributes
    selected = select_attributes(cases, parameters, monitor)
    require_room(len(cases), len(selected.inputs))
    bins = Bins.of(cases, selected.inputs)
    read = cases.map(lambda block: (block, bins.apply(block)), monitor, "binning the inputs")
    blocks, parts = zip(*read, strict=True)
    binned = np.concatenate(parts, axis=1)

    def learn(task: Task, monitor: Monitor) -> Ensemble | None:
        positions = bins.inputs.searchsorted(task.inputs)
        own_bins, own = bins.keeping(positions), binned[positions].compress(task.known, axis=1)
        if len(task.classes):
            return grow(task, own_bins, own, parameters, monitor)
        # scikit-learn's gradients have single precision, and its tolerances are absolute.
        centre = attributes.marginals.means[task.target]
        spread = attributes.marginals.variances[task.target] ** 0.5
        task = replace(task, answers=(task.answers - centre) / spread)
        ensemble = grow(task, own_bins, own, parameters, monitor)
        return _rescaled(ensemble, centre, spread) if ensemble else None

    def learn_or_say(task: Task, monitor: Monitor) -> Ensemble | None:
        if not (ensemble := learn(task, monitor)) and task.target < attributes.dense_count:
            monitor.notice(
                f"{task.name} left to the overall distribution: no input could split its cases; "
                "lower MINIMUM_SUPPORT, or add cases or inputs"
            )
        return ensemble

    return EnsembleModel(
        attributes, learn_each(blocks, selected, learn_or_say, monitor, stops_soon=True)
    )


def _rescaled(ensemble: Ensemble, centre: float, spread: float) -> Ensemble:
    return replace(
        ensemble,
        variance=float(ensemble.variance * spread**2),
        centre=float(centre + spread * ensemble.centre),
        baseline=centre + spread * ensemble.baseline,
        values=spread * ensemble.values,
    )
