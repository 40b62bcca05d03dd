"""Fitting a network with a hidden layer: how wide it starts, when it slows and when it stops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dmxlite.algorithms.network.examples import Examples
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.learner import NetworkTrainer
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.arrays import Floats
from dmxlite.runtime.monitor import Monitor

MOST_ROUNDS = 500
# A round is a pass over the cases, within these bounds, unless judging it would take too long.
_SHORT_ROUND, _LONG_ROUND = 2**12, 2**15
_FITTED_PER_JUDGED = 2
_PATIENCE = 3  # Rounds without a gain before the steps are made smaller.
_LEAST_GAIN = 1e-4  # As a share of the loss.
_SLOWING = 0.4
_MOST_SLOWINGS = 3
# A narrow layer gets stuck in poor minima, so it starts wider if there are cases enough for that.
_NARROW, _WIDENED = 32, 63
_CASES_PER_WIDENED_WEIGHT = 8
_WIDE_ROUNDS = 16
_SHARE_REMOVED = 0.15


@dataclass(frozen=True, eq=False)
class HiddenFit:
    features: Features
    outputs: Sequence[Output]
    hidden_count: int
    seed: int
    monitor: Monitor
    most_rounds: int = MOST_ROUNDS

    def layers(self, fitted: Examples, held_out: Examples, refit: bool) -> tuple[Floats, Floats]:
        """The weights that do best on the held-out cases; without any, on the fitted ones.

        With `refit`, as many rounds as that took are then run afresh on both sets together.
        """
        judged = held_out if held_out.has_answers() else fitted
        layers, slowings = self._search(self._learner([fitted], judged), judged)
        if not refit or judged is fitted:
            return layers
        learner = self._learner([fitted, held_out], judged)
        for slowing in slowings:
            learner.slow_down(slowing)
            learner.train_round()
        return learner.layers()

    def _search(
        self, learner: NetworkTrainer, judged: Examples
    ) -> tuple[tuple[Floats, Floats], list[float]]:
        """The best weights, and the factor that the steps took before each round up to them."""
        least, slowings, stale, level = math.inf, [], 0, 0
        for _ in range(self.most_rounds):
            self.monitor.progress("fitting", level / (_MOST_SLOWINGS + 1))
            slows = stale == _PATIENCE
            level += slows
            if stale == 2 * _PATIENCE or level > _MOST_SLOWINGS:
                break
            slowings.append(_SLOWING if slows else 1)
            learner.slow_down(slowings[-1])
            learner.train_round()
            loss = learner.loss(judged)
            stale = 0 if loss < least * (1 - _LEAST_GAIN) else stale + 1
            if loss < least:
                least, best = loss, (learner.layers(), slowings.copy())
        return best

    def _learner(self, fitted: Sequence[Examples], judged: Examples) -> NetworkTrainer:
        width = self.hidden_count
        if width < _NARROW:
            per_node = len(self.features) + sum(output.width for output in self.outputs)
            affordable = len(fitted[0]) // (_CASES_PER_WIDENED_WEIGHT * per_node)
            width = max(width, min(affordable, _WIDENED))
        longest = max(_LONG_ROUND, _FITTED_PER_JUDGED * len(judged))
        round_cases = max(_SHORT_ROUND, min(sum(map(len, fitted)), longest))
        learner = NetworkTrainer(
            self.features, self.outputs, width, fitted, round_cases, self.seed, self.monitor
        )
        for _ in range(_WIDE_ROUNDS if width > self.hidden_count else 0):
            learner.train_round()
        while surplus := learner.hidden_count - self.hidden_count:
            learner.train_round()
            learner.remove_nodes(min(surplus, math.ceil(learner.hidden_count * _SHARE_REMOVED)))
        return learner
