"""What `connect` opens."""

import os
from pathlib import Path

from dmxlite.binding.filters import bind_saved_filters
from dmxlite.catalog.catalog import Catalog
from dmxlite.errors import InterfaceError


def open_catalog(folder: str | os.PathLike[str] | None) -> Catalog:
    if folder is None:
        return Catalog()
    name = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
    if not isinstance(name, str) or name in ("", ":memory:") or "\0" in name:
        raise InterfaceError(
            "a catalog must be the name of a folder",
            hint="leave it out for a catalog in memory, and pass sources by name: sources={...}",
        )
    from dmxlite.catalog.folder import FolderCatalog

    return FolderCatalog(Path(os.path.expanduser(name)), bind_saved_filters)  # noqa: PTH111
