"""How the terminal calls its connection: directly for scripts, and on threads in the shell."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice
from typing import TypeVar

import dmxlite

_Value = TypeVar("_Value")
_POLL_SECONDS = 0.05  # Windows does not deliver Ctrl-C during a wait.
_POLLS_TO_STOP = 6


class Engine:
    """Opens the connection when it is first needed, and calls it on the caller's own thread."""

    def __init__(self, connect: Callable[[], "dmxlite.Connection"]) -> None:
        self._connect = connect

    @cached_property
    def connection(self) -> "dmxlite.Connection":
        return self._connect()

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction is open. Asking does not open the connection."""
        return "connection" in vars(self) and self.connection.in_transaction

    def prepare(self) -> None:
        """Start to open the connection, if that can be done in the background."""

    def call(
        self, work: Callable[[], _Value], late: Callable[[_Value], None] | None = None
    ) -> _Value:
        """Run `work` and return its value. `late` gets that value if it comes despite Ctrl-C."""
        return work()

    def stream(self, items: Iterator[_Value]) -> Iterator[_Value]:
        """Return the items, each computed as `call` would compute it."""
        return items

    def close(self) -> None:
        self.connection.close()


class BackgroundEngine(Engine):
    """Loads while the user types, and works on other threads.

    Ctrl-C then need not wait for a library call to return, and cannot break off an import or a
    compilation, which would leave it broken for the rest of the session.
    """

    def __init__(self, connect: Callable[[], "dmxlite.Connection"]) -> None:
        super().__init__(connect)
        # More than one, so that a statement need not wait for another that is slow to stop.
        self._threads = ThreadPoolExecutor(8, "dmxlite-shell")
        self._loading: Future[dmxlite.Connection] | None = None

    def prepare(self) -> None:
        self._loading = self._loading or self._threads.submit(self._connect)

    @cached_property
    def connection(self) -> "dmxlite.Connection":
        self.prepare()
        assert self._loading is not None
        return self._loading.result()

    def call(
        self, work: Callable[[], _Value], late: Callable[[_Value], None] | None = None
    ) -> _Value:
        connection = self.connection  # First, so that no two threads import the engine at once.
        future = self._threads.submit(work)
        try:
            while not wait([future], _POLL_SECONDS).done:
                pass
        except KeyboardInterrupt:
            if late:
                future.add_done_callback(lambda done: done.exception() or late(done.result()))
            _stop(future, connection)
            raise
        return future.result()

    def stream(self, items: Iterator[_Value]) -> Iterator[_Value]:
        # Two at a time, so that a result of one batch changes threads only once.
        while len(taken := self.call(lambda: list(islice(items, 2)))) == 2:
            yield from taken
        yield from taken

    def close(self) -> None:
        connection = self.connection
        self._threads.shutdown()  # Work that was interrupted may have files to clear away.
        connection.close()


def _stop(future: Future[_Value], connection: "dmxlite.Connection") -> None:
    for _ in range(_POLLS_TO_STOP):
        connection.interrupt()  # Again and again: the statement may not have begun.
        if wait([future], _POLL_SECONDS).done:
            return
