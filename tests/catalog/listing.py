"""A listing of everything that the saved format can hold: its classes, their fields and types.

`python -m tests.catalog.listing` writes the current version's to `formats/`, unless that version has
been released.
"""

import dataclasses
import json
import sys
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from dmxlite.catalog.format import manifest
from dmxlite.catalog.format.classes import PLACES, stored_class
from dmxlite.catalog.objects import MiningModel, SourceDefinition, Structure
from tests.catalog.releases import RELEASES

FORMATS = Path(__file__).parent / "formats"
_FRAMEWORK = {
    "manifest entry": manifest.Entry,
    "manifest file": manifest.File,
    "source": SourceDefinition,
    "structure": Structure,
    "model": MiningModel,
}
# Not saved, or not as fields of a definition. The stored catalogs pin how they are.
_APART = {"is_session", "store", "trained", "earlier", "case_filter", "row_filters"}


def listing():
    """One line for each field or member. No name in it is one that a refactoring may change."""
    classes = _FRAMEWORK | {name: stored_class(name) for name in sorted(PLACES)}
    names = {kind: name for name, kind in classes.items()}
    lines = []
    for name, kind in classes.items():
        lines.append(name)
        if issubclass(kind, Enum):
            lines += [f"  {member}" for member in sorted(kind.__members__)]
            continue
        hints = get_type_hints(kind)
        for field in sorted(dataclasses.fields(kind), key=lambda field: field.name):
            if name not in _FRAMEWORK or field.name not in _APART:
                lines.append(f"  {field.name}: {_spelt(hints[field.name], names)}{_default(field)}")
    return "\n".join(lines) + "\n"


def _default(field):
    """A file that lacks the field gets this, so it is a part of the format."""
    if isinstance(field.default, Enum):
        return f" = {field.default.name}"
    is_plain = isinstance(field.default, bool | int | float | str | tuple | None)
    return f" = {field.default!r}" if is_plain else ""


def _spelt(hint, names):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (np.ndarray, NDArray):
        [scalar] = arguments if origin is NDArray else get_args(arguments[1])
        return f"numpy[{(get_origin(scalar) or scalar).__name__}]"
    if origin in (Union, UnionType):
        return " | ".join(sorted(_spelt(each, names) for each in arguments))
    kind = origin or hint
    if kind in names:
        return names[kind]
    if getattr(kind, "__module__", "").startswith("dmxlite."):
        return "saved value"  # The base of several saved classes, or an algorithm.
    inner = ", ".join(_spelt(each, names) for each in arguments)
    return "..." if kind is ... else kind.__name__ + (f"[{inner}]" if inner else "")


def version_of(release):
    return json.loads((release / "catalog" / "catalog.json").read_text("utf-8"))["version"]


if __name__ == "__main__":
    if manifest.VERSION in map(version_of, RELEASES.iterdir()):
        sys.exit(f"format {manifest.VERSION} is released: raise VERSION, and add its upgrades")
    (FORMATS / f"{manifest.VERSION}.txt").write_text(listing(), "utf-8")
