"""Rank models against each other and against guessing, on a set of cases or by cross-validation.

A `Contest` says how one model is measured: here on a target, and in `baskets.py` on a table.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from statistics import fmean, variance
from typing import ClassVar, NamedTuple, Self, cast

import numpy as np

from dmxlite.algorithms.guessing import Guess
from dmxlite.algorithms.model import Model
from dmxlite.cases.attributes import DiscreteCoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Scalar
from dmxlite.cases.store import CaseStore
from dmxlite.errors import bracket
from dmxlite.limits import MOST_AUC_CHANCES
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation import curves, measures
from dmxlite.validation.comparisons import compare
from dmxlite.validation.measures import Measure, Question
from dmxlite.validation.outcomes import Classified, Outcomes, score
from dmxlite.validation.partitions import ModelUnderTest, Score, cross_validate, sample_to_fold
from dmxlite.validation.rivals import Evaluation, note_outsiders, rival_groups

CONFIDENCE = 0.95
# Each column's name among the measures and scores.
_ESTIMATION = {
    "RMSE": "Root Mean Square Error",
    "MAE": "Mean Absolute Error",
    "RSquared": "R Squared",
}
_CLASSIFICATION = {"LogLoss": "Log Score", "Accuracy": "Accuracy", "AUC": "AUC"}
_OF_STATE = {
    "AveragePrecision": "Average Precision",
    "Precision": "Precision",
    "Recall": "Recall",
    "F1": "F1",
}


class Gap(NamedTuple):
    """How much greater one entry's loss is than another's, with its interval if there is one."""

    size: float | None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True, eq=False)
class LeaderboardEntry(ABC):
    """One model's figures. Entries are ranked by `loss`, which is None if no case was scored."""

    case_count: int
    figures: Mapping[str, float | None]
    loss: float | None

    @abstractmethod
    def gap_to(self, other: Self) -> Gap:
        """Return how far this entry is behind a rival."""


class Contest(ABC):
    """A way to measure models, which also measures the guess that they have to beat."""

    guess_name: ClassVar[str]
    evaluation: ClassVar[type[Evaluation]] = Evaluation

    @property
    @abstractmethod
    def columns(self) -> Sequence[str]:
        """The names of an entry's figures. The first is the one that ranks."""

    @abstractmethod
    def enter(
        self, tested: ModelUnderTest, trained: Model, sample: Sample, monitor: Monitor
    ) -> LeaderboardEntry:
        """Measure `trained`, which is the model, a copy trained on a fold, or its guess."""


class Standing(NamedTuple):
    """One row of a leaderboard. A model that is no rival of the others has only its entry."""

    tested: ModelUnderTest | None  # None for the guess.
    entry: LeaderboardEntry
    rank: int | None = None
    gap: Gap = Gap(None)  # To the best.
    beats_guessing: bool | None = None  # By more than chance would explain.


@dataclass(frozen=True)
class TargetContest(Contest):
    """Measures how well models predict a target, and ranks them by log loss or by RMSE."""

    questions: Sequence[Question]
    guess_name = "Guessing"

    @property
    def columns(self) -> Sequence[str]:
        return list(self._names)

    def enter(
        self, tested: ModelUnderTest, trained: Model, sample: Sample, monitor: Monitor
    ) -> LeaderboardEntry:
        question = tested.asked
        if isinstance(trained, Guess):  # A model's stored threshold is no part of guessing.
            column = replace(question.target.column, threshold=None)
            question = replace(question, target=replace(question.target, column=column))
        if question.state is not None or question.target.is_continuous:
            outcomes = question.outcomes(trained, sample, monitor)
        else:
            states = _states_for_auc(question, trained, len(sample.rows), monitor)
            outcomes = score(trained, question.target, sample, monitor, states)
        return self.entry_of(question, outcomes)

    def entry_of(self, question: Question, outcomes: Outcomes) -> LeaderboardEntry:
        """Measure outcomes. Without a state, the AUC is averaged over those that were asked."""
        asked = outcomes, question.position, question.threshold
        found = {m.name: m.value for m in (*measures.accuracy(*asked), *measures.scores(*asked))}
        if isinstance(outcomes, Classified) and question.state is None:
            found["AUC"] = _mean_auc(outcomes)
        entry = TargetEntry.of(outcomes, found)
        figures = {column: found.get(name) for column, name in self._names.items()}
        return replace(entry, figures=figures | {self.columns[0]: entry.loss})

    @property
    def _names(self) -> dict[str, str]:
        if self.questions[0].target.is_continuous:
            return _ESTIMATION
        has_state = any(question.state is not None for question in self.questions)
        return _CLASSIFICATION | (_OF_STATE if has_state else {})


@dataclass(frozen=True, eq=False)
class TargetEntry(LeaderboardEntry):
    """A model's figures on one set of cases, with the outcomes by which it is compared."""

    outcomes: Outcomes

    @staticmethod
    def of(outcomes: Outcomes, figures: Mapping[str, float | None]) -> "TargetEntry":
        """Make an entry from outcomes and their measures, by the measures' own names."""
        if not isinstance(outcomes, Classified):
            return TargetEntry(len(outcomes.cases), figures, figures[_ESTIMATION["RMSE"]], outcomes)
        loss = None if (log_score := figures["Log Score"]) is None else 0.0 - log_score
        stateless = replace(outcomes, asked=(), chances=outcomes.chances[:0].copy())
        return TargetEntry(len(outcomes.cases), figures, loss, stateless)

    def gap_to(self, other: Self) -> Gap:
        # A log score is a loss with its sign changed.
        is_discrete = isinstance(self.outcomes, Classified)
        first, second = (other, self) if is_discrete else (self, other)
        measure = "Log Score" if is_discrete else _ESTIMATION["RMSE"]
        rows = compare(first.outcomes, second.outcomes, CONFIDENCE)
        return Gap(*cast(tuple[float, ...], next(row for row in rows if row[0] == measure)[4:7]))


class ClusterEntry(LeaderboardEntry):
    """A clustering's figure. Likelier cases rank it higher, and it has no gap."""

    @staticmethod
    def of(case_count: int, figures: Mapping[str, float | None]) -> "ClusterEntry":
        """Make an entry from the measure of a clustering."""
        likelihood = figures["Case Likelihood"]
        return ClusterEntry(case_count, figures, None if likelihood is None else -likelihood)

    def gap_to(self, other: Self) -> Gap:
        return Gap(None)


def leaderboard(
    contest: Contest,
    tested_models: Sequence[ModelUnderTest],
    samples: Sequence[Sample],
    monitor: Monitor,
) -> list[Standing]:
    """Rank trained models, each on its sample, and the guess. The best comes first."""
    evaluations = list(map(contest.evaluation, tested_models, samples))
    entries = {
        tested: contest.enter(tested, tested.trained, sample, monitor.about(bracket(tested.name)))
        for tested, sample in zip(tested_models, samples, strict=True)
    }
    return beside_guessing(contest, entries, _rivals(evaluations, monitor), monitor)


def beside_guessing(
    contest: Contest,
    entries: Mapping[ModelUnderTest, LeaderboardEntry],
    rivals: Sequence[Evaluation],
    monitor: Monitor,
) -> list[Standing]:
    """Measure the guess, and rank it with the rivals' entries. The other entries come last."""
    guess = None
    # PMML does not say how common each answer was.
    if native := [rival for rival in rivals if not rival.tested.model.is_imported]:
        widest = max(native, key=lambda rival: rival.tested.trained.attributes.marginals.case_count)
        guesser = Guess(widest.tested.trained.attributes)
        guess = contest.enter(widest.tested, guesser, widest.sample, monitor.apart())
    return standings(entries, rivals, guess)


def cross_validated_leaderboard(
    contest: Contest,
    tested_models: Sequence[ModelUnderTest],
    store: CaseStore,
    fold_count: int,
    most_cases: int,
    monitor: Monitor,
) -> list[Standing]:
    """Rank models and the guess by their averages over folds. The best comes first."""
    samples = [sample_to_fold(tested, store, most_cases) for tested in tested_models]
    rivals = _rivals(list(map(contest.evaluation, tested_models, samples)), monitor)
    measure = partial(_measure_fold, contest)
    scores = cross_validate(tested_models, store, fold_count, most_cases, monitor, measure)
    folds = {tested: list(own) for tested, own in groupby(scores, attrgetter("tested"))}
    entries = {tested: _FoldsEntry.of(own, "Model", contest) for tested, own in folds.items()}
    return standings(entries, rivals, _FoldsEntry.of(folds[rivals[0].tested], "Guess", contest))


def _placings(entries: Sequence[LeaderboardEntry]) -> dict[int, tuple[int, Gap]]:
    """Return, by position among these rivals, each one's rank and its gap to the best.

    They come best first, and the earlier of two equals ranks higher. One with no loss is left out.
    """
    losses = {place: entry.loss for place, entry in enumerate(entries) if entry.loss is not None}
    order = sorted(losses, key=losses.__getitem__)
    return {
        place: (rank, entries[place].gap_to(entries[order[0]]) if rank > 1 else Gap(0.0))
        for rank, place in enumerate(order, start=1)
    }


def _rivals(evaluations: Sequence[Evaluation], monitor: Monitor) -> list[Evaluation]:
    note_outsiders(evaluations, monitor)
    return rival_groups(evaluations)[0]


def standings(
    entries: Mapping[ModelUnderTest, LeaderboardEntry],
    rivals: Sequence[Evaluation],
    guess: LeaderboardEntry | None,
) -> list[Standing]:
    """Rank the rivals' entries and the guess. The other entries come last, with no rank."""
    # The guess goes first, so that a model which only equals it ranks below it.
    field = [Standing(None, guess)] if guess else []
    field += [Standing(rival.tested, entries[rival.tested]) for rival in rivals]
    ranked = []
    for place, (rank, gap) in _placings([standing.entry for standing in field]).items():
        tested, entry, *_ = field[place]
        lead = guess.gap_to(entry).lower if guess and tested else None
        ranked.append(Standing(tested, entry, rank, gap, None if lead is None else lead > 0))
    placed = {standing.tested for standing in ranked}
    return ranked + [Standing(*pair) for pair in entries.items() if pair[0] not in placed]


def _states_for_auc(
    question: Question, trained: Model, case_count: int, monitor: Monitor
) -> list[Scalar]:
    """Return the states whose AUCs are averaged: all, or as many of the commonest as fit."""
    if question.target.is_existence:
        return [True]
    index, field = question.target.find(trained.attributes)
    values = cast(DiscreteCoding, field.coding).shown.to_pylist()[1:]
    commonest = np.argsort(-trained.attributes.counts_of(index)[1:], kind="stable")
    kept = commonest[: max(2, MOST_AUC_CHANCES // max(1, case_count))]
    monitor.count(len(values) - len(kept), "rare state", "left out of the AUC", loss=None)
    return [values[state] for state in kept]


def _mean_auc(outcomes: Classified) -> float | None:
    """Average, over the states that the cases have, the AUC of each against all the rest."""
    rankings = map(outcomes.ranking, range(len(outcomes.asked)))
    areas = [area for area in map(curves.area_under_roc, rankings) if area is not None]
    return fmean(areas) if areas else None


def _measure_fold(
    contest: Contest, tested: ModelUnderTest, trained: Model, sample: Sample, monitor: Monitor
) -> list[Measure]:
    """Measure a fold's model, and the guess that the same training cases give."""
    entries = {
        "Model": contest.enter(tested, trained, sample, monitor),
        "Guess": contest.enter(tested, Guess(trained.attributes), sample, monitor.apart()),
    }
    return [
        Measure(who, *figure)
        for who, entry in entries.items()
        for figure in {**entry.figures, "Cases": entry.case_count, "Loss": entry.loss}.items()
    ]


@dataclass(frozen=True, eq=False)
class _FoldsEntry(LeaderboardEntry):
    """A model's figures, averaged over the folds in which each is defined."""

    losses: Mapping[int, float]  # By fold.

    @staticmethod
    def of(folds: Sequence[Score], who: str, contest: Contest) -> "_FoldsEntry":
        values: dict[str, dict[int, float]] = {}
        for fold in folds:
            for test, name, value in fold.measures:
                if test == who and value is not None:
                    values.setdefault(name, {})[fold.partition] = value
        means = {name: fmean(by_fold.values()) for name, by_fold in values.items()}
        figures = {name: means.get(name) for name in contest.columns}
        case_count = int(sum(values["Cases"].values()))
        return _FoldsEntry(case_count, figures, means.get("Loss"), values.get("Loss", {}))

    def gap_to(self, other: Self) -> Gap:
        """Use a paired t test, with Nadeau and Bengio's allowance for shared training cases."""
        from scipy.special import stdtrit

        gaps = [self.losses[n] - other.losses[n] for n in self.losses if n in other.losses]
        if (freedom := len(gaps) - 1) < 1:
            return Gap(gaps[0] if gaps else None)
        error = np.sqrt(variance(gaps) * (1 / len(gaps) + 1 / freedom))
        size, margin = fmean(gaps), float(error * stdtrit(freedom, (1 + CONFIDENCE) / 2))
        return Gap(size, size - margin, size + margin)
