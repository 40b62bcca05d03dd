"""Saving catalog objects as files, and restoring them.

An object has a file for its definition, and another for its cases or what it has learnt. A restored
object reads each file when it is first needed. Each other version of a model is saved as a model.
"""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from dmxlite.catalog.format.codec import build
from dmxlite.catalog.format.manifest import Entry, File, list_earlier, new_file, reading
from dmxlite.catalog.format.packing import pack, unpack, version_of
from dmxlite.catalog.format.upgrades import mended
from dmxlite.catalog.format.validation import check_content, check_definition
from dmxlite.catalog.objects import CatalogObject, MiningModel, SourceDefinition, Structure
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.errors import OperationalError, bracket
from dmxlite.passwords import without_passwords


@dataclass(frozen=True, eq=False)
class Record:
    """An object that is saved, with its entry."""

    saved: CatalogObject
    entry: Entry

    @cached_property
    def json(self) -> bytes:
        """Its part of the manifest, which is spelt once however many manifests it is in."""
        return json.dumps(self.entry, default=vars).encode()


Records: TypeAlias = Mapping[int, Record]  # By the objects' ids, in the order of the manifest.
_KINDS: dict[str, type[CatalogObject]] = {
    "source": SourceDefinition,
    "structure": Structure,
    "model": MiningModel,
}
_CONTENT_FIELDS = {"structure": "store", "model": "trained"}


class ObjectFiles(Protocol):
    """Where the files are: a folder or an archive."""

    def read(self, file: File) -> bytes | memoryview:
        """Return a file's bytes, once they have passed `File.check`."""

    def show(self, file: File) -> str: ...


def save(
    snapshot: Snapshot,
    write: Callable[[File, list[pa.Buffer]], None],
    saved: Records,
    home: Path | None = None,
) -> Records:
    """Write the objects, but for what `saved` shows to be in files already.

    Scripts' folders are written relative to `home`, so that a copied project reads its own data.
    """
    objects = snapshot.objects
    ids = list(map(id, objects))
    saver = _Saver(snapshot, write, home)
    for gone in saved.keys() - ids:
        saver.may_reuse(saved[gone].saved, saved[gone].entry)
    return {key: saved.get(key) or saver.record(new) for key, new in zip(ids, objects, strict=True)}


class _Saver:
    """Writes the new objects of one snapshot. It reuses the files of those that they replace."""

    def __init__(
        self, snapshot: Snapshot, write: Callable[[File, list[pa.Buffer]], None], home: Path | None
    ) -> None:
        self._snapshot = snapshot
        self._write = write
        self._home = home
        # Both are by id, and each is handed out once, so that no two entries share a file.
        self._contents: dict[int, File] = {}
        self._versions: dict[int, Entry] = {}

    def may_reuse(self, old: CatalogObject, entry: Entry) -> None:
        """Note the files of what has been read of an object that is no longer listed."""
        read = vars(old)
        if entry.content and (content := read.get(_CONTENT_FIELDS.get(entry.kind, ""))):
            self._contents[id(content)] = entry.content
        if earlier := read.get("earlier"):
            for version, own in zip(earlier, entry.earlier_entries(), strict=True):
                self._versions[id(version)] = own
                self.may_reuse(version, own)

    def record(self, new: CatalogObject) -> Record:
        """Write an object, and its other versions."""
        return Record(new, self._entry(new, getattr(new, "structure", new.name)))

    def _entry(self, new: CatalogObject, structure: str) -> Entry:
        kind = next(kind for kind, base in _KINDS.items() if isinstance(new, base))
        values = _definition(new, kind, self._snapshot.structures.get(structure.lower()))
        definition = self._written(_with_folders(values, _relative, self._home))
        content = getattr(new, _CONTENT_FIELDS[kind]) if kind in _CONTENT_FIELDS else None
        file = content and (self._contents.pop(id(content), None) or self._written(content))
        earlier = list_earlier(
            self._versions.pop(id(version))
            if id(version) in self._versions
            else self._entry(version, structure)
            for version in getattr(new, "earlier", ())
        )
        return Entry(kind, new.name, getattr(new, "structure", None), definition, file, earlier)

    def _written(self, value: object) -> File:
        pieces = pack(value)
        self._write(file := new_file(pieces), pieces)
        return file


def _definition(defined: CatalogObject, kind: str, structure: Structure | None) -> dict[str, Any]:
    """Return the fields that go in an object's definition file. No password is among them."""
    left_out = ("is_session", "earlier", _CONTENT_FIELDS.get(kind))
    values = {
        field.name: getattr(defined, field.name)
        for field in fields(defined)
        if field.name not in left_out
    }
    # Passwords are found in DMX text, where a lone quote would end the string.
    if isinstance(defined, SourceDefinition) and _holds_password(
        defined.location.replace("'", "''")
    ):
        raise OperationalError(
            f"data source {bracket(defined.name)} cannot be saved: its location holds a password",
            hint="write ${VAR} in the password's place, and set that environment variable",
        )
    if (
        isinstance(defined, Structure)
        and defined.origin
        and _holds_password(defined.origin.statement)
    ):
        values["origin"] = replace(defined.origin, statement="")
    if isinstance(defined, MiningModel):
        case_filter, row_filters = values.pop("case_filter"), values.pop("row_filters")
        if structure and (case_filter or row_filters):
            # The format has the structure's columns here too, though reading does not need them.
            values["filters"] = structure.columns, case_filter, dict(row_filters)
    return values


def _with_folders(
    values: dict[str, Any], move: Callable[[Path, Path], Path], home: Path | None
) -> dict[str, Any]:
    """Apply `move` to the folder that a source or a structure's last INSERT is relative to."""
    if home and "folder" in values:
        return values | {"folder": move(values["folder"], home.resolve())}
    if home and (origin := values.get("origin")):
        return values | {"origin": replace(origin, folder=move(origin.folder, home.resolve()))}
    return values


def _relative(folder: Path, home: Path) -> Path:
    """Make a folder relative to `home`, unless they share no more than a drive or the root, and so
    are not one project.
    """
    folder = folder.resolve()
    return Path(os.path.relpath(folder, home)) if folder.parts[:2] == home.parts[:2] else folder


def _absolute(folder: Path, home: Path) -> Path:
    return Path(os.path.normpath(home / folder))


def _holds_password(text: str) -> bool:
    return without_passwords(text) != text


def restore(entry: Entry, files: ObjectFiles, home: Path | None = None) -> CatalogObject:
    """Return the object of an entry, without reading its files yet.

    Its name, and a model's structure, are in the entry. Any other field is read when it is first
    used.
    """
    known = {"name": entry.name} | ({"structure": entry.structure} if entry.structure else {})
    return _Loader(entry, files, home).unread(known)


@dataclass(frozen=True)
class _Loader:
    """Reads and checks the files of one restored object."""

    entry: Entry
    files: ObjectFiles
    home: Path | None

    def unread(self, known: Mapping[str, str]) -> CatalogObject:
        restored: CatalogObject = object.__new__(_LAZY_KINDS[self.entry.kind])
        vars(restored).update(known, is_session=False, _loader=self)
        return restored

    def field(self, name: str) -> object:
        if name == "earlier":
            with reading(f"the list of the versions of {bracket(self.entry.name)}"):
                entries = self.entry.earlier_entries()
            return tuple(replace(self, entry=entry).unread({}) for entry in entries)
        defined, file = self._defined, self.entry.content
        if file and name == _CONTENT_FIELDS[self.entry.kind]:
            with reading(self._show(file)):
                content = unpack(data := self.files.read(file))
                check_content(content, defined)
                return mended(content, version_of(data))
        return getattr(defined, name)

    @cached_property
    def _defined(self) -> CatalogObject:
        file = self.entry.definition
        with reading(self._show(file)):
            values = unpack(self.files.read(file))
            values = _with_folders(values, _absolute, self.home)
            if filters := values.pop("filters", None):
                _, values["case_filter"], values["row_filters"] = filters
            defined = build(_KINDS[self.entry.kind], values, self.entry.kind)
            check_definition(defined)
            return defined

    def _show(self, file: File) -> str:
        return f"{self.files.show(file)}, of {self.entry.kind} {bracket(self.entry.name)},"


def _lazy(base: type[CatalogObject]) -> type[CatalogObject]:
    """Make a subclass that asks its loader for any field that it has not been given."""

    def lazy_field(name: str) -> object:
        return cached_property(lambda self: self._loader.field(name))

    def as_plain(self: CatalogObject) -> tuple[object, ...]:
        """A cluster's workers are sent its fields, and not the catalog that they are read from."""
        return base, tuple(getattr(self, field.name) for field in fields(base))

    members = {field.name: lazy_field(field.name) for field in fields(base)}
    return type(base.__name__, (base,), members | {"__reduce__": as_plain})


_LAZY_KINDS = {kind: _lazy(base) for kind, base in _KINDS.items()}
