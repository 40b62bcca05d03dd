from datetime import date, datetime

import openpyxl
import pytest

from dmxlite.cases.schema import DataType
from dmxlite.errors import BindError, DataError, OperationalError
from dmxlite.runtime.monitor import Monitor
from tests.sources.helpers import query, read, tuples

HEADER = ["Id", "Zip", "Price", "Day", "Paid"]
TYPES = (DataType.LONG, DataType.TEXT, DataType.DOUBLE, DataType.DATE, DataType.BOOLEAN)
FIRST = [1, "01234", 1.234, date(2020, 1, 31), True]
SECOND = [2, 56789, 1234.5, datetime(2020, 2, 1, 10, 30), False]
EXPECTED = [(1, "01234", 1.234, datetime(2020, 1, 31), True), (2, "56789", *SECOND[2:])]


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, FIRST, SECOND],
        [["Sales"], [], ["Printed", "today"], HEADER, [], FIRST, [" "], SECOND],
        [["Sales"], *([None] * 6 + row for row in (HEADER, FIRST, SECOND))],
        [[f" {name.upper()} " for name in HEADER], FIRST, SECOND],
        [HEADER, FIRST, ["2", " 56789", "1,234.5", "2020-02-01 10:30", "FALSE"]],
        [HEADER, FIRST, ["2", "56789", "1.234,5", "01.02.2020 10:30", "no"]],
    ],
)
def test_untidy_sheets_read_as_the_tidy_one(tmp_path, rows):
    save(tmp_path / "t.xlsx", Data=rows, Sheet2=[])
    assert tuples(query(tmp_path, "SELECT * FROM t", *TYPES)) == EXPECTED
    assert tuples(query(tmp_path, "SELECT id, zip FROM t WHERE price > 2", *TYPES[:2])) == [
        (2, "56789")
    ]


def test_what_is_skipped_is_counted_and_errors_do_not_become_missing(tmp_path):
    save(tmp_path / "t.xlsx", Data=[["Title"], ["a", "b"], ["#N/A", 1], [], [2, "#DIV/0!"]])
    monitor = Monitor()
    assert tuples(query(tmp_path, "SELECT a FROM t"), monitor) == [(None,), (2,)]
    assert monitor.notices == [
        "1 empty row of sheet [Data] of t.xlsx skipped",
        "1 line above the header of sheet [Data] of t.xlsx skipped",
        "1 value '#N/A' in column [a] of sheet [Data] of t.xlsx read as missing",
    ]
    with pytest.raises(DataError, match=r"column \[b\], row 2: '#DIV/0!' is not a LONG"):
        read(query(tmp_path, "SELECT b FROM t", DataType.LONG))


def test_a_workbook_that_excel_has_open_is_still_alone_in_its_folder(tmp_path):
    save(tmp_path / "Shop.xlsx", Left=[["a"], [1]])
    (tmp_path / "~$Shop.xlsx").write_bytes(b"\x03ann")
    assert tuples(query(tmp_path, "SELECT a FROM [Left$]")) == [(1,)]


def test_sheets_are_tables(tmp_path):
    book = save(tmp_path / "Shop.xlsx", Left=[["a"], [1]], Right=[["b"], [2]], Blank=[])
    (tmp_path / "other.csv").write_text("c\n3\n")
    assert tuples(query(book, "SELECT a, b FROM [left], [Right$]")) == [(1, 2)]
    assert tuples(query(tmp_path, "SELECT b, c FROM [shop$right], other")) == [(2, 3)]
    for table, error, message in [
        ("Shop", BindError, r"\[Shop\$Left\], \[Shop\$Right\]$"),
        ("Rihgt", BindError, r"did you mean \[Right\]"),
        ("Blank", DataError, "is empty"),
    ]:
        with pytest.raises(error, match=message):
            query(book, f"SELECT * FROM {table}")
    book.write_text("a,b\n")
    with pytest.raises(OperationalError, match="as a workbook"):
        query(book, "SELECT * FROM Shop")


@pytest.mark.parametrize(
    ("under", "kept", "notes"),
    [
        ([["Total", 3], [], ["Source: made up"], ["Rounded"]], [], 2),
        ([[], ["All of these figures are rounded."], [], ["2020 edition"]], [], 2),
        ([["Rome"], [], ["(3 rows affected)"]], [("Rome", None)], 1),
        ([[], ["New York"]], [("New York", None)], 0),
        ([["Note: no empty row above"]], [("Note: no empty row above", None)], 0),
    ],
)
def test_notes_under_a_table_are_skipped(tmp_path, under, kept, notes):
    save(tmp_path / "t.xlsx", Data=[["Town", "Shops"], ["Ely", 1], ["Ulm", 2], *under])
    monitor = Monitor()
    assert tuples(query(tmp_path, "SELECT * FROM t"), monitor) == [("Ely", 1), ("Ulm", 2), *kept]
    counts = [int(notice.split()[0]) for notice in monitor.notices if "of notes" in notice]
    assert sum(counts) == notes
