"""The first rows of a result, as Python prints them."""

from shutil import get_terminal_size

import pyarrow as pa

from dmxlite.common.display.cells import CellReader
from dmxlite.common.display.layout import ASCII_RULES, fitted_grids
from dmxlite.common.display.text import cropped, visible
from dmxlite.errors import counted

HEAD_ROWS = 20
NESTED_ROWS = 5
_CELL_WIDTH = 100


def head_of(rows: pa.Table) -> tuple[pa.Table, str]:
    """Return the rows to show, and a line that counts them."""
    shown = rows.slice(0, HEAD_ROWS)
    return shown, "first " * (len(rows) > HEAD_ROWS) + counted(len(shown), "row")


def preview(rows: pa.Table) -> str:
    """Return the first rows as a table that fits the terminal."""
    shown, summary = head_of(rows)
    columns = CellReader(_shortened, NESTED_ROWS).columns(shown)
    caption, grids = fitted_grids(columns, len(shown), ASCII_RULES, get_terminal_size().columns)
    parts = ("\n".join(line.rstrip() for line in grid.lines()) for grid in grids)
    return "\n".join([*caption, "\n\n".join(parts), summary])


def _shortened(text: str) -> str:
    return cropped(visible(text[: 2 * _CELL_WIDTH]), _CELL_WIDTH)
