"""Finding the file, sheet or partitioned folder that a table's name means."""

import os
from functools import lru_cache
from pathlib import Path

from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import NotSupportedError
from dmxlite.runtime.files import failing_to
from dmxlite.sources.files.decoding import uncompressed
from dmxlite.sources.formats.registry import FileFormat, file_formats, format_of, reading_hint
from dmxlite.sources.rows import SourceTable, named


def file_table(
    files: list[Path], folders: list[Path], name: str, options: SourceOptions
) -> SourceTable:
    """Open the table of this name.

    A file wins over a folder of the same name, and an earlier folder over a later one. A sheet is
    named `book$sheet`, or by its own name if the source is just its workbook.
    """
    formats = _table_files(files)
    same = [file for file in files if _table_name(file).lower() == name.lower()]
    if same and not any(file in formats for file in same):
        raise NotSupportedError(f"cannot read {same[0].name} as a table", hint=reading_hint())
    if not same:
        for folder in folders:
            if table := _folder_table(folder, name, options):
                return table
        for book, known in formats.items():
            if known.read_sheet and name.lower().startswith(f"{book.stem.lower()}$"):
                return known.read_sheet(book, options, name[len(book.stem) + 1 :])
            if known.read_sheet and len(files) == 1:
                return known.read_sheet(book, options, name.removesuffix("$"))  # OLE DB's [Sheet1$]
    file = named(name, {file: _table_name(file) for file in formats}, reading_hint())
    return formats[file].read(file, options)


def table_names(files: list[Path]) -> list[str]:
    """List the tables that these files are."""
    return list(map(_table_name, _table_files(files)))


def column_names(files: list[Path], name: str, options: SourceOptions) -> list[str]:
    """List the columns of a file's table.

    They are cached, since an editor asks at every keystroke.
    """
    same = [file for file in files if _table_name(file).lower() == name.lower()]
    return _column_names(tuple((file, file.stat().st_mtime_ns) for file in same), name, options)


@lru_cache(maxsize=64)
def _column_names(
    versions: tuple[tuple[Path, int], ...], name: str, options: SourceOptions
) -> list[str]:
    return file_table([file for file, _ in versions], [], name, options).unique_names


def _table_name(file: Path) -> str:
    return uncompressed(file).stem


def _table_files(files: list[Path]) -> dict[Path, FileFormat]:
    """Return the files that are tables. `sales.txt` is not, if `sales.csv` lies beside it."""
    formats = {file: known for file in files if (known := format_of(file))}
    sure = {_table_name(file).lower() for file, known in formats.items() if not known.is_generic}
    return {
        file: known
        for file, known in formats.items()
        if not (known.is_generic and _table_name(file).lower() in sure)
    }


def _folder_table(folder: Path, name: str, options: SourceOptions) -> SourceTable | None:
    """Open a folder as one table, if it has this name and holds files that can be read so."""
    for extension, known in file_formats().items():
        if (
            known.read_folder
            and folder.name.lower().removesuffix(extension) == name.lower()
            and (parts := _part_files(folder, extension))
        ):
            return known.read_folder(folder, options, parts)
    return None


def _part_files(folder: Path, extension: str) -> list[Path]:
    """List the files with this extension in and below a folder, in order of name.

    Names that start with _ or . are left out: they are a writer's notes and unfinished work.
    """
    parts = []
    with failing_to(f"read {folder}"), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith(("_", ".")):
                continue
            if entry.is_dir():
                parts += _part_files(Path(entry), extension)
            elif entry.name.lower().endswith(extension):
                parts.append(Path(entry))
    return parts
