"""A client of the JSON API that holds every reply to the server's own OpenAPI description."""

import json
import re
from urllib.parse import quote

from jsonschema import Draft202012Validator

from dmxlite.server.json_api.openapi import describe_api

_DOCUMENT = describe_api(has_password=False)


def _refuse(word):
    raise AssertionError(f"a reply holds {word}, which is not JSON")


def _require(value, part):
    schema = part["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": _DOCUMENT["components"]}).validate(value)


def operation_of(path):
    path = path.partition("?")[0]
    methods = _DOCUMENT["paths"].get(re.sub("/[^/]+/predict$", "/{name}/predict", path))
    return next(iter((methods or _DOCUMENT["paths"]["/v1/query"]).values()))


def checked_reply(path, status, body):
    """The parsed body, which must be strict JSON of the shape that is described."""
    reply = json.loads(body, parse_constant=_refuse)
    _require(reply, operation_of(path)["responses"]["200" if status == 200 else "default"])
    return reply


def predict_path(model):
    return f"/v1/models/{quote(model, safe='')}/predict"


class JsonClient:
    def __init__(self, client):
        self.address = client.address
        self._client = client

    def send(self, path, body=None, headers=None, method=None):
        """The status and the reply. A body that is not bytes is written as JSON."""
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        method = method or ("GET" if body is None else "POST")
        headers = {"Content-Type": "application/json"} | (headers or {})
        self.last = answer = self._client.post(data, headers, method, path)
        assert answer.headers["Content-Type"] == "application/json"
        if answer.status == 200 and isinstance(body, dict):
            _require(body, operation_of(path)["requestBody"])
        return answer.status, checked_reply(path, answer.status, answer.body)

    def ask(self, path, body=None):
        status, reply = self.send(path, body)
        assert status == 200, reply
        return reply

    def predict(self, model, *cases, **options):
        return self.ask(predict_path(model), {"cases": list(cases), **options})["predictions"]

    def query(self, statement, **parameters):
        return self.ask("/v1/query", {"statement": statement, "parameters": parameters})
