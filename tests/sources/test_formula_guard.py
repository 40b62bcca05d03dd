"""Text that a spreadsheet would run is guarded in CSV files, and comes back as it was."""

import csv
import random

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.cases.schema import DataType
from dmxlite.cli import main
from tests.sources.helpers import query, tuples

FORMULAS = [
    "=1+1",
    "=",
    '=HYPERLINK("x", "a,b")',
    "+A1-B1",
    "-2+3+cmd|' /C calc'!A0",
    "@SUM(1)",
    "-Übersicht!A1",
    "+1+\nSUM(A1)",
    "'=1+1",
    "''@SUM(1)",
]
HARMLESS = ["+1 (555) 123-4567", "@ann_lee", "@ann.lee", "-5", "- item", "'tis", "'", "a=b", "'-5"]


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = dmxlite.connect()

    def run(columns, target):
        return db.execute(
            f"COPY (SELECT * FROM @rows AS t) TO {target}", {"rows": pa.table(columns)}
        )

    return run


def fields(path, separator=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("file", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
def test_formulas_are_guarded_in_values_and_names(copy, tmp_path, file, separator):
    texts = FORMULAS + HARMLESS
    columns = {"=A1": pa.array(texts).dictionary_encode(), "n": [-1e-9] * len(texts)}
    result = copy(columns, f"'{file}'")
    guarded = [f"'{text}" for text in ["=A1", *FORMULAS]] + HARMLESS
    assert fields(tmp_path / file, separator)[1] == ["'=1+1", "-1e-9"]
    assert [row[0] for row in fields(tmp_path / file, separator)] == guarded
    assert result.notices == [
        "11 values that a spreadsheet could run as a formula got a leading apostrophe; "
        "WITH RAW leaves it out"
    ]
    copy(columns, f"'{file}' WITH APPEND")
    assert tuples(query(tmp_path, "SELECT [=A1] FROM t")) == [(text,) for text in texts * 2]
    assert tuples(query(tmp_path, "SELECT COUNT(*) FROM t WHERE [=A1] = '=1+1'")) == [(2,)]


def test_white_space_does_not_hide_a_formula(copy, tmp_path):
    copy({"a": [" =1", "\t=1", "\r@SUM(1)"]}, "'t.csv'")
    assert fields(tmp_path / "t.csv")[1:] == [["' =1"], ["'\t=1"], ["'\r@SUM(1)"]]


@pytest.mark.parametrize(
    "options", ["RAW", "OVERWRITE WITH RAW", "RAW WITH APPEND", "APPEND, RAW", "RAW OVERWRITE"]
)
def test_raw_text_is_written_bare(copy, tmp_path, options):
    assert copy({"=A1": FORMULAS}, f"'t.csv' WITH {options}").notices == []
    assert fields(tmp_path / "t.csv") == [[text] for text in ["=A1", *FORMULAS]]


@pytest.mark.parametrize("file", ["t.csv", "t.tsv.gz", "t.jsonl", "t.parquet", "t.xlsx"])
def test_any_text_reads_back_as_it_was(copy, tmp_path, file):
    draw = random.Random(0)
    texts = ["".join(draw.choices("''==+-@a(1\";,|", k=draw.randint(1, 5))) for _ in range(3000)]
    copy({"a": texts}, f"'{file}'")
    assert tuples(query(tmp_path, "SELECT a FROM t", DataType.TEXT)) == [(text,) for text in texts]


def test_a_lone_column_is_not_split_at_another_separator(copy, tmp_path):
    texts = [f"a{number};=b" for number in range(9)]
    copy({"tags": texts}, "'t.csv'")
    assert tuples(query(tmp_path, "SELECT tags FROM t")) == [(text,) for text in texts]


@pytest.mark.parametrize(("options", "guard"), [([], "'"), (["--raw"], "")])
def test_the_command_guards_csv_unless_told_not_to(capfd, options, guard):
    assert main(["run", "-c", "SELECT '=1+1' AS [=A1], -2 AS n", "--format", "csv", *options]) == 0
    rows, messages = capfd.readouterr()
    assert rows == f"{guard}=A1,n\n{guard}=1+1,-2\n"
    assert ("2 values" in messages and "--raw" in messages) == bool(guard)
