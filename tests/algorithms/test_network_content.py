"""The content of both algorithms: its layout, and that it alone is enough to predict from."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.algorithms.networks import (
    LOGISTIC,
    NETWORK,
    ask,
    chances,
    nodes_of,
    smoothed,
    synthetic_cases,
    train,
    train_on,
    weights_of,
)

COLUMNS = """Colour TEXT DISCRETE, Shape TEXT DISCRETE PREDICT, Size DOUBLE CONTINUOUS,
  Age DOUBLE CONTINUOUS, Same DOUBLE CONTINUOUS, y LONG DISCRETE PREDICT_ONLY,
  z DOUBLE CONTINUOUS PREDICT_ONLY, Tags TABLE (Tag TEXT KEY),
  Lines TABLE (Item TEXT KEY, Price DOUBLE CONTINUOUS, Pack TEXT DISCRETE)"""
NAMES = "Colour, Shape, Size, Age, Same, y, z, Tags (Tag), Lines (Item, Price, Pack)"


def rich_cases(count, seed):
    """Some columns are sometimes missing, and Shape, Age and the `fee` line never are."""
    random = np.random.default_rng(seed)
    frame = synthetic_cases(count, seed, classes=3).reset_index(names="Id")
    frame.insert(5, "Same", 0.1)
    frame["z"] = frame["Size"] + 400 * frame["y"]
    frame["Tags"] = [[{"Tag": tag} for tag in "ab" if random.random() < 0.4] for _ in range(count)]
    frame["Lines"] = [
        [
            {"Item": item, "Price": y + random.normal(), "Pack": random.choice(["box", "tin"])}
            for item, share in (("fee", 1), ("tea", 0.5))
            if random.random() < share
        ]
        for y in frame["y"]
    ]
    for name in "Colour", "Size":
        frame.loc[random.random(count) < 0.1, name] = None
    return frame


def attribute_values(frame):
    cases = frame.to_dict("records")
    for case in cases:
        case |= {f"Tags({row['Tag']})": "Existing" for row in case["Tags"]}
        for row in case["Lines"]:
            case |= {f"Lines({row['Item']}).{name}": row[name] for name in ("Price", "Pack")}
    return pd.DataFrame(cases)


def evaluate(db, frame, unmapped=()):
    """Each output node's sum by its description, following the documented rules."""
    nodes, values = nodes_of(db), attribute_values(frame)
    shares = {
        (row["ATTRIBUTE_NAME"], row["ATTRIBUTE_VALUE"]): row["PROBABILITY"]
        for row in nodes[1]["NODE_DISTRIBUTION"]
    }

    def reading(row):
        name, state = row["ATTRIBUTE_NAME"], row["ATTRIBUTE_VALUE"]
        column, share = values[name], shares[name, state]
        if name.startswith(unmapped):
            return 0
        if row["VALUETYPE"] == 3:
            return ((column.astype(float) - float(state)) / row["VARIANCE"] ** 0.5).fillna(0)
        is_on = column.isna() if row["VALUETYPE"] == 1 else column == state
        score = (is_on - share) / (share * (1 - share)) ** 0.5
        return score if shares[name, "Missing"] else score.where(column.notna(), 0)

    levels, sums = {"": 1}, {}
    for node in nodes:
        total = sum(weight * levels[source] for source, weight in weights_of(node).items())
        if node["NODE_TYPE"] == 21:
            levels[node["NODE_UNIQUE_NAME"]] = reading(*node["NODE_DISTRIBUTION"])
        elif node["NODE_TYPE"] == 22:
            levels[node["NODE_UNIQUE_NAME"]] = np.tanh(total)
        elif node["NODE_TYPE"] == 23:
            sums[node["NODE_DESCRIPTION"]] = total.to_numpy(dtype=float)
    return sums


@pytest.mark.parametrize("algorithm", [NETWORK, LOGISTIC])
@pytest.mark.parametrize("unmapped", [(), ("Tags", "Lines")])
def test_the_weights_reproduce_the_predictions(algorithm, unmapped):
    known, fresh = rich_cases(500, 1), rich_cases(80, 2)
    db, _ = train_on(algorithm, COLUMNS, NAMES, known)
    fresh.loc[:20, ["Shape", "Age"]] = None
    fresh.loc[10:30, "Lines"] = pd.Series([[]] * len(fresh))
    fresh["Same"] = 7.0
    sums, asked = evaluate(db, fresh, unmapped), fresh.drop(columns=list(unmapped))

    for target, states in ("y", [0, 1, 2]), ("Shape", ["flat", "round"]):
        odds = np.exp([sums[f"{target}={state}"] for state in states]).T
        expected = smoothed(odds / odds.sum(axis=1, keepdims=True), 350)
        assert chances(db, asked, states, target) == pytest.approx(expected, abs=1e-9)
        assert expected.std(axis=0).min() > 0.001
    expected = known["z"].mean() + known["z"].std(ddof=0) * sums["z"]
    assert ask(db, "z", asked)[:, 0] == pytest.approx(expected, abs=1e-7)


def test_there_is_a_node_for_each_state_and_number_that_varies():
    db, _ = train_on(LOGISTIC, COLUMNS, NAMES, rich_cases(200, 1))
    expected = """Colour=Missing Colour=blue Colour=green Colour=grey Colour=red
        Shape=flat Shape=round Size=Missing Size Age
        Tags(a)=Missing Tags(a)=Existing Tags(b)=Missing Tags(b)=Existing
        Lines(fee).Price Lines(fee).Pack=box Lines(fee).Pack=tin
        Lines(tea).Price=Missing Lines(tea).Price
        Lines(tea).Pack=Missing Lines(tea).Pack=box Lines(tea).Pack=tin"""
    assert [node["NODE_DESCRIPTION"] for node in nodes_of(db, 21)] == expected.split()


def test_ids_types_and_parents():
    frame = synthetic_cases(100)[["Shape", "Size", "y"]]
    nodes = nodes_of(train(NETWORK, frame, HIDDEN_NODE_RATIO=0.8))

    def name(digit, index=0):
        return f"{digit}00000000{index:08x}"

    listed = [(n["NODE_TYPE"], n["NODE_UNIQUE_NAME"], n["PARENT_UNIQUE_NAME"]) for n in nodes]
    assert listed == [
        (1, "0" * 17, None),
        (24, name(1), name(0)),
        (18, name(3), name(0)),
        *((21, name(6, index), name(3)) for index in range(3)),
        (17, name(2), name(0)),
        (19, name(4), name(2)),
        *((22, name(7, index), name(4)) for index in range(2)),
        (20, name(5), name(2)),
        *((23, name(8, index), name(5)) for index in range(2)),
    ]
    for column in "NODE_CAPTION", "NODE_SUPPORT", "NODE_PROBABILITY", "MSOLAP_NODE_SCORE":
        assert not any(node[column] for node in nodes)
    rows = [(row["ATTRIBUTE_NAME"], row["VALUETYPE"]) for row in nodes[-1]["NODE_DISTRIBUTION"]]
    assert rows == [(name(7, 0), 7), (name(7, 1), 7), ("", 7), ("y", 4)]
    counted = [
        row["SUPPORT"] for row in nodes[1]["NODE_DISTRIBUTION"] if row["ATTRIBUTE_NAME"] == "y"
    ]
    assert counted == [0, *np.bincount(frame["y"])]


def test_a_number_has_its_scaling_as_xml():
    name = 'a <"b"> & \x01c'
    frame = pd.DataFrame({name: [1.0, 5.0] * 5, "y": [0, 1] * 5})
    [node] = nodes_of(train(LOGISTIC, frame), 21)
    rule = ElementTree.fromstring(node["NODE_RULE"])
    assert (rule.tag, rule.get("field")) == ("NormContinuous", name.replace("\x01", "\ufffd"))
    assert [each.attrib for each in rule] == [
        {"orig": "1", "norm": "-1"},
        {"orig": "5", "norm": "1"},
    ]
