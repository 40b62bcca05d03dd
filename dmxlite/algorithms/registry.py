"""The algorithms that USING can name."""

from typing import Any

from dmxlite.algorithms.algorithm import Algorithm

ALGORITHMS: tuple[Algorithm[Any], ...] = ()


def find_algorithm(name: str) -> Algorithm[Any] | None:
    for algorithm in ALGORITHMS:
        if name.lower() in (known.lower() for known in (algorithm.name, *algorithm.other_names)):
            return algorithm
    return None
