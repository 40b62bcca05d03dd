"""Golden scripts: transcripts in tests/golden, each run on a fresh catalog, in memory and saved.

A statement starts with `> ` and its output follows `---`. `DMXLITE_REGENERATE=1 pytest
tests/test_golden.py` rewrites the outputs; read the diff, and say in a comment why each is right.
"""

import os
import re
from pathlib import Path

import pytest

import dmxlite
from dmxlite.cases.schema import spell
from dmxlite.engine.evaluator import queries

FOLDER = Path(__file__).parent / "golden"
STEP = re.compile(
    r"^> (?P<statement>.*?)\n---\n(?P<output>(?:[^\n]+\n)*)", re.DOTALL | re.MULTILINE
)


def cell(value):
    if isinstance(value, list):
        return "{" + "; ".join(", ".join(map(cell, row.values())) for row in value) + "}"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "NULL" if value is None else spell(value)


def heading(field):
    nested = getattr(field.type, "value_type", None)
    return f"{field.name}({', '.join(map(heading, nested))})" if nested else field.name


def output_of(db, statement):
    try:
        result = db.execute(statement)
        rows = result.fetchall()
    except dmxlite.Error as error:
        assert not isinstance(error, dmxlite.InternalError), error.__cause__
        return f"{error}\n"
    lines = [" | ".join(map(heading, result.schema)) or result.status]
    lines += [" | ".join(map(cell, row)).rstrip() or "''" for row in rows]
    return "".join(
        f"{line}\n" for line in (*lines, *(f"notice: {each}" for each in result.notices))
    )


def transcript(script):
    db = dmxlite.connect()
    return STEP.sub(
        lambda step: f"> {step['statement']}\n---\n{output_of(db, step['statement'])}", script
    )


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_golden_script_with_the_catalog_reopened_between_statements(path, tmp_path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    db, has_session_objects = None, False
    for step in STEP.finditer(path.read_text("utf-8")):
        db = db if has_session_objects else dmxlite.connect(tmp_path)
        assert output_of(db, step["statement"]) == step["output"], step["statement"]
        has_session_objects = any(
            map(db._catalog.snapshot.is_session, db._catalog.snapshot.objects)
        )


@pytest.mark.parametrize("batch_rows", [queries.BATCH_ROWS, 2], ids=["whole", "tiny-batches"])
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_golden_script(path, batch_rows, monkeypatch):
    monkeypatch.chdir(FOLDER)
    monkeypatch.setattr(queries, "BATCH_ROWS", batch_rows)
    expected = path.read_text("utf-8")
    assert len(STEP.findall(expected)) == len(re.findall("^> ", expected, re.MULTILINE)) > 0
    actual = transcript(expected)
    if os.environ.get("DMXLITE_REGENERATE") and batch_rows > 2:
        path.write_text(actual, "utf-8")
    else:
        assert actual == expected
