"""Microsoft_Clustering against scikit-learn, on held-out cases of real data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from tests.algorithms.clustering import log_likelihoods, squared_distances, train

NUMERIC_COLUMNS = {
    "adventureworks/vTargetMail.csv.gz": "YearlyIncome TotalChildren NumberChildrenAtHome "
    "NumberCarsOwned Age",
    "public/adult.csv.gz": "age fnlwgt education_num capital_gain capital_loss hours_per_week",
    "public/telco_churn.csv": "tenure MonthlyCharges TotalCharges",
    "public/california_housing.csv": "longitude latitude housing_median_age total_rooms "
    "total_bedrooms population households median_income median_house_value",
}


@pytest.fixture(scope="module", params=NUMERIC_COLUMNS)
def split(request, real_data):
    """Training and test cases as z-scores, so that both sides have the same variance floor."""
    frame = pd.read_csv(real_data / request.param, usecols=NUMERIC_COLUMNS[request.param].split())
    frame = frame.apply(pd.to_numeric, errors="coerce").dropna().sample(frac=1, random_state=0)
    size = len(frame) * 7 // 10
    scores = (frame - frame[:size].mean()) / frame[:size].std(ddof=0)
    with threadpool_limits(1):  # On so few cases, the peers' threads only wait for each other.
        yield scores[:size], scores[size:]


def test_held_out_likelihood_matches_a_gaussian_mixture(split):
    fitted, test = split
    peers = (
        GaussianMixture(10, covariance_type="diag", reg_covar=1e-4, random_state=seed)
        for seed in range(3)
    )
    expected = np.mean([peer.fit(fitted).score(test) for peer in peers])
    assert log_likelihoods(train(fitted), test).mean() > expected - 0.01 * abs(expected)


def test_held_out_inertia_matches_k_means(split):
    fitted, test = split
    peers = (KMeans(10, random_state=seed).fit(fitted) for seed in range(3))
    expected = np.mean([-peer.score(test) for peer in peers])
    distances = squared_distances(train(fitted, clustering_method=3), test)
    assert distances.min(axis=1).sum() < 1.01 * expected
