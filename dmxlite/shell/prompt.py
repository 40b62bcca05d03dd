"""The interactive shell."""

import sys
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

import dmxlite
from dmxlite.shell.commands import find_command
from dmxlite.shell.history import PrivateHistory, history_path
from dmxlite.shell.session import Session
from dmxlite.shell.terminal import Terminal

PROMPT = "dmx> "
CONTINUATION = "...> "


def interact(session: Session) -> None:
    """Read and run statements until the user leaves."""
    session.terminal.status(f"dmxlite {dmxlite.__version__}. End statements with ; or type help.")
    prompt: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation=CONTINUATION,
        key_bindings=_key_bindings(),
        history=_open_history(session.terminal),
        # The prompt stays on the screen when rows are sent to a file.
        output=create_output(sys.stdout, always_prefer_tty=True),
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                _answer(session, prompt.prompt())


def _answer(session: Session, text: str) -> None:
    try:
        if command := find_command(text):
            command.run(session)
        elif text.strip():
            with session.output() as output:
                session.run(text, None, output)
    except KeyboardInterrupt:
        session.terminal.notice("interrupted")
    except (EOFError, OSError):
        raise
    except Exception as fault:  # Whatever went wrong, the trained models are worth keeping.
        session.terminal.error(fault)


def _key_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER) & Condition(_is_ready))
    def submit(event: KeyPressEvent) -> None:
        event.current_buffer.validate_and_handle()

    # Indenting for the user would double the indents of a script that arrives as keystrokes.
    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER) & ~Condition(_is_ready))
    @keys.add("escape", "enter", filter=has_focus(DEFAULT_BUFFER))
    def break_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


def _is_ready() -> bool:
    text = get_app().current_buffer.text
    return not text.strip() or find_command(text) is not None or dmxlite.is_complete(text)


def _open_history(terminal: Terminal) -> History:
    path = history_path()
    try:
        return PrivateHistory(path)
    except OSError as error:
        terminal.notice(f"notice: history will not be saved in {path}: {error.strerror}")
        return InMemoryHistory()
