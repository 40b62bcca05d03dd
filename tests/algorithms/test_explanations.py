"""What PredictExplanation promises of every model, and the methods that are not for trees."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.engine.evaluator import queries
from tests.validation.shoppers import TREES, ask, explained, part, shop, shoppers

FRAME, NEW = shoppers(1200), shoppers(150, 1)
_STATES, _ALL = "Area, Band, Basket (Good)", "Area, Income, Age, Basket (Good, Amount)"
_FEW = "(TREE_COUNT = 5)"
# Each one's target, its scale and its definition.
MODELS = {
    "Tree": ("Tier", "probability", _ALL, f"{TREES} WITH FILTER(Noise <> 0)"),
    "Formulas": ("Spend", "value", _ALL, TREES),
    "Bayes": ("Buys", "log odds", _STATES, "Microsoft_Naive_Bayes"),
    "Bayes3": ("Tier", "log odds", _STATES, "Microsoft_Naive_Bayes"),
    "Line": ("Spend", "value", "Income, Age, Basket (Good, Amount)", "Microsoft_Linear_Regression"),
    "Logistic": ("Buys", "log odds", _ALL, "Microsoft_Logistic_Regression"),
    "Logistic3": ("Tier", "log odds", _ALL, "Microsoft_Logistic_Regression"),
    "Straight": ("Spend", "value", _ALL, "Microsoft_Logistic_Regression"),
    "Network": ("Buys", "probability", _ALL, "Microsoft_Neural_Network"),
    "Curved": ("Spend", "value", _ALL, "Microsoft_Neural_Network"),
    "Clusters": ("Tier", "probability", _ALL, "Microsoft_Clustering (CLUSTER_COUNT = 4)"),
    "Rules": ("Buys", "probability", _STATES, "Microsoft_Association_Rules"),
    "Boosted": ("Buys", "log odds", _ALL, f"Gradient_Boosted_Trees {_FEW}"),
    "Boosted3": ("Tier", "log odds", _ALL, f"Gradient_Boosted_Trees {_FEW}"),
    "Forest": ("Buys", "probability", _ALL, f"Random_Forest {_FEW}"),
    "Forest3": ("Tier", "probability", _ALL, f"Random_Forest {_FEW}"),
    "Woods": ("Spend", "value", _ALL, f"Random_Forest {_FEW}"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("explaining") / "catalog"


@pytest.fixture(scope="module")
def db(folder):
    models = {
        name: f"{inputs}, {target} PREDICT) USING {using}"
        for name, (target, _, inputs, using) in MODELS.items()
    }
    items = f"Area, Basket PREDICT (Good)) USING {TREES}"
    with shop(FRAME, dmxlite.connect(folder), Items=items, **models) as db:
        yield db


def log_odds(histogram):
    """Of the likeliest state, once the case that smoothing adds to each state is taken off."""
    *states, missing = (row["$PROBABILITY"] for row in histogram)
    logs = np.log(np.array(states) - missing)
    return logs[0] - logs[1:].mean()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("columns", [list(NEW), ["Area", "Income"], None])
def test_the_baseline_and_contributions_add_up_to_the_prediction(db, name, columns):
    target, scale, *_ = MODELS[name]
    figure = {
        "value": "Predict",
        "probability": "PredictProbability",
        "log odds": "PredictHistogram",
    }
    functions = figure[scale], "ExplanationScale", "ExplanationBaseline", "PredictExplanation"
    items = ", ".join(f"{function}({target})" for function in functions)
    rows = (
        ask(db, name, items, NEW[columns]) if columns else db.execute(f"SELECT {items} FROM {name}")
    )
    for predicted, stated, baseline, table in rows:
        contributions = [row["Contribution"] for row in table]
        assert stated == scale
        assert baseline + sum(contributions) == pytest.approx(
            log_odds(predicted) if scale == "log odds" else predicted, abs=1e-7
        )
        assert sorted(contributions, key=abs, reverse=True) == contributions
        assert all(contributions) and (columns or not table)


@pytest.mark.parametrize("name", MODELS)
def test_a_cases_answer_does_not_depend_on_its_batch(db, monkeypatch, name):
    _, together = explained(db, name, MODELS[name][0], NEW)
    monkeypatch.setattr(queries, "BATCH_ROWS", 1)
    _, alone = explained(db, name, MODELS[name][0], NEW[::-15])
    expected = together[::-15].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        alone, expected.loc[:, expected.any()], check_like=True, atol=1e-12, rtol=0
    )


def test_a_saved_catalog_explains_alike(db, folder):
    with dmxlite.connect(folder) as again:
        for name, (target, *_) in MODELS.items():
            items = f"PredictExplanation({target})"
            assert ask(again, name, items, NEW[:3]) == ask(db, name, items, NEW[:3])


def test_naive_bayes_gives_weights_of_evidence(db):
    training = part(db, FRAME, "IsTrainingCase()")
    baselines, ours = explained(db, "Bayes", "Buys", NEW, "yes")
    totals = training.Buys.value_counts()
    assert baselines == pytest.approx(np.log(totals["yes"] / totals["no"]))

    def has_jam(frame):
        return frame.Basket.map(lambda rows: any(row["Good"] == "jam" for row in rows))

    for name, read, states in ("Area", lambda frame: frame.Area, 5), ("Basket(jam)", has_jam, 2):
        chances = (pd.crosstab(read(training), training.Buys) + 1) / (totals + states)
        assert list(ours[name]) == pytest.approx(
            list(read(NEW).map(np.log(chances.yes / chances.no)))
        )


@pytest.mark.parametrize("name", ["Line", "Straight", "Logistic", "Logistic3"])
def test_a_regressions_terms_count_from_the_training_mean(db, name):
    """With the sum, that fixes them: each depends on its own input alone, and averages 0."""
    training, target = part(db, FRAME, "IsTrainingCase()"), MODELS[name][0]
    state = {"Buys": "no", "Tier": "gold"}.get(target)
    _, ours = explained(db, name, target, training, state)
    assert list(ours.mean()) == pytest.approx([0] * ours.shape[1], abs=1e-9)
    known = training.Income.notna()
    assert abs(np.corrcoef(ours.Income[known], training.Income[known])[0, 1]) == pytest.approx(1)


def test_sampling_comes_close_to_the_shapley_values_of_a_known_function():
    """For x * y + z over independent standard normals, x and y get half of x * y each."""
    frame = shoppers(4000).dropna()
    frame["Spend"] = frame.Income * frame.Age + frame.Noise
    db = shop(frame, Net="Income, Age, Noise, Spend PREDICT) USING Microsoft_Neural_Network")
    rows = NEW.dropna()
    baselines, ours = explained(db, "Net", "Spend", rows)
    half = (rows.Income * rows.Age).to_numpy() / 2
    assert baselines == pytest.approx(1, abs=0.25)
    for name, derived in {"Income": half, "Age": half, "Noise": rows.Noise.to_numpy() - 1}.items():
        assert np.abs(ours[name] - derived).mean() < 0.15


def test_n_keeps_the_largest_and_the_table_can_be_queried(db):
    items = """PredictExplanation(Spend), PredictExplanation(Spend, 2),
        (SELECT Attribute FROM PredictExplanation(Spend) WHERE Contribution < 0)"""
    for whole, first, against in ask(db, "Formulas", items, NEW):
        assert first == whole[:2]
        assert against == [
            {"Attribute": row["Attribute"]} for row in whole if row["Contribution"] < 0
        ]


def test_a_state_may_differ_from_row_to_row_and_an_unknown_one_has_no_explanation(db):
    rows = NEW[:3].assign(Asked=["yes", "no", "maybe"])
    found = ask(
        db,
        "Boosted",
        "PredictExplanation(Buys, 0, t.Asked), ExplanationBaseline(Buys, t.Asked)",
        rows,
    )
    for at, state in enumerate(["yes", "no"]):
        items = f"PredictExplanation(Buys, 0, '{state}'), ExplanationBaseline(Buys, '{state}')"
        assert found[at] == ask(db, "Boosted", items, rows)[at]
    assert found[0][1] == -found[1][1]
    assert found[2] == ([], None)


def test_recommended_items_are_explained(db):
    items = """(SELECT Good, $PROBABILITY AS Chance, ExplanationBaseline(Basket, Good) AS Base,
        PredictExplanation(Basket, 0, Good) AS Why FROM Predict(Basket, INCLUDE_STATISTICS, 2))"""
    offers = [row for (table,) in ask(db, "Items", items, NEW) for row in table]
    for row in offers:
        assert row["Base"] + sum(each["Contribution"] for each in row["Why"]) == pytest.approx(
            row["Chance"]
        )
    reasons = {
        tuple(row["Why"][0].values())[:2]
        for row in offers
        if row["Good"] == "milk" and row["Chance"] > 0.5
    }
    assert reasons == {("Basket(bread)", "Existing")}


def test_values_are_shown_as_the_model_read_them():
    db, days = dmxlite.connect(), np.arange(60)
    rows = pd.DataFrame({"Id": days, "Day": pd.to_datetime(days % 7, unit="D"), "Size": days % 5})
    rows = rows.assign(Rate=days % 3 / 4, Kind=np.where(days % 2, "a", None))
    db.execute("""CREATE MINING MODEL M (Id LONG KEY, Day DATE CONTINUOUS, Size LONG CONTINUOUS,
        Rate DOUBLE CONTINUOUS, Kind TEXT DISCRETE, Y DOUBLE CONTINUOUS PREDICT)
        USING Microsoft_Logistic_Regression""")
    db.execute("INSERT INTO M (Id, Day, Size, Rate, Kind, Y) @rows", {"rows": rows.assign(Y=days)})
    case = pd.DataFrame({"Day": [datetime(1970, 1, 6)], "Size": 4, "Rate": 0.5, "Kind": "unseen"})
    [(table,)] = ask(db, "M", "PredictExplanation(Y)", case)
    shown = {row["Attribute"]: row["Value"] for row in table}
    assert shown == {"Day": "1970-01-06", "Size": "4", "Rate": "0.5", "Kind": "Missing"}


def test_a_sequence_is_one_input():
    db = dmxlite.connect()
    paths = [
        [{"Step": at, "Page": page} for at, page in enumerate(text)] for text in ("abab", "cdcd")
    ]
    rows = pd.DataFrame({"Id": range(200), "Kind": ["x", "y"] * 100, "Path": paths * 100})
    db.execute("""CREATE MINING MODEL M (Id LONG KEY, Kind TEXT DISCRETE PREDICT_ONLY,
        Path TABLE PREDICT (Step LONG KEY SEQUENCE, Page TEXT DISCRETE PREDICT))
        USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 2)""")
    db.execute("INSERT INTO M (Id, Kind, Path (Step, Page)) @rows", {"rows": rows})
    baselines, ours = explained(db, "M", "Kind", rows[:2], "x")
    chances = np.ravel(ask(db, "M", "PredictProbability(Kind, 'x')", rows[:2]))
    assert list(baselines + ours.Path) == pytest.approx(chances)
    assert list(baselines) == pytest.approx([0.5, 0.5], abs=0.01)
    assert ours.Path[0] > 0.4
    [found] = db.execute("CALL SystemGetAttributeImportance(M_Structure, M, 1, 'Kind')")
    assert found[1] == "Path" and found[3] > 1
    with pytest.raises(dmxlite.Error, match="cannot be explained"):
        ask(db, "M", "PredictExplanation(Path)", rows)


@pytest.mark.parametrize(
    ("model", "call", "message"),
    [
        ("Tree", "PredictExplanation(Area)", "is not predictable"),
        ("Tree", "PredictExplanation(Tier, -1)", "n must be a whole number"),
        ("Tree", "PredictExplanation(Tier, t.Id)", "n must be a number"),
        ("Line", "PredictExplanation(Spend, 1, 'high')", "has no states"),
        ("Items", "PredictExplanation(Basket)", "must name one of its items"),
    ],
)
def test_bad_calls(db, model, call, message):
    with pytest.raises(dmxlite.Error, match=message):
        ask(db, model, call, NEW)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_that_learnt_nothing_has_nothing_to_explain(name):
    target, _, inputs, using = MODELS[name]
    frame = FRAME[:40].assign(Buys="yes", Tier="gold", Spend=2.0)
    db = shop(frame, M=f"{inputs}, {target} PREDICT) USING {using}")
    _, ours = explained(db, "M", target, NEW[:5])
    assert name in ("Clusters", "Rules") or ours.empty
    assert ask(db, "M", f"PredictExplanation({target})", NEW[:5].query("Id < 0")) == []
