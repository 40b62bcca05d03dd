"""The numbers behind each accuracy chart, as tables. What would divide by 0 is null.

A `position` picks one of the states that the outcomes were asked about.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.algorithms.model import LOG_OF_LARGEST_FLOAT
from dmxlite.common.arrays import Floats, Indices
from dmxlite.validation.outcomes import Classified, Estimated, Ranking

_NUMBER, _COUNT = pa.float64(), pa.int64()
_TOTALS = "TotalCases", "TotalAttributeValueCases"
LIFT = pa.schema(
    {"Percentile": _COUNT, "Value": _NUMBER, "Threshold": _NUMBER} | dict.fromkeys(_TOTALS, _COUNT)
)
PROFIT = pa.schema(
    {"Percentile": _NUMBER, "Value": _NUMBER, "Threshold": _NUMBER, "IsBest": pa.bool_()}
)
ROC = pa.schema(dict.fromkeys(("FalsePositiveRate", "TruePositiveRate", "Threshold"), _NUMBER))
PRECISION_RECALL = pa.schema(dict.fromkeys(("Recall", "Precision", "Threshold"), _NUMBER))
CALIBRATION = pa.schema({"Bin": _COUNT, "Predicted": _NUMBER, "Actual": _NUMBER, "Count": _COUNT})
MATRIX = pa.schema({"Predicted": pa.string(), "Actual": pa.string(), "Count": _COUNT})
SCATTER = pa.schema({"Actual": _NUMBER, "Predicted": _NUMBER})

MOST_POINTS = 5000
BINS = 10
_PERCENTILES = np.arange(101)
_MOST_STATES_IN_FULL = 100


@dataclass(frozen=True)
class Campaign:
    """The costs and revenue from which a profit chart is drawn."""

    population: float
    fixed_cost: float
    individual_cost: float
    revenue: float  # From each hit.


def lift(outcomes: Classified, position: int | None = None) -> pa.Table:
    """Return, for each percentile taken, the percentage of a state's cases that is found.

    With no state, it is the percentage of all cases that is predicted rightly.
    """
    ranking = outcomes.ranking(position)
    whole = ranking.case_count if position is None else ranking.hit_count
    hits, thresholds = _at(ranking, _PERCENTILES * ranking.case_count / 100)
    return _line(outcomes, position, _over(100 * hits, whole), thresholds)


def ideal_lift(outcomes: Classified, position: int | None = None) -> pa.Table:
    """Return the lift curve of a model that is never wrong."""
    share = 1 if position is None else _share(outcomes, outcomes.asked[position])
    return _line(outcomes, position, np.minimum(100, _over(_PERCENTILES, share)))


def random_lift(outcomes: Classified, position: int | None = None) -> pa.Table:
    """Return the lift curve of guessing. With no state, that names the commonest in training."""
    slope = _share(outcomes, outcomes.commonest) if position is None else 1.0
    return _line(outcomes, position, _PERCENTILES * slope)


def lift_score(ranking: Ranking, of_all_cases: bool = False) -> float | None:
    """Return the area under the lift curve, as a share of that under the ideal one."""
    sought = ranking.case_count if of_all_cases else ranking.hit_count
    ideal = sought * (ranking.case_count - sought / 2)
    return _area(ranking.taken, ranking.hits) / ideal if ideal else None


def profit(ranking: Ranking, campaign: Campaign) -> pa.Table:
    """Return the profit at each whole percent taken, and at the peak, which may lie between two.

    Taking none has no threshold.
    """
    count = ranking.case_count
    if not count:
        return PROFIT.empty_table()
    gains = ranking.hits * campaign.revenue - ranking.taken * campaign.individual_cost
    rounding = 1e-14 * count * (campaign.revenue + campaign.individual_cost)
    best = ranking.taken[np.argmax(gains >= gains.max() - rounding)]
    hundredths = np.union1d(_PERCENTILES * count, 100 * best)
    taken = hundredths / 100
    hits, thresholds = _at(ranking, taken)
    thresholds[0] = np.nan
    gains = hits * campaign.revenue - taken * campaign.individual_cost
    values = campaign.population * gains / count - campaign.fixed_cost
    return _table(PROFIT, hundredths / count, values, thresholds, hundredths == 100 * best)


def roc(ranking: Ranking, most_points: int = MOST_POINTS) -> pa.Table:
    """Return the ROC curve, thinned to at most `most_points`."""
    steps, misses = _thinned(ranking, most_points), ranking.misses
    rates = _over(misses[steps], misses[-1]), _over(ranking.hits[steps], ranking.hit_count)
    return _table(ROC, *rates, ranking.thresholds[steps])


def area_under_roc(ranking: Ranking) -> float | None:
    """Return the AUC, or None unless there are both hits and misses."""
    pairs = ranking.hit_count * (ranking.case_count - ranking.hit_count)
    return _area(ranking.misses, ranking.hits) / pairs if pairs else None


def precision_recall(ranking: Ranking, most_points: int = MOST_POINTS) -> pa.Table:
    """Return the precision-recall curve, thinned as the ROC curve is."""
    steps = _thinned(ranking, most_points)[1:]
    hits = ranking.hits[steps]
    recall, precision = _over(hits, ranking.hit_count), hits / ranking.taken[steps]
    return _table(PRECISION_RECALL, recall, precision, ranking.thresholds[steps])


def average_precision(ranking: Ranking) -> float | None:
    """Return the mean, over the hits, of the precision at the step that takes each."""
    total = (np.diff(ranking.hits) * (ranking.hits[1:] / ranking.taken[1:])).sum()
    return float(total / ranking.hit_count) if ranking.hit_count else None


def calibration(ranking: Ranking, bins: int = BINS) -> pa.Table:
    """Return the mean chance and share of hits in each equal bin `(low, high]` that has cases."""
    chances, sizes = ranking.thresholds[1:], np.diff(ranking.taken)
    places = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], chances)
    counts, expected, found = (
        np.bincount(places, weights) for weights in (sizes, sizes * chances, np.diff(ranking.hits))
    )
    used = np.flatnonzero(counts)
    points = used + 1, expected[used] / counts[used], found[used] / counts[used]
    if ranking.mean_weight is None:
        return _table(CALIBRATION, *points, counts[used].astype(np.int64))
    return _table(with_weighed_counts(CALIBRATION), *points, counts[used] * ranking.mean_weight)


def with_weighed_counts(schema: pa.Schema) -> pa.Schema:
    """Return a chart's columns for weighed cases, whose counts are sums of weights."""
    counts = "Count", *_TOTALS
    return pa.schema(
        [field.with_type(_NUMBER) if field.name in counts else field for field in schema]
    )


def calibration_error(ranking: Ranking) -> float | None:
    """Return how far a case's bin is from the diagonal, on average."""
    _, predicted, actual, counts = (column.to_numpy() for column in calibration(ranking).columns)
    return float(np.average(np.abs(predicted - actual), weights=counts)) if len(counts) else None


def classification_matrix(outcomes: Classified) -> pa.Table:
    """Count the cases for each pair of predicted and actual states.

    Empty cells are left out if there are very many states.
    """
    width = len(outcomes.labels)
    pairs, schema = outcomes.predicted * width + outcomes.actual, MATRIX
    cells, counts = np.unique(pairs, return_counts=True)
    if outcomes.weights is not None:
        counts = np.bincount(cells.searchsorted(pairs), outcomes.weights)
        schema = with_weighed_counts(MATRIX)
    states = np.union1d(np.array(outcomes.possible, dtype=np.int64), np.divmod(cells, width))
    if len(states) <= _MOST_STATES_IN_FULL:
        every_cell = (states[:, None] * width + states).ravel()
        every_count = np.zeros(len(every_cell), dtype=counts.dtype)
        every_count[np.searchsorted(every_cell, cells)] = counts
        cells, counts = every_cell, every_count
    labels = pa.array(outcomes.labels)
    return pa.table([*map(labels.take, np.divmod(cells, width)), counts], schema=schema)


def scatter(outcomes: Estimated, most_points: int = MOST_POINTS) -> pa.Table:
    """Return actual and predicted values, of at most `most_points` cases.

    They are taken at even steps in order of actual value, so that row order plays no part.
    """
    points = np.sort(outcomes.actual + 1j * outcomes.predicted)  # By real part, then imaginary.
    steps = np.linspace(0, len(points) - 1, min(len(points), most_points))
    points = points[steps.round().astype(np.int64)]
    return _table(SCATTER, points.real, points.imag)


def scatter_score(outcomes: Estimated) -> float | None:
    """Return how many times likelier the model finds a typical case than a guess does."""
    gains = outcomes.log_scores - outcomes.guessed_log_scores
    if not len(gains):
        return None
    return float(np.exp(min(np.average(gains, weights=outcomes.weights), LOG_OF_LARGEST_FLOAT)))


def _at(ranking: Ranking, taken: Floats) -> tuple[Floats, Floats]:
    """Return the hits among so many cases, in proportion within a tie, and the last's chance."""
    steps = np.searchsorted(ranking.taken, taken).clip(1, len(ranking.taken) - 1)
    return np.interp(taken, ranking.taken, ranking.hits), ranking.thresholds[steps]


def _thinned(ranking: Ranking, most_points: int) -> Indices:
    """Choose evenly spaced steps along the ROC curve, where a rare state's hits weigh more."""
    if len(ranking.taken) <= most_points:
        return np.arange(len(ranking.taken))
    misses = ranking.misses
    way = ranking.hits / (ranking.hit_count or 1) + misses / (misses[-1] or 1)
    return np.unique(np.searchsorted(way, np.linspace(0, way[-1], most_points)))


def _area(across: NDArray[Any], up: NDArray[Any]) -> float:
    return float((np.diff(across) * (up[1:] + up[:-1])).sum() / 2)


def _share(outcomes: Classified, state: int) -> float:
    is_state = outcomes.actual == state
    return float(np.average(is_state, weights=outcomes.weights)) if len(is_state) else 0.0


def _over(parts: NDArray[Any], whole: float) -> Floats:
    return np.asarray(parts / (whole or np.nan))


def _line(
    outcomes: Classified,
    position: int | None,
    values: NDArray[Any],
    thresholds: Floats | float = np.nan,
) -> pa.Table:
    """Make a line of the lift chart, with the totals of all cases and of those in the state."""
    is_weighed = outcomes.weights is not None
    weights = (
        np.ones(len(outcomes.actual), np.int64) if outcomes.weights is None else outcomes.weights
    )
    sought = weights if position is None else weights[outcomes.actual == outcomes.asked[position]]
    columns = np.broadcast_arrays(_PERCENTILES, values, thresholds, weights.sum(), sought.sum())
    return _table(with_weighed_counts(LIFT) if is_weighed else LIFT, *map(np.array, columns))


def _table(schema: pa.Schema, *columns: NDArray[Any]) -> pa.Table:
    return pa.table([pa.array(column, mask=np.isnan(column)) for column in columns], schema=schema)
