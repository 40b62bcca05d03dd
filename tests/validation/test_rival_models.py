"""Only models that are scored on the same cases and answers compete. The data is synthetic."""

import pytest

from tests.engine.members import club, members

OTHER_CASES = "[Northern]: scored on other cases than [Tree], so their figures do not compare"


@pytest.fixture(scope="module")
def db():
    return club(members(2000).dropna())


def run(db, text):
    result = db.execute(f"CALL SystemGet{text}")
    return result.to_pandas(), result.notices


def test_a_filtered_model_profits_only_from_those_who_pass_its_filter(db):
    cases = db.execute("SELECT * FROM S.CASES WHERE IsTestCase()").to_pandas()
    north = cases[cases.Area == "north"]
    rows, _ = run(db, f"ProfitTable(S, Tree, Northern, 6, 'Tier', 'gold', {len(cases)}, 7, 3, 10)")
    taking_all = rows[rows.Percentile == 100].set_index("ModelName").Value
    assert taking_all.to_dict() == pytest.approx(
        {
            name: 10 * (taken.Tier == "gold").sum() - 3 * len(taken) - 7
            for name, taken in [("Tree", cases), ("Northern", north)]
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        "AccuracyResults(S, Northern, Tree, {}, 'Tier')",
        "Scores(S, Northern, Tree, {}, 'Tier')",
        "LiftTable(S, Northern, Tree, {}, 'Tier')",
        "RocTable(S, Northern, Tree, {}, 'Tier', 'gold')",
    ],
)
def test_a_model_with_cases_of_its_own_is_named(db, text):
    assert OTHER_CASES in run(db, text.format(6))[1]
    assert not any("do not compare" in notice for notice in run(db, text.format(2))[1])


def test_cross_validation_applies_filters_and_says_so(db):
    assert OTHER_CASES in run(db, "CrossValidationSummary(S, Northern, Tree, 2, 0, 'Tier')")[1]


@pytest.mark.parametrize(
    "arguments",
    [
        "Halves, Fifths, 2, 'Band'",
        "Tree, Halves.Band, 2, 'Tier'",
        "Tree, Bayes.Tier = 'basic', 2, 'Tier', 'gold'",
    ],
)
def test_models_with_other_answers_have_no_difference(db, arguments):
    rows, notices = run(db, f"ModelComparison(S, {arguments})")
    assert rows[["Value", "OtherValue"]].notna().all(axis=None)
    assert rows[["Difference", "Lower", "Upper", "PValue"]].isna().all(axis=None)
    assert any("against other answers" in notice for notice in notices)
