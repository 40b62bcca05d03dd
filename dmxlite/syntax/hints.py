"""Guessing what the writer of a rejected statement meant.

Most guesses are small edits that are tried on the parser first, so that a hint is given only if it
would help.
"""

import re
from collections import deque
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from lark import Token, UnexpectedToken

from dmxlite.errors import bracket
from dmxlite.syntax.lexer import END, DmxLexer, Position, span_of
from dmxlite.syntax.script import RESERVED, WORD, split_script
from dmxlite.syntax.tables import dmx_parser

# A mistyped keyword passes for a name, so the cause may lie a few tokens before the failure.
_SUSPECTS = 4
_MOST_WORDS_IN_NAME = 6
_STATEMENT_STARTS = {
    "ALTER", "CALL", "COPY", "CREATE", "DELETE", "DROP", "EXPORT", "IMPORT", "INSERT", "RENAME",
    "SELECT", "UPDATE", "USE", "ASSERT", "BEGIN", "COMMIT", "ROLLBACK",
}  # fmt: skip
_OFTEN_LEFT_OUT = {
    "COMMA": "a comma",
    "RPAR": "a )",
    "RBRACE": "a }",
    **{word: word for word in ("AS", "BY", "END", "FROM", "INTO", "MINING", "PREDICTION", "USING")},
}
_MDX = "this looks like MDX, which queries cubes; dmxlite runs DMX"
_JOINS = "DMX has only PREDICTION JOIN; join tables in the SQL of an OPENQUERY"
_HOLDOUT = (
    "a holdout goes on with VALIDATION, REPEATABLE and one GROUP BY or ORDER BY, in that order"
)
_FILES = (
    "name the file's folder with CREATE DATA SOURCE Here FROM '.', and then write "
    "SELECT * FROM OPENQUERY(Here, 'SELECT * FROM name'), without the file's extension"
)
# Matched against the tokens around the failure, in upper case; ~ marks the one that was refused.
_HABITS = {
    r"~?WITH ~?(MEMBER|SET)\b|~?ON (COLUMNS|ROWS|0)$|SELECT ~\{|~?NON ~?EMPTY": _MDX,
    r"(INNER|LEFT|RIGHT|FULL|CROSS) ~?(OUTER|JOIN)\b": _JOINS,
    r"(?<!NATURAL )~JOIN (?![@(]|OPEN|SHAPE)": _JOINS,
    r"(?<!IMPORT )FROM ~STRING|^~(LOAD|READ|OPEN)\b": _FILES,
    r"^~OPEN(QUERY|ROWSET)\b": "to see its rows, put SELECT * FROM before it",
    r"^~WITH\b": "DMX has no common table expressions; use FROM (SELECT ...) AS name",
    r"~(LIMIT|FETCH|OFFSET)\b|LIMIT ~\d": "limit the rows with SELECT TOP n",
    r"TOP \d+ PERCENT": "TOP takes a number of rows, not a percentage",
    r"INTO \S+ ~(OPENQUERY|SHAPE|@)": "list the columns first: INSERT INTO name (a, b) ...",
    r"WITH ~FILTER": "add a filtered model with ALTER MINING STRUCTURE ... ADD MINING MODEL",
    r"~VALUES\b": "give rows as (SELECT 1 AS a, 'x' AS b UNION SELECT 2, 'y')",
    r"~DECLARE\b|^~SET\b": "DMX has no variables; pass @name as a parameter",
    r"^~(SHOW|DESC|DESCRIBE)\b": "the shell's \\d describes objects, and so do the $SYSTEM rowsets",
    r"^~(EXEC|(SYSTEM|GET)\w+ \()": "run a procedure with CALL name(arguments)",
    r"(CREATE|ALTER|DROP) ~(TABLE|VIEW)\b": "DMX has MINING STRUCTURE and MINING MODEL, no tables",
    r"MINING MODEL \S+ ~(WITH|ADD|DROP)\b": "a model is defined once; add another, or replace it",
    r"ORDER BY \S+ ~(ASC|DESC)\b": "a holdout's ORDER BY has no direction: it takes the latest",
    r"BY \S+ ~(REPEATABLE|VALIDATION)\b|\) ~VALIDATION\b": _HOLDOUT,
    r"(CONTENT|CASES) ~VERSION": "the version comes first, as in Churn VERSION 3.CONTENT",
    r"[=!] ~=": "compare with = or <>",
    r"MODEL \S+ \( ~\*": "list the columns, or copy a model with SELECT * INTO new USING ... FROM",
    r"\bN ~STRING": "leave out the N; every string is Unicode",
    r"AS ~STRING": "put an alias in square brackets, not in quotes",
    r"OPENQUERY \( ~STRING": "the data source is a name, without quotes: OPENQUERY(Shop, '...')",
    r"IN \( ~SELECT": "IN takes a list of values; test a nested table with EXISTS (SELECT ...)",
    r"(FROM|EXISTS \() CALL ~\w+ [(.]": "select from a procedure with FROM (CALL name(...))",
    r"(FROM|INTO|UPDATE|MODEL) \S+ ~VERSION \d": "a version can only be read, or restored",
    r"\( ~SELECT": "a SELECT used as a value needs its own parentheses",
    r"[(,] ~?SHAPE ~\{": "put this SHAPE in parentheses",
    r"\. \S+ ~\(": "dmxlite cannot load .NET assemblies; a library's prefix is VBA! or Excel!",
    r"~UNION\b": "UNION joins only SELECTs that have no FROM",
}
_CONTENT_TYPES = ("DISCRETE", "CONTINUOUS", "DISCRETIZED")
_TYPES = {
    "LONG": ("INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT"),
    "DOUBLE": ("FLOAT", "REAL", "DECIMAL", "NUMERIC", "MONEY"),
    "TEXT": ("VARCHAR", "NVARCHAR", "CHAR", "NCHAR", "STRING"),
    "DATE": ("DATETIME", "DATETIME2", "TIMESTAMP"),
    "BOOLEAN": ("BIT", "BOOL"),
}


class ParseStep(NamedTuple):
    """A token, its number in the text, and the parser's position just before it."""

    token: Token
    number: int
    position: Position


class ParseFailure:
    """The place where a parse failed, and the last few steps that led there.

    It parses the text again, step by step, so a parse that succeeds pays for none of this.
    """

    def __init__(self, text: str, start: str) -> None:
        parser = dmx_parser()
        lexer = DmxLexer(parser.lexer_conf)
        self.text = text
        self.spellings = {terminal: spelling for spelling, terminal in lexer.terminals.items()}
        self.tokens = lexer.scan(text)
        self.steps = self._last_steps(start)
        self.found, self.number, self.position = self.steps[-1]
        self.expected = self.position.expected()

    def _last_steps(self, start: str) -> list[ParseStep]:
        run = dmx_parser().parse_interactive(self.text, start)
        state = run.parser_state
        numbers = {token.start_pos: number for number, token in enumerate(self.tokens)}
        steps: deque[ParseStep] = deque(maxlen=_SUSPECTS)

        def record(token: Token) -> None:
            position = Position(state.parse_conf, state.state_stack.copy())
            steps.append(ParseStep(token, numbers[token.start_pos], position))

        with suppress(UnexpectedToken):
            for token in run.iter_parse():
                record(token)
            record(self.tokens[-1])
        return list(steps)

    @property
    def previous(self) -> ParseStep | None:
        return self.steps[-2] if len(self.steps) > 1 else None

    def mended_by(self, terminal: str, step: ParseStep, replacing: int = 1) -> bool:
        """Whether `terminal`, in place of that many tokens from `step` on, passes the failure."""
        resume = step.number + replacing
        following = self.tokens[resume : max(resume, self.number) + 2]
        return step.position.reach(terminal, following) > len(following)

    def open_brackets(self) -> list[int]:
        """Return the numbers of the `(` and `{` tokens that are still open, innermost last."""
        numbers = []
        for number, token in enumerate(self.tokens[: self.number]):
            if token.type in ("LPAR", "LBRACE"):
                numbers.append(number)
            elif token.type in ("RPAR", "RBRACE"):
                numbers.pop()
        return numbers


def hint_for(failure: ParseFailure) -> str | None:
    """Return the first hint that applies. The surer guesses are tried first."""
    guesses = (
        _several_statements,
        _reserved_word,
        _missing_semicolon,
        _other_language,
        _column_type,
        _trailing_comma,
        _missing_using,
        _quote_in_string,
        _misspelt_keyword,
        _words_of_one_name,
        _missing_token,
        _surplus_parenthesis,
        _similar_keyword,
        _missing_source,
        _bracket_left_open,
    )
    return next(filter(None, (guess(failure) for guess in guesses)), None)


def _several_statements(failure: ParseFailure) -> str | None:
    pieces = list(islice(split_script(failure.text), 2))
    if pieces and span_of(failure.found).start >= pieces[0].offset + len(pieces[0].text):
        if len(pieces) > 1:
            return "run one statement at a time, or all of them with executescript"
        if failure.found.upper() == "GO":
            return "GO belongs to scripts; leave it out, or use executescript"
    return None


def _reserved_word(failure: ParseFailure) -> str | None:
    for step in reversed(failure.steps):
        only_as_alias = step.position.after(END)
        if step.token.type in RESERVED and not only_as_alias and failure.mended_by("NAME", step):
            word = step.token.value
            return f"{step.token.type} is a reserved word; as a name, write it {bracket(word)}"
    return None


def _missing_semicolon(failure: ParseFailure) -> str | None:
    for token, _, position in failure.steps[-2:]:  # Its first word may have passed for an alias.
        if token.upper() in _STATEMENT_STARTS and position.after(END):
            return f"is a ; missing before {token}?"
    return None


def _other_language(failure: ParseFailure) -> str | None:
    """Recognise a habit from SQL or MDX, and say what DMX has instead."""
    callers = [failure.tokens[number - 1].upper() for number in failure.open_brackets()[-1:]]
    if failure.found.type == "AS" and callers in (["CAST"], ["TRY_CAST"]):
        return "DMX has no CAST; convert with CLng(x), CDbl(x), CStr(x), CDate(x) or CBool(x)"
    before = failure.tokens[max(0, failure.number - 3) : failure.number]
    after = failure.tokens[failure.number : failure.number + 2]
    around = " ".join([*map(_outline, before), "~" + " ".join(map(_outline, after))])
    return next((hint for habit, hint in _HABITS.items() if re.search(habit, around)), None)


def _outline(token: Token) -> str:
    return token.type if token.type == "STRING" else token.upper()[:20]


def _column_type(failure: ParseFailure) -> str | None:
    word = failure.found.upper()
    if "LONG" in failure.expected:
        if word in ("KEY", *_CONTENT_TYPES):
            return f"the type comes first, as in LONG {word}"
        return next(
            (f"DMX calls this type {ours}" for ours in _TYPES if word in _TYPES[ours]), None
        )
    in_model_column = "KEY" in failure.expected and "DISCRETE" not in failure.expected
    if in_model_column and word in (*_TYPES, *_CONTENT_TYPES):
        return "a model takes types and content types from its structure; leave them out"
    return None


def _missing_source(failure: ParseFailure) -> str | None:
    if "SHAPE" in failure.expected and "NAME" not in failure.expected:
        return "rows come from OPENQUERY(source, 'SELECT ...'), SHAPE, (SELECT ...) or @rows"
    return None


def _trailing_comma(failure: ParseFailure) -> str | None:
    before = failure.previous
    if before and before.token.type == "COMMA" and before.position.after(failure.found.type):
        return "remove the comma before this"
    return None


def _missing_using(failure: ParseFailure) -> str | None:
    gives_up = failure.found.type in (END, "SEMICOLON", "WITH", "FROM")
    if "USING" in failure.expected and gives_up:
        return "name the algorithm after the columns, as in USING Microsoft_Decision_Trees"
    return None


def _quote_in_string(failure: ParseFailure) -> str | None:
    before = failure.previous
    if before is None or before.token.type != "STRING" or failure.found.type == END:
        return None
    if span_of(before.token).end == span_of(failure.found).start and _is_word(failure.found):
        return "a string ends just before this; close it earlier, or write a quote inside it twice"
    return None


def _misspelt_keyword(failure: ParseFailure) -> str | None:
    for step in reversed(failure.steps):
        for keyword in _close_keywords(failure, step):
            if failure.mended_by(keyword, step):
                instead = "" if step.number == failure.number else f" instead of {step.token}"
                return f"did you mean {keyword}{instead}?"
    return None


def _similar_keyword(failure: ParseFailure) -> str | None:
    """Offer a close keyword untried, for a text with a second mistake that no one edit mends."""
    close = _close_keywords(failure, failure.steps[-1])
    return f"did you mean {close[0]}?" if close else None


def _close_keywords(failure: ParseFailure, step: ParseStep) -> list[str]:
    word = step.token.upper()
    was_keyword = step.token.type != "NAME" and step.number < failure.number
    if was_keyword or word in RESERVED or not _is_word(step.token):
        return []
    fitting = step.position.expected() - {word}
    keywords = [terminal for terminal in fitting if failure.spellings.get(terminal) == terminal]
    return get_close_matches(word, keywords, cutoff=0.7)


def _words_of_one_name(failure: ParseFailure) -> str | None:
    for step in reversed(failure.steps[-3:]):
        words: list[str] = []
        for token in failure.tokens[step.number : step.number + _MOST_WORDS_IN_NAME]:
            # Order Date is likely a name, and ORDER BY is not.
            if not _is_word(token) or (token.type in RESERVED and not token.istitle()):
                break
            words.append(token.value)
            if len(words) > 1 and failure.mended_by("NAME", step, replacing=len(words)):
                hint = f"a name with spaces needs brackets: {bracket(' '.join(words))}"
                return "; or ".join(filter(None, [hint, _missing_token(failure)]))
    return None


def _bracket_left_open(failure: ParseFailure) -> str | None:
    if any(step.token.type == "NAME" and "[" in step.token[1:] for step in failure.steps):
        return "a name here holds a second [; is a ] missing before it?"
    return None


def _missing_token(failure: ParseFailure) -> str | None:
    spellings = [
        spelling
        for terminal, spelling in _OFTEN_LEFT_OUT.items()
        if failure.mended_by(terminal, failure.steps[-1], replacing=0)
    ]
    return f"is {' or '.join(spellings)} missing before this?" if spellings else None


def _surplus_parenthesis(failure: ParseFailure) -> str | None:
    if failure.found.type == "RPAR" and not failure.open_brackets():
        return "no ( is open here"
    return None


def _is_word(token: Token) -> bool:
    return re.fullmatch(WORD, token) is not None
