"""Explaining a blend: its members' contributions, added up under the columns that they come from.

Trees give TreeSHAP's values. A network gives its integrated gradients from the average case, which
for one hidden layer have a closed form, and for a linear model are its terms.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from dmxlite.algorithms.automatic.derivations import sources_of
from dmxlite.algorithms.automatic.members import Member, NetworkMember, TreesMember
from dmxlite.algorithms.ensembles.explain import TreeShares
from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.common.arrays import Floats, owners_of

if TYPE_CHECKING:
    from dmxlite.algorithms.automatic.model import Blend

_CELLS_AT_ONCE = 2**20


class BlendShares:
    """Shares a weighted sum of a blend's scores among its sources."""

    def __init__(self, blend: "Blend") -> None:
        self._blend = blend
        self._rows = blend.sources.searchsorted(sources_of(blend.derivations))
        self._explainers = {member: _explaining(member) for member in blend.members}

    def explain(self, block: Block, contrast: Floats) -> Explanation:
        """Explain `scores @ contrast`.

        The baseline is that of known groups. What a new group's differs by is put down to the gate.
        """
        blend = self._blend
        contributions = np.zeros((len(blend.sources), len(block)))
        baseline = None
        for is_new, cases, derived in blend.sides(block):
            own, contributions[:, cases] = self._of_side(is_new, derived, contrast)
            if baseline is None:
                one = take_cases(derived, np.arange(1))
                baseline = self._of_side(False, one, contrast).baseline if is_new else own
            if is_new:
                contributions[blend.sources.tolist().index(blend.gate), cases] += own - baseline
        return Explanation(baseline or 0.0, contributions)

    def _of_side(self, is_new: bool, derived: Block, contrast: Floats) -> Explanation:
        baseline = guess = float(self._blend.output.baseline @ contrast)
        contributions = np.zeros((len(self._blend.sources), len(derived)))
        for weight, member in self._blend.members_for(is_new):
            own = self._explainers[member](derived, contrast)
            baseline += weight * (own.baseline - guess)
            np.add.at(contributions, self._rows[member.inputs_read], weight * own.contributions)
        return Explanation(baseline, contributions)


class BlendExplainer(ExactExplainer):
    """Explains one blend, in log odds or in its target's units."""

    def __init__(self, model: Predictor, blend: "Blend") -> None:
        super().__init__(model, blend.target, blend.classes if len(blend.classes) else None)
        self._blend, self._shares = blend, BlendShares(blend)

    @property
    def work(self) -> int:
        trees = (member for member in self._blend.members if isinstance(member, TreesMember))
        return len(self._blend.derived) + sum(len(member.ensemble.splits) for member in trees)

    def _explain(self, block: Block, state: int) -> Explanation:
        output = self._blend.output
        if not isinstance(output, NumberOutput):
            return self._shares.explain(block, self._contrast(state)[-output.width :])
        return _through(output.estimates, self._shares.explain(block, np.ones(1)))


def _explaining(member: Member) -> Callable[[Block, Floats], Explanation]:
    if isinstance(member, NetworkMember):
        return partial(_of_network, member)
    assert isinstance(member, TreesMember)
    shares = TreeShares(member.ensemble)
    if member.log_shift is None:
        return shares.explain
    return lambda *asked: _through(
        lambda sums: member.from_sums(sums)[:, 0], shares.explain(*asked)
    )


def _through(function: Callable[[Floats], Floats], explanation: Explanation) -> Explanation:
    """Explain a rising function of what is explained: all contributions grow in proportion.

    The function takes [case, 1] and returns [case].
    """
    totals = explanation.contributions.sum(axis=0)
    totals = np.where(np.abs(totals) < 1e-9, 1e-9, totals)
    start, *ends = function(explanation.baseline + np.append(0, totals)[:, None]).tolist()
    return Explanation(start, explanation.contributions * ((np.array(ends) - start) / totals))


def _of_network(member: NetworkMember, derived: Block, contrast: Floats) -> Explanation:
    features, network = member.features(derived.attributes), member.network
    first, second = network.first_layer, network.second_layer
    usual = np.einsum("f,fn->n", features.means, first)
    outgoing = contrast if second is None else np.einsum("s,sn->n", contrast, second)
    baseline = outgoing @ (usual if second is None else np.append(np.tanh(usual), 1))
    rows = member.inputs.searchsorted(features.owners)
    by_input = csr_array(
        (np.ones(len(rows)), (rows, np.arange(len(rows)) + 1)),
        shape=(len(member.inputs), len(first)),
    )
    contributions = np.empty((len(member.inputs), len(derived)))
    step = max(1, _CELLS_AT_ONCE // max(first.shape))
    for start in range(0, len(derived), step):
        some = features.rows(derived, start, min(start + step, len(derived)))
        offsets, held, values = some
        gaps = np.tile(-features.means, (len(offsets) - 1, 1))
        gaps[owners_of(offsets), held[: offsets[-1]]] += values[: offsets[-1]]
        if second is None:
            slopes = np.einsum("fs,s->f", first, contrast)
        else:
            mean_slopes = _mean_slopes(usual, some.times(first)) * outgoing[:-1]
            slopes = np.einsum("cn,fn->cf", mean_slopes, first)
        contributions[:, start : start + step] = by_input @ (gaps * slopes).T
    return Explanation(float(baseline), contributions)


def _mean_slopes(starts: Floats, ends: Floats) -> Floats:
    """Return the mean slope of tanh from each node's start to each case's end."""
    is_near = np.abs(ends - starts) < 1e-7
    rises = (np.tanh(ends) - np.tanh(starts)) / np.where(is_near, 1, ends - starts)
    return np.asarray(np.where(is_near, 1 - np.tanh(starts) ** 2, rises))
