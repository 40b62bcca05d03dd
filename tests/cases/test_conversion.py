from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmxlite.cases.conversion import (
    ConversionError,
    convert_column,
    convert_distinct,
    convert_or_null,
    convert_value,
    distinct_values,
    parse_date,
)
from dmxlite.cases.schema import DataType

LONG, DOUBLE, TEXT = DataType.LONG, DataType.DOUBLE, DataType.TEXT
DATE, BOOLEAN = DataType.DATE, DataType.BOOLEAN


@pytest.mark.parametrize(
    ("value", "data_type", "expected"),
    [
        (" 41 ", LONG, 41),
        ("4.10e1", LONG, 41),
        ("9007199254740993", LONG, 2**53 + 1),
        (np.float32(3), LONG, 3),
        (True, LONG, 1),
        (".05", DOUBLE, 0.05),
        (Decimal("0.35"), DOUBLE, 0.35),
        (" ", DOUBLE, None),
        (float("nan"), TEXT, None),
        (" ", TEXT, " "),
        (2.0, TEXT, "2"),
        ("Yes", BOOLEAN, True),
        (0.0, BOOLEAN, False),
        (date(2020, 3, 4), DATE, datetime(2020, 3, 4)),
        (np.datetime64("2020-03-04", "ns"), DATE, datetime(2020, 3, 4)),
        (datetime(2020, 3, 4, 2, tzinfo=timezone(timedelta(hours=2))), DATE, datetime(2020, 3, 4)),
        ("3/4/2020", DATE, datetime(2020, 3, 4)),
    ],
)
def test_values(value, data_type, expected):
    converted = convert_value(value, data_type)
    assert converted == expected
    assert type(converted) is type(expected)


@pytest.mark.parametrize(
    ("data_type", "values"),
    [
        (LONG, ["1.5", 1.5, "0x1F", "1_000", 2**63, "1e30", float("inf"), "NA", date(2020, 1, 1)]),
        (DOUBLE, ["nan", "inf", "1e999", "1,5", "\uff11", float("inf"), 10**400]),
        (BOOLEAN, [2, "maybe"]),
        (DATE, [41, "2020-02-30", "13/13/2020", "1/2/20", "2020-01-01 25:00", "0000-01-01"]),
        (TEXT, [b"bytes", [1], {"a": 1}]),
    ],
)
def test_what_does_not_convert_is_an_error(data_type, values):
    for value in values:
        with pytest.raises(ConversionError, match=f"is not a {data_type.value}"):
            convert_value(value, data_type)


@given(st.datetimes(min_value=datetime(1000, 1, 1)).map(lambda day: day.replace(microsecond=0)))
def test_dates_that_strftime_writes(moment):
    for day in ("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y"):
        for time in ("%H:%M:%S", "%I:%M:%S %p"):
            assert parse_date(moment.strftime(f"{day} {time}")) == moment
    assert parse_date(moment.strftime("%d/%m/%Y"), "DMY").date() == moment.date()


ODD_TEXT = ["0x1F", "-0", "+1", "nan", "inf", "1e400", "0000-01-01", "2020-01-02 03", "true", "-"]
COLUMNS = [
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float64(), st.floats() | st.integers(-9, 9).map(float) | st.just(2.0**63)),
    (pa.float32(), st.floats(width=32)),
    (pa.decimal128(9, 2), st.decimals(-999, 999, places=2)),
    (pa.bool_(), st.booleans()),
    (pa.date32(), st.dates()),
    (pa.timestamp("us", "UTC"), st.datetimes(timezones=st.just(UTC))),
    (pa.list_(pa.int8()), st.just([1])),
    (pa.null(), st.none()),
    *[
        (kind, st.text("019.-e ", max_size=4) | st.sampled_from(ODD_TEXT) | st.dates().map(str))
        for kind in (pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string()))
    ],
]


@pytest.mark.parametrize(("arrow_type", "values"), COLUMNS, ids=[str(kind) for kind, _ in COLUMNS])
@given(data=st.data())
def test_a_column_converts_as_its_values_do(arrow_type, values, data):
    column = pa.array(data.draw(st.lists(st.none() | values, max_size=3)), arrow_type)
    for data_type in DataType:
        expected, bad_rows = [], []
        for row, value in enumerate(column.to_pylist()):
            try:
                expected.append(convert_value(value, data_type))
            except ConversionError:
                expected.append(None)
                bad_rows.append(row)
        assert convert_or_null(column, data_type).equals(pa.array(expected, data_type.arrow))
        if bad_rows:
            with pytest.raises(ConversionError) as raised:
                convert_column(column, data_type)
            assert raised.value.row == bad_rows[0]


def test_only_categories_in_use_must_convert_and_the_first_bad_row_is_named():
    categories = pa.array(["x", "1", "y"])
    unused = pa.DictionaryArray.from_arrays(pa.array([1, None], pa.int8()), categories)
    assert convert_distinct(*distinct_values(unused), LONG) == [None, 1, None]
    with pytest.raises(ConversionError) as raised:
        convert_column(pa.DictionaryArray.from_arrays(pa.array([1, 2, 0]), categories), LONG)
    placed = raised.value.in_column("Age", first_row=1000, table="Kids")
    assert placed.message == "column [Age], row 1,002 of nested table [Kids]: 'y' is not a LONG"
