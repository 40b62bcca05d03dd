"""Convert data sources. Connection strings play no part: the user says where the data is."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from dmxlite.errors import InterfaceError, bracket, did_you_mean
from dmxlite.interop.projects.elements import name_of
from dmxlite.interop.projects.project import Project
from dmxlite.passwords import without_passwords
from dmxlite.syntax import nodes

_DATABASE = re.compile(r"\s*\w{2,}(?:\+\w+)?://")
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)?(.*)", re.DOTALL)


class Sources:
    """The data sources that a project defines, and those that it only refers to.

    One that the user gave no location reads it from an environment variable.
    """

    def __init__(self, project: Project, locations: Mapping[str, str | os.PathLike[str]]) -> None:
        self._given = list(locations)
        self._locations = {name.lower(): _written(place) for name, place in locations.items()}
        self._by_id: dict[str, nodes.CreateDataSource] = {}
        self._variables: set[str] = set()
        for key, element in project.sources.items():
            self._add(key, name_of(element))

    def find(self, source_id: str) -> nodes.Name:
        """Return the name of the source with this ID, adding it if the project lacks it."""
        if source_id.lower() not in self._by_id:
            self._add(source_id.lower(), source_id)
        return self._by_id[source_id.lower()].name

    def statements(self) -> list[nodes.CreateDataSource]:
        """Return each source's CREATE. A location given for no source is an error."""
        names = {source.name.key: source.name.text for source in self._by_id.values()}
        for name in self._given:
            if name.lower() not in names:
                hint = did_you_mean(name, names.values())
                raise InterfaceError(f"the project has no data source {bracket(name)}", hint=hint)
        return sorted(self._by_id.values(), key=lambda each: each.name.key)

    def _add(self, key: str, name: str) -> None:
        # The prefix keeps a project from choosing which of the user's variables is read.
        variable = "_".join(["DMXLITE_SOURCE", *re.findall(r"\w+", name.upper())])
        while variable in self._variables:
            variable += f"_{len(self._variables) + 1}"
        self._variables.add(variable)
        location = nodes.Literal(self._locations.get(name.lower(), f"${{{variable}}}"))
        self._by_id[key] = nodes.CreateDataSource(nodes.Name(name), location, or_replace=True)


def _written(location: str | os.PathLike[str]) -> str:
    """Spell a location for the script. A path is made absolute, as that may be saved anywhere."""
    location = os.fspath(location)
    if without_passwords(location) != location:
        raise InterfaceError(
            "a password is never written into a script",
            hint="put ${VARIABLE} in its place, or give --source when the script is run",
        )
    url, path = _SQLITE_FILE.findall(location)[0]
    if _DATABASE.match(path) or path.startswith(("${", "~", "file:")):
        return location
    return f"{url}{Path(path).absolute()}"
