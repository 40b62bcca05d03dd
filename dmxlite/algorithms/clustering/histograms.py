"""The mixture's factor for ordinary attributes, and the profiles that describe each cluster.

In a cluster, each attribute has its own shares of states and, if it is continuous, its own normal
curve. Numbers are held as z-scores over the training cases.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.clustering import kernels
from dmxlite.algorithms.clustering.kernels import FARTHEST, AttributeRows, ScoreTables, Tallies
from dmxlite.cases.attributes import Attributes, Existence, Field, Numbers
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices, Mask, as_indices, owners_of, select_lists

# As a share of the attribute's overall variance. Without it, tied values have infinite likelihood.
VARIANCE_FLOOR = 1e-4
_LEAST_NUMBER_PRIOR = 0.01
# Too light to move any estimate, but it gives an empty cluster the overall one.
_NO_PRIOR = 1e-100
# A difference or a deviation this small, as a share of its operands, is rounding error.
_ROUNDING = 1e-11


class Estimates(NamedTuple):
    """Each cluster's shares of states, and the means and variances of its z-scores.

    `shares` is [state, cluster]. The others are [continuous attribute, cluster].
    """

    shares: Floats
    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Histograms:
    """The `Factor` that models some attributes as independent of each other within a cluster."""

    attributes: Attributes
    chosen: Indices  # Attribute numbers, rising.
    normalized: bool = True  # Whether distances are between z-scores.
    is_clamped: bool = False  # Whether a number outside the training range reads as its nearer end.

    @cached_property
    def continuous(self) -> Indices:
        """The chosen attributes that are continuous."""
        return np.asarray(self.chosen[self.attributes.is_continuous[self.chosen]])

    @cached_property
    def deviations(self) -> Floats:
        """Each attribute's standard deviation over the training cases."""
        marginals = self.attributes.marginals
        deviations = np.sqrt(marginals.variances)
        nested = slice(self.attributes.dense_count, None)
        deviations[nested] *= deviations[nested] > _ROUNDING * np.abs(marginals.means[nested])
        return np.asarray(deviations)

    @cached_property
    def layout(self) -> AttributeRows:
        """Where each attribute's rows are in the tables, and how its numbers become z-scores."""
        state_rows, number_rows = np.full((2, len(self.attributes)), -1, dtype=np.int64)
        state_rows[self.chosen] = self.state_offsets[:-1]
        number_rows[self.continuous] = np.arange(len(self.continuous))
        scales = 1 / np.where(self.deviations > 0, self.deviations, np.inf)
        centres = self.attributes.marginals.means.copy()
        lows, highs = np.full((2, len(centres)), [[-FARTHEST], [FARTHEST]])
        if self.is_clamped:
            lows = np.nan_to_num((self.attributes.each(_lowest, np.float64) - centres) * scales)
            highs = np.nan_to_num((self.attributes.each(_highest, np.float64) - centres) * scales)
        return AttributeRows(state_rows, number_rows, centres, scales, lows, highs)

    @cached_property
    def state_offsets(self) -> Indices:
        """Where each chosen attribute's states start."""
        return select_lists(self.attributes.state_offsets, self.chosen)[0]

    @cached_property
    def marginal_counts(self) -> Floats:
        """The number of training cases in each state of the chosen attributes."""
        states = select_lists(self.attributes.state_offsets, self.chosen)[1]
        return np.asarray(self.attributes.marginals.counts[as_indices(states)])

    @cached_property
    def parts(self) -> tuple[Indices, Indices, Indices]:
        """The chosen attributes: discrete at case level, continuous at case level, and nested."""
        ends = len(self.attributes.discrete), self.attributes.dense_count
        discrete, continuous, nested = np.split(self.chosen, np.searchsorted(self.chosen, ends))
        return discrete, continuous, nested

    @cached_property
    def is_existence(self) -> Mask:
        """Per discrete case-level attribute: whether being missing or not is all that it tells."""
        fields = self.attributes.discrete
        return np.array([isinstance(field.coding, Existence) for field in fields], dtype=np.bool_)

    @property
    def size(self) -> int:
        return len(self.marginal_counts) + 2 * len(self.continuous)

    @property
    def parameter_count(self) -> int:
        free_shares = np.count_nonzero(self.marginal_counts) - len(self.chosen)
        return int(free_shares + 2 * np.count_nonzero(self._varies))

    def tally(self, block: Block, memberships: Floats, tallies: Floats) -> None:
        """Add a block's statistics to `tallies`.

        Missing is left for `counts` to work out, so that an absent nested row costs nothing.
        """
        (discrete, continuous, nested), layout = self.parts, self.layout
        split = self._split(tallies)
        if len(discrete):
            kernels.tally_codes(block.codes, discrete, layout.state_rows, memberships, split.states)
        if len(continuous):
            first = len(block.codes)
            kernels.tally_numbers(block.numbers, first, continuous, layout, memberships, split)
        if len(nested):
            entries = block.offsets, block.items, block.values
            kernels.tally_entries(*entries, layout, memberships, split)

    def counts(self, supports: Floats, tallies: Floats) -> Floats:
        """Return the cases in each state, [state, cluster].

        Missing has those that are left over.
        """
        counts, missing = self._split(tallies).states.copy(), self.state_offsets[:-1]
        counts[missing] = 0
        rest = supports - np.add.reduceat(counts, missing)
        counts[missing] = rest * (rest > _ROUNDING * supports)
        return counts

    def observed(self, supports: Floats, tallies: Floats) -> Estimates:
        """Estimate each cluster from its own cases alone, with no smoothing."""
        shares, means, variances = self._estimates(supports, tallies, _NO_PRIOR, _NO_PRIOR)
        return Estimates(shares, means, variances * (variances > _ROUNDING * (1 + means**2)))

    def smoothed(self, supports: Floats, tallies: Floats) -> Estimates:
        """Estimate each cluster as if it had one more case, spread as the training cases are."""
        shares, means, variances = self._estimates(supports, tallies, 1.0, self._number_priors)
        return Estimates(shares, means, np.maximum(variances, VARIANCE_FLOOR))

    def likelihood(self, supports: Floats, tallies: Floats) -> "HistogramScorer":
        shares, means, variances = self.smoothed(supports, tallies)
        # A state that no training case has is no evidence, and neither is a constant's value.
        states = np.log(shares + (self.marginal_shares == 0))
        slopes = self._varies * 0.5 / variances
        states[self.present_rows] += self._log_peaks - self._varies * 0.5 * np.log(variances)
        return HistogramScorer(self, ScoreTables(states, means, slopes))

    def nearness(self, supports: Floats, tallies: Floats) -> "HistogramScorer":
        shares, means, _ = self._estimates(supports, tallies, _NO_PRIOR, _NO_PRIOR)
        slopes = np.empty_like(means)
        slopes[:] = 1 if self.normalized else self.deviations[self.continuous, None] ** 2
        return HistogramScorer(self, ScoreTables(shares - 1, means, slopes))

    def marginal(self) -> "HistogramScorer":
        shares, owners = self.marginal_shares[:, 0], owners_of(self.state_offsets)
        logs = np.log(shares + (shares == 0))
        is_skipped = self.chosen < self.attributes.dense_count  # When missing from a query.
        is_skipped[: len(self.parts[0])] = ~self.is_existence[self.parts[0]]
        weights = shares.copy()
        weights[self.state_offsets[:-1][is_skipped]] = 0

        def expected(values: Floats) -> Floats:
            totals = np.bincount(owners, weights)
            means = np.bincount(owners, weights * values) / (totals + (totals == 0))
            return np.asarray(means[owners])

        means, densities = expected(logs), np.zeros(len(logs))
        densities[self.present_rows] = (self._log_peaks - 0.5 * self._varies)[:, 0]
        states = np.column_stack([logs, means, expected((logs - means) ** 2), densities])
        flat = np.zeros((len(self.continuous), states.shape[1]))
        return HistogramScorer(self, ScoreTables(states, flat, flat))

    def _estimates(
        self, supports: Floats, tallies: Floats, prior: float, number_prior: Floats | float
    ) -> Estimates:
        split = self._split(tallies)
        shares = (self.counts(supports, tallies) + prior * self.marginal_shares) / (
            supports + prior
        )
        sizes = split.states[self.present_rows] + number_prior
        means = split.totals / sizes
        return Estimates(shares, means, (split.squares + number_prior) / sizes - means**2)

    def _split(self, tallies: Floats) -> Tallies:
        totals = len(self.marginal_counts)
        squares = totals + len(self.continuous)
        return Tallies(tallies[:totals], tallies[totals:squares], tallies[squares:])

    @cached_property
    def marginal_shares(self) -> Floats:
        return self.marginal_counts[:, None] / self.attributes.marginals.case_count

    @cached_property
    def present_rows(self) -> Indices:
        """The row of each continuous attribute's Existing state."""
        return self.layout.state_rows[self.continuous] + 1

    @cached_property
    def _varies(self) -> Floats:
        return np.asarray(self.deviations[self.continuous, None] > 0, dtype=np.float64)

    @cached_property
    def _log_peaks(self) -> Floats:
        """The log density of the overall normal curve at its mean, in the column's own units."""
        widths = self.deviations[self.continuous, None] * math.sqrt(2 * math.pi)
        return np.asarray(-np.log(np.where(widths > 0, widths, 1)))

    @cached_property
    def _number_priors(self) -> Floats:
        """The fraction of an extra case that smooths each normal curve.

        A whole case would blur tight clusters, so it is spent only where values are scarce.
        """
        return np.maximum(self.marginal_shares[self.present_rows - 1], _LEAST_NUMBER_PRIOR)


@dataclass(frozen=True, eq=False)
class HistogramScorer:
    """The `FactorScorer` of `Histograms`, which looks each attribute up in its tables."""

    histograms: Histograms
    tables: ScoreTables

    def add(self, block: Block, evidence: Mask | None, scores: Floats) -> None:
        """Add each cluster's score for each case.

        In a query, a missing case-level value is skipped, but an absent nested row counts.
        """
        parts, layout, tables = self.histograms.parts, self.histograms.layout, self.tables
        training = evidence is None
        discrete, continuous, nested = (
            parts if evidence is None else (part[evidence[part]] for part in parts)
        )
        if len(discrete):
            rows, with_missing = layout.state_rows, self.histograms.is_existence | training
            kernels.score_codes(block.codes, discrete, rows, tables.states, with_missing, scores)
        if len(continuous):
            first = len(block.codes)
            kernels.score_numbers(
                block.numbers, first, continuous, layout, tables, training, scores
            )
        if len(nested):
            scores += tables.states[layout.state_rows[nested]].sum(axis=0)[:, None]
            counted = self.histograms.attributes.is_input if evidence is None else evidence
            entries = block.offsets, block.items, block.values
            kernels.score_entries(*entries, counted, layout, tables, scores)

    def of_rows(self, block: Block, groups: Indices) -> Floats:
        """Return what each of some rising groups of nested attributes adds to the scores.

        The result is [cluster, case, group].
        """
        layout, all_groups = self.histograms.layout, self.histograms.attributes.groups
        nested = self.histograms.parts[2]
        nested = nested[block.supplied[nested] & np.isin(all_groups[nested], groups)]
        absent = np.zeros((len(groups), self.tables.states.shape[1]))
        places = np.searchsorted(groups, all_groups[nested])
        np.add.at(absent, places, self.tables.states[layout.state_rows[nested]])
        scores = np.repeat(absent.T[:, None], len(block), axis=1)

        entries = np.flatnonzero(np.isin(block.items, nested))
        items, gains = block.items[entries], np.zeros((len(scores), len(entries)))
        alone = np.arange(len(entries) + 1), items, block.values[entries]
        kernels.score_entries(*alone, block.supplied, layout, self.tables, gains)
        cells = owners_of(block.offsets)[entries], np.searchsorted(groups, all_groups[items])
        np.add.at(scores.transpose(1, 2, 0), cells, gains.T)
        return scores


@dataclass(frozen=True, eq=False)
class ClusterProfiles:
    """What each cluster's cases look like, attribute by attribute, in the columns' own units."""

    histograms: Histograms
    sums: Floats
    is_smoothed: bool

    @property
    def supports(self) -> Floats:
        return np.asarray(self.sums[0])

    @cached_property
    def weights(self) -> Floats:
        """Each cluster's share of the training cases."""
        return np.asarray(self.supports / self.supports.sum())

    @cached_property
    def estimates(self) -> Estimates:
        estimate = self.histograms.smoothed if self.is_smoothed else self.histograms.observed
        return estimate(self.supports, self.sums[1:])

    def counts(self, attribute: int) -> Floats:
        """Return an attribute's cases in each state, as [state, cluster]."""
        return self._counts[self._states(attribute)]

    def moments(self, attribute: int) -> tuple[Floats, Floats]:
        """Return a continuous attribute's mean and variance in each cluster."""
        row = self.histograms.layout.number_rows[attribute]
        return self._in_units(attribute, self.estimates.means[row], self.estimates.variances[row])

    def figures(self, attribute: int) -> Floats:
        """Return the figures to average when clusters are mixed, as [figure, cluster].

        They are the shares of the attribute's states and then, for a number, the expected z and z².
        """
        shares = self.estimates.shares[self._states(attribute)]
        if (row := self.histograms.layout.number_rows[attribute]) < 0:
            return shares
        means, variances = self.estimates.means[row], self.estimates.variances[row]
        return np.array([*shares, shares[1] * means, shares[1] * (variances + means**2)])

    def mixed_moments(self, attribute: int, mixed: Floats) -> tuple[Floats, Floats]:
        """Return a number's mean and variance, where it is not missing, from mixed `figures`."""
        _, present, total, square = mixed
        if not self.histograms.attributes.counts_of(attribute)[1]:
            return np.full(len(present), np.nan), np.zeros(len(present))
        mean = total / present
        return self._in_units(attribute, mean, square / present - mean**2)

    def _in_units(self, attribute: int, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        centre = self.histograms.layout.centres[attribute]
        deviation = self.histograms.deviations[attribute]
        return centre + deviation * means, deviation**2 * variances

    @cached_property
    def _counts(self) -> Floats:
        """Every state's cases.

        They are capped, since rounding could make them pass the supports.
        """
        return np.minimum(self.histograms.counts(self.supports, self.sums[1:]), self.supports)

    def _states(self, attribute: int) -> slice:
        first = self.histograms.layout.state_rows[attribute]
        return slice(first, first + self.histograms.attributes.state_counts[attribute])


def _lowest(field: Field) -> float:
    return field.coding.low if isinstance(field.coding, Numbers) else np.nan


def _highest(field: Field) -> float:
    return field.coding.high if isinstance(field.coding, Numbers) else np.nan
