"""Finds the periods that a panel's series are expected to have, before each is searched alone.

They come from the calendar, and from what many of the series show. An expected period needs little
evidence in one series, and any other period then needs much more.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.periods import CUSTOMARY, LONG_YEAR, PeriodSearch, scores_of
from dmxlite.algorithms.timeseries.wild_values import repair_and_find_periods
from dmxlite.cases.series.panels import FEWEST_POINTS
from dmxlite.cases.series.timelines import Timeline
from dmxlite.common.arrays import Floats
from dmxlite.limits import LONGEST_PERIOD
from dmxlite.runtime.monitor import Monitor

SAMPLED_SERIES = 32
_FEWEST_TO_POOL = 4
_MONTHS = 12
_LEAST_VOTES = 0.15  # The share of the series that must show a period by themselves.
# Normal scores at the default sensitivity: for a period that a few series show, one of the
# calendar, one that a good part of the series share, and one that nearly all do.
_VOTED, _BY_CALENDAR, _PARTLY, _SHARED = 3.0, 1.7, 0.6, -0.3
_GENERAL = 0.7  # The share of the series whose score is above 0.
_SHARED_MEAN, _SHARED_SURELY = 0.5, 3.0
_FEWEST_TO_DOUBT, _ABSENT_MEAN = 8, 0.35  # Series, and their mean score.


def long_year(timeline: Timeline) -> float:
    """Return the slices in a year if the data is about daily, or else 0.

    Such a year is a smooth effect, and no period of the methods.
    """
    cycles = (cycle for cycle in timeline.cycles if cycle * timeline.days_per_slice > 300)
    return next((cycle for cycle in cycles if LONG_YEAR < cycle <= LONGEST_PERIOD), 0.0)


def calendar_search(timeline: Timeline, parameters: TimeSeriesParameters) -> PeriodSearch:
    """Return the search for periods that the calendar and the parameters ask for."""
    year, sensitivity = long_year(timeline), parameters.auto_detect_periodicity
    cycles = [round(cycle) for cycle in timeline.cycles if cycle != year]
    least = _BY_CALENDAR + _leniency(sensitivity)
    return PeriodSearch(
        hints=tuple(period for period in parameters.hints if abs(period - year) > 2 or not year),
        sensitivity=sensitivity,
        expected={period: least for period in cycles if 1 < period <= LONGEST_PERIOD},
        is_wary=bool(timeline.cycles),
        longest=LONG_YEAR if year else LONGEST_PERIOD,
    )


def pooled_search(sample: Sequence[Floats], search: PeriodSearch, monitor: Monitor) -> PeriodSearch:
    """Add to a search what a sample of the panel's scaled series have in common."""
    sample = [values for values in sample if len(values) >= FEWEST_POINTS and np.ptp(values) > 0]
    if len(sample) < _FEWEST_TO_POOL or search.sensitivity == 0:
        return search
    believed, votes = [], Counter[int]()
    for values in sample:
        monitor.check()
        repaired, periods = repair_and_find_periods(values, search)
        believed.append(repaired)
        votes.update(periods)
    least_votes = max(2, _LEAST_VOTES * len(sample))
    candidates = {*search.expected, *(period for period in votes if votes[period] >= least_votes)}
    leniency = _leniency(search.sensitivity)
    periods = sorted(candidates.difference(search.hints))
    expected = {period: search.expected.get(period, _VOTED + leniency) for period in periods}
    # A weak year of months may show in single series only as one of its harmonics.
    harmonics = {period for period in periods if period < _MONTHS and _MONTHS % period == 0}
    if harmonics := harmonics.difference(search.expected):
        periods = sorted({*periods, _MONTHS}.difference(search.hints))
    scores = _scores(believed, search.hints, periods)
    if not candidates:
        # A period may be too weak to show in any one series, and yet sure in all together.
        alone = {period: _scores(believed, (), [period])[period] for period in CUSTOMARY}
        period = max(alone, key=lambda period: alone[period].sum())
        scores = {period: alone[period]}
    for period, own in scores.items():
        if len(own) and own.mean() > max(_SHARED_MEAN, _SHARED_SURELY / math.sqrt(len(own))):
            # Where only some series have the period, the rest must not get it by chance.
            expected[period] = (_SHARED if np.mean(own > 0) > _GENERAL else _PARTLY) + leniency
            if period == _MONTHS:
                expected = {kept: expected[kept] for kept in expected.keys() - harmonics}
        elif period in expected and len(own) >= _FEWEST_TO_DOUBT and own.mean() < _ABSENT_MEAN:
            expected[period] = _VOTED + leniency  # The panel speaks against the calendar.
    return search._replace(expected=dict(sorted(expected.items())), is_wary=True)


def _scores(
    sample: Sequence[Floats], hints: Sequence[int], periods: Sequence[int]
) -> dict[int, Floats]:
    """Return each period's scores in the series that are long enough, kept from being extreme."""
    scores = np.array([scores_of(values, hints, periods) for values in sample]).clip(-2, 3)
    return {period: own[~np.isnan(own)] for period, own in zip(periods, scores.T, strict=True)}


def _leniency(sensitivity: float) -> float:
    """What AUTO_DETECT_PERIODICITY adds to the score that an expected period needs."""
    return 5 * (0.6 - sensitivity)
