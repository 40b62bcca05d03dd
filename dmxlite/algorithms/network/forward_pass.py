"""One trained network, and the pass from cases to its scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.network.features import FeatureRows, Features
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, pooled

# A block is taken in tiles that stay in the processor's cache.
_CELLS_PER_TILE = 2**16
_NODES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Network:
    """The weights of one network, and the outputs that read its scores."""

    outputs: tuple[Output, ...]
    first_layer: Floats  # [feature, hidden node], or [feature, score] if there are none.
    second_layer: Floats | None  # [score, hidden node], with the bias last.

    @property
    def hidden_count(self) -> int:
        """The number of hidden nodes, which is 0 for logistic regression."""
        return 0 if self.second_layer is None else self.first_layer.shape[1]

    @cached_property
    def columns(self) -> dict[int, slice]:
        """The columns of the scores that belong to each target."""
        stops = np.cumsum([output.width for output in self.outputs]).tolist()
        return {
            output.attribute: slice(stop - output.width, stop)
            for output, stop in zip(self.outputs, stops, strict=True)
        }

    def scores(self, features: Features, block: Block, columns: slice = slice(None)) -> Floats:
        """Return the scores in some columns for a block's cases, as [case, score]."""
        first = self.first_layer[:, columns] if self.second_layer is None else self._padded
        first = np.ascontiguousarray(first)
        if len(unmapped := features.unmapped(block)):
            first = first.copy()
            first[0] += np.einsum("f,fn", features.means[unmapped], first[unmapped])
        if first.shape[1] == 1:
            return features.weighted_sums(block, first)
        step = max(16, _CELLS_PER_TILE // (first.shape[1] + len(block.codes) + len(block.numbers)))
        tiles = [
            self._scores(features.rows(block, start, min(start + step, len(block))), first, columns)
            for start in range(0, max(1, len(block)), step)
        ]
        return tiles[0] if len(tiles) == 1 else np.concatenate(tiles)

    @cached_property
    def _padded(self) -> Floats:
        """The first layer with idle nodes, so that its rows fill whole vectors and cache lines."""
        width = math.ceil(self.hidden_count / _NODES_AT_ONCE) * _NODES_AT_ONCE
        padded = pooled((len(self.first_layer), width), np.float64)
        padded[:, : self.hidden_count], padded[:, self.hidden_count :] = self.first_layer, 0
        return padded

    def _scores(self, rows: FeatureRows, first: Floats, columns: slice) -> Floats:
        sums = rows.times(first)
        if self.second_layer is None:
            return sums
        second, hidden = self.second_layer[columns], np.tanh(sums, out=sums)[:, : self.hidden_count]
        return np.asarray(np.einsum("ch,sh->cs", hidden, second[:, :-1]) + second[:, -1])
