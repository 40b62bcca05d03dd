"""Keeping BLAS to the thread that calls it, within `with one_blas_thread():`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import ThreadpoolController


class _BlasLimit:
    """Limits BLAS to one thread, because its own spin as they wait, and so starve the pool's.

    The setting is the whole process's, so of overlapping users the last one restores it.
    """

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock, self._users, self._restore = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                for library in self._libraries:
                    self._restore.callback(library.set_num_threads, library.num_threads)
                    library.set_num_threads(1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


one_blas_thread = _BlasLimit()
