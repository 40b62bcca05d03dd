"""Decorators that make a loop a kernel, which Numba compiles and caches on disk.

Keep a kernel's callees and constants in its own file: the cache watches no other.

The cache is made safe against rival processes, Ctrl-C, upgrades and full disks. Numba has no public
hook for that, so pyproject.toml bounds its version, and a test fails if the private ones change.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pickle import UnpicklingError
from secrets import randbits
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import IndexDataCacheFile
from numba.extending import is_jitted

# A file was cut short, or it names a class of an earlier release.
_UNREADABLE = (EOFError, UnpicklingError, AttributeError, ImportError)
_Function = TypeVar("_Function", bound=Callable[..., Any])
_jit = partial(numba.njit, nogil=True, error_model="numpy")


def kernel(function: _Function) -> _Function:
    """Compile a function on first use, once per dtype, layout and read-only flag.

    No bounds are checked.
    """
    return _compile(function)


def regrouping_kernel(function: _Function) -> _Function:
    """Make a kernel whose sums may be regrouped for vector instructions. NaN keeps its meaning."""
    return _compile(function, fastmath={"contract", "reassoc"})


def lean_kernel(function: _Function) -> _Function:
    """Make a kernel that allocates no array, and so counts no references to those it passes on."""
    return _compile(function, _nrt=False)


def inlined_kernel(function: _Function) -> _Function:
    """Make a lean kernel that is copied into its callers, for work that costs less than a call."""
    return _compile(function, _nrt=False, forceinline=True)


def _compile(function: _Function, **options: object) -> _Function:
    try:
        compiled = _jit(function, cache=True, **options)
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
        return cast(_Function, _jit(function, **options))
    secure_cache(compiled)
    return cast(_Function, compiled)


def secure_cache(compiled: Any) -> None:
    """Make a compiled function read and write its cache through `_SafeFiles`."""
    if is_jitted(compiled):  # Under NUMBA_DISABLE_JIT it is the plain function.
        compiled._cache._cache_file.__class__ = _SafeFiles


class _SafeFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba's cache files, where an unreadable one is a miss and a failed save is ignored."""

    def _data_name(self, _: int) -> Any:
        """Give each file of machine code a random name.

        Numba lists a file before it writes it, so a reused name could hold other code.
        """
        return super()._data_name(randbits(40))

    def _load_index(self) -> Any:
        with suppress(*_UNREADABLE):
            return super()._load_index()
        return {}

    def load(self, key: object) -> Any:
        with suppress(*_UNREADABLE):
            return super().load(key)
        return None

    def save(self, key: object, data: object) -> None:
        with suppress(OSError):
            super().save(key, data)


@cache
def _announce(is_cached: bool) -> None:
    later = "later runs skip this" if is_cached else "set NUMBA_CACHE_DIR to a folder to keep them"
    logging.getLogger("dmxlite").info(f"compiling kernels for this machine; {later}")


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Tells the user, once, that the wait is for kernels to compile."""

    def on_start(self, started: event.Event) -> None:
        compiled = started.data["dispatcher"]
        if compiled.py_func.__module__.startswith("dmxlite."):
            _announce(is_cached=bool(compiled.stats.cache_path))

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
