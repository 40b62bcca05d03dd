"""A structure's cases, converted once and shuffled by a seeded hash of their keys.

That order owes nothing to the source's, so the holdout, each fold and any sample is a plain range.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Indices, Mask
from dmxlite.cases.columns import Column, Table
from dmxlite.cases.datatypes import spell
from dmxlite.cases.hashing import hash_keys
from dmxlite.cases.reading import ColumnReader, TableReader, Voters
from dmxlite.cases.stored import Coded, NestedRows, Stored, take
from dmxlite.errors import DataError, IntegrityError, bracket, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map


@dataclass(frozen=True)
class Share:
    """How many cases to set aside. With both limits, the smaller number."""

    percent: int | None = None
    cases: int | None = None

    def of(self, case_count: int) -> int:
        by_percent = None if self.percent is None else case_count * self.percent // 100
        return min((size for size in (by_percent, self.cases) if size is not None), default=0)


@dataclass(frozen=True)
class Holdout:
    test: Share = Share()
    validation: Share = Share()
    seed: int = 0


@dataclass(frozen=True)
class Feed:
    """The source column that fills a column; for a table, also the field for each nested one."""

    position: int
    fields: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CaseStore:
    columns: Mapping[str, Stored | NestedRows]
    test: range
    validation: range
    training: range

    def nested(self, table: Table) -> NestedRows:
        return cast(NestedRows, self.columns[table.name])

    @property
    def everything(self) -> range:
        return range(self.training.stop)


def load_store(
    columns: Sequence[Column | Table],
    feeds: Mapping[str, Feed],
    batches: Iterable[pa.RecordBatch],
    holdout: Holdout,
    monitor: Monitor,
) -> CaseStore:
    """Read all cases. A column with no feed is missing throughout."""
    readers = {column.name: _reader(column, feeds.get(column.name)) for column in columns}
    case_count = 0
    for batch in batches:
        monitor.check()

        def read(column: Column | Table, batch: pa.RecordBatch = batch) -> None:
            feed = feeds.get(column.name)
            readers[column.name].add(batch.column(feed.position) if feed else pa.nulls(len(batch)))

        list(ordered_map(read, columns))
        case_count += len(batch)
    test, validation, training = _split(case_count, holdout, monitor)

    keys = {
        column.name: _finish_column(column, reader)
        for column in columns
        if isinstance(reader := readers[column.name], ColumnReader)
        and isinstance(column, Column)
        and column.content.is_key
    }
    order = _case_order(keys, holdout.seed)

    def training_rows() -> Mask:
        is_training = np.zeros(case_count, dtype=np.bool_)
        is_training[order[training.start :]] = True
        return is_training

    def finish(column: Column | Table) -> Stored | NestedRows:
        reader = readers[column.name]
        if isinstance(reader, TableReader):
            assert isinstance(column, Table)
            return _finish_table(column, reader.finish(monitor, order, training_rows))
        assert isinstance(column, Column)
        values = (
            keys[column.name]
            if column.name in keys
            else _finish_column(column, reader, training_rows)
        )
        return take(values, order)

    finished = monitor.tracked("storing cases", ordered_map(finish, columns), len(columns))
    stored = dict(zip(readers, finished, strict=True))
    return CaseStore(stored, test, validation, training)


def _reader(column: Column | Table, feed: Feed | None) -> ColumnReader | TableReader:
    if isinstance(column, Table):
        return TableReader(column, feed.fields if feed else {})
    return ColumnReader(column)


def _split(case_count: int, holdout: Holdout, monitor: Monitor) -> tuple[range, range, range]:
    if case_count == 0:
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    test_end = holdout.test.of(case_count)
    held_out = test_end + holdout.validation.of(case_count)
    if held_out >= case_count:
        raise DataError(
            f"holding out {counted(held_out, 'case')} of {case_count:,} leaves none to train on",
            hint="create the structure with a smaller HOLDOUT",
        )
    if 2 * held_out > case_count:
        monitor.notice(f"over half of the cases are held out ({held_out:,} of {case_count:,})")
    return range(test_end), range(test_end, held_out), range(held_out, case_count)


def _finish_column(column: Column, reader: ColumnReader, voters: Voters | None = None) -> Stored:
    values = reader.finish(voters)
    if (column.not_null or column.content.is_key) and (row := _first_null(values)) is not None:
        rule = "a key" if column.content.is_key else "a NOT NULL column"
        raise IntegrityError(
            f"column {bracket(column.name)}, row {row + 1:,}: {rule} has no value",
            hint="fill it in, or leave the row out in the source query",
        )
    return values


def _finish_table(table: Table, rows: NestedRows) -> NestedRows:
    for column in table.columns:
        if column.not_null and _first_null(rows.columns[column.name]) is not None:
            raise IntegrityError(
                f"column {bracket(column.name)} of nested table {bracket(table.name)} "
                "is NOT NULL, but a row has no value",
                hint="fill it in, or leave the row out in the source query",
            )
    return rows


def _first_null(values: Stored) -> int | None:
    if isinstance(values, Coded):
        return None if values.codes.all() else int(values.codes.argmin())
    return int(values.is_null().index(True).as_py()) if values.null_count else None


def _case_order(keys: Mapping[str, pa.Array], seed: int) -> Indices:
    hashes = hash_keys(list(keys.values()), seed)
    # Sorting is several times quicker than argsort, so the row rides in the hash's low bits.
    row_bits = np.uint64(len(hashes).bit_length())
    packed = hashes >> row_bits << row_bits
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    order = (packed & np.uint64((1 << int(row_bits)) - 1)).view(np.int64)
    packed >>= row_bits
    ties = np.flatnonzero(packed[1:] == packed[:-1])
    tied = np.union1d(ties, ties + 1)
    rows = order[tied]
    order[tied] = rows[np.argsort(hashes[rows], kind="stable")]
    for tie in ties[hashes[order[ties]] == hashes[order[ties + 1]]]:
        _refuse_equal_keys(keys, int(order[tie]), int(order[tie + 1]))
    return order


def _refuse_equal_keys(keys: Mapping[str, pa.Array], row: int, other: int) -> None:
    if all(values[row] == values[other] for values in keys.values()):
        key = ", ".join(f"{bracket(name)} = {spell(keys[name][row].as_py())}" for name in keys)
        raise IntegrityError(
            f"rows {row + 1:,} and {other + 1:,} have the same key, {key}",
            hint="each case needs its own key; rows that belong to one case go in a nested table",
        )
