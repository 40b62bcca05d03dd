"""A state that a query names must exist. The data is synthetic."""

import pandas as pd
import pytest

import dmxlite

ASKING = [
    "PredictProbability(Class, {})",
    "PredictProbability(Class, {}, IF_KNOWN)",
    "PredictAdjustedProbability(Class, {})",
    "PredictSupport(Predict(Class), {})",
    "PredictExplanation(Class, 1, {})",
    "ExplanationBaseline(Class, {})",
    "ExplanationScale(Class, {})",
]


@pytest.fixture(scope="module")
def db():
    db = dmxlite.connect()
    db.executescript("""
        CREATE MINING STRUCTURE S (Id LONG KEY, Size LONG DISCRETE, Class TEXT DISCRETE,
            Paid BOOLEAN DISCRETE, Note TEXT DISCRETE);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Size PREDICT, Class PREDICT, Paid PREDICT,
            Note MODEL_EXISTENCE_ONLY PREDICT)
        USING Microsoft_Naive_Bayes WITH FILTER (Class <> 'odd')""")
    rows = pd.DataFrame(
        {"Id": range(30), "Size": [1, 2, 3] * 10, "Class": ["good", "bad", "odd"] * 10}
    ).assign(Paid=True, Note=["late", None] * 15)
    db.execute("INSERT INTO S (Id, Size, Class, Paid, Note) @rows", {"rows": rows})
    return db


def ask(db, item, **parameters):
    source = "(SELECT 1 AS Size, 'god' AS Class) AS t"
    return db.execute(
        f"SELECT {item} FROM M NATURAL PREDICTION JOIN {source}", parameters
    ).fetchone()[0]


@pytest.mark.parametrize("item", ASKING)
@pytest.mark.parametrize("state", ["'god'", "@state"])
def test_a_misspelt_state_is_refused_with_its_near_miss(db, item, state):
    ask(db, item.format(state.replace("god", "GOOD")), state="GOOD")  # Its plan is now cached.
    with pytest.raises(dmxlite.ProgrammingError, match="has no state 'god'") as caught:
        ask(db, item.format(state), state="god")
    assert "good" in caught.value.hint


@pytest.mark.parametrize("arguments", ["Size, 7", "Size, -1", "Class, ''", "Note, 'absent'"])
def test_other_kinds_of_unknown_state_are_refused(db, arguments):
    with pytest.raises(dmxlite.ProgrammingError, match="has no state"):
        ask(db, f"PredictProbability({arguments})")


@pytest.mark.parametrize("arguments", ["Class, 'odd'", "Class, t.Class", "Paid, FALSE"])
def test_a_state_that_only_the_model_lacks_has_no_chance(db, arguments):
    assert ask(db, f"PredictProbability({arguments})") == 0


def test_existence_is_asked_for_by_name_or_by_a_value(db):
    chances = [
        ask(db, f"PredictProbability(Note, '{it}')") for it in ("Existing", "late", "missing")
    ]
    assert chances == pytest.approx([0.5] * 3)


def test_a_procedure_takes_a_boolean_that_no_case_has(db):
    rows = db.execute("CALL SystemGetAccuracyResults(M, 1, 'Paid', FALSE)").to_pandas()
    assert rows.set_index("Measure").Value["True Negative"] == 30
