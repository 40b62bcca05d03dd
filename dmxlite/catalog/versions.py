"""The current version of a catalog. Readers take it and never wait; writers take turns.

One version of a catalog. Objects are keyed by their names in lower case.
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
    structures: Mapping[str, Structure] = field(default_factory=dict)
    models: Mapping[str, MiningModel] = field(default_factory=dict)
    sources: Mapping[str, SourceDefinition] = field(default_factory=dict)

    @property
    def objects(self) -> list[CatalogObject]:
        return [*self.sources.values(), *self.structures.values(), *self.models.values()]

    def objects_are(self, objects: Iterable[CatalogObject]) -> bool:
        return set(map(id, self.objects)) == set(map(id, objects))

    def is_session(self, each: CatalogObject) -> bool:
        """Whether it lives and dies with one connection."""
        if isinstance(each, MiningModel):
            return each.is_session or self.structures[each.structure.lower()].is_session
        return isinstance(each, Structure) and each.is_session

    def structure_of(self, model: MiningModel) -> Structure:
        """Each was checked alone as it was read, and only here do they meet."""
        structure = self.structures[model.structure.lower()]
        with reading(f"{model}, or its structure,"):
            check_chosen(model.columns, structure.columns)
        return structure

    def models_of(self, structure: Structure) -> list[MiningModel]:
        key = structure.name.lower()
        return [model for model in self.models.values() if model.structure.lower() == key]

    def putting(self, *objects: CatalogObject) -> "Snapshot":
        """Add objects, or replace those of the same names."""

        def merged(known: Mapping[str, _Object], kind: type[_Object]) -> dict[str, _Object]:
            return {**known, **{new.name.lower(): new for new in objects if isinstance(new, kind)}}

        return Snapshot(
            merged(self.structures, Structure),
            merged(self.models, MiningModel),
            merged(self.sources, SourceDefinition),
        )

    def dropping(self, dropped: CatalogObject) -> "Snapshot":
        """A structure takes its models with it."""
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
    """In memory."""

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
