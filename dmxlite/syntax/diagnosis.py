"""Saying in the user's terms why a text does not parse."""

import unicodedata

from lark import Token

from dmxlite.errors import ParseError, Span
from dmxlite.syntax.hints import ParseFailure, hint_for
from dmxlite.syntax.lexer import END, span_of

_MOST_QUOTED = 40

_UNCLOSED = {
    "'": ("string", "end it with ', and write a quote inside it twice: 'it''s'"),
    '"': ("string", 'end it with ", and write a double quote inside it twice'),
    "[": ("name", "end it with ], and write a ] inside it twice: [a]]b]"),
    "/": ("comment", "end it with */"),
}
_TYPOGRAPHIC_QUOTES = "\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u00ab\u00bb\u2032\u2033\u00b4"
_SYMBOL_HINTS = {
    "`": "put names in square brackets and text in plain quotes: [Bike Buyer], 'text'",
    "\\": "commands such as \\help work only at the shell's prompt, before any statement",
    "?": "parameters have names: @age",
    ":": "parameters are written @name",
    "@": "a parameter's name follows the @ directly: @age",
    "%": "in a holdout write PERCENT; in a name it needs square brackets",
    "&": "join text with +, and conditions with AND",
    "|": "join text with +, and conditions with OR",
    "]": "no [ opens it; inside a bracketed name, write ] twice",
}

_KINDS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a string",
    "PARAMETER": "a @parameter",
    END: "the end of the statement",
}
_OPERAND_STARTS = {
    "NAME", "NUMBER", "STRING", "PARAMETER", "TRUE", "FALSE", "NULL", "CASE", "EXISTS", "LPAR",
    "PLUS", "MINUS",
}  # fmt: skip
_OPERATORS = {
    "+", "-", "*", "/", "=", "<>", "!=", "<", "<=", ">", ">=", "!", ".", "(",
    "AND", "OR", "NOT", "IS", "IN", "BETWEEN", "LIKE",
}  # fmt: skip


def diagnose(text: str, start: str) -> ParseError:
    """Return the error for a text that the grammar's rule `start` rejects."""
    failure = ParseFailure(text, start)
    found = failure.found
    if found.type == "UNCLOSED":
        what, hint = _UNCLOSED[found[0]]
        return ParseError(f"this {what} is never closed", span=_first_character(found), hint=hint)
    for token in failure.tokens[
        failure.number : failure.number + 2
    ]:  # It may cut a keyword in two.
        if token.type == "SYMBOL" and span_of(token).start <= span_of(found).end:
            return _stray_character(token)
    if found.type in (END, "SEMICOLON") and failure.expected & {"RPAR", "RBRACE"}:
        opening = failure.tokens[failure.open_brackets()[-1]]
        hint = f"add the missing {')' if opening.type == 'LPAR' else '}'}"
        return ParseError(f"this {opening} is never closed", span=span_of(opening), hint=hint)
    message = f"expected {_what_fits(failure)}, but found {_describe(found)}"
    return ParseError(message, span=span_of(found), hint=hint_for(failure))


def _first_character(token: Token) -> Span:
    start = span_of(token).start
    return Span(start, start + 1)


def _stray_character(token: Token) -> ParseError:
    character = token.value
    details = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    shown = f"{character} ({details})" if character.isprintable() else details
    if character in _TYPOGRAPHIC_QUOTES:
        message = f"found the typographic quote {shown}"
        hint = "word processors and web pages put these in; use a plain ' instead"
        return ParseError(message, span=span_of(token), hint=hint)
    if character in _SYMBOL_HINTS:
        hint = _SYMBOL_HINTS[character]
    elif not character.isprintable():
        hint = "it is invisible, and may come from pasting or from the file's encoding; delete it"
    elif unicodedata.category(character) == "Pd" or character == "\u2212":
        hint = "use a plain - instead"
    else:
        hint = "a name that holds it needs square brackets, and text needs quotes"
    return ParseError(f"unexpected character {shown}", span=span_of(token), hint=hint)


def _describe(token: Token) -> str:
    if token.type in ("STRING", END):  # A string is never repeated: it may hold a password.
        return _KINDS[token.type]
    if len(token) > _MOST_QUOTED:
        return f"{token[:_MOST_QUOTED]}..."
    return _quoted(token.value) if token.type not in _KINDS else token.value


def _quoted(spelling: str) -> str:
    return spelling if spelling[0].isalpha() else f"'{spelling}'"


def _what_fits(failure: ParseFailure) -> str:
    """Describe what the parser would have accepted, without listing every operator."""
    expected = failure.expected - {"SEMICOLON"}
    if "CREATE" in expected:
        return "a statement such as SELECT, CREATE, INSERT or CALL"
    if expected >= _OPERAND_STARTS:
        return "an expression"
    kinds = [description for terminal, description in _KINDS.items() if terminal in expected]
    spellings = [
        spelling for terminal, spelling in failure.spellings.items() if terminal in expected
    ]
    if "PREDICT" in expected:
        spellings = [spelling for spelling in spellings if not spelling[0].isalpha()]
        examples = "KEY, DISCRETE, CONTINUOUS" if "DISCRETE" in expected else "REGRESSOR"
        kinds = [f"a word such as {examples} or PREDICT"]
    elif {"AND", "PLUS"} & expected:
        spellings = [spelling for spelling in spellings if spelling not in _OPERATORS]
        kinds.insert(0, "an operator" if "OR" in expected else "AND")
    elif "DOT" in expected and len(spellings) > 2:  # Any name could go on with these.
        spellings = [spelling for spelling in spellings if spelling not in ".(!"]
    *others, last = [*map(_quoted, spellings), *kinds]
    return f"{', '.join(others)} or {last}" if others else last
