"""Queries that filter, join or compute: translated, and run by DuckDB."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from dmxlite.cases.conversion import ConversionError
from dmxlite.cases.schema import DataType
from dmxlite.errors import Error
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import empty_batch, is_spilled, set_aside
from dmxlite.sources.files.grids import GridTable
from dmxlite.sources.rows import Expected, QueryParameters, Rows
from dmxlite.sources.tsql import duck, nodes
from dmxlite.sources.tsql.inputs import Inputs, InputTable
from dmxlite.sources.tsql.queries import Translation
from dmxlite.sources.tsql.types import DURATION, type_of_arrow
from dmxlite.sources.values.arrays import plain_batch
from dmxlite.sources.values.cells import Cells, Pieces
from dmxlite.sources.values.text_rows import TextRows


class _Scan(NamedTuple):
    """The columns of one table that DuckDB sees, under the names that the translation gave them."""

    rows: Rows
    schema: pa.Schema
    is_read_whole: bool

    @staticmethod
    def of(source: InputTable, translation: Translation) -> "_Scan":
        rows, width = source.rows, len(source.positions)
        is_grid = isinstance(source.table, GridTable)
        texts = sorted(translation.text_positions[source])
        plain = sorted(translation.plain_positions.get(source, ()))
        if texts or plain:
            added = [(width + number,) for number in range(len(texts + plain))]
            rows = source.table.rows(source.positions + texts + plain)
            if is_grid:  # Only a grid would give these columns a guessed type.
                rows = rows.expecting(dict.fromkeys(added, DataType.TEXT))
            rows = TextRows(rows, source.table.notation, dict.fromkeys(added[len(texts) :]))
        names = [f"c{position}" for position in source.positions]
        names += [f"x{position}" for position in texts] + [f"p{position}" for position in plain]
        schema = pa.schema(zip(names, map(_type_for_duckdb, rows.schema.types), strict=True))
        return _Scan(rows, schema, is_grid)


def _type_for_duckdb(arrow: pa.DataType) -> pa.DataType:
    """Return the type in which DuckDB can take a column: it has no decimals of over 38 digits."""
    if not pa.types.is_decimal(arrow):
        return arrow
    own = type_of_arrow(arrow)
    return pa.float64() if own.is_float else pa.decimal128(own.precision, own.scale)


class _ScanStream:
    """An input as DuckDB scans it, which may be several times in one query."""

    def __init__(self, source: _Scan, monitor: Monitor) -> None:
        self._source = source
        self._monitor = monitor
        self._held = set_aside(source.rows.batches(monitor)) if source.is_read_whole else None
        # DuckDB would pass on only the text of an error, or of Ctrl-C.
        self.error: BaseException | None = None

    def __arrow_c_schema__(self) -> object:
        return self._source.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self._source.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for batch in (
                self._source.rows.batches(self._monitor) if self._held is None else self._held
            ):
                yield pa.record_batch(batch.columns, schema=self._source.schema)
        except (Exception, KeyboardInterrupt) as error:
            self.error = error
            raise


class _FromText(NamedTuple):
    """A result column that is read from a file's text, which the query selects at `position`."""

    position: int
    data_type: DataType
    table: GridTable


class DuckRows(Rows):
    """The rows of a query that DuckDB runs.

    `from_text` has the columns, by position, that are to be read anew from their file's text,
    because their reader wants another type than was guessed.
    """

    def __init__(
        self,
        statement: nodes.Statement,
        inputs: Inputs,
        parameters: QueryParameters,
        from_text: Mapping[int, DataType] | None = None,
    ) -> None:
        self._query = statement, inputs, parameters
        self._wanted = from_text or {}
        translation = Translation(statement, inputs, parameters)
        result = translation.result
        self._names = [name or f"Column{number}" for number, name in enumerate(result.names, 1)]
        self._columns = result.columns
        # DuckDB would hand a duration back as months, days and nanoseconds.
        selected = [
            f"epoch_us({column.sql})" if column.type is DURATION else column.sql
            for column in result.columns
        ]
        self._from_text: dict[int, _FromText] = {}
        for position, data_type in self._wanted.items():
            column = result.columns[position]
            plain = column.plain_text if data_type is DataType.DATE else None
            if text := column.file_text:
                self._from_text[position] = _FromText(len(selected), data_type, text.table)
                selected.append((plain or text.select)())
            elif plain:
                selected[position] = plain()
        self._sql = f"SELECT {', '.join(selected)} FROM ({result.sql()})"
        self._scans = {
            name: _Scan.of(source, translation) for source, name in translation.table_names.items()
        }
        schemas = {name: scan.schema for name, scan in self._scans.items()}
        self._result_schema = duck.result_schema(self._sql, schemas)
        self.schema = next(self._finished([])).schema

    def expecting(self, types: Expected) -> Rows:
        from_text = dict(self._wanted)
        for position, (column, field) in enumerate(zip(self._columns, self.schema, strict=True)):
            wanted = types.get((position,))
            if wanted is DataType.DATE and column.plain_text:  # Rows left out show the order too.
                from_text[position] = wanted
            if not column.file_text or wanted is None:
                continue
            own = DataType.of_arrow(field.type)
            is_faithful = wanted is own or (wanted.is_number and own.is_number)
            is_trimmed_guess = column.type.is_text and column.file_text.is_guessed
            if not is_faithful or is_trimmed_guess:
                from_text[position] = wanted
        return DuckRows(*self._query, from_text) if from_text else self

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        streams = {key: _ScanStream(source, monitor) for key, source in self._scans.items()}
        try:
            yield from filter(len, self._finished(duck.run(self._sql, streams, monitor)))
        except Error as error:
            raise next(
                (stream.error for stream in streams.values() if stream.error), error
            ) from None

    def _finished(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Give DuckDB's batches their final names and types.

        An empty batch comes first, to show the schema.
        """
        batches = chain([empty_batch(self._result_schema)], batches)
        read: dict[int, Pieces] = {}
        if self._from_text:  # How to read a column is decided on all of it.
            batches = set_aside(batches)
            read = {position: self._read(batches, position) for position in self._from_text}
        for number, batch in enumerate(batches):
            columns = [
                read[position][number] if position in read else self._column(batch, position)
                for position in range(len(self._names))
            ]
            yield plain_batch(pa.record_batch(columns, names=self._names), self._names)

    def _read(self, batches: list[pa.RecordBatch], position: int) -> Pieces:
        text = self._from_text[position]
        raw = [batch.column(text.position).cast(pa.string()) for batch in batches]
        try:
            return Cells(raw, text.table.notation, is_spilled(batches)).read_as(text.data_type)
        except ConversionError as error:
            raise error.in_column(self._names[position]) from None

    def _column(self, batch: pa.RecordBatch, position: int) -> pa.Array:
        values = batch.column(position)
        return (
            values.cast(pa.duration("us")) if self._columns[position].type is DURATION else values
        )
