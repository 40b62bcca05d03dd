"""Upgrading the decision trees of format 1, which worked out more as they predicted."""

from typing import Any

import numpy as np

from dmxlite.catalog.format.codec import FileArrays
from dmxlite.common.arrays import Floats, owners_of

# The mean square of the leaves' variances over their squared mean, which is 1 if they are alike.
_UNEVEN_LEAVES = 1.5
_MOST_GROWTH = 0.25


def upgrade_trees(model: dict[str, Any], arrays: FileArrays) -> None:
    """Store each node's probabilities as they were, and mend its formula's limits and variance."""
    ranges = _training_ranges(model["attributes"], arrays)
    for tree in model["trees"]:
        counts, offsets = arrays.read(tree["counts"]), arrays.read(tree["child_offsets"])
        # A prior of 16 cases, which each split divides among its children.
        priors, child_counts = np.full((len(counts), 1), 16.0), np.diff(offsets)
        for node in np.flatnonzero(child_counts).tolist():
            priors[offsets[node] : offsets[node + 1]] = priors[node] / child_counts[node]
        seen = counts[0] > 0
        shares = (counts + priors * seen / seen.sum()) / (counts.sum(axis=1)[:, None] + priors)
        tree["probabilities"] = arrays.write(shares)
        if saved := tree["formulas"]:
            formulas = {name: arrays.read(value) for name, value in saved.items() if name != "$"}
            mended = _limits(formulas, counts[:, 1], ranges, tree["target"])
            mended["residual_variance"] = _variances(formulas, counts[:, 1], child_counts == 0)
            saved |= {name: arrays.write(values) for name, values in mended.items()}
            saved["growth"] = _growth(formulas, counts[:, 1] * (child_counts == 0))


def _training_ranges(attributes: dict[str, Any], arrays: FileArrays) -> Floats:
    """Return the training cases' ranges, as [attribute, least or greatest value].

    One last row spans all the nested attributes.
    """

    def ends(field: dict[str, Any]) -> list[float]:
        return [arrays.read(field["coding"].get(end, np.nan)) for end in ("low", "high")]

    nested = [ends(field) for table in attributes["tables"] for field in table["fields"]]
    spanning = [np.fmin.reduce(nested or np.nan, None), np.fmax.reduce(nested or np.nan, None)]
    return np.array([*map(ends, attributes["discrete"] + attributes["continuous"]), spanning])


def _limits(
    formulas: dict[str, Any], sizes: Floats, ranges: Floats, target: int
) -> dict[str, Floats]:
    """Work out the limits of each formula's inputs and estimate.

    A node of n cases went up to √n deviations from its means. Its own range is not known, so it now
    also stays near the range of all the training cases.
    """
    variance, owners = formulas["variance"], owners_of(formulas["offsets"])
    explained = 1 - formulas["residual_variance"] / np.where(variance, variance, 1)
    margins = np.maximum(0.1, explained.clip(0, 1) ** 16 / 2)

    def ends(means: Floats, variances: Floats, nodes: Any, attributes: Any) -> list[Floats]:
        least, greatest = ranges.take(attributes, axis=0, mode="clip").T
        reach = np.sqrt(sizes[nodes]) * np.sqrt(variances)
        margin = margins[nodes] * (greatest - least)
        return [np.fmax(means - reach, least - margin), np.fmin(means + reach, greatest + margin)]

    low, high = ends(formulas["mean"], variance, slice(None), target)
    lows, highs = ends(formulas["means"], formulas["variances"], owners, formulas["regressors"])
    return {"low": low, "high": high, "lows": lows, "highs": highs}


def _variances(formulas: dict[str, Any], sizes: Floats, is_leaf: Any) -> Floats:
    """Return each node's residual variance, raised to at least what it would be if 4 more cases had
    missed it by the tree's usual error.
    """
    own = formulas["residual_variance"]
    pooled = (own * sizes)[is_leaf].sum() / max(sizes[0], 1)
    if len(own) > 1 and pooled <= 1e-9 * formulas["variance"][0]:  # Every leaf is exact.
        pooled = formulas["variance"][0] / (sizes[0] + 1)
    least = np.maximum(pooled * 4 / (sizes + 4), 1e-12 * formulas["variance"][0])
    return np.asarray(np.maximum(own, least))


def _growth(formulas: dict[str, Any], leaf_sizes: Floats) -> float:
    """Estimate how fast a tree's errors grow with its estimate.

    Where a few leaves hold most of the error, they grow within a leaf too. The cases are not at
    hand to say how fast, so this goes by what the formulas leave unexplained.
    """
    own = formulas["residual_variance"]
    unexplained, explained = own @ leaf_sizes, (formulas["variance"] - own) @ leaf_sizes
    if min(unexplained, explained) <= 0:
        return 0.0
    unevenness = (own / unexplained) ** 2 @ leaf_sizes * leaf_sizes.sum()
    is_uneven = unevenness > _UNEVEN_LEAVES
    return float(min(_MOST_GROWTH, unevenness * unexplained / explained)) if is_uneven else 0.0
