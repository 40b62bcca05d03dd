"""The weights that a WEIGHT column gives to cases. Only their ratios matter.

Training scales them to average 1, so a sum of weights can stand wherever a number of cases does.
None stands for cases that all weigh the same.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.schema import ModelColumn, ModelTable, weight_column
from dmxlite.cases.store import CaseColumns, to_numbers
from dmxlite.common.arrays import Floats, Mask

_BITS_IN_A_SUM = 50


def stored_weights(used: Sequence[ModelColumn | ModelTable], columns: CaseColumns) -> Floats | None:
    """Return the values of a model's WEIGHT column, if it has one and `columns` holds it."""
    weight = weight_column(used)
    return to_numbers(columns[weight.name]) if weight and weight.name in columns else None


def parts_in_a_case(case_count: int) -> int:
    """Return the power of 2 that makes whole numbers of so many cases' scaled weights."""
    return 1 << _BITS_IN_A_SUM - case_count.bit_length()


def scaled_weights(weights: Floats) -> Floats:
    """Scale positive weights so that they add up to exactly their number.

    Each becomes a multiple of a tiny power of 2. Any sum of them is then exact, in any order, so
    a count that is found by subtraction is 0 where there is no case, as it is without weights.
    """
    if not len(weights):
        return weights
    whole = parts_in_a_case(len(weights))
    shares = weights / weights.max()
    units = np.maximum(np.rint(shares * (whole / shares.mean())), 1)
    heavy = np.flatnonzero(shares >= min(shares.mean(), 1))
    for_all, rest = divmod(whole * len(weights) - int(units.sum()), len(heavy))
    units[heavy] += for_all
    units[heavy[:rest]] += 1
    return np.asarray(units / whole)


def effective_count(weights: Floats) -> float:
    """Return how many equal cases would give a mean that is as precise (Kish's formula)."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / (shares**2).sum())


def weights_at(weights: Floats | None, chosen: NDArray[Any] | slice) -> Floats | None:
    """Return the weights of the chosen cases."""
    return None if weights is None else weights[chosen]


def weighed(values: NDArray[Any], weights: Floats | None) -> NDArray[Any]:
    """Multiply each case's values, which run along the last axis, by its weight."""
    return values if weights is None else values * weights


def weight_of(chosen: Mask, weights: Floats | None) -> float:
    """Return the total weight of the chosen cases."""
    return float(np.count_nonzero(chosen) if weights is None else weights[chosen].sum())
