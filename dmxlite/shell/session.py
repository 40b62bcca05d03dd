"""Running statements and showing what comes of them, alike for scripts and the shell."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

import dmxlite
from dmxlite.shell.formats import FORMATS, Format
from dmxlite.shell.rows import Rows
from dmxlite.shell.terminal import Terminal


@dataclass
class Session:
    connection: "dmxlite.Connection"
    terminal: Terminal
    format_name: str
    parameters: Mapping[str, object]

    @contextmanager
    def output(self) -> Iterator[Format]:
        """One document, which the results of any number of scripts go into."""
        output = FORMATS[self.format_name](self.terminal)
        try:
            yield output
        finally:
            output.finish()

    def run(self, text: str, path: str | None, output: Format) -> bool:
        """Run a script up to its first failure, and say whether all of it succeeded."""
        try:
            results = self.connection.iterscript(text, self.parameters, path=path)
            while self._run_next(results, output):
                pass
        except dmxlite.Error as error:
            self.terminal.error(error)
            return False
        return True

    def _run_next(self, results: Iterator["dmxlite.Result"], output: Format) -> bool:
        started = perf_counter()
        with self.terminal.progress.running():
            result = next(results, None)
            if result is None:
                return False
            summary = result.status if result.description is None else self._show(result, output)
        for notice in result.notices:
            self.terminal.notice(f"notice: {notice}")
        if self.terminal.messages_on_screen:
            summary = f"{summary} ({perf_counter() - started:.2f} s)".lstrip()
        if summary:
            self.terminal.status(summary)
        return True

    def _show(self, result: "dmxlite.Result", output: Format) -> str:
        rows = Rows(result.schema, result.batches())
        shown = output.write(rows)
        rows.skip_rest()
        total = "1 row" if rows.count == 1 else f"{rows.count:,} rows"
        if shown < rows.count:
            return f"first {shown} of {total}; a pipe or another --format gets them all"
        return total if self.terminal.messages_on_screen else ""
