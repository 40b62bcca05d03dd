"""Regression trees of format 1 get their faults mended as they are opened."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dmxlite.catalog.format.codec import decode, encode
from dmxlite.catalog.format.upgrades import upgrade
from tests.algorithms.trees import Trained


def upgraded(model, **fields):
    """The tree, saved with only the fields of format 1 and these values, and then opened."""
    trained = model.db._catalog.snapshot.models["m"].trained
    [tree], arrays = trained.trees, []
    old = replace(trained, trees=(replace(tree, formulas=replace(tree.formulas, **fields)),))
    saved = json.loads(json.dumps(encode(old, arrays)))
    del saved["trees"][0]["probabilities"]
    for name in "low", "high", "lows", "highs", "growth":
        del saved["trees"][0]["formulas"][name]
    upgrade(saved, arrays, 1)
    opened = decode(saved, dict(enumerate(arrays)))
    opened.validate()
    return opened.trees[0].formulas


def test_a_pure_leaf_gets_a_variance_and_the_others_keep_theirs():
    group = np.arange(192) % 2
    model = Trained(pd.DataFrame({"g": group, "y": 50.0 * group}))
    formulas = upgraded(model, residual_variance=np.array([625.0, 0, 8]))
    # The leaves' pooled variance is 4, and counts as 4 cases beside the 96.
    assert formulas.residual_variance == pytest.approx([625, 4 * 4 / 100, 8])
    all_pure = upgraded(model, residual_variance=np.array([625.0, 0, 0]))
    assert all_pure.residual_variance[1:] == pytest.approx(625 / 193 * 4 / 100)


def test_a_formula_stays_near_the_range_of_the_training_cases():
    x = np.linspace(0, 10, 2000)
    y = x + np.random.default_rng(0).uniform(-3, 3, 2000)
    formulas = upgraded(Trained(pd.DataFrame({"x": x, "y": y})))
    assert (formulas.lows[0], formulas.highs[0]) == pytest.approx((-1, 11))
    margin = np.ptp(y) / 10
    assert (formulas.low[0], formulas.high[0]) == pytest.approx(
        (y.min() - margin, y.max() + margin)
    )


@pytest.mark.parametrize(
    ("own", "growth"), [((2, 2), 0), ((0, 4), 2 * 2 / 98), ((0, 100), 0.25)], ids=str
)
def test_deviations_grow_with_the_estimate_if_a_few_leaves_hold_the_error(own, growth):
    """With all of it in one of two leaves, the unevenness is 2."""
    group = np.arange(192) % 2
    formulas = upgraded(
        Trained(pd.DataFrame({"g": group, "y": 50.0 * group})),
        variance=np.array([725.0, 100, 100]),
        residual_variance=np.array([725.0, *own]),
    )
    assert formulas.growth == pytest.approx(growth)
