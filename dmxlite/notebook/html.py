"""Results and reports as a notebook's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

import dmxlite
from dmxlite.display.cells import CellReader, Column, Scalar
from dmxlite.display.previews import HEAD_ROWS, NESTED_ROWS, head_of
from dmxlite.errors import counted

_LONGEST_TEXT = 20_000
_CELL_STYLE = "vertical-align:top;line-height:1.4"
_TEXT_STYLE = "white-space:pre-wrap;max-height:48em;overflow:auto"


def result_html(result: dmxlite.Result) -> str:
    """The rows shown stay to be fetched."""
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


def _table(columns: Sequence[Column], rows: range) -> str:
    headings = "".join(f'<th style="text-align:{_side(it)}">{it.name}</th>' for it in columns)
    body = "".join(f"<tr>{''.join(_cell(it, row) for it in columns)}</tr>" for row in rows)
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"


def _cell(column: Column, row: int) -> str:
    if isinstance(column, Scalar):
        text = column.cells[row]
        content = text if column.numeric else f'<div style="{_TEXT_STYLE}">{text}</div>'
    else:
        rows, more = column.spans[row], column.left_out[row]
        content = _table(column.columns, rows) if rows else ""
        content += f"and {counted(more, 'more row')}" if more else ""
    return f'<td style="text-align:{_side(column)};{_CELL_STYLE}">{content}</td>'


def _side(column: Column) -> str:
    return "right" if isinstance(column, Scalar) and column.numeric else "left"


def _text(text: str) -> str:
    return escape(text[:_LONGEST_TEXT]) + "…" * (len(text) > _LONGEST_TEXT)
