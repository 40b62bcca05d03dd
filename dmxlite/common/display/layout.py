"""Lays columns of text out as the lines of a table, a whole column at a time.

Rich draws tables too, but takes minutes over a million rows and cannot align the columns of a
nested table from one outer row to the next.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from dmxlite.common.display.cells import ColumnCells, NestedCells, ScalarCells, spans_of
from dmxlite.common.display.text import width_of, wrapped

_NESTED_GAP = "  "
_NARROWEST_TEXT = 24


class RuledLines(NamedTuple):
    """The characters that are drawn between columns, under the header, and where those cross."""

    gap: str
    line: str
    crossing: str


ASCII_RULES = RuledLines(" | ", "-", "-+-")

BOX_RULES = RuledLines(" │ ", "─", "─┼─")


class TextBlock(NamedTuple):
    """Lines of one width. Each row takes as many of them as its height."""

    lines: list[str]
    heights: list[int]
    width: int


class TextGrid:
    """Columns side by side. A nested table's column names go below its own."""

    def __init__(self, columns: Sequence[ColumnCells], rules: RuledLines) -> None:
        self._columns = columns
        self._rules = rules
        self._natural = {scalar: _natural_width(scalar) for scalar in _scalars(columns)}
        self._widths = dict(self._natural)

    def widen_to(self, earlier: "TextGrid") -> None:
        """Make each column at least as wide as in an earlier page of the same result."""
        for scalar, width in zip(self._widths, earlier._widths.values(), strict=True):
            self._widths[scalar] = max(self._widths[scalar], width)

    def fit(self, width: int) -> bool:
        """Narrow the widest text until the grid fits, if it can. Numbers are never broken."""
        while (excess := self._width(self._columns, self._rules.gap) - width) > 0:
            loose = [
                scalar
                for scalar, size in self._widths.items()
                if size > _NARROWEST_TEXT and not scalar.numeric
            ]
            if not loose:
                return False
            widest = max(loose, key=self._widths.__getitem__)
            step = min(excess, self._widths[widest] - _NARROWEST_TEXT)
            self._widths[widest] -= max(1, step // len(loose))
        return True

    def header(self) -> list[str]:
        return self._headers(self._columns, self._rules.gap).lines

    def rule(self) -> str:
        """Return the line that goes under the header."""
        widths = map(self._column_width, self._columns)
        return self._rules.crossing.join(self._rules.line * width for width in widths)

    def body(self) -> TextBlock:
        return _beside([self._body(column) for column in self._columns], self._rules.gap)

    def lines(self) -> list[str]:
        return [*self.header(), self.rule(), *self.body().lines]

    def _width(self, columns: Sequence[ColumnCells], gap: str) -> int:
        return sum(map(self._column_width, columns)) + len(gap) * (len(columns) - 1)

    def _column_width(self, column: ColumnCells) -> int:
        if isinstance(column, ScalarCells):
            return self._widths[column]
        notes = [len(_more(count)) for count in column.left_out if count]
        name = min(width_of(column.name), 2 * _NARROWEST_TEXT)
        return max(self._width(column.columns, _NESTED_GAP), name, *notes)

    def _headers(self, columns: Sequence[ColumnCells], gap: str) -> TextBlock:
        return _beside([self._header(column) for column in columns], gap)

    def _header(self, column: ColumnCells) -> TextBlock:
        width = self._column_width(column)
        name = wrapped(column.name, width)
        if isinstance(column, ScalarCells):
            return _stacked([name], width, column.numeric)
        return _stacked([name + self._headers(column.columns, _NESTED_GAP).lines], width)

    def _body(self, column: ColumnCells) -> TextBlock:
        width = self._column_width(column)
        if isinstance(column, NestedCells):
            return _stacked(list(self._nested_cells(column)), width)
        if width < self._natural[column]:
            return _stacked([wrapped(cell, width) for cell in column.cells], width)
        return TextBlock(
            _padded(column.cells, width, column.numeric), [1] * len(column.cells), width
        )

    def _nested_cells(self, column: NestedCells) -> Iterator[list[str]]:
        inner = _beside([self._body(child) for child in column.columns], _NESTED_GAP)
        heights = [sum(inner.heights[span.start : span.stop]) for span in column.spans]
        for span, left_out in zip(spans_of(heights), column.left_out, strict=True):
            lines = inner.lines[span.start : span.stop]
            yield [*lines, _more(left_out)] if left_out else lines or [""]


def split_grids(
    columns: Sequence[ColumnCells], row_count: int, rules: RuledLines, width: int
) -> list[TextGrid]:
    """Return one grid that fits `width`, or else several, each with row numbers and some of the
    columns.
    """
    whole = TextGrid(columns, rules)
    if whole.fit(width):
        return [whole]
    numbers = ScalarCells("#", [str(row + 1) for row in range(row_count)], numeric=True)

    def fits(*group: ColumnCells) -> bool:
        return TextGrid([numbers, *group], rules).fit(width)

    groups: list[list[ColumnCells]] = []
    for column in chain.from_iterable(_divided(column, fits) for column in columns):
        if groups and fits(*groups[-1], column):
            groups[-1].append(column)
        else:
            groups.append([column])
    grids = [TextGrid([numbers, *group], rules) for group in groups]
    for grid in grids:
        grid.fit(width)
    return grids


def _without_constants(
    columns: Sequence[ColumnCells], rules: RuledLines, width: int
) -> tuple[list[str], TextGrid] | None:
    """Return a caption for the columns that never vary and a grid of the others, if that fits
    `width`.
    """
    same = [
        column
        for column in columns
        if isinstance(column, ScalarCells) and len(set(column.cells)) == 1
    ]
    others = [column for column in columns if column not in same]
    if not (same and others and (grid := TextGrid(others, rules)).fit(width)):
        return None
    facts = ", ".join(f"{column.name}={column.cells[0]}" for column in same)
    return wrapped(f"in each row below: {facts}", width), grid


def fitted_grids(
    columns: Sequence[ColumnCells], row_count: int, rules: RuledLines, width: int
) -> tuple[list[str], list[TextGrid]]:
    """Return a caption, and as few grids as will show the columns within `width`."""
    grids = split_grids(columns, row_count, rules, width)
    if len(grids) > 1 and row_count > 1 and (found := _without_constants(columns, rules, width)):
        return found[0], [found[1]]
    return [], grids


def record_lines(
    columns: Sequence[ColumnCells], row: int, rules: RuledLines, width: int
) -> list[str]:
    """Lay out one row under a title, with its columns down the page."""
    name_width = min(max(width_of(column.name) for column in columns), max(1, width // 2))
    value_width = max(1, width - name_width - len(rules.gap))
    names = _stacked([wrapped(column.name, name_width) for column in columns], name_width)
    values = _stacked([_value_lines(column, row, rules, value_width) for column in columns], 0)
    return [f"row {row + 1:,}", *_beside([names, values], rules.gap).lines]


def _value_lines(column: ColumnCells, row: int, rules: RuledLines, width: int) -> list[str]:
    if isinstance(column, ScalarCells):
        return wrapped(column.cells[row], width)
    span, left_out = column.spans[row], column.left_out[row]
    inner = [_part_of(child, span) for child in column.columns]
    grids = split_grids(inner, len(span), rules._replace(gap=_NESTED_GAP), width) if span else []
    lines = [line for grid in grids for line in (*grid.header(), *grid.body().lines)]
    return [*lines, _more(left_out)] if left_out else lines or [""]


def _part_of(column: ColumnCells, rows: range) -> ColumnCells:
    part = slice(rows.start, rows.stop)
    if isinstance(column, ScalarCells):
        return replace(column, cells=column.cells[part])
    spans = column.spans[part]
    inner = range(spans[0].start, spans[-1].stop) if spans else range(0)
    children = [_part_of(child, inner) for child in column.columns]
    return NestedCells(
        column.name, children, spans_of(list(map(len, spans))), column.left_out[part]
    )


def _divided(column: ColumnCells, fits: Callable[[ColumnCells], bool]) -> list[ColumnCells]:
    """Split a nested table that is too wide into several, with some of its columns each."""
    if isinstance(column, ScalarCells) or len(column.columns) == 1 or fits(column):
        return [column]
    middle = len(column.columns) // 2
    halves = column.columns[:middle], column.columns[middle:]
    return [part for half in halves for part in _divided(replace(column, columns=half), fits)]


def _scalars(columns: Sequence[ColumnCells]) -> Iterator[ScalarCells]:
    for column in columns:
        yield from [column] if isinstance(column, ScalarCells) else _scalars(column.columns)


def _natural_width(column: ScalarCells) -> int:
    measure = len if "".join(column.cells).isascii() else width_of
    return max(1, width_of(column.name), max(map(measure, column.cells), default=0))


def _more(count: int) -> str:
    return f"... {count:,} more"


def _padded(lines: list[str], width: int, to_right: bool) -> list[str]:
    pad = str.rjust if to_right else str.ljust
    if "".join(lines).isascii():
        return [pad(line, width) for line in lines]
    return [pad(line, width + len(line) - width_of(line)) for line in lines]


def _stacked(cells: list[list[str]], width: int, to_right: bool = False) -> TextBlock:
    lines = _padded(list(chain.from_iterable(cells)), width, to_right)
    return TextBlock(lines, [len(cell) for cell in cells], width)


def _beside(blocks: Sequence[TextBlock], gap: str) -> TextBlock:
    heights = [max(row) for row in zip(*(block.heights for block in blocks), strict=True)]
    columns = [_stretched(block, heights) for block in blocks]
    width = sum(block.width for block in blocks) + len(gap) * (len(blocks) - 1)
    return TextBlock([gap.join(parts) for parts in zip(*columns, strict=True)], heights, width)


def _stretched(block: TextBlock, heights: list[int]) -> list[str]:
    if block.heights == heights:
        return block.lines
    lines: list[str] = []
    for span, height in zip(spans_of(block.heights), heights, strict=True):
        lines += block.lines[span.start : span.stop] + [" " * block.width] * (height - len(span))
    return lines
