"""Writing a report completely or not at all, and never over anything but a report."""

import secrets
from collections.abc import Callable
from pathlib import Path

from dmxlite.errors import OperationalError

SIGNATURE = "<!DOCTYPE html>\n<!-- A dmxlite report. SystemWriteReport may replace this file. -->\n"


def write_report(path: Path, make_html: Callable[[], str]) -> int:
    """Gives the size in bytes. A path that will not do fails before the work of making the page."""
    draft = path.parent / f".dmxlite-{secrets.token_hex(8)}.tmp"
    try:
        _require_free(path)
        file = draft.open("xb")
        try:
            with file:
                size = file.write(make_html().encode(errors="replace"))
            _require_free(path)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OperationalError(
            f"cannot write {path}: {error.strerror}",
            hint="name a file in a folder that exists and that you may write to",
        ) from None
    return size


def _require_free(path: Path) -> None:
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(SIGNATURE)) == SIGNATURE:
                return
    if path.exists():
        raise OperationalError(
            f"{path} exists, and is not a dmxlite report",
            hint="choose another name, or remove it first",
        )
