"""Columns of numbers as decimal digits, which the functions that format numbers lay out."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.common.arrays import Floats, Indices, text_buffers

_KEPT_DIGITS = 15
_LONGEST = 2**31 - 1
_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


class Digits(NamedTuple):
    """The sizes of some numbers, each as `units * 10 ** exponents`."""

    units: NDArray[np.uint64]
    exponents: Indices

    @staticmethod
    def of(numbers: Floats | Indices) -> "Digits":
        """Take whole numbers exactly, and finite floats to 15 digits, as VBA and .NET do."""
        if numbers.dtype.kind != "f":
            return Digits(np.abs(numbers).astype(np.uint64), np.zeros(len(numbers), np.int64))
        sizes = np.abs(numbers)
        exponents = np.floor(np.log10(np.where(sizes, sizes, 1))).astype(np.int64) + 1
        exponents -= _KEPT_DIGITS
        is_near = np.abs(exponents) < len(_EXACT_POWERS)
        powers = _EXACT_POWERS[np.abs(exponents) * is_near]
        scaled = np.where(exponents < 0, sizes * np.where(exponents < 0, powers, 1), sizes / powers)
        # One rounding cannot carry a number past a half, but may bring it onto one.
        is_sure = is_near & (scaled >= 1e14) & (scaled < 1e15) & (scaled - np.floor(scaled) != 0.5)
        units = np.rint(np.where(is_sure, scaled, 0)).astype(np.uint64)
        rows = np.flatnonzero(~is_sure & (sizes > 0))
        spelt = [f"{size:.{_KEPT_DIGITS - 1}e}".split("e") for size in sizes[rows].tolist()]
        units[rows] = [int(digits.replace(".", "")) for digits, _ in spelt]
        exponents[rows] = [int(exponent) + 1 - _KEPT_DIGITS for _, exponent in spelt]
        return Digits(units, exponents)

    @property
    def whole_counts(self) -> Indices:
        """How many digits come before the point; less than 0 if zeros follow it."""
        return np.asarray(np.searchsorted(_POWERS, self.units, "right") + self.exponents)

    def shifted(self, places: int | Indices) -> "Digits":
        """Multiply by a power of ten."""
        return Digits(self.units, self.exponents + places)

    def rounded(self, decimals: int) -> "Digits":
        """Round to so many decimals, a half upwards."""
        dropped = np.maximum(-decimals - self.exponents, 0)
        steps = _POWERS[np.minimum(dropped, len(_POWERS) - 1)]
        units = (self.units + steps // np.uint64(2)) // steps * (dropped < len(_POWERS))
        return Digits(units, self.exponents + dropped)

    def parts(self, decimals: int) -> tuple[pa.Array, pa.Array]:
        """Spell rounded numbers: the digits before the point and after it, with no needless 0."""
        text = pa.array(self.units).cast(pa.string())
        if (zero_counts := (self.exponents + decimals) * (self.units > 0)).any():
            text = pc.binary_join_element_wise(text, pc.binary_repeat("0", zero_counts), "")
        text = pc.ascii_lpad(text, decimals, "0")
        before, after = from_right(text, None, decimals), from_right(text, decimals, 0)
        return pc.ascii_ltrim(before, "0"), pc.ascii_rtrim(after, "0")


def from_right(text: pa.Array, start: int | None, stop: int) -> pa.Array:
    """Slice each text between two places, which count from its end. None is its beginning."""
    if start == 0:
        return pa.repeat("", len(text))
    if start is None and not stop:
        return text
    if text_buffers(text)[1].max(initial=0) < 128:  # Bytes are counted many times as quickly.
        cut = pc.binary_slice(text.view(pa.binary()), -(start or 0), -stop or _LONGEST)
        return cut.view(pa.string())
    return pc.utf8_slice_codeunits(text, -(start or 0), -stop or None)


def in_thousands(digits: pa.Array) -> pa.Array:
    """Put a comma between each three digits."""
    count = -(-(pc.max(pc.binary_length(digits)).as_py() or 1) // 3)
    groups = [from_right(digits, 3 * group + 3, 3 * group) for group in reversed(range(count))]
    return pc.ascii_ltrim(pc.binary_join_element_wise(*groups, ","), ",")
