"""Says, for the content, how each series' methods are blended and what effects it has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.timeseries.effects import EffectTerms
from dmxlite.algorithms.timeseries.fitting import PanelFit
from dmxlite.cases.series.panels import Panel

_MOST_DESCRIBED = 8


class SeriesSummary(NamedTuple):
    """A node that lists some figures of one series."""

    prefix: str  # Of its id.
    node_type: NodeType
    caption: str
    description: str
    coefficients: Mapping[str, float]
    periods: Sequence[int]


def blend_summaries(fitted: PanelFit) -> dict[int, SeriesSummary]:
    """Return the weights of the members, for each series that is in a pool."""
    summaries = {}
    for pool in fitted.pools:
        caption = "Blend for intermittent demand" if pool.is_slow else "Blend"
        for series, row in zip(pool.series.tolist(), pool.weights.tolist(), strict=True):
            own = "ARIMA, Smoothing and Theta" if fitted.fits[series].smoothing else "ARIMA"
            weights = dict(zip([own, *pool.members], row, strict=True))
            parts = "; ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
            summaries[series] = SeriesSummary(
                "TB", NodeType.SERIES_BLEND, caption, f"{caption}: {parts}", weights, pool.periods
            )
    return summaries


def effect_summaries(panel: Panel, fitted: PanelFit) -> dict[int, SeriesSummary]:
    """Return the effects on each series: of every known input, and of whatever else has any."""
    if not (effects := fitted.effects):
        return {}
    terms, summaries = effects.terms, {}
    names = _term_names(panel, terms)
    for series in np.flatnonzero(panel.lengths).tolist():
        own, multiplies = effects.coefficients[series], effects.multiplies[series]
        shown = {
            names[term]: float(own[term]) + 0.0  # Never -0.
            for term in range(len(terms))
            if term < len(terms.inputs) or (term >= terms.waves.stop and own[term])
        }
        parts = [_spelt(name, value, multiplies) for name, value in shown.items()]
        parts[_MOST_DESCRIBED:] = ["others"] * (len(parts) > _MOST_DESCRIBED)
        years = [round(terms.year)] if own[terms.waves].any() else []
        parts += ["the time of year"] * len(years)
        caption = "Effects that multiply" if multiplies else "Effects that add"
        description = f"{caption}: {'; '.join(parts) or 'none'}"
        summaries[series] = SeriesSummary(
            "TX", NodeType.SERIES_EFFECTS, caption, description, shown, years
        )
    return summaries


def _term_names(panel: Panel, terms: EffectTerms) -> list[str]:
    names = []
    for position, state in zip(terms.inputs, terms.states, strict=True):
        column = panel.inputs.columns[position]
        names.append(column.name + (f" = {column.states.labels[state]}" if column.states else ""))
    names += ["Year"] * (terms.waves.stop - len(names))
    return names + (terms.holidays.term_names if terms.holidays else [])


def _spelt(name: str, coefficient: float, multiplies: bool) -> str:
    if not multiplies:
        return f"{name} {coefficient:+.4g}"
    # One unit of an input may be far more than it ever moves.
    if abs(coefficient) > 3:
        return f"{name} {np.expm1(min(coefficient / 100, 700)) * 100:+.3g}% for each 0.01"
    return f"{name} {np.expm1(coefficient) * 100:+.3g}%"
