"""Turns cases into sparse features, which are what networks are trained and run on.

Feature 0 is the constant 1. The others are 0/1 indicators of states and z-scores of numbers, so a
case costs one entry per attribute that it holds, however many states and items there are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes, Field, Numbers
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, owners_of, pooled
from dmxlite.runtime.kernels import kernel, lean_kernel

# A deviation below this share of the mean is a constant's rounding error.
_ROUNDING = 1e-13
# A number is followed this far past the range that training saw, as a share of that range.
_REACH = 0.5
# Cases whose rows are filled together, while they stay in the nearest cache.
_TILE = 64


class FeatureRows(NamedTuple):
    """A sparse matrix with a row of features for each case.

    Case c has entries `offsets[c]` to `offsets[c + 1]`. The arrays may run past the last one.
    """

    offsets: Indices
    features: NDArray[np.uint32]
    values: Floats

    def times(self, weights: Floats) -> Floats:
        """Multiply by weights [feature, node], to give [case, node]."""
        sums = pooled((len(self.offsets) - 1, weights.shape[1]), np.float64)
        multiply = _times_one if weights.shape[1] == 1 else _times_many
        multiply(*self, np.require(weights, requirements=("C", "W")), sums)
        return sums

    def transposed_times(self, errors: Floats, feature_count: int) -> Floats:
        """Multiply the transpose by errors [case, node], to give [feature, node]."""
        sums = np.zeros((feature_count, errors.shape[1]))
        _transposed_times(*self, np.ascontiguousarray(errors), sums)
        return sums


class _Lookups(NamedTuple):
    """The tables by which kernels turn a state or a number into its feature."""

    is_continuous: Mask
    state_offsets: Indices
    of_state: Indices  # Its feature; 0 for none.
    of_number: Indices  # Likewise, per attribute.
    means: Floats
    scales: Floats
    lows: Floats  # The least number that is read as it is.
    highs: Floats


@dataclass(frozen=True, eq=False)
class Features:
    """Numbers the features of a model's inputs, and reads them from blocks."""

    attributes: Attributes
    inputs: Indices  # The attributes that are read, rising.
    states: Indices  # Those with indicators, which are features 1 and up. See `state_offsets`.
    numbers: Indices  # The attributes with z-scores, which are the remaining features.

    @staticmethod
    def of(attributes: Attributes, inputs: Indices) -> "Features":
        """Choose the features for some inputs.

        Constants get none. An absent row and a present number are the usual case, so they get no
        indicator.
        """
        counts, offsets = attributes.marginals.counts, attributes.state_offsets
        wanted = np.isin(owners_of(offsets), inputs)
        wanted &= (counts > 0) & (counts < attributes.marginals.case_count)
        wanted[offsets[attributes.dense_count : -1]] = False
        wanted[offsets[len(attributes.discrete) : attributes.dense_count] + 1] = False
        numbers = inputs[deviations_of(attributes)[inputs] > 0]
        return Features(attributes, inputs, np.flatnonzero(wanted), numbers)

    def __len__(self) -> int:
        return 1 + len(self.states) + len(self.numbers)

    @cached_property
    def owners(self) -> Indices:
        """The attribute of each feature but the constant."""
        return np.concatenate([owners_of(self.attributes.state_offsets)[self.states], self.numbers])

    @cached_property
    def group_starts(self) -> Indices:
        """The first feature of each attribute's indicators, and each z-score."""
        is_first = np.diff(self.owners, prepend=-1) != 0
        is_first[len(self.states) :] = True
        return np.flatnonzero(is_first) + 1

    @cached_property
    def means(self) -> Floats:
        """Each feature's mean over the training cases."""
        marginals = self.attributes.marginals
        shares = marginals.counts[self.states] / marginals.case_count
        return np.concatenate([[1], shares, np.zeros(len(self.numbers))])

    @cached_property
    def presence(self) -> Floats:
        """The share of training cases that have an entry for each feature."""
        marginals = self.attributes.marginals
        counts = marginals.counts[np.concatenate([self.states, self.number_states])]
        return np.concatenate([[1], counts / marginals.case_count])

    @property
    def number_states(self) -> Indices:
        """The Existing state of each of `numbers`."""
        return self.attributes.state_offsets[self.numbers] + 1

    def allowed_for(self, target: int) -> Mask:
        """Mark the features that a target may read."""
        return np.concatenate([[True], self.attributes.inputs_for(target)[self.owners]])

    def centred(self, weights: Floats) -> Floats:
        """Shift weights so that an input which training never saw missing is average when it is.

        The new weights give the same sums for the training cases.
        """
        attributes = self.attributes
        owners = self.owners[: len(self.states)]
        always_held = attributes.marginals.counts[attributes.state_offsets[owners]] == 0
        rows = np.flatnonzero(always_held) + 1
        _, starts, positions = np.unique(
            owners[always_held], return_index=True, return_inverse=True
        )
        averages = np.add.reduceat(weights[rows] * self.means[rows, None], starts)
        centred = weights.copy()
        centred[rows] -= averages[positions]
        centred[0] += averages.sum(axis=0)
        return centred

    def unmapped(self, block: Block) -> Indices:
        """Return the features of nested tables that a query left out, whose rows are unknown."""
        if block.supplied[self.attributes.dense_count :].all():
            return self.owners[:0]
        nested = self.owners >= self.attributes.dense_count
        return np.flatnonzero(nested & ~block.supplied[self.owners]) + 1

    def excesses(self, block: Block, inputs: Mask) -> Floats | None:
        """Return how far each case's farthest case-level number lies past its training range.

        It is a share of that range, and at most 1. The result is None if no number lies outside.
        """
        lows, highs = self._ranges
        if not (is_past := (block.numbers < lows) | (block.numbers > highs)).any():
            return None
        rows = is_past.any(axis=1) & inputs[len(block.codes) : self.attributes.dense_count]
        numbers, lows, highs = block.numbers[rows], lows[rows], highs[rows]
        beyond = np.fmax(numbers - highs, lows - numbers).clip(max=highs - lows)
        return np.asarray(np.fmax.reduce(beyond / (highs - lows), axis=0, initial=0))

    def rows(self, block: Block, start: int, stop: int) -> FeatureRows:
        """Return the features of some of the block's cases."""
        return self._rows(block, start, stop, self._dense_inputs)

    def weighted_sums(self, block: Block, weights: Floats) -> Floats:
        """Multiply every case's features by `weights`, [feature, 1].

        Only nested entries are gathered into rows. Case-level terms are added straight from the
        block.
        """
        if len(block.items):
            sums = self._rows(block, 0, len(block), self._dense_inputs[:0]).times(weights)
        else:
            sums = np.full((len(block), 1), weights[0, 0])
        lookups, by_feature = self._lookups, weights.ravel()
        of_dense = lookups.of_state[: lookups.state_offsets[self.attributes.dense_count]]
        tables = (
            self._dense_inputs,
            lookups,
            np.where(of_dense, by_feature[of_dense], 0),
            by_feature,
        )
        _add_terms(block.codes, block.numbers, *tables, sums.ravel())
        return sums

    def _rows(self, block: Block, start: int, stop: int, dense: Indices) -> FeatureRows:
        capacity = (stop - start) * (len(dense) + 1) + 1
        capacity += 2 * int(block.offsets[stop] - block.offsets[start])
        offsets = np.empty(stop - start + 1, np.int64)
        rows = FeatureRows(offsets, pooled((capacity,), np.uint32), pooled((capacity,), np.float64))
        nested = block.offsets, block.items, block.values
        _gather(
            block.codes, block.numbers, nested, start, dense, self._lookups, rows, np.empty(_TILE)
        )
        return rows

    @cached_property
    def _ranges(self) -> Floats:
        """[least or greatest, row of a block's numbers, 1]. NaN for a number that is not read."""
        ranges, first = (
            np.full((2, len(self.attributes.continuous), 1), np.nan),
            len(self.attributes.discrete),
        )
        for index in self.numbers[self.numbers < self.attributes.dense_count].tolist():
            coding = cast(Numbers, self.attributes.dense[index].coding)
            ranges[:, index - first, 0] = coding.low, coding.high
        return ranges

    @cached_property
    def _dense_inputs(self) -> Indices:
        return np.unique(self.owners[self.owners < self.attributes.dense_count])

    @cached_property
    def _lookups(self) -> _Lookups:
        attributes = self.attributes
        offsets, marginals = attributes.state_offsets, attributes.marginals
        of_state, of_number = np.zeros(offsets[-1], np.int64), np.zeros(len(attributes), np.int64)
        of_state[self.states] = np.arange(len(self.states)) + 1
        # A state that no training case had, such as an empty bucket, reads as Missing.
        unseen = marginals.counts == 0
        of_state[unseen] = of_state[offsets[owners_of(offsets)[unseen]]]
        of_number[self.numbers] = np.arange(len(self.states) + 1, len(self))
        scales = np.zeros(len(attributes))
        scales[self.numbers] = 1 / deviations_of(attributes)[self.numbers]
        means = np.array(marginals.means)
        lows = attributes.each(lambda field: reach_of(field)[0], np.float64)
        highs = attributes.each(lambda field: reach_of(field)[1], np.float64)
        return _Lookups(
            attributes.is_continuous, offsets, of_state, of_number, means, scales, lows, highs
        )


def reach_of(field: Field) -> tuple[float, float]:
    """Return the least and greatest number that a network reads or gives for a field."""
    if not isinstance(coding := field.coding, Numbers):
        return 0.0, 0.0
    margin = _REACH * (coding.high - coding.low)
    low, high = coding.low - margin, coding.high + margin
    return max(low, 0.0) if coding.low >= 0 else low, min(high, 0.0) if coding.high <= 0 else high


def deviations_of(attributes: Attributes) -> Floats:
    """Return each attribute's standard deviation, or 0 if it is discrete or constant."""
    marginals = attributes.marginals
    deviations = np.sqrt(marginals.variances)
    return np.where(deviations > _ROUNDING * np.abs(marginals.means), deviations, 0)


@lean_kernel
def _gather(
    codes: Codes,
    numbers: Floats,
    nested: tuple[Indices, Codes, Floats],
    start: int,
    dense: Indices,
    lookups: _Lookups,
    rows: FeatureRows,
    z_scores: Floats,
) -> None:
    """Fill `rows` with the features of a block's cases, from case `start` on."""
    item_offsets, items, item_values = nested
    is_continuous, state_offsets, of_state, of_number, means, scales, lows, highs = lookups
    offsets, features, values = rows
    end = offsets[0] = 0
    for row in range(len(offsets) - 1):
        case = start + row
        features[end], values[end] = 0, 1
        end += 1 + len(dense)
        # Each entry is written, and then kept only if its feature exists.
        for entry in range(item_offsets[case], item_offsets[case + 1]):
            item, number = items[entry], item_values[entry]
            state = 1 if is_continuous[item] else int(number)
            features[end], values[end] = of_state[state_offsets[item] + state], 1
            end += features[end] > 0
            features[end] = of_number[item]
            values[end] = _z_score(number, means[item], scales[item], lows[item], highs[item])
            end += features[end] > 0
        offsets[row + 1] = end
    # Down the columns, as the block lies. An entry that has no feature adds 0 to the constant.
    for first in range(0, len(offsets) - 1, _TILE):
        places = offsets[first : min(first + _TILE, len(offsets) - 1)]
        for slot, attribute in enumerate(dense):
            own_features, own_values = features[slot + 1 :], values[slot + 1 :]
            of_own_state = of_state[state_offsets[attribute] :]
            if attribute < len(codes):
                states = codes[attribute, start + first :]
                for row in range(len(places)):
                    feature, place = of_own_state[np.uint32(states[row])], np.uint64(places[row])
                    own_features[place], own_values[place] = feature, feature > 0
                continue
            given, mean, scale = (
                numbers[attribute - len(codes), start + first :],
                means[attribute],
                scales[attribute],
            )
            if_missing, if_present = of_own_state[0], of_number[attribute]
            low, high = lows[attribute], highs[attribute]
            for row in range(len(places)):
                z_scores[row] = _z_score(given[row], mean, scale, low, high)
                z_scores[row] = z_scores[row] if given[row] == given[row] else if_missing > 0
            for row in range(len(places)):
                place = np.uint64(places[row])
                own_features[place] = if_missing + (if_present - if_missing) * (
                    given[row] == given[row]
                )
                own_values[place] = z_scores[row]


@lean_kernel
def _add_terms(
    codes: Codes,
    numbers: Floats,
    dense: Indices,
    lookups: _Lookups,
    by_state: Floats,
    by_feature: Floats,
    sums: Floats,
) -> None:
    """Add each case-level input's weighted feature to each case's sum."""
    for attribute in dense:
        own = by_state[lookups.state_offsets[attribute] :]
        if attribute < len(codes):
            states = codes[attribute]
            for case in range(len(sums)):
                sums[case] += own[np.uint32(states[case])]
            continue
        given, slope = numbers[attribute - len(codes)], by_feature[lookups.of_number[attribute]]
        mean, scale, if_missing = lookups.means[attribute], lookups.scales[attribute], own[0]
        low, high = lookups.lows[attribute], lookups.highs[attribute]
        for case in range(len(sums)):
            term = slope * _z_score(given[case], mean, scale, low, high)
            sums[case] += term if given[case] == given[case] else if_missing


@lean_kernel
def _z_score(number: float, mean: float, scale: float, low: float, high: float) -> float:
    return (min(max(number, low), high) - mean) * scale


@kernel
def _times_one(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, weights: Floats, sums: Floats
) -> None:
    for case in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(offsets[case]), np.uint64(offsets[case + 1])):
            total += values[entry] * weights[features[entry], 0]
        sums[case, 0] = total


@lean_kernel
def _times_many(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, weights: Floats, sums: Floats
) -> None:
    """Multiply rows by weights of several columns.

    It takes eight entries of every case at a time. Cases share their weights, which so stay cached.
    """
    longest = 0
    for case in range(len(sums)):
        longest, own = max(longest, offsets[case + 1] - offsets[case]), sums[case]
        for node in range(len(own)):
            own[node] = 0
    for step in range(0, longest, 8):
        for case in range(len(sums)):
            start, stop = offsets[case] + step, offsets[case + 1]
            held, sizes, own = features[start:stop], values[start:stop], sums[case]
            if len(held) < 8:
                for entry in range(len(held)):
                    a, p = weights[held[entry]], sizes[entry]
                    for node in range(len(own)):
                        own[node] += p * a[node]
                continue
            a, b, c, d = weights[held[0]], weights[held[1]], weights[held[2]], weights[held[3]]
            e, f, g, h = weights[held[4]], weights[held[5]], weights[held[6]], weights[held[7]]
            p, q, r, s = sizes[0], sizes[1], sizes[2], sizes[3]
            t, u, v, w = sizes[4], sizes[5], sizes[6], sizes[7]
            for node in range(len(own)):
                first = p * a[node] + q * b[node] + r * c[node] + s * d[node]
                own[node] += first + (t * e[node] + u * f[node] + v * g[node] + w * h[node])


@kernel
def _transposed_times(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, errors: Floats, sums: Floats
) -> None:
    for case in range(len(errors)):
        entries = range(np.uint64(offsets[case]), np.uint64(offsets[case + 1]))
        if sums.shape[1] == 1:
            error = errors[case, 0]
            for entry in entries:
                sums[features[entry], 0] += values[entry] * error
            continue
        for entry in entries:
            feature, value = features[entry], values[entry]
            for node in range(sums.shape[1]):
                sums[feature, node] += value * errors[case, node]
