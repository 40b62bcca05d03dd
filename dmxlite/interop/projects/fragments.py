"""Make SQL that a project's author wrote fit to stand inside a query of ours."""

import re

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from dmxlite.errors import DataError
from dmxlite.interop.projects.credentials import Credentials, refusal

_TAKES_A_LOGIN = re.compile(
    r"OPENROWSET|OPENDATASOURCE|PWDCOMPARE|PWDENCRYPT|(EN|DE)CRYPTBY\w+|SIGNBY\w+", re.IGNORECASE
)
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_STRINGS = (TokenType.STRING, TokenType.NATIONAL_STRING)


def enclosed(sql: str, where: str, credentials: Credentials, line_break: str) -> str:
    """Put SQL in parentheses that it cannot leave, without its comments. Logins are refused."""
    sql = f"({sql}\n)"
    try:
        tokens = Dialect.get_or_raise("tsql").tokenize(sql)
    except TokenError:
        raise DataError(f"{where} has a quote or a comment that is not closed") from None
    tokens = [token for token in tokens[1:-1] if token.token_type is not TokenType.HINT]
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    for token in tokens:
        _check(token, where, credentials)
    if not _is_one_piece(tokens):
        raise DataError(f"{where} is not one query or expression")
    parts = []
    end = tokens[0].start
    for token in tokens:
        gap = sql[end : token.start]
        parts += [line_break if "\n" in gap else " " * bool(gap), sql[token.start : token.end + 1]]
        end = token.end + 1
    return f"({''.join(parts)})"


def _is_one_piece(tokens: list[Token]) -> bool:
    depth = 0
    for token in tokens:
        depth += _NESTING.get(token.token_type, 0)
        if depth < 0 or token.token_type is TokenType.SEMICOLON:
            return False
    return bool(tokens) and depth == 0


def _check(token: Token, where: str, credentials: Credentials) -> None:
    if token.token_type in _STRINGS or "\\" in token.text:
        credentials.check_value(token.text, where)
    elif _TAKES_A_LOGIN.fullmatch(token.text):
        raise refusal(f"{token.text.upper()} in {where}")
