"""What was typed in earlier sessions, kept where only the user can read it."""

import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path
from prompt_toolkit.history import FileHistory

# Errs towards forgetting. A password given as ${VARIABLE} is no secret.
_VARIABLE = r"\$\{\w+\}"
_SECRET = re.compile(
    rf"""
    (password|passwd|pwd|secret|token|credentials?|(api|access|account|private)[ _]?key)
    ["']*\s*(=|:|%3D|\s(?=['"]))(?!\s*["']*{_VARIABLE}[;&'"])
    | ://[^/:'"]*:(?!{_VARIABLE}@)[^\n]*@
    | OPENROWSET
    """,
    re.IGNORECASE | re.VERBOSE,
)


def history_path() -> Path:
    return user_data_path("dmxlite", appauthor=False) / "history"


class PrivateHistory(FileHistory):
    """An entry that may hold a password can be recalled in this session, but is not saved."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)
        super().__init__(path)

    def store_string(self, string: str) -> None:
        if not _SECRET.search(string):
            with suppress(OSError):  # A full disk should not keep the statement from running.
                super().store_string(string)
