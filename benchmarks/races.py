"""Declaring a job, and timing dmxlite and its peers on it."""

import ctypes
import gc
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_MOST_RUNS = 20
_SECONDS_EACH = 0.5
_LONG_SECONDS = 3.0
# A peer this many times slower than another is not timed further.
_HOPELESS = 3


class MissingDataError(Exception):
    """The job needs a real data set that is not here."""


@dataclass(frozen=True)
class Entry:
    """`run` is timed, from a DataFrame in to the finished result. `quality` judges that result."""

    run: Callable[[], Any]
    quality: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Race:
    ours: Entry
    peers: Mapping[str, Entry]  # The fastest one counts.
    measure: str = ""  # What `quality` gives, such as "log loss".
    calls: int = 1  # How many operations one run holds; times are shown per operation.
    given: Sequence[Any] = ()  # The input frames, if a peer may come near one read of them.


@dataclass(frozen=True)
class Reading:
    """A figure that has a limit instead of a peer."""

    value: float
    limit: float | None
    unit: str
    is_floor: bool = False  # The limit is the least allowed, not the most.


@dataclass(frozen=True)
class Timing:
    seconds: float
    quality: float | None
    extra_bytes: int  # The peak of resident memory in one run, over what was there before it.


Prepare: TypeAlias = Callable[[], Race | Reading | dict[str, Reading]]


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Prepare
    on_request: bool  # Too long for the default run.


JOBS: dict[str, Job] = {}


def job(name: str, *, on_request: bool = False) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        JOBS[name] = Job(name, prepare, on_request)
        return prepare

    return register


def real_data(name: str) -> Path:
    if not (path := REAL_DATA / name).exists():
        raise MissingDataError(f"needs ../shared/data/{name}")
    return path


def best_time(entry: Entry, calls: int = 1, to_beat: float | None = None) -> Timing:
    """The best of several runs. The first may load kernels, so memory is taken from the second.

    `to_beat` marks a peer, and is the time of the fastest one so far. Peers are imported
    beforehand and load nothing, so one long run of theirs is enough.
    """
    times: list[float] = []
    gc.freeze()  # Or each collection would go through all the libraries' objects.
    while len(times) < 2 or (len(times) < _MOST_RUNS and sum(times[1:]) < _SECONDS_EACH):
        result = None
        gc.collect()
        if len(times) < 2:
            before = _reset_peak()
        start = time.perf_counter()
        result = entry.run()
        times.append(time.perf_counter() - start)
        if len(times) <= 2:
            extra = _memory("VmHWM") - before
        if to_beat is not None:
            is_hopeless = len(times) > 1 and min(times) > _HOPELESS * to_beat * calls
            if is_hopeless or min(times) > _LONG_SECONDS:
                break
    seconds = min(times) / calls
    counts = to_beat is None or seconds < to_beat
    return Timing(seconds, entry.quality(result) if entry.quality and counts else None, extra)


def fastest_peer(race: Race) -> tuple[str, Timing]:
    """Time the peers, and return the fastest with its name."""
    best = "", Timing(math.inf, None, 0)
    for name, entry in race.peers.items():
        if (timing := best_time(entry, race.calls, best[1].seconds)).seconds < best[1].seconds:
            best = name, timing
    return best


def one_read(frames: Sequence[Any]) -> float:
    """The seconds that one pass over the frames' memory takes, on one core."""
    chunks = [chunk for frame in frames for column in pa.table(frame) for chunk in column.chunks]
    buffers = [np.frombuffer(it, np.uint8) for chunk in chunks for it in chunk.buffers() if it]
    return best_time(Entry(lambda: [buffer.max() for buffer in buffers])).seconds


def _reset_peak() -> int:
    """Hand back freed memory, which would hide what the next run takes. Linux only."""
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def _memory(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
