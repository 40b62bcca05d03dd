"""Sequence clustering on real data, and its sample script."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.algorithms.sequences import JOIN, chain_of, content, frame_of, train
from tests.samples.test_samples import DATA, SAMPLES, run

SCRIPT = SAMPLES / "clickstream.dmx"


@pytest.fixture(scope="module")
def orders(real_data):
    db = dmxlite.connect(sources={"Shop": real_data / "adventureworks"})
    db.executescript("""
        CREATE MINING STRUCTURE S (Id TEXT KEY,
          Products TABLE (Line LONG KEY SEQUENCE, Model TEXT DISCRETE)) WITH HOLDOUT (30 PERCENT);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Products PREDICT (Line, Model))
          USING Microsoft_Sequence_Clustering WITH DRILLTHROUGH;
        INSERT INTO S (Id, Products (SKIP, Line, Model))
        SHAPE { OPENQUERY(Shop, 'SELECT OrderNumber FROM vAssocSeqOrders') }
        APPEND ({ OPENQUERY(Shop, 'SELECT OrderNumber, LineNumber, Model FROM vAssocSeqLineItems
          ORDER BY Model') } RELATE OrderNumber TO OrderNumber) AS Products""")
    return db


def test_the_longest_orders(orders):
    cases = dict(orders.execute("SELECT Id, Products FROM M.CASES").fetchall())
    assert [key for key in cases if len(cases[key]) >= 8] == ["SO58845", "SO70714", "SO72656"]
    path = cases["SO58845"]
    assert [row["Line"] for row in path] == list(range(1, 9))
    assert (path[0]["Model"], path[-1]["Model"]) == ("Mountain-500", "Long-Sleeve Logo Jersey")


def test_what_follows_womens_mountain_shorts(orders):
    nodes = content(orders)
    names = [row["ATTRIBUTE_VALUE"] for row in nodes.NODE_DISTRIBUTION["0"]]
    shorts = names.index("Women's Mountain Shorts")
    assert chain_of(nodes, "0")[0, shorts] * 14_879 == pytest.approx(506, abs=35)
    after = dict(zip(names, chain_of(nodes, "0")[shorts], strict=True))
    published = {"Missing": 0.456, "Long-Sleeve Logo Jersey": 0.172, "Cycling Cap": 0.120}
    assert {name: after[name] for name in published} == pytest.approx(published, abs=0.03)
    [(_, _, offered)] = orders.execute(
        """SELECT FLATTENED PredictSequence(Products) FROM M NATURAL PREDICTION JOIN
        (SELECT (SELECT 1 AS Line, 'Women''s Mountain Shorts' AS Model) AS Products) AS t"""
    )
    assert offered == "Long-Sleeve Logo Jersey"


def test_msnbc_next_pages_are_predicted_better_than_by_one_chain(real_data):
    clicks = pd.read_csv(real_data / "public" / "msnbc.csv").sort_values(["session", "position"])
    paths = clicks.groupby("session")["page"].agg(list).tolist()
    assert max(map(len, paths)) == 7033
    held_out = [path[:50] for path in paths[::5]]
    training = [path for at, path in enumerate(paths) if at % 5]
    beginnings = frame_of([path[:at] for path in held_out for at in range(1, len(path))])
    actual = [page for path in held_out for page in path[1:]]

    def log_loss(settings):
        """Of the next page, given that there is one."""
        db, _ = train(frame_of(training), settings)
        query = f"SELECT (SELECT PredictHistogram(Page) AS h FROM Clicks) {JOIN}"
        losses = []
        for ([step],), page in zip(db.execute(query, {"rows": beginnings}), actual, strict=True):
            chances = {row["Page"]: row["$PROBABILITY"] for row in step["h"]}
            losses.append(-np.log(chances[page] / (1 - chances[None])))
        return np.mean(losses)

    assert log_loss("") < log_loss("CLUSTER_COUNT = 1") - 0.05


@pytest.mark.parametrize("data", ["synthetic", "real"])
def test_the_clickstream_sample_agrees_with_plain_counting(data, request):
    folder = (
        DATA if data == "synthetic" else request.getfixturevalue("real_data") / "adventureworks"
    )
    clusters, first, drawn, steps, odd = run(SCRIPT, "--source", f"Shop={folder}")
    lines = pd.read_csv(folder / "vAssocSeqLineItems.csv").sort_values("LineNumber")
    paths = lines.groupby("OrderNumber").Model.agg(list)
    assert (len(clusters), clusters.Orders.sum()) == (4, pytest.approx(len(paths)))
    assert clusters.Typical.str.contains(" -> ").all()
    assert dict(first.to_numpy()) == paths.str[0].value_counts().head(3).to_dict()
    assert len(drawn) == len(odd) == 3
    assert (list(steps["Next.Step"]), steps["Next.Model"][0]) == ([1, 2], "Water Bottle")
    for order, path, _ in odd.itertuples(index=False):
        assert [row["Model"] for row in path] == paths[order]
