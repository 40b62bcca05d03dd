"""Exports of boosted trees and forests, for cases that lack inputs which training never lacked."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import dmxlite
from dmxlite.algorithms.ensembles import export
from dmxlite.interop.sql import steps
from tests.interop.databases import run_sqlite
from tests.interop.documents import imported
from tests.interop.models import assert_same, exported, predictions
from tests.interop.test_sql import deepest_case

ALGORITHMS = {
    "boosted": "Gradient_Boosted_Trees (TREE_COUNT = 6, MINIMUM_SUPPORT = 3)",
    "forest": "Random_Forest (TREE_COUNT = 2, MINIMUM_SUPPORT = 1)",
}
TARGETS = "Two", "Three", "Amount"
each_model = pytest.mark.parametrize("model", ALGORITHMS)


def synthetic_cases(count, missing_share):
    random = np.random.default_rng(count)
    size, shop, band = random.normal(size=count), *random.integers(9, size=(2, count))
    amount = size + np.sin(2 * shop) + band / 4 + random.normal(0, 0.5, count)
    inputs = {"Size": size, "Shop": np.char.add("shop ", shop.astype(str)), "Band": band}
    return pa.table(
        {"Id": np.arange(count)}
        | {
            name: pa.array(values, mask=random.random(count) < missing_share)
            for name, values in inputs.items()
        }
        | {"Two": amount > 1, "Three": np.digitize(amount, [0, 2]), "Amount": amount}
    )


CASES = synthetic_cases(80, missing_share=0.3)


@cache
def trained(model):
    db = dmxlite.connect()
    db.execute(f"""
        CREATE MINING MODEL m (Id LONG KEY, Size DOUBLE CONTINUOUS, Shop TEXT DISCRETE,
          Band LONG DISCRETIZED, Two BOOLEAN DISCRETE PREDICT_ONLY, Three LONG DISCRETE PREDICT_ONLY,
          Amount DOUBLE CONTINUOUS PREDICT_ONLY) USING {ALGORITHMS[model]}""")
    rows = synthetic_cases(200, missing_share=0)
    db.execute(f"INSERT INTO m ({', '.join(rows.column_names)}) @rows", {"rows": rows})
    return db


ITEMS = [*TARGETS, "PredictProbability(Two, TRUE)", "PredictProbability(Three, 1)"]


def assert_predicts_alike(found, db):
    for column, expected in zip(found, predictions(db, "m", ITEMS, CASES), strict=True):
        assert_same(column, expected)


@each_model
def test_a_database_takes_both_ways_as_dmxlite_does(model, engine, tmp_path):
    (dialect, run), db = engine, trained(model)
    found = run(exported(db, "m", tmp_path / "m.sql", f"SQL '{dialect}'"), CASES)
    assert_predicts_alike([found[name] for name in (*TARGETS, "Two=True", "Three=1")], db)


@each_model
def test_jpmml_takes_both_ways_as_dmxlite_does(model, jpmml, tmp_path):
    document = exported(db := trained(model), "m", tmp_path / "m.pmml", "PMML")
    two, three, amount = (jpmml(document, CASES, f"m.{name}")[0] for name in TARGETS)
    values = [two["Two"], three["Three"], amount["Amount"]]
    assert_predicts_alike([*values, two["probability(true)"], three["probability(1)"]], db)


@each_model
def test_an_export_comes_back_with_the_same_predictions(model, tmp_path):
    again = imported(exported(db := trained(model), "m", tmp_path / "m.pmml", "PMML"))
    assert_predicts_alike(predictions(again, "m", ITEMS, CASES), db)


def test_deep_trees_nest_no_deeper_than_sql_server_allows(tmp_path):
    query = exported(trained("forest"), "m", tmp_path / "m.sql", "SQL 'tsql'")
    assert 5 <= deepest_case(sqlglot.parse_one(query, "tsql")) <= 10


def test_many_parts_are_spread_over_steps(monkeypatch, tmp_path):
    usual = exported(db := trained("forest"), "m", tmp_path / "m.sql", "SQL 'sqlite'")
    monkeypatch.setattr(steps, "_MOST_ADDED", 3)
    spread = exported(db, "m", tmp_path / "m.sql", "SQL 'sqlite'")
    assert spread.count("dmxlite_") > usual.count("dmxlite_")
    assert run_sqlite(spread, CASES) == run_sqlite(usual, CASES)


def test_too_many_splits_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(export, "MOST_EXPORTED_SPLITS", 100)
    with pytest.raises(dmxlite.NotSupportedError, match=r"splits, and the limit is 100"):
        exported(trained("forest"), "m", tmp_path / "m.pmml", "PMML")
