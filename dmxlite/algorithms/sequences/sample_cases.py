"""Makes up the cases of `.SAMPLE_CASES`, by drawing from the clusters' histograms and chains."""

import numpy as np

from dmxlite.algorithms.clustering.histograms import ClusterProfiles
from dmxlite.algorithms.sequences.chains import observed_chances
from dmxlite.cases.attributes import Numbers
from dmxlite.cases.blocks import Block, Sequences
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of
from dmxlite.runtime.monitor import Monitor

_CASES = 1000
_MOST_STEPS = 1000


def draw_cases(
    profiles: ClusterProfiles, transitions: Floats, monitor: Monitor
) -> tuple[Block, Indices]:
    """Return the sample cases and the cluster of each. They are the same on every call.

    They have the case-level attributes and the sequence, but no other nested tables.
    """
    attributes, random = profiles.histograms.attributes, np.random.default_rng(0)
    sizes = np.ceil(profiles.weights * _CASES).astype(np.int64)
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    codes = np.empty((len(attributes.discrete), len(clusters)), dtype=np.int32)
    numbers = np.empty((len(attributes.continuous), len(clusters)))
    for index, field in enumerate(attributes.dense):
        states = _draw(profiles.counts(index).T[clusters], random)
        if isinstance(coding := field.coding, Numbers):
            means, variances = profiles.moments(index)
            values = random.normal(means[clusters], np.sqrt(variances[clusters]))
            values = values.clip(coding.low, coding.high)
            numbers[index - len(codes)] = np.where(states, values, np.nan)
        else:
            codes[index] = states
    sequences = _walk(observed_chances(transitions), clusters, random, monitor)
    no_entries = np.zeros(len(clusters) + 1, dtype=np.int64), np.zeros(0, np.int32), np.zeros(0)
    supplied = np.arange(len(attributes)) < attributes.dense_count
    return Block(attributes, codes, numbers, *no_entries, supplied, sequences), clusters


def _walk(
    chances: Floats, clusters: Indices, random: np.random.Generator, monitor: Monitor
) -> Sequences:
    """Draw a sequence for each case from its cluster's chain."""
    paths = np.zeros((len(clusters), _MOST_STEPS), dtype=np.int32)
    going, states = np.arange(len(clusters)), np.zeros(len(clusters), dtype=np.int32)
    for step in range(_MOST_STEPS + 1):
        monitor.check()
        states = _draw(chances[states, :, clusters[going]], random)
        going, states = going[states > 0], states[states > 0]
        if step == _MOST_STEPS or not len(going):
            break
        paths[going, step] = states
    monitor.count(len(going), "sample sequence", f"cut short at {_MOST_STEPS:,} steps", loss=None)
    return Sequences(offsets_of(np.count_nonzero(paths, axis=1)), paths[paths > 0])


def _draw(weights: Floats, random: np.random.Generator) -> Codes:
    """Draw one column for each row, in proportion to the row's weights."""
    running = weights.cumsum(axis=1)
    drawn = random.random((len(weights), 1)) * running[:, -1:]
    return np.asarray((running[:, :-1] <= drawn).sum(axis=1), dtype=np.int32)
