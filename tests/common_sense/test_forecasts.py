"""Common sense that every way of forecasting must show, on synthetic series and on real ones."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.series import WAYS_OF_FORECASTING, all_forecasts, train
from tests.synthetic_series import KINDS, SEASON, generate

_COUNT, _LENGTH, _SHORT, _STEPS, _FAR = 24, 48, 14, 12, 500
_SEASONAL = ("seasonal", "yearly peak")
_SYNTHETIC = [*KINDS, *(f"short {kind}" for kind in ("level", "trending", "wandering", "slow"))]
# The main period of each, and which of its series are taken. Long series are slow to fit.
_REAL = {
    "m3_quarterly": (4, slice(None)),
    "hospital": (12, slice(None)),
    "walmart_stores": (52, slice(None)),
    "chicago_stations": (7, slice(None, None, 7)),
    "m4_hourly": (24, slice(None, None, 3)),
    "carparts": (1, slice(None)),
    "orange_juice": (1, slice(None)),
}
_MOST_REAL_SLICES = 700


@dataclass(frozen=True, eq=False)
class Problem:
    histories: list[np.ndarray]
    held_out: np.ndarray  # [series, step]
    period: int

    @property
    def steps(self):
        return self.held_out.shape[1]

    @property
    def seasonal_naive(self):
        return np.array([np.resize(past[-self.period :], self.steps) for past in self.histories])

    def errors(self, means):
        """Each series' root mean squared error, over its usual change in one period."""
        changes = [past[self.period :] - past[: -self.period] for past in self.histories]
        units = np.array([np.sqrt(np.mean(change**2)) or 1 for change in changes])
        return np.sqrt(np.mean((means - self.held_out) ** 2, axis=1)) / units


@cache
def synthetic(name):
    kind = name.removeprefix("short ")
    length = _LENGTH if kind == name else _SHORT
    values = generate(kind, _COUNT, length + _STEPS)
    return Problem(list(values[:, :length]), values[:, length:], SEASON if kind in _SEASONAL else 1)


@cache
def real(folder, name):
    period, taken = _REAL[name]
    rows = pd.read_csv(folder / "series" / f"{name}.csv.gz")
    past, future = (
        [values.to_numpy(float) for _, values in part.groupby("series")["value"]][taken]
        for part in (rows[rows["split"] != "test"], rows[rows["split"] == "test"])
    )
    return Problem([values[-_MOST_REAL_SLICES:] for values in past], np.array(future), period)


@pytest.fixture(params=[*_SYNTHETIC, *_REAL])
def problem(request):
    if request.param in _REAL:
        return real(request.getfixturevalue("real_data"), request.param)
    return synthetic(request.param)


@pytest.fixture(params=WAYS_OF_FORECASTING, ids=lambda way: "-".join(dict(way).values()))
def way(request):
    return request.param


def trained(way, histories):
    return train({f"{key:04}": values for key, values in enumerate(histories)}, **dict(way))


@cache
def plain_model(way, problem):
    return trained(way, problem.histories)


def plain_forecasts(way, problem):
    return all_forecasts(plain_model(way, problem), problem.steps)


def assert_no_worse(errors, others, slack):
    """But for `slack`, a share of the other errors, and three standard errors of the difference."""
    excess = errors - others
    chance = 3 * excess.std(ddof=1) / np.sqrt(len(excess))
    assert excess.mean() <= slack * others.mean() + chance


def assert_nearly_as_good(means, way, problem):
    errors, before = problem.errors(means), problem.errors(plain_forecasts(way, problem)[0])
    assert_no_worse(errors, before, 0.05)
    assert errors.mean() < 1.5 * before.mean()  # One absurd forecast would pass for chance.


def test_forecasts_are_no_worse_than_the_seasonal_naive_ones(way, problem):
    errors = problem.errors(plain_forecasts(way, problem)[0])
    naive = problem.errors(problem.seasonal_naive)
    assert_no_worse(errors, naive, 0.05)
    assert errors.mean() < 1.5 * naive.mean()


def test_a_few_sentinels_change_little(way, problem):
    random, histories = np.random.default_rng(0), [past.copy() for past in problem.histories]
    for past in histories:
        count = min(len(past) // 14, 3)
        # Among nothing but zeros, a large number is just a sale.
        if np.count_nonzero(past) > 2 * count:
            places = random.choice(np.arange(2, len(past) - 3), count, replace=False)
            past[places] = random.choice([999999, -9999], count) * max(past.max() // 500, 1)
    assert_nearly_as_good(all_forecasts(trained(way, histories), problem.steps)[0], way, problem)


def test_constant_and_noise_series_beside_them_change_little(way, problem):
    length = max(map(len, problem.histories))
    others = [np.full(length, 7.0), *np.random.default_rng(0).normal(size=(5, length))]
    means, _ = all_forecasts(trained(way, [*problem.histories, *others]), problem.steps)
    assert_nearly_as_good(means[: -len(others)], way, problem)


def test_a_change_of_units_changes_only_the_units(way, problem):
    db = trained(way, [past / 3700 for past in problem.histories])
    means, deviations = 3700 * all_forecasts(db, problem.steps)
    before, spread = plain_forecasts(way, problem)
    assert_nearly_as_good(means, way, problem)
    is_same = np.abs(means - before) + np.abs(deviations - spread) <= 0.02 * spread + 1e-9
    assert is_same.mean() > 0.9  # Rounding may tip a close choice between two formulas.


def test_one_last_spike_is_not_the_new_level(way, problem):
    sizes = np.array([max(past.max(), 1) for past in problem.histories])
    histories = [np.append(past[:-1], 40 * max(past.max(), 1)) for past in problem.histories]
    means, _ = all_forecasts(trained(way, histories), problem.steps)
    assert (means.max(axis=1) < 4 * sizes).all()


def is_rising(values):
    return np.ptp(values) > 0 and np.corrcoef(values, range(len(values)))[0, 1] > 0.7


def test_forecasts_stay_of_the_order_of_the_history(way, problem):
    means, _ = all_forecasts(plain_model(way, problem), _FAR)
    assert not np.isnan(means[:, : problem.steps]).any()
    for past, future in zip(problem.histories, means, strict=True):
        assert np.nanmin(future) >= 0
        assert future[: problem.steps].max() <= 3 * past.max()
        if not any(is_rising(past[-count:]) for count in (len(past), len(past) // 2, 8)):
            assert np.nanmax(future) <= 3 * past.max()
        else:  # A rise may go on, but not ever faster.
            assert np.nanmax(future) <= past.max() * (3 + 10 * _FAR / len(past))


def test_deviations_cover_held_out_values(way, problem):
    means, deviations = plain_forecasts(way, problem)
    errors = np.abs(means - problem.held_out)
    # The steps of a series miss together, so a few dozen series measure this only to about 0.05.
    assert np.mean(errors <= 1.96 * deviations) >= 0.8
    # Nor are they wide beyond any use.
    assert np.median(deviations.mean(axis=1) / (errors.mean(axis=1) + 1e-9)) < 10


def test_deviations_cover_about_95_percent_over_all_kinds(way):
    shares = []
    for problem in map(synthetic, _SYNTHETIC):
        means, deviations = plain_forecasts(way, problem)
        shares.append(np.mean(np.abs(means - problem.held_out) <= 1.96 * deviations))
    assert 0.92 < np.mean(shares) < 0.98
