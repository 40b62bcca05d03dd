import subprocess
import sys

import pytest

from dmxlite.syntax import nodes as n
from dmxlite.syntax import tables


def works(parser):
    return parser.parse("USE d", "start").value == n.Use(n.Name("d"))


@pytest.fixture
def grammar(tmp_path, monkeypatch):
    """A grammar of one statement, which is quick to build."""
    path = tmp_path / "small.lark"
    path.write_text('%declare NAME\nstart: use\nuse: "USE"i NAME\nexpression: NAME\n')
    monkeypatch.setattr(tables, "GRAMMAR", path)
    return path


def test_second_load_reads_the_saved_tables(tmp_path, grammar, monkeypatch):
    tables.load_parser(tmp_path / "cache")
    monkeypatch.delattr("lark.lark.load_grammar")
    assert works(tables.load_parser(tmp_path / "cache"))


@pytest.mark.parametrize("kept", [0, 0.5])
def test_damaged_tables_are_replaced(tmp_path, grammar, monkeypatch, kept):
    tables.load_parser(tmp_path / "cache")
    [saved] = (tmp_path / "cache").iterdir()
    saved.write_bytes(saved.read_bytes()[: int(saved.stat().st_size * kept)])
    assert works(tables.load_parser(tmp_path / "cache"))
    monkeypatch.delattr("lark.lark.load_grammar")
    assert works(tables.load_parser(tmp_path / "cache"))


def test_tables_of_another_grammar_are_not_used(tmp_path, grammar):
    current = grammar.read_text()
    grammar.write_text(current.replace("USE", "OPEN"))
    tables.load_parser(tmp_path / "cache")
    grammar.write_text(current)
    assert works(tables.load_parser(tmp_path / "cache"))


def test_a_folder_that_cannot_be_written_is_no_error(grammar):
    assert works(tables.load_parser(grammar / "below a file"))


def test_processes_that_start_together_leave_one_good_file(tmp_path, monkeypatch):
    program = (
        "import pathlib, sys, dmxlite.syntax.tables as t; t.load_parser(pathlib.Path(sys.argv[1]))"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program, tmp_path]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert len(list(tmp_path.iterdir())) == 1
    monkeypatch.delattr("lark.lark.load_grammar")
    assert works(tables.load_parser(tmp_path))
