"""Training linear regression: sum the products of all terms, and solve each formula from those."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dmxlite.algorithms.deviations import fit_error_slopes
from dmxlite.algorithms.formulas import fit_formula, gram_matrix
from dmxlite.algorithms.linear.blas import one_blas_thread
from dmxlite.algorithms.linear.declaration import LinearParameters
from dmxlite.algorithms.linear.model import LinearModel
from dmxlite.algorithms.linear.regression import (
    FormulaEvaluator,
    Regression,
    term_means,
    term_values,
    terms_of,
)
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import weighed, weights_at
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import bracket
from dmxlite.limits import MOST_LINEAR_TERMS
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor

_CELLS_PER_CHUNK = 2**19
_FEWEST_CHUNK_CASES = 2**11


def train(cases: Cases, parameters: LinearParameters, monitor: Monitor) -> LinearModel:
    """Fit a formula for each selected target that any case has."""
    attributes = cases.attributes
    forced = parameters.forced(attributes)
    selected = select_attributes(cases, _bounded(parameters, attributes, monitor), monitor, forced)
    penalty = parameters.penalty(len(attributes))
    regressions = []
    passes = [
        (targets, terms_of(attributes, np.union1d(selected.inputs, targets)))
        for targets in _passes(attributes, selected.targets)
    ]
    most_terms = max((len(terms) for _, terms in passes), default=1)
    blocks = cases.spread(monitor, max(_FEWEST_CHUNK_CASES, _CELLS_PER_CHUNK // most_terms))
    for targets, terms in passes:
        sums = _Pass(attributes, blocks, terms, targets[0], monitor)
        centres = sums.means()
        gram = sums.products(centres)
        for target in targets:
            monitor.check()
            inputs = selected.inputs[attributes.inputs_for(target)[selected.inputs]]
            candidates = terms_of(attributes, inputs)
            used = terms.searchsorted(np.append(candidates, target))
            rows = np.append(0, used + 1)
            formula = fit_formula(
                gram[np.ix_(rows, rows)],
                centres[used],
                candidates,
                np.isin(candidates, forced),
                penalty,
            )
            if not len(formula.regressors):
                monitor.notice(
                    f"{bracket(attributes[target].name)} is predicted by its mean: no input tells "
                    "enough about it; lower COMPLEXITY_PENALTY, or set FORCE_REGRESSOR",
                    loss=None,
                )
            regressions.append(Regression(target, attributes.counts_of(target), formula))
    regressions.sort(key=lambda regression: regression.target)
    return LinearModel(attributes, _with_error_slopes(regressions, cases, monitor))


def _with_error_slopes(
    regressions: Sequence[Regression], cases: Cases, monitor: Monitor
) -> tuple[Regression, ...]:
    """Give each formula the way in which its errors grow."""
    evaluators = [FormulaEvaluator(cases.attributes, regression) for regression in regressions]
    targets = [regression.target for regression in regressions]
    error_slopes = fit_error_slopes(
        cases, targets, lambda block: [own.estimates(block) for own in evaluators], monitor
    )
    return tuple(
        replace(regression, error_slope=error_slope)
        for regression, error_slope in zip(regressions, error_slopes, strict=True)
    )


def _bounded(
    parameters: LinearParameters, attributes: Attributes, monitor: Monitor
) -> LinearParameters:
    """Return the parameters, allowing no more inputs than the limit on terms leaves space for."""
    has_nested_values = attributes.is_continuous[attributes.dense_count :].any()
    most = MOST_LINEAR_TERMS // 2 if has_nested_values else MOST_LINEAR_TERMS
    input_count = np.count_nonzero(attributes.is_input)
    if min(input_count, parameters.maximum_input_attributes or input_count) <= most:
        return parameters
    monitor.notice(
        f"MAXIMUM_INPUT_ATTRIBUTES lowered to {most:,}, the most that a formula weighs", loss=None
    )
    return replace(parameters, maximum_input_attributes=most)


def _passes(attributes: Attributes, targets: Indices) -> Iterator[list[int]]:
    """Group the targets into passes. Those that every case has can share one.

    A target that no case has gets no formula.
    """
    lacking = attributes.missing_counts[targets]
    complete = targets[lacking == 0].tolist()
    for start in range(0, len(complete), MOST_LINEAR_TERMS):
        yield complete[start : start + MOST_LINEAR_TERMS]
    for target in targets[(lacking > 0) & (lacking < attributes.marginals.case_count)].tolist():
        yield [target]


@dataclass(frozen=True, eq=False)
class _Pass:
    """Sums over the cases that have a value for `target`."""

    attributes: Attributes
    blocks: Chunks[Block]
    terms: Indices
    target: int
    monitor: Monitor

    def means(self) -> Floats:
        """Return each term's mean. The encoder has them already, unless cases are left out."""
        if not self._leaves_cases_out:
            return term_means(self.attributes)[self.terms]

        def totals(values: Floats, weights: Floats | None) -> Floats:
            counts = weighed(~np.isnan(values), weights).sum(axis=1)
            return np.array([np.nansum(weighed(values, weights), axis=1), counts])

        sums, counts = self._add_up(totals, "averaging")
        return np.asarray(sums / np.where(counts, counts, 1))

    def products(self, centres: Floats) -> Floats:
        """Return the Gram matrix of the terms about these centres."""
        attributes = self.attributes
        of_values = self.terms[self.terms < len(attributes)]
        has_gaps = attributes.missing_counts[of_values].any()
        gram = partial(gram_matrix, centres=centres, has_gaps=bool(has_gaps))
        with one_blas_thread():
            return self._add_up(gram, "summing products")

    @property
    def _leaves_cases_out(self) -> bool:
        return bool(self.attributes.counts_of(self.target)[0])

    def _add_up(self, work: Callable[..., Floats], stage: str) -> Floats:
        terms, target, leaves_cases_out = self.terms, self.target, self._leaves_cases_out

        def of_block(block: Block) -> Floats:
            values, weights = term_values(block, terms), block.weights
            if leaves_cases_out:
                known = ~np.isnan(block.numbers_of(target))
                values, weights = values.compress(known, axis=1), weights_at(weights, known)
            return work(values, weights=weights)

        return np.asarray(sum(self.blocks.map(of_block, self.monitor, stage)))
