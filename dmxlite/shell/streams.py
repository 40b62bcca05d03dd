"""The command's standard streams, made to act alike on every system."""

import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO, cast

if sys.platform == "win32":
    import ctypes
    import msvcrt

    def is_terminal(descriptor: int) -> bool:
        """Say whether a descriptor is a console. `isatty` would say so of NUL too."""
        if not os.isatty(descriptor):
            return False
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))

else:
    is_terminal = os.isatty


class _Nowhere(TextIOWrapper):
    """Discards what is written. Windows would take a plain stream to NUL for a screen."""

    def __init__(self) -> None:
        super().__init__(Path(os.devnull).open("wb"), "utf-8", "replace")  # noqa: SIM115

    def isatty(self) -> bool:
        return False


def for_output(stream: TextIO | None) -> TextIO:
    """Return the stream to use for standard output or standard error, which may be closed."""
    if stream is None or (stream.isatty() and not is_terminal(stream.fileno())):
        return _Nowhere()
    if sys.platform == "win32" and not stream.isatty():
        # Python would use the system's code page, which lacks most of the world's letters.
        encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
        cast(TextIOWrapper, stream).reconfigure(
            encoding=encoding, errors="backslashreplace", newline="\n"
        )
    return stream
