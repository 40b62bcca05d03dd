"""Recommending: ranking the items of a predictable nested table for each case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.predictions import Prediction, adjust
from dmxlite.cases.attributes import Field, TableField
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of, owners_of, places_in


class Candidates(Enum):
    """Which items may be recommended: those that a case lacks, all, or only those that it has."""

    EXCLUSIVE = "EXCLUSIVE"  # Only items that the case lacks.
    INCLUSIVE = "INCLUSIVE"
    INPUT_ONLY = "INPUT_ONLY"


class RankBy(Enum):
    """The statistic by which items are ranked."""

    PROBABILITY = "$PROBABILITY"
    ADJUSTED = "$ADJUSTEDPROBABILITY"
    SUPPORT = "$SUPPORT"


@dataclass(frozen=True)
class ItemRequest:
    """What a query asks for: the table, how many of which items, and in what order."""

    table: TableField
    count: int | None = None  # None: all of them.
    candidates: Candidates = Candidates.EXCLUSIVE
    ranking: RankBy = RankBy.PROBABILITY

    @property
    def field(self) -> Field:
        """The target whose presence stands for the item's: the row's existence, if that is one."""
        return next(field for field in self.table.fields if field.is_target)

    @property
    def targets(self) -> Indices:
        """The attribute of that field for each of the table's keys."""
        span = self.table.attributes_of(self.field)
        return np.arange(span.start, span.stop, span.step)


@dataclass(frozen=True, eq=False, kw_only=True)
class Recommendations:
    """The items that are recommended to a block of cases, with their statistics.

    Case c has rows `offsets[c]` to `offsets[c + 1]`, best first; ties go in key order.
    """

    offsets: Indices
    keys: Indices  # Positions in `table.keys.values`.
    support: Floats
    probability: Floats
    adjusted: Floats
    node_ids: Callable[[], pa.Array]  # Null where no node applies.


class Presence(NamedTuple):
    """The chance that an item's attribute is not Missing, and its support, as [item, case]."""

    probability: Floats
    support: Floats

    @staticmethod
    def of(predictions: Iterable[Prediction], item_count: int, case_count: int) -> "Presence":
        """Gather it from a prediction for each item."""
        probability, support = np.empty((2, item_count, case_count))
        for item, prediction in enumerate(predictions):
            probability[item] = prediction.rows_of(prediction.probability[:, 1:].sum(axis=1))
            support[item] = prediction.rows_of(prediction.support[:, 1:].sum(axis=1))
        return Presence(probability, support)


def rank_items(
    block: Block,
    request: ItemRequest,
    learnt: Mask,
    presence: Presence,
    predict: Callable[[Block, int], Prediction],
) -> Recommendations:
    """Pick each case's best items.

    `presence` covers the `learnt` keys. The others go by their share of the training cases.
    """
    attributes, targets = block.attributes, request.targets
    case_count = attributes.marginals.case_count
    counts = case_count - attributes.missing_counts[targets]
    shares = counts / case_count
    held_cases, held_keys = _held(block, request.table)
    contends = learnt | _best_unlearnt(request, learnt, counts, shares, held_cases, held_keys)
    keys, columns = np.flatnonzero(contends), contends.cumsum() - 1

    def table(of_learnt: Floats, of_others: Floats) -> Floats:
        """Lay both kinds of key side by side, as [case, contending key]."""
        values = np.tile(of_others[keys], (len(block), 1))
        values[:, learnt[keys]] = of_learnt.T
        return values

    support, probability = table(presence.support, counts), table(presence.probability, shares)
    held = np.zeros(support.shape, dtype=np.bool_)
    held[held_cases[contends[held_keys]], columns[held_keys[contends[held_keys]]]] = True
    wanted = {Candidates.EXCLUSIVE: ~held, Candidates.INPUT_ONLY: held}.get(
        request.candidates, True
    )
    scores = _scores(request.ranking, support, probability, shares[keys])
    cases, chosen = _best(np.where(wanted, -scores, np.inf), request.count)
    chosen_keys = keys[chosen]

    def node_ids() -> pa.Array:
        ids = np.full(len(cases), None, dtype=object)
        for key in np.unique(chosen_keys[learnt[chosen_keys]]):
            prediction = predict(block, int(targets[key]))
            if prediction.node_ids:
                of_cases = prediction.rows_of(prediction.node_ids().to_numpy(zero_copy_only=False))
                ids[chosen_keys == key] = of_cases[cases[chosen_keys == key]]
        return pa.array(ids, pa.string())

    return Recommendations(
        offsets=offsets_of(np.bincount(cases, minlength=len(block))),
        keys=chosen_keys,
        support=support[cases, chosen],
        probability=probability[cases, chosen],
        adjusted=adjust(probability[cases, chosen], shares[chosen_keys]),
        node_ids=node_ids,
    )


def _scores(ranking: RankBy, support: Floats, probability: Floats, shares: Floats) -> Floats:
    if ranking is RankBy.ADJUSTED:
        return adjust(probability, shares)
    return support if ranking is RankBy.SUPPORT else probability


def _held(block: Block, table: TableField) -> tuple[Indices, Indices]:
    """Return the case and the key of each of the table's entries."""
    inside = (block.items >= table.span.start) & (block.items < table.span.stop)
    keys = (block.items[inside].astype(np.int64) - table.first) // len(table.fields)
    return owners_of(block.offsets)[inside], keys


def _best_unlearnt(
    request: ItemRequest,
    learnt: Mask,
    counts: Floats,
    shares: Floats,
    held_cases: Indices,
    held_keys: Indices,
) -> Mask:
    """Mark the few keys that can be recommended, of thousands that score alike in every case."""
    chosen = np.zeros(len(learnt), dtype=np.bool_)
    if request.candidates is Candidates.INPUT_ONLY:
        chosen[held_keys] = True
        return chosen
    others = np.flatnonzero(~learnt)
    order = np.argsort(-_scores(request.ranking, counts, shares, shares)[others], kind="stable")
    spares = np.bincount(held_cases, minlength=1).max()
    chosen[others[order[: None if request.count is None else request.count + spares]]] = True
    return chosen


def _best(costs: Floats, count: int | None) -> tuple[Indices, Indices]:
    """Return the row and column of each row's `count` lowest finite costs; ties go by column."""
    contending = np.isfinite(costs)
    if count and count < costs.shape[1]:
        contending &= costs <= np.partition(costs, count - 1, axis=1)[:, count - 1, None]
    rows, columns = np.nonzero(contending)
    columns = columns[np.lexsort((costs[rows, columns], rows))]
    kept = places_in(offsets_of(contending.sum(axis=1))) < (
        costs.shape[1] if count is None else count
    )
    return rows[kept], columns[kept]
