"""The web application: who may ask, how much, and for how long, in XMLA and in JSON alike."""

import asyncio
import re
import secrets
from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import TypeVar

import dmxlite
from dmxlite.limits import MOST_REQUESTS_AT_WORK
from dmxlite.server.http import Exchange, HttpError, HttpReply, Message, Receive, Send
from dmxlite.server.json_api.replies import json_error
from dmxlite.server.json_api.routes import Endpoint, is_json_path, route
from dmxlite.server.json_api.service import JsonService
from dmxlite.server.memory import Claim, MemoryWatch, SetSystemLimit
from dmxlite.server.replies import fault
from dmxlite.server.request_log import RequestLog
from dmxlite.server.service import Service
from dmxlite.server.sessions import Run, out_of_memory
from dmxlite.server.settings import MEGABYTE, ServerSettings

_Done = TypeVar("_Done")
_SECONDS_BETWEEN_CHECKS = 0.05
# Microsoft's clients offer binary XML and compression in this header. All noughts declines both.
_NEGOTIATION = b"x-transport-caps-negotiation-flags"
_XML = ((_NEGOTIATION, b"0,0,0,0,0"), (b"content-type", b"text/xml; charset=utf-8"))
_CHALLENGE = ((b"www-authenticate", b'Basic realm="dmxlite", charset="UTF-8"'),)
_HOST = re.compile(rb"(\[[^]]*\]|[^:]*)(?::\d*)?")
_LARGEST_GATHERED_BYTES = 4096
_MOST_GATHERED = 64
_SECONDS_GATHERING = 0.005


@dataclass
class _Gathering:
    """Small requests for one model's predictions, which are answered in one go.

    Asking a model about sixteen cases takes little longer than asking it about one.
    """

    run: Run
    bodies: list[bytes] = field(default_factory=list)
    replies: "asyncio.Task[list[HttpReply]]" = field(init=False)


class Application:
    """The ASGI application. It answers JSON under /v1/, and XMLA on any other path.

    So a URL that ends in msmdpump.dll can stay as it is.
    """

    def __init__(
        self,
        connection: dmxlite.Connection,
        settings: ServerSettings,
        set_system_limit: SetSystemLimit | None = None,
    ) -> None:
        self.is_stopping: Callable[[], bool] = lambda: False  # The web server knows.
        self.log = RequestLog()
        self._settings = settings
        self._hosts = {name.lower().encode() for name in settings.host_names}
        self._xmla = Service(connection, settings)
        self._json = JsonService(self._xmla.sessions, settings)
        self._memory = MemoryWatch(
            int(settings.max_work_mb * MEGABYTE), self._xmla.sessions.size, set_system_limit
        )
        self._threads = ThreadPoolExecutor(MOST_REQUESTS_AT_WORK, "dmxlite-request")
        # By model: the gathering that requests can still join, and the last one to have started.
        self._open: dict[str, _Gathering] = {}
        self._started: dict[str, _Gathering] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        started, exchange = perf_counter(), Exchange(scope, receive, send)
        is_json = is_json_path(exchange.path)
        claim = self._memory.claim(stop=exchange.connection.hang_up)
        try:
            try:
                self._admit(exchange.headers)
                reply = await (self._answer_json if is_json else self._answer_xmla)(exchange, claim)
            except HttpError as error:
                reply = json_error(error) if is_json else _xmla_refusal(error)
            claim.stop = exchange.connection.hang_up
            self.log.add(exchange, reply, perf_counter() - started)
            await exchange.reply(reply)
        finally:
            self._memory.release(claim)

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        """Refuse a request for another host, from another site's page, or without the password."""
        host = headers.get(b"host", b"")
        if not ((name := _HOST.fullmatch(host)) and name[1].lower() in self._hosts):
            hint = "name this server with --allow-host"
            raise HttpError(400, "the Host header names another server", hint=hint)
        if b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host:
            raise HttpError(403, "pages of other sites may not use this server")
        password = self._settings.password
        if password and not secrets.compare_digest(_password(headers), password.encode()):
            raise HttpError(401, "the password is missing or wrong", _CHALLENGE)

    async def _answer_xmla(self, exchange: Exchange, claim: Claim) -> HttpReply:
        if exchange.method != "POST":
            reason = "this is an XMLA server: POST a SOAP request, or see /v1/openapi.json for JSON"
            raise HttpError(405, reason, ((b"allow", b"POST"),))
        exchange.require_type(b"text/xml", b"application/xml")
        run = Run(self._settings.max_seconds)
        body = await exchange.body(self._settings, self._memory.check)
        claim.stop = partial(self._stop, run)
        work = partial(self._xmla.answer, body, run)
        reply = await self._on_a_thread(work, run, exchange.connection.is_gone)
        # SOAP asks for 500, but Microsoft's clients are used to faults that come with 200.
        status = 500 if reply.is_fault and _NEGOTIATION not in exchange.headers else 200
        return HttpReply(status, reply.body, _XML)

    async def _answer_json(self, exchange: Exchange, claim: Claim) -> HttpReply:
        endpoint, model = route(exchange.method, exchange.path, exchange.has_query)
        run, body = Run(self._settings.max_seconds), b""
        if exchange.method == "POST":
            exchange.require_type(b"application/json")
            body = await exchange.body(self._settings, self._memory.check)
        if endpoint is Endpoint.PREDICT and len(body) <= _LARGEST_GATHERED_BYTES:
            gathering = self._gathering(model, run)
            claim.stop, position = partial(self._stop, gathering.run), len(gathering.bodies)
            gathering.bodies.append(body)
            return (await gathering.replies)[position]
        claim.stop = partial(self._stop, run)
        work = partial(self._json.answer, endpoint, model, body, run)
        return await self._on_a_thread(work, run, exchange.connection.is_gone)

    def _gathering(self, model: str, run: Run) -> _Gathering:
        """Return a gathering that has room. A new one takes this run's time limit."""
        gathering = self._open.get(model)
        if gathering is None or len(gathering.bodies) >= _MOST_GATHERED:
            gathering = self._open[model] = _Gathering(run)
            gathering.replies = asyncio.create_task(self._answer_gathered(model, gathering))
        return gathering

    async def _answer_gathered(self, model: str, gathering: _Gathering) -> list[HttpReply]:
        """Let requests gather while the model's last ones are at work, and then answer them."""
        if last := self._started.get(model):
            await asyncio.wait([last.replies], timeout=_SECONDS_GATHERING)
        _forget(self._open, model, gathering)
        self._started[model] = gathering
        try:
            work = partial(self._json.predict_together, model, gathering.bodies, gathering.run)
            return await self._on_a_thread(work, gathering.run, is_abandoned=lambda: False)
        finally:
            _forget(self._started, model, gathering)

    async def _on_a_thread(
        self, work: Callable[[], _Done], run: Run, is_abandoned: Callable[[], bool]
    ) -> _Done:
        """Run the work on a thread, and stop it if the client leaves or a limit is passed.

        It waits for stopped work to end, so that an error always means that nothing changed.
        """
        done = asyncio.get_running_loop().run_in_executor(self._threads, work)
        while not (await asyncio.wait([done], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
            if self.is_stopping() or is_abandoned():
                run.cancel()
            self._memory.check()
            run.enforce()
        return done.result()

    def _stop(self, run: Run) -> None:
        run.cancel(out_of_memory(self._settings))


def _forget(gatherings: dict[str, _Gathering], model: str, gathering: _Gathering) -> None:
    if gatherings.get(model) is gathering:
        del gatherings[model]


def _password(headers: dict[bytes, bytes]) -> bytes:
    """Return the password of Basic authentication. Any user name will do."""
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    with suppress(ValueError):
        if scheme.lower() == b"basic":
            return b64decode(credentials).partition(b":")[2]
    return b""


def _xmla_refusal(error: HttpError) -> HttpReply:
    return HttpReply(error.status, fault(error).body, (*_XML, *error.headers))
