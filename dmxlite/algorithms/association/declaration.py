"""Declares Microsoft_Association_Rules: its parameters, its capabilities and its saved classes."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from dmxlite.algorithms.algorithm import DISCRETE_CONTENT, Algorithm, Example
from dmxlite.algorithms.model import NodeSorter, Predictor, RuleBook
from dmxlite.algorithms.parameters import Parameters, Real, SearchRange, Whole, parameter
from dmxlite.cases.schema import ModelColumn, ModelTable, spell
from dmxlite.errors import BindError
from dmxlite.limits import MOST_ITEMSETS

SAVED_CLASSES = {
    "association.Items": "itemsets.Items",
    "association.Itemsets": "itemsets.Itemsets",
    "association.MinedRules": "rules.MinedRules",
    "association.Model": "model.AssociationModel",
    "association.Parameters": "declaration.AssociationParameters",
    "association.Rules": "rules.Rules",
}


@dataclass(frozen=True, kw_only=True)
class AssociationParameters(Parameters):
    """The parameters of Microsoft_Association_Rules."""

    minimum_support: float = parameter(
        default=0.03,
        allowed=Real(0),
        doc="The fewest cases that hold an itemset: a share below 1, else a count.",
        search=SearchRange(0.001, 0.1, log=True),
    )
    maximum_support: float = parameter(
        default=1.0,
        allowed=Real(0, exclusive=True),
        doc="Hides commoner itemsets and their rules: a share up to 1, else a count.",
    )
    minimum_probability: float = parameter(
        default=0.4,
        allowed=Real(0, 1),
        doc="The least probability (confidence) of a rule.",
        search=SearchRange(0.05, 0.8),
    )
    minimum_importance: float = parameter(
        default=-999999999.0, allowed=Real(), doc="The least importance of a rule.", example=0.5
    )
    minimum_itemset_size: int = parameter(
        default=1, allowed=Whole(), doc="Hides itemsets and rules with fewer items."
    )
    maximum_itemset_size: int = parameter(
        default=3,
        allowed=Whole(),
        doc="The most items in an itemset, or on both sides of a rule; 0 is no limit.",
        search=SearchRange(2, 4),
    )
    maximum_itemset_count: int = parameter(
        default=200_000,
        allowed=Whole(1),
        doc=f"Keeps this many of the best-supported itemsets, {MOST_ITEMSETS:,} at most.",
    )
    optimized_prediction_count: int = parameter(
        default=0, allowed=Whole(), doc="The most items predicted for a case; 0 is no limit."
    )

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        if 0 < self.maximum_itemset_size < self.minimum_itemset_size:
            raise _minimum_above_maximum(
                "ITEMSET_SIZE", self.minimum_itemset_size, self.maximum_itemset_size
            )
        # A share and a count can be compared only once the cases are known.
        same_unit = (self.minimum_support < 1) == (self.maximum_support <= 1)
        if same_unit and self.maximum_support < self.minimum_support:
            raise _minimum_above_maximum("SUPPORT", self.minimum_support, self.maximum_support)


def _minimum_above_maximum(name: str, low: float, high: float) -> BindError:
    return BindError(
        f"MINIMUM_{name} ({spell(low)}) is above MAXIMUM_{name} ({spell(high)})",
        hint=f"lower MINIMUM_{name} or raise MAXIMUM_{name}",
    )


# Shares are compared with count / cases, as users see them. Multiplying would round the wrong way:
# 0.07 * 100 is above 7, and 0.29 * 100 is below 29.


def least_count(support: float, case_count: int) -> int:
    """Return the fewest cases that meet a minimum support, which is at least 1."""
    if support >= 1:
        return math.ceil(min(support, case_count + 1))
    return 1 + bisect_left(range(1, case_count + 1), support, key=lambda n: n / case_count)


def most_count(support: float, case_count: int) -> int:
    """Return the most cases that meet a maximum support."""
    if support > 1:
        return math.floor(min(support, case_count))
    return bisect_right(range(1, case_count + 1), support, key=lambda n: n / case_count)


ASSOCIATION_RULES = Algorithm(
    name="Microsoft_Association_Rules",
    other_names=("Microsoft_Association",),
    description="Finds items that occur together, and rules that recommend one from others.",
    parameters=AssociationParameters,
    content_types=DISCRETE_CONTENT,
    capabilities=(Predictor, NodeSorter, RuleBook),
    trainer="dmxlite.algorithms.association.train:train",
    example=Example("DemoOrders", "Id, Products PREDICT (Model)", "Predict(Products, 3)"),
)
