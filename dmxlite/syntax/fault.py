"""The place where a parse failed, and which small edits there would have let it go on."""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

from lark import Token, UnexpectedToken

from dmxlite.syntax.lexer import DmxLexer, Position
from dmxlite.syntax.tables import dmx_parser

# A mistyped keyword passes for a name, so the cause may lie a few tokens before the failure.
_SUSPECTS = 4


class Step(NamedTuple):
    """A token, its number in the text, and the parser's position just before it."""

    token: Token
    number: int
    position: Position


class Fault:
    """Parses the text again, step by step; a parse that succeeds pays for none of this."""

    def __init__(self, text: str, start: str) -> None:
        parser = dmx_parser()
        lexer = DmxLexer(parser.lexer_conf)
        self.text = text
        self.spellings = {terminal: spelling for spelling, terminal in lexer.terminals.items()}
        self.tokens = lexer.scan(text)
        self.steps = self._last_steps(start)
        self.found, self.number, self.position = self.steps[-1]
        self.expected = self.position.expected()

    def _last_steps(self, start: str) -> list[Step]:
        run = dmx_parser().parse_interactive(self.text, start)
        state = run.parser_state
        numbers = {token.start_pos: number for number, token in enumerate(self.tokens)}
        steps: deque[Step] = deque(maxlen=_SUSPECTS)

        def record(token: Token) -> None:
            position = Position(state.parse_conf, state.state_stack.copy())
            steps.append(Step(token, numbers[token.start_pos], position))

        with suppress(UnexpectedToken):
            for token in run.iter_parse():
                record(token)
            record(self.tokens[-1])
        return list(steps)

    @property
    def previous(self) -> Step | None:
        return self.steps[-2] if len(self.steps) > 1 else None

    def mended_by(self, terminal: str, step: Step, replacing: int = 1) -> bool:
        """Whether `terminal`, in place of that many tokens from `step` on, passes the failure."""
        resume = step.number + replacing
        following = self.tokens[resume : max(resume, self.number) + 2]
        return step.position.reach(terminal, following) > len(following)

    def open_brackets(self) -> list[int]:
        """The numbers of the `(` and `{` tokens that are open at the failure, innermost last."""
        numbers = []
        for number, token in enumerate(self.tokens[: self.number]):
            if token.type in ("LPAR", "LBRACE"):
                numbers.append(number)
            elif token.type in ("RPAR", "RBRACE"):
                numbers.pop()
        return numbers
