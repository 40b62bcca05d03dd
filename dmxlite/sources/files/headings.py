"""Judges which of a table's first rows names its columns, and which others hold no case."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.values.notation import apparent_type, is_missing_mark

SAMPLE_LINES = 100
PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_YEAR = re.compile(r"1[89]\d\d|20\d\d|2100")
_WORD = re.compile(r"[(\[].*|(?![#<>\d]).*([^\W\d]|[%°$€£¥]).*|1/\w+")
_UNIT_WITH_SIGN = re.compile(r"[(\[].*|.*[%°$€£¥/²³µ].*")
_COMMON_UNIT = re.compile(
    rf"{_UNIT_WITH_SIGN.pattern}|[kcmn]?[mglsw]|[mk]?wh|[hk]?pa|pp[mb]|deg.*|percent|usd|eur|gbp"
    r"|(year|month|day|hour|min|minute|second|meter|metre|lb|unit|count)s?|ft|mph|hz|utc|yyyy.*",
    re.IGNORECASE,
)
_MANY_ROWS = 5
# Rows that hold anything, with their cells trimmed.
Sample: TypeAlias = list[list[str]]


@dataclass(frozen=True)
class HeaderRows:
    """The rows above a table's first case: titles, the names, and perhaps dashes or units."""

    title_rows: int
    has_names: bool = True
    skipped_below: str | None = None  # What the row under the names holds, if it is no case.
    remark: str | None = None  # What was guessed of the first row. It ends a notice.

    @property
    def rows_above(self) -> int:
        """How many rows of the sample come before the first case."""
        return self.title_rows + self.has_names + bool(self.skipped_below)

    def report(self, monitor: Monitor, label: str) -> None:
        above = "header" if self.has_names else "first row"
        monitor.count(self.title_rows, "line", f"above the {above} of {label} skipped", loss=None)
        if self.skipped_below:
            monitor.notice(
                f"the row of {self.skipped_below} under the header of {label} skipped", loss=None
            )
        if self.remark:
            monitor.notice(f"the first row of {label} {self.remark}", loss=None)


def find_heading(rows: Sample, options: SourceOptions) -> HeaderRows:
    """Judge a table's heading by its first rows. What an option states is not guessed."""
    if options.header is False:
        return HeaderRows(0, has_names=False)
    title_rows = _header_position(rows, options) if options.skip_rows is None else 0
    first, *below = rows[title_rows:]
    if below and _is_rule(below[0]):
        return HeaderRows(title_rows, skipped_below="dashes")
    if options.header:
        return HeaderRows(title_rows)
    if _is_like_a_case(first, below, options):
        if _has_numbers_as_names(first, below):
            remark = "is read as names; if it is a case, give the source HEADER = FALSE"
            return HeaderRows(title_rows, remark=remark)
        remark = (
            "is read as a case, and the columns are named Column1, Column2 and so on; "
            "if it holds their names, give the source HEADER = TRUE"
        )
        return HeaderRows(title_rows, has_names=False, remark=remark)
    if len(below) > 1 and _holds_units(below[0], below[1:], options):
        units = ", ".join(filter(None, below[0]))
        return HeaderRows(title_rows, skipped_below=f"units ({units[:60]})")
    return HeaderRows(title_rows)


def has_names_over_values(rows: Sample, options: SourceOptions) -> bool:
    """Whether the first row has a word above numbers or dates, as only a header would."""
    return any(
        apparent_type(name) is DataType.TEXT and not is_missing_mark(name, options)
        for column, name in enumerate(rows[0])
        if _type_below(rows[1:], column, options)
    )


def _type_below(rows: Sample, column: int, options: SourceOptions) -> DataType | None:
    """Return DOUBLE or DATE, if a column's values in these rows are all numbers or all dates."""
    found = None
    for cell in (row[column] for row in rows if column < len(row)):
        if not is_missing_mark(cell, options):
            apparent = apparent_type(cell)
            if apparent is DataType.TEXT or found not in (None, apparent):
                return None
            found = apparent
    return found


def _is_like_a_case(first: list[str], below: Sample, options: SourceOptions) -> bool:
    """Whether some column holds numbers or dates, and each such column's first cell does too."""
    apparent = list(map(apparent_type, first))
    if set(apparent) == {DataType.TEXT}:
        return False
    matches = [
        held is apparent[column]
        for column, cell in enumerate(first)
        if not is_missing_mark(cell, options)
        and (held := _type_below(below or [first], column, options))
    ]
    return bool(matches) and all(matches)


def _has_numbers_as_names(first: list[str], below: Sample) -> bool:
    """Whether the first row's numbers are years over other numbers, or count the columns."""
    cells = {n: cell for n, cell in enumerate(first) if apparent_type(cell) is not DataType.TEXT}
    numbers = list(cells.values())
    if all(map(_YEAR.fullmatch, numbers)):
        under = (row[column] for row in below for column in cells if column < len(row))
        is_sorted = sorted(set(numbers)) in (numbers, numbers[::-1])
        return is_sorted and not (below and all(map(_YEAR.fullmatch, filter(None, under))))
    if numbers == list(map(str, range(len(numbers)))):
        return len(numbers) > 2 or len(numbers) == sum(map(bool, first))
    return 3 < len(numbers) < len(first) and numbers == list(map(str, range(1, len(numbers) + 1)))


def _is_rule(row: list[str]) -> bool:
    """Whether a row has nothing but dashes, as sqlcmd puts under the names."""
    return set("".join(row)) == {"-"} and row != ["-"]


def _holds_units(row: list[str], below: Sample, options: SourceOptions) -> bool:
    """Whether a row has words above numbers and dates, and cannot well be a case with a fault."""
    words, others = set(), set()
    for column, cell in enumerate(row):
        if cell == "-" or is_missing_mark(cell, options):
            continue
        if apparent_type(cell) is not DataType.TEXT:
            return False
        if not _type_below(below, column, options):
            others.add((column, cell))
        elif _WORD.fullmatch(cell):
            words.add(cell)
        else:
            return False
    if not words or any(pair in others for cells in below for pair in enumerate(cells)):
        return False
    if others and len(words) == 1:  # Beside a name, M is more likely a size than metres.
        return any(map(_UNIT_WITH_SIGN.fullmatch, words))
    is_only_words = len(words) > 1 and not others and len(below) >= _MANY_ROWS
    return is_only_words or any(map(_COMMON_UNIT.fullmatch, words))


def _header_position(rows: Sample, options: SourceOptions) -> int:
    """Find the first row that names most of the columns. pandas leaves its index column unnamed."""
    usual = usual_length(rows[::-1])
    width = max(filled_width(cells) for cells in rows if len(cells) == usual)
    named = (1 + sum(map(bool, cells[1:])) for cells in rows)
    first = next((position for position, count in enumerate(named) if 2 * count > width), 0)
    if _names_groups(rows[first:], options):
        return first + 1
    is_under_header = first and len(rows[first - 1]) == usual and _is_data(rows[first:], options)
    return first - 1 if is_under_header else first


def _names_groups(rows: Sample, options: SourceOptions) -> bool:
    """Whether the first row, which has gaps, only gathers the full row of names below it."""
    groups, *below = rows
    if len(below) < 3 or all(groups[1 : filled_width(below[0])]):
        return False
    names = below[0][: filled_width(below[0])]
    are_words = all(name and apparent_type(name) is DataType.TEXT for name in names)
    return (
        are_words
        and len(set(names)) == len(names)
        and has_names_over_values(below, options)
        and not _holds_units(names, below[1:], options)
    )


def _is_data(rows: Sample, options: SourceOptions) -> bool:
    """Whether the first row is like those below it. Numbers that name columns rise, as years do."""
    first, *below = rows
    if _is_like_a_case(first, below, options):
        return not _has_numbers_as_names(first, below)
    if has_names_over_values(rows, options):
        return False
    numbers = [float(cell) for cell in first if PLAIN_NUMBER.fullmatch(cell)]
    if any(earlier >= later for earlier, later in pairwise(numbers)):
        return True
    cells_below = {pair for row in below if row != first for pair in enumerate(row)}
    words = {pair for pair in enumerate(first) if pair[1] and not PLAIN_NUMBER.fullmatch(pair[1])}
    return bool(words & cells_below)


def usual_length(rows: Iterable[list[str]]) -> int:
    """Return the most common number of cells in a row."""
    return Counter(map(len, rows)).most_common(1)[0][0]


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last that holds anything."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
