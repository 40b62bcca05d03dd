"""Measure recommendations: hide one item of a basket, and see where the model ranks it.

Each item is hidden in turn, so no random choice is made, and every basket counts the same.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from dmxlite.algorithms.model import Model, Predictor
from dmxlite.algorithms.recommendations import ItemRequest
from dmxlite.cases.attributes import UNSEEN
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.cases.encoder import Encoder, recoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ModelTable
from dmxlite.cases.store import Coded, NestedRows
from dmxlite.common.arrays import (
    Floats,
    Indices,
    as_indices,
    offsets_after,
    offsets_of,
    owners_of,
    places_in,
    select_lists,
)
from dmxlite.limits import MOST_HIDDEN_ITEMS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.comparisons import mean_difference
from dmxlite.validation.leaderboards import CONFIDENCE, Contest, Gap, LeaderboardEntry
from dmxlite.validation.partitions import ModelUnderTest
from dmxlite.validation.rivals import Evaluation

_CELLS_AT_ONCE = 2**21


class _Baskets(NamedTuple):
    """The stored keys of some cases' nested rows. Case c has those from `offsets[c]`."""

    offsets: Indices
    keys: Coded

    @staticmethod
    def of(table: ModelTable, sample: Sample) -> "_Baskets":
        offsets = cast(NestedRows, sample.columns[table.name]).offsets
        keys = cast(Coded, sample.values(table.name, table.key.name))
        return _Baskets(select_lists(offsets, sample.rows)[0], keys)


def _table_of(tested: ModelUnderTest) -> ModelTable:
    return cast(ModelTable, tested.asked.target.table)


@dataclass(frozen=True, eq=False)
class _BasketEvaluation(Evaluation):
    def has_answers_of(self, other: Evaluation) -> bool:
        """Say whether both have the same baskets, which a filter of nested rows may change."""
        ours, theirs = (_Baskets.of(_table_of(one.tested), one.sample) for one in (self, other))
        return (
            self.weight_name == other.weight_name
            and np.array_equal(ours.offsets, theirs.offsets)
            and np.array_equal(ours.keys.codes, theirs.keys.codes)
        )


@dataclass(frozen=True, eq=False)
class _BasketEntry(LeaderboardEntry):
    sample: Sample  # The baskets that were scored.
    gains: Floats  # Each one's NDCG.

    def gap_to(self, other: Self) -> Gap:
        return Gap(*mean_difference(other.gains, self.gains, self.sample, CONFIDENCE))


@dataclass(frozen=True)
class BasketContest(Contest):
    """Measures the first `count` items that models recommend, and ranks the models by NDCG.

    Each model's question has the table's key as its target.
    """

    count: int
    guess_name = "Best Sellers"
    evaluation = _BasketEvaluation
    columns = ("NDCG", "HitRate", "MRR")

    def enter(
        self, tested: ModelUnderTest, trained: Model, sample: Sample, monitor: Monitor
    ) -> LeaderboardEntry:
        assert isinstance(trained, Predictor)
        table, sample = _table_of(tested), sample.without_weightless(monitor)
        has_pair = np.diff(_Baskets.of(table, sample).offsets) >= 2
        why = "not scored: the basket has fewer than two items"
        monitor.count(np.count_nonzero(~has_pair), "case", why, loss=None)
        sample = replace(sample, rows=as_indices(sample.rows)[has_pair])
        if not len(sample.rows):
            return _BasketEntry(0, dict.fromkeys(self.columns), None, sample, np.zeros(0))
        owners, ranks = _hidden_ranks(trained, table, self.count, sample, monitor)
        by_basket = [
            np.bincount(owners, values) / np.bincount(owners)
            for values in (1 / np.log2(1 + ranks), np.isfinite(ranks), 1 / ranks)
        ]
        means = [float(np.average(values, weights=sample.weights)) for values in by_basket]
        figures = dict(zip(self.columns, means, strict=True))
        return _BasketEntry(len(sample.rows), figures, -means[0], sample, by_basket[0])


def _hidden_ranks(
    model: Predictor, table: ModelTable, count: int, sample: Sample, monitor: Monitor
) -> tuple[Indices, Floats]:
    """Return each hidden item's basket, and its rank from 1; infinite past the first `count`."""
    field = next(field for field in model.attributes.tables if field.name == table.name)
    request = ItemRequest(field, min(count, len(field.keys.values)))
    offsets, stored = _Baskets.of(table, sample)
    sizes = np.diff(offsets)
    trials = offsets_of(np.minimum(sizes, MOST_HIDDEN_ITEMS))
    owners = owners_of(trials)
    hidden = offsets[owners] + places_in(trials) * sizes[owners] // np.diff(trials)[owners]
    codes = recoding(field.keys, stored)[stored.codes[hidden]].astype(np.int64)
    why = "unknown to the model, and so counted as missed"
    monitor.count(np.count_nonzero(codes == UNSEEN), "hidden item", why, loss=None)

    ranks = np.full(len(owners), np.inf)
    encoder = Encoder(model.attributes, sample.columns, sample.scoring_monitor(monitor))
    cases = Cases(model.attributes, encoder, sample.rows)
    for chunk in cases.chunks():
        block, (first, last) = cases[chunk].block(), trials[[chunk.start, chunk.stop]]
        known = first + np.flatnonzero(codes[first:last] != UNSEEN)
        baskets = owners[known] - chunk.start
        cells = np.diff(block.offsets)[baskets] + model.items_held(request)
        lots = (cells + model.attributes.dense_count).cumsum() // _CELLS_AT_ONCE
        parts = np.split(
            np.array([baskets, codes[known] - 1]), np.flatnonzero(np.diff(lots)) + 1, 1
        )
        rank = partial(_ranks_without, model, request, block, monitor)
        ranks[known] = np.concatenate(list(ordered_map(rank, parts)))
        monitor.progress("recommending", chunk.stop / len(cases))
    return owners, ranks


def _ranks_without(
    model: Predictor, request: ItemRequest, block: Block, monitor: Monitor, trials: Indices
) -> Floats:
    """Take a key from a case of the block, and find its rank. `trials` is [case or key, trial]."""
    monitor.check()
    (cases, keys), table, groups = trials, request.table, model.attributes.groups
    ranks = np.full(len(keys), np.inf)
    if not len(keys):
        return ranks
    block = take_cases(block, cases)
    # The row's other columns, and the same row under an alias, would give the item away.
    hidden = groups[table.first + keys * len(table.fields)]
    kept = groups[block.items] != hidden[owners_of(block.offsets)]
    offsets = offsets_after(block.offsets, kept)
    block = replace(block, offsets=offsets, items=block.items[kept], values=block.values[kept])
    found = model.recommend(block, request)
    askers = owners_of(found.offsets)
    is_hit = found.keys == keys[askers]
    ranks[askers[is_hit]] = places_in(found.offsets)[is_hit] + 1
    return ranks
