"""COUNT, SUM, AVG, MIN and MAX, as partial results that merge exactly and in any order.

A partial result is an Arrow table. Its first column, `group`, says which group each row belongs to.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import convert_column
from dmxlite.cases.schema import DataType
from dmxlite.engine.evaluator.operators import without_case
from dmxlite.engine.evaluator.ordering import first_of_each, sort_order
from dmxlite.errors import DataError, Span

_WIDE_INTEGER = pa.decimal128(38, 0)
_MANTISSA_BITS = 53


class Aggregate(ABC):
    """One aggregate function, in three steps: start on each batch, merge, and finish."""

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        """Make the partial result of some values, none of which is NULL."""
        return pa.table({"group": groups, "value": values})

    @abstractmethod
    def merge(self, partial: pa.Table) -> pa.Table:
        """Reduce a partial result to as few rows as it needs."""

    @abstractmethod
    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        """Return each group's final value from a merged partial result."""


class Count(Aggregate):
    """Counts the values that are not NULL."""

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        return pa.table({"group": groups, "value": pa.repeat(1, len(groups))})

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group"], "sum")

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        return _by_group(merged, group_count).fill_null(0)


@dataclass(frozen=True)
class ExactSum(Aggregate):
    """SUM or AVG, with a result that does not depend on the order of the rows.

    Adding doubles as they come would round by their order. So the mantissas are added as whole
    numbers, with one total for each exponent.
    """

    result: DataType
    span: Span
    averaged: bool = False

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        exponents = np.zeros(len(values), dtype=np.int32)
        if pa.types.is_floating(values.type):
            fractions, exponents = np.frexp(values.to_numpy())
            values = convert_column(pa.array(np.ldexp(fractions, _MANTISSA_BITS)), DataType.LONG)
            exponents -= _MANTISSA_BITS
        columns = [groups, exponents, values.cast(_WIDE_INTEGER), pa.repeat(1, len(groups))]
        return pa.table(columns, ["group", "exponent", "value", "count"])

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group", "exponent"], "sum")

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        if self.result is DataType.LONG:
            try:
                return _by_group(merged, group_count).cast(pa.int64())
            except pa.ArrowInvalid:
                raise self._too_large() from None
        merged = merged.sort_by("exponent")
        groups = merged["group"].to_numpy()
        counts = np.bincount(groups, merged["count"].to_numpy(), group_count)
        with np.errstate(over="ignore"):
            mantissas = merged["value"].cast(pa.float64()).to_numpy()
            terms = np.ldexp(mantissas, merged["exponent"].to_numpy())
        totals = np.bincount(groups, terms, group_count)
        if not np.isfinite(totals).all():
            raise self._too_large()
        divisors = np.maximum(counts, 1) if self.averaged else 1.0
        return pa.array(totals / divisors, mask=counts == 0)

    def _too_large(self) -> DataError:
        return DataError("the sum is too large", span=self.span)


@dataclass(frozen=True)
class Extreme(Aggregate):
    """MIN or MAX."""

    function: str  # min, max

    def merge(self, partial: pa.Table) -> pa.Table:
        if not pa.types.is_string(partial["value"].type):
            return _reduced(partial, ["group"], self.function)
        # Text compares without case. Sorting by its bytes first settles which spelling wins a tie.
        rows = _reduced(partial, ["group", "value"]).sort_by("value")
        rows = rows.take(sort_order([(rows["value"], self.function == "max")]))
        return rows.filter(first_of_each([rows["group"]], len(rows)))

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        return _by_group(merged, group_count)


@dataclass(frozen=True)
class Distinct(Aggregate):
    """Applies `inner` to each of a group's distinct values once, as in COUNT(DISTINCT x)."""

    inner: Aggregate

    def start(self, groups: pa.Array, values: pa.Array) -> pa.Table:
        return super().start(groups, without_case(values))

    def merge(self, partial: pa.Table) -> pa.Table:
        return _reduced(partial, ["group", "value"])

    def finish(self, merged: pa.Table, group_count: int) -> pa.Array:
        groups, values = (column.combine_chunks() for column in merged.columns)
        return self.inner.finish(self.inner.merge(self.inner.start(groups, values)), group_count)


def _reduced(partial: pa.Table, keys: list[str], function: str | None = None) -> pa.Table:
    """Return one row for each combination of `keys`, with `function` of the other columns.

    The keys must be the leading columns.
    """
    others = partial.column_names[len(keys) :]
    grouped = partial.group_by(keys, use_threads=False)
    reduced = grouped.aggregate([(name, function) for name in others])
    return reduced.rename_columns(partial.column_names)


def _by_group(merged: pa.Table, group_count: int) -> pa.Array:
    """Return each group's one value, or NULL if it has none."""
    rows = pc.index_in(np.arange(group_count), merged["group"].combine_chunks())
    return merged["value"].combine_chunks().take(rows)
