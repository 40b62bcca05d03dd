"""Whole processes: from a CSV file to a validated tree and its predictions on disk."""

import subprocess
import sys
from functools import partial

import pandas as pd

from benchmarks.races import Entry, Race, job
from benchmarks.sources import COLUMNS, NAMES, scratch_file, text_cases
from benchmarks.supervised import TREE, leaf_count
from benchmarks.synthetic import DISCRETE, INPUTS, log_loss, mixed_cases

_DMX = f"""
CREATE DATA SOURCE Shop FROM '.';
CREATE MINING STRUCTURE S ({COLUMNS}) WITH HOLDOUT (30 PERCENT);
ALTER MINING STRUCTURE S ADD MINING MODEL M ({", ".join(NAMES)} PREDICT)
  USING Microsoft_Decision_Trees;
INSERT INTO S ({", ".join(NAMES)}) OPENQUERY(Shop, 'SELECT * FROM cases');
CALL SystemGetAccuracyResults(S, 2, 'y');
COPY (SELECT t.id, t.y, PredictProbability(M.y, 1) AS chance
      FROM M NATURAL PREDICTION JOIN
      (SELECT * FROM MINING STRUCTURE S.CASES WHERE IsTestCase()) AS t)
TO 'scores.csv' WITH OVERWRITE;
"""
_PYTHON = f"""
import pandas as pd
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split
{{model}}
cases = pd.read_csv("cases.csv", dtype=dict.fromkeys({DISCRETE}, "category"))
cases = cases.assign(**{{{{name: cases[name].cat.codes for name in {DISCRETE}}}}})
train, test = train_test_split(cases, test_size=0.3, random_state=0)
chance = model.fit(train[{INPUTS}], train["y"]).predict(test[{INPUTS}]).clip(0, 1)
print(accuracy_score(test["y"], chance > 0.5), log_loss(test["y"], chance))
test[["id", "y"]].assign(chance=chance).to_csv("scores.csv", index=False)
"""
_TREE = """from sklearn.tree import DecisionTreeRegressor
model = DecisionTreeRegressor(max_leaf_nodes={leaves}, min_samples_leaf=20, random_state=0)"""
_ONE_ROUND = """from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
model = Boosting(max_iter=1, learning_rate=1, max_leaf_nodes={leaves}, early_stopping=False)"""


def _race(count: int, peer: str, model: str) -> Race:
    text_cases(count).write_csv(path := scratch_file("cases.csv"))
    leaves = max(2, leaf_count(TREE.train(TREE.cases(mixed_cases(count * 7 // 10)))))

    def entry(*arguments: str) -> Entry:
        command = [sys.executable, *arguments]
        return Entry(
            partial(subprocess.run, command, cwd=path.parent, check=True, capture_output=True),
            lambda _: log_loss(it := pd.read_csv(path.with_name("scores.csv")), it["chance"]),
        )

    other = entry("-c", _PYTHON.format(model=model.format(leaves=leaves)))
    return Race(entry("-m", "dmxlite", "run", "-c", _DMX), {peer: other}, "log loss")


job("Script: 1,000 rows of CSV to scores, with start-up")(
    partial(_race, 1000, "pandas, scikit-learn's tree", _TREE)
)
job("Script: 1M rows of CSV to scores")(partial(_race, 10**6, "pandas, scikit-learn's tree", _TREE))
job("Script: 1M rows of CSV to scores, against a tree of histograms")(
    partial(_race, 10**6, "pandas, one round of HistGradientBoosting", _ONE_ROUND)
)
