"""Cutting a delimited file between its rows, so that threads can parse it a piece at a time."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow.compute as pc

from dmxlite.sources.layout import ROW_COUNT_LINE, FileLayout, single_spaced
from dmxlite.sources.text import composed

PIECE_CHARACTERS = 4 << 20
_FIRST_ACCENT_BYTE = "\u0300".encode()[0]
_FOOTER_BYTES = 1024
_LOOKED_BACK = 1 << 16
# Whatever came before it, this leaves no value open: it closes one, or is an ordinary character.
_SETTLING_QUOTE = re.compile(r'\w"(?!")')


def pieces_of(text: TextIO, layout: FileLayout) -> Iterator[bytes]:
    """The rows below the header, in UTF-8. A quote that stays open for a piece more ends one."""
    deque(islice(iter(text.readline, ""), layout.lines_above), maxlen=0)
    while piece := text.read(PIECE_CHARACTERS) + text.readline():
        longest = len(piece) + max(PIECE_CHARACTERS, _LOOKED_BACK)
        while (start := _open_quote(piece, layout)) is not None and len(piece) < longest:
            # Twice as much each time, so that a long value is not scanned again for each line.
            if not (more := "".join(text.readlines(len(piece) - start))):
                break
            piece += more
        yield _composed_utf8(single_spaced(piece) if layout.separator == " " else piece)


def _composed_utf8(text: str) -> bytes:
    """Composing looks up every character, though none below U+0300 can change."""
    utf8 = text.encode()
    if np.frombuffer(utf8, np.uint8).max(initial=0) < _FIRST_ACCENT_BYTE:
        return utf8
    return utf8 if (whole := composed(text)) is text else whole.encode()


def without_closing_notes(piece: bytes, layout: FileLayout) -> tuple[bytes, int]:
    """The piece without the lines under a table that are no rows, and how many there were.

    They are a count of rows, or sentences that an empty line sets apart and no separator splits.
    """
    lines = piece[-_FOOTER_BYTES:].splitlines(keepends=True)[len(piece) > _FOOTER_BYTES :]
    sentence = re.compile(rf'(?=.*\w \w)("[^"]*"|[^"{re.escape(layout.separator)}]*)')
    size = count = 0
    kept = len(piece), 0
    for line in reversed(lines):
        size += len(line)
        text = line.strip().decode(errors="replace")
        count += bool(text)
        if count and (not text or ROW_COUNT_LINE.fullmatch(text)):
            kept = len(piece) - size, count
        elif text and not (layout.field_count > 1 and sentence.fullmatch(text)):
            break
    return piece[: kept[0]] or b"\n", kept[1]


def has_runaway_quote(piece: bytes, row_count: int, layout: FileLayout) -> bool:
    """Whether a quote takes in a line break, and then does not close where its value ends.

    Arrow, which found `row_count` rows, lets such a quote swallow the rows that follow it.
    """
    if layout.is_whole_lines or b'"' not in piece:
        return False
    letters, ending = np.frombuffer(piece, np.uint8), "\n" if b"\n" in piece else "\r"
    has_row_a_line = np.count_nonzero(letters[:-1] == ord(ending)) < row_count
    if has_row_a_line and not np.count_nonzero(letters == ord('"')) % 2:
        return False
    ends, pad = rf"\x{ord(layout.separator):02x}\r\n", " " * layout.padded
    bare = f'(?:[^"{pad}{ends}][^{ends}]*)?'
    value = rf'{pad and " *"}(?:{bare}|"(?:[^"\r\n]|"")*" *{bare}|"(?:[^"]|"")*" *)'
    return not pc.match_substring_regex(piece, f"^{value}(?:[{ends}]{value})*$").as_py()


def _open_quote(rows: str, layout: FileLayout) -> int | None:
    """Where a quoted value begins that does not end. A quote within a value opens nothing."""
    if layout.is_whole_lines or (start := rows.find('"')) < 0:
        return None
    if settled := _SETTLING_QUOTE.search(rows, max(start, len(rows) - _LOOKED_BACK)):
        start = settled.end()
    inner = f"[^{re.escape(layout.separator)}\r\n{' ' * layout.padded}]"
    closed = re.compile(f'(?>[^"]++|(?<={inner})"|"(?>[^"]++|"")*+")*+').match(rows, start)
    return closed.end() if closed and closed.end() < len(rows) else None
