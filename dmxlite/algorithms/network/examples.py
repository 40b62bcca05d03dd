"""Holds cases as features and answers, a chunk at a time, for the many passes of fitting."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dmxlite.algorithms.network.features import FeatureRows, Features
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
_MOST_CASES_PER_CHUNK = 2**14
_SCORES_PER_CHUNK = 2**20
_MOST_CELLS_KEPT = 2**24


class ExampleChunk(NamedTuple):
    """Some cases' features, and the answers that a network should give for them."""

    rows: FeatureRows
    answers: Floats  # [output, case]; NaN where the case has none.
    case_weights: Floats | None = None


class EncodedCases:
    """Cases as features, shared by all of a model's networks.

    Chunks are kept up to a memory limit. Those past it are encoded afresh on each pass.
    """

    def __init__(self, cases: Cases, features: Features, most_scores: int) -> None:
        self.cases, self.features = cases, features
        self.chunks = cases.chunks(min(_MOST_CASES_PER_CHUNK, _SCORES_PER_CHUNK // most_scores))
        attributes = cases.attributes
        marginals = attributes.marginals
        absent = attributes.missing_counts[attributes.dense_count :]
        cells = most_scores + attributes.dense_count + (1 - absent / marginals.case_count).sum()
        fitting = [chunk for chunk in self.chunks if chunk.stop * cells <= _MOST_CELLS_KEPT]
        self.kept = list(ordered_map(self.encode, fitting))

    def encode(self, chunk: slice) -> tuple[Block, FeatureRows]:
        """Return one chunk's block and its features."""
        block = self.cases[chunk].block()
        return block, self.features.rows(block, 0, len(block))


class Examples:
    """The cases that one network learns from or is judged on, with its outputs' answers."""

    def __init__(self, encoded: EncodedCases, outputs: Sequence[Output], monitor: Monitor) -> None:
        self._encoded, self._outputs, self._monitor = encoded, outputs, monitor
        self._kept = [self._answered(*each) for each in encoded.kept]
        self.features, self.chunk_count = encoded.features, len(encoded.chunks)

    def __len__(self) -> int:
        return len(self._encoded.cases)

    def chunk(self, position: int) -> ExampleChunk:
        """Return one chunk, and encode it first if it was not kept."""
        self._monitor.check()
        if position < len(self._kept):
            return self._kept[position]
        return self._answered(*self._encoded.encode(self._encoded.chunks[position]))

    def map(self, work: Callable[[ExampleChunk], _Result], chunk_count: int) -> Iterator[_Result]:
        """Run `work` on the first chunks, on the thread pool."""
        return ordered_map(lambda at: work(self.chunk(at)), range(chunk_count))

    def has_answers(self) -> bool:
        """Whether any case has a value for any of the outputs."""
        return any(not np.isnan(self.chunk(at).answers).all() for at in range(self.chunk_count))

    def cases_in(self, chunk_count: int) -> int:
        """Return the number of cases in the first chunks."""
        return int(self._encoded.chunks[chunk_count - 1].stop)

    def chunks_holding(self, case_count: int) -> int:
        """Return how many chunks it takes to reach that many cases, or else the end."""
        return sum(chunk.start < case_count for chunk in self._encoded.chunks)

    def _answered(self, block: Block, rows: FeatureRows) -> ExampleChunk:
        answers = np.array([output.answers(block) for output in self._outputs])
        return ExampleChunk(rows, answers, block.weights)
