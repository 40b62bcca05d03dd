"""The list of what a saved catalog or an export holds, with the checksum of every file."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any
from uuid import uuid4

from dmxlite.catalog.format.classes import OtherVersionError
from dmxlite.catalog.format.field_types import well_typed
from dmxlite.errors import Error, OperationalError

MANIFEST = "catalog.json"
OBJECTS = "objects"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.arrows")
# The manifest's revision lies within so many bytes of its start.
HEAD_SIZE = 128
_FORMAT = "dmxlite catalog"
VERSION = 3


@dataclass(frozen=True)
class File:
    """The name, size and checksum of one file.

    It is written once, under a random name, and never changed.
    """

    name: str
    size: int
    crc32: int

    def check(self, size: int, crc32: int) -> None:
        """Refuse bytes whose size or checksum is not this file's.

        Kernels check no bounds, so nothing is used that has not come through here.
        """
        if (size, crc32) != (self.size, self.crc32):
            raise ValueError("its checksum is wrong")


@dataclass(frozen=True)
class Entry:
    """What the manifest says of one catalog object: its kind, its name and its files."""

    kind: str  # source, structure or model
    name: str
    structure: str | None  # A model's.
    definition: File
    content: File | None  # A structure's cases, or what a model has learnt.
    earlier: str = ""  # Its other versions' files, as text that is read only when they are needed.

    @property
    def files(self) -> list[File]:
        return [self.definition, self.content] if self.content else [self.definition]

    def earlier_entries(self) -> list["Entry"]:
        """Return an entry for each of its other versions."""
        listed = map(_listed_file, self.earlier.split())
        pairs = zip(listed, listed, strict=True)
        return [Entry("model", self.name, None, *files) for files in pairs]


def list_earlier(entries: Iterable[Entry]) -> str:
    """Return the `earlier` of an entry whose other versions have these entries."""
    return " ".join(",".join(map(str, astuple(file))) for entry in entries for file in entry.files)


def _listed_file(text: str) -> File:
    name, size, crc32 = text.split(",")
    if not FILE_NAME.fullmatch(name):
        raise ValueError("it lists a file that is not the catalog's own")
    return well_typed(File(name, int(size), int(crc32)))


def new_file(pieces: Iterable[Any]) -> File:
    """Name a new file that will hold these bytes, and work out its checksum."""
    size = crc32 = 0
    for piece in pieces:
        size, crc32 = size + len(piece), zlib.crc32(piece, crc32)
    return File(f"{uuid4().hex}.arrows", size, crc32)


def write_manifest(entries: Iterable[bytes]) -> bytes:
    """Return the bytes of a manifest with these entries' JSON, under a new revision."""
    objects = b"[%b]" % b", ".join(entries)
    checksum = zlib.crc32(objects)
    head = {"format": _FORMAT, "version": VERSION, "revision": uuid4().hex, "crc32": checksum}
    return b'%b, "objects": %b}\n' % (json.dumps(head)[:-1].encode(), objects)


def read_manifest(data: bytes, shown: str) -> list[Entry]:
    """Check a manifest, and return its entries. `shown` is what errors call the file."""
    with reading(shown):
        manifest = json.loads(data)
        if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
            raise ValueError("dmxlite did not write it")
        require_known_version(manifest["version"])
        if zlib.crc32(json.dumps(manifest["objects"]).encode()) != manifest["crc32"]:
            raise ValueError("its checksum is wrong")
        entries = [_entry(**each) for each in manifest["objects"]]
        structures = {each.name.lower() for each in entries if each.kind == "structure"}
        if any(str(e.structure).lower() not in structures for e in entries if e.kind == "model"):
            raise ValueError("a model lacks its structure")
        return entries


def require_known_version(version: int) -> None:
    """Refuse a format that is newer than this dmxlite's."""
    if version > VERSION:
        raise OtherVersionError(
            f"it is in format {version}, which is newer than this dmxlite's {VERSION}"
        )


def _entry(
    kind: str, name: str, structure: str | None, definition: Any, content: Any, earlier: str = ""
) -> Entry:
    files = well_typed(File(**definition)), content and well_typed(File(**content))
    entry = well_typed(Entry(kind, name, structure, *files, earlier))
    if kind not in ("source", "structure", "model"):
        raise ValueError("it lists an unknown kind of object")
    if not all(FILE_NAME.fullmatch(file.name) for file in entry.files):
        raise ValueError("it lists a file that is not the catalog's own")
    return entry


@contextmanager
def reading(shown: str) -> Iterator[None]:
    """Report any failure to make sense of saved data as an error that names it, as `shown`."""
    try:
        yield
    except (Error, MemoryError, ImportError):
        raise
    except OtherVersionError as error:
        raise OperationalError(
            f"{shown} was saved by another version of dmxlite: {error}", hint="upgrade dmxlite"
        ) from error
    except Exception as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise OperationalError(
            f"{shown} is damaged: {getattr(error, 'strerror', None) or reason}",
            hint="restore it from a copy; dmxlite has left it as it is",
        ) from error
