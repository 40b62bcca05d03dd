"""What a file format declares, and the registry from which lists of extensions are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

from dmxlite.cases.source_options import SourceOptions
from dmxlite.runtime.imports import import_modules
from dmxlite.sources.files.decoding import COMPRESSIONS, uncompressed
from dmxlite.sources.rows import SourceTable
from dmxlite.sources.writers.targets import FileCopy

_COUNTS_IN_WORDS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """One format: the extensions that name it, and how to read and write it."""

    extensions: tuple[str, ...]  # In lower case, with the dot.
    read: Callable[[Path, SourceOptions], SourceTable]
    # Writes the whole file to a stream, which then replaces the old file. None if COPY cannot.
    write: Callable[[BinaryIO, FileCopy], None] | None = None
    # Reads one sheet by its name, if a file may hold several tables.
    read_sheet: Callable[[Path, SourceOptions, str], SourceTable] | None = None
    # Reads a folder as one table, given the files of this format that lie in and below it.
    read_folder: Callable[[Path, SourceOptions, list[Path]], SourceTable] | None = None
    is_text: bool = False  # COPY compresses only text.
    is_listed: bool = True  # Whether hints name its extensions.
    # Such a file need not be a table: `sales.txt` beside `sales.csv` is taken for its description.
    is_generic: bool = False


_FORMATS: dict[str, FileFormat] = {}


def register(*formats: FileFormat) -> None:
    """Make formats known to queries, to COPY and to the hints of both."""
    for file_format in formats:
        _FORMATS.update(dict.fromkeys(file_format.extensions, file_format))


@cache
def file_formats() -> Mapping[str, FileFormat]:
    """Return every format, by extension."""
    import_modules("dmxlite.sources.formats")
    return _FORMATS


def format_of(file: Path) -> FileFormat | None:
    """Return the format that a file's extension names, looking past one such as `.gz`."""
    return file_formats().get(uncompressed(file).suffix.lower())


def reading_hint() -> str:
    """Say which files can be tables."""
    listed = [extension for extension, known in file_formats().items() if known.is_listed]
    return (
        f"a table is a {_one_of(listed)} file, or a folder of Parquet files; "
        f"a text file may also end in {_one_of(list(COMPRESSIONS))}. "
        "A SQLite file is a source of its own: sqlite:///shop.db"
    )


def writing_hint() -> str:
    """Say how to name a file that COPY is to write."""
    text: list[str] = []
    binary: list[str] = []
    for extension, known in file_formats().items():
        if known.is_listed and known.write:
            (text if known.is_text else binary).append(extension)
    return (
        f"end it in {_one_of(text + binary)}; "
        f"the first {_COUNTS_IN_WORDS.get(len(text), len(text))} "
        f"may be followed by {_one_of(list(COMPRESSIONS))}"
    )


def _one_of(extensions: Sequence[str]) -> str:
    return f"{', '.join(extensions[:-1])} or {extensions[-1]}"
