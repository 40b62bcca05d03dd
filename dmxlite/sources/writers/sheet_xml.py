"""Reads the rows of a worksheet's XML, and writes XML for new cells from Arrow columns."""

import html
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from xml.parsers.expat import ParserCreate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.escape import unescape

from dmxlite.cases.schema import spell
from dmxlite.common.text_formats import joined
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_CELL_CHARACTERS
from dmxlite.sources.writers.workbooks import PREFIX

OTHER_FORMAT = "copy to a .csv or .parquet file"
_LARGEST_EXACT = 10**15 - 1
# Day 0, and the first day that Excel shows rightly: its calendar has a 29 February 1900.
_DAYS_FROM_1900 = datetime(1899, 12, 30), datetime(1900, 3, 1)
_DAYS_FROM_1904 = datetime(1904, 1, 1), datetime(1904, 1, 2)
# The format writes what XML cannot hold as _x0001_, so text of that form is escaped too.
_UNWRITABLE = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_ESCAPED = re.compile(f"{_UNWRITABLE}|_(?=x[0-9A-Fa-f]{{4}}_)")


def element_pattern(name: bytes) -> re.Pattern[bytes]:
    """Make a pattern for an element that never holds one of its own kind.

    It is far quicker than a parser.
    """
    return re.compile(
        rb"<(?P<prefix>%s)%s\b(?P<attributes>[^>]*?)(?:/>|>(?P<content>.*?)</(?P=prefix)%s>)"
        % (PREFIX, name, name),
        re.DOTALL,
    )


_ROW, _CELL, _SHEET_DATA = map(element_pattern, (b"row", b"c", b"sheetData"))
_TEXT = re.compile(rb"<%s[vt](?:\s[^>]*)?>([^<]*)" % PREFIX)


class OldCell(NamedTuple):
    """A cell that the sheet had before COPY."""

    xml: bytes  # With its address, which a file may leave out.
    style: int
    text: str


class OldSheet:
    """A worksheet, cut into its rows and the XML before and after them."""

    def __init__(self, xml: bytes) -> None:
        ParserCreate().Parse(xml, True)  # The patterns are right only for well-formed XML.
        if not (data := _SHEET_DATA.search(xml)):
            raise ValueError("a sheet has no list of rows")
        self.prefix: bytes = data["prefix"]
        self.head = xml[: data.start()] + b"<%ssheetData>" % self.prefix
        self.tail = b"</%ssheetData>" % self.prefix + xml[data.end() :]
        self.rows: dict[int, re.Match[bytes]] = {}
        number = 0
        for row in _ROW.finditer(xml, *data.span()):
            number = int(attribute(row, b"r") or number + 1)
            self.rows[number] = row

    def cells(self, number: int, shared_strings: Sequence[str]) -> dict[int, OldCell]:
        """Return the cells of a row by their columns, which count from 1."""
        cells, column = {}, 0
        for cell in _CELL.finditer(
            (self.rows[number]["content"] or b"") if number in self.rows else b""
        ):
            letters = attribute(cell, b"r").rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            text = html.unescape(b"".join(_TEXT.findall(cell["content"] or b"")).decode())
            if text and attribute(cell, b"t") == "s":
                text = shared_strings[int(text)]
            xml = _addressed(cell, f"{get_column_letter(column)}{number}")
            cells[column] = OldCell(xml, int(attribute(cell, b"s") or 0), unescape(text).strip())
        return cells

    def row_xml(self, number: int) -> bytes:
        return _addressed(self.rows[number], str(number))

    def row_holding(self, number: int, cells: bytes) -> bytes:
        """Return the XML of a row with its own height and style, and these cells in place of its
        own.
        """
        kept = re.sub(rb"""\s(r|spans)=["'][^"']*["']""", b"", self.rows[number]["attributes"])
        return b'<%srow r="%d"%s>%s</%srow>' % (self.prefix, number, kept, cells, self.prefix)

    def spelt(self, xml: bytes) -> bytes:
        """Put new elements under the prefix that this sheet gives its own."""
        return re.sub(rb"</?", rb"\g<0>" + self.prefix, xml) if self.prefix else xml


def attribute(element: re.Match[bytes], name: bytes) -> str:
    """Return an attribute of an element that `element_pattern` matched, or empty text."""
    found = re.search(rb"""\s%s\s*=\s*["']([^"']*)""" % name, element["attributes"])
    return found[1].decode() if found else ""


def _addressed(element: re.Match[bytes], address: str) -> bytes:
    if attribute(element, b"r"):
        return element[0]
    position = element.start("attributes") - element.start()
    return b'%s r="%s"%s' % (element[0][:position], address.encode(), element[0][position:])


def cell_endings(rows: pa.RecordBatch, counts_from_1904: bool) -> Iterator[pa.Array]:
    """Yield, for each column, the XML of its cells from the type on: ` t="b"><v>1</v></c>`."""
    calendar = _DAYS_FROM_1904 if counts_from_1904 else _DAYS_FROM_1900
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        if pa.types.is_string(values.type):
            endings = _text_endings(values, name)
        elif pa.types.is_boolean(values.type):
            endings = _value_endings(values.cast(pa.int8()), ' t="b"')
        else:
            numbers, fits = _numbers(values, *calendar)
            endings = _value_endings(numbers)
            if fits.false_count:  # Excel would change these, so they are written as text.
                misfits = pc.invert(fits).fill_null(False)
                texts = pa.array(map(spell, values.filter(misfits).to_pylist()), pa.string())
                endings = pc.replace_with_mask(endings, misfits, _text_endings(texts, name))
        yield endings


def utf8_of(texts: pa.Array) -> bytes:
    """Return a column of large strings, none of them NULL, end to end."""
    _, offsets, utf8 = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset :]
    return bytes(utf8[bounds[0] : bounds[len(texts)]].to_pybytes())


def _numbers(values: pa.Array, day_0: datetime, first_day: datetime) -> tuple[pa.Array, pa.Array]:
    """Return the numbers that Excel keeps for these values, and which of them it can keep."""
    if pa.types.is_floating(values.type):
        return values, pc.is_finite(values)
    if pa.types.is_integer(values.type):
        return values, pc.less_equal(pc.abs(values.cast(pa.float64(), safe=False)), _LARGEST_EXACT)
    elapsed = pc.subtract(values, pa.scalar(day_0, values.type))
    return pc.divide(elapsed, timedelta(days=1)), pc.greater_equal(values, first_day)


def _value_endings(values: pa.Array, kind: str = "") -> pa.Array:
    return joined([f"{kind}><v>", values.cast(pa.large_string()), "</v></c>"])


def _text_endings(texts: pa.Array, column: str) -> pa.Array:
    """Write cells as inline text, which is never a formula or an error, whatever it starts with."""
    # Excel counts a character beyond U+FFFF as two.
    long = texts.filter(pc.greater(pc.binary_length(texts), MOST_CELL_CHARACTERS)).to_pylist()
    if any(len(text.encode("utf-16-le")) > 2 * MOST_CELL_CHARACTERS for text in long):
        raise DataError(
            f"column {bracket(column)} has text longer than a cell's "
            f"{MOST_CELL_CHARACTERS:,} characters",
            hint=OTHER_FORMAT,
        )
    texts = texts.cast(pa.large_string())
    special = pc.match_substring_regex(texts, f"{_UNWRITABLE}|[&<>]|_x").fill_null(False)
    if special.true_count:
        escaped = pa.array(map(_escaped, texts.filter(special).to_pylist()), pa.large_string())
        texts = pc.replace_with_mask(texts, special, escaped)
    return joined([' t="inlineStr"><is><t xml:space="preserve">', texts, "</t></is></c>"])


def _escaped(text: str) -> str:
    return html.escape(_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text), quote=False)
