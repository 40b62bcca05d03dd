"""What the grammar allows at a cursor in unfinished text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lark import Token

from dmxlite.limits import MOST_NESTING
from dmxlite.syntax import script
from dmxlite.syntax.lexer import Position, is_contextual, span_of
from dmxlite.syntax.script import is_complete, split_script
from dmxlite.syntax.tables import dmx_lexer, dmx_parser

_BEGUN_WORD = re.compile(rf"{script.WORD}|\$|\[(?s:.*)")
_OPEN_COMMENT = re.compile(rf"(?:\s++|{script.COMMENT})*?{script.LINE_COMMENT}")
_NOT_WORDS = frozenset({"NAME", "NUMBER", "STRING", "PARAMETER"})


@dataclass(frozen=True)
class Caret:
    """The tokens around a cursor, and what the grammar lets come next."""

    start: int  # Of the word being typed; the cursor itself if there is none.
    before: Sequence[Token]  # The statement's tokens up to that word.
    after: Sequence[Token]  # Its tokens past the cursor.
    keywords: Sequence[str]  # Each with the words that must follow it: ORDER BY.
    rules: frozenset[str]  # The grammar's rules that a name here may begin: model, column.
    takes_name: bool


def read_caret(text: str, offset: int) -> Caret | None:
    """Find what fits at an offset, or return None inside a string, a number or a comment."""
    first = _statement_start(text[:offset])
    *before, end = dmx_lexer().scan(text[first:offset])
    if _OPEN_COMMENT.fullmatch(text, first + span_of(end).start, offset):
        return None
    start = offset
    if before and first + span_of(before[-1]).end == offset:
        if _BEGUN_WORD.fullmatch(before[-1]):
            start -= len(before.pop())
        elif before[-1].type in {*_NOT_WORDS, "UNCLOSED"}:
            return None
    rest = next(split_script(f"_{text[offset:]}")).text[1:]
    positions = _positions(before)
    named = list(filter(None, (position.after("NAME") for position in positions)))
    return Caret(
        start,
        before,
        dmx_lexer().scan(rest)[:-1],
        sorted({phrase for position in positions for phrase in _phrases(position)}),
        frozenset(rule for position in named for rule in position.begun()),
        bool(named),
    )


def _statement_start(text: str) -> int:
    pieces = list(split_script(text))
    if is_complete(text):
        return span_of(dmx_lexer().scan(text)[-1]).start
    return pieces[-1].offset if pieces else 0


def _positions(tokens: Sequence[Token]) -> list[Position]:
    """Return every place in the grammar that the tokens may lead to.

    A word may be a keyword or a name, and what would settle that is not typed yet.
    """
    state = dmx_parser().parse_interactive("", "start").parser_state
    positions = [Position(state.parse_conf, state.state_stack)]
    for token in tokens:
        readings = (token.type, "NAME") if is_contextual(token) else (token.type,)
        reached = [position.after(reading) for position in positions for reading in readings]
        if token.type in ("MINUS", "PLUS") and not any(reached):  # It is a number's sign.
            continue
        positions = list({position.states: position for position in filter(None, reached)}.values())
        if any(len(position.states) > MOST_NESTING * 4 for position in positions):
            return []
    return positions


def _phrases(position: Position) -> Iterator[str]:
    for keyword in filter(_is_keyword, position.expected()):
        words, here = [keyword], position.after(keyword)
        while here and len(following := here.expected()) == 1 and _is_keyword(*following):
            words += following
            here = here.after(*following)
        yield " ".join(words)


def _is_keyword(terminal: str) -> bool:
    return dmx_lexer().terminals.get(terminal) == terminal
