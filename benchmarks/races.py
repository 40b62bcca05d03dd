"""Declaring a job, and timing dmxlite and its peers on it."""

import gc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_MOST_RUNS = 9
_SECONDS_EACH = 4.0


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


@dataclass(frozen=True)
class Reading:
    """A figure that has a limit instead of a peer."""

    value: float
    limit: float
    unit: str


@dataclass(frozen=True)
class Timing:
    seconds: float
    quality: float | None


Prepare: TypeAlias = Callable[[], Race | Reading]


@dataclass(frozen=True)
class Job:
    name: str
    least_ratio: float | None
    prepare: Prepare


JOBS: dict[str, Job] = {}


def job(name: str, least_ratio: float | None = None) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        JOBS[name] = Job(name, least_ratio, prepare)
        return prepare

    return register


def real_data(name: str) -> Path:
    if not (path := REAL_DATA / name).exists():
        raise MissingDataError(f"needs ../shared/data/{name}")
    return path


def best_time(entry: Entry, calls: int = 1) -> Timing:
    """The best of at least two runs, so that neither side pays for its imports or compiling."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _MOST_RUNS and sum(times[1:]) < _SECONDS_EACH):
        result = None
        gc.collect()
        start = time.perf_counter()
        result = entry.run()
        times.append(time.perf_counter() - start)
    return Timing(min(times) / calls, entry.quality(result) if entry.quality else None)
