"""Reads Parquet files and partitioned folders of them, a batch at a time.

The rows are divided into pieces that can be read on their own, on this machine or another.
"""

import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from dmxlite.errors import OperationalError, bracket
from dmxlite.runtime.files import failing_to
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.batches import empty_batch
from dmxlite.sources.rows import Rows, RowsPart, SourceTable
from dmxlite.sources.values.arrays import PERIOD, plain_batch
from dmxlite.sources.writers.targets import Batches

PIECE_ROWS = 1 << 20
_BUFFER_BYTES = 1 << 18
_BYTES_AFTER_FOOTER = 8
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# As in a CSV file, digits with leading zeros are text.
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BATCH_ROWS = 1 << 17
_BATCH_CELLS = 1 << 22
# How pandas saves an index that has no name.
_UNNAMED_INDEX = "__index_level_"
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True, eq=False)
class PartFile:
    """One file of a table, as its footer and its folders describe it."""

    path: Path
    schema: pa.Schema
    group_sizes: tuple[int, ...]  # The rows in each row group.
    coded: frozenset[str]  # Text columns that are best read as the dictionaries that they are.
    partition: Mapping[str, str | None]  # What its folders' `name=value` names say.
    footer_size: int
    footer_checksum: int  # It has each column's sizes, and as a rule its least and greatest values.

    @staticmethod
    def at(path: Path, root: Path) -> "PartFile":
        """Read a file's footer. The folders between `root` and the file may name partitions."""
        folders = (name.partition("=") for name in path.relative_to(root).parent.parts)
        partition = {
            unquote(name): None if value == _NO_VALUE else unquote(value)
            for name, is_partition, value in folders
            if is_partition
        }
        with open_parquet(path) as file:
            if any(PERIOD.encode() in (f.metadata or {}).values() for f in file.schema_arrow):
                _register_periods()
                return PartFile.at(path, root)
            metadata = file.metadata
            sizes = tuple(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
            footer = metadata.serialized_size, _footer_checksum(path, metadata.serialized_size)
            return PartFile(path, file.schema_arrow, sizes, _coded(file), partition, *footer)

    def require_unchanged(self) -> None:
        """Raise an error if the file's footer has changed.

        Its time would not tell: a cluster's workers may each have a copy.
        """
        if _footer_checksum(self.path, self.footer_size) != self.footer_checksum:
            raise OperationalError(f"{self.path} changed after the query began")

    def pieces(self) -> Iterator["RowGroups"]:
        """Gather the row groups into pieces of at least `PIECE_ROWS` rows, but for the last."""
        first = row_count = 0
        for group, size in enumerate(self.group_sizes, start=1):
            row_count += size
            if row_count >= PIECE_ROWS or (row_count and group == len(self.group_sizes)):
                yield RowGroups(self, range(first, group), row_count)
                first, row_count = group, 0


@dataclass(frozen=True)
class RowGroups:
    """Whole row groups of one file."""

    file: PartFile
    groups: range
    row_count: int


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
    """Some columns of a Parquet table.

    It holds no open file, so it can be pickled for a process that sees the same paths.
    """

    def __init__(self, pieces: Sequence[RowGroups], stored: pa.Schema) -> None:
        self._pieces = pieces
        self._stored = stored
        self.schema = plain_batch(empty_batch(stored), stored.names).schema
        self.row_count = sum(piece.row_count for piece in pieces)

    def split(self) -> list[RowsPart]:
        """Cut the rows, in order, into parts of about a million that need no other part."""
        firsts = accumulate((piece.row_count for piece in self._pieces), initial=0)
        return [
            RowsPart(next(firsts), ParquetRows([piece], self._stored)) for piece in self._pieces
        ]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = chain.from_iterable(
            self._read(part, list(pieces))
            for part, pieces in groupby(self._pieces, lambda piece: piece.file)
        )
        yield from monitor.tracked("reading rows", batches, self.row_count, len)

    def _read(self, part: PartFile, pieces: list[RowGroups]) -> Iterator[pa.RecordBatch]:
        """Read one file's pieces.

        No batch spans two, so that sums round alike whether or not rows are split.
        """
        stored, own = self._stored, set(part.schema.names)
        columns = [name for name in dict.fromkeys(stored.names) if name in own]
        coded = [field.name for field in stored if field.type == _CODED_TEXT and field.name in own]
        part.require_unchanged()
        with open_parquet(part.path, coded) as file:
            by_piece = (batches_of(file, piece.groups, columns) for piece in pieces)
            for batch in chain.from_iterable(by_piece):
                arrays = [_column(batch, field, part) for field in stored]
                yield plain_batch(pa.record_batch(arrays, names=stored.names), stored.names)


def batches_of(file: pq.ParquetFile, groups: Sequence[int], columns: list[str] | None) -> Batches:
    """Read these row groups in batches of bounded size. None for `columns` means all."""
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


def table_fields(files: Sequence[PartFile]) -> list[pa.Field]:
    """Return the files' columns, in types that hold every file's values, and then the partitions'
    columns.
    """
    schema = files[0].schema
    for file in files[1:]:
        if file.schema != schema:
            schema = _widened(schema, file, files[0])
    fields = list(schema)
    for name in dict.fromkeys(name for file in files for name in file.partition):
        values = (file.partition.get(name) for file in files)
        is_whole = all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values)
        if name not in schema.names:
            fields.append(pa.field(name, pa.int64() if is_whole else pa.string()))
    return fields


def _widened(schema: pa.Schema, file: PartFile, first: PartFile) -> pa.Schema:
    hint = "the files of one table need the same columns"
    if odd := set(schema.names) ^ set(file.schema.names):
        raise OperationalError(
            f"only one of {first.path} and {file.path} has a column {bracket(min(odd))}", hint=hint
        )
    plain = [pa.schema(map(_without_dictionary, each)) for each in (schema, file.schema)]
    try:
        return pa.unify_schemas(plain, promote_options="permissive")
    except pa.ArrowException as error:
        raise OperationalError(
            f"{file.path} does not match the files before it: {error}", hint=hint
        ) from None


def _without_dictionary(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _register_periods() -> None:
    """Have pandas tell Arrow of its periods, which would else read as bare counts since 1970."""
    import pandas as pd

    pa.array(pd.period_range("2000", periods=1, freq="M"))


def _footer_checksum(path: Path, footer_size: int) -> int:
    with failing_to(f"read {path}"), path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - footer_size - _BYTES_AFTER_FOOTER))
        return zlib.crc32(stream.read())


def _coded(file: pq.ParquetFile) -> frozenset[str]:
    """Find the text columns that are best read as dictionaries.

    They take under four bytes a value, which text stored in full needs for its length alone.
    """
    if not file.metadata.num_row_groups:
        return frozenset()
    texts = {f.name for f in file.schema_arrow if f.type in (pa.string(), pa.large_string())}
    group = file.metadata.row_group(0)
    return frozenset(
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in texts and chunk.total_uncompressed_size < 4 * chunk.num_values
    )


@contextmanager
def open_parquet(path: Path, coded: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file, with Arrow's errors as ours.

    The columns `coded` are read as dictionaries.
    """
    try:
        with failing_to(f"read {path}"), pa.OSFile(str(path)) as source:
            # By default, Arrow holds every row group that it has been asked for.
            yield pq.ParquetFile(
                source,
                read_dictionary=coded,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # Nanoseconds overflow past the year 2262.
            )
    except (pa.ArrowException, KeyError) as error:
        raise OperationalError(f"cannot read {path} as Parquet: {error}") from None
