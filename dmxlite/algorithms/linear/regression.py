"""One target's formula, the estimates that it gives, and the terms that are its variables.

Term a is the value of attribute a. A nested attribute also has the term `len(attributes) + a`, its
presence: 1 in a case that holds it and 0 in any other. So an absent row says something, although a
missing value only takes its mean. Every case-level attribute is continuous.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.deviations import ErrorSlope
from dmxlite.algorithms.equations import NUMBER, Equation
from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.predictions import leaf_probabilities
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.missing import filled
from dmxlite.common.arrays import Floats, Indices, owners_of

# For each coefficient. With more, the errors on the training cases are within 10% of others'.
_FEW_CASES = 20


@dataclass(frozen=True, eq=False)
class Regression:
    """What was learnt about one target: its formula, and how large the errors are."""

    target: int
    counts: Floats  # Training cases without a value, and with one.
    formula: Formula  # Its regressors are terms.
    error_slope: ErrorSlope | None = None

    @cached_property
    def probability(self) -> Floats:
        """The chances that the target is missing and present, smoothed as at a tree's root."""
        return leaf_probabilities(self.counts, self.counts > 0)

    @cached_property
    def usual_variance(self) -> float:
        """The variance of a new case's error. A formula fits its own few cases better than that."""
        count, fitted = float(self.counts[1]), len(self.formula.regressors) + 1
        optimism = (count + fitted) / max(count - fitted, 1) if count < _FEW_CASES * fitted else 1
        return float(self.formula.residual_variance * optimism)

    def variances(self, estimates: Floats) -> Floats:
        """Return the variance that goes with each estimate."""
        usual = self.usual_variance
        if self.error_slope:
            return self.error_slope.variances(usual, estimates)
        return np.broadcast_to(usual, len(estimates))

    def equation(self, attributes: Attributes) -> Equation:
        """Return the formula as an equation, without any forced term that it could not use."""
        formula, used = self.formula, self.formula.coefficients != 0
        is_presence, owners = np.divmod(formula.regressors[used], len(attributes))
        return Equation(
            target=self.target,
            attributes=owners,
            states=np.where(is_presence, 1, NUMBER),
            means=np.where(is_presence, 0, formula.means[used]),
            coefficients=np.r_[formula.intercept, formula.coefficients[used]][:, None],
        )

    @property
    def node_id(self) -> str:
        """The id of the target's node in the content."""
        return f"0{self.target:08x}"


class FormulaEvaluator:
    """A formula arranged for blocks, so that an absent nested row costs no work."""

    def __init__(self, attributes: Attributes, regression: Regression) -> None:
        formula, terms = regression.formula, regression.formula.regressors
        dense_count, value_count = terms.searchsorted([attributes.dense_count, len(attributes)])
        dense, presences = slice(dense_count), slice(value_count, None)
        self._rows = _as_index(terms[dense])
        self._slopes, self._means = formula.coefficients[dense], formula.means[dense]
        self._intercept = formula.mean - self._slopes @ self._means
        self._has_nested = dense_count < len(terms)
        self._presences = terms[presences] - len(attributes)
        self._if_absent = -(formula.coefficients * formula.means)[presences]
        by_term = np.zeros((2, 2 * len(attributes)))
        by_term[:, terms] = formula.coefficients, formula.means
        self._item_slopes, self._if_present, self._item_means, _ = by_term.reshape(4, -1)

    def estimates(self, block: Block) -> Floats:
        """Return each case's estimate; NaN where it is too large for a float."""
        with np.errstate(over="ignore", invalid="ignore"):
            estimates = self._dense_part(block)
            estimates += self._intercept
            if self._has_nested:
                estimates += self._nested_part(block)
        estimates[np.isinf(estimates)] = np.nan
        return estimates

    def _dense_part(self, block: Block) -> Floats:
        # Not `@`, for which BLAS would start threads of its own beside the pool's.
        values = block.numbers[self._rows]
        sums: Floats = np.einsum("t,tc->c", self._slopes, values)
        if np.isnan(sums).any():
            sums = np.einsum("t,tc->c", self._slopes, filled(values, self._means))
        return sums

    def _nested_part(self, block: Block) -> Floats:
        """Sum the nested terms. A table that the query does not map adds nothing, as if average."""
        items = block.items
        changes = self._item_slopes.take(items) * (block.values - self._item_means.take(items))
        changes += self._if_present.take(items)
        if_empty = self._if_absent.sum(where=block.supplied.take(self._presences))
        return np.asarray(if_empty + np.bincount(owners_of(block.offsets), changes, len(block)))


def _as_index(rows: Indices) -> Indices | slice:
    """Neighbouring rows as a slice, which reads them without a copy."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return slice(rows[0], rows[-1] + 1)
    return rows


def terms_of(attributes: Attributes, chosen: Indices) -> Indices:
    """Return the terms of these attributes, rising if `chosen` does."""
    presences = chosen[chosen >= attributes.dense_count] + len(attributes)
    return np.concatenate([chosen[attributes.is_continuous[chosen]], presences])


def term_means(attributes: Attributes) -> Floats:
    """Return every term's mean over the training cases."""
    marginals = attributes.marginals
    absent = attributes.missing_counts
    return np.concatenate([marginals.means, 1 - absent / marginals.case_count])


def term_values(block: Block, terms: Indices) -> Floats:
    """Return the terms' values as [term, case], NaN where missing. It may be the block's array."""
    attribute_count = len(block.attributes)
    dense_count, value_count = terms.searchsorted([len(block.numbers), attribute_count])
    if dense_count == len(terms):
        return block.numbers if dense_count == len(block.numbers) else block.numbers[terms]
    # The entries of attributes that have no term all land in a spare last row.
    rows = np.full((2, attribute_count), len(terms))
    rows.flat[terms] = np.arange(len(terms))
    values = np.zeros((len(terms) + 1, len(block)))
    values[:dense_count] = block.numbers[terms[:dense_count]]
    values[dense_count:value_count] = np.nan
    cases = owners_of(block.offsets)
    values[rows[0, block.items], cases] = block.values
    values[rows[1, block.items], cases] = 1
    return values[:-1]
