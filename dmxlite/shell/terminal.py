"""The two output streams: rows on one, and everything that is said about them on the other."""

import logging
import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import TextIOWrapper
from shutil import get_terminal_size
from typing import TYPE_CHECKING, TextIO, cast

import dmxlite
from dmxlite.common.display.text import visible
from dmxlite.shell.progress import ProgressLine

if TYPE_CHECKING:
    from rich.console import Console

_EXCERPT = re.compile(r"^  (.*)\n  ( *\^+)$", re.MULTILINE)
_HINT = re.compile(r"^hint: .*\n", re.MULTILINE)


class Terminal:
    """Writes rows and messages, in colour on a screen, with the progress line out of the way."""

    def __init__(
        self, rows: TextIO, messages: TextIO, progress: ProgressLine | None = None
    ) -> None:
        self._rows = cast(TextIOWrapper, rows)
        self._rows.reconfigure(errors="backslashreplace")
        self._messages = messages
        self.encoding = rows.encoding
        self.rows_on_screen = rows.isatty()
        self.messages_on_screen = messages.isatty()
        self.progress = progress or ProgressLine(messages)

    def with_rows(self, rows: TextIO) -> "Terminal":
        """Return a terminal whose rows go to another stream."""
        return Terminal(rows, self._messages, self.progress)

    def close_rows(self) -> None:
        self._rows.close()

    @property
    def width(self) -> int:
        return get_terminal_size().columns

    def write(self, text: str, style: str | None = None) -> None:
        """Write text for people, in the stream's encoding."""
        self._print(self._rows, text, style)

    def write_data(self, text: str) -> None:
        """Write text for programs: exact and in UTF-8, unless it is going to a screen."""
        if self.rows_on_screen:
            self.write(visible(text, keep="\n"))
            return
        with self.progress.hidden():
            self._rows.buffer.write(text.encode())
            self._rows.buffer.flush()

    def page(self, text: str) -> None:
        """Write text, through the user's pager if it is taller than the screen."""
        if self.rows_on_screen and text.count("\n") >= get_terminal_size().lines:
            import pydoc

            pydoc.pager(text)
        else:
            self.write(text)

    def status(self, text: str, style: str | None = "dim") -> None:
        self._print(self._messages, self._filled(visible(text)), style)

    def log(self, lines: str) -> None:
        """Show lines of a log as they are, without wrapping them."""
        self._print(self._messages, visible(lines, keep="\n") + "\n", None)

    def notice(self, text: str) -> None:
        self._print(self._messages, self._filled(visible(text)), "yellow")

    def error(self, error: Exception) -> None:
        """Show an error, with its excerpt and its hint fitted to the screen."""
        if not isinstance(error, dmxlite.Error):
            error = dmxlite.Error(f"a fault in dmxlite: {type(error).__name__}: {error}")
        headline, _, details = visible(f"{error}\n", keep="\n").partition("\n")
        if self.messages_on_screen:
            details = _EXCERPT.sub(self._fitted, details)
            details = _HINT.sub(lambda hint: self._filled(hint[0]), details)
        self._print(self._messages, self._filled(headline), "red")
        self._print(self._messages, details, None)

    @contextmanager
    def showing_log(self) -> Iterator[None]:
        """Show the engine's log messages as status lines during the block."""
        logger, handler = logging.getLogger("dmxlite"), _StatusHandler(self)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)

    def _filled(self, line: str) -> str:
        """Wrap a line between words, where a screen would break it in the middle of one."""
        if self.messages_on_screen:
            line = textwrap.fill(line, self.width, break_long_words=False, break_on_hyphens=False)
        return f"{line}\n"

    def _fitted(self, excerpt: re.Match[str]) -> str:
        """Crop an error's excerpt to the screen. If it wrapped, it would part from its carets."""
        line, carets = excerpt.groups()
        width = self.width - 3
        left = max(0, min(carets.index("^") - width // 2, len(line) - width))
        return f"  {line[left : left + width]}\n  {carets[left : left + width]}"

    def _print(self, stream: TextIO, text: str, style: str | None) -> None:
        with self.progress.hidden():
            if style and stream.isatty() and not os.environ.get("NO_COLOR"):
                _console(stream).out(text, style=style, highlight=False, end="")
            else:
                stream.write(text)
            stream.flush()


class _StatusHandler(logging.Handler):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "dmxlite.requests":  # Whole lines, for programs to read too.
            self._terminal.log(record.getMessage())
        else:
            self._terminal.status(record.getMessage())


@cache
def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream)
