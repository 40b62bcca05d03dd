"""Held-out quality on real data, against scikit-learn's counterparts on the same cases."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from tests.algorithms.networks import EVERY_CASE, LOGISTIC, NETWORK, ask, chances, peer, train

MAILING = """MaritalStatus Gender EnglishEducation EnglishOccupation HouseOwnerFlag CommuteDistance
    Region NumberCarsOwned TotalChildren NumberChildrenAtHome YearlyIncome Age BikeBuyer"""
# The file, its target, and the columns to use or to drop.
DATA_SETS = {
    "vTargetMail": ("adventureworks/vTargetMail.csv.gz", "BikeBuyer", MAILING.split(), []),
    "adult": ("public/adult.csv.gz", "income", None, ["id", "split"]),
    "telco_churn": ("public/telco_churn.csv", "Churn", None, ["customerID"]),
    "california_housing": ("public/california_housing.csv", "median_house_value", None, ["id"]),
}
_FEWEST_VALUES_OF_A_NUMBER = 10


@cache
def split(folder, name, seed=11):
    file, target, used, dropped = DATA_SETS[name]
    frame = pd.read_csv(folder / file, usecols=used, na_values=" ").drop(columns=dropped)
    frame = frame.rename(columns={target: "y"})
    for column, values in frame.items():
        if pd.api.types.is_numeric_dtype(values) and values.nunique() >= _FEWEST_VALUES_OF_A_NUMBER:
            frame[column] = values.astype(float)
        else:
            frame[column] = pd.factorize(values, sort=True)[0]
    is_test = np.random.default_rng(seed).random(len(frame)) < 0.3
    return frame[~is_test], frame[is_test]


def is_regression(frame):
    return pd.api.types.is_float_dtype(frame["y"])


def our_loss(db, test):
    if is_regression(test):
        return root_mean_squared_error(test["y"], ask(db, "y", test)[:, 0])
    return log_loss(test["y"], chances(db, test, [1])[:, 0])


def peer_loss(classifier, regressor, known, test):
    with threadpool_limits(1):  # Such small products are slower on threads.
        if is_regression(test):
            scaled = TransformedTargetRegressor(regressor, transformer=StandardScaler())
            return root_mean_squared_error(test["y"], peer(scaled, known).predict(test))
        return log_loss(test["y"], peer(classifier, known).predict_proba(test))


@pytest.mark.parametrize("name", DATA_SETS)
def test_logistic_regression_is_as_good_as_scikit_learns(real_data, name):
    known, test = split(real_data, name)
    limit = 1.01 * peer_loss(LogisticRegression(max_iter=1000), LinearRegression(), known, test)
    assert our_loss(train(LOGISTIC, known, **EVERY_CASE), test) < limit
    assert our_loss(train(LOGISTIC, known), test) < limit


@pytest.mark.parametrize("name", DATA_SETS)
def test_the_network_is_as_good_as_scikit_learns(real_data, name):
    known, test = split(real_data, name)
    settings = {"early_stopping": True, "random_state": 0}
    limit = 1.01 * peer_loss(MLPClassifier(**settings), MLPRegressor(**settings), known, test)
    # The peer sets a tenth aside too.
    assert our_loss(train(NETWORK, known, SAMPLE_SIZE=0, HOLDOUT_PERCENTAGE=10), test) < limit
    assert our_loss(train(NETWORK, known, **EVERY_CASE), test) < limit
