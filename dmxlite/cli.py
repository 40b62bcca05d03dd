"""The `dmxlite` command."""

import atexit
import errno
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import dmxlite
from dmxlite.shell.arguments import Inline, parameter_value, parse_arguments
from dmxlite.shell.streams import for_output, is_terminal
from dmxlite.shell.terminal import Terminal

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class Exit(IntEnum):
    """The command's exit status."""

    SUCCESS = 0
    FAILURE = 1
    WRONG_CALL = 2
    INTERRUPTED = 130


class Script(NamedTuple):
    """A script's text, and its file if it came from one."""

    text: str
    path: str | None = None


def main(words: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the process's own. Return its exit status."""
    rows, messages = for_output(sys.stdout), for_output(sys.stderr)
    call = parse_arguments(sys.argv[1:] if words is None else words)
    # Scanning the libraries' objects as they load, and again at exit, is a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    terminal = Terminal(rows, messages)
    try:
        with terminal.showing_log():
            if call.command == "convert":
                return _convert(call, terminal)
            if call.command == "prepare":
                return _prepare(terminal)
            if call.command == "serve":
                return _serve(call)
            return _check(call, terminal) if call.command == "check" else _run(call, terminal)
    except KeyboardInterrupt:
        terminal.notice("interrupted")
        return Exit.INTERRUPTED
    except dmxlite.Error as error:
        # Statements report their own errors, so this is a script or an option that is unusable.
        terminal.error(error)
        return Exit.WRONG_CALL
    except OSError as error:
        return _abandon_output(error, terminal)
    except Exception as fault:
        terminal.error(fault)
        return Exit.FAILURE


def _abandon_output(error: OSError, terminal: Terminal) -> Exit:
    """Stop writing after a write has failed. A reader that closed the pipe is no failure."""
    closed_pipe = error.errno in _CLOSED_PIPE
    if not closed_pipe:
        terminal.error(dmxlite.Error(f"cannot write the output: {error.strerror}"))
    # Python flushes both streams once more as it exits, and would complain aloud.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return Exit.SUCCESS if closed_pipe else Exit.FAILURE


def _check(call: Namespace, terminal: Terminal) -> Exit:
    scripts = [_read(script) for script in call.scripts]
    errors = [error for script in scripts for error in dmxlite.check(script.text, script.path)]
    for error in errors:
        terminal.error(error)
    return Exit.FAILURE if errors else Exit.SUCCESS


def _convert(call: Namespace, terminal: Terminal) -> Exit:
    conversion = dmxlite.convert(call.project, sources=dict(call.source))
    terminal.write_data(conversion.script)
    for omission in conversion.omissions:
        terminal.notice(omission)
    return Exit.SUCCESS


def _prepare(terminal: Terminal) -> Exit:
    """Do all that a first run would wait for: Python's bytecode, the parser and the kernels."""
    from compileall import compile_dir

    from dmxlite.runtime.preparing import prepare_all

    compile_dir(dmxlite.__path__[0], quiet=2)
    dmxlite.check("SELECT 1")
    count = prepare_all(terminal.progress.update)
    terminal.status(f"{count:,} kernels are ready")
    return Exit.SUCCESS


def _serve(call: Namespace) -> Exit:
    from dmxlite.server.listening import serve
    from dmxlite.server.options import settings_of

    settings = settings_of(call)
    access = dmxlite.Access(write=settings.allow_writes)
    with dmxlite.connect(
        call.catalog, sources=dict(call.source), access=access, strict=call.strict
    ) as connection:
        serve(connection, settings)
    return Exit.SUCCESS


def _run(call: Namespace, terminal: Terminal) -> Exit:
    """Run the scripts, or open the shell if there are none and the input is a terminal."""
    from dmxlite.runtime.preparing import compiling_side_by_side
    from dmxlite.shell.engine import BackgroundEngine, Engine
    from dmxlite.shell.session import ShellSession
    from dmxlite.shell.settings import ShellSettings

    interactive = not call.scripts and is_terminal(0)
    # A misspelt last file should fail before the first one has trained for an hour.
    scripts = [] if interactive else [_read(script) for script in call.scripts or ["-"]]
    connect = partial(
        dmxlite.connect,
        call.catalog,
        sources=dict(call.source),
        on_progress=terminal.progress.update,
        scheduler=call.scheduler,
        strict=call.strict,
    )
    is_new = call.catalog and not os.path.exists(os.path.expanduser(call.catalog))  # noqa: PTH110, PTH111
    engine = BackgroundEngine(connect) if interactive else Engine(connect)
    if call.catalog or call.scheduler is not None or not interactive:
        _ = engine.connection  # A catalog or a cluster that cannot be opened is a wrong call.
    if is_new and terminal.messages_on_screen:
        terminal.status(f"started a new catalog in {call.catalog}")
    settings = ShellSettings(call.format, terminal.messages_on_screen, interactive, raw=call.raw)
    parameters = {
        name.removeprefix("@").lower(): parameter_value(text) for name, text in call.param
    }
    session = ShellSession(engine, terminal, settings, dict(parameters))
    with closing(engine), compiling_side_by_side(ahead=interactive):
        if interactive:
            from dmxlite.shell.prompt import interact

            interact(session, is_saved=bool(call.catalog))
            if engine.in_transaction:
                terminal.notice("the open transaction was rolled back")
            return Exit.SUCCESS
        with session.output() as output:
            succeeded = all(session.run(text, path, output) for text, path in scripts)
        if succeeded and engine.in_transaction:
            message = "the run ended inside a transaction, which was rolled back"
            terminal.error(dmxlite.Error(message, hint="end it with COMMIT"))
            return Exit.FAILURE
    return Exit.SUCCESS if succeeded else Exit.FAILURE


def _read(script: str | Inline) -> Script:
    if isinstance(script, Inline):
        return Script(script.text)
    if script == "-":
        if sys.stdin is None:
            raise dmxlite.Error("cannot read standard input: it is closed")
        return Script(dmxlite.read_script(sys.stdin.buffer))
    return Script(dmxlite.read_script(script), script)
