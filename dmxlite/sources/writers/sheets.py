"""Writing rows to the first sheet of an Excel workbook, and leaving the rest of it as it is."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, count
from pathlib import Path
from typing import BinaryIO
from xml.dom.minidom import Element
from zipfile import ZipFile, is_zipfile

import pyarrow as pa

from dmxlite.common.text_formats import joined
from dmxlite.errors import DataError, NotSupportedError, OperationalError, bracket
from dmxlite.limits import MOST_SHEET_COLUMNS, MOST_SHEET_ROWS, MOST_WORKBOOK_BYTES
from dmxlite.runtime.imports import needing
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.batches import set_aside
from dmxlite.sources.files.footers import Footer, footer_of, says_total
from dmxlite.sources.files.sheet_surveys import DAMAGE_ERRORS
from dmxlite.sources.values.cells import Cells
from dmxlite.sources.values.notation import Notation
from dmxlite.sources.writers.targets import (
    FileCopy,
    appended_order,
    ends_in_totals,
    has_columns,
    require_flat,
)

with needing("excel", "writing a workbook"):
    import openpyxl
    from openpyxl.utils import get_column_letter
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet.cell_range import CellRange

    from dmxlite.sources.writers.sheet_xml import (
        OTHER_FORMAT,
        OldCell,
        OldSheet,
        attribute,
        cell_endings,
        element_pattern,
        utf8_of,
    )
    from dmxlite.sources.writers.workbooks import WorkbookParts, elements

_NEW_TITLE = "Sheet1"
_OWN_WORKBOOK = "copy to a workbook of its own, and link this one to it"
# How a workbook with a password begins, and so does one in the .xls format.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# What a sheet may refer to and still make sense with other rows in it.
_KEPT_WITH_NEW_ROWS = {"table", "drawing", "printerSettings"}
_CELLS_PER_BATCH, _FEWEST_BATCH_ROWS = 1 << 16, 1 << 10
_MOST_BYTES_PER_CELL = 120
_MOST_BYTES_PER_TEXT_BYTE = 7
_DIMENSION, _FILTER, _MERGED, _ALL_MERGED = map(
    element_pattern, (b"dimension", b"autoFilter", b"mergeCell", b"mergeCells")
)


def write_workbook(stream: BinaryIO, copy: FileCopy) -> None:
    """Write the rows to a workbook's first sheet, replacing its rows or adding to them."""
    require_flat(copy.schema, "a workbook")
    if len(copy.schema) > MOST_SHEET_COLUMNS:
        raise DataError(f"a sheet holds at most {MOST_SHEET_COLUMNS:,} columns", hint=OTHER_FORMAT)
    with _reading(copy.path):
        sheet = _SheetWriter(_starting_workbook(copy), copy)
    # Counting is far quicker than writing, so too many rows are refused before any is written.
    batches = set_aside(sheet.batches_that_fit())
    with _reading(copy.path):
        sheet.save(stream, batches)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE_ERRORS as error:
        raise OperationalError(
            f"cannot read {path} as a workbook: {error}",
            hint="save it as .xlsx without a password, or remove it",
        ) from None


def _starting_workbook(copy: FileCopy) -> WorkbookParts:
    """Return the workbook that is there, or an empty one if nothing of it is to be kept."""
    title = _NEW_TITLE
    # It is read whole, since Windows cannot replace a file that is open.
    old = copy.path.read_bytes() if copy.has_content else b""
    if copy.appends or old.startswith(_COMPOUND_FILE) or is_zipfile(io.BytesIO(old)):
        book = WorkbookParts(ZipFile(io.BytesIO(old)))
        if copy.appends or len(book.tabs) > 1:
            _require_editable(book, copy.path)
            return book
        title = book.tabs[0].title
    empty, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    empty.create_sheet(title)
    empty.save(file)
    return WorkbookParts(ZipFile(file))


def _require_editable(book: WorkbookParts, path: Path) -> None:
    if book.is_too_large:
        raise DataError(
            f"{path} unpacks to more than {MOST_WORKBOOK_BYTES:,} bytes", hint=OTHER_FORMAT
        )
    if tab := next(filter(book.has_formulas, book.tabs), None):
        raise NotSupportedError(
            f"writing to {path} would leave the formula results in its sheet "
            f"{bracket(tab.title)} out of date",
            hint=_OWN_WORKBOOK,
        )


class _SheetWriter:
    """Finds where the rows go in the first sheet, and writes the workbook with them there."""

    def __init__(self, book: WorkbookParts, copy: FileCopy) -> None:
        self._book, self._copy = book, copy
        self._tab = [tab for tab in book.tabs if tab.link.kind == "worksheet"][0]  # noqa: RUF015
        self._label = f"sheet {bracket(self._tab.title)} of {copy.path}"
        self._old = OldSheet(book.read(self._tab.link.part))
        self._tables = [book.edited(part) for part in book.linked(self._tab.link.part, "table")]
        # Excel's table, a range with a name and a style, if the sheet has one with these columns.
        self._table = next(
            (table for table in self._tables if has_columns(copy.schema, _names(table))), None
        )
        # The header and the rows that stay. New rows go directly below.
        self._filled = CellRange(min_col=1, min_row=1, max_col=len(copy.schema), max_row=1)
        self._order = list(range(len(copy.schema)))
        # A blank sheet gets a header, as an empty file does.
        self._has_header = copy.appends and bool(self._tables or self._header()[1])
        if self._has_header:
            self._find_data()
        elif not copy.appends and len(book.tabs) > 1:
            self._clear()
        self._columns = range(self._filled.min_col, self._filled.max_col + 1)
        self._is_date = [pa.types.is_timestamp(copy.schema.types[column]) for column in self._order]

    def batches_that_fit(self) -> Iterator[pa.RecordBatch]:
        """Yield the batches in the sheet's column order, and fail if they pass its last row."""
        last_row = self._filled.max_row
        for batch in self._copy.batches:
            last_row += len(batch)
            if last_row > MOST_SHEET_ROWS:
                raise DataError(
                    f"a sheet holds at most {MOST_SHEET_ROWS:,} rows", hint=OTHER_FORMAT
                )
            step = max(_FEWEST_BATCH_ROWS, _CELLS_PER_BATCH // len(self._order))
            for start in range(0, len(batch), step):
                yield batch.select(self._order).slice(start, step)

    def save(self, stream: BinaryIO, batches: Sequence[pa.RecordBatch]) -> None:
        row_count = sum(map(len, batches))
        whole = CellRange(self._filled.coord)
        whole.expand(down=row_count)
        self._stretch_ranges(whole)
        most_bytes = (
            sum(len(row[0]) for row in self._old.rows.values())
            + _MOST_BYTES_PER_CELL * (row_count + 1) * len(self._columns)
            + _MOST_BYTES_PER_TEXT_BYTE * sum(batch.nbytes for batch in batches)
        )
        pieces = self._sheet_xml(batches, self._column_styles())
        self._book.save(stream, self._tab.link.part, pieces, most_bytes)

    def _cells(self, row: int) -> dict[int, OldCell]:
        return self._old.cells(row, self._book.shared_strings)

    def _header(self) -> tuple[CellRange, list[str]]:
        """Return the place and the texts of the first row that holds anything, from its first value
        to its last.
        """
        for row in self._old.rows:
            if texts := {
                column: cell.text for column, cell in self._cells(row).items() if cell.text
            }:
                place = CellRange(None, min(texts), row, max(texts), row)
                return place, [
                    texts.get(column, "") for column in range(min(texts), max(texts) + 1)
                ]
        return self._filled, []

    def _find_data(self) -> None:
        """Find the header and the rows below which to append."""
        if self._table is None:
            filled, names = self._header()
            bottom = max(self._old.rows, default=0)
        elif _has_only_a_header_and_data(self._table):
            filled, names = CellRange(self._table.getAttribute("ref")), _names(self._table)
            # Rows that touch the table's last belong to it, but a note further down does not.
            bottom = next(row for row in count(filled.max_row) if not self._holds(row + 1, filled))
        else:
            raise NotSupportedError(
                f"cannot append to the table in {self._label}: it has a totals row or no header",
                hint="change that in Excel, under Table Design",
            )
        self._order = appended_order(self._copy.schema, names, self._copy.path)
        rows = (row for row in reversed(self._old.rows) if filled.min_row <= row <= bottom)
        filled.max_row = next((row for row in rows if self._holds(row, filled)), filled.min_row)
        self._filled = filled
        if self._ends_in_totals():
            raise ends_in_totals(self._label)

    def _ends_in_totals(self) -> bool:
        """Whether the last row holds totals, as the reader of sheets would judge it."""
        filled = self._filled

        def texts(row: int) -> list[str | None]:
            found = {column: cell.text for column, cell in self._cells(row).items()}
            return [
                found.get(column) or None for column in range(filled.min_col, filled.max_col + 1)
            ]

        if not says_total(next(filter(None, texts(filled.max_row)), "")):
            return False
        columns = zip(*map(texts, range(filled.min_row + 1, filled.max_row + 1)), strict=True)
        cells = (Cells([pa.array(column, pa.string())], Notation()) for column in columns)
        return footer_of(cells) is Footer.TOTALS

    def _holds(self, row: int, place: CellRange) -> bool:
        """Whether a row has a value in the columns of this range."""
        cells = self._cells(row).items()
        return any(cell.text and place.min_col <= column <= place.max_col for column, cell in cells)

    def _clear(self) -> None:
        """Empty the first of several sheets, if it is plainly the one that is meant."""
        schema = self._copy.schema
        if self._tab.title != _NEW_TITLE and not has_columns(schema, self._header()[1]):
            raise OperationalError(
                f"{self._copy.path} has several sheets, and it is not clear that the first, "
                f"{bracket(self._tab.title)}, is the one to replace",
                hint=f"put first a sheet that has the query's columns or the name {_NEW_TITLE}",
            )
        kinds = {link.kind for link in self._book.links(self._tab.link.part).values()}
        if kinds - _KEPT_WITH_NEW_ROWS or not all(map(self._suits_new_rows, self._tables)):
            raise NotSupportedError(
                f"{self._label} has comments, links or tables that belong to its present cells",
                hint=f"remove them, or {_OWN_WORKBOOK}",
            )
        self._old.rows.clear()
        self._old.tail = _ALL_MERGED.sub(b"", self._old.tail)
        self._book.forget_strings(self._tab)
        self._copy.monitor.notice(
            f"sheet {bracket(self._tab.title)} was replaced, and the other sheets were kept",
            loss=None,
        )

    def _suits_new_rows(self, table: Element) -> bool:
        return (
            _names(table) == self._copy.schema.names
            and table.getAttribute("ref").startswith("A1:")
            and _has_only_a_header_and_data(table)
        )

    def _stretch_ranges(self, whole: CellRange) -> None:
        """Make the sheet's extent, its filter and its table take in the new rows."""
        old, appends = self._old, self._copy.appends
        for merged in (CellRange(attribute(match, b"ref")) for match in _MERGED.finditer(old.tail)):
            if merged.max_row > self._filled.max_row and not merged.isdisjoint(whole):
                raise self._in_the_way(merged.coord)

        def stretched(reference: str) -> str:
            place = whole.union(CellRange(reference)) if appends else CellRange(whole.coord)
            place.max_row = max(place.max_row, place.min_row + 1)  # A table needs a row of data.
            return str(place.coord)

        def with_new_range(element: re.Match[bytes]) -> bytes:
            reference = attribute(element, b"ref")
            if element.re is _FILTER and CellRange(reference).isdisjoint(whole):
                return element[0]
            return element[0].replace(reference.encode(), stretched(reference).encode(), 1)

        old.head = _DIMENSION.sub(with_new_range, old.head)
        old.tail = _FILTER.sub(with_new_range, old.tail)
        if self._table is not None:
            for element in (self._table, *elements(self._table, "autoFilter")):
                element.setAttribute("ref", stretched(element.getAttribute("ref")))

    def _in_the_way(self, address: str) -> DataError:
        return DataError(
            f"cannot append to {self._label}: the new rows would cover {address}",
            hint="move what is there from below the table",
        )

    def _column_styles(self) -> list[int]:
        """Choose each column's style.

        New cells look like those of the last row, unless that is the header.
        """
        has_data = self._filled.max_row > self._filled.min_row
        above = self._cells(self._filled.max_row) if has_data else {}
        styles = []
        for column, is_date in zip(self._columns, self._is_date, strict=True):
            if self._suits(above.get(column), is_date):
                styles.append(above[column].style)
            else:
                styles.append(self._book.plain_date_style if is_date else 0)
        return styles

    def _suits(self, cell: OldCell | None, is_date: bool) -> bool:
        """Whether this cell's style would keep a number a number, and a date a date."""
        return cell is not None and (cell.style in self._book.date_styles) == is_date

    def _sheet_xml(self, batches: Sequence[pa.RecordBatch], styles: list[int]) -> Iterator[bytes]:
        old, names = self._old, self._copy.schema.names
        yield old.head
        last_row = self._filled.max_row
        if self._has_header:
            yield b"".join(old.row_xml(row) for row in old.rows if row <= last_row)
        else:
            header = pa.record_batch([pa.array([name]) for name in names], names)
            yield from self._rows_xml(header, 1, [0] * len(names))
        *firsts, end = accumulate(map(len, batches), initial=last_row + 1)
        # The next batches are spelt while one is compressed.
        spelt = ordered_map(
            lambda part: list(self._rows_xml(*part, styles)), zip(batches, firsts, strict=True)
        )
        for pieces in self._copy.monitor.tracked("writing the sheet", spelt, len(batches)):
            yield from pieces
        yield b"".join(old.row_xml(row) for row in old.rows if row >= end)
        yield old.tail

    def _rows_xml(self, batch: pa.RecordBatch, first: int, styles: list[int]) -> Iterator[bytes]:
        rows = range(first, first + len(batch))
        endings = list(cell_endings(batch, self._book.counts_from_1904))
        numbers = pa.array(rows, pa.int64()).cast(pa.large_string())
        cells = (
            joined([f'<c r="{get_column_letter(column)}', numbers, _styled(style), ending])
            for column, style, ending in zip(self._columns, styles, endings, strict=True)
        )
        xml = joined(['<row r="', numbers, '">', *(cell.fill_null("") for cell in cells), "</row>"])
        done = 0
        for position in (row - first for row in rows if row in self._old.rows):
            yield self._old.spelt(utf8_of(xml[done:position]))
            values = [ending[position].as_py() for ending in endings]
            yield self._filled_in(first + position, values, styles)
            done = position + 1
        yield self._old.spelt(utf8_of(xml[done:]))

    def _filled_in(self, row: int, endings: list[str | None], styles: list[int]) -> bytes:
        """Write values into a row that the sheet already has.

        It keeps its formatting, and its cells beside the table.
        """
        old = self._cells(row)
        cells = {column: cell.xml for column, cell in old.items()}
        for column, ending, style, is_date in zip(
            self._columns, endings, styles, self._is_date, strict=True
        ):
            address = f"{get_column_letter(column)}{row}"
            if column in old and old[column].text:
                raise self._in_the_way(address)
            if ending is not None:
                own = old[column].style if self._suits(old.get(column), is_date) else style
                cells[column] = self._old.spelt(f'<c r="{address}{_styled(own)}{ending}'.encode())
        return self._old.row_holding(row, b"".join(cells[column] for column in sorted(cells)))


def _styled(style: int) -> str:
    """Return what lies between a cell's address and its ending."""
    return f'" s="{style}"' if style else '"'


def _names(table: Element) -> list[str]:
    columns = elements(table, "tableColumn")
    return [unescape(column.getAttribute("name")).strip() for column in columns]


def _has_only_a_header_and_data(table: Element) -> bool:
    has_totals = table.getAttribute("totalsRowCount") not in ("", "0")
    return table.getAttribute("headerRowCount") != "0" and not has_totals
