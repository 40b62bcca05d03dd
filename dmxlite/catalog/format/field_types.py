"""Checking that a dataclass read from a file has the types and ranges that its class declares."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cache
from types import UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.parameters import Parameters
from dmxlite.errors import BindError

_Test: TypeAlias = Callable[[Any], bool]
_Value = TypeVar("_Value")
_ARRAYS = (np.ndarray, NDArray)  # The origin of `NDArray[...]` is the second from NumPy 2.5 on.


def well_typed(value: _Value) -> _Value:
    """Return a dataclass if its fields have their declared types, and else raise ValueError.

    Only its own fields are looked at: a dataclass within them was checked when it was made.
    """
    kind: type = type(value)
    for name, passes in _field_tests(kind):
        if not passes(held := getattr(value, name)):
            raise ValueError(f"its {name} is of the wrong type")
        if not _fits_64_bits(held):
            raise ValueError(f"its {name} is too large")
    if isinstance(value, Parameters):
        _check_parameters(value)
    return value


def _fits_64_bits(held: object) -> bool:
    """Say whether a field's whole numbers fit NumPy's and Arrow's. JSON's have no limit."""
    values = held if isinstance(held, tuple) else (held,)
    whole = [each for each in values if type(each) is int] if int in map(type, values) else [0]
    return min(whole) >= -(2**63) and max(whole) < 2**63


def _check_parameters(parameters: Parameters) -> None:
    """Check an algorithm's parameters as USING would.

    Lists of names are looked up when they are used.
    """
    for name, declared in parameters.declared().items():
        value = getattr(parameters, name.lower())
        if isinstance(value, bool) != isinstance(declared.default, bool):  # True equals 1.
            raise ValueError(f"its {name} is of the wrong type")
        if value == declared.default or isinstance(value, tuple):
            continue
        with suppress(BindError):
            if parameters.read(name, value) == value:
                continue
        raise ValueError(f"its {name} is not allowed")


@cache
def _field_tests(kind: type) -> list[tuple[str, _Test]]:
    hints = get_type_hints(kind)
    return [(each.name, _test(hints[each.name])) for each in fields(kind)]


def _test(hint: Any) -> _Test:
    """Make a function that says whether a value has the type of a hint."""
    if classes := _classes(hint):
        return lambda value: isinstance(value, classes)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in _ARRAYS:
        [scalar] = arguments if origin is NDArray else get_args(arguments[1])
        dtype = np.generic if scalar is Any else get_origin(scalar) or scalar
        return lambda value: isinstance(value, np.ndarray) and np.issubdtype(value.dtype, dtype)
    if origin is Mapping:
        each = _test(arguments[1])
        return lambda value: isinstance(value, Mapping) and all(map(each, value.values()))
    if origin is Sequence or arguments[-1] is ...:
        return _sequence_test(origin, arguments[0])
    tests = [_test(each) for each in arguments]
    if origin is tuple:
        return lambda value: (
            isinstance(value, tuple)
            and all(passes(each) for passes, each in zip(tests, value, strict=True))
        )
    return lambda value: any(passes(value) for passes in tests)


def _sequence_test(origin: type[Sequence[Any]], element: Any) -> _Test:
    if classes := _classes(element):  # There may be millions of states, but of few types.
        return lambda value: (
            isinstance(value, origin)
            and all(issubclass(each, classes) for each in set(map(type, value)))
        )
    passes = _test(element)
    return lambda value: isinstance(value, origin) and all(map(passes, value))


def _classes(hint: Any) -> tuple[type, ...]:
    """Return the classes that a hint allows; none if `isinstance` would not be test enough."""
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        members = [_classes(each) for each in get_args(hint)]
        return sum(members, ()) if all(members) else ()
    if origin in (*_ARRAYS, Mapping, Sequence, tuple):
        return ()
    return {Any: (object,), float: (float, int)}.get(hint, (origin or hint,))
