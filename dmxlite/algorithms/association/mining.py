"""Finds the frequent itemsets one size after another, and keeps their number within its limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.association.declaration import (
    AssociationParameters,
    least_count,
    most_count,
)
from dmxlite.algorithms.association.itemsets import BasketReader, Items, Itemsets
from dmxlite.algorithms.association.kernels import (
    COMMON_ONE_IN,
    BasketChunk,
    CandidateCounter,
    ItemsetLevel,
    index_baskets,
)
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Indices, Mask, offsets_of
from dmxlite.errors import counted
from dmxlite.limits import MOST_ITEMSETS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# Hidden itemsets must be mined to reach the listed ones, so they need a cap of their own.
_HIDDEN_CAP = 200_000
_LEAST_CASES_PER_CHUNK = 2**13
_MOST_CASES_PER_CHUNK = 2**16
_CANDIDATES_PER_RUN = 2**18
_SUPPORT_PER_RUN = 2**16
_MOST_RUNS_BY_SUPPORT = 8


@dataclass(frozen=True, kw_only=True)
class ItemsetLimits:
    """The parameters that limit itemsets, with supports as numbers of cases."""

    least_support: int
    most_support: int
    least_size: int
    largest_size: int  # 0 is no limit.
    most_listed: int

    @staticmethod
    def of(parameters: AssociationParameters, case_count: int) -> "ItemsetLimits":
        """Work out the limits for this many training cases."""
        return ItemsetLimits(
            least_support=least_count(parameters.minimum_support, case_count),
            most_support=most_count(parameters.maximum_support, case_count),
            least_size=max(1, parameters.minimum_itemset_size),
            largest_size=parameters.maximum_itemset_size,
            most_listed=min(parameters.maximum_itemset_count, MOST_ITEMSETS),
        )

    def listed(self, itemsets: Itemsets) -> Mask:
        """Mark the itemsets that the content lists. The others are hidden."""
        return (itemsets.size >= self.least_size) & (itemsets.support <= self.most_support)


class ItemsetCap:
    """Enforces MAXIMUM_ITEMSET_COUNT, by keeping the itemsets of highest support.

    Ties go in the itemsets' own order, smaller first, so the subsets of a kept one are kept too.
    """

    def __init__(self, limits: ItemsetLimits) -> None:
        self.limits = limits
        # What an itemset that is yet to be found needs in order to be kept.
        self.least_support = limits.least_support
        self.was_reached = False

    def trim(self, itemsets: Itemsets) -> Itemsets:
        """Return the itemsets that are within the cap."""
        kept = self.tighten(itemsets)
        return itemsets if kept.all() else itemsets.where(kept)

    def tighten(self, itemsets: Itemsets) -> Mask:
        """Mark the itemsets that are within the cap, and raise `least_support` past the rest."""
        support, listed = itemsets.support, self.limits.listed(itemsets)
        kept = np.ones(len(itemsets), dtype=np.bool_)
        most_listed = self.limits.most_listed
        # The empty set is hidden too, hence the one more.
        for kind, most in ((listed, most_listed), (~listed, max(most_listed, _HIDDEN_CAP) + 1)):
            supports = support[kind]
            if len(supports) > most:
                floor = -int(np.partition(-supports, most)[most])
                tied = np.flatnonzero(kind & (support == floor))
                excess = tied[most - np.count_nonzero(supports > floor)]
                kept[:excess] &= support[:excess] >= floor
                kept[excess:] &= support[excess:] > floor
                self.least_support = max(self.least_support, floor + 1)
                self.was_reached = True
        return kept

    def report(self, itemsets: Itemsets, monitor: Monitor) -> None:
        """Give a notice if the cap stopped the search."""
        if not self.was_reached:
            return
        listed = int(np.count_nonzero(self.limits.listed(itemsets)))
        hidden = len(itemsets) - 1 - listed
        monitor.notice(
            f"MAXIMUM_ITEMSET_COUNT stopped the search at {counted(listed, 'itemset')}"
            + (f" and {counted(hidden, 'hidden one')}" if hidden else "")
            + f"; those left out have a support of {self.least_support - 1:,} or less",
            loss=None,
        )


def mine(cases: Cases, cap: ItemsetCap, monitor: Monitor) -> tuple[Items, Itemsets]:
    """Return the frequent items and itemsets of some cases."""
    limits = cap.limits
    items = Items.frequent(cases.attributes, limits.least_support)
    itemsets = cap.trim(Itemsets.of_items(items.support, len(cases)))
    chunks = _read_chunks(cases, items.first(len(itemsets) - 1), monitor)
    size = 1
    while size == itemsets.largest_size and size != limits.largest_size:
        itemsets = cap.trim(_LevelGrower(itemsets, chunks, cap, monitor).grow())
        size += 1
    cap.report(itemsets, monitor)
    return items.first(itemsets.of_size(1).stop - 1), itemsets


def _read_chunks(cases: Cases, items: Items, monitor: Monitor) -> list[BasketChunk]:
    read = BasketReader(cases.attributes, items)
    common_count = int(np.count_nonzero(items.support * COMMON_ONE_IN >= len(cases)))

    def index(block: Block) -> BasketChunk:
        return index_baskets(read(block), len(items), common_count)

    # Each chunk adds a cost per candidate, so make few; but equal pairs, for threads to share.
    chunk_count = 2 * math.ceil(len(cases) / (2 * _MOST_CASES_PER_CHUNK))
    size = max(_LEAST_CASES_PER_CHUNK, math.ceil(len(cases) / chunk_count))
    return list(cases.map(index, monitor, "reading baskets", size))


class _Joins(NamedTuple):
    """New itemsets, each of which is a parent and one more item."""

    parent: Indices
    item: Indices
    support: Indices


class _LevelGrower:
    """Joins the largest itemsets so far with their siblings, and keeps the frequent results."""

    def __init__(
        self, itemsets: Itemsets, chunks: Sequence[BasketChunk], cap: ItemsetCap, monitor: Monitor
    ) -> None:
        self._itemsets, self._chunks, self._cap, self._monitor = itemsets, chunks, cap, monitor
        largest = itemsets.of_size(itemsets.largest_size)
        numbers = np.arange(largest.start, largest.stop)
        earlier_siblings = numbers - itemsets.child_offsets[itemsets.parent[largest]]
        self._first = largest.start
        self._level = ItemsetLevel(
            members=itemsets.members(numbers)[1].reshape(len(numbers), -1),
            support=itemsets.support[largest],
            candidates=offsets_of(earlier_siblings),
        )

    def grow(self) -> Itemsets:
        stage = f"counting itemsets of {self._itemsets.largest_size + 1} items"
        runs = _runs(self._level)
        found: list[_Joins] = []
        uncapped = 0
        for done, joins in enumerate(ordered_map(self._count, runs), start=1):
            self._monitor.progress(stage, done / len(runs))
            found.append(joins)
            uncapped += len(joins.support)
            if uncapped > self._cap.limits.most_listed // 4:
                found, uncapped = [self._capped(found)], 0
        return self._itemsets.extended(*_concatenate(found))

    def _count(self, run: range) -> _Joins:
        # The cap raises this as runs finish. Seeing that late costs time but changes no result.
        least_support = self._cap.least_support
        level = self._level
        if level.support[run.start : run.stop].max() < least_support:
            return _Joins(*np.empty((3, 0), dtype=np.int64))
        counter = CandidateCounter(level, run, least_support, self._chunks[0].item_count)
        for chunk in self._chunks:
            self._monitor.check()
            counter.add(chunk)
        frequent = np.flatnonzero(counter.counts >= least_support)
        candidates = frequent + level.candidates[run.start]
        joined = np.searchsorted(level.candidates, candidates, side="right") - 1
        siblings = joined - (level.candidates[joined + 1] - candidates)
        item = self._itemsets.item[siblings + self._first]
        return _Joins(joined + self._first, item, counter.counts[frequent].astype(np.int64))

    def _capped(self, found: list[_Joins]) -> _Joins:
        joins = _concatenate(found)
        self._cap.tighten(self._itemsets.extended(*joins))
        # Ties at the cut stay, so that trimming the finished level cuts no later than this.
        kept = joins.support >= self._cap.least_support - 1
        return _Joins(*(column[kept] for column in joins))


def _concatenate(found: list[_Joins]) -> _Joins:
    return _Joins(*map(np.concatenate, zip(*found, strict=True)))


def _runs(level: ItemsetLevel) -> list[range]:
    """Cut a level into runs, so that a run's counts fit the cache and threads share the work."""
    by_candidates = np.arange(0, level.candidates[-1], _CANDIDATES_PER_RUN)
    supports = offsets_of(level.support)
    step = max(_SUPPORT_PER_RUN, supports[-1] // _MOST_RUNS_BY_SUPPORT)
    cuts = {
        *np.searchsorted(level.candidates, by_candidates).tolist(),
        *np.searchsorted(supports, np.arange(0, supports[-1], step)).tolist(),
        len(level.support),
    }
    return [range(first, stop) for first, stop in pairwise(sorted(cuts))]
