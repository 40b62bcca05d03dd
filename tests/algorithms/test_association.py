"""Association rules on cases small enough to derive the answers, and on published figures."""

import math
import xml.etree.ElementTree as ET
from collections import Counter

import pandas as pd
import pytest
from mlxtend.frequent_patterns import fpgrowth

import dmxlite
from dmxlite.algorithms.association import content, mining
from dmxlite.errors import BindError, OperationalError

# Of ten baskets: milk 7, bread 5, jam 4, tea 1; bread and milk 4, jam and bread 3, jam and milk 2,
# all three 2.
SHOP = [
    *[["jam", "bread", "milk"]] * 2,
    *[["bread", "milk"]] * 2,
    *[["milk"]] * 3,
    ["jam", "bread"],
    ["jam", "tea"],
    [],
]
INSERT = """INSERT INTO M (Id, Basket (SKIP, Item))
    SHAPE {@baskets} APPEND ({@items} RELATE Id TO Id) AS Basket"""


def create(usage="PREDICT", **parameters):
    settings = ", ".join(f"{name} = {value!r}" for name, value in parameters.items())
    db = dmxlite.connect()
    db.execute(
        f"""CREATE MINING MODEL M (Id LONG KEY, Basket TABLE {usage} (Item TEXT KEY))
        USING Microsoft_Association_Rules {f"({settings})" if settings else ""} WITH DRILLTHROUGH"""
    )
    return db


def train_noting(baskets, **parameters):
    db = create(**parameters)
    rows = [(number, item) for number, basket in enumerate(baskets) for item in basket]
    frames = {
        "baskets": pd.DataFrame({"Id": range(len(baskets))}),
        "items": pd.DataFrame(rows, columns=["Id", "Item"]).astype({"Id": int, "Item": str}),
    }
    return db, [notice.removeprefix("[M]: ") for notice in db.execute(INSERT, frames).notices]


def train(baskets, **parameters):
    return train_noting(baskets, **parameters)[0]


def short(caption):
    return caption.replace(" = Existing", "")


def supports(db, node_type=7):
    query = f"SELECT NODE_CAPTION, NODE_SUPPORT FROM M.CONTENT WHERE NODE_TYPE = {node_type}"
    return {short(caption): support for caption, support in db.execute(query)}


def node(db, caption):
    rows = db.execute("SELECT * FROM M.CONTENT").to_arrow().to_pylist()
    [found] = [row for row in rows if short(row["NODE_CAPTION"]) == caption]
    return found


def recommended(db, basket, options=""):
    rows = " UNION ".join(f"SELECT '{item}' AS Item" for item in basket)
    join = f"NATURAL PREDICTION JOIN (SELECT ({rows}) AS Basket) AS t" if basket else ""
    call = f"Predict(Basket, INCLUDE_STATISTICS, INCLUDE_NODE_ID {options})"
    return [tuple(row.values()) for row in db.execute(f"SELECT {call} FROM M {join}").fetchone()[0]]


def call(db, procedure, *arguments):
    names = {f"a{number}": value for number, value in enumerate(arguments)}
    listed = "".join(f", @{name}" for name in names)
    return db.execute(f"CALL System.AssociationRules.{procedure}('M'{listed})", names).fetchall()


def captions(rows):
    return [short(row[1]) for row in rows if row[1]]


def with_counts(cases, left, both, right):
    """Baskets in which a, a with b, and b have these supports."""
    alone = [["a"]] * (left - both) + [["b"]] * (right - both)
    return [["a", "b"]] * both + alone + [[]] * (cases - len(alone) - both)


@pytest.fixture(scope="module")
def shop():
    return train(SHOP, minimum_support=2, minimum_probability=0.5)


def test_nodes_are_numbered_by_size_then_rising_support(shop):
    query = "SELECT NODE_UNIQUE_NAME, NODE_TYPE, NODE_CAPTION, NODE_SUPPORT FROM M.CONTENT"
    rows = sorted(shop.execute(query), key=lambda row: int(row[0]))
    assert [row[0] for row in rows] == [str(number) for number in range(16)]
    assert [row[1] for row in rows] == [1] + [7] * 7 + [8] * 8
    assert [(short(row[2]), row[3]) for row in rows[:8]] == [
        ("Association Rules Model", 10),
        *[("jam", 4), ("bread", 5), ("milk", 7)],
        *[("jam, bread", 3), ("jam, milk", 2), ("bread, milk", 4), ("jam, bread, milk", 2)],
    ]


def test_the_root_sums_the_model_up(shop):
    root = node(shop, "Association Rules Model")
    # The least important rule is jam -> milk, and the most bread -> jam.
    least, most = math.log10((3 / 6) / (6 / 8)), math.log10((4 / 7) / (2 / 7))
    assert root["NODE_DESCRIPTION"] == (
        "Association Rules Model; ITEMSET_COUNT=7; RULE_COUNT=8; MIN_SUPPORT=2; MAX_SUPPORT=7; "
        "MIN_ITEMSET_SIZE=1; MAX_ITEMSET_SIZE=3; MIN_PROBABILITY=0.5; MAX_PROBABILITY=1; "
        f"MIN_LIFT={least:.15g}; MAX_LIFT={most:.15g}"
    )
    assert (root["NODE_PROBABILITY"], root["CHILDREN_CARDINALITY"]) == (0, 15)
    assert call(shop, "GetStatistics") == [pytest.approx((2000, 2, 7, 1, 3, 0.5, 1, least, most))]


def test_an_itemset_and_a_rule(shop):
    itemset, rule = node(shop, "jam, bread"), node(shop, "jam, bread -> milk")
    assert [tuple(row.values()) for row in itemset["NODE_DISTRIBUTION"]] == [
        ("Basket(jam)", "Existing", 3, 0.3, 0, 4),
        ("Basket(bread)", "Existing", 3, 0.3, 0, 4),
    ]
    assert [tuple(row.values()) for row in rule["NODE_DISTRIBUTION"]] == [
        ("Basket(milk)", "Existing", 2, 2 / 3, 0, 4),
        ("", "3", 0, 0, 0, 10),
    ]
    caption = "jam = Existing, bread = Existing -> milk = Existing"
    assert rule["NODE_CAPTION"] == rule["NODE_DESCRIPTION"] == caption
    assert rule["NODE_PROBABILITY"] == rule["MARGINAL_PROBABILITY"] == 2 / 3
    assert rule["MSOLAP_MODEL_COLUMN"] == itemset["NODE_UNIQUE_NAME"] == "4"
    assert rule["NODE_RULE"] == (
        f'<AssocRule support="2" confidence="0.666667" length="3" LHS_ID="4" rule="{caption}"/>'
    )


def test_item_names_stay_text_in_rule_xml():
    name = '"/><b a="&amp;\n\x01é'
    rule = node(train([[name, "z"], ["z"]]), f"{name} -> z")
    assert short(ET.fromstring(rule["NODE_RULE"]).get("rule")) == '"/><b a="&amp;\n\ufffdé -> z'


def test_published_scores():
    db = train(with_counts(164118, 31613, 23529, 58512))
    rule, pair = node(db, "a -> b"), node(db, "a, b")
    assert rule["NODE_PROBABILITY"] == pytest.approx(0.744282415461993, rel=1e-14)
    assert rule["MSOLAP_NODE_SCORE"] == pytest.approx(0.450098098216189, rel=1e-14)
    assert pair["MSOLAP_NODE_SCORE"] == pytest.approx(0.479017046564629, rel=1e-14)
    assert (pair["NODE_PROBABILITY"], node(db, "a")["MSOLAP_NODE_SCORE"]) == (23529 / 164118, 1)


@pytest.mark.parametrize(
    ("counts", "importance"),
    [((973, 514, 594), 1.95758227647523), ((244, 98, 4334), 0.14309369632511)],
)
def test_published_importances(counts, importance):
    db = train(with_counts(14879, *counts), minimum_support=14)
    assert node(db, "a -> b")["MSOLAP_NODE_SCORE"] == pytest.approx(importance, rel=1e-13)


def test_published_popularity():
    [(item, *figures, node_id)] = recommended(train([["a"]] * 4334 + [[]] * 10545), [])
    assert (item, node_id) == ("a", None)
    assert figures == pytest.approx([4334, 0.291283016331743, 0.252695851192499], rel=1e-14)


def test_the_most_confident_rule_scores_an_item(shop):
    bread, tea = recommended(shop, ["jam", "milk"])
    rule = node(shop, "jam, milk -> bread")["NODE_UNIQUE_NAME"]
    assert bread == ("bread", 2, 1, pytest.approx(1 - math.exp(-1 * 1 / 0.5)), rule)
    assert tea == ("tea", 1, 0.1, pytest.approx(1 - math.exp(-0.1)), None)  # Too rare to mine.


def test_optimized_prediction_count_caps_recommendations():
    db = train(SHOP, optimized_prediction_count=2)
    lengths = [len(recommended(db, [], options)) for options in ("", ", 3", ", 1")]
    assert lengths == [2, 2, 1]


@pytest.mark.parametrize("percent", [3, 7, 14, 29, 57, 58])
def test_a_share_equal_to_a_support_includes_it(percent):
    baskets = [[str(n) for n in range(1, 101) if case < n] for case in range(100)]
    share = percent / 100
    db = train(baskets, minimum_support=share, maximum_support=share, maximum_itemset_size=1)
    assert supports(db) == {str(percent): percent}


def test_a_support_of_one_is_one_case_at_least_and_all_at_most():
    db = train([["a"], ["a", "b"]], minimum_support=1, maximum_support=1)
    assert supports(db) == {"a": 2, "b": 1, "b, a": 1}


@pytest.mark.parametrize("percent", [7, 29, 40, 55, 57])
def test_a_probability_equal_to_the_minimum_passes(percent):
    baskets = with_counts(100, 100, percent, percent)
    assert "a -> b" in supports(train(baskets, minimum_probability=percent / 100), 8)
    assert "a -> b" not in supports(train(baskets, minimum_probability=percent / 100 + 1e-12), 8)


def test_a_hidden_itemset_still_starts_rules():
    db = train(SHOP, minimum_itemset_size=3)
    assert supports(db) == {"jam, bread, milk": 2}
    assert node(db, "jam, bread -> milk")["MSOLAP_MODEL_COLUMN"] == ""
    assert recommended(db, ["jam", "milk"])[0][:3] == ("bread", 2, 1)


def test_the_cap_bounds_an_explosion():
    basket = [f"i{number}" for number in range(40)]
    db, notices = train_noting([basket], minimum_support=1, maximum_itemset_size=0)
    sizes = Counter(caption.count(",") + 1 for caption in supports(db))
    whole = {size: math.comb(40, size) for size in (1, 2, 3, 4)}
    assert sizes == {**whole, 5: 200_000 - sum(whole.values())}
    assert notices == [
        "MAXIMUM_ITEMSET_COUNT stopped the search at 200,000 itemsets; "
        "those left out have a support of 1 or less"
    ]


def test_hidden_itemsets_are_capped_too(monkeypatch):
    monkeypatch.setattr(mining, "_HIDDEN_CAP", 1000)
    sizes = {"minimum_itemset_size": 20, "maximum_itemset_size": 0, "maximum_itemset_count": 10}
    _, notices = train_noting([[str(number) for number in range(40)]], **sizes)
    assert "at 0 itemsets and 1,000 hidden ones" in notices[0]
    assert notices[1].endswith("lower MINIMUM_ITEMSET_SIZE, or raise MAXIMUM_ITEMSET_COUNT")


def test_a_cap_that_just_fits_says_nothing():
    assert train_noting(SHOP, minimum_support=2, maximum_itemset_count=7)[1] == []


@pytest.mark.parametrize(
    ("baskets", "parameters", "notice"),
    [
        ([[], []], {}, "no itemsets or rules: the training cases hold no items"),
        (SHOP, {"minimum_support": 0.8}, "in 7 cases and an itemset needs 8; lower MINIMUM_SUP"),
        (SHOP, {"minimum_support": 1e30}, "in 7 cases and an itemset needs"),
        (SHOP, {"minimum_support": 5, "maximum_support": 0.4}, "over 4 cases; raise MAXIMUM_SUP"),
        (SHOP, {"minimum_support": 3, "minimum_itemset_size": 3}, "only 2 items; lower MINIMUM_I"),
        (SHOP, {"minimum_support": 5}, "no rules: no itemset holds a predictable item and an in"),
        (SHOP, {"minimum_support": 3, "minimum_probability": 0.9}, "is 0.8; lower MINIMUM_PROB"),
        (SHOP, {"minimum_importance": 5}, "; lower MINIMUM_IMPORTANCE"),
        (SHOP, {"maximum_itemset_size": 1}, "raise MAXIMUM_ITEMSET_SIZE"),
        (SHOP, {"usage": "PREDICT_ONLY"}, "no rules: the model has no inputs"),
    ],
)
def test_an_empty_model_says_why_and_still_answers(baskets, parameters, notice):
    db, [said] = train_noting(baskets, **parameters)
    assert notice in said
    assert "RULE_COUNT=0" in node(db, "Association Rules Model")["NODE_DESCRIPTION"]
    assert call(db, "GetRules", 0, 9, 8, 0, 0, "a", True) == [(None, None, 0, *[None] * 5)]
    popular = Counter(item for basket in baskets for item in basket).most_common()
    assert [row[:2] for row in recommended(db, [])] == popular


@pytest.mark.parametrize(
    "parameters",
    [
        {"minimum_itemset_size": 4},
        {"minimum_support": 0.5, "maximum_support": 0.2},
        {"minimum_support": 9, "maximum_support": 8},
    ],
)
def test_crossed_limits_are_refused(parameters):
    with pytest.raises(BindError, match=r"MINIMUM_\w+ \(.+\) is above MAXIMUM_"):
        create(**parameters)


def test_its_other_name_works_and_continuous_columns_must_be_discretized():
    statement = "CREATE MINING MODEL M (Id LONG KEY, X LONG {} PREDICT) USING Microsoft_Association"
    db = dmxlite.connect()
    with pytest.raises(BindError, match="CONTINUOUS"):
        db.execute(statement.format("CONTINUOUS"))
    db.execute(statement.format("DISCRETIZED(EQUAL_AREAS, 2)"))
    db.execute("INSERT INTO M (Id, X) @rows", {"rows": pd.DataFrame({"Id": [1, 2], "X": [1, 3]})})
    [row] = node(db, "X = < 2")["NODE_DISTRIBUTION"]
    assert tuple(row.values()) == ("X", "< 2", 1, 0.5, 0, 5)


def test_an_alias_does_not_predict_its_own_column():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, X TEXT DISCRETE, Y TEXT DISCRETE);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, X PREDICT, X AS Copy, Y)
          USING Microsoft_Association_Rules;
        INSERT INTO S (Id, X, Y) (SELECT 1 AS Id, 'a' AS X, 'b' AS Y)"""
    )
    assert supports(db, 8) == {"Y = b -> X = a": 1}


@pytest.mark.parametrize(
    ("caption", "cases"),
    [
        ("Association Rules Model", list(range(10))),
        ("jam", [0, 1, 7, 8]),
        ("bread, milk", [0, 1, 2, 3]),
        ("jam -> bread", [0, 1, 7]),
    ],
)
def test_a_node_holds_the_cases_with_all_its_items(shop, caption, cases):
    node_id = node(shop, caption)["NODE_UNIQUE_NAME"]
    rows = shop.execute(f"SELECT Id FROM M.CASES WHERE IsInNode('{node_id}')").fetchall()
    assert sorted(row[0] for row in rows) == cases


def test_rules_are_filtered_then_sorted_then_paged(shop):
    rows = call(shop, "GetRules", 1, 2, 1, 0.6, -9, "^JAM", False)
    assert rows[0][2] == 3
    assert captions(rows) == ["jam -> bread", "jam, bread -> milk"]
    assert [row[6] for row in rows if row[6]] == ["jam", "bread", "jam", "bread", "milk"]
    assert captions(call(shop, "GetRules", 0, 99, 1, 0, 0.3, "", False)) == ["bread -> jam"]
    assert call(shop, "GetRules", 50, 2**62, 1, 0, -9, "", False) == [(None, None, 8, *[None] * 5)]


@pytest.mark.parametrize(
    ("procedure", "sort", "column"),
    [
        *[("GetRules", 0, 3), ("GetRules", 2, 4), ("GetRules", 8, 1)],
        *[("GetItemsets", 4, 2), ("GetItemsets", 6, 5), ("GetItemsets", 8, 1)],
    ],
)
@pytest.mark.parametrize("descending", [False, True])
def test_sorts_keep_ties_in_node_order(shop, procedure, sort, column, descending):
    rows = call(shop, procedure, 0, 99, sort + descending, 0, -9, "", False)
    rows = [row for row in rows if row[0]]
    by_id = sorted(rows, key=lambda row: int(row[0]))
    assert len(rows) == (8 if procedure == "GetRules" else 7)
    assert rows == sorted(by_id, key=lambda row: row[column], reverse=descending)


@pytest.mark.parametrize("support", [4, 0.4])
def test_itemsets_with_long_names(shop, support):
    assert call(shop, "GetItemsets", 0, 9, 5, 2, support, r"basket\(", True) == [
        (None, None, 1, None, None, None, None, None),
        ("6", "Basket(bread) = Existing, Basket(milk) = Existing", 4, 0.4, None, 2, None, None),
        (*[None] * 6, "Basket(bread)", "Existing"),
        (*[None] * 6, "Basket(milk)", "Existing"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("GetRules", 0, 9, 5, 0, 0, ""), "the sort cannot be 5"),
        (("GetItemsets", 0, 9, 1, 0, 0, ""), "the sort cannot be 1"),
        (("GetRules", 5, 4, 1, 0, 0, ""), "no page from 5 to 4"),
        (("GetRules", 0, 9, 1, 0, 0, "(jam"), "not a valid regular expression: missing \\)"),
        (("GetRules", 0, 9, 1, 2, 0, "(?=jam)"), "not a valid regular expression"),
    ],
)
def test_bad_arguments(shop, arguments, message):
    with pytest.raises(BindError, match=message):
        call(shop, *arguments, False)


def test_a_pattern_that_backtracks_elsewhere_ends():
    db = train([["a" * 200 + "!", "b"]])
    assert call(db, "GetItemsets", 0, 9, 5, 0, 0, "^(a+)+$", False)[0][2] == 0


def test_text_too_large_for_a_column_is_refused(shop, monkeypatch):
    monkeypatch.setattr(content, "MOST_TEXT_BYTES", 100)
    with pytest.raises(OperationalError, match="over 2 GB of text"):
        shop.execute("SELECT NODE_RULE FROM M.CONTENT").fetchall()


def market_basket(real_data, holdout, support):
    db = dmxlite.connect(sources={"Shop": str(real_data / "adventureworks")})
    db.executescript(
        f"""CREATE MINING STRUCTURE S (OrderNumber TEXT KEY, Basket TABLE (Model TEXT KEY))
          {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M (OrderNumber, Basket PREDICT (Model))
          USING Microsoft_Association_Rules (MINIMUM_SUPPORT = {support});
        INSERT INTO S (OrderNumber, Basket (SKIP, Model))
          SHAPE {{OPENQUERY(Shop, 'SELECT OrderNumber FROM vAssocSeqOrders')}}
          APPEND ({{OPENQUERY(Shop, 'SELECT OrderNumber, Model FROM vAssocSeqLineItems')}}
            RELATE OrderNumber TO OrderNumber) AS Basket"""
    )
    return db


@pytest.fixture(scope="module")
def all_orders(real_data):
    return market_basket(real_data, "", 20)


def test_rule_probabilities(all_orders):
    for caption, with_left, importance in [
        ("Touring Tire -> Touring Tire Tube", 881, 1.437220),
        ("Touring Tire Tube -> Touring Tire", 1397, 1.938982),
    ]:
        rule = node(all_orders, caption)
        assert (rule["NODE_SUPPORT"], rule["NODE_PROBABILITY"]) == (758, 758 / with_left)
        assert rule["MSOLAP_NODE_SCORE"] == pytest.approx(importance, abs=5e-7)
    best = call(all_orders, "GetRules", 0, 0, 3, 0.4, 0, "", False)
    assert captions(best) == ["Touring Tire Tube -> Touring Tire"]


def test_get_rules_lists_the_published_rule(all_orders):
    caption = "Touring Tire = Existing -> Touring Tire Tube = Existing"
    rule = node(all_orders, short(caption))["NODE_UNIQUE_NAME"]
    assert call(all_orders, "GetRules", 0, 1999, 1, 0.4, 0, f"^{caption}$", False) == [
        (None, None, 1, None, None, None, None, None),
        (rule, caption, 758, 758 / 881, pytest.approx(1.437220, abs=5e-7), 2, None, None),
        (*[None] * 6, "Touring Tire", "Existing"),
        (*[None] * 6, "Touring Tire Tube", "Existing"),
    ]


# Published supports of 14,879 orders, and those of all 21,255.
PUBLISHED_SUPPORTS = {
    "Sport-100": (4334, 6171),
    "Water Bottle": (2866, 4076),
    "Patch kit": (2113, 3010),
    "Mountain Bottle Cage, Water Bottle": (1136, 1623),
    "Road Bottle Cage, Water Bottle": (1068, 1513),
    "Water Bottle, Sport-100": (734, 1056),
}


def test_all_orders_give_the_known_itemsets_and_supports(all_orders):
    itemsets = supports(all_orders)
    assert (len(itemsets), len(supports(all_orders, 8))) == (661, 257)
    assert [itemsets[name] for name in PUBLISHED_SUPPORTS] == [
        n for _, n in PUBLISHED_SUPPORTS.values()
    ]


def test_with_a_holdout_supports_are_near_the_published_ones(real_data):
    db = market_basket(real_data, "WITH HOLDOUT (30 PERCENT)", 14)
    itemsets = supports(db)
    assert supports(db, 1) == {"Association Rules Model": 14879}
    assert 652 <= len(itemsets) <= 688
    assert 245 <= len(supports(db, 8)) <= 277
    assert 1.88 <= call(db, "GetStatistics")[0][-1] <= 2.01
    for name, (published, _) in PUBLISHED_SUPPORTS.items():
        assert itemsets[name] == pytest.approx(published, abs=0.007 * 14879)


@pytest.mark.parametrize(
    ("file", "support"), [("groceries.csv", 30), ("retail.csv.gz", 300), ("mushroom.csv.gz", 2400)]
)
def test_itemsets_equal_mlxtends(real_data, file, support):
    rows = pd.read_csv(real_data / "public" / file, dtype={"item": str})
    rows = rows.set_axis(["Id", "Item"], axis=1).assign(Item=lambda t: t["Item"].str.strip())
    baskets = rows[["Id"]].drop_duplicates()
    db = create(minimum_support=support, maximum_itemset_size=0)
    db.execute(INSERT, {"baskets": baskets, "items": rows})

    frequent = rows[rows.groupby("Item")["Id"].transform("size") >= support]
    held = frequent.assign(Held=1).pivot(index="Id", columns="Item", values="Held").notna()
    found = fpgrowth(held, (support - 0.5) / len(held), use_colnames=True)
    expected = dict(zip(found["itemsets"], (found["support"] * len(held)).round(), strict=True))
    assert len(expected) > 1000
    assert {frozenset(name.split(", ")): n for name, n in supports(db).items()} == expected
