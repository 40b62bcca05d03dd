"""What each cluster's cases look like, attribute by attribute, in the columns' own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.clustering.histograms import Estimates, Histograms
from dmxlite.cases.arrays import Floats


@dataclass(frozen=True, eq=False)
class ClusterProfiles:
    histograms: Histograms
    sums: Floats
    is_smoothed: bool

    @property
    def supports(self) -> Floats:
        return np.asarray(self.sums[0])

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.supports / self.supports.sum())

    @cached_property
    def estimates(self) -> Estimates:
        estimate = self.histograms.smoothed if self.is_smoothed else self.histograms.observed
        return estimate(self.supports, self.sums[1:])

    def counts(self, attribute: int) -> Floats:
        """[state, cluster]."""
        return self._counts[self._states(attribute)]

    def moments(self, attribute: int) -> tuple[Floats, Floats]:
        """A continuous attribute's mean and variance in each cluster."""
        row = self.histograms.layout.number_rows[attribute]
        return self._in_units(attribute, self.estimates.means[row], self.estimates.variances[row])

    def figures(self, attribute: int) -> Floats:
        """[figure, cluster], such that a mix of clusters has the same mix of their figures.

        They are the shares of the states and then, for a number, the expected z and z².
        """
        shares = self.estimates.shares[self._states(attribute)]
        if (row := self.histograms.layout.number_rows[attribute]) < 0:
            return shares
        means, variances = self.estimates.means[row], self.estimates.variances[row]
        return np.array([*shares, shares[1] * means, shares[1] * (variances + means**2)])

    def mixed_moments(self, attribute: int, mixed: Floats) -> tuple[Floats, Floats]:
        """The mean and variance that mixes of `figures` give a number, if it is not missing."""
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
        """Summed in another order than the supports, they may round to more."""
        return np.minimum(self.histograms.counts(self.supports, self.sums[1:]), self.supports)

    def _states(self, attribute: int) -> slice:
        first = self.histograms.layout.state_rows[attribute]
        return slice(first, first + self.histograms.attributes.state_counts[attribute])
