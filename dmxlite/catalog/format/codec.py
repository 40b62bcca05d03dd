"""Turning values into JSON, with their arrays set aside, and back again.

Decoding builds only the classes that `classes.py` lists, so a file cannot run code.
"""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, fields
from datetime import datetime
from enum import Enum
from math import isfinite
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.estimators.declaration import EstimatorParameters, saved_algorithm
from dmxlite.algorithms.registry import find_built_in
from dmxlite.catalog.format.classes import OtherVersionError, stored_class, stored_name
from dmxlite.catalog.format.field_types import well_typed

_Saved = TypeVar("_Saved")
_AS_IN_JSON = frozenset({str, int, bool, type(None)})


def encode(value: Any, arrays: list[pa.Array]) -> Any:
    """Turn a value into JSON data. Its arrays are appended to `arrays`, and given by position."""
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
    """Build the value that `encode` wrote, and check its fields' types.

    Each array is taken out of `arrays` as it is used, so that a small file cannot ask for many
    copies.
    """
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


@dataclass(frozen=True)
class FileArrays:
    """The arrays of one file, which its JSON refers to by position."""

    columns: list[pa.Array]

    def read(self, saved: Any) -> Any:
        """Turn the JSON of an array, a number or a tuple of those into that value."""
        return decode(deepcopy(saved), dict(enumerate(self.columns)))

    def write(self, value: Any) -> Any:
        """Return the JSON for a value, and add its arrays to the file's."""
        return encode(value, self.columns)


def _require_known(given: Iterable[str], known: Iterable[str], name: str) -> None:
    if unknown := set(given).difference(known):
        raise OtherVersionError(f"its {name} has an unknown {min(unknown)!r}")


def _numpy(values: pa.Array, layout: Mapping[str, Any]) -> Any:
    """Rebuild a NumPy array.

    Kernels are compiled for a dtype, an order and a writable flag, so all three are restored.
    """
    flat = values.to_numpy(zero_copy_only=False, writable=layout["writable"])
    array = flat.reshape(layout["shape"], order=layout["order"])
    array.flags.writeable = layout["writable"]
    return array
