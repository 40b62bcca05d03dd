"""What the prompt offers while the user types: colours, completions and history."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

import dmxlite
from dmxlite.passwords import may_hold_password
from dmxlite.shell.commands import COMMANDS, find_command
from dmxlite.shell.manual import KINDS
from dmxlite.shell.session import ShellSession

# The terminal's own palette, which suits its background.
STYLE = Style.from_dict(
    {
        "keyword": "ansiblue bold",
        "function": "ansicyan",
        "string": "ansigreen",
        "number": "ansimagenta",
        "parameter": "ansiyellow",
        "comment": "ansibrightblack",
    }
)
_BEGUN_PATH = re.compile(r"\b(?i:FROM\s+|TO\s+|SystemSuggestStructure\s*\(\s*)'([^'\n]*)\Z")


class DmxColours(Lexer):
    """Colours the input by the kinds of its tokens."""

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        text, end = document.text, 0
        fragments: StyleAndTextTuples = []
        # The first prompt is empty, and so need not wait for the parser to load.
        if text and not text.startswith("\\"):
            for token in dmxlite.tokens(text):
                fragments.append(("", text[end : token.start]))
                fragments.append((f"class:{token.kind}", text[token.start : token.end]))
                end = token.end
        lines = list(split_lines([*fragments, ("", text[end:])]))
        return lambda number: lines[number] if number < len(lines) else []


class DmxCompleter(Completer):
    """Completes statements, commands, their arguments and file paths."""

    def __init__(self, session: ShellSession) -> None:
        self._session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        # Unasked, a menu opens only within a word or after a dot.
        if not (event.completion_requested or typed[-1:].isalnum() or typed[-1:] in "_.[$\\/"):
            return
        if typed.lstrip().startswith("\\"):
            offers = self._in_command(typed.lstrip(), event)
        elif path := _BEGUN_PATH.search(typed):
            offers = _paths(path[1], event)
        else:
            offers = self._in_statement(document.text, len(typed))
        for offer in offers:
            is_typed = offer.text.lower() == typed[len(typed) + offer.start_position :].lower()
            if event.completion_requested or not is_typed:
                yield offer

    def _in_statement(self, text: str, cursor: int) -> Iterator[Completion]:
        for offer in self._session.engine.connection.complete(text, cursor):
            yield Completion(offer.text, offer.start - cursor, display_meta=offer.kind)

    def _in_command(self, typed: str, event: CompleteEvent) -> Iterator[Completion]:
        word, space, argument = typed.partition(" ")
        if not space:
            for command in COMMANDS:
                if command.names[0].startswith(word):
                    yield Completion(command.names[0], -len(word), display_meta=command.summary)
        elif found := find_command(word):
            yield from self._arguments(found.takes, argument.lstrip(), event)

    def _arguments(self, takes: str, typed: str, event: CompleteEvent) -> Iterator[Completion]:
        if takes.startswith(("NAME", "[NAME", "MODEL")):
            statement = f"DELETE FROM {'MINING MODEL ' * takes.startswith('MODEL')}{typed}"
            offers = self._in_statement(statement, len(statement))
            yield from (offer for offer in offers if offer.display_meta_text != "keyword")
        elif "FILE" in takes:
            yield from _paths(typed, event)
        elif "TOPIC" in takes:
            topics = self._session.engine.call(dmxlite.help_topics)
            names = dict.fromkeys(
                [*(f"{kind}s" for kind in KINDS), *(each.name for each in topics)]
            )
            for name in sorted(names, key=lambda name: not name.lower().startswith(typed.lower())):
                if typed.lower() in name.lower():
                    yield Completion(name, -len(typed))
        elif "|" in takes:
            choices = takes.strip("[]").split("|")
            yield from (Completion(each, -len(typed)) for each in choices if each.startswith(typed))


def _paths(typed: str, event: CompleteEvent) -> Iterator[Completion]:
    yield from PathCompleter(expanduser=True).get_completions(Document(typed), event)


def history_path() -> Path:
    """Return the file that keeps what was typed in earlier sessions."""
    return user_data_path("dmxlite", appauthor=False) / "history"


class PrivateHistory(FileHistory):
    """Earlier input, kept in a file that only the user can read.

    An entry that may hold a password can be recalled in this session, but is not saved.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)
        super().__init__(path)

    def store_string(self, string: str) -> None:
        if not may_hold_password(string):
            with suppress(OSError):  # A full disk should not keep the statement from running.
                super().store_string(string)
