"""Models that alias or filter a nested table, side by side. The data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.reports import accuracy
from tests.reports.test_writing import data_in

COUNT = 240


def connect(**models):
    """Every case has tea, and half of them have jam, of which half have 2 jars."""
    db, ids = dmxlite.connect(), np.arange(COUNT)
    items = [
        [{"Item": "tea", "Jars": 1}, *[{"Item": "jam", "Jars": 1 + at % 4}] * (at % 4 < 2)]
        for at in range(COUNT)
    ]
    db.execute("""CREATE MINING STRUCTURE S (Id LONG KEY, Half LONG DISCRETE, Third LONG DISCRETE,
        Size DOUBLE DISCRETIZED, Items TABLE (Item TEXT KEY, Jars LONG DISCRETE))""")
    for name, (columns, rest) in models.items():
        db.execute(
            f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} (Id, {columns})"
            f" USING Microsoft_Decision_Trees {rest}"
        )
    rows = pd.DataFrame({"a": ids, "b": ids % 2, "c": ids % 3, "d": ids % 50, "e": items})
    db.execute("INSERT INTO S (Id, Half, Third, Size, Items (Item, Jars)) @rows", {"rows": rows})
    return db


def leaderboards(db):
    return {each["name"]: each for each in data_in(db.report_html("S"))["accuracy"]}


def ranked(leaderboard):
    return [
        each["name"]
        for each in leaderboard["sets"][0]["standings"]
        if each["rank"] and each["model"]
    ]


@pytest.mark.parametrize(
    ("own", "alias", "target"),
    [
        ("Items PREDICT (Item)", "Items AS Goods PREDICT (Item)", "Items(jam)"),
        ("Items (Item, Jars PREDICT)", "Items (Item, Jars AS Pots PREDICT)", "Items(jam).Jars"),
    ],
)
def test_an_aliased_nested_target_goes_by_the_structures_name(own, alias, target):
    db = connect(Own=(f"Half, {own}", ""), Alias=(f"Half, {alias}", ""))
    rows = db.execute("CALL SystemGetAccuracyResults(S, 1, @t)", {"t": target}).to_pandas()
    values = rows.groupby("ModelName").Value.agg(list)
    assert values["Alias"] == values["Own"]


def test_a_buckets_caption_gets_a_hint():
    db = connect(M=("Half, Size PREDICT", ""))
    with pytest.raises(dmxlite.ProgrammingError, match="any value in it"):
        db.execute("CALL SystemGetScores(S, 1, 'Size', '< 10')")


def test_as_many_cases_are_not_the_same_cases():
    db = connect(
        Even=("Size, Third PREDICT", "WITH FILTER (Half = 0)"),
        Odd=("Size, Third PREDICT", "WITH FILTER (Half = 1)"),
        Twin=("Third PREDICT", "WITH FILTER (Half = 0)"),
    )
    assert ranked(leaderboards(db)["Third"]) == ["Even", "Twin"]


def test_a_row_filter_that_changes_the_answers_loses_the_rank():
    db = connect(
        Cut=("Half, Items PREDICT (Item) WITH FILTER (Jars = 1)", ""),
        Whole=("Half, Items PREDICT (Item)", ""),
    )
    found = leaderboards(db)
    assert ranked(found["Items(jam)"]) == ["Whole"]
    assert ranked(found["Items(tea)"]) == ["Cut", "Whole"]


def test_the_auc_is_over_all_states_though_only_some_are_charted(monkeypatch):
    monkeypatch.setattr(accuracy, "_MOST_STATES", 2)
    db = connect(M=("Half, Items (Item), Third, Size PREDICT", ""))
    board = leaderboards(db)["Size"]
    expected = (
        db.execute("CALL SystemGetLeaderboard(S, 1, 'Size')").to_pandas().set_index("ModelName")
    )
    assert len(board["states"]) == 2
    assert {
        row["name"]: row["figures"]["AUC"] for row in board["sets"][0]["standings"]
    } == pytest.approx(expected.AUC.to_dict())


def test_each_target_counts_its_own_unscored_cases():
    db = connect(M=("Half, Items (Item, Jars PREDICT)", ""))
    assert (
        f"training cases: Items(jam).Jars: [M]: {COUNT // 2} cases not scored: the target is missing"
        in data_in(db.report_html("S"))["notices"]
    )
