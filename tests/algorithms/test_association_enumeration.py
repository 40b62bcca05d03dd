"""Association models of synthetic cases, against an enumeration of every subset of every case.

An item is (attribute, state). `a` stands for the attribute Basket(a), and `a.Size` for its column.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, product

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.algorithms.association import mining, ranking

KEYS = "abcdefgh"
JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
SCHEMA = pa.schema(
    {
        "Id": pa.int64(),
        "Colour": pa.string(),
        "Shape": pa.string(),
        "Basket": pa.list_(pa.struct({"Item": pa.string(), "Size": pa.string()})),
    }
)


def synthetic_cases(rng, count):
    chances = {key: rng.choice([0.05, 0.3, 0.6, 0.9]) for key in KEYS[: rng.randint(2, 8)]}
    return [
        {
            "Id": number,
            "Colour": rng.choice(["red", "red", "green", "blue", None]),
            "Shape": rng.choice(["flat", "round"]),
            "Basket": [
                {"Item": key, "Size": rng.choice(["s", "l", None, None, None])}
                for key, chance in chances.items()
                if rng.random() < chance
            ],
        }
        for number in range(count)
    ]


def parse(caption):
    return frozenset(tuple(item.split(" = ")) for item in caption.split(", "))


@dataclass
class Scenario:
    cases: list
    usages: dict  # Of Colour, Shape and, if the model has it, Size. Basket is PREDICT.
    parameters: dict

    @staticmethod
    def drawn(rng):
        usages = {"Colour": rng.choice(["PREDICT", "PREDICT_ONLY"]), "Shape": ""}
        if rng.random() < 0.4:
            usages["Size"] = rng.choice(["", "PREDICT", "PREDICT_ONLY"])
        parameters = {
            "MINIMUM_SUPPORT": rng.choice([1, 2, 4]),
            "MAXIMUM_SUPPORT": rng.choice([999, 999, 20]),
            "MINIMUM_PROBABILITY": rng.choice([0, 0.4, 0.75]),
            "MINIMUM_IMPORTANCE": rng.choice([-9, -9, 0.05]),
            "MINIMUM_ITEMSET_SIZE": rng.choice([0, 1, 2, 3]),
            "MAXIMUM_ITEMSET_SIZE": rng.choice([0, 3, 4]),
        }
        return Scenario(synthetic_cases(rng, rng.choice([5, 40, 150])), usages, parameters)

    def train(self, **more):
        settings = ", ".join(f"{name} = {n}" for name, n in {**self.parameters, **more}.items())
        size = f", Size {self.usages['Size']}" if "Size" in self.usages else ""
        db = dmxlite.connect()
        db.executescript(
            f"""CREATE MINING STRUCTURE S (Id LONG KEY, Colour TEXT DISCRETE, Shape TEXT DISCRETE,
              Basket TABLE (Item TEXT KEY, Size TEXT DISCRETE));
            ALTER MINING STRUCTURE S ADD MINING MODEL M
              (Id, Colour {self.usages["Colour"]}, Shape, Basket PREDICT (Item{size}))
              USING Microsoft_Association_Rules ({settings});
            INSERT INTO S (Id, Colour, Shape, Basket (Item, Size)) @rows""",
            {"rows": pa.Table.from_pylist(self.cases, SCHEMA)},
        )
        return db

    def items(self, case):
        items = [("Colour", case["Colour"]), ("Shape", case["Shape"])]
        for row in case["Basket"]:
            items.append((row["Item"], "Existing"))
            items.append((f"{row['Item']}.Size", row["Size"] if "Size" in self.usages else None))
        return frozenset(item for item in items if item[1])

    def usage(self, item):
        return self.usages.get(item[0].split(".")[-1], "PREDICT")

    def enumerate(self):
        """All subsets' counts; the listed itemsets; {(left, right): (p, importance, support)}."""
        limits, counts = self.parameters, Counter()
        for items in map(self.items, self.cases):
            for size in range(1, (limits["MAXIMUM_ITEMSET_SIZE"] or len(items)) + 1):
                counts.update(map(frozenset, combinations(items, size)))
        listed = {
            items: count
            for items, count in counts.items()
            if limits["MINIMUM_SUPPORT"] <= count <= limits["MAXIMUM_SUPPORT"]
            and len(items) >= limits["MINIMUM_ITEMSET_SIZE"]
        }
        rules = {}
        for items, both in listed.items():
            for right in items:
                if (left := items - {right}) and self.may_predict(left, right):
                    without = counts[frozenset([right])] - both, len(self.cases) - counts[left]
                    odds = ((both + 1) / (counts[left] + 2)) / ((without[0] + 1) / (without[1] + 2))
                    rules[left, right] = both / counts[left], math.log10(odds), both
        least = limits["MINIMUM_PROBABILITY"], limits["MINIMUM_IMPORTANCE"]
        rules = {key: n for key, n in rules.items() if n[0] >= least[0] and n[1] >= least[1]}
        return counts, listed, rules

    def may_predict(self, left, right):
        row = right[0].split(".")[0]
        return self.usage(right) != "" and all(
            self.usage(item) != "PREDICT_ONLY" and item[0].split(".")[0] != row for item in left
        )


def mined(db):
    """The itemsets and the rules in the form of `Scenario.enumerate`, and each rule by its id."""
    itemsets, rules, by_id = {}, {}, {}
    for node_id, kind, caption, *figures in db.execute(
        """SELECT NODE_UNIQUE_NAME, NODE_TYPE, NODE_CAPTION,
          NODE_PROBABILITY, MSOLAP_NODE_SCORE, NODE_SUPPORT FROM M.CONTENT"""
    ):
        if kind == 7:
            itemsets[parse(caption)] = figures[-1]
        elif kind == 8:
            left, (right,) = map(parse, caption.split(" -> "))
            rules[left, right], by_id[node_id] = tuple(figures), (left, right)
    return itemsets, rules, by_id


@pytest.fixture(params=range(30))
def rng(request, monkeypatch):
    """Also shrinks chunks and runs, and varies which items are counted through bitsets."""
    rng = random.Random(request.param)
    monkeypatch.setattr(mining, "COMMON_ONE_IN", rng.choice([0, 2, 32]))
    monkeypatch.setattr(mining, "_LEAST_CASES_PER_CHUNK", rng.choice([1, 1000]))
    monkeypatch.setattr(mining, "_CANDIDATES_PER_RUN", rng.choice([7, 1000]))
    monkeypatch.setattr(
        "dmxlite.algorithms.association.rules._ITEMSETS_PER_CALL", rng.choice([5, 1000])
    )
    monkeypatch.setattr(ranking, "_MOST_CASES_PER_CALL", rng.choice([3, 1000]))
    return rng


def test_itemsets_and_rules(rng):
    scenario = Scenario.drawn(rng)
    _, listed, expected = scenario.enumerate()
    itemsets, rules, _ = mined(scenario.train())
    assert itemsets == listed
    assert rules.keys() == expected.keys()
    assert all(math.dist(rules[key], figures) < 1e-12 for key, figures in expected.items())


def test_the_cap_keeps_the_best_supported(rng, monkeypatch):
    scenario, cap = Scenario.drawn(rng), rng.choice([1, 6, 25, 120])
    _, listed, all_rules = scenario.enumerate()
    itemsets, rules, _ = mined(scenario.train(MAXIMUM_ITEMSET_COUNT=cap))

    def merits(found):
        return sorted((-count, len(items)) for items, count in found.items())

    assert itemsets.items() <= listed.items()
    assert merits(itemsets) == merits(listed)[:cap]
    assert set(rules) == {(left, right) for left, right in all_rules if left | {right} in itemsets}
    monkeypatch.setattr(mining, "_CANDIDATES_PER_RUN", 2)
    monkeypatch.setenv("DMXLITE_THREADS", "1")
    assert mined(scenario.train(MAXIMUM_ITEMSET_COUNT=cap))[0] == itemsets


class Oracle:
    """What the enumerated rules offer to some fresh cases."""

    def __init__(self, rng):
        self.scenario = Scenario.drawn(rng)
        self.scenario.parameters["MAXIMUM_ITEMSET_SIZE"] = rng.choice([3, 4])
        self.counts, _, self.rules = self.scenario.enumerate()
        self.cases = synthetic_cases(rng, 8)
        self.db = self.scenario.train()
        self.rule_of = mined(self.db)[2]

    def ask(self, columns):
        rows = {"rows": pa.Table.from_pylist(self.cases, SCHEMA)}
        return zip(self.cases, self.db.execute(f"SELECT {columns} {JOIN}", rows), strict=True)

    def known(self, items):
        return [item for item in items if self.counts[frozenset([item])]]

    def offer(self, case, item):
        """The item's statistics, and the rules that may have given them."""
        held, count = self.scenario.items(case), self.counts[frozenset([item])]
        share = count / len(self.scenario.cases)
        fired = {key: n for key, n in self.rules.items() if key[1] == item and key[0] <= held}
        best = probability, _, support = max(fired.values(), default=(share, 0, count))
        adjusted = -math.expm1(-probability * max(1, probability / share))
        figures = {
            "$SUPPORT": support,
            "$PROBABILITY": probability,
            "$ADJUSTEDPROBABILITY": adjusted,
        }
        return figures, [key for key in fired if fired[key] == best] or [None]


def test_recommendations(rng):
    oracle = Oracle(rng)
    columns = ["$PROBABILITY", "$ADJUSTEDPROBABILITY", "$SUPPORT"]
    for candidates, column in product(["EXCLUSIVE", "INCLUSIVE", "INPUT_ONLY"], columns):
        count = rng.choice([1, 2, 3, 99])
        options = f"{candidates}, {column}, {count}, INCLUDE_STATISTICS, INCLUDE_NODE_ID"
        for case, (rows,) in oracle.ask(f"PredictAssociation(Basket, {options})"):
            offers = {
                item[0]: oracle.offer(case, item)
                for item in oracle.known((key, "Existing") for key in KEYS)
                if candidates
                != ("EXCLUSIVE" if item in oracle.scenario.items(case) else "INPUT_ONLY")
            }
            ranked = sorted(offers, key=lambda key: -offers[key][0][column])
            assert [row["Item"] for row in rows] == ranked[:count]
            for row in rows:
                figures, rules = offers[row["Item"]]
                assert {name: row[name] for name in columns} == pytest.approx(figures)
                assert oracle.rule_of.get(row["$NODEID"]) in rules


def test_a_scalar_target(rng):
    oracle = Oracle(rng)
    colours = oracle.known(("Colour", colour) for colour in ["blue", "green", "red"])
    counts = Counter(case["Colour"] for case in oracle.scenario.cases)
    missing = counts[None]
    for case, (histogram, node_id) in oracle.ask("PredictHistogram(Colour), PredictNodeId(Colour)"):
        offers = {item[1]: oracle.offer(case, item) for item in colours}
        scores = {colour: figures["$PROBABILITY"] for colour, (figures, _) in offers.items()}
        winner = max(scores, key=scores.get)
        won = scores.pop(winner)
        scores[None] = missing / len(oracle.scenario.cases)
        others = sum(scores.values()) or 1
        expected = {winner: won} | {key: n * (1 - won) / others for key, n in scores.items()}
        # Every state goes the same part of the way from its rule's chance to its share.
        found = {row["Colour"]: row["$PROBABILITY"] for row in histogram}
        ways = {key: counts[key] / counts.total() - chance for key, chance in expected.items()}
        farthest = max(ways, key=lambda key: abs(ways[key]))
        is_moved = abs(ways[farthest]) > 1e-9
        part = (found[farthest] - expected[farthest]) / ways[farthest] if is_moved else 0
        assert -1e-9 < part < 1
        assert found == pytest.approx({key: expected[key] + part * ways[key] for key in ways})
        assert {row["Colour"]: row["$SUPPORT"] for row in histogram} == {None: missing} | {
            colour: figures["$SUPPORT"] for colour, (figures, _) in offers.items()
        }
        assert oracle.rule_of.get(node_id) in offers[histogram[0]["Colour"]][1]


def test_a_nested_item_as_the_target(rng):
    oracle = Oracle(rng)
    cases = oracle.scenario.cases
    for item in oracle.known((key, "Existing") for key in KEYS):
        holders = [case for case in cases if item in oracle.scenario.items(case)]
        expected = sum(oracle.offer(case, item)[0]["$PROBABILITY"] > 0.5 for case in holders)
        scores = oracle.db.execute(
            f"CALL SystemGetAccuracyResults(S, M, 1, 'Basket({item[0]})', 'Existing', 0.5)"
        )
        assert scores.to_pandas().set_index("Measure")["Value"]["True Positive"] == expected
