"""Reading trees from the text in which LightGBM saves a model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.ensembles.assembly import GrownTrees
from dmxlite.algorithms.ensembles.bins import Feature
from dmxlite.algorithms.ensembles.model import ScoreScale
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of, places_in

_WORDS_PER_SET = 8  # Of 32 bits, one for each state.


def read_trees(
    texts: Sequence[str], features: Sequence[Feature], start: Floats
) -> GrownTrees | None:
    """Read the mean of some models. Return None if no tree has a split.

    Each tree's branches come parents first, and apart from its leaves. A child of -1 is leaf 0.
    """
    text = "".join(text.partition("end of trees")[0] for text in texts)

    def listed(name: str, dtype: type = np.int64) -> NDArray[Any]:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype=dtype)

    leaf_counts = listed("num_leaves")
    if not (is_grown := leaf_counts > 1).any():  # The value of a tree without a split is 0.
        return None
    of_grown, branch_counts = is_grown.repeat(leaf_counts), leaf_counts[is_grown] - 1
    sizes = 2 * branch_counts + 1
    is_branch = places_in(offsets_of(sizes)) < branch_counts.repeat(sizes)

    def per_node(of_branches: NDArray[Any], of_leaves: NDArray[Any] | float) -> NDArray[Any]:
        values = np.empty((len(is_branch), *of_branches.shape[1:]), dtype=of_branches.dtype)
        values[is_branch], values[~is_branch] = of_branches, of_leaves
        return values

    children = np.column_stack([listed("left_child"), listed("right_child")])
    leaves = branch_counts.repeat(branch_counts)[:, None] + ~children
    children = per_node(np.where(children < 0, leaves, children), -1)
    kinds, thresholds = listed("decision_type"), listed("threshold", np.float64)
    has_set = kinds & 1 > 0
    thresholds[has_set] = np.arange(np.count_nonzero(has_set))  # They come in the branches' order.
    # Bit 1 sends NaN left, but only where bits 2 and 3 say that there was any. Otherwise it is 0.
    missing_first = ~has_set & ((kinds & 2 > 0) | (kinds >> 2 == 0))
    zeros = np.zeros(len(kinds))
    covers = per_node(zeros, np.maximum(listed("leaf_count")[of_grown], 1))
    totals = per_node(zeros, listed("leaf_value", np.float64)[of_grown] / len(texts)) * covers
    _add_up(children, sizes, covers, totals)
    return GrownTrees(
        features=features,
        scale=ScoreScale.LOG_ODDS,
        baseline=start,
        sizes=sizes,
        first_scores=np.flatnonzero(is_grown) % len(start),
        splits=per_node(listed("split_feature"), -1),
        children=children,
        thresholds=per_node(np.where(has_set | (thresholds < 2**15), thresholds, np.inf), 0),
        missing_first=per_node(missing_first, False),
        with_sets=range(sum(feature.is_unordered for feature in features)),
        sets=_sets(listed("cat_boundaries"), listed("cat_threshold", np.uint32)),
        covers=covers,
        values=(totals / covers)[:, None],
        gains=per_node(listed("split_gain", np.float64), 0),
    )


def _sets(bounds: Indices, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Give each set of states a row of bits. The `bounds` of each tree's sets start again at 0."""
    offsets = offsets_of(np.diff(bounds)[bounds[1:] > 0])
    sets = np.zeros((len(offsets) - 1, _WORDS_PER_SET), dtype=np.uint32)
    sets[owners_of(offsets), places_in(offsets)] = words
    return sets


def _add_up(children: Indices, sizes: Indices, *amounts: Floats) -> None:
    """Give each branch the sum of its leaves' amounts."""
    roots = offsets_of(sizes)[:-1]
    for place in reversed(range(sizes.max() // 2)):
        own = roots[sizes // 2 > place]
        for amount in amounts:
            amount[own + place] = amount[children[own + place] + own[:, None]].sum(axis=1)
