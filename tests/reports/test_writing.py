"""SystemWriteReport's file: where it goes, what it holds, and what it leaves out."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.reports import case_sets, report
from tests.reports import shop


def data_in(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


@pytest.fixture
def write(tmp_path):
    def write(db, subject, options="", **parameters):
        path = tmp_path / "report.html"
        result = db.execute(
            f"CALL SystemWriteReport({subject}, @path{options})", {"path": str(path), **parameters}
        )
        assert result.fetchall() == [(str(path), path.stat().st_size)]
        return data_in(path.read_text("utf-8")), result.notices

    return write


@pytest.fixture
def secrets():
    db, ids = dmxlite.connect(), np.arange(300)
    rows = pd.DataFrame(
        {
            "id": [f"private key {at}" for at in ids],
            "club": np.where(ids % 3, "private a", "private b"),
            "x": ids % 7,
            "y": ids % 7 > 2,
        }
    )
    db.executescript(
        """
        CREATE MINING STRUCTURE S (PrivateId TEXT KEY, PrivateClub TEXT DISCRETE, X LONG CONTINUOUS, Y BOOLEAN DISCRETE)
          WITH HOLDOUT (30 PERCENT);
        ALTER MINING STRUCTURE S ADD MINING MODEL Everyone (PrivateId, X PREDICT, Y PREDICT) USING Microsoft_Decision_Trees WITH DRILLTHROUGH;
        ALTER MINING STRUCTURE S ADD MINING MODEL Members (PrivateId, X, Y AS Alias PREDICT) USING Microsoft_Decision_Trees
          WITH FILTER (PrivateClub = 'private a');
        INSERT INTO S (PrivateId, PrivateClub, X, Y) @rows;
        ALTER MINING STRUCTURE S ADD MINING MODEL Later (PrivateId, X, Y PREDICT) USING Microsoft_Decision_Trees;
        """,
        {"rows": rows},
    )
    return db


def test_no_key_and_no_column_outside_the_models_is_written(secrets, write):
    data, _ = write(secrets, "S", ", 3")
    assert "private" not in json.dumps(data).lower()


def test_a_filtered_model_is_ranked_only_on_everyones_cases(secrets, write):
    data, notices = write(secrets, "S")
    sets = {
        own["name"]: [row for row in own["standings"] if row["model"]]
        for own in data["accuracy"][0]["sets"]
    }
    assert [(row["name"], bool(row["rank"])) for row in sets["Test cases"]] == [
        ("Everyone", True),
        ("Members", False),
    ]
    assert [(row["rank"], row["cases"]) for row in sets["Test cases, ignoring filters"]] == [
        (1, 90),
        (2, 90),
    ]
    assert (
        notices
        == data["notices"]
        == ["[Later]: it is not trained, so it has no viewer and no score"]
    )


def test_external_cases_are_a_data_set(db, write):
    rows = shop.customers()[:400]
    data, _ = write(db, "Mailing, Tree", ", @rows", rows=rows)
    (entry,) = data["accuracy"][0]["sets"][0]["entries"]
    predicted = db.execute(
        "SELECT t.[Bike Buyer], Predict([Bike Buyer]) FROM Tree NATURAL PREDICTION JOIN @rows AS t",
        {"rows": rows},
    )
    assert entry["figures"]["Accuracy"] == np.mean([actual == said for actual, said in predicted])


def test_without_cached_cases_there_are_only_viewers(secrets, write):
    secrets.execute("DELETE FROM MINING STRUCTURE S.CASES")
    data, notices = write(secrets, "Everyone")
    assert (data["accuracy"], list(data["models"][0]["views"])) == (
        [],
        ["trees", "dependencies", "content"],
    )
    assert notices == ["there are no accuracy charts, since structure [S] holds no cases"]


def test_what_does_not_fit_is_counted_and_the_best_is_kept(db, write, monkeypatch):
    monkeypatch.setattr(report, "_ALL_VIEWERS", 3000)
    rules = db.execute(
        "SELECT NODE_PROBABILITY, MSOLAP_NODE_SCORE FROM Baskets.CONTENT WHERE NODE_TYPE = 8"
    ).fetchall()
    data, notices = write(db, "Orders")
    view = data["models"][0]["views"]["rules"]
    note = f"{len(rules) - len(view['rules'])} rules left out of the tables: those lowest in both probability and importance"
    assert note in view["notes"]
    assert f"[Baskets]: {note}" in notices
    assert np.max([rule[:2] for rule in view["rules"]], axis=0) == pytest.approx(
        np.max(rules, axis=0), rel=1e-6
    )

    views = write(db, "Tree")[0]["models"][0]["views"]
    for name, top in ("trees", 0), ("content", -1):
        assert "nodes left out" in views[name]["notes"][0]
        assert {node["parent"] for node in views[name]["nodes"]} - {
            node["at"] for node in views[name]["nodes"]
        } == {top}


def test_a_large_data_set_is_sampled(db, write, monkeypatch):
    monkeypatch.setattr(case_sets, "_PARTS", [("Test", case_sets.DataSet.TEST, 1000)])
    data, notices = write(db, "Tree")
    assert data["accuracy"][0]["sets"][0]["entries"][0]["cases"] == 1000
    assert notices == ["500 test cases left out of the accuracy charts, which use a random 1,000"]


def test_the_path_starts_from_the_script_and_a_report_is_replaced(db, tmp_path):
    for model in "Tree", "Bayes":
        db.executescript(
            f"CALL SystemWriteReport({model}, 'out.html')", path=tmp_path / "script.dmx"
        )
        assert data_in((tmp_path / "out.html").read_text("utf-8"))["models"][0]["name"] == model
    assert [path.name for path in tmp_path.iterdir()] == ["out.html"]


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html>\n<p>mine", b"\xff\xfe\x00"])
def test_another_file_is_never_overwritten(db, write, tmp_path, content):
    (tmp_path / "report.html").write_bytes(content)
    with pytest.raises(dmxlite.OperationalError, match="is not a dmxlite report"):
        write(db, "Tree")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_failure_leaves_the_earlier_report(secrets, write, tmp_path):
    write(secrets, "S")
    earlier = (tmp_path / "report.html").read_bytes()
    with pytest.raises(dmxlite.DataError, match="too few for 200 folds"):
        write(secrets, "S", ", 200")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("S, 'data.csv'", r"must end in \.html"),
        ("S, 'no/such/folder.html'", "cannot write .*folder.html"),
        ("S", "the file's name is missing"),
        ("S, 'a.html', 1", "folds must be a whole number from 2"),
        ("S, Later, 'a.html'", "no trained model"),
        ("S, Everyon, 'a.html'", r"did you mean \[Everyone\]"),
    ],
)
def test_wrong_calls_say_why_and_write_nothing(secrets, tmp_path, arguments, message):
    with pytest.raises(dmxlite.Error, match=message):
        secrets.executescript(f"CALL SystemWriteReport({arguments})", path=tmp_path / "script.dmx")
    assert not list(tmp_path.iterdir())


def test_one_models_viewers_need_no_charting_library(db):
    assert len(db.report_html("Bayes")) < 300_000


def test_the_charting_library_loads_only_to_write_a_report():
    code = "import sys, dmxlite; dmxlite.connect().execute('SELECT 1 AS one'); print({'plotly', 'jinja2'} & set(sys.modules))"
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        == "set()\n"
    )
