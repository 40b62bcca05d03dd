"""The algorithms that USING can name: the built-in ones, and those that users add.

A built-in algorithm needs no entry here. It is found by its folder's `declaration.py`.
"""

import logging
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from dmxlite import algorithms
from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.estimators.declaration import REGISTERED, entry_points, find_registration
from dmxlite.errors import OperationalError

DECLARATIONS = [
    import_module(f"{algorithms.__name__}.{file.parent.name}.declaration")
    for folder in algorithms.__path__
    for file in sorted(Path(folder).glob("*/declaration.py"))
]
_DECLARED = {
    each for module in DECLARATIONS for each in vars(module).values() if isinstance(each, Algorithm)
}
# Those of SSAS come first.
ALGORITHMS: tuple[Algorithm[Any], ...] = tuple(
    sorted(_DECLARED, key=lambda each: (not each.name.startswith("Microsoft_"), each.name))
)


def find_built_in(name: str) -> Algorithm[Any] | None:
    """Return the built-in algorithm that has this name, in any letter case, or None."""
    for algorithm in ALGORITHMS:
        if name.lower() in (known.lower() for known in (algorithm.name, *algorithm.other_names)):
            return algorithm
    return None


def find_algorithm(name: str) -> Algorithm[Any] | None:
    """Return the algorithm that has this name, or None. One that a package offers is imported."""
    if built_in := find_built_in(name):
        return built_in
    registration = find_registration(name)
    return registration.algorithm if registration else None


def algorithm_names() -> list[str]:
    """List every algorithm's name, the built-in ones first, without importing any package."""
    added = {key: known.name for key, known in entry_points().items()}
    added |= {key: known.algorithm.name for key, known in REGISTERED.copy().items()}
    others = (name for _, name in sorted(added.items()) if not find_built_in(name))
    return [*(known.name for known in ALGORITHMS), *others]


def all_algorithms() -> Iterator[Algorithm[Any]]:
    """Yield every algorithm. A package that fails to load is logged, and hides no other."""
    for name in algorithm_names():
        try:
            yield from filter(None, [find_algorithm(name)])
        except OperationalError as error:
            logging.getLogger("dmxlite").warning(error.message)
