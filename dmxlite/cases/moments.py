"""The extremes, mean and spread of a column of numbers that comes in pieces."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from dmxlite.common.arrays import CACHED_NUMBERS, Floats

_FIRST_VALUES = 2**10


class Moments(NamedTuple):
    """A summary of a column's numbers. All but `missing` describe those that are present."""

    missing: int
    size: int = 0
    low: float = math.nan
    high: float = math.nan
    mean: float = 0.0
    squares: float = 0.0  # Summed, about the mean.
    first_values: Floats = np.zeros(0)  # Cases are stored shuffled, so these are a random sample.


def moments_of(pieces: Iterable[Floats]) -> Moments:
    """Summarise a column in one pass, in parts that fit the processor's cache."""
    parts = (
        _of_part(numbers[start : start + CACHED_NUMBERS])
        for numbers in pieces
        for start in range(0, len(numbers), CACHED_NUMBERS)
    )
    return reduce(_merged, parts, Moments(0))


def weighed_moments(
    plain: Moments, pieces: Iterable[tuple[Floats, Floats | None]]
) -> tuple[Floats, float, float]:
    """Return the weights of the missing and the present numbers, and their mean and variance.

    `plain` summarises the same numbers without weights. Each piece has numbers and their weights.
    """
    missing = size = mean = squares = 0.0
    for numbers, weights in pieces:
        assert weights is not None
        present = ~np.isnan(numbers)
        missing += float(weights[~present].sum())
        numbers, weights = numbers[present], weights[present]
        if own_size := float(weights.sum()):
            own_mean = min(max(float((numbers * weights).sum()) / own_size, plain.low), plain.high)
            share, gap = own_size / (size + own_size), own_mean - mean
            squares += float(((numbers - own_mean) ** 2 * weights).sum()) + gap * gap * size * share
            size, mean = size + own_size, mean + gap * share
    return np.array([missing, size]), mean, squares / (size or 1)


def _of_part(numbers: Floats, missing: int = 0) -> Moments:
    if not len(numbers):
        return Moments(missing)
    if math.isnan(low := float(numbers.min())):
        present = numbers.compress(numbers == numbers)  # Far quicker than indexing by a mask.
        return _of_part(present, len(numbers) - len(present))
    high = float(numbers.max())
    mean = min(max(float(numbers.sum()) / len(numbers), low), high)
    centred = numbers - mean
    squares = float(np.einsum("i,i", centred, centred))
    return Moments(missing, len(numbers), low, high, mean, squares, numbers[:_FIRST_VALUES])


def _merged(one: Moments, other: Moments) -> Moments:
    missing = one.missing + other.missing
    if not one.size or not other.size:
        return Moments(missing, *(one if one.size else other)[1:])
    size, gap = one.size + other.size, other.mean - one.mean
    share = other.size / size
    squares = one.squares + other.squares + gap * gap * one.size * share
    low, high = min(one.low, other.low), max(one.high, other.high)
    first = one.first_values
    if len(first) < _FIRST_VALUES:
        first = np.append(first, other.first_values)[:_FIRST_VALUES]
    return Moments(missing, size, low, high, one.mean + gap * share, squares, first)
