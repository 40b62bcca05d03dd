"""Temporary files for what does not fit in memory.

A spill file has no name that outlives its process (Windows deletes it with its last handle), so
nothing is left to clear up. It is written with plain calls, which report a full disk as an error
where a write through a mapping would kill the process. It is then read through a mapping, whose
pages the system is free to drop.
"""

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, Self
from weakref import finalize

from platformdirs import user_cache_path

from dmxlite.errors import OperationalError

_DEFAULT_MEGABYTES = "512"
_ALIGNMENT = 64
_COPIED_BYTES = 1 << 20
_LIVE_SIZES: dict[object, int] = {}  # Of the files that are open or mapped.


def spill_limit() -> int:
    """Return the bytes that one set of cases may take in memory."""
    given = os.environ.get("DMXLITE_SPILL_MB") or _DEFAULT_MEGABYTES
    if not given.replace(".", "", 1).isdecimal() or not float(given):
        raise OperationalError(
            f"DMXLITE_SPILL_MB is {given!r}, which is not a positive number",
            hint=f"give megabytes, as in DMXLITE_SPILL_MB={_DEFAULT_MEGABYTES}",
        )
    return max(1, int(min(float(given), 2**40) * 2**20))


def spilled_bytes() -> int:
    """Return the bytes that this process now has in spill files."""
    return sum(_LIVE_SIZES.copy().values())


def _folder() -> Path:
    # Not the temporary folder, which is often held in memory.
    chosen = os.environ.get("DMXLITE_SPILL_FOLDER")
    return Path(chosen) if chosen else user_cache_path("dmxlite", appauthor=False)


class SpillFile:
    """A temporary file that any thread may write, and that is then mapped into memory.

    It is made on the first write. A mapping stays valid after the file is closed.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._size = 0
        self._is_closed = self._is_mapped = False
        self._key = object()
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._file:
                self._file.close()
            if not self._is_mapped:
                _LIVE_SIZES.pop(self._key, None)

    def reserve(self, size: int) -> slice:
        """Set aside an aligned place for `size` bytes, to be written later."""
        with self._lock:
            start = self._size + -self._size % _ALIGNMENT
            self._size = start + size
            return slice(start, self._size)

    def write(self, start: int, data: Any) -> None:
        """Write any contiguous buffer into a place that was reserved."""
        rest = memoryview(data).cast("B")
        with self._opened() as file:
            _LIVE_SIZES[self._key] = self._size
            file.seek(start)
            while rest:
                rest = rest[file.write(rest) :]

    def append(self, data: Any) -> slice:
        """Write a buffer at the end, and return its place."""
        place = self.reserve(memoryview(data).nbytes)
        self.write(place.start, data)
        return place

    def mapped(self) -> memoryview:
        """Map all that was reserved, read-only. The disk is freed when the last view of it goes."""
        if not self._size:
            return memoryview(b"")
        with self._opened() as file:
            file.truncate(self._size)
            mapping = mmap.mmap(file.fileno(), self._size, access=mmap.ACCESS_READ)
            self._is_mapped = True
            finalize(mapping, _LIVE_SIZES.pop, self._key, None)
            return memoryview(mapping)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with self._lock:
            if self._is_closed:  # A thread may still be at work for a statement that has failed.
                raise OperationalError("the statement has ended")
            try:
                if not self._file:
                    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._file = TemporaryFile(buffering=0, dir=_folder())  # noqa: SIM115
                yield self._file
            except OSError as error:
                raise OperationalError(
                    f"cannot spill rows to {_folder()}: {error.strerror}",
                    hint="free some space there, or set DMXLITE_SPILL_FOLDER to another folder",
                ) from None


def spill_excess(buffers: Iterable[Any], in_memory: int) -> list[Any]:
    """Return the buffers, with those past the first `in_memory` bytes moved to a spill file."""
    held, places = [], []
    with SpillFile() as file:
        for buffer in buffers:
            if (in_memory := in_memory - memoryview(buffer).nbytes) >= 0:
                held.append(buffer)
            else:
                places.append(file.append(buffer))
        return held + list(map(file.mapped().__getitem__, places))


def read_whole(stream: IO[bytes], size: int) -> bytes | memoryview:
    """Read a stream of `size` bytes into memory, or into a spill file if it is over the limit."""
    if size <= spill_limit():
        return stream.read()
    with SpillFile() as file:
        while part := stream.read(_COPIED_BYTES):
            file.append(part)
        return file.mapped()
