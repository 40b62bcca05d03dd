"""Fit an equation's terms again by plain maximum likelihood, to say how sure each effect is.

A model may shrink its coefficients, and learn them from a part of the cases. An interval around
such a value would miss the truth far more often than it claims to. So intervals come from a fit
with no penalty to all the training cases, which is also what statistics packages report.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from dmxlite.algorithms.equations import NUMBER, Equation
from dmxlite.algorithms.linear.blas import one_blas_thread
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.comparisons import independent_lots

_Result = TypeVar("_Result")
_CELLS_PER_CHUNK = 2**20
_MOST_PASSES = 100
_TOLERANCE = 1e-11  # In nats.
# Eigenvalues, of matrices that are scaled to have the greatest near 1.
_COLLINEAR, _SEPARATED, _ROUNDING = 1e-11, 1e-8, 1e-12
# A coefficient is unknown if more than this share of it lies where the cases say nothing.
_COLLINEAR_SHARE, _SEPARATED_SHARE = 1e-6, 1e-4
# The residuals of a state that fewer lots have add up to nearly 0, and so hide its error.
_FEWEST_LOTS = 5


class Refit(NamedTuple):
    """Estimates and standard errors, laid out as an equation's coefficients. NaN is unknown."""

    estimates: Floats
    errors: Floats
    reasons: NDArray[np.object_]  # Why an error is unknown; None where it is known.
    freedom: float  # Of Student's t. Infinite for the normal distribution.


class _Chunk(NamedTuple):
    """Some cases that have the target."""

    terms: Floats  # [term, case]
    answers: Floats  # [outcome but the first, case]: a number, or 1 for the case's own state.
    weights: Floats


def refit(equation: Equation, cases: Cases, is_robust: bool, monitor: Monitor) -> Refit:
    """Estimate the equation's coefficients and their errors from these cases.

    The errors are sandwich estimates if `is_robust`, or if the cases are weighed, grouped or
    ordered. They are otherwise the classical ones.
    """
    with one_blas_thread():
        known = np.concatenate([*cases.map(_has_answer(equation), monitor, "counting")])
        fit = _Fit(equation, cases[np.flatnonzero(known)], monitor)
        return fit.run(is_robust or cases.weights is not None or not fit.cases.split().is_random)


def _has_answer(equation: Equation) -> Callable[[Block], Mask]:
    return lambda block: np.isin(block.states_of(equation.target), equation.outcomes or 1)


@dataclass(frozen=True, eq=False)
class _Fit:
    """Newton's method, in a basis of the terms that makes them uncorrelated and of equal size.

    A position in that basis is [outcome, direction].
    """

    equation: Equation
    cases: Cases
    monitor: Monitor

    def run(self, is_robust: bool) -> Refit:
        equation, case_count = self.equation, len(self.cases)
        basis, is_collinear = self._basis
        position, loss, curvature = self._minimum()
        sizes, directions = np.linalg.eigh(curvature)
        is_flat = sizes < _SEPARATED * self._gram[0, 0]
        inverse = directions[:, ~is_flat] / sizes[~is_flat] @ directions[:, ~is_flat].T
        # Turns a flattened position into coefficients, as [outcome and term, place in position].
        to_units = np.asarray(np.kron(np.eye(len(position)), self._uncentring @ basis), np.float64)
        flat_shares = _shares(to_units, directions[:, is_flat])

        def laid_out(values: Floats) -> Floats:
            return values.reshape(len(position), -1).T

        spare = case_count - int(np.count_nonzero(~is_flat))
        dispersion = 1.0 if equation.outcomes else 2 * loss / max(spare, 1)
        covariance, freedom = inverse * dispersion, np.inf if equation.outcomes else spare
        reasons = np.full(equation.coefficients.shape, None, dtype=np.object_)
        if is_robust:
            spread, lot_count, is_rare = self._spread(position)
            allowance = lot_count / max(lot_count - 1, 1) * (case_count - 1) / max(spare, 1)
            covariance, freedom = inverse @ spread @ inverse * allowance, min(spare, lot_count - 1)
            reasons[is_rare] = "rare"
        if freedom < 1:
            reasons[:] = "rare"
        errors = laid_out(np.sqrt(((to_units @ covariance) * to_units).sum(axis=1).clip(0)))
        estimates = laid_out(to_units @ position.ravel())
        if not equation.outcomes:
            estimates[0] += self._target_mean
        is_separated = laid_out(flat_shares) > _SEPARATED_SHARE
        reasons[is_separated], reasons[is_collinear] = "separated", "collinear"
        estimates[is_separated | is_collinear[:, None]] = errors[reasons.astype(bool)] = np.nan
        return Refit(estimates, errors, reasons, float(freedom))

    @cached_property
    def _gram(self) -> Floats:
        products = self._map(lambda chunk: chunk.terms * chunk.weights @ chunk.terms.T)
        return np.asarray(sum(products))

    @cached_property
    def _uncentring(self) -> Floats:
        """Turns coefficients of the centred terms into those of the terms as they are."""
        matrix = np.eye(len(self.equation.coefficients))
        matrix[0, 1:] = -self.equation.means
        return matrix

    @property
    def _target_mean(self) -> float:
        return float(self.cases.attributes.marginals.means[self.equation.target])

    @cached_property
    def _basis(self) -> tuple[Floats, Mask]:
        """The basis as [term, direction], and the terms whose effects cannot be told apart."""
        gram = self._gram / self._gram[0, 0]
        scales = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        sizes, directions = np.linalg.eigh(gram * scales * scales[:, None])
        is_null = sizes < _COLLINEAR
        shares = _shares(self._uncentring * scales, directions[:, is_null])
        basis = scales[:, None] * directions[:, ~is_null] / np.sqrt(sizes[~is_null])
        return basis, shares > _COLLINEAR_SHARE

    def _minimum(self) -> tuple[Floats, float, Floats]:
        """Return the position of least loss, that loss, and its curvature.

        Where terms separate the outcomes there is no least, and the curvature fades to nothing.
        """
        shape = self.equation.coefficients.shape[1], self._basis[0].shape[1]
        position, step = np.zeros((2, *shape))
        least, best = np.inf, (position, np.inf, np.zeros((position.size,) * 2))
        for _ in range(_MOST_PASSES):
            parts = self._map(partial(self._derivatives, position=position + step))
            loss, gradient, curvature = next(parts)
            for more in parts:
                loss, gradient, curvature = loss + more[0], gradient + more[1], curvature + more[2]
            if not loss <= least * (1 + _ROUNDING) + _TOLERANCE:
                step = step / 2
                continue
            is_solved = not self.equation.outcomes and np.isfinite(least)  # One step does it.
            position, least = position + step, loss
            best = position, loss, curvature
            sizes, directions = np.linalg.eigh(curvature)
            is_curved = sizes > _ROUNDING * self._gram[0, 0]
            pulls = gradient @ directions[:, is_curved]
            step = -(directions[:, is_curved] @ (pulls / sizes[is_curved])).reshape(shape)
            if is_solved or (self.equation.outcomes and -gradient @ step.ravel() < _TOLERANCE):
                return best
        return best[0], best[1], np.zeros_like(best[2])

    def _derivatives(self, chunk: _Chunk, position: Floats) -> tuple[float, Floats, Floats]:
        """Return the chunk's loss, with its gradient and curvature by the flattened position."""
        values = self._basis[0].T @ chunk.terms
        losses, expected = self._expected(position @ values, chunk.answers)
        gradient = (expected - chunk.answers) * chunk.weights @ values.T
        if not self.equation.outcomes:
            curvature = values * chunk.weights @ values.T
        else:
            pulled = (expected[:, None] * values * np.sqrt(chunk.weights)).reshape(
                position.size, -1
            )
            curvature, size = -pulled @ pulled.T, len(values)
            for start, chances in zip(range(0, position.size, size), expected, strict=True):
                own = slice(start, start + size)
                curvature[own, own] = values * (chances * (1 - chances) * chunk.weights) @ values.T
        return float(losses @ chunk.weights), gradient.ravel(), curvature

    def _expected(self, scores: Floats, answers: Floats) -> tuple[Floats, Floats]:
        """Return each case's loss, and the answers that its scores lead one to expect."""
        if not self.equation.outcomes:
            return (scores - answers)[0] ** 2 / 2, scores
        logs = log_softmax(np.vstack([np.zeros(scores.shape[1]), scores]), axis=0)
        of_actual = (logs[1:] * answers).sum(axis=0) + logs[0] * (1 - answers.sum(axis=0))
        return -of_actual, np.exp(logs[1:])

    def _spread(self, position: Floats) -> tuple[Floats, int, Mask]:
        """Sum the products of each independent lot's gradient.

        Also return the number of lots, and mark the states that too few of them have or lack.
        """
        lots = independent_lots(self.cases.split())
        order = np.argsort(lots, kind="stable")
        spread = np.zeros((position.size,) * 2)
        lots_with = np.zeros(2 * len(self.equation.coefficients))

        def by_case(chunk: _Chunk) -> Floats:
            values = self._basis[0].T @ chunk.terms
            expected = self._expected(position @ values, chunk.answers)[1]
            pulls = ((expected - chunk.answers) * chunk.weights)[:, None] * values
            return np.vstack([pulls.reshape(position.size, -1), chunk.terms, 1 - chunk.terms])

        by_lot = replace(self, cases=self.cases[order])
        for sums in _sums_by_lot(by_lot._map(by_case), lots[order]):
            spread += sums[: position.size] @ sums[: position.size].T
            lots_with += np.count_nonzero(sums[position.size :], axis=1)
        is_state = np.r_[False, self.equation.states != NUMBER]
        is_rare = is_state & (lots_with.reshape(2, -1).min(axis=0) < _FEWEST_LOTS)
        return spread, len(np.unique(lots)), is_rare

    def _map(self, work: Callable[[_Chunk], _Result]) -> Iterator[_Result]:
        equation = self.equation

        def of_block(block: Block) -> _Result:
            if equation.outcomes:
                answers = np.equal.outer(equation.outcomes[1:], block.states_of(equation.target))
            else:
                answers = block.numbers_of(equation.target)[None] - self._target_mean
            weights = np.ones(len(block)) if block.weights is None else block.weights
            return work(_Chunk(equation.centred_terms(block), answers.astype(float), weights))

        most_cases = _CELLS_PER_CHUNK // equation.coefficients.size
        return self.cases.map(of_block, self.monitor, "estimating errors", most_cases)


def _shares(rows: Floats, directions: Floats) -> Floats:
    """Return the share of each row's length that lies along some orthonormal directions."""
    lengths = np.linalg.norm(rows, axis=1)
    return np.asarray(np.linalg.norm(rows @ directions, axis=1) / np.where(lengths, lengths, 1))


def _sums_by_lot(chunks: Iterator[Floats], lots: Indices) -> Iterator[Floats]:
    """Add up the columns of each lot, whose cases come together but may span chunks."""
    done, carried = 0, None
    for values in chunks:
        own = lots[done : done + values.shape[1]]
        sums = np.add.reduceat(values, np.flatnonzero(np.diff(own, prepend=-1)), axis=1)
        if carried is not None:
            sums[:, 0] += carried
        done += len(own)
        goes_on = done < len(lots) and lots[done] == own[-1]
        carried = sums[:, -1] if goes_on else None
        yield sums[:, :-1] if goes_on else sums
