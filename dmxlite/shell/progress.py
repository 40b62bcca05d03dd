"""One line that says what long work is doing. It is gone before anything else is printed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from shutil import get_terminal_size
from threading import RLock, Thread
from time import monotonic, sleep
from typing import TextIO

from dmxlite.shell.text import cropped, encodable, visible, width_of

_QUIET_SECONDS = 0.5
_TICK_SECONDS = 0.1
_BAR_WIDTH = 20


class ProgressLine:
    """Drawn on a timer, so that it moves while the engine is silent, and only on a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = RLock()
        self._started: float | None = None
        self._last_output = 0.0
        self._report: tuple[str, float] | None = None
        self._drawn_width = 0
        if stream.isatty():
            Thread(target=self._tick, name="dmxlite-progress", daemon=True).start()

    def update(self, stage: str, share_done: float) -> None:
        """Any thread may call this."""
        self._report = stage, share_done

    @contextmanager
    def running(self) -> Iterator[None]:
        self._report = None
        self._started = monotonic()
        try:
            yield
        finally:
            with self.hidden():
                self._started = None

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._lock:
            if self._drawn_width:
                self._draw("")
            yield
            self._last_output = monotonic()

    def _tick(self) -> None:
        with suppress(OSError):  # The terminal has gone.
            while True:
                sleep(_TICK_SECONDS)
                with self._lock:
                    now, started = monotonic(), self._started
                    if started and now - max(started, self._last_output) >= _QUIET_SECONDS:
                        self._draw(self._describe(now - started))

    def _describe(self, seconds: float) -> str:
        if self._report is None:
            return f"{seconds:.1f} s  working"
        stage, share = self._report
        bar = "#" * round(share * _BAR_WIDTH)
        return f"{seconds:.1f} s  [{bar:.<{_BAR_WIDTH}}] {share:4.0%}  {visible(stage)}"

    def _draw(self, line: str) -> None:
        # A line that wrapped could not be erased. The two spare cells are for an echoed ^C.
        line = cropped(encodable(line, self._stream.encoding), get_terminal_size().columns - 3)
        self._stream.write(f"\r{' ' * (self._drawn_width + 2)}\r{line}")
        self._stream.flush()
        self._drawn_width = width_of(line)
