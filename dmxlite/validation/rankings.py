"""Cases in order of falling chance, which is all that lift, profit and ROC curves depend on."""

from dataclasses import dataclass

import numpy as np

from dmxlite.cases.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Ranking:
    """Step k takes the cases whose chance is at least `thresholds[k]`, so ties go together.

    Step 0 takes none. A hit is a case of the kind sought.
    """

    thresholds: Floats
    taken: Indices
    hits: Indices

    @property
    def case_count(self) -> int:
        return int(self.taken[-1])

    @property
    def hit_count(self) -> int:
        return int(self.hits[-1])

    @property
    def misses(self) -> Indices:
        return self.taken - self.hits


def rank(chances: Floats, is_hit: Mask) -> Ranking:
    # Two plain sorts are several times quicker than one argsort.
    distinct, counts = np.unique(chances, return_counts=True)
    of_hits = np.sort(chances[is_hit])
    hits = len(of_hits) - np.searchsorted(of_hits, distinct)
    return Ranking(
        np.r_[np.nan, distinct[::-1]], np.r_[0, counts[::-1].cumsum()], np.r_[0, hits[::-1]]
    )
