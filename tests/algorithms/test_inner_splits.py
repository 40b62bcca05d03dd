"""Algorithms judge themselves on new groups, or later times, if their structure asks for that."""

import numpy as np
import pandas as pd
import pytest

import dmxlite

COLUMNS = """Id LONG KEY, G LONG DISCRETE, A LONG DISCRETE, B LONG DISCRETE, C LONG DISCRETE,
  X DOUBLE CONTINUOUS, W DOUBLE WEIGHT, Items TABLE (Item LONG KEY),
  State BOOLEAN DISCRETE, Amount DOUBLE CONTINUOUS"""


def customers():
    """Synthetic. The inputs mark out a customer's 10 rows, and say nothing else of the targets."""
    random, groups = np.random.default_rng(0), np.arange(300).repeat(10)
    own = {name: random.integers(0, 40, 300) for name in "ABC"}
    own |= {"X": random.normal(size=300), "W": random.uniform(1, 2, 300)}
    own |= {"Items": [[{"Item": item}] for item in random.integers(0, 40, 300).tolist()]}
    own |= {"State": random.random(300) < 0.5, "Amount": random.normal(size=300)}
    frame = pd.DataFrame({"G": range(300), **own}).iloc[groups].reset_index(drop=True)
    return frame.assign(Amount=frame.Amount + random.normal(0, 0.1, 3000)).reset_index(names="Id")


def trained(clause, algorithm, columns, frame):
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE s ({COLUMNS}) WITH HOLDOUT (30 PERCENT) {clause};
        ALTER MINING STRUCTURE s ADD MINING MODEL m (Id, {columns} PREDICT) USING {algorithm};
        INSERT INTO s (Id, G, A, B, C, X, W, Items (Item), State, Amount) @rows""",
        {"rows": frame},
    )
    return db


@pytest.mark.parametrize("clause", ["GROUP BY G", "ORDER BY G"])
@pytest.mark.parametrize(
    ("algorithm", "inputs", "target"),
    [
        ("Gradient_Boosted_Trees", "A, B, X", "State"),
        ("Gradient_Boosted_Trees", "A, B, X, W", "Amount"),
        ("Random_Forest (TREE_COUNT = 40)", "X", "State"),
        ("Microsoft_Neural_Network (HIDDEN_NODE_RATIO = 1)", "A, B, X", "Amount"),
        ("Microsoft_Logistic_Regression", "A, B, C", "State"),
        ("Microsoft_Naive_Bayes", "A, B, C, W, Items", "State"),
        ("Microsoft_Association_Rules (MINIMUM_SUPPORT = 5)", "A, B, C", "State"),
        ("Microsoft_Decision_Trees", "A, B, X, W, Items", "State"),
        ("Microsoft_Decision_Trees", "A, B, X", "Amount"),
    ],
)
def test_remembering_customers_is_not_taken_for_skill(clause, algorithm, inputs, target):
    db = trained(clause, algorithm, f"{inputs}, {target}", customers())
    scores = db.execute(f"CALL SystemGetAccuracyResults(s, m, 2, '{target}')").to_pandas()
    measures = scores.set_index("Measure").Value
    # A fair coin's log score, or that of a normal distribution as wide as the errors really are.
    error = measures["Root Mean Square Error"]
    honest = np.log(0.5) if target == "State" else -np.log(2 * np.pi * np.e * error**2) / 2
    assert measures["Log Score"] > honest - 0.2


@pytest.mark.parametrize(
    "algorithm",
    ["Gradient_Boosted_Trees", "Microsoft_Logistic_Regression", "Microsoft_Neural_Network"],
)
def test_the_latest_training_cases_are_learnt_and_not_only_judged(algorithm):
    frame = customers()
    # A state that first appears among the last tenth of the training cases.
    is_new = (frame.G >= 192) & (frame.Id % 2 == 0)
    frame = frame.assign(A=is_new.astype(int), Amount=3 * frame.X + 5 * is_new)
    db = trained("ORDER BY G", algorithm, "A, X, Amount", frame)
    asked = "SELECT Amount FROM m NATURAL PREDICTION JOIN (SELECT 1 AS A, 0 AS X) AS t"
    assert db.execute(asked).fetchone()[0] > 3
