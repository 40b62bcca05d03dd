"""Keep a report small: how many bytes a part may take, and what it had to leave out."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, SupportsInt, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from dmxlite.common.arrays import Floats
from dmxlite.errors import counted
from dmxlite.runtime.monitor import Monitor

Data: TypeAlias = dict[str, Any]
_LARGEST_EXACT = 2**53


class _PlainList(list[Any]):
    """A list whose parts have been through `plain`, and need not be walked again."""


_ALREADY_PLAIN = str, int, _PlainList


@dataclass(frozen=True)
class SizeBudget:
    """The bytes of JSON that one part of a report may take, with a tally of what did not fit.

    What is left out is said twice: in the statement's notices, and beside the part itself.
    """

    size: float
    monitor: Monitor
    _left_out: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def notes(self) -> list[str]:
        """A sentence for each kind of thing that was left out."""
        return [f"{counted(count, noun)} {text}" for (noun, text), count in self._left_out.items()]

    def share(self, fraction: float) -> "SizeBudget":
        """Return a budget of this fraction of the size, which adds to the same tally."""
        return replace(self, size=self.size * fraction)

    def fill(self, parts: Iterable[Any], total: int, noun: str, why: str) -> list[Any]:
        """Take parts, the most important first, up to and including the one that fills the budget.

        The rest of `total` are counted as left out.
        """
        kept, used = _PlainList(), 0
        for part in parts:
            self.monitor.check()
            kept.append(plain(part))
            used += len(dumps(kept[-1]))
            if used >= self.size:
                break
        self.leave_out(total - len(kept), noun, why)
        return kept

    def leave_out(self, number: SupportsInt, noun: str, why: str) -> None:
        """Record that so many things were left out, if the number is above zero."""
        if (count := int(number)) > 0:
            self.monitor.count(count, noun, f"left out {why}", loss=None)
            self._left_out[noun, f"left out {why}"] += count


def rounded(values: ArrayLike | pa.ChunkedArray) -> Floats:
    """Keep seven significant digits, of figures that are many and that the page shows with fewer.

    Nothing in a column's own units is rounded, since any of its digits may matter.
    """
    numbers = np.asarray(values, dtype=np.float64)
    short = [float(f"{number:.7g}") for number in numbers.ravel().tolist()]
    return np.reshape(short, numbers.shape)


def plain(value: Any) -> Any:
    """Convert a value to what JSON can hold. What is not finite becomes None."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < _LARGEST_EXACT:
            return int(value)
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, _ALREADY_PLAIN):
        return value
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return plain(value.to_pydict() if isinstance(value, pa.Table) else value.to_pylist())


dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
