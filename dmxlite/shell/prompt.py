"""The interactive shell."""

import os
import sys
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition, completion_is_selected, has_focus
from prompt_toolkit.history import History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

import dmxlite
from dmxlite.shell.commands import COMMAND_LINE, run_command
from dmxlite.shell.editing import STYLE, DmxColours, DmxCompleter, PrivateHistory, history_path
from dmxlite.shell.session import ShellSession
from dmxlite.shell.terminal import Terminal

PROMPT = "dmx> "
IN_TRANSACTION = "dmx*> "
CONTINUATION = "...> "


def interact(session: ShellSession, is_saved: bool) -> None:
    """Read and run statements until the user leaves."""
    greeting = rf"dmxlite {dmxlite.__version__}. End statements with ; or type \help."
    session.terminal.status(greeting, style=None)  # A style would make the prompt wait for Rich.
    if not is_saved:
        session.terminal.status(r"Models last until you leave; see \help save.", style=None)
    if sys.platform == "win32":  # The prompt knows only Linux's editors.
        os.environ.setdefault("EDITOR", "notepad")
    prompt: PromptSession[str] = PromptSession(
        lambda: IN_TRANSACTION if session.engine.in_transaction else PROMPT,
        multiline=True,
        prompt_continuation=lambda _, __, is_wrapped: "" if is_wrapped else CONTINUATION,
        lexer=DmxColours(),
        style=STYLE,
        completer=DmxCompleter(session),
        complete_in_thread=True,
        auto_suggest=AutoSuggestFromHistory(),
        enable_open_in_editor=True,
        tempfile_suffix=".dmx",
        reserve_space_for_menu=6,
        key_bindings=_key_bindings(),
        history=_open_history(session.terminal),
        # The prompt stays on the screen when rows are sent to a file.
        output=create_output(always_prefer_tty=True),
    )
    prompt.app.after_render += lambda _: session.engine.prepare()
    try:
        with suppress(EOFError):
            while True:
                with suppress(KeyboardInterrupt):
                    answer(session, _read(session, prompt))
    finally:
        session.close_file()


def _read(session: ShellSession, prompt: PromptSession[str]) -> str:
    draft, session.draft = session.draft, None
    if draft is None:
        return prompt.prompt()
    return prompt.prompt(default=draft, pre_run=lambda: _edit(prompt))


def _edit(prompt: PromptSession[str]) -> None:
    prompt.default_buffer.open_in_editor()


def answer(session: ShellSession, text: str) -> None:
    """Run what was entered: any commands, and then any statements. Errors are shown, not raised."""
    try:
        while line := COMMAND_LINE.match(text):
            run_command(session, line[1])
            text = text[line.end() :]
        if text.strip():
            session.last_input = text
            session.run_alone(text)
    except KeyboardInterrupt:
        session.terminal.notice("interrupted")
    except (EOFError, BrokenPipeError):
        raise
    except OSError as error:
        hint = "rows go to the screen again" if session.file_output else None
        session.terminal.error(dmxlite.Error(f"cannot write: {error.strerror}", hint=hint))
        with suppress(OSError):
            session.close_file()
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

    @keys.add("enter", filter=completion_is_selected)
    def take_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("tab", filter=has_focus(DEFAULT_BUFFER))
    def complete(event: KeyPressEvent) -> None:
        buffer, document = event.current_buffer, event.current_buffer.document
        if not (document.on_first_line or document.current_line_before_cursor.strip()):
            buffer.insert_text("    ")
        elif buffer.complete_state and buffer.complete_state.complete_index is not None:
            buffer.complete_next()
        else:  # Not the menu's, which may be a keystroke behind.
            offers = buffer.completer.get_completions(document, CompleteEvent(False, True))
            buffer.complete_state = CompletionState(document, list(offers))
            _take_first(buffer)

    return keys


def _is_ready() -> bool:
    """Whether Enter should run the input, rather than start a new line."""
    text = get_app().current_buffer.text
    while line := COMMAND_LINE.match(text):
        text = text[line.end() :]
    return not text.strip() or dmxlite.is_complete(text)


def _take_first(buffer: Buffer) -> None:
    """Insert the first completion. The menu stays open only if there is a choice."""
    count = len(buffer.complete_state.completions) if buffer.complete_state else 0
    if count:
        buffer.go_to_completion(0)
    if count <= 1:
        buffer.complete_state = None


def _open_history(terminal: Terminal) -> History:
    path = history_path()
    try:
        return PrivateHistory(path)
    except OSError as error:
        terminal.notice(f"notice: history will not be saved in {path}: {error.strerror}")
        return InMemoryHistory()
