"""Cutting text into the grammar's tokens, and deciding where a word is a keyword or a name.

To decide, it tries both readings on Lark's parse tables. Lark gives a lexer no public way to do
that, so pyproject.toml bounds its version.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from lark import Token
from lark.common import LexerConf
from lark.lexer import Lexer, LexerState
from lark.parsers.lalr_analysis import Shift
from lark.parsers.lalr_parser_state import ParseConf, ParserState

from dmxlite.errors import ParseError, Span
from dmxlite.limits import MOST_NESTING, MOST_STATEMENT_CHARACTERS, MOST_TOKENS
from dmxlite.syntax import script

END = "$END"
LOOKAHEAD = 4

_TOKEN = re.compile(
    rf"(?>\s++|{script.COMMENT}|\A{script.BYTE_ORDER_MARK})*+"
    rf"(?:(?P<NAME>{script.WORD}|{script.BRACKETED})"
    rf"|(?P<NUMBER>{script.NUMBER})"
    rf"|(?P<STRING>{script.STRING})"
    rf"|(?P<PARAMETER>{script.PARAMETER})"
    rf"|(?P<UNCLOSED>{script.UNCLOSED})"
    r"|(?P<SYMBOL><[>=]|[>!]=|.)"
    r"|\Z)"
)
_NAME = re.compile(rf"{script.WORD}|{script.BRACKETED}")
_OPERATOR_WORDS = ("IN", "LIKE", "BETWEEN")
_NESTING = {"LPAR": 1, "RPAR": -1}
# No level of nesting takes this many states, so a longer stack can be refused unread.
_MAX_STACK = 20 * MOST_NESTING


def span_of(token: Token) -> Span:
    """Return the place of a token in its text."""
    start = token.start_pos or 0
    return Span(start, start + len(token))


def is_contextual(token: Token) -> bool:
    """Whether a token that was scanned as a keyword may be a name too."""
    return token.type not in script.RESERVED and token.upper() == token.type and token[0].isalpha()


class Position:
    """A place in the grammar, from which tokens can be tried without building anything."""

    def __init__(self, conf: ParseConf[Any], stack: list[Any]) -> None:
        self._conf = conf
        self._stack = stack

    def after(self, terminal: str) -> "Position | None":
        """Return the place after one more token, or None if it does not fit."""
        states, stack = self._conf.states, self._stack.copy()
        while entry := states[stack[-1]].get(terminal):
            action, target = entry
            if action is Shift:
                return Position(self._conf, [*stack, target])
            del stack[len(stack) - len(target.expansion) :]
            stack.append(states[stack[-1]][target.origin.name][1])
        return self if terminal == END and stack[-1] == self._conf.end_state else None

    def reach(self, terminal: str, following: Sequence[Token]) -> int:
        """Return how many tokens fit, counting `terminal` and then those that follow it."""
        position = self.after(terminal)
        if position is None or not following:
            return int(position is not None)
        token = following[0]
        readings = (token.type, "NAME") if is_contextual(token) else (token.type,)
        return 1 + max(position.reach(reading, following[1:]) for reading in readings)

    def expected(self) -> set[str]:
        """Return the terminals that fit here."""
        symbols = self._conf.states[self._stack[-1]]
        return {symbol for symbol in symbols if symbol.isupper() and self.after(symbol)}

    def begun(self) -> set[str]:
        """Return the rules that the token just before this place may be the start of."""
        return {symbol for symbol in self._conf.states[self._stack[-2]] if symbol.islower()}

    @property
    def states(self) -> tuple[Any, ...]:
        return tuple(self._stack)


class DmxLexer(Lexer):
    """The lexer that Lark is given, which looks ahead to tell keywords from names.

    Lark's own contextual lexer would compile a pattern per state, and look only backwards.
    """

    __future_interface__ = 2  # Asks Lark to pass the parser's state to `lex`.

    def __init__(self, conf: LexerConf) -> None:
        self.terminals = {terminal.pattern.value: terminal.name for terminal in conf.terminals}

    def scan(self, text: str) -> list[Token]:
        """Return every token and then END, with no regard to context.

        It never fails: what the grammar does not know has the type UNCLOSED or SYMBOL.
        """
        tokens: list[Token] = []
        end = 0
        for match in _TOKEN.finditer(text):
            if kind := match.lastgroup:
                value = match[kind]
                if kind == "NUMBER" and value[-1] == "." and _ends_version(tokens, match):
                    tokens.append(Token(kind, value[:-1], match.start(kind)))
                    tokens.append(Token("DOT", ".", match.end() - 1))
                    continue
                terminal = self.terminals.get(script.keyword_spelling(value), kind)
                tokens.append(Token(terminal, value, match.start(kind)))
                end = match.end()
        return [*tokens, Token(END, "", end)]

    def lex(self, lexer_state: LexerState, parser_state: ParserState[Any]) -> Iterator[Token]:
        """Yield tokens to the parser, reading each word and sign as its place demands."""
        _refuse_too_long(lexer_state.text.text)
        tokens = self.scan(lexer_state.text.text)
        stack = parser_state.state_stack
        here = Position(parser_state.parse_conf, stack)  # Moves as the parser changes its stack.
        index = depth = 0
        while (token := tokens[index]).type != END:
            index += 1
            depth += _NESTING.get(token.type, 0)
            if depth > MOST_NESTING or len(stack) > _MAX_STACK:
                raise script.too_deep().at(span_of(token))
            if is_contextual(token):
                token.type = _reading(token.type, tokens[index : index + LOOKAHEAD], here)
            elif _is_sign_of(token, tokens[index]) and here.after("NUMBER"):
                token = Token("NUMBER", token + tokens[index], token.start_pos)
                index += 1
            yield token


def _ends_version(before: Sequence[Token], number: re.Match[str]) -> bool:
    """Whether a number's last dot leads on to a name, as in `Churn VERSION 3.CONTENT`."""
    is_version = bool(before) and before[-1].type == "VERSION"
    return is_version and bool(_NAME.match(number.string, number.end()))


def _refuse_too_long(text: str) -> None:
    if len(text) <= MOST_TOKENS:
        return
    hint = "put the data in a file, or pass it as a parameter"
    if len(text) > MOST_STATEMENT_CHARACTERS:
        raise ParseError(
            f"this statement has over {MOST_STATEMENT_CHARACTERS:,} characters", hint=hint
        )
    beyond = next(islice(_TOKEN.finditer(text), MOST_TOKENS, None), None)
    if beyond and beyond.lastgroup:
        raise ParseError(
            f"this statement has over {MOST_TOKENS:,} words, values and signs", hint=hint
        )


def _reading(keyword: str, following: Sequence[Token], here: Position) -> str:
    """Return the keyword, or NAME if a name in its place lets more of the text fit."""
    if keyword == "CALL" and following[0].type in _OPERATOR_WORDS and here.after("NAME"):
        return "NAME"  # `(Call IN (1, 2))` also fits as a call of a procedure named IN.
    as_name = here.reach("NAME", following) if here.after(keyword) else bool(here.after("NAME"))
    return "NAME" if as_name and as_name > here.reach(keyword, following) else keyword


def _is_sign_of(token: Token, following: Token) -> bool:
    return (
        token.type in ("MINUS", "PLUS")
        and following.type == "NUMBER"
        and following.start_pos == span_of(token).end
    )
