"""Words that the shell answers itself. Registering one also writes its help."""

from collections.abc import Callable
from typing import NamedTuple

from dmxlite.shell.session import Session

_STATEMENTS = """\
End a statement with ; or with GO on a line of its own. For a start:

  CREATE DATA SOURCE Shop FROM 'samples/data';
  CREATE MINING MODEL Buyers (Id LONG KEY, Age LONG CONTINUOUS,
    Bought LONG DISCRETE PREDICT) USING Microsoft_Decision_Trees;
  INSERT INTO Buyers (Id, Age, Bought)
    OPENQUERY(Shop, 'SELECT CustomerKey, Age, BikeBuyer FROM vTargetMail');
  SELECT Bought, PredictHistogram(Bought) AS Chances
    FROM Buyers NATURAL PREDICTION JOIN (SELECT 35 AS Age) AS t;
"""
_KEYS = {
    "Up, Down": "recall earlier statements",
    "Ctrl-R": "search them",
    "Alt-Enter": "break the line without running",
    "Ctrl-C": "drop the input, or stop the running statement",
    "Ctrl-D": "leave",
}


class Command(NamedTuple):
    names: tuple[str, ...]
    summary: str
    run: Callable[[Session], None]


def find_command(text: str) -> Command | None:
    word = text.strip().removesuffix(";").rstrip().lower()
    return next((command for command in COMMANDS if word in command.names), None)


def _help(session: Session) -> None:
    entries = {", ".join(command.names): command.summary for command in COMMANDS} | _KEYS
    lines = "".join(f"{name:<12}{summary}\n" for name, summary in entries.items())
    session.terminal.write(f"{_STATEMENTS}\n{lines}")


def _quit(session: Session) -> None:
    raise EOFError


COMMANDS = (
    Command(("help",), "show this", _help),
    Command(("quit", "exit"), "leave", _quit),
)
