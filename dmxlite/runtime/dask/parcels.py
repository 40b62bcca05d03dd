"""What travels between dmxlite and Dask's workers, and what a worker does with it."""

import io
import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from threading import Event
from typing import Any, NamedTuple

import cloudpickle
import pyarrow as pa
from distributed import get_worker

from dmxlite.runtime.monitor import Monitor, Notice
from dmxlite.runtime.threads import as_pool_thread

_CACHED_FUNCTION = type(cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def persistent_id(self, value: object) -> str | None:
        """Send a monitor as its subject alone, which the task's own monitor then takes."""
        return value.subject if isinstance(value, Monitor) else None

    def reducer_override(self, value: Any) -> Any:
        """Send a cached function with an empty cache.

        Pickle finds one only by name, and the caches in models have none.
        """
        if isinstance(value, _CACHED_FUNCTION):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, monitor: Monitor) -> None:
        super().__init__(stream)
        self._monitor = monitor

    def persistent_load(self, subject: str) -> Monitor:
        return replace(self._monitor, subject=subject)


@dataclass(frozen=True)
class Packed:
    """A pickled value, compressed because codes and a small node's histogram are mostly zeros."""

    data: bytes
    size: int  # Before compression.

    @staticmethod
    def of(value: object) -> "Packed":
        stream = io.BytesIO()
        _Pickler(stream, protocol=5).dump(value)
        return Packed(pa.compress(stream.getbuffer(), "zstd", asbytes=True), stream.tell())

    def open(self, monitor: Monitor) -> Any:
        """Unpickle the value. Any monitor in it reports to this one."""
        stream = io.BytesIO(pa.decompress(self.data, self.size, "zstd", asbytes=True))
        return _Unpickler(stream, monitor).load()

    def __sizeof__(self) -> int:
        """Tell Dask the size by which it decides what to spill to disk."""
        return len(self.data)


@dataclass(frozen=True)
class Outgoing:
    """Packed chunks, which become a `Parcel` as they reach a worker."""

    packed: Packed

    def __reduce__(self) -> tuple[Callable[[Packed], "Parcel"], tuple[Packed]]:
        return _arrived, (self.packed,)


@dataclass(frozen=True)
class Parcel:
    """Some chunks that a worker holds, and that one task works through."""

    chunks: list[Any]
    size: int

    def __sizeof__(self) -> int:
        return self.size


def _arrived(packed: Packed) -> Parcel:
    return Parcel(packed.open(Monitor()), packed.size)


class WorkerReply(NamedTuple):
    """What a task sends back.

    The work's error is a value here, so any error that Dask raises is the cluster's own.
    """

    results: list[Any]  # Up to the chunk that failed.
    notices: Counter[Notice]
    error: Exception | None


def perform(work: Packed, parcel: Parcel) -> Packed:
    """Run the work on each chunk of a parcel, and pack the reply. This is a worker's task."""
    monitor, results, failure = Monitor(cancelled=_TaskCancelled()), [], None
    try:
        with as_pool_thread():  # The worker's other threads have tasks of their own.
            function = work.open(monitor)
            for chunk in parcel.chunks:
                monitor.check()
                results.append(function(chunk))
    except Exception as error:
        failure = error
    return Packed.of(WorkerReply(results, monitor.counts, failure))


class _TaskCancelled(Event):
    """An event that is set once nobody waits for the running task.

    Dask marks such a task but cannot stop it. It has no public way for a task to ask, so this reads
    the worker's own state, and pyproject.toml bounds Dask's version.
    """

    def __init__(self) -> None:
        super().__init__()
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return bool(self._task.state == "cancelled")
