"""Sending chunks to a cluster's workers, and running passes over them there.

Dask cannot recompute data that a client sent. So each parcel of chunks is placed on one worker and
its tasks are pinned there. If that worker is lost, the parcel is made again and sent to another.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import islice
from threading import Event, Lock, Semaphore
from typing import Any, NamedTuple, TypeVar

from dmxlite.errors import OperationalError
from dmxlite.runtime.dask.cluster import POLL_SECONDS, SECONDS_BETWEEN_WORKER_CHECKS, Cluster
from dmxlite.runtime.dask.parcels import Outgoing, Packed, WorkerReply, perform
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count

_Result = TypeVar("_Result")
_ATTEMPTS = 4
_PARCELS_PER_THREAD = 4


class _Placement(NamedTuple):
    """A parcel, and the worker that holds it."""

    worker: str
    parcel: Any  # Dask's handle. The worker keeps the parcel until this is dropped or released.


@dataclass
class _Part:
    """The items of one parcel."""

    items: Sequence[Any]
    placement: _Placement | None = None
    placing: Lock = field(default_factory=Lock)  # Several passes may be under way at once.

    def evict(self) -> None:
        placement, self.placement = self.placement, None
        if placement:
            placement.parcel.release()


@dataclass(frozen=True)
class RemoteChunks:
    """Chunks that are grouped into parcels, each sent to a worker when a pass first needs it."""

    cluster: Cluster
    parts: list[_Part]
    load: Callable[[Any], Any]
    sending: Semaphore  # Bounds the parcels that are in this machine's memory at once.

    @staticmethod
    def of(
        cluster: Cluster, items: Sequence[Any], load: Callable[[Any], Any], most_together: int
    ) -> "RemoteChunks":
        thread_total = len(cluster.slots(afresh=True))
        size = max(1, min(most_together, len(items) // (_PARCELS_PER_THREAD * thread_total)))
        parts = [_Part(items[start : start + size]) for start in range(0, len(items), size)]
        return RemoteChunks(cluster, parts, load, Semaphore(thread_count()))

    def map(self, work: Callable[[Any], _Result], monitor: Monitor) -> Iterator[_Result]:
        """Yield the result of `work` on each chunk, in order.

        Each task under way has a thread here, which sends, waits and fetches.
        """
        most_pending, stopped = 2 * len(self.cluster.slots()), Event()
        one_pass = _Pass(self, Packed.of(work), replace(monitor, cancelled=stopped))
        threads = ThreadPoolExecutor(most_pending, "dmxlite-cluster")
        started = (threads.submit(one_pass.reply_for, part) for part in self.parts)
        try:
            pending = deque(islice(started, most_pending))
            while pending:
                reply = _awaited(pending.popleft(), monitor)
                pending.extend(islice(started, 1))
                monitor.add_notices(reply.notices)
                yield from reply.results
                if reply.error:
                    raise reply.error
        except BaseException:
            stopped.set()
            for part in self.parts:
                part.evict()  # The error's traceback could keep them for a long time.
            raise
        finally:
            one_pass.end()
            threads.shutdown(wait=False, cancel_futures=True)


def _awaited(future: Future[WorkerReply], monitor: Monitor) -> WorkerReply:
    while not wait([future], POLL_SECONDS).done:
        monitor.check()
    return future.result()


class _LostError(Exception):
    """The cluster failed to run a task, which might succeed elsewhere."""


class _Pass:
    """One function's run over all the parcels."""

    def __init__(self, chunks: RemoteChunks, work: Packed, monitor: Monitor) -> None:
        self._chunks, self._cluster, self._work = chunks, chunks.cluster, work
        self._monitor = monitor
        self._copies: dict[str, Any] = {}  # Of the work, by worker.
        self._copying: dict[str, Lock] = {}

    def reply_for(self, part: _Part) -> WorkerReply:
        """Run the work on one parcel, and try again elsewhere if its worker is lost."""
        for attempt in range(_ATTEMPTS):
            try:
                with self._cluster.in_use():
                    with part.placing:
                        placement = part.placement
                        worker = placement.worker if placement else self._cluster.next_worker()
                        placement = placement or self._place(part, worker)
                    return self._run(placement)
            except _LostError as lost:
                reason = str(lost)
                with part.placing:
                    if (
                        part.placement is placement
                    ):  # Another pass may have found it a new one already.
                        part.evict()
                self._copies.pop(worker, None)
            # The scheduler may not have noticed yet.
            self._monitor.cancelled.wait(attempt * SECONDS_BETWEEN_WORKER_CHECKS)
            self._monitor.check()
            self._cluster.slots(afresh=True)
        raise OperationalError(
            f"a task failed {_ATTEMPTS} times on the workers of {self._cluster.name}: {reason}",
            hint="see the workers' logs; they may be short of memory",
        )

    def end(self) -> None:
        """Let the workers drop their copies of the work."""
        for copy in list(self._copies.values()):
            copy.release()

    def _place(self, part: _Part, worker: str) -> _Placement:
        with self._chunks.sending:
            self._monitor.check()
            packed = Packed.of([*map(self._chunks.load, part.items)])
            part.placement = placement = _Placement(worker, self._send(Outgoing(packed), worker))
        return placement

    def _run(self, placement: _Placement) -> WorkerReply:
        worker = placement.worker
        with self._copying.setdefault(worker, Lock()):
            work = self._copies.get(worker) or self._send(self._work, worker)
            self._copies[worker] = work
        client = self._cluster.client
        task = _call_dask(
            client.submit, perform, work, placement.parcel, workers=[worker], pure=False
        )
        try:
            answer = _call_dask(_fetching, task)
            while not wait([answer], POLL_SECONDS).done:
                self._monitor.check()
                self._require_present(worker)
            reply: WorkerReply = _call_dask(answer.result).open(self._monitor)
            return reply
        finally:
            task.release()

    def _send(self, value: Outgoing | Packed, worker: str) -> Any:
        self._require_present(worker)
        sent = _call_dask(self._cluster.client.scatter, value, workers=[worker], hash=False)
        if self._monitor.cancelled.is_set():
            sent.release()
            self._monitor.check()
        return sent

    def _require_present(self, worker: str) -> None:
        """Fail if the worker has left, because what is pinned to it would wait for ever."""
        if worker not in self._cluster.slots():
            raise _LostError(f"{worker} left")


def _fetching(task: Any) -> Future[Packed]:
    """Return a future for a task's result.

    It is awaited on the client's own loop, because Dask runs no callback once Python has begun to
    exit.
    """

    async def fetch() -> Any:
        return await task

    return asyncio.run_coroutine_threadsafe(fetch(), task.client.loop.asyncio_loop)


def _call_dask(call: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """Make a call, and take any error for a lost worker, which can show as one of many."""
    try:
        return call(*arguments, **options)
    except Exception as error:
        raise _LostError(str(error) or type(error).__name__) from None
