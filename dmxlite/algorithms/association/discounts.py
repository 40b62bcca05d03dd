"""The extra training that rules need in order to predict a case-level target.

The most probable of thousands of rules is partly lucky, so its probability is too high for new
cases. Rules that are mined without some of the cases show by how much. A *discount* is the share of
the way by which probabilities are moved towards the target's marginals to make up for it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.association.declaration import AssociationParameters
from dmxlite.algorithms.association.mining import ItemsetCap, ItemsetLimits, mine
from dmxlite.algorithms.association.rules import MinedRules, RuleFinder
from dmxlite.algorithms.association.state_scores import StateScorer, discounts_by_case
from dmxlite.algorithms.discounting import best_discount
from dmxlite.algorithms.predictions import has_unknowns
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.splits import Fold
from dmxlite.cases.trials import recounted
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor

_FOLDS = 4
_ENOUGH_HELD_OUT = 2**11
_LEAST_CHANCE = 1e-300


def cases_with_known_target(cases: Cases, monitor: Monitor) -> Cases | None:
    """Return the cases whose target is not blank, or None if all cases should be used.

    It is None unless the model has one target, of several states, that some cases lack.
    """
    attributes = cases.attributes
    targets = np.flatnonzero(attributes.is_target).tolist()
    if targets != _targets_with_states(attributes) or len(targets) != 1:
        return None
    if not has_unknowns(attributes, targets[0]):
        return None
    are_known = cases.map(lambda block: block.codes[targets[0]] > 0, monitor, "finding targets")
    return recounted(cases[np.flatnonzero(np.concatenate(list(are_known)))], monitor)


def mine_rules(
    cases: Cases, parameters: AssociationParameters, stated_for: int, monitor: Monitor
) -> MinedRules:
    """Mine the rules of some cases, without giving notices.

    Supports that are given as counts refer to `stated_for` cases, and are scaled to these.
    """
    limits, scale = ItemsetLimits.of(parameters, stated_for), len(cases) / stated_for
    limits = replace(
        limits,
        least_support=max(1, round(limits.least_support * scale)),
        most_support=math.ceil(limits.most_support * scale),
    )
    quiet = monitor.apart()
    items, itemsets = mine(cases, ItemsetCap(limits), quiet)
    finder = RuleFinder(cases.attributes, items, itemsets, limits.listed(itemsets))
    rules = finder.find(parameters.minimum_probability, quiet)
    return MinedRules(
        items, itemsets, rules.where(rules.importance >= parameters.minimum_importance)
    )


def find_discounts(
    cases: Cases, mined: MinedRules, parameters: AssociationParameters, monitor: Monitor
) -> tuple[float, ...]:
    """Return each case-level attribute's discount, or nothing if no such target has rules."""
    predicted = mined.items.attribute[mined.rules.right]
    targets = [target for target in _targets_with_states(cases.attributes) if target in predicted]
    if not targets:
        return ()
    held_out: dict[int, list[_HeldOut]] = {target: [] for target in targets}
    for fitted, judged in _folds(cases):
        others = recounted(cases[fitted], monitor)
        rules, block = mine_rules(others, parameters, len(cases), monitor), cases[judged].block()
        for target in targets:
            monitor.check()
            held_out[target].append(_held_out(others.attributes, rules, target, block))
    discounts = [0.0] * cases.attributes.dense_count
    for target in targets:
        # A rule that has never failed is not certain: it leaves one case's chance to the others.
        is_certain = (mined.rules.probability[predicted == target] == 1).any()
        least = 1 / (len(cases) + 1) if is_certain else 0.0
        discounts[target] = max(_discount(held_out[target], len(cases)), least)
    return tuple(discounts)


def _folds(cases: Cases) -> Iterator[Fold]:
    """Yield folds until they have held out enough cases. In time order, the latest come first."""
    if (split := cases.split()).is_random:
        size, every = min(math.ceil(len(cases) / _FOLDS), _ENOUGH_HELD_OUT), np.arange(len(cases))
        for start in range(0, min(len(cases), _ENOUGH_HELD_OUT), size):
            yield Fold(np.delete(every, slice(start, start + size)), every[start : start + size])
        return
    for fitted, held_out in split.folds(_FOLDS)[::-1][
        : math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(cases))
    ]:
        yield Fold(fitted, held_out[:_ENOUGH_HELD_OUT])


def _targets_with_states(attributes: Attributes) -> list[int]:
    """List the case-level targets that have several states.

    One of a single state is just an item.
    """
    is_choice = attributes.is_target & (attributes.state_counts > 2)
    return list(np.flatnonzero(is_choice[: attributes.dense_count]).tolist())


class _HeldOut(NamedTuple):
    """What the rules and the marginals predict for cases that were left out of mining.

    Both predictions have two rows: the chance of a case's actual state, and that of any known
    state.
    """

    by_rules: Floats
    by_shares: Floats
    breadth: Floats


def _held_out(attributes: Attributes, mined: MinedRules, target: int, block: Block) -> _HeldOut:
    """Predict some left-out cases, except those whose state is unknown or was never seen."""
    counts, actual = attributes.counts_of(target), block.codes[target]
    first = int(has_unknowns(attributes, target))
    cases = np.flatnonzero((actual >= first) & (counts[actual] > 0))
    scores = StateScorer(attributes, mined, target, counts)(block)
    shares = np.broadcast_to(counts / counts.sum(), scores.probability.shape)
    by_rules, by_shares = (
        np.array([chances[cases, actual[cases]], chances[cases, first:].sum(axis=1)])
        for chances in (scores.probability, shares)
    )
    return _HeldOut(by_rules, by_shares, scores.breadth[cases])


def _discount(folds: Sequence[_HeldOut], case_count: int) -> float:
    """Return the discount under which the left-out cases are likeliest."""
    by_rules, by_shares, breadth = map(np.hstack, zip(*folds, strict=True))

    def log_likelihood(discount: float) -> float:
        discounts = discounts_by_case(discount, breadth, case_count)
        actual, known = by_rules + discounts * (by_shares - by_rules)
        return float(np.log(np.maximum(actual / known, _LEAST_CHANCE)).sum())

    return best_discount(log_likelihood)
