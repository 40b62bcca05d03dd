"""Importing the heavy libraries before the first request."""

from importlib import import_module

# Each has modules that import one another.
_LIBRARIES = """
    numpy.random pandas duckdb pyarrow.csv pyarrow.dataset pyarrow.parquet scipy.linalg scipy.sparse
    scipy.special scipy.stats sklearn.ensemble sqlglot
""".split()


def load_libraries() -> None:
    """Import on one thread what statements would otherwise import when they first need it.

    Python can fail, or hang for good, when two threads enter such a library by different modules.
    """
    from dmxlite.runtime.kernels import load_compiler

    for name in _LIBRARIES:
        import_module(name)
    load_compiler()
