"""A source's batches to a structure's store.

Cases that outgrow the spill limit are sorted on disk (`runs.py`), and their columns are then
mapped from a file (`spilled.py`). Nothing else can tell the difference.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.hashing import Order, case_order
from dmxlite.cases.reading import ColumnReader, TableReader
from dmxlite.cases.schema import Column, ContentType, Table
from dmxlite.cases.spilling import HashRange, Runs, Writer, writer_like
from dmxlite.cases.store import (
    CaseStore,
    Coded,
    HoldoutSizes,
    NestedRows,
    SourceColumn,
    Stored,
    take,
)
from dmxlite.common.arrays import BYTES_TO_SORT_A_ROW, THREADED_CASES, Mask
from dmxlite.errors import DataError, IntegrityError, bracket, counted
from dmxlite.limits import MOST_TEXT_BYTES
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import SpillFile, spill_limit
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
# Once cases spill, smaller parts are quicker to sort, as they stay in the processor's cache.
_RUNS_IN_LIMIT = 4
_BUCKETS_PER_RUN = 2


def load_store(
    columns: Sequence[Column | Table],
    feeds: Mapping[str, SourceColumn],
    batches: Iterable[pa.RecordBatch],
    holdout: HoldoutSizes,
    monitor: Monitor,
) -> CaseStore:
    """Read all cases. A column with no feed is missing throughout."""
    limit = spill_limit()
    loader = _Loader(columns, feeds, holdout.seed, monitor)
    with closing(Runs()) as runs:
        for batch in _bounded(batches, limit):
            if loader.held_bytes > (limit // _RUNS_IN_LIMIT if runs else limit):
                runs.add(*loader.drained())
            loader.add(batch)
        test, validation, training = _split(loader.case_count, holdout, monitor)
        if runs:
            runs.add(*loader.drained())
            stored = loader.merged(runs, training)
        else:
            stored = loader.held(training)
    names = (column.name for column in columns)
    return CaseStore(dict(zip(names, stored, strict=True)), test, validation, training)


class _Cases(NamedTuple):
    """Some cases that fit in memory. Each column's draft is made when asked for, and only once."""

    drafts: Sequence[Callable[[], pa.Array]]
    order: Order


class _Loader:
    """Columns go by their positions in the structure."""

    def __init__(
        self,
        columns: Sequence[Column | Table],
        feeds: Mapping[str, SourceColumn],
        seed: int,
        monitor: Monitor,
    ) -> None:
        self._columns = columns
        self._feeds = [feeds.get(column.name) for column in columns]
        is_timed = any(
            isinstance(it, Column) and it.content is ContentType.KEY_TIME for it in columns
        )
        self._readers = [
            _reader(*pair, is_timed) for pair in zip(columns, self._feeds, strict=True)
        ]
        self._seed = seed
        self._monitor = monitor
        self.case_count = self._first_held = 0

    @property
    def held_bytes(self) -> int:
        values = sum(reader.held_bytes for reader in self._readers)
        return values + (self.case_count - self._first_held) * BYTES_TO_SORT_A_ROW

    def add(self, batch: pa.RecordBatch) -> None:
        def read(at: int) -> None:
            column, feed = self._columns[at], self._feeds[at]
            values = batch.column(feed.position) if feed else pa.nulls(len(batch))
            draft = self._readers[at].add(values)
            if isinstance(column, Column) and (column.not_null or column.content.is_key):
                _require_values(column, draft, self.case_count)

        self._monitor.check()
        list(self._each_column(read, len(batch)))
        self.case_count += len(batch)

    def drained(self) -> _Cases:
        """The cases that were added since the last call."""
        first, self._first_held = self._first_held, self.case_count
        return self._ordered([reader.drain for reader in self._readers], lambda row: first + row)

    def held(self, training: range) -> list[Stored | NestedRows]:
        """The columns, when all cases are in memory."""
        settle = partial(self._settled, self.drained(), training.start)
        stored = self._each_column(settle, self.case_count)
        return list(self._monitor.tracked("storing cases", stored, len(self._columns)))

    def merged(self, runs: Runs, training: range) -> list[Stored | NestedRows]:
        """The columns, when all cases are in runs."""
        buckets = runs.buckets((len(runs) + _RUNS_IN_LIMIT) * _BUCKETS_PER_RUN)
        writers: dict[int, Writer] = {}
        inner_counts = [
            _checked_size(column, runs.inner_count(at)) for at, column in enumerate(self._columns)
        ]

        def ordered(bucket: HashRange) -> _Cases:
            drafts = [partial(bucket.column, at) for at in range(len(self._columns))]
            return self._ordered(drafts, bucket.source_row)

        def write(cases: _Cases, held_out: int, at: int) -> None:
            piece = self._settled(cases, held_out, at)
            if at not in writers:
                writers[at] = writer_like(piece, file, self.case_count, inner_counts[at])
            writers[at].add(piece)

        with SpillFile() as file:
            done = 0
            for cases in ordered_map(ordered, buckets):
                self._monitor.progress("storing cases", done / self.case_count)
                count = len(cases.order.rows)
                list(self._each_column(partial(write, cases, max(0, training.start - done)), count))
                done += count
            mapped = file.mapped()
        return [writers[at].finished(mapped) for at in range(len(self._columns))]

    def _each_column(self, work: Callable[[int], _Result], case_count: int) -> Iterator[_Result]:
        each = ordered_map if case_count >= THREADED_CASES else map
        return each(work, range(len(self._columns)))

    def _ordered(
        self, given: Sequence[Callable[[], pa.Array]], source_row: Callable[[int], int]
    ) -> _Cases:
        drafts, keys = list(given), {}
        for at, column in enumerate(self._columns):
            if isinstance(column, Column) and column.content.is_key:
                drafts[at] = cache(drafts[at])
                keys[column.name] = drafts[at]()
        return _Cases(drafts, case_order(keys, self._seed, source_row))

    def _settled(self, cases: _Cases, held_out: int, at: int) -> Stored | NestedRows:
        """One column, in order. The first `held_out` cases have no say in how states are spelt."""
        reader, draft, order = self._readers[at], cases.drafts[at](), cases.order.rows
        if isinstance(reader, ColumnReader):
            return reader.settled(take(draft, order), lambda: np.arange(len(order)) >= held_out)

        def voters() -> Mask:
            is_training = np.zeros(len(order), dtype=np.bool_)
            is_training[order[held_out:]] = True
            return is_training

        rows = reader.settled(draft, self._monitor, order, voters)
        _require_nested_values(cast(Table, self._columns[at]), rows)
        return rows


def _bounded(batches: Iterable[pa.RecordBatch], limit: int) -> Iterator[pa.RecordBatch]:
    """A frame may come as one batch, of any size."""
    for batch in batches:
        tables = (values for values in batch.columns if pa.types.is_list(values.type))
        row_count = len(batch) + sum(len(values.flatten()) for values in tables)
        size = batch.nbytes + row_count * BYTES_TO_SORT_A_ROW
        step = max(
            1, len(batch) if size <= limit else len(batch) * limit // (2 * _RUNS_IN_LIMIT * size)
        )
        for start in range(0, len(batch), step):
            yield batch.slice(start, step)


def _reader(
    column: Column | Table, feed: SourceColumn | None, is_timed: bool
) -> ColumnReader | TableReader:
    if isinstance(column, Table):
        return TableReader(column, feed.fields if feed else {}, holds_series=is_timed)
    return ColumnReader(column)


def _split(case_count: int, holdout: HoldoutSizes, monitor: Monitor) -> tuple[range, range, range]:
    if case_count == 0:
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    test_end = holdout.test.of(case_count)
    held_out = test_end + holdout.validation.of(case_count)
    if held_out >= case_count:
        raise DataError(
            f"holding out {counted(held_out, 'case')} of {case_count:,} leaves none to train on",
            hint="create the structure with a smaller HOLDOUT",
        )
    for name, share in ("test", holdout.test), ("validation", holdout.validation):
        if share.percent and share.cases != 0 and not share.of(case_count):
            few = f"{share.percent}% of {counted(case_count, 'case')}"
            monitor.notice(f"there are no {name} cases: {few} is less than one")
    if 2 * held_out > case_count:
        monitor.notice(f"over half of the cases are held out ({held_out:,} of {case_count:,})")
    return range(test_end), range(test_end, held_out), range(held_out, case_count)


def _checked_size(column: Column | Table, inner_count: int) -> int:
    if isinstance(column, Column) and inner_count > MOST_TEXT_BYTES:
        raise DataError(
            f"the keys in {bracket(column.name)} come to more than 2 GB of text",
            hint="use a shorter key, or a LONG one",
        )
    return inner_count


def _require_values(column: Column, draft: pa.Array, first_row: int) -> None:
    is_coded = pa.types.is_unsigned_integer(draft.type)
    if not is_coded and not draft.null_count:
        return
    row = (pc.index(draft, 0) if is_coded else draft.is_null().index(True)).as_py()
    if row >= 0:
        rule = "a key" if column.content.is_key else "a NOT NULL column"
        raise IntegrityError(
            f"column {bracket(column.name)}, row {first_row + row + 1:,}: {rule} has no value",
            hint="fill it in, or leave the row out in the source query",
        )


def _require_nested_values(table: Table, rows: NestedRows) -> None:
    for column in table.columns:
        values = rows.columns[column.name]
        if column.not_null and (
            not values.codes.all() if isinstance(values, Coded) else values.null_count
        ):
            raise IntegrityError(
                f"column {bracket(column.name)} of nested table {bracket(table.name)} "
                "is NOT NULL, but a row has no value",
                hint="fill it in, or leave the row out in the source query",
            )
