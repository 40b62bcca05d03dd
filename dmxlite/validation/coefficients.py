"""The table of a regression's coefficients, with odds ratios and intervals."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.equations import NUMBER, Equation
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Cases
from dmxlite.cases.fitting import Sample
from dmxlite.common.arrays import Floats, table_of
from dmxlite.errors import bracket
from dmxlite.limits import MOST_REFITTED_COEFFICIENTS
from dmxlite.runtime.monitor import Monitor

_FIGURES = (
    "Coefficient", "OddsRatio", "Estimate", "StandardError", "Lower", "Upper", "PValue",
    "OddsRatioLower", "OddsRatioUpper",
)  # fmt: skip
COEFFICIENTS = pa.schema(
    dict.fromkeys(("Target", "TargetState", "AgainstState", "Attribute", "State"), pa.string())
    | dict.fromkeys(_FIGURES, pa.float64())
    | {"Note": pa.string()}
)
_UNKNOWN = {
    "collinear": "other terms say the same",
    "separated": "some outcome never occurs with it, or is certain",
    "rare": "too few cases, groups or times have it",
}


def coefficient_table(
    attributes: Attributes,
    equations: list[Equation],
    training: Sample | None,
    confidence: float,
    is_robust: bool,
    monitor: Monitor,
) -> pa.Table:
    """Return rows of COEFFICIENTS. Intervals need `training`, the cases that the model learnt."""
    cases = training.weighed_for_training(monitor.apart()).encoded(attributes) if training else None
    rows: list[tuple[object, ...]] = []
    for equation in equations:
        about = monitor.about(bracket(attributes[equation.target].name))
        figures = np.full((len(_FIGURES), *equation.coefficients.shape), np.nan)
        figures[0], notes = equation.coefficients, np.full(figures.shape[1:], None)
        if cases is None:
            why = "the structure no longer holds the cases that the model learnt from"
            monitor.notice(f"no intervals, since {why}", loss=None)
        elif equation.coefficients.size > MOST_REFITTED_COEFFICIENTS:
            why = f"there are over {MOST_REFITTED_COEFFICIENTS:,} coefficients"
            about.notice(f"no intervals, since {why}; use fewer inputs or states", loss=None)
        else:
            figures[2:7], notes = _intervals(equation, cases, confidence, is_robust, about)
        if equation.outcomes:
            with np.errstate(over="ignore"):
                figures[[1, 7, 8]] = np.exp(figures[[0, 4, 5]])
        cells = np.vstack([np.where(np.isfinite(figures), figures, None), notes[None]])  # type: ignore[call-overload]
        rows += _rows(attributes, equation, cells.T.tolist())
    return table_of(rows, COEFFICIENTS)


def _intervals(
    equation: Equation, cases: Cases, confidence: float, is_robust: bool, monitor: Monitor
) -> tuple[Floats, np.ndarray]:
    """Return the figures from Estimate to PValue, and each coefficient's note."""
    from scipy.special import stdtr, stdtrit

    from dmxlite.validation.refits import refit

    estimates, errors, reasons, freedom = refit(equation, cases, is_robust, monitor)
    margins = errors * stdtrit(freedom, (1 + confidence) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        chances = 2 * stdtr(freedom, -np.abs(estimates) / errors)
    for reason, count in Counter(filter(None, reasons.ravel())).items():
        monitor.count(count, "coefficient", f"with no interval: {_UNKNOWN[reason]}", loss=None)
    rounding = 1e-9 * np.abs(equation.coefficients).max()
    monitor.count(
        np.count_nonzero(np.abs(equation.coefficients - estimates) > margins + rounding),
        "coefficient",
        "outside the interval, since the model is shrunk or learnt from some of the cases; "
        "HOLDOUT_PERCENTAGE = 0 and SAMPLE_SIZE = 0 bring it nearer to the estimates",
        loss=None,
    )
    return np.array([estimates, errors, estimates - margins, estimates + margins, chances]), reasons


def _rows(
    attributes: Attributes, equation: Equation, cells: list[list[list[object]]]
) -> Iterator[tuple[object, ...]]:
    """Name the figures and notes in `cells`, [outcome, term], and add the rows without a term."""
    target = attributes[equation.target]
    nothing = [0.0, 1.0 if equation.outcomes else None, *[None] * (len(_FIGURES) - 2)]
    fixed = {pair: [*nothing, "reference"] for pair in equation.references.items()}
    inputs = np.flatnonzero(attributes.inputs_for(equation.target)[: attributes.dense_count])
    for unused in np.setdiff1d(inputs, equation.attributes).tolist():
        fixed[unused, NUMBER] = [*nothing, "left out"]
    terms = list(zip(equation.attributes.tolist(), equation.states.tolist(), strict=True))
    labels: list[str | None] = [target.labels[state] for state in equation.outcomes]
    against, *states = labels or [None, None]
    for outcome, (intercept, *others) in zip(states, cells, strict=True):
        heading = target.name, outcome, against
        yield *heading, "(Intercept)", None, *intercept
        by_term = fixed | dict(zip(terms, others, strict=True))
        for index, state in sorted(by_term):
            label = None if state == NUMBER else attributes[index].labels[state]
            yield *heading, attributes[index].name, label, *by_term[index, state]
