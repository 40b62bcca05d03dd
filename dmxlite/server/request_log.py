"""The log's line for each request. Neither a body nor an error's message goes into it."""

import asyncio
import logging
from datetime import UTC, datetime

from dmxlite.server.http import Exchange, HttpReply

_LONGEST_PATH = 200


class RequestLog:
    """Logs who asked for which path, and the reply's status, size and time.

    The lines of one turn of the event loop go out as one record, since a record costs as much as
    a prediction.
    """

    def __init__(self) -> None:
        self._logger = logging.getLogger("dmxlite.requests")
        self._lines: list[str] = []

    def add(self, exchange: Exchange, reply: HttpReply, seconds: float) -> None:
        """Log a request whose reply is about to be sent."""
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._flush)
        client = (exchange.connection.client or ("-",))[0]
        self._lines.append(
            f"{client} {exchange.method} {exchange.path[:_LONGEST_PATH]} "
            f"{reply.status} {len(reply.body)} B {seconds * 1000:.1f} ms"
        )

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._logger.info("\n".join([f"{now} {line}" for line in lines]))
