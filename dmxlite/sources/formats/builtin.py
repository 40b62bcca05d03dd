"""Declares delimited text, JSON Lines, Parquet and workbooks.

Their readers are in `sources/files/` and their writers in `sources/writers/`. Each is imported on
first use, so that a statement loads only the library that it needs.
"""

from functools import partial
from pathlib import Path
from typing import BinaryIO

from dmxlite.cases.source_options import SourceOptions
from dmxlite.sources.files.grids import GridTable
from dmxlite.sources.formats.registry import FileFormat, register
from dmxlite.sources.rows import SourceTable
from dmxlite.sources.values.text_rows import MaskedTable
from dmxlite.sources.writers.targets import FileCopy


def _read_delimited(file: Path, options: SourceOptions, may_be_spaced: bool = False) -> SourceTable:
    from dmxlite.sources.files.delimited import DelimitedGrid

    return GridTable(file.name, partial(DelimitedGrid, file, options, may_be_spaced))


def _write_delimited(separator: str, stream: BinaryIO, copy: FileCopy) -> None:
    from dmxlite.sources.writers.text import write_delimited

    write_delimited(separator, stream, copy)


def _read_json_lines(file: Path, options: SourceOptions) -> SourceTable:
    from dmxlite.sources.files.jsonlines import JsonGrid

    return GridTable(file.name, partial(JsonGrid, file, options))


def _write_json_lines(stream: BinaryIO, copy: FileCopy) -> None:
    from dmxlite.sources.writers.text import write_json_lines

    write_json_lines(stream, copy)


def _read_parquet(
    path: Path, options: SourceOptions, parts: list[Path] | None = None
) -> SourceTable:
    from dmxlite.sources.files.parquet import ParquetTable

    return MaskedTable(ParquetTable(parts or [path], path), options)


def _write_parquet(stream: BinaryIO, copy: FileCopy) -> None:
    from dmxlite.sources.writers.parquet import write_parquet

    write_parquet(stream, copy)


def _read_sheet(file: Path, options: SourceOptions, name: str = "") -> SourceTable:
    from dmxlite.sources.files.sheets import sheet_table

    return sheet_table(file, name or file.stem, options)


def _write_workbook(stream: BinaryIO, copy: FileCopy) -> None:
    from dmxlite.sources.writers.sheets import write_workbook

    write_workbook(stream, copy)


_delimited = partial(FileFormat, read=_read_delimited, is_text=True)
_json_lines = partial(FileFormat, read=_read_json_lines, write=_write_json_lines, is_text=True)
_workbook = partial(FileFormat, read=_read_sheet, read_sheet=_read_sheet)

register(
    _delimited(extensions=(".csv",), write=partial(_write_delimited, ",")),
    _delimited(extensions=(".tsv",), write=partial(_write_delimited, "\t")),
    _delimited(
        extensions=(".txt", ".dat", ".data"),
        read=partial(_read_delimited, may_be_spaced=True),
        is_generic=True,
    ),
    _json_lines(extensions=(".jsonl",)),
    _json_lines(extensions=(".ndjson",), is_listed=False),
    FileFormat(
        extensions=(".parquet",),
        read=_read_parquet,
        read_folder=_read_parquet,
        write=_write_parquet,
    ),
    _workbook(extensions=(".xlsx",), write=_write_workbook),
    _workbook(extensions=(".xlsm", ".xlsb", ".xls", ".ods"), is_listed=False),
)
