import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dmxlite.errors import BindError, OperationalError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.files import parquet
from dmxlite.sources.files.parquet import ParquetTable
from tests.sources.helpers import query, tuples


def write(path, group_rows=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=group_rows)


@pytest.fixture
def sales(tmp_path):
    """As Arrow partitions it, with the litter that Spark leaves."""
    table = {"id": [1, 2, 3, 4], "year": [2020, 2020, 2021, None], "town": ["Ås", "a/b", "Ås", "x"]}
    pq.write_to_dataset(pa.table(table), tmp_path / "Sales", partition_cols=["year", "town"])
    (tmp_path / "Sales" / "_SUCCESS").touch()
    write(tmp_path / "Sales" / "_temporary" / "0.parquet", id=[9])
    write(tmp_path / "Sales" / ".unfinished.parquet", id=[9])
    return tmp_path


@pytest.mark.parametrize("location", ["", "Sales"])
def test_a_partitioned_folder_is_one_table(sales, location):
    rows = tuples(query(sales / location, "SELECT * FROM sales ORDER BY id"))
    assert rows == [(1, 2020, "Ås"), (2, 2020, "a/b"), (3, 2021, "Ås"), (4, None, "x")]


def test_sql_sees_partitions_as_columns(sales):
    sql = "SELECT year + 1, COUNT(*) FROM Sales WHERE town = 'ås' GROUP BY year ORDER BY 1"
    assert tuples(query(sales, sql)) == [(2021, 1), (2022, 1)]


def test_a_file_wins_over_a_folder_and_a_folder_needs_parquet_files(sales):
    write(sales / "sales.parquet", id=[7])
    assert tuples(query(sales, "SELECT id FROM Sales")) == [(7,)]
    (sales / "empty").mkdir()
    with pytest.raises(BindError, match=r"no table \[empty\]"):
        query(sales, "SELECT * FROM empty")


def test_a_partition_with_leading_zeros_is_text(tmp_path):
    write(tmp_path / "t.parquet" / "zip=01234" / "0.parquet", id=[1])
    assert tuples(query(tmp_path, "SELECT zip FROM t")) == [("01234",)]


def test_files_may_differ_in_order_and_in_types_that_widen(tmp_path):
    write(tmp_path / "t" / "0.parquet", x=[1], name=[None])
    write(tmp_path / "t" / "1.parquet", name=["a"] * 500, x=[0.5] * 500)
    write(tmp_path / "t" / "2.parquet", x=[None], name=pa.array(["b"]).dictionary_encode())
    expected = [(1.0, None), *[(0.5, "a")] * 500, (None, "b")]
    assert tuples(query(tmp_path, "SELECT * FROM t")) == expected


@pytest.mark.parametrize(
    ("other", "message"),
    [({"y": [1]}, r"only one of .* has a column \[x\]"), ({"x": ["a"]}, r"1\.parquet does not")],
)
def test_files_that_disagree_are_refused(tmp_path, other, message):
    write(tmp_path / "t" / "0.parquet", x=[1])
    write(tmp_path / "t" / "1.parquet", **other)
    with pytest.raises(OperationalError, match=message):
        query(tmp_path, "SELECT * FROM t")


def test_repeated_text_stays_coded_and_still_acts_as_text(tmp_path):
    towns = ["Oslo", "oslo", None, "Bergen"] * 250
    write(tmp_path / "t.parquet", 300, town=towns, name=list(map(str, range(1000))))
    rows = query(tmp_path, "SELECT town, name FROM t")
    assert list(map(pa.types.is_dictionary, rows.schema.types)) == [True, False]
    assert [town for town, _ in tuples(rows)] == towns
    sql = "SELECT COUNT(*), MAX(LEN(town + '!')) FROM t WHERE town = 'OSLO'"
    assert tuples(query(tmp_path, sql)) == [(500, 5)]


def test_pieces_cover_the_rows_in_order_and_can_be_pickled(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_ROWS", 4)
    paths = [tmp_path / f"k={k}" / "0.parquet" for k in range(3)]
    for path, ids in zip(paths, (range(9), range(0), range(9, 11)), strict=True):
        write(path, 2, id=pa.array(ids, pa.int64()))
    parts = pickle.loads(pickle.dumps(ParquetTable(paths, tmp_path).rows([0, 1]).split()))
    assert [(first, rows.row_count) for first, rows in parts] == [(0, 4), (4, 4), (8, 1), (9, 2)]
    assert [row for _, own in parts for row in tuples(own)] == [(n, n // 9 * 2) for n in range(11)]
    whole = ParquetTable(paths, tmp_path).rows([0]).batches(Monitor())
    assert [*map(len, whole)] == [rows.row_count for _, rows in parts]


def test_a_file_that_is_replaced_by_one_of_the_same_shape_is_refused(tmp_path):
    """A worker's own copy of the file may be out of date, too."""
    pq.write_table(pa.table({"x": [1, 2]}), path := tmp_path / "t.parquet")
    rows = ParquetTable([path], tmp_path).rows([0])
    pq.write_table(pa.table({"x": [1, 2]}), path)
    assert [batch["x"].to_pylist() for batch in rows.batches(Monitor())] == [[1, 2]]
    pq.write_table(pa.table({"x": [1, 3]}), path)
    with pytest.raises(OperationalError, match="changed after the query began"):
        list(rows.batches(Monitor()))


@pytest.mark.parametrize("group_rows", [2**16, 2**21])
def test_reading_holds_a_small_part_of_a_file(tmp_path, group_rows):
    numbers = np.random.default_rng(0).random(2**21)
    write(tmp_path / "t.parquet", group_rows, x=numbers)
    before = pa.total_allocated_bytes()
    batches = query(tmp_path, "SELECT x FROM t").batches(Monitor())
    assert max(pa.total_allocated_bytes() for _ in batches) - before < numbers.nbytes / 2
