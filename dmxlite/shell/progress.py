"""One line that says what long work is doing. It is gone before anything else is printed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from shutil import get_terminal_size
from threading import RLock, Thread
from time import monotonic, sleep
from typing import NamedTuple, TextIO

from dmxlite.common.display.text import cropped, encodable, visible, width_of

_QUIET_SECONDS = 0.5
_TICK_SECONDS = 0.1
_BAR_WIDTH = 20


class Report(NamedTuple):
    """How much of a stage was done at one moment."""

    stage: str
    share_done: float
    time: float


class ProgressLine:
    """Shows the stage, a bar and the time left, if the stream is a terminal.

    It is drawn on a timer, so that it moves while the engine is silent.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = RLock()
        self._started: float | None = None
        self._last_output = 0.0
        self._reports: tuple[Report, Report] | None = None  # The first and last of a stage.
        self._drawn_width = 0
        if stream.isatty():
            Thread(target=self._tick, name="dmxlite-progress", daemon=True).start()

    def update(self, stage: str, share_done: float) -> None:
        """Take the engine's latest report. Any thread may call this."""
        report = Report(stage, share_done, monotonic())
        first, last = self._reports or (report, report)
        goes_on = stage == last.stage and share_done >= last.share_done
        self._reports = first if goes_on else report, report

    @contextmanager
    def running(self) -> Iterator[None]:
        """Show the line while the block runs, once it has printed nothing for a moment."""
        self._reports = None
        self._started = monotonic()
        try:
            yield
        finally:
            with self.hidden():
                self._started = None

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Erase the line, and keep it away while the block prints."""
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
                        self._draw(f"{now - started:.1f} s  {self._describe(now)}")

    def _describe(self, now: float) -> str:
        if (reports := self._reports) is None:
            return "working"
        stage, share, _ = reports[1]
        seconds = seconds_left(*reports, now)
        left = "" if seconds is None else f"{_duration(seconds)} left  "
        bar = "#" * round(share * _BAR_WIDTH)
        return f"[{bar:.<{_BAR_WIDTH}}] {share:4.0%}  {left}{visible(stage)}"

    def _draw(self, line: str) -> None:
        # A line that wrapped could not be erased. The two spare cells are for an echoed ^C.
        line = cropped(encodable(line, self._stream.encoding), get_terminal_size().columns - 3)
        self._stream.write(f"\r{' ' * (self._drawn_width + 2)}\r{line}")
        self._stream.flush()
        self._drawn_width = width_of(line)


def seconds_left(first: Report, latest: Report, now: float) -> float | None:
    """Estimate the time left from the stage's pace so far.

    Return None before there is a pace, and once the estimate has proved too hopeful.
    """
    gained, spent = latest.share_done - first.share_done, latest.time - first.time
    if gained <= 0 or spent < _TICK_SECONDS:
        return None
    left = (1 - latest.share_done) * spent / gained - (now - latest.time)
    return left if left > 0 else None


def _duration(seconds: float) -> str:
    return f"{ceil(seconds)} s" if seconds < 100 else f"{seconds / 60:.0f} min"
