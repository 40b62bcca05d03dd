"""The stepwise search for the ARMA orders of a stationary series."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from itertools import product
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.declaration import MOST_ORDER
from dmxlite.algorithms.timeseries.likelihood import fit_each
from dmxlite.cases.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor

# p and q for each period in turn, then 1 if there is a mean.
Orders: TypeAlias = tuple[int, ...]
_ROUGHLY, _CLOSELY = 0.03, 1e-5  # The least fall in deviance that is worth another iteration.
_LONG = 250


class Candidate(NamedTuple):
    score: float  # Lower is better.
    orders: Orders
    slots: Floats  # A row of parameters for each of `orders`, and zeros after those that it uses.
    deviance: float
    variance: float


def search_orders(
    values: Floats, periods: Sequence[int], allowed: tuple[range, ...], monitor: Monitor
) -> Candidate:
    """`values` has a spread of about 1. Each order stays within its range in `allowed`."""
    best_of = partial(_best_of, values, np.array(periods))
    slots = np.zeros((len(allowed), MOST_ORDER + 1))
    slots[-1, 0] = values.sum() / len(values)
    simplest, *others = _starts(allowed, len(values) >= _LONG)
    most = len(values) // 3
    tried = [simplest, *(each for each in others if sum(each) <= most)]
    best = best_of(tried, slots, _ROUGHLY)
    while fresh := [
        each
        for each in _neighbours(best.orders, allowed)
        if sum(each) <= most and each not in tried
    ]:
        monitor.check()
        tried += fresh
        best = min(best, best_of(fresh, best.slots, _ROUGHLY), key=attrgetter("score"))
    return best_of([best.orders], best.slots, _CLOSELY)


def _best_of(
    values: Floats, periods: Indices, candidates: Sequence[Orders], start: Floats, tolerance: float
) -> Candidate:
    slots, results = start[None].repeat(len(candidates), axis=0), np.empty((len(candidates), 2))
    fit_each(values, periods, np.array(candidates), slots, tolerance, results)
    length = len(values)
    # AICc forecasts short series best, and BIC finds the true orders of long ones.
    cost = max(2, math.log(length) * min(1, length / _LONG)) * length
    scores = [
        deviance + cost * (count + 1) / max(length - count - 2, 0.5)
        if deviance < math.inf
        else math.inf
        for count, deviance in zip(map(sum, candidates), results[:, 0].tolist(), strict=True)
    ]
    best = scores.index(min(scores))
    deviance, variance = results[best].tolist()
    unbiased = variance * length / max(length - sum(candidates[best]), 1)
    return Candidate(scores[best], candidates[best], slots[best], deviance, unbiased)


@cache
def _starts(allowed: tuple[range, ...], is_long: bool) -> list[Orders]:
    """As far as they are allowed. A cycle or a distant lag is out of reach from the small ones."""
    *sides, with_mean = allowed
    seasons = len(sides) // 2 - 1
    starts = [pair * (seasons + 1) for pair in ((0, 0), (1, 0), (0, 1), (1, 1))]
    starts += [(order, 0, *(1, 0) * seasons) for order in ((2, 4, 6) if is_long else (2,))]
    within = (
        [order if order in each else each[0] for order, each in zip(start, sides, strict=True)]
        for start in starts
    )
    return list(dict.fromkeys((*orders, with_mean[-1]) for orders in within))


@lru_cache(maxsize=4096)
def _neighbours(orders: Orders, allowed: tuple[range, ...]) -> list[Orders]:
    """One order a step up or down, or a factor's p and q together."""
    found = []
    for at, move in product(range(len(orders)), (-1, 1)):
        if (order := orders[at] + move) in allowed[at]:
            found.append((*orders[:at], order, *orders[at + 1 :]))
            is_p = at % 2 == 0 and at + 1 < len(orders)
            if is_p and (q := orders[at + 1] + move) in allowed[at + 1]:
                found.append((*orders[:at], order, q, *orders[at + 2 :]))
    return found
