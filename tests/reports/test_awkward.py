"""Reports on awkward names and data, in each browser. The data is synthetic."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.api.notebook import FramedPage
from dmxlite.errors import bracket
from tests.reports import test_rivals
from tests.reports.bidi import eventually
from tests.reports.browser import PHONE, Report, in_one_browser

MARKUP = "</script><b id=made>&amp;%{x}<img src=made onerror=alert(1)>"
FORMULA = '=1+1\t"x"\n<!--<script>'
ALGORITHMS = ["Decision_Trees", "Naive_Bayes", "Neural_Network", "Clustering", "Association_Rules"]
NOT_CONTINUOUS = "Naive_Bayes", "Association_Rules"


def structure(name, columns, rows, models):
    """`columns` maps names to declarations, and `models` names to (algorithm, columns)."""
    db, name = dmxlite.connect(), bracket(name)
    declared = ", ".join(f"{bracket(column)} {kind}" for column, kind in columns.items())
    db.execute(f"CREATE MINING STRUCTURE {name} ({declared}) WITH HOLDOUT (20 PERCENT)")
    for model, (algorithm, used) in models.items():
        db.execute(
            f"ALTER MINING STRUCTURE {name} ADD MINING MODEL {bracket(model)} ({used}) USING Microsoft_{algorithm}"
        )
    db.execute(f"INSERT INTO {name} ({', '.join(map(bracket, columns))}) @rows", {"rows": rows})
    return db


@pytest.fixture(scope="module")
def hostile():
    is_first = np.arange(200) % 2 == 0
    states = np.where(is_first, MARKUP, FORMULA)
    rows = pd.DataFrame(
        {"id": range(200), "x": states, "y": np.where(np.arange(200) % 10 == 3, MARKUP, states)}
    )
    columns = {"Id": "LONG KEY", f"x{MARKUP}": "TEXT DISCRETE", f"y{MARKUP}": "TEXT DISCRETE"}
    used = f"Id, [x{MARKUP}], [y{MARKUP}] PREDICT"
    return structure(
        MARKUP, columns, rows, {f"{at}{MARKUP}": (each, used) for at, each in enumerate(ALGORITHMS)}
    )


@pytest.fixture
def hostile_report(hostile, open_report):
    return open_report(hostile, bracket(MARKUP), ", 2")


@in_one_browser
def test_markup_in_names_and_states_shows_as_text_on_every_tab(hostile_report):
    assert hostile_report.run("document.title").startswith(MARKUP)
    for place in hostile_report.every_tab():
        assert MARKUP in "".join(hostile_report.texts("main")), place
        assert hostile_report.texts("#made, img") == [], place


@in_one_browser
def test_markup_stays_text_in_chart_labels_tooltips_and_the_address(hostile_report):
    report = hostile_report.go("Accuracy", "Lift").choose("State", MARKUP)
    assert report.texts(".ytitle") == [f"Found, of those with y{MARKUP} = {MARKUP}"]
    assert report.tooltip(0, 50).startswith(f"0{MARKUP}")
    assert report.go("Cross-validation").texts(".ytick")[0].startswith(f"0{MARKUP[:20]}")
    report.go(f"1{MARKUP}", "Characteristics").choose("State", MARKUP).go("Overview").travel(-1)
    assert (report.texts("h1"), report.run('fieldOf("State").selectedOptions[0].textContent')) == (
        [f"1{MARKUP}"],
        MARKUP,
    )


@in_one_browser
def test_long_names_leave_the_figures_in_view(hostile_report):
    report = hostile_report.resize(PHONE).go("Accuracy", "Profit")
    assert report.run('all(".scroller").map(own => own.scrollWidth - own.clientWidth)') == [0]


@in_one_browser
def test_copied_text_cannot_become_a_formula_or_break_a_row(hostile_report):
    report = hostile_report.go(f"1{MARKUP}", "Characteristics").choose("State", "All cases")
    assert sorted(row["Value"] for row in report.copied("Characteristics")) == [
        '\'=1+1 "x" <!--<script>',
        MARKUP,
    ]
    assert "<img" not in report.pasted()[1]


LOOKALIKES = ["1-2", "007", "1E5", "Mar-1", "3/4", "12:30", "1.50", "1234567890123456"]
PLAIN = ["7", "70", "2-door", "ham", "hamburger"]


@cache
def codes():
    states = [*LOOKALIKES, *PLAIN]
    rows = pd.DataFrame({"id": range(520), "x": states * 40, "y": states * 40})
    columns = {"Id": "LONG KEY", "Code": "TEXT DISCRETE", "Y": "TEXT DISCRETE"}
    models = {
        "M": ("Naive_Bayes", "Id, Code, Y PREDICT"),
        "T": ("Decision_Trees", "Id, Code, Y PREDICT"),
    }
    return structure("S", columns, rows, models)


@pytest.mark.parametrize(("locale", "point"), [("en-US", "."), ("de-DE", ",")])
def test_a_spreadsheet_gets_text_as_text_and_numbers_in_its_language(open_report, locale, point):
    report = open_report(codes(), "S", locale=locale).go("M", "Characteristics")
    rows = report.choose("State", "All cases").copied("Characteristics")
    assert {row["Value"] for row in rows} == {*PLAIN, *(f"'{text}" for text in LOOKALIKES)}
    assert {row["Share"][:2] for row in rows} == {f"0{point}"}
    assert sum(float(row["Share"].replace(point, ".")) for row in rows) == pytest.approx(1)
    cells = report.run(
        """all("td", new DOMParser().parseFromString($[0], "text/html"))
        .filter(cell => cell.getAttribute("style")?.includes("@")).map(cell => cell.textContent)""",
        report.pasted()[1],
    )
    assert set(LOOKALIKES) <= set(cells)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("ham", {"ham", "hamburger"}),
        ('"ham"', {"ham"}),
        ("value=007", {"007"}),
        ("value=1-2", {"1-2"}),
    ],
)
def test_a_filter_finds_parts_or_exact_values(open_report, typed, kept):
    report = open_report(codes(), "S").go("M", "Characteristics").choose("State", "All cases")
    rows = report.fill("Filter: Characteristics", typed).rows("Characteristics")
    assert {row[0].removeprefix("Code ") for row in rows} == kept


@in_one_browser
def test_a_histogram_of_many_states_has_a_row_for_the_others(open_report):
    rows = open_report(codes(), "S").go("T", "Tree").rows("Y")
    assert (len(rows), rows[-1][0]) == (11, "(Others)")
    assert sum(int(row[1]) for row in rows) == 416


@in_one_browser
def test_a_profile_names_a_commonest_value_that_is_rare_overall(open_report):
    [[_, _, *cells]] = open_report(codes(), "S").go("M", "Profiles").rows("Profiles")
    assert {cell.split(" (")[0] for cell in cells} == {*LOOKALIKES, *PLAIN}


@in_one_browser
def test_an_unseen_state_is_explained_and_an_empty_chart_says_why(browser, tmp_path):
    rows = pd.DataFrame({"Id": range(4), "Code": "ham", "Y": ["ham", "ham", "ham", "new"]})
    path = tmp_path / "r.html"
    codes().execute("CALL SystemWriteReport(S, M, @path, @rows)", {"path": str(path), "rows": rows})
    known = codes().execute("CALL SystemGetLeaderboard(S, M, @rows, 'Y')", {"rows": rows[:3]})
    report = Report(browser, path.as_uri())
    [warning] = report.texts(".warning")
    assert "never met is the answer in 1 case" in warning
    assert f"{known.to_pandas().LogLoss[0]:.3f} for M" in warning
    assert (
        report.go("Accuracy").answer
        == "None of these cases has Y = 007, so there is nothing to find."
    )
    report.close()


def test_a_notebooks_frame_changes_tabs_and_copies(browser, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text(FramedPage("M", codes().report_html("M"))._repr_html_(), "utf-8")
    report = Report(browser, path.as_uri())
    page = report.context
    [frame] = eventually(
        lambda: browser.send("browsingContext.getTree", root=page)["contexts"][0]["children"]
    )
    report.context = frame["context"]
    report.click("[role=tab]", "Characteristics")
    assert list(report.copied("Characteristics")[0])[:3] == ["Attribute", "Value", "Share"]
    report.context = page
    assert report.run("location.hash") == ""
    report.close()


@cache
def filtered():
    return test_rivals.connect(
        Even=("Size, Third PREDICT", "WITH FILTER (Half = 0)"), All=("Size, Third PREDICT", "")
    )


@in_one_browser
def test_charts_draw_together_only_the_models_that_had_the_same_cases(open_report):
    report = open_report(filtered(), "S", ", 2")
    for place in ("Accuracy", "Profit"), ("Cross-validation",):
        for name in "All", "Even":
            traces = report.go(*place).choose("Models", name).traces()
            assert {trace["meta"] for trace in traces} & {"All", "Even"} == {name}


@cache
def extremes():
    ids = np.arange(40)
    rows = pd.DataFrame(
        {
            "id": ids,
            "same": "a",
            "never": None,
            "huge": ids * 1e98,
            "none": np.nan,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(ids, "D"),
        }
    )
    columns = {
        "Id": "LONG KEY",
        "Same": "TEXT DISCRETE",
        "Never": "TEXT DISCRETE",
        "Huge": "DOUBLE CONTINUOUS",
        "None": "DOUBLE CONTINUOUS",
        "Day": "DATE CONTINUOUS",
    }
    discrete = "Id, Same PREDICT, Never PREDICT"
    models = {
        each: (
            each,
            discrete + ", Huge PREDICT, [None] PREDICT, Day PREDICT" * (each not in NOT_CONTINUOUS),
        )
        for each in ALGORITHMS
    }
    models["Line"] = "Linear_Regression", "Id, Day, Huge PREDICT"
    return structure("S", columns, rows, models)


@in_one_browser
def test_constant_missing_and_extreme_columns(open_report):
    report = open_report(extremes(), "S")
    for place in report.every_tab():
        assert report.slips() == [], place
    for place in ("Accuracy", "Lift"), ("Decision_Trees", "Tree"), ("Neural_Network", "Influences"):
        for target in report.go(*place).options("Target")[1:]:
            assert report.choose("Target", target).slips() == [], (place, target)


@in_one_browser
def test_dates_show_as_dates(open_report):
    report = open_report(extremes(), "S").go("Accuracy").choose("Target", "Day")
    assert "Actual 2020-0" in report.tooltip(0, 0)
    assert any("Jan" in tick for tick in report.texts(".xtick"))
    assert "(days from 2020-01-" in report.go("Line", "Formula").texts(".formula")[0]
