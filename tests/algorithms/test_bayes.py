"""Microsoft_Naive_Bayes on synthetic cases, against CategoricalNB and plain counting."""

import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB

import dmxlite
from dmxlite.algorithms.bayes import classifier
from dmxlite.algorithms.bayes import train as training
from dmxlite.cases import blocks

ALL_INPUTS = "MINIMUM_DEPENDENCY_PROBABILITY = 0"
JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
SCALARS = "A TEXT DISCRETE, B TEXT DISCRETE, Noise TEXT DISCRETE, Y TEXT DISCRETE PREDICT"
ITEMS = ["apples", "bread", "cheese", "dates"]


def train(columns, frame, parameters="", listed=None):
    """The connection, and the notices of training. `listed` defaults to the frame's columns."""
    db = dmxlite.connect()
    using = f"Microsoft_Naive_Bayes ({parameters})" if parameters else "Microsoft_Naive_Bayes"
    db.execute(f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING {using}")
    statement = f"INSERT INTO M ({listed or ', '.join(frame.columns)}, Id) @rows"
    return db, db.execute(statement, {"rows": frame.assign(Id=range(len(frame)))}).notices


def scalar_cases(count=600, seed=0):
    """A says much of Y, B says less, and Noise nothing."""
    random = np.random.default_rng(seed)
    kind = random.integers(0, 3, count)

    def blurred(labels, noise):
        drawn = random.integers(0, len(labels), count)
        return np.array(labels, dtype=object)[np.where(random.random(count) < noise, drawn, kind)]

    columns = {"A": ("abcd", 0.3), "B": ("pqr", 0.7), "Noise": ("uvw", 1), "Y": ("xyz", 0)}
    return pd.DataFrame({name: blurred(list(of), noise) for name, (of, noise) in columns.items()})


def basket_cases(count=600, seed=0):
    """Scalar cases with a basket, and [case, item]: the size bought, or 0."""
    random, frame = np.random.default_rng(seed + 100), scalar_cases(count, seed)
    chances = {"x": [0.8, 0.6, 0.1, 0.3], "y": [0.2, 0.1, 0.7, 0.3], "z": [0.1, 0.4, 0.1, 0.6]}
    held = random.random((count, len(ITEMS))) < [chances[kind] for kind in frame["Y"]]
    sizes = held * (1 + (random.random(held.shape) < 0.2 + 0.6 * (frame[["Y"]] == "x").to_numpy()))
    frame["Basket"] = [
        [{"Item": item, "Size": size} for item, size in zip(ITEMS, row, strict=True) if size]
        for row in sizes.tolist()
    ]
    return frame, sizes


def codes(frame):
    """Each column's states in order from 1, with 0 for Missing."""
    return np.column_stack([pd.factorize(frame[name], sort=True)[0] + 1 for name in frame])


def expected_chances(inputs, target, asked=None, overlap=0):
    """CategoricalNB's posterior, once one case is added to each state. Missing is category 0."""
    posterior = np.zeros((len(inputs if asked is None else asked), target.max() + 1))
    fitted = CategoricalNB(alpha=1).fit(inputs, target)
    evidence = (
        fitted.predict_log_proba(inputs if asked is None else asked) - fitted.class_log_prior_
    )
    logs = fitted.class_log_prior_ + evidence / (1 + overlap * (inputs.shape[1] - 1))
    posterior[:, fitted.classes_] = softmax(logs, axis=1)
    return (posterior * len(target) + 1) / (len(target) + posterior.shape[1])


def chances(db, frame, target="Y", states="xyz"):
    asked = ["NULL", *(f"'{state}'" for state in states)]
    items = ", ".join(f"PredictProbability({target}, {state})" for state in asked)
    return np.array(db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).fetchall())


def nodes(db, node_type):
    return db.execute(f"SELECT * FROM M.CONTENT WHERE NODE_TYPE = {node_type}").to_pandas()


def scores(db):
    return nodes(db, 10).set_index("ATTRIBUTE_NAME")["MSOLAP_NODE_SCORE"].to_dict()


def k2_gain(table):
    """`table` is [input's state, target's state], without the target's empty Missing state."""

    def score(row):
        r = len(row) + 1
        return math.lgamma(r) - math.lgamma(r + sum(row)) + sum(math.lgamma(1 + n) for n in row)

    return sum(map(score, table)) - score(np.sum(table, axis=0))


@pytest.fixture(scope="module")
def published():
    """17,484 cases with the counts that a server printed for Marital Status."""
    cells = {("S", 0): 3783, ("S", 1): 4216, ("M", 0): 5086, ("M", 1): 4399}
    rows = [cell for cell, count in cells.items() for _ in range(count)]
    frame = pd.DataFrame(rows, columns=["Status", "Buyer"])
    return train("Status TEXT DISCRETE, Buyer LONG DISCRETE PREDICT", frame)[0]


def test_reproduces_the_published_score(published):
    assert scores(published) == {"Status": pytest.approx(23.13297354, abs=5e-9)}


def test_reproduces_the_published_missing_row(published):
    query = "SELECT PredictProbability(Buyer, NULL), PredictSupport(Buyer, NULL) FROM M"
    assert published.execute(query).fetchone() == pytest.approx((1 / 17487, 0.999828444), rel=1e-9)


def test_posteriors_agree_with_categorical_nb():
    frame, fresh = scalar_cases(), scalar_cases(200, seed=1)
    db, _ = train(SCALARS, frame, ALL_INPUTS)
    known = codes(frame)
    expected = expected_chances(known[:, :3], known[:, 3], codes(fresh)[:, :3])
    assert chances(db, fresh) == pytest.approx(expected, rel=1e-12)
    rows = db.execute(f"SELECT Y, PredictSupport(Y), PredictNodeId(Y) {JOIN}", {"rows": fresh})
    best, support, node_ids = zip(*rows, strict=True)
    assert list(best) == ["-xyz"[state] for state in expected.argmax(axis=1)]
    assert support == pytest.approx(expected.max(axis=1) * len(frame))
    assert set(node_ids) == set(nodes(db, 9)["NODE_UNIQUE_NAME"])


def with_copies(frame, count):
    """The columns to declare, and the cases with so many copies of B as their only inputs."""
    copies = {f"B{number}": frame["B"] for number in range(count)}
    columns = ", ".join(f"{name} TEXT DISCRETE" for name in copies)
    return f"{columns}, Y TEXT DISCRETE PREDICT", frame[["Y"]].assign(**copies)


@pytest.mark.parametrize("given", [1, 2, 6])
def test_copies_of_an_input_say_no_more_than_one_of_them(given):
    frame = scalar_cases(3000)
    columns, copied = with_copies(frame, 6)
    db, _ = train(columns, copied)
    known = codes(frame[["B", "Y"]])
    expected = expected_chances(known[:, :1], known[:, 1])
    unmapped = chances(db, copied.iloc[:, : 1 + given])
    assert unmapped == pytest.approx(expected, abs=1e-12 if given == 1 else 0.005)
    blanked = copied.assign(**{f"B{number}": None for number in range(given, 6)})
    assert chances(db, blanked) == pytest.approx(unmapped)


def test_the_overlap_best_predicts_each_case_from_the_others():
    frame = scalar_cases(150)[["A", "B", "Y"]]
    frame["C"] = frame["A"].where(frame.index % 4 > 0, frame["A"].shift(-1, fill_value="a"))
    db, _ = train(SCALARS.replace("Noise", "C"), frame, ALL_INPUTS)
    inputs, target = codes(frame[["A", "B", "C"]]), codes(frame[["Y"]])[:, 0] - 1
    priors, posteriors = [], []
    for case in range(len(frame)):
        fitted = CategoricalNB().fit(np.delete(inputs, case, axis=0), np.delete(target, case))
        priors.append(fitted.class_log_prior_)
        posteriors.append(fitted.predict_log_proba(inputs[[case]])[0])

    def likelihood(overlap):
        logs = priors + np.subtract(posteriors, priors) / (1 + 2 * overlap)
        return np.log(softmax(logs, axis=1)[np.arange(len(frame)), target]).sum()

    best = max(np.linspace(0, 1, 201), key=likelihood)
    assert 0.1 < best < 0.9
    assert nodes(db, 9)["MSOLAP_NODE_SCORE"][0] == pytest.approx(best, abs=0.01)


def test_explanations_and_exports_allow_for_the_overlap(tmp_path):
    columns, frame = with_copies(scalar_cases().replace({"Y": {"z": "y"}}), 4)
    db, _ = train(columns, frame)
    assert nodes(db, 9)["MSOLAP_NODE_SCORE"][0] > 0.8
    frame = frame.head(60).assign(Id=range(60))
    frame.loc[::2, "B0"] = frame.loc[::3, "B1"] = None
    expected = chances(db, frame, states="xy")[:, 1:]
    items = "ExplanationBaseline(Y, 'x') + (SELECT SUM(Contribution) FROM PredictExplanation(Y, 0, 'x'))"
    log_odds = np.ravel(db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).fetchall())
    assert (600 / (1 + np.exp(-log_odds)) + 1) / 603 == pytest.approx(expected[:, 0])

    db.execute(f"EXPORT MINING MODEL M TO '{tmp_path / 'm.sql'}' FORMAT SQL 'duckdb'")
    with duckdb.connect() as scorer:
        scorer.register("cases", frame)
        scored = scorer.sql((tmp_path / "m.sql").read_text("utf-8")).df().sort_values("Id")
    assert scored["Probability"].to_numpy() == pytest.approx(expected.max(axis=1))
    db.execute(f"EXPORT MINING MODEL M TO '{tmp_path / 'm.pmml'}' FORMAT PMML")
    imported = dmxlite.connect()
    document = {"document": (tmp_path / "m.pmml").read_text("utf-8")}
    imported.execute("CREATE MINING MODEL M FROM PMML @document", document)
    assert chances(imported, frame, states="xy")[:, 1:] == pytest.approx(expected)


def test_missing_is_a_state_in_training_and_skipped_in_prediction():
    frame = scalar_cases()
    frame.loc[frame.index[frame["Y"] == "x"][::2], "B"] = None
    frame.loc[::7, "Y"] = None
    db, _ = train(SCALARS, frame, ALL_INPUTS)
    known, has_b = codes(frame), frame["B"].notna().to_numpy()
    with_b = expected_chances(known[:, :3], known[:, 3])
    without_b = expected_chances(known[:, [0, 2]], known[:, 3])
    assert chances(db, frame) == pytest.approx(np.where(has_b[:, None], with_b, without_b))
    assert chances(db, frame.drop(columns="B")) == pytest.approx(without_b)


def test_an_existence_only_input_speaks_when_missing_if_it_is_mapped():
    frame = scalar_cases()[["A", "B", "Y"]]
    frame.loc[frame["B"] == "p", "B"] = None
    columns = "A TEXT DISCRETE, B TEXT DISCRETE MODEL_EXISTENCE_ONLY, Y TEXT DISCRETE PREDICT"
    db, _ = train(columns, frame, ALL_INPUTS)
    known = codes(frame)
    known[:, 1] = known[:, 1] > 0
    assert chances(db, frame) == pytest.approx(expected_chances(known[:, :2], known[:, 2]))
    assert chances(db, frame[["A"]]) == pytest.approx(expected_chances(known[:, :1], known[:, 2]))


def test_a_not_null_target_is_never_missing():
    frame = pd.DataFrame({"Y": ["x"] * 3 + ["y"] * 5})
    db, _ = train("Y TEXT DISCRETE NOT NULL PREDICT", frame)
    query = "SELECT PredictProbability(Y, NULL), PredictProbability(Y, 'x') FROM M"
    assert db.execute(query).fetchone() == pytest.approx((0, 4 / 10))


def test_keeps_the_inputs_whose_dependence_is_probable_enough():
    frame = scalar_cases(90).assign(Constant="c")
    columns = f"Constant TEXT DISCRETE, {SCALARS}"
    gains = {name: k2_gain(pd.crosstab(frame[name], frame["Y"]).to_numpy()) for name in ("A", "B")}
    of_b = 1 / (1 + math.exp(-gains["B"]))
    assert 0.5 < of_b < 0.9999

    db, notices = train(columns, frame)
    assert scores(db) == pytest.approx(gains)
    assert notices == ["[M]: 2 inputs of [Y] left out, below MINIMUM_DEPENDENCY_PROBABILITY"]
    known = codes(frame)
    assert chances(db, frame) == pytest.approx(expected_chances(known[:, :2], known[:, 3]))
    everything = ["Constant", "A", "B", "Noise"]
    for least, kept in (0, everything), (of_b - 1e-6, ["A", "B"]), (of_b + 1e-6, ["A"]):
        db, _ = train(columns, frame, f"MINIMUM_DEPENDENCY_PROBABILITY = {least:.12f}")
        assert list(scores(db)) == kept


def test_states_past_the_maximum_are_missing():
    frame = scalar_cases()[["A", "Y"]].replace({"Y": {"z": "y"}})
    columns = "A TEXT DISCRETE, Y TEXT DISCRETE PREDICT"
    db, notices = train(columns, frame, "MAXIMUM_STATES = 3")
    counts = frame["A"].value_counts()
    states = nodes(db, 11).set_index("MSOLAP_NODE_SHORT_CAPTION")["NODE_SUPPORT"].to_dict()
    assert states == {"Missing": counts["d"], **counts.drop("d").to_dict()}
    assert notices == ["[M]: 1 rare state of [A] read as missing, past MAXIMUM_STATES"]


def test_only_the_best_inputs_are_used():
    db, notices = train(
        SCALARS + "_ONLY", scalar_cases(), f"MAXIMUM_INPUT_ATTRIBUTES = 1, {ALL_INPUTS}"
    )
    assert list(scores(db)) == ["A"]
    assert notices[0].startswith("[M]: 2 input attributes left out by feature selection")


def test_a_dropped_target_is_predicted_from_its_marginals():
    frame = scalar_cases()[["A", "Y"]]
    frame["Rare"] = np.where(frame["A"] == "d", "yes", "no")
    columns = "A TEXT DISCRETE, Y TEXT DISCRETE PREDICT, Rare TEXT DISCRETE PREDICT"
    db, _ = train(columns, frame, "MAXIMUM_OUTPUT_ATTRIBUTES = 1")
    assert nodes(db, 9)["ATTRIBUTE_NAME"].tolist() == ["Y"]
    query = f"SELECT DISTINCT PredictProbability(Rare, 'yes'), PredictNodeId(Rare) {JOIN}"
    share = (frame["Rare"] == "yes").mean()
    assert db.execute(query, {"rows": frame}).fetchall() == [(pytest.approx(share), None)]


def test_several_targets_each_use_the_other_inputs():
    frame = scalar_cases()[["A", "B", "Y"]]
    columns = "A TEXT DISCRETE, B TEXT DISCRETE PREDICT, Y TEXT DISCRETE PREDICT_ONLY"
    db, known = train(columns, frame, ALL_INPUTS)[0], codes(frame)
    assert chances(db, frame) == pytest.approx(expected_chances(known[:, :2], known[:, 2]))
    of_b = expected_chances(known[:, :1], known[:, 1])
    assert chances(db, frame, "B", "pqr") == pytest.approx(of_b)


def test_a_discretized_target_shows_labels_and_predicts_midpoints():
    frame = pd.DataFrame({"A": ["low"] * 20 + ["high"] * 20, "Y": np.arange(40.0)})
    db, _ = train("A TEXT DISCRETE, Y DOUBLE DISCRETIZED(EQUAL_AREAS, 2) PREDICT", frame)
    query = "SELECT RangeMin(Y), Y, RangeMax(Y) FROM M NATURAL PREDICTION JOIN (SELECT 'high' AS A) AS t"
    assert db.execute(query).fetchone() == (19.5, 29.25, 39)
    rows = nodes(db, 11)["NODE_DISTRIBUTION"][1]
    assert [(row["ATTRIBUTE_VALUE"], row["SUPPORT"], row["VALUETYPE"]) for row in rows] == [
        ("Missing", 0, 1),
        ("< 19.5", 0, 5),
        (">= 19.5", 20, 5),
    ]


def test_a_continuous_column_is_refused():
    with pytest.raises(dmxlite.Error, match=r"cannot use \[A\], which is CONTINUOUS"):
        train("A DOUBLE CONTINUOUS, Y TEXT DISCRETE PREDICT", pd.DataFrame({"A": [1], "Y": ["x"]}))


def test_content():
    frame = pd.DataFrame({"Region": ["N", "N", "N", "S", None], "Buyer": [0, 0, 1, 1, 1]})
    db, _ = train("Region TEXT DISCRETE, Buyer LONG DISCRETE PREDICT", frame, ALL_INPUTS)
    listed = db.execute(
        """SELECT NODE_TYPE, NODE_UNIQUE_NAME, PARENT_UNIQUE_NAME, ATTRIBUTE_NAME, NODE_CAPTION,
          MSOLAP_NODE_SHORT_CAPTION, NODE_SUPPORT, NODE_PROBABILITY, CHILDREN_CARDINALITY
        FROM M.CONTENT WHERE NODE_DESCRIPTION = NODE_CAPTION AND MSOLAP_MODEL_COLUMN = ATTRIBUTE_NAME
          AND MARGINAL_PROBABILITY = NODE_PROBABILITY"""
    ).fetchall()
    pair, arrow = "0000000100000000", "Buyer -> Region"
    assert listed == [
        (1, "0", None, "", "", "", 5, 0, 2),
        (26, "400000000", "0", "", "", "", 0, 0, 0),
        (9, "100000001", "0", "Buyer", "Buyer", "Buyer", 5, 1, 1),
        (10, f"2{pair}", "100000001", "Region", arrow, "Region", 5, 1, 3),
        (11, f"3{pair}00000000", f"2{pair}", "Region", f"{arrow} = Missing", "Missing", 1, 0.2, 0),
        (11, f"3{pair}00000001", f"2{pair}", "Region", f"{arrow} = N", "N", 3, 0.6, 0),
        (11, f"3{pair}00000002", f"2{pair}", "Region", f"{arrow} = S", "S", 1, 0.2, 0),
    ]

    def rows(name, labels, counts):
        return [
            (name, label, count, count / sum(counts), 0, 1 if label == "Missing" else 4)
            for label, count in zip(["Missing", *labels], counts, strict=True)
        ]

    tables = db.execute("SELECT NODE_DISTRIBUTION FROM M.CONTENT").fetchall()
    assert [[tuple(row.values()) for row in table] for (table,) in tables] == [
        [],
        rows("Region", "NS", [1, 3, 1]) + rows("Buyer", "01", [0, 2, 3]),
        [],
        [],
        *(rows("Buyer", "01", counts) for counts in ([0, 0, 1], [0, 2, 1], [0, 0, 1])),
    ]


@pytest.mark.parametrize("sized", [False, True], ids=["existence", "value column"])
def test_absent_rows_are_evidence_only_if_the_table_is_mapped(sized):
    frame, sizes = basket_cases()
    frame = frame[["A", "Y", "Basket"]]
    table = "Item TEXT KEY, Size LONG DISCRETE" if sized else "Item TEXT KEY"
    listed = f"A, Y, Basket (Item, {'Size' if sized else 'SKIP'})"
    columns = f"A TEXT DISCRETE, Y TEXT DISCRETE PREDICT, Basket TABLE ({table})"
    db, _ = train(columns, frame, ALL_INPUTS, listed)
    a, y = codes(frame[["A", "Y"]]).T
    inputs = np.column_stack([a, sizes if sized else sizes > 0])
    assert not sizes.any(axis=1).all()
    assert chances(db, frame) == pytest.approx(expected_chances(inputs, y))
    assert chances(db, frame[["A"]]) == pytest.approx(expected_chances(a[:, None], y))
    suffix = ".Size" * sized
    assert nodes(db, 10).loc[
        1, ["ATTRIBUTE_NAME", "NODE_CAPTION", "MSOLAP_MODEL_COLUMN"]
    ].tolist() == [
        f"Basket(apples){suffix}",
        f"Y -> apples{suffix}",
        "Basket",
    ]


def train_on_baskets(frame):
    columns = "A TEXT DISCRETE, Y TEXT DISCRETE PREDICT, Basket TABLE PREDICT (Item TEXT KEY)"
    return train(columns, frame[["A", "Y", "Basket"]], ALL_INPUTS, "A, Y, Basket (Item, SKIP)")[0]


def test_each_item_is_a_target_of_its_own():
    frame, sizes = basket_cases()
    db, known, held = train_on_baskets(frame), codes(frame[["A", "Y"]]), (sizes > 0).astype(int)
    query = (
        f"SELECT FLATTENED Predict(Basket, INCLUSIVE, INCLUDE_STATISTICS, INCLUDE_NODE_ID) {JOIN}"
    )
    found = pd.DataFrame(db.execute(query, {"rows": frame}).fetchall())
    node_ids = nodes(db, 9).set_index("NODE_CAPTION")["NODE_UNIQUE_NAME"]
    overlaps = nodes(db, 9).set_index("NODE_CAPTION")["MSOLAP_NODE_SCORE"]
    for at, item in enumerate(ITEMS):
        inputs = np.column_stack([known, np.delete(held, at, axis=1)])
        own = found[found[0] == item]
        expected = expected_chances(inputs, held[:, at], overlap=overlaps[item])
        assert own[2].to_numpy() == pytest.approx(expected[:, 1])
        assert set(own[4]) == {node_ids[item]}


def test_a_nested_value_is_predicted_without_its_own_row():
    frame, sizes = basket_cases()
    columns = "Y TEXT DISCRETE, Basket TABLE (Item TEXT KEY, Size LONG DISCRETE PREDICT)"
    db, _ = train(columns, frame[["Y", "Basket"]], ALL_INPUTS, "Y, Basket (Item, Size)")
    query = f"SELECT (SELECT Size FROM Predict(Basket, INCLUSIVE) WHERE Item = 'bread') {JOIN}"
    found = [rows[0]["Size"] for (rows,) in db.execute(query, {"rows": frame})]
    inputs = np.column_stack([codes(frame[["Y"]]), np.delete(sizes, 1, axis=1)])
    assert found == (expected_chances(inputs, sizes[:, 1])[:, 1:].argmax(axis=1) + 1).tolist()
    assert set(found) == {1, 2}


def test_passes_chunks_and_pieces_change_nothing(monkeypatch):
    frame, _ = basket_cases()

    def results():
        db = train_on_baskets(frame)
        query = f"SELECT PredictHistogram(Y), Predict(Basket, INCLUDE_STATISTICS) {JOIN}"
        return [
            db.execute(text, {"rows": frame[:40]}).fetchall()
            for text in (query, "SELECT * FROM M.CONTENT")
        ]

    whole = results()
    monkeypatch.setattr(training, "_CELLS_PER_PASS", 60)
    monkeypatch.setattr(blocks, "_CELLS_PER_CHUNK", 1)
    monkeypatch.setattr(classifier, "_PIECE", 7)
    assert results() == whole


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([None, "a", "b"]),
            st.sampled_from([None, "x", "y"]),
            st.sets(st.sampled_from(ITEMS[:3])),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_every_count_is_the_number_of_such_cases(cases):
    rows = [(a, y, [{"Item": item, "Size": 1} for item in held]) for a, y, held in cases]
    # The typed extra row keeps the table's columns known when every basket is empty.
    frame = pd.DataFrame(
        [*rows, ("a", "x", [{"Item": "dates", "Size": 1}])], columns=["A", "Y", "Basket"]
    )
    states = [
        {"A": a or "Missing", "Y": y or "Missing"}
        | {f"Basket({item})": "Existing" for item in held}
        for a, y, held in [*cases, ("a", "x", {"dates"})]
    ]
    listed = nodes(train_on_baskets(frame), 11)
    assert len(listed) >= 8
    for node in listed.itertuples():
        for row in node.NODE_DISTRIBUTION:
            assert row["SUPPORT"] == sum(
                case.get(node.ATTRIBUTE_NAME, "Missing") == node.MSOLAP_NODE_SHORT_CAPTION
                and case.get(row["ATTRIBUTE_NAME"], "Missing") == row["ATTRIBUTE_VALUE"]
                for case in states
            )


def test_16000_items_as_inputs_neither_underflow_nor_hide_the_signal():
    random = np.random.default_rng(0)
    y = random.integers(1, 3, 2000)
    items = np.column_stack([-y, random.permutation(16_000).reshape(2000, 8)])
    frame = pd.DataFrame({"Y": np.array(list("-xy"))[y], "Basket": items.tolist()})
    columns = "Y TEXT DISCRETE PREDICT, Basket TABLE (Basket LONG KEY)"
    for parameters, used in ("", 2), (f"MAXIMUM_INPUT_ATTRIBUTES = 0, {ALL_INPUTS}", 16_002):
        db, _ = train(columns, frame, parameters, "Y, Basket (Basket)")
        assert (
            len(db.execute("SELECT NODE_TYPE FROM M.CONTENT WHERE NODE_TYPE = 10").fetchall())
            == used
        )
        assert (chances(db, frame, states="xy")[np.arange(2000), y] > 0.99).all()


def test_a_predictable_table_with_no_rows_recommends_nothing():
    frame = pd.DataFrame({"A": ["a", "b"], "Basket": [[{"Item": None}], []]})
    columns = "A TEXT DISCRETE, Basket TABLE PREDICT (Item TEXT KEY)"
    db, _ = train(columns, frame, listed="A, Basket (Item)")
    assert db.execute("SELECT Predict(Basket) FROM M").fetchall() == [([],)]


def test_100000_states_train_as_an_input_or_a_target_but_not_as_both():
    frame = pd.DataFrame({"A": np.arange(100_000), "Y": np.arange(100_000) % 2})
    columns, parameters = (
        "A LONG DISCRETE PREDICT, Y LONG DISCRETE PREDICT",
        f"MAXIMUM_STATES = 0, {ALL_INPUTS}",
    )
    db, _ = train(columns, frame, parameters)
    query = f"SELECT Y, PredictProbability(Y), A {JOIN}"
    assert db.execute(query, {"rows": frame[7:8]}).fetchall() == [
        (1, pytest.approx(2 / 3, abs=1e-4), 1)
    ]
    with pytest.raises(dmxlite.DataError, match=r"\[A\] needs counts for more than") as caught:
        train(columns, frame.assign(Y=frame["A"]), parameters)
    assert "MAXIMUM_STATES" in caught.value.hint


def test_a_model_that_keeps_too_many_counts_is_refused(monkeypatch):
    monkeypatch.setattr(training, "MOST_BAYES_COUNTS", 100)
    with pytest.raises(dmxlite.DataError, match="the model needs counts for more than 100 pairs"):
        train_on_baskets(basket_cases()[0])
