"""A transaction: changes that one connection sees at once, and the others only at its commit."""

from contextlib import ExitStack

from dmxlite.catalog.snapshots import Catalog, Snapshot, Turn
from dmxlite.runtime.monitor import Monitor


class Transaction:
    """Holds the writer's turn from beginning to end, so that no other change can come between.

    One that may not write takes no turn, and goes on seeing what others commit. If it is
    forgotten, its turn ends when it is collected.
    """

    def __init__(self, catalog: Catalog, may_write: bool, monitor: Monitor) -> None:
        self._catalog = catalog
        self._ending = ExitStack()
        self._turn: Turn | None = None
        self.pending: Snapshot | None = None  # What a commit would publish.
        if may_write:
            self._turn = self._ending.enter_context(catalog.turn(monitor))
            self.pending = self._turn.snapshot

    @property
    def snapshot(self) -> Snapshot:
        """The shared objects, as they are within the transaction."""
        return self.pending or self._catalog.snapshot

    def publish(self) -> None:
        """Make all of its changes take effect, in one step or not at all."""
        if self._turn and self.pending:
            self._turn.publish(self.pending)

    def end(self) -> None:
        """Give up the turn, and whatever was not published."""
        self._turn = self.pending = None
        self._ending.close()
