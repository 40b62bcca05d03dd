"""Finding passwords in text. One given as ${VARIABLE} is no secret."""

import re

_SECRET_NAME = (
    "(?:password|passwd|pwd|secret|token|credentials?"
    "|(?:api|access|account|private|secret)[ _]?key)"
)
# In a URL, or as a setting of a connection string.
# No part may scan far and then fail, or a long line would take hours.
_PASSWORD = re.compile(
    r"(://[^/:'\n]*:)(?!\$\{\w+\}@)((?:(?!://[^/:'\n]*:)[^'\n]|'')*)(?=@)"
    rf"|((?:^|[;?&']|%3B)\s*\w*{_SECRET_NAME}(?:\s*=|%3D))"
    r"(?!\{?\$\{\w+\}\}?(?:[;&']|%3B|$))"
    r"((?:\{[^}\n]{0,256}\}|\"[^\"\n]*\"|''|[^;'\n])*)"
    r"|(\spassword\s*=\s*+(?!\{?\$\{)'?)((?:[^'\n]|'')*)",
    re.IGNORECASE,
)
_VARIABLE = r"\$\{\w+\}"
_SUSPECT = rf"""
    {_SECRET_NAME}["']*\s*(=|:|%3D|\s(?=['"]))(?!\s*["']*{_VARIABLE}[;&'"])
    | ://[^/:'"]*:(?!{_VARIABLE}@)[^\n]*@
    | OPENROWSET
    """


def without_passwords(text: str) -> str:
    """Return the text with a star for each character of a password, so that columns do not move."""
    return _PASSWORD.sub(
        lambda match: (match[1] or match[3] or match[5]).ljust(len(match[0]), "*"), text
    )


def may_hold_password(text: str) -> bool:
    """Whether the text might hold a password. It errs towards yes, for where that costs little."""
    return re.search(_SUSPECT, text, re.IGNORECASE | re.VERBOSE) is not None
