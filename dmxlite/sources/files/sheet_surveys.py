"""Looks through a sheet's stored form, for what calamine does not tell or tells too late.

calamine takes memory for the whole rectangle around a sheet's cells before it can be asked for its
size, and it gives a formula that has no saved result as an empty cell.
"""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase, digits
from typing import IO, NamedTuple, TypeAlias
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import ElementTree

from dmxlite.runtime.threads import ordered_map

# What a survey raises for a damaged file.
DAMAGE_ERRORS = (
    BadZipFile, EOFError, LookupError, RuntimeError, SyntaxError, ValueError, expat.ExpatError,
    struct.error, zlib.error,
)  # fmt: skip
_CHUNK_BYTES = 1 << 22
# An empty cell that only has a format takes no room.
_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,3}\d{1,9})["'][^<>]*+(?<!/)>(?!\s*</)""")
_ADDRESS = re.compile(rb"""r=["']([A-Z]{1,3}\d+)""")
# A cell beyond column Z or row 99,999, a formula, or a merged range.
_DOUBT = r"""\sr=["']([A-Z]{2}|[A-Z]\d{6})|[<:](f|mergeCell)[ >]"""
_ROW_OR_CELL = re.compile(rb"""<(?:\w+:)?(?:(row)(?:[^<>]*?\sr=["'](\d+))?|c(?=[\s/>]))[^<>]*>""")
_FORMULA_END = re.compile(rb"f>|<f [^<>]*/>")
_UNSAVED_FORMULA = re.compile(
    rb"<(\w+:|)c(\s[^<>]*+)>\s*<\1f\b[^<>]*+>(?:[^<]*+</\1f>)?\s*(?:<\1v ?/>|<\1v></\1v>)?\s*</\1c>"
)
# The types of an .xlsb file's records.
_ROW_RECORD, _VALUE_RECORDS, _SHEET_RECORD = 0, range(2, 12), 156


class Address(NamedTuple):
    """A cell's place, counted from 0."""

    row: int
    column: int

    @staticmethod
    def named(name: bytes) -> "Address":
        letters = name.rstrip(digits.encode())
        column = 0
        for letter in letters:
            column = 26 * column + letter - ord("A") + 1
        return Address(int(name[len(letters) :]) - 1, column - 1)

    def __str__(self) -> str:
        letters, rest = "", self.column + 1
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.row + 1}"


_CORNER = Address(0, 0)
Ranges: TypeAlias = Sequence[tuple[tuple[int, int], tuple[int, int]]]


@dataclass
class Survey:
    """What a look through one sheet found: how far its cells reach, its merged cells and its
    unsaved formulas.
    """

    filled: int = 0
    lowest: Address = _CORNER
    rightmost: Address = _CORNER
    unsaved_formulas: list[Address] = field(default_factory=list)
    merged: Ranges | None = None  # None if calamine is to find them, which takes it a second pass.

    @property
    def area(self) -> int:
        return (self.lowest.row + 1) * (self.rightmost.column + 1)

    def reach(self, cell: Address) -> None:
        """Extend the sheet's bounds to take in this cell."""
        if cell.row >= self.lowest.row:
            self.lowest = cell
        if cell.column > self.rightmost.column:
            self.rightmost = cell


def survey_excel(book: ZipFile, position: int) -> Survey:
    """Survey the sheet at this position in an .xlsx, .xlsm or .xlsb file.

    The survey of a small and plain sheet may be left empty.
    """
    parts = {name.lower().replace("\\", "/"): name for name in book.namelist()}
    is_binary = "xl/workbook.bin" in parts
    index = "workbook.bin" if is_binary else "workbook.xml"
    with book.open(parts[f"xl/{index}"]) as stream:
        link = (_binary_links if is_binary else _xml_links)(stream)[position]
    links = ElementTree.fromstring(book.read(parts[f"xl/_rels/{index}.rels"]))
    target = {entry.get("Id"): entry.get("Target", "") for entry in links}[link]
    part = f"xl/{target.lower().removeprefix('/').removeprefix('xl/')}"
    with book.open(parts[part]) as stream:
        if not is_binary and not any(ordered_map(_is_doubtful, _whole_rows(stream))):
            return Survey(merged=[])
    with book.open(parts[part]) as stream:
        return (_survey_binary if is_binary else _survey_xml)(stream)


def _xml_links(index: IO[bytes]) -> list[str]:
    sheets = ElementTree.parse(index).iterfind(".//{*}sheet")
    return [link for sheet in sheets for name, link in sheet.items() if name.endswith("}id")]


def _is_doubtful(rows: bytes) -> bool:
    """Whether there may be anything to find. Arrow's search is several times quicker than ours."""
    lacks_addresses = not _ADDRESS.search(rows) and _ROW_OR_CELL.search(rows)
    return bool(lacks_addresses or pc.match_substring_regex(rows, _DOUBT).as_py())


def _survey_xml(stream: IO[bytes]) -> Survey:
    survey, row = Survey(), -1
    for rows in _whole_rows(stream):
        if names := _FILLED_CELL.findall(rows):
            survey.filled += len(names)
            for name in _outermost(names):
                survey.reach(Address.named(name))
        elif not _ADDRESS.search(rows):
            row = _count_places(rows, row, survey)
        for _, attributes in _UNSAVED_FORMULA.findall(rows) if _FORMULA_END.search(rows) else ():
            is_empty_text = b'"str"' in attributes
            if not is_empty_text and (address := _ADDRESS.search(attributes)):
                survey.unsaved_formulas.append(Address.named(address[1]))
    return survey


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read(_CHUNK_BYTES):
        rows, end, after = chunk.rpartition(b"row>")
        if end or len(rest) > _CHUNK_BYTES:
            yield rest + rows + end
            rest = b""
        rest += after
    yield rest


def _outermost(names: list[bytes]) -> list[bytes]:
    """Return the lowest and the rightmost of these cells."""
    cells = pa.array(names, pa.string())
    rows = pc.ascii_ltrim(cells, ascii_uppercase).cast(pa.int64())
    columns = pc.ascii_lpad(pc.ascii_rtrim(cells, digits), 3)
    return [names[pc.index(places, pc.max(places)).as_py()] for places in (rows, columns)]


def _count_places(rows: bytes, row: int, survey: Survey) -> int:
    """Survey cells that have no addresses, and so follow one another. Gives the last row."""
    column = 0
    for tag in _ROW_OR_CELL.finditer(rows):
        if tag[1]:
            row, column = int(tag[2]) - 1 if tag[2] else row + 1, 0
            continue
        if not tag[0].endswith(b"/>"):
            survey.filled += 1
            survey.reach(Address(row, column))
        column += 1
    return row


def _binary_links(index: IO[bytes]) -> list[str]:
    sheets = (data for kind, data in _records(index) if kind == _SHEET_RECORD)
    return [data[12:][: 2 * _first_number(data[8:])].decode("utf-16-le") for data in sheets]


def _survey_binary(stream: IO[bytes]) -> Survey:
    survey, row = Survey(), 0
    for kind, data in _records(stream):
        if kind == _ROW_RECORD:
            row = _first_number(data)
        elif kind in _VALUE_RECORDS:
            survey.filled += 1
            survey.reach(Address(row, _first_number(data)))
    return survey


def _records(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each .xlsb record's type and content.

    Its type and size come first, seven bits to a byte.
    """
    content, position = stream.read(), 0

    def number() -> int:
        nonlocal position
        value = 0
        for shift in (0, 7, 14, 21):
            byte = content[position]
            position += 1
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    while position < len(content):
        kind, size = number(), number()
        yield kind, content[position : position + size]
        position += size


def _first_number(data: bytes) -> int:
    return int(struct.unpack_from("<I", data)[0])


def survey_ods(book: ZipFile) -> dict[str, Survey]:
    """Survey every sheet of an .ods file, by name."""
    surveys: dict[str, Survey] = {}
    survey, row, height, column = Survey(), 0, 0, 0
    merged: list[tuple[Address, Address]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal survey, merged, row, height, column

        def count(what: str) -> int:
            return int(attributes.get(f"table:number-{what}", 1))

        if tag == "table:table":
            merged = []
            survey = surveys[attributes.get("table:name", "")] = Survey(merged=merged)
            row = height = 0
        elif tag == "table:table-row":
            row, height, column = row + height, count("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            cell = Address(row, column)
            column += count("columns-repeated")
            if "office:value-type" in attributes:
                survey.filled += 1  # Repeats take no room in the file, so they earn none.
                survey.reach(Address(row + height - 1, column - 1))
                if (spanned := count("rows-spanned")) > 1:
                    merged.append((cell, Address(row + spanned - 1, cell.column)))
            elif "table:formula" in attributes:
                survey.unsaved_formulas.append(cell)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with book.open("content.xml") as stream:
        parser.ParseFile(stream)
    return surveys
