"""One connection's view of a catalog: the shared objects, and its own SESSION objects."""

import gc
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from threading import Lock, RLock
from types import FunctionType, ModuleType

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.catalog.objects import CatalogObject, MiningModel, Structure
from dmxlite.catalog.snapshots import Catalog, Outcome, Snapshot
from dmxlite.catalog.transactions import Transaction
from dmxlite.errors import Error, OperationalError, ProgrammingError
from dmxlite.runtime.access import Access
from dmxlite.runtime.monitor import Monitor

_SHARED = (type, ModuleType, FunctionType, Enum, Algorithm)
_BYTES_A_FILTER_CHARACTER = 100  # Each use binds it, to a tree of functions.


@dataclass(frozen=True, eq=False)
class _Private:
    """A connection's SESSION objects, and what is needed to keep them in step with the rest."""

    objects: Snapshot = field(default_factory=Snapshot)
    # The shared structures that SESSION models are on, as they last were.
    bases: Mapping[str, Structure] = field(default_factory=dict)
    sizes: Mapping[int, int] = field(default_factory=dict)  # In bytes, by the objects' ids.

    def over(self, shared: Snapshot) -> Snapshot:
        """Return the shared snapshot with these objects added.

        They hide shared objects of the same names, which another connection may have made.
        """
        if not self.objects.objects:
            return shared
        view = shared
        for key in self.objects.structures.keys() & shared.structures.keys():
            view = view.dropping(shared.structures[key])
        models = (self._following(model, shared) for model in self.objects.models.values())
        return view.putting(*self.objects.structures.values(), *filter(None, models))

    def _following(self, model: MiningModel, shared: Snapshot) -> MiningModel | None:
        """Bring a SESSION model in step with its shared structure.

        It is dropped if the structure was, and is untrained once the structure has other cases.
        """
        key = model.structure.lower()
        if key not in self.bases:
            return model
        old, new = self.bases[key], shared.structures.get(key)
        if new is None or new.created != old.created:
            return None
        return model if new.processed in (old.processed, None) else model.with_training(None)


_NOTHING = _Private()


class Session:
    """A shared catalog, with one connection's SESSION objects and open transaction laid over it.

    If `on_size` is set, it is told how many bytes those objects take before each change is kept,
    and may raise to refuse the change.
    """

    _private: _Private
    _seen: tuple[Snapshot, _Private, Snapshot] | None  # The last view, after its two parts.
    on_size: Callable[[int], None] | None = None
    transaction: Transaction | None = None
    _at_beginning = _NOTHING  # The SESSION objects that a rollback returns to.

    def __init__(self, catalog: Catalog, access: Access) -> None:
        self._catalog = catalog
        self._access = access
        self._writing = Lock()
        self._ending = RLock()  # Held briefly, so that a rollback need not wait for training.
        self._keep(_NOTHING)

    @property
    def snapshot(self) -> Snapshot:
        """All that the connection sees.

        It is the same object until something changes, so that plans stay cached.
        """
        shared = (self.transaction or self._catalog).snapshot
        private, seen = self._private, self._seen
        if seen is None or seen[0] is not shared or seen[1] is not private:
            seen = self._seen = shared, private, private.over(shared)
        return seen[2]

    @property
    def shared(self) -> Catalog:
        return self._catalog

    @property
    def has_own_objects(self) -> bool:
        own = self._private.objects
        return bool(own.models or own.structures)

    def begin(self, monitor: Monitor) -> None:
        """Open a transaction, once no other writer is at work."""
        with self._writing:
            if self.transaction:
                raise ProgrammingError("a transaction is open already, and they do not nest")
            begun = Transaction(self._catalog, self._access.write, monitor)
            self._at_beginning, self.transaction = self._private, begun

    def commit(self, transaction: Transaction) -> None:
        """Publish a transaction's changes and end it. If that fails, it is rolled back."""
        try:
            with self._writing, self._ending:
                self._require_within(transaction)
                transaction.publish()
                self._end(transaction)
        finally:
            self.roll_back(transaction)

    def roll_back(self, transaction: Transaction) -> bool:
        """Undo a transaction's changes and end it. Return False if it had ended already."""
        with self._ending:
            if transaction is not self.transaction:
                return False
            private = self._at_beginning
            self._keep(private)
            self._end(transaction)
        with suppress(Error):  # These objects were allowed before.
            self._sized(private)
        return True

    def change_own(
        self, work: Callable[[Snapshot], Outcome], within: Transaction | None
    ) -> Outcome:
        """Run `work` that changes only SESSION objects.

        That needs neither the catalog's lock nor write access. `within` is the transaction that was
        open when the statement began.
        """
        with self._writing:
            within, view = within or self.transaction, self.snapshot
            outcome = work(view)
            if outcome.snapshot is view:
                return outcome
            shared, private = _parted(outcome.snapshot)
            if not shared.objects_are(_parted(view)[0].objects):
                raise ProgrammingError(
                    "a statement about a SESSION object cannot change one that is not",
                    hint="drop or load that object in a statement of its own",
                )
            with self._ending:
                self._require_within(within)
                self._keep(self._sized(private))
        return outcome

    def change(
        self, work: Callable[[Snapshot], Outcome], within: Transaction | None, monitor: Monitor
    ) -> Outcome:
        """Change the catalog by running `work` on all that the connection sees.

        Its SESSION objects stay here. The rest is published, or in a transaction waits for that.
        """
        self._access.require_write()
        with self._writing:
            if transaction := within or self.transaction:
                outcome, private = self._worked(work, transaction.snapshot)
                with self._ending:
                    self._require_within(transaction)
                    transaction.pending = outcome.snapshot
                    self._keep(private)
            else:
                with self._catalog.turn(monitor) as turn:
                    outcome, private = self._worked(work, turn.snapshot)
                    turn.publish(outcome.snapshot)
                self._keep(private)
        return outcome

    def _worked(
        self, work: Callable[[Snapshot], Outcome], shared: Snapshot
    ) -> tuple[Outcome, _Private]:
        """Run `work`, and return its outcome for the shared objects, and the SESSION objects."""
        if not self.has_own_objects:  # Only `change_own` makes the first.
            return work(shared), self._private
        view = self._private.over(shared)
        _refuse_hidden(_parted(view)[1].objects, shared)
        outcome = work(view)
        shared, private = _parted(outcome.snapshot)
        return replace(outcome, snapshot=shared), self._sized(private)

    def _require_within(self, transaction: Transaction | None) -> None:
        if transaction is not self.transaction:
            raise OperationalError("the statement's transaction ended while it ran")

    def _end(self, transaction: Transaction) -> None:
        self.transaction, self._at_beginning = None, _NOTHING
        transaction.end()

    def _sized(self, private: _Private) -> _Private:
        """Tell `on_size` what these objects take. It may refuse them."""
        if not self.on_size:
            return private
        known = self._private.sizes
        sizes = {id(own): known.get(id(own)) or bytes_held(own) for own in private.objects.objects}
        self.on_size(sum(sizes.values()))
        return replace(private, sizes=sizes)

    def _keep(self, private: _Private) -> None:
        self._private = private
        self._seen = None  # Lets go of the old snapshot's models.


def _parted(view: Snapshot) -> tuple[Snapshot, _Private]:
    """Divide a view into its shared objects and its SESSION objects."""
    shared: list[CatalogObject] = []
    own: list[CatalogObject] = []
    for found in view.objects:
        (own if view.is_session(found) else shared).append(found)
    structures = (view.structure_of(each) for each in own if isinstance(each, MiningModel))
    bases = {each.name.lower(): each for each in structures if not each.is_session}
    return Snapshot().putting(*shared), _Private(Snapshot().putting(*own), bases)


def _refuse_hidden(own: Snapshot, shared: Snapshot) -> None:
    """Refuse a change while a SESSION object hides a shared one, which the change would lose."""
    hiding: list[CatalogObject] = [
        *(each for key, each in own.structures.items() if key in shared.structures),
        *(each for key, each in own.models.items() if key in shared.models),
    ]
    if hiding:
        raise OperationalError(
            f"the SESSION {hiding[0]} hides one that another connection has since created",
            hint="drop or rename it before changing the catalog",
        )


def bytes_held(root: object) -> int:
    """Count the bytes that an object takes, in memory and in spill files together.

    All that it refers to is counted, other than code. A model is also charged for binding its
    filters.
    """
    total, seen, waiting = 0, set(), [root]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, _SHARED):
            continue
        seen.add(id(part))
        if isinstance(part, pa.Array | pa.ChunkedArray | pa.RecordBatch | pa.Table):
            total += part.get_total_buffer_size()
        elif isinstance(part, np.ndarray):
            total += part.nbytes
        else:
            total += sys.getsizeof(part)
            waiting += gc.get_referents(part)
    if isinstance(root, MiningModel):
        filters = root.case_filter or "", *root.row_filters.values()
        total += sum(map(len, filters)) * _BYTES_A_FILTER_CHARACTER
    return total
