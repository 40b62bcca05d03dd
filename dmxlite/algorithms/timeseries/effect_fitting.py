"""Estimates the effects of known inputs, holidays and the time of year.

Each series is regressed on the terms after both have lost their recent level and their seasons, so
that a trend or a season is not taken for an effect. Its coefficients are then drawn towards those
of the other series, and towards 0, as far as its own evidence is weak.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.effects import CLOSED, Effects, EffectTerms
from dmxlite.algorithms.timeseries.holiday_calendars import HolidayCalendar
from dmxlite.algorithms.timeseries.periods import is_supported
from dmxlite.algorithms.timeseries.seasons import long_year
from dmxlite.cases.series.inputs import RECENT_VALUES
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_EFFECT_STATES, MOST_SLICES
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

_LONGEST_HOLIDAY_SLICE = 16  # In days.
_FEWEST_YEARS = 1.9
_LEVEL_SPANS = (1, 4, 16, 64)  # The slices over which a recent level may be averaged.
# What is taken of the seasons. An input that only ever follows them is judged by the rest.
_SEASON_SHARE = 0.98
_FEWEST_SPARE_VALUES = 3
_GROSS = 30  # Times the range of most values.
_OUTLYING = 6.0  # Times the median error. Such a slice has half the weight.
_LOG_OFFSET = 0.05  # Of the mean, for a series that comes near 0.
_SLOW_ZEROS, _SLOW_NOISE, _LEAST_FACTOR = 0.25, 0.5, 0.01
_MOST_POOLED, _MOST_CELLS, _FEWEST_POOLED, _ROUNDS = 256, 2**22, 3, 10
_LEAST_SCORE = 0.1  # In deviations. A smaller effect becomes 0.
_SURE = 3.0  # A normal score.
_SURE_WAVES = 2.5  # The mean of their squared scores, which is 1 by chance.


def terms_of(panel: Panel, parameters: TimeSeriesParameters, monitor: Monitor) -> EffectTerms:
    """Choose the terms that may have an effect. There may be none."""
    inputs, states = list[int](), list[int]()
    for position, column in enumerate(panel.inputs.columns):
        own = [0]
        if column.states:
            counts = np.bincount(panel.past_inputs[:, position].astype(np.int64))
            # The others are measured from the commonest state.
            others = np.argsort(-counts, kind="stable")[1 : np.count_nonzero(counts)]
            own = sorted(others[: MOST_EFFECT_STATES - 1].tolist())
            rare = f"of {bracket(column.name)} given no effect: only the {MOST_EFFECT_STATES} "
            monitor.count(
                len(others) - len(own), "state", f"{rare}commonest have one", loss=Loss.STATE
            )
        inputs += [position] * len(own)
        states += own
    year = long_year(panel.timeline)
    is_wanted = parameters.auto_detect_periodicity > 0 or _is_hinted(year, parameters)
    holidays = _holidays(panel, parameters.holidays, monitor) if parameters.holidays else None
    terms = EffectTerms(tuple(inputs), tuple(states), 0.0, holidays)
    return with_year(terms, year, panel) if is_wanted else terms


def with_year(terms: EffectTerms, year: float, panel: Panel) -> EffectTerms:
    """Add the waves of a year of so many slices, if any series is long enough to show them."""
    return replace(terms, year=year) if panel.lengths.max() >= _FEWEST_YEARS * year else terms


def _is_hinted(year: float, parameters: TimeSeriesParameters) -> bool:
    return any(abs(period - year) <= 2 for period in parameters.hints)


def _holidays(panel: Panel, code: str, monitor: Monitor) -> HolidayCalendar | None:
    if not panel.timeline.has_dates:
        raise DataError(
            "HOLIDAYS needs times that are dates", hint="make the KEY TIME column a DATE"
        )
    if panel.timeline.days_per_slice > _LONGEST_HOLIDAY_SLICE:
        monitor.notice(
            "HOLIDAYS is not used: in slices of a month or more they are part of the seasons",
            loss=None,
        )
        return None
    series = np.flatnonzero(panel.lengths)[:, None]
    ends = panel.dates(series, (panel.lengths[series] - 1) * np.array([0, 1]))
    years = ends.astype("M8[Y]").astype(np.int64) + 1970
    return HolidayCalendar.of(code, int(years.min()), int(years.max()))


def fit_effects(
    panel: Panel, terms: EffectTerms, periods: Sequence[Sequence[int]], monitor: Monitor
) -> Effects | None:
    """Fit the effects on each predictable series, given its periods. `panel` has no gaps."""
    if not len(terms) or not len(panel.values):
        return None
    count = len(panel)
    effects = Effects(
        terms,
        coefficients=np.zeros((count, len(terms))),
        deviations=np.zeros((count, len(terms))),
        recents=np.zeros((count, len(terms))),
        centres=np.zeros(count),
        multiplies=np.zeros(count, dtype=np.bool_),
        offsets=np.zeros(count),
        reaches=np.zeros(count),
        levels=np.zeros(count),
        moves=np.zeros(count, dtype=np.int64),
    )
    size, has_waves = max(1, min(_MOST_POOLED, _MOST_CELLS // len(terms) ** 2)), False
    for position, column in enumerate(panel.names.columns):
        own = panel.names.of_column(position)
        own = own[(panel.lengths[own] > 0) & column.is_target]
        for group in np.array_split(own, -(-len(own) // size)) if len(own) else ():
            has_waves |= _fit_group(effects, panel, group, periods, monitor)
    if terms.year and not has_waves:
        kept = np.delete(np.arange(len(terms)), terms.waves)
        effects = replace(
            effects,
            terms=replace(terms, year=0.0),
            coefficients=effects.coefficients[:, kept],
            deviations=effects.deviations[:, kept],
            recents=effects.recents[:, kept],
        )
    return effects if len(effects.terms) else None


def report_idle_inputs(panel: Panel, effects: Effects | None, monitor: Monitor) -> None:
    """Give a notice for each known input that varies, and yet has no effect on any series."""
    if not effects:
        return
    is_used = map(np.any, effects.coefficients.T)
    used = set(compress(effects.terms.inputs, is_used))
    for position, column in enumerate(panel.inputs.columns):
        values = panel.past_inputs[:, position]
        varies = panel.reduced(np.maximum, values) > panel.reduced(np.minimum, values)
        if position not in used and varies.any():
            text = "has no effect on the forecasts: the data shows none"
            monitor.notice(f"{bracket(column.name)} {text}", loss=None)


class _Evidence(NamedTuple):
    """What one series says of its coefficients, which are in shares of its size."""

    precision: Floats  # [term, term]
    moments: Floats  # The precision times the series' own estimate.
    units: Floats  # What turns such a coefficient into one of the data.
    size: float
    offset: float | None  # Of the logarithm; None if the effects add.
    is_slow: bool = False


def _fit_group(
    effects: Effects,
    panel: Panel,
    group: Indices,
    periods: Sequence[Sequence[int]],
    monitor: Monitor,
) -> bool:
    """Fill in the effects on some series of one column, and return whether they have waves."""
    terms = effects.terms

    def table(series: int) -> tuple[Floats, Floats]:
        monitor.check()
        positions = np.arange(panel.lengths[series])[-MOST_SLICES:]
        rows, owners = panel.offsets[series] + positions, np.full(len(positions), series)
        return panel.values[rows], terms.values(panel, owners, positions, panel.past_inputs[rows])

    found = [_evidence(*table(series), terms, periods[series]) for series in group.tolist()]
    # A series that has nothing to say takes the form of effect that most of the others have.
    multiply = [own.offset is not None or own.is_slow for own in found if own.precision.any()]
    for row, own in enumerate(found):
        may_multiply = not own.precision.any() and panel[group[row]].min() >= 0
        if may_multiply and 2 * sum(multiply) > len(multiply):
            found[row] = own._replace(units=own.units / own.size, offset=0.0)
    precisions, moments = (np.array([own[part] for own in found]) for part in (0, 1))
    has_waves = bool(terms.year) and _wave_score(precisions, moments, terms) > _SURE_WAVES
    if not has_waves:
        precisions[:, terms.waves], precisions[:, :, terms.waves] = 0, 0
        moments[:, terms.waves] = 0
    shares, variances = _pooled(precisions, moments)
    shares *= shares**2 > variances * _LEAST_SCORE**2
    # Most of the many holiday terms do nothing, and some would seem to by chance.
    shares[:, terms.waves.stop :] *= _is_significant(shares, precisions)[terms.waves.stop :]
    variances *= shares != 0
    for series, evidence, own, doubt in zip(group.tolist(), found, shares, variances, strict=True):
        values, columns = table(series)
        coefficients = own * evidence.units
        effects.deviations[series] = doubt**0.5 * evidence.units / evidence.size**evidence.is_slow
        effects.recents[series] = columns[-RECENT_VALUES:].mean(axis=0)
        if evidence.is_slow:
            coefficients = _as_factors(coefficients / values.mean(), values, columns)
        totals = columns @ coefficients
        effects.coefficients[series], effects.centres[series] = coefficients, totals.mean()
        if evidence.offset is not None or evidence.is_slow:
            effects.multiplies[series], effects.offsets[series] = True, evidence.offset or 0
            totals -= totals.mean()
            effects.reaches[series] = min(2 * np.abs(totals).max() + 1.5, 30)
            factors = np.exp(totals.clip(-30, 30))
            effects.levels[series] = (values / factors)[factors >= CLOSED].mean()
    return has_waves


def _evidence(
    values: Floats, columns: Floats, terms: EffectTerms, periods: Sequence[int]
) -> _Evidence:
    """Regress one series on its terms, in the form and from the level that fit it best."""
    low, middle, high = np.quantile(values, (0.05, 0.5, 0.95)).tolist()
    if high > low:
        values = np.where(np.abs(values - middle) > _GROSS * (high - low), middle, values)
    size, sizes = float(np.abs(values).mean()) or 1.0, np.ones(len(terms))
    continuous = np.flatnonzero(np.array(terms.states) == 0)
    # An input of 0 and 1 stays as it is, and a price counts in shares of itself.
    sizes[continuous] = np.abs(columns[:, continuous]).max(axis=0)
    sizes[sizes == 0] = 1
    precision, moments = np.zeros((len(terms), len(terms))), np.zeros(len(terms))
    varies = np.ptp(columns, axis=0) > 0
    if len(values) < _FEWEST_YEARS * terms.year:
        varies[terms.waves] = False
    general = np.count_nonzero(varies[: terms.general_count])
    periods = [period for period in periods if is_supported(period, len(values))]
    spare = len(values) - 1 - max(periods, default=1) - general
    if spare < _FEWEST_SPARE_VALUES:
        periods, spare = [], len(values) - 2 - general
    if spare < _FEWEST_SPARE_VALUES or not varies.any():
        return _Evidence(precision, moments, size / sizes, size, None)

    offset = 0.0 if values.min() > _LOG_OFFSET * size else _LOG_OFFSET * size
    logarithms = np.log((values + offset) / size) if values.min() >= 0 else values / size
    table = np.column_stack([values / size, logarithms, (columns / sizes)[:, varies]])
    # Errors of logarithms are in shares of each value, and so look smaller than they are.
    stretches = np.array([1, np.exp(logarithms.mean()) if values.min() >= 0 else np.inf])
    spans = [_departures(table[:, : general + 2], span, periods) for span in _LEVEL_SPANS]
    errors = np.array([_errors(rows[:, :2], rows[:, 2:], np.ones(len(rows))) for rows in spans])
    deviations = np.sqrt((errors[:, :, 0] ** 2).mean(axis=1))
    is_slow = np.mean(values == 0) >= _SLOW_ZEROS and values.min() >= 0
    is_slow = bool(is_slow and deviations.min() > _SLOW_NOISE)
    if is_slow:
        best, form = int(deviations.argmin()), 0
    else:
        best, form = divmod(int(((np.abs(errors).mean(axis=1) + 1e-12) * stretches).argmin()), 2)
    table, residuals = _departures(table, _LEVEL_SPANS[best], periods), errors[best, :, form]
    target, inputs, weights = table[:, form], table[:, 2:], np.ones(len(table))
    for _ in range(0 if is_slow else 3):
        weights = 1 / (1 + (residuals / (_OUTLYING * np.median(np.abs(residuals)) + 1e-9)) ** 2)
        residuals = _errors(target, inputs[:, :general], weights)
    variance = weights @ residuals**2 / spare * len(weights) / weights.sum() + 1e-14
    # A slice that a single holiday may explain is no outlier.
    weights[columns[1:, terms.general_count :].any(axis=1)] = 1
    weighted = inputs.T * weights / variance
    precision[np.ix_(varies, varies)], moments[varies] = weighted @ inputs, weighted @ target
    units = (1.0 if form else size) / sizes
    return _Evidence(precision, moments, units, size, offset if form else None, is_slow)


def _departures(table: Floats, span: int, periods: Sequence[int]) -> Floats:
    """Take from each row after the first the mean of the `span` before it, and the seasons."""
    # Copies of the first cycle stand in front, so that every mean holds the same seasons.
    padded = np.vstack([table[np.arange(-span, 0) % max(periods, default=1)], table]) - table[0]
    sums, rows = np.cumsum(padded, axis=0), np.arange(1, len(table))
    departures = padded[span + 1 :] - (sums[span:-1] - sums[: -span - 1]) / span
    departures -= departures.mean(axis=0)
    pattern = np.zeros(departures.shape)
    for period in periods:
        phases, totals = rows % period, np.zeros((period, table.shape[1]))
        np.add.at(totals, phases, departures - pattern)
        pattern += (totals / np.bincount(phases)[:, None])[phases]
    return np.asarray(departures - _SEASON_SHARE * pattern)


def _errors(targets: Floats, inputs: Floats, weights: Floats) -> Floats:
    """Return the residuals of a weighted least-squares fit."""
    weighted = inputs.T * weights
    gram = weighted @ inputs
    gram += np.diag(1e-9 * gram.diagonal() + 1e-20)
    return np.asarray(targets - inputs @ np.linalg.solve(gram, weighted @ targets))


def _posterior(
    precisions: Floats, moments: Floats, means: Floats, spreads: Floats
) -> tuple[Floats, Floats]:
    """Return each series' coefficients and their variances, under a normal prior for each term."""
    slack = 1e-10 * precisions.diagonal(axis1=1, axis2=2) + 1 / spreads
    covariances = np.linalg.inv(precisions + slack[:, None] * np.eye(len(spreads)))
    surprises = moments - precisions @ means
    shares = means + (covariances @ surprises[:, :, None])[:, :, 0]
    return shares, np.asarray(covariances.diagonal(axis1=1, axis2=2), dtype=np.float64)


def _wave_score(precisions: Floats, moments: Floats, terms: EffectTerms) -> float:
    """The mean squared score of the waves, or of just the slowest if that is surer."""
    count = len(terms)
    shares, variances = _posterior(precisions, moments, np.zeros(count), np.ones(count))
    squares = (shares**2 / variances)[:, terms.waves]
    squares = np.minimum(squares[squares.any(axis=1)], 100)
    if not len(squares):
        return 0.0
    return float(max(squares.mean(), squares[:, :: squares.shape[1] // 2].mean() / 2.5))


def _pooled(precisions: Floats, moments: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and the variance of each given the rest, under a prior for all.

    Each term's prior has the mean and spread that make the evidence likeliest (MacKay's updates).
    """
    count = moments.shape[1]
    means, spreads = np.zeros(count), np.full(count, 10.0)
    for _ in range(_ROUNDS):
        shares, variances = _posterior(precisions, moments, means, spreads)
        known = np.clip(1 - variances / spreads, 0, 1)  # How far the evidence settles each.
        total = known.sum(axis=0) + 1e-9
        if len(moments) >= _FEWEST_POOLED:
            means = means + (shares - means).sum(axis=0) / np.maximum(total, 1e-3)
            # Series rise and fall together, so their agreement is worth less than it seems.
            doubt = 2 * spreads / total
            means *= means**2 / (means**2 + doubt)
        spreads = np.clip(((shares - means) ** 2).sum(axis=0) / total, spreads / 30, 1e12)
        spreads = np.maximum(spreads, 1e-10)
    shares, _ = _posterior(precisions, moments, means, spreads)
    return shares, 1 / (precisions.diagonal(axis1=1, axis2=2) + 1 / spreads)


def _is_significant(shares: Floats, precisions: Floats) -> Mask:
    """Return which terms have an effect that the series agree on, or a large one in many."""
    scores = shares * np.sqrt(precisions.diagonal(axis1=1, axis2=2))
    counts = np.count_nonzero(scores, axis=0)
    scores = scores.clip(-_SURE, _SURE)  # One chance sale of a slow seller has a huge score.
    is_shared = np.abs(scores.sum(axis=0)) > _SURE * np.sqrt(counts)
    return np.asarray(is_shared | ((scores**2).sum(axis=0) > counts + _SURE * np.sqrt(counts)))


def _as_factors(shares: Floats, values: Floats, columns: Floats) -> Floats:
    """Turn effects that add shares of the mean into ones that multiply, and so leave a 0 as it is.

    The two agree at each term's lowest and highest values.
    """
    ends = np.array([columns.min(axis=0), columns.max(axis=0)])
    # A factor far below what was really sold there would make those sales look huge.
    sides = np.array([columns <= columns.mean(axis=0), columns >= columns.mean(axis=0)])
    sold = values @ sides / np.maximum(sides.sum(axis=1), 1) / values.mean()
    least = np.clip(sold / 2, _LEAST_FACTOR, 1)
    low, high = np.log(np.maximum(1 + shares * (ends - columns.mean(axis=0)), least))
    spans = ends[1] - ends[0]
    return np.where(spans > 0, (high - low) / np.where(spans > 0, spans, 1), shares)
