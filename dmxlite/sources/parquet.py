"""Parquet files and partitioned folders of them, read a batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.arrays import empty_batch, plain_batch
from dmxlite.sources.parquet_pieces import PartFile, RowGroups, opened, table_fields
from dmxlite.sources.rows import Part, Rows
from dmxlite.sources.tables import SourceTable
from dmxlite.sources.targets import Batches

_BATCH_ROWS = 1 << 17
_BATCH_CELLS = 1 << 22
# How pandas saves an index that has no name.
_UNNAMED_INDEX = "__index_level_"
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


class ParquetTable(SourceTable):
    """The rows of `paths`, one file after another. Folders below `root` may name partitions."""

    def __init__(self, paths: Sequence[Path], root: Path) -> None:
        files = [PartFile.at(path, root) for path in paths]
        self._pieces = [piece for file in files for piece in file.pieces()]
        coded = max(files, key=lambda file: sum(file.group_sizes)).coded
        self._fields = [
            field.with_type(_CODED_TEXT) if field.name in coded else field
            for field in table_fields(files)
            if not field.name.startswith(_UNNAMED_INDEX)
        ]
        self.names = [field.name for field in self._fields]

    def rows(self, columns: Sequence[int]) -> "ParquetRows":
        return ParquetRows(self._pieces, pa.schema([self._fields[column] for column in columns]))


class ParquetRows(Rows):
    """Holds no open file, so it can be pickled for a process that sees the same paths."""

    def __init__(self, pieces: Sequence[RowGroups], stored: pa.Schema) -> None:
        self._pieces = pieces
        self._stored = stored
        self.schema = plain_batch(empty_batch(stored), stored.names).schema
        self.row_count = sum(piece.row_count for piece in pieces)

    def split(self) -> list[Part]:
        """The same rows in the same order, as parts of about a million that need no other part."""
        firsts = accumulate((piece.row_count for piece in self._pieces), initial=0)
        return [Part(next(firsts), ParquetRows([piece], self._stored)) for piece in self._pieces]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = chain.from_iterable(
            self._read(part, list(pieces))
            for part, pieces in groupby(self._pieces, lambda piece: piece.file)
        )
        yield from monitor.tracked("reading rows", batches, self.row_count, len)

    def _read(self, part: PartFile, pieces: list[RowGroups]) -> Iterator[pa.RecordBatch]:
        """No batch spans two pieces, so that sums round alike whether or not rows are split."""
        stored, own = self._stored, set(part.schema.names)
        columns = [name for name in dict.fromkeys(stored.names) if name in own]
        coded = [field.name for field in stored if field.type == _CODED_TEXT and field.name in own]
        part.require_unchanged()
        with opened(part.path, coded) as file:
            for batch in (it for piece in pieces for it in batches_of(file, piece.groups, columns)):
                arrays = [_column(batch, field, part) for field in stored]
                yield plain_batch(pa.record_batch(arrays, names=stored.names), stored.names)


def batches_of(file: pq.ParquetFile, groups: Sequence[int], columns: list[str] | None) -> Batches:
    width = file.metadata.num_columns if columns is None else len(columns)
    most_rows = max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, width)))
    yield from file.iter_batches(most_rows, list(groups), columns, thread_count() > 1)


def _column(batch: pa.RecordBatch, field: pa.Field, part: PartFile) -> pa.Array:
    if batch.schema.get_all_field_indices(field.name):
        values = batch.column(field.name)
        if pa.types.is_dictionary(values.type):
            values.validate(full=True)  # A damaged file's indices may lie outside its dictionary.
        return values if values.type == field.type else values.cast(field.type)
    value = pa.scalar(part.partition.get(field.name), pa.string()).cast(field.type)
    return pa.repeat(value, len(batch))
