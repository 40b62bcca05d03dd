"""Feature selection, seen through decision trees."""

import re

import numpy as np
import pandas as pd
import pytest

from dmxlite.algorithms import selection
from tests.algorithms.trees import Trained, values_of


def used(model):
    return set(re.findall('field="(.*?)"', "".join(model.nodes()["MARGINAL_RULE"])))


@pytest.fixture(scope="module")
def synthetic():
    """The target depends most on `band`, though not linearly, then on `flag`, then on `weak`."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(4000, 3)), columns=["idle", "weak", "band"])
    frame = frame.assign(many=random.integers(0, 400, 4000), flag=random.random(4000) < 0.5)
    level = 3 * (abs(frame["band"]) < 0.6) + 2 * frame["flag"] + 0.6 * frame["weak"]
    return frame.assign(level=level + random.normal(size=4000) * 0.5)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("limit", [1, 2, 3])
def test_inputs_are_kept_by_their_gain(synthetic, limit, continuous):
    frame = synthetic.rename(columns={"level": "y"})
    frame["y"] = frame["y"] if continuous else frame["y"] > 2.5
    model = Trained(
        frame, f"MAXIMUM_INPUT_ATTRIBUTES = {limit}", band="DOUBLE CONTINUOUS REGRESSOR"
    )
    assert used(model) == set(["band", "flag", "weak"][:limit])
    assert model.notices == [
        f"[M]: {6 - limit} input attributes left out by feature selection, "
        "past MAXIMUM_INPUT_ATTRIBUTES"
    ]


@pytest.mark.parametrize("limit", [0, 6])
def test_within_the_limits_nothing_is_read_or_dropped(synthetic, limit, monkeypatch):
    monkeypatch.delattr(selection, "_AllStates")
    model = Trained(synthetic, f"MAXIMUM_INPUT_ATTRIBUTES = {limit}", target="level")
    assert model.notices == []


def test_a_forced_regressor_survives_selection(synthetic):
    model = Trained(
        synthetic, "MAXIMUM_INPUT_ATTRIBUTES = 2, FORCE_REGRESSOR = 'idle'", target="level"
    )
    assert used(model) - {"idle"} == {"band"}
    assert list(values_of(model.nodes().iloc[0], 7)) == ["idle"]


def test_a_value_that_fills_most_quantiles_is_still_told_from_the_rest():
    random = np.random.default_rng(0)
    y = random.random(2000) < 0.05
    for sign in 1, -1:
        frame = pd.DataFrame(
            {"weak": y + random.normal(size=2000), "spike": sign * y * 1.0, "y": y}
        )
        assert used(Trained(frame, "MAXIMUM_INPUT_ATTRIBUTES = 1")) == {"spike"}


def test_outputs_are_kept_by_entropy_and_the_others_get_their_marginals():
    x = np.arange(400)
    frame = pd.DataFrame({"x": x * 1.0, "rare": x < 40, "even": x < 200})
    model = Trained(frame, "MAXIMUM_OUTPUT_ATTRIBUTES = 1", target="rare even")
    assert set(model.nodes()["ATTRIBUTE_NAME"]) == {"even"}
    assert model.predict("PredictProbability(rare, TRUE)", {"x": [0.0, 399.0]}) == [0.1, 0.1]
    assert model.notices[0].startswith("[M]: 1 output attribute left to the overall distribution")


def test_among_thousands_of_items_a_rare_but_telling_one_is_kept():
    random = np.random.default_rng(0)
    baskets = [set(random.integers(10, 5000, 6).tolist()) for _ in range(3000)]
    for at, basket in enumerate(baskets):
        basket |= {item for item in range(1, 10) if random.random() < 0.4}
        basket |= {0, 1} if at < 60 else set()
    frame = pd.DataFrame({"B": [[{"Item": item} for item in basket] for basket in baskets]})
    limits = "MAXIMUM_INPUT_ATTRIBUTES = 1, MAXIMUM_OUTPUT_ATTRIBUTES = 9"
    model = Trained(frame, limits, target="B", B="TABLE (Item LONG KEY)")
    assert set(model.nodes()["ATTRIBUTE_NAME"]) == {f"B({item})" for item in range(1, 10)}
    assert used(model) == {"B(0)"}
