"""The budget for the memory that requests take while they arrive, work and are answered.

Arrow, DuckDB, NumPy and SQLite each allocate in their own way, and none says for whom. So
`MemoryWatch` measures how far the whole process has grown since it last had no long request.

That cannot stop a single call of Arrow or DuckDB, which may ask for gigabytes. So the system's own
limit on the process is kept a little above the budget. Such a call then fails, as does its
statement.
"""

import asyncio
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import TypeAlias

import psutil
import pyarrow as pa

from dmxlite.runtime.spill import spilled_bytes

# Has the system refuse allocations once the process has grown by well over the bytes given.
SetSystemLimit: TypeAlias = Callable[[int], None]
# Address space that is taken but hardly used: threads' stacks, and a buffer for each in BLAS.
_SLACK_BYTES = (256 + 64 * (os.cpu_count() or 1)) << 20
_SECONDS_BETWEEN_CHECKS = 0.04
_SECONDS_BETWEEN_IDLE_CHECKS = 0.5
# A server that is never idle also grows for good, as it reads the catalog's models. So the
# baseline rises meanwhile, by one budget in this time.
_SECONDS_TO_RAISE_BASELINE = 300
_LARGE_SHARE = 1 / 8  # Of the budget.
_SECONDS_TO_TIDY = (0, 0.3, 1, 3)  # After a large request, whose threads may each finish a step.


def configure_process_memory() -> SetSystemLimit | None:
    """Make freed memory go back to the system, and return the system's limit if it has one.

    Both affect the whole process, so only `dmxlite serve` calls it.
    """
    # What their own allocators keep for later would be added to the budget of each next request.
    pa.set_memory_pool(pa.system_memory_pool())
    os.environ.setdefault("DUCKDB_JE_MALLOC_CONF", "retain:false,dirty_decay_ms:0")
    return _system_limiter(psutil.Process())


if sys.platform == "linux":

    def _system_limiter(process: psutil.Process) -> SetSystemLimit | None:
        given, hard = process.rlimit(psutil.RLIMIT_DATA)
        most = sys.maxsize if given == psutil.RLIM_INFINITY else given

        def allow(spare_bytes: int) -> None:
            limit = process.memory_info().data + spare_bytes + _SLACK_BYTES
            process.rlimit(psutil.RLIMIT_DATA, (min(limit, most), hard))

        return allow

elif sys.platform == "win32":
    import ctypes
    import struct

    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only LimitFlags and ProcessMemoryLimit left open.
    _JOB_LIMITS = struct.Struct("16xI92xQ24x")
    _EXTENDED_LIMITS, _LIMIT_PROCESS_MEMORY = 9, 0x100

    def _system_limiter(process: psutil.Process) -> SetSystemLimit | None:
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        if not kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess())):
            return None

        def allow(spare_bytes: int) -> None:
            limit = process.memory_info().vms + spare_bytes + _SLACK_BYTES
            limits = _JOB_LIMITS.pack(_LIMIT_PROCESS_MEMORY, min(limit, sys.maxsize))
            kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))

        return allow

else:

    def _system_limiter(process: psutil.Process) -> SetSystemLimit | None:
        return None


@dataclass(slots=True, eq=False)
class Claim:
    """One request that is under watch. `stop` makes it let go of what it holds."""

    stop: Callable[[], None]
    used_at_start: int


class MemoryWatch:
    """Stops the requests during which the process outgrew the budget. It runs on the event loop."""

    def __init__(
        self,
        most_bytes: int,
        budgeted_elsewhere: Callable[[], int],
        set_system_limit: SetSystemLimit | None,
    ) -> None:
        self._most_bytes = most_bytes
        self._budgeted_elsewhere = budgeted_elsewhere
        self._set_system_limit = set_system_limit
        self._process = psutil.Process()
        self._claims: set[Claim] = set()
        self._long_claims: set[Claim] = set()  # Those that the last check saw too.
        self._tidyings: list[asyncio.TimerHandle] = []
        self._used = self._baseline = self._measured()
        self._last_check = 0.0

    def claim(self, stop: Callable[[], None]) -> Claim:
        """Start watching a request. `stop` is called if it must give up its memory."""
        if not self._last_check:
            self._keep_checking()
        self.check()
        self._claims.add(claim := Claim(stop, self._used))
        return claim

    def release(self, claim: Claim) -> None:
        """Stop watching a request. If it was large, plan to give its memory back to the system."""
        self._claims.discard(claim)
        self._long_claims.discard(claim)
        if self._used - claim.used_at_start > self._most_bytes * _LARGE_SHARE:
            for pending in self._tidyings:
                pending.cancel()
            later = asyncio.get_running_loop().call_later
            self._tidyings = [later(delay, self._tidy) for delay in _SECONDS_TO_TIDY]

    def check(self) -> None:
        """Stop requests if the process is over budget, or else move the system's limit to suit.

        It can be called often, because it measures only now and then.
        """
        if (seconds := monotonic() - self._last_check) < _SECONDS_BETWEEN_CHECKS:
            return
        self._last_check += seconds
        self._used = self._measured()
        if self._long_claims or self._tidyings:
            rise = int(self._most_bytes * seconds / _SECONDS_TO_RAISE_BASELINE)
            self._baseline = min(self._baseline + rise, self._used)
        else:
            self._baseline = self._used
        self._long_claims = set(self._claims)
        spare_bytes = self._most_bytes - (self._used - self._baseline)
        if spare_bytes < 0:
            self._stop_growing_requests()
        elif self._set_system_limit:
            self._set_system_limit(spare_bytes)

    def _keep_checking(self) -> None:
        """Check on a timer too, or a server left at the system's limit could take no request."""
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_IDLE_CHECKS, self._keep_checking)
        self.check()

    def _stop_growing_requests(self) -> None:
        """Stop the requests that saw much of the growth, and spare those that saw little."""
        growths = {claim: self._used - claim.used_at_start for claim in self._claims}
        enough = max([self._most_bytes * _LARGE_SHARE, *growths.values()]) / 2
        for claim, growth in growths.items():
            if growth >= enough:
                claim.stop()

    def _tidy(self) -> None:
        """Give back what large requests have left, so that others are not charged for it."""
        self._tidyings.pop(0)
        gc.collect()  # An error's traceback holds its statement's rows in a cycle.
        pa.default_memory_pool().release_unused()

    def _measured(self) -> int:
        """Return the bytes in use: the process's own memory and its spill files.

        Mapped files are left out, as is what has a budget elsewhere.
        """
        sizes = self._process.memory_info()
        # Linux counts the resident pages of mapped files as shared. Windows leaves them out of vms.
        own: int = sizes.vms if sys.platform == "win32" else sizes.rss - getattr(sizes, "shared", 0)
        return min(own, int(sizes.rss)) + spilled_bytes() - self._budgeted_elsewhere()
