"""Association rules as PMML, and back."""

from xml.etree.ElementTree import fromstring

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from tests.interop.documents import TEXT, document, imported
from tests.interop.models import exported

ITEMS = ["tea", "Milk", "O'Hare's", 'a "b"', "<&>", "jam", "bread", "rare"]
CREATE = (
    "CREATE MINING MODEL m (Id LONG KEY, {} Goods TABLE PREDICT (Name TEXT KEY)) "
    "USING Microsoft_Association_Rules (MINIMUM_SUPPORT = 8, MINIMUM_PROBABILITY = 0.3)"
)
TOP = "SELECT FLATTENED t.Id, Predict(Goods, {}) FROM m NATURAL PREDICTION JOIN @rows AS t"


def baskets(count, seed):
    random = np.random.default_rng(seed)
    held = random.random((count, len(ITEMS))) < [0.5, 0.2, 0.3, 0.2, 0.1, 0.3, 0.2, 0.01]
    held[:, 1] |= held[:, 0] & (random.random(count) < 0.7)
    held[:, 4] |= held[:, 2] & held[:, 5]
    goods = [[{"Name": ITEMS[at]} for at in np.flatnonzero(row)] for row in held]
    return pa.table({"Id": range(count), "Size": held.sum(axis=1) // 3, "Goods": goods})


@pytest.fixture(scope="module")
def db():
    db = dmxlite.connect()
    db.execute(CREATE.format(""))
    db.execute("INSERT INTO m (Id, SKIP, Goods (Name)) @rows", {"rows": baskets(500, seed=1)})
    return db


def test_jpmml_recommends_what_the_rules_do(db, jpmml, tmp_path):
    cases, text = baskets(60, seed=2), exported(db, "m", tmp_path / "m.pmml", "PMML")
    confidence = (
        '<OutputField name="p" optype="continuous" dataType="double" feature="ruleValue" '
        'ruleFeature="confidence" algorithm="exclusiveRecommendation" rankBasis="confidence"/>'
    )
    held = pa.table({"Name": [[at["Name"] for at in each] for each in cases["Goods"].to_pylist()]})
    found, errors = jpmml(text.replace("</Output>", f"{confidence}</Output>"), held)
    assert errors == []
    result = db.execute(TOP.format("INCLUDE_STATISTICS, INCLUDE_NODE_ID"), {"rows": cases})
    by_rules = {}
    for case, name, _, probability, _, rule in result.fetchall():
        if rule is not None:
            by_rules.setdefault(case, {})[name] = probability
    assert len(by_rules) > 40
    for case in range(len(cases)):
        offered = by_rules.get(case, {})
        assert found["p"][case] == max(offered.values(), default=None)
        (item,) = found["recommendation"][case] or [None]
        assert offered.get(item) == found["p"][case]


@pytest.mark.parametrize("options", ["INCLUDE_STATISTICS", "3, INCLUSIVE, $ADJUSTEDPROBABILITY"])
def test_rules_come_back_with_the_same_recommendations(db, options, tmp_path):
    with dmxlite.connect(tmp_path / "catalog") as first:
        imported(exported(db, "m", tmp_path / "m.pmml", "PMML"), first)
    rules = "SELECT NODE_PROBABILITY, NODE_SUPPORT, MSOLAP_NODE_SCORE FROM m.CONTENT WHERE NODE_TYPE = 8"
    with dmxlite.connect(tmp_path / "catalog") as again:
        for query in TOP.format(options), rules:
            found, expected = (at.execute(query, {"rows": baskets(60, 2)}) for at in (again, db))
            assert found.fetchall() == expected.fetchall()


def test_a_state_of_any_other_column_is_an_item_under_its_name(tmp_path):
    db = dmxlite.connect()
    db.execute(CREATE.format("Size LONG DISCRETE,"))
    db.execute("INSERT INTO m (Id, Size, Goods (Name)) @rows", {"rows": baskets(200, seed=1)})
    root = fromstring(exported(db, "m", tmp_path / "m.pmml", "PMML"))
    items = {each.get("value") for each in root.iterfind(".//{*}Item")}
    assert {"Size=0", "Size=1", "Goods(tea)=Existing"} < items


RULES = (
    '<Item id="a" value="tea"/><Item id="b" value="milk"/><Item id="c" value="jam"/>'
    '<Itemset id="1"><ItemRef itemRef="a"/><ItemRef itemRef="c"/></Itemset>'
    '<Itemset id="2"><ItemRef itemRef="b"/></Itemset>'
    '<AssociationRule antecedent="1" consequent="2" support="0.2" confidence="0.8" lift="2"/>'
)
FOREIGN = document(
    {"order": TEXT, "item": TEXT},
    *("AssociationModel", "associationRules", RULES, 'numberOfTransactions="100"'),
    {"order": 'usageType="group"'},
)


def test_supports_that_a_file_leaves_out_follow_from_its_rules():
    query = "SELECT FLATTENED Predict(Items, INCLUDE_STATISTICS, 1) FROM m NATURAL PREDICTION JOIN (SELECT ({}) AS Items) AS t"
    db, both = imported(FOREIGN), "SELECT 'tea' AS item UNION SELECT 'jam' AS item"
    assert db.execute(query.format(both)).fetchone()[:3] == ("milk", 20, 0.8)
    assert db.execute(query.format("SELECT 'tea' AS item")).fetchone()[:3] == ("milk", 40, 0.4)
    with pytest.raises(dmxlite.NotSupportedError, match="consequent has 2 items"):
        imported(FOREIGN.replace('consequent="2"', 'consequent="1"'))
