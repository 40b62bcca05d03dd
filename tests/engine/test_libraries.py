"""Expected values follow the definitions in Microsoft's VBA language reference and Excel's help."""

import math
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.engine.binder.functions import LIBRARIES

MOMENT = "CDate('1993-01-27 17:04:23')"  # A Wednesday.
VALUES = {
    "Abs(-3), Abs(-2.5), Sgn(-0.2), Sgn(0), Sqr(16), Exp(0)": (3, 2.5, -1, 0, 4.0, 1.0),
    "Atn(1) * 4, Cos(0), Sin(1), Tan(1)": (math.pi, 1.0, math.sin(1), math.tan(1)),
    "Int(-99.2), Fix(-99.8), Int(7), Int(99.8)": (-100.0, -99.0, 7, 99.0),
    "Round(0.5), Round(1.5), Round(2.5), Round(0.125, 2), Round(7, 1)": (0.0, 2.0, 2.0, 0.12, 7),
    "Log(100), VBA!Log(100), Excel!Log(100), Excel!Log(8, 2)": (*[math.log(100)] * 2, 2.0, 3.0),
    "Ln(1), Sqrt(9), Power(2, 10), Min(3, 1, NULL), Excel!Max(2, 2.5)": (0.0, 3.0, 1024.0, 1, 2.5),
    "Excel![Ceiling](22, 5), Ceiling(-2.5, 2), Ceiling(-2.5, -2), Ceiling(3, 0)": (25.0, -2.0, -4.0, 0.0),
    "Floor(3.7, 2), Floor(-2.5, 2), Floor(0.3, 0.1), Floor(2.5)": (2.0, -4.0, 0.3, 2.0),
    "UCase('né'), LCase('NÉ'), Len('né'), Len(1234)": ("NÉ", "né", 2, 4),
    "Left('héllo', 2), [Left$]('ab', 9), Right('héllo', 4), Right('ab', 0)": ("hé", "ab", "éllo", ""),
    "Mid('héllo', 2, 3), Mid('héllo', 4), Mid('ab', 9), Left('abc', 1.5)": ("éll", "lo", "", "ab"),
    "LTrim(' a '), RTrim(' a '), Trim(' a\t '), Space(2)": ("a ", " a", "a\t", "  "),
    "InStr('éXpXP', 'P'), InStr(1, 'éXpXP', 'P', 1), InStr(4, 'aXaX', 'X'), InStr('a', 'b')": (5, 3, 4, 0),
    "InStr(2, 'ab', ''), InStr('', ''), InStr(9, 'ab', 'b')": (2, 0, 0),
    "StrComp('ABCD', 'abcd'), StrComp('ABCD', 'abcd', 1), StrComp('b', 'a')": (-1, 0, 1),
    "StrConv('o''NEIL of leek', 3), StrConv('a', 1), StrConv('A', 2)": ("O'neil Of Leek", "A", "a"),
    "Asc('Apple'), Asc('€'), AscW('€'), Chr(128), String(3, 'AB'), String(2, 42)": (65, 128, 8364, "€", "AAA", "**"),
    "Hex(459), Oct(459), Hex(-1), Str(459), Str(-459.65), Str(0.5)": ("1CB", "713", "FFFFFFFF", " 459", "-459.65", " .5"),
    "Val(' 16 15 198th'), Val('24 and 57'), Val('x'), Val('&HFF'), Val('+1.5e2x')": (1615198.0, 24.0, 0.0, 255.0, 150.0),
    "CInt(2.5), CInt('3.5'), CLng(-0.5), CInt(TRUE), CByte(TRUE), CByte(125.57)": (2, 4, 0, -1, 255, 126),
    "CDbl('1.5'), CDec(2), CCur(1.23456), CSng(0.1), CVar(3)": (1.5, 2.0, 1.2346, float(np.float32(0.1)), 3),
    "CBool(0), CBool(-2), CBool('TRUE'), CBool('0.5')": (False, True, True, True),
    "CStr(0.1 + 0.2), CStr(1e20), CStr(TRUE), CStr(CDate('1/2/2020'))": ("0.3", "1E+20", "True", "2020-01-02"),
    "CDate(36526.5), CDate(-1.25), CDbl(CDate('2000-01-01'))": (datetime(2000, 1, 1, 12), datetime(1899, 12, 29, 6), 36526.0),
    f"Year({MOMENT}), Month({MOMENT}), Day({MOMENT}), Hour('4:35:17 PM')": (1993, 1, 27, 16),
    f"Minute({MOMENT}), Second({MOMENT}), Weekday({MOMENT}), Weekday({MOMENT}, 2)": (4, 23, 4, 3),
    "DateAdd('m', 1, '1996-01-31'), DateAdd('yyyy', -1, '1996-02-29 10:00')": (datetime(1996, 2, 29), datetime(1995, 2, 28, 10)),
    "DateAdd('ww', 1.9, '2020-01-01'), DateAdd('N', -1, '2020-01-01')": (datetime(2020, 1, 8), datetime(2019, 12, 31, 23, 59)),
    "DateDiff('yyyy', '2019-12-31', '2020-01-01'), DateDiff('q', '2020-04-01', '2020-03-31')": (1, -1),
    # From a Saturday to the Sunday after it.
    "DateDiff('ww', '2020-01-04', '2020-01-05'), DateDiff('ww', '2020-01-04', '2020-01-05', 2)": (1, 0),
    "DateDiff('w', '2020-01-14', '2020-01-01'), DateDiff('h', '9:59', '10:00')": (-1, 1),
    "DatePart('ww', '2020-01-04'), DatePart('ww', '2020-01-05'), DatePart('y', '2020-02-01')": (1, 2, 32),
    "DateSerial(1990 - 10, 8 - 2, 1 - 1), DateSerial(29, 13, 1)": (datetime(1980, 5, 31), datetime(2030, 1, 1)),
    f"TimeSerial(6, -15, 0), TimeValue({MOMENT})": (datetime(1899, 12, 30, 5, 45), datetime(1899, 12, 30, 17, 4, 23)),
    f"DateValue({MOMENT}), DateValue('February 12, 1969')": (datetime(1993, 1, 27), datetime(1969, 2, 12)),
    "IIf(1 > 2, 1 / 0, 5), IIf(NULL, 'a', 'b'), Switch(0, 'a', 1, 'b'), Switch(0, 1)": (5.0, "b", "b", None),
    "Choose(2, 'a', 'b'), Choose(3, 'a', 'b'), Choose(NULL, 1)": ("b", None, None),
    "IsMissing(NULL), IsMissing(0)": (True, False),
    "IsNull(NULL), IsEmpty(''), IsArray(1), IsMissing(1), IsError(1 / 0), IsError(1)": (True, False, False, False, True, False),
    "IsNumeric('4.5'), IsNumeric('45 Help'), IsNumeric(NULL), IsDate('2/12/1969'), IsDate(5)": (True, False, False, True, False),
    "TypeName(1), TypeName('a'), TypeName(1 / 2), TypeName(NULL)": ("Long", "String", "Double", "Null"),
    "UCase(NULL), Left('a', NULL), Round(NULL), Year(NULL), CBool(NULL), Format(NULL)": (None,) * 6,
}  # fmt: skip
FORMATS = [
    ("5459.4", "##,##0.00", "5,459.40"),
    ("334.9", "###0.00", "334.90"),
    ("5", "0.00%", "500.00%"),
    ("0.125", "Fixed", "0.13"),
    ("0.5", "#.##", ".5"),
    ("7", "000", "007"),
    ("-0.001", "0.0", "0.0"),
    ("-1234.5", "Standard", "-1,234.50"),
    ("-5", "$#,##0;($#,##0)", "($5)"),
    ("0", '0;;"nil"', "nil"),
    ("1500000", "#,##0,", "1,500"),
    ("5551234", "000-0000", "555-1234"),
    ("99999", "Scientific", "1.00E+05"),
    ("0.00123", "0.0e-0", "1.2e-3"),
    ("TRUE", "Yes/No", "Yes"),
    ("'12.5'", "0", "13"),
    ("'HELLO'", "<", "hello"),
    ("'ab'", "@@@@", "  ab"),
    (MOMENT, "h:m:s", "17:4:23"),
    (MOMENT, "hh:mm:ss am/pm", "05:04:23 pm"),
    (MOMENT, "dddd, mmm d yyyy", "Wednesday, Jan 27 1993"),
    (MOMENT, r"yyyy-MM-dd \Qq", "1993-01-27 Q1"),
    (MOMENT, "General Date", "1/27/1993 5:04:23 PM"),
]


def row(items, **parameters):
    return dmxlite.connect().execute(f"SELECT {items}", parameters).fetchone()


@pytest.mark.parametrize(("items", "expected"), list(VALUES.items()), ids=range(len(VALUES)))
def test_values_and_types(items, expected):
    found = row(items)
    assert list(map(type, found)) == list(map(type, expected))
    assert list(found) == [pytest.approx(e) if isinstance(e, float) else e for e in expected]


@pytest.mark.parametrize(("value", "pattern", "expected"), FORMATS)
def test_format(value, pattern, expected):
    assert row(f"[VBA!Format]({value}, @pattern)", pattern=pattern) == (expected,)


def test_every_function_has_a_known_value_or_a_test_of_its_own():
    called = {name.lower() for name in re.findall(r"(\w+)\]?\(", " ".join(VALUES))}
    assert {*LIBRARIES["vba"], *LIBRARIES["excel"]} - called == {"now", "date", "timer", "rnd"}


def test_every_argument_may_be_a_column_with_nulls():
    rows = pa.table({"s": ["ab cd", None, "é fg", "hij k", "x y"], "n": [1, 2, 4, None, 1]})
    found = dmxlite.connect().execute(
        "SELECT Left(s, InStr(s, ' ') - 1), Right(s, n), Hex(n * 8), IsError(Log(n - 1)) FROM @t WHERE s <> ''",
        {"t": rows},
    )
    assert found.fetchall() == [
        ("ab", "d", "8", True),
        ("é", "é fg", "20", False),
        ("hij", None, None, False),
        ("x", "y", "8", True),
    ]


def test_nested_calls_bind_each_argument_once():
    assert row("Round(" * 40 + "1.5" + ")" * 40) == (2.0,)
    assert row("String(1, " * 40 + "'ab'" + ")" * 40) == ("a",)


def test_dates_agree_with_pandas():
    days = pd.Series(pd.date_range("1967-12-20 13:00", periods=1600))
    found = dmxlite.connect().execute(
        """SELECT DateAdd('q', -3, d) AS a, DatePart('ww', d) AS b, Format(d, 'ww') AS c,
        DateDiff('d', '1970-01-01', d) AS e, DateValue(d) AS f FROM @t""",
        {"t": pd.DataFrame({"d": days})},
    ).to_pandas()  # fmt: skip
    sundays_passed = ((days.dt.day_of_week == 6) & (days.dt.day_of_year > 1)).groupby(days.dt.year)
    is_whole_year = days.dt.year > 1967
    assert list(found["a"]) == list(days - pd.DateOffset(months=9))
    assert list(found["b"][is_whole_year]) == list(sundays_passed.cumsum()[is_whole_year] + 1)
    assert list(found["c"]) == list(map(str, found["b"]))
    assert list(found["e"]) == list(range(-743, 857))
    assert list(found["f"]) == list(days.dt.normalize())


def test_the_clock_is_read_afresh_by_each_run_of_a_singleton_query():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, X LONG DISCRETE PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, X) (SELECT 1, 1)"""
    )
    query = "SELECT Now(), Date(), Timer(), t.r FROM M NATURAL PREDICTION JOIN (SELECT 1 AS X, Rnd() AS r) AS t"
    before, first, second = (
        datetime.now(),
        db.execute(query).fetchone(),
        db.execute(query).fetchone(),
    )
    now, today, seconds, _ = second
    assert (
        before.replace(microsecond=0) <= now <= today + timedelta(seconds=seconds) <= datetime.now()
    )
    assert first[3] != second[3]


def test_rnd_is_uniform_and_repeats_for_a_negative_number():
    query = "SELECT Rnd(-Id) AS a, Rnd(-Id) AS b, Rnd() AS c, Rnd(Id) AS d FROM @t"
    ids = pa.table({"Id": range(1, 20_001)})
    found = dmxlite.connect().execute(query, {"t": ids}).to_pandas()
    assert list(found["a"]) == list(found["b"]) != list(found["d"])
    assert np.abs(np.sort(found, axis=0).T - np.linspace(0, 1, 20_000)).max() < 0.03


@pytest.mark.parametrize(
    "call",
    [
        "Log(0)", "Sqr(-1)", "Exp(1000)", "Excel!Log(2, 1)", "Power(0, -1)", "Ceiling(1, -1)",
        "Abs(-9223372036854775807 - 1)", "Round(1.5, -1)", "Mid('a', 0)", "Left('a', -1)",
        "Asc('')", "Chr(256)", "Space(99999999999)", "CInt(32768)", "CByte(-1)", "CLng(1e30)",
        "CSng(1e300)", "CDate(1e9)", "CDate(1e300)", "DateAdd('x', 1, 0)", "DateAdd('d', 1e18, 0)",
        "DateAdd('yyyy', 9000, 0)", "DateSerial(10000, 1, 1)", "Weekday(0, 8)", "Val('1e999')",
        "Format(1e300, 'yyyy')",
    ],
)  # fmt: skip
def test_a_call_without_a_value_is_an_error_that_names_it(call):
    with pytest.raises(dmxlite.DataError, match=r"at 1:8: \w+\(.*\) has no value"):
        row(call)


@pytest.mark.filterwarnings("error")
def test_a_huge_number_of_days_is_no_date():
    with pytest.raises(dmxlite.DataError, match=r"CDate\(1e\+308\) has no value"):
        dmxlite.connect().execute("SELECT CDate(1e308)").fetchall()


def _column(expression: str, **columns: object) -> list[object]:
    rows = dmxlite.connect().execute(f"SELECT {expression} FROM @t", {"t": pa.table(columns)})
    return [row[0] for row in rows]


@pytest.mark.parametrize(
    "expression",
    [
        "1 / n + Log(n + 2)",
        "n * 4000000000000000000",
        "n <> 0 AND 1 / n > Sqr(n)",
        "IIf(n > 0, CByte(n * 100), Chr(n))",
        "CLng(s) + Len(Left(s, n))",
        "Round(1.5, n) + Ceiling(n, -1)",
        "Format(s, 'yyyy')",
        "IsError(1 / n) OR Log(n) > 0",
        "(SELECT SUM(n / q) FROM Items)",
        "(SELECT COUNT(*) FROM Items WHERE IsError(1 / q) AND Log(n) > 0)",
    ],
)
def test_is_error_marks_the_rows_that_fail_when_asked_alone(expression):
    columns = {
        "n": [-2, -1, 0, 1, None, 2, 3, 0],
        "s": ["7", "x", " ", "1e30", "4", None, "2.5", "1e9"],
        "Items": [[{"q": q} for q in range(row % 2, row % 4)] for row in range(8)],
    }
    table, expected = pa.table(columns), []
    for row in range(len(table)):
        try:
            _column(expression, **{name: table[name][row : row + 1] for name in columns})
            expected.append(False)
        except dmxlite.DataError:
            expected.append(True)
    assert len(set(expected)) == 2
    assert _column(f"IsError({expression})", **columns) == expected


def test_format_keeps_fifteen_digits_and_rounds_a_half_up():
    random = np.random.default_rng(0)
    numbers = [*random.normal(size=500) * 10.0 ** random.integers(-9, 30, 500), 2.675, 999.995]
    exact = Context(prec=99, rounding=ROUND_HALF_UP)
    rounded = [exact.quantize(Decimal(f"{n:.15g}"), Decimal("0.01")) for n in numbers]
    assert _column("Format(x, '#,##0.00')", x=numbers) == [f"{n:z,f}" for n in rounded]


def test_each_row_is_cut_at_its_own_characters():
    texts, counts = ["é😀ж-x", "", "road", "ab"], [2, 1, 0, 5]
    assert _column("Left(s, n)", s=texts, n=counts) == ["é😀", "", "", "ab"]
    assert _column("Right(s, n)", s=texts, n=counts) == ["-x", "", "", "ab"]
    assert _column("Mid(s, n + 1, n)", s=texts, n=counts) == ["ж-", "", "", ""]
    assert _column("InStr(s, f)", s=texts, f=["-", "", "a", "c"]) == [4, 0, 3, 0]


def test_a_list_of_constants_compares_as_each_would():
    assert _column("s IN ('A', 007, 'b')", s=["a", "007", "7", None]) == [True, True, False, None]
    assert _column("x IN (0, 2.5, '3')", x=[-0.0, 3.0, 1.0, None]) == [True, True, False, None]
    assert _column("n IN (1, 2.5, NULL, n + 1)", n=[1, 2, None]) == [True, False, True]
