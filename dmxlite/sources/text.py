"""Bytes on disk to text."""

import math
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from dmxlite.errors import OperationalError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def compression_of(file: Path) -> str | None:
    return _COMPRESSIONS.get(file.suffix.lower())


def uncompressed(file: Path) -> Path:
    return file.with_suffix("") if compression_of(file) else file


def format_of(file: Path) -> str:
    return uncompressed(file).suffix.lower()


def read_utf8(path: Path) -> bytes:
    """What a table's file holds, whatever its compression and encoding."""
    with reading(path):
        data = path.read_bytes()
        if compression := compression_of(path):
            import pyarrow as pa  # Reading a script should not load it.

            data = pa.input_stream(pa.py_buffer(data), compression).read()
    text = decode(data, path)
    if text.isascii() and len(text) == len(data):
        return data  # Encoding it again would only copy it.
    # An accent may be stored apart from its letter, which would make one state two.
    return unicodedata.normalize("NFC", text).encode()


def read_text(path: Path) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    with reading(path):
        return decode(path.read_bytes(), path)


def decode(data: bytes, path: Path | str) -> str:
    # Tables and code look like noise to the tests for prose, so sample next to nothing and let
    # any amount pass: the first encoding that decodes every byte wins.
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None or "\0" in str(match)[:1000].partition("\n")[0]:
        raise OperationalError(
            f"{path} is not a text file", hint="save it as UTF-8, UTF-16 or Windows-1252 text"
        )
    return str(match)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn what the operating system says about `path` into a dmxlite error."""
    try:
        yield
    except OSError as error:
        raise OperationalError(f"cannot read {path}: {error.strerror or error}") from None
