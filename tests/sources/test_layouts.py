"""Headers, comments, footers and the options that settle them."""

import re
from datetime import datetime
from zipfile import ZipFile

import openpyxl
import pytest

import dmxlite
from dmxlite.syntax.printer import format_node

NAMED = {"Id": [1, 2], "Age": [30, 41]}
UNNAMED = {"Column1": [1, 2], "Column2": [30, 41]}


@pytest.fixture
def read(tmp_path):
    def read(content, options="", name="t.csv", sql="SELECT * FROM t"):
        if content is not None:
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name).write_bytes(data)
        db = dmxlite.connect()
        clause = options and f"WITH ({options})"
        db.execute(f"CREATE DATA SOURCE S FROM @at {clause}", {"at": str(tmp_path)})
        result = db.execute("SELECT * FROM OPENQUERY(S, @sql) AS t", {"sql": sql})
        return result.to_arrow().to_pydict(), " ".join(result.notices)

    return read


@pytest.mark.parametrize(
    ("content", "expected", "notice"),
    [
        ("1,30\n2,41\n", UNNAMED, "is read as a case"),
        ("Export\n\n1\tx\n2\ty\n", {"Column1": [1, 2], "Column2": ["x", "y"]}, "1 line above the first row"),
        ("?,x,5\n2,y,6\n", {"Column1": [None, 2], "Column2": ["x", "y"], "Column3": [5, 6]}, "case"),
        ("Al,1990\nBo,1985\n", {"Column1": ["Al", "Bo"], "Column2": [1990, 1985]}, "a case"),
        ("Town,2019,2020\nEly,5,7\n", {"Town": ["Ely"], "2019": [5], "2020": [7]}, "as names"),
        ("0,1\n5,7\n", {"0": [5], "1": [7]}, "as names"),
        ("Town,2020-01-31\nEly,5\n", {"Town": ["Ely"], "2020-01-31": [5]}, ""),
        ("Al,Ely\nBo,York\n", {"Al": ["Bo"], "Ely": ["York"]}, ""),
        ('# a "note, this\n' * 150 + "\nId,Age\n1,30\n2,41\n", NAMED, "150 comment lines"),
        ("# free, to use\nName,Town\nAl,Ely\n", {"Name": ["Al"], "Town": ["Ely"]}, "1 comment"),
        ("# note\n#,Age\n1,30\n2,41\n", {"#": [1, 2], "Age": [30, 41]}, "1 comment line"),
        ("# x,y\n1,30\n2,41\n", {"# x": [1, 2], "y": [30, 41]}, ""),
        ("#Tag,Town\nAl,Ely\n", {"#Tag": ["Al"], "Town": ["Ely"]}, ""),
        ("#f00,1\n#0f0,7\nblue,3\n", {"Column1": ["#f00", "#0f0", "blue"], "Column2": [1, 7, 3]}, "case"),
        ("Id,Age\n,years\n1,30\n2,41\n", NAMED, "row of units (years)"),
        ("Id,Age\n,-\n1,30\n2,41\n", NAMED, "row of dashes"),
        ("Who,What,\nId,Age,Town\n1,30,A\n2,41,B\n", NAMED | {"Town": ["A", "B"]}, "1 line above"),
        ("Crashes,,\nId,Age,hurt\n1,30,hurt\n2,41,no\n", NAMED | {"hurt": ["hurt", "no"]}, "1 line above"),
        ("n\n1\n2\n3\n4\n5\nabout 6\n", {"n": [*"12345", "about 6"]}, "row 6 has 'about 6' among"),
        ('Id,Age\n1,30\n2,41\n\n"Ages of two, in years"\nSource: made up\n', NAMED, "2 lines of notes"),
        ("Name\nAl B\n\nCy D\n", {"Name": ["Al B", "Cy D"]}, ""),
        ("Id,Age\n-,(a)\n1,30\n2,41\n", NAMED, "row of units"),
        ("Name,Size\nAl,M\nBo,41\nCy,38\n", {"Name": ["Al", "Bo", "Cy"], "Size": ["M", "41", "38"]}, ""),
        ("Name,Size\ntext,(m)\nBo,41\nCy,38\n", {"Name": ["Bo", "Cy"], "Size": [41, 38]}, "row of units"),
        ("Name,Age\nAl,unknown\nBo,41\n", {"Name": ["Al", "Bo"], "Age": ["unknown", "41"]}, ""),
        ("Id,Age\r\n--,---\r\n1,30\r\n2,41\r\n\r\n(2 rows affected)\r\n", NAMED, "row of dashes"),
        ("Id\n1\n\n(1 row affected)\n\nCompletion time: 2020-01-31T10:00:00.1+01:00\n", {"Id": [1]}, "2 lines of notes"),
        ("1\t\0\r\n2\tA\r\n".encode("utf-16"), {"Column1": [1, 2], "Column2": [None, "A"]}, "case"),
        ("Firm,a,b\nX,380,1\nY,600,0\nZ,125,0\nTotal,263,1\n", {"Firm": ["X", "Y", "Z", "Total"], "a": [380, 600, 125, 263], "b": [1, 0, 0, 1]}, "does not fit"),
        ("Firm,a,b\nX,1,10%\nY,2,25%\nTotal,3,17.5%\n", {"Firm": ["X", "Y"], "a": [1, 2], "b": [0.1, 0.25]}, "was skipped"),
    ],
)  # fmt: skip
def test_what_surrounds_a_table(read, content, expected, notice):
    table, notices = read(content)
    assert table == expected
    assert notice in notices if notice else not notices


@pytest.mark.parametrize("name", ["t.txt", "t.dat", "t.data"])
@pytest.mark.parametrize("content", ["Id\tAge\n1\t30\n2\t41\n", " Id  Age\n  1   30 \n  2   41\n"])
def test_other_names_for_text(read, name, content):
    assert read(content, name=name)[0] == NAMED


def test_a_description_beside_a_table_is_not_its_rival(read, tmp_path):
    (tmp_path / "t.txt").write_text("About this table")
    assert read("Id,Age\n1,30\n2,41\n")[0] == NAMED


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\nc,d\n", "HEADER = FALSE", {"Column1": ["a", "c"], "Column2": ["b", "d"]}),
        ("10,20\n1,2\n", "header = TRUE", {"10": [1], "20": [2]}),
        ("a,b\nc,d\nId,Age\n1,30\n2,41\n", "SKIP_ROWS = 2", NAMED),
        ("a,b\n1;30\n2;41\n", "SKIP_ROWS = 1, HEADER = FALSE", UNNAMED),
        ("Id:Age\n1:30\n2:41\n", "SEPARATOR = ':'", NAMED),
        ("a;b\tc\n1;2\t3\n", r"SEPARATOR = '\t'", {"a;b": ["1;2"], "c": [3]}),
        ('Id Name\n1\t "Al  B"\n', "SEPARATOR = ' '", {"Id": [1], "Name": ["Al  B"]}),
        ('1,2\n"a",b\n', "SEPARATOR = '', HEADER = FALSE", {"Column1": ["1,2", '"a",b']}),
        ("a,b,c\na,b\nc\n", "HEADER = FALSE", {"Column1": ["a,b,c", "a,b", "c"]}),
        ("x,y\n1.5,a\n-9.0,-\n", "MISSING = (-9, '-')", {"x": [1.5, None], "y": ["a", None]}),
        ("x;d\n1.234;3/4/20\n", "DECIMAL = ',', DATE_ORDER = 'DMY'", {"x": [1234], "d": [datetime(2020, 4, 3)]}),
    ],
)  # fmt: skip
def test_options(read, content, options, expected):
    assert read(content, options)[0] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("HEADERS = TRUE", "did you mean .HEADER."),
        ("HEADER = 1", "must be TRUE or FALSE"),
        ("SEPARATOR = ';;'", "one ASCII character"),
        ("SKIP_ROWS = -1", "0 or more"),
        ("MISSING = NULL", "MISSING must be"),
        ("DECIMAL = ('.', ',')", "DECIMAL must be"),
        ("MISSING = 'a', missing = 'b'", "given twice"),
        ("SKIP_ROWS = 5", "empty below line 5"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(dmxlite.Error, match=message):
        read("a\n1\n", options)


@pytest.mark.parametrize("lines", [["a,b,c", "a,b", "c"], ["c", "a,b,c", "b,a", "a,d,b,e"]])
def test_ragged_lines_whose_items_recur_are_read_whole(tmp_path, lines):
    (tmp_path / "t.csv").write_text("\n".join(lines))
    db = dmxlite.connect(sources={"S": tmp_path})
    result = db.execute("SELECT Column1 FROM OPENQUERY(S, 'SELECT * FROM t') AS t")
    assert [line for [line] in result] == lines
    assert "STRING_SPLIT(Column1, ',')" in result.notices[0]


@pytest.mark.parametrize("text", ["Name,Town,Land\nAnn,Rome\nBo\n", "a,b,c\na,1\nc\n"])
def test_other_ragged_lines_are_refused_with_the_way_to_read_baskets(read, text):
    with pytest.raises(dmxlite.DataError, match="line 2: 2 fields") as raised:
        read(text)
    assert "HEADER = FALSE, SEPARATOR = ''" in raised.value.hint


def test_options_are_saved_shown_and_kept_by_another_location(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n?;-\n")
    script = "CREATE DATA SOURCE S FROM 'elsewhere' WITH (HEADER = FALSE, MISSING = ('?', '-'))"
    assert format_node(dmxlite.parse(script)[0]).split() == script.split()
    with dmxlite.connect(tmp_path / "catalog") as db:
        db.execute(script)
    with dmxlite.connect(tmp_path / "catalog", sources={"s": tmp_path}) as db:
        query = "SELECT * FROM OPENQUERY(S, 'SELECT * FROM t') AS t"
        assert db.execute(query).fetchall() == [("x", "y"), (None, None)]
        db.add_source("S", tmp_path, missing="?")
        assert db.execute(query).fetchall() == [("x", "y"), (None, "-")]
        shown = db.execute("SELECT DESCRIPTION FROM $SYSTEM.MDSCHEMA_INPUT_DATASOURCES")
        assert shown.fetchall() == [("WITH (HEADER = FALSE, MISSING = '?')",)]


def test_options_are_completed():
    offers = dmxlite.connect().complete("CREATE DATA SOURCE S FROM 'f' WITH (HEADER = TRUE, D")
    assert {offer.text for offer in offers} == {"DATE_ORDER", "DECIMAL"}


def sheet(tmp_path, rows, merged=(), corner=(1, 1)):
    book = openpyxl.Workbook()
    for row, cells in enumerate(rows, corner[0]):
        for column, cell in enumerate(cells, corner[1]):
            book.active.cell(row, column, cell)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")


def test_sheets_have_the_same_headings_and_options(read, tmp_path):
    sheet(tmp_path, [[1, 30], [2, 41]], corner=(3, 2))
    assert read(None)[0] == UNNAMED
    sheet(tmp_path, [["a", "b"], ["Id", "Age"], [1, 30], [2, 41]], corner=(2, 1))
    assert read(None, "SKIP_ROWS = 2")[0] == NAMED
    sheet(tmp_path, [["Id", "Age"], [None, "years"], [1, 30], [2, 41]])
    assert read(None)[0] == NAMED


def test_merged_text_and_dates_fill_their_rows_and_numbers_do_not(read, tmp_path):
    day = datetime(2020, 1, 31)
    rows = [["Town", "Day", "Rent", "n"], ["Ely", day, 500, 1], [None, None, None, 2]]
    sheet(tmp_path, rows, ["C4:C5", "D4:D5", "E4:E5"], corner=(3, 3))
    table, notices = read(None)
    assert table == {"Town": ["Ely"] * 2, "Day": [day] * 2, "Rent": [500, None], "n": [1, 2]}
    assert re.search("2 merged cells .* filled.*1 merged cell .* left missing", notices)


def test_a_formula_needs_a_saved_result(read, tmp_path):
    sheet(tmp_path, [["a", "b"], [1, 2], [3, "=B3*2"]], corner=(1, 2))
    assert read(None, sql="SELECT a FROM t")[0] == {"a": [1, 3]}
    with pytest.raises(dmxlite.DataError, match="cell C3: its formula has no saved result"):
        read(None)
    with ZipFile(tmp_path / "t.xlsx") as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with ZipFile(tmp_path / "t.xlsx", "w") as book:
        for name, content in parts.items():
            book.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>6</v>", content))
    assert read(None)[0] == {"a": [1, 3], "b": [2, 6]}


def test_decimal_commas_between_commas_stay_text_with_the_way_to_read_them(read):
    table, notices = read('x,Items,Zip\n"1\xa0234,5","1,2",01234\n"3,25","3,4,5",12345\n')
    assert table["x"] == ["1\xa0234,5", "3,25"]
    assert "[x]" in notices
    assert notices.count("WITH (DECIMAL = ',')") == 1
    assert read(None, "DECIMAL = ','")[0]["x"] == [1234.5, 3.25]


@pytest.mark.parametrize(
    ("stored", "whole"), [("e\u0300", "\xe8"), ("\xe8", "\xe8"), ("\u03a9", "\u03a9")]
)
def test_accents_are_joined_to_their_letters(read, stored, whole):
    assert read(f"Id,x\n1,{stored}\n")[0]["x"] == [whole]
