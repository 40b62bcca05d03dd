"""What a node's shares of the target's states say about its children's.

Most real effects are modest, so children tend to resemble their parent. Both uses of that here
take the parent's shares as the centre of a Dirichlet prior: to score a split a second time, and to
smooth the children's probabilities.
"""

import math

import numpy as np

from dmxlite.algorithms.predictions import ROOT_PRIOR, leaf_probabilities
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import lean_kernel

# The second score's prior is worth so many cases, over the node's Gini impurity: 12 for two even
# states, and more where one state is rare, so that it is not expected to jump.
_SCORING_CASES = 6.0
# Smoothing tries priors of 1/16, 1/8, ... 256 cases.
_LEAST_PRIOR, _PRIOR_COUNT = 1 / 16, 13
# A split was chosen because its children differ, so they differ less than they seem to.
_SELECTION_FACTOR = 6.0
# This much of a smoothing prior is spread evenly, so that no state becomes unthinkable.
_EVEN_SHARE = 0.02
# A split is strong if a prior of no more cases than this explains its children best.
_STRONG_PRIOR = 4.0


def smoothed_shares(counts: Floats, child_offsets: Indices, has_blanks: bool) -> Floats:
    """Return each node's probabilities, as [node, state], given its counts.

    The root's are as SSAS has them, and so are its children's if the first split is strong. If the
    target `has_blanks`, they are smoothed apart, and have no say in the other states' odds.
    """
    if not has_blanks or not counts[0, 1:].any():
        shares, first_prior = _inherited(counts, child_offsets)
    else:
        presence = np.column_stack([counts[:, 0], counts[:, 1:].sum(axis=1)])
        blank = _inherited(presence, child_offsets)[0][:, :1]
        known, first_prior = _inherited(counts[:, 1:], child_offsets)
        shares = np.hstack([blank, (1 - blank) * known])
    seen, stop = counts[0] > 0, child_offsets[1]
    shares[0] = leaf_probabilities(counts[0], seen)
    if first_prior <= _STRONG_PRIOR:
        shares[1:stop] = leaf_probabilities(counts[1:stop], seen, ROOT_PRIOR / (stop - 1))
    return shares


def _inherited(counts: Floats, child_offsets: Indices) -> tuple[Floats, float]:
    """The smoothed shares, and the likely size of the first split's prior."""
    shares, seen = np.empty(counts.shape), counts[0] > 0
    shares[0] = (counts[0] + seen) / (counts[0] + seen).sum()
    even, centre, priors = seen / seen.sum(), np.empty(len(seen)), np.full(len(counts), np.inf)
    _inherit(np.ascontiguousarray(counts), child_offsets, even, centre, priors, shares)
    return shares, float(priors[0])


@lean_kernel
def _inherit(
    counts: Floats,
    child_offsets: Indices,
    even: Floats,
    centre: Floats,
    priors: Floats,
    shares: Floats,
) -> None:
    """Smooth each node's children towards the node's own shares, from the root down."""
    for node in range(len(counts)):
        first, stop = child_offsets[node], child_offsets[node + 1]
        if first == stop:
            continue
        for state in range(len(centre)):
            centre[state] = shares[node, state] + _EVEN_SHARE * (even[state] - shares[node, state])
        priors[node] = _likely_prior(counts[first:stop], centre)
        prior = _SELECTION_FACTOR * priors[node]
        for child in range(first, stop):
            total = prior
            for count in counts[child]:
                total += count
            for state in range(len(centre)):
                shares[child, state] = (counts[child, state] + prior * centre[state]) / total


@lean_kernel
def _likely_prior(children: Floats, centre: Floats) -> float:
    """The geometric mean of the priors' sizes, each weighted by how well it explains the counts."""
    best, weights, doublings = -np.inf, 0.0, 0.0
    for step in range(_PRIOR_COUNT):
        evidence = _evidence(children, centre, _LEAST_PRIOR * 2.0**step)
        fading, best = math.exp(min(best - evidence, 0.0)), max(best, evidence)
        weight = math.exp(evidence - best)
        weights, doublings = weights * fading + weight, doublings * fading + weight * step
    return float(_LEAST_PRIOR * 2.0 ** (doublings / weights))


@lean_kernel
def _evidence(counts: Floats, centre: Floats, size: float) -> float:
    """The log marginal likelihood of rows of counts, each under a Dirichlet prior of that size."""
    evidence = 0.0
    for row in range(len(counts)):
        total = 0.0
        for state in range(len(centre)):
            count = counts[row, state]
            if count > 0:
                prior = size * centre[state]
                evidence += math.lgamma(prior + count) - math.lgamma(prior)
                total += count
        evidence -= math.lgamma(size + total) - math.lgamma(size)
    return evidence


@lean_kernel
def rescore(
    histograms: Floats,
    is_rescored: Mask,
    first_class: int,
    starts: Indices,
    choices: Indices,
    children: Indices,
    parameter_cost: float,
    split_cost: float,
    scratch: Floats,
    gains: Floats,
) -> None:
    """Raise some nodes' BDeu gains to their splits' second score, if that is higher.

    The second score pays `split_cost` once, in place of `parameter_cost` for each parameter. The
    arrays are those of `search.search_nodes`; `scratch` is [3 + most children, scored class].
    """
    own, even, whole = scratch[0], scratch[1], scratch[2:3]
    for node in range(len(gains)):
        feature, child_count, default = choices[node, 0], choices[node, 1], choices[node, 2]
        if not (child_count and is_rescored[node]):
            continue
        parts, seen, total, purity = scratch[3 : 3 + child_count], 0, 0.0, 0.0
        for state in range(len(own)):
            count = whole[0, state] = histograms[node, -1, first_class + state]
            bins = histograms[node, starts[feature] : starts[feature + 1], first_class + state]
            _share_out(bins, count, children[node], default, parts[:, state])
            seen, total = seen + (count > 0), total + count
        for state in range(len(own)):
            own[state], even[state] = whole[0, state] / total, 1 / seen
            purity += own[state] * own[state]
        first = _evidence(parts, even, 1 / child_count) - _evidence(whole, even, 1.0)
        first -= (child_count - 1) * (seen - 1) * parameter_cost
        size = _SCORING_CASES / (1 - purity)
        second = _evidence(parts, own, size) - _evidence(whole, own, size) - split_cost
        gains[node] += max(second - first, 0.0)


@lean_kernel
def _share_out(bins: Floats, total: float, children: Indices, default: int, counts: Floats) -> None:
    """Add up one class's bins by child. Bin 0, Missing, is what the other bins leave."""
    missing = rest = total
    for own_bin in range(1, len(bins)):
        missing -= bins[own_bin]
    for child in range(len(counts)):
        counts[child] = 0
        for own_bin in range(max(children[0, child], 0), children[1, child] + 1):
            counts[child] += bins[own_bin] if own_bin else missing
        rest -= counts[child]
    counts[default] += rest
