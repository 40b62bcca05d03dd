"""Which models compete: those that are scored on the same cases, against the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import as_indices
from dmxlite.cases.columns import ContentType, ModelColumn
from dmxlite.cases.datatypes import state_key
from dmxlite.cases.fitting import Sample
from dmxlite.cases.stored import to_arrow
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import ModelUnderTest


@dataclass(frozen=True, eq=False)
class Exam:
    """A model's question, and the cases on which it is scored."""

    entrant: ModelUnderTest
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
        if self.entrant.question is None:
            return True
        ours, theirs = self.entrant.asked.target, other.entrant.asked.target
        if not ours.table and ours.column == theirs.column:
            return True
        shared = np.intersect1d(as_indices(self.sample.rows), as_indices(other.sample.rows))
        first, second = (replace(exam.sample, rows=shared) for exam in (self, other))
        return bool(self._answers(first).equals(other._answers(second)))

    @property
    def _kind(self) -> object:
        """What must be alike besides the values: fewer buckets are easier to get right."""
        if (question := self.entrant.question) is None:
            # A case's likelihood is that of its inputs.
            return {
                used.column.name if isinstance(used, ModelColumn) else used.table.name
                for used in self.entrant.model.columns
                if not isinstance(used, ModelColumn) or (used.is_attribute and used.is_input)
            }
        target, column = question.target, question.target.column.column
        has_buckets = column.content is ContentType.DISCRETIZED and not target.is_existence
        return target.is_continuous, has_buckets and column.name, state_key(question.state)

    def _answers(self, sample: Sample) -> pa.Array:
        target = self.entrant.asked.target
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
        return len(group[0].sample.rows), not all(exam.entrant.model.is_filtered for exam in group)

    return sorted(groups, key=breadth, reverse=True)


def group_numbers(groups: Sequence[Sequence[Exam]]) -> dict[ModelUnderTest, int]:
    return {exam.entrant: number for number, group in enumerate(groups) for exam in group}


def note_outsiders(exams: Sequence[Exam], monitor: Monitor) -> None:
    """Name each model whose figures cannot be set beside those of the widest group."""
    [widest, *_], *others = rival_groups(exams)
    for exam in (exam for group in others for exam in group):
        how = "against other answers" if exam.has_cases_of(widest) else "on other cases"
        monitor.about(bracket(exam.entrant.name)).notice(
            f"scored {how} than {bracket(widest.entrant.name)}, so their figures do not compare"
        )


def shares_of_cases(exams: Sequence[Exam]) -> list[float]:
    """Each model's share of the cases on which any of them is scored."""
    if all(exam.has_cases_of(exams[0]) for exam in exams):
        return [1.0] * len(exams)
    count = len(np.unique(np.concatenate([as_indices(exam.sample.rows) for exam in exams])))
    return [len(exam.sample.rows) / count for exam in exams]
