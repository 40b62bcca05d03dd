"""Find which models are rivals: scored on the same cases, against the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ContentType, ModelColumn, state_key, weight_column
from dmxlite.cases.store import to_arrow
from dmxlite.common.arrays import as_indices
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import ModelUnderTest


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model under test, with the cases on which it is scored."""

    tested: ModelUnderTest
    sample: Sample

    def has_cases_of(self, other: "Evaluation") -> bool:
        """Say whether both are scored on the same cases."""
        ours, theirs = self.sample.rows, other.sample.rows
        if isinstance(ours, range) and isinstance(theirs, range):
            return ours == theirs
        return np.array_equal(as_indices(ours), as_indices(theirs))

    def has_answers_of(self, other: "Evaluation") -> bool:
        """Say whether both have the same right answers, in the cases that they share.

        They may not, since a filter of nested rows changes which cases have an item. Answers
        that are weighed differently are not the same either.
        """
        if (self._kind, self.weight_name) != (other._kind, other.weight_name):
            return False
        if self.tested.question is None:
            return True
        ours, theirs = self.tested.asked.target, other.tested.asked.target
        if not ours.table and ours.column == theirs.column:
            return True
        shared = np.intersect1d(as_indices(self.sample.rows), as_indices(other.sample.rows))
        first, second = (replace(evaluation.sample, rows=shared) for evaluation in (self, other))
        return bool(self._answers(first).equals(other._answers(second)))

    @property
    def weight_name(self) -> str | None:
        """The structure's column that weighs its cases, if one does."""
        weight = weight_column(self.tested.model.columns)
        return weight.column.name if weight and self.sample.row_weights is not None else None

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


def rival_groups(evaluations: Sequence[Evaluation]) -> list[list[Evaluation]]:
    """Group the evaluations whose figures compare. The group with the most cases comes first."""
    groups: list[list[Evaluation]] = []
    for evaluation in evaluations:
        for group in groups:
            if evaluation.has_cases_of(group[0]) and evaluation.has_answers_of(group[0]):
                group.append(evaluation)
                break
        else:
            groups.append([evaluation])

    def breadth(group: list[Evaluation]) -> tuple[int, bool]:
        return len(group[0].sample.rows), not all(
            evaluation.tested.model.is_filtered for evaluation in group
        )

    return sorted(groups, key=breadth, reverse=True)


def group_numbers(groups: Sequence[Sequence[Evaluation]]) -> dict[ModelUnderTest, int]:
    """Return the position of each model's group."""
    return {
        evaluation.tested: number for number, group in enumerate(groups) for evaluation in group
    }


def note_outsiders(evaluations: Sequence[Evaluation], monitor: Monitor) -> None:
    """Name each model whose figures cannot be set beside those of the widest group."""
    [widest, *_], *others = rival_groups(evaluations)
    for evaluation in (evaluation for group in others for evaluation in group):
        how = "against other answers" if evaluation.has_cases_of(widest) else "on other cases"
        monitor.about(bracket(evaluation.tested.name)).notice(
            f"scored {how} than {bracket(widest.tested.name)}, so their figures do not compare",
            loss=None,
        )


def shares_of_cases(evaluations: Sequence[Evaluation]) -> list[float]:
    """Return each model's share of the cases on which any of them is scored."""
    if all(evaluation.has_cases_of(evaluations[0]) for evaluation in evaluations):
        return [1.0] * len(evaluations)
    count = len(
        np.unique(
            np.concatenate([as_indices(evaluation.sample.rows) for evaluation in evaluations])
        )
    )
    return [len(evaluation.sample.rows) / count for evaluation in evaluations]
