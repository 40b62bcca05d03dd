"""Nested tables as inputs and targets."""

import numpy as np
import pandas as pd
import pytest

from tests.algorithms.trees import Trained

BASKET = "TABLE (Item TEXT KEY)"


def baskets_of(held):
    return [[{"Item": f"i{item:03}"} for item in np.flatnonzero(row)] for row in held]


@pytest.fixture(scope="module")
def held():
    """Synthetic baskets of 90 items, in which item 1 goes with item 0 unless item 70 is there."""
    random = np.random.default_rng(0)
    held = random.random((3000, 90)) < 0.4 / np.arange(1, 91) ** 0.6
    held[:, 70] = random.random(3000) < 0.3
    held[:, 1] = held[:, 0] & ~held[:, 70]
    return held


def test_nested_inputs_give_the_tree_that_flat_columns_give(held):
    y = held[:, :8].sum(axis=1) + 2 * held[:, 70] + np.random.default_rng(1).normal(size=3000) > 2
    nested = Trained(pd.DataFrame({"B": baskets_of(held), "y": y}), B=BASKET)
    flat = Trained(pd.DataFrame(held).add_prefix("i").assign(y=y))
    assert nested.leaf_count() == flat.leaf_count() > 10
    assert nested.predict("PredictProbability(y)") == flat.predict("PredictProbability(y)")
    assert nested.captions() == ["i000 = Existing", "i000 = Missing"]
    assert (
        nested.nodes()["NODE_RULE"][1]
        == '<SimplePredicate field="B(i000)" operator="isNotMissing"/>'
    )


def test_nested_values_are_split_on_and_regressed_on():
    random = np.random.default_rng(0)
    quantity, size = random.integers(1, 10, 600), random.choice(["big", "small"], 600)
    has = random.random(600) < 0.7
    rows = [
        [{"Item": "milk", "Quantity": float(number), "Size": text}] * int(there)
        for number, text, there in zip(quantity, size, has, strict=True)
    ]
    table = "TABLE (Item TEXT KEY, Quantity DOUBLE CONTINUOUS, Size TEXT DISCRETE)"
    y = np.where(has, np.where(quantity > 6, "many", size), "none")
    model = Trained(pd.DataFrame({"B": rows, "y": y}), B=table)
    assert model.predict("y") == y.tolist()
    assert "milk.Quantity >= 6.5" in model.nodes()["NODE_CAPTION"].tolist()
    y = np.where(has, quantity * np.where(size == "big", 3.0, 1), -5)
    assert Trained(pd.DataFrame({"B": rows, "y": y}), B=table).predict("y") == pytest.approx(y)


def test_a_predictable_table_has_a_tree_per_item(held):
    model = Trained(pd.DataFrame({"B": baskets_of(held)}), target="B", B=BASKET)
    roots = model.nodes("PARENT_UNIQUE_NAME = '0'")
    assert roots["ATTRIBUTE_NAME"].tolist() == [f"B(i{item:03})" for item in range(90)]
    assert [rows[1]["SUPPORT"] for rows in roots["NODE_DISTRIBUTION"]] == held.sum(axis=0).tolist()
    baskets = {"B": [[{"Item": "i000"}], [{"Item": "i000"}, {"Item": "i070"}]]}
    alone, spoilt = model.predict("Predict(B, INCLUDE_STATISTICS)", baskets)
    assert (alone[0]["Item"], alone[0]["$SUPPORT"]) == ("i001", held[:, 1].sum())
    assert (spoilt[-1]["Item"], spoilt[-1]["$SUPPORT"]) == ("i001", 0)


@pytest.mark.parametrize("candidates", ["EXCLUSIVE", "INCLUSIVE", "INPUT_ONLY"])
@pytest.mark.parametrize("count", ["", ", 4", ", 30, $ADJUSTEDPROBABILITY", ", 7, $SUPPORT"])
def test_ranking_equals_predicting_each_item_in_turn(held, candidates, count, monkeypatch):
    from dmxlite.algorithms.model import Predictor
    from dmxlite.algorithms.trees.model import TreeModel

    frame = pd.DataFrame({"B": baskets_of(held[:800])})
    model = Trained(frame, "MAXIMUM_OUTPUT_ATTRIBUTES = 3", target="B", B=BASKET)
    call = f"Predict(B, {candidates}, INCLUDE_STATISTICS, INCLUDE_NODE_ID{count})"
    ranked = model.predict(call, frame[:60])
    monkeypatch.setattr(TreeModel, "learnt", Predictor.learnt)
    for ours, expected in zip(ranked, model.predict(call, frame[:60]), strict=True):
        assert ours == [pytest.approx(row) for row in expected]
    assert {row["$NODEID"] is None for rows in ranked for row in rows} == {True, False}


def test_only_the_commonest_nested_regressors_enter_formulas(held):
    rows = [
        [{**row, "Quantity": 1.0 + at % 3} for row in basket]
        for at, basket in enumerate(baskets_of(held))
    ]
    frame = pd.DataFrame({"B": rows, "y": held[:, 0] * 2.0})
    model = Trained(frame, B="TABLE (Item TEXT KEY, Quantity DOUBLE CONTINUOUS)")
    assert model.notices == [
        "[M]: 58 nested regressors used only for splits: formulas take the commonest 32"
    ]
    assert model.predict("y") == frame["y"].tolist()
