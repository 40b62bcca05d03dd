"""Prepares users' text for a terminal: makes it harmless, measures it and cuts it to size."""

import re
import textwrap

# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ELLIPSIS = "..."


def visible(text: str, keep: str = "") -> str:
    """Spell out, as `\\x1b` or `\\n`, whatever a terminal would obey instead of show."""

    def spelt(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep else match[0].encode("unicode_escape").decode()

    return text if text.isprintable() else _UNSAFE.sub(spelt, text)


def encodable(text: str, encoding: str) -> str:
    """Return text with a backslash escape for each character that the encoding lacks."""
    return text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)


def width_of(text: str) -> int:
    """Return the width of text in terminal cells: an ideograph takes two and an accent none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cropped(text: str, width: int) -> str:
    """Cut text to a width, ending it in `...` if anything was lost."""
    if width_of(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, max(0, width - len(_ELLIPSIS))) + _ELLIPSIS


def wrapped(text: str, width: int) -> list[str]:
    """Break text into lines of at most `width`, between words where possible."""
    if width_of(text) <= width:
        return [text]
    from rich.cells import chop_cells

    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)] or [""]
