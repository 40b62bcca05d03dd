"""The limits are stated once, refused quickly, and far above what programs write."""

import cProfile
import json
import os
import pstats
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite import limits
from dmxlite.engine.query import batches
from tests.awkward.excesses import excesses

ROOT = Path(__file__).resolve().parents[2]
LIMITS = {name: value for name, value in vars(limits).items() if name.isupper()}


def test_the_page_gives_each_limit_as_the_code_has_it():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = re.findall(r"^\|[^|]+\| ([0-9,e]+) \|[^|]+\| `(\w+)` \|$", page, re.MULTILINE)
    assert sorted((name, float(figure.replace(",", ""))) for figure, name in stated) == sorted(
        LIMITS.items()
    )


def test_the_code_reads_each_limit():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "dmxlite").rglob("*.py"))
    imported = " ".join(re.findall(r"from dmxlite.limits import (\([^)]*|.*)", source))
    assert set(re.findall(r"\w+", imported)) == set(LIMITS)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the caps")
def test_past_a_limit_the_refusal_states_it_within_2_gb_and_10_seconds():
    child = subprocess.run(
        [sys.executable, "-m", "tests.awkward.excesses"],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"DMXLITE_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
        timeout=600,
    )
    refusals = dict(map(json.loads, child.stdout.splitlines()))
    assert child.returncode == 0, (list(refusals), child.stderr)
    for name, (_, limit) in excesses().items():
        assert re.search(rf"\b{LIMITS[limit]:,}\b", refusals[name]), (name, refusals[name])


class Wide:
    """A model of `count` inputs, of which only the last says anything about `y`."""

    def __init__(self, count):
        self.names = [f"c{number}" for number in range(count)]
        y = np.arange(40) % 2
        columns = dict.fromkeys(self.names, 0 * y) | {self.names[-1]: y}
        self.rows = pa.table({"Id": np.arange(40), "y": y, **columns})
        self.db = dmxlite.connect(sources={"Frames": {"wide": self.rows}})

    def each(self, template, between=", "):
        return between.join(template.format(name, at) for at, name in enumerate(self.names))

    def run(self, script):
        return self.db.executescript(script, {"rows": self.rows})[-1].fetchall()

    @property
    def training(self):
        return f"""
            CREATE MINING STRUCTURE S (Id LONG KEY, y LONG DISCRETE, {self.each("{} LONG DISCRETE")});
            ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, y PREDICT, {self.each("{}")})
                USING Microsoft_Naive_Bayes (MAXIMUM_INPUT_ATTRIBUTES = 1)
                WITH FILTER({self.each("{} = 0", " OR ")});
            INSERT INTO S (Id, y, {self.each("{}")}) @rows;
            SELECT 1"""


def test_two_thousand_columns_five_thousand_rows_and_a_thousand_ors():
    wide = Wide(2000)
    wide.run(wide.training)
    on = wide.each("M.{0} = t.{0}", " AND ")
    chosen = " OR ".join(f"t.Id = {number}" for number in range(-996, 4))
    found = wide.run(f"SELECT y FROM M PREDICTION JOIN @rows AS t ON {on} WHERE {chosen}")
    assert found == [(0,), (1,), (0,), (1,)]
    rows = " UNION ".join(f"SELECT {number % 2} AS c1999" for number in range(5000))
    assert wide.run(f"SELECT y FROM M NATURAL PREDICTION JOIN ({rows}) AS t") == [(0,), (1,)] * 2500


def _in_sql(text):
    return f"SELECT * FROM OPENQUERY(Frames, '{text}') AS t"


GROWING = {
    "training": lambda wide: f"DROP MINING STRUCTURE S; {wide.training}",
    "ON": lambda wide: f"SELECT y, {wide.each('t.{}')} FROM M PREDICTION JOIN @rows AS t ON {wide.each('{0} = t.{0}', ' AND ')}",
    "bare names": lambda wide: f"SELECT {wide.each('{}')} FROM M NATURAL PREDICTION JOIN @rows AS t",
    "UNION": lambda wide: f"SELECT y FROM M NATURAL PREDICTION JOIN ({wide.each('SELECT 1 AS c0', ' UNION ')}) AS t",
    "external cases": lambda wide: "CALL SystemGetAccuracyResults(S, M, @rows, 'y')",
    "the columns' rowset": lambda wide: "SELECT * FROM $SYSTEM.DMSCHEMA_MINING_COLUMNS",
    "OR in SQL": lambda wide: _in_sql(f"SELECT Id FROM wide WHERE {wide.each('Id = {1}', ' OR ')}"),
}  # fmt: skip


@pytest.mark.parametrize("job", GROWING)
def test_four_times_the_size_takes_about_four_times_the_steps(job, monkeypatch):
    monkeypatch.setenv("DMXLITE_THREADS", "1")
    steps = []
    for wide in map(Wide, (2, 60, 240)):  # The first does the importing.
        wide.run(wide.training)
        script = GROWING[job](wide)
        with cProfile.Profile() as profile:
            wide.run(script)
        steps.append(pstats.Stats(profile).total_calls)
    assert steps[2] < 4.5 * steps[1]


def test_long_chains_in_sql_keep_their_meaning_and_order():
    wide = Wide(40)
    either = wide.each("Id = {1} AND y = 1", " OR ")
    found = wide.run(_in_sql(f"SELECT Id FROM wide WHERE {either} ORDER BY Id"))
    assert found == [(number,) for number in range(1, 40, 2)]
    rows = f"SELECT 7 AS n UNION SELECT 7 UNION ALL {wide.each('SELECT {1}', ' UNION ALL ')}"
    found = wide.run(_in_sql(f"{rows} ORDER BY n DESC"))
    assert found == [(number,) for number in sorted([7, *range(40)], reverse=True)]


def test_written_rows_come_in_batches_and_keep_their_numbers(monkeypatch):
    monkeypatch.setattr(batches, "_CELLS_PER_BATCH", 6)
    wide = Wide(2)
    wide.run(wide.training)
    query = "SELECT y FROM M NATURAL PREDICTION JOIN (SELECT 0 AS c1 UNION SELECT 1 UNION SELECT {}) AS t"
    assert [batch["y"].to_pylist() for batch in wide.db.execute(query.format(1)).batches()] == [
        [0, 1],
        [1],
    ]
    with pytest.raises(dmxlite.DataError, match="row 3"):
        wide.run(query.format("1 / 2"))
