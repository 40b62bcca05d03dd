"""The viewers that compare groups of cases: a target's states, clusters, and their sequences."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Sequencer
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.reports.budget import Data, SizeBudget, rounded
from dmxlite.reports.viewers.chains import Chain, chains_of
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.profiles import (
    Profile,
    Profiles,
    cluster_profiles,
    state_profiles,
)

_MOST_TARGETS = 20
_MOST_GROUPS = 24
_MOST_ATTRIBUTES = 100
_MOST_VALUES = 64
_MOST_CONTRASTS = 25
_BYTES_PER_CONTRAST = 60
_MOST_SEQUENCES = 12
_MOST_CHAIN_STATES = 64


def states_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return, for each target, how the inputs are distributed within its states."""
    nodes = content.by_commonness(NodeType.PREDICTABLE_ATTRIBUTE)
    targets = (
        {"name": content.attribute_name(node)}
        | _compared(content, profiles, profiles.attributes, "state", budget)
        for node in nodes[:_MOST_TARGETS]
        for profiles in [state_profiles(content, node)]
    )
    return {"targets": budget.fill(targets, len(nodes), "target", "of the profiles")}


def clusters_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the clusters' profiles, their descriptions, and how alike each pair is."""
    profiles, nodes = cluster_profiles(content), content.of_type(NodeType.CLUSTER)
    shown = _largest(profiles.sizes, _MOST_GROUPS)
    indices = [_index_of(content, profile) for profile in profiles.attributes]
    listed = [profiles.attributes[place] for place in content.commonest_first(indices)]
    return _compared(content, profiles, listed, "cluster", budget) | {
        "overlaps": profiles.overlaps()[np.ix_(shown, shown)],
        "descriptions": [content.text("NODE_DESCRIPTION", nodes[cluster]) for cluster in shown],
    }


def chains_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the Markov chain of all cases and then each cluster's, over the commonest states."""
    chains = chains_of(content.trained_as(Sequencer))
    names = ["All cases", *map(content.caption, content.of_type(NodeType.CLUSTER))]
    everyone = chains[0]
    shown = np.r_[0, 1 + _largest(everyone.visits()[1:], _MOST_CHAIN_STATES)]
    rare = np.count_nonzero(everyone.visits()[1:]) + 1 - len(shown)
    budget.leave_out(rare, "state", "of the transitions: the rarest")

    def described(name: str, chain: Chain) -> Data:
        return {
            "name": name,
            "steps": rounded(chain.steps[np.ix_(shown, shown)]),
            "visits": chain.visits()[shown],
            "sequences": [
                [[chain.states[state] for state in states], chance]
                for states, chance in chain.likeliest_sequences(_MOST_SEQUENCES)
            ],
        }

    parts = map(described, names, chains[: _MOST_GROUPS + 1])
    return {
        "states": [everyone.states[state] for state in shown],
        "chains": budget.fill(parts, len(chains), "cluster", "of the transitions: the smallest"),
    }


def _index_of(content: ContentNodes, profile: Profile) -> int:
    """Return a profile's attribute number, or -1 for a sequence's steps, which are no attribute."""
    attribute = content.attributes.get(profile.name)
    return attribute.index if attribute else -1


def _largest(sizes: Floats, most: int) -> Indices:
    """Return the positions of the `most` largest sizes, in order. Zeros are left out."""
    chosen = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
    return np.sort(chosen)


def _compared(
    content: ContentNodes,
    profiles: Profiles,
    attributes: Sequence[Profile],
    noun: str,
    budget: SizeBudget,
) -> Data:
    """Return the largest groups' profiles, and what tells each from the rest and from each other.

    The first `attributes` are kept. In each list of figures, all cases come before the groups.
    """
    shown = _largest(profiles.sizes, _MOST_GROUPS)
    smallest = np.count_nonzero(profiles.sizes) - len(shown)
    budget.leave_out(smallest, noun, "of the profiles: the smallest")
    parts = (_described(content, profile, shown) for profile in attributes[:_MOST_ATTRIBUTES])
    described = budget.share(0.5).fill(parts, len(attributes), "attribute", "of the profiles")
    seen = sum(
        np.count_nonzero(profile.counts.sum(axis=1)) for profile in attributes[: len(described)]
    )
    rare = seen - sum(len(part["values"]) for part in described)
    budget.leave_out(rare, "value", "of the profiles: each attribute's rarest")
    sides = [profiles.only(group) for group in shown]
    affordable = int(budget.size / _BYTES_PER_CONTRAST / max(1, len(sides)) ** 2)
    contrast = partial(_contrast, profiles, min(_MOST_CONTRASTS, max(3, affordable)))
    contrasts = {f"{group}": contrast(side, ~side) for group, side in enumerate(sides)}
    for one, other in combinations(range(len(sides)), 2):
        contrasts[f"{one} {other}"] = contrast(sides[one], sides[other])
    return {
        "groups": [profiles.groups[group] for group in shown],
        "sizes": np.r_[profiles.sizes.sum(), profiles.sizes[shown]],
        "attributes": described,
        "contrasts": contrasts,
    }


def _described(content: ContentNodes, profile: Profile, groups: Indices) -> Data:
    """Return one attribute's commonest values, Missing last, with their counts in the groups."""
    totals = profile.counts.sum(axis=1)
    values = sorted(_largest(totals, _MOST_VALUES), key=lambda value: value or len(totals))
    index = _index_of(content, profile)
    described = {
        "name": profile.name,
        "values": [profile.values[value] for value in values],
        "counts": np.column_stack([totals, profile.counts[:, groups]])[values].round(4),
        "isItem": index >= content.trained.attributes.dense_count,
        "isSequence": index < 0,
    }
    if profile.moments is None:
        return described
    means, variances = profile.moments[:, np.r_[0, groups + 1]]
    is_date = profile.name in content.mean_dates
    return described | {"means": means, "deviations": np.sqrt(variances), "isDate": is_date}


def _contrast(profiles: Profiles, most_rows: int, first: Mask, second: Mask) -> Data:
    """Return the values that best tell two sets of groups apart, with their shares in each."""
    table = profiles.discrimination(first, second, 0, rescale=True)
    figures = (row.values() for row in table[:most_rows].to_pylist())
    rows = [
        [name, value, *rounded([score, in1 / (in1 + out1), in2 / (in2 + out2)])]
        for name, value, score, in1, in2, out1, out2 in figures
    ]
    return {"rows": rows, "total": len(table)}
