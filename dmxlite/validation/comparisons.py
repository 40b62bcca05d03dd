"""Test whether one model beats another on the same cases by more than chance would explain."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias, cast

import numpy as np
import pyarrow as pa

from dmxlite.cases.fitting import Sample
from dmxlite.cases.splits import Split, split_of
from dmxlite.cases.store import SplitKind
from dmxlite.cases.weights import scaled_weights, weighed, weight_of, weights_at
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.validation.outcomes import Estimated, Outcomes

DIFFERENCES = pa.schema(
    {"Measure": pa.string(), "Cases": pa.int64()}
    | dict.fromkeys(("Value", "OtherValue", "Difference", "Lower", "Upper", "PValue"), pa.float64())
)
# Few and long, so that one stretch's errors say little of the next's.
_TIME_STRETCHES = 10
_Row: TypeAlias = tuple[str | float | None, ...]


def compare(
    first: Outcomes, second: Outcomes, confidence: float, are_rivals: bool = True
) -> Iterator[_Row]:
    """Yield rows of DIFFERENCES, by a paired t test over the cases that both models scored.

    Cases of one group, or near in time, err alike, so the test takes them together. Models that
    answer different questions are no rivals, and get only their own values.
    """
    if not np.array_equal(first.cases, second.cases):
        _, here, there = np.intersect1d(
            first.cases, second.cases, assume_unique=True, return_indices=True
        )
        first, second = first.taking(here), second.taking(there)
    ours, theirs = _terms(first), _terms(second)
    lots = independent_lots(split_of(first.split_column, first.cases))
    for name in ours:
        if name in theirs:
            figures = _paired(ours[name], theirs[name], lots, confidence)
            yield name, len(first.cases), *(figures if are_rivals else (*figures[:2], *[None] * 4))


def mean_difference(
    ours: Floats, theirs: Floats, sample: Sample, confidence: float
) -> tuple[float | None, ...]:
    """Return the difference of two means over a sample's cases, and its interval."""
    weights = None if sample.weights is None else scaled_weights(sample.weights)
    terms = _mean_terms(ours, weights), _mean_terms(theirs, weights)
    figures = _paired(*terms, independent_lots(sample.split()), confidence)
    return cast(tuple[float | None, ...], figures[2:5])


def independent_lots(split: Split) -> Indices:
    """Number each case's lot: itself, its group, or its stretch of time."""
    if split.is_ordered:
        return split.parts(_TIME_STRETCHES)
    return split.units if split.kind is SplitKind.GROUP else np.arange(split.case_count)


def _terms(outcomes: Outcomes) -> Mapping[str, Floats]:
    """Return each measure's terms, one per case, whose mean and spread are the measure's."""
    weights = None if outcomes.weights is None else scaled_weights(outcomes.weights)
    log_scores = _mean_terms(outcomes.log_scores, weights)
    if isinstance(outcomes, Estimated):
        return {
            "Root Mean Square Error": _root_terms(_mean_terms(outcomes.errors**2, weights)),
            "Mean Absolute Error": _mean_terms(np.abs(outcomes.errors), weights),
            "Log Score": log_scores,
        }
    right, ranked = outcomes.right, {}
    if outcomes.asked:
        is_hit = outcomes.actual == outcomes.asked[0]
        right = (outcomes.predicted == outcomes.asked[0]) == is_hit
        ranked = {"AUC": _area_terms(outcomes.chances[0], is_hit, weights)}
    accuracy = _mean_terms(right.astype(np.float64), weights)
    return {"Accuracy": accuracy, **ranked, "Log Score": log_scores}


def _mean_terms(values: Floats, weights: Floats | None) -> Floats:
    """Return terms for a weighted mean, which is a ratio, by the delta method."""
    if weights is None or not len(values):
        return values
    mean = np.average(values, weights=weights)
    return np.asarray(mean + weights * (values - mean))


def _root_terms(squares: Floats) -> Floats:
    """Return terms for a root mean square by the delta method: the root's tangent at the mean."""
    if not squares.any():
        return squares
    root = np.sqrt(squares.mean())
    return np.asarray((root + squares / root) / 2)


def _area_terms(chances: Floats, is_hit: Mask, weights: Floats | None) -> Floats:
    """Return terms for the AUC from DeLong's components.

    A case's component is the share of the other kind of case that it is ranked rightly with.
    """
    hits, misses = chances[is_hit], chances[~is_hit]
    if not len(hits) or not len(misses):
        return np.zeros(0)
    of_hits = _share_below(misses, weights_at(weights, ~is_hit), hits)
    of_misses = 1 - _share_below(hits, weights_at(weights, is_hit), misses)
    area, gaps = np.average(of_hits, weights=weights_at(weights, is_hit)), np.empty(len(chances))
    gaps[is_hit] = (of_hits - area) * len(chances) / weight_of(is_hit, weights)
    gaps[~is_hit] = (of_misses - area) * len(chances) / weight_of(~is_hit, weights)
    return np.asarray(area + weighed(gaps, weights))


def _share_below(among: Floats, weights: Floats | None, values: Floats) -> Floats:
    """Return the share of `among` that lies below each value. A tie counts a half."""
    rising = np.sort(among)
    below, not_above = rising.searchsorted(values, "left"), rising.searchsorted(values, "right")
    if weights is None:
        return np.asarray((below + not_above) / (2 * len(among)))
    totals = np.r_[0, weights[among.argsort()].cumsum()]
    return np.asarray((totals[below] + totals[not_above]) / (2 * totals[-1]))


def _paired(ours: Floats, theirs: Floats, lots: Indices, confidence: float) -> _Row:
    """Return both means, their difference, its interval and the p-value; None where undefined."""
    from scipy.special import stdtr, stdtrit

    values = [float(terms.mean()) if len(terms) else None for terms in (ours, theirs)]
    if values[0] is None or values[1] is None:
        return *values, None, None, None, None
    difference, sizes = values[0] - values[1], np.bincount(lots)
    if not (freedom := len(sizes) - 1):
        return *values, difference, None, None, None
    # The jackknife: how far the difference moves when each lot in turn is left out. For lots of
    # one case, this is the usual standard error of a mean.
    gaps = ours - theirs
    moves = np.bincount(lots, gaps - gaps.mean()) / (len(lots) - sizes)
    error = float(np.sqrt(freedom * np.mean(moves**2)))
    margin = error * float(stdtrit(freedom, (1 + confidence) / 2))
    chance = 2 * stdtr(freedom, -abs(difference) / error) if error else difference == 0
    return *values, difference, difference - margin, difference + margin, float(chance)
