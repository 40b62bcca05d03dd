"""The manual's commands mean the same in PowerShell as in sh."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.manual.pages import PAGES, blocks, commands

COMMANDS = [
    command
    for page in PAGES
    for block in blocks(page)
    if block.language == "console"
    for command, _ in commands(block)
]
# Single quotes keep everything, and double quotes all but these.
QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*"| #.*""")


def test_no_command_uses_what_only_one_shell_has():
    for command in COMMANDS:
        bare = QUOTED.sub("", command)
        assert re.fullmatch(r"[\w./-]+( [\w ./:=%*>-]*)?", bare), command


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_passes_the_words_that_sh_does(tmp_path):
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    shown = [command.partition(" > ")[0] for command in COMMANDS]
    lines = [f"& '{sys.executable}' -S echo.py {command}\n" for command in shown]
    (tmp_path / "all.ps1").write_text("".join(lines), "utf-8")
    words = ["pwsh", "-NoProfile", "-NonInteractive", "-File", "all.ps1"]
    printed = subprocess.check_output(words, cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=120)
    passed = list(map(json.loads, printed.splitlines()))
    assert passed == [shlex.split(command, comments=True) for command in shown]
