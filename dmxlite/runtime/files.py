"""Writing files so that neither a kill, a power cut nor a full disk leaves half of one in use."""

import errno
import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_SECONDS_WAITING
from dmxlite.runtime.monitor import Monitor

_Result = TypeVar("_Result")
_TRIES = 100
_SECONDS_BETWEEN_TRIES = 0.01
_FIRST_WINSOCK_ERROR = 10_000
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def failing_to(action: str) -> Iterator[None]:
    """Turn an OSError in the block into an error that says `cannot <action>`, and why."""
    try:
        yield
    except OSError as error:
        # Arrow's own text is wordy, but the C library has none for the errors of Windows' sockets.
        number = error.errno or 0
        reason = (
            os.strerror(number) if 0 < number < _FIRST_WINSOCK_ERROR else error.strerror or error
        )
        is_refused = sys.platform == "win32" and isinstance(error, PermissionError)
        hint = "another program, such as Excel, may have the file open" if is_refused else None
        raise OperationalError(f"cannot {action}: {reason}", hint=hint) from None


def version_of(path: Path) -> tuple[int, int]:
    """Return a file's size and the time when it was last written, which show if it has changed."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing, and make its bytes durable if the block succeeds."""
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def replacing(path: Path, monitor: Monitor) -> Iterator[BinaryIO]:
    """Open a stream whose bytes become the file at `path` if the block succeeds.

    Writers of one path take turns, so the block may read the old file and rely on what it finds.
    """
    path = Path(os.path.realpath(path))  # A link keeps pointing at the file.
    # A name of bounded length, and the same on a disk that ignores letter case.
    name = path.name.lower()
    hidden = f".{name[:40]}.{zlib.crc32(os.fsencode(name)):08x}"
    with _turn_to_write(path, path.with_name(f"{hidden}.lock"), monitor) as is_locked:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise OSError("it is read-only" if path.is_file() else "it is not a file")
        # With one name for all writers, each clears away what a killed one left.
        ending = "tmp" if is_locked else f"{os.urandom(8).hex()}.tmp"
        with swapping(path, path.with_name(f"{hidden}.{ending}")) as stream:
            yield stream


@contextmanager
def swapping(path: Path, temporary: Path) -> Iterator[BinaryIO]:
    """Do as `replacing` does, but with no lock. Only the caller may use the name `temporary`."""
    temporary.unlink(missing_ok=True)
    try:
        with synced(temporary) as stream:
            _copy_access(path, temporary)
            yield stream
        patiently(lambda: temporary.replace(path))
    finally:
        with suppress(OSError):
            temporary.unlink()
    sync_folder(path.parent)


def _copy_access(old: Path, new: Path) -> None:
    """Give the new file the old one's group, owner and permissions, as far as is allowed."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):  # There may be no old file, or no permissions on its disk.
        shutil.copystat(old, new)  # Unlike copymode, it takes Linux's access lists too.
        os.utime(new)


@contextmanager
def _turn_to_write(path: Path, lock_file: Path, monitor: Monitor) -> Iterator[bool]:
    """Wait for the lock on `path`, and hold it. Yields False on a disk that has no locks.

    The system lets go of the lock when its holder dies. The lock's file is removed afterwards,
    which `filelock.FileLock` does not do.
    """
    from filelock import lock_descriptor

    deadline = time.monotonic() + MOST_SECONDS_WAITING
    while True:
        with patiently(lambda: _open_lock(lock_file)) as file:
            try:
                is_locked = lock_descriptor(file.fileno(), blocking=False)
                # The last holder may have removed the file since it was opened here.
                is_our_turn = is_locked and _is_at(lock_file, file)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                is_locked, is_our_turn = False, True
            if is_our_turn:
                try:
                    yield is_locked
                finally:
                    # Windows removes only a file that nobody has open, which is as safe as
                    # removing it while it is locked.
                    if sys.platform == "win32":
                        file.close()
                    with suppress(OSError):
                        lock_file.unlink()
                return
        if time.monotonic() > deadline:
            raise OperationalError(
                f"another statement is still writing {path}",
                hint="run this one again when it has finished",
            )
        monitor.progress(f"waiting for another statement to write {path.name}", 0)
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _open_lock(lock_file: Path) -> BinaryIO:
    """Another user's file can only be read, which is enough to lock it on a local disk."""
    try:
        return lock_file.open("ab")
    except PermissionError:
        with suppress(FileNotFoundError):
            return lock_file.open("rb")
        raise


def _is_at(path: Path, file: BinaryIO) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


def sync_folder(folder: Path) -> None:
    """Make a folder's list of names durable. Windows and some file systems cannot be asked to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def patiently(action: Callable[[], _Result]) -> _Result:
    """Run an action, and try again for about a second while permission is refused.

    Windows refuses to replace a file while it is being read, and the reverse.
    """
    for _ in range(_TRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(_SECONDS_BETWEEN_TRIES)
    return action()
