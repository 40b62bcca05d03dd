"""`\\help`: the API's help topics, laid out for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import dmxlite
from dmxlite.errors import did_you_mean
from dmxlite.shell.session import ShellSession

_LEFT_COLUMN = 27
_WIDEST = 100
_MOST_SUMMARIES = 50
_KEYS = {
    "Tab": "complete a keyword or a name",
    "Up, Down, Ctrl-R": "recall and search earlier input",
    "Right": "take the suggestion from earlier input",
    "Alt-Enter": "break the line without running",
    "Ctrl-X Ctrl-E": "edit the input in $EDITOR, then run it",
    "Ctrl-C": "drop the input, or stop the running statement",
    "Ctrl-D": "leave",
}
KINDS = ("statement", "function", "procedure", "algorithm", "parameter", "rowset")
_POINTERS = rf"""
End a statement with ; or with GO on a line of its own.
\help start goes from a CSV file to predictions; then see \help compare and
\help save. For the rest, ask for a name, as in \help insert, or for a list:
  {", ".join(f"{kind}s" for kind in KINDS)}
"""


def show_overview(session: ShellSession, commands: Iterable[tuple[str, str]]) -> None:
    """Show the keys, the commands, and where to read more."""
    tables = ["".join(_entry(*row) for row in rows) for rows in (_KEYS.items(), commands)]
    session.show_text("\n".join(tables) + _POINTERS)


def show(session: ShellSession, asked: str) -> None:
    """Show the help on one topic, or list the topics of a kind or those that match some words."""
    width = min(session.terminal.width, _WIDEST)
    everything = session.engine.call(dmxlite.help_topics)
    kind = asked.lower().removesuffix("s")
    if kind in KINDS:
        session.show_text(_listing([each for each in everything if each.kind == kind], width))
    elif found := dmxlite.help_topics(asked):
        is_one = len({topic.name.lower() for topic in found}) == 1
        session.show_text(_pages(found, width) if is_one else _listing(found, width))
    else:
        close = did_you_mean(asked, (topic.name for topic in everything), most_listed=0)
        raise dmxlite.Error(f"there is no help on {asked}", hint=close or r"\help lists what is")


def _entry(name: str, meaning: str, left: int = _LEFT_COLUMN) -> str:
    start = f"{name}\n{'':{left}}" if len(name) >= left else name.ljust(left)
    return f"{start}{meaning}\n"


def _listing(topics: Sequence["dmxlite.Topic"], width: int) -> str:
    """Lay out names with as much of their summaries as fits, or many names alone in columns."""
    summaries = {topic.name: topic.doc.partition("\n")[0] for topic in topics}
    left = max(map(len, summaries)) + 2
    if len(summaries) > _MOST_SUMMARIES:
        names, across = [f"{name:<{left}}" for name in summaries], max(1, width // left)
        down = -(-len(names) // across)
        lines = ["".join(names[line::down]).rstrip() for line in range(down)]
    else:
        left = min(left, _LEFT_COLUMN)
        summary_width = max(20, width - left)
        lines = [
            _entry(name, textwrap.shorten(summary, summary_width, placeholder="..."), left).rstrip()
            for name, summary in summaries.items()
        ]
    return "\n".join([*lines, "", rf"Ask for one of them, as in \help {topics[0].name}", ""])


def _pages(topics: Sequence["dmxlite.Topic"], width: int) -> str:
    text = "\n".join("\n".join(_page(topic, width)) for topic in topics)
    needs_demo = any("Demo" in topic.example and topic.name != "demo" for topic in topics)
    return text + "\n\\demo makes the objects that examples use.\n" * needs_demo


def _page(topic: "dmxlite.Topic", width: int) -> Iterator[str]:
    yield from _filled(topic.syntax, width, "    ")
    yield ""
    yield from _filled(topic.doc, width, "")
    yield ""
    if topic.example:
        for line in topic.example.splitlines():
            yield from _broken(f"  {line}", width)
        yield ""


def _broken(line: str, width: int) -> Iterator[str]:
    """Break a long line of DMX between tokens, so that it can still be pasted."""
    while len(line) > width:
        starts = [each.start for each in dmxlite.tokens(line) if line[each.start - 1] == " "]
        if not (fitting := [start for start in starts[1:] if start <= width]):
            break
        yield line[: fitting[-1]].rstrip()
        line = f"      {line[fitting[-1] :]}"
    yield line


def _filled(text: str, width: int, hanging: str) -> Iterator[str]:
    for line in text.splitlines():
        indent = "    " if line.startswith(" ") else hanging
        yield textwrap.fill(line, width, subsequent_indent=indent, break_on_hyphens=False)
