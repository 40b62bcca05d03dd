"""The system's own limit on the process's memory, for steps that cannot be interrupted.

One call of Arrow or DuckDB can ask for gigabytes. Under the limit it fails, as does its statement.
"""

import os
import sys
from collections.abc import Callable
from typing import TypeAlias

import psutil
import pyarrow as pa

# Given some bytes, it has allocations refused once the process has grown by well over so many.
Ceiling: TypeAlias = Callable[[int], None]
# Address space that is taken but hardly used: threads' stacks, and a buffer for each in BLAS.
_SLACK_BYTES = (256 + 64 * (os.cpu_count() or 1)) << 20


def govern_process() -> Ceiling | None:
    """Make freed memory go back to the system, and return the system's limit if it has one.

    Both affect the whole process, so only `dmxlite serve` calls it.
    """
    # What their own allocators keep for later would be added to the budget of each next request.
    pa.set_memory_pool(pa.system_memory_pool())
    os.environ.setdefault("DUCKDB_JE_MALLOC_CONF", "retain:false,dirty_decay_ms:0")
    return _system_ceiling(psutil.Process())


if sys.platform == "linux":

    def _system_ceiling(process: psutil.Process) -> Ceiling | None:
        given, hard = process.rlimit(psutil.RLIMIT_DATA)
        most = sys.maxsize if given == psutil.RLIM_INFINITY else given

        def allow(room: int) -> None:
            limit = process.memory_info().data + room + _SLACK_BYTES
            process.rlimit(psutil.RLIMIT_DATA, (min(limit, most), hard))

        return allow

elif sys.platform == "win32":
    import ctypes
    import struct

    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only LimitFlags and ProcessMemoryLimit left open.
    _JOB_LIMITS = struct.Struct("16xI92xQ24x")
    _EXTENDED_LIMITS, _LIMIT_PROCESS_MEMORY = 9, 0x100

    def _system_ceiling(process: psutil.Process) -> Ceiling | None:
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        if not kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess())):
            return None

        def allow(room: int) -> None:
            limit = process.memory_info().private + room + _SLACK_BYTES
            limits = _JOB_LIMITS.pack(_LIMIT_PROCESS_MEMORY, min(limit, sys.maxsize))
            kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))

        return allow

else:

    def _system_ceiling(process: psutil.Process) -> Ceiling | None:
        return None
