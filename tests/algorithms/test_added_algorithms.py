"""A user's estimator is tuned; and explained by sampling, which is exact if it is linear."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import dmxlite
from dmxlite.algorithms.estimators.declaration import REGISTERED
from tests.validation.shoppers import add, explained, part, shop, shoppers

FRAME = shoppers(500).dropna().assign(Spend=lambda rows: 3 * rows.Age - 2 * rows.Income)


@pytest.fixture
def db():
    dmxlite.register_algorithm("Mine", LinearRegression())
    yield shop(FRAME, M="Age, Income, Spend PREDICT) USING Mine")
    REGISTERED.clear()


def test_each_input_gets_its_slope_times_its_distance_from_the_mean(db):
    training = part(db, FRAME, "IsTrainingCase()")
    baselines, ours = explained(db, "M", "Spend", FRAME)
    assert baselines == pytest.approx(training.Spend.mean())
    for name, slope in ("Age", 3), ("Income", -2):
        derived = slope * (FRAME[name] - training[name].mean())
        assert np.allclose(ours[name], derived)


def test_it_has_nothing_to_tune_unless_its_registration_says(db):
    with pytest.raises(dmxlite.Error, match="Mine has no parameter to tune"):
        db.execute("CALL SystemTuneModel(S, M, 'Spend', 5)")
    REGISTERED.clear()
    with pytest.raises(dmxlite.Error, match="Mine, which is not registered"):
        db.execute("CALL SystemTuneModel(S, M, 'Spend', 5)")


def test_the_listed_values_are_tried_and_one_that_fails_is_left_out(db):
    dmxlite.register_algorithm("Mine", Ridge(1e4), search={"alpha": np.array([-1, 1e-9, 300])})
    result = db.execute("CALL SystemTuneModel(S, M, 'Spend', 600, 0, 2)")
    trials = result.to_pandas()
    assert list(trials.Parameters) == ["ALPHA = 1e-09", "ALPHA = 300.0", ""]
    assert trials.Average[0] == pytest.approx(0, abs=1e-6)  # Spend is exactly linear.
    assert ["1 trial left out: Mine failed" in each for each in result.notices] == [True]
    db.executescript(f"{trials.Statement[1]}; INSERT INTO MINING MODEL [{trials.ModelName[1]}]")
    query = f"SELECT NODE_DESCRIPTION FROM [{trials.ModelName[1]}].CONTENT WHERE NODE_TYPE = 1001"
    assert db.execute(query).fetchall() == [("Ridge(alpha=300.0, random_state=0)",)]


def test_only_listed_text_replaces_what_is_not_text(db):
    search = {"class_weight": [None, "balanced"]}
    dmxlite.register_algorithm("Mine", LogisticRegression(), search=search)
    add(db, "N", "Age, Buys PREDICT) USING Mine (CLASS_WEIGHT = 'balanced')")
    trials = db.execute("CALL SystemTuneModel(S, N, 'Buys', 600, 2, 2)").to_pandas()
    assert set(trials.Parameters) == {"CLASS_WEIGHT = 'balanced'", "CLASS_WEIGHT = NULL"}
    with pytest.raises(dmxlite.Error, match="CLASS_WEIGHT cannot be 'other'"):
        add(db, "O", "Age, Buys PREDICT) USING Mine (CLASS_WEIGHT = 'other')")


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ([("alpha", [1])], "must be a dict"),
        ({"alpa": [1]}, "names alpa"),
        ({"alpha": 1}, "must list 1 to 1,000"),
        ({"alpha": []}, "must list 1 to 1,000"),
        ({"alpha": range(10**9)}, "must list 1 to 1,000"),
        ({"solver": "svd"}, "must list 1 to 1,000"),
        ({"alpha": [1, np.inf]}, "cannot try inf"),
        ({"alpha": [(1, 2)]}, r"cannot try \(1, 2\)"),
    ],
)
def test_a_wrong_search_is_refused(search, message):
    with pytest.raises(dmxlite.InterfaceError, match=message):
        dmxlite.register_algorithm("Mine", Ridge(), search=search)
