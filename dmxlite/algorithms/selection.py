"""Feature selection: which attributes a model uses when there are more than its limits allow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.parameters import Parameters, Whole, parameter
from dmxlite.algorithms.scores import ScoreMethod, entropy_terms, input_gains
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of, select_lists
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_QUANTILE_BINS = 10
# Inputs are judged on this many targets at most, and on this many states of each.
_MOST_SCORED_TARGETS = 255
_MOST_CLASSES = 32
_CELLS_PER_PASS = 2**21
_STAGE = "selecting attributes"


@dataclass(frozen=True, kw_only=True)
class InputLimit(Parameters):
    """The parameter MAXIMUM_INPUT_ATTRIBUTES, for an algorithm that needs no target."""

    maximum_input_attributes: int = parameter(
        default=255,
        allowed=Whole(),
        doc="Most inputs to use; beyond it, the most informative are kept. 0 is no limit.",
    )


@dataclass(frozen=True, kw_only=True)
class AttributeLimits(InputLimit):
    """The limits on both inputs and targets, for an algorithm that learns its targets."""

    maximum_output_attributes: int = parameter(
        default=255,
        allowed=Whole(),
        doc="Most targets to model; the others are predicted from their overall distribution. "
        "0 is no limit.",
    )


@dataclass(frozen=True, eq=False)
class Selected:
    """The attributes that a model is to use, as their numbers, rising."""

    inputs: Indices
    targets: Indices


def select_attributes(
    cases: Cases, limits: InputLimit, monitor: Monitor, required: Sequence[int] = ()
) -> Selected:
    """Keep the targets of most entropy, and the inputs of most BDeu gain on any of them.

    With only an `InputLimit`, all targets stay and inputs go by entropy. `required` inputs always
    stay. Within the limits no case is read.
    """
    attributes = cases.attributes
    inputs, targets = np.flatnonzero(attributes.is_input), np.flatnonzero(attributes.is_target)
    supervised = isinstance(limits, AttributeLimits)
    most_inputs = limits.maximum_input_attributes or len(inputs)
    most_targets = limits.maximum_output_attributes if isinstance(limits, AttributeLimits) else 0
    most_targets = most_targets or len(targets)
    if len(inputs) <= most_inputs and len(targets) <= most_targets:
        return Selected(inputs, targets)

    states = _AllStates.of(cases)
    counts = states.count(cases, monitor)
    entropies = np.add.reduceat(entropy_terms(counts, len(cases)), states.offsets[:-1])
    kept_targets = _best(targets, entropies, most_targets)
    merits = entropies
    if supervised and len(inputs) > most_inputs:
        scored_targets = _best(kept_targets, entropies, _MOST_SCORED_TARGETS)
        merits = _best_gains(cases, states, counts, scored_targets, monitor)
    merits[list(required)] = np.inf
    kept_inputs = _best(inputs, merits, max(most_inputs, len(required)))

    text = "left out by feature selection, past MAXIMUM_INPUT_ATTRIBUTES"
    monitor.count(len(inputs) - len(kept_inputs), "input attribute", text, loss=None)
    text = "left to the overall distribution by feature selection, past MAXIMUM_OUTPUT_ATTRIBUTES"
    monitor.count(len(targets) - len(kept_targets), "output attribute", text, loss=None)
    return Selected(kept_inputs, kept_targets)


def _best(candidates: Indices, merits: Floats, count: int) -> Indices:
    return np.sort(candidates[np.argsort(-merits[candidates], kind="stable")[:count]])


class _CaseStates(NamedTuple):
    """The states that some cases hold."""

    dense: Indices  # [case-level attribute, case]
    offsets: Indices  # Of each case's nested states, which are never Missing.
    nested: Indices
    weights: Floats | None

    def weights_of(self, cases: Indices, offsets: Indices) -> Floats | None:
        """Return a weight for each dense state of these cases, and then for each nested one."""
        if self.weights is None:
            return None
        own = self.weights[cases]
        return np.append(np.tile(own, len(self.dense)), own.repeat(np.diff(offsets)))


@dataclass(frozen=True, eq=False)
class _AllStates:
    """One numbering of all attributes' states, in which a continuous one has quantile bins."""

    attributes: Attributes
    offsets: Indices
    cuts: Floats  # [cut, attribute]

    @staticmethod
    def of(cases: Cases) -> "_AllStates":
        attributes = cases.attributes
        block = cases[cases.chunks()[0]].block()
        continuous = attributes.is_continuous[block.items]
        items, values = block.items[continuous], block.values[continuous]
        dense = np.sort(block.numbers)
        present = ~np.isnan(dense)
        rising = np.concatenate([dense[present], values[np.lexsort((values, items))], [0]])
        sizes = np.bincount(items, minlength=len(attributes))
        sizes[len(block.codes) : attributes.dense_count] = present.sum(axis=1)
        ranks = np.arange(1, _QUANTILE_BINS)[:, None] * sizes // _QUANTILE_BINS
        counts = np.where(attributes.is_continuous, _QUANTILE_BINS + 1, attributes.state_counts)
        return _AllStates(attributes, offsets_of(counts), rising[offsets_of(sizes)[:-1] + ranks])

    def held(self, block: Block) -> _CaseStates:
        first, stop = len(block.codes), self.attributes.dense_count
        bins = _bins(block.numbers, self.cuts[:, first:stop, None])
        dense = np.concatenate([block.codes, bins], dtype=np.int64)
        dense += self.offsets[:stop, None]
        continuous = self.attributes.is_continuous[block.items]
        states, owners = block.values.copy(), block.items[continuous]
        states[continuous] = _bins(states[continuous], (cuts[owners] for cuts in self.cuts))
        nested = self.offsets[block.items] + states.astype(np.int64)
        return _CaseStates(dense, block.offsets, nested, block.weights)

    def count(self, cases: Cases, monitor: Monitor) -> Floats:
        """Count the cases in every state."""
        marginals = self.attributes.marginals
        if len(cases) == marginals.case_count and not self.attributes.is_continuous.any():
            return marginals.counts
        counts = np.zeros(self.offsets[-1])
        for held in cases.map(self.held, monitor, _STAGE):
            weights = held.weights_of(np.arange(held.dense.shape[1]), held.offsets)
            counts += np.bincount(np.append(held.dense, held.nested), weights, len(counts))
        return self.with_missing(counts, len(cases))

    def with_missing(self, counts: Floats, totals: Floats | int) -> Floats:
        """Give each attribute's Missing the cases that its other states leave, in place."""
        counts[self.offsets[:-1]] += totals - np.add.reduceat(counts, self.offsets[:-1])
        return counts


def _bins(numbers: Floats, cuts: Iterable[Floats]) -> NDArray[np.uint8]:
    """Return each number's quantile bin, counting from 1, and 0 for NaN."""
    halves = (numbers == numbers).view(np.uint8) * 2
    # Counting a tie as half gives a value that fills several quantiles a bin of its own.
    for cut in cuts:
        halves += (numbers > cut).view(np.uint8)
        halves += (numbers >= cut).view(np.uint8)
    return np.asarray(halves // 2)


@dataclass(frozen=True, eq=False)
class _TargetClasses:
    """A target that inputs are scored on. Its states form classes, the commonest being class 0."""

    target: int
    first_state: int
    classes: Indices  # Per state.
    totals: Floats  # Per class.

    @staticmethod
    def of(target: int, states: _AllStates, counts: Floats) -> "_TargetClasses":
        first, stop = states.offsets[target : target + 2]
        own = counts[first:stop]
        ranks = np.argsort(np.argsort(-own, kind="stable"))
        classes = np.minimum(ranks, min(_MOST_CLASSES, int(np.count_nonzero(own))) - 1)
        return _TargetClasses(
            target, int(first), classes, np.bincount(classes, own).astype(np.float64)
        )

    def tally(self, held: _CaseStates, state_count: int) -> Indices:
        """Count cases per [state, class].

        Class 0 is skipped: for a nested item it is nearly all.
        """
        classes, width = self._classes_of(held), len(self.totals)
        rows = np.flatnonzero(classes)
        dense = held.dense.take(rows, axis=1) * width + classes[rows]
        chosen, entries = select_lists(held.offsets, rows)
        nested = held.nested[entries] * width + classes[rows].repeat(np.diff(chosen))
        weights = held.weights_of(rows, chosen)
        return np.bincount(np.append(dense, nested), weights, state_count * width)

    def _classes_of(self, held: _CaseStates) -> Indices:
        first, states = self.first_state, held.nested
        if self.target < len(held.dense):
            return np.asarray(self.classes.take(held.dense[self.target] - first))
        own: Mask = (states >= first) & (states < first + len(self.classes))
        entries = np.flatnonzero(own)
        classes = np.full(len(held.offsets) - 1, self.classes[0])
        owners = np.searchsorted(held.offsets, entries, side="right") - 1
        classes[owners] = self.classes[states[entries] - first]
        return classes


def _best_gains(
    cases: Cases, states: _AllStates, counts: Floats, targets: Indices, monitor: Monitor
) -> Floats:
    """Return each attribute's highest BDeu gain on any of these targets."""

    def tally(group: list[_TargetClasses], block: Block) -> list[Indices]:
        held = states.held(block)
        return [scored.tally(held, len(counts)) for scored in group]

    def gains(tallied: tuple[_TargetClasses, Floats]) -> Floats:
        scored, cells = tallied
        table = states.with_missing(cells.reshape(len(counts), -1), scored.totals)
        table[:, 0] = counts - table[:, 1:].sum(axis=1)
        all_gains = input_gains(table, states.offsets, ScoreMethod.BDEU)
        return np.where(cases.attributes.inputs_for(scored.target), all_gains, -np.inf)

    best = np.full(len(cases.attributes), -np.inf)
    for group in _passes(
        [_TargetClasses.of(target, states, counts) for target in targets], len(counts)
    ):
        tables = [np.zeros(len(counts) * len(scored.totals)) for scored in group]
        for tallies in cases.map(partial(tally, group), monitor, _STAGE):
            for table, cells in zip(tables, tallies, strict=True):
                table += cells
        for of_target in ordered_map(gains, zip(group, tables, strict=True)):
            np.maximum(best, of_target, out=best)
    return best


def _passes(targets: list[_TargetClasses], state_count: int) -> Iterator[list[_TargetClasses]]:
    """Group the targets so that one pass can hold a group's tables. Constant ones are dropped."""
    targets = [target for target in targets if len(target.totals) > 1]
    widest = max((len(target.totals) for target in targets), default=1)
    step = max(1, _CELLS_PER_PASS // (widest * state_count))
    return (targets[start : start + step] for start in range(0, len(targets), step))
