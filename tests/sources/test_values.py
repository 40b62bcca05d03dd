"""Text becomes a value by one set of rules, whatever kind of source holds it."""

import csv
import json
import sqlite3
from contextlib import closing
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dmxlite

KINDS = ["tsv", "xlsx", "jsonl", "parquet", "frame", "categories", "stream", "sqlite"]


def location(kind, cells, folder):
    """A table `t` of an Id and a column `x` of this text."""
    rows = [{"Id": number, "x": cell} for number, cell in enumerate(cells)]
    table, path = pa.Table.from_pylist(rows), folder / f"t.{kind}"
    match kind:
        case "frame" | "categories":
            return {"t": table.to_pandas(strings_to_categorical=kind == "categories")}
        case "stream":
            return {"t": table.to_reader(max_chunksize=1)}
        case "tsv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t").writerows([("Id", "x"), *enumerate(cells)])
        case "xlsx":
            book = openpyxl.Workbook()
            for row in [("Id", "x"), *enumerate(cells)]:
                book.active.append(row)
            book.save(path)
        case "jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        case "parquet":
            pq.write_table(table, path)
        case "sqlite":
            with closing(sqlite3.connect(path)) as connection:
                table.to_pandas().to_sql("t", connection, index=False)
            return f"sqlite:///{path}"
    return path


@pytest.fixture(params=KINDS)
def load(request, tmp_path):
    def load(cells, data_type, **options):
        db = dmxlite.connect()
        db.add_source("S", location(request.param, cells, tmp_path), **options)
        db.execute(f"CREATE MINING STRUCTURE X (Id LONG KEY, x {data_type} DISCRETE)")
        notices = db.execute("INSERT INTO X (Id, x) OPENQUERY(S, 'SELECT Id, x FROM t')").notices
        return [x for [x] in db.execute("SELECT x FROM X.CASES ORDER BY Id")], " ".join(notices)

    return load


def days(*dates):
    return [datetime.fromisoformat(date) for date in dates]


@pytest.mark.parametrize(
    ("cells", "data_type", "expected"),
    [
        (["1,234", "2,500.5"], "DOUBLE", [1234, 2500.5]),
        (["1,234", "2,5"], "DOUBLE", [1.234, 2.5]),
        (["1.234", "2.500"], "DOUBLE", [1.234, 2.5]),
        (["$1,250.50", "-$3", "$-4", "($5)", "$ (6)", "7"], "DOUBLE", [1250.5, -3, -4, -5, -6, 7]),
        (["1.250,50 €", "\u22123 €", "(4€)"], "DOUBLE", [1250.5, -3, -4]),
        (["1.234,50-", "2,25", "7-", "3,5- €"], "DOUBLE", [-1234.5, 2.25, -7, -3.5]),
        (["\u20135", "1\u2019234.5", "1\u2009000", "2\xa0000"], "DOUBLE", [-5, 1234.5, 1000, 2000]),
        (["1/13/2020 3:04\u202fPM", "5\xa0Jan\xa02020"], "DATE", days("2020-01-13 15:04", "2020-01-05")),
        (["7%", "12.5 %", "(3%)"], "DOUBLE", [0.07, 0.125, -0.03]),
        (["(1,250)", "1,000,000"], "LONG", [-1250, 10**6]),
        (["Y", "n", "T", "f", "1.0", "0.0"], "BOOLEAN", [True, False] * 3),
        (["03/04/2020", "13/04/2020"], "DATE", days("2020-04-03", "2020-04-13")),
        (["04/13/2020", "03/04/2020"], "DATE", days("2020-04-13", "2020-03-04")),
        (
            ["1949-01", "Feb-95", "Mar 2013", "2020 Q2", "2020Q3", "10/2020"],
            "DATE",
            days("1949-01-01", "1995-02-01", "2013-03-01", "2020-04-01", "2020-07-01", "2020-10-01"),
        ),
        (["11/1/2020", "12/1/2020", "1/1/2021"], "DATE", days("2020-11-01", "2020-12-01", "2021-01-01")),
        (["1/11/2020", "1/12/2020", "1/1/2021"], "DATE", days("2020-11-01", "2020-12-01", "2021-01-01")),
    ],
)  # fmt: skip
def test_what_is_clear_is_read(load, cells, data_type, expected):
    assert load(cells, data_type)[0] == expected


@pytest.mark.parametrize(
    ("cells", "data_type", "cause", "option"),
    [
        (["7", "1,234", "2,500"], "DOUBLE", "row 2: '1,234' could have a decimal", "DECIMAL"),
        (["01/01/2020", "03/04/2020"], "DATE", "row 2: '03/04/2020' could have", "DATE_ORDER"),
        (["1/1/2020", "2/1/2020", "3/1/2020"], "DATE", "day or the month", "DATE_ORDER"),
        (["13/04/2020", "04/13/2020"], "DATE", "row 2: '04/13/2020' is not a DATE", ""),
        (["$7", "-", "$8"], "LONG", "row 2: '-' is not a LONG", "MISSING = '-'"),
    ],
)
def test_what_is_open_is_refused_with_its_option(load, cells, data_type, cause, option):
    with pytest.raises(dmxlite.DataError, match=cause) as raised:
        load(cells, data_type)
    assert option in raised.value.hint


def test_currencies_are_not_mixed(load):
    with pytest.raises(dmxlite.DataError, match="row 3: '£6' is in £, but an earlier value is in"):
        load(["$5", "7", "£6"], "DOUBLE")


@pytest.mark.parametrize(
    ("cells", "data_type", "options", "expected"),
    [
        (["1,234"], "DOUBLE", {"decimal": ","}, [1.234]),
        (["1.234"], "DOUBLE", {"decimal": ","}, [1234]),
        (["1,234"], "DOUBLE", {"decimal": "."}, [1234]),
        (["03/04/20"], "DATE", {"date_order": "dmy"}, days("2020-04-03")),
        (["03.04.2020"], "DATE", {"date_order": "MDY"}, days("2020-03-04")),
        (["03/04/20"], "DATE", {"date_order": "YMD"}, days("2003-04-20")),
        (["7", "-", "-99.0"], "DOUBLE", {"missing": ["-", -99]}, [7, None, None]),
        (["Ely", "NA", "?"], "TEXT", {"missing": "NA"}, ["Ely", None, "?"]),
    ],
)
def test_options_settle_it(load, cells, data_type, options, expected):
    assert load(cells, data_type, **options)[0] == expected


def test_marks_are_missing_and_counted(load):
    values, notices = load(["?", "7", "**", ".", "?", "n/a", ""], "LONG")
    assert values == [None, 7, None, None, None, None, None]
    assert all(f"{mark} in column [x]" in notices for mark in ("2 values '?'", "1 value '**'"))


def test_short_years_end_at_2049_and_are_told(load):
    values, notices = load(["31/12/49", "15/01/50"], "DATE")
    assert values == days("2049-12-31", "1950-01-15")
    assert "two digits, read as" in notices


def test_a_nested_table_of_a_parameter_follows_the_same_rules():
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING STRUCTURE X (Id LONG KEY, T TABLE (Day DATE KEY, Paid LONG DISCRETE))"
    )
    visits = [[{"Day": "03/04/2020", "Paid": "$5"}], [], [{"Day": "13/04/2020", "Paid": "?"}]]
    frame = pd.DataFrame({"Id": [1, 2, 3], "T": visits})
    db.execute("INSERT INTO X (Id, T (Day, Paid)) @rows", {"rows": frame})
    assert [table for [table] in db.execute("SELECT T FROM X.CASES ORDER BY Id")] == [
        [{"Day": datetime(2020, 4, 3), "Paid": 5}],
        [],
        [{"Day": datetime(2020, 4, 13), "Paid": None}],
    ]


def selected(source, sql="SELECT * FROM t", **options):
    db = dmxlite.connect()
    db.add_source("S", source, **options)
    return db.execute("SELECT * FROM OPENQUERY(S, @sql) AS t", {"sql": sql})


@pytest.mark.parametrize("kind", ["tsv", "xlsx", "jsonl", "parquet", "frame"])
def test_a_missing_number_is_gone_before_the_query_sees_it(tmp_path, kind):
    result = selected(location(kind, [1.5, -99.0], tmp_path), "SELECT MIN(x) FROM t", missing=-99)
    assert result.fetchall() == [(1.5,)]
    assert "1 value '-99" in result.notices[0]


@pytest.mark.parametrize("kind", ["tsv", "jsonl", "parquet", "categories", "stream"])
@pytest.mark.parametrize(
    ("cells", "options", "sql", "expected"),
    [
        (["03/01/19", "15/06/21", "04/02/22"], {}, "COUNT(*) FROM t WHERE x >= '2022-02-03'", [1]),
        (["03/04/2020", "?"], {"date_order": "DMY"}, "MONTH(CAST(x AS date)) FROM t", [4, None]),
        (["03/04/2020", "soon", "13/04/2020"], {}, "DAY(TRY_CAST(x AS date)) FROM t", [3, None, 13]),
        (["2020-01", "2021-01"], {}, "YEAR(x) FROM (SELECT * FROM t) AS s GROUP BY YEAR(x) ORDER BY 1", [2020, 2021]),
        (["$1,250.50", "$3", "NA"], {}, "Id FROM t WHERE x > 1000", [0]),
        (["1.250", "3"], {"decimal": ","}, "Id FROM t WHERE x > 1000", [0]),
    ],
)  # fmt: skip
def test_a_query_converts_a_column_by_the_same_rules(tmp_path, kind, cells, options, sql, expected):
    result = selected(location(kind, cells, tmp_path), f"SELECT {sql}", **options)
    assert [value for [value] in result] == expected


@pytest.mark.parametrize("kind", ["tsv", "jsonl", "frame"])
def test_rows_that_a_query_leaves_out_still_show_the_order_of_dates(tmp_path, kind):
    db = dmxlite.connect(sources={"S": location(kind, ["03/04/2020", "13/04/2020"], tmp_path)})
    db.execute("CREATE MINING STRUCTURE X (Id LONG KEY, x DATE DISCRETE)")
    db.execute("INSERT INTO X (Id, x) OPENQUERY(S, 'SELECT Id, x FROM t WHERE Id = 0')")
    assert db.execute("SELECT x FROM X.CASES").fetchall() == [(datetime(2020, 4, 3),)]


def test_a_null_word_in_text_is_kept_and_told(tmp_path):
    result = selected(location("tsv", ["ZA", "NA", "NA"], tmp_path), "SELECT x FROM t")
    assert result.fetchall() == [("ZA",), ("NA",), ("NA",)]
    [notice] = result.notices
    assert "'NA' in 2 rows" in notice
    assert "MISSING = 'NA'" in notice


def test_a_column_left_as_text_says_why(tmp_path):
    result = selected(location("tsv", ["03/04/2020"], tmp_path))
    assert result.fetchall() == [(0, "03/04/2020")]
    assert "DATE_ORDER" in result.notices[0]


def test_far_dates_that_spark_wrote(tmp_path):
    dates = days("9999-12-31", "0001-01-01")
    pq.write_table(pa.table({"x": dates}), tmp_path / "t.parquet", flavor="spark")
    assert [x for [x] in selected(tmp_path)] == dates


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize(
    ("step", "first"),
    [("M", "2020-05-01"), ("Q", "2020-04-01"), ("Q-MAR", "2020-04-01"), ("Y", "2020-01-01")],
)
def test_a_pandas_period_is_its_first_day(tmp_path, is_saved, step, first):
    periods = pd.DatetimeIndex(["2020-05-20", None]).to_period(step)
    frame = pd.DataFrame({"Id": [1, 2], "x": periods})
    frame.to_parquet(tmp_path / "t.parquet")
    db = dmxlite.connect(sources={"S": tmp_path if is_saved else {"t": frame}})
    db.execute("CREATE MINING STRUCTURE X (Id LONG KEY, x DATE DISCRETE)")
    db.execute("INSERT INTO X (Id, x) OPENQUERY(S, 'SELECT * FROM t')")
    assert [x for [x] in db.execute("SELECT x FROM X.CASES ORDER BY Id")] == [*days(first), None]


@pytest.mark.parametrize(
    "source", ["OPENQUERY(S, 'SELECT * FROM t')", "OPENROWSET('File', @file, 'SELECT * FROM t')"]
)
@pytest.mark.parametrize(
    "query", ["SELECT * FROM {} AS t", "SELECT * FROM (CALL SystemNumberRows({}))"]
)
def test_a_query_has_options_of_its_own(tmp_path, source, query):
    (file := tmp_path / "t.csv").write_text("Day,Size\n03/04/2020,-\n")
    db = dmxlite.connect()
    db.add_source("S", file, date_order="MDY")
    text = query.format(f"{source} WITH (DATE_ORDER = 'DMY', MISSING = '-')")
    rows = db.execute(text.replace("*", "Day, Size", 1), {"file": str(file)}).fetchall()
    assert rows == [(datetime(2020, 4, 3), None)]


def test_null_words_are_counted_in_any_case_and_names_are_not(tmp_path):
    cells = ["Nina", "n/a", "N", None, "#N/A", "NaN", "Nantes", "n/a", "Ana", None]
    db = dmxlite.connect(sources={"S": location("tsv", cells, tmp_path)})
    result = db.execute("SELECT x FROM OPENQUERY(S, 'SELECT * FROM t') AS t")
    assert [x for [x] in result] == cells
    found = [notice.partition(" has ")[2].partition(",")[0] for notice in result.notices]
    assert sorted(found) == ["'#N/A' in 1 row", "'NaN' in 1 row", "'n/a' in 2 rows"]


def test_options_after_a_table_function_are_refused():
    inner = "SELECT * FROM TopCount(t, x, 1) WITH (MISSING = '-')"
    with pytest.raises(dmxlite.ProgrammingError, match="takes no options"):
        dmxlite.connect().execute(
            f"SELECT ({inner}) FROM (SELECT * FROM @t) AS a", {"t": pa.table({"x": [1]})}
        )


@pytest.mark.parametrize("kind", ["tsv", "xlsx"])
def test_open_ranges_are_not_guessed_to_be_negative_numbers(tmp_path, kind):
    result = selected(location(kind, ["2019-", None, "1998-"], tmp_path), "SELECT x FROM t")
    assert result.fetchall() == [("2019-",), (None,), ("1998-",)]
    [notice] = result.notices
    assert "stays text: every value ends in a minus" in notice


def test_a_number_without_a_trailing_minus_shows_that_the_others_are_negative(tmp_path):
    result = selected(location("tsv", ["2019-", "NA", "7"], tmp_path), "SELECT x FROM t")
    assert result.fetchall() == [(-2019,), (None,), (7,)]


def test_a_trailing_minus_is_believed_in_a_column_declared_as_numbers(load):
    assert load(["2019-", "7-"], "LONG") == ([-2019, -7], "")


@pytest.mark.parametrize("kind", ["tsv", "parquet", "stream"])
def test_a_trailing_minus_is_believed_where_a_query_compares_it_with_a_number(tmp_path, kind):
    result = selected(location(kind, ["3-", "7-"], tmp_path), "SELECT Id FROM t WHERE x < -5")
    assert result.fetchall() == [(1,)]


def test_a_null_word_that_feeds_a_text_column_is_told_once_by_every_source(load):
    values, notices = load(["ZA", "NA", None, "NA", "null", "Nina"], "TEXT")
    assert values == ["ZA", "NA", None, "NA", "null", "Nina"]
    assert notices.count("kept as text") == 2
    assert "MISSING = 'NA'" in notices
    assert "MISSING = 'null'" in notices


def test_a_null_word_that_is_read_as_missing_is_not_told_as_kept(load):
    assert "kept as text" not in load(["ZA", "NA"], "TEXT", missing="NA")[1]


@pytest.mark.parametrize("kind", ["frame", "categories", "parquet"])
def test_a_null_word_late_in_a_long_column_is_told(tmp_path, kind):
    cells = [""] * 20_000 + ["NA"] * 10
    db = dmxlite.connect(sources={"S": location(kind, cells, tmp_path)})
    db.execute("CREATE MINING STRUCTURE X (Id LONG KEY, x TEXT DISCRETE)")
    assert db.execute("INSERT INTO X (Id, x) OPENQUERY(S, 'SELECT Id, x FROM t')").notices == [
        "column [x] has 'NA', kept as text; the source's option MISSING = 'NA' makes it missing"
    ]


def test_a_null_word_among_numbers_that_a_query_compares_is_not_told_as_kept(tmp_path):
    result = selected(location("frame", ["5", "NA"], tmp_path), "SELECT Id FROM t WHERE x > 1")
    assert result.fetchall() == [(0,)]
    assert "kept as text" not in " ".join(result.notices)
