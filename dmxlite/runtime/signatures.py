"""The list of what there is to compile: each kernel, with each set of types that it is called with.

`python -m tests.kernel_signatures` writes the list. A kernel that it lacks is still compiled, when
it is first called.
"""

import json
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

LIST = Path(__file__).with_suffix(".jsonl")


class KernelSignature(NamedTuple):
    """A kernel and the types of its arguments, as `spelt` gives them."""

    kernel: str  # As `module:name`.
    is_usual: bool  # Whether the simplest use of its algorithm needs it.
    arguments: list[Any]

    @property
    def package(self) -> str:
        """The package that the kernel is in."""
        return self.kernel.rpartition(".")[0]

    def resolved(self) -> tuple[Any, tuple[Any, ...]]:
        """Return the kernel itself, and Numba's types."""
        return resolve_name(self.kernel), tuple(map(_type_of, self.arguments))


@cache
def listed_signatures() -> list[KernelSignature]:
    """Return the list. The usual ones come first, in the order in which they are called."""
    return [KernelSignature(*json.loads(line)) for line in LIST.read_text("utf-8").splitlines()]


def spelt(kind: Any) -> Any:
    """Spell one of Numba's types in JSON: a tuple as a list, and a named one under its class."""
    from numba import types

    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        return {f"{record.__module__}:{record.__name__}": [*map(spelt, kind)]}
    if isinstance(kind, types.BaseTuple):
        return [*map(spelt, kind)]
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    return str(kind)


def _type_of(spelling: Any) -> Any:
    from numba import types

    if isinstance(spelling, list):
        return types.BaseTuple.from_types([*map(_type_of, spelling)])
    if isinstance(spelling, dict):
        ((record, fields),) = spelling.items()
        return types.BaseTuple.from_types([*map(_type_of, fields)], resolve_name(record))
    name, *shape = spelling.split()
    scalar = getattr(types, "boolean" if name == "bool" else name)
    return types.Array(scalar, int(shape[0]), shape[1], shape[2] == "r") if shape else scalar
