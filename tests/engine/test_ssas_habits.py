"""What scripts that were written for SSAS rely on, checked against counts of synthetic cases."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import dmxlite

RANDOM = np.random.default_rng(0)
COUNT = 600
PEOPLE = pd.DataFrame(
    {
        "Id": range(COUNT),
        "Zone": (zones := RANDOM.choice(["east", "north", "west"], COUNT)),
        "Age": (ages := RANDOM.normal(40, 10, COUNT) + 8 * (zones == "east")),
        "Tier": np.where(RANDOM.random(COUNT) < 0.5, RANDOM.choice(list("abc"), COUNT), "a"),
        "Spend": ages * 2 + RANDOM.normal(0, 15, COUNT),
    }
).assign(Tier=lambda rows: rows.Tier.mask((rows.Zone == "east") & (rows.Id % 2 == 0), "c"))


def walk():
    """Pages in a chain that loops, so that a step can be taken more than once."""
    pages = [RANDOM.choice(["home", "list"], p=[0.7, 0.3])]
    while RANDOM.random() < 0.7:
        pages.append(
            RANDOM.choice([page for page in ("home", "list", "cart") if page != pages[-1]])
        )
    return list(map(str, pages))


WALKS = [walk() for _ in range(4000)]
VISITS = pd.DataFrame(
    {
        "Id": range(len(WALKS)),
        "Pages": [[{"Step": n, "Page": page} for n, page in enumerate(pages)] for pages in WALKS],
    }
)


@pytest.fixture(scope="module")
def db():
    db = dmxlite.connect()
    db.executescript(
        """
        CREATE MINING STRUCTURE People (Id LONG KEY, Zone TEXT DISCRETE, Age DOUBLE CONTINUOUS,
          Tier TEXT DISCRETE, Spend DOUBLE CONTINUOUS);
        ALTER MINING STRUCTURE People ADD MINING MODEL Groups (Id, Zone, Age, Tier)
          USING Microsoft_Clustering (CLUSTER_COUNT = 4) WITH DRILLTHROUGH;
        ALTER MINING STRUCTURE People ADD MINING MODEL Bayes (Id, Zone, Tier PREDICT)
          USING Microsoft_Naive_Bayes;
        ALTER MINING STRUCTURE People ADD MINING MODEL Tree (Id, Zone, Age, Tier PREDICT)
          USING Microsoft_Decision_Trees;
        ALTER MINING STRUCTURE People ADD MINING MODEL Net (Id, Zone, Age, Spend PREDICT)
          USING Microsoft_Logistic_Regression;
        ALTER MINING STRUCTURE People ADD MINING MODEL Rules (Id, Zone PREDICT, Tier PREDICT)
          USING Microsoft_Association_Rules (MINIMUM_PROBABILITY = 0.1) WITH DRILLTHROUGH;
        INSERT INTO People BY NAME @people;
        CREATE MINING MODEL Paths (Id LONG KEY,
          Pages TABLE (Step LONG KEY SEQUENCE, Page TEXT DISCRETE PREDICT))
          USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 1);
        INSERT INTO Paths BY NAME @visits;
        CREATE MINING MODEL Trend (Id LONG KEY TIME, Zone TEXT KEY, Spend DOUBLE CONTINUOUS PREDICT)
          USING Microsoft_Time_Series (FORECAST_METHOD = 'ARTXP');
        INSERT INTO Trend (Id, Zone, Spend) @series""",
        {
            "people": PEOPLE,
            "visits": VISITS,
            "series": pd.DataFrame({"Id": range(40), "Zone": "east", "Spend": PEOPLE.Spend[:40]}),
        },
    )
    return db


def table(db, text):
    return db.execute(text).to_pandas()


def test_the_commonest_itemsets_and_likeliest_rules_come_first(db):
    nodes = table(db, "SELECT * FROM Rules.CONTENT")
    itemsets, rules = nodes[nodes.NODE_TYPE == 7], nodes[nodes.NODE_TYPE == 8]
    counts = [*Counter(PEOPLE.Zone).values(), *Counter(PEOPLE.Tier).values()]
    counts += [n for n in Counter(zip(PEOPLE.Zone, PEOPLE.Tier, strict=True)).values() if n >= 18]
    assert list(itemsets.NODE_SUPPORT) == sorted(counts, reverse=True)
    assert rules.NODE_PROBABILITY.is_monotonic_decreasing and len(rules) > 8
    # An id names the same node to a filter, which builds only some rows, and to drillthrough.
    for node in nodes[1::3].itertuples():
        chosen = f"FROM Rules.CONTENT WHERE NODE_UNIQUE_NAME = '{node.NODE_UNIQUE_NAME}'"
        assert db.execute(f"SELECT NODE_CAPTION {chosen}").fetchall() == [(node.NODE_CAPTION,)]
        cases = f"SELECT COUNT(*) FROM Rules.CASES WHERE IsInNode('{node.NODE_UNIQUE_NAME}')"
        assert db.execute(cases).fetchone() == (node.NODE_SUPPORT,)


def test_cluster_supports_are_whole_and_add_up(db):
    nodes = table(db, "SELECT * FROM Groups.CONTENT WHERE NODE_TYPE = 5")
    exact = nodes.NODE_PROBABILITY * COUNT
    assert (exact % 1 > 0.01).any() and (nodes.NODE_SUPPORT % 1 == 0).all()
    assert nodes.NODE_SUPPORT.sum() == COUNT and (abs(nodes.NODE_SUPPORT - exact) < 1).all()


def test_a_series_is_its_own_model_column(db):
    query = "SELECT MSOLAP_MODEL_COLUMN FROM Trend.CONTENT WHERE ATTRIBUTE_NAME = 'east:Spend'"
    assert set(db.execute(query).fetchall()) == {("east:Spend",)}


@pytest.mark.parametrize("node", ["''", "'1'", "'001'"])
def test_characteristics_give_the_share_of_sequences_that_take_each_step(db, node):
    rows = table(db, f"CALL GetClusterCharacteristics('Paths', {node}, 0)")
    found = rows[rows.Attributes == "Page.Transitions"].set_index("Values").Frequency.to_dict()
    taken = Counter(step for pages in WALKS for step in set(pairwise(["[Start]", *pages, "[End]"])))
    expected = {" -> ".join(step): count / len(WALKS) for step, count in taken.items()}
    assert found == pytest.approx(expected, abs=0.015)
    for step in "[Start] -> list", "cart -> [End]":
        assert found[step] == pytest.approx(expected[step], rel=1e-6)


@pytest.mark.parametrize(
    ("loose", "plain"),
    [
        ("GetClusterProfiles('Groups', '2', 0.001)", "GetClusterProfiles('Groups', 2, 0)"),
        (
            "GetClusterProfiles('Groups', 9223372036854775807, '0.9')",
            "GetClusterProfiles('Groups', 0, 1)",
        ),
        (
            "GetClusterDiscrimination('Groups', 2, '0', '0.001', 'true')",
            "GetClusterDiscrimination('Groups', '002', '', 0.001, TRUE)",
        ),
        ("GetNodeGraph('Groups', '', 0)", "GetNodeGraph('Groups')"),
        ("GetNodeGraph('Groups', '')", "GetNodeGraph('Groups', 0.001)"),
        (
            "GetRules('Rules', '0', 3.2, '1', '0.1', -9, NULL, 0)",
            "GetRules('Rules', 0, 3, 1, 0.1, -9, '', FALSE)",
        ),
        (
            "GetAttributeDiscrimination('Bayes', 100000001, 'c', 1, 'b', '2', 0, 1)",
            "GetAttributeDiscrimination('Bayes', '100000001', 'c', 1, '', 2, 0, TRUE)",
        ),
        (
            "GetAttributeDiscrimination('Bayes', '100000001', 'no such', 2, 'c', 1, 0, TRUE)",
            "GetAttributeDiscrimination('Bayes', '100000001', 'c', 2, 'c', 1, 0, TRUE)",
        ),
        (
            "GetAttributeScores('Net', '', 'Spend', 50, 1, 'All other states', 2, 0)",
            "GetAttributeScores('Net', '', 'Spend', 50, 1, NULL, 2, 0)",
        ),
    ],
)
def test_viewers_read_arguments_loosely(db, loose, plain):
    assert db.execute(f"CALL {loose}").fetchall() == db.execute(f"CALL {plain}").fetchall() != []


def test_leading_zeros_do_not_count_in_a_clusters_id_but_do_in_a_trees(db):
    query = "SELECT Id FROM Groups.CASES WHERE IsInNode('{}')"
    assert db.execute(query.format(2)).fetchall() == db.execute(query.format("002")).fetchall()
    with pytest.raises(dmxlite.Error, match="has no node '2'"):
        db.execute("SELECT * FROM Tree.CONTENT WHERE IsDescendant('2')")


@pytest.mark.parametrize(
    ("call", "column"),
    [
        ("GetClusterDiscrimination('Groups', '1', '2', {}, TRUE)", "Score"),
        ("GetAttributeScores('Net', '', 'Spend', 50, 1, 120, 1, {})", "Scores"),
    ],
)
def test_a_threshold_above_one_is_a_score(db, call, column):
    every, large = (table(db, f"CALL {call.format(least)}")[column] for least in (0, 30))
    assert list(large) == list(every[every.abs() > 30]) != list(every)


def test_graphs_of_one_cluster_and_of_added_nodes(db):
    whole, own = (table(db, f"CALL GetNodeGraph('Groups', '{node}', 0)") for node in ("", 2))
    ends = ["NODE_UNIQUE_NAME_1", "NODE_UNIQUE_NAME_2"]
    links = whole[(whole.NODE_TYPE == 2) & (whole[ends] == "002").any(axis=1)]
    assert list(own[own.NODE_TYPE == 2].MSOLAP_NODE_SCORE) == list(links.MSOLAP_NODE_SCORE)
    assert len(links) == 3
    assert list(table(db, "CALL DTAddNodes('Tree', '0', '1')")) == [*ends, "MSOLAP_NODE_SCORE"]


def test_a_continuous_target_takes_any_range(db):
    rows = table(db, "CALL GetAttributeScores('Net', '', 'Spend', '70 - 75', 1, '>= 76', 1, 0)")
    mean, deviation = db.execute("""
        SELECT Spend, PredictStdev(Spend) FROM Net
        NATURAL PREDICTION JOIN (SELECT 'east' AS Zone) AS t""").fetchone()
    spend, east = norm(mean, deviation), rows.set_index("Values").loc["east"]
    assert east.NodeProbability1 == pytest.approx(spend.cdf(75) - spend.cdf(70), rel=0.01)
    assert east.NodeProbability2 == pytest.approx(spend.sf(76), rel=0.01)
    with pytest.raises(dmxlite.Error, match="must start below its end"):
        db.execute("CALL GetAttributeScores('Net', '', 'Spend', '9 - 3', 1, '', 2, 0)")


def test_an_input_is_fixed_at_the_middle_of_a_range(db):
    call = """CALL GetAttributeScores('Net', '<NewDataSet><Table1><InputName>Age</InputName>
        <InputValue>{}</InputValue></Table1></NewDataSet>', 'Spend', 50, 1, 120, 1, 0)"""
    assert table(db, call.format("20 - 30")).equals(table(db, call.format(25)))


def test_the_lift_table_has_its_totals(db):
    rows = table(db, "CALL SystemGetLiftTable(Bayes, 1, 'Tier', 'c')")
    assert set(rows.TotalCases) == {COUNT}
    assert set(rows.TotalAttributeValueCases) == {(PEOPLE.Tier == "c").sum()}


def test_exists_in_a_nested_filter_keeps_the_rows_of_the_cases_that_pass(db):
    db.executescript("""
        ALTER MINING STRUCTURE Paths_Structure ADD MINING MODEL Carts (Id, Pages (Step, Page PREDICT)
          WITH FILTER (Page <> 'cart' AND EXISTS (SELECT * FROM Pages WHERE Page = 'cart')))
          USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 1) WITH DRILLTHROUGH;
        INSERT INTO Carts""")
    found = db.execute("SELECT Pages FROM Carts.CASES ORDER BY Id").fetchall()
    assert [[row["Page"] for row in rows] for (rows,) in found] == [
        [page for page in pages if page != "cart" and "cart" in pages] for pages in WALKS
    ]


SINGLETON = "SELECT PredictProbability(Tier) FROM Tree NATURAL PREDICTION JOIN (SELECT {}) AS t"


@pytest.mark.parametrize(
    "values",
    ["30 AS Age, 'x' AS Hobby", "30 AS Age, 'x' AS Phone", "30 AS Age, 'east' AS Zone, 1 AS Zones"],
)
def test_a_spare_value_gets_a_notice(db, values):
    used, spare = values.rsplit(", ", 1)
    expected = db.execute(SINGLETON.format(used)).fetchall()
    for _ in range(2):  # The second time, the plan is cached.
        result = db.execute(SINGLETON.format(values))
        assert result.fetchall() == expected
        name = spare.split()[-1]
        assert result.notices == [f"values ignored, since the model has no such column: [{name}]"]


def test_two_letters_inside_an_inputs_name_are_no_near_miss(db):
    result = db.execute(SINGLETON.format("30 AS Age, 1 AS [On]"))
    assert "values ignored, since the model has no such column: [On]" in result.notices


@pytest.mark.parametrize("name", ["Zoen", "Zne", "Zones", "Zome", "ZoneName"])
def test_a_near_miss_of_an_unmapped_input_is_refused(db, name):
    with pytest.raises(dmxlite.Error, match=rf"no column \[{name}\]") as raised:
        db.execute(SINGLETON.format(f"30 AS Age, 'east' AS {name}"))
    assert "[Zone]" in raised.value.hint


def test_spare_values_of_nested_tables_and_series_get_notices(db):
    for name, query in {
        "[Pages].[Seconds]": """SELECT Cluster() FROM Paths NATURAL PREDICTION JOIN
            (SELECT (SELECT 1 AS Step, 'home' AS Page, 3 AS Seconds) AS Pages) AS t""",
        "[Clerk]": """SELECT PredictTimeSeries(Spend, 1, EXTEND_MODEL_CASES) FROM Trend NATURAL
            PREDICTION JOIN (SELECT 40 AS Id, 'east' AS Zone, 80 AS Spend, 1 AS Clerk) AS t""",
    }.items():
        result = db.execute(query)
        assert result.fetchall() and result.notices[-1].endswith(f"no such column: {name}")
