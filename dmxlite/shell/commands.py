"""The commands, such as `\\help`, that the shell answers itself.

Registering one also gives it its help and its completion.
"""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import dmxlite
from dmxlite.errors import bracket, did_you_mean
from dmxlite.shell import content_tree, listings, manual
from dmxlite.shell.arguments import FORMAT_NAMES, parameter_value
from dmxlite.shell.session import ShellSession

# No statement begins with these words, so they need no backslash.
COMMAND_LINE = re.compile(r"\s*+((?:\\|(?i:help|quit|exit)\b)[^\n]*+)")
_Run: TypeAlias = Callable[[ShellSession, str], None]
_FORMATS_BY_SUFFIX = {f".{name}": name for name in FORMAT_NAMES} | {".md": "markdown"}


class Command(NamedTuple):
    """One of the shell's commands: its names, its argument, its line of help and its function."""

    names: tuple[str, ...]
    takes: str  # In square brackets if it may be left out.
    summary: str
    run: _Run

    @property
    def usage(self) -> str:
        return f"{', '.join(self.names[:2])} {self.takes}".strip()


COMMANDS: list[Command] = []


def command(names: str, takes: str, summary: str) -> Callable[[_Run], _Run]:
    """Return a decorator that registers a command under `names`, which spaces separate."""

    def register(run: _Run) -> _Run:
        COMMANDS.append(Command(tuple(names.split()), takes, summary, run))
        return run

    return register


def find_command(word: str) -> Command | None:
    """Return the command that has this name, or None."""
    return next((each for each in COMMANDS if word.lower() in each.names), None)


def run_command(session: ShellSession, line: str) -> None:
    """Run a line that starts with a command, once its argument is seen to fit."""
    word, _, argument = re.sub(r"\s", " ", line).strip().removesuffix(";").partition(" ")
    argument = argument.strip()
    if (found := find_command(word)) is None:
        close = did_you_mean(word, [each.names[0] for each in COMMANDS], most_listed=0)
        hint = re.sub(r"[\[\]]", "", close) if close else r"\help lists the commands"
        if session.engine.call(lambda: _is_guide(word[1:].lower())):
            hint = rf"see \help {word[1:]}"
        raise dmxlite.Error(f"there is no command {word}", hint=hint)
    if "|" in found.takes:
        argument = argument.lower()
        fits = argument in ("", *found.takes.strip("[]").split("|"))
    else:
        fits = bool(found.takes) if argument else found.takes[:1] in ("", "[")
    if not fits:
        fault = f"cannot take {argument}" if argument else "needs more"
        raise dmxlite.Error(f"{word} {fault}", hint=f"write {word} {found.takes}".strip())
    found.run(session, argument)


def _is_guide(name: str) -> bool:
    return any((each.kind, each.name) == ("guide", name) for each in dmxlite.help_topics(name))


@command(r"\help \h \? help", "[TOPIC]", "show this, or explain a statement, function...")
def _help(session: ShellSession, topic: str) -> None:
    if not topic:
        manual.show_overview(session, [(each.usage, each.summary) for each in COMMANDS])
    elif found := find_command(topic):
        session.show_text(f"{found.usage}: {found.summary}\n")
    else:
        manual.show(session, topic)


@command(r"\demo", "", "train the models that the help's examples use")
def _demo(session: ShellSession, _: str) -> None:
    (demo,) = session.engine.call(lambda: dmxlite.help_topics("demo"))
    session.run_alone(demo.example)


command(r"\describe \d", "[NAME]", "list all objects, or one's tables or columns")(
    listings.describe
)
command(r"\dmx", "NAME", "print the DMX that creates an object")(listings.show_dmx)
command(r"\tree", "MODEL [DEPTH]", "draw what a model learnt")(content_tree.show_tree)


@command(r"\report", "NAME", "open its charts and viewers in a browser")
def _report(session: ShellSession, name: str) -> None:
    import tempfile
    import webbrowser

    path = Path(tempfile.mkdtemp(prefix="dmxlite-"), "report.html")
    call = f"CALL SystemWriteReport({bracket(listings.unquoted(name))}, @path)"
    try:
        session.query(call, path=str(path))
    except BaseException:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    opened = webbrowser.open(path.as_uri())
    session.terminal.status(f"opened {path}" if opened else f"found no browser to open {path}")


@command(r"\run \i", "[FILE]", "run a script, or the last statements typed or shown")
def _run(session: ShellSession, file: str) -> None:
    if file:
        session.run_alone(dmxlite.read_script(_path(file)), str(_path(file)))
    else:
        session.run_alone(session.last_input)


@command(r"\edit \e", "[FILE]", "open the same in $EDITOR, to run from the prompt")
def _edit(session: ShellSession, file: str) -> None:
    session.draft = dmxlite.read_script(_path(file)) if file else session.last_input


@command(r"\set", "NAME=VALUE", "give @NAME a value")
def _set(session: ShellSession, pair: str) -> None:
    if not (found := re.fullmatch(r"@?(\w+) *= *(.*)", pair)):
        raise dmxlite.Error("a name and = go before the value", hint=r"write \set age=35")
    text = listings.unquoted(found[2]) if found[2].startswith(("'", '"')) else found[2]
    session.parameters[found[1].lower()] = parameter_value(text) if text == found[2] else text


@command(r"\format \f", f"[{'|'.join(FORMAT_NAMES)}]", "choose how rows are written")
def _format(session: ShellSession, name: str) -> None:
    session.settings.format_name = name or session.settings.format_name
    session.terminal.status(f"the format is {session.settings.format_name}")


@command(r"\output \o", "[FILE]", "send rows to a new file, or to the screen again")
def _output(session: ShellSession, file: str) -> None:
    session.close_file()
    if not file:
        session.terminal.status("rows go to the screen")
        return
    path = _path(file)
    format_name = _FORMATS_BY_SUFFIX.get(path.suffix.lower(), session.settings.format_name)
    try:
        stream = path.open("x", encoding="utf-8")
    except (OSError, ValueError) as error:
        raise dmxlite.Error(f"cannot create {path}: {getattr(error, 'strerror', error)}") from None
    session.file_output = session.new_output(format_name, session.terminal.with_rows(stream))
    session.terminal.status(rf"rows go to {path}, as {format_name}, until the next \output")


@command(r"\vertical \x", "[on|off|auto]", "list each row's columns down the page")
def _vertical(session: ShellSession, choice: str) -> None:
    choice = choice or ("auto" if session.settings.vertical else "on")
    session.settings.vertical = None if choice == "auto" else choice == "on"
    session.terminal.status(f"the vertical layout is {choice}")


@command(r"\pager", "[on|off]", "show long output in $PAGER")
def _pager(session: ShellSession, choice: str) -> None:
    session.settings.pager = _switch(session, "the pager", session.settings.pager, choice)


@command(r"\timing", "[on|off]", "show each statement's time")
def _timing(session: ShellSession, choice: str) -> None:
    session.settings.timing = _switch(session, "timing", session.settings.timing, choice)


@command(r"\quit \q quit exit", "", "leave")
def _quit(session: ShellSession, _: str) -> None:
    raise EOFError


def _switch(session: ShellSession, what: str, was_on: bool, choice: str) -> bool:
    is_on = choice == "on" if choice else not was_on
    session.terminal.status(f"{what} is {'on' if is_on else 'off'}")
    return is_on


def _path(text: str) -> Path:
    return Path(os.path.expanduser(listings.unquoted(text)))  # noqa: PTH111 (Path's raises)
