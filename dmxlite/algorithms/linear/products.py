"""Sums of products, with BLAS kept to the thread that calls it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from dmxlite.cases.arrays import Floats

# BLAS works on tiles this wide, and is a third quicker if none is partial.
_TILE = 4


def centred_gram(values: Floats, centres: Floats, has_gaps: bool) -> Floats:
    """`formulas.gram_matrix` of `values` less their centres, in a single product."""
    size = len(values) + 1
    rows = np.empty((size + -size % _TILE, values.shape[1]))
    rows[0], rows[size:] = 1, 0
    np.subtract(values, centres[:, None], out=rows[1:size])
    if has_gaps:
        np.copyto(rows, 0, where=np.isnan(rows))
    # Not `@`, which holds the interpreter's lock when its result is small.
    return np.asarray(np.dot(rows, rows.T)[:size, :size])


class _BlasLimit:
    """BLAS's threads spin as they wait, and so starve the pool's.

    The setting is the whole process's, so of overlapping users the last one restores it.
    """

    def __init__(self) -> None:
        self._libraries = ThreadpoolController()
        self._lock, self._users, self._restore = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


one_blas_thread = _BlasLimit()
