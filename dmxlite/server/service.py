"""Answering XMLA requests, from bytes to bytes, with no knowledge of HTTP."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import pyarrow as pa

import dmxlite
from dmxlite.common.markup import local_name
from dmxlite.limits import MOST_SERVED_CHARACTERS
from dmxlite.server.cell_types import CellTypes, types_of_result
from dmxlite.server.discovery import discover
from dmxlite.server.replies import Reply, ReplyContent, fault, rowset_writer
from dmxlite.server.requests import Request, named, read_parameter, read_request, text_of
from dmxlite.server.sessions import Run, Sessions
from dmxlite.server.settings import ServerSettings
from dmxlite.server.values import LONG


class Service:
    """Runs requests on clones of a connection, which cannot reach past its sources."""

    def __init__(self, connection: dmxlite.Connection, settings: ServerSettings) -> None:
        confined = connection.clone(dmxlite.Access(write=settings.allow_writes))
        self.sessions = Sessions(confined, settings)
        self._settings = settings

    def answer(self, body: bytes, run: Run) -> Reply:
        """Return the reply to a request. Any failure becomes a fault."""
        try:
            run.check()
            return self._in_session(read_request(body), run)
        except Exception as failure:
            return fault(run.explained(failure, self._settings))

    def _in_session(self, request: Request, run: Run) -> Reply:
        if "BeginSession" in request.headers:
            key = self.sessions.begin()
            try:
                return self._respond(request, key, run)
            except Exception:
                self.sessions.end(key)  # A fault does not tell the client its id.
                raise
        try:
            return self._respond(request, request.session_id, run)
        finally:
            if "EndSession" in request.headers:
                self.sessions.end(request.session_id or "")

    def _respond(self, request: Request, key: str | None, run: Run) -> Reply:
        session = self.sessions.temporary() if key is None else self.sessions.find(key)
        reply_content, command = ReplyContent(self._settings.max_result_mb), request.command
        timeout = LONG.read(request.properties.get("Timeout") or "0", "property Timeout")
        if isinstance(timeout, int) and timeout > 0:
            run.seconds = min(run.seconds, timeout)
        notices: list[str] = []
        if command is not None and local_name(command) == "Cancel":
            other = text_of(named(command).get("SessionID"))
            if running := (self.sessions.find(other) if other else session).run:
                running.cancel()
        else:
            with session.turn(run) as connection:
                if request.name == "Execute":
                    notices = _execute(request, connection, reply_content, run)
                else:
                    table, types = discover(request, connection)
                    reply_content.add_rowset(
                        _rowset(request, table.schema, types, table.to_batches(), run)
                    )
        return reply_content.reply(request.name, key, notices)


def _execute(
    request: Request, connection: dmxlite.Connection, reply_content: ReplyContent, run: Run
) -> list[str]:
    """Run an Execute's statement, add any rows to the reply, and return its notices."""
    if not (statement := _statement(request)).strip():
        return []  # Clients send this to begin and end a session.
    properties = request.properties
    if properties.get("Content") == "None" or properties.get("ExecutionMode") == "Prepare":
        dmxlite.parse(statement)
        return []
    parameters = {
        name: read_parameter(name, value, run.check) for name, value in request.parameters.items()
    }
    run.check()
    with closing(connection.execute(statement, parameters)) as result:
        if len(result.schema):
            types = types_of_result(statement, result.schema)
            reply_content.add_rowset(_rowset(request, result.schema, types, result.batches(), run))
        return result.notices


def _statement(request: Request) -> str:
    if (command := request.command) is None:
        raise dmxlite.InterfaceError("an Execute needs a Command that holds a Statement")
    if local_name(command) != "Statement":
        raise dmxlite.NotSupportedError(
            f"the command {local_name(command)} is not supported; send DMX in a Statement",
            hint="dmxlite convert turns a Create script into DMX",
        )
    if len(command) or len(command.text or "") > MOST_SERVED_CHARACTERS:
        raise dmxlite.ProgrammingError(
            f"a Statement must be text of at most {MOST_SERVED_CHARACTERS:,} characters",
            hint="write < as &lt;, and pass many rows as a rowset parameter",
        )
    return command.text or ""


def _rowset(
    request: Request,
    schema: pa.Schema,
    types: CellTypes,
    batches: Iterable[pa.RecordBatch],
    run: Run,
) -> Iterator[str]:
    # Some clients read an Execute's cells by position, but all read a Discover's by name.
    writer = rowset_writer(schema, nil=request.name == "Execute", types=types)
    content = request.properties.get("Content")
    if content != "Data":
        yield writer.schema
    if content not in ("Schema", "Metadata"):
        for batch in batches:
            for piece in writer.rows(batch):
                run.check()
                yield piece
