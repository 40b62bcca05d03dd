"""Answering JSON requests, from the bytes of a body to a whole reply."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import pyarrow as pa

import dmxlite
from dmxlite.common.names import unique_names
from dmxlite.common.text_formats import json_objects
from dmxlite.server.http import HttpReply
from dmxlite.server.json_api.models import list_models
from dmxlite.server.json_api.openapi import describe_api
from dmxlite.server.json_api.replies import as_json, json_error, json_reply
from dmxlite.server.json_api.requests import read_predict, read_query
from dmxlite.server.json_api.routes import Endpoint
from dmxlite.server.sessions import Run, Sessions
from dmxlite.server.settings import ServerSettings

_PREDICTIONS_AT_A_TIME = 200
_CELLS_AT_A_TIME = 100_000


class JsonService:
    """Answers each request in a session of its own, which ends with it."""

    def __init__(self, sessions: Sessions, settings: ServerSettings) -> None:
        self._sessions = sessions
        self._settings = settings

    def answer(self, endpoint: Endpoint, model: str, body: bytes, run: Run) -> HttpReply:
        """Return the reply to a request. Any failure becomes an error in JSON."""
        try:
            run.check()
            with self._sessions.temporary().turn(run) as connection:
                pieces = self._pieces(endpoint, model, body, connection, run)
                return json_reply(pieces, self._settings.max_result_mb)
        except Exception as failure:
            return json_error(run.explained(failure, self._settings))

    def predict_together(self, model: str, bodies: Sequence[bytes], run: Run) -> list[HttpReply]:
        """Return the replies that several requests for one model's predictions would each get."""
        # An error or a notice belongs to one of the requests, so each is then answered alone.
        with suppress(Exception):
            if len(bodies) > 1 and (replies := self._predict_as_one(model, bodies, run)):
                return replies
        return [self.answer(Endpoint.PREDICT, model, body, run) for body in bodies]

    def _predict_as_one(self, model: str, bodies: Sequence[bytes], run: Run) -> list[HttpReply]:
        run.check()
        requests = list(map(read_predict, bodies))
        if len({request.top for request in requests}) > 1:
            return []
        cases = [case for request in requests for case in request.cases]
        with self._sessions.temporary().turn(run) as connection:
            predictions, notices = connection.predict(model, cases, top=requests[0].top)
        if notices:
            return []
        remaining, most_mb = iter(predictions), self._settings.max_result_mb
        shares = (list(islice(remaining, len(request.cases))) for request in requests)
        return [json_reply(_predictions(share, [], run), most_mb) for share in shares]

    def _pieces(
        self, endpoint: Endpoint, model: str, body: bytes, connection: dmxlite.Connection, run: Run
    ) -> Iterator[str]:
        match endpoint:
            case Endpoint.PREDICT:
                cases, top = read_predict(body)
                yield from _predictions(*connection.predict(model, cases, top=top), run)
            case Endpoint.QUERY:
                statement, parameters = read_query(body, run.check)
                run.check()
                with closing(connection.execute(statement, parameters)) as result:
                    yield from _rowset(result, run)
            case Endpoint.MODELS:
                yield as_json({"models": list_models(connection)})
            case Endpoint.HEALTH:
                connection.execute("SELECT 1")  # Any statement first reads the catalog's manifest.
                yield as_json({"status": "ok", "version": dmxlite.__version__})
            case Endpoint.OPENAPI:
                yield as_json(describe_api(has_password=bool(self._settings.password)))


def _predictions(predictions: list[dict[str, Any]], notices: list[str], run: Run) -> Iterator[str]:
    yield '{"predictions": ['
    for start in range(0, len(predictions), _PREDICTIONS_AT_A_TIME):
        run.check()
        listed = as_json(predictions[start : start + _PREDICTIONS_AT_A_TIME])[1:-1]
        yield f", {listed}" if start else listed
    yield f'], "notices": {as_json(notices) if notices else "[]"}}}'


def _rowset(result: dmxlite.Result, run: Run) -> Iterator[str]:
    names = unique_names(result.schema.names, as_keys=True)
    types = [column[1] for column in result.description or ()]
    columns = [{"name": name, "type": kind} for name, kind in zip(names, types, strict=True)]
    yield f'{{"columns": {as_json(columns)}, "rows": ['
    separator = ""
    for batch in result.batches():
        step = max(1, _CELLS_AT_A_TIME // len(names))
        for start in range(0, len(batch), step):
            run.check()
            yield separator + json_objects(pa.table(batch.slice(start, step)), ", ")
            separator = ", "
    yield f'], "status": {as_json(result.status)}, "notices": {as_json(result.notices)}}}'
