"""Reads CSV, TSV and other delimited text.

`layout` judges how the file is written. It is then cut between rows, so that threads can parse it a
piece at a time.
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.formula_guard import remove_guards, remove_name_guards
from dmxlite.errors import DataError, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.batches import empty_batch, is_spilled, one_batch, set_aside
from dmxlite.sources.files.decoding import TextFile, composed
from dmxlite.sources.files.footers import Footer, footer_of, says_total
from dmxlite.sources.files.grids import Grid, VerbatimText, empty_rows
from dmxlite.sources.files.layout import (
    ROW_COUNT_LINE,
    FileLayout,
    csv_rows,
    find_layout,
    is_ragged,
    single_spaced,
)
from dmxlite.sources.values.cells import Cells, Pieces

PIECE_CHARACTERS = 4 << 20
_FIRST_ACCENT_BYTE = "\u0300".encode()[0]
_FOOTER_BYTES = 1024
_LOOKED_BACK = 1 << 16
# Whatever came before it, this leaves no value open: it closes one, or is an ordinary character.
_SETTLING_QUOTE = re.compile(r'\w"(?!")')
_LONG_LINE_BYTES = 2**18
_QUOTING_HINT = (
    'put a value that holds a separator or a quote in "quotes", and double its own quotes'
)


class DelimitedGrid(Grid):
    """One reading of a delimited file, whose columns are parsed when they are first asked for.

    With `may_be_spaced`, spaces can be guessed to separate the values.
    """

    def __init__(self, path: Path, options: SourceOptions, may_be_spaced: bool = False) -> None:
        self._file = TextFile(path)
        self._layout = layout = find_layout(self._file, options, may_be_spaced)
        self.names = remove_name_guards(layout.names)
        self.notation = layout.notation
        self.heading = layout.heading
        self._closing_lines = 0
        self._cells: dict[int, Cells] = {}
        self._last_line = ""
        # Slow, so done at most once.
        self._check_rows = cache(partial(_check_rows, self._file, layout))

    def cells(self, columns: Sequence[int]) -> list[Cells]:
        if new := sorted(set(columns) - set(self._cells)):
            self._cells |= self._with_doubles(new) or self._as_text(new)
        return [self._cells[column] for column in columns]

    def report(self, monitor: Monitor, label: str) -> None:
        super().report(monitor, label)
        monitor.count(
            self.notation.options.skip_rows or 0,
            "line",
            f"at the top of {label} skipped",
            loss=None,
        )
        monitor.count(
            self._layout.comment_lines, "comment line", f"at the top of {label} skipped", loss=None
        )
        monitor.count(self._closing_lines, "line", f"of notes under {label} skipped", loss=None)

    def _with_doubles(self, columns: list[int]) -> dict[int, Cells] | None:
        """Parse the columns that begin like 0.25 straight to doubles, which saves making their
        text.

        Return None if there are none, or if they are not plain numbers throughout.
        """
        with suppress(pa.ArrowInvalid):
            if doubles := set(columns) & set(self._layout.fractional):
                return self._parsed(columns, doubles)
        return None

    def _as_text(self, columns: list[int]) -> dict[int, Cells]:
        try:
            return self._parsed(columns, set())
        except pa.ArrowInvalid as error:
            self._check_rows()
            raise DataError(f"cannot read {self._file.path}: {error}") from None

    @cached_property
    def _fractional_text(self) -> dict[int, Cells]:
        return self._as_text(self._layout.fractional)

    @cached_property
    def _judged_footer(self) -> Footer:
        """What a last row that says Total is.

        Every column is judged, so that all queries get the same rows.
        """
        columns = range(len(self.names))
        batches = set_aside(self._batches(_Parser(self._layout, columns, set())))
        pieces = ([batch.column(column) for batch in batches] for column in columns)
        return footer_of(Cells(column, self.notation) for column in pieces)

    def _parsed(self, columns: list[int], doubles: set[int]) -> dict[int, Cells]:
        batches = set_aside(self._batches(_Parser(self._layout, columns, doubles)))
        is_large = is_spilled(batches)
        self.footer = self._judged_footer if says_total(self._last_line) else None
        if self.footer is Footer.TOTALS:
            last = max(number for number, batch in enumerate(batches) if len(batch))
            batches[last] = batches[last][:-1]

        def cells(position: int, column: int) -> Cells:
            pieces = [batch.column(position) for batch in batches]
            if column in doubles:
                return _Doubles(pieces, lambda: self._fractional_text[column])
            reader = VerbatimText if self._layout.is_whole_lines else Cells
            return reader(pieces, self.notation, is_large)

        return {column: cells(position, column) for position, column in enumerate(columns)}

    def _batches(self, parser: "_Parser") -> Iterator[pa.RecordBatch]:
        def parse(piece: bytes) -> tuple[pa.RecordBatch, int, int, bytes]:
            piece, closing = _without_closing_notes(piece, self._layout)
            batch, empty = parser.full_rows(piece)
            if _has_runaway_quote(piece, len(batch) + empty, self._layout):
                self._check_rows()
            return remove_guards(batch) if b"'" in piece else batch, empty, closing, piece

        self.empty_rows = self._closing_lines = done = 0
        with self._file.opened() as text:
            for batch, empty, closing, piece in ordered_map(parse, _pieces_of(text, self._layout)):
                self._closing_lines += closing
                self.empty_rows += empty
                done += (size := len(piece))
                if len(batch):
                    self._last_line = _last_line(piece, self._layout.separator)
                if self.on_parsed:  # A compressed file's text is longer than the file.
                    self.on_parsed(done / max(self._file.size, done + size))
                yield batch
        if not done:
            yield empty_batch(parser.schema)


class _Doubles(Cells):
    """Numbers that were parsed with the file. Their text is read only if another type is wanted."""

    def __init__(self, values: Pieces, text: Callable[[], Cells]) -> None:
        self.guessed = values
        self._as_text = text

    def read_as(self, data_type: DataType) -> Pieces:
        return self.guessed if data_type is DataType.DOUBLE else self._as_text().read_as(data_type)

    def report(self, data_type: DataType, monitor: Monitor, column: str) -> None:
        """Every value was a plain number or empty, so there is nothing to tell."""


class _Parser:
    """Parses some columns of a piece, as text or as doubles."""

    def __init__(self, layout: FileLayout, columns: Sequence[int], doubles: set[int]) -> None:
        self._layout = layout
        self._doubles = list(map(str, doubles))
        self.schema = pa.schema(
            (str(column), pa.float64() if column in doubles else pa.string()) for column in columns
        )

    def full_rows(self, piece: bytes) -> tuple[pa.RecordBatch, int]:
        """Return the rows that hold anything, and the number of the others."""
        batch, width = self._read(piece), self._layout.field_count
        if any(pc.is_finite(batch.column(name)).false_count for name in self._doubles):
            raise pa.ArrowInvalid("not finite")
        empty = empty_rows(batch)
        if empty is not None and batch.num_columns < width:
            if _all_begin_with_values(piece, self._layout.separator):
                return batch, 0
            empty = empty_rows(_Parser(self._layout, range(width), set())._read(piece))
        return (batch, 0) if empty is None else (batch.filter(pc.invert(empty)), empty.true_count)

    def _read(self, piece: bytes) -> pa.RecordBatch:
        layout = self._layout
        if layout.padded:  # Arrow does not see a quote that follows a space.
            separator = re.escape(layout.separator.encode())
            piece = re.sub(rb'("[^"]*")|(?<=%s) +' % separator, rb"\1", piece)

        def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.replace(layout.separator, "").strip() else "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(piece),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(layout.field_count))),
                block_size=len(piece) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=not layout.is_whole_lines and '"',
                newlines_in_values=b'"' in piece,
                invalid_row_handler=skip_blank,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=self.schema,
                include_columns=self.schema.names,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return one_batch(table.to_batches(), self.schema)


def _all_begin_with_values(piece: bytes, separator: str) -> bool:
    """Whether each line begins with a letter, a digit or a minus, quoted or not.

    No row is then empty, which saves parsing the other columns to find out.
    """
    letters = np.frombuffer(b"\n" + piece + b"\n", np.uint8)
    is_end = (letters == ord("\n")) | (letters == ord("\r"))
    starts = np.flatnonzero(is_end[:-1] > is_end[1:]) + 1
    firsts = letters[starts + (letters[starts] == ord('"'))].tobytes()
    return separator.encode() not in firsts and firsts.replace(b"-", b"0").isalnum()


def _pieces_of(text: TextIO, layout: FileLayout) -> Iterator[bytes]:
    """Yield the text below the header as pieces of whole rows, in UTF-8.

    A piece grows to take in a quoted value, but by no more than its usual size.
    """
    deque(islice(iter(text.readline, ""), layout.lines_above), maxlen=0)
    while piece := text.read(PIECE_CHARACTERS) + text.readline():
        longest = len(piece) + max(PIECE_CHARACTERS, _LOOKED_BACK)
        while (start := _open_quote(piece, layout)) is not None and len(piece) < longest:
            # Twice as much each time, so that a long value is not scanned again for each line.
            if not (more := "".join(text.readlines(len(piece) - start))):
                break
            piece += more
        yield _composed_utf8(single_spaced(piece) if layout.separator == " " else piece)


def _composed_utf8(text: str) -> bytes:
    """Encode text with its accents composed.

    That is slow, so it is skipped if no character reaches U+0300.
    """
    utf8 = text.encode()
    if np.frombuffer(utf8, np.uint8).max(initial=0) < _FIRST_ACCENT_BYTE:
        return utf8
    return utf8 if (whole := composed(text)) is text else whole.encode()


def _without_closing_notes(piece: bytes, layout: FileLayout) -> tuple[bytes, int]:
    """Remove the lines under a table that are no rows, and return the piece and their number.

    They are a count of rows, or sentences that an empty line sets apart and no separator splits.
    """
    lines = piece[-_FOOTER_BYTES:].splitlines(keepends=True)[len(piece) > _FOOTER_BYTES :]
    sentence = re.compile(rf'(?=.*\w \w)("[^"]*"|[^"{re.escape(layout.separator)}]*)')
    size = count = 0
    kept = len(piece), 0
    for line in reversed(lines):
        size += len(line)
        text = line.strip().decode(errors="replace")
        count += bool(text)
        if count and (not text or ROW_COUNT_LINE.fullmatch(text)):
            kept = len(piece) - size, count
        elif text and not (layout.field_count > 1 and sentence.fullmatch(text)):
            break
    return piece[: kept[0]] or b"\n", kept[1]


def _has_runaway_quote(piece: bytes, row_count: int, layout: FileLayout) -> bool:
    """Whether a quote takes in a line break, and then does not close where its value ends.

    Arrow, which found `row_count` rows, lets such a quote swallow the rows that follow it.
    """
    if layout.is_whole_lines or b'"' not in piece:
        return False
    letters, ending = np.frombuffer(piece, np.uint8), "\n" if b"\n" in piece else "\r"
    has_row_a_line = np.count_nonzero(letters[:-1] == ord(ending)) < row_count
    if has_row_a_line and not np.count_nonzero(letters == ord('"')) % 2:
        return False
    ends, pad = rf"\x{ord(layout.separator):02x}\r\n", " " * layout.padded
    bare = f'(?:[^"{pad}{ends}][^{ends}]*)?'
    value = rf'{pad and " *"}(?:{bare}|"(?:[^"\r\n]|"")*" *{bare}|"(?:[^"]|"")*" *)'
    return not pc.match_substring_regex(piece, f"^{value}(?:[{ends}]{value})*$").as_py()


def _open_quote(rows: str, layout: FileLayout) -> int | None:
    """Find where a quoted value begins that does not end. A quote within a value opens nothing."""
    if layout.is_whole_lines or (start := rows.find('"')) < 0:
        return None
    if settled := _SETTLING_QUOTE.search(rows, max(start, len(rows) - _LOOKED_BACK)):
        start = settled.end()
    inner = f"[^{re.escape(layout.separator)}\r\n{' ' * layout.padded}]"
    closed = re.compile(f'(?>[^"]++|(?<={inner})"|"(?>[^"]++|"")*+")*+').match(rows, start)
    return closed.end() if closed and closed.end() < len(rows) else None


def _last_line(piece: bytes, separator: str) -> str:
    """Return the last line that holds anything."""
    end = piece[-_LONG_LINE_BYTES:].rstrip(f'{separator} "\r\n'.encode())
    return end[max(end.rfind(b"\r"), end.rfind(b"\n")) + 1 :].decode(errors="ignore")


def _check_rows(file: TextFile, layout: FileLayout) -> None:
    """Raise for the first malformed row. This is slow, but unlike Arrow it knows the line."""
    line = layout.lines_above + 1
    with file.opened() as text:
        body = islice(text, layout.lines_above, None)
        reader = csv_rows(body, layout.separator, strict=True)
        try:
            for row in reader:
                is_row = "".join(row).strip() and not ROW_COUNT_LINE.fullmatch(
                    " ".join(row).strip()
                )
                if len(row) != layout.field_count and is_row:
                    found = f"{counted(len(row), 'field')}, but the table has {layout.field_count}"
                    hint = _hint_for_length(len(row), layout)
                    raise DataError(f"{file.path}, line {line:,}: {found}", hint=hint)
                line = layout.lines_above + reader.line_num + 1
        except csv.Error:
            message = f"{file.path}, line {line:,}: a quote does not close where its value ends"
            raise DataError(message, hint=_QUOTING_HINT) from None


def _hint_for_length(length: int, layout: FileLayout) -> str:
    if length > layout.field_count and not is_ragged(layout.sample):
        return f"{_QUOTING_HINT}; or set the source's SEPARATOR or SKIP_ROWS"
    return (
        "each row needs a field for every column. If each line is a basket of items, "
        f"{SourceOptions(header=False, separator='').advice()}, and split the lines with "
        f"CROSS APPLY STRING_SPLIT(Column1, '{layout.separator}')"
    )
