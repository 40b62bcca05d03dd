"""A job's row of the results table."""

import importlib
import pkgutil

import benchmarks
from benchmarks.races import JOBS, MissingDataError, Reading, best_time

HEADER = ["Job", "dmxlite", "Fastest peer", "Ratio", "Target", "Quality: ours, peer's"]


def find_jobs() -> None:
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name != "__main__":
            importlib.import_module(f"benchmarks.{module.name}")


def cells_of(name: str) -> list[str]:
    find_jobs()
    job = JOBS[name]
    try:
        race = job.prepare()
    except MissingDataError as missing:
        return [name, f"skipped: {missing}", "", "", "", ""]
    if isinstance(race, Reading):
        verdict = f"at most {race.limit:g}{race.unit}{_missed(race.value > race.limit)}"
        return [name, f"{race.value:.2f}{race.unit}", "", "", verdict, ""]
    ours = best_time(race.ours, race.calls)
    peers = {peer: best_time(entry, race.calls) for peer, entry in race.peers.items()}
    peer_name, peer = min(peers.items(), key=lambda each: each[1].seconds)
    ratio, least = peer.seconds / ours.seconds, job.least_ratio
    return [
        name,
        _duration(ours.seconds),
        f"{peer_name}: {_duration(peer.seconds)}",
        f"{ratio:.1f}x",
        f"{least:g}x{_missed(ratio < least)}" if least else "",
        f"{race.measure} {ours.quality:.6g}, {peer.quality:.6g}" if race.measure else "",
    ]


def _missed(missed: bool) -> str:
    return " **missed**" if missed else ""


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
