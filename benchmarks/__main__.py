"""Run the jobs whose names hold any of the given words, and print Markdown tables."""

import compileall
import json
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dmxlite
from benchmarks.page import PAGE, line_of, parts_of, refilled
from benchmarks.races import JOBS
from benchmarks.table import Row, find_jobs, rows_of

_IMPORTED_ONCE = """
    dmxlite.api.connection numba.np.arrayobj pandas polars glum lightgbm xgboost sklearn.cluster
    sklearn.ensemble sklearn.linear_model sklearn.mixture sklearn.naive_bayes
    sklearn.neural_network statsforecast.models stepmix.stepmix
""".split()


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="by default, all jobs but the longest")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FILE",
        help="keep the results here, and run only the jobs that it lacks or that words name",
    )
    parser.add_argument("--write", action="store_true", help=f"refill the tables of {PAGE.name}")
    given = parser.parse_args()
    compileall.compile_dir(Path(dmxlite.__file__).parent, quiet=1)
    find_jobs()
    results = _kept(given.keep)
    usual = [name for name, job in JOBS.items() if not job.on_request]
    named = [name for name in JOBS if any(word.lower() in name.lower() for word in given.words)]
    for name in named if given.words else [name for name in usual if name not in results]:
        results[name] = _run(name)
        if given.keep:
            given.keep.write_text(json.dumps(results), "utf-8")
    parts = parts_of([row for name in JOBS for row in results.get(name, ())])
    print("\n".join(filter(None, reversed(parts.values()))))
    if given.write:
        if lacking := [name for name in usual if name not in results]:
            sys.exit(f"{PAGE.name} is left as it was: {len(lacking)} jobs have no result")
        PAGE.write_text(refilled(PAGE.read_text("utf-8"), parts), "utf-8")


def _kept(file: Path | None) -> dict[str, list[Row]]:
    kept = json.loads(file.read_text("utf-8")) if file and file.exists() else {}
    return {name: [Row(*row) for row in rows] for name, rows in kept.items()}


def _run(name: str) -> list[Row]:
    """Run a job in a process of its own, so that it inherits no other's threads or memory."""
    context, start = get_context("forkserver"), time.perf_counter()
    ours = [module for module in sys.modules if module.startswith("benchmarks.")]
    context.set_forkserver_preload(_IMPORTED_ONCE + ours)
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        rows = pool.submit(rows_of, name).result()
    lines = "".join(line_of(row.cells) for row in rows).rstrip()
    print(f"{lines} ({time.perf_counter() - start:.0f} s)", file=sys.stderr, flush=True)
    return rows


if __name__ == "__main__":
    main()
