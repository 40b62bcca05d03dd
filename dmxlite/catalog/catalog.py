"""The current version of a catalog. Readers take it and never wait; writers take turns."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from dmxlite.catalog.snapshot import Snapshot


@dataclass(frozen=True)
class Outcome:
    """What a statement made of the catalog, and a line that says so."""

    snapshot: Snapshot
    status: str


class Catalog:
    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self._writing = Lock()

    def change(self, work: Callable[[Snapshot], Outcome]) -> str:
        """Publish what `work` makes of the current version, in one step or not at all."""
        with self._writing:
            outcome = work(self.snapshot)
            self.snapshot = outcome.snapshot
        return outcome.status
