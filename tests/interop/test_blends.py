"""Exports of `Automatic`, whose members read derived inputs."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.algorithms.automatic import plans, train
from dmxlite.algorithms.automatic.derivations import CalendarPart
from dmxlite.algorithms.automatic.export import calendar_part
from dmxlite.algorithms.forms.answers import Answer
from dmxlite.algorithms.forms.expressions import Definitions, Input
from dmxlite.interop.pmml.evaluation import Evaluator
from tests.interop.models import assert_same, exported, predictions

ITEMS = ["Kind", "PredictProbability(Kind, 1)", "Amount"]


def synthetic_cases(count, missing_share):
    random = np.random.default_rng(count)
    size, shop = random.lognormal(size=count), random.integers(30, size=count)
    hours, colour = random.integers(24 * 800, size=count), random.integers(3, size=count)
    amount = np.log(size) + np.sin(shop) + (hours // 24 % 7 < 2) * colour + (hours % 24 > 15)
    amount += random.normal(0, 0.3, count)
    inputs = {
        "Size": size,
        "Shop": np.char.add("shop ", shop.astype(str)),
        "Colour": colour,
        "Sold": np.datetime64("2019-06-01", "us") + hours.astype("m8[h]"),
    }
    return pa.table(
        {"Id": np.arange(count)}
        | {
            name: pa.array(values, mask=random.random(count) < missing_share)
            for name, values in inputs.items()
        }
        | {"Kind": np.digitize(amount, [0, 1.5]), "Amount": np.exp(amount / 2)}
    )


CASES = synthetic_cases(30, missing_share=0.15)


@cache
def trained():
    db, rows = dmxlite.connect(), synthetic_cases(200, missing_share=0)
    db.execute("""
        CREATE MINING MODEL m (Id LONG KEY, Size DOUBLE CONTINUOUS, Shop TEXT DISCRETE,
          Colour LONG DISCRETE, Sold DATE CONTINUOUS, Kind LONG DISCRETE PREDICT_ONLY,
          Amount DOUBLE CONTINUOUS PREDICT_ONLY) USING Automatic""")
    # Small members, and all of them, keep the exports quick and leave no kind out.
    with pytest.MonkeyPatch.context() as patch:
        network = plans.Plan._network
        patch.setattr(plans.Plan, "_network", lambda *arguments: network(*arguments[:-1], 3))
        patch.setattr(plans, "_FEWEST_ROUNDS", 1)
        patch.setattr(plans, "_MOST_ROUNDS", 1)
        patch.setattr(train, "blend_weights", lambda *arguments: np.full(len(arguments[-1]), 0.2))
        db.execute("INSERT INTO m BY NAME @rows", {"rows": rows})
    return db


def assert_predicts_alike(*found):
    for column, expected in zip(found, predictions(trained(), "m", ITEMS, CASES), strict=True):
        assert len(set(expected)) > 2
        assert_same(column, expected)


def test_a_database_predicts_as_dmxlite_does(engine, tmp_path):
    dialect, run = engine
    found = run(exported(trained(), "m", tmp_path / "m.sql", f"SQL '{dialect}'"), CASES)
    assert_predicts_alike(found["Kind"], found["Kind=1"], found["Amount"])


def test_jpmml_predicts_as_dmxlite_does(jpmml, tmp_path):
    document = exported(trained(), "m", tmp_path / "m.pmml", "PMML")
    (kind, errors), (amount, _) = (jpmml(document, CASES, f"m.{name}") for name in ITEMS[::2])
    assert errors == []
    assert_predicts_alike(kind["Kind"], kind["probability(1)"], amount["Amount"])


def test_an_export_is_read_back_and_predicts_alike(tmp_path):
    db, document = dmxlite.connect(), exported(trained(), "m", tmp_path / "m.pmml", "PMML")
    db.execute("CREATE MINING MODEL m FROM PMML @document", {"document": document})
    assert_predicts_alike(*predictions(db, "m", ITEMS, CASES))


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (CalendarPart.HOUR, lambda moment: moment.hour + 1),
        (CalendarPart.WEEKDAY, datetime.isoweekday),
        (CalendarPart.DAY_OF_MONTH, lambda moment: moment.day),
        (CalendarPart.DAY_OF_YEAR, lambda moment: moment.timetuple().tm_yday),
        (CalendarPart.MONTH, lambda moment: moment.month),
    ],
)
def test_a_dates_parts_are_right_across_leap_years_and_centuries(part, expected):
    starts = (datetime(year, 1, 1) for year in (1, 1899, 1968, 1999, 2099, 9996))
    moments = [start + timedelta(hours=23 * step) for start in starts for step in range(1000)]
    days = np.array([(moment - datetime(1970, 1, 1)) / timedelta(1) for moment in moments])
    value = calendar_part(Input("day"), part, definitions := Definitions())
    answer = Answer(value=value, probability=1.0, definitions=definitions.listed)
    assert Evaluator(answer, {})({"day": days}, len(days))[0].tolist() == [*map(expected, moments)]


def test_a_model_that_reads_words_is_refused_by_name(tmp_path):
    db, notes = (
        dmxlite.connect(),
        [f"{mood} service {n}" for n in range(60) for mood in ("good", "bad")],
    )
    db.execute(
        "CREATE MINING MODEL m (Id LONG KEY, Note TEXT WORDS, Left_ LONG DISCRETE PREDICT) USING Automatic"
    )
    rows = pa.table({"Id": range(120), "Note": notes, "Left_": [0, 1] * 60})
    db.execute("INSERT INTO m BY NAME @rows", {"rows": rows})
    with pytest.raises(dmxlite.NotSupportedError, match=r"it reads \[Note\] as words"):
        exported(db, "m", tmp_path / "m.pmml", "PMML")
