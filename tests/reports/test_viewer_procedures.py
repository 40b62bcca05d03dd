"""The viewers' procedures, against counts taken from the cases and against plain queries."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln
from scipy.stats import norm

import dmxlite
from dmxlite.reports.viewers.profiles import Profile, Profiles
from tests import adventureworks

VIEWERS = "System.Microsoft.AnalysisServices.System.DataMining"


def table(db, text, **parameters):
    return db.execute(text, parameters).to_pandas()


@pytest.fixture(scope="module")
def cases(db):
    return table(db, "SELECT * FROM MINING STRUCTURE Mailing.CASES WHERE IsTrainingCase()")


@pytest.fixture(scope="module")
def node(db):
    ((name, node),) = db.execute("CALL GetPredictableAttributes('Bayes')").fetchall()
    assert name == "Bike Buyer"
    return node


def evidence(in1, in2, out1, out2):
    """The same Bayes factor, from SciPy's beta function."""
    return (
        betaln(in1 + 1, in2 + 1)
        + betaln(out1 + 1, out2 + 1)
        - betaln(in1 + out1 + 2, in2 + out2 + 2)
        + betaln(2, 2)
    )


def test_the_printed_counts_give_the_printed_scores():
    counts = np.array([[1102.0, 1927], [2732, 1781], [793, 355], [1005, 1513]])
    profiles = Profiles(
        ["0", "1"], np.array([6545.0, 6394]), [Profile("input", list("abcd"), counts)]
    )
    scored = profiles.discrimination(profiles.only(0), profiles.only(1), 0, True).to_pydict()
    assert scored["Score"] == pytest.approx([-100, 85.323, 53.897, -43.045], abs=0.01)
    assert scored["OutState1"] == [5443, 3813, 5752, 5540]
    assert scored["OutState2"] == [4467, 4613, 6039, 4881]


def test_the_real_mailing_data_has_the_printed_counts(real_data):
    db = adventureworks.connect(real_data)
    db.executescript("""
        CREATE MINING MODEL M (Id LONG KEY, Cars LONG DISCRETE, Education TEXT DISCRETE, Region TEXT DISCRETE,
          Buyer LONG DISCRETE PREDICT) USING Microsoft_Naive_Bayes;
        INSERT INTO M (Id, Cars, Education, Region, Buyer) OPENQUERY(Shop,
          'SELECT CustomerKey, NumberCarsOwned, EnglishEducation, Region, BikeBuyer FROM vTargetMail')""")
    node = db.execute("CALL GetPredictableAttributes('M')").fetchone()[1]
    rows = table(db, "CALL GetAttributeDiscrimination('M', @n, '0', 1, '1', 1, 0, TRUE)", n=node)
    assert rows[["Values", "InState1", "InState2"]][:4].to_numpy().tolist() == [
        ["0", 1551, 2687], ["2", 3868, 2589], ["Partial High School", 1088, 493], ["Pacific", 1436, 2155],
    ]  # fmt: skip
    assert list(np.sign(rows.Score[:4])) == [-1, 1, 1, -1]


def test_attributes_and_targets(db):
    rows = table(db, "CALL System.GetModelAttributes('Income Line')")
    assert rows.to_numpy().tolist() == [
        [0, "Age", "Age", True, False, 4, "", "[Age]", True, 2],
        [1, "Income", "Income", True, True, 8, "", "[Income]", True, 2],
    ]
    tree = db.execute(
        "SELECT ATTRIBUTE_NAME, NODE_UNIQUE_NAME FROM Tree.CONTENT WHERE NODE_TYPE = 2"
    )
    assert db.execute("CALL GetPredictableAttributes('Tree')").fetchall() == tree.fetchall()
    assert db.execute("CALL GetPredictableAttributes('Segments')").fetchall() == [
        ("Bike Buyer", None)
    ]
    assert db.execute("CALL GetPredictableAttributes('Sales')").fetchone() == (
        "M200 Europe:Quantity",
        "TS00000000",
    )


def test_the_histogram_starts_with_missing(db, cases, node):
    rows = db.execute(f"CALL {VIEWERS}.NaiveBayes.GetAttributeHistogram('Bayes', @n)", {"n": node})
    assert rows.fetchall() == [
        ("Missing", 0),
        *cases["Bike Buyer"].value_counts().sort_index().items(),
    ]


@pytest.mark.parametrize(("value", "kind", "state"), [("Yes", 1, "Yes"), ("yes", 2, "No")])
def test_characteristics_are_shares_of_the_values_cases(db, cases, node, value, kind, state):
    rows = table(
        db, "CALL GetAttributeCharacteristics('Bayes', @n, @v, @k, 0.2)", n=node, v=value, k=kind
    )
    own = cases[cases["Bike Buyer"] == state].astype(str)
    counts = {
        (name, v): n for name in set(rows.Attributes) for v, n in own[name].value_counts().items()
    }
    expected = {key: count for key, count in counts.items() if count >= 0.2 * len(own)}
    assert rows.set_index(["Attributes", "Values"]).Support.to_dict() == expected
    assert list(rows.Frequency) == sorted(
        np.array(list(expected.values())) / len(own), reverse=True
    )


def test_discrimination_counts_and_scores(db, cases, node):
    call = "CALL GetAttributeDiscrimination('Bayes', @n, 'Yes', 1, @v, @k, 0, FALSE)"
    rows = table(db, call, n=node, v="No", k=1)
    buys = cases["Bike Buyer"] == "Yes"
    assert len(rows) > 5
    for row in rows.itertuples():
        has = cases[row.Attributes].astype(str) == row.Values
        counts = [(a & b).sum() for a in (has, ~has) for b in (buys, ~buys)]
        assert [row.InState1, row.InState2, row.OutState1, row.OutState2] == counts
        sign = 1 if has[buys].mean() > has[~buys].mean() else -1
        assert row.Score == pytest.approx(sign * evidence(*counts), abs=1e-6)
    assert rows.Score.abs().is_monotonic_decreasing
    pd.testing.assert_frame_equal(table(db, call, n=node, v="", k=2), rows)


def test_clusters_and_profiles_repeat_the_content(db):
    content = "FROM Segments.CONTENT WHERE NODE_TYPE = 5"
    clusters = db.execute(f"SELECT NODE_CAPTION, NODE_UNIQUE_NAME {content}").fetchall()
    assert db.execute("CALL Clustering.GetClusters('Segments')").fetchall() == clusters
    rows = table(db, "CALL Clustering.GetClusterProfiles('Segments', 2, 2)")
    assert list(rows.AttributeName.unique()) == ["Commute", "Region"]
    assert list(rows.columns[4:]) == ["Marginal", *(node for _, node in clusters)]
    shares = f"SELECT FLATTENED (SELECT [PROBABILITY] FROM NODE_DISTRIBUTION WHERE ATTRIBUTE_VALUE = 'Europe') {content}"
    europe = rows[rows.AttributeValue == "Europe"].set_index("ValueTag")
    assert list(europe.index) == ["Probability", "Support"]
    assert list(europe.loc["Probability"].iloc[4:]) == [
        share for (share,) in db.execute(shares).fetchall()
    ]


def test_a_clusters_number_falls_into_ranges_by_its_normal(db):
    profile = table(db, "CALL GetClusterProfiles('Segments', 0, 0)")
    age = profile[(profile.AttributeName == "Age") & (profile.AttributeValueType == 3)].set_index(
        "ValueTag"
    )["001"]
    rows = table(db, "CALL GetClusterCharacteristics('Segments', '001', 0)")
    ranges = rows[rows.Attributes == "Age"].set_index("Values").Frequency
    (lowest,) = (label for label in ranges.index if label.startswith("<"))
    assert ranges[lowest] == pytest.approx(norm.cdf(float(lowest[1:]), age.Mean, age.Variance**0.5))
    assert rows.groupby("Attributes").Frequency.sum().to_numpy() == pytest.approx(1)


def test_a_blank_node_is_all_cases_or_the_complement(db, cases):
    everyone = table(db, "CALL GetClusterCharacteristics('Segments', '', 0)").set_index(
        ["Attributes", "Values"]
    )
    assert everyone.Support["Region", "Europe"] == pytest.approx((cases.Region == "Europe").sum())
    inside = table(db, "CALL GetClusterCharacteristics('Segments', '002', 0)").set_index(
        ["Attributes", "Values"]
    )
    rows = table(db, "CALL GetClusterDiscrimination('Segments', '002', '', 0, FALSE)")
    key = tuple(rows.iloc[0, :2])
    in1, size = inside.Support[key], inside.Support["Region"].sum()
    in2 = everyone.Support[key] - in1
    assert abs(rows.Score[0]) == pytest.approx(
        evidence(in1, in2, size - in1, len(cases) - size - in2)
    )
    mirrored = table(db, "CALL GetClusterDiscrimination('Segments', '', '002', 0, TRUE)")
    assert list(mirrored.Score) == pytest.approx(list(-100 * rows.Score / abs(rows.Score[0])))


def test_the_cluster_graph_links_every_pair_by_overlap(db):
    rows = table(db, "CALL Clustering.GetNodeGraph('Segments')")
    assert rows.NODE_TYPE.value_counts().to_dict() == {1: 6, 2: 15}
    link = rows.iloc[6]
    one, other = (
        table(db, "CALL GetClusterCharacteristics('Segments', @n, 0)", n=node)
        .set_index(["Attributes", "Values"])
        .Frequency
        for node in (link.NODE_UNIQUE_NAME_1, link.NODE_UNIQUE_NAME_2)
    )
    assert pytest.approx(np.minimum(one, other).sum() / 8) == link.MSOLAP_NODE_SCORE


@pytest.mark.parametrize("model", ["Network", "Logistic"])
def test_scores_are_the_models_own_predictions(db, model):
    def chance(inputs):
        join = f"FROM {model} NATURAL PREDICTION JOIN (SELECT {inputs}) AS t"
        return db.execute(f"SELECT PredictProbability([Bike Buyer], 'Yes') {join}").fetchone()[0]

    xml = "<NewDataSet><Table1><InputName>age</InputName><InputValue>31</InputValue><InputValueType>1</InputValueType></Table1></NewDataSet>"
    rows = table(
        db,
        f"CALL NeuralNet.GetAttributeScores('{model}', @x, 'Bike Buyer', 'Yes', 1, 'No', 1, 0)",
        x=xml,
    )
    pacific = rows.set_index("Values").loc["Pacific"]
    assert pacific.NodeProbability1 == pytest.approx(chance("31 AS Age, 'Pacific' AS Region"))
    without = chance("31 AS Age")
    if model == "Network":  # With a hidden layer, it is the regions' own mix.
        cases = table(db, "SELECT Region FROM Mailing.CASES WHERE IsTrainingCase()")
        shares = cases.Region.value_counts(normalize=True)
        without = sum(
            share * chance(f"31 AS Age, '{at}' AS Region") for at, share in shares.items()
        )
    assert pacific.MarginalProbability1 == pytest.approx(without)
    assert "Age" not in set(rows.Attributes)
    shifts = np.log(
        rows.NodeProbability1
        / rows.NodeProbability2
        * rows.MarginalProbability2
        / rows.MarginalProbability1
    )
    assert list(rows.Scores) == pytest.approx(list(100 * shifts / shifts.abs().max()))


def test_a_number_stands_for_the_range_that_holds_it():
    x = np.random.default_rng(0).normal(size=500)
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL M (Id LONG KEY, X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT) USING Microsoft_Logistic_Regression"
    )
    db.execute(
        "INSERT INTO M (Id, X, Y) @rows",
        {"rows": pd.DataFrame({"id": range(500), "x": x, "y": x + np.sin(np.arange(500))})},
    )
    rows = table(db, "CALL GetAttributeScores('M', '', 'Y', 9, 1, -9, 1, 0)").sort_values("Scores")
    assert [label[0] for label in rows.Values.iloc[[0, -1]]] == ["<", ">"]
    # Without X the estimate is the mean, and the errors are those of a sine, of variance 1/2.
    top_quartile = norm.ppf(0.75) * np.std(x + np.sin(np.arange(500)))
    expected = norm.sf(top_quartile, scale=0.5**0.5)
    assert rows.MarginalProbability1[0] == pytest.approx(expected, abs=0.02)


def test_depth_counts_the_all_node(db):
    ids = table(
        db, "SELECT NODE_UNIQUE_NAME FROM Tree.CONTENT WHERE NODE_TYPE > 1"
    ).NODE_UNIQUE_NAME
    depth = (ids.str.len().max() - 9) // 2 + 1  # Each level adds two digits.
    assert db.execute("CALL CalculateTreeDepths('Tree')").fetchall() == [
        ("Bike Buyer", ids[0], depth)
    ]
    assert db.execute("CALL CalculateTreeDepths('Income Line')").fetchone()[2] == 1


def test_items_and_their_one_to_one_rules(db):
    content = table(
        db,
        "SELECT NODE_UNIQUE_NAME AS id, NODE_CAPTION AS text, NODE_TYPE AS kind, NODE_PROBABILITY AS p FROM Baskets.CONTENT",
    )
    short = content[~content.text.str.contains("Existing, ")]
    items = table(db, "CALL AssociationRules.ARGetNodes('Baskets')")
    captions = dict(zip(items.NODE_UNIQUE_NAME_1, items.NODE_CAPTION, strict=True))
    assert captions == short[short.kind == 7].set_index("id").text.to_dict()
    assert list(items.ATTRIBUTE_LONG_NAME) == [f"Products({name})" for name in items.ATTRIBUTE_NAME]
    links = [
        row for row in db.execute("CALL ARGetNodeGraph('Baskets', 0)").fetchall() if row[0] == 2
    ]
    rules = {f"{captions[left]} -> {captions[right]}": p for _, left, right, _, p in links}
    assert rules == short[short.kind == 8].set_index("text").p.to_dict()
    few = db.execute("CALL ARGetNodeGraph('Baskets', 2)")
    assert [row[1] for row in few.fetchall()][:2] == list(links[0][1:3])
    assert few.notices == [f"{len(items) - 2} nodes left out by max_nodes"]


def test_a_trees_links_add_up_its_splits(db):
    nodes = table(
        db,
        "SELECT NODE_UNIQUE_NAME AS id, PARENT_UNIQUE_NAME AS parent, NODE_CAPTION AS text, MSOLAP_NODE_SCORE AS gain FROM Tree.CONTENT",
    ).set_index("id")
    split_on = nodes[2:].groupby("parent").text.first().str.split().str[0]
    graph = table(db, "CALL DecisionTrees.DTGetNodeGraph('Tree')")
    names = graph[graph.NODE_TYPE == 1].set_index("NODE_UNIQUE_NAME_1").NODE_CAPTION
    links = graph[graph.NODE_TYPE == 2]
    found = dict(zip(names[links.NODE_UNIQUE_NAME_1], links.MSOLAP_NODE_SCORE, strict=True))
    assert found == pytest.approx(nodes.gain.groupby(split_on).sum().to_dict())
    first, second, third = links.NODE_UNIQUE_NAME_1[:3]
    (target,) = set(links.NODE_UNIQUE_NAME_2)
    added = table(
        db,
        "CALL DTAddNodes('Tree', @new, @shown)",
        new=f"{first};{third}",
        shown=f"{second};{target}",
    )
    assert list(added.NODE_UNIQUE_NAME_1) == [first, third]


def test_regressors_and_bayes_inputs_are_links_too(db):
    def links(model):
        graph = table(db, "CALL DTGetNodeGraph(@m)", m=model).set_index("NODE_UNIQUE_NAME_1")
        names, scores = graph.NODE_CAPTION.dropna(), graph.MSOLAP_NODE_SCORE.dropna()
        return dict(zip(names[scores.index], scores, strict=True))

    inputs = "SELECT ATTRIBUTE_NAME, MSOLAP_NODE_SCORE FROM Bayes.CONTENT WHERE NODE_TYPE = 10"
    assert links("Bayes") == dict(db.execute(inputs).fetchall())
    gain = "SELECT FLATTENED (SELECT ATTRIBUTE_VALUE FROM NODE_DISTRIBUTION WHERE VALUETYPE = 8) FROM [Income Line].CONTENT WHERE NODE_TYPE = 25"
    assert links("Income Line") == {"Age": float(db.execute(gain).fetchone()[0])}


def test_viewers_show_renamed_clusters():
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL M (Id LONG KEY, Day DATE CONTINUOUS, Same DOUBLE CONTINUOUS, Never DOUBLE CONTINUOUS) USING Microsoft_Clustering (CLUSTER_COUNT = 2)"
    )
    days = pd.to_datetime(["2020-01-01", "2020-01-09", "2024-01-01", "2024-01-09"] * 10)
    db.execute(
        "INSERT INTO M (Id, Day, Same, Never) @rows",
        {"rows": pd.DataFrame({"id": range(40), "day": days, "same": 7.0, "never": np.nan})},
    )
    db.execute("UPDATE M.CONTENT SET NODE_CAPTION = 'Early' WHERE NODE_UNIQUE_NAME = '001'")
    assert db.execute("CALL GetClusters('M')").fetchone() == ("Early", "001")
    rows = table(db, "CALL GetClusterCharacteristics('M', '001', 0.9)").set_index("Attributes")
    assert rows.Frequency.to_dict() == pytest.approx({"Day": 1, "Same": 1, "Never": 1})
    assert rows.Values["Never"] == "Missing"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("GetClusters('Tree')", "has no clusters"),
        ("ARGetNodes('Tree')", "does not apply"),
        ("CalculateTreeDepths('Bayes')", "has no trees"),
        ("GetAttributeHistogram('Bayes', '0')", "is not the node id of a target"),
        ("GetClusterCharacteristics('Segments', '099', 0)", "choose from '001', '002'"),
        ("GetClusterProfiles('Segments', -2, 0)", "must be a whole number from 0"),
        ("GetClusterDiscrimination('Segments', '', '', 0, TRUE)", "must be a cluster"),
        ("GetAttributeCharacteristics('Bayes', @n, 'Yess', 1, 0)", r"did you mean \[Yes\]"),
        ("GetAttributeCharacteristics('Bayes', @n, 'Yes', 3, 0)", "from 0 to 2"),
        (
            "GetAttributeScores('Network', '<a', 'Bike Buyer', 'Yes', 1, 'No', 1, 0)",
            "not well-formed",
        ),
        (
            "GetAttributeScores('Network', '<!DOCTYPE a><a/>', 'Bike Buyer', 'Yes', 1, 'No', 1, 0)",
            "DOCTYPE",
        ),
        ("GetAttributeScores('Network', '', 'Age', 1, 1, 2, 1, 0)", "no predictable attribute"),
        ("DTAddNodes('Tree', '1;x', '')", "no attribute with the id 'x'"),
    ],
)
def test_wrong_calls_say_why(db, node, call, message):
    with pytest.raises(dmxlite.ProgrammingError, match=message):
        db.execute(f"CALL {call}", {"n": node})
