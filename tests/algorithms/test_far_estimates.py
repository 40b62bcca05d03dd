"""What networks and formulas estimate far from their training cases, and how sure they claim to be."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.algorithms.networks import JOIN, LOGISTIC, NETWORK, ask, chances, train
from tests.interop.databases import run_sqlite
from tests.interop.documents import imported
from tests.interop.models import exported

LINEAR = "Microsoft_Linear_Regression"
FAR = pd.DataFrame({"a": [1e7, 0.0, 1e7, 0.0, 5.0], "b": [0.0, 1e7, 1e7, 10.0, 5.0]})


def durations(count, seed):
    """Synthetic, never negative, and with errors that grow with their size."""
    random = np.random.default_rng(seed)
    a, b = random.lognormal(0, 0.8, count), random.uniform(0, 10, count)
    y = np.maximum(20 * a - 3 * b + 5, 1) * random.lognormal(0, 0.3, count)
    return pd.DataFrame({"a": a, "b": b, "y": y})


@pytest.mark.parametrize("algorithm", [LOGISTIC, NETWORK])
def test_far_estimates_stay_of_the_order_of_what_was_seen(algorithm):
    frame = durations(3000, seed=1)
    estimates = ask(train(algorithm, frame), "y", FAR)[:, 0]
    assert estimates.min() >= 0 and frame.y.mean() < estimates[0] <= 1.5 * frame.y.max()


def test_a_far_value_of_a_useless_input_decides_nothing():
    random = np.random.default_rng(2)
    a, b = random.normal(size=(2, 3000))
    db = train(LOGISTIC, pd.DataFrame({"a": a, "b": b, "y": 1 * (random.logistic(3 * a) > 0)}))
    asked = pd.DataFrame({"a": [-2.0, 2.0] * 2, "b": [1e6, 1e6, -1e6, -1e6]})
    assert chances(db, asked, [1])[:, 0] == pytest.approx([0, 1, 0, 1], abs=0.05)


def test_the_explanation_of_a_held_estimate_adds_up_to_it():
    db = train(LOGISTIC, durations(3000, seed=1))
    rows = ask(db, "y, ExplanationBaseline(y), PredictExplanation(y)", FAR)
    assert rows[1, 0] == 0
    for estimate, baseline, terms in rows:
        total = baseline + sum(term["Contribution"] for term in terms)
        assert total == pytest.approx(estimate, abs=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("algorithm", [LOGISTIC, NETWORK, LINEAR])
def test_deviations_cover_large_values_as_well_as_small(algorithm, sign):
    frame, held_out = (
        rows.assign(y=sign * rows.y) for rows in (durations(5000, s) for s in (1, 2))
    )
    estimates, deviations = ask(train(algorithm, frame), "y, PredictStdev(y)", held_out).T
    misses = np.abs(held_out.y - estimates) / deviations
    is_large = sign * estimates > np.quantile(sign * estimates, 0.9)
    assert (misses[is_large] < 1.96).mean() > 0.9
    assert 0.92 < (misses < 1.96).mean() < 0.995 and misses.max() < 10


@pytest.mark.parametrize("algorithm", [LOGISTIC, LINEAR])
def test_exports_hold_and_widen_as_the_model_does(algorithm, tmp_path):
    db, rows = train(algorithm, durations(3000, seed=1)), pa.table(FAR.reset_index(names="Id"))
    expected = ask(db, "y, PredictStdev(y)", FAR)
    assert expected[0, 1] > 2 * expected[1, 1]
    in_sql = run_sqlite(exported(db, "M", tmp_path / "m.sql", "SQL 'sqlite'"), rows)
    assert list(in_sql["y"]) == pytest.approx(expected[:, 0].tolist())
    again = imported(exported(db, "M", tmp_path / "m.pmml", "PMML"))
    found = again.execute(f"SELECT y, PredictStdev(y) {JOIN}", {"rows": FAR}).to_pandas()
    assert found.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", [LOGISTIC, NETWORK, LINEAR])
def test_the_skewed_times_of_package_checks_beat_the_mean(real_data, algorithm):
    frame = pd.read_csv(real_data / "tables/package_checks.csv.gz")
    numbers = frame.select_dtypes("number").drop(columns="id").astype(float)
    numbers = numbers.rename(columns={"check_time": "y"})
    known, held_out = numbers[frame.split == "train"], numbers[frame.split == "test"]
    estimates, deviations = ask(train(algorithm, known), "y, PredictStdev(y)", held_out).T
    errors = np.abs(held_out.y - estimates)
    assert (errors**2).mean() < 0.9 * ((held_out.y - known.y.mean()) ** 2).mean()
    assert (errors < 1.96 * deviations).mean() > 0.92 and (errors > 10 * deviations).mean() < 0.001


def noisy(count, input_count, slope, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count + 300, input_count))).add_prefix("x")
    frame["y"] = slope * frame.iloc[:, :3].sum(axis=1) + random.normal(size=len(frame))
    return frame[:count], frame[count:]


@pytest.mark.parametrize(
    ("algorithm", "count", "input_count", "slope"),
    [(LOGISTIC, 25, 40, 0), (NETWORK, 25, 10, 0), (NETWORK, 60, 40, 0), (LINEAR, 25, 3, 1)],
)
def test_a_model_of_few_cases_neither_learns_noise_nor_trusts_its_own_errors(
    algorithm, count, input_count, slope
):
    ratios, covered = [], []
    for seed in range(4 if (algorithm, count) == (NETWORK, 25) else 16):  # That one is slow.
        frame, held_out = noisy(count, input_count, slope, seed)
        estimates, deviations = ask(train(algorithm, frame), "y, PredictStdev(y)", held_out).T
        errors = np.abs(held_out.y - estimates)
        ratios.append((errors**2).mean() / ((held_out.y - frame.y.mean()) ** 2).mean())
        covered.append((errors < 1.96 * deviations).mean())
    assert np.mean(ratios) < 1.1 and np.mean(covered) > 0.91


def test_a_network_is_less_sure_past_the_range_that_it_saw():
    x = np.linspace(0, 10, 2000)
    db = train(NETWORK, pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x)}))
    deviations = ask(db, "PredictStdev(y)", pd.DataFrame({"x": [5.0, 10, 15, -1e6, None]}))[:, 0]
    assert deviations / deviations[0] == pytest.approx([1, 1, 1.5, 2, 1])
