"""The names of the columns that hold each state's probability, such as `Bike Buyer=1`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from dmxlite.errors import bracket
from dmxlite.interop.sql.dialects import Dialect
from dmxlite.runtime.monitor import Monitor

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class StateColumn(NamedTuple):
    target: str
    state: str


def state_headings(
    columns: Sequence[StateColumn], others: Iterable[str], dialect: Dialect, monitor: Monitor
) -> list[str]:
    """A name for each column that the database takes whole, and tells from all the others.

    One that has to be changed ends in a number, as `y=a~1`, and a notice says whose it is.
    """
    room = dialect.most_name_bytes
    # PostgreSQL cuts a long name short by itself.
    taken = {_compared(_cut(name, room)) for name in others}
    exact: dict[int, str] = {}
    for position, name in enumerate(map("=".join, columns)):
        if name == _cut(name, room) and not _CONTROL.search(name) and _compared(name) not in taken:
            exact[position] = name
            taken.add(_compared(name))
    numbers = count(1)

    def changed(column: StateColumn) -> str:
        candidates = (_numbered(column, number, room) for number in numbers)
        name = next(name for name in candidates if _compared(name) not in taken)
        monitor.notice(f"the probability of {column.state!r} is in the column {bracket(name)}")
        return name

    return [exact.get(position) or changed(column) for position, column in enumerate(columns)]


def _numbered(column: StateColumn, number: int, room: int) -> str:
    """A long target leaves at least half of the room to the state."""
    ending = f"~{number}"
    room -= len(ending)
    target, state = (_CONTROL.sub(" ", text) for text in column)
    target = _cut(target, max(room // 2, room - 1 - len(state.encode())))
    return _cut(f"{target}={state}", room) + ending


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _compared(name: str) -> str:
    """SQL Server ignores letter case, the width of letters and trailing spaces in a name."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(" ")
