"""The loops that score and tally cases for each cluster.

Scores and memberships are [cluster, case]. Tables are [row, cluster].
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel, lean_kernel, regrouping_kernel

# Cases at a time, so that all clusters' scores for them stay in the nearest cache.
_TILE = 512
# Farther than this many deviations, a value's square could overflow.
FARTHEST = 1e100
# A membership under e to this power is 0: `exp` is ten times slower where it underflows.
_NEGLIGIBLE = -600.0
_Scale: TypeAlias = tuple[float, float, float, float]


class AttributeRows(NamedTuple):
    """Each attribute's rows in the tables, and its scaling. A row is -1 where it has none."""

    state_rows: Indices  # Of Missing, which its other states follow.
    number_rows: Indices
    centres: Floats
    scales: Floats
    lows: Floats  # A z-score is held between these.
    highs: Floats


class ScoreTables(NamedTuple):
    """What each value adds to each cluster's score.

    A state scores its entry of `states`, and a number then loses `slope · (z - mean)²`.
    """

    states: Floats
    means: Floats
    slopes: Floats


class Tallies(NamedTuple):
    """The sums of memberships by state, of memberships times z, and of memberships times z²."""

    states: Floats
    totals: Floats
    squares: Floats


@kernel
def _scale_of(layout: AttributeRows, attribute: int) -> _Scale:
    centre, factor = layout.centres[attribute], layout.scales[attribute]
    return centre, factor, layout.lows[attribute], layout.highs[attribute]


@kernel
def _standardised(value: float, scale: _Scale) -> float:
    centre, factor, low, high = scale
    z = (value - centre) * factor
    z = high if z > high else z
    return low if z < low else z


@regrouping_kernel
def score_numbers(
    numbers: Floats,
    first: int,
    used: Indices,
    layout: AttributeRows,
    tables: ScoreTables,
    with_missing: bool,
    scores: Floats,
) -> None:
    """Add the scores of case-level continuous attributes. `numbers` starts at attribute `first`."""
    z = np.empty(_TILE)
    for start in range(0, scores.shape[1], _TILE):
        size = min(_TILE, scores.shape[1] - start)
        for attribute in used:
            state, number = layout.state_rows[attribute], layout.number_rows[attribute]
            scale = _scale_of(layout, attribute)
            values = numbers[attribute - first, start:]
            for case in range(size):
                z[case] = _standardised(values[case], scale)
            for cluster in range(len(scores)):
                missing = tables.states[state, cluster] if with_missing else 0.0
                peak = tables.states[state + 1, cluster]
                mean, slope = tables.means[number, cluster], tables.slopes[number, cluster]
                own = scores[cluster, start:]
                for case in range(size):
                    gap = z[case] - mean
                    own[case] += missing if math.isnan(gap) else peak - slope * gap * gap


@regrouping_kernel
def tally_numbers(
    numbers: Floats,
    first: int,
    used: Indices,
    layout: AttributeRows,
    memberships: Floats,
    tallies: Tallies,
) -> None:
    """Add case-level continuous attributes to the tallies.

    `numbers` starts at attribute `first`.
    """
    z, present = np.empty(_TILE), np.empty(_TILE)
    for start in range(0, memberships.shape[1], _TILE):
        size = min(_TILE, memberships.shape[1] - start)
        for attribute in used:
            state, number = layout.state_rows[attribute], layout.number_rows[attribute]
            scale = _scale_of(layout, attribute)
            values = numbers[attribute - first, start:]
            for case in range(size):
                value = _standardised(values[case], scale)
                z[case] = 0.0 if math.isnan(value) else value
                present[case] = 0.0 if math.isnan(value) else 1.0
            for cluster in range(len(memberships)):
                own = memberships[cluster, start:]
                count = total = square = 0.0
                for case in range(size):
                    count += own[case] * present[case]
                    total += own[case] * z[case]
                    square += own[case] * z[case] * z[case]
                tallies.states[state + 1, cluster] += count
                tallies.totals[number, cluster] += total
                tallies.squares[number, cluster] += square


@kernel
def score_codes(
    codes: Codes, used: Indices, rows: Indices, table: Floats, with_missing: Mask, scores: Floats
) -> None:
    """Add the scores of case-level discrete attributes. Missing counts only if `with_missing`."""
    held = np.empty(len(used), dtype=np.uint64)  # Unsigned, which spares a check on each use.
    for case in range(scores.shape[1]):
        count = 0
        for attribute in used:
            held[count] = rows[attribute] + codes[attribute, case]
            count += with_missing[attribute] | (codes[attribute, case] != 0)
        for cluster in range(len(scores)):
            total = 0.0
            for position in range(count):
                total += table[held[position], cluster]
            scores[cluster, case] += total


@kernel
def tally_codes(
    codes: Codes, used: Indices, rows: Indices, memberships: Floats, counts: Floats
) -> None:
    """Add each case's memberships to the counts of its case-level states."""
    own = np.empty(len(memberships))
    for case in range(memberships.shape[1]):
        for cluster in range(len(own)):
            own[cluster] = memberships[cluster, case]
        for attribute in used:
            row = rows[attribute] + codes[attribute, case]
            for cluster in range(len(own)):
                counts[row, cluster] += own[cluster]


@kernel
def score_entries(
    offsets: Indices,
    items: Codes,
    values: Floats,
    evidence: Mask,
    layout: AttributeRows,
    tables: ScoreTables,
    scores: Floats,
) -> None:
    """Add what each nested entry scores beyond its own absence."""
    for case in range(scores.shape[1]):
        for entry in range(offsets[case], offsets[case + 1]):
            attribute = items[entry]
            absent, number = layout.state_rows[attribute], layout.number_rows[attribute]
            if absent < 0 or not evidence[attribute]:
                continue
            row = absent + (int(values[entry]) if number < 0 else 1)
            for cluster in range(len(scores)):
                scores[cluster, case] += (
                    tables.states[row, cluster] - tables.states[absent, cluster]
                )
            if number >= 0:
                z = _standardised(values[entry], _scale_of(layout, attribute))
                for cluster in range(len(scores)):
                    gap = z - tables.means[number, cluster]
                    scores[cluster, case] -= tables.slopes[number, cluster] * gap * gap


@kernel
def tally_entries(
    offsets: Indices,
    items: Codes,
    values: Floats,
    layout: AttributeRows,
    memberships: Floats,
    tallies: Tallies,
) -> None:
    """Add each nested entry to the tallies."""
    for case in range(memberships.shape[1]):
        for entry in range(offsets[case], offsets[case + 1]):
            attribute = items[entry]
            absent, number = layout.state_rows[attribute], layout.number_rows[attribute]
            if absent < 0:
                continue
            row = absent + (int(values[entry]) if number < 0 else 1)
            for cluster in range(len(memberships)):
                tallies.states[row, cluster] += memberships[cluster, case]
            if number >= 0:
                z = _standardised(values[entry], _scale_of(layout, attribute))
                for cluster in range(len(memberships)):
                    tallies.totals[number, cluster] += memberships[cluster, case] * z
                    tallies.squares[number, cluster] += memberships[cluster, case] * z * z


@kernel
def find_best(scores: Floats, best: Floats, clusters: Indices) -> None:
    """Raise `best` to each case's highest score, noting the first cluster that has it."""
    for start in range(0, len(best), _TILE):
        highest, holders = best[start : start + _TILE], clusters[start:]
        for cluster in range(len(scores)):
            own = scores[cluster, start:]
            for case in range(len(highest)):
                if own[case] > highest[case]:
                    highest[case], holders[case] = own[case], cluster


@lean_kernel
def subtract_best(scores: Floats, best: Floats) -> None:
    """Subtract each case's best score from all of its scores, so that `exp` cannot overflow."""
    for cluster in range(len(scores)):
        own = scores[cluster]
        for case in range(len(best)):
            own[case] = max(own[case] - best[case], _NEGLIGIBLE - 1)


@lean_kernel
def to_shares(odds: Floats, weights: Floats, totals: Floats) -> None:
    """Share out each case's weight, which is overwritten. `totals` gains the sums of the odds."""
    for start in range(0, len(totals), _TILE):
        sums, factors = totals[start : start + _TILE], weights[start:]
        for cluster in range(len(odds)):
            own = odds[cluster, start:]
            for case in range(len(sums)):
                sums[case] += own[case]
        for case in range(len(sums)):
            factors[case] /= sums[case]
        for cluster in range(len(odds)):
            own = odds[cluster, start:]
            for case in range(len(sums)):
                own[case] *= factors[case] * (own[case] > math.exp(_NEGLIGIBLE))
