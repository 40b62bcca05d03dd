"""Running statements and showing what comes of them, alike for scripts and the shell."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

import dmxlite
from dmxlite.common.display.text import visible
from dmxlite.errors import counted
from dmxlite.shell.engine import Engine
from dmxlite.shell.settings import ShellSettings
from dmxlite.shell.terminal import Terminal

if TYPE_CHECKING:
    import pyarrow as pa

    from dmxlite.shell.formats import Format

_Answer = TypeVar("_Answer")


@dataclass
class ShellSession:
    """What lasts from one statement to the next: the connection, the settings and the output."""

    engine: Engine
    terminal: Terminal
    settings: ShellSettings
    parameters: dict[str, object]
    file_output: "Format | None" = None  # While rows are sent to a file.
    last_input: str = ""
    draft: str | None = None  # For the next prompt to open in the user's editor.

    def new_output(self, format_name: str, terminal: Terminal) -> "Format":
        """Return a writer of results in the named format."""
        from dmxlite.shell.formats import FORMATS  # It needs Arrow, and the first prompt does not.

        return FORMATS[format_name](terminal, self.settings)

    @contextmanager
    def output(self) -> Iterator["Format"]:
        """Open one document, into which the results of any number of scripts go."""
        if self.file_output:
            yield self.file_output
            return
        output = self.new_output(self.settings.format_name, self.terminal)
        try:
            yield output
        finally:
            output.finish()

    def close_file(self) -> None:
        """Finish and close the file that rows are being sent to, if there is one."""
        output, self.file_output = self.file_output, None
        if output:
            try:
                output.finish()
            finally:
                output.terminal.close_rows()

    def run(self, text: str, path: str | None, output: "Format") -> bool:
        """Run a script up to its first failure, and say whether all of it succeeded."""
        try:
            results = self.engine.connection.iterscript(text, self.parameters, path=path)
            while self._run_next(results, output):
                pass
        except dmxlite.Error as error:
            self.terminal.error(error)
            return False
        return True

    def run_alone(self, text: str, path: str | None = None) -> None:
        """Run a script whose results make a document of their own, unless they go to a file."""
        with self.output() as output:
            self.run(text, path, output)

    def query(self, text: str, **parameters: object) -> list[dict[str, Any]]:
        """Return the rows of a query that the shell makes for itself."""
        return list(self._own_rows(text, parameters).to_pylist())

    def show_table(self, text: str, **parameters: object) -> int:
        """Show the rows of such a query, if it has any, and return their number."""
        return self.show_rows(self._own_rows(text, parameters))

    def show_rows(self, table: "pa.Table") -> int:
        """Show rows as a table, if there are any, and return their number."""
        from dmxlite.shell.formats import PagedRows

        if table:
            output = self.new_output("table", self.terminal)
            if (shown := output.write(PagedRows(table.schema, table.to_batches()))) < len(table):
                self.terminal.status(rf"first {shown:,} of {len(table):,}; \pager shows more")
            output.page()
        return len(table)

    def show_text(self, text: str) -> None:
        """Show text, through the pager if that is on."""
        write = self.terminal.page if self.settings.pager else self.terminal.write
        write(visible(text, keep="\n"))

    def _own_rows(self, text: str, parameters: Mapping[str, object]) -> "pa.Table":
        return self.ask(lambda connection: connection.execute(text, parameters).to_arrow())

    def ask(self, question: Callable[["dmxlite.Connection"], _Answer]) -> _Answer:
        """Call the connection for the shell's own purposes, with progress and Ctrl-C working."""
        connection = self.engine.connection
        try:
            with self.terminal.progress.running():
                return self.engine.call(lambda: question(connection))
        except dmxlite.Error as error:  # Its place is in a text that the user never wrote.
            raise dmxlite.Error(error.message, hint=error.hint) from None

    @contextmanager
    def _rolling_back_on_failure(self) -> Iterator[None]:
        """End any transaction, also for a Ctrl-C or a full disk that the connection never sees."""
        was_open = self.engine.in_transaction
        try:
            yield
        except BaseException as failure:
            is_told = isinstance(failure, dmxlite.Error) and not self.engine.in_transaction
            self.engine.connection.rollback()
            if was_open and not is_told:
                self.terminal.notice(
                    "the transaction has ended, and what was not committed is undone"
                )
            raise

    def _ended_anyway(self, result: "dmxlite.Result | None") -> None:
        if result and result.status:
            self.terminal.notice(f"too late to interrupt: {result.status}")

    def _run_next(self, results: Iterator["dmxlite.Result"], output: "Format") -> bool:
        """Run and show the script's next statement. Return False if none is left."""
        started = perf_counter()
        with self._rolling_back_on_failure(), self.terminal.progress.running():
            result = self.engine.call(lambda: next(results, None), self._ended_anyway)
            if result is None:
                return False
            summary = self._show(result, output) if result.schema.names else result.status
        for notice in result.notices:
            self.terminal.notice(f"notice: {notice}")
        if self.settings.timing:
            summary = f"{summary} ({perf_counter() - started:.2f} s)".lstrip()
        if summary:
            self.terminal.status(summary)
        output.page()
        return True

    def _show(self, result: "dmxlite.Result", output: "Format") -> str:
        """Write a query's rows, and return the line that sums them up."""
        from dmxlite.shell.formats import PagedRows

        rows = PagedRows(result.schema, self.engine.stream(result.batches()), result.script)
        shown = output.write(rows)
        rows.skip_rest()
        if output.script and self.settings.interactive:
            self.last_input = output.script
            return r"\run runs these statements, and \edit lets you change them first"
        total = counted(rows.count, "row")
        if shown < rows.count:
            return f"first {shown:,} of {total}; {self.settings.how_to_see_more}"
        return total if self.terminal.messages_on_screen else ""
