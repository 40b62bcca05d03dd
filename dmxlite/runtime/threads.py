"""Running work on other threads: on the one shared pool, or on a thread that can be left behind.

The pool gives results in the order asked for, so sums never depend on timing. A thread of its own
keeps a library call that cannot be interrupted off the thread that sees Ctrl-C.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from dmxlite.runtime.monitor import Monitor

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WORKER_PREFIX = "dmxlite-worker"
_SECONDS_BETWEEN_CHECKS = 0.05


def thread_count() -> int:
    """Return `DMXLITE_THREADS`, or else the number of cores that this process may use."""
    if (chosen := os.environ.get("DMXLITE_THREADS", "")).isdecimal():
        return max(1, int(chosen))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_threads() -> int:
    """Return how many threads the caller may keep busy: only its own, if it is in the pool."""
    return 1 if threading.current_thread().name.startswith(_WORKER_PREFIX) else thread_count()


@contextmanager
def as_pool_thread() -> Iterator[None]:
    """Count this thread as one of the pool's, so that it does all its work itself."""
    thread = threading.current_thread()
    name, thread.name = thread.name, f"{_WORKER_PREFIX}-{thread.name}"
    try:
        yield
    finally:
        thread.name = name


def ordered_map(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Apply `work` to each item on the pool, in order, reading only a few items ahead.

    One item, or a call from inside the pool, runs in place: that is quicker and cannot deadlock.
    """
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or (threads := free_threads()) == 1:
        yield from map(work, chain(first, remaining))
        return
    pending: deque[Future[_Result]] = deque()
    try:
        for item in chain(first, remaining):
            pending.append(_pool(threads, os.getpid()).submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER_PREFIX)


def run_detached(
    work: Callable[[Monitor], _Result], monitor: Monitor, daemon: bool = True
) -> _Result:
    """Wait for `work` on a thread of its own. If the wait is cut short, its result is dropped.

    The monitor that `work` gets is then cancelled, so it stops at its next report.
    """
    own = replace(monitor, cancelled=threading.Event())
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(own))
        except BaseException as error:
            outcome.set_exception(error)

    # By its name it counts as in the pool if its caller is, and so never waits on the pool.
    name = f"{threading.current_thread().name}-detached"
    try:
        threading.Thread(target=run, name=name, daemon=daemon).start()
        while not wait([outcome], _SECONDS_BETWEEN_CHECKS).done:
            monitor.check()
        return outcome.result()
    finally:
        own.cancelled.set()


def run_cancellable(work: Callable[[Monitor], _Result], monitor: Monitor) -> _Result:
    """Run `work` so that it can be cancelled even while it compiles a kernel."""
    if threading.current_thread() is threading.main_thread():
        return work(monitor)  # Ctrl-C reaches the compiler itself.
    # Not a daemon: Python crashes if it exits while the compiler is running.
    return run_detached(work, monitor, daemon=False)
