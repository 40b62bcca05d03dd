"""Writing JSON replies, and choosing the status of an error."""

import json
from collections.abc import Iterable

import dmxlite
from dmxlite.errors import UnknownModelError
from dmxlite.server.http import HttpError, HttpReply
from dmxlite.server.sessions import LateError, OversizedResultError
from dmxlite.server.settings import MEGABYTE

_JSON = ((b"content-type", b"application/json"),)
_LONGEST_MESSAGE = 4000
# An error has the status of the first kind here that it is of.
_STATUSES = {
    UnknownModelError: 404,
    dmxlite.AccessError: 403,
    dmxlite.InterfaceError: 400,
    dmxlite.ProgrammingError: 400,
    dmxlite.DataError: 422,
    dmxlite.NotSupportedError: 422,
    OversizedResultError: 422,
    LateError: 504,
    dmxlite.OperationalError: 503,
    dmxlite.Error: 500,
}
# What is not ASCII is escaped, so that even half of a surrogate pair can be sent back.
as_json = json.JSONEncoder(check_circular=False, allow_nan=False).encode


def json_reply(pieces: Iterable[str], most_mb: float) -> HttpReply:
    """Join the pieces of a JSON text into a reply, and fail as soon as it is over the limit."""
    body = bytearray()
    for piece in pieces:
        body += piece.encode()
        if len(body) > most_mb * MEGABYTE:
            raise OversizedResultError(most_mb)
    return HttpReply(200, bytes(body) + b"\n", _JSON)


def json_error(error: dmxlite.Error) -> HttpReply:
    """Return an error as a reply. Its type is the nearest of the classes that Python users see."""
    if isinstance(error, HttpError):
        status, headers = error.status, error.headers
    else:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        headers = ()
    names = (kind.__name__ for kind in type(error).__mro__)
    described = {
        "type": next(name for name in names if name in dmxlite.__all__),
        "message": error.message[:_LONGEST_MESSAGE],
        "hint": error.hint and error.hint[:_LONGEST_MESSAGE],
        "line": error.line,
        "column": error.column,
    }
    return HttpReply(status, f"{as_json({'error': described})}\n".encode(), _JSON + headers)
