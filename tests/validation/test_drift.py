"""SystemGetDrift, against shares counted by pandas."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests import adventureworks
from tests.validation.shoppers import TREES, part, shop, shoppers

FRAME = shoppers(1000)


@pytest.fixture(scope="module")
def db():
    east = f"Area, Age AS Years, Buys PREDICT) USING {TREES} WITH FILTER(Area = 'east')"
    return shop(FRAME, East=east)


def drift(db, rows, model=""):
    result = db.execute(f"CALL SystemGetDrift(S, {model}@rows)", {"rows": rows})
    return result.to_pandas().set_index("Attribute")


def index(old, new):
    shares = pd.concat([each.value_counts(normalize=True) for each in (old, new)], axis=1)
    before, after = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return ((after - before) * np.log(after / before)).sum()


def test_the_training_cases_have_not_drifted(db):
    found = drift(db, part(db, FRAME, "IsTrainingCase()"))
    assert set(found.index) == {*FRAME.columns[1:], "Basket.Amount"}
    assert not found.StabilityIndex.any() and not found.UnseenShare.any()
    assert found.MissingShare.equals(found.TrainingMissingShare)


def test_states_are_compared_with_the_training_cases_alone(db):
    new = shoppers(400, 1)
    new["Area"] = ["moon"] * 30 + ["mars"] * 10 + [None] * 60 + list(new.Area[100:].str.upper())
    found = drift(db, new)
    assert found.index[0] == "Area"
    area = found.loc["Area"]
    binned = new.Area.str.lower().replace("mars", "moon").fillna("?")
    old = part(db, FRAME, "IsTrainingCase()").Area
    assert area.StabilityIndex == pytest.approx(index(old, binned))
    assert (area.TrainingMissingShare, area.MissingShare, area.UnseenShare) == (0, 0.15, 0.1)
    assert list(area.UnseenStates) == [
        {"State": "moon", "Cases": 30},
        {"State": "mars", "Cases": 10},
    ]


def test_numbers_are_compared_by_training_decile(db):
    old, new = part(db, FRAME, "IsTrainingCase()").Income, shoppers(500, 1)
    new["Income"] = 2 * new.Income + 1
    known = old.dropna().sort_values().to_numpy()
    cuts = [-np.inf, *(known[-(-len(known) * at // 10) - 1] for at in range(1, 10)), np.inf]
    binned = (pd.cut(each, cuts, labels=False).fillna(-1) for each in (old, new.Income))
    found = drift(db, new).loc["Income"]
    assert found.StabilityIndex == pytest.approx(index(*binned))
    assert found.MissingShare == new.Income.isna().mean()
    assert found.UnseenShare == ((new.Income < old.min()) | (new.Income > old.max())).mean()


@pytest.mark.parametrize("usual", [0.0, 1.0])
def test_a_number_that_nearly_all_cases_share_hides_no_change(usual):
    db = shop(FRAME.assign(Age=np.where(FRAME.Id % 25, usual, 1 - usual)))
    assert drift(db, FRAME.assign(Age=FRAME.Id % 2)).StabilityIndex["Age"] > 1


def test_nested_rows_are_compared_as_rows(db):
    new = shoppers(300, 1)
    new["Basket"] = [[{"Good": "gin", "Amount": 1.0}], *new.Basket[1:200], *[[]] * 100]
    old = part(db, FRAME, "IsTrainingCase()")
    goods = [each.Basket.explode().dropna().str["Good"] for each in (old, new)]
    found = drift(db, new).loc["Basket"]
    assert found.StabilityIndex == pytest.approx(index(*goods))
    assert found.MissingShare == (new.Basket.str.len() == 0).mean()
    assert found.TrainingMissingShare == (old.Basket.str.len() == 0).mean()
    assert list(found.UnseenStates) == [{"State": "gin", "Cases": 1}]


def test_a_model_brings_its_columns_and_its_filter(db):
    found = drift(db, FRAME, "East, ")
    assert set(found.index) == {"Area", "Years", "Buys"}
    assert found.UnseenShare["Area"] == (FRAME.Area != "east").mean()


def test_columns_that_the_source_lacks_come_last(db):
    found = drift(db, FRAME[["Noise"]])
    assert list(found.StabilityIndex.dropna().index) == ["Noise"] == list(found.index[:1])
    assert (found.MissingShare[1:] == 1).all()


def test_a_data_set_may_stand_for_the_source(db):
    found = db.execute("CALL SystemGetDrift(S, 2)").to_pandas().set_index("Attribute")
    assert found.StabilityIndex.equals(drift(db, part(db, FRAME, "IsTestCase()")).StabilityIndex)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("S", "the source is missing"),
        ("S, Nobody, 2", "there is no model"),
        ("S, (SELECT 1 AS Aera)", r"mapped to an input of structure \[S\]"),
    ],
)
def test_bad_calls(db, arguments, message):
    with pytest.raises(dmxlite.Error, match=message):
        db.execute(f"CALL SystemGetDrift({arguments})").fetchall()


def test_the_prospects_education_is_cut_short(real_data):
    db = adventureworks.targeted_mailing(real_data, "30 PERCENT")
    source = "SELECT *, Education AS EnglishEducation FROM ProspectiveBuyer"
    worst = db.execute(f"CALL SystemGetDrift(TM, OPENQUERY(Shop, '{source}'))").to_pandas().iloc[0]
    counts = pd.read_csv(
        real_data / "adventureworks" / "ProspectiveBuyer.csv"
    ).Education.value_counts()
    assert worst.Attribute == "EnglishEducation"
    assert {row["State"]: row["Cases"] for row in worst.UnseenStates} == dict(
        counts.drop("Bachelors")
    )
    assert worst.UnseenShare == pytest.approx(1 - counts["Bachelors"] / counts.sum())


def test_of_a_column_whose_existence_is_modelled_only_that_is_compared():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Note TEXT DISCRETE MODEL_EXISTENCE_ONLY);
        INSERT INTO S (Id, Note) @rows""",
        {"rows": pd.DataFrame({"Id": range(4), "Note": ["a", "b", None, None]})},
    )
    new = {"rows": pd.DataFrame({"Note": ["c", "d", "e", None]})}
    index = pytest.approx(0.25 * np.log(0.75 / 0.5) - 0.25 * np.log(0.25 / 0.5))
    found = db.execute("CALL SystemGetDrift(S, @rows)", new).fetchall()
    assert found == [("Note", index, 0.5, 0.25, 0, [])]


@pytest.mark.parametrize(("count", "is_noted"), [(20, True), (400, False)])
def test_too_few_cases_for_the_index_are_noted(db, count, is_noted):
    result = db.execute("CALL SystemGetDrift(S, @rows)", {"rows": shoppers(count, 1)})
    result.fetchall()
    assert any("chance alone" in notice for notice in result.notices) == is_noted
