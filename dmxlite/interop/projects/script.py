"""Write a project as one DMX script."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dmxlite.errors import DataError, bracket
from dmxlite.interop.projects.definitions import Columns, ModelConverter, convert_structure
from dmxlite.interop.projects.elements import described, name_of, word
from dmxlite.interop.projects.inserts import InsertConverter, view_of
from dmxlite.interop.projects.key_errors import skipping_options
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.interop.projects.project import Project
from dmxlite.interop.projects.sources import Sources
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.printer import format_node

_HEADER = """\
-- Converted from an SSAS project, without its connection strings. To say where the data is, run
-- this with --source "NAME=LOCATION", which wins over the locations below. A location is a folder
-- of files named after the tables, a workbook, or a database's URL."""


class Conversion(NamedTuple):
    """A DMX script, and a line for each thing in the project that it leaves out or changes."""

    script: str
    omissions: list[str]


@dataclass(frozen=True)
class ScriptWriter:
    """Converts each of a project's objects, leaving out those that fail.

    `rehearse` runs a definition on a scratch catalog, so that none is written that would fail.
    """

    project: Project
    sources: Sources
    rehearse: Callable[[str], object]

    def write(self) -> Conversion:
        """Return the script. Raises DataError if no structure could be converted."""
        structures = self._structures()
        if not structures:
            raise _nothing_converted(self._omitted())
        definitions = []
        for source in self.sources.statements():
            with self.project.omissions.attempting(f"data source {source.name}"):
                definitions.append(self._rehearsed(source))
        omitted = self._omitted()
        notes = ["\n--   ".join(["-- Not converted:", *omitted])] if omitted else []
        script = "\n\n".join([_HEADER, *notes, *definitions, *structures])
        return Conversion(f"{script}\n", omitted)

    def _omitted(self) -> list[str]:
        return [self.project.credentials.masked(line) for line in self.project.omissions.lines]

    def _structures(self) -> list[str]:
        project = self.project
        statements: list[str] = []
        converted: dict[str, str] = {}
        for key, structure in sorted(project.structures.items()):
            with project.omissions.attempting(described("structure", structure)) as omissions:
                name = name_of(structure).lower()
                if name in converted:
                    raise DataError("another structure has the same name")
                statements += self._structure(key, structure, omissions)
                converted[name] = key
        for key in sorted(project.models.keys() - converted.values()):
            owner = name_of(project.structures[key]) if key in project.structures else key
            for model in project.models[key].values():
                reason = f"left out: its structure, {bracket(owner)}, is not in the script"
                project.omissions.about(described("model", model)).add(reason)
        return statements

    def _structure(self, key: str, structure: Element, omissions: Omissions) -> list[str]:
        create, columns = convert_structure(structure, omissions)
        statements = [self._rehearsed(create)]
        models = ModelConverter(create.name, columns, self.project.credentials)
        for model in self.project.models[key].values():
            with self.project.omissions.attempting(described("model", model)) as its:
                statements.append(self._rehearsed(models.convert(model, its)))
        with omissions.attempting("its INSERT"):
            statements += self._training(structure, create.name, columns, omissions)
        return statements

    def _training(
        self, structure: Element, name: nodes.Name, columns: Columns, omissions: Omissions
    ) -> list[str]:
        view = view_of(structure, self.project)
        inserts = InsertConverter(view, self.sources, self.project.credentials, omissions)
        keys = [column for column in columns.values() if column.is_key]
        is_timed = any(key.content == "KEY TIME" for key in keys)
        options = skipping_options(structure, [key.element for key in keys], is_timed, omissions)
        statements = [_printed(replace(inserts.convert(name, columns), options=options))]
        parse_statement(statements[0])  # It cannot be rehearsed without the data.
        if word(structure, "CacheMode") == "clearafterprocessing":
            statements.append(_printed(nodes.Delete(name, "STRUCTURE", nodes.Name("CASES"))))
        return statements

    def _rehearsed(self, statement: nodes.Statement) -> str:
        text = _printed(statement)
        self.rehearse(text)
        return text


def _printed(statement: nodes.Statement) -> str:
    return f"{format_node(statement)};"


def _nothing_converted(reasons: list[str]) -> DataError:
    if reasons:
        return DataError("\n  ".join(["no mining structure could be converted", *reasons]))
    return DataError(
        "there is no mining structure to convert",
        hint="give a .dmm file, or a script that creates a structure or a whole database",
    )
