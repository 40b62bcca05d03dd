"""A catalog and its snapshots.

Readers take the current snapshot and never wait. Writers take turns to make the next one.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Lock, current_thread, main_thread
from typing import NamedTuple, TypeVar

from dmxlite.catalog.format.manifest import reading
from dmxlite.catalog.format.validation import check_chosen
from dmxlite.catalog.objects import CatalogObject, MiningModel, SourceDefinition, Structure
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_SECONDS_WAITING, MOST_SECONDS_WAITING_FOR_SELF
from dmxlite.runtime.monitor import Monitor

_Object = TypeVar("_Object", bound=CatalogObject)
SECONDS_A_TRY = 0.2
_HELD_BY_MAIN_THREAD: set[object] = set()  # Catalogs, and the folders of saved ones.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One unchanging state of a catalog. Objects are keyed by their names in lower case."""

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
    kept = dict(known)
    for gone in dropped:
        kept.pop(gone.name.lower(), None)
    return kept


@dataclass(frozen=True)
class Outcome:
    """What a statement made of the catalog, and a line that says so."""

    snapshot: Snapshot
    status: str
    cases_loaded: int = -1


class SupersededError(OperationalError):
    """A later change has removed a file that a snapshot had yet to read."""


class Turn(NamedTuple):
    """A writer's turn: the latest snapshot, and the means to publish the next, once."""

    snapshot: Snapshot
    publish: Callable[[Snapshot], None]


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

    @contextmanager
    def turn(self, monitor: Monitor) -> Iterator[Turn]:
        """Wait until no other writer is at work, and keep the others out."""
        with holding(
            self,
            lambda: self._writing.acquire(timeout=SECONDS_A_TRY),
            self._writing.release,
            monitor,
        ):
            yield Turn(self._snapshot, partial(setattr, self, "_snapshot"))


@contextmanager
def holding(
    place: Catalog | Path,
    acquire: Callable[[], bool],
    release: Callable[[], None],
    monitor: Monitor,
) -> Iterator[None]:
    """Try for a catalog's lock up to a time limit, and hold it. Any thread may end the block.

    The main thread soon gives up on a transaction that it began itself, and cannot now end.
    """
    is_main = current_thread() is main_thread()
    is_own = is_main and place in _HELD_BY_MAIN_THREAD
    deadline = time.monotonic() + (
        MOST_SECONDS_WAITING_FOR_SELF if is_own else MOST_SECONDS_WAITING
    )
    while not acquire():
        if time.monotonic() > deadline:
            where = f" in {place}" if isinstance(place, Path) else ""
            raise OperationalError(
                f"another connection is still changing the catalog{where}",
                hint="this thread has a transaction open on it: COMMIT or ROLLBACK there first"
                if is_own
                else "run the statement again when it has finished",
            )
        monitor.progress("waiting for another connection's change", 0)
    try:
        if is_main:
            _HELD_BY_MAIN_THREAD.add(place)
        yield
    finally:
        _HELD_BY_MAIN_THREAD.discard(place)
        release()
