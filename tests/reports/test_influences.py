"""The viewers point the way that the synthetic truth, and so the predictions, do."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite

NETWORKS = ["Microsoft_Logistic_Regression", "Microsoft_Neural_Network"]


@cache
def trained(algorithm):
    """Few buy, and Age decides most, so that the average case is far below the training share.

    Nobody buys whose Job is missing. Flag and Cars are whole numbers, declared CONTINUOUS.
    """
    random, count = np.random.default_rng(4), 6000
    sex, job = random.integers(2, size=(2, count))
    age, cars = random.normal(size=count), random.integers(4, size=count)
    flag, is_idle = 1 * (random.random(count) < 0.05), random.random(count) < 0.1
    score = 3 * age + sex + job + 0.7 * cars + 2 * flag - 3 * is_idle - 5
    rows = pd.DataFrame(
        {
            "Id": np.arange(count),
            "Sex": np.array(["F", "M"])[sex],
            "Job": np.where(is_idle, None, np.array(["clerk", "boss"])[job]),
            "Age": age,
            "Cars": cars,
            "Flag": flag,
            "Y": 1 * (random.logistic(score) > 0),
        }
    )
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL M (Id LONG KEY, Sex TEXT DISCRETE, Job TEXT DISCRETE, "
        "Age DOUBLE CONTINUOUS, Cars LONG CONTINUOUS, Flag LONG CONTINUOUS, "
        f"Y LONG DISCRETE PREDICT) USING {algorithm}"
    )
    db.execute(f"INSERT INTO M ({', '.join(rows)}) @rows", {"rows": rows})
    return db


def scores_of(db):
    rows = db.execute("CALL GetAttributeScores('M', '', 'Y', 1, 1, 0, 1, 0)").to_pandas()
    return rows.set_index(["Attributes", "Values"])


@pytest.mark.parametrize("algorithm", NETWORKS)
def test_values_favour_the_outcomes_that_they_make_likelier(algorithm):
    scores = scores_of(trained(algorithm)).Scores
    for value in ("Sex", "M"), ("Job", "boss"), ("Flag", ">= 1"), ("Cars", ">= 2"):
        assert scores[value] > 0, value
    for value in ("Sex", "F"), ("Job", "clerk"), ("Job", "Missing"), ("Cars", "1 - 2"):
        assert scores[value] < 0, value


def test_a_value_is_compared_with_the_prediction_without_it():
    def chance(sex):
        join = "FROM M NATURAL PREDICTION JOIN (SELECT @sex AS Sex) AS t"
        return db.execute(f"SELECT PredictProbability(Y, 1) {join}", {"sex": sex}).fetchone()[0]

    male = scores_of(db := trained(NETWORKS[0])).loc["Sex", "M"]
    assert male.NodeProbability1 == pytest.approx(chance("M"))
    assert male.MarginalProbability1 == pytest.approx(chance(None))


def test_a_network_compares_a_value_with_the_mix_of_its_inputs_values():
    db = trained(NETWORKS[1])
    rows, cases = scores_of(db), db.execute("SELECT Sex FROM M_Structure.CASES").to_pandas()
    mix = (rows.loc["Sex"].NodeProbability1 * cases.Sex.value_counts(normalize=True)).sum()
    assert rows.loc["Sex", "M"].MarginalProbability1 == pytest.approx(mix)
    for name, scores in rows.Scores.groupby("Attributes"):
        assert scores.min() < 0 < scores.max(), name


@pytest.mark.parametrize("algorithm", NETWORKS)
def test_the_page_gives_the_same_scores_where_training_had_missing_values(open_report, algorithm):
    db = trained(algorithm)
    rows = open_report(db, "M").go("M", "Influences").copied("Input values")
    found = {(row["Attribute"], row["Value"].lstrip("'")): float(row["Score"]) for row in rows}
    assert found == pytest.approx(scores_of(db).Scores.to_dict(), abs=0.05)


def test_a_cluster_of_one_whole_number_lies_in_one_range():
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL M (Id LONG KEY, Cars LONG CONTINUOUS) "
        "USING Microsoft_Clustering (CLUSTER_COUNT = 3)"
    )
    cars = np.repeat([0, 2, 4], [300, 500, 200])
    db.execute(
        "INSERT INTO M (Id, Cars) @rows", {"rows": pd.DataFrame({"Id": range(1000), "Cars": cars})}
    )
    [(_, value, share, _)] = db.execute(
        "CALL GetClusterCharacteristics('M', '001', 0.05)"
    ).fetchall()
    assert (value, share) == ("2 - 3", pytest.approx(1, abs=0.02))


@pytest.mark.parametrize("algorithm", NETWORKS)
def test_on_adult_the_sexes_favour_different_incomes(real_data, algorithm):
    rows = pd.read_csv(real_data / "public/adult.csv.gz").head(8000)
    inputs = "sex", "race", "marital_status", "education", "occupation"
    db = dmxlite.connect()
    declared = ", ".join(f"{name} TEXT DISCRETE" for name in inputs)
    db.execute(
        f"CREATE MINING MODEL M (id LONG KEY, {declared}, income TEXT DISCRETE PREDICT) "
        f"USING {algorithm}"
    )
    names = ["id", *inputs, "income"]
    db.execute(f"INSERT INTO M ({', '.join(names)}) @rows", {"rows": rows[names]})
    found = db.execute(
        "CALL GetAttributeScores('M', '', 'income', '>50K', 1, '', 2, 0)"
    ).to_pandas()
    scores = found.set_index(["Attributes", "Values"]).Scores
    assert scores["sex", "Male"] > 0 > scores["sex", "Female"]
    assert all(scores[name].min() < 0 < scores[name].max() for name in inputs)
