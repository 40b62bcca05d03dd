import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmxlite.cases.schema import DataType
from dmxlite.errors import BindError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.shape import Child, shape
from tests.sources.helpers import Batched, read


def related(parent_keys, child_keys, size=1000):
    """Per parent, the positions of its child rows; and the notices."""
    positions = pa.array(range(len(child_keys)), pa.int64())
    child = Child(Batched({"row": positions, "key": child_keys}, size), 0, 1, "Items")
    monitor = Monitor()
    table = read(shape(Batched({"key": parent_keys}, size), [child]), monitor)
    found = [sorted(row["row"] for row in rows) for rows in table["Items"].to_pylist()]
    return found, monitor.notices


def by_nested_loops(parent_keys, child_keys):
    def matches(parent, child):
        if parent is None or child is None:
            return False
        return (
            parent == child if child in parent_keys else str(parent).lower() == str(child).lower()
        )

    return [[n for n, key in enumerate(child_keys) if matches(own, key)] for own in parent_keys]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (range(6), pa.int64()),
        (["ab", "Ab", "AB", "c", "C", "é", "É"], pa.string()),
        (["ab", "Ab", "c", "d"], pa.dictionary(pa.int8(), pa.string())),
    ],
)
@given(data=st.data(), size=st.sampled_from([1, 2, 100]), grouped=st.booleans())
def test_equals_a_nested_loop_join(values, kind, data, size, grouped):
    keys = st.lists(st.sampled_from([None, *values]), max_size=12)
    parents, children = data.draw(keys), data.draw(keys)
    if grouped:
        parents, children = sorted(parents, key=str), sorted(children, key=str)
    found, notices = related(pa.array(parents, kind), pa.array(children, kind), size)
    expected = by_nested_loops(parents, children)
    assert found == expected
    orphans = len(children) - len({row for rows in expected for row in rows})
    assert [notice.split()[0] for notice in notices] == ([str(orphans)] if orphans else [])


@pytest.mark.parametrize(
    ("parents", "children"),
    [
        ([7, 8], ["007", "8", "x", "7"]),
        ([7, 8], [7.0, 8.0, 7.5, 7.0]),
        (["7", "8.0"], [7, 8, 9, 7]),
        ([1.5, 2.0], ["1.50", "2", "", "1.5"]),
        ([2**53 + 1, 2**53], [str(2**53 + 1), str(2**53), "0", str(2**53 + 1)]),
    ],
)
def test_keys_of_different_types_relate(parents, children):
    assert related(parents, children) == (
        [[0, 3], [1]],
        ["1 nested row of [Items] left out for want of a parent row"],
    )


def test_each_child_adds_a_table_with_all_its_columns():
    parent = Batched({"id": [1, 2], "town": ["Ely", "Rye"]})
    loans = Child(Batched({"reader": [2, 2], "title": ["Emma", "Kim"]}), 0, 0, "Loans")
    shops = Child(Batched({"shop": ["Mill"], "town": ["ELY"]}), 1, 1, "Shops")
    assert read(shape(parent, [loans, shops])).to_pylist() == [
        {"id": 1, "town": "Ely", "Loans": [], "Shops": [{"shop": "Mill", "town": "ELY"}]},
        {
            "id": 2,
            "town": "Rye",
            "Loans": [{"reader": 2, "title": "Emma"}, {"reader": 2, "title": "Kim"}],
            "Shops": [],
        },
    ]


@pytest.mark.parametrize("keys", [list(range(100)), [f"k{n}" for n in range(100)]])
def test_parents_stream(keys):
    parent = Batched({"id": keys}, size=10)
    next(shape(parent, [Child(Batched({"id": keys[::10]}), 0, 0, "Items")]).batches(Monitor()))
    assert parent.batches_read == 1


def test_a_type_expected_of_a_relate_column_reaches_every_side():
    parent = Batched({"age": [1], "id": [1]})
    first, second = Batched({"id": [1], "item": [1]}), Batched({"item": [1], "id": [1]})
    rows = shape(parent, [Child(first, 1, 0, "A"), Child(second, 1, 1, "B")])
    rows.expecting({(0,): DataType.DOUBLE, (2, 1): DataType.LONG, (3, 1): DataType.TEXT})
    assert parent.expected == {(0,): DataType.DOUBLE, (1,): DataType.TEXT}
    assert first.expected == {(0,): DataType.TEXT, (1,): DataType.LONG}
    assert second.expected == {(1,): DataType.TEXT}


def test_a_table_cannot_be_related():
    with pytest.raises(BindError, match=r"\[id\] is a table"):
        shape(Batched({"id": [[{"a": 1}]]}), [Child(Batched({"id": [1]}), 0, 0, "Items")])


def test_shuffled_groceries_equal_a_pandas_grouping(real_data):
    items = pd.read_csv(real_data / "public" / "groceries.csv").sample(frac=1, random_state=1)
    expected = items.groupby("basket")["item"].agg(list)
    baskets = frame_rows(pd.DataFrame({"basket": expected.index}))
    table = read(shape(baskets, [Child(frame_rows(items), 0, 0, "Items")]))
    assert [[row["item"] for row in rows] for rows in table["Items"].to_pylist()] == list(expected)
