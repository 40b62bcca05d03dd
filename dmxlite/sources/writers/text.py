"""Writing CSV, TSV and JSON Lines. To append, the old lines are copied out first."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

import pyarrow as pa

from dmxlite.cases.source_options import NO_OPTIONS
from dmxlite.common.formula_guard import FormulaGuard, remove_name_guards
from dmxlite.common.text_formats import csv_header, csv_lines, json_objects
from dmxlite.errors import DataError
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.files.decoding import compression_of
from dmxlite.sources.writers.targets import (
    FileCopy,
    appended_order,
    ends_in_totals,
    require_flat,
)

_COPIED_CHARACTERS = 1 << 20


def write_delimited(separator: str, stream: BinaryIO, copy: FileCopy) -> None:
    """Write a CSV or TSV file. Appended rows take the order of the old header's columns."""
    require_flat(copy.schema, "a CSV or TSV file")
    order = list(range(len(copy.schema)))
    guard = FormulaGuard(copy.is_raw)
    if copy.appends:
        with _old_text(copy.path) as text:
            lines = (line.removeprefix("\ufeff") for line in text)
            header = next(csv.reader(lines, delimiter=separator), [])
        names = remove_name_guards([name.strip() for name in header])
        order = appended_order(copy.schema, names, copy.path)
        _require_fit_for_rows(copy, separator, last_line=_copy_lines(copy.path, stream))
    else:
        stream.write(csv_header(guard.names(copy.schema.names), separator).encode())
    tables = (guard.rows(pa.table(batch).select(order)) for batch in copy.batches)
    _write_lines(stream, tables, lambda rows: csv_lines(rows, separator))
    if notice := guard.notice("WITH RAW"):
        copy.monitor.notice(notice, loss=None)


def _require_fit_for_rows(copy: FileCopy, separator: str, last_line: str) -> None:
    """Refuse a file in which the old rows and the new would no longer both be read rightly."""
    from dmxlite.sources.files.delimited import DelimitedGrid
    from dmxlite.sources.files.footers import Footer, says_total

    may_have_decimal_commas = separator != "," or len(copy.schema) == 1
    has_fractions = any(map(pa.types.is_floating, copy.schema.types))
    if (
        may_have_decimal_commas
        and has_fractions
        and DelimitedGrid(copy.path, NO_OPTIONS).notation.decimal == ","
    ):
        raise DataError(
            f"cannot append to {copy.path}: it has decimal commas, and COPY writes decimal points",
            hint="copy to a new file",
        )
    if says_total(last_line):
        grid = DelimitedGrid(copy.path, NO_OPTIONS)
        grid.cells([0])  # It judges its last row as it reads.
        if grid.footer is Footer.TOTALS:
            raise ends_in_totals(copy.path)


def write_json_lines(stream: BinaryIO, copy: FileCopy) -> None:
    """Write each row as a JSON object on a line of its own."""
    names = copy.schema.names
    if copy.appends:
        _copy_lines(copy.path, stream)
        names = _spelt_as_in(copy.path, names)
    tables = (pa.table(batch).rename_columns(names) for batch in copy.batches)
    _write_lines(stream, tables, lambda rows: json_objects(rows, "\n") + "\n")


def _spelt_as_in(path: Path, names: list[str]) -> list[str]:
    """Give names the letter case of the file's first object, since they would else be new keys."""
    with _old_text(path) as text:
        first = next(filter(str.strip, text), "{}").removeprefix("\ufeff")
    with suppress(ValueError, RecursionError):
        if isinstance(keys := json.loads(first), dict):
            spellings = {key.lower(): key for key in keys}
            return [name if name in keys else spellings.get(name.lower(), name) for name in names]
    raise DataError(
        f"cannot append to {path}: its first line is not a JSON object",
        hint="JSON Lines has one whole object on each line",
    )


def _write_lines(
    stream: BinaryIO, tables: Iterable[pa.Table], lines: Callable[[pa.Table], str]
) -> None:
    for data in ordered_map(lambda rows: lines(rows).encode(), filter(len, tables)):
        stream.write(data)


@contextmanager
def _old_text(path: Path) -> Iterator[TextIO]:
    try:
        stream = pa.input_stream(path, compression_of(path))
        with io.TextIOWrapper(stream, "utf-8", newline="") as text:
            yield text
    except (UnicodeDecodeError, csv.Error):
        raise DataError(
            f"cannot append to {path}: it is not a table in UTF-8", hint="save it as UTF-8"
        ) from None


def _copy_lines(path: Path, stream: BinaryIO) -> str:
    """Copy a file's text with a line end after it, and give its last line that holds anything."""
    before = last = "\n"
    with _old_text(path) as text:
        while part := text.read(_COPIED_CHARACTERS):
            stream.write(part.encode())
            before, last = last, part
    if last[-1] not in "\r\n":
        stream.write(b"\n")
    ending = (before + last).rstrip(' ,"\t\r\n')
    return ending[max(map(ending.rfind, "\r\n")) + 1 :]
