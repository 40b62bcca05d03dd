"""SystemTuneModel. Trials are limited by number, so that nothing depends on the clock."""

import sys
from itertools import count

import numpy as np
import pytest

import dmxlite
from dmxlite.algorithms.parameters import SearchRange
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases.encoder import Encoder
from dmxlite.validation import tuning
from tests.validation.shoppers import TREES, part, shop, shoppers

FRAME = shoppers(600)
MODELS = {
    "Stump": f"Area, Income, Age, Basket (Good), Buys PREDICT) USING {TREES} (MINIMUM_SUPPORT = 150)",
    "Filtered": f"""Area, Income AS Pay, Basket (Good, Amount) WITH FILTER(Amount > 2), Spend PREDICT)
        USING {TREES} (FORCE_REGRESSOR = 'Pay') WITH DRILLTHROUGH, FILTER(Area <> 'east')""",
    "Bayes": "Area, Band, Noise, Tier PREDICT) USING Microsoft_Naive_Bayes",
    "Rules": "Basket PREDICT (Good)) USING Microsoft_Association_Rules (MINIMUM_ITEMSET_SIZE = 3)",
}


@pytest.fixture
def db():
    return shop(FRAME, **MODELS)


def tune(db, arguments):
    return db.execute(f"CALL SystemTuneModel(S, {arguments})").to_pandas().drop(columns="Seconds")


@pytest.mark.parametrize(
    ("model", "target", "sign"),
    [
        ("Stump", "Buys", -1),
        ("Filtered", "Spend", 1),
        ("Bayes", "Tier", -1),
        ("Rules", "Basket(milk)", -1),
    ],
)
def test_each_trials_statement_makes_the_model_that_was_scored(db, model, target, sign):
    trials = tune(db, f"{model}, '{target}', 600, 4, 3")
    assert len(trials) == trials.Parameters.nunique() == 4
    assert (sign * trials.Average).is_monotonic_increasing
    for trial in trials.itertuples():
        db.execute(trial.Statement)
        db.execute(f"INSERT INTO MINING MODEL [{trial.ModelName}]")
        call = f"CALL SystemGetCrossValidationResults(S, [{trial.ModelName}], 3, 0, '{target}')"
        folds = db.execute(call).to_pandas().query(f"Measure == '{trial.Measure}'").Value
        assert trial.Average == pytest.approx(folds.mean(), rel=1e-12)
        assert trial.StandardDeviation == pytest.approx(folds.std(ddof=0))
    first, own = (
        db.execute(f"SELECT NODE_DISTRIBUTION FROM [{name}].CONTENT").fetchall()
        for name in (f"{model} Trial 1", model)
    )
    assert first == own
    assert list(tune(db, f"{model}, '{target}', 600, 1").ModelName) == [f"{model} Trial 1 2"]


def test_the_best_trial_beats_a_poor_model_on_the_test_cases(db):
    best = tune(db, "Stump, 'Buys', 600, 12, 3").iloc[0]
    db.executescript(f"{best.Statement}; INSERT INTO MINING MODEL [{best.ModelName}]")
    scores = db.execute("CALL SystemGetAccuracyResults(S, 2, 'Buys')").to_pandas()
    scores = scores[scores.Measure == "Log Score"].set_index("ModelName").Value
    assert scores[best.ModelName] > scores["Stump"] + 0.05


@pytest.mark.parametrize("arguments", ["Filtered, 'Spend', 600, 3, 3", "Bayes, 'Tier', 600, 12, 2"])
def test_test_and_validation_cases_are_never_touched(db, monkeypatch, arguments):
    held_out, spoilt = FRAME.Id.isin(part(db, FRAME, "NOT IsTrainingCase()").Id), FRAME.copy()
    spoilt.loc[held_out, ["Area", "Income", "Band", "Tier", "Spend"]] = [
        "moon",
        1e6,
        1e6,
        "tin",
        -1e6,
    ]
    spoilt["Basket"] = spoilt.Basket.where(
        ~held_out, spoilt.Basket.map(lambda _: [{"Good": "gin", "Amount": 9.0}])
    )
    changed, encoded, encode = shop(spoilt, **MODELS), set(), Encoder.__call__
    monkeypatch.setattr(
        Encoder, "__call__", lambda *given: (encoded.update(given[1]), encode(*given))[1]
    )
    assert tune(db, arguments).equals(tune(changed, arguments))
    assert min(encoded) >= held_out.sum() == 180  # The store keeps held-out cases first.
    db.execute("CALL SystemGetScores(S, 8, 'Tier')").fetchall()
    assert min(encoded) < 180


def test_time_decides_only_how_many_trials_there_are(db, monkeypatch):
    assert list(tune(db, "Bayes, 'Tier', 1e-9").Trial) == [1]
    ticks = count()
    monkeypatch.setattr(tuning, "monotonic", lambda: next(ticks))
    timed = tune(db, "Bayes, 'Tier', 200, 0, 2")
    assert 1 < len(timed) < 40
    assert timed.equals(tune(db, f"Bayes, 'Tier', 1e9, {len(timed)}, 2"))


def test_a_search_ends_when_nothing_is_left_to_try(db, monkeypatch):
    monkeypatch.setattr(tuning, "searched", lambda _: {"SPLIT_METHOD": (1, 2, 3)})
    monkeypatch.setattr(tuning, "_MOST_REPEATS", 15)
    assert len(tune(db, "Stump, 'Buys', 1e9, 0, 2")) == 3


def test_contradictory_trials_are_counted(db):
    result = db.execute("CALL SystemTuneModel(S, Rules, 'Basket(milk)', 600, 10, 2)")
    assert len(result.fetchall()) == 10
    assert any("left out: MINIMUM_ITEMSET_SIZE (3) is above" in each for each in result.notices)


def test_progress_is_reported_and_the_search_can_be_cancelled():
    shares = []

    def watch(stage, share):
        shares.append(share)
        if "trial 4," in stage:
            db.interrupt()

    db = shop(FRAME, dmxlite.connect(on_progress=watch), Bayes=MODELS["Bayes"])
    shares.clear()
    with pytest.raises(dmxlite.OperationalError, match="cancelled"):
        tune(db, "Bayes, 'Tier', 1e9, 10")
    assert shares == pytest.approx(np.arange(4) / 10)


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda each: each.name)
def test_all_that_is_searched_is_allowed(algorithm):
    for each in algorithm.parameters.declared().values():
        search = each.search
        for value in (search.low, search.high) if isinstance(search, SearchRange) else search:
            assert each.allowed.read(value) == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'Buys', 5", "one model is needed"),
        ("Stump, Bayes, 'Buys', 5", "one model is needed"),
        ("Stump, 'Tier', 5", "does not predict"),
        ("Stump, 'Buys'", "seconds is missing"),
        ("Stump, 'Buys', 0", "seconds must be above 0"),
        ("Stump, 'Buys', 5, 0, 5, 3", "too few for 5 folds"),
    ],
)
def test_bad_calls(db, arguments, message):
    with pytest.raises(dmxlite.Error, match=message):
        tune(db, arguments)


def test_a_missing_optuna_is_named(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(dmxlite.NotSupportedError, match=r"dmxlite\[tuning\]"):
        tune(db, "Stump, 'Buys', 5")
