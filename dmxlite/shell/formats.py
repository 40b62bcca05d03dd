"""Writing results as a table, CSV, JSON, JSON Lines or Markdown."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import accumulate

import pyarrow as pa

from dmxlite.common.display.cells import CellReader, ColumnCells, ScalarCells
from dmxlite.common.display.layout import (
    ASCII_RULES,
    BOX_RULES,
    RuledLines,
    TextGrid,
    fitted_grids,
    record_lines,
)
from dmxlite.common.display.text import cropped, encodable, visible
from dmxlite.common.formula_guard import FormulaGuard
from dmxlite.common.text_formats import csv_header, csv_lines, json_objects
from dmxlite.shell.settings import ShellSettings
from dmxlite.shell.terminal import Terminal

PAGE_ROWS = 10_000
# What a screen gets of a result. A pipe or a file gets all of it.
SCREEN_ROWS = 100
SCREEN_LINES = 200
SCREEN_NESTED_ROWS = 20
SCREEN_CELL_WIDTH = 400
PAGER_ROWS = 10_000
# An underscore inside a word is no emphasis. The last two would start a link with no brackets.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=(?i:www))\.")


class PagedRows:
    """A result's rows in pages of a fixed size, counted as they pass. They can be read once."""

    def __init__(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], script: str = ""
    ) -> None:
        self.schema = schema
        self.script = script  # The same rows, if they are statements.
        self.count = 0
        self._batches = self._counted(batches)

    def pages(self, size: int = PAGE_ROWS) -> Iterator[pa.Table]:
        """Yield at least one page, even if it is empty. The engine's batch size does not show."""
        waiting: list[pa.RecordBatch] = []
        for batch in self._batches:
            waiting.append(batch)
            while sum(part.num_rows for part in waiting) >= size:
                rows = pa.Table.from_batches(waiting, self.schema)
                yield rows.slice(0, size)
                waiting = rows.slice(size).to_batches()
        if self.count % size or not self.count:
            yield pa.Table.from_batches(waiting, self.schema)

    def skip_rest(self) -> None:
        """Read the remaining rows only to count them."""
        for _ in self._batches:
            pass

    def _counted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self.count += batch.num_rows
            yield batch


class Format(ABC):
    """A way to write results. One instance writes all the results of one run."""

    script = ""  # The last result, if it was statements and was written as a script.

    def __init__(self, terminal: Terminal, settings: ShellSettings) -> None:
        self.terminal = terminal
        self._settings = settings
        self._gap = ""

    @abstractmethod
    def write(self, rows: PagedRows) -> int:
        """Write one result, and return how many of its rows were shown."""

    def page(self) -> None:  # noqa: B027
        """Show what was kept for the pager.

        This comes after the statement is timed, so that the user's reading does not count.
        """

    def finish(self) -> None:  # noqa: B027
        """End the output of a run, whether or not the run failed."""

    def _next_gap(self) -> str:
        """Return an empty line, except before the first result."""
        gap, self._gap = self._gap, "\n"
        return gap


class TableFormat(Format):
    """Aligned text. A screen gets the first rows, fitted to its width; a pipe gets them all."""

    _for_pager = ""

    def write(self, rows: PagedRows) -> int:
        self.script = rows.script
        if self.script:
            self.terminal.write(self._next_gap() + visible(self.script, keep="\n"))
            rows.skip_rest()
            return rows.count
        if self.terminal.rows_on_screen and self._settings.pager:
            return self._keep_for_pager(next(rows.pages(PAGER_ROWS)))
        if self.terminal.rows_on_screen:
            return self._write_head(next(rows.pages(SCREEN_ROWS)))
        earlier = None
        for page in rows.pages():
            grid = TextGrid(CellReader(self._escape).columns(page), ASCII_RULES)
            if earlier:
                grid.widen_to(earlier)
            else:
                self.terminal.write(self._next_gap() + _text([*grid.header(), grid.rule()]))
            self.terminal.write(_text(grid.body().lines))
            earlier = grid
        return rows.count

    def page(self) -> None:
        text, self._for_pager = self._for_pager, ""
        self.terminal.page(text)

    @property
    def _rules(self) -> RuledLines:
        return BOX_RULES if self.terminal.encoding == "utf-8" else ASCII_RULES

    def _keep_for_pager(self, head: pa.Table) -> int:
        columns = CellReader(self._escape).columns(head)
        caption, grids = fitted_grids(columns, head.num_rows, self._rules, self.terminal.width)
        if self._is_listed(head, len(grids) > 1):
            parts = self._records(columns, head.num_rows)
        else:
            parts = (["", *caption, *grid.lines()] for grid in grids)
        self._for_pager = "".join(map(_text, parts))
        return int(head.num_rows)

    def _is_listed(self, head: pa.Table, suits: bool) -> bool:
        chosen = self._settings.vertical
        return head.num_rows > 0 and (suits if chosen is None else chosen)

    def _records(self, columns: list[ColumnCells], count: int) -> Iterator[list[str]]:
        return (
            record_lines(columns, row, self._rules, self.terminal.width) for row in range(count)
        )

    def _write_records(self, columns: list[ColumnCells], count: int) -> int:
        shown = lines = 0
        for title, *body in self._records(columns, count):
            self.terminal.write(_text(["", title]), "bold")
            self.terminal.write(_text(body))
            shown, lines = shown + 1, lines + len(body)
            if lines >= SCREEN_LINES:
                break
        return shown

    def _write_head(self, head: pa.Table) -> int:
        columns = CellReader(self._shorten, SCREEN_NESTED_ROWS).columns(head)
        caption, grids = fitted_grids(columns, head.num_rows, self._rules, self.terminal.width)
        if self._is_listed(head, head.num_rows < len(grids)):  # Whichever makes fewer parts.
            return self._write_records(columns, head.num_rows)
        bodies = [grid.body() for grid in grids]
        heights = [sum(row) for row in zip(*(body.heights for body in bodies), strict=True)]
        # The row that crosses the limit is still shown whole.
        shown = sum(start < SCREEN_LINES for start in [0, *accumulate(heights)][:-1])
        for grid, body in zip(grids, bodies, strict=True):
            self.terminal.write(_text(["", *caption]))
            self.terminal.write(_text(grid.header()), "bold")
            self.terminal.write(_text([grid.rule(), *body.lines[: sum(body.heights[:shown])]]))
        return shown

    def _escape(self, text: str) -> str:
        return encodable(visible(text), self.terminal.encoding)

    def _shorten(self, text: str) -> str:
        return cropped(self._escape(text[: 2 * SCREEN_CELL_WIDTH]), SCREEN_CELL_WIDTH)


class CsvFormat(Format):
    """CSV, with a guard on text that a spreadsheet would run, unless `--raw` was given."""

    def write(self, rows: PagedRows) -> int:
        guard = FormulaGuard(self._settings.raw)
        header = csv_header(guard.names(rows.schema.names))
        for number, page in enumerate(rows.pages()):
            start = "" if number else self._next_gap() + header
            self.terminal.write_data(start + csv_lines(guard.rows(page)))
        if notice := guard.notice("--raw"):
            self.terminal.notice(f"notice: {notice}")
        return rows.count


class JsonLinesFormat(Format):
    """A JSON object for each row, one to a line."""

    def write(self, rows: PagedRows) -> int:
        for page in rows.pages():
            if page.num_rows:
                self.terminal.write_data(json_objects(page, "\n") + "\n")
        return rows.count


class JsonFormat(Format):
    """An array of objects for each result.

    It holds everything back until the end, so that even a failed run writes one valid document.
    """

    def __init__(self, terminal: Terminal, settings: ShellSettings) -> None:
        super().__init__(terminal, settings)
        self._arrays: list[str] = []

    def write(self, rows: PagedRows) -> int:
        objects = ",\n  ".join(json_objects(page, ",\n  ") for page in rows.pages())
        self._arrays.append(f"[\n  {objects}\n]" if objects else "[]")
        return rows.count

    def finish(self) -> None:
        arrays = ", ".join(self._arrays)
        self.terminal.write_data(f"{arrays}\n" if len(self._arrays) == 1 else f"[{arrays}]\n")


class MarkdownFormat(Format):
    """A Markdown table for each result."""

    def write(self, rows: PagedRows) -> int:
        for number, page in enumerate(rows.pages()):
            columns = list(_flattened(CellReader(_markdown).columns(page)))
            header = [
                [column.name for column in columns],
                ["--:" if column.numeric else "---" for column in columns],
            ]
            body = zip(*(column.cells for column in columns), strict=True)
            lines = [f"| {' | '.join(cells)} |" for cells in (body if number else [*header, *body])]
            self.terminal.write_data(("" if number else self._next_gap()) + _text(lines))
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


def _flattened(columns: Iterable[ColumnCells]) -> Iterator[ScalarCells]:
    """Turn each nested column into one named `outer.inner`, with a line for each nested row."""
    for column in columns:
        if isinstance(column, ScalarCells):
            yield column
            continue
        for inner in _flattened(column.columns):
            cells = ["<br>".join(inner.cells[span.start : span.stop]) for span in column.spans]
            yield ScalarCells(f"{column.name}.{inner.name}", cells, inner.numeric)
