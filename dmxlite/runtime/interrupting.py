"""Cancelling a library's call while it blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from dmxlite.runtime.monitor import Monitor

_CANCEL_POLL_SECONDS = 0.05


@contextmanager
def interruptible(interrupt: Callable[[], object], monitor: Monitor) -> Iterator[None]:
    """Have another thread call `interrupt` if the statement is cancelled during the block."""
    done = Event()

    def watch() -> None:
        while not done.wait(_CANCEL_POLL_SECONDS):
            if monitor.cancelled.is_set():
                interrupt()

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        monitor.check()
