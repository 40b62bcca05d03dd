"""What models hand to the viewers is what their content lists."""

import pytest

from dmxlite.algorithms.content import ValueType
from dmxlite.reports import report


def listed(db, model):
    nodes = db.execute(f"SELECT NODE_UNIQUE_NAME, NODE_DISTRIBUTION FROM [{model}].CONTENT")
    return dict(nodes.fetchall())


@pytest.fixture
def views(db, monkeypatch, tmp_path):
    def of(model):
        pages = []
        monkeypatch.setattr(report, "render", lambda data: pages.extend(data["models"]) or "")
        db.execute(f"CALL SystemWriteReport([{model}], @path)", {"path": str(tmp_path / "r.html")})
        return pages[0]["views"]

    return of


@pytest.mark.parametrize("model", ["Income Line", "Income Tree", "Sales"])
def test_a_nodes_formula_is_that_of_its_distribution(db, views, model):
    content = listed(db, model)
    for node in views(model)["trees"]["nodes"]:

        def values(kind, rows=content[node["id"]]):
            return [float(row["ATTRIBUTE_VALUE"]) for row in rows if row["VALUETYPE"] == kind]

        assert values(ValueType.CONTINUOUS) == ([node["mean"]] if "mean" in node else [])
        intercepts = [node["intercept"]] if "intercept" in node else []
        assert intercepts == pytest.approx(values(ValueType.INTERCEPT))
        weights = [weight for _, weight in node["terms"]]
        assert weights == pytest.approx(values(ValueType.COEFFICIENT))


def test_equations_keep_every_digit(db, views):
    content = [
        [[row["ATTRIBUTE_NAME"], float(row["ATTRIBUTE_VALUE"])] for row in rows]
        for rows in listed(db, "Sales").values()
    ]
    shown = [rows for one in views("Sales")["forecasts"]["series"] for *_, rows in one["equations"]]
    assert shown
    assert all(rows in content for rows in shown)
