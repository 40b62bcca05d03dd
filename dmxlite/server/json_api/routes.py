"""The paths under /v1/, and the method that each takes."""

import re
from enum import Enum
from urllib.parse import unquote

from dmxlite.server.http import HttpError

_PREDICT = re.compile("/v1/models/([^/]+)/predict")


class Endpoint(Enum):
    """Something that a client can ask for. The path is written as OpenAPI writes it."""

    PREDICT = "POST", "/v1/models/{name}/predict"
    QUERY = "POST", "/v1/query"
    MODELS = "GET", "/v1/models"
    HEALTH = "GET", "/v1/health"
    OPENAPI = "GET", "/v1/openapi.json"

    def __init__(self, method: str, path: str) -> None:
        self.method = method
        self.path = path


_BY_PATH = {endpoint.path: endpoint for endpoint in Endpoint}


def is_json_path(path: str) -> bool:
    """Whether a path is the JSON API's. All others are XMLA's."""
    return path.startswith("/v1/") or path == "/v1"


def route(method: str, path: str, has_query: bool) -> tuple[Endpoint, str]:
    """Return the endpoint that a percent-encoded path names, and the model's name if it has one."""
    named = _PREDICT.fullmatch(path)
    if (endpoint := Endpoint.PREDICT if named else _BY_PATH.get(path)) is None:
        raise HttpError(404, "there is no such path", hint=f"choose from {', '.join(_BY_PATH)}")
    if method != endpoint.method and (method, endpoint.method) != ("HEAD", "GET"):
        allowed = b"POST" if endpoint.method == "POST" else b"GET, HEAD"
        raise HttpError(405, f"this path takes {endpoint.method}", ((b"allow", allowed),))
    if has_query and method == "POST":  # To ignore ?version=2 would give another model's answer.
        raise HttpError(400, "this path takes nothing after a ?", hint="put options in the body")
    return endpoint, unquote(named[1]) if named else ""
