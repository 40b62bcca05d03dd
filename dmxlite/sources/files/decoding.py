"""Reads a file's bytes as text: decompresses them, and finds their encoding."""

import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from charset_normalizer import CharsetMatch, from_bytes

from dmxlite.errors import DataError, OperationalError
from dmxlite.limits import MOST_LINE_BYTES
from dmxlite.runtime.files import failing_to, version_of

_JUDGED_BYTES = 32 << 20
_BLOCK_BYTES = 1 << 16
_SAMPLE_CHARACTERS = 1 << 20
# bcp writes an empty string as a NUL, which then stands alone in its field.
_BINARY_NUL = re.compile(r"[^\t,;|]\x00|\x00[^\t,;|\r]")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def compression_of(file: Path) -> str | None:
    """Return Arrow's name for the compression that a file's extension stands for, if any."""
    return COMPRESSIONS.get(file.suffix.lower())


def uncompressed(file: Path) -> Path:
    """Return a file's path without an ending such as `.gz`."""
    return file.with_suffix("") if compression_of(file) else file


class TextFile:
    """A table's file, to be read in parts and more than once, whatever its compression.

    Its encoding is judged by its beginning, since all of it may not fit in memory.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with failing_to(f"read {path}"):
            self._version = version_of(self.path)
        with self._bytes() as stream:
            size = min(_BLOCK_BYTES, _JUDGED_BYTES)
            blocks = islice(iter(lambda: stream.read(size), b""), _JUDGED_BYTES // size)
            # Plain ASCII suits every encoding, so past the first block it has nothing to tell.
            head = next(blocks, b"") + b"".join(block for block in blocks if not block.isascii())
            rest_of_line = stream.readline(MOST_LINE_BYTES)
        if rest_of_line.endswith(b"\n"):  # In UTF-16, that is only half of a character.
            rest_of_line = rest_of_line[: len(rest_of_line) // 2 * 2]
        match = _best_match(head + rest_of_line, path)
        self._encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding

    @property
    def size(self) -> int:
        return self._version[0]

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        """Open the file as text, from its start. Line ends stay as they are."""
        try:
            with self._bytes() as stream:
                lines = cast(BinaryIO, _BoundedLines(stream, self.path))
                yield io.TextIOWrapper(lines, self._encoding, newline="")
        except UnicodeError:
            raise DataError(
                f"{self.path} is not in one encoding: what follows its first "
                f"{_JUDGED_BYTES >> 20} MB is not {self._encoding.removesuffix('_sig')}",
                hint="save it as UTF-8",
            ) from None

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        import pyarrow as pa  # Reading a script should not load it.

        with failing_to(f"read {self.path}"), self.path.open("rb") as file:
            compression = compression_of(self.path)
            yield io.BufferedReader(pa.input_stream(file, compression)) if compression else file
            if version_of(self.path) != self._version:
                raise OperationalError(f"{self.path} changed while it was being read")


class _BoundedLines(io.BufferedIOBase):
    """A stream that refuses a huge line before all of it is in memory."""

    def __init__(self, stream: BinaryIO, path: Path) -> None:
        self._stream, self._path = stream, path
        self._line_bytes = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return b"".join(iter(self.read1, b"")) if size is None or size < 0 else self.read1(size)

    def read1(self, size: int = -1) -> bytes:
        most = MOST_LINE_BYTES // 4
        data = self._stream.read(most if size < 0 else min(size, most))
        ending = b"\n" if b"\n" in data else b"\r"
        first, last = data.find(ending), data.rfind(ending)
        self._line_bytes += len(data) if first < 0 else first
        if self._line_bytes > MOST_LINE_BYTES:
            raise DataError(
                f"{self._path} has a line of more than {MOST_LINE_BYTES:,} bytes",
                hint="a table's file has one row on each line",
            )
        if last >= 0:
            self._line_bytes = len(data) - last - 1
        return data


def first_lines(lines: Iterable[str], most: int) -> list[str]:
    """Return up to `most` lines, or fewer if they are very long."""
    sample: list[str] = []
    size = 0
    for line in islice(lines, most):
        sample.append(composed(line))
        if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(sample) > 1:
            break
    return sample


def composed(text: str) -> str:
    """Join accents to their letters (NFC). Stored both ways, one word would make two states."""
    return unicodedata.normalize("NFC", text)


def read_text(path: Path) -> str:
    """Read a file saved as UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    with failing_to(f"read {path}"):
        return decode(path.read_bytes(), path)


def decode(data: bytes, path: Path | str) -> str:
    """Decode bytes as `read_text` does. `path` names them in errors."""
    return str(_best_match(data, path))


def _best_match(data: bytes, path: Path | str) -> CharsetMatch:
    # Tables and code look like noise to the tests for prose, so sample next to nothing and let
    # any amount pass: the first encoding that decodes every byte wins.
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None or _BINARY_NUL.search(str(match)[:1000].partition("\n")[0]):
        raise OperationalError(
            f"{path} is not a text file", hint="save it as UTF-8, UTF-16 or Windows-1252 text"
        )
    return match
