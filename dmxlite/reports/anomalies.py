"""The viewer of an anomaly model: how its scores are spread, and what makes cases odd."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.model import AnomalyScorer
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.viewers.content import ContentNodes

_MOST_CASES = 20_000
_BINS = 20
_SHARES_REVIEWED = 0.001, 0.005, 0.01, 0.02, 0.05, 0.1
_ODDEST = 100
_REASONS = 3


def anomalies_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Score the training cases, and explain the oddest. No case's key or values are given."""
    model, sample = content.trained_as(AnomalyScorer), content.training()
    if sample is None:
        return {"cases": 0}
    why = f"of the anomaly scores, which use a random {_MOST_CASES:,}"
    budget.leave_out(len(sample.rows) - _MOST_CASES, "training case", why)
    cases = replace(sample, rows=sample.rows[:_MOST_CASES]).encoded(model.attributes)
    scores = np.concatenate([*cases.map(model.anomaly, budget.monitor, "scoring")])
    order, explainer = np.argsort(-scores, kind="stable"), model.anomaly_explainer()

    def explain(block: Block) -> Floats:
        return explainer.explain(block, 0).contributions

    oddest = order[:_ODDEST]
    parts = np.hstack([*cases[oddest].map(explain, budget.monitor, "explaining")])
    names = [model.attributes[index].name for index in explainer.inputs]
    shares = parts.sum(axis=1) / (parts.sum() or 1)
    counts = np.unique(np.ceil(np.multiply(_SHARES_REVIEWED, len(scores))).astype(np.int64))
    return {
        "cases": len(scores),
        "median": np.median(scores),
        "histogram": np.histogram(scores, _BINS, (0, 1))[0],
        "cutOffs": [  # Each with its cases, and the next lower score.
            [cut, np.count_nonzero(scores >= cut), scores[scores < cut].max(initial=0)]
            for cut in np.unique(scores[order[counts - 1]])[::-1]
        ],
        "inputs": [[names[place], shares[place]] for place in np.argsort(-shares, kind="stable")],
        "oddest": [
            {
                "score": score,
                "reasons": [
                    [names[place], own[place]]
                    for place in np.argsort(-own, kind="stable")[:_REASONS]
                    if own[place]
                ],
            }
            for score, own in zip(scores[oddest], parts.T, strict=True)
        ],
    }
