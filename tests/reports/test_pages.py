"""What the report shows, in each browser, is checked against what queries return."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.reports import shop
from tests.reports.bidi import eventually
from tests.reports.browser import PHONE, in_one_browser
from tests.series import forecast, noise, train

CHARTS = ["Lift", "Profit", "ROC", "Precision and recall", "Calibration", "Classification matrix"]
GROUPS = ["Profiles", "Characteristics", "Discrimination"]
TREE = ["Tree", "Leaves", "Dependency network", "Content"]
TABS = {
    "Mailing": {
        "Overview": [None],
        "Accuracy": CHARTS,
        "Importance": [None],
        "Cross-validation": [None],
        "Tree": TREE,
        "Bayes": ["Dependency network", *GROUPS, "Content"],
        "Network": ["Influences", "Content"],
        "Logistic": ["Influences", "Coefficients", "Content"],
        "Segments": ["Diagram", *GROUPS, "Content"],
        "Income Line": ["Formula", "Coefficients", "Dependency network", "Content"],
        "Income Tree": TREE,
    },
    "Orders": {
        "Overview": [None],
        "Accuracy": CHARTS,
        "Importance": [None],
        "Baskets": ["Rules", "Itemsets", "Dependency network", "Content"],
    },
    "Sales": {"Overview": [None], "Sales": ["Forecasts", "Model", "Back-test", "Content"]},
    "Paths": {
        "Overview": [None],
        "Paths": ["Diagram", *GROUPS, "State transitions", "Sequences", "Content"],
    },
}
COSTS = ["Population", "Fixed cost", "Cost per case", "Revenue per hit"]


@cache
def frame(db, text):
    return db.execute(text).to_pandas()


def numbers(rows, column):
    return [float(row[column] or "nan") for row in rows]


def assert_copied(rows, expected, columns, **tolerance):
    """`columns` maps the copy's headings to the procedure's."""
    for heading, name in columns.items():
        values = list(expected[name].astype(float))
        assert numbers(rows, heading) == pytest.approx(values, nan_ok=True, **tolerance), heading


def assert_shows(text, value):
    """Every digit on screen is the value's own."""
    shown = text.replace(",", "").replace("\N{MINUS SIGN}", "-")
    value, shown = (100 * value, shown[:-1]) if shown.endswith("%") else (value, shown)
    assert shown == f"{value:.{len(shown.partition('.')[2])}f}"


@pytest.mark.parametrize(
    ("browser", "subject"),
    [*(("chromium", subject) for subject in TABS), ("firefox", "Mailing")],
    indirect=["browser"],
)
def test_every_tab_leads_with_an_answer_and_fits_a_phone(db, open_report, subject):
    report, seen = open_report(db, subject, *[shop.FOLDS] * (subject == "Mailing")), {}
    for page, tab in report.resize(PHONE).every_tab():
        seen.setdefault(page, []).append(tab)
        assert report.texts("main :is(td:not(.none), .node, .twig-row)"), (page, tab)
        assert report.slips() == [], (page, tab)
    assert seen == TABS[subject]


GAPS = {
    "Rank": "Rank",
    "Cases": "Cases",
    "Gap": "Gap",
    "Gap from (95%)": "GapLower",
    "Gap to (95%)": "GapUpper",
}


@pytest.mark.parametrize(
    ("name", "data_set", "target", "figures"),
    [
        (
            "Validation cases",
            8,
            "Bike Buyer",
            {"Log loss": "LogLoss", "Accuracy": "Accuracy", "AUC": "AUC"},
        ),
        ("Test cases", 2, "Income", {"RMSE": "RMSE", "MAE": "MAE", "R²": "RSquared"}),
    ],
)
def test_the_overview_is_the_leaderboard(db, mailing, name, data_set, target, figures):
    rows = mailing.choose("Data set", name).copied(f"Predicting {target}")
    models = (
        "[Income Line], [Income Tree]"
        if target == "Income"
        else "Tree, Bayes, Network, Logistic, Segments"
    )
    expected = frame(db, f"CALL SystemGetLeaderboard(Mailing, {models}, {data_set}, '{target}')")
    assert [row["Model"] for row in rows] == list(expected.ModelName)
    assert_copied(rows, expected, figures | GAPS)
    verdicts = np.where(expected.GapLower > 0, "Behind", "Too close to call")
    assert [row["Against the best"] for row in rows] == ["Best", *verdicts[1:]]
    shown = mailing.rows(f"Predicting {target}")
    for row, values in zip(shown, expected[list(figures.values())].to_numpy(), strict=True):
        for text, value in zip(row[1:4], values, strict=True):
            assert_shows(text, value)
    [answer] = (text for text in mailing.texts(".answer") if target in text)
    assert answer.startswith(expected.ModelName[0])
    assert f"of {shown[0][1]} against {shown[-1][1]} for guessing" in answer


@in_one_browser
def test_recommendations_are_scored_beside_the_best_sellers(open_report):
    rows = open_report(shoppers(), "S").copied("Recommending Products")
    expected = frame(shoppers(), "CALL SystemGetBasketLeaderboard(S, 2, 'Products')")
    assert [row["Model"] for row in rows] == list(expected.ModelName)
    assert_copied(rows, expected, {"NDCG": "NDCG", "Hit rate": "HitRate", "MRR": "MRR"} | GAPS)


@pytest.mark.parametrize(
    ("state", "argument", "name", "data_set", "column"),
    [
        ("Any (right predictions)", "NULL", "Training cases", 1, "Right"),
        ("No", "'No'", "Test cases", 2, "Found"),
    ],
)
def test_lift_follows_the_state_the_data_set_and_the_slider(
    db, mailing, state, argument, name, data_set, column
):
    mailing.go("Accuracy").choose("State", state).choose("Data set", name)
    call = f"CALL SystemGetLiftTable(Mailing, Tree, {data_set}, 'Bike Buyer', {argument})"
    lift = frame(db, call).query("ModelName == 'Tree'")
    assert mailing.traces("Tree")[0]["y"] == pytest.approx(list(lift.Value / 100))
    row = mailing.fill("Cases taken", 55).copied("In the first 55%")[0]
    assert 100 * float(row[column]) == pytest.approx(lift.Value[55])
    assert float(row["Threshold"]) == lift.Threshold[55]


def with_costs(mailing, costs):
    mailing.go("Accuracy", "Profit")
    for label, value in zip(COSTS, costs, strict=True):
        mailing.fill(label, value)
    return mailing


@pytest.mark.parametrize("costs", [(20000, 500, 3, 400), (1000, 0, 7.5, 10), (1000, 0, 20, 10)])
def test_typed_costs_move_the_curve_and_the_best_threshold(db, mailing, costs):
    profit = frame(
        db,
        f"CALL SystemGetProfitTable(Mailing, Network, 2, 'Bike Buyer', 'Yes', {str(costs)[1:-1]})",
    )
    best = profit[profit.IsBest].assign(People=lambda rows: rows.Percentile / 100 * costs[0])
    rows = [
        row for row in with_costs(mailing, costs).copied("At the peak") if row["Model"] == "Network"
    ]
    assert_copied(rows, best, {"Profit": "Value", "Take": "People", "Threshold": "Threshold"})
    curve = mailing.traces("Network")[0]
    assert np.interp(profit.Percentile / 100, curve["x"], curve["y"]) == pytest.approx(
        profit.Value, abs=costs[0] * costs[3] * 1e-6
    )


def test_the_threshold_shown_takes_just_the_cases_that_are_promised(db, mailing):
    with_costs(mailing, (1500, 0, 5, 10))
    people, model, threshold = re.match(
        r"Take the (\d+) .* which (\w+) gives a probability of ([\d.]+) or", mailing.answer
    ).groups()
    chances = frame(
        db,
        f"SELECT PredictProbability([Bike Buyer], 'Yes') AS p FROM {model} NATURAL PREDICTION JOIN"
        " (SELECT * FROM MINING STRUCTURE Mailing.CASES WHERE IsTestCase()) AS t",
    )
    assert (len(chances), (chances.p >= float(threshold)).sum()) == (1500, int(people))
    assert [row[-1] for row in mailing.rows("At the peak") if row[0] == model] == [threshold]
    assert mailing.traces(model)[1]["hovertext"][0].endswith(f"Threshold {threshold}")


def test_a_campaign_that_cannot_pay_or_lacks_a_cost_says_so(mailing):
    assert (
        "no size of campaign makes a profit. The least loss"
        in with_costs(mailing, (100, 5000, 3, 15)).answer
    )
    mailing.type("Fixed cost", "").type("Population", "-1")
    assert mailing.texts(".warning") == ["Population and Fixed cost each need a number from 0 up."]
    assert (len(mailing.texts("[aria-invalid=true]")), mailing.texts(".chart, table")) == (2, [])


def test_a_downloaded_chart_has_a_title_and_a_legend(browser, mailing):
    mailing.go("Accuracy", "ROC").do("""(draw => Plotly.downloadImage = (figure, options) => {
        Plotly.downloadImage = draw;
        window.picture = Plotly.toImage(figure, {format: "svg"}).then(decodeURIComponent);
        draw(figure, options);
    })(Plotly.downloadImage)""").click(".modebar-btn", "Download as a picture")
    picture = mailing.run("window.picture")
    assert all(
        f"{text}<" in picture
        for text in ("ROC curves", "Data set: Test cases", "Bayes", "Random guess")
    )
    eventually((browser.folder / "roc-curves.png").exists)


def test_the_matrix_has_totals(db, mailing):
    rows = mailing.go("Accuracy", "Classification matrix").rows("Bayes")
    counts = frame(db, "CALL SystemGetClassificationMatrix(Mailing, Bayes, 2, 'Bike Buyer')")
    expected = counts.pivot_table(
        "Count", "Predicted", "Actual", "sum", margins=True, margins_name="Total"
    )
    assert rows == [[state, *(f"{count:,}" for count in row)] for state, row in expected.iterrows()]
    totals = expected.loc["Total"]
    usual = totals[:-1].idxmax()
    assert (
        f"Always predicting “{usual}” gets {totals[usual] / totals['Total']:.1%}" in mailing.answer
    )


def test_a_headline_names_the_models_that_tie(mailing):
    mailing.go("Accuracy", "Lift").fill("Cases taken", 100)
    others = len(mailing.rows("In the first 100%")) - 1
    assert f"Tree (tied with {others} others) hold 100.0%" in mailing.answer


def test_the_scatter_plot_shows_one_model_alone(db, mailing):
    points, _ = (
        mailing.go("Accuracy").choose("Target", "Income").choose("Show", "Income Line").traces()
    )
    expected = frame(db, "CALL SystemGetScatterTable(Mailing, [Income Line], 2, 'Income')")
    assert [points["x"], points["y"]] == [list(expected.Actual), list(expected.Predicted)]


def test_cross_validation_is_the_procedures_and_says_what_it_left_out(db, mailing):
    rows = [
        row for row in mailing.go("Cross-validation").copied("All folds") if row["Model"] == "Bayes"
    ]
    summary = frame(
        db, f"CALL SystemGetCrossValidationSummary(Mailing, Bayes{shop.FOLDS}, 'Bike Buyer')"
    )
    assert_copied(rows, summary, {"Average": "Average", "Deviation": "StandardDeviation"})
    assert mailing.texts(".warning") == [
        "The folds hold 600 of the 3,000 training cases: max_cases left out 2,400."
    ]


def test_the_importance_chart_shows_what_the_procedure_gives(db, mailing):
    [bars] = mailing.go("Importance").choose("Model", "Logistic").traces()
    found = frame(db, "CALL SystemGetAttributeImportance(Mailing, Logistic, 2, 'Bike Buyer')")
    assert bars["x"] == pytest.approx(list(found.Importance))
    assert bars["error_x"]["array"] == pytest.approx(list(found.StandardDeviation))
    assert [row[0] for row in mailing.rows("Importance")] == list(found.Attribute)


NODES = "SELECT NODE_CAPTION, NODE_SUPPORT, NODE_UNIQUE_NAME, CHILDREN_CARDINALITY FROM Tree.CONTENT WHERE NODE_TYPE > 1"
IN_VIEW = """all($[0]).map(node => {
    const [box, frame] = [node, node.closest(".viewport")].map(own => own.getBoundingClientRect());
    return box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
})"""


def test_a_tree_is_walked_by_keyboard_and_zooms(db, mailing):
    nodes = frame(db, NODES)
    mailing.go("Tree").focus("Levels").press("End")
    assert mailing.texts("[role=treeitem] b") == list(nodes.NODE_CAPTION)
    assert len(mailing.press("Home").texts("[role=treeitem]")) == 1
    mailing.do('all("[role=treeitem]")[0].focus()').press("Right", "Right")
    assert (
        mailing.run('document.activeElement.querySelector("b").textContent')
        == nodes.NODE_CAPTION[1]
    )
    rows = mailing.copied("Bike Buyer")
    assert sum(numbers(rows, "Cases")) == nodes.NODE_SUPPORT[1]
    assert {row["Rule"] for row in rows} == {nodes.NODE_CAPTION[1]}
    width = 'all(".node")[0].getBoundingClientRect().width'
    before = mailing.run(width)
    assert mailing.click("button", "Zoom in").run(width) == pytest.approx(1.3 * before, rel=0.01)


def test_a_leaf_is_found_and_shown_in_the_tree(db, mailing):
    leaves = frame(db, NODES).query("CHILDREN_CARDINALITY == 0 and NODE_SUPPORT > 40")
    rows = mailing.go("Tree", "Leaves").fill("Filter: Leaves", "cases > 40").copied("Leaves")
    assert sorted(numbers(rows, "Cases")) == sorted(leaves.NODE_SUPPORT)
    mailing.click("button.rule")
    assert " and ".join(mailing.texts(".path li")) == rows[0]["Rule"]
    assert mailing.run(IN_VIEW, ".node[aria-selected=true]") == [True]


def test_children_open_in_view_on_a_phone(mailing):
    mailing.resize(PHONE).go("Tree").fill("Levels", 1)
    assert mailing.run('all(".toggle")[0].getBoundingClientRect().width') >= 24
    assert mailing.click(".toggle").run(IN_VIEW, ".node[aria-level='2']")[0]


def test_content_is_searched(db, mailing):
    nodes = frame(db, NODES)
    mailing.go("Tree", "Content").fill("Search the content", "support>=200")
    assert mailing.answer.startswith(
        f"{(nodes.NODE_SUPPORT >= 200).sum()} of the {len(nodes) + 1} nodes"
    )
    assert len(mailing.texts("b.caption")) == (nodes.NODE_SUPPORT >= 200).sum()
    mailing.fill("Search the content", f'"{nodes.NODE_UNIQUE_NAME.iloc[-1]}"')
    assert mailing.texts(".side h2")[0] == nodes.NODE_CAPTION.iloc[-1]


def test_the_slider_hides_the_weakest_links(db, mailing):
    scores = frame(db, "CALL DTGetNodeGraph('Tree')").MSOLAP_NODE_SCORE.dropna()
    assert len(mailing.go("Tree", "Dependency network").texts(".link")) == len(scores)
    assert len(mailing.focus("Least strength").press("Right").texts(".link")) == len(scores) - 1
    assert numbers(mailing.copied("Links"), "Strength") == pytest.approx(list(scores[:-1]))


def values_in(rows):
    return [[row["Attribute"], row["Value"].removeprefix("'")] for row in rows]


@pytest.mark.parametrize(("other", "node"), [("All others", ""), ("Cluster 1", "001")])
def test_discrimination_is_the_procedures(db, mailing, other, node):
    mailing.go("Segments", "Discrimination").choose("Cluster", "Cluster 3")
    rows = mailing.choose("Compared with", other).copied("Discrimination")
    expected = frame(db, f"CALL GetClusterDiscrimination('Segments', '003', '{node}', 0, TRUE)")[
        :25
    ]
    assert values_in(rows) == expected[["Attributes", "Values"]].to_numpy().tolist()
    assert_copied(rows, expected, {"Score": "Score"})


def test_characteristics_are_the_procedures_and_estimates_are_marked(db, mailing):
    rows = mailing.go("Bayes", "Characteristics").choose("State", "Yes").copied("Characteristics")
    node = db.execute("CALL GetPredictableAttributes('Bayes')").fetchone()[1]
    expected = frame(db, f"CALL GetAttributeCharacteristics('Bayes', '{node}', 'Yes', 1, 0)")
    assert_copied(rows, expected, {"Share": "Frequency"})
    shown = mailing.go("Segments", "Characteristics").rows("Characteristics")
    assert {row[0].split()[0] for row in shown if row[1].startswith("≈")} == {"Age", "Income"}
    rows = mailing.go("Segments", "Discrimination").copied("Discrimination")
    assert {row["Attribute"] for row in rows if row["Estimate"] == "Yes"} == {"Age", "Income"}


@pytest.mark.parametrize("model", ["Network", "Logistic"])
def test_the_page_evaluates_a_network_as_the_engine_does(db, mailing, model):
    mailing.go(model)
    for xml in "", "<Table1><InputName>Region</InputName><InputValue>Pacific</InputValue></Table1>":
        rows = mailing.choose("Region", "Pacific" if xml else "(Unknown)").copied("Input values")
        expected = frame(
            db, f"CALL GetAttributeScores('{model}', '{xml}', 'Bike Buyer', 'Yes', 1, 'No', 1, 0)"
        )
        assert values_in(rows) == expected[["Attributes", "Values"]].to_numpy().tolist()
        assert_copied(rows, expected, {"Score": "Scores"}, abs=0.02)
        assert_copied(rows, expected, {"Chance of Yes": "NodeProbability1"}, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        ("Logistic", {"Odds ratio": "OddsRatio", "Upper (95%)": "OddsRatioUpper"}),
        ("Income Line", {"Lower (95%)": "Lower"}),
    ],
)
def test_coefficients_are_the_procedures(db, mailing, model, columns):
    expected = frame(db, f"CALL SystemGetCoefficients([{model}])")
    rows = mailing.go(model, "Coefficients").copied("Coefficients")
    assert_copied(rows, expected, {"Coefficient": "Coefficient", "p-value": "PValue"} | columns)
    for row, value in zip(mailing.rows("Coefficients"), expected.Coefficient, strict=True):
        if abs(value) > 1e-5:
            assert_shows(row[1], value)


RULES = """SELECT NODE_CAPTION AS text, NODE_PROBABILITY AS p, MSOLAP_NODE_SCORE AS importance,
    NODE_SUPPORT AS cases FROM Baskets.CONTENT WHERE NODE_TYPE = 8"""


def test_rules_filter_sort_and_page(db, orders):
    rules, first_page = frame(db, RULES), orders.go("Baskets").rows("Rules")
    assert orders.click("button", "Next").rows("Rules") != first_page
    assert orders.texts(".status") == [f"26\N{EN DASH}50 of {len(rules)}"]
    orders.fill("Least probability", 0.61).fill("Filter: Rules", "WATER road imp>=0,8")
    rows = orders.click("th button", "Importance").copied("Rules")
    has_words = rules.text.str.contains("Water") & rules.text.str.contains("Road")
    expected = rules[(rules.p >= 0.61) & (rules.importance >= 0.8) & has_words].sort_values(
        "importance", ascending=False
    )
    assert len(expected) > 2
    assert_copied(rows, expected, {"Importance": "importance"})
    assert f"{rows[0]['If a case has']} -> {rows[0]['It also has']}" == expected.text.iloc[
        0
    ].replace(" = Existing", "")
    assert_copied(
        orders.click("th button", "Importance").copied("Rules"),
        expected[::-1],
        {"Importance": "importance"},
    )


@pytest.mark.parametrize(("label", "side"), [("If a case has", 0), ("It also has", 1)])
def test_rules_are_found_by_side_and_by_cases(db, orders, label, side):
    rules = frame(db, RULES)
    has_item = rules.text.str.split(" -> ").str[side].str.contains("Water Bottle = ")
    expected = rules[has_item & (rules.cases >= 60)]
    rows = (
        orders.go("Baskets").choose(label, "Water Bottle").fill("Least cases", 60).copied("Rules")
    )
    assert 0 < len(expected) < has_item.sum()
    assert sorted(numbers(rows, "Cases")) == sorted(expected.cases)


@cache
def shoppers():
    models = {
        "Rules": "Products PREDICT (Model)) USING Microsoft_Association_Rules (MINIMUM_SUPPORT = 0.01)",
        "[No rules]": "Products PREDICT (Model)) USING Microsoft_Association_Rules (MINIMUM_SUPPORT = 0.9)",
        "Groups": "Products (Model)) USING Microsoft_Clustering (CLUSTER_COUNT = 3, MODELLING_CARDINALITY = 1)",
        "Network": "Y PREDICT, Products (Model)) USING Microsoft_Neural_Network (SAMPLE_SIZE = 300)",
    }
    return shop.connect(
        """CREATE MINING STRUCTURE S (Id TEXT KEY, Y DOUBLE CONTINUOUS, Products TABLE (Model TEXT KEY))
          WITH HOLDOUT (30 PERCENT);""",
        *(
            f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} (Id, {rest};"
            for name, rest in models.items()
        ),
        """INSERT INTO S (Id, Y, Products (SKIP, Model))
        SHAPE { OPENQUERY(Shop, 'SELECT OrderNumber, COUNT(*) AS n FROM vAssocSeqLineItems GROUP BY OrderNumber') }
        APPEND ({ OPENQUERY(Shop, 'SELECT OrderNumber, Model FROM vAssocSeqLineItems') }
        RELATE OrderNumber TO OrderNumber) AS Products""",
    )


@in_one_browser
def test_nested_items_come_commonest_first_and_not_as_missing(open_report):
    report = open_report(shoppers(), "S")
    shares = [
        int(re.search(r"\d+", row[1])[0])
        for row in report.go("Groups", "Profiles").rows("Profiles")
    ]
    assert shares == sorted(shares, reverse=True) != sorted(shares)
    assert {
        row["Value"] for row in report.go("Groups", "Characteristics").copied("Characteristics")
    } == {"Existing"}
    assert "Lower MINIMUM_SUPPORT" in report.go("No rules").answer


@in_one_browser
def test_estimates_from_nested_inputs_are_the_engines(open_report):
    basket = "SELECT (SELECT 'Patch kit' AS Model) AS Products"
    estimate = frame(
        shoppers(), f"SELECT Predict(Y) AS y FROM Network NATURAL PREDICTION JOIN ({basket}) AS t"
    ).y[0]
    report = open_report(shoppers(), "S").go("Network")
    report.do(
        'all(".fields select").forEach(list => { list.value = "Missing"; list.dispatchEvent(new Event("change")); })'
    )
    rows = report.choose("Products(Patch kit)", "(Unknown)").copied("Input values")
    assert {row["Value"]: float(row["Estimate"]) for row in rows}["Existing"] == pytest.approx(
        estimate, abs=1e-3
    )


@cache
def payments():
    """Synthetic payments, split by account, with weights, a stored threshold and an Automatic."""
    random, db = np.random.default_rng(0), dmxlite.connect()
    amounts = random.normal(size=400)
    rows = pd.DataFrame({"Id": range(400), "Account": np.arange(400) // 4, "Amount": amounts})
    rows = rows.assign(
        Hour=random.normal(size=400),
        W=random.uniform(1, 3, 400),
        Bad=np.where(amounts + random.normal(size=400) > 1, "yes", "no"),
    )
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Account LONG DISCRETE, Amount DOUBLE CONTINUOUS,
          Hour DOUBLE CONTINUOUS, W DOUBLE WEIGHT, Bad TEXT DISCRETE) WITH HOLDOUT (25 PERCENT) GROUP BY Account;
        ALTER MINING STRUCTURE S ADD MINING MODEL Auto (Id, Amount, Hour, W, Bad PREDICT) USING Automatic;
        ALTER MINING STRUCTURE S ADD MINING MODEL Odd (Id, Amount, Hour) USING Anomaly_Detection;
        INSERT INTO S BY NAME @rows;
        ALTER MINING MODEL Auto SET THRESHOLD 0.2 FOR 'yes';""",
        {"rows": rows},
    )
    return db


@in_one_browser
def test_a_blend_its_weights_its_threshold_and_the_split_are_shown(open_report):
    db, report = payments(), open_report(payments(), "S")
    assert "Split by group" in report.texts("h2")
    expected = frame(db, "CALL SystemGetLeaderboard(S, Auto, 2, 'Bad')")
    assert_copied(
        report.copied("Predicting Bad"),
        expected,
        {"Log loss": "LogLoss", "Accuracy": "Accuracy"} | GAPS,
    )
    assert (
        "weighed by W · predicts “yes” from a probability of 0.2 up"
        in report.go("Auto").texts(".title p")[0]
    )
    members = frame(
        db, "SELECT NODE_PROBABILITY, MSOLAP_NODE_SCORE FROM Auto.CONTENT WHERE NODE_TYPE = 1020"
    )
    assert_copied(
        report.copied("Learners tried"),
        members,
        {"Weight": "NODE_PROBABILITY", "Log loss": "MSOLAP_NODE_SCORE"},
    )
    rows = report.go("Accuracy", "Classification matrix").copied("Auto")[:2]
    counts = frame(db, "CALL SystemGetClassificationMatrix(S, Auto, 2, 'Bad')").query(
        "Actual == 'yes'"
    )
    assert_copied(rows, counts, {"yes (Actual)": "Count"})


@in_one_browser
def test_anomalies_are_scored_as_a_query_scores_them(open_report):
    scores = frame(
        payments(),
        "SELECT PredictAnomaly() AS score FROM Odd NATURAL PREDICTION JOIN"
        " (SELECT * FROM MINING STRUCTURE S.CASES WHERE IsTrainingCase()) AS t",
    ).score
    report = open_report(payments(), "S").go("Odd")
    assert numbers(report.copied("The oddest cases"), "Score") == pytest.approx(
        list(scores.nlargest(100))
    )
    for cut_off, cases, _ in report.rows("Cut-offs"):
        assert (scores >= float(cut_off)).sum() == int(cases)


def band_query(model, column, steps):
    return f"""SELECT FLATTENED (SELECT {column}, PredictQuantile({column}, 0.025), PredictQuantile({column}, 0.975)
        FROM PredictTimeSeries({column}, {steps})) FROM {model}"""


@in_one_browser
def test_forecasts_open_with_one_series_and_give_each_its_own_chart(db, open_report):
    report = open_report(db, "Sales").go("Sales")
    expected = (
        frame(db, f"{band_query('Sales', 'Quantity', 7)} WHERE Line = 'M200 Europe'").to_numpy().T
    )
    drawn = [trace["y"][1:] for trace in report.fill("Steps ahead", 7).traces()[1:]]
    assert drawn == expected.tolist()
    assert (
        len(
            report.tick("M200 Pacific:Quantity")
            .tick("95% bands")
            .go("Overview")
            .go("Sales")
            .texts(".chart")
        )
        == 2
    )
    traces = report.choose("Scale", "Relative").traces()
    assert [np.mean(trace["y"]) for trace in traces[::2]] == pytest.approx([1, 1])


@cache
def sizes():
    """Synthetic series: one of whole numbers that falls to 0, one large, and one that is steady."""
    db, steps = dmxlite.connect(), np.arange(36)
    columns = {
        "Whole": np.round(150 - 4 * steps + 3 * noise(36)),
        "Large": 123_198_852.64 + 1e4 * noise(36),
        "Steady": 1013.18 + 0.01 * noise(36),
    }
    db.executescript(
        """CREATE MINING MODEL M (t LONG KEY TIME, Whole LONG CONTINUOUS PREDICT_ONLY,
          Large DOUBLE CONTINUOUS PREDICT_ONLY, Steady DOUBLE CONTINUOUS PREDICT_ONLY) USING Microsoft_Time_Series;
        INSERT INTO M BY NAME @rows""",
        {"rows": pd.DataFrame({"t": steps, **columns})},
    )
    return db


def test_forecasts_on_screen_have_the_querys_digits_and_show_their_bands(open_report):
    report = open_report(sizes(), "M").go("M").tick("Whole")
    for name, places in ("Whole", 0), ("Large", 2), ("Steady", 3):
        expected = frame(sizes(), band_query("M", name, 5)).to_numpy()
        rows = report.tick(name).rows("Forecasts")
        for row, values in zip(rows, expected, strict=True):
            assert len(set(row[1:])) == len(set(values))
            for text, value in zip(row[1:], values, strict=True):
                assert_shows(text, value)
        assert len(rows[0][1].partition(".")[2]) == places
        assert (expected.min() == 0) == (name == "Whole")
        assert rows[4][1] in report.answer and rows[4][1] in report.tooltip(1, 5)
        report.tick(name)


SEASONAL = 100 + 10 * np.sin(np.arange(72)) + noise(72)


@cache
def seasonal(length):
    return train({"a": SEASONAL[:length], "new": [5, 6][: length // 36]})


@in_one_browser
def test_the_back_test_is_the_procedures_and_draws_what_was_forecast(open_report):
    report = open_report(seasonal(72), "M").go("M", "Back-test")
    own, _, naive, _ = seasonal(72).execute("CALL SystemGetForecastAccuracy(M, 6, 3)")
    [row] = report.copied("Errors")
    assert (row["Series"], row["Values"]) == ("a:v", "18")
    figures = [float(row[name]) for name in ("Mean error", "Naive's mean error", "Within the band")]
    assert figures == pytest.approx([own[4], naive[4], own[8]])
    actual, *_, earliest = report.traces()
    assert actual["y"] == pytest.approx(SEASONAL[-30:])
    assert earliest["x"] == [str(time) for time in range(54, 60)]
    assert earliest["y"] == pytest.approx(forecast(seasonal(54), 6)[0])


def test_transitions_and_sequences_are_the_orders_own(db, open_report):
    report = open_report(db, "Paths").go("Paths", "State transitions")
    lines = pd.read_csv(shop.DATA / "vAssocSeqLineItems.csv").sort_values("LineNumber")
    orders = lines.groupby("OrderNumber").Model
    steps = {
        (row["From"], row["To"]): float(row["Probability"]) for row in report.copied("Every step")
    }
    expected = (
        orders.shift(-1).fillna("(End)").groupby(lines.Model).value_counts(normalize=True).to_dict()
    )
    expected |= {
        ("(Start)", first): share
        for first, share in orders.first().value_counts(normalize=True).items()
    }
    assert steps == pytest.approx(expected)
    for row in report.go("Paths", "Sequences").copied("The likeliest whole sequences"):
        path = row["Sequence"].split(" → ")
        chances = [
            expected[step] for step in zip(["(Start)", *path], [*path, "(End)"], strict=True)
        ]
        assert float(row["Probability"]) == pytest.approx(np.prod(chances))


@cache
def clicks():
    """Each visit stays on a page for five steps, and then on another."""
    db, pages = dmxlite.connect(), "abcde"
    visits = [
        [{"Step": step, "Page": page} for step, page in enumerate(first * 5 + second * 5)]
        for first in pages
        for second in pages
        if first != second
    ]
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, Pages TABLE PREDICT (Step LONG KEY SEQUENCE, Page TEXT DISCRETE PREDICT))
          USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 1);
        INSERT INTO M (Id, Pages (Step, Page)) @rows""",
        {"rows": pd.DataFrame({"a": range(len(visits)), "b": visits})},
    )
    return db


@in_one_browser
def test_a_sequences_shares_are_said_to_be_of_its_steps(open_report):
    report = open_report(clicks(), "M").go("M", "Characteristics").choose("Cluster", "All cases")
    assert report.answer.endswith("in 20.0% of the steps.")


@in_one_browser
def test_a_step_to_the_same_state_is_drawn_and_no_arrow_passes_behind_a_box(open_report):
    report = open_report(clicks(), "M").go("M", "State transitions").fill("Least probability", 0)
    assert (report.texts(".loop"), len(report.texts(".link"))) == (["80%"] * 5, 20)
    assert not report.run("""all(".link path").some(path => range(50).some(step => {
        const {x, y} = path.getPointAtLength(path.getTotalLength() * step / 49);
        return all(".node").some(box => x > box.offsetLeft + 1 && x < box.offsetLeft + box.offsetWidth - 1
            && y > box.offsetTop + 1 && y < box.offsetTop + box.offsetHeight - 1);
    }))""")
