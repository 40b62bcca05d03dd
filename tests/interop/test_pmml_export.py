"""FORMAT PMML: an independent scorer gives dmxlite's predictions, and so does importing it."""

from datetime import datetime
from xml.etree.ElementTree import fromstring

import pytest

import dmxlite
from dmxlite.errors import bracket
from tests.interop.documents import imported
from tests.interop.models import (
    LABELS,
    MODELS,
    QUERIED,
    assert_same,
    exported,
    predictions,
    subjects_of,
    trained_catalog,
)


@pytest.fixture
def db():
    return trained_catalog()


def spelt(state):
    return (
        state.isoformat()
        if isinstance(state, datetime)
        else str(state).lower()
        if isinstance(state, bool)
        else str(state)
    )


@pytest.mark.parametrize("model", MODELS)
def test_jpmml_predicts_as_dmxlite_does(db, model, jpmml, tmp_path):
    document, subjects = exported(db, model, tmp_path / "m.pmml", "PMML"), subjects_of(model)
    for name, items in subjects.items():
        found, errors = jpmml(document, QUERIED, f"{model}.{name}" if len(subjects) > 1 else model)
        assert errors == []
        values, probabilities = predictions(db, model, items)
        if name != "Day":  # A date does not come back, but its probabilities do.
            assert_same(found[name], values)
        if any(each.startswith("probability(") for each in found):
            chances = [found[f"probability({spelt(state)})"][at] for at, state in enumerate(values)]
            assert_same(chances, probabilities)
        else:
            assert name in ("Spend", "Visits") or "k_means" in model


@pytest.mark.parametrize("model", MODELS)
def test_an_export_comes_back_with_the_same_predictions(db, model, tmp_path):
    subjects = subjects_of(model)
    items = [item for pair in subjects.values() for item in pair]
    items += [f"PredictStdev({each})" for each in ("Spend", "Visits") if each in subjects]
    items += ["RangeMin(Band)", "PredictProbability(Band, 50)"] * ("Band" in subjects)
    for name in {"Label", "Patchy"} & set(subjects):
        states = ["NULL", *("'" + each.replace("'", "''") + "'" for each in LABELS)]
        items += [f"PredictProbability({bracket(name)}, {state})" for state in states]
        items += [f"Predict({name}, INCLUDE_NULL)", f"PredictAdjustedProbability({name})"]
        # These models' supports count only the cases that they were fitted to.
        is_fitted = model in ("logistic", "network", "boosted", "forest")
        items += [f"PredictSupport({name})"] * (not is_fitted)
    again = imported(exported(db, model, tmp_path / "m.pmml", "PMML"))
    for found, expected in zip(
        predictions(again, "m", items), predictions(db, model, items), strict=True
    ):
        assert_same(found, expected)


@pytest.mark.parametrize("model", ["tree", "predicting_clusters"])
def test_an_imported_model_is_saved_in_a_catalog(db, model, tmp_path):
    items = [item for pair in subjects_of(model).values() for item in pair]
    with dmxlite.connect(tmp_path / "catalog") as first:
        imported(exported(db, model, tmp_path / "m.pmml", "PMML"), first)
    with dmxlite.connect(tmp_path / "catalog") as second:
        for found, expected in zip(
            predictions(second, "m", items), predictions(db, model, items), strict=True
        ):
            assert_same(found, expected)
        services = second.execute("SELECT SERVICE_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS")
        assert services.fetchall() == [(MODELS[model][2].split()[0],)]


def test_a_models_pmml_is_one_row(db, tmp_path):
    query = "SELECT MODEL_NAME, MODEL_PMML, SIZE FROM tree.PMML"
    ((name, text, size),) = db.execute(query).fetchall()
    assert (name, text) == ("tree", exported(db, "tree", tmp_path / "m.pmml", "PMML"))
    assert size == (tmp_path / "m.pmml").stat().st_size
    ids = {each.get("id") for each in fromstring(text).iterfind(".//{*}Node")}
    content = db.execute("SELECT NODE_UNIQUE_NAME FROM tree.CONTENT WHERE NODE_TYPE > 1")
    assert ids == {each for (each,) in content.fetchall()}


def test_the_rowset_has_the_models_that_pmml_can_hold_and_names_the_others(db):
    result = db.execute("SELECT MODEL_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODEL_CONTENT_PMML")
    assert [name for (name,) in result.fetchall()] == sorted(MODELS)
    assert result.notices == [
        "model [date_estimate] cannot be exported as PMML: PMML cannot estimate a date, such as [Left]",
        "model [existence] cannot be exported as PMML: PMML cannot predict only whether [Note] has a value",
        "model [text_buckets] cannot be exported as PMML: PMML has no buckets of text",
    ]
