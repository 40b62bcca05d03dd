"""The folds on which learners are tried, and what comes of trying one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.automatic.members import Member
from dmxlite.cases.splits import Fold, Split
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import counted

FOLD_COUNT = 5
# In time order the cases are cut this many times, and only the latest parts are held out.
_ORDERED_CUTS, _ORDERED_FOLDS = 7, 3
# For each step of effort. Once so many cases are held out, more folds would tell little more.
_AMPLE_HELD_OUT = 4_000
_LEAST_HELD_OUT_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Folds:
    """The folds that every learner is tried on. A member is the mean of their models.

    In time order none of those has seen the latest cases, so a member is fitted afresh to all.
    """

    folds: list[Fold]
    case_count: int
    is_ordered: bool

    @staticmethod
    def of(split: Split, effort: int) -> "Folds":
        """Choose the folds. The more cases there are, the fewer are needed."""
        count, ample = split.case_count, _AMPLE_HELD_OUT * effort
        if count > FOLD_COUNT * ample:
            folds = [split.holdout(max(ample, int(count * _LEAST_HELD_OUT_SHARE)))]
        elif split.is_ordered:
            folds = split.folds(_ORDERED_CUTS)[-_ORDERED_FOLDS:]
        else:
            folds = split.folds(FOLD_COUNT)[: max(2, FOLD_COUNT * ample // count)]
        folds = [fold for fold in folds if len(fold.fitted) and len(fold.held_out)]
        return Folds(folds, count, split.is_ordered)

    def __len__(self) -> int:
        return len(self.folds)

    def describe(self) -> str:
        """Say on which cases the learners are judged."""
        cases = counted(len(self.held_out), "later case" if self.is_ordered else "case")
        return f"on {cases} held out in {counted(len(self), 'fold')}"

    @cached_property
    def held_out(self) -> Indices:
        """The cases that are held out, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    @property
    def model_count(self) -> int:
        """The models that one learner fits."""
        return len(self) + self.is_ordered

    @property
    def fitted_count(self) -> int:
        """The cases that are fitted, counting each once for every model that it is in."""
        return sum(len(fold.fitted) for fold in self.folds) + self.is_ordered * self.case_count


class Candidate(NamedTuple):
    """A learner that was tried: the member that it makes, and its scores for the held-out cases."""

    name: str
    member: Member
    scores: Floats  # [held-out case, score]
    fold_members: Sequence[Member] = ()  # Each fold's own model, if others can build on it.
    # The one that `member` corrects. `scores` are of both together.
    base: "Candidate | None" = None
