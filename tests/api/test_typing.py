"""A user's program, as mypy sees it."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = """\
from typing import Any, assert_type

import dmxlite

with dmxlite.connect(sources={"Shop": "data"}) as db:
    cursor: dmxlite.Cursor = db.cursor()
    try:
        cursor.executemany("INSERT ...", [{"day": dmxlite.Date(2020, 1, 2)}])
    except dmxlite.Error as error:
        assert_type(error.line, int | None)
    for row in cursor.execute("SELECT @age", {"age": 35}):
        assert_type(row, tuple[Any, ...])
    assert_type(db.execute("SELECT 1").notices, list[str])
    db.execute(1)  # wrong
    dmxlite.conect()  # wrong
"""


def test_a_users_program_is_checked(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Reading the stubs of the engine's libraries would take most of a minute.
    skipped = "[mypy]\nfollow_imports = skip\nno_site_packages = True\n"
    followed = "[mypy-dmxlite.*]\nfollow_imports = silent\n"
    (tmp_path / "mypy.ini").write_text(skipped + followed)
    options = [
        "--strict",
        "--config-file",
        tmp_path / "mypy.ini",
        "--cache-dir",
        tmp_path / "cache",
    ]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "program.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = [str(at) for at, line in enumerate(PROGRAM.splitlines(), 1) if "# wrong" in line]
    assert re.findall(r":(\d+): error", report) == wrong, report
    assert (ROOT / "dmxlite" / "py.typed").exists()
