"""What `connect` opens."""

import os
from pathlib import Path

from dmxlite.catalog.versions import Catalog
from dmxlite.errors import InterfaceError, OperationalError


def open_catalog(folder: str | os.PathLike[str] | None, may_create: bool) -> Catalog:
    if folder is None:
        return Catalog()
    name = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
    if not isinstance(name, str) or name in ("", ":memory:") or "\0" in name:
        raise InterfaceError(
            "a catalog must be the name of a folder",
            hint="leave it out for a catalog in memory, and pass sources by name: sources={...}",
        )
    from dmxlite.catalog.folder import FolderCatalog

    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises)
    if os.path.isfile(path):  # noqa: PTH113 (Path's raises)
        raise OperationalError(
            f"cannot open the catalog in {path}: it is a file, not a folder",
            hint="a file of data is a source: pass --source NAME=FILE, or sources={...} in Python",
        )
    if not (may_create or os.path.isdir(path)):  # noqa: PTH112 (Path's raises)
        raise OperationalError(
            f"there is no catalog at {path}",
            hint="a read-only connection makes none; fill one with dmxlite run --catalog FOLDER",
        )
    return FolderCatalog(path)
