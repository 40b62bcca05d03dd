"""Loading a source's batches into a structure's store.

Cases that outgrow the spill limit are sorted on disk, and their columns are then mapped from a file
(`spilling.py`). Nothing else can tell the difference.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa

from dmxlite.cases.hashing import Order, case_order
from dmxlite.cases.holdouts import divided_by_column, holdout_ranges
from dmxlite.cases.reading import ColumnReader, NarrowCodes, TableReader
from dmxlite.cases.schema import Column, ContentType, Table
from dmxlite.cases.series.steps import REPEATED_TIME_HINT
from dmxlite.cases.spilling import ColumnWriter, HashRange, Runs, writer_like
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
from dmxlite.errors import DataError, IntegrityError, bracket
from dmxlite.limits import MOST_TEXT_BYTES
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import SpillFile, spill_limit
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
# Once cases spill, smaller parts are quicker to sort, as they stay in the processor's cache.
_RUNS_IN_LIMIT = 4
_RANGES_PER_RUN = 2


def load_store(
    columns: Sequence[Column | Table],
    source_columns: Mapping[str, SourceColumn],
    batches: Iterable[pa.RecordBatch],
    holdout: HoldoutSizes,
    monitor: Monitor,
) -> CaseStore:
    """Convert all the cases, shuffle them, and set the holdout aside.

    A column that is not in `source_columns` is missing throughout.
    """
    limit = spill_limit()
    loader = _Loader(columns, source_columns, holdout.seed, monitor)
    with closing(Runs()) as runs:
        for batch in _split_large(batches, limit):
            if loader.held_bytes > (limit // _RUNS_IN_LIMIT if runs else limit):
                runs.add(*loader.drained())
            loader.add(batch)
        test, validation, training = holdout_ranges(loader.case_count, holdout, monitor)
        if is_spilled := bool(runs):
            runs.add(*loader.drained())
            stored = loader.merged(runs, training)
        else:
            stored = loader.held(training)
    named = dict(zip((column.name for column in columns), stored, strict=True))
    store = CaseStore(named, test, validation, training, holdout)
    return divided_by_column(store, is_spilled, monitor)


class _DraftCases(NamedTuple):
    """Some cases that fit in memory. Each column's draft is made when asked for, and only once."""

    drafts: Sequence[Callable[[], pa.Array]]
    order: Order


class _Loader:
    """Collects batches as drafts, and then puts each column in the order of the cases' hashes.

    Columns go by their positions in the structure.
    """

    def __init__(
        self,
        columns: Sequence[Column | Table],
        source_columns: Mapping[str, SourceColumn],
        seed: int,
        monitor: Monitor,
    ) -> None:
        self._columns = columns
        self._source_columns = [source_columns.get(column.name) for column in columns]
        self._is_timed = any(
            isinstance(declared, Column) and declared.content is ContentType.KEY_TIME
            for declared in columns
        )
        self._readers = [
            _reader(*pair, self._is_timed)
            for pair in zip(columns, self._source_columns, strict=True)
        ]
        self._seed = seed
        self._monitor = monitor
        self.case_count = self._first_held = 0

    @property
    def held_bytes(self) -> int:
        values = sum(reader.held_bytes for reader in self._readers)
        return values + (self.case_count - self._first_held) * BYTES_TO_SORT_A_ROW

    def add(self, batch: pa.RecordBatch) -> None:
        def read(position: int) -> None:
            column, source = self._columns[position], self._source_columns[position]
            values = batch.column(source.position) if source else pa.nulls(len(batch))
            draft = self._readers[position].add(values)
            if isinstance(column, Column) and (column.not_null or column.content.is_key):
                _require_values(column, draft, self.case_count)

        self._monitor.check()
        list(self._each_column(read, len(batch)))
        self.case_count += len(batch)

    def drained(self) -> _DraftCases:
        """Hand over the cases that were added since the last call."""
        first, self._first_held = self._first_held, self.case_count
        return self._ordered([reader.drain for reader in self._readers], lambda row: first + row)

    def held(self, training: range) -> list[Stored | NestedRows]:
        """Return the stored columns, when all cases are in memory."""
        store = partial(self._stored_column, self.drained(), training.start)
        stored = self._each_column(store, self.case_count)
        return list(self._monitor.tracked("storing cases", stored, len(self._columns)))

    def merged(self, runs: Runs, training: range) -> list[Stored | NestedRows]:
        """Return the stored columns, mapped from a file, when all cases are in runs."""
        hash_ranges = runs.hash_ranges((len(runs) + _RUNS_IN_LIMIT) * _RANGES_PER_RUN)
        writers: dict[int, ColumnWriter] = {}
        inner_counts = [
            _checked_size(column, runs.inner_count(position))
            for position, column in enumerate(self._columns)
        ]

        def ordered(hash_range: HashRange) -> _DraftCases:
            drafts = [
                partial(hash_range.column, position) for position in range(len(self._columns))
            ]
            return self._ordered(drafts, hash_range.source_row)

        def write(cases: _DraftCases, held_out: int, position: int) -> None:
            piece = self._stored_column(cases, held_out, position)
            if position not in writers:
                writers[position] = writer_like(
                    piece, file, self.case_count, inner_counts[position]
                )
            writers[position].add(piece)

        with SpillFile() as file:
            done = 0
            for cases in ordered_map(ordered, hash_ranges):
                self._monitor.progress("storing cases", done / self.case_count)
                count = len(cases.order.rows)
                list(self._each_column(partial(write, cases, max(0, training.start - done)), count))
                done += count
            mapped = file.mapped()
        return [writers[position].finished(mapped) for position in range(len(self._columns))]

    def _each_column(self, work: Callable[[int], _Result], case_count: int) -> Iterator[_Result]:
        apply = ordered_map if case_count >= THREADED_CASES else map
        return apply(work, range(len(self._columns)))

    def _ordered(
        self, given: Sequence[Callable[[], pa.Array]], source_row: Callable[[int], int]
    ) -> _DraftCases:
        drafts, keys = list(given), {}
        for position, column in enumerate(self._columns):
            if isinstance(column, Column) and column.content.is_key:
                drafts[position] = cache(drafts[position])
                keys[column.name] = drafts[position]()
        try:
            return _DraftCases(drafts, case_order(keys, self._seed, source_row))
        except IntegrityError as error:
            if self._is_timed:
                error.hint = REPEATED_TIME_HINT
            raise

    def _stored_column(
        self, cases: _DraftCases, held_out: int, position: int
    ) -> Stored | NestedRows:
        """Return one column in order. The first `held_out` cases do not affect spellings."""
        reader, draft, order = self._readers[position], cases.drafts[position](), cases.order.rows
        if isinstance(reader, ColumnReader):
            return reader.to_stored(take(draft, order), lambda: np.arange(len(order)) >= held_out)

        def spelling_rows() -> Mask:
            is_training = np.zeros(len(order), dtype=np.bool_)
            is_training[order[held_out:]] = True
            return is_training

        rows = reader.to_stored(draft, self._monitor, order, spelling_rows)
        _require_nested_values(cast(Table, self._columns[position]), rows)
        return rows


def _split_large(batches: Iterable[pa.RecordBatch], limit: int) -> Iterator[pa.RecordBatch]:
    """Cut up batches that are over the spill limit. A DataFrame may come as one, of any size."""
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
    column: Column | Table, source: SourceColumn | None, is_timed: bool
) -> ColumnReader | TableReader:
    if isinstance(column, Table):
        return TableReader(column, source.fields if source else {}, holds_series=is_timed)
    return ColumnReader(column)


def _checked_size(column: Column | Table, inner_count: int) -> int:
    if isinstance(column, Column) and inner_count > MOST_TEXT_BYTES:
        raise DataError(
            f"the keys in {bracket(column.name)} come to more than 2 GB of text",
            hint="use a shorter key, or a LONG one",
        )
    return inner_count


def _require_values(column: Column, draft: NarrowCodes | pa.Array, first_row: int) -> None:
    if isinstance(draft, np.ndarray):
        row = -1 if draft.all() else int(draft.argmin())
    else:
        row = draft.is_null().index(True).as_py() if draft.null_count else -1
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
