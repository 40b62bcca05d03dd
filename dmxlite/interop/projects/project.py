"""Read a project's files into the objects that they define, or that its commands leave behind."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from dmxlite.common.markup import local_name, parse_xml
from dmxlite.errors import DataError, OperationalError, bracket
from dmxlite.interop.projects.credentials import Credentials
from dmxlite.interop.projects.elements import attribute, children, described, key_of, tag, text
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.limits import MOST_PROJECT_FILE_BYTES
from dmxlite.runtime.files import failing_to
from dmxlite.sources.files.decoding import decode

NOT_MINING = "left out: dmxlite has only mining structures and models"
_WRAPPERS = ("envelope", "body", "execute", "command", "batch", "parallel")
# The script trains every structure anyway, and the others only say how a request is sent.
_IMMATERIAL = ("process", "header", "properties", "parameters")
_DATABASE_PARTS = (
    "DataSources DataSourceViews MiningStructures Cubes Dimensions Roles Assemblies".split()
)
_SUPPORT = (".ds", ".dsv")
_DESIGNED = (*_SUPPORT, ".dmm", ".role")
_SCRIPTS = (".xmla", ".asdatabase")
_OLAP = {".cube": "cube", ".dim": "dimension"}
_STARTS = (".dwproj", ".dmm", *_SCRIPTS)
_HINT = "give a project's folder, or a .dwproj, .dmm, .xmla or .asdatabase file"
_GO = re.compile(r"^[ \t]*+GO[ \t\r]*+$", re.IGNORECASE | re.MULTILINE)
_DECLARATION = re.compile(r"<\?xml\s[^<>]*+>")


class Project:
    """A project's data sources, views, structures and models, by their IDs in lower case."""

    def __init__(self) -> None:
        self.sources: dict[str, Element] = {}
        self.views: dict[str, Element] = {}
        self.structures: dict[str, Element] = {}
        self.models: defaultdict[str, dict[str, Element]] = defaultdict(dict)  # By structure.
        self.credentials = Credentials()
        self.omissions = Omissions()
        self._database = ""
        self._kinds = {
            "datasource": self.sources,
            "datasourceview": self.views,
            "miningstructure": self.structures,
        }

    def read(self, root: Element) -> None:
        """Take in one file: a designer's object, a database or a script."""
        self.credentials.learn(root)
        if tag(root) not in (*_WRAPPERS, "create", "alter"):
            self._read_object(root)
            return
        pending = [root]
        while pending:
            element = pending.pop()
            if tag(element) in _WRAPPERS:
                pending += reversed(element)
                continue
            with self.omissions.attempting(f"the command {local_name(element)}"):
                self._obey(element)

    def _read_object(self, root: Element) -> None:
        if tag(root) not in (*self._kinds, "database", "role"):
            raise DataError(f"its root, {local_name(root)}, is no SSAS object or XMLA command")
        if key_of(root) in self._kinds.get(tag(root), ()):
            raise DataError(f"an earlier file has the same ID as its {described('object', root)}")
        self._define(root, "", replaces_parts=True)

    def _obey(self, command: Element) -> None:
        """Apply one XMLA command to the objects read so far."""
        target = [*children(command, "ParentObject"), *children(command, "Object"), command][0]
        if tag(command) in ("create", "alter"):
            # An Alter that is not told to expand leaves the objects within its own alone.
            expands = attribute(command, "ObjectExpansion").lower() == "expandfull"
            self._enter(text(target, "DatabaseID"))
            structure = text(target, "MiningStructureID").lower()
            for holder in children(command, "ObjectDefinition"):
                for element in holder:
                    self._define(element, structure, expands or tag(command) == "create")
        elif tag(command) == "delete":
            self._enter(text(target, "DatabaseID"))
            self._delete(target)
        elif tag(command) not in _IMMATERIAL or children(command, "Bindings"):
            raise DataError("only Create, Alter, Delete and a plain Process are converted")

    def _enter(self, database: str) -> None:
        """Refuse a second database.

        IDs are unique only within one, so two cannot share a script.
        """
        self._database = self._database or database
        if database and database.lower() != self._database.lower():
            raise DataError(f"it is for a second database, {bracket(database)}")

    def _define(self, element: Element, structure: str, replaces_parts: bool) -> None:
        kind, key = tag(element), key_of(element)
        if kind == "database":
            self._enter(text(element, "ID") or text(element, "Name"))
            if replaces_parts:
                self._clear()
            for part in _DATABASE_PARTS:
                for child in (child for holder in children(element, part) for child in holder):
                    if tag(child) != "database":
                        self._define(child, "", replaces_parts)
        elif kind == "miningmodel":
            self.models[structure][key] = element
        elif kind in self._kinds:
            self._kinds[kind][key] = element
        else:
            self.omissions.about(described(kind, element)).add(NOT_MINING)
        if kind == "miningstructure":
            listed = {key_of(m): m for m in children(element, "MiningModels", "MiningModel")}
            self.models[key] = listed if replaces_parts else self.models[key] | listed

    def _delete(self, target: Element) -> None:
        ids = {tag(child).removesuffix("id"): text(child).lower() for child in target}
        if "miningmodel" in ids:
            self.models[ids.get("miningstructure", "")].pop(ids["miningmodel"], None)
        elif set(ids) == {"database"}:
            self._clear()
        elif len(named := set(ids) - {"database"}) == 1 and (kind := named.pop()) in self._kinds:
            self._kinds[kind].pop(ids[kind], None)
            if kind == "miningstructure":
                self.models.pop(ids[kind], None)

    def _clear(self) -> None:
        for objects in (self.sources, self.views, self.structures, self.models):
            objects.clear()


def read_project(path: Path) -> Project:
    """Read a project from a folder, a .dwproj file, or one structure's or script's file."""
    project = Project()
    with failing_to(f"read {path}"):
        if path.is_dir():
            files = _in_folder(_project_folder(path), project.omissions)
        elif path.suffix.lower() == ".dwproj":
            files = _listed(path, project.omissions)
        else:
            _read_alone(path, project)
            return project
    _read_each(files, project)
    return project


def _read_alone(file: Path, project: Project) -> None:
    """Read one file, after the views and data sources in the files beside it."""
    root = _root(file)
    _read_each([path for path in _files(file.parent, _SUPPORT) if path != file], project)
    try:
        project.read(root)
    except DataError as error:
        raise DataError(f"cannot convert {file.name}: {error.message}", hint=_HINT) from None


def _read_each(files: Sequence[Path], project: Project) -> None:
    for file in files:
        if kind := _OLAP.get(file.suffix.lower()):
            project.omissions.about(f"{kind} {bracket(file.stem)}").add(NOT_MINING)
            continue
        with project.omissions.attempting(_described(file.name)):
            project.read(_root(file))


def _project_folder(folder: Path) -> Path:
    """Return the folder or, as in a solution's, the one just within it that holds a project."""
    if _files(folder, _STARTS):
        return folder
    inner = [path for path in sorted(folder.iterdir()) if path.is_dir() and _files(path, _STARTS)]
    if not inner:
        raise OperationalError(f"there is no SSAS project in {folder}", hint=_HINT)
    if len(inner) > 1:
        hint = f"convert one at a time: {', '.join(path.name for path in inner)}"
        raise OperationalError(f"there are {len(inner)} projects in {folder}", hint=hint)
    return inner[0]


def _in_folder(folder: Path, omissions: Omissions) -> list[Path]:
    """Choose the files to read. Scripts count only if there are no .dmm files."""
    lists, scripts = _files(folder, [".dwproj"]), _files(folder, _SCRIPTS)
    if len(lists) > 1:
        hint = f"name one of them: {', '.join(path.name for path in lists)}"
        raise OperationalError(f"there are {len(lists)} projects in {folder}", hint=hint)
    designed = _listed(lists[0], omissions) if lists else _files(folder, [*_DESIGNED, *_OLAP])
    if not _files(folder, [".dmm"]):
        return designed + scripts
    for script in scripts:
        omissions.about(_described(script.name)).add("not read, since there are .dmm files")
    return designed


def _listed(project_file: Path, omissions: Omissions) -> list[Path]:
    """Return the files that a .dwproj lists, or all in its folder if it lists no structure.

    The designer keeps every item beside the project file, and nothing elsewhere is read.
    """
    suffixes = [*_DESIGNED, *_OLAP]
    items = [item for group in _root(project_file) for item in children(group, "ProjectItem")]
    paths = [PureWindowsPath(text(item, "FullPath") or text(item, "Name")) for item in items]
    wanted = {path.name.lower(): path.name for path in paths if path.suffix.lower() in suffixes}
    files, present = [], _files(project_file.parent, suffixes)
    lists_none = not any(name.endswith(".dmm") for name in wanted)
    takes_all = lists_none and any(file.suffix.lower() == ".dmm" for file in present)
    if takes_all:
        omissions.about(_described(project_file.name)).add(
            "it lists no .dmm file, so all the files beside it are read"
        )
    for file in present:
        if wanted.pop(file.name.lower(), None) or takes_all:
            files.append(file)
        else:
            omissions.about(_described(file.name)).add("left out: the .dwproj does not list it")
    for name in wanted.values():
        omissions.about(_described(name)).add("the .dwproj lists it, but it is not in the folder")
    return files


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """List files by suffix, in an order that puts `Sales.dmm` before `Sales - Copy.dmm`."""
    found = [path for path in folder.iterdir() if path.suffix.lower() in suffixes]
    return sorted(filter(Path.is_file, found), key=lambda each: (each.stem.lower(), each.name))


def _root(file: Path) -> Element:
    with failing_to(f"read {file.name}"), file.open("rb") as stream:
        data = stream.read(MOST_PROJECT_FILE_BYTES + 1)
    if len(data) > MOST_PROJECT_FILE_BYTES:
        raise DataError(
            f"{file.name} is larger than {MOST_PROJECT_FILE_BYTES // 2**20} MB",
            hint="script only the data sources, views and mining structures",
        )
    # Editors save in a new encoding and keep the old declaration, so that is not believed.
    document = decode(data, file.name).lstrip()
    if file.suffix.lower() in _SCRIPTS and _GO.search(document):
        return _as_batch(document, file.name)
    return parse_xml(document, file.name)


def _as_batch(script: str, name: str) -> Element:
    """Parse commands with GO lines between them.

    They are parsed as one, so a GO in a value stays.
    """
    batch = parse_xml(f"<Batch>{_DECLARATION.sub('', script)}</Batch>", name)
    if any(
        _GO.sub("", gap or "").strip() for gap in (batch.text, *(command.tail for command in batch))
    ):
        raise DataError(f"{name} has text other than GO between its commands")
    return batch[0] if len(batch) == 1 else batch


def _described(name: str) -> str:
    return f"file {bracket(name)}"
