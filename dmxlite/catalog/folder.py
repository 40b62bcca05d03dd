"""A catalog that is kept in a folder, which other processes may be using too.

A change writes new files, then swaps in a manifest that lists them, then removes the files that
are no longer listed. Readers take no lock: one that loses a file to that starts again.
"""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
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
from dmxlite.catalog.format.records import Record, Records, restore, save
from dmxlite.catalog.snapshots import (
    SECONDS_A_TRY,
    Catalog,
    Snapshot,
    SupersededError,
    Turn,
    holding,
)
from dmxlite.errors import OperationalError
from dmxlite.runtime.files import failing_to, patiently, swapping, sync_folder, synced
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import read_whole

_LOCK = "catalog.lock"
_NEXT_MANIFEST = "catalog.next"
# Lies among the objects while files may be left over, which spares other changes a search.
_UNTIDY = "untidy"
# A folder with only these counts as empty: a first opening was cut short, or a tool put them there.
_HARMLESS = {_LOCK, _NEXT_MANIFEST, ".DS_Store", ".gitignore", ".gitkeep", "desktop.ini"}
_SECONDS_BETWEEN_TRIES = 0.01


@dataclass(frozen=True)
class _Listing:
    """The catalog as one manifest lists it."""

    manifest: bytes = b""
    records: Records = field(default_factory=dict)
    snapshot: Snapshot = field(default_factory=Snapshot)


class FolderCatalog(Catalog):
    """A catalog that saves every change to a folder, and sees other processes' changes."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder.absolute()
        self._manifest = str(self._folder / MANIFEST)
        self._listing = _Listing()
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
        listing = self._listing
        if self._read_manifest(HEAD_SIZE) != listing.manifest[:HEAD_SIZE]:
            listing = self._reload()
        return listing.snapshot

    @property
    def folder(self) -> Path:
        return self._folder

    @contextmanager
    def turn(self, monitor: Monitor) -> Iterator[Turn]:
        """Hold the folder's lock. What the turn publishes is saved."""
        with self._locked(monitor):
            old = self._reload()
            yield Turn(old.snapshot, partial(self._save, old))

    def read(self, file: File) -> bytes | memoryview:
        """Read an object's file. If a later change has removed it, raise `SupersededError`."""
        try:
            with self._path(file).open("rb") as stream:
                data = read_whole(stream, file.size)
                file.check(len(data), zlib.crc32(data))
                return data
        except OSError as error:
            if file.name.encode() not in self._reload().manifest:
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

    def _reload(self) -> _Listing:
        """Read the manifest again. Objects that have not changed keep what they have read."""
        known, data = self._listing, self._read_manifest()
        if data and data == known.manifest:
            return known
        same = {record.entry: record for record in known.records.values()}
        entries = read_manifest(data, self._manifest)
        records = [
            same.get(entry) or Record(restore(entry, self, self._folder), entry)
            for entry in entries
        ]
        snapshot = Snapshot().putting(*(record.saved for record in records))
        by_id = {id(record.saved): record for record in records}
        self._listing = listing = _Listing(data, by_id, snapshot)
        return listing

    def _locked(self, monitor: Monitor) -> AbstractContextManager[None]:
        """Wait for the folder's lock, and hold it. The system lets go of it if its holder dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self._folder / _LOCK, thread_local=False)

        def acquire() -> bool:
            with failing_to(f"change the catalog in {self._folder}"), suppress(Timeout):
                lock.acquire(timeout=SECONDS_A_TRY, poll_interval=_SECONDS_BETWEEN_TRIES)
            return lock.is_locked

        return holding(self._folder, acquire, lock.release, monitor)

    def _save(self, old: _Listing, snapshot: Snapshot) -> None:
        """Write what has changed, swap the manifest, and remove the files that it has dropped."""
        if snapshot.objects_are(old.snapshot.objects):
            return
        objects, dropped = self._folder / OBJECTS, None
        try:
            with failing_to(f"save the catalog in {self._folder}"):
                objects.mkdir(exist_ok=True)
                if was_tidy := not (objects / _UNTIDY).exists():
                    (objects / _UNTIDY).touch()
                records = save(snapshot, self._write, old.records, self._folder)
                sync_folder(objects)
                self._listing = _Listing(self._publish(records), records, snapshot)
            if was_tidy:
                dropped = _file_names(old.records, records) - _file_names(records, old.records)
        finally:
            self._sweep(dropped)

    def _write(self, file: File, pieces: list[pa.Buffer]) -> None:
        with synced(self._path(file)) as stream:
            stream.writelines(pieces)

    def _publish(self, records: Records) -> bytes:
        """Swap in a manifest that lists these objects, and return it."""
        data = write_manifest([record.json for record in records.values()])
        with swapping(Path(self._manifest), self._folder / _NEXT_MANIFEST) as stream:
            stream.write(data)
        return data

    def _sweep(self, names: set[str] | None) -> None:
        """Remove these files, or after a failure or a kill all that the manifest does not list.

        It goes by the manifest on disk, since an interrupt may have come just before or after the
        swap. Windows keeps a file that a reader has open; a later change removes it.
        """
        objects = self._folder / OBJECTS
        with suppress(OSError, OperationalError):
            if names is None:
                names = {path.name for path in objects.iterdir() if FILE_NAME.fullmatch(path.name)}
                names -= _file_names(self._reload().records, {})
            for name in names:
                with suppress(OSError):
                    (objects / name).unlink()
            if not any((objects / name).exists() for name in names):
                (objects / _UNTIDY).unlink()


def _file_names(records: Records, but_for: Records) -> set[str]:
    """Return the names of the files of the objects that are in `records` alone."""
    entries = [records[key].entry for key in records.keys() - but_for.keys()]
    names = {file.name for entry in entries for file in entry.files}
    return names.union(*(FILE_NAME.findall(entry.earlier) for entry in entries))
