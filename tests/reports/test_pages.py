"""The report in Chromium. What it shows is checked against what queries return."""

import numpy as np
import pandas as pd
import pytest

from tests.reports import shop
from tests.reports.browser import LAPTOP, PHONE
from tests.series import forecast, noise, train

CHARTS = ["Lift", "Profit", "ROC", "Precision and recall", "Calibration", "Classification matrix"]
GROUPS = ["Profiles", "Characteristics", "Discrimination"]
TABS = {
    "Mailing": {
        "Mailing": [None],
        "Accuracy": CHARTS,
        "Importance": [None],
        "Cross-validation": [None],
        "Tree": ["Tree", "Dependency network", "Content"],
        "Bayes": ["Dependency network", *GROUPS, "Content"],
        "Network": ["Influences", "Content"],
        "Logistic": ["Influences", "Content"],
        "Segments": ["Diagram", *GROUPS, "Content"],
        "Income Line": ["Formula", "Dependency network", "Content"],
        "Income Tree": ["Tree", "Dependency network", "Content"],
    },
    "Orders": {
        "Orders": [None],
        "Accuracy": CHARTS,
        "Importance": [None],
        "Baskets": ["Rules", "Itemsets", "Dependency network", "Content"],
    },
    "Sales": {"Sales_Structure": [None], "Sales": ["Forecasts", "Model", "Back-test", "Content"]},
    "Paths": {
        "Paths_Structure": [None],
        "Paths": ["Diagram", *GROUPS, "State transitions", "Sequences", "Content"],
    },
}
FOLDS = ", 3, 600"


@pytest.fixture
def mailing(db, open_report):
    return open_report(db, "Mailing", FOLDS)


def frame(db, text):
    return db.execute(text).to_pandas()


def numbers(rows, column):
    return [float(row[column]) for row in rows[1:]]


@pytest.mark.parametrize("subject", TABS)
def test_every_tab_draws_and_fits_a_phone(db, open_report, subject):
    report, seen = open_report(db, subject, FOLDS * (subject == "Mailing")), {}
    report.page.set_viewport_size(PHONE)
    for page, tab in report.every_tab():
        seen.setdefault(page, []).append(tab)
        state = report.page.evaluate("""({
            drawn: document.querySelectorAll("main :is(tbody td:not(.none), .node, .twig-row)").length,
            blankCharts: document.querySelectorAll(".chart:not(:has(.trace))").length,
            overflow: document.documentElement.scrollWidth - innerWidth,
            slips: document.querySelector("main").textContent.match(/NaN|undefined|\\[object|Infinity/),
        })""")
        assert state.pop("drawn"), (page, tab)
        assert not any(state.values()), (page, tab, state)
    report.page.set_viewport_size(LAPTOP)
    assert seen == TABS[subject]


@pytest.mark.parametrize(("name", "data_set"), [("Validation cases", 8), ("Test cases", 2)])
def test_the_overview_ranks_by_log_score(db, mailing, name, data_set):
    rows = mailing.go("Overview").choose("Data set", name).copied("Predicting Bike Buyer")
    scores = frame(
        db,
        f"CALL SystemGetAccuracyResults(Mailing, Tree, Bayes, Network, Logistic, Segments, {data_set}, 'Bike Buyer')",
    )
    expected = scores[scores.Measure == "Log Score"].sort_values("Value", ascending=False)
    assert [row[1] for row in rows[1:]] == list(expected.ModelName)
    assert numbers(rows, 2) == pytest.approx(list(expected.Value))
    best, second = expected.ModelName[:2]
    gap = (
        frame(
            db,
            f"CALL SystemGetModelComparison(Mailing, {second}, {best}, {data_set}, 'Bike Buyer')",
        )
        .set_index("Measure")
        .Upper["Log Score"]
    )
    assert [row[-1] for row in rows[1:3]] == ["Best", "Behind" if gap < 0 else "Too close to call"]


@pytest.mark.parametrize(
    ("state", "argument", "name", "data_set"),
    [("Any (right predictions)", "NULL", "Training cases", 1), ("No", "'No'", "Test cases", 2)],
)
def test_lift_follows_the_state_the_data_set_and_the_slider(
    db, mailing, state, argument, name, data_set
):
    mailing.go("Accuracy", "Lift").choose("State", state).choose("Data set", name)
    lift = frame(
        db, f"CALL SystemGetLiftTable(Mailing, Tree, {data_set}, 'Bike Buyer', {argument})"
    ).query("ModelName == 'Tree'")
    (drawn,) = (trace for trace in mailing.traces() if trace["meta"] == "Tree")
    assert drawn["y"] == pytest.approx(list(lift.Value / 100))
    mailing.field("Cases taken").fill("55")
    _, _, found, threshold = mailing.copied("In the first 55%")[1]
    assert (100 * float(found), float(threshold)) == pytest.approx(
        (lift.Value[55], lift.Threshold[55])
    )


@pytest.mark.parametrize("inputs", [(20000, 500, 3, 400), (1000, 0, 7.5, 10), (1000, 0, 20, 10)])
def test_typed_costs_move_the_curve_and_the_best_threshold(db, mailing, inputs):
    mailing.go("Accuracy", "Profit").choose("State", "Yes").choose("Data set", "Test cases")
    for label, value in zip(
        ["Population", "Fixed cost", "Cost per case", "Revenue per hit"], inputs, strict=True
    ):
        mailing.field(label).fill(str(value))
    profit = frame(
        db,
        f"CALL SystemGetProfitTable(Mailing, Network, 2, 'Bike Buyer', 'Yes', {str(inputs)[1:-1]})",
    )
    best = profit[profit.IsBest].iloc[0]
    (row,) = (row for row in mailing.copied("At the peak") if row[0] == "Network")
    assert [float(cell or "nan") for cell in row[1:]] == pytest.approx(
        [best.Value, best.Percentile / 100, best.Threshold], nan_ok=True
    )
    curve = next(trace for trace in mailing.traces() if trace["meta"] == "Network")
    assert np.interp(profit.Percentile / 100, curve["x"], curve["y"]) == pytest.approx(
        profit.Value, abs=inputs[0] * inputs[3] * 1e-6
    )


def test_a_cost_that_is_no_amount_is_marked(mailing):
    cost = mailing.go("Accuracy", "Profit").choose("State", "Yes").field("Fixed cost")
    cost.fill("-1")
    assert cost.get_attribute("aria-invalid") == "true"
    assert "needs a number" in mailing.page.locator(".verdict").text_content()


def test_matrix_and_scatter(db, mailing):
    rows = (
        mailing.go("Accuracy", "Classification matrix")
        .choose("Data set", "Test cases")
        .copied("Bayes")
    )
    counts = frame(db, "CALL SystemGetClassificationMatrix(Mailing, Bayes, 2, 'Bike Buyer')").pivot(
        index="Predicted", columns="Actual", values="Count"
    )
    assert rows == [
        ["Predicted", "No (Actual)", "Yes (Actual)"],
        *counts.reset_index().astype(str).to_numpy().tolist(),
    ]
    points = mailing.choose("Target", "Income").traces()[0]
    mailing.choose("Target", "Bike Buyer")
    expected = frame(db, "CALL SystemGetScatterTable(Mailing, [Income Line], 2, 'Income')")
    assert np.allclose([points["x"], points["y"]], [expected.Actual, expected.Predicted])


def test_the_cross_validation_report(db, mailing):
    rows = [
        row
        for row in mailing.go("Cross-validation").copied("All folds")
        if row[0] in ("Model", "Bayes")
    ]
    summary = frame(
        db, f"CALL SystemGetCrossValidationSummary(Mailing, Bayes{FOLDS}, 'Bike Buyer')"
    )
    assert numbers(rows, 2) == pytest.approx(list(summary.Average))
    assert numbers(rows, 3) == pytest.approx(list(summary.StandardDeviation))


def test_a_tree_is_walked_by_keyboard_and_zooms(db, mailing):
    page = mailing.go("Tree", "Tree").page
    nodes = frame(
        db,
        "SELECT NODE_CAPTION, NODE_SUPPORT, NODE_UNIQUE_NAME FROM Tree.CONTENT WHERE NODE_TYPE > 1",
    )
    levels = mailing.field("Levels")
    levels.press("End")
    assert page.locator("[role=treeitem] b").all_text_contents() == list(nodes.NODE_CAPTION)
    levels.press("Home")
    assert page.get_by_role("treeitem").count() == 1
    for key in "Tab", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    assert page.locator(":focus b").text_content() == nodes.NODE_CAPTION[1]
    assert sum(numbers(mailing.copied("Bike Buyer"), 1)) == nodes.NODE_SUPPORT[1]
    width = page.get_by_role("treeitem").first.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").press("Enter")
    assert page.get_by_role("treeitem").first.bounding_box()["width"] == pytest.approx(
        1.3 * width, rel=0.01
    )


def test_the_slider_hides_the_weakest_links(db, mailing):
    scores = frame(db, "CALL DTGetNodeGraph('Tree')").MSOLAP_NODE_SCORE.dropna()
    slider = mailing.go("Tree", "Dependency network").field("Least strength")
    assert mailing.page.locator(".link").count() == len(scores)
    slider.press("ArrowRight")
    assert mailing.page.locator(".link").count() == len(scores) - 1
    assert numbers(mailing.copied("Links"), 2) == pytest.approx(list(scores[:-1]))


@pytest.mark.parametrize(("other", "node"), [("All others", ""), ("Cluster 1", "001")])
def test_discrimination_is_the_procedures(db, mailing, other, node):
    rows = (
        mailing.go("Segments", "Discrimination")
        .choose("Cluster", "Cluster 3")
        .choose("Compared with", other)
        .copied("Discrimination")
    )
    expected = frame(db, f"CALL GetClusterDiscrimination('Segments', '003', '{node}', 0, TRUE)")[
        :25
    ]
    assert [row[:2] for row in rows[1:]] == expected[["Attributes", "Values"]].to_numpy().tolist()
    assert numbers(rows, 2) == pytest.approx(list(expected.Score), abs=0.051)


def test_characteristics_are_the_procedures(db, mailing):
    rows = mailing.go("Bayes", "Characteristics").choose("State", "Yes").copied("Characteristics")
    node = db.execute("CALL GetPredictableAttributes('Bayes')").fetchone()[1]
    expected = frame(db, f"CALL GetAttributeCharacteristics('Bayes', '{node}', 'Yes', 1, 0)")
    assert numbers(rows, 2) == pytest.approx(list(expected.Frequency))


@pytest.mark.parametrize("model", ["Network", "Logistic"])
def test_the_page_evaluates_a_network_as_the_engine_does(db, mailing, model):
    mailing.go(model, "Influences")
    for xml in "", "<Table1><InputName>Region</InputName><InputValue>Pacific</InputValue></Table1>":
        rows = mailing.choose("Region", "Pacific" if xml else "(Unknown)").copied("Input values")
        expected = frame(
            db, f"CALL GetAttributeScores('{model}', '{xml}', 'Bike Buyer', 'Yes', 1, 'No', 1, 0)"
        )
        assert [row[:2] for row in rows[1:]] == expected[
            ["Attributes", "Values"]
        ].to_numpy().tolist()
        assert numbers(rows, 2) == pytest.approx(list(expected.Scores), abs=0.02)
        assert numbers(rows, 3) == pytest.approx(list(expected.NodeProbability1), abs=1e-4)


def test_rules_filter_sort_page_and_change_names(db, open_report):
    report = open_report(db, "Orders").go("Baskets", "Rules")
    rules = frame(
        db,
        "SELECT NODE_CAPTION AS text, NODE_PROBABILITY AS p, MSOLAP_NODE_SCORE AS importance FROM Baskets.CONTENT WHERE NODE_TYPE = 8",
    )
    first_page = report.rows("Rules")
    report.table("Rules").get_by_role("button", name="Next").click()
    assert (
        report.table("Rules").get_by_role("status").text_content()
        == f"26\N{EN DASH}50 of {len(rules)}"
    )
    assert report.rows("Rules") != first_page
    report.field("Least probability").fill("0.61")
    report.field("Least importance").fill("0.8")
    report.page.get_by_label("Filter: Rules").fill("WATER road")
    report.table("Rules").get_by_role("button", name="Importance").press("Enter")
    has_words = rules.text.str.contains("Water") & rules.text.str.contains("Road")
    expected = rules[(rules.p >= 0.61) & (rules.importance >= 0.8) & has_words].sort_values(
        "importance", ascending=False
    )
    rows = report.copied("Rules")
    assert len(expected) > 2
    assert numbers(rows, 3) == pytest.approx(list(expected.importance), abs=1e-4)
    assert f"{rows[1][0]} -> {rows[1][1]}" == expected.text.iloc[0].replace(" = Existing", "")
    report.table("Rules").get_by_role("button", name="Importance").click()
    assert numbers(report.copied("Rules"), 3) == sorted(numbers(rows, 3))
    assert all(
        row[1].startswith("Products(") and row[1].endswith(") = Existing")
        for row in report.choose("Item names", "Long").rows("Rules")
    )


def test_forecasts_have_five_steps_and_bands(db, open_report):
    report = open_report(db, "Sales").go("Sales", "Forecasts")
    query = "SELECT FLATTENED (SELECT $TIME, Quantity, PredictQuantile(Quantity, 0.975) - PredictQuantile(Quantity, 0.025) FROM PredictTimeSeries(Quantity, 7)) FROM Sales WHERE Line = 'M200 Europe'"
    times, means, widths = zip(*db.execute(query).fetchall(), strict=True)
    low, high, _, line = report.traces()[:4]
    assert line["x"][1:] == [time.date().isoformat() for time in times[:5]]
    assert np.subtract(high["y"], low["y"])[1:] == pytest.approx(widths[:5])
    report.field("Steps ahead").fill("7")
    report.page.get_by_label("95% bands").uncheck()
    report.page.get_by_label("M200 Pacific:Quantity").uncheck()
    assert len(report.traces()) == 4
    assert report.traces()[1]["y"][1:] == pytest.approx(means)
    assert np.mean(report.choose("Scale", "Relative").traces()[0]["y"]) == pytest.approx(1)


def test_forecasts_and_bands_are_whole_and_stop_at_zero_as_in_a_query(open_report):
    db = train(np.round(150 - 4 * np.arange(36) + 3 * noise(36)), value="LONG")
    query = "SELECT FLATTENED (SELECT v, PredictQuantile(v, 0.025), PredictQuantile(v, 0.975) FROM PredictTimeSeries(v, 5)) FROM M"
    means, lows, highs = np.array(db.execute(query).fetchall()).T
    assert means[0] > 0 == means[-1]
    report = open_report(db, "M").go("M", "Forecasts")
    low, high, _, line = (trace["y"][1:] for trace in report.traces())
    assert line == list(means)
    assert low == list(lows)
    assert high == list(highs)
    assert min(numbers(report.copied("Forecasts"), 3)) == 0


def test_the_back_test_is_the_procedures_and_draws_what_was_forecast(open_report):
    values = 100 + 10 * np.sin(np.arange(72)) + noise(72)
    db = train({"a": values, "new": [5, 6]})
    report = open_report(db, "M").go("M", "Back-test")
    own, _, naive, _ = db.execute("CALL SystemGetForecastAccuracy(M, 6, 3)")
    [(name, points, error, naive_error, _, coverage)] = report.copied("Errors")[1:]
    assert (name, int(points)) == ("a:v", 18)
    assert [*map(float, (error, naive_error, coverage))] == pytest.approx(
        [own[4], naive[4], own[8]]
    )
    actual, *_, earliest = report.traces()
    assert actual["y"] == pytest.approx(values[-30:])
    assert earliest["x"] == [str(time) for time in range(54, 60)]
    assert earliest["y"] == pytest.approx(forecast(train({"a": values[:54], "new": [5]}), 6)[0])


def test_transitions_and_sequences_are_the_orders_own(db, open_report):
    report = open_report(db, "Paths").go("Paths", "State transitions")
    lines = pd.read_csv(shop.DATA / "vAssocSeqLineItems.csv").sort_values("LineNumber")
    orders = lines.groupby("OrderNumber").Model
    steps = {(start, end): float(chance) for start, end, chance in report.copied("Every step")[1:]}
    expected = (
        orders.shift(-1).fillna("(End)").groupby(lines.Model).value_counts(normalize=True).to_dict()
    )
    expected |= {
        ("(Start)", first): share
        for first, share in orders.first().value_counts(normalize=True).items()
    }
    assert steps == pytest.approx(expected, abs=1e-4)
    for sequence, chance in report.go("Paths", "Sequences").copied("The likeliest whole sequences")[
        1:
    ]:
        path = sequence.split(" → ")
        assert float(chance) == pytest.approx(
            np.prod(
                [expected[step] for step in zip(["(Start)", *path], [*path, "(End)"], strict=True)]
            )
        )


def test_pages_and_tabs_are_reached_by_keyboard(mailing):
    page = mailing.go("Overview").page
    for key in "End", "ArrowUp", "Tab", "End":
        page.keyboard.press(key)
    assert page.locator("h1").text_content() == "Income Line"
    assert page.locator(":focus[aria-selected=true]").text_content() == "Content"
    for key in "Tab", "ArrowDown":
        page.keyboard.press(key)
    assert ["Age", "Coefficient"] in [[row[0], row[-1]] for row in mailing.rows("Distribution")]


def test_estimates_from_nested_inputs_are_the_engines(open_report):
    db = shop.connect("""
        CREATE MINING MODEL M (Id TEXT KEY, Y DOUBLE CONTINUOUS PREDICT, Products TABLE (Model TEXT KEY))
          USING Microsoft_Neural_Network (SAMPLE_SIZE = 300);
        INSERT INTO M (Id, Y, Products (SKIP, Model))
        SHAPE { OPENQUERY(Shop, 'SELECT OrderNumber, COUNT(*) AS n FROM vAssocSeqLineItems GROUP BY OrderNumber') }
        APPEND ({ OPENQUERY(Shop, 'SELECT OrderNumber, Model FROM vAssocSeqLineItems') }
        RELATE OrderNumber TO OrderNumber) AS Products""")
    report = open_report(db, "M").go("M", "Influences")
    basket = "SELECT (SELECT 'Patch kit' AS Model) AS Products"
    (estimate,) = db.execute(
        f"SELECT Predict(Y) FROM M NATURAL PREDICTION JOIN ({basket}) AS t"
    ).fetchone()
    report.page.locator(".fields select").evaluate_all("""lists => lists.forEach(list => {
        list.value = "Missing";
        list.dispatchEvent(new Event("change"));
    })""")
    rows = report.choose("Products(Patch kit)", "(Unknown)").copied("Input values")
    assert {row[1]: float(row[3]) for row in rows[1:]}["Existing"] == pytest.approx(
        estimate, abs=1e-3
    )


def test_the_importance_chart_shows_what_the_procedure_gives(db, mailing):
    mailing.go("Importance").choose("Target", "Bike Buyer").choose("Model", "Logistic")
    found = frame(db, "CALL SystemGetAttributeImportance(Mailing, Logistic, 2, 'Bike Buyer')")
    [bars] = mailing.traces()
    assert [name for name, _ in bars["customdata"]] == list(found.Attribute)
    assert bars["x"] == pytest.approx(list(found.Importance))
    assert bars["error_x"]["array"] == pytest.approx(list(found.StandardDeviation))
    assert [row[0] for row in mailing.rows("Importance")] == list(found.Attribute)
