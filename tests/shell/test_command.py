"""The command as a process: arguments, streams and exit status."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dmxlite import __version__
from dmxlite.cli import main
from dmxlite.shell.arguments import parameter_value
from tests.shell.command import COMMAND, dmxlite

LOAD = """
CREATE MINING STRUCTURE People (Id LONG KEY);
INSERT INTO People (Id) OPENQUERY(Town, 'SELECT Id FROM people');
"""


def town(folder, ids):
    folder.mkdir(parents=True)
    (folder / "people.csv").write_text("Id\n" + "".join(f"{number}\n" for number in ids))
    return folder


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"], ["--version"]])
def test_help_and_version_import_nothing_heavy(words):
    done = dmxlite(*words, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "dmxlite.cli" in imported
    assert not imported & {"lark", "numpy", "pandas", "prompt_toolkit", "pyarrow", "rich"}
    assert (f"dmxlite {__version__}" if "--version" in words else "--source") in done.stdout


def test_files_text_and_standard_input_run_in_order_on_one_catalog(tmp_path):
    town(tmp_path / "scripts" / "town", [7])
    (tmp_path / "scripts" / "a.dmx").write_text(f"CREATE DATA SOURCE Town FROM 'town';{LOAD}")
    (tmp_path / "b.dmx").write_text("SELECT 'Zoë' AS b", encoding="utf-16")
    words = ["-c", "SELECT 1 AS c", "scripts/a.dmx", "-", "-c", "SELECT 2 AS c", "b.dmx"]
    done = dmxlite(
        "--format", "jsonl", "run", *words, stdin=b"SELECT Id FROM People.CASES", cwd=tmp_path
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows == [{"c": 1}, {"Id": 7}, {"c": 2}, {"b": "Zoë"}]
    assert done.returncode == 0
    assert "[People]" in done.stderr
    assert "\x1b" not in done.stderr
    assert "\r" not in done.stderr.replace("\r\n", "\n")


def test_with_no_command_it_runs_standard_input_in_any_usual_encoding():
    script = "SELECT 'Zoë' AS a\r\nGO\r\nSELECT 2 AS b".encode("utf-16")
    done = dmxlite("--format", "csv", stdin=script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "a\nZoë\n\nb\n2\n", "")


def test_the_null_device_is_no_terminal():
    """A scheduler gives it as standard input, and Windows' isatty takes it for a console."""
    nothing = subprocess.DEVNULL
    done = subprocess.run(COMMAND, stdin=nothing, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    code = "import sys, dmxlite.shell.streams as s; sys.exit(s.for_output(sys.stdout).isatty())"
    assert subprocess.run([sys.executable, "-c", code], stdout=nothing).returncode == 0


def test_a_pipe_gets_any_letter_and_plain_line_ends():
    done = dmxlite("-c", "SELECT 'Łódź' AS a; SELECT [Łódź]")
    assert done.stdout == "a\n----\nŁódź\n"
    assert "[Łódź]\n" in done.stderr


@pytest.mark.skipif(sys.platform != "win32", reason="other systems' shells expand patterns")
def test_a_pattern_names_scripts(tmp_path):
    for name in ("[x] B.dmx", "[x] a.dmx", "x c.dmx"):
        (tmp_path / name).write_text(f"SELECT '{name[-5]}' AS n")
    done = dmxlite("run", "[x]*.dmx", "--format", "jsonl", cwd=tmp_path)
    assert done.stdout == '{"n": "a"}\n{"n": "B"}\n'
    done = dmxlite("check", "*.sql", cwd=tmp_path)
    assert done.returncode == 2
    assert "*.sql" in done.stderr


def test_it_runs_from_a_clone_that_is_not_the_installed_package():
    """With -S, nothing tells Python that the grammar and the samples belong to the package."""
    code = (
        "import sys; sys.path += sys.argv[1:]; import dmxlite;"
        "print(dmxlite.check('SELECT 1'), dmxlite.help_topics('demo')[0].example)"
    )
    root = Path(__file__).resolve().parents[2]
    printed = subprocess.check_output([sys.executable, "-S", "-c", code, root, *sys.path])
    assert printed.startswith(b"[] ")
    assert os.fsencode(root / "samples" / "data") in printed


def test_standard_input_must_be_text():
    done = dmxlite(stdin=b"\x89PNG\x00\x81\x8d\x00\xd8")
    assert done.returncode == 2
    assert done.stderr.startswith("error: the input is not a text file")


def test_source_and_param_options_reach_the_script(tmp_path, capsys):
    town(tmp_path / "town", [1])
    script = tmp_path / "a.dmx"
    script.write_text(
        f"CREATE DATA SOURCE Town FROM 'town';{LOAD} SELECT Id + @n AS a, @t AS b FROM People.CASES"
    )
    options = ["--source", f"town={town(tmp_path / 'a=b', [40])}", "--format", "json"]
    assert main(["run", str(script), *options, "--param", "n=2", "--param", "@t=007=x"]) == 0
    assert json.loads(capsys.readouterr().out) == [{"a": 42, "b": "007=x"}]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("35", 35),
        ("0", 0),
        ("-20", -20),
        ("0.25", 0.25),
        ("-.5", -0.5),
        (str(2**63 - 1), 2**63 - 1),
    ],
)
def test_a_plain_number_is_a_number(text, number):
    value = parameter_value(text)
    assert (value, type(value)) == (number, type(number))


@pytest.mark.parametrize(
    "text",
    [
        *["007", "1.10", "1.0", "00.5", "-0", "+44", "1e3", "1_000", "nan", "inf", "", " 1", "1\n"],
        *["1.", "-", "٣", "true", str(2**63), "0.12345678901234567891"],
        pytest.param("9" * 5000, id="5000 digits"),
    ],
)
def test_anything_else_is_text(text):
    assert parameter_value(text) == text


def test_a_failed_statement_ends_the_run_and_shows_its_place(tmp_path):
    (tmp_path / "a.dmx").write_text("SELECT 1 AS a;\nSELECT * FROM Nope.CONTENT;\nSELECT 2 AS b;")
    done = dmxlite("run", "a.dmx", "-c", "SELECT 3 AS c", "--format", "json", cwd=tmp_path)
    assert done.returncode == 1
    assert json.loads(done.stdout) == [{"a": 1}]
    assert done.stderr.startswith("error at a.dmx:2:15: ")
    assert "^^^^" in done.stderr


def test_notices_go_to_standard_error(tmp_path, capsys):
    folder = town(tmp_path / "town", [1])
    (folder / "pets.csv").write_text("Owner,Pet\n1,cat\n2,dog\n")
    script = """CREATE MINING STRUCTURE S (Id LONG KEY, Pets TABLE (Pet TEXT KEY));
        INSERT INTO S (Id, Pets (SKIP, Pet)) SHAPE {OPENQUERY(Town, 'SELECT Id FROM people')}
        APPEND ({OPENQUERY(Town, 'SELECT Owner, Pet FROM pets')} RELATE Id TO Owner) AS Pets"""
    assert main(["run", "--source", f"Town={folder}", "-c", script]) == 0
    rows, messages = capsys.readouterr()
    assert rows == ""
    assert "\nnotice: " in messages


def test_check_reports_every_bad_statement_and_runs_none(tmp_path):
    (tmp_path / "a.dmx").write_text("SELECT FROM;\nSELECT * FROM Nope;\nDROP;")
    (tmp_path / "b.dmx").write_text("SELECT 1 AS a;")
    done = dmxlite("check", "a.dmx", "b.dmx", "-c", "\nSELEC 1", cwd=tmp_path)
    places = [line.split()[2] for line in done.stderr.splitlines() if line.startswith("error")]
    assert [place.rsplit(":", 2)[0] for place in places] == ["a.dmx:1", "a.dmx:3", "2"]
    assert (done.returncode, done.stdout) == (1, "")
    done = dmxlite("check", "b.dmx", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "give a file"),
        (["check"], "give a file"),
        (["a.dmx"], "dmxlite run FILE"),
        (["run", "-", "--format", "xml"], "invalid choice"),
        (["run", "-", "--formt", "csv"], "unrecognized"),
        (["run", "-", "--param", "=1"], "put a name"),
        (["--source", "postgresql://me:hunter2@host/db?a=b"], "put a name"),
        (["serve", "--port", "1"], "--catalog FOLDER"),
        (["run", "-", "--scheduler", ""], "address is empty"),
    ],
)
def test_a_wrong_call_exits_with_2(words, message, tmp_path):
    done = dmxlite(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("name", ["missing.dmx", "folder", "picture.png"])
def test_an_unreadable_script_stops_the_run_before_it_starts(name, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\x00\x81\x8d\x00\xd8")
    done = dmxlite("run", "-c", "SELECT 1 AS a", name, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert name in done.stderr


def test_an_ascii_output_spells_out_what_it_lacks_and_stays_aligned():
    script = "SELECT 'Zoë' AS [名], 1 AS b; SELECT [é]"
    done = dmxlite("run", "-", stdin=script.encode(), PYTHONIOENCODING="ascii")
    assert done.stdout.splitlines() == [r"\u540d | b", "-------+--", r"Zo\xeb | 1"]
    assert r"[\xe9]" in done.stderr


def test_csv_is_utf_8_whatever_the_output_encoding():
    script = "SELECT 'Zoë' AS [名]".encode()
    done = dmxlite("--format", "csv", stdin=script, PYTHONIOENCODING="ascii")
    assert done.stdout == "名\nZoë\n"


@pytest.mark.parametrize("format_name", ["table", "json"])
def test_a_closed_pipe_ends_quietly(format_name):
    words = [*COMMAND, "run", "-c", "SELECT 1 AS a", "--format", format_name]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("wb") as full:
        words = [*COMMAND, "run", "-c", "SELECT 1 AS a"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "error: cannot write the output: No space left on device\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("redirection", "status"), [("-c 'SELECT 1' >&-", 0), ("-c 'SELECT' 2>&-", 1), ("- <&-", 2)]
)
def test_a_stream_may_be_closed_from_the_start(redirection, status):
    words = ["sh", "-c", f'"$@" run {redirection}', "sh", *COMMAND]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert "Traceback" not in done.stderr
