"""The profiles of a target's states, from content that counts them within each input's states."""

import numpy as np

from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.profiles import Profile, Profiles


def state_profiles(listing: ContentNodes, target_node: int) -> Profiles:
    """The groups are the target's states, Missing first; the strongest input comes first."""
    target = listing.attributes[listing.attribute_name(target_node)]
    inputs = sorted(
        listing.children(target_node), key=lambda node: -listing.number("MSOLAP_NODE_SCORE", node)
    )
    sizes = listing.trained.attributes.counts_of(target.index)
    return Profiles(target.labels, sizes, [_state_profile(listing, node) for node in inputs])


def _state_profile(listing: ContentNodes, input_node: int) -> Profile:
    name, states = listing.attribute_name(input_node), listing.children(input_node)
    rows = listing.column("NODE_DISTRIBUTION").take(states).flatten()
    counts = np.reshape(rows.field("SUPPORT").to_numpy(), (len(states), -1))
    return Profile(name, listing.attributes[name].labels, counts)
