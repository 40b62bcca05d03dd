"""Judges from its first lines how a delimited file is written, and where its table starts."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import DataError
from dmxlite.limits import MOST_FILE_COLUMNS
from dmxlite.sources.files.decoding import TextFile, first_lines
from dmxlite.sources.files.headings import (
    PLAIN_NUMBER,
    SAMPLE_LINES,
    HeaderRows,
    Sample,
    filled_width,
    find_heading,
    has_names_over_values,
    usual_length,
)
from dmxlite.sources.values.notation import Notation, apparent_type, shown_decimal

# On a tie the earlier wins: commas also occur in text and numbers.
_SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_MOST_COMMENT_LINES = 100_000
# What SQL Server's tools and psql print under a result.
ROW_COUNT_LINE = re.compile(r"\(\d+ row(s|\(s\))?( affected)?\)|Completion time: [-\dT:.+]+")
_SPACES = re.compile(r'("[^"]*")|(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n])|[ \t]+( )|(\t)')


@dataclass(frozen=True)
class FileLayout:
    """How a delimited file is written: its separator, its header and its way with numbers."""

    separator: str
    is_whole_lines: bool  # Each line is one value of text, quotes and all.
    names: list[str]
    field_count: int  # More than the names, if rows end in separators.
    heading: HeaderRows
    lines_above: int  # Of the first case.
    padded: bool  # Spaces follow the separators.
    notation: Notation
    fractional: list[int]  # The columns that begin with numbers such as 0.25, and nothing else.
    sample: Sample  # From the header on.
    comment_lines: int = 0


class _Record(NamedTuple):
    cells: list[str]
    last_line: int


def find_layout(file: TextFile, options: SourceOptions, may_be_spaced: bool) -> FileLayout:
    """Judge a file by its first lines, wherever its options leave a choice."""
    skipped = options.skip_rows or 0
    lines = _sample_lines(file, skipped)
    layout, comments = None, []
    is_guessed = options.skip_rows is None and options.header is not False
    if is_guessed and next(filter(str.strip, lines), "").startswith("#"):
        with file.opened() as text:
            comments = first_lines(takewhile(_may_be_comment, text), _MOST_COMMENT_LINES)
        below = _layout_of(_sample_lines(file, len(comments)), file, options, may_be_spaced)
        comments = comments[: _comment_count(comments, below, options)] if below else []
        skipped = len(comments)
        lines = _sample_lines(file, skipped)
    if not (layout := _layout_of(lines, file, options, may_be_spaced)):
        if sum(len(line.strip()) for line in lines) > (most := csv.field_size_limit()):
            raise DataError(
                f"{file.path} is no table: its first row has a value of over {most:,} characters",
                hint="check that the file has line ends, and that its quotes close",
            )
        where = f" below line {skipped:,}" if skipped else ""
        raise DataError(
            f"{file.path} is empty{where}", hint="a table needs at least a row of column names"
        )
    comment_lines = sum(line.startswith("#") for line in comments)
    return replace(layout, lines_above=skipped + layout.lines_above, comment_lines=comment_lines)


def is_ragged(rows: Sample) -> bool:
    """Whether rows have many lengths, as baskets do, and not one length and a few faults."""
    lengths = Counter(map(len, rows))
    return len(lengths) > 2 and max(lengths.values()) < 0.8 * len(rows)


def single_spaced(lines: str) -> str:
    """Put exactly one space between values that stand apart by any spaces and tabs."""
    return _SPACES.sub(lambda found: found[1] or " " * bool(found[2] or found[3]), lines)


def csv_rows(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    """Return a `csv.reader` of lines that have this separator."""
    lines = map(single_spaced, lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", **dialect)


def _sample_lines(file: TextFile, skipped: int) -> list[str]:
    with file.opened() as text:
        lines = first_lines(islice(text, skipped, None), SAMPLE_LINES)
    for line in lines:
        bare = re.sub(r'"[^"]*"', "", line) if len(line) >= MOST_FILE_COLUMNS else ""
        if max(map(bare.count, _SEPARATORS)) >= MOST_FILE_COLUMNS:
            raise DataError(f"{file.path} has more than {MOST_FILE_COLUMNS:,} columns")
    lines = [line.replace("\0", "") for line in lines]
    return ["\n" if ROW_COUNT_LINE.fullmatch(line.strip()) else line for line in lines]


def _may_be_comment(line: str) -> bool:
    return line.startswith("#") or line.isspace()


def _comment_count(lines: list[str], below: FileLayout, options: SourceOptions) -> int:
    """Count the # lines that are comments. The last ones may be the header, or even cases."""
    if has_names_over_values(below.sample, options):
        return len(lines)
    count, has_header = len(lines), below.heading.has_names
    for position in reversed(range(count)):
        for record in _records([lines[position]], below.separator):
            is_prose = bool(re.match(r"#+\s|##", lines[position]))
            if len(record.cells) != below.field_count or (is_prose and has_header):
                return count
            count, has_header = position, True
    return count


def _layout_of(
    lines: list[str], file: TextFile, options: SourceOptions, may_be_spaced: bool
) -> FileLayout | None:
    """Judge the lines that follow any comments. Return None if they hold no row."""
    declared = re.fullmatch(r'"?sep=([\t -~])"?\W*', lines[0], re.IGNORECASE) if lines else None
    lines = ["\n", *lines[1:]] if declared else lines
    separator, records_by = options.separator, cache(partial(_records, lines))
    if separator is None:
        separator = (
            declared[1] if declared else _separator("".join(lines), records_by, may_be_spaced)
        )
    if not (records := records_by(separator)):
        return None
    rows = [record.cells for record in records]
    if len(rows[0]) > MOST_FILE_COLUMNS:
        raise DataError(f"{file.path} has more than {MOST_FILE_COLUMNS:,} columns")
    heading = find_heading(rows, options)
    if options.separator is None and _are_baskets(rows, heading, options):
        layout = _layout_of(lines, file, replace(options, header=False, separator=""), False)
        remark = (
            "and the others have many lengths, so each line is read as one value; "
            f"CROSS APPLY STRING_SPLIT(Column1, '{separator}') gives their items"
        )
        return layout and replace(layout, heading=replace(layout.heading, remark=remark))
    sample, body = rows[heading.title_rows :], rows[heading.rows_above :]
    header, used = sample[0], max(map(filled_width, sample))
    given = header[:used] if heading.has_names else [""] * len(header)
    names = [name or f"Column{number}" for number, name in enumerate(given, 1)]
    usual = usual_length(body) if body else len(header)
    header_text = lines[records[heading.title_rows].last_line - 1]
    notation = _notation(separator, lines, body, options)
    is_quick = notation.decimal == "." and separator and not options.missing
    return FileLayout(
        separator=separator or _ONE_COLUMN,
        is_whole_lines=not separator,
        names=names,
        field_count=usual if usual >= len(names) == used else len(header),
        heading=heading,
        lines_above=records[heading.rows_above - 1].last_line
        if heading.rows_above
        else int(bool(declared)),
        padded=separator not in " "
        and header_text.count(f"{separator} ") == header_text.count(separator) > 0,
        notation=notation,
        fractional=_fractional(body) if is_quick else [],
        sample=sample,
    )


def _are_baskets(rows: Sample, heading: HeaderRows, options: SourceOptions) -> bool:
    """Whether the rows are lists of items, and not a table with faults.

    Unless HEADER says so, all must be words, and one of the would-be names must recur as an item.
    """
    if options.header or not is_ragged(rows):
        return False
    if options.header is False:
        return True
    first, *below = rows[heading.title_rows :]
    items = {cell for row in below if row != first for cell in row if cell}
    return (
        len(set(map(len, below))) > 1
        and not items.isdisjoint(first)
        and all(apparent_type(item) is DataType.TEXT for item in items)
    )


def _notation(separator: str, lines: list[str], rows: Sample, options: SourceOptions) -> Notation:
    shown = "." if separator == "," else shown_decimal(chain(*rows))
    if separator == _ONE_COLUMN and any(re.match(r'"[^"]*,', line) for line in lines):
        shown = shown or "."  # Only a file with commas between its fields would quote them.
    # Spreadsheets write semicolons where the comma is taken, but so do other programs.
    return Notation(options, shown, doubts_point=separator == ";")


def _fractional(rows: Sample) -> list[int]:
    return [
        position
        for position, cells in enumerate(zip(*rows, strict=False))
        if any("." in cell for cell in cells)
        and all(map(PLAIN_NUMBER.fullmatch, filter(None, cells)))
    ]


def _records(lines: list[str], separator: str) -> list[_Record]:
    """Parse the lines, and return the rows that hold anything."""
    quoting = csv.QUOTE_MINIMAL if separator else csv.QUOTE_NONE
    reader = csv_rows(lines, separator or _ONE_COLUMN, quoting=quoting)
    records = []
    with suppress(csv.Error):  # A huge field ends the sample.
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                records.append(_Record(cells, reader.line_num))
    return records


def _separator(text: str, records_by: Callable[[str], list[_Record]], may_be_spaced: bool) -> str:
    """Choose the separator that splits the largest share of rows into equally many fields."""
    scores = {_ONE_COLUMN: 0.0}
    for separator in filter(text.__contains__, _SEPARATORS):
        records = records_by(separator)
        split = [record for record in records if len(record.cells) > 1]
        if split and (split[0] is records[0] or _is_table(split, records)):
            usual = usual_length(record.cells for record in split)
            scores[separator] = sum(len(record.cells) == usual for record in split) / len(records)
    if len(scores) == 1 and may_be_spaced and _is_spaced(records_by(" ")):
        return " "
    return max(scores, key=scores.__getitem__)


def _is_table(split: list[_Record], records: list[_Record]) -> bool:
    """Whether these rows are a table under a title, and not one column that holds separators."""
    has_header = not all(cell.lstrip("-").isdigit() for cell in split[0].cells)
    return has_header and len(split) > max(1, 0.8 * (len(records) - records.index(split[0])))


def _is_spaced(records: list[_Record]) -> bool:
    """Whether spaces split every line alike, and set numbers apart that are no part of a date."""
    rows = [record.cells for record in records]
    if len(set(map(len, rows))) != 1 or len(rows[-1]) == 1:
        return False
    is_one_value = apparent_type(" ".join(rows[-1])) is DataType.DATE
    return not is_one_value and any(map(PLAIN_NUMBER.fullmatch, rows[-1]))
