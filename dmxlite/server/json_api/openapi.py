"""The description of the JSON API, in OpenAPI 3.1."""

from typing import Any, TypeAlias

import dmxlite
from dmxlite.limits import MOST_SERVED_CASES, MOST_SERVED_CHARACTERS, MOST_STEPS
from dmxlite.server.json_api.requests import DEFAULT_TOP
from dmxlite.server.json_api.routes import Endpoint

_Schema: TypeAlias = dict[str, Any]
_TEXT, _BOOLEAN = {"type": "string"}, {"type": "boolean"}
_TYPE = {"enum": ["LONG", "DOUBLE", "TEXT", "DATE", "BOOLEAN", "TABLE"]}
_ERRORS = (
    "400: a wrong request or statement. 401: no password. 403: not allowed. 404: no such path or "
    "model. 405: another method. 408: the body came too slowly. 413: the body is too large. "
    "415: the body is not application/json. 422: the data, the model or the result's size does not "
    "suit the request. 500: a fault in dmxlite. 503: a source, the catalog or memory failed. "
    "504: the time limit."
)


def _named(name: str) -> _Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(item: _Schema) -> _Schema:
    return {"type": "array", "items": item}


def _mapping(*values: _Schema) -> _Schema:
    return {"type": "object", "additionalProperties": {"anyOf": list(values)}}


def _record(*optional: str, **members: _Schema) -> _Schema:
    """Describe an object that has no other members, and needs all but the `optional` ones."""
    return {
        "type": "object",
        "properties": members,
        "required": [name for name in members if name not in optional],
        "additionalProperties": False,
    }


def _or_null(kind: str) -> _Schema:
    return {"type": [kind, "null"]}


def _saying(description: str, schema: _Schema) -> _Schema:
    return {"description": description, **schema}


_VALUE, _ROWS = _named("Value"), _list(_named("Row"))
_SCHEMAS = {
    "Value": _saying(
        "A date is text, as in 2020-01-31T13:45:00.",
        {"type": ["string", "number", "boolean", "null"]},
    ),
    "Row": _saying("A nested table is a list of rows.", _mapping(_VALUE, _ROWS)),
    "Case": _saying(
        "Values by the names of the model's columns. A nested table lists rows, or bare keys.",
        _mapping(_VALUE, _ROWS, _list(_VALUE)),
    ),
    "PredictRequest": _record(
        "top",
        cases=_list(_named("Case")) | {"maxItems": MOST_SERVED_CASES},
        top=_saying(
            "The most items or steps to predict of a nested table.",
            {"type": "integer", "minimum": 1, "maximum": MOST_STEPS, "default": DEFAULT_TOP},
        ),
    ),
    "State": _record(value=_VALUE, probabilities=_mapping({"type": "number"})),
    "Estimate": _record(value=_VALUE, deviation=_or_null("number")),
    "Score": _record(value=_or_null("number")),
    "Prediction": _saying(
        "An answer for each predictable column, and $CLUSTER or $ANOMALY if the model has them.",
        _mapping(_named("State"), _named("Estimate"), _named("Score"), _ROWS),
    ),
    "PredictReply": _record(predictions=_list(_named("Prediction")), notices=_list(_TEXT)),
    "QueryRequest": _record(
        "parameters",
        statement={"type": "string", "maxLength": MOST_SERVED_CHARACTERS},
        parameters=_mapping(_VALUE, _record(date=_TEXT), _ROWS),
    ),
    "QueryReply": _record(
        columns=_list(_record(name=_TEXT, type=_TYPE)),
        rows=_ROWS,
        status=_saying("What a statement without rows has done.", _TEXT),
        notices=_list(_TEXT),
    ),
    "Column": _record(
        "content",
        "columns",
        name=_TEXT,
        type=_TYPE,
        input=_BOOLEAN,
        predictable=_BOOLEAN,
        content=_TEXT,
        columns=_list(_named("Column")),
    ),
    "Model": _record(
        name=_TEXT,
        algorithm=_TEXT,
        trained=_BOOLEAN,
        trained_at=_or_null("string"),
        version=_or_null("integer"),
        versions=_list({"type": "integer"}),
        columns=_list(_named("Column")),
    ),
    "ModelsReply": _record(models=_list(_named("Model"))),
    "HealthReply": _record(status={"const": "ok"}, version=_TEXT),
    "OpenapiReply": {"type": "object"},
    "Error": _record(
        error=_record(
            type=_TEXT,
            message=_TEXT,
            hint=_or_null("string"),
            line=_or_null("integer"),
            column=_or_null("integer"),
        )
    ),
}
_SUMMARIES = {
    Endpoint.PREDICT: "Predict some cases with a model.",
    Endpoint.QUERY: "Run one DMX statement.",
    Endpoint.MODELS: "List the models and their columns.",
    Endpoint.HEALTH: "Check that the server answers and can read its catalog.",
    Endpoint.OPENAPI: "Describe this API.",
}
_MODEL_NAME = {
    "name": "name",
    "in": "path",
    "required": True,
    "description": "A model's name, without brackets. VERSION and a number may follow it.",
    "schema": _TEXT,
}


def describe_api(has_password: bool) -> dict[str, Any]:
    """Return the OpenAPI document of a server that has a password, or has none."""
    return {
        "openapi": "3.1.0",
        "info": {"title": "dmxlite", "version": dmxlite.__version__},
        "security": [{"password": []}] if has_password else [],
        "paths": {each.path: {each.method.lower(): _operation(each)} for each in Endpoint},
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"password": {"type": "http", "scheme": "basic"}},
        },
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    stem = endpoint.name.title()
    operation = {
        "operationId": endpoint.name.lower(),
        "summary": _SUMMARIES[endpoint],
        "parameters": [_MODEL_NAME] if endpoint is Endpoint.PREDICT else [],
        "responses": {
            "200": _saying("Success.", _content(f"{stem}Reply")),
            "default": _saying(_ERRORS, _content("Error")),
        },
    }
    if endpoint.method == "POST":
        return operation | {"requestBody": {"required": True, **_content(f"{stem}Request")}}
    return operation


def _content(name: str) -> _Schema:
    return {"content": {"application/json": {"schema": _named(name)}}}
