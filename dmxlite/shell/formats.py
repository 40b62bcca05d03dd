"""The output formats. One instance writes the results of one run."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import accumulate

import pyarrow as pa

from dmxlite.shell.cells import CellReader, Column, Scalar
from dmxlite.shell.layout import ASCII_RULES, BOX_RULES, Grid, panels
from dmxlite.shell.rows import Rows
from dmxlite.shell.serializing import csv_header, csv_lines, json_objects
from dmxlite.shell.terminal import Terminal
from dmxlite.shell.text import cropped, encodable, visible

# What a screen gets of a result. A pipe or a file gets all of it.
SCREEN_ROWS = 100
SCREEN_LINES = 200
SCREEN_NESTED_ROWS = 20
SCREEN_CELL_WIDTH = 400

# An underscore inside a word is no emphasis. The last two would start a link with no brackets.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=(?i:www))\.")


class Format(ABC):
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._gap = ""

    @abstractmethod
    def write(self, rows: Rows) -> int:
        """Write one result, and return how many of its rows were shown."""

    def finish(self) -> None:  # noqa: B027
        """The run is over, whether or not it failed."""

    def _next_gap(self) -> str:
        """An empty line, except before the first result."""
        gap, self._gap = self._gap, "\n"
        return gap


class TableFormat(Format):
    def write(self, rows: Rows) -> int:
        if self._terminal.rows_on_screen:
            return self._write_head(next(rows.pages(SCREEN_ROWS)))
        earlier = None
        for page in rows.pages():
            grid = Grid(CellReader(self._escape).columns(page), ASCII_RULES)
            if earlier:
                grid.widen_to(earlier)
            else:
                self._terminal.write(self._next_gap() + _text([*grid.header(), grid.rule()]))
            self._terminal.write(_text(grid.body().lines))
            earlier = grid
        return rows.count

    def _write_head(self, head: pa.Table) -> int:
        reader = CellReader(self._shorten, SCREEN_NESTED_ROWS)
        rules = BOX_RULES if self._terminal.encoding == "utf-8" else ASCII_RULES
        grids = panels(reader.columns(head), head.num_rows, rules, self._terminal.width)
        bodies = [grid.body() for grid in grids]
        heights = [sum(row) for row in zip(*(body.heights for body in bodies), strict=True)]
        # The row that crosses the limit is still shown whole.
        shown = sum(start < SCREEN_LINES for start in [0, *accumulate(heights)][:-1])
        for grid, body in zip(grids, bodies, strict=True):
            self._terminal.write(_text(["", *grid.header()]), "bold")
            self._terminal.write(_text([grid.rule(), *body.lines[: sum(body.heights[:shown])]]))
        return shown

    def _escape(self, text: str) -> str:
        return encodable(visible(text), self._terminal.encoding)

    def _shorten(self, text: str) -> str:
        return cropped(self._escape(text[: 2 * SCREEN_CELL_WIDTH]), SCREEN_CELL_WIDTH)


class CsvFormat(Format):
    def write(self, rows: Rows) -> int:
        for number, page in enumerate(rows.pages()):
            header = "" if number else self._next_gap() + csv_header(rows.schema.names)
            self._terminal.write_data(header + csv_lines(page))
        return rows.count


class JsonLinesFormat(Format):
    def write(self, rows: Rows) -> int:
        for page in rows.pages():
            if page.num_rows:
                self._terminal.write_data(json_objects(page, "\n") + "\n")
        return rows.count


class JsonFormat(Format):
    """Holds everything back until the end, so that even a failed run writes one valid document."""

    def __init__(self, terminal: Terminal) -> None:
        super().__init__(terminal)
        self._arrays: list[str] = []

    def write(self, rows: Rows) -> int:
        objects = ",\n  ".join(json_objects(page, ",\n  ") for page in rows.pages())
        self._arrays.append(f"[\n  {objects}\n]" if objects else "[]")
        return rows.count

    def finish(self) -> None:
        arrays = ", ".join(self._arrays)
        self._terminal.write_data(f"{arrays}\n" if len(self._arrays) == 1 else f"[{arrays}]\n")


class MarkdownFormat(Format):
    def write(self, rows: Rows) -> int:
        for number, page in enumerate(rows.pages()):
            columns = list(_flattened(CellReader(_markdown).columns(page)))
            header = [
                [column.name for column in columns],
                ["--:" if column.numeric else "---" for column in columns],
            ]
            body = zip(*(column.cells for column in columns), strict=True)
            lines = [f"| {' | '.join(cells)} |" for cells in (body if number else [*header, *body])]
            self._terminal.write_data(("" if number else self._next_gap()) + _text(lines))
        return rows.count


FORMATS: dict[str, type[Format]] = {
    "table": TableFormat,
    "csv": CsvFormat,
    "json": JsonFormat,
    "jsonl": JsonLinesFormat,
    "markdown": MarkdownFormat,
}


def _text(lines: Iterable[str]) -> str:
    return "".join([f"{line.rstrip()}\n" for line in lines])


def _markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", visible(text))


def _flattened(columns: Iterable[Column]) -> Iterator[Scalar]:
    """A column `outer.inner` for each nested one, with a line in the cell for each nested row."""
    for column in columns:
        if isinstance(column, Scalar):
            yield column
            continue
        for inner in _flattened(column.columns):
            cells = ["<br>".join(inner.cells[span.start : span.stop]) for span in column.spans]
            yield Scalar(f"{column.name}.{inner.name}", cells, inner.numeric)
