"""Reports on hostile names and on awkward data, in Chromium."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.errors import bracket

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


def test_markup_in_names_and_states_shows_as_text_on_every_tab(hostile_report):
    page = hostile_report.page
    assert page.title().startswith(MARKUP)
    for place in hostile_report.every_tab():
        assert (
            MARKUP
            in page.locator("main .panel").last.text_content() + page.locator("h1").text_content()
        ), place
        assert page.locator("#made, img").count() == 0, place


def test_markup_stays_text_in_chart_labels_and_tooltips(hostile_report):
    page = hostile_report.go("Accuracy", "Lift").choose("State", MARKUP).page
    assert page.locator(".ytitle").text_content() == f"“{MARKUP}” cases found"
    page.locator(".chart").evaluate(
        "chart => Plotly.Fx.hover(chart, [{curveNumber: 2, pointNumber: 50}])"
    )
    assert page.locator(".hovertext").text_content().startswith(f"0{MARKUP}")
    assert (
        hostile_report.go("Cross-validation").page.locator(".ytick").first.text_content()
        == f"0{MARKUP}"
    )


def test_copied_text_cannot_become_a_formula_or_break_a_row(hostile_report):
    rows = (
        hostile_report.go(f"1{MARKUP}", "Characteristics")
        .choose("State", "All cases")
        .copied("Characteristics")
    )
    assert sorted(row[1] for row in rows[1:]) == ['\'=1+1 "x" <!--<script>', MARKUP]
    assert {len(row) for row in rows} == {4}


def assert_every_tab_draws(report):
    for place in report.every_tab():
        assert not report.page.locator("main").evaluate(
            "main => main.textContent.match(/NaN|undefined|\\[object/)"
        ), place


def test_constant_missing_and_extreme_columns(open_report):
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
    report = open_report(structure("S", columns, rows, models), "S")
    assert_every_tab_draws(report)
    for page in "Accuracy", "Decision_Trees", "Neural_Network":
        report.go(page).page.locator("main [role=tab]").first.click()
        for target in report.field("Target").locator("option").all_text_contents():
            assert "NaN" not in report.choose("Target", target).page.locator("main").text_content()
