"""Writing and reading an export: some of a catalog's files in one ZIP archive.

No name in an archive is ever used as a path.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, ZipFile

import pyarrow as pa

from dmxlite.catalog.format.manifest import (
    MANIFEST,
    OBJECTS,
    Entry,
    File,
    read_manifest,
    reading,
    write_manifest,
)
from dmxlite.catalog.format.records import restore, save
from dmxlite.catalog.objects import CatalogObject, SourceDefinition
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.errors import OperationalError
from dmxlite.runtime.files import failing_to, replacing
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import read_whole

_CHECKED_BYTES = 2**18


def write_archive(path: Path, snapshot: Snapshot, monitor: Monitor) -> None:
    """Write a snapshot's objects to an export.

    A file that is there already is replaced only if it is a sound export, in a format that this
    version knows.
    """
    with failing_to(f"write {path}"), replacing(path, monitor) as stream:
        if path.exists():
            _require_export(path)
        with ZipFile(stream, "w") as archive:

            def write(file: File, pieces: list[pa.Buffer]) -> None:
                with archive.open(_member(file), "w", force_zip64=True) as member:
                    member.writelines(pieces)

            records = save(snapshot, write, {}).values()
            archive.writestr(MANIFEST, write_manifest(record.json for record in records))


def read_archive(path: Path) -> Snapshot:
    """Read and check all the objects of an export."""
    with _opened(path) as archive:
        objects = [_read_whole(restore(entry, archive)) for entry in archive.entries()]
    snapshot = Snapshot().putting(*objects)
    for model in snapshot.models.values():
        snapshot.structure_of(model)  # Refuses one that does not fit.
    return snapshot


def _read_whole(restored: CatalogObject) -> CatalogObject:
    """Copy an object, which reads all of its fields while the archive is still open."""
    if isinstance(restored, SourceDefinition):
        return replace(restored)
    return replace(restored, earlier=tuple(map(replace, restored.earlier)))


def _files_of(entries: list[Entry]) -> list[File]:
    versions = [version for entry in entries for version in entry.earlier_entries()]
    return [file for entry in (*entries, *versions) for file in entry.files]


def _require_export(path: Path) -> None:
    try:
        with _opened(path) as archive:
            for file in _files_of(archive.entries()):
                with reading(archive.show(file)):
                    archive.check(file)
    except OperationalError as error:
        raise OperationalError(
            f"{error.message}, so it was not replaced", hint="choose another name, or remove it"
        ) from None


@dataclass(frozen=True)
class _Archive:
    """An open export, from which `restore` reads objects' files."""

    path: Path
    members: ZipFile

    def entries(self) -> list[Entry]:
        """Read the manifest, and refuse an archive that could take more memory than its size."""
        with reading(str(self.path)):
            if any(each.compress_type != ZIP_STORED for each in self.members.infolist()):
                raise ValueError("it is compressed, as no export is")
            entries = read_manifest(self.members.read(MANIFEST), str(self.path))
            # Members can overlap, and entries can share one.
            files = (self.members.getinfo(_member(file)) for file in _files_of(entries))
            if sum(each.compress_size for each in files) > self.path.stat().st_size:
                raise ValueError("it lists more than it holds")
        return entries

    def read(self, file: File) -> bytes | memoryview:
        with self._checked(file) as member:
            return read_whole(member, file.size)

    def check(self, file: File) -> None:
        """Refuse a damaged file, without holding it in memory."""
        with self._checked(file) as member:
            while member.read(_CHECKED_BYTES):
                pass

    @contextmanager
    def _checked(self, file: File) -> Iterator[IO[bytes]]:
        """Open a file that will be read to its end, where `zipfile` checks the archive's CRC."""
        info = self.members.getinfo(_member(file))
        with self.members.open(info) as member:
            yield member
            file.check(member.tell(), info.CRC)

    def show(self, file: File) -> str:
        return f"{_member(file)} in {self.path}"


@contextmanager
def _opened(path: Path) -> Iterator[_Archive]:
    with failing_to(f"read {path}"):
        stream = path.open("rb")
    with stream:
        try:
            with reading(str(path)):
                members = ZipFile(stream)
                members.getinfo(MANIFEST)
        except OperationalError:
            raise OperationalError(
                f"{path} is damaged, or is not an export of dmxlite",
                hint="the .abf and .dmb files that SSAS writes cannot be read",
            ) from None
        yield _Archive(path, members)


def _member(file: File) -> str:
    return f"{OBJECTS}/{file.name}"
