"""IPython's `%%dmx`, `%dmx` and `%dmx_report`, and results and reports as a notebook's outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from typing import Any

from IPython.core.magic import no_var_expand
from IPython.display import display

import dmxlite
from dmxlite.common.display.cells import CellReader, ColumnCells, ScalarCells
from dmxlite.common.display.preview import HEAD_ROWS, NESTED_ROWS, head_of
from dmxlite.errors import BindError, InterfaceError, Span, counted, did_you_mean
from dmxlite.syntax.script import BRACKETED, COMMENT, PARAMETER, STRING, split_script, unbracketed

_LONGEST_TEXT = 20_000
_CELL_STYLE = "vertical-align:top;line-height:1.4"
_TEXT_STYLE = "white-space:pre-wrap;max-height:48em;overflow:auto"
_PARAMETERS = re.compile(f"{STRING}|{BRACKETED}|{COMMENT}|({PARAMETER})")


def register(shell: Any) -> None:
    """Add the magics to an IPython shell, and have it show results as HTML."""
    magics = Magics(shell.user_ns)
    shell.register_magic_function(magics.dmx, "line_cell")
    shell.register_magic_function(magics.dmx_report, "line")
    shell.display_formatter.formatters["text/html"].for_type(dmxlite.Result, result_html)


@dataclass(frozen=True)
class FramedPage:
    """A whole document, in a frame that keeps its styles and scripts from the notebook's."""

    title: str
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads" '
            'allow="clipboard-write" style="width:100%;height:720px;border:0" '
            f'srcdoc="{escape(self.html)}"></iframe>'
        )


class Magics:
    """The magics of one notebook, and the connection that they use."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        self._variables = variables
        self._connection = dmxlite.connect()

    # Braces and dollars are DMX's own, so IPython must not expand them.
    @no_var_expand  # type: ignore[untyped-decorator]
    def dmx(self, line: str, cell: str | None = None) -> object:
        """Run DMX, with notebook variables as its @parameters, and give the last query's result.

        %%dmx [connection]  runs the cell. A connection, once named, is used from then on.
        %dmx statement      runs one line.
        %dmx                gives the connection in use.
        """
        with _without_traceback():
            if cell is None:
                return self._run(line) if line.strip() else self._connection
            if name := line.strip():
                if not isinstance(named := self._variables.get(name), dmxlite.Connection):
                    hint = "start the DMX on the line below %%dmx"
                    raise InterfaceError(f"{name!r} is not a connection's variable", hint=hint)
                self._connection = named
            return self._run(cell)

    @no_var_expand  # type: ignore[untyped-decorator]
    def dmx_report(self, line: str) -> FramedPage:
        """%dmx_report name  shows a structure's charts and viewers, or one model's viewers."""
        name = line.strip()
        if re.fullmatch(BRACKETED, name):
            name = unbracketed(name)
        with _without_traceback():
            return FramedPage(name, self._connection.report_html(name))

    def _run(self, text: str) -> dmxlite.Result | None:
        """Run a script. A query that comes last is the cell's value, and others are only shown."""
        results = self._connection.iterscript(text, self._parameters(text))
        count = len(list(split_script(text)))
        for number, result in enumerate(results, 1):
            if result.description is None:
                print(result.status, *(f"notice: {each}" for each in result.notices), sep="\n")
                continue
            result.peek(HEAD_ROWS + 1)  # So that a failure is the cell's own.
            if number == count:
                return result
            display(result)
        return None

    def _parameters(self, text: str) -> dict[str, object]:
        """Return the notebook's variable for each @parameter in the text."""
        parameters = {}
        for found in _PARAMETERS.finditer(text):
            if not found[1]:
                continue
            if (name := found[1][1:]) not in self._variables:
                close = did_you_mean(name, self._variables, most_listed=0)
                raise BindError(
                    f"the notebook has no variable {name}",
                    span=Span(*found.span()),
                    hint=close or "set it in a Python cell first",
                ).locate(text)
            parameters[name] = self._variables[name]
        return parameters


@contextmanager
def _without_traceback() -> Iterator[None]:
    """Have IPython show a dmxlite error without its traceback.

    The error is still raised, so that running all cells stops at it.
    """
    try:
        yield
    except dmxlite.Error as error:
        lines = str(error).splitlines()
        vars(error)["_render_traceback_"] = lambda: lines  # IPython shows these instead.
        raise


def result_html(result: dmxlite.Result) -> str:
    """Return a result's first rows and its notices as HTML. The rows stay to be fetched."""
    if result.description is None:
        body, summary = "", result.status
    elif script := result.script:
        body, summary = f"<pre>{escape(script)}</pre>", "executescript(result.script) runs these"
    else:
        shown, summary = head_of(result.peek(HEAD_ROWS + 1))
        body = _table(CellReader(_text, NESTED_ROWS).columns(shown), range(len(shown)))
    lines = [summary, *(f"notice: {each}" for each in result.notices)]
    # Without these classes, a notebook typesets whatever lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{body}'
        f"<p>{'<br>'.join(map(_text, lines))}</p></div>"
    )


def _table(columns: Sequence[ColumnCells], rows: range) -> str:
    headings = "".join(f'<th style="text-align:{_side(it)}">{it.name}</th>' for it in columns)
    body = "".join(f"<tr>{''.join(_cell(it, row) for it in columns)}</tr>" for row in rows)
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"


def _cell(column: ColumnCells, row: int) -> str:
    if isinstance(column, ScalarCells):
        text = column.cells[row]
        content = text if column.numeric else f'<div style="{_TEXT_STYLE}">{text}</div>'
    else:
        rows, more = column.spans[row], column.left_out[row]
        content = _table(column.columns, rows) if rows else ""
        content += f"and {counted(more, 'more row')}" if more else ""
    return f'<td style="text-align:{_side(column)};{_CELL_STYLE}">{content}</td>'


def _side(column: ColumnCells) -> str:
    return "right" if isinstance(column, ScalarCells) and column.numeric else "left"


def _text(text: str) -> str:
    return escape(text[:_LONGEST_TEXT]) + "…" * (len(text) > _LONGEST_TEXT)
