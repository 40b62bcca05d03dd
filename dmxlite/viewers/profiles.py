"""How attributes are distributed within groups of cases: a target's states, or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.scores import log_gamma
from dmxlite.cases.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Profile:
    """One attribute. A continuous one has ranges as its values, and moments."""

    name: str
    values: Sequence[str]
    counts: Floats  # [value, group]
    moments: Floats | None = None  # [mean or variance, all cases and then each group]


@dataclass(frozen=True, eq=False)
class Profiles:
    """Groups that share out the cases. A *row* is one value of one attribute."""

    groups: Sequence[str]
    sizes: Floats
    attributes: Sequence[Profile]

    @cached_property
    def counts(self) -> Floats:
        """[row, group]"""
        nothing = np.zeros((0, len(self.groups)))
        return np.concatenate([nothing, *(each.counts for each in self.attributes)])

    def only(self, group: int) -> Mask:
        return np.asarray(np.arange(len(self.groups)) == group)

    def characteristics(self, groups: Mask, least_share: float) -> pa.Table:
        """The values that the groups' cases have, the commonest first."""
        counts, size = self._pooled(groups)
        shares = counts / (size or 1)
        rows = np.flatnonzero((shares >= least_share) & (counts > 0))
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        return self._labelled({"Frequency": shares, "Support": counts}).take(rows)

    def discrimination(
        self, first: Mask, second: Mask, least_share: float, rescale: bool
    ) -> pa.Table:
        """The values that tell two sets of groups apart, the most telling first."""
        (in1, size1), (in2, size2) = self._pooled(first), self._pooled(second)
        out1, out2 = np.maximum(size1 - in1, 0), np.maximum(size2 - in2, 0)
        scores = discrimination_scores(in1, in2, out1, out2)
        is_common = (in1 >= least_share * size1) | (in2 >= least_share * size2)
        rows = np.flatnonzero((scores != 0) & is_common)
        # The two values of an attribute tie, and rounding error must not decide their order.
        rows = rows[np.argsort(-np.abs(scores[rows]).astype(np.float32), kind="stable")]
        if rescale and len(rows):
            scores = scores / abs(scores[rows[0]]) * 100
        counts = {"InState1": in1, "InState2": in2, "OutState1": out1, "OutState2": out2}
        return self._labelled({"Score": scores, **counts}).take(rows)

    def overlaps(self) -> Floats:
        """[group, group]: the share that two histograms have in common, on average."""
        shares = self.counts / np.where(self.sizes > 0, self.sizes, 1)
        common = [np.minimum(shares, one[:, None]).sum(axis=0) for one in shares.T]
        return np.asarray(np.array(common) / max(1, len(self.attributes)))

    def _pooled(self, groups: Mask) -> tuple[Floats, float]:
        return self.counts[:, groups].sum(axis=1), float(self.sizes[groups].sum())

    def _labelled(self, columns: dict[str, Floats]) -> pa.Table:
        return pa.table({**self._labels, **columns})

    @cached_property
    def _labels(self) -> dict[str, pa.Array]:
        names = [each.name for each in self.attributes for _ in each.values]
        values = [value for each in self.attributes for value in each.values]
        return {"Attributes": pa.array(names, pa.string()), "Values": pa.array(values, pa.string())}


def discrimination_scores(in1: Floats, in2: Floats, out1: Floats, out2: Floats) -> Floats:
    """The log evidence that having a value and being in a group are related; 0 if there is none.

    It is positive where the value is commoner in the first group.
    """
    sizes = _evidence(in1, in2, 1) + _evidence(out1, out2, 1) - _evidence(in1 + out1, in2 + out2, 2)
    return np.asarray(np.maximum(sizes, 0) * np.sign(in1 * out2 - in2 * out1))


def _evidence(first: Floats, second: Floats, prior: float) -> Floats:
    total = log_gamma(2 * prior) - log_gamma(2 * prior + first + second)
    return total + log_gamma(prior + first) + log_gamma(prior + second) - 2 * log_gamma(prior)
