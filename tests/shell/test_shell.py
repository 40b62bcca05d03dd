"""The shell, typed into through a pseudo-terminal."""

import re
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dmxlite.shell.editing import PrivateHistory
from tests.shell.command import spawn

UP, ALT_ENTER, CTRL_C, CTRL_D, CTRL_R = "\x1b[A", "\x1b\r", "\x03", "\x04", "\x12"
# The shell asks for bracketed paste each time that it is ready for input.
READY = "\x1b[?2004h"


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*words, **variables):
        private = {"XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path), "NO_COLOR": "1"}
        shell = spawn(*words, **private | variables)
        started.append(shell)
        shell.expect_exact(READY)
        return shell

    yield start
    for shell in started:
        shell.close(force=True)


def answer(shell, keys):
    """All that appears up to the next prompt."""
    shell.send(keys)
    shell.expect_exact(READY)
    return shell.before


def leave(shell, keys):
    shell.send(keys)
    assert "Traceback" not in shell.read()
    return shell.wait()


def test_the_prompt_stays_on_the_screen_when_rows_go_to_a_file(tmp_path):
    shell = spawn(rows_to=tmp_path / "rows", XDG_DATA_HOME=str(tmp_path), HOME=str(tmp_path))
    with closing(shell):
        shell.expect_exact(READY)
        answer(shell, "SELECT 6 * 7 AS a;\r")
        assert leave(shell, CTRL_D) == 0
    assert re.findall(r"\w+", (tmp_path / "rows").read_text()) == ["a", "42"]


def test_the_prompt_shows_an_open_transaction(start):
    shell = start()
    for ending, said in ("COMMIT", "committed"), ("SELECT Nothing", "was rolled back"):
        answer(shell, "BEGIN TRANSACTION;\r")
        shown = answer(shell, f"{ending};\r")
        assert "dmx*>" in shown
        assert said in shown
        assert "dmx*>" not in answer(shell, "SELECT 1;\r")
    answer(shell, "BEGIN TRANSACTION;\r")
    shell.send(CTRL_D)
    assert "rolled back" in shell.read()


def test_typing_pasting_errors_and_keys(start):
    shell = start("--param", "n=6")
    assert "42" in answer(shell, "SELECT @n *\r7 AS a\r;\r")
    assert "56" in answer(shell, "SELECT 7 * 8 AS a\rgo\r")
    assert r"a;\nb" in answer(shell, "SELECT 'a;\rb' AS t;\r")
    assert "1 row (" in answer(shell, "SELECT 1 AS a; -- done\r")

    both = answer(shell, f"SELECT 9 * 9 AS a;{ALT_ENTER}SELECT 9 * 7 AS a;\r")
    assert "81" in both
    assert "63" in both

    script = "CREATE MINING STRUCTURE S (Id LONG KEY);\n\tSELECT nope;\nSELECT 111 * 3 AS a;\n"
    pasted = answer(shell, f"\x1b[200~{script}\x1b[201~\r")
    assert "error at 2:9" in pasted
    assert "333" not in pasted
    assert "error" not in answer(shell, "DROP MINING STRUCTURE S;\r")

    answer(shell, f"SELECT half\rwritten{CTRL_C}")
    assert "144" in answer(shell, "SELECT 12 * 12 AS a;\r")
    assert "Ctrl-D" in answer(shell, "HELP\r")
    assert leave(shell, "quit\r") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder is Linux's")
def test_history_is_private_outlives_the_session_and_holds_no_password(start, tmp_path):
    shell = start()
    answer(shell, "SELECT 25 * 25\rAS square;\r")
    answer(shell, "SELECT 26 * 26 AS other;\r")
    answer(shell, "SELECT 'Server=a;Password=hunter2' AS secret;\r")
    assert "1 row" in answer(shell, f"{UP}\r")
    assert leave(shell, CTRL_D) == 0

    history = tmp_path / "dmxlite" / "history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert stat.S_IMODE(history.parent.stat().st_mode) == 0o700
    assert "hunter2" not in history.read_text()

    shell = start()
    shell.expect_exact("dmx>")
    assert "676" in answer(shell, f"{UP}\r")
    shell.expect_exact("dmx>")
    assert "625" in answer(shell, f"{CTRL_R}square\r\r")
    assert leave(shell, "exit;\r") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder is Linux's")
def test_the_shell_works_without_a_place_for_history(start, tmp_path):
    (tmp_path / "dmxlite").write_text("a file where the folder should be")
    shell = start()
    assert "history will not be saved" in shell.before
    assert "42" in answer(shell, "SELECT 6 * 7 AS a;\r")


def test_completion_history_and_the_editor(start, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; open(sys.argv[1], 'a').write(' SELECT 31 * 31 AS b;')")
    shell = start(VISUAL=f"{sys.executable} {editor}")
    answer(shell, "CREATE MINING STRUCTURE [Big One] ([Row Id] LONG KEY);\r")
    shell.send("ins\t INTO bi")
    shell.expect_exact("structure")  # The menu opens unasked.
    assert "loaded 1 case" in answer(shell, "\t (ro\t) (SELECT 8 * 111);\r")
    assert "888" in answer(shell, "SELECT * FROM one\t.\t;\r")
    shell.send("SELECT * F")
    shell.expect_exact("CASES")  # Suggested from the line before.
    answer(shell, CTRL_C)
    answer(shell, "\\e\r")
    shell.expect_exact("31")
    both = answer(shell, "\r")
    assert "888" in both
    assert "961" in both


def test_keywords_are_coloured_and_the_prompt_needs_no_engine(start):
    shell = start(NO_COLOR="", PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)\r", shell.before))
    assert "prompt_toolkit" in imported
    assert not imported & {"lark", "numpy", "pyarrow", "rich"}
    shell.send("\x1b[200~SELECT 'a'\x1b[201~")
    shell.expect(r"34;1mSELECT.*32m'a'")


def test_ctrl_c_during_training_leaves_the_model_untrained(start):
    shell = start("--source", f"Shop={Path(__file__).resolve().parents[2] / 'samples' / 'data'}")
    slow = "CLUSTER_COUNT = 200, MODELLING_CARDINALITY = 5000, STOPPING_TOLERANCE = 1e-9"
    columns = "Id LONG KEY, Age LONG CONTINUOUS, Pay LONG CONTINUOUS"
    answer(shell, f"CREATE MINING MODEL M ({columns}) USING Microsoft_Clustering ({slow});\r")
    rows = "OPENQUERY(Shop, 'SELECT CustomerKey, Age, YearlyIncome FROM vTargetMail')"
    shell.send(f"INSERT INTO M (Id, Age, Pay) {rows};\r")
    shell.expect(r"\[[#.]{20}\] +\d+%  .*\[M\]: ")
    assert "interrupted" in answer(shell, CTRL_C)
    assert "is not trained" in answer(shell, "SELECT Cluster() FROM M;\r")
    assert "holds no cases" in answer(shell, "SELECT * FROM M_Structure.CASES;\r")
    assert "dropped" in answer(shell, "DROP MINING MODEL M;\r")  # So the training has let go.


def test_ctrl_c_stops_long_work_and_leaves_the_catalog_as_it_was(start, tmp_path):
    (tmp_path / "t.csv").write_text("Id\n" + "".join(f"{key}\n" for key in range(3000)))
    shell = start("--source", f"Here={tmp_path / 't.csv'}")
    answer(shell, "CREATE MINING STRUCTURE S (Id LONG KEY);\r")
    answer(shell, "INSERT INTO S (Id) OPENQUERY(Here, 'SELECT 6 * 7');\r")
    endless = "SELECT SUM(a.Id * b.Id % (c.Id + d.Id + 1)) FROM t a, t b, t c, t d"
    shell.send(f"INSERT OR REPLACE INTO S (Id) OPENQUERY(Here, '{endless}');\r")
    shell.expect(r"\r(1\.[5-9]|[2-9]\.\d) s  ")
    assert "interrupted" in answer(shell, CTRL_C)
    assert "42" in answer(shell, "SELECT Id FROM S.CASES;\r")


@pytest.mark.parametrize(
    ("location", "is_saved"),
    [
        ("postgresql://me:hunter2@host/db", False),
        ("mssql+pyodbc://me:p/a@ss''@host/db", False),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2", False),
        ("Server=a;User Id=me;\nPassword = hunter2", False),
        ("https://host/db?access_token=hunter2", False),
        ("postgresql://me:${PASSWORD}hunter2@host/db", False),
        ("postgresql://me:${PASSWORD}@host/db", True),
        ("Server=a;PWD=${PASSWORD};", True),
        ("postgresql://me@host:5432/db", True),
        ("C:/data/passwords", True),
    ],
)
def test_what_counts_as_a_password(location, is_saved, tmp_path):
    statement = f"CREATE DATA SOURCE S FROM '{location}';"
    PrivateHistory(tmp_path / "history").append_string(statement)
    saved = list(PrivateHistory(tmp_path / "history").load_history_strings())
    assert saved == ([statement] if is_saved else [])


def test_a_newcomer_is_warned_that_nothing_is_saved_and_paths_complete(start, tmp_path):
    (tmp_path / "people.csv").write_text("Id\n4242\n")
    shell = start()
    assert "until you leave" in shell.before
    answer(shell, f"CREATE DATA SOURCE S FROM '{tmp_path}/peo\t';\r")
    assert "4242" in answer(shell, "SELECT * FROM OPENQUERY(S, 'SELECT * FROM peo\t');\r")
