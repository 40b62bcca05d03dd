"""A catalog that is kept in a folder, which other processes may be using too.

A change writes new files, then swaps in a manifest that lists them, then removes the files that
are no longer listed. Readers take no lock: one that loses a file to that starts again.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path

import pyarrow as pa

from dmxlite.catalog.format.manifest import (
    FILE_NAME,
    HEAD_SIZE,
    MANIFEST,
    OBJECTS,
    File,
    read_manifest,
    write_manifest,
)
from dmxlite.catalog.format.records import Records, restore, save
from dmxlite.catalog.snapshots import Catalog, Outcome, Snapshot, SupersededError
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_SECONDS_WAITING
from dmxlite.runtime.files import failing_to, patiently, swapping, sync_folder, synced
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import read_whole

_LOCK = "catalog.lock"
_NEXT_MANIFEST = "catalog.next"
# A folder with only these counts as empty: a first opening was cut short, or a tool put them there.
_HARMLESS = {_LOCK, _NEXT_MANIFEST, ".DS_Store", ".gitignore", ".gitkeep", "desktop.ini"}
_SECONDS_BETWEEN_TRIES = 0.01


@dataclass(frozen=True)
class _Version:
    """The catalog as one manifest lists it. `head` is that manifest's start, with its revision."""

    head: bytes = b""
    records: Records = field(default_factory=dict)
    snapshot: Snapshot = field(default_factory=Snapshot)

    @property
    def file_names(self) -> set[str]:
        return {file.name for entry in self.records for file in entry.files}


class FolderCatalog(Catalog):
    """A catalog that saves every change to a folder, and sees other processes' changes."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder.absolute()
        self._manifest = str(self._folder / MANIFEST)
        self._version = _Version()
        with failing_to(f"open the catalog in {self._folder}"):
            self._folder.mkdir(parents=True, exist_ok=True)
            if self._is_new():
                with self._locked(Monitor()):
                    if self._is_new():
                        self._publish({})
        self._reload()

    @property
    def snapshot(self) -> Snapshot:
        # The revision is read, since a file's time and size can both stay the same over a change.
        version = self._version
        if self._read_manifest(HEAD_SIZE) != version.head:
            version = self._reload()
        return version.snapshot

    @property
    def folder(self) -> Path:
        return self._folder

    def change(self, work: Callable[[Snapshot], Outcome], monitor: Monitor) -> Outcome:
        """Run `work` on the latest snapshot under the folder's lock, and save what it makes."""
        with self._locked(monitor):
            old = self._reload()
            outcome = work(old.snapshot)
            if outcome.snapshot.objects_are(old.snapshot.objects):
                return outcome
            try:
                with failing_to(f"save the catalog in {self._folder}"):
                    (self._folder / OBJECTS).mkdir(exist_ok=True)
                    records = save(outcome.snapshot, self._write, old.records, self._folder)
                    sync_folder(self._folder / OBJECTS)
                    self._version = _Version(self._publish(records), records, outcome.snapshot)
            finally:
                self._sweep()
        return outcome

    def read(self, file: File) -> bytes | memoryview:
        """Read an object's file. If a later change has removed it, raise `SupersededError`."""
        try:
            with self._path(file).open("rb") as stream:
                return read_whole(stream, file.size)
        except OSError as error:
            if file.name not in self._reload().file_names:
                raise SupersededError(
                    "another connection changed the catalog meanwhile", hint="run it again"
                ) from None
            raise OperationalError(f"cannot read {self.show(file)}: {error.strerror}") from None

    def show(self, file: File) -> str:
        return str(self._path(file))

    def _path(self, file: File) -> Path:
        return self._folder / OBJECTS / file.name

    def _is_new(self) -> bool:
        """Say whether the folder has no manifest yet. Refuse it if it has other files instead."""
        names = {path.name for path in self._folder.iterdir()}
        if MANIFEST not in names and (others := names - _HARMLESS):
            raise OperationalError(
                f"{self._folder} is not a catalog: it holds {min(others)}, but no {MANIFEST}",
                hint="name a new or empty folder",
            )
        return MANIFEST not in names

    def _read_manifest(self, size: int = -1) -> bytes:
        def read() -> bytes:
            with FileIO(self._manifest) as file:
                return file.read(size)

        try:
            return patiently(read)
        except OSError as error:
            raise OperationalError(f"cannot read {self._manifest}: {error.strerror}") from None

    def _reload(self) -> _Version:
        """Read the manifest again. Objects that have not changed keep what they have read."""
        known, data = self._version, self._read_manifest()
        entries = read_manifest(data, self._manifest)
        if entries == list(known.records):
            records, snapshot = known.records, known.snapshot
        else:
            records = {
                entry: known.records.get(entry) or restore(entry, self, self._folder)
                for entry in entries
            }
            snapshot = Snapshot().putting(*records.values())
        self._version = version = _Version(data[:HEAD_SIZE], records, snapshot)
        return version

    @contextmanager
    def _locked(self, monitor: Monitor) -> Iterator[None]:
        """Wait for the folder's lock, and hold it. The system lets go of it if its holder dies."""
        from filelock import FileLock, Timeout

        lock, deadline = FileLock(self._folder / _LOCK), time.monotonic() + MOST_SECONDS_WAITING
        with failing_to(f"change the catalog in {self._folder}"):
            while not lock.is_locked:
                with suppress(Timeout):
                    lock.acquire(timeout=0.2, poll_interval=_SECONDS_BETWEEN_TRIES)
                    break
                if time.monotonic() > deadline:
                    raise OperationalError(
                        f"another connection is still changing the catalog in {self._folder}",
                        hint="run the statement again when it has finished",
                    )
                monitor.progress("waiting for another connection's change", 0)
        try:
            yield
        finally:
            lock.release()

    def _write(self, file: File, pieces: list[pa.Buffer]) -> None:
        with synced(self._path(file)) as stream:
            stream.writelines(pieces)

    def _publish(self, records: Records) -> bytes:
        """Swap in a manifest that lists these objects, and return its head."""
        data = write_manifest(records)
        with swapping(Path(self._manifest), self._folder / _NEXT_MANIFEST) as stream:
            stream.write(data)
        return data[:HEAD_SIZE]

    def _sweep(self) -> None:
        """Remove the files that the manifest no longer lists.

        It goes by the manifest on disk, since an interrupt may have come just before or after the
        swap. Windows keeps a file that a reader has open; a later change removes it.
        """
        with suppress(OSError, OperationalError):
            kept = self._reload().file_names
            for path in (self._folder / OBJECTS).iterdir():
                if path.name not in kept and FILE_NAME.fullmatch(path.name):
                    with suppress(OSError):
                        path.unlink()
