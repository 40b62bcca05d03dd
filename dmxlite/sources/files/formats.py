"""Which file or partitioned folder a table's name means, and what reads it."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import NotSupportedError
from dmxlite.runtime.files import failing_to
from dmxlite.sources.files.decoding import format_of, uncompressed
from dmxlite.sources.files.grids import GridTable
from dmxlite.sources.rows import SourceTable, named
from dmxlite.sources.values.text_rows import MaskedTable

_FORMATS_HINT = (
    "a table is a .csv, .tsv, .txt, .dat, .data, .jsonl, .parquet or .xlsx file, or a folder of "
    "Parquet files; a text file may also end in .gz, .bz2, .zst or .lz4. "
    "A SQLite file is a source of its own: sqlite:///shop.db"
)
_ANY_TEXT = (".txt", ".dat", ".data")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def file_table(
    files: list[Path], folders: list[Path], name: str, options: SourceOptions
) -> SourceTable:
    """A file wins over a folder of the same name, and an earlier folder over a later one."""
    stems = {file: uncompressed(file).stem for file in files}
    tables = _tables(files)
    same = [file for file, stem in stems.items() if stem.lower() == name.lower()]
    if same and not any(file in tables for file in same):
        raise NotSupportedError(f"cannot read {same[0].name} as a table", hint=_FORMATS_HINT)
    for folder in [] if same else folders:
        if _folder_name(folder).lower() == name.lower() and (parts := _parquet_parts(folder)):
            return _parquet(folder, options, parts)
    books = [] if same else [file for file in tables if format_of(file) in _WORKBOOKS]
    for book in books:
        if name.lower().startswith(f"{book.stem.lower()}$"):
            return _sheet(book, options, name[len(book.stem) + 1 :])
    if books and len(files) == 1:
        return _sheet(books[0], options, name.removesuffix("$"))  # OLE DB writes [Sheet1$].
    file = named(name, tables, _FORMATS_HINT)
    return _READERS[format_of(file)](file, options)


def _tables(files: list[Path]) -> dict[Path, str]:
    """Each table's file and name. `sales.txt` beside `sales.csv` is taken for its description."""
    names = {file: uncompressed(file) for file in files}
    found = [(file, name.stem, name.suffix.lower()) for file, name in names.items()]
    sure = {stem.lower() for _, stem, kind in found if kind in _READERS and kind not in _ANY_TEXT}
    return {
        file: stem
        for file, stem, kind in found
        if kind in _READERS and not (kind in _ANY_TEXT and stem.lower() in sure)
    }


def table_names(files: list[Path]) -> list[str]:
    return list(_tables(files).values())


def column_names(files: list[Path], name: str, options: SourceOptions) -> list[str]:
    """Of a file's table. They are remembered, since an editor asks at every keystroke."""
    same = [file for file in files if uncompressed(file).stem.lower() == name.lower()]
    return _column_names(tuple((file, file.stat().st_mtime_ns) for file in same), name, options)


@lru_cache(maxsize=64)
def _column_names(
    versions: tuple[tuple[Path, int], ...], name: str, options: SourceOptions
) -> list[str]:
    return file_table([file for file, _ in versions], [], name, options).unique_names


def _folder_name(folder: Path) -> str:
    return folder.stem if folder.suffix.lower() == ".parquet" else folder.name


def _parquet_parts(folder: Path) -> list[Path]:
    """Names that start with _ or . are a writer's notes and unfinished work."""
    parts = []
    with failing_to(f"read {folder}"), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith(("_", ".")):
                continue
            if entry.is_dir():
                parts += _parquet_parts(Path(entry))
            elif entry.name.lower().endswith(".parquet"):
                parts.append(Path(entry))
    return parts


def _delimited(file: Path, options: SourceOptions) -> SourceTable:
    from dmxlite.sources.files.delimited import DelimitedGrid

    return GridTable(file.name, partial(DelimitedGrid, file, options))


def _json_lines(file: Path, options: SourceOptions) -> SourceTable:
    from dmxlite.sources.files.jsonlines import JsonGrid

    return GridTable(file.name, partial(JsonGrid, file, options))


def _parquet(path: Path, options: SourceOptions, parts: list[Path] | None = None) -> SourceTable:
    from dmxlite.sources.files.parquet import ParquetTable

    return MaskedTable(ParquetTable(parts or [path], path), options)


def _sheet(file: Path, options: SourceOptions, name: str = "") -> SourceTable:
    from dmxlite.sources.files.sheets import sheet_table

    return sheet_table(file, name or file.stem, options)


_READERS: dict[str, Callable[[Path, SourceOptions], SourceTable]] = {
    **dict.fromkeys((".csv", ".tsv", *_ANY_TEXT), _delimited),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    **dict.fromkeys(_WORKBOOKS, _sheet),
}
