"""Telling whether text has a password written in it. One given as `${VAR}` is no secret."""

import re

_VARIABLE = r"\$\{\w+\}"
_PASSWORD = re.compile(
    rf"""
    (password|passwd|pwd|secret|token|(api|access|account|private)[ _]?key)
    \s*(=|%3D)(?!\s*(["'{{]*{_VARIABLE}["'}}]*\s*)?([;&]|%3B|'[,)]|$))
    | ://[^/:'"]*:(?!({_VARIABLE})?@)[^\n]*@
    """,
    re.IGNORECASE | re.VERBOSE,
)


def holds_password(text: str) -> bool:
    return _PASSWORD.search(text) is not None
