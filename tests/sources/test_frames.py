import gc
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dmxlite.errors import DataError, InterfaceError
from dmxlite.sources.frames import frame_rows, is_frame
from tests.sources.helpers import read, tuples


def column(values, dtype=None):
    return read(frame_rows(pd.DataFrame({"x": pd.Series(values, dtype=dtype)})))["x"]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1.5, np.nan], None, [1.5, None]),
        ([1.5, np.nan], "float16", [1.5, None]),
        ([1, None], "Int8", [1, None]),
        ([True, None], "boolean", [True, None]),
        (["a", None], "string", ["a", None]),
        (["a", np.nan, pd.NA, pd.NaT], object, ["a", None, None, None]),
        (["2020-01-02", None], "datetime64[ns]", [datetime(2020, 1, 2), None]),
        ([1, 2.5, None], object, [1, 2.5, None]),
        ([Decimal("1.10"), None], object, [Decimal("1.10"), None]),
        ([1, "a", 2.0, None], object, ["1", "a", "2", None]),
        ([2.5, True], object, ["2.5", "True"]),
        (
            [date(2020, 1, 2), datetime(2020, 1, 2, 3)],
            object,
            ["2020-01-02", "2020-01-02 03:00:00"],
        ),
        ([2**70, 1], object, [str(2**70), "1"]),
        (["2020-01", None], "period[M]", ["2020-01", None]),
        ([1.0, np.nan], "Sparse[float]", [1.0, None]),
        ([None, None], object, [None, None]),
        ([], object, []),
        ([], "float64", []),
        ([], "category", []),
    ],
)
def test_pandas_values(values, dtype, expected):
    assert column(values, dtype).to_pylist() == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Categorical(["b", None, "a"]), ["b", None, "a"]),
        (pd.Categorical([1, "a"]), ["1", "a"]),
        (pd.cut([1, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
    ],
)
def test_categoricals_stay_dictionaries(values, expected):
    assert pa.types.is_dictionary(column(values).type)
    assert column(values).to_pylist() == expected


def test_labels_of_any_kind():
    assert frame_rows(pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"])).schema.names == [
        "0",
        "a",
        "a",
    ]
    totals = pd.DataFrame({"k": [1], "v": [2]}).groupby("k").agg({"v": ["min", "max"]})
    assert frame_rows(totals).schema.names == ["v min", "v max", "k"]


def test_only_a_named_index_counts():
    frame = pd.DataFrame({"id": [7, 8], "age": [30, 40]}, index=[5, 3])
    assert tuples(frame_rows(frame)) == [(7, 30), (8, 40)]
    assert tuples(frame_rows(frame.set_index("id"))) == [(30, 7), (40, 8)]
    assert tuples(frame_rows(frame.set_index("id", append=True))) == [(30, 7), (40, 8)]
    assert tuples(frame_rows(frame.set_index("id", drop=False))) == [(7, 30), (8, 40)]


def test_lists_are_nested_tables():
    assert column([[{"a": 1}, {"a": "z", "b": np.nan}], None, []]).to_pylist() == [
        [{"a": "1", "b": None}, {"a": "z", "b": None}],
        [],
        [],
    ]
    assert column([["tea"], np.nan, np.array(["jam"])]).to_pylist() == [
        [{"x": "tea"}],
        [],
        [{"x": "jam"}],
    ]
    with pytest.raises(DataError, match=r"column \[x\], row 2: 'jam' is not a list"):
        column([["tea"], "jam"])


def test_arrow_layouts_become_plain():
    table = pa.table(
        {
            "view": pa.array(["x", "a", None], pa.string_view()),
            "nan": [0.0, float("nan"), 1.0],
            "both": [0.0, float("nan"), None],
            "items": pa.array([[9], [1, 2], None], pa.large_list(pa.int8())),
            "pairs": pa.array([[], [("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        }
    ).slice(1)
    for frame in (table, table.to_batches()[0], table.to_reader()):
        rows = frame_rows(frame)
        assert rows.schema.field("view").type == pa.large_string()
        for _ in range(2):
            assert tuples(rows) == [
                ("a", None, None, [{"items": 1}, {"items": 2}], [{"key": "k", "value": 1}]),
                (None, 1.0, None, [], []),
            ]


def test_polars():
    pl = pytest.importorskip("polars")
    kind = pl.Series(["a", None], dtype=pl.Categorical)
    frame = pl.DataFrame({"kind": kind, "items": [[{"name": "tea"}], []]})
    assert tuples(frame_rows(frame)) == [("a", [{"name": "tea"}]), (None, [])]


@pytest.mark.skipif(pd.__version__ < "3", reason="copy-on-write came with pandas 3")
def test_memory_is_shared_until_the_frame_changes():
    frame = pd.DataFrame(
        {
            "double": [1.0, np.nan],
            "long": [1, 2],
            "masked": pd.array([1, 2], "Int64"),
            "kind": pd.Categorical(["a", "b"]),
            "day": pd.to_datetime(["2020-01-01", "2020-01-02"]),
            "text": ["a", "b"],
        }
    )
    table = read(frame_rows(frame))
    before = table.to_pylist()
    assert np.shares_memory(table["long"].chunk(0).to_numpy(), frame["long"].to_numpy())
    gc.collect()
    for position in range(frame.shape[1]):
        frame.iloc[0, position] = frame.iloc[1, position]
    assert table.to_pylist() == before


def test_what_is_a_frame():
    assert is_frame(pd.DataFrame())
    assert is_frame(pa.table({"a": [1]}))
    assert not any(map(is_frame, [1, "text", None, [1], {"a": [1]}, pd.DataFrame]))
    for wrong in (pd.Series([1]), [1]):
        with pytest.raises(InterfaceError, match="cannot read rows from"):
            frame_rows(wrong)
