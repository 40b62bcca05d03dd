"""Reads a workbook's sheets.

Cells are spelt as text, so that they are read as those of a CSV file.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import spell
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import BindError, DataError, OperationalError, bracket, did_you_mean
from dmxlite.limits import MOST_EMPTY_SHEET_CELLS, MOST_INFLATION
from dmxlite.runtime.files import failing_to
from dmxlite.runtime.imports import needing
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.files.decoding import composed
from dmxlite.sources.files.footers import Footer, footer_of, says_total
from dmxlite.sources.files.grids import Grid, GridTable, empty_rows
from dmxlite.sources.files.headings import SAMPLE_LINES, find_heading
from dmxlite.sources.files.layout import ROW_COUNT_LINE
from dmxlite.sources.files.sheet_surveys import (
    DAMAGE_ERRORS,
    Ranges,
    Survey,
    survey_excel,
    survey_ods,
)
from dmxlite.sources.rows import SourceTable
from dmxlite.sources.values.arrays import is_too_sparse
from dmxlite.sources.values.cells import Cells
from dmxlite.sources.values.notation import Notation, shown_decimal

with needing("excel", "reading a workbook"):
    import python_calamine as calamine

# A name alone in its row may be a case, so a note has a label, or else five words or more.
_NOTE = re.compile(rf"(?i:sources?|notes?) ?:|\*|(\S+\s+){{4}}\S|{ROW_COUNT_LINE.pattern}")


def sheet_table(path: Path, name: str, options: SourceOptions) -> SourceTable:
    """Open the sheet of this name. The file's own name stands for its only sheet."""
    with _opened(path) as book:
        sheets = book.sheet_names
        sheet = next((each for each in sheets if each.lower() == name.lower()), None)
        if sheet is None and name.lower() != path.stem.lower():
            hint = did_you_mean(name, sheets)
            raise BindError(f"{path.name} has no sheet {bracket(name)}", hint=hint)
        sheet = sheet or book.only_sheet()
    label = f"sheet {bracket(sheet)} of {path.name}"
    return GridTable(label, partial(_Sheet, path, sheet, label, options))


class _Workbook:
    """An open workbook, whose sheets are surveyed before they are loaded."""

    def __init__(self, path: Path, closing: ExitStack) -> None:
        self._path = path
        self._archive = closing.enter_context(ZipFile(path)) if is_zipfile(path) else None
        self._surveys: dict[str, Survey] = {}
        size = sum(part.file_size for part in self._archive.infolist()) if self._archive else 0
        if size > MOST_INFLATION * max(path.stat().st_size, 2**20):
            raise DataError(
                f"{path.name} unpacks to {size:,} bytes, over {MOST_INFLATION} times its size",
                hint="it is damaged, or holds huge cells; save its table as CSV",
            )
        if self._archive and "content.xml" in self._archive.namelist():
            self._surveys = survey_ods(self._archive)
            for name in self._surveys:  # calamine loads every sheet of such a file as it opens it.
                self._require_compact(name)
        self._book = closing.enter_context(calamine.CalamineWorkbook.from_path(path))
        self.sheet_names = self._book.sheet_names

    def survey(self, name: str) -> Survey:
        """Survey a sheet, once.

        An .xls file needs none: its sheets are small, and its formulas all have results.
        """
        if name not in self._surveys and self._is_excel_archive():
            assert self._archive
            self._surveys[name] = survey_excel(self._archive, self.sheet_names.index(name))
        return self._surveys.get(name, Survey())

    def sheet(self, name: str) -> calamine.CalamineSheet:
        self._require_compact(name)
        return self._book.get_sheet_by_name(
            name, load_merged_cells=self.survey(name).merged is None
        )

    def only_sheet(self) -> str:
        """Return the name of the one visible sheet that holds data, or raise an error."""
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in self._book.sheets_metadata if sheet.visible == visible]
        if len(names) > 1:
            names = list(filter(self._holds_anything, names)) or names[:1]
        if len(names) != 1:
            choices = (f"{self._path.stem}${name}" for name in names or self.sheet_names)
            raise BindError(
                f"{self._path.name} has {len(names)} sheets with data",
                hint=f"name one: {', '.join(map(bracket, choices))}",
            )
        return names[0]

    def _holds_anything(self, name: str) -> bool:
        return _is_sprawling(self.survey(name)) or bool(self.sheet(name).height)

    def _is_excel_archive(self) -> bool:
        parts = self._archive.namelist() if self._archive else []
        return any(part.lower().startswith("xl/workbook.") for part in parts)

    def _require_compact(self, name: str) -> None:
        if _is_sprawling(survey := self.survey(name)):
            cells = " and ".join(dict.fromkeys(map(str, (survey.lowest, survey.rightmost))))
            raise DataError(
                f"sheet {bracket(name)} of {self._path.name} reaches to {cells}, but only "
                f"{survey.filled:,} of those {survey.area:,} cells hold anything",
                hint="delete the stray cells that lie far from the table",
            )


def _is_sprawling(survey: Survey) -> bool:
    return is_too_sparse(survey.area, survey.filled, MOST_EMPTY_SHEET_CELLS)


@contextmanager
def _opened(path: Path) -> Iterator[_Workbook]:
    try:
        with failing_to(f"read {path}"), ExitStack() as closing:
            yield _Workbook(path, closing)
    except (calamine.CalamineError, *DAMAGE_ERRORS) as error:
        raise OperationalError(
            f"cannot read {path} as a workbook: {error}",
            hint="save it as .xlsx, without a password",
        ) from None


class _Sheet(Grid):
    """One reading of a sheet: the table in it, without its title, notes and totals."""

    def __init__(self, path: Path, name: str, label: str, options: SourceOptions) -> None:
        with _opened(path) as book:
            sheet, survey = book.sheet(name), book.survey(name)
        self._label = label
        rows, left = _filled_rows(sheet, options.skip_rows or 0)
        spelt = (
            (row, [_spelt(cell, ".").strip() for cell in cells]) for row, cells in rows.items()
        )
        sample = dict(islice(((row, cells) for row, cells in spelt if any(cells)), SAMPLE_LINES))
        if not sample:
            raise DataError(
                f"{label} is empty", hint="a table needs at least a row of column names"
            )
        # The table may begin to the right of its title.
        later = list(sample.values())[len(sample) // 2 :]
        margin = min(cells.index(next(filter(None, cells))) for cells in later)
        self.heading = heading = find_heading([row[margin:] for row in sample.values()], options)
        top = list(sample)[heading.title_rows]
        first = list(sample)[heading.rows_above - 1] + 1 if heading.has_names else top
        header = sample[top] if heading.has_names else [""] * sheet.width
        body = {row: cells for row, cells in rows.items() if row >= first}
        self.empty_rows = max(rows) + 1 - first - len(body)
        self._closing_notes = _remove_closing_notes(body)
        merged = sheet.merged_cell_ranges if survey.merged is None else survey.merged
        self._filled, self._unfilled = _fill_merged(body, merged, left)
        texts = (cell for cell in chain(*islice(body.values(), SAMPLE_LINES)) if type(cell) is str)
        self.notation = Notation(options, shown_decimal(texts))
        mark = self.notation.decimal or "."
        cells = list(chain.from_iterable(body.values()))
        columns = [_text(cells[first :: len(header)], mark) for first in range(len(header))]
        used = [n for n, name in enumerate(header) if name or columns[n].null_count < len(body)]
        self.names = [header[n] or f"Column{number}" for number, n in enumerate(used, 1)]
        self._cells = self._without_totals(pa.record_batch([columns[n] for n in used], self.names))
        positions = {left + column: position for position, column in enumerate(used)}
        unsaved = [cell for cell in reversed(survey.unsaved_formulas) if cell.row >= top]
        # By column. A formula among the names, or beside them, leaves the whole table in doubt.
        self._unsaved = {
            positions.get(cell.column) if cell.row >= first else None: cell for cell in unsaved
        }

    def _without_totals(self, table: pa.RecordBatch) -> list[Cells]:
        if (empty := empty_rows(table)) is not None:
            self.empty_rows += empty.true_count
            table = table.filter(pc.invert(empty))
        last_row = (column[-1].as_py() for column in table.columns if len(table))
        if says_total(next(filter(None, last_row), "")):
            self.footer = footer_of(Cells([column], self.notation) for column in table.columns)
            table = table[:-1] if self.footer is Footer.TOTALS else table
        return [Cells([column], self.notation) for column in table.columns]

    def cells(self, columns: Sequence[int]) -> list[Cells]:
        for cell in filter(None, map(self._unsaved.get, [None, *columns])):
            raise DataError(
                f"{self._label}, cell {cell}: its formula has no saved result",
                hint="open the workbook in a spreadsheet and save it, which works the formulas out",
            )
        return [self._cells[column] for column in columns]

    def report(self, monitor: Monitor, label: str) -> None:
        super().report(monitor, label)
        monitor.count(
            self.notation.options.skip_rows or 0, "row", f"at the top of {label} skipped", loss=None
        )
        monitor.count(self._closing_notes, "line", f"of notes under {label} skipped", loss=None)
        monitor.count(
            self._filled, "merged cell", f"of {label} filled with the text or date above", loss=None
        )
        monitor.count(
            self._unfilled,
            "merged cell",
            f"of {label} left missing under a number",
            loss=Loss.VALUE,
        )


def _filled_rows(sheet: calamine.CalamineSheet, skipped: int) -> tuple[dict[int, list[Any]], int]:
    """Return the rows that hold anything, by number from 0, and the column at which they begin."""
    if not sheet.start:
        return {}, 0
    # One stray cell can bring a million empty rows with it.
    all_rows: Iterable[list[Any]] = sheet.iter_rows(preserve_errors=True)
    rows = islice(enumerate(all_rows), skipped, None)
    empty = [""] * sheet.width
    return {row: cells for row, cells in rows if cells != empty}, sheet.start[1]


def _remove_closing_notes(body: dict[int, list[Any]]) -> int:
    """Remove the lone cells of text that an empty row sets apart from a table, and count them."""
    lone: dict[int, str] = {}
    for row in reversed(body):
        filled = [cell for cell in body[row] if cell != ""]
        if len(filled) > 1:
            break
        if not isinstance(filled[0], str):
            return 0
        lone[row] = filled[0].strip()
    else:
        return 0  # The table has one column.
    starts = [row for row, text in lone.items() if row - 1 not in body and _NOTE.match(text)]
    notes = [row for row in lone if starts and row >= starts[-1]]
    for row in notes:
        del body[row]
    return len(notes)


def _fill_merged(body: dict[int, list[Any]], merged: Ranges, left: int) -> tuple[int, int]:
    """Copy text and dates down their merged ranges. A number would then be counted many times.

    Gives how many cells were filled, and how many were left empty under numbers.
    """
    filled = unfilled = 0
    rows = list(body)
    for (top, column), (bottom, _) in merged:
        cells, position = body.get(top, []), column - left
        if not 0 <= position < len(cells) or (value := cells[position]) == "":
            continue
        below = rows[bisect(rows, top) : bisect(rows, bottom)]
        if type(value) in (int, float):
            unfilled += len(below)
            continue
        filled += len(below)
        for row in below:
            body[row][position] = value
    return filled, unfilled


def _text(cells: list[Any], mark: str) -> pa.Array:
    """Spell a column's cells as text. Numbers and plain text are spelt all at once."""
    kinds = set(map(type, cells))
    if float in kinds and len(kinds) > 1:
        is_number = [type(cell) is float for cell in cells]
        numbers = _text(list(compress(cells, is_number)), mark)
        others = _text(["" if type(cell) is float else cell for cell in cells], mark)
        return pc.replace_with_mask(others, pa.array(is_number), numbers)
    if kinds == {float}:
        numbers = np.array(cells)
        # Arrow and Python begin to use an exponent at different sizes.
        is_odd = (np.abs(numbers) < 1e-4) & (numbers != 0) | (np.abs(numbers) >= 1e9)
        odd = pa.array(map(spell, numbers[is_odd].tolist()), pa.string())
        text = pc.replace_with_mask(pa.array(numbers).cast(pa.string()), is_odd, odd)
        return text if mark == "." else pc.replace_substring(text, ".", mark)
    if kinds != {str} or not "".join(cells).isascii():
        cells = [_spelt(cell, mark) for cell in cells]
    text = pa.array(cells, pa.string())
    return pc.if_else(pc.equal(text, ""), None, text)


def _spelt(cell: Any, mark: str) -> str:
    if isinstance(cell, str):
        return composed(cell)
    if isinstance(cell, float):
        return spell(cell).replace(".", mark)
    return cell.value if isinstance(cell, calamine.CellError) else spell(cell)
