"""Converting an SSAS project, with a scratch catalog on which its definitions are tried."""

import os
from collections.abc import Mapping
from pathlib import Path

from dmxlite.api.connection import Connection
from dmxlite.catalog.snapshots import Catalog
from dmxlite.errors import InterfaceError
from dmxlite.interop.projects.project import read_project
from dmxlite.interop.projects.script import Conversion, ScriptWriter
from dmxlite.interop.projects.sources import Sources


def convert(
    path: str | os.PathLike[str], locations: Mapping[str, str | os.PathLike[str]]
) -> Conversion:
    """Check the arguments of `dmxlite.convert`, read the project, and write it as DMX."""
    if not isinstance(path, str | os.PathLike) or not path or "\0" in os.fspath(path):
        raise InterfaceError("a project must be the name of a folder or a file")
    if not isinstance(locations, Mapping) or not all(
        isinstance(name, str) and isinstance(place, str | os.PathLike)
        for name, place in locations.items()
    ):
        hint = 'write sources={"Shop": "folder"}; frames can be given when the script is run'
        raise InterfaceError("sources must map names to paths or URLs", hint=hint)
    project = read_project(Path(path))
    with Connection(Catalog()) as scratch:
        return ScriptWriter(project, Sources(project, locations), scratch.execute).write()
