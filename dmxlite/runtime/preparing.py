"""Compiling kernels ahead of their use, side by side.

Numba compiles one thing at a time in a process, so others run this module. They hand over their
work through the cache on disk, where a lock keeps two from compiling the same kernel.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from dmxlite.errors import OperationalError
from dmxlite.runtime.signatures import listed_signatures
from dmxlite.runtime.threads import thread_count

_MOST_PROCESSES = 3  # Each takes a second to start, and some hundreds of megabytes.


class _Compilers:
    """The other processes, which are started when there is first something to ask of them."""

    def __init__(self) -> None:
        self.wanted = 0
        self._processes: list[subprocess.Popen[str]] = []
        self._asked: set[int] = set()
        self._lock = threading.Lock()

    def ask(self, positions: Iterable[int]) -> None:
        """Have the signatures at these positions in the list compiled, if no one else has."""
        with self._lock, suppress(OSError):  # Whatever they leave undone is compiled on first use.
            if not (self.wanted and (new := [own for own in positions if own not in self._asked])):
                return
            self._asked.update(new)
            while len(self._processes) < self.wanted:
                self._processes.append(_start())
            for process in self._processes:
                print(*new, file=process.stdin, flush=True)

    def stop(self) -> None:
        """End the processes. The cache is safe against one that is cut short."""
        with self._lock:
            for process in self._processes:
                with suppress(OSError), process:
                    process.kill()
            self.wanted, self._processes, self._asked = 0, [], set()


_COMPILERS = _Compilers()


@contextmanager
def compiling_side_by_side(ahead: bool = False) -> Iterator[None]:
    """Let other processes compile during the block. With `ahead`, they begin at once.

    Only the command does this: a program that embeds dmxlite may not be one that can run a module.
    """
    _COMPILERS.wanted = max(ahead, min(thread_count() - 1, _MOST_PROCESSES))
    try:
        if ahead:
            _COMPILERS.ask(range(len(listed_signatures())))
        yield
    finally:
        _COMPILERS.stop()


def share_package(package: str) -> None:
    """Have a package's usual kernels compiled, from the last: this process needs the first."""
    _COMPILERS.ask(
        position for position in _usual()[::-1] if listed_signatures()[position].package == package
    )


def prepare_all(on_progress: Callable[[str, float], None]) -> int:
    """Compile every listed signature that the cache lacks, and return how many are listed."""
    signatures = listed_signatures()
    if not signatures[0].resolved()[0].stats.cache_path:
        raise OperationalError(
            "there is no folder in which compiled kernels can be kept",
            hint="set NUMBA_CACHE_DIR to one, now and whenever dmxlite runs",
        )
    with compiling_side_by_side():
        _COMPILERS.ask(range(len(signatures))[::-1])
        for done, signature in enumerate(signatures):
            on_progress("compiling kernels", done / len(signatures))
            kernel, types = signature.resolved()
            kernel.compile(types)
    return len(signatures)


def _usual() -> list[int]:
    return [position for position, own in enumerate(listed_signatures()) if own.is_usual]


def _start() -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(str(Path(own).absolute()) for own in sys.path)},
        text=True,
    )


def _compile_as_asked() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C in the shell is meant for a statement.
    for position in chain.from_iterable(line.split() for line in sys.stdin):
        kernel, types = listed_signatures()[int(position)].resolved()
        kernel.compile_if_unclaimed(types)


if __name__ == "__main__":
    _compile_as_asked()
