"""Turning the rows of a prediction join's source into the blocks that its model reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.encoder import Encoder
from dmxlite.cases.literals import LiteralEncoder, Place
from dmxlite.cases.reading import BatchReader, ColumnReader, TableReader, is_within_limit
from dmxlite.cases.schema import ModelColumn, ModelTable, Table
from dmxlite.cases.store import NestedRows, SourceColumn, Stored
from dmxlite.engine.evaluator.queries import Arguments
from dmxlite.engine.evaluator.written import WrittenRows
from dmxlite.runtime.monitor import Monitor

_DOUBLE = pa.float64()


@dataclass(frozen=True)
class JoinEncoder:
    """Encodes a source's rows as cases. Errors number the rows from `first_row`."""

    attributes: Attributes
    # Each model column with the source column that fills it. Nested fields go by the model's names.
    mapped: tuple[tuple[ModelColumn | ModelTable, SourceColumn], ...]
    unread: frozenset[str] = (
        frozenset()
    )  # Columns that the source fills, but that are not `mapped`.

    def read_batch(
        self, batch: pa.RecordBatch, first_row: int, monitor: Monitor
    ) -> Callable[[range], Block]:
        """Convert a batch of Arrow columns, and return a function that encodes some of its rows.

        Doubles need no converting. Their size is checked in the block, where they lie together and
        are still in the processor's cache.
        """
        columns: dict[str, Stored | NestedRows] = {}
        doubles: dict[str, pa.Array] = {}
        for used, source in self.mapped:
            values = batch.column(source.position)
            if isinstance(used, ModelTable):
                columns[used.name] = read_mapped(used, source, [values], monitor)
            elif used.column.is_continuous_double and values.type == _DOUBLE:
                doubles[used.name] = values
            else:
                columns[used.name] = self._readers[used.name](values, first_row)
        encoder = Encoder(self.attributes, columns | doubles, monitor, self.unread)
        is_double = [field.name in doubles for field in self.attributes.continuous]
        runs = np.flatnonzero(np.diff([False, *is_double, False])).reshape(-1, 2).tolist()

        def encode(rows: range) -> Block:
            block = encoder(rows)
            # The block has NaN in place of a wild value, however large that was.
            has_wild = block.has_wild is not None and block.has_wild.any()
            if has_wild or not all(is_within_limit(block.numbers[slice(*run)]) for run in runs):
                for name, values in doubles.items():  # The error names the row and the value.
                    self._readers[name](values[rows.start : rows.stop], first_row + rows.start)
            return block

        return encode

    def encode_written(
        self, rows: WrittenRows, arguments: Arguments, first_row: int, monitor: Monitor
    ) -> Block:
        """Encode the rows of a singleton query.

        Case-level values stay Python objects, because making an array of each would take most of
        the query's time. Nested tables are read and encoded as those of any other source are.
        """
        cases = range(len(rows))
        if self._mapped_tables:
            columns = {}
            for table, source in self._mapped_tables:
                reader = TableReader(table, source.fields)
                reader.add_rows(*rows.nested(source.position, arguments))
                columns[table.name] = reader.finish(monitor)
            tables = Encoder(self.attributes, columns, monitor)(cases)
        else:
            tables = self._without_tables(cases)
        return self._literals(rows.rows(arguments), first_row, tables, monitor)

    @cached_property
    def _readers(self) -> dict[str, BatchReader]:
        columns = (used for used, _ in self.mapped if isinstance(used, ModelColumn))
        return {used.name: BatchReader(used.renamed) for used in columns}

    @cached_property
    def _mapped_tables(self) -> list[tuple[Table, SourceColumn]]:
        return [
            (_mapped_table(used, source), source)
            for used, source in self.mapped
            if isinstance(used, ModelTable)
        ]

    @cached_property
    def _without_tables(self) -> Callable[[range], Block]:
        return cache(Encoder(self.attributes, {}))

    @cached_property
    def _literals(self) -> LiteralEncoder:
        places = {
            used.name: Place(source.position, used.renamed)
            for used, source in self.mapped
            if isinstance(used, ModelColumn)
        }
        return LiteralEncoder(self.attributes, places)


def read_mapped(
    used: ModelColumn | ModelTable,
    source_column: SourceColumn,
    parts: Iterable[pa.Array],
    monitor: Monitor,
) -> Stored | NestedRows:
    """Convert a source's column for the model column or nested table that it is mapped to.

    The `parts` go end to end. A table has only its mapped columns, under the model's names.
    """
    reader: ColumnReader | TableReader
    if isinstance(used, ModelTable):
        reader = TableReader(_mapped_table(used, source_column), source_column.fields)
    else:
        reader = ColumnReader(used.renamed)
    for values in parts:
        monitor.check()
        reader.add(values)
    return reader.finish(monitor) if isinstance(reader, TableReader) else reader.finish()


def _mapped_table(used: ModelTable, source: SourceColumn) -> Table:
    mapped = (column.renamed for column in used.columns if column.name in source.fields)
    return Table(used.name, tuple(mapped))
