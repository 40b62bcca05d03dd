"""Reads the Python values that a caller passes as `@parameters`."""

import sys
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import repeat

import numpy as np

from dmxlite.cases.conversion import convert_value
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.errors import InterfaceError
from dmxlite.sources.frames import is_frame

PLAIN_TYPES = frozenset({int, float, str, bool, type(None)})

_KINDS: tuple[tuple[tuple[type, ...], DataType], ...] = (
    ((bool, np.bool_), DataType.BOOLEAN),
    ((int, np.integer), DataType.LONG),
    ((float, np.floating, Decimal), DataType.DOUBLE),
    ((str,), DataType.TEXT),
    ((date, np.datetime64), DataType.DATE),
)


def read_parameters(given: object) -> dict[str, object]:
    """Check a caller's parameters, and key them by name in lower case, without the `@`.

    Each becomes a plain Python value, or stays a DataFrame.
    """
    if given is None or (isinstance(given, tuple | list) and not given):
        return {}
    if not isinstance(given, Mapping) or not all(map(isinstance, given, repeat(str))):
        name, value = ("rows", "frame") if hasattr(given, "columns") else ("age", 35)
        hint = f'write @{name} in the text and pass {{"{name}": {value}}}'
        raise InterfaceError("parameters are passed by name", hint=hint)
    return {
        name.lower().removeprefix("@"): value if type(value) in PLAIN_TYPES else _read(name, value)
        for name, value in given.items()
    }


def is_scalar(value: object) -> bool:
    """Whether a parameter that has been read is a single value, rather than rows."""
    return type(value) in PLAIN_TYPES or isinstance(value, datetime)


def type_of(value: Scalar) -> DataType:
    """Return the DMX type of a single value. NULL, which fits any type, counts as TEXT."""
    return next((kind for types, kind in _KINDS if isinstance(value, types)), DataType.TEXT)


def _read(name: str, value: object) -> object:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    for types, data_type in _KINDS:
        if isinstance(value, types):
            return convert_value(value, data_type)
    if is_frame(value):
        return value
    raise InterfaceError(
        f"parameter @{name} is a {type(value).__name__}, which DMX has no type for",
        hint="pass a number, text, a date, a Boolean, None or a DataFrame",
    )
