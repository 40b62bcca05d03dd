"""The kernels of a seasonal ARMA model, which find its exact likelihood, fit it and forecast.

A model is `orders[f] = (p, q)` for each of `periods`, and a vector of parameters: for each period
its AR and then its MA partial autocorrelations, and last the mean if there is one. The partials lie
between -1 and 1 exactly when the model is stationary and invertible.
"""

import math

import numpy as np

from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.kernels import kernel, lean_kernel

AR, MA = 0, 1
MEMORY = 3  # The numbers that a filter keeps, at most, for each term of its three polynomials.
_BOUND = 0.999
_NUDGE = 1e-6
_MOST_ITERATIONS = 50


@lean_kernel
def _step_up(weights: Floats, order: int, partial: float) -> None:
    """Levinson's recursion: `weights[1:order]` become those of the next order."""
    for low in range(1, order // 2 + 1):
        first, second = weights[low], weights[order - low]
        weights[low], weights[order - low] = first - partial * second, second - partial * first
    weights[order] = partial


@kernel
def polynomial(periods: Indices, orders: Indices, parameters: Floats, side: int) -> Floats:
    """Multiply out one side's factors. Terms go by rising power of the lag, starting with 1."""
    size = 1
    for factor in range(len(periods)):
        size += periods[factor] * orders[factor, side]
    room = np.zeros(size + len(parameters) + 1)
    product, weights = room[:size], room[size:]
    product[0] = 1.0
    degree = start = 0
    for factor in range(len(periods)):
        count, first = orders[factor, side], start + side * orders[factor, AR]
        for order in range(1, count + 1):
            _step_up(weights, order, parameters[first + order - 1])
        for power in range(degree, -1, -1):
            for order in range(1, count + 1):
                product[power + order * periods[factor]] -= weights[order] * product[power]
        degree += count * periods[factor]
        start += orders[factor, AR] + orders[factor, MA]
    return product


@kernel
def _ar_autocovariances(ar: Floats, count: int) -> Floats:
    """Return a pure AR model's autocovariances from lag 0, for shocks of variance 1."""
    order = len(ar) - 1
    room = np.zeros(count + order + 1)
    covariances, weights = room[:count], room[count:]
    for lag in range(1, order + 1):
        weights[lag] = -ar[lag]
    covariances[0] = 1.0
    # Undoing the recursion leaves each order's partial in its place.
    for lag in range(order, 0, -1):
        partial = weights[lag]
        if partial != 0:
            stretch = 1 / (1 - partial * partial)
            _step_up(weights, lag, -partial)
            for lower in range(1, lag):
                weights[lower] *= stretch
            weights[lag] = partial
            covariances[0] *= stretch
    for lag in range(1, count):
        if lag <= order:
            _step_up(weights, lag, weights[lag])
        total = 0.0
        for back in range(1, min(lag, order) + 1):
            total += weights[back] * covariances[lag - back]
        covariances[lag] = total
    return covariances


@kernel
def _autocovariances(ar: Floats, ma: Floats, count: int) -> Floats:
    """Return an ARMA model's autocovariances from lag 0, for shocks of variance 1."""
    of_ar, covariances = _ar_autocovariances(ar, count + len(ma)), np.zeros(count)
    for shift in range(len(ma)):
        overlap = 0.0
        for lag in range(len(ma) - shift):
            overlap += ma[lag] * ma[lag + shift]
        if overlap != 0:
            overlap *= 1.0 if shift else 0.5
            for lag in range(count):
                covariances[lag] += overlap * (of_ar[lag + shift] + of_ar[abs(lag - shift)])
    return covariances


@kernel
def _run_filter(
    values: Floats,
    differencing: Floats,
    mean: float,
    ar: Floats,
    ma: Floats,
    memory: Floats,
    errors: Floats,
) -> float:
    """Give the standardised one-step errors, and return the sum of their log variances.

    A NaN in `values` is replaced by its forecast. This is the Kalman filter in Chandrasekhar's
    form, which follows the change in the state's covariance, a vector, instead of the matrix.
    It goes on from where it left `memory`, which is all zeros at the start of a series.
    """
    size = max(len(ar) - 1, len(ma))
    state, change, gain = memory[2:], memory[size + 3 :], memory[2 * size + 4 :]
    if memory[0] == 0:
        covariances = _autocovariances(ar, ma, size + 1)
        for ahead in range(size):
            change[ahead] = gain[ahead] = covariances[ahead + 1]
        memory[0], memory[1] = covariances[0], -1 / covariances[0]
    variance, weight = memory[0], memory[1]
    log_total, product, precision = 0.0, 1.0, 1 / variance
    # A seasonal polynomial is mostly zeros.
    lags, lag_count = np.empty(len(ar), dtype=np.uint64), 0
    for lag in range(1, len(ar)):
        lags[lag_count] = lag
        lag_count += ar[lag] != 0
    for time in range(len(differencing) - 1, len(values)):
        forecast = mean + state[0]
        for lag in range(1, len(differencing)):
            if differencing[lag] != 0:
                forecast -= differencing[lag] * values[time - lag]
        if math.isnan(values[time]):
            values[time] = forecast
        error = values[time] - forecast
        errors[time] = error * math.sqrt(precision)
        product *= variance
        if product > 1e100:
            log_total, product = log_total + math.log(product), 1.0

        next_state = next_change = 0.0
        for term in range(lag_count):
            back = np.uint64(size) - lags[term]
            next_state -= ar[lags[term]] * state[back]
            next_change -= ar[lags[term]] * change[back]
        state[size], change[size] = next_state, next_change
        lead = change[0]
        surprise, drift, growth = error * precision, lead * precision, weight * lead
        for ahead in range(size):
            moved, old_gain = change[ahead + 1], gain[ahead]
            state[ahead] = state[ahead + 1] + old_gain * surprise
            # Subnormal numbers are slow, and these die away.
            change[ahead] = moved - old_gain * drift + 1e-100 - 1e-100
            gain[ahead] = old_gain + moved * growth
        precision = 1 / (variance + growth * lead)
        weight *= variance * precision
        variance += growth * lead
    memory[0], memory[1] = variance, weight
    return log_total + math.log(product)


@kernel
def run_each(
    past: Floats,
    starts: Indices,
    stops: Indices,
    means: Floats,
    offsets: Indices,
    terms: Floats,
    memories: Floats,
    futures: Floats,
) -> None:
    """Run each model's filter on through a range of `past`, and then through its row of `futures`.

    The NaNs there are forecast. Models are laid out as `PackedArimas`.
    """
    for model in range(len(futures)):
        bounds, future = offsets[3 * model :], futures[model]
        differencing, ar, ma = (
            terms[bounds[0] : bounds[1]],
            terms[bounds[1] : bounds[2]],
            terms[bounds[2] : bounds[3]],
        )
        history = past[starts[model] - len(differencing) + 1 : stops[model]]
        values, memory = np.empty(len(history) + len(future)), memories[MEMORY * bounds[0] :]
        for time in range(len(values)):
            values[time] = history[time] if time < len(history) else future[time - len(history)]
        _run_filter(values, differencing, means[model], ar, ma, memory, np.empty(len(values)))
        for step in range(len(future)):
            future[step] = values[len(history) + step]


@kernel
def _residuals(
    values: Floats,
    periods: Indices,
    orders: Indices,
    parameters: Floats,
    partials: int,
    out: Floats,
) -> tuple[float, float]:
    """Fill `out` with errors that are scaled so that least squares is maximum likelihood.

    Return the sum of their squares, and the scale.
    """
    # Without `int`, Numba would compile `polynomial` again for each constant.
    ar = polynomial(periods, orders, parameters, int(AR))
    ma = polynomial(periods, orders, parameters, int(MA))
    mean = parameters[partials] if len(parameters) > partials else 0.0
    memory = np.zeros(MEMORY * (1 + len(ar) + len(ma)))
    scale = math.exp(_run_filter(values, ar[:1], mean, ar, ma, memory, out) / (2 * len(values)))
    squares = 0.0
    for time in range(len(values)):
        out[time] *= scale
        squares += out[time] * out[time]
    return squares, scale


@kernel
def _damped_step(
    normal: Floats, damping: float, parameters: Floats, partials: int, trial: Floats
) -> None:
    """Solve the normal equations, whose last column is the right side, within the bounds."""
    count = len(parameters)
    system = np.zeros((count, count + 1))
    for row in range(count):
        for column in range(count + 1):
            system[row, column] = normal[row, column]
        is_held = (
            row < partials
            and abs(parameters[row]) >= _BOUND
            and parameters[row] * normal[row, count] > 0
        )
        system[row, row] += 1e30 if is_held else damping * normal[row, row] + 1e-30
    for pivot in range(count):
        for row in range(count):
            if row != pivot:
                ratio = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, count + 1):
                    system[row, column] -= ratio * system[pivot, column]
    for row in range(count):
        moved = parameters[row] + system[row, count] / system[row, row]
        trial[row] = min(max(moved, -_BOUND), _BOUND) if row < partials else moved


@kernel
def _maximise(
    values: Floats,
    periods: Indices,
    orders: Indices,
    parameters: Floats,
    partials: int,
    tolerance: float,
    hope: float,
    to_beat: float,
) -> tuple[float, float]:
    """Improve `parameters` by Levenberg-Marquardt. Return the deviance and the shocks' variance.

    It gives up once `hope` more steps like its last would leave the deviance above `to_beat`.
    """
    count, length = len(parameters), len(values)
    slopes, normal = np.zeros((count + 1, length)), np.zeros((count, count + 1))
    trial, damping, gained, deviance = np.zeros(count), 1e-3, math.inf, math.inf
    residuals = slopes[count]
    squares, scale = _residuals(values, periods, orders, parameters, partials, residuals)
    for steps_left in range(_MOST_ITERATIONS if count else 0, -1, -1):
        deviance = length * (math.log(2 * math.pi * (squares / length + 1e-24)) + 1)
        if not (steps_left and gained > tolerance and deviance - hope * gained <= to_beat):
            break
        for row in range(count):
            start = parameters[row]
            parameters[row] += _NUDGE
            _residuals(values, periods, orders, parameters, partials, slopes[row])
            parameters[row] = start
            for time in range(length):
                slopes[row, time] = (residuals[time] - slopes[row, time]) / _NUDGE
        for row in range(count):
            for column in range(row, count + 1):
                total = 0.0
                for time in range(length):
                    total += slopes[row, time] * slopes[column, time]
                normal[row, column] = total
                if column < count:
                    normal[column, row] = total
        before = squares
        while damping < 1e4 and squares == before:
            _damped_step(normal, damping, parameters, partials, trial)
            tried, tried_scale = _residuals(values, periods, orders, trial, partials, residuals)
            if tried < squares:
                squares, scale, damping = tried, tried_scale, damping / 5
                for row in range(count):
                    parameters[row] = trial[row]
            else:
                damping = max(damping * 10, 0.01)
        gained = length * (before - squares) / squares
    return deviance, squares / length / scale**2


@kernel
def fit_best(
    values: Floats,
    periods: Indices,
    candidates: Indices,
    slots: Floats,
    tolerance: float,
    hope: float,
    cost: float,
    best_score: float,
) -> tuple[int, float, float, float]:
    """Fit the candidates. Return the best one's row, score, deviance and variance of the shocks.

    A candidate is p and q for each period, then 1 for a mean. `slots[k]` holds the parameters for
    the k-th of those counts: first the starting values, and then the best candidate's. A score adds
    about `cost` to the deviance for each parameter. The row is -1 if none beats `best_score`.
    """
    length, start = len(values), slots.copy()
    best, best_deviance, best_variance = -1, math.inf, math.inf
    orders = np.zeros((len(periods), 2), dtype=np.int64)
    for row in range(len(candidates)):
        counts, partials = candidates[row], 0
        for slot in range(len(counts) - 1):
            orders[slot // 2, slot % 2] = counts[slot]
            partials += counts[slot]
        parameters, position = np.zeros(partials + counts[-1]), 0
        for slot in range(len(counts)):
            for place in range(counts[slot]):
                parameters[position], position = start[slot, place], position + 1
        penalty = cost * length * (position + 1) / max(length - position - 2, 0.5)
        deviance, variance = _maximise(
            values, periods, orders, parameters, partials, tolerance, hope, best_score - penalty
        )
        score = deviance + penalty if deviance < math.inf else math.inf
        if score < best_score or (row == 0 and best_score == math.inf):
            best, best_score, best_deviance, best_variance = row, score, deviance, variance
            position = 0
            for slot in range(len(counts)):
                for place in range(slots.shape[1]):
                    slots[slot, place] = 0.0 if slot < len(counts) - 1 else start[slot, place]
                for place in range(counts[slot]):
                    slots[slot, place], position = parameters[position], position + 1
    return best, best_score, best_deviance, best_variance
