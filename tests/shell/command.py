"""Running the real command, with pipes or on a pseudo-terminal."""

import os
import re
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "dmxlite"]
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_INHERITED = {
    name: value
    for name, value in os.environ.items()
    if name not in {"NO_COLOR", "COLUMNS", "LINES", "PYTHONIOENCODING"}
}


def dmxlite(*words, stdin=b"", cwd=None, **variables):
    """Output is decoded by hand, so that line ends are seen as they were written."""
    done = subprocess.run(
        [*COMMAND, *map(str, words)],
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env=_INHERITED | variables,
        timeout=120,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def spawn(*words, columns=80, rows_to=None, **variables):
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    import pexpect

    return pexpect.spawn(
        COMMAND[0],
        [*COMMAND[1:], *map(str, words)],
        env=_INHERITED | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | variables,
        dimensions=(24, columns),
        encoding="utf-8",
        timeout=60,
        preexec_fn=rows_to and (lambda: os.dup2(os.open(rows_to, os.O_CREAT | os.O_WRONLY), 1)),
    )


def unstyled(text):
    return _STYLE.sub("", text).replace("\r\n", "\n")
