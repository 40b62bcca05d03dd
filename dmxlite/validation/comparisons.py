"""Which models compete: those that are scored on the same cases, against the same answers.

Whether one model beats another on the same cases by more than chance would explain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ContentType, ModelColumn, state_key
from dmxlite.cases.store import to_arrow
from dmxlite.common.arrays import Floats, Mask, as_indices
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.outcomes import Estimated, Outcomes
from dmxlite.validation.partitions import ModelUnderTest

DIFFERENCES = pa.schema(
    {"Measure": pa.string(), "Cases": pa.int64()}
    | dict.fromkeys(("Value", "OtherValue", "Difference", "Lower", "Upper", "PValue"), pa.float64())
)
_Row: TypeAlias = tuple[str | float | None, ...]


def compare(
    first: Outcomes, second: Outcomes, confidence: float, are_rivals: bool = True
) -> Iterator[_Row]:
    """Rows of DIFFERENCES, by a paired t test over the cases that both models scored.

    Models that answer different questions are no rivals, and get only their own values.
    """
    _, here, there = np.intersect1d(
        first.cases, second.cases, assume_unique=True, return_indices=True
    )
    ours, theirs = _terms(first.taking(here)), _terms(second.taking(there))
    for name in ours:
        if name in theirs:
            figures = _paired(ours[name], theirs[name], confidence)
            yield name, len(here), *(figures if are_rivals else (*figures[:2], *[None] * 4))


def _terms(outcomes: Outcomes) -> Mapping[str, Floats]:
    """For each measure, a term per case whose mean is the measure and whose spread is its own."""
    if isinstance(outcomes, Estimated):
        return {
            "Root Mean Square Error": _root_terms(outcomes.errors**2),
            "Mean Absolute Error": np.abs(outcomes.errors),
            "Log Score": outcomes.log_scores,
        }
    right, ranked = outcomes.right, {}
    if outcomes.asked:
        is_hit = outcomes.actual == outcomes.asked[0]
        right = (outcomes.predicted == outcomes.asked[0]) == is_hit
        ranked = {"AUC": _area_terms(outcomes.chances[0], is_hit)}
    return {"Accuracy": right.astype(np.float64), **ranked, "Log Score": outcomes.log_scores}


def _root_terms(squares: Floats) -> Floats:
    """The delta method: the square root's tangent at the mean."""
    if not squares.any():
        return squares
    root = np.sqrt(squares.mean())
    return np.asarray((root + squares / root) / 2)


def _area_terms(chances: Floats, is_hit: Mask) -> Floats:
    """DeLong's components: the share of the other kind of case that each is ranked rightly with."""
    hits, misses = chances[is_hit], chances[~is_hit]
    if not len(hits) or not len(misses):
        return np.zeros(0)
    of_hits, of_misses = _share_below(misses, hits), 1 - _share_below(hits, misses)
    area, terms = of_hits.mean(), np.empty(len(chances))
    terms[is_hit] = area + (of_hits - area) * len(chances) / len(hits)
    terms[~is_hit] = area + (of_misses - area) * len(chances) / len(misses)
    return terms


def _share_below(among: Floats, values: Floats) -> Floats:
    """A tie counts a half."""
    among = np.sort(among)
    twice = np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")
    return np.asarray(twice / (2 * len(among)))


def _paired(ours: Floats, theirs: Floats, confidence: float) -> _Row:
    from scipy.special import stdtr, stdtrit

    values = [float(terms.mean()) if len(terms) else None for terms in (ours, theirs)]
    if values[0] is None or values[1] is None:
        return *values, None, None, None, None
    difference, freedom = values[0] - values[1], len(ours) - 1
    if not freedom:
        return *values, difference, None, None, None
    error = float((ours - theirs).std(ddof=1) / np.sqrt(len(ours)))
    margin = error * float(stdtrit(freedom, (1 + confidence) / 2))
    chance = 2 * stdtr(freedom, -abs(difference) / error) if error else difference == 0
    return *values, difference, difference - margin, difference + margin, float(chance)


@dataclass(frozen=True, eq=False)
class Exam:
    """A model's question, and the cases on which it is scored."""

    tested: ModelUnderTest
    sample: Sample

    def has_cases_of(self, other: "Exam") -> bool:
        ours, theirs = self.sample.rows, other.sample.rows
        if isinstance(ours, range) and isinstance(theirs, range):
            return ours == theirs
        return np.array_equal(as_indices(ours), as_indices(theirs))

    def has_answers_of(self, other: "Exam") -> bool:
        """In the cases that they share. A filter of nested rows changes which have an item."""
        if self._kind != other._kind:
            return False
        if self.tested.question is None:
            return True
        ours, theirs = self.tested.asked.target, other.tested.asked.target
        if not ours.table and ours.column == theirs.column:
            return True
        shared = np.intersect1d(as_indices(self.sample.rows), as_indices(other.sample.rows))
        first, second = (replace(exam.sample, rows=shared) for exam in (self, other))
        return bool(self._answers(first).equals(other._answers(second)))

    @property
    def _kind(self) -> object:
        """What must be alike besides the values: fewer buckets are easier to get right."""
        if (question := self.tested.question) is None:
            # A case's likelihood is that of its inputs.
            return {
                used.column.name if isinstance(used, ModelColumn) else used.table.name
                for used in self.tested.model.columns
                if not isinstance(used, ModelColumn) or (used.is_attribute and used.is_input)
            }
        target, column = question.target, question.target.column.column
        has_buckets = column.content is ContentType.DISCRETIZED and not target.is_existence
        return target.is_continuous, has_buckets and column.name, state_key(question.state)

    def _answers(self, sample: Sample) -> pa.Array:
        target = self.tested.asked.target
        values = to_arrow(target.values(sample), range(len(sample.rows)))
        return values.is_valid() if target.is_existence else values


def rival_groups(exams: Sequence[Exam]) -> list[list[Exam]]:
    """The models that compete with each other. The group with the most cases comes first."""
    groups: list[list[Exam]] = []
    for exam in exams:
        for group in groups:
            if exam.has_cases_of(group[0]) and exam.has_answers_of(group[0]):
                group.append(exam)
                break
        else:
            groups.append([exam])

    def breadth(group: list[Exam]) -> tuple[int, bool]:
        return len(group[0].sample.rows), not all(exam.tested.model.is_filtered for exam in group)

    return sorted(groups, key=breadth, reverse=True)


def group_numbers(groups: Sequence[Sequence[Exam]]) -> dict[ModelUnderTest, int]:
    return {exam.tested: number for number, group in enumerate(groups) for exam in group}


def note_outsiders(exams: Sequence[Exam], monitor: Monitor) -> None:
    """Name each model whose figures cannot be set beside those of the widest group."""
    [widest, *_], *others = rival_groups(exams)
    for exam in (exam for group in others for exam in group):
        how = "against other answers" if exam.has_cases_of(widest) else "on other cases"
        monitor.about(bracket(exam.tested.name)).notice(
            f"scored {how} than {bracket(widest.tested.name)}, so their figures do not compare"
        )


def shares_of_cases(exams: Sequence[Exam]) -> list[float]:
    """Each model's share of the cases on which any of them is scored."""
    if all(exam.has_cases_of(exams[0]) for exam in exams):
        return [1.0] * len(exams)
    count = len(np.unique(np.concatenate([as_indices(exam.sample.rows) for exam in exams])))
    return [len(exam.sample.rows) / count for exam in exams]
