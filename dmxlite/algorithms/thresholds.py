"""Choosing the state to predict when a target has a threshold.

The threshold's state is predicted where its probability is at least the threshold. Elsewhere the
likeliest of the other states is. The probability is the one that the charts rank by.
"""

from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.predictions import Prediction, given_known, has_unknowns
from dmxlite.cases.attributes import Attributes, Numbers
from dmxlite.cases.schema import Threshold
from dmxlite.common.arrays import Indices

_ROUNDING = 1e-12


class CodedThreshold(NamedTuple):
    """A threshold as it applies to one trained model."""

    state: int
    probability: float
    if_known: bool  # Whether it is compared with the probability given that the target is known.

    @property
    def least(self) -> float:
        """The least probability that reaches the threshold, allowing for rounding.

        A threshold from a chart is the very probability of some cases. They must reach it in a
        singleton query and in an export too, where the last digit may differ.
        """
        return self.probability * (1 - _ROUNDING)


def coded_threshold(
    threshold: Threshold | None, attributes: Attributes, target: int
) -> CodedThreshold | None:
    """Find the threshold's state. Return None if the model lacks it, or has no other."""
    if threshold is None:
        return None
    coding = attributes[target].field.coding
    if isinstance(coding, Numbers) or coding.state_count < 3:
        return None
    if (state := coding.code(threshold.state)) <= 0:
        return None
    return CodedThreshold(state, threshold.probability, has_unknowns(attributes, target))


def predicted_states(
    prediction: Prediction,
    attributes: Attributes,
    target: int,
    threshold: Threshold | None,
    with_missing: bool = False,
) -> Indices:
    """Return each case's predicted state. Missing can win only `with_missing`."""
    if (coded := coded_threshold(threshold, attributes, target)) is None:
        return prediction.likeliest(with_missing)
    chances = given_known(prediction, attributes, target).probability[:, coded.state]
    others = prediction.probability.copy()
    others[:, [coded.state] if with_missing else [0, coded.state]] = -1
    states = np.where(chances >= coded.least, coded.state, others.argmax(axis=1))
    # A model from PMML may give a case no prediction at all.
    return np.asarray(prediction.rows_of(states) * (prediction.likeliest() > 0))
