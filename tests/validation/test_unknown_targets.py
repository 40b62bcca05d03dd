"""Models that learnt from some cases without a target. The data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dmxlite
from tests.engine.members import members

ALGORITHMS = {
    "Tree": "Microsoft_Decision_Trees",
    "Bayes": "Microsoft_Naive_Bayes",
    "Logistic": "Microsoft_Logistic_Regression",
    "Clusters": "Microsoft_Clustering",
    "Rules": "Microsoft_Association_Rules",
}
CASES = members(6000).dropna()[["Id", "Area", "Visits", "Tier"]]
NEW = members(1500, seed=1).dropna()[["Area", "Visits", "Tier"]]
# Most targets are blank, and far more of them in one area.
IS_BLANK = np.random.default_rng(2).random(len(CASES)) < np.where(CASES.Area == "west", 0.8, 0.5)


def trained(rows):
    db = dmxlite.connect()
    db.execute("""CREATE MINING STRUCTURE S (Id LONG KEY, Area TEXT DISCRETE,
        Visits LONG DISCRETE, Tier TEXT DISCRETE)""")
    for name, algorithm in ALGORITHMS.items():
        db.execute(f"""ALTER MINING STRUCTURE S ADD MINING MODEL {name}
            (Id, Area, Visits, Tier PREDICT) USING {algorithm}""")
    db.execute("INSERT INTO S (Id, Area, Visits, Tier) @rows", {"rows": rows})
    return db


@pytest.fixture(scope="module")
def blank():
    return trained(CASES.assign(Tier=CASES.Tier.mask(IS_BLANK)))


@pytest.fixture(scope="module")
def deleted():
    return trained(CASES[~IS_BLANK])


def ask(db, model, items):
    query = f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN @new AS t"
    return db.execute(query, {"new": NEW}).to_pandas()


def measure(db, model, name):
    rows = db.execute(f"CALL SystemGetAccuracyResults({model}, @new, 'Tier')", {"new": NEW})
    return rows.to_pandas().set_index("Measure").Value[name]


@pytest.mark.parametrize("model", ALGORITHMS)
def test_the_log_score_is_given_that_the_target_is_known(blank, model):
    states = sorted(set(NEW.Tier))
    items = ", ".join(f"PredictProbability(Tier, '{state}') AS {state}" for state in states)
    chances = ask(blank, model, items)
    rescaled = chances.div(chances.sum(axis=1), axis=0)
    assert measure(blank, model, "Log Score") == pytest.approx(
        -metrics.log_loss(NEW.Tier, rescaled)
    )
    pd.testing.assert_frame_equal(ask(blank, model, items.replace("')", "', IF_KNOWN)")), rescaled)


@pytest.mark.parametrize("model", ["Tree", "Bayes", "Logistic", "Rules"])
def test_blank_and_deleted_targets_score_alike(blank, deleted, model):
    assert measure(blank, model, "Lift") == pytest.approx(measure(deleted, model, "Lift"), abs=0.02)


@pytest.mark.parametrize("model", ALGORITHMS)
def test_missing_is_not_predicted_though_it_is_commonest(blank, model):
    assert ask(blank, model, "Predict(Tier) AS p").p.notna().all()


@pytest.mark.parametrize("model", ALGORITHMS)
def test_a_charts_thresholds_select_its_cases_in_a_query(blank, model):
    result = blank.execute(f"CALL SystemGetRocTable({model}, @new, 'Tier', 'gold')", {"new": NEW})
    chances = ask(blank, model, "PredictProbability(Tier, 'gold', IF_KNOWN) AS p").p.to_numpy()
    is_gold = (NEW.Tier == "gold").to_numpy()
    for _, false_alarms, found, threshold in result.fetchall()[1:]:
        taken = chances >= threshold
        assert (taken[~is_gold].mean(), taken[is_gold].mean()) == (false_alarms, found)
    assert any("IF_KNOWN" in notice for notice in result.notices)


def test_rules_predict_a_lone_target_as_if_its_blank_cases_were_deleted(blank, deleted):
    items = "Predict(Tier), PredictProbability(Tier, 'gold', IF_KNOWN), PredictSupport(Tier)"
    assert ask(blank, "Rules", items).to_numpy().ravel().tolist() == pytest.approx(
        ask(deleted, "Rules", items).to_numpy().ravel().tolist()
    )


def test_the_rule_behind_a_prediction_is_named_if_the_content_lists_it(deleted):
    """With one blank among thousands, much the same rules fire as with none."""

    def captions(db):
        content = dict(db.execute("SELECT NODE_UNIQUE_NAME, NODE_CAPTION FROM Rules.CONTENT"))
        return list(ask(db, "Rules", "PredictNodeId(Tier) AS id").id.map(content))

    with_a_blank = pd.concat([CASES[~IS_BLANK], CASES[IS_BLANK].head(1).assign(Tier=None)])
    assert captions(trained(with_a_blank)) == captions(deleted)
    assert len(set(captions(deleted))) > 5


def test_with_every_target_known_the_option_changes_nothing(deleted):
    items = "PredictProbability(Tier, 'gold') AS a, PredictProbability(Tier, 'gold', IF_KNOWN) AS b"
    both = ask(deleted, "Bayes", items)
    assert list(both.a) == list(both.b)


def test_importance_ignores_what_only_tells_which_targets_are_blank():
    random = np.random.default_rng(3)
    rows = CASES.assign(Area=random.permutation(CASES.Area))
    db = trained(rows.assign(Tier=rows.Tier.mask((rows.Area == "west") & (rows.Id % 10 > 0))))
    found = db.execute("CALL SystemGetAttributeImportance(Bayes, 1, 'Tier')").to_pandas()
    assert abs(found.set_index("Attribute").Importance["Area"]) < 0.005
