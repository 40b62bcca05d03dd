"""The connection to a Dask scheduler, and the workers that it has."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from threading import Condition, Lock
from typing import Any

import distributed

from dmxlite.errors import InterfaceError, OperationalError
from dmxlite.passwords import without_passwords

# For the scheduler to answer, or for a worker to join or come back.
PATIENCE_SECONDS = 5.0
POLL_SECONDS = 0.05
SECONDS_BETWEEN_WORKER_CHECKS = 1.0


class Cluster:
    """A Dask client that any thread may use. It connects again if its scheduler is restarted."""

    def __init__(self, address: str) -> None:
        if not address.strip():
            hint = "give it as tcp://host:8786"
            raise InterfaceError("the scheduler's address is empty", hint=hint)
        self._address = address
        self.name = f"the Dask scheduler at {without_passwords(address)}"
        self.client: Any = None
        self._lock, self._turns = Lock(), count()
        self._slots: list[str] = []
        self._last_checked = 0.0
        self._failure: OperationalError | None = None  # Of the last check of the workers.
        self._using, self._user_count, self._is_closed = Condition(), 0, False
        try:
            self.slots()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Wait a little for calls under way, and then close the client.

        A call into a client that closes under it may never return.
        """
        with self._using:
            self._is_closed = True
            self._using.wait_for(lambda: not self._user_count, PATIENCE_SECONDS)
        if self.client:
            self.client.close()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make `close` wait for this block, or raise an error if the cluster is closed already."""
        with self._using:
            if self._is_closed:
                hint = "fetch all rows, and finish with any clones, before closing it"
                raise InterfaceError(f"the connection to {self.name} is closed", hint=hint)
            self._user_count += 1
        try:
            yield
        finally:
            with self._using:
                self._user_count -= 1
                self._using.notify_all()

    def next_worker(self) -> str:
        """Return a worker's address. Each comes in turn, and as often as it has threads."""
        slots = self.slots()
        return slots[next(self._turns) % len(slots)]

    def slots(self, afresh: bool = False) -> list[str]:
        """Return a worker's address for each of its threads, asking the scheduler now and then."""
        asked = time.monotonic()
        with self.in_use(), self._lock:
            # Threads that waited for the lock share the answer that came meanwhile.
            is_old = (
                afresh
                or self._failure
                or asked > self._last_checked + SECONDS_BETWEEN_WORKER_CHECKS
            )
            if is_old and asked >= self._last_checked:
                try:
                    self._slots, self._failure = _interleaved(self._check_workers()), None
                except OperationalError as error:
                    self._failure = error
                self._last_checked = time.monotonic()
            if self._failure:
                raise OperationalError(self._failure.message, hint=self._failure.hint)
            return self._slots

    def _connect(self) -> None:
        if not self.client or self.client.status not in ("running", "connecting"):
            self.client = distributed.Client(
                self._address, timeout=PATIENCE_SECONDS, set_as_default=False, name="dmxlite"
            )
        while self.client.status == "connecting":  # Dask tries again for as long as its timeout.
            time.sleep(POLL_SECONDS)
        if self.client.status != "running":
            raise ConnectionError("the connection was lost")

    def _check_workers(self) -> dict[str, int]:
        """Return each worker's number of threads, having checked the versions on any new ones."""
        try:
            self._connect()
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (threads := self.client.nthreads()) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            is_known = threads.keys() <= set(self._slots)
            versions = None if is_known else self.client.get_versions(packages=["dmxlite"])
        except Exception as error:  # Dask has no class of its own for these.
            raise OperationalError(
                f"cannot reach {self.name}: {without_passwords(str(error))}",
                hint="check the address, such as tcp://host:8786, and that `dask scheduler` runs",
            ) from None
        if not threads:
            hint = f"start one with: dask worker {without_passwords(self._address)}"
            raise OperationalError(f"{self.name} has no workers", hint=hint)
        if versions:
            ours = _software(versions["client"])
            _require_same(self.name, _software(versions["scheduler"]), ours)
            for worker, its in versions["workers"].items():
                _require_same(f"the Dask worker at {worker}", _software(its), ours)
        return dict(threads)


def _interleaved(threads: dict[str, int]) -> list[str]:
    turns = range(max(threads.values()))
    return [worker for turn in turns for worker in threads if turn < threads[worker]]


def _software(versions: dict[str, Any]) -> str:
    """Describe the versions that must match.

    Pickled functions need the same Python, and pickled objects the same classes.
    """
    version, python = versions["packages"]["dmxlite"], versions["packages"]["python"].split(".")
    dmxlite = f"dmxlite {version}" if version else "no dmxlite"
    return f"{dmxlite} on Python {'.'.join(python[:2])}"


def _require_same(who: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise OperationalError(
            f"{who} has {theirs}, and this is {ours}",
            hint="install the same versions on every machine, and restart the cluster",
        )
