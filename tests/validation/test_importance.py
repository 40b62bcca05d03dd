"""SystemGetAttributeImportance, against scikit-learn and a derivation."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

import dmxlite
from tests.validation.shoppers import TREES, ask, part, shop, shoppers

FRAME = shoppers(2000)
MODELS = {
    "Tree": f"Area, Income, Noise, Basket (Good), Buys PREDICT) USING {TREES}",
    "Bayes": "Area, Band, Basket (Good), Tier PREDICT) USING Microsoft_Naive_Bayes",
    "Line": "Income, Age, Spend PREDICT) USING Microsoft_Linear_Regression",
    "Twice": "Area, Area AS Again, Buys PREDICT) USING Microsoft_Naive_Bayes",
    "East": f"Area, Income, Buys PREDICT) USING {TREES} WITH FILTER(Area = 'north')",
    "Items": f"Noise, Basket PREDICT (Good)) USING {TREES}",
}


@pytest.fixture(scope="module")
def db():
    return shop(FRAME, **MODELS)


def importance(db, arguments, rows=None):
    call = f"CALL SystemGetAttributeImportance(S, {arguments})"
    return db.execute(call, {"rows": rows}).to_pandas().set_index("Attribute")


@pytest.mark.parametrize(
    ("model", "target", "inputs"),
    [
        ("Tree", "Buys", ["Area", "Income", "Noise", "Basket"]),
        ("Bayes", "Tier", ["Area", "Band", "Basket"]),
        ("Line", "Spend", ["Income", "Age"]),
    ],
)
def test_it_agrees_with_scikit_learn(db, model, target, inputs):
    def scorer(_, rows, actual):
        if target == "Spend":
            return -np.sqrt(np.mean((np.ravel(ask(db, model, target, rows)) - actual) ** 2))
        chance = f"PredictProbability({target}, t.Actual)"
        return np.log(ask(db, model, chance, rows.assign(Actual=actual))).mean()

    test, repeats = part(db, FRAME, "IsTestCase()"), 30
    theirs = permutation_importance(
        DummyRegressor(),
        test[inputs],
        test[target],
        scoring=scorer,
        n_repeats=repeats,
        random_state=0,
    )
    ours = importance(db, f"{model}, 2, '{target}', 200")
    assert ours.Importance.is_monotonic_decreasing
    error = np.abs(ours.Importance[inputs] - theirs.importances_mean)
    assert (error <= 4 * theirs.importances_std / np.sqrt(repeats) + 1e-12).all()
    assert list(ours.StandardDeviation[inputs]) == pytest.approx(theirs.importances_std, rel=0.4)


def test_an_exact_line_gives_its_slope_times_the_spread_of_a_difference():
    frame = FRAME.assign(Spend=3 * FRAME.Age)
    found = importance(shop(frame, Line=MODELS["Line"]), "@rows, 'Spend', 20", frame)
    assert found.Importance["Age"] == pytest.approx(3 * np.sqrt(2) * frame.Age.std(), rel=0.01)
    assert found.Importance["Income"] == 0
    assert set(found.Measure) == {"Root Mean Square Error"}


def test_items_are_shuffled_alone_and_as_a_table(db):
    found = importance(db, "Tree, 2, 'Buys'").Importance
    assert found["Basket(jam)"] == pytest.approx(found["Basket"], rel=0.1)
    assert found["Basket(jam)"] > 0.05


def test_an_item_is_no_input_to_itself(db):
    found = importance(db, "Items, 2, 'Basket(milk)'").Importance
    assert "Basket(milk)" not in found
    assert found["Basket(bread)"] == pytest.approx(found["Basket"], rel=0.1)
    assert found["Basket(bread)"] > 0.3


def test_aliases_are_shuffled_together(db):
    assert list(importance(db, "Twice, 2, 'Buys'").index) == ["Area, Again"]


def test_neither_row_order_nor_where_cases_come_from_matters(db):
    test = part(db, FRAME, "IsTestCase()")
    stored = importance(db, "Tree, 2, 'Buys', 3, 300")
    assert stored.equals(importance(db, "Tree, @rows, 'Buys', 3, 300", test[::-1]))


def test_a_filter_applies_when_the_data_set_says_so(db):
    northern = part(db, FRAME, "IsTestCase() AND Area = 'north'")
    filtered = importance(db, "East, 6, 'Buys'")
    assert filtered.equals(importance(db, "East, @rows, 'Buys'", northern))
    assert not filtered.equals(importance(db, "East, 2, 'Buys'"))


def test_cases_left_out_are_counted(db):
    result = db.execute("CALL SystemGetAttributeImportance(S, Line, 2, 'Spend', 1, 150)")
    result.fetchall()
    assert result.notices == [
        "[Line]: 250 cases left out of the importances, which use a random 150"
    ]


def test_cases_without_a_target_give_no_figures(db):
    assert importance(db, "Tree, @rows, 'Buys'", FRAME.assign(Buys=None)).Importance.isna().all()


def test_it_needs_at_least_one_shuffle(db):
    with pytest.raises(dmxlite.Error, match="repeats must be a whole number from 1"):
        importance(db, "Tree, 2, 'Buys', 0")
