"""A SELECT's clauses, and running them within each of a column of nested tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.store import to_numbers
from dmxlite.common.arrays import (
    Floats,
    Indices,
    Mask,
    offsets_after,
    offsets_of,
    owners_of,
    places_in,
)
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.grouping import Grouping
from dmxlite.engine.evaluator.operators import is_true, without_case
from dmxlite.engine.evaluator.ordering import first_of_each
from dmxlite.engine.evaluator.values import Bound
from dmxlite.errors import DataError
from dmxlite.limits import LARGEST_NUMBER

_LEAST_INEXACT = 2**53  # From here on, a float cannot tell whole numbers apart.


@dataclass(frozen=True)
class Clauses:
    """A bound SELECT without its FROM. Each sort key comes with whether it descends."""

    items: tuple[Bound, ...]
    where: Bound | None = None
    order_by: tuple[tuple[Bound, bool], ...] = ()
    top: int | None = None
    distinct: bool = False
    grouping: Grouping | None = None  # It comes first, and `where` is then HAVING.

    def sort_keys(self, frame: Frame) -> list[tuple[pa.Array, bool]]:
        """Evaluate the keys of ORDER BY, each with whether it descends."""
        return [(key.array(frame), descending) for key, descending in self.order_by]


class Cutoff(Enum):
    """What TopCount and its kin limit: the rows' number, their total, or its percentage."""

    COUNT = auto()
    SUM = auto()
    PERCENT = auto()


def sub_select(table: TableColumn, outer: Frame, clauses: Clauses) -> TableColumn:
    """Run a SELECT's clauses on each nested table separately. `outer` holds the tables."""
    if clauses.grouping:
        table = clauses.grouping.of_tables(table, outer)
    chosen = TableColumn(table.offsets, table.within(outer))
    if clauses.where:
        chosen = _keeping(chosen, is_true(clauses.where.array(chosen.rows)))
    if clauses.order_by:
        chosen = _sorted(chosen, clauses.sort_keys(chosen.rows))
    if clauses.distinct:
        columns = [item.array(chosen.rows) for item in clauses.items]
        owners = pa.array(owners_of(chosen.offsets))
        chosen = _keeping(chosen, first_of_each([owners, *columns], chosen.rows.length))
    if clauses.top is not None:
        chosen = _keeping(chosen, places_in(chosen.offsets) < clauses.top)
    rows = chosen.rows
    return TableColumn(
        chosen.offsets,
        Frame.of(rows.length, lambda position: clauses.items[position].evaluate(rows)),
    )


def leading_rows(
    table: TableColumn, outer: Frame, rank: Bound, descending: bool, cutoff: Cutoff, limits: Floats
) -> TableColumn:
    """Keep each table's highest or lowest rows by `rank`, as TopCount and its kin do.

    `limits` has a limit for each table. Rows whose rank is NULL come last.
    """
    ranks = rank.array(table.within(outer))
    order = _order_within(table.offsets, [_as_costs(ranks, descending)])
    if cutoff is Cutoff.COUNT:
        counts = np.fmax(np.minimum(np.floor(limits), np.diff(table.offsets)), 0).astype(np.int64)
        offsets = offsets_of(counts)
        places = np.repeat(table.offsets[:-1] - offsets[:-1], counts) + np.arange(offsets[-1])
        return TableColumn(offsets, table.rows.take(order[places]))
    ordered, owners = TableColumn(table.offsets, table.rows.take(order)), owners_of(table.offsets)
    amounts = np.nan_to_num(to_numbers(ranks))[order]
    if np.abs(amounts).max(initial=0) > LARGEST_NUMBER:
        raise DataError(f"a rank above {LARGEST_NUMBER} is too large to add up")
    before, totals = _running_totals(amounts, table.offsets)
    goals = (limits if cutoff is Cutoff.SUM else totals * (limits / 100))[owners]
    # Allow for rounding, so that 0.7 and 0.1 reach 0.8.
    reached = before >= goals - 1e-12 * np.abs(goals)
    times_reached = offsets_of(reached)
    return _keeping(ordered, times_reached[1:] == times_reached[table.offsets[owners]])


def _running_totals(values: Floats, offsets: Indices) -> tuple[Floats, Floats]:
    """Return each row's total of the rows before it in its table, and each table's total.

    One running sum over all the tables would lose a small table's digits to its large neighbours.
    """
    before, totals = np.zeros(len(values)), np.zeros(len(offsets) - 1)
    for tables, rows in _by_length(offsets):
        sums = values[rows].cumsum(axis=1)
        before[rows[:, 1:]], totals[tables] = sums[:, :-1], sums[:, -1]
    return before, totals


def _by_length(offsets: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield the tables of each length but 0, with their rows as a [table, place] matrix."""
    lengths = np.diff(offsets)
    counts = np.bincount(lengths)
    # Narrow numbers are sorted by counting.
    order = np.argsort(lengths.astype(np.min_scalar_type(len(counts))), kind="stable")
    bounds = offsets_of(counts)
    for length in np.flatnonzero(counts[1:]) + 1:
        tables = order[bounds[length] : bounds[length + 1]]
        yield tables, offsets[tables, None] + np.arange(length)


def _as_costs(values: pa.Array, descending: bool) -> Floats:
    """Turn values into numbers that rise in the order wanted, with NaN for NULL."""
    is_number = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if not is_number or (np.abs(to_numbers(values)) >= _LEAST_INEXACT).any():
        ranks = pc.rank(without_case(values), tiebreaker="dense")
        values = pc.if_else(pc.is_valid(values), ranks, None)
    return -to_numbers(values) if descending else to_numbers(values)


def _order_within(offsets: Indices, costs: Sequence[Floats]) -> Indices:
    """Return the order that sorts each table's rows by their costs, stably and with NaN last."""
    order = np.empty(offsets[-1], dtype=np.int64)
    for _, rows in _by_length(offsets):
        places = np.lexsort([each.take(rows) for each in reversed(costs)])
        places += rows[:, :1]
        order[rows] = places
    return order


def _keeping(table: TableColumn, kept: Mask) -> TableColumn:
    return TableColumn(offsets_after(table.offsets, kept), table.rows.take(np.flatnonzero(kept)))


def _sorted(table: TableColumn, keys: Sequence[tuple[pa.Array, bool]]) -> TableColumn:
    costs = []
    for values, descending in keys:
        if values.null_count and not descending:
            costs.append(to_numbers(pc.is_valid(values)))
        costs.append(_as_costs(values, descending))
    return TableColumn(table.offsets, table.rows.take(_order_within(table.offsets, costs)))
