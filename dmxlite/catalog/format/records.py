"""Saving catalog objects as files, and restoring them.

An object has a file for its definition, and another for its cases or what it has learnt. A restored
object reads each file when it is first needed.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from dmxlite.catalog.format.codec import build
from dmxlite.catalog.format.manifest import Entry, File, new_file, reading
from dmxlite.catalog.format.packing import pack, unpack, version_of
from dmxlite.catalog.format.upgrades import mended
from dmxlite.catalog.format.validation import check_content, check_definition
from dmxlite.catalog.objects import CatalogObject, MiningModel, SourceDefinition, Structure
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.errors import OperationalError, bracket
from dmxlite.passwords import without_passwords

Records: TypeAlias = Mapping[Entry, CatalogObject]
_KINDS: dict[str, type[CatalogObject]] = {
    "source": SourceDefinition,
    "structure": Structure,
    "model": MiningModel,
}
_CONTENT_FIELDS = {"structure": "store", "model": "trained"}


class ObjectFiles(Protocol):
    """Where the files are: a folder or an archive."""

    def read(self, file: File) -> bytes | memoryview: ...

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
    entries = {id(each): entry for entry, each in saved.items()}
    contents = {
        id(vars(each)[name]): entry.content
        for entry, each in saved.items()
        if (name := _CONTENT_FIELDS.get(entry.kind)) in vars(each)
    }

    def written(value: object) -> File:
        pieces = pack(value)
        write(file := new_file(pieces), pieces)
        return file

    def new_entry(new: CatalogObject) -> Entry:
        kind = next(kind for kind, base in _KINDS.items() if isinstance(new, base))
        definition = written(_with_folders(_definition(new, kind, snapshot), _relative, home))
        content = getattr(new, _CONTENT_FIELDS[kind]) if kind in _CONTENT_FIELDS else None
        file = content and (contents.get(id(content)) or written(content))
        return Entry(kind, new.name, getattr(new, "structure", None), definition, file)

    return {entries.get(id(each)) or new_entry(each): each for each in snapshot.objects}


def _definition(defined: CatalogObject, kind: str, snapshot: Snapshot) -> dict[str, Any]:
    """Return the fields that go in an object's definition file. No password is among them."""
    left_out = ("is_session", _CONTENT_FIELDS.get(kind))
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
        if case_filter or row_filters:
            # The format has the structure's columns here too, though reading does not need them.
            values["filters"] = (
                snapshot.structure_of(defined).columns,
                case_filter,
                dict(row_filters),
            )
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
    restored: CatalogObject = object.__new__(_LAZY_KINDS[entry.kind])
    known = {"name": entry.name, "is_session": False}
    if entry.structure:
        known["structure"] = entry.structure
    vars(restored).update(known, _loader=_Loader(entry, files, home))
    return restored


@dataclass(frozen=True)
class _Loader:
    """Reads and checks the files of one restored object."""

    entry: Entry
    files: ObjectFiles
    home: Path | None

    def field(self, name: str) -> object:
        defined, file = self._defined, self.entry.content
        if file and name == _CONTENT_FIELDS[self.entry.kind]:
            with reading(self._show(file)):
                content = unpack(data := file.check(self.files.read(file)))
                check_content(content, defined)
                return mended(content, version_of(data))
        return getattr(defined, name)

    @cached_property
    def _defined(self) -> CatalogObject:
        file = self.entry.definition
        with reading(self._show(file)):
            values = unpack(file.check(self.files.read(file)))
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
