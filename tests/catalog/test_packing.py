"""Plain data comes back as it was, and a file can ask for nothing else."""

import dataclasses
import enum
import inspect
import json
import typing
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases.schema import DataType
from dmxlite.catalog.format.classes import PLACES, stored_class, stored_name
from dmxlite.catalog.format.packing import pack, unpack
from tests.catalog.shop import assert_identical


@st.composite
def numpy_arrays(draw):
    dtype = draw(st.sampled_from(["?", "u1", "u2", "u4", "u8", "i1", "i4", "i8", "f4", "f8"]))
    array = draw(arrays.arrays(dtype, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)))
    array = array.copy(order=draw(st.sampled_from("CF")))
    array.flags.writeable = draw(st.booleans())
    return array


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes()
VALUES = st.recursive(
    SCALARS | numpy_arrays() | st.sampled_from(DataType),
    lambda inner: st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.just("$"), inner),
    max_leaves=8,
)


def stream(document, *columns, **options):
    named = {str(at): pa.LargeListArray.from_arrays([0, len(c)], c) for at, c in enumerate(columns)}
    batch = pa.record_batch(named | {"json": [json.dumps(document)]})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write(batch)
    return sink.getvalue().to_pybytes()


@given(VALUES)
def test_plain_data_comes_back_identical(value):
    assert_identical(value, unpack(b"".join(pack(value))))


@pytest.mark.parametrize("value", [7, 0.5, "é", datetime(2020, 2, 29), True])
def test_a_stored_column_keeps_its_type_and_nulls(value):
    column = pa.array([value, None, value]).slice(1)
    assert_identical(column, unpack(b"".join(pack(column))))


def test_any_arrow_reader_opens_a_file():
    [row] = pa.ipc.open_stream(b"".join(pack((np.arange(3), "a")))).read_all().to_pylist()
    assert row["0"] == [0, 1, 2]
    assert json.loads(row["json"])[1] == "a"


def test_listed_classes_are_plain_data_that_runs_no_code():
    for name in PLACES:
        kind = stored_class(name)
        assert stored_name(kind) == name
        if not issubclass(kind, enum.Enum):
            assert kind.__dataclass_params__.frozen
            assert all(field.init for field in dataclasses.fields(kind))
            assert not hasattr(kind, "__post_init__")


def test_every_class_that_a_field_may_hold_is_listed():
    def classes_in(hint):
        if typing.get_origin(hint):
            return {kind for each in typing.get_args(hint) for kind in classes_in(each)}
        if inspect.isabstract(hint):
            return set(hint.__subclasses__())
        return {hint} if getattr(hint, "__module__", "").startswith("dmxlite.") else set()

    listed = set(map(stored_class, PLACES))
    hints = [hint for kind in listed for hint in typing.get_type_hints(kind).values()]
    held = {kind for hint in hints for kind in classes_in(hint)}
    assert held | {algorithm.parameters for algorithm in ALGORITHMS} <= listed


@pytest.mark.parametrize(
    "name", ["fractions.Fraction", "cases.store.Share", "dmxlite.errors.Error"]
)
def test_no_other_class_is_made(name):
    with pytest.raises(ValueError, match="unknown kind of value"):
        unpack(stream({"$": name}))


def test_a_field_that_a_file_lacks_gets_its_default():
    assert unpack(stream({"$": "Share", "percent": 5})).cases is None


def test_a_small_file_cannot_ask_for_much_memory():
    zeros, column = pa.array(np.zeros(10**5)), {"$": "arrow", "column": 0}
    assert unpack(stream(column, zeros)).equals(zeros)
    with pytest.raises(ValueError, match="compressed"):
        unpack(stream(column, zeros, compression="zstd"))
    with pytest.raises(ValueError, match="not laid out"):
        unpack(stream(column, pa.nulls(10**6)))
    with pytest.raises(KeyError):
        unpack(stream([column, column], zeros))
