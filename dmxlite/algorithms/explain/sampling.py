"""Sampled Shapley values, for any model that predicts.

A walk starts at a reference case and takes on the case's inputs one by one. Each input is credited
with the change that it makes, so every walk, and so their mean, adds up exactly. The references are
synthetic, drawn from the model's own marginals: they need no stored cases and are the same for all.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.explain.explainer import Explainer, Explanation
from dmxlite.cases.attributes import Attributes, Numbers
from dmxlite.cases.blocks import Block, block_of, values_of
from dmxlite.common.arrays import Floats, Indices

if TYPE_CHECKING:
    from dmxlite.algorithms.model import Predictor

# Each is walked from twice, in opposite orders, which is exact for any two inputs that interact.
_REFERENCES = 32
_CELLS_AT_ONCE = 2**19
# A change below this share of the prediction is rounding, which may vary with the block's size.
_ROUNDING = 1e-13


class SamplingExplainer(Explainer):
    """Explains any predictor, by walks from a fixed set of reference cases."""

    def __init__(self, model: "Predictor", target: int) -> None:
        super().__init__(model, target)
        attributes, random = model.attributes, np.random.default_rng(0)
        self._read = read = self.inputs
        self._references = _references(attributes, read, random).repeat(2, axis=1)
        orders = np.argsort(random.random((_REFERENCES, len(read))), axis=1)
        self._orders = np.stack([orders, orders[:, ::-1]], axis=1).reshape(2 * _REFERENCES, -1)
        self._places = np.argsort(self._orders, axis=1).T  # [input, walk]
        if attributes.sequence and attributes.sequence.field.is_input:
            self.inputs = np.append(read, len(attributes))

    @property
    def work(self) -> int:
        return 4 * self._orders.size

    def explain(self, block: Block, state: int) -> Explanation:
        """Average the walks.

        An input that the query does not map is Missing in the references too.
        """
        values, read = values_of(block, self._read), self._read
        references = np.where(block.supplied[read, None], self._references, values[:, :1])
        starts = self._predicted(block_of(block, read, references), state)
        contributions = np.zeros((len(self.inputs), len(block)))
        step = max(1, _CELLS_AT_ONCE // max(1, self._orders.size))
        for first in range(0, len(block), step):
            part = values[:, first : first + step]
            walked = self._walk(block, state, part, references, starts)
            contributions[: len(read), first : first + step] = walked
        if len(self.inputs) > len(read):  # No sequence is typical, so it always comes last.
            without = self._predicted(replace(block, sequences=None), state)
            contributions[-1] = _changes(without, self._predicted(block, state))
        return Explanation(float(starts.mean()), contributions)

    def _walk(
        self, block: Block, state: int, values: Floats, references: Floats, starts: Floats
    ) -> Floats:
        """Return each input's mean credit over the walks, as [input, case].

        A step is taken only where the case and the reference differ.
        """
        input_count, case_count = values.shape
        ours = values.T[:, self._orders]  # [case, walk, place]
        theirs = np.take_along_axis(references.T, self._orders, axis=1)
        cases, walks, places = np.nonzero((ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs)))
        after = np.empty(len(cases))
        width = input_count + int(block.attributes.state_counts[self.target])
        size = max(1, _CELLS_AT_ONCE // max(width, block.attributes.dense_count))
        for first in range(0, len(cases), size):
            steps = slice(first, first + size)
            is_taken = self._places.take(walks[steps], axis=1) <= places[steps]
            mixed = references.take(walks[steps], axis=1)
            np.copyto(mixed, values.take(cases[steps], axis=1), where=is_taken)
            after[steps] = self._predicted(block_of(block, self._read, mixed), state)
        is_first = np.diff(cases * len(starts) + walks, prepend=-1) > 0
        changes = _changes(np.where(is_first, starts[walks], np.roll(after, 1)), after)
        cells = self._orders[walks, places] * case_count + cases
        sums = np.bincount(cells, changes, input_count * case_count)
        return sums.reshape(input_count, case_count) / len(starts)


def _changes(before: Floats, after: Floats) -> Floats:
    changes = after - before
    return np.where(np.abs(changes) <= _ROUNDING * np.abs(after), 0, changes)


def _references(attributes: Attributes, inputs: Indices, random: np.random.Generator) -> Floats:
    """Make [input, reference]: each input's evenly spaced quantiles, in its group's own order."""
    groups, positions = np.unique(attributes.groups[inputs], return_inverse=True)
    orders = np.argsort(random.random((len(groups), _REFERENCES)), axis=1)
    references = np.empty((len(inputs), _REFERENCES))
    for row, index in enumerate(inputs.tolist()):
        references[row] = _quantiles(attributes, index)[orders[positions[row]]]
    return references


def _quantiles(attributes: Attributes, index: int) -> Floats:
    """Return an attribute's evenly spaced quantiles, Missing first.

    A number is taken to be normal, within the extremes that training saw.
    """
    marginals, coding = attributes.marginals, attributes[index].field.coding
    ranks = (np.arange(_REFERENCES) + 0.5) / _REFERENCES * marginals.case_count
    states = attributes.counts_of(index).cumsum().searchsorted(ranks)
    if not isinstance(coding, Numbers):
        return states.astype(np.float64)
    count = int(np.count_nonzero(states))
    scores = np.array([NormalDist().inv_cdf((at + 0.5) / count) for at in range(count)])
    numbers = marginals.means[index] + np.sqrt(marginals.variances[index]) * scores
    missing = np.full(_REFERENCES - count, np.nan)
    return np.concatenate([missing, numbers.clip(coding.low, coding.high)])
