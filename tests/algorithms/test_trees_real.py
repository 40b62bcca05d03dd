"""Trees on real data: published results, and held-out quality against tuned scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.adventureworks import MAILING_COLUMNS, targeted_mailing
from tests.algorithms.trees import Trained

HOLDOUT = "WITH HOLDOUT (30 PERCENT) REPEATABLE(1)"
GRID = {"max_depth": [4, 7, None], "min_samples_leaf": [20, 50, 150]}


@pytest.mark.parametrize("whole", [False, True])
def test_the_root_splits_five_ways_on_cars_owned(real_data, whole):
    db = targeted_mailing(real_data, "0 PERCENT" if whole else "30 PERCENT")
    [(root, support)] = db.execute(
        "SELECT NODE_UNIQUE_NAME, NODE_SUPPORT FROM Buyers.CONTENT WHERE NODE_TYPE = 2"
    )
    children = db.execute(
        "SELECT NODE_CAPTION, NODE_DISTRIBUTION FROM Buyers.CONTENT WHERE PARENT_UNIQUE_NAME = @id",
        {"id": root},
    ).fetchall()
    assert support == (18484 if whole else 12939)
    assert [caption for caption, _ in children] == [
        f"NumberCarsOwned = {cars}" for cars in range(5)
    ]
    for cars, published, exact in (0, (1067, 1875), (1551, 2687)), (3, (678, 473), (951, 694)):
        counts = tuple(row["SUPPORT"] for row in children[cars][1][1:])
        assert counts[1] / sum(counts) == pytest.approx(published[1] / sum(published), abs=0.025)
        assert counts == exact or not whole


def test_seven_in_ten_test_cases_are_right(real_data):
    db = targeted_mailing(real_data, "1000 CASES")
    cases = db.execute("SELECT * FROM TM.CASES WHERE IsTestCase()").to_pandas()
    query = "SELECT BikeBuyer FROM Buyers NATURAL PREDICTION JOIN @rows AS t"
    predicted = db.execute(query, {"rows": cases}).to_pandas()
    assert len(cases) == 1000
    assert (predicted["BikeBuyer"] == cases["BikeBuyer"]).mean() >= 0.7


def tuned(estimator, scoring, frame, is_test):
    inputs = pd.get_dummies(frame.drop(columns="y")).to_numpy(np.float32)
    search = GridSearchCV(
        estimator, GRID, scoring=scoring, cv=KFold(3, shuffle=True, random_state=0)
    )
    return search.fit(inputs[~is_test], frame["y"][~is_test]), inputs[is_test]


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("adventureworks/vTargetMail.csv.gz", "BikeBuyer"),
        ("public/adult.csv.gz", "income"),
        ("public/telco_churn.csv", "Churn"),
    ],
)
def test_log_loss_is_no_worse_than_a_tuned_scikit_learn_tree(real_data, path, target):
    frame = pd.read_csv(real_data / path).drop(
        columns=["id", "split", "customerID"], errors="ignore"
    )
    frame = frame[MAILING_COLUMNS.split(", ")[1:]] if target == "BikeBuyer" else frame
    frame["y"] = (labels := frame.pop(target)) == labels[0]
    scales = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 6]
    model = Trained(frame, holdout=HOLDOUT, **dict.fromkeys(scales, "DOUBLE CONTINUOUS"))
    is_test = model.test_cases()
    ours = log_loss(
        frame["y"][is_test], model.predict("PredictProbability(y, TRUE)", frame[is_test])
    )
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    peer, inputs = tuned(tree, "neg_log_loss", frame, is_test)
    theirs = log_loss(frame["y"][is_test], peer.predict_proba(inputs))
    assert ours <= 1.01 * theirs


def test_regression_beats_a_tuned_scikit_learn_tree(real_data):
    frame = pd.read_csv(real_data / "public/california_housing.csv").drop(
        columns="id", errors="ignore"
    )
    frame["y"] = frame.pop("median_house_value")
    model = Trained(
        frame, holdout=HOLDOUT, **dict.fromkeys(frame.select_dtypes("number"), "DOUBLE CONTINUOUS")
    )
    is_test = model.test_cases()
    peer, inputs = tuned(
        DecisionTreeRegressor(random_state=0), "neg_mean_squared_error", frame, is_test
    )
    ours = root_mean_squared_error(frame["y"][is_test], model.predict("y", frame[is_test]))
    assert ours < root_mean_squared_error(frame["y"][is_test], peer.predict(inputs))
