"""How far to draw an overconfident model's probabilities back towards the training shares."""

import math
from collections.abc import Callable

_TOLERANCE = 0.004
_FIRST_TRY = 0.1  # If this much does no good, the best discount is too small to matter.
# In log likelihood. Chance alone gives a sound model this much about one time in forty.
_LEAST_GAIN = 2.0
_GOLDEN = (math.sqrt(5) - 1) / 2


def best_discount(log_likelihood: Callable[[float], float]) -> float:
    """Find the discount, from 0 to 1, that best fits held-out cases; 0 unless it clearly helps.

    `log_likelihood` has one peak, so a golden-section search finds it.
    """
    undiscounted = log_likelihood(0.0)
    if log_likelihood(_FIRST_TRY) <= undiscounted:
        return 0.0
    low, high, inner = 0.0, 1.0, _GOLDEN
    best = log_likelihood(inner)
    while abs(high - low) > _TOLERANCE:
        # `inner` is nearer `high`, and the two ends change places to keep it so.
        probe = low + high - inner
        if (value := log_likelihood(probe)) > best:
            high, inner, best = inner, probe, value
        else:
            low, high = high, probe
    return inner if best > undiscounted + _LEAST_GAIN else 0.0
