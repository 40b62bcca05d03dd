"""Linear formulas for a continuous target: their regressors, stepwise fitting and content rows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.content import DistributionRow, ValueType, histogram, spell_mean
from dmxlite.algorithms.parameters import Parameters, parameter
from dmxlite.algorithms.viewer_data import NodeEstimate, NodeFormula
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.missing import zero_gaps
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar, spell
from dmxlite.cases.validation import require_shape
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import BindError, bracket, did_you_mean

if TYPE_CHECKING:
    from dmxlite.algorithms.trees.tree import Formulas

# A regressor is collinear once the others leave less than this share of its variance.
COLLINEAR = 1e-9
# Below this share of a sum of squares, what remains is rounding error.
_ROUNDING = 1e-12
_SAME_GAIN = 1e-7
_LEAST_SQUARES = 1e-290
# BLAS works on tiles this wide, and is a third quicker if none is partial.
_TILE = 4
_NAME = re.compile(r"\s*(?:\[((?:[^\]]|\]\])+)\]\s*|([^,\[\]{}\s][^,\[\]{}]*))(?:,|\Z)")


@dataclass(frozen=True)
class RegressorNames:
    """What FORCE_REGRESSOR takes: a list of column names, written as one text."""

    def read(self, value: Scalar) -> tuple[str, ...]:
        """Split the text into names.

        Braces round the list and brackets round a name are optional.
        """
        if not isinstance(value, str):
            raise ValueError
        text = value.strip()
        if text.startswith("{") and text.endswith("}"):
            text = text[1:-1].strip()
        names, position = [], 0
        while position < len(text):
            if not (match := _NAME.match(text, position)):
                raise ValueError
            names.append(match[1].replace("]]", "]") if match[1] else match[2].rstrip())
            position = match.end()
        return tuple(names)

    def __str__(self) -> str:
        return "column names with commas between, such as '[Age], [Yearly Income]'"


@dataclass(frozen=True, kw_only=True)
class RegressorParameters(Parameters):
    """The parameter that algorithms with formulas share."""

    force_regressor: Sequence[str] = parameter(
        default="",
        allowed=RegressorNames(),
        doc="Continuous inputs that every formula keeps, however little they explain.",
        example="[Age]",
    )

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        """Raise BindError unless every forced regressor is a continuous case-level input."""
        super().check(columns)
        known = [
            column.name
            for column in columns
            if isinstance(column, ModelColumn)
            and column.is_input
            and column.is_attribute
            and column.column.content is ContentType.CONTINUOUS
            and not column.column.existence_only
        ]
        for name in self.force_regressor:
            if name.lower() not in map(str.lower, known):
                raise BindError(
                    f"FORCE_REGRESSOR names {bracket(name)}, "
                    "which is not a continuous case-level input of this model",
                    hint=did_you_mean(name, known) or "declare the column CONTINUOUS",
                )

    def forced(self, attributes: Attributes) -> list[int]:
        """Return the attributes that FORCE_REGRESSOR names."""
        names = {name.lower() for name in self.force_regressor}
        return [
            index for index, field in enumerate(attributes.dense) if field.name.lower() in names
        ]


def regressors_for(attributes: Attributes, target: int, forced: Sequence[int]) -> Mask:
    """Mark the inputs that a target's formula may use.

    They are the continuous ones that are flagged REGRESSOR or forced or, if there are none, all
    continuous ones.
    """
    continuous = attributes.inputs_for(target) & attributes.is_continuous
    named = attributes.is_regressor.copy()
    named[list(forced)] = True
    return np.asarray(continuous & named if (continuous & named).any() else continuous)


@dataclass(frozen=True, eq=False, kw_only=True)
class Formula:
    """A fitted formula, `mean + Σ coefficient · (x - its mean)`. Arrays run over its regressors."""

    mean: float
    variance: float
    residual_variance: float
    regressors: Indices
    coefficients: Floats
    gains: Floats  # How far the score falls without the regressor.
    means: Floats
    variances: Floats

    @property
    def intercept(self) -> float:
        """The estimate where every regressor is 0."""
        return float(self.mean - self.coefficients @ self.means)


def gram_matrix(
    values: Floats,
    centres: Floats | float = 0.0,
    has_gaps: bool = False,
    weights: Floats | None = None,
) -> Floats:
    """Sum the products of a row of ones and `values` less their centres. Chunks' sums add up.

    `values` is [variable, case], the target last. With `has_gaps`, a NaN stands at its centre.
    """
    size = len(values) + 1
    rows = np.empty((size + -size % _TILE, values.shape[1]))
    rows[0], rows[size:] = 1, 0
    np.subtract(values, np.reshape(centres, (-1, 1)), out=rows[1:size])
    if has_gaps:
        zero_gaps(rows[1:size])
    if weights is not None:
        rows *= np.sqrt(weights)
    # Not `@`, which holds the interpreter's lock when its result is small.
    gram: Floats = np.dot(rows, rows.T)[:size, :size]
    if weights is not None:
        gram[0, 0] = weights.sum()  # Without the roots' rounding, since it is used as a count.
    return gram


def centred_squares(gram: Floats) -> Floats:
    """Return each variable's sum of squares about its mean; exactly 0 for a constant one."""
    about_centre = gram.diagonal()[1:]
    squares = about_centre - gram[0, 1:] / gram[0, 0] * gram[0, 1:]
    return np.where(squares > _ROUNDING * about_centre + _LEAST_SQUARES, squares, 0)


def fit_formula(
    gram: Floats,
    centres: Floats,
    candidates: Indices,
    forced: Mask,
    complexity_penalty: float,
    most_regressors: float = math.inf,
) -> Formula:
    """Fit least squares on the regressors that a stepwise search picks, from at least one case.

    The score is `-(n/2) ln(RSS/n)`, less `ln(n)/2 - ln(1 - complexity_penalty)` per regressor.
    `centres` should be the means of the values present, as a missing value takes its mean. A forced
    regressor that is constant or collinear stays with a coefficient of 0.
    """
    count, squares = gram[0, 0], centred_squares(gram)
    shifts = gram[0, 1:] / count
    products = gram[1:, 1:] - shifts[:, None] * gram[0, 1:]
    scales = 1 / np.sqrt(np.where(squares, squares, np.inf))
    search = _Stepwise(products * scales * scales[:, None], count)
    cost = math.log(count) / 2 - math.log1p(-complexity_penalty)
    search.run(forced, cost, min(most_regressors, count - 2))

    kept = np.flatnonzero(search.inside | forced)
    inside = search.inside[kept]
    variances, means = squares / count, centres + shifts
    slopes = search.matrix[kept, -1] * scales[kept] * math.sqrt(squares[-1])
    return Formula(
        mean=float(means[-1]),
        variance=float(variances[-1]),
        residual_variance=float(
            max(search.matrix[-1, -1], 0) * variances[-1] * (count + 0.01) / (count + 1)
        ),
        regressors=candidates[kept],
        coefficients=np.where(inside, slopes, 0),
        gains=np.where(inside, -search.changes()[kept], 0) - cost,
        means=means[kept],
        variances=variances[kept],
    )


class _Stepwise:
    """A correlation matrix, the target last, swept on the regressors that are in the formula."""

    def __init__(self, correlations: Floats, count: float) -> None:
        self.matrix = correlations
        self.inside = np.zeros(len(correlations) - 1, dtype=np.bool_)
        self._count = count

    def run(self, forced: Mask, cost: float, most: float) -> None:
        """Enter the forced regressors, then add or remove one at a time while the score rises."""
        for regressor in np.flatnonzero(forced):
            if self.matrix[regressor, regressor] > COLLINEAR and self.inside.sum() < most:
                self._toggle(regressor)
        # Each step raises the score, so the bound only guards against rounding.
        for _ in range(4 * len(forced)):
            entry = cost if np.count_nonzero(self.inside) + 1 <= most else np.inf
            gains = self.changes() + np.where(self.inside, cost, -entry)
            gains[forced] = 0
            if (best := gains.max()) <= 0:
                break
            # Of regressors that say the same, the first is taken, however the sums were rounded.
            self._toggle(np.argmax(gains >= best * (1 - _SAME_GAIN)))

    def changes(self) -> Floats:
        """What adding each absent regressor, or removing each present one, does to the fit."""
        pivots, unexplained = self.matrix.diagonal()[:-1], self.matrix[-1, -1]
        usable = self.inside | (pivots > COLLINEAR)
        after = unexplained - self.matrix[-1, :-1] ** 2 / np.where(usable, pivots, np.inf)
        ratios = max(unexplained, _ROUNDING) / np.maximum(after, _ROUNDING)
        return np.asarray(self._count / 2 * np.log(ratios))

    def _toggle(self, regressor: np.intp) -> None:
        column, pivot = self.matrix[regressor].copy(), self.matrix[regressor, regressor]
        self.matrix -= column[:, None] * (column / pivot)
        self.matrix[regressor] = self.matrix[:, regressor] = column / abs(pivot)
        self.matrix[regressor, regressor] = -1 / pivot
        self.inside[regressor] ^= True


def formula_rows(
    attributes: Attributes, target: int, formula: Formula, support: Floats, probability: Floats
) -> list[DistributionRow]:
    """Return NODE_DISTRIBUTION: two rows for the target, three per regressor, and the intercept."""

    def row(name: str, value: str, variance: float, kind: ValueType) -> DistributionRow:
        return DistributionRow(name, value, 0.0, 0.0, float(variance), kind)

    rows = histogram(attributes[target], support, probability, formula.mean, formula.variance)
    for term, index in enumerate(formula.regressors):
        regressor, variance = attributes[index], formula.variances[term]
        name, mean = regressor.name, spell_mean(regressor, formula.means[term])
        rows += [
            row(name, spell(formula.coefficients[term]), variance, ValueType.COEFFICIENT),
            row(name, spell(formula.gains[term]), 0, ValueType.SCORE_GAIN),
            row(name, mean, variance, ValueType.REGRESSOR_STATISTICS),
        ]
    intercept = spell(formula.intercept)
    return [*rows, row("", intercept, formula.residual_variance, ValueType.INTERCEPT)]


def formula_estimate(formula: Formula, regressor_names: Sequence[str]) -> NodeEstimate:
    """Return a formula as the tree viewer takes it."""
    terms = list(zip(regressor_names, formula.coefficients.tolist(), strict=True))
    return NodeEstimate(
        (formula.mean, formula.variance),
        NodeFormula(formula.intercept, formula.residual_variance, terms),
    )


def check_terms(formula: "Formula | Formulas") -> None:
    """Raise ValueError unless a saved formula's arrays all have an entry for each regressor."""
    per_term = formula.coefficients, formula.gains, formula.means, formula.variances
    require_shape((len(formula.regressors),), formula.regressors, *per_term)
