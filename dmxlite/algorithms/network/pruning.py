"""Removing the hidden nodes that the others can best stand in for."""

import numpy as np

from dmxlite.cases.arrays import Floats, Mask

_RIDGE = 0.01


def prune(activations: Floats, weights: Floats, count: int) -> tuple[Mask, Floats]:
    """Which nodes stay once `count` are gone, and the weights that change the scores least.

    `activations` is [case, node] and `weights` is [score, node]. The last node, the bias, stays.
    This is the optimal brain surgeon's rule, which is exact for a linear layer.
    """
    gram = np.einsum("ci,cj->ij", activations, activations)
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
    stays = np.ones(len(gram), dtype=np.bool_)
    for _ in range(count):
        nodes = np.flatnonzero(stays)[:-1]
        node = nodes[((weights[:, nodes] ** 2).sum(axis=0) / inverse[nodes, nodes]).argmin()]
        stand_ins = inverse[node] / inverse[node, node]
        weights = weights - weights[:, [node]] * stand_ins
        inverse -= inverse[:, [node]] * stand_ins
        stays[node] = False
    return stays, weights
