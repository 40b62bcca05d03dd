"""The contributor's guide: its files, and nothing else, add what it says they add."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "contributing.md"

# The guide's folders stand beside the package's own. Registries are global, hence the process.
PROGRAM = """
import json
from importlib import import_module
from pathlib import Path

import dmxlite
from dmxlite.runtime.imports import import_modules

for name in (
    "dmxlite.algorithms", "dmxlite.engine.functions", "dmxlite.engine.procedures",
    "dmxlite.sources.formats",
):
    import_module(name).__path__.append(str(Path("added", *name.split(".")).absolute()))
import_modules("dmxlite.engine.functions")
import_modules("dmxlite.engine.procedures")

db = dmxlite.connect()
db.executescript(dmxlite.help_topics("demo")[0].example)
answers = {}
for name in "PredictOdds", "GetNodeCount", "Base_Rates":
    [topic] = dmxlite.help_topics(name)
    answers[name] = db.executescript(topic.example)[-1].fetchone()[0]
for name, query in {
    "chance": dmxlite.help_topics("PredictProbability")[0].example,
    "nodes": "SELECT COUNT(*) FROM DemoTree.CONTENT",
    "cases": "SELECT COUNT(*) FROM Demo.CASES WHERE IsTrainingCase()",
    "buyers": "SELECT SUM(Bought) FROM Demo.CASES WHERE IsTrainingCase()",
}.items():
    answers[name] = db.execute(query).fetchone()[0]

db.execute("EXPORT MINING MODEL DemoModel TO 'saved.abf'")
other = dmxlite.connect()
other.execute("IMPORT FROM 'saved.abf'")
answers["loaded"] = other.execute("SELECT PredictHistogram(Bought) FROM DemoModel").fetchone()[0]

rows = db.execute("SELECT 7 AS x, 'gone' AS y").to_arrow()
db.execute("COPY (SELECT * FROM @rows) TO 'rows.arrow'", {"rows": rows})
db.add_source("Here", ".", missing="gone")
[row] = db.execute("SELECT * FROM OPENQUERY(Here, 'SELECT * FROM rows')")
answers["arrow"] = list(row)
answers["hints"] = []
for statement in (
    "COPY (SELECT * FROM Demo.CASES) TO 'rows.pdf'",
    "SELECT * FROM OPENQUERY(Here, 'SELECT * FROM saved')",
):
    try:
        db.execute(statement)
    except dmxlite.NotSupportedError as error:
        answers["hints"].append(error.hint)
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    for block in re.findall(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL):
        path = folder / "added" / block.partition("\n")[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block, "utf-8")
        (path.parent / "__init__.py").touch()
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=folder, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_the_function(answers):
    assert answers["PredictOdds"] == pytest.approx(answers["chance"] / (1 - answers["chance"]))


def test_the_procedure(answers):
    assert answers["GetNodeCount"] == answers["nodes"] > 1


def test_the_file_format_is_written_read_and_named_in_hints(answers):
    assert answers["arrow"] == [7, None]
    assert [".arrow" in hint for hint in answers["hints"]] == [True, True]


def test_the_algorithm_trains_predicts_and_is_saved(answers):
    chances = {row["Bought"]: row["$PROBABILITY"] for row in answers["Base_Rates"]}
    # One case is added to each of Missing, 0 and 1.
    assert chances[1] == pytest.approx((answers["buyers"] + 1) / (answers["cases"] + 3))
    assert answers["loaded"] == answers["Base_Rates"]
