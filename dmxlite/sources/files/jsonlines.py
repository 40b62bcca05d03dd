"""Reads JSON Lines, which has an object on each line. A list in an object is a nested table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dmxlite.cases.conversion import convert_column
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import DataError
from dmxlite.limits import MOST_FILE_COLUMNS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.files.decoding import TextFile, composed, first_lines
from dmxlite.sources.files.grids import Grid, VerbatimText
from dmxlite.sources.values.arrays import is_too_sparse, plain_array
from dmxlite.sources.values.cells import Cells, Pieces
from dmxlite.sources.values.notation import Notation
from dmxlite.sources.values.objects import SPARSE_HINT, from_objects
from dmxlite.sources.values.text_rows import without_declared_missing

_SAMPLE_LINES = 500
_PART_CHARACTERS = 1 << 18
_LINE_HINT = 'JSON Lines has one whole object on each line, such as {"Id": 1, "Age": 35}'


class JsonGrid(Grid):
    """One reading of a JSON Lines file.

    The keys of an inner object become columns such as `a.b`.
    """

    def __init__(self, path: Path, options: SourceOptions) -> None:
        self.notation = Notation(options)
        file = TextFile(path)
        self._table = _regular_table(file) or _SparseTable(file)
        self.names = self._table.column_names
        if not self.names:
            raise DataError(f"{path} is empty", hint=_LINE_HINT)

    def cells(self, columns: Sequence[int]) -> list[Cells]:
        chosen = self._table.select(list(columns))
        return list(map(self._cells, chosen.columns, chosen.column_names))

    def _cells(self, values: pa.ChunkedArray, name: str) -> Cells:
        if values.type in (pa.string(), pa.null()):
            return VerbatimText([values.cast(pa.string()).combine_chunks()], self.notation)
        return _Typed(plain_array(values.combine_chunks(), name), name, self.notation.options)


class _Typed(Cells):
    """A column that JSON itself gives a type."""

    def __init__(self, values: pa.Array, name: str, options: SourceOptions) -> None:
        self._counts = Monitor()
        batch = without_declared_missing(pa.record_batch([values], [name]), options, self._counts)
        self.guessed = batch.columns

    def read_as(self, data_type: DataType) -> Pieces:
        return [convert_column(self.guessed[0], data_type)]

    def why_text(self) -> None:
        """Nothing was guessed."""

    def report(self, data_type: DataType, monitor: Monitor, column: str) -> None:
        monitor.add_notices(self._counts.counts)


def _regular_table(file: TextFile) -> pa.Table | None:
    """Read the file quickly with Arrow, or return None if that would not be right.

    The first lines must show every key, in a type that holds its values. Left to find the keys
    itself, Arrow would fill a column for each, however many there are.
    """
    with file.opened() as text:
        lines = first_lines(text, _SAMPLE_LINES)
    if any(line.count(":") > MOST_FILE_COLUMNS for line in lines):
        return None
    sample = list(_objects(lines, file.path))
    with file.opened() as text:
        parts = iter(lambda: text.read(_PART_CHARACTERS) + text.readline(), "")
        data = b"".join(composed(part).encode() for part in parts)
    with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError, RecursionError):
        row_type = pa.infer_type(sample or [{}])
        if _key_count(row_type) * np.count_nonzero(np.frombuffer(data, np.uint8) == ord("{")) > len(
            data
        ):
            return None
        table = pyarrow.json.read_json(
            pa.py_buffer(data),
            pyarrow.json.ReadOptions(use_threads=thread_count() > 1),
            pyarrow.json.ParseOptions(pa.schema(row_type), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        doubles = (column for column in table.columns if column.type == pa.float64())
        if not any((pc.max(pc.abs(column)).as_py() or 0) >= 2**63 for column in doubles):
            return table
    return None


def _key_count(given: pa.DataType) -> int:
    return sum(1 + _key_count(given.field(number).type) for number in range(given.num_fields))


class _SparseTable:
    """Each key's values with the rows that have them. A column is filled only if it is selected."""

    def __init__(self, file: TextFile) -> None:
        self._path = file.path
        self._row_count = 0
        found: dict[str, dict[int, Any]] = defaultdict(dict)
        with file.opened() as text:
            for row in _objects(map(composed, text), file.path):
                for key, value in _flattened(row):
                    found[key][self._row_count] = value
                self._row_count += 1
        # A null in the place of an inner object is no column of its own.
        outer = {key[: dot.start()] for key in found for dot in re.finditer(r"\.", key)}
        self.column_names = [
            key
            for key, values in found.items()
            if key not in outer or any(value is not None for value in values.values())
        ]
        self._values = [found[key] for key in self.column_names]

    def select(self, columns: list[int]) -> pa.Table:
        filled = sum(len(self._values[column]) for column in columns)
        if is_too_sparse(len(columns) * self._row_count, filled):
            raise DataError(
                f"{self._path} is too sparse to read {len(columns):,} of its keys as columns: "
                f"its {self._row_count:,} lines have only {filled:,} values for them",
                hint=f"select fewer columns, or {SPARSE_HINT}",
            )
        if len(columns) > MOST_FILE_COLUMNS:
            raise DataError(
                f"cannot read more than {MOST_FILE_COLUMNS:,} keys of {self._path} as columns",
                hint=f"select fewer columns, or {SPARSE_HINT}",
            )
        names = [self.column_names[column] for column in columns]
        return pa.table(list(map(self._column, columns, names)), names)

    def _column(self, column: int, name: str) -> pa.Array:
        values = self._values[column]
        if any(isinstance(value, list) for value in values.values()):  # Its errors name a row.
            return from_objects(list(map(values.get, range(self._row_count))), name)
        places = np.full(self._row_count, -1)
        places[list(values)] = np.arange(len(values))
        return from_objects(list(values.values()), name).take(pa.array(places, mask=places < 0))


def _objects(lines: Iterable[str], path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = f"not valid JSON ({getattr(error, 'msg', error)})"
            raise DataError(f"{path}, line {number:,}: {reason}", hint=_LINE_HINT) from None
        if not isinstance(row, dict):
            raise DataError(f"{path}, line {number:,}: not a JSON object", hint=_LINE_HINT)
        yield row


def _flattened(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
