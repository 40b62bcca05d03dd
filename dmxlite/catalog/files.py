"""Writing files so that neither a kill, a power cut nor a full disk leaves half of one in use."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from dmxlite.errors import OperationalError

_Result = TypeVar("_Result")
_TRIES = 100


@contextmanager
def failing_to(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OperationalError(f"cannot {action}: {error.strerror or error}") from None


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def replacing(path: Path, temporary: Path) -> Iterator[BinaryIO]:
    try:
        with synced(temporary) as stream:
            yield stream
        patiently(lambda: temporary.replace(path))
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make its list of names durable. Windows and some file systems cannot be asked to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def patiently(action: Callable[[], _Result]) -> _Result:
    """Windows refuses to replace a file while it is being read, and the reverse."""
    for _ in range(_TRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(0.01)
    return action()
