"""INSERT's WITH list, which leaves out the rows whose case keys are null or repeated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.hashing import hash_keys
from dmxlite.cases.schema import Column, ContentType, Table
from dmxlite.cases.store import SourceColumn
from dmxlite.common.arrays import Indices, Mask
from dmxlite.engine.binder.context import Context
from dmxlite.errors import BindError, IntegrityError, counted, did_you_mean
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import set_aside
from dmxlite.syntax import nodes

_NULL, _REPEATED = "SKIP_NULL_KEYS", "SKIP_REPEATED_KEYS"
_FAULTS = {_NULL: "a null case key", _REPEATED: "the case key of another row"}


@dataclass(frozen=True)
class KeySkipping:
    """How many rows each option may leave out. Without an option, loading refuses such a row."""

    limits: Mapping[str, float]

    def applied(
        self,
        batches: Iterable[pa.RecordBatch],
        columns: Sequence[Column | Table],
        feeds: Mapping[str, SourceColumn],
        monitor: Monitor,
    ) -> Iterable[pa.RecordBatch]:
        """Return the batches without the rows that are to be skipped."""
        if not any(self.limits.values()):
            return batches
        if not (held := set_aside(batches)):
            return held
        rows = _SourceRows(held, feeds, monitor)
        scalars = [column for column in columns if isinstance(column, Column)]
        keys = [rows.whole(column) for column in scalars if column.content.is_key]
        is_skipped = np.logical_or.reduce([np.asarray(key.is_null()) for key in keys])
        if is_skipped.any() and not self.limits.get(_NULL):
            return held
        self._count(_NULL, int(is_skipped.sum()), monitor)
        if self.limits.get(_REPEATED):
            fed = [column for column in scalars if column.name in feeds]
            repeats = _repeats(keys, np.flatnonzero(~is_skipped), rows, fed)
            self._count(_REPEATED, len(repeats), monitor)
            is_skipped[repeats] = True
        return rows.without(is_skipped) if is_skipped.any() else held

    def _count(self, option: str, count: int, monitor: Monitor) -> None:
        if count > (limit := self.limits.get(option, 0)):
            raise IntegrityError(
                f"found {counted(count, 'row')} with {_FAULTS[option]}, "
                f"but {option} allows {limit:,}",
                hint=f"correct the rows, or write {option} = TRUE to skip any number",
            )
        monitor.count(count, "row", f"with {_FAULTS[option]} left out", loss=Loss.ROW)


def bind_key_skipping(
    options: Sequence[nodes.SourceOption], columns: Sequence[Column | Table], context: Context
) -> KeySkipping:
    """Check an INSERT's WITH list, for a structure that has these columns."""
    limits: dict[str, float] = {}
    for option in options:
        name, (given, *others) = option.name.text.upper(), map(context.value, option.values)
        if name not in _FAULTS:
            hint = did_you_mean(name, _FAULTS)
            raise BindError(f"INSERT has no option {option.name}", span=option.span, hint=hint)
        if name in limits:
            raise BindError(f"{option.name} is given twice", span=option.span)
        if others or not isinstance(given, int) or given < 0:
            raise BindError(
                f"{name} must be TRUE, FALSE, or the most rows to skip", span=option.span
            )
        if given and name == _REPEATED and any(map(_is_time, columns)):
            raise BindError(
                "a series has one value at each time, and skipping the others would falsify it",
                span=option.span,
                hint="add its rows up with GROUP BY",
            )
        limits[name] = inf if given is True else int(given)
    return KeySkipping(limits)


def _is_time(column: Column | Table) -> bool:
    return isinstance(column, Column) and column.content is ContentType.KEY_TIME


@dataclass(frozen=True)
class _SourceRows:
    """All of a source's rows, whose columns can be read as a structure's."""

    batches: Sequence[pa.RecordBatch]
    feeds: Mapping[str, SourceColumn]
    monitor: Monitor

    def whole(self, column: Column, kept: Mask | None = None) -> pa.Array:
        """Convert one column, and return it or its `kept` rows."""
        parts = []
        for start, batch in self._placed():
            values = batch.column(self.feeds[column.name].position)
            try:
                values = convert_column(values, column.data_type)
            except ConversionError as error:
                raise error.in_column(column.name, start, None) from None
            parts.append(values if kept is None else values.filter(kept[start:][: len(batch)]))
        return pa.concat_arrays(parts)

    def without(self, is_skipped: Mask) -> Iterator[pa.RecordBatch]:
        for start, batch in self._placed():
            yield batch.filter(~is_skipped[start:][: len(batch)])

    def _placed(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        start = 0
        for batch in self.batches:
            self.monitor.check()
            yield start, batch
            start += len(batch)


def _repeats(
    keys: Sequence[pa.Array], present: Indices, rows: _SourceRows, columns: Sequence[Column]
) -> Indices:
    """Return all but one of the `present` rows for each key.

    A hash of the rows' values chooses the one, so neither their order nor their size plays a part.
    """
    hashes = hash_keys([key.take(present) for key in keys], seed=0)
    rising = np.sort(hashes)
    suspects = present[np.isin(hashes, rising[1:][rising[1:] == rising[:-1]])]
    if not len(suspects):
        return suspects
    is_suspect = np.zeros(len(keys[0]), dtype=np.bool_)
    is_suspect[suspects] = True
    texts = [rows.whole(column, is_suspect).cast(pa.string()).fill_null("\0") for column in columns]
    sort_keys = [*(key.take(suspects) for key in keys), hash_keys(texts, seed=0)]
    table = pa.table(sort_keys, list(map(str, range(len(sort_keys)))))
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    ordered = table.take(order).columns[:-1]
    repeats = np.logical_and.reduce([np.asarray(pc.equal(key[1:], key[:-1])) for key in ordered])
    return np.asarray(suspects[order.to_numpy()[1:][repeats]])
