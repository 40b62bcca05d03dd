"""Where the table is in a delimited file, and how it is written, judged by the first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from dmxlite.limits import MOST_FILE_COLUMNS
from dmxlite.sources.cells import decimal_mark

SAMPLE_LINES = 100
# On a tie the earlier wins: commas also occur in text and numbers.
_SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    field_count: int  # More than the names, if rows end in separators.
    title_lines: int
    lines_above: int  # Of the first row: the header's and all before it.
    padded: bool  # Spaces follow the separators.
    decimal_mark: str | None
    fractional: list[int]  # The columns that begin with numbers such as 0.25, and nothing else.


class _Record(NamedTuple):
    cells: list[str]
    last_line: int


def find_layout(lines: list[str]) -> Layout | None:
    """The layout of a file that begins with these lines; None if there is nothing in them."""
    declared = re.fullmatch(r'"?sep=([\t -~])"?\W*', lines[0], re.IGNORECASE) if lines else None
    separator = declared[1] if declared else _separator(lines)
    records = _records(lines, separator)[bool(declared) :]
    if not records:
        return None
    title_lines = header_position([record.cells for record in records])
    (header, last_line), rows = records[title_lines], records[title_lines + 1 :]
    used = max(_width(record.cells) for record in records[title_lines:])
    names = [name or f"Column{number}" for number, name in enumerate(header[:used], 1)]
    usual = _usual_length(row.cells for row in rows) if rows else len(header)
    header_text = lines[last_line - 1]
    mark = None if separator == "," else decimal_mark(chain(*(row.cells for row in rows)))
    # Spreadsheets write semicolons where the comma is taken, but so do other programs.
    mark = mark or (None if separator == ";" else ".")
    return Layout(
        separator=separator,
        names=names,
        field_count=usual if usual >= len(names) == used else len(header),
        title_lines=title_lines,
        lines_above=last_line,
        padded=header_text.count(f"{separator} ") == header_text.count(separator) > 0,
        decimal_mark=mark,
        fractional=_fractional([row.cells for row in rows]) if mark == "." else [],
    )


def is_too_wide(line: str) -> bool:
    bare = re.sub(r'"[^"]*"', "", line) if len(line) >= MOST_FILE_COLUMNS else ""
    return max(map(bare.count, _SEPARATORS)) >= MOST_FILE_COLUMNS


def _fractional(rows: list[list[str]]) -> list[int]:
    return [
        position
        for position, cells in enumerate(zip(*rows, strict=False))
        if any("." in cell for cell in cells)
        and all(map(_PLAIN_NUMBER.fullmatch, filter(None, cells)))
    ]


def _records(lines: list[str], separator: str) -> list[_Record]:
    """The rows that hold anything."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = []
    with suppress(csv.Error):  # A huge field ends the sample.
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                records.append(_Record(cells, reader.line_num))
    return records


def _separator(lines: list[str]) -> str:
    """The one that splits the largest share of rows into equally many fields."""
    scores = {_ONE_COLUMN: 0.0}
    for separator in _SEPARATORS:
        records = _records(lines, separator)
        split = [record for record in records if len(record.cells) > 1]
        if split and (split[0] is records[0] or _is_table(split, records)):
            usual = _usual_length(record.cells for record in split)
            scores[separator] = sum(len(record.cells) == usual for record in split) / len(records)
    return max(scores, key=scores.__getitem__)


def _is_table(split: list[_Record], records: list[_Record]) -> bool:
    """Whether these rows are a table under a title, and not one column that holds separators."""
    has_header = not all(cell.lstrip("-").isdigit() for cell in split[0].cells)
    return has_header and len(split) > max(1, 0.8 * (len(records) - records.index(split[0])))


def header_position(rows: list[list[str]]) -> int:
    """The first row that names most of the columns. pandas leaves its index column unnamed."""
    usual = _usual_length(rows[::-1])
    width = max(_width(cells) for cells in rows if len(cells) == usual)
    named = (1 + sum(map(bool, cells[1:])) for cells in rows)
    first = next((position for position, count in enumerate(named) if 2 * count > width), 0)
    is_under_header = first and len(rows[first - 1]) == usual and _is_data(rows[first:])
    return first - 1 if is_under_header else first


def _is_data(rows: list[list[str]]) -> bool:
    """Whether the first row is like those below it. Numbers that name columns rise, as years do."""
    first = rows[0]
    numbers = [float(cell) for cell in first if _PLAIN_NUMBER.fullmatch(cell)]
    if any(earlier >= later for earlier, later in pairwise(numbers)):
        return True
    below = {pair for row in rows[1:] if row != first for pair in enumerate(row)}
    words = {pair for pair in enumerate(first) if pair[1] and not _PLAIN_NUMBER.fullmatch(pair[1])}
    return bool(words & below) or (len(numbers) == sum(map(bool, first)) and "." in "".join(first))


def _usual_length(rows: Iterable[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _width(cells: list[str]) -> int:
    """How many cells there are up to the last that holds anything."""
    return max((number for number, cell in enumerate(cells, 1) if cell), default=0)
