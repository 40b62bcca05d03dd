"""Decorators that make a loop a kernel, which Numba compiles and caches on disk.

Keep a kernel's callees and constants in its own file: the cache watches no other.

The cache is made safe against rival processes, Ctrl-C, upgrades and full disks. Numba has no public
hook for that, so pyproject.toml bounds its version, and a test fails if the private ones change.
"""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from pickle import UnpicklingError
from secrets import randbits
from typing import Any, TypeVar, cast

import numba
import numpy.random  # noqa: F401  Numba enters it by a submodule, which can deadlock other threads.
from numba.core.caching import IndexDataCacheFile
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import is_jitted

from dmxlite.runtime.callees import callee_twin
from dmxlite.runtime.preparing import share_package

# A file was cut short, it names a class of an earlier release, or Windows is replacing it.
_UNREADABLE = (EOFError, UnpicklingError, AttributeError, ImportError, PermissionError)
_MOST_SECONDS_WAITED = 60.0  # For another process that is compiling the same kernel.
_Function = TypeVar("_Function", bound=Callable[..., Any])
_jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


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


def load_compiler() -> None:
    """Import the parts of Numba that it leaves until the first kernel is called."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()


def _compile(function: _Function, **options: object) -> _Function:
    try:
        compiled = _jit(function, cache=True, **options)
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
        compiled = _jit(function, **options)
    if is_jitted(compiled):  # Under NUMBA_DISABLE_JIT it is the plain function.
        compiled.__class__ = _Kernel
        if compiled.stats.cache_path:
            compiled._cache._cache_file.__class__ = _SafeFiles
    return cast(_Function, compiled)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it. Processes take turns to compile it, and share the result."""

    @cached_property
    def twin(self) -> Any:
        return callee_twin(self)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel sees of this one."""
        return self.twin._numba_type_

    def compile(self, types: Any) -> Any:
        """Load this signature from the cache, or else compile it."""
        if self._is_saved(types):
            return super().compile(types)
        _announce(is_cached=bool(self.stats.cache_path))
        with ExitStack() as stack:
            if self.stats.cache_path:
                share_package(self.py_func.__module__.rpartition(".")[0])
                with suppress(OSError):  # Without the lock, work is only done twice.
                    stack.enter_context(self._claim(_MOST_SECONDS_WAITED))
            return self._compile_quickly(types)

    def compile_if_unclaimed(self, types: Any) -> None:
        """Compile into the cache, unless it is there or another process has this kernel."""
        if self.stats.cache_path and not self._is_saved(types):
            with suppress(OSError), self._claim(0):
                self._compile_quickly(types)

    def _compile_quickly(self, types: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # Scanning the compiler's objects would add a fifth.
        try:
            return super().compile(types)
        finally:
            if was_collecting:
                gc.enable()

    def _is_saved(self, types: Any) -> bool:
        if not self.stats.cache_path:
            return False
        key = self._cache._index_key(types, self.targetctx.codegen())
        return key in self._cache._cache_file._load_index()

    def _claim(self, seconds: float) -> Any:
        """Take the lock on this kernel's cache, or raise TimeoutError, which is an OSError."""
        from filelock import FileLock

        path = Path(self.stats.cache_path, f"{self._cache._impl.filename_base}.lock")
        return FileLock(path).acquire(seconds, poll_interval=0.01)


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
