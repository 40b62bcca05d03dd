"""What a connection's statements may touch, and what its errors may tell."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from dmxlite.errors import AccessError, Error, InternalError, OperationalError, UnreachableError

_ABSOLUTE_FOLDER = r"""(?<![^\s'"(])(?:[A-Za-z]:|\\)?[\\/](?:[^\s\\/]+[\\/])+"""
_MOST_FRAMES_LOGGED = 5


class Access(NamedTuple):
    """What a connection's statements are allowed to do.

    `write` lets them change the shared catalog, and `external` lets them reach past the
    connection's own sources. With neither, they can read the catalog and those sources, and keep
    SESSION objects.
    """

    write: bool = False
    external: bool = False

    def within(self, other: "Access") -> "Access":
        """Return the access that both this and `other` allow."""
        return Access(self.write and other.write, self.external and other.external)

    def require_write(self) -> None:
        if not self.write:
            raise AccessError(
                "this connection is read-only, so it cannot change the catalog",
                hint="use a SESSION object; or allow it with dmxlite serve --allow-writes, "
                "or with Access(write=True)",
            )

    def require_external(self, action: str) -> None:
        if not self.external:
            raise external_access_error(action)


FULL_ACCESS = Access(write=True, external=True)


def external_access_error(action: str, hint: str | None = None) -> AccessError:
    """Return the error for an action that needs external access."""
    return AccessError(
        f"this connection may not {action}",
        hint=hint or "it can only read the sources given at start-up, with --source or sources=",
    )


def conceal(error: Error, folders: Iterable[os.PathLike[str]]) -> None:
    """Take locations out of an error. The log, which is the operator's, gets them.

    It gets no error that is only about a statement or its values, since those are the client's.
    """
    import logging

    known = sorted(map(os.fspath, folders), key=len, reverse=True)
    message, hint = error.message, error.hint
    if isinstance(error, UnreachableError | InternalError):
        is_ours = isinstance(error, InternalError)
        error.message = "dmxlite failed unexpectedly" if is_ours else "cannot open the data source"
        error.hint = "the log has the reason"
    error.message = _without_folders(error.message, known)
    error.hint = error.hint and _without_folders(error.hint, known)
    error.args = (error.message,)
    if isinstance(error, InternalError):
        log_fault(error.__cause__ or error)
    elif (error.message, error.hint) != (message, hint) and (
        isinstance(error, OperationalError) or any(folder in message for folder in known)
    ):
        logging.getLogger("dmxlite").warning("%s", message)


def log_fault(fault: BaseException) -> None:
    """Log the kind of an unexpected error and where it arose. Its message might hold values."""
    import logging
    import traceback

    frames = traceback.extract_tb(fault.__traceback__)[-_MOST_FRAMES_LOGGED:]
    places = ", from ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    logging.getLogger("dmxlite").error(
        "dmxlite failed unexpectedly: %s at %s", type(fault).__name__, places
    )


def _without_folders(text: str, known: list[str]) -> str:
    """Remove the folders from every path in the text.

    Known ones go first, because the pattern cannot tell where a folder with a space in its name
    ends.
    """
    for folder in known:
        if not folder.endswith(os.sep):  # A root folder tells nothing.
            text = text.replace(folder + os.sep, "").replace(folder, "its folder")
    return re.sub(_ABSOLUTE_FOLDER, "", text)
