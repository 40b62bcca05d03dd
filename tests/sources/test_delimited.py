import csv
import io
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite
from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError, OperationalError
from dmxlite.runtime.monitor import Monitor
from tests.sources.helpers import query, read, tuples

TEXT, LONG, DOUBLE, DATE = DataType.TEXT, DataType.LONG, DataType.DOUBLE, DataType.DATE


@pytest.fixture(autouse=True, params=["whole", "a row at a time, spilled"], scope="module")
def pieces(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "whole":
            patch.setattr("dmxlite.sources.files.delimited.PIECE_CHARACTERS", 1)
            patch.setenv("DMXLITE_SPILL_MB", "0.000001")
        yield


CLEAN = """\
Id,Town,Zip,Income,Rate,Born
1,Zürich,01234,90000,0.5,1966-04-08
2,"Ely, Cambs",NA,,1234.25,1971-12-30
"""
ROWS = [
    (1, "Zürich", "01234", 90000, 0.5, datetime(1966, 4, 8)),
    (2, "Ely, Cambs", "NA", None, 1234.25, datetime(1971, 12, 30)),
]
SEMICOLONS = CLEAN.replace(",", ";").replace("Ely;", "Ely,")
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)


def with_dates(first, second):
    return CLEAN.replace("1966-04-08", first).replace("1971-12-30", second)


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234,", "1.234,")
    .replace("90", "90."),
    "thousands commas": CLEAN.replace("90000", '"90,000"').replace("1234.25", '"1,234.25"'),
    "thousands spaces": SEMICOLONS.replace("90000", "90\xa0000").replace("1234.", "1 234."),
    "NULL": CLEAN.replace(",,", ",NULL,"),
    "n/a": CLEAN.replace(",,", ",n/a,"),
    "blank": CLEAN.replace(",,", ", ,"),
    "padded header": HEADER.upper().replace(",", " ,") + FIRST + SECOND,
    "padded fields": SEMICOLONS.replace(";", ", "),
    "empty rows": f"\n{HEADER}\n{FIRST}  \n,,,,,\n,,\n{SECOND} , ,,,,\n\n",
    "title": f"Sales, by town\n\n{CLEAN}",
    "padded title": f"Sales,,,,,\nExported,2020-01-01,,,,\n,,,,,\n{CLEAN}",
    "sep line": f"sep=;\n{SEMICOLONS}",
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator below the header": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "day first": with_dates("08/04/1966", "30/12/1971"),
    "month first": with_dates("4/8/1966", "12/30/1971 12:00:00 AM"),
    "dotted dates": with_dates("08.04.1966", "30.12.1971"),
    "year first": with_dates("1966/04/08", "1971/12/30"),
    "month names": with_dates("8 Apr 1966", '"December 30, 1971"'),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "t.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path

    return save


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("declared", [(), (LONG, TEXT, TEXT, DOUBLE, DOUBLE, DATE)])
@pytest.mark.parametrize("where", ["", "WHERE Rate > 0.4"])
def test_files_as_people_save_them(saved, form, declared, where):
    sql = f"SELECT id, town, zip, income, rate, born FROM t {where}"
    assert tuples(query(saved(SAVED[form]), sql, *declared)) == ROWS


@pytest.mark.parametrize("last", ["Total,,4.0\n,,\n", '"GRAND TOTAL:",3,', ",Totals,4.001"])
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_a_last_row_of_totals_is_skipped_whatever_the_query_reads(tmp_path, last, extension):
    text, file = f"id,n,x\n7,1,1.5\n8,2,2.5\n{last}", tmp_path / f"t.{extension}"
    if extension == "csv":
        file.write_text(text)
    else:
        pd.read_csv(io.StringIO(text)).to_excel(file, index=False)
    db = dmxlite.connect(sources={"Files": tmp_path})
    for column, expected in ("id", [7, 8]), ("n", [1, 2]), ("x", [1.5, 2.5]):
        result = db.execute(f"SELECT * FROM OPENQUERY(Files, 'SELECT {column} FROM t')")
        assert [value for [value] in result] == expected
        assert f"{file.name} holds the totals of the others, and was skipped" in result.notices[0]


@pytest.mark.parametrize(("last", "noticed"), [("Total,5", True), ("Total Energies,3", False)])
def test_a_last_row_that_is_only_named_like_totals_is_data(saved, last, noticed):
    monitor = Monitor()
    rows = query(saved(f"firm,n\nBP,1\nShell,2\n{last}"), "SELECT n FROM t")
    assert len(tuples(rows, monitor)) == 3
    notice = "the last row of t.csv says Total but is no column's sum, and was read as data"
    assert list(monitor.notices) == [notice] * noticed


def test_skipped_rows_are_counted_and_sparse_rows_are_kept(saved):
    monitor = Monitor()
    rows = query(saved("Report\na,b,c\n1,,\n,,\n2,5,\n"), "SELECT b FROM t")
    assert tuples(rows, monitor) == [(None,), (5,)]
    assert sorted(monitor.notices) == [
        "1 empty row of t.csv skipped",
        "1 line above the header of t.csv skipped",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n", {"a": [], "b": []}),
        ("a,b", {"a": [], "b": []}),
        (",a\n0,x\n", {"Column1": [0], "a": ["x"]}),
        ("a,,c\n1,2,3\n", {"a": [1], "Column2": [2], "c": [3]}),
        ("name\nLee, Jo\nKim\nMo\n", {"name": ["Lee, Jo", "Kim", "Mo"]}),
        ("rate\n1,5\n2,25\n", {"rate": [1.5, 2.25]}),
        ("a,b\n1,x;y;z\n2,x;y;z\n", {"a": [1, 2], "b": ["x;y;z"] * 2}),
        ('a,b\n1,5" disk\n', {"a": [1], "b": ['5" disk']}),
        ('"a\nb",c\n"1\n""2""",3\n', {"a\nb": ['1\n"2"'], "c": [3]}),
        ("x;y\n1;€\n".encode("cp1252"), {"x": [1], "y": ["€"]}),
    ],
)
def test_layouts(saved, content, expected):
    assert read(query(saved(content), "SELECT * FROM t")).to_pydict() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "-7"], [0, -7]),
        (["1", "2.5", "1e3"], [1.0, 2.5, 1000.0]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "NULL"], ["NA", "NULL"]),
        (["7", "007"], ["7", "007"]),
        (["7", "0x1F"], ["7", "0x1F"]),
        (["1.5", "inf"], ["1.5", "inf"]),
        (["1.5", "NaN"], [1.5, None]),
        (["1", "9" * 30], ["1", "9" * 30]),
        (["1,2", "3,4"], ["1,2", "3,4"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["03/04/2020"], ["03/04/2020"]),
        (["2020-01-01T03:00+02:00"], [datetime(2020, 1, 1, 1)]),
        (["", ""], [None, None]),
        ([""] * 200 + ["1"], [None] * 200 + [1]),
    ],
)
def test_guessed_types(saved, cells, expected):
    folder = saved("id,x\n" + "".join(f'1,"{cell}"\n' for cell in cells))
    found = read(query(folder, "SELECT x FROM t"))["x"].to_pylist()
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))


def test_a_late_odd_value_is_neither_lost_nor_missing(saved, monkeypatch):
    monkeypatch.setattr("dmxlite.sources.files.delimited.PIECE_CHARACTERS", 1 << 20)
    folder = saved("n,x,town\n" + "1,2,Ely\n" * 600_000 + "1.5,two,Zürich\n")
    assert tuples(query(folder, "SELECT * FROM t"))[-2:] == [
        (1, "2", "Ely"),
        (1.5, "two", "Zürich"),
    ]
    with pytest.raises(DataError, match=r"t.csv, column \[x\], row 600,001: 'two' is not a LONG"):
        read(query(folder, "SELECT x FROM t", LONG))


@pytest.mark.parametrize(
    ("cell", "declared"),
    [("1.234", LONG), ("#DIV/0!", DOUBLE), ("inf", DOUBLE), ("1,23,4", DOUBLE), ("0x1F", LONG)],
)
def test_the_value_is_named_as_written(saved, cell, declared):
    with pytest.raises(DataError, match=f"row 2: '{cell}' is not a {declared.value}"):
        read(query(saved(f'a,b\n1,1\n1,"{cell}"\n'), "SELECT b FROM t", declared))


def test_ambiguous_dates_are_refused_and_the_hint_settles_them(saved):
    folder = saved("id,day\n1,01/01/2020\n2,03/04/2020\n")
    with pytest.raises(DataError, match="row 2: '03/04/2020' could have the day or") as raised:
        read(query(folder, "SELECT day FROM t", DATE))
    with pytest.raises(DataError, match="03/04/2020"):
        read(query(folder, "SELECT id FROM t WHERE day > '2020-02-01'"))
    for style, month in ((103, 4), (101, 3)):
        assert f"CONVERT(date, column, {style})" in raised.value.hint
        rows = query(folder, f"SELECT CONVERT(date, day, {style}) FROM t", DATE)
        assert tuples(rows)[1][0].month == month


def test_a_column_cannot_change_its_date_order(saved):
    with pytest.raises(DataError, match="row 3: '04/13/2020' is not a DATE"):
        read(query(saved("d\n13/04/2020\n14/04/2020\n04/13/2020\n"), "SELECT d FROM t", DATE))


def test_ambiguous_numbers_are_refused_and_the_hint_settles_them(saved):
    folder = saved("id;n\n1;1.234\n")
    with pytest.raises(DataError, match=r"'1\.234' could have a decimal mark or"):
        read(query(folder, "SELECT n FROM t", DOUBLE))
    sql = "SELECT REPLACE(n, '.', ''), CAST(n AS float) FROM t"
    assert tuples(query(folder, sql)) == [("1234", 1.234)]


@pytest.mark.parametrize(
    ("content", "error", "text"),
    [
        ("", DataError, "is empty"),
        (" \n\n", DataError, "is empty"),
        ("a,b\n1,2\n\n3,4,5\n", DataError, "line 4: 3 fields, but the table has 2"),
        ("a,b\n1,2,3\n4,5,6\n", DataError, "line 2: 3 fields, but the table has 2"),
        ("a,b\n1,2\n3\n", DataError, "line 3: 1 field, but the table has 2"),
        ('a,b\n1,"open\n2,x\n', DataError, "line 2: a quote does not close"),
        ('a,b\n1,x\n2,"open\n', DataError, "line 3: a quote does not close"),
        ('a,b\n1,"open\n2,x\n3,"too\n4,y\n', DataError, "line 2: a quote does not close"),
        ('a,b\r1,"open\r2,x\r3,"too\r4,y\r', DataError, "line 2: a quote does not close"),
        ('a, b\n1, "open\n2, x\n3, "too\n', DataError, "line 2: a quote does not close"),
        (b"PK\x03\x04\x14\x00\x06\x00", OperationalError, "not a text file"),
    ],
)
def test_malformed_files(saved, content, error, text):
    with pytest.raises(error, match=text):
        read(query(saved(content), "SELECT a FROM t"))


def test_each_reading_sees_the_file_afresh(saved):
    rows = query(saved("a,b\n1,2\n"), "SELECT b FROM t")
    assert tuples(rows) == [(2,)]
    saved("a,b\n1,3\n")
    assert tuples(rows) == [(3,)]
    saved("b,a\n1,3\n")
    with pytest.raises(OperationalError, match="changed"):
        read(rows)


CELL = st.text('ab,;"\n\t|é 1\xa0', max_size=6)


@given(
    rows=st.lists(st.tuples(CELL.filter(str.strip), CELL, CELL), max_size=5),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_what_the_csv_module_writes_is_read_back_trimmed(
    tmp_path_factory, rows, separator, encoding
):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "y", "z"), *rows])
    file = tmp_path_factory.getbasetemp() / "written.csv"
    file.write_bytes(text.getvalue().encode(encoding))
    found = tuples(query(file, "SELECT x, y, z FROM written", TEXT, TEXT, TEXT))
    assert found == [tuple(cell.strip() or None for cell in row) for row in rows]


def test_telco_churn_equals_pandas(real_data, monkeypatch):
    monkeypatch.setattr("dmxlite.sources.files.delimited.PIECE_CHARACTERS", 1 << 18)
    file = real_data / "public" / "telco_churn.csv"
    expected = pd.read_csv(file, na_values=[" "])
    table = read(query(file, "SELECT * FROM telco_churn"))
    assert table["TotalCharges"].null_count == 11
    assert table.to_pydict() == pa.Table.from_pandas(expected).to_pydict()


@pytest.mark.parametrize(
    ("last", "value"),
    [("2.50", 2.5), (" 3 ", 3.0), ("NA", None), ("NaN", None), ('"1,234.5"', 1234.5)],
)
def test_a_column_that_begins_as_plain_fractions_may_end_otherwise(tmp_path, last, value):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,1.10\n" * 200 + f",\n2,{last}\n")
    assert tuples(query(tmp_path, "SELECT b FROM t")) == [(1.1,)] * 200 + [(value,)]
    text = tuples(query(tmp_path, "SELECT b FROM t", DataType.TEXT))
    assert text == [("1.10",)] * 200 + [(last.strip(' "'),)]


def test_a_quote_within_a_value_does_not_limit_the_length_of_others(tmp_path):
    notes = ["x"] * 100 + ['a 5" disk', "y" * 200_000]
    (tmp_path / "t.csv").write_text("Id,Note\n" + "".join(f"1,{note}\n" for note in notes))
    assert tuples(query(tmp_path, "SELECT Note FROM t")) == [(note,) for note in notes]


def test_quotes_within_values_do_not_hide_those_around_line_breaks(tmp_path):
    lines = ['1,a 5" disk', '2,"two\nlines"', '3,a 3" disk', '4,"""\n"""', '5,""', '6,"\n7,x\n"']
    (tmp_path / "t.csv").write_text("\n".join(["Id,Note", *lines]), newline="")
    notes = [note for (note,) in tuples(query(tmp_path, "SELECT Note FROM t"))]
    assert notes == ['a 5" disk', "two\nlines", 'a 3" disk', '"\n"', None, "7,x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("judged", [8, 10, 12, 14, 16])
def test_the_encoding_is_judged_by_the_beginning(tmp_path, monkeypatch, encoding, judged):
    monkeypatch.setattr("dmxlite.sources.files.decoding._JUDGED_BYTES", judged)
    towns = ["Zürich", "Évry", "Besançon", "Malmö", "Cité"]
    (tmp_path / "t.csv").write_text("\n".join(["Town", *towns]), encoding, newline="")
    assert tuples(query(tmp_path, "SELECT Town FROM t")) == [(town,) for town in towns]


def test_another_encoding_past_the_beginning_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dmxlite.sources.files.decoding._JUDGED_BYTES", 8)
    (tmp_path / "t.csv").write_text("Town\nEly\nYork\nBath\nZürich\n", "cp1252")
    with pytest.raises(DataError, match="not in one encoding"):
        query(tmp_path, "SELECT Town FROM t")


@pytest.mark.parametrize(
    "rows",
    [
        ["1,30,F,Ely", "2,41,M,York", "3,25,F,Bath"],
        ["7,5,3,1", "2,41,6,0", "3,25,1,1"],
        ["0.5,1.5,2.5,3.5", "2,41,6,0", "3,25,1,1"],
    ],
)
def test_a_mostly_blank_header_is_no_title(tmp_path, rows):
    (tmp_path / "t.csv").write_text("\n".join(["Id,,,", *rows]))
    found = query(tmp_path, "SELECT * FROM t")
    assert found.schema.names == ["Id", "Column2", "Column3", "Column4"]
    assert len(tuples(found)) == 3


def test_years_under_a_title_are_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("Sales,,\nTown,2019,2020\nEly,2019,7\nYork,5,2020\n")
    assert query(tmp_path, "SELECT * FROM t").schema.names == ["Town", "2019", "2020"]


def test_a_file_that_changes_between_readings_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("Id,Rate\n1,0.50\n")
    rows = query(tmp_path, "SELECT Id, Rate FROM t", LONG, TEXT)
    (tmp_path / "t.csv").write_text("Id,Rate\n2,0.75\n1,0.50\n")
    with pytest.raises(OperationalError, match="changed while it was being read"):
        read(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_below_plain_rows_shows_the_encoding(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr("dmxlite.sources.files.decoding._BLOCK_BYTES", 6)
    towns = ["Ely", "York", "Bath", "Zürich", "Leeds", "Hull", "Évry", "Cité"]
    (tmp_path / "t.csv").write_text("\n".join(["Town", *towns]), encoding, newline="")
    assert tuples(query(tmp_path, "SELECT Town FROM t")) == [(town,) for town in towns]


@pytest.mark.parametrize("empty", ["", ",\n", '"",""\n', " , \n"])
def test_a_gap_in_the_only_column_read_is_no_empty_row(tmp_path, empty):
    (tmp_path / "t.csv").write_text(f'Id,Age\n1,30\n"2",\n{empty}-3,\n4,41\n')
    assert tuples(query(tmp_path, "SELECT Age FROM t")) == [(30,), (None,), (None,), (41,)]
