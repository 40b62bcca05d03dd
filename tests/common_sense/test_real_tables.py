"""Every algorithm that predicts cases, against common sense, on real tables."""

from dataclasses import replace
from functools import cache, reduce

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from tests.common_sense import checks
from tests.common_sense.models import ADDED, ALGORITHM_NAMES, Trained, predicts
from tests.common_sense.problems import MESSES, NUMBER, REAL_TABLES, real_table

pytestmark = pytest.mark.usefixtures("with_added_estimator")
PAIRS = [
    (table, algorithm)
    for table, kind in REAL_TABLES.items()
    for algorithm in ALGORITHM_NAMES
    if predicts(algorithm, kind)
]
each_model = pytest.mark.parametrize(("table", "algorithm"), PAIRS)
each_estimate = pytest.mark.parametrize(
    ("table", "algorithm"), [pair for pair in PAIRS if REAL_TABLES[pair[0]] == NUMBER]
)
problem_of = cache(real_table)


@cache
def trained(folder, table, algorithm):
    return Trained(algorithm, problem_of(folder, table))


@each_model
def test_it_is_no_worse_than_guessing(table, algorithm, real_data):
    checks.assert_no_worse_than_guessing(trained(real_data, table, algorithm))


@each_model
def test_every_mess_at_once_leaves_its_quality_nearly_as_it_was(table, algorithm, real_data):
    clean = trained(real_data, table, algorithm)
    messy = Trained(algorithm, reduce(lambda problem, mess: mess(problem), MESSES, clean.problem))
    if algorithm == ADDED:  # A plain ridge hangs on a few far cases, so it must lose the same ones.
        is_known = messy.problem.train["y"].notna()
        clean = Trained(algorithm, replace(clean.problem, train=clean.problem.train[is_known]))
    checks.assert_nearly_as_good(messy, clean, 0.1)


@each_estimate
def test_far_outside_the_data_its_estimates_stay_in_range(table, algorithm, real_data):
    checks.assert_far_estimates_stay_in_range(trained(real_data, table, algorithm))


@each_estimate
def test_its_deviations_cover_held_out_values(table, algorithm, real_data):
    checks.assert_deviations_cover(trained(real_data, table, algorithm))


@pytest.mark.parametrize("table", REAL_TABLES)
def test_the_suggested_model_is_no_worse_than_guessing(table, real_data):
    model, db = Trained("", problem_of(real_data, table)), dmxlite.connect()
    rows = {"rows": model.problem.train}
    create, insert, _ = db.execute("CALL SystemSuggestStructure(@rows, 'y')", rows).fetchall()
    db.executescript(f"{create[0]}; {insert[0]}; RENAME MINING MODEL [y Model] TO M", rows)
    model.db = db
    checks.assert_no_worse_than_guessing(model)


@pytest.mark.parametrize("algorithm", [each.name for each in ALGORITHMS if each.finds_clusters])
@pytest.mark.parametrize("table", ["mammography", "page_blocks", "poor_wines"])
def test_likelihood_ranks_real_anomalies_nearly_as_its_peers_do(table, algorithm, real_data):
    frame = pd.read_csv(real_data / "anomalies" / f"{table}.csv.gz")
    is_anomaly, db = frame.pop("is_anomaly"), dmxlite.connect()
    declared = "".join(f", [{name}] DOUBLE CONTINUOUS" for name in frame.columns[1:])
    *_, result = db.executescript(
        f"""CREATE MINING MODEL M (id LONG KEY{declared}) USING {algorithm};
        INSERT INTO M ([{"], [".join(frame)}]) @rows;
        SELECT PredictCaseLikelihood() AS Chance FROM M NATURAL PREDICTION JOIN @rows AS t""",
        {"rows": frame},
    )
    peers = pd.read_csv(real_data / "anomalies" / "peers.csv").query("name == @table")["auc"]
    assert roc_auc_score(is_anomaly, -result.to_pandas()["Chance"]) > max(0.7, peers.min() - 0.03)
