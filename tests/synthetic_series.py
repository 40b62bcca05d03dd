"""Synthetic series of the kinds that businesses have."""

import zlib

import numpy as np

SEASON = 12


def _wave(time, random):
    return np.sin(time * 2 * np.pi / SEASON + random.uniform(0, 7))


def _noise(time, random):
    return random.normal(size=len(time))


def _sometimes(time, random, chance):
    return random.random(len(time)) < chance


# Each is a function of the times and a random generator. None is negative in its first 48 slices.
KINDS = {
    "level": lambda t, r: 100 + 5 * _noise(t, r),
    "seasonal": lambda t, r: 200 + t + 40 * _wave(t, r) + 4 * _noise(t, r),
    "yearly peak": lambda t, r: (
        (50 + t / 2) * (1 + 5 * (t % SEASON == 11)) * (1 + _noise(t, r) / 25)
    ),
    "trending": lambda t, r: 50 + 3 * t + 4 * _noise(t, r),
    "growing": lambda t, r: 20 * r.uniform(1.02, 1.07) ** t * (1 + _noise(t, r) / 50),
    "falling": lambda t, r: np.maximum(r.uniform(200, 240) - 4 * t + 2 * _noise(t, r), 0),
    "wandering": lambda t, r: 500 + 10 * _noise(t, r).cumsum(),
    "shifted": lambda t, r: 100 + 100 * (t >= r.integers(20, 44)) + 5 * _noise(t, r),
    "lumpy": lambda t, r: (
        np.ceil(r.lognormal(2, 1, len(t))) * _sometimes(t, r, r.uniform(0.1, 0.4))
    ),
    "slow": lambda t, r: r.poisson(r.uniform(0.1, 1.5), len(t)).astype(float),
    "spiky": lambda t, r: (
        30 + 3 * _noise(t, r) + r.exponential(150, len(t)) * _sometimes(t, r, 0.05)
    ),
    "near constant": lambda t, r: 20.0 + _sometimes(t, r, 0.08),
}


def generate(kind, count, length):
    """Return series of one kind, as [series, slice]."""
    random = np.random.default_rng(zlib.crc32(kind.encode()))
    return np.array([KINDS[kind](np.arange(length), random) for _ in range(count)])
