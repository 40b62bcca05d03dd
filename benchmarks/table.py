"""Running a job, and judging its results against the targets."""

import importlib
import pkgutil
from typing import NamedTuple

import benchmarks
from benchmarks.races import (
    JOBS,
    MissingDataError,
    Race,
    Reading,
    best_time,
    fastest_peer,
    one_read,
)

# A race is judged by its ratio if the peer takes so long, and so many times one read of the input.
LEAST_JUDGED_SECONDS, LEAST_JUDGED_READS = 0.005, 1.5
# In any other race, we must be within either of these of the peer.
SLACK_SECONDS, SLACK_FACTOR = 0.002, 1.25


class Row(NamedTuple):
    """One line of the results."""

    cells: list[str]
    missed: bool = False
    ratio: float | None = None  # Races have one.
    is_judged: bool = False  # By its ratio, and not by its distance from the peer.
    is_worse: bool = False  # In quality.


def find_jobs() -> None:
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name != "__main__":
            importlib.import_module(f"benchmarks.{module.name}")


def rows_of(name: str) -> list[Row]:
    find_jobs()
    try:
        prepared = JOBS[name].prepare()
    except MissingDataError as missing:
        return [Row([name, f"skipped: {missing}", ""])]
    if isinstance(prepared, Race):
        return [_raced(name, prepared)]
    if isinstance(prepared, Reading):
        return [_reading_row(name, prepared)]
    return [_reading_row(f"{name}, {part}", reading) for part, reading in prepared.items()]


def verdict(ours: float, peer: float, read: float) -> tuple[bool, str]:
    """Say whether a race with these seconds is judged by its ratio, and how it misses, if so."""
    if peer >= LEAST_JUDGED_SECONDS and peer > LEAST_JUDGED_READS * read:
        return True, "under 1x" if ours > peer else ""
    is_close = ours <= max(peer + SLACK_SECONDS, peer * SLACK_FACTOR)
    return False, "" if is_close else f"{_duration(ours - peer)} behind"


def _reading_row(name: str, reading: Reading) -> Row:
    cells = [name, f"{reading.value:.2f}{reading.unit}"]
    if reading.limit is None:
        return Row([*cells, ""])
    missed = reading.value < reading.limit if reading.is_floor else reading.value > reading.limit
    limit = f"at {'least' if reading.is_floor else 'most'} {reading.limit:g}{reading.unit}"
    return Row([*cells, f"{limit}{' **missed**' if missed else ''}"], bool(missed))


def _raced(name: str, race: Race) -> Row:
    ours, (peer_name, peer) = best_time(race.ours, race.calls), fastest_peer(race)
    is_judged, miss = verdict(ours.seconds, peer.seconds, one_read(race.given) / race.calls)
    ratio, quality, is_worse = peer.seconds / ours.seconds, "", False
    if race.measure:
        own, other = ours.quality, peer.quality
        assert own is not None and other is not None
        is_worse = bool(own > other + abs(other) / 100)  # Within a hundredth counts as equal.
        quality = f"{race.measure} {own:.5g}, {other:.5g}{' **worse**' * is_worse}"
    shown = f"{ratio:.2f}x" if is_judged else f"({ratio:.2f}x)"
    cells = [
        name,
        _duration(ours.seconds),
        f"{peer_name}: {_duration(peer.seconds)}",
        f"{shown} **{miss}**" if miss else shown,
        quality,
        f"{ours.extra_bytes / 1e6:.0f}, {peer.extra_bytes / 1e6:.0f}",
    ]
    return Row(cells, bool(miss), ratio, is_judged, is_worse)


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
