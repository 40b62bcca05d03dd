"""Running a VBA or Excel function on columns, and naming the values for which it fails."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType, spell
from dmxlite.common.arrays import Indices, Mask
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.operators import is_true, unsigned_zero
from dmxlite.engine.evaluator.ordering import combinations
from dmxlite.engine.evaluator.values import Bound, Constant
from dmxlite.errors import DataError, Span

_FAILURES = (ValueError, ArithmeticError)  # ArrowInvalid is a ValueError.
_LONGEST_SHOWN = 40


class Refusal(ValueError):  # noqa: N818
    """Raised by a function that cannot take its arguments. The message becomes the error's hint.

    `rows` marks those that it cannot take, if that is not all of them.
    """

    def __init__(self, hint: str = "", rows: Mask | bool = True) -> None:
        super().__init__(hint)
        self.rows = rows


@dataclass(frozen=True)
class ScalarCall:
    """A bound call of a function that gives one value for each row.

    A row with a NULL argument gives NULL, so `compute` never meets one. `compute` is given an Arrow
    array for each argument that `is_column`, and a Python value for any other, once for each
    combination of those. With no column, it returns a Python value too.
    """

    name: str
    compute: Callable[..., Any]
    arguments: Sequence[Bound]
    is_column: Sequence[bool]
    result: DataType
    span: Span

    def evaluate(self, frame: Frame) -> pa.Array:
        columns = [each.array(frame) for each in self.arguments]
        if frame.length and not any(each.null_count for each in columns):
            return self._checked(columns, frame)
        known = np.logical_and.reduce([np.asarray(each.is_valid()) for each in columns])
        missing = pa.nulls(frame.length, self.result.arrow)
        if not known.any():
            return missing
        values = self._checked(
            [each.filter(known) for each in columns], frame.take(np.flatnonzero(known))
        )
        return pc.replace_with_mask(missing, pa.array(known), values)

    def _checked(self, columns: Sequence[pa.Array], frame: Frame) -> pa.Array:
        try:
            return self._run(columns)
        except _FAILURES as error:
            failing = np.asarray(isinstance(error, Refusal) and error.rows)
            frame.blame(lambda: failing)
            raise self._first_failure(columns) from None

    def _run(self, columns: Sequence[pa.Array]) -> pa.Array:
        values = self._by_setting(columns) if any(self.is_column) else self._by_value(columns)
        if self.result is DataType.DOUBLE and (finite := pc.is_finite(values)).false_count:
            refuse(pc.invert(finite))
        if self.result is DataType.DATE:
            years = np.asarray(pc.year(values))
            refuse((years < 1) | (years > 9999), "a date's year is from 1 to 9999")
        return unsigned_zero(values)

    def _by_value(self, columns: Sequence[pa.Array]) -> pa.Array:
        """Call `compute` with Python values, once for each distinct row."""
        groups, firsts = combinations(columns)
        rows = zip(*(each.take(firsts).to_pylist() for each in columns), strict=True)
        values = _each_of(lambda row: self.compute(*row), rows, groups)
        return pa.array(values, self.result.arrow).take(groups)

    def _by_setting(self, columns: Sequence[pa.Array]) -> pa.Array:
        """Call `compute` with arrays, once for each combination of the other arguments' values."""
        varying = [
            values
            for values, bound, is_column in zip(
                columns, self.arguments, self.is_column, strict=True
            )
            if not is_column and not isinstance(bound, Constant)
        ]
        if not varying:
            return self._once(columns)
        groups, _ = combinations(varying)
        order = np.argsort(groups, kind="stable")
        runs = np.split(order, np.cumsum(np.bincount(groups))[:-1])
        parts = _each_of(
            lambda rows: self._once([each.take(rows) for each in columns]), runs, groups
        )
        return pa.concat_arrays(parts).take(np.argsort(order))

    def _once(self, columns: Sequence[pa.Array]) -> pa.Array:
        given = zip(columns, self.is_column, strict=True)
        values = self.compute(
            *(each if is_column else each[0].as_py() for each, is_column in given)
        )
        return pa.array(values).cast(self.result.arrow)

    def _first_failure(self, columns: Sequence[pa.Array]) -> DataError:
        """Halve the rows until one is left, to name its values."""
        while (half := len(columns[0]) // 2) > 0:
            head = [each[:half] for each in columns]
            try:
                self._run(head)
                columns = [each[half:] for each in columns]
            except _FAILURES:
                columns = head
        hint = None
        try:
            self._run(columns)
        except _FAILURES as error:
            hint = str(error) or None if isinstance(error, Refusal) else None
        shown = ", ".join(_shown(each[0].as_py()) for each in columns)
        return DataError(f"{self.name}({shown}) has no value", span=self.span, hint=hint)


def _each_of(compute: Callable[[Any], Any], items: Iterable[Any], groups: Indices) -> list[Any]:
    """Compute an item for each group of rows. If any is refused, raise one refusal for them all."""
    results: list[Any] = []
    refusals: dict[int, Refusal] = {}
    for group, item in enumerate(items):
        try:
            results.append(compute(item))
        except Refusal as error:
            refusals[group] = error.with_traceback(None)
    if not refusals:
        return results
    failing = np.isin(groups, list(refusals))
    for group, refusal in refusals.items():
        if refusal.rows is not True:
            failing[groups == group] = refusal.rows
    raise Refusal(str(next(iter(refusals.values()))), failing)


def refuse(rows: pa.Array | Mask, hint: str = "") -> None:
    """Raise a `Refusal` for the marked rows, if there are any."""
    if (marked := rows if isinstance(rows, np.ndarray) else is_true(rows)).any():
        raise Refusal(hint, marked)


def all_within(column: pa.Array, low: int, high: int, what: str) -> Indices:
    """Return a column's numbers, or refuse those that are not from `low` to `high`."""
    numbers = np.asarray(column)
    refuse((numbers < low) | (numbers > high), f"{what} must be from {low:,} to {high:,}")
    return numbers


def within(number: int, low: int, high: int, what: str) -> int:
    """Return a number if it is from `low` to `high`, and else raise a `Refusal`."""
    if not low <= number <= high:
        raise Refusal(f"{what} must be from {low:,} to {high:,}")
    return number


def _shown(value: Any) -> str:
    if not isinstance(value, str):
        return spell(value)
    return repr(value[:_LONGEST_SHOWN] + "..." * (len(value) > _LONGEST_SHOWN))
