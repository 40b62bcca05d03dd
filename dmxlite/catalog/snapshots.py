"""A catalog and its snapshots.

Readers take the current snapshot and never wait. Writers take turns to make the next one.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import TypeVar

from dmxlite.catalog.format.manifest import reading
from dmxlite.catalog.format.validation import check_chosen
from dmxlite.catalog.objects import CatalogObject, MiningModel, SourceDefinition, Structure
from dmxlite.errors import OperationalError
from dmxlite.runtime.monitor import Monitor

_Object = TypeVar("_Object", bound=CatalogObject)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One unchanging version of a catalog. Objects are keyed by their names in lower case."""

    structures: Mapping[str, Structure] = field(default_factory=dict)
    models: Mapping[str, MiningModel] = field(default_factory=dict)
    sources: Mapping[str, SourceDefinition] = field(default_factory=dict)

    @property
    def objects(self) -> list[CatalogObject]:
        return [*self.sources.values(), *self.structures.values(), *self.models.values()]

    def objects_are(self, objects: Iterable[CatalogObject]) -> bool:
        """Say whether it holds these very objects and no others, by identity."""
        return set(map(id, self.objects)) == set(map(id, objects))

    def is_session(self, found: CatalogObject) -> bool:
        """Say whether an object lives and dies with one connection.

        A SESSION structure's models do.
        """
        if isinstance(found, MiningModel):
            return found.is_session or self.structures[found.structure.lower()].is_session
        return isinstance(found, Structure) and found.is_session

    def structure_of(self, model: MiningModel) -> Structure:
        """Return a model's structure, and check that their columns fit.

        Each was checked alone as it was read from its file, and only here do they meet.
        """
        structure = self.structures[model.structure.lower()]
        with reading(f"{model}, or its structure,"):
            check_chosen(model.columns, structure.columns)
        return structure

    def models_of(self, structure: Structure) -> list[MiningModel]:
        key = structure.name.lower()
        return [model for model in self.models.values() if model.structure.lower() == key]

    def putting(self, *objects: CatalogObject) -> "Snapshot":
        """Return a snapshot with these objects added, in place of any of the same names."""

        def merged(known: Mapping[str, _Object], kind: type[_Object]) -> dict[str, _Object]:
            return {**known, **{new.name.lower(): new for new in objects if isinstance(new, kind)}}

        return Snapshot(
            merged(self.structures, Structure),
            merged(self.models, MiningModel),
            merged(self.sources, SourceDefinition),
        )

    def dropping(self, dropped: CatalogObject) -> "Snapshot":
        """Return a snapshot without this object. A structure takes its models with it."""
        if isinstance(dropped, SourceDefinition):
            return replace(self, sources=_without(self.sources, [dropped]))
        if isinstance(dropped, MiningModel):
            return replace(self, models=_without(self.models, [dropped]))
        models = _without(self.models, self.models_of(dropped))
        return replace(self, structures=_without(self.structures, [dropped]), models=models)


def _without(known: Mapping[str, _Object], dropped: list[_Object]) -> dict[str, _Object]:
    keys = {each.name.lower() for each in dropped}
    return {key: kept for key, kept in known.items() if key not in keys}


@dataclass(frozen=True)
class Outcome:
    """What a statement made of the catalog, and a line that says so."""

    snapshot: Snapshot
    status: str
    cases_loaded: int = -1


class SupersededError(OperationalError):
    """A later version has removed a file that this one had yet to read."""


class Catalog:
    """A catalog in memory, which connections can share. `FolderCatalog` also saves it."""

    def __init__(self) -> None:
        self._snapshot = Snapshot()
        self._writing = Lock()

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot

    @property
    def folder(self) -> Path | None:
        return None

    def change(self, work: Callable[[Snapshot], Outcome], monitor: Monitor) -> Outcome:
        """Publish what `work` makes of the current version, in one step or not at all."""
        with self._writing:
            outcome = work(self._snapshot)
            self._snapshot = outcome.snapshot
        return outcome
