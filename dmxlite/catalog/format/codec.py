"""Plain data as JSON, with its arrays set aside. Decoding calls nothing but listed classes.

Whether what a file holds has the types and ranges that its class declares.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from enum import Enum
from functools import cache
from math import isfinite
from pathlib import Path
from types import UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.estimators.declaration import EstimatorParameters, saved_algorithm
from dmxlite.algorithms.parameters import Parameters
from dmxlite.algorithms.registry import find_built_in
from dmxlite.catalog.format.classes import OtherVersionError, stored_class, stored_name
from dmxlite.errors import BindError

_Test: TypeAlias = Callable[[Any], bool]
_Value = TypeVar("_Value")
_ARRAYS = (np.ndarray, NDArray)  # The origin of `NDArray[...]` is the second from NumPy 2.5 on.
_Saved = TypeVar("_Saved")
_AS_IN_JSON = frozenset({str, int, bool, type(None)})


def well_typed(value: _Value) -> _Value:
    """Only its own fields are looked at: a dataclass within them was checked when it was made."""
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
    """JSON's whole numbers have no limit, where those of NumPy and Arrow do."""
    values = held if isinstance(held, tuple) else (held,)
    whole = [each for each in values if type(each) is int] if int in map(type, values) else [0]
    return min(whole) >= -(2**63) and max(whole) < 2**63


def _check_parameters(parameters: Parameters) -> None:
    """As USING would. Lists of names are looked up when they are used."""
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
    """Those that the hint allows; none if being of one of them would not be enough."""
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        members = [_classes(each) for each in get_args(hint)]
        return sum(members, ()) if all(members) else ()
    if origin in (*_ARRAYS, Mapping, Sequence, tuple):
        return ()
    return {Any: (object,), float: (float, int)}.get(hint, (origin or hint,))


def encode(value: Any, arrays: list[pa.Array]) -> Any:
    """Arrays are appended to `arrays`, and the JSON holds their positions."""
    if type(value) in _AS_IN_JSON:
        return value
    match value:
        case Enum():
            return {"$": stored_name(type(value)), "member": value.name}
        case float():
            return value if isfinite(value) else {"$": "float", "text": str(value)}
        case np.generic():
            return encode(value.item(), arrays)
        case tuple() if type(value) is tuple:
            is_plain = _AS_IN_JSON.issuperset(map(type, value))
            return value if is_plain else [encode(each, arrays) for each in value]
        case Mapping() if all(isinstance(key, str) for key in value):
            items = {key: encode(each, arrays) for key, each in value.items()}
            return {"$": "mapping", "items": items}
        case np.ndarray():
            order: Any = "F" if value.flags.fnc else "C"
            arrays.append(pa.array(value.ravel(order)))
            layout = {"shape": value.shape, "order": order, "writable": value.flags.writeable}
            return {"$": "numpy", "column": len(arrays) - 1, **layout}
        case pa.Array():
            arrays.append(value)
            return {"$": "arrow", "column": len(arrays) - 1}
        case range():
            return {"$": "range", "start": value.start, "stop": value.stop}
        case datetime():
            return {"$": "datetime", "text": value.isoformat()}
        case Path():
            return {"$": "path", "text": value.as_posix()}
        case Algorithm() if issubclass(value.parameters, EstimatorParameters):
            return {"$": "added algorithm", "text": value.name}
        case Algorithm():
            return {"$": "algorithm", "text": value.name}
    kind = stored_name(type(value))
    return {"$": kind} | {at.name: encode(getattr(value, at.name), arrays) for at in fields(value)}


def decode(data: Any, arrays: dict[int, pa.Array]) -> Any:
    """Each array is taken out of `arrays`, so that a small file cannot ask for many copies."""
    if isinstance(data, list):
        is_plain = {list, dict}.isdisjoint(map(type, data))
        return tuple(data if is_plain else [decode(each, arrays) for each in data])
    if not isinstance(data, dict):
        return data
    match data.pop("$"):
        case "float":
            return float(data["text"])
        case "mapping":
            return {key: decode(each, arrays) for key, each in data["items"].items()}
        case "numpy":
            return _numpy(arrays.pop(data["column"]), data)
        case "arrow":
            return arrays.pop(data["column"])
        case "range":
            return range(data["start"], data["stop"])
        case "datetime":
            return datetime.fromisoformat(data["text"])
        case "path":
            return Path(data["text"])
        case "added algorithm":
            return saved_algorithm(data["text"])
        case "algorithm":
            if algorithm := find_built_in(data["text"]):
                return algorithm
            raise OtherVersionError(f"it uses an unknown algorithm, {data['text']}")
        case name:
            kind = stored_class(name)
    if issubclass(kind, Enum):
        _require_known([data["member"]], kind.__members__, name)
        return kind[data["member"]]
    return well_typed(build(kind, {key: decode(each, arrays) for key, each in data.items()}, name))


def build(kind: type[_Saved], values: Mapping[str, Any], name: str) -> _Saved:
    """Make a dataclass from its saved fields. One that the file lacks takes its default."""
    _require_known(values, vars(kind)["__dataclass_fields__"], name)
    return kind(**values)


def _require_known(given: Iterable[str], known: Iterable[str], name: str) -> None:
    if unknown := set(given).difference(known):
        raise OtherVersionError(f"its {name} has an unknown {min(unknown)!r}")


def _numpy(values: pa.Array, layout: Mapping[str, Any]) -> Any:
    """Kernels are compiled for a dtype, an order and a writable flag, so all three come back."""
    flat = values.to_numpy(zero_copy_only=False, writable=layout["writable"])
    array = flat.reshape(layout["shape"], order=layout["order"])
    array.flags.writeable = layout["writable"]
    return array
