"""COPY to a workbook that someone has worked on. openpyxl makes the workbooks, and reads them."""

import re
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet.table import Table

import dmxlite
from dmxlite.errors import DataError, NotSupportedError, OperationalError
from dmxlite.sources.writers import sheets, workbooks

DAY = datetime(2020, 1, 31, 10, 30)
OLD = [("id", "name", "day"), (1, "ann", DAY), (2, "bob", DAY)]
NEW = [(3, "<cy> & co", DAY), (4, None, None)]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    book.active.title = "Scores"
    for row in OLD:
        book.active.append(row)
    book.create_sheet("Notes")["A1"] = "keep me"
    return book


def copy(mode, rows=NEW, names=OLD[0]):
    table = pa.table(list(zip(*rows, strict=True)), list(names))
    statement = f"COPY (SELECT * FROM @rows AS t) TO 'b.xlsx' WITH {mode}"
    return dmxlite.connect().execute(statement, {"rows": table})


def saved():
    return openpyxl.load_workbook("b.xlsx")


def parts():
    with ZipFile("b.xlsx") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(changed):
    contents = parts() | changed
    with ZipFile("b.xlsx", "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def refused(mode, error, message, **arguments):
    before = Path("b.xlsx").read_bytes()
    with pytest.raises(error, match=message):
        copy(mode, **arguments)
    assert Path("b.xlsx").read_bytes() == before


def add_table(sheet, reference="A1:C3", **options):
    sheet.add_table(Table(displayName="Table1", ref=reference, **options))


@pytest.mark.parametrize(
    ("mode", "expected"), [("APPEND", OLD + NEW), ("OVERWRITE", OLD[:1] + NEW)]
)
def test_all_but_the_written_sheet_is_kept_byte_for_byte(book, mode, expected):
    chart = BarChart()
    chart.add_data(Reference(book.active, 1, 1, 1, 3))
    book["Notes"].add_chart(chart)
    book["Notes"]["A1"].comment = Comment("a remark", "ann")
    book.save("b.xlsx")
    rewrite({"customXml/item1.xml": b"<label/>"})
    before = parts()
    copy(mode)
    changed = {name for name, content in before.items() if parts()[name] != content}
    assert changed <= {SHEET, "xl/sharedStrings.xml"}
    assert list(saved()["Scores"].values) == expected
    assert saved()["Notes"]["A1"].value == "keep me"
    assert (b"bob" in b"".join(parts().values())) == (mode == "APPEND")


def test_a_sheet_is_replaced_only_if_it_is_plainly_the_one(book):
    book.save("b.xlsx")
    refused("OVERWRITE", OperationalError, r"several sheets.*\[Scores\]", names="abc")
    book.active.title = "Sheet1"
    book.active.merge_cells("A2:B2")
    book.save("b.xlsx")
    result = copy("OVERWRITE", names="abc")
    assert result.notices == ["sheet [Sheet1] was replaced, and the other sheets were kept"]
    assert [list(sheet.values) for sheet in saved()] == [[tuple("abc"), *NEW], [("keep me",)]]


def test_an_only_sheet_is_replaced_whole_and_keeps_its_name(book):
    del book["Notes"]
    book.active["F9"] = "=1+1"
    book.save("b.xlsx")
    copy("OVERWRITE", names="abc")
    assert list(saved()["Scores"].values) == [tuple("abc"), *NEW]


def test_a_replaced_sheet_keeps_its_table_if_the_columns_are_the_same(book):
    add_table(book.active)
    book.save("b.xlsx")
    refused("OVERWRITE", NotSupportedError, "tables", names=("name", "id", "day"))
    copy("OVERWRITE", NEW[:1])
    assert saved().active.tables["Table1"].ref == "A1:C2"


@pytest.mark.parametrize("mode", ["APPEND", "OVERWRITE"])
def test_what_cannot_be_kept_right_is_refused(book, mode, monkeypatch):
    book["Notes"]["B1"] = "=SUM(Scores!A:A)"
    book.save("b.xlsx")
    refused(mode, NotSupportedError, r"formula results in its sheet \[Notes\]")
    book["Notes"]["B1"] = None
    book.save("b.xlsx")
    with monkeypatch.context() as patch:
        patch.setattr(workbooks, "MOST_WORKBOOK_BYTES", 1000)
        refused(mode, DataError, "unpacks to more than")
    rewrite({SHEET: parts()[SHEET][:-200]})
    refused(mode, OperationalError, "as a workbook")
    Path("b.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(500))
    refused(mode, OperationalError, "without a password")


@pytest.mark.parametrize(("table", "grown"), [("A1:C3", "A1:C5"), ("A1:C9", "A1:C9"), ("", "")])
def test_rows_go_directly_below_the_data(book, table, grown):
    sheet = book.active
    for row in range(4, 501):
        sheet.cell(row, 2).font = Font(bold=True)
    sheet["E4"], sheet["E20"] = "beside", "further down"
    sheet.row_dimensions[4].height = 30
    if table:
        add_table(sheet, table)
    else:
        sheet.auto_filter.ref = "A1:C3"
    book.save("b.xlsx")
    copy("APPEND", [row[::-1] for row in NEW], ("DAY", "name", "id"))
    sheet = saved().active
    assert [row[:3] for row in sheet.values if any(row[:3])] == OLD + NEW
    assert [sheet[cell].value for cell in ("A4", "E4", "E20")] == [3, "beside", "further down"]
    assert (sheet["B4"].font.bold, sheet.row_dimensions[4].height) == (True, 30)
    if table:
        assert (sheet.tables["Table1"].ref, sheet.tables["Table1"].autoFilter.ref) == (grown, grown)
    else:
        assert sheet.auto_filter.ref == "A1:C5"


def test_a_table_may_lie_under_a_title_and_over_a_note(book):
    sheet = book.active
    sheet.move_range("A1:C3", rows=2, cols=1)
    sheet["A1"], sheet["B9"] = "Scores of the week", "a note"
    add_table(sheet, "B3:D5")
    book.save("b.xlsx")
    copy("APPEND")
    sheet = saved().active
    assert [tuple(cell.value for cell in row) for row in sheet["B3:D7"]] == OLD + NEW
    assert sheet.tables["Table1"].ref == "B3:D7"
    refused("APPEND", DataError, "would cover B9")


def test_rows_are_not_put_under_totals_or_into_merged_cells(book):
    book.active.merge_cells("A5:B5")
    book.save("b.xlsx")
    refused("APPEND", DataError, "would cover A5:B5")
    add_table(book.active, totalsRowCount=1)
    book.save("b.xlsx")
    refused("APPEND", NotSupportedError, "totals row")
    Path("b.xlsx").unlink()
    copy("APPEND", [("a", 1), ("b", 2), ("Total", 3)], "kn")
    refused("APPEND", DataError, "holds totals", rows=[("c", 4)], names="kn")


def test_a_sparkline_is_no_formula(book):
    book.save("b.xlsx")
    line = b'<extLst><ext uri="u"><xm:f xmlns:xm="x">A2:A3</xm:f></ext></extLst></worksheet>'
    rewrite({SHEET: parts()[SHEET].replace(b"</worksheet>", line)})
    copy("APPEND")
    assert parts()[SHEET].endswith(line)


def test_new_cells_take_the_format_above_unless_it_would_change_their_type(book):
    book.epoch = CALENDAR_MAC_1904
    book.active["A3"].number_format = "0.0%"
    book.active["C3"].number_format = "dd.mm.yyyy"
    book.save("b.xlsx")
    copy("APPEND", NEW[:1])
    copy("APPEND", [(DAY, "a", 0.1 + 0.2)])
    sheet = saved().active
    assert [cell.number_format for cell in sheet[4]] == ["0.0%", "General", "dd.mm.yyyy"]
    assert list(sheet.values)[3:] == [NEW[0], (DAY, "a", 0.1 + 0.2)]


def test_a_sheet_with_prefixes_and_no_addresses_is_appended_to(book):
    book.save("b.xlsx")
    xml = re.sub(rb' r="\w+"', b"", parts()[SHEET]).replace(b"xmlns=", b"xmlns:x=")
    rewrite({SHEET: re.sub(rb"(</?)(?=\w)", rb"\1x:", xml)})
    copy("APPEND")
    assert list(openpyxl.load_workbook("b.xlsx", read_only=True).active.values) == OLD + NEW


def test_too_many_rows_are_refused_before_any_is_written(book, monkeypatch):
    monkeypatch.setattr(sheets, "cell_endings", None)
    with pytest.raises(DataError, match="at most 1,048,576 rows"):
        dmxlite.connect().execute(
            "COPY (SELECT * FROM @rows AS t) TO 'b.xlsx'",
            {"rows": pa.table({"n": pa.repeat(1, 1_048_576)})},
        )


def test_an_append_to_a_blank_sheet_starts_with_the_header(book):
    book.active.delete_rows(1, len(OLD))
    book.active["A1"].font = Font(bold=True)
    book.save("b.xlsx")
    copy("APPEND", OLD[1:])
    copy("APPEND", NEW[:1])
    assert list(saved()["Scores"].values) == [*OLD, NEW[0]]
    assert saved()["Scores"]["A1"].font.bold
    assert saved()["Notes"]["A1"].value == "keep me"
    assert parts()[SHEET].count(b'<row r="1"') == 1
