"""Detect a column that gives the target away."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import spell
from dmxlite.cases.store import to_numbers
from dmxlite.common.arrays import Indices, Mask

_FEWEST_CASES = 30
_MOST_RANGES = 128
_NEARLY_ALL = 0.95
_OVERLAPPING = 0.02
_STRAIGHT = 0.98  # A correlation, which leaves room for rounding to a few whole years.
# A group settles a state if chance would have put many other cases in it, and almost none are.
_PURE, _EXPECTED_OTHERS = 0.995, 5
_FEWEST_SETTLED, _SHARE_SETTLED = 200, 1 / 3
# Ruling out a rarer state, and so settling a common one, is what honest inputs do.
_COMMONEST_SETTLED = 0.6


class Giveaway(NamedTuple):
    """How a column gives the target away, and whether an honest input would hardly do that."""

    how: str
    is_leak: bool = True


def find_giveaway(values: pa.Array, target: pa.Array, is_discrete: bool) -> Giveaway | None:
    """Say how `values` give away `target`, or return None. Every case must have a target."""
    if len(target) < _FEWEST_CASES:
        return None
    groups = _groups(values)
    if not is_discrete:
        # Ranks, so that neither an outlier nor a change of scale hides a copy of the target.
        ranks = pc.rank(target, tiebreaker="min").to_numpy().astype(np.float64)
        sums = np.bincount(groups, ranks)
        return _determines(groups, float(ranks @ ranks), sums**2, float(sums.sum() ** 2))
    coded = target.dictionary_encode()
    states = coded.indices.to_numpy()
    totals = np.bincount(states)
    cells, counts = np.unique(groups * len(totals) + states, return_counts=True)
    group, state = np.divmod(cells, len(totals))
    squared_sums = np.bincount(group, counts**2)
    if giveaway := _determines(groups, len(states), squared_sums, float(totals @ totals)):
        return giveaway
    sizes, shares = np.bincount(groups)[group], totals / len(states)
    is_pure = (counts >= _PURE * sizes) & (sizes * (1 - shares[state]) >= _EXPECTED_OTHERS)
    settled = np.bincount(state, counts * is_pure)
    given_away = (settled >= _FEWEST_SETTLED) & (settled >= _SHARE_SETTLED * totals)
    found = [
        (
            _is_trace(values, groups, states == code),
            settled[code] / totals[code],
            spell(coded.dictionary[code].as_py()),
        )
        for code in np.flatnonzero(given_away & (shares <= _COMMONEST_SETTLED))
    ]
    if not found:
        return None
    is_leak, share, name = max(found)
    how = f"it picks out {share:.0%} of the cases of {name!r} almost without error"
    return Giveaway(how, is_leak)


def is_straight_in_time(target: pa.Array, times: pa.Array) -> bool:
    """Say whether a number lies on a straight line through time, as a tenure does.

    It must never turn back, and may be rounded.
    """
    moments, numbers = (to_numbers(values.filter(times.is_valid())) for values in (times, target))
    steps = np.diff(numbers[np.argsort(moments)])[np.diff(np.sort(moments)) > 0]
    if (steps > 0).any() and (steps < 0).any():
        return False
    return bool(steps.any() and abs(np.corrcoef(moments, numbers)[0, 1]) > _STRAIGHT)


def are_bands_of(target: pa.Array, states: pa.Array) -> bool:
    """Say whether states are ranges of a number, which hardly overlap."""
    numbers = to_numbers(target)
    codes = np.asarray(states.dictionary_encode(null_encoding="encode").indices)
    levels = (np.bincount(codes, numbers) / np.bincount(codes))[codes]
    falls = np.diff(levels[np.lexsort((levels, numbers))]) < 0
    return bool(falls.sum() <= _OVERLAPPING * len(np.unique(numbers)))


def _is_trace(values: pa.Array, groups: Indices, in_state: Mask) -> bool:
    """Whether a column that picks out a state looks like a record of that outcome.

    It does if it is a date, or is missing only in that state, or departs from its usual value only
    there, as a refund does. A size that is largest in one state does none of these.
    """
    if pa.types.is_temporal(values.type):
        return True
    is_missing = np.asarray(values.is_null())
    is_unusual = groups != np.bincount(groups).argmax()
    return any(
        marked.sum() >= _SHARE_SETTLED * in_state.sum() and in_state[marked].mean() >= _PURE
        for marked in (is_missing, ~is_missing, is_unusual, is_unusual & ~is_missing)
    )


def _determines(
    groups: Indices, squares: float, squared_sums: np.ndarray, squared_total: float
) -> Giveaway | None:
    """Say so if the groups explain nearly all of the target, in which a state is a 0/1 column.

    The measure is adjusted R², which many small groups cannot inflate.
    """
    sizes, count = np.bincount(groups), len(groups)
    total = squares - squared_total / count
    if total <= 0 or 2 * len(sizes) > count:
        return None
    within = squares - (squared_sums / sizes).sum()
    explained = 1 - within / (count - len(sizes)) / (total / (count - 1))
    if explained < _NEARLY_ALL:
        return None
    return Giveaway(f"it alone explains {explained:.0%} of the target")


def _groups(values: pa.Array) -> Indices:
    """Number each case's state, or its range of about equal size, from 0. Missing is one too."""
    coded = values.dictionary_encode(null_encoding="encode")
    ranges = min(_MOST_RANGES, len(values) // 10)
    if values.type == pa.string() or len(coded.dictionary) <= ranges:
        return np.asarray(coded.indices, np.int64)
    numbers = values.to_numpy(zero_copy_only=False)
    ordered = np.sort(numbers)[: len(values) - values.null_count]
    edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, ranges).astype(np.int64)])
    # An edge is a group of its own, since a common value such as 0 often means "did not happen".
    places = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, side="right")
    return np.asarray(np.cumsum(np.bincount(places) > 0)[places] - 1, np.int64)
