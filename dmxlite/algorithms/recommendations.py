"""Ranked items of a predictable nested table."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.predictions import Prediction, adjust
from dmxlite.cases.arrays import Floats, Indices, Mask, offsets_of, owners_of
from dmxlite.cases.attributes import Field, TableField
from dmxlite.cases.blocks import Block


class Candidates(Enum):
    EXCLUSIVE = "EXCLUSIVE"  # Only items that the case lacks.
    INCLUSIVE = "INCLUSIVE"
    INPUT_ONLY = "INPUT_ONLY"


class Ranking(Enum):
    PROBABILITY = "$PROBABILITY"
    ADJUSTED = "$ADJUSTEDPROBABILITY"
    SUPPORT = "$SUPPORT"


@dataclass(frozen=True)
class ItemRequest:
    table: TableField
    count: int | None = None  # None: all of them.
    candidates: Candidates = Candidates.EXCLUSIVE
    ranking: Ranking = Ranking.PROBABILITY

    @property
    def field(self) -> Field:
        """The target whose presence stands for the item's: the row's existence, if that is one."""
        return next(field for field in self.table.fields if field.is_target)


@dataclass(frozen=True, eq=False, kw_only=True)
class Recommendations:
    """Case c has rows `offsets[c]` to `offsets[c + 1]`, best first; ties go in key order."""

    offsets: Indices
    keys: Indices  # Positions in `table.keys.values`.
    support: Floats
    probability: Floats
    adjusted: Floats
    node_ids: Callable[[], pa.Array]  # Null where no node applies.


def rank_as_targets(
    predict: Callable[[Block, int], Prediction], block: Block, request: ItemRequest
) -> Recommendations:
    """Predict every item's attribute, and rank them by the chance of not being Missing."""
    attributes = block.attributes
    targets = request.table.attributes_of(request.field)
    probability, support = np.empty((2, len(targets), len(block)))
    for key, target in enumerate(targets):
        prediction = predict(block, target)
        probability[key] = prediction.rows_of(prediction.probability[:, 1:].sum(axis=1))
        support[key] = prediction.rows_of(prediction.support[:, 1:].sum(axis=1))
    absent = attributes.marginals.counts[attributes.state_offsets[list(targets)]]
    adjusted = adjust(probability, 1 - absent[:, None] / attributes.marginals.case_count)

    scores = {
        Ranking.PROBABILITY: probability,
        Ranking.ADJUSTED: adjusted,
        Ranking.SUPPORT: support,
    }
    wanted = _wanted(block, request)
    order = np.argsort(np.where(wanted, -scores[request.ranking].T, np.inf), axis=1, kind="stable")
    order = order[:, : request.count]
    kept = np.take_along_axis(wanted, order, axis=1)
    offsets, keys = offsets_of(kept.sum(axis=1)), order[kept]
    cases = owners_of(offsets)

    def node_ids() -> pa.Array:
        ids = np.full(len(keys), None, dtype=object)
        for key in np.unique(keys):
            prediction = predict(block, targets[key])
            if prediction.node_ids:
                of_cases = prediction.rows_of(prediction.node_ids().to_numpy(zero_copy_only=False))
                ids[keys == key] = of_cases[cases[keys == key]]
        return pa.array(ids, pa.string())

    return Recommendations(
        offsets=offsets,
        keys=keys,
        support=support[keys, cases],
        probability=probability[keys, cases],
        adjusted=adjusted[keys, cases],
        node_ids=node_ids,
    )


def _wanted(block: Block, request: ItemRequest) -> Mask:
    """[case, key]: whether the item may be recommended."""
    table = request.table
    held = np.zeros((len(block), len(table.keys.values)), dtype=np.bool_)
    if request.candidates is Candidates.INCLUSIVE:
        return ~held
    inside = (block.items >= table.span.start) & (block.items < table.span.stop)
    keys = (block.items[inside] - table.first) // len(table.fields)
    held[owners_of(block.offsets)[inside], keys] = True
    return held if request.candidates is Candidates.INPUT_ONLY else ~held
