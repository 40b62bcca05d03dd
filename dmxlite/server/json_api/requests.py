"""Reading the bodies of JSON requests."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from difflib import get_close_matches
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from dmxlite.errors import DataError, InterfaceError, bracket
from dmxlite.limits import (
    MOST_COLUMNS,
    MOST_ROWSET_CELLS,
    MOST_SERVED_CASES,
    MOST_SERVED_CHARACTERS,
)
from dmxlite.server.http import HttpError
from dmxlite.server.values import DATE

DEFAULT_TOP = 10
_LONGEST_SHOWN = 100
_ARROW_TYPES = {
    frozenset(): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.string(),
}


class PredictRequest(NamedTuple):
    """The cases to predict, and the most rows to give of a predicted table."""

    cases: list[Any]
    top: int


class QueryRequest(NamedTuple):
    """A statement, and its parameters as the engine takes them."""

    statement: str
    parameters: dict[str, object]


def read_predict(body: bytes) -> PredictRequest:
    """Read a request for predictions. The engine checks the cases themselves."""
    members = _members(body, ("cases", "top"))
    if type(cases := members.get("cases")) is not list:
        hint = 'send {"cases": [{"Age": 35}]}'
        raise InterfaceError('the request needs "cases", as a list', hint=hint)
    if len(cases) > MOST_SERVED_CASES:
        raise HttpError(413, f"a request may have at most {MOST_SERVED_CASES:,} cases")
    if type(top := members.get("top", DEFAULT_TOP)) is not int:
        raise InterfaceError('"top" must be a whole number')
    return PredictRequest(cases, top)


def read_query(body: bytes, check: Callable[[], None]) -> QueryRequest:
    """Read a request to run a statement. `check` is called between long steps."""
    members = _members(body, ("statement", "parameters"))
    statement, given = members.get("statement"), members.get("parameters", {})
    if type(statement) is not str or len(statement) > MOST_SERVED_CHARACTERS:
        raise InterfaceError(
            f'the request needs "statement", as text of at most {MOST_SERVED_CHARACTERS:,} '
            "characters",
            hint='send {"statement": "SELECT @age", "parameters": {"age": 35}}',
        )
    if type(given) is not dict and given != []:  # PHP and Lua write an empty object as [].
        raise InterfaceError('"parameters" must be an object, since they are passed by name')
    parameters = {
        name: _parameter(value, f"parameter @{name[:_LONGEST_SHOWN]}", check)
        for name, value in dict(given).items()
    }
    return QueryRequest(statement, parameters)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InterfaceError(f"an object in the request has {_quoted(name)} twice")
    return members


def _refuse_constant(word: str) -> None:
    raise InterfaceError(f"the request is not JSON, which has no {word}", hint="send null instead")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_refuse_constant)


def _members(body: bytes, known: Sequence[str]) -> dict[str, Any]:
    """Parse a body, which must be an object that has only these members.

    One that is null is left out, since many clients write that for an option that is not set.
    """
    try:
        members = _DECODER.decode(body.decode().removeprefix("\ufeff"))
    except UnicodeError:
        raise InterfaceError("the request is not in UTF-8") from None
    except json.JSONDecodeError as error:
        raise InterfaceError(f"the request is not JSON: {error}") from None
    except (ValueError, RecursionError):
        raise InterfaceError("the request is nested too deeply, or has a huge number") from None
    if type(members) is not dict:
        raise InterfaceError(f"the request must be an object that has {_quoted(known[0])}")
    for name in members:
        if name not in known:
            choices = get_close_matches(name[:_LONGEST_SHOWN].lower(), known, 1) or known
            hint = f"did you mean {' or '.join(map(_quoted, choices))}?"
            raise InterfaceError(f"a request has no member {_quoted(name)}", hint=hint)
    return {name: value for name, value in members.items() if value is not None}


def _quoted(name: str) -> str:
    return f'"{name[:_LONGEST_SHOWN]}"'


def _parameter(value: object, subject: str, check: Callable[[], None]) -> object:
    """Return a list of objects as an Arrow table, {"date": text} as a date, and the rest as is."""
    if isinstance(value, list):
        try:
            return pa.Table.from_struct_array(_rows(value, subject, check, may_nest=True))
        except UnicodeError:
            raise DataError(f"{subject} has text that is not valid Unicode") from None
    if isinstance(value, dict):
        if value.keys() != {"date"} or not isinstance(value["date"], str):
            hint = 'send a single value, {"date": "2020-01-31"}, or rows as a list of objects'
            raise DataError(f"{subject} is an object", hint=hint)
        return _date(value["date"], subject)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise DataError(f"{subject} is too large for a LONG")
    return value


def _date(text: str, subject: str) -> datetime:
    try:
        moment = DATE.parse(text)
    except (ValueError, OverflowError):
        raise DataError(f"{subject} is not a date such as 2020-01-31T13:45:00") from None
    assert isinstance(moment, datetime)
    return moment


def _rows(rows: list[Any], subject: str, check: Callable[[], None], may_nest: bool) -> pa.Array:
    """Make a struct of every field that any row has. A row that lacks one has NULL there."""
    if not all(type(row) is dict for row in rows):
        raise DataError(f"{subject} must be a list of objects, one for each row")
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not names:
        raise DataError(f"{subject} is empty, so its columns are not known")
    if len(names) > MOST_COLUMNS or len(rows) * len(names) > MOST_ROWSET_CELLS:
        raise DataError(
            f"{subject} may have at most {MOST_COLUMNS:,} columns and {MOST_ROWSET_CELLS:,} cells"
        )
    columns = []
    for name in names:
        check()
        place = f"{subject}, column {bracket(name[:_LONGEST_SHOWN])}"
        columns.append(_column([row.get(name) for row in rows], place, check, may_nest))
    return pa.StructArray.from_arrays(columns, names)


def _column(values: list[Any], subject: str, check: Callable[[], None], may_nest: bool) -> pa.Array:
    kinds = frozenset(map(type, values)) - {type(None)}
    if kinds == {list} and may_nest:
        if not (rows := [row for table in values for row in table or ()]):
            return pa.nulls(len(values))
        ends = accumulate((len(table or ()) for table in values), initial=0)
        return pa.ListArray.from_arrays(
            pa.array(ends, pa.int32()), _rows(rows, subject, check, may_nest=False)
        )
    if kinds not in _ARROW_TYPES:
        raise DataError(f"{subject} must be all numbers, all text or all Booleans")
    try:
        return pa.array(values, _ARROW_TYPES[kinds])
    except (OverflowError, pa.ArrowInvalid):
        raise DataError(f"{subject} has a whole number that is too large") from None
