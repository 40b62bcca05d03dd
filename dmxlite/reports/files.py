"""Write a report's file completely or not at all, and never over anything but a report."""

from collections.abc import Callable
from pathlib import Path

from dmxlite.errors import OperationalError
from dmxlite.runtime.files import failing_to, replacing
from dmxlite.runtime.monitor import Monitor

SIGNATURE = "<!DOCTYPE html>\n<!-- A dmxlite report. SystemWriteReport may replace this file. -->\n"


def write_report(path: Path, make_html: Callable[[], str], monitor: Monitor) -> int:
    """Make the page and write it. Returns its size in bytes.

    The path is checked first, so that a bad one fails before the work of making the page.
    """
    with failing_to(f"write {path}"), replacing(path, monitor) as file:
        _require_free(path)
        size = file.write(make_html().encode(errors="replace"))
        _require_free(path)
    return size


def _require_free(path: Path) -> None:
    """Raise unless the path is unused, or holds an earlier report."""
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(SIGNATURE)) == SIGNATURE:
                return
    if path.exists():
        raise OperationalError(
            f"{path} exists, and is not a dmxlite report",
            hint="choose another name, or remove it first",
        )
