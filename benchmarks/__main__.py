"""Run the jobs whose names hold any of the given words, and print a Markdown table."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.races import JOBS
from benchmarks.table import HEADER, cells_of, find_jobs


def main(words: list[str]) -> None:
    find_jobs()
    names = [
        name for name in JOBS if not words or any(word.lower() in name.lower() for word in words)
    ]
    for cells in HEADER, ["---"] * len(HEADER):
        print(f"| {' | '.join(cells)} |")
    for name in names:
        # A process each, so that no job inherits another's threads or memory.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            print(f"| {' | '.join(pool.submit(cells_of, name).result())} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
