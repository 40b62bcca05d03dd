"""Small files that would fill memory if they were read as dense tables."""

import gzip
import json
import re
import struct
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from dmxlite.errors import DataError
from dmxlite.sources.files.sheet_surveys import survey_excel
from dmxlite.sources.frames import frame_rows
from tests.sources.helpers import query, read, tuples

LINES = 15_000
SHAPES = {
    "top": lambda number: {"id": number, f"sku{number}": 1},
    "inner": lambda number: {"id": number, "basket": {f"sku{number}": 1}},
    "listed": lambda number: {"id": number, "basket": [{f"sku{number}": 1}]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_keys_that_a_query_does_not_read_cost_no_columns(tmp_path, shape):
    lines = (json.dumps(SHAPES[shape](number)) for number in range(LINES))
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    before = pa.total_allocated_bytes()
    rows = query(tmp_path, "SELECT id FROM t")
    assert pa.total_allocated_bytes() - before < 10**7
    assert tuples(rows) == [(number,) for number in range(LINES)]
    with pytest.raises(DataError, match="too sparse"):
        read(query(tmp_path, "SELECT * FROM t"))


def test_a_late_key_or_type_is_read_like_an_early_one(tmp_path):
    lines = ['{"n": 1, "at": null}'] * 600 + ['{"n": 2.5, "at": {"town": "Ely"}, "new": [1]}']
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    rows = query(tmp_path, "SELECT * FROM t")
    assert rows.schema.names == ["n", "at.town", "new"]
    assert tuples(rows)[-2:] == [(1.0, None, []), (2.5, "Ely", [{"new": 1}])]


def test_a_frames_dicts_with_keys_of_their_own_are_refused():
    with pytest.raises(DataError, match="15,000 different keys"):
        frame_rows(pd.DataFrame({"basket": [{f"sku{number}": 1} for number in range(LINES)]}))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz"])
@pytest.mark.parametrize("short_lines", [0, 1000])
def test_a_huge_line_is_refused(tmp_path, monkeypatch, name, short_lines):
    monkeypatch.setattr("dmxlite.sources.files.decoding.MOST_LINE_BYTES", 1000)
    start = b'{"a": 1}\n' * short_lines
    (tmp_path / name).write_bytes(gzip.compress(start + b" " * 1001 + b"x\n"))
    with pytest.raises(DataError, match="a line of more than 1,000 bytes"):
        read(query(tmp_path, "SELECT * FROM t"))


@pytest.mark.parametrize(
    ("text", "message"), [("a,", "more than 100,000 columns"), ("ab", "first row has a value of")]
)
def test_a_first_line_that_is_no_header_is_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text * 100_001)
    with pytest.raises(DataError, match=message):
        query(tmp_path, "SELECT * FROM t")


def workbook(path, stray, value="x"):
    book = openpyxl.Workbook()
    book.create_sheet("Tidy").append(["c"])
    book.active.append(["a", "b"])
    book.active.append([1, 2])
    book.active[stray] = value
    book.active[stray].number_format = "0.00"
    book.save(path)
    return path


@pytest.mark.parametrize("stray", ["CU1000000", "Z1048576", "XFD5000"])
def test_a_stray_cell_is_named_and_spoils_no_other_sheet(tmp_path, stray):
    book = workbook(tmp_path / "t.xlsx", stray)
    with pytest.raises(DataError, match=f"reaches to {stray}, but only 5 of"):
        query(book, "SELECT a FROM Sheet")
    assert query(book, "SELECT * FROM Tidy").schema.names == ["c"]


def test_a_far_cell_that_only_has_a_format_is_no_matter(tmp_path):
    book = workbook(tmp_path / "t.xlsx", "CU1000000", None)
    assert tuples(query(book, "SELECT * FROM Sheet")) == [(1, 2)]


def test_a_workbook_that_unpacks_out_of_proportion_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dmxlite.sources.files.sheets.MOST_INFLATION", 1)
    with ZipFile(workbook(tmp_path / "t.xlsx", "A3"), "a", ZIP_DEFLATED) as book:
        book.writestr("xl/padding.xml", " " * 2**20)
    with pytest.raises(DataError, match="unpacks to"):
        query(tmp_path, "SELECT * FROM t")


def test_cells_without_addresses_are_counted(tmp_path):
    with ZipFile(workbook(tmp_path / "a.xlsx", "A1000000")) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name, content in parts.items():
            padded = content.replace(b'<c r="A1000000"', b"<c/>" * 98 + b"<c")
            new.writestr(name, re.sub(rb' r="[A-Z]\d+"', b"", padded))
    with pytest.raises(DataError, match="reaches to CU1000000"):
        query(tmp_path / "t.xlsx", "SELECT a FROM Sheet")


def test_a_stray_cell_of_an_ods_file_is_named(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    content = (
        f'<x><table:table table:name="S"><table:table-row>{cell}</table:table-row>'
        '<table:table-row table:number-rows-repeated="999998"/><table:table-row>'
        f'<table:table-cell table:number-columns-repeated="98"/>{cell}</table:table-row>'
        "</table:table></x>"
    )
    with ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("content.xml", content)
    with pytest.raises(DataError, match="reaches to CU1000000"):
        query(tmp_path, "SELECT * FROM t")


def test_the_cells_of_an_xlsb_file_are_found(tmp_path):
    def record(kind, content):
        return bytes([*kind, len(content)]) + content

    link = record([156, 1], struct.pack("<III", 0, 1, 2) + "r1".encode("utf-16-le"))
    row = record([0], struct.pack("<I", 999_999))
    number, blank = record([5], struct.pack("<IId", 98, 0, 1)), record([1], bytes([200, 0, 0, 0]))
    with ZipFile(tmp_path / "t.xlsb", "w") as book:
        book.writestr("xl/workbook.bin", link)
        book.writestr("xl/_rels/workbook.bin.rels", '<x><y Id="r1" Target="s.bin"/></x>')
        book.writestr("xl/s.bin", row + number + blank)
        survey = survey_excel(book, 0)
    assert (str(survey.lowest), survey.area, survey.filled) == ("CU1000000", 99_000_000, 1)
