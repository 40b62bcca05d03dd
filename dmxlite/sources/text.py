"""Bytes on disk to text."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from dmxlite.errors import OperationalError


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
