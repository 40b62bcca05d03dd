"""Anomaly_Detection finds planted anomalies, and says why. All but one table is synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dmxlite
from dmxlite.algorithms.anomalies.inputs import ScaledCases, rarities_of
from dmxlite.algorithms.anomalies.neighbours import Neighbours

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
PLANTED = 30


def payments(count=1500, seed=0):
    """The currency follows from the country, and the tax from the amount."""
    random = np.random.default_rng(seed)
    country, amount = random.integers(0, 4, count), random.normal(100, 20, count)
    return pd.DataFrame(
        {
            "Id": range(count),
            "Country": np.array(["FR", "JP", "UK", "US"])[country],
            "Currency": np.array(["EUR", "JPY", "GBP", "USD"])[country],
            "Channel": random.choice(["web", "shop", "phone"], count),
            "Amount": amount,
            "Tax": amount / 5 + random.normal(0, 0.3, count),
            "Age": random.normal(40, 10, count),
            "Stay": random.normal(5, 1, count),
        }
    )


def trained(frame, **options):
    db, inputs = dmxlite.connect(**options), frame.columns[1:]
    columns = ", ".join(
        f"{name} {'DOUBLE CONTINUOUS' if frame[name].dtype.kind in 'fi' else 'TEXT DISCRETE'}"
        for name in inputs
    )
    db.execute(f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING Anomaly_Detection")
    db.execute(f"INSERT INTO M (Id, {', '.join(inputs)}) @rows", {"rows": frame})
    return db


def scores(db, frame):
    return db.execute(f"SELECT PredictAnomaly() {JOIN}", {"rows": frame}).to_arrow()[0].to_numpy()


def reasons(db, frame, count=1):
    rows = db.execute(
        f"SELECT PredictExplanation(PredictAnomaly(), {count}) {JOIN}", {"rows": frame}
    )
    return [{own["Attribute"] for own in table} for (table,) in rows]


@pytest.fixture(scope="module")
def db():
    return trained(payments())


PLANTS = {
    "a far number": ({"Age"}, lambda rows: {"Age": rows.Age + 80}),
    "a sentinel": ({"Stay"}, lambda rows: {"Stay": -99999.0}),
    "a rare state": ({"Channel"}, lambda rows: {"Channel": "fax" + (rows.Id % 9).astype(str)}),
    "an odd pair of states": (
        {"Country", "Currency"},
        lambda rows: {"Currency": np.where(rows.Currency == "EUR", "JPY", "EUR")},
    ),
    "an odd pair of numbers": (
        {"Amount", "Tax"},
        lambda rows: {"Tax": np.where(rows.Amount > 100, 14.0, 26.0)},
    ),
    "one row repeated": (
        {"Age", "Stay"},
        lambda rows: {**rows.iloc[0].drop("Id"), "Age": 85.0, "Stay": 9.5},
    ),
}


@pytest.mark.parametrize("kind", PLANTS)
@pytest.mark.parametrize("blank_share", [0, 0.1])
def test_it_finds_what_was_planted_among_its_training_cases(kind, blank_share):
    frame, (culprits, changes) = payments(), PLANTS[kind]
    blanks = np.random.default_rng(1).random(frame.shape) < blank_share
    blanks[:, 0] = blanks[:PLANTED, frame.columns.isin(culprits)] = False
    frame[:PLANTED] = frame[:PLANTED].assign(**changes(frame[:PLANTED]))
    frame = frame.mask(blanks)
    db = trained(frame, strict=True)
    assert roc_auc_score(frame.Id < PLANTED, scores(db, frame)) > 0.97
    named = reasons(db, frame[:PLANTED], len(culprits))
    assert np.mean([own == culprits for own in named]) > 0.8


def test_a_case_just_outside_a_tight_cluster_is_odd():
    random = np.random.default_rng(0)
    spreads = np.where(np.arange(2000) % 2, 0.1, 2)[:, None]
    points = random.normal(size=(2000, 4)) * spreads + 10 * (spreads < 1)
    points[1:20:2] = 10 + random.choice([-0.7, 0.7], (10, 4))
    frame = pd.DataFrame(points).add_prefix("X").reset_index(names="Id")
    assert (
        roc_auc_score((frame.Id < 20) & (frame.Id % 2 == 1), scores(trained(frame), frame)) > 0.97
    )


def test_usual_cases_score_low_whether_or_not_they_were_trained_on(db):
    seen, unseen = scores(db, payments()), scores(db, payments(seed=5))
    assert 0 <= unseen.min() < np.median(unseen) < 0.1
    assert np.mean(unseen > 0.5) < 0.005
    assert unseen.mean() == pytest.approx(seen.mean(), rel=0.15)


def test_the_score_rises_with_distance_and_stays_in_range(db):
    ages = [40, 80, 120, 1e3, 1e4, 1e99]
    found = scores(db, payments().iloc[[0] * 6].assign(Age=ages))
    assert (np.diff(found) > 0).all()
    assert found[0] < 0.2 < 0.5 < found[2] < found[-1] <= 1


def test_an_unseen_state_is_odd_and_a_missing_value_is_not(db):
    frame = payments(200, seed=5)
    assert scores(db, frame.assign(Channel="pigeon")).min() > 0.5
    for blanked in frame.assign(Channel=None, Age=None), frame.drop(columns=["Channel", "Age"]):
        assert np.median(scores(db, blanked)) < 0.1
    query = "SELECT PredictExplanation(1) FROM M NATURAL PREDICTION JOIN "
    result = db.execute(query + "(SELECT 'pigeon' AS Channel, 40 AS Age) AS t")
    [([reason],)] = result.fetchall()
    assert (reason["Attribute"], reason["Value"]) == ("Channel", "(unseen)")
    assert not any("read as missing" in notice for notice in result.notices)


def test_a_new_value_is_no_surprise_where_all_values_differ():
    frame = payments().assign(Name=lambda rows: "n" + rows.Id.astype(str))
    assert np.median(scores(trained(frame), frame.assign(Name="new"))) < 0.2


def test_units_change_nothing(db):
    frame = payments()
    other = frame.assign(Amount=frame.Amount * 1e6 + 1e9, Age=frame.Age / 1e9)
    assert scores(trained(other), other) == pytest.approx(scores(db, frame), abs=1e-4)


def test_an_odd_basket_is_found():
    frame = payments(600)[["Id", "Age"]]
    baskets = [["tea", "milk"] if own % 2 else ["beer", "nuts"] for own in frame.Id]
    baskets[7] = ["tea", "nuts"]
    frame["Basket"] = [[{"Item": item} for item in basket] for basket in baskets]
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, Age DOUBLE CONTINUOUS, Basket TABLE (Item TEXT KEY))
        USING Anomaly_Detection; INSERT INTO M (Id, Age, Basket (Item)) @rows""",
        {"rows": frame},
    )
    assert scores(db, frame).argmax() == 7
    assert reasons(db, frame[7:8])[0].pop().startswith("Basket(")


def test_contributions_add_up_to_the_score(db):
    frame = payments(50, seed=5).assign(Age=np.r_[np.nan, 500, np.full(48, 40)])
    items = "PredictAnomaly(), ExplanationBaseline(), ExplanationScale(), PredictExplanation()"
    for score, baseline, scale, table in db.execute(f"SELECT {items} {JOIN}", {"rows": frame}):
        assert baseline + sum(own["Contribution"] for own in table) == pytest.approx(score)
        assert scale == "value"
        assert all(own["Value"] != "Missing" for own in table)


def test_the_kernel_finds_the_nearest_in_each_group():
    random = np.random.default_rng(0)
    known, asked = random.normal(size=(3, 300)), random.normal(size=(3, 20))
    neighbours = Neighbours.of(ScaledCases(known, 0 * known), np.ones(3, dtype=bool))
    distances = np.linalg.norm(asked[:, :, None] - known[:, None], axis=0)
    distances[np.arange(20), distances.argmin(axis=1)] = np.inf
    dealt = distances[:, neighbours.members]
    wide, close = neighbours.nearest(ScaledCases(asked, 0 * asked))
    assert wide.distances == pytest.approx(dealt[:, :512].reshape(20, -1, 4).min(axis=2), rel=1e-5)
    assert close.distances == pytest.approx(dealt.reshape(20, 8, -1).min(axis=2), rel=1e-5)


def test_rarity_is_beside_the_other_states():
    assert rarities_of(np.full(500, 3.0)) == pytest.approx(0)
    assert rarities_of(np.array([10.0, 990, 0])) == pytest.approx(-np.log([0.02, 1, 0.001]))


def test_content_names_each_inputs_partner(db):
    nodes = dict(db.execute("SELECT ATTRIBUTE_NAME, NODE_DESCRIPTION FROM M.CONTENT").fetchall())
    assert (nodes["Tax"], nodes["Age"]) == ("Judged beside [Amount]", "Judged alone")


def test_it_is_reported_and_watched_for_drift(db, tmp_path):
    db.execute(
        "CALL SystemWriteReport(M_Structure, @file)", {"file": str(tmp_path / "r.html")}
    ).fetchall()
    given = {"file": str(tmp_path / "external.html"), "rows": payments()}
    db.execute("CALL SystemWriteReport(M_Structure, M, @file, @rows)", given).fetchall()
    assert "Judged alone" in (tmp_path / "r.html").read_text(encoding="utf-8")
    moved = payments(seed=5).assign(Channel="pigeon")
    drift = db.execute("CALL SystemGetDrift(M, @rows)", {"rows": moved}).fetchall()
    assert "Channel" in drift[0]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT PredictExplanation(Age) FROM M", r"only PredictAnomaly\(\) to explain"),
        ("SELECT PredictExplanation(3, 'a') FROM M", "an anomaly has no state"),
        ("SELECT Cluster() FROM M", "does not apply to"),
        ("EXPORT MINING MODEL M TO 'no.sql' FORMAT SQL 'duckdb'", "it uses Anomaly_Detection"),
        ("CALL SystemGetAccuracyResults(M_Structure, 1, 'Age')", r"predicts \[Age\]"),
        (
            "CREATE MINING MODEL N (Id LONG KEY, Y TEXT DISCRETE PREDICT) USING Anomaly_Detection",
            "predicts no column",
        ),
        (
            "CREATE MINING MODEL N (Id LONG KEY, W DOUBLE WEIGHT) USING Anomaly_Detection",
            r"cannot use \[W\]",
        ),
    ],
)
def test_what_does_not_apply_is_refused(db, statement, message):
    with pytest.raises(dmxlite.Error, match=message):
        db.execute(statement).fetchall()


def test_it_beats_the_best_peer_on_real_anomalies(real_data):
    folder, areas = real_data / "anomalies", []
    peers = pd.read_csv(folder / "peers.csv")
    for name in peers.name.unique():
        frame = pd.read_csv(folder / f"{name}.csv.gz")
        labels = frame.pop("is_anomaly")
        frame.columns = ["Id", *(f"X{position}" for position in range(1, frame.shape[1]))]
        areas.append(roc_auc_score(labels, scores(trained(frame), frame)))
    assert np.mean(areas) > peers.groupby("peer").auc.mean().max()
