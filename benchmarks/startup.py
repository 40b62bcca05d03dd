"""The README's command, as a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.races import Entry, Reading, best_time, job

_ROOT = Path(__file__).resolve().parents[1]
_MOST_SECONDS_AT_FIRST = 9
_SCRIPTS = ["samples/targeted_mailing.dmx", "samples/market_basket.dmx"]


def _run_samples(scripts: list[str], **environment: str) -> None:
    command = [sys.executable, "-m", "dmxlite", "run", *scripts]
    subprocess.run(
        command, cwd=_ROOT, env=os.environ | environment, check=True, capture_output=True
    )


def _first_run(scripts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        _run_samples(scripts, NUMBA_CACHE_DIR=empty, XDG_CACHE_HOME=empty)
        return time.perf_counter() - start


@job("Samples: the README's command, kernels cached")
def _cached() -> Reading:
    return Reading(best_time(Entry(lambda: _run_samples(_SCRIPTS))).seconds, 2, " s")


@job("Samples: first run")
def _first() -> dict[str, Reading]:
    alone = {path.name: [str(path)] for path in sorted(_ROOT.glob("samples/*.dmx"))}
    return {
        name: Reading(_first_run(scripts), _MOST_SECONDS_AT_FIRST, " s")
        for name, scripts in ({"the README's command": _SCRIPTS} | alone).items()
    }
