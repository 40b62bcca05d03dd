"""Which of a report's models can be compared: those that predict one thing, and clusterings.

The sets of cases that a report scores its models on.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from dmxlite.algorithms.model import Clusterer, Predictor
from dmxlite.cases.attributes import Attributes, DiscreteCoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar, spell, state_key
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel
from dmxlite.errors import bracket
from dmxlite.reports.budget import SizeBudget
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.measures import Question
from dmxlite.validation.outcomes import TargetColumn
from dmxlite.validation.partitions import DataSet, ModelUnderTest, cases_in, sample_of

# Gives a sample for each entrant, in order.
Samples: TypeAlias = Callable[[Sequence[ModelUnderTest], Monitor], Iterator[Sample]]
# With the most cases that a model is scored on.
_PARTS = (
    ("Test", DataSet.TEST, 500_000),
    ("Validation", DataSet.VALIDATION, 500_000),
    ("Training", DataSet.TRAINING, 100_000),
)
_MOST_TARGETS = 12
_MOST_ITEMS = 3


class CaseSet(NamedTuple):
    name: str
    samples: Samples
    is_training: bool = False


def read_once(cases: CaseSet) -> CaseSet:
    """Later calls may ask only for entrants of the first. A source cannot always be read again."""
    kept: dict[ModelUnderTest, Sample] = {}

    def samples(entrants: Sequence[ModelUnderTest], monitor: Monitor) -> Iterator[Sample]:
        if not kept:
            kept.update(zip(entrants, cases.samples(entrants, monitor), strict=True))
        return (kept[each] for each in entrants)

    return cases._replace(samples=samples)


def stored_sets(store: CaseStore, models: Sequence[MiningModel], room: SizeBudget) -> list[CaseSet]:
    sets, has_filters = [], any(model.is_filtered for model in models)
    for name, flag, most in _PARTS:
        count, is_training = len(cases_in(store, flag)), flag is DataSet.TRAINING
        why = f"of the accuracy charts, which use a random {most:,}"
        room.leave_out(count - most, f"{name.lower()} case", why)
        if count:
            samples = partial(_samples, store, flag | DataSet.FILTERED, most)
            sets.append(CaseSet(f"{name} cases", samples, is_training))
        if count and has_filters and not is_training:
            samples = partial(_samples, store, flag, most)
            sets.append(CaseSet(f"{name} cases, ignoring filters", samples))
    return sets


def _samples(
    store: CaseStore, data_set: DataSet, most: int, entrants: Sequence[ModelUnderTest], _: Monitor
) -> Iterator[Sample]:
    """The store's order is random, so the start of a data set is a fair sample of it."""
    for entrant in entrants:
        sample = sample_of(entrant.model, store, data_set)
        yield replace(sample, rows=sample.rows[:most])


@dataclass(frozen=True)
class Leaderboard:
    """Models that alias one column of the structure meet in one contest."""

    name: str
    entrants: list[ModelUnderTest] = field(default_factory=list)

    @property
    def kind(self) -> str:
        if (question := self.entrants[0].question) is None:
            return "clusters"
        return "number" if question.target.is_continuous else "states"

    def monitor_among(self, contests: Sequence["Leaderboard"], monitor: Monitor) -> Monitor:
        """Names the contest if a model is in another too, where its cases would count again."""
        others = {each.name for it in contests if it is not self for each in it.entrants}
        is_shared = any(each.name in others for each in self.entrants)
        return monitor.about(self.name) if is_shared else monitor

    def states(self) -> list[tuple[str, Scalar, float]]:
        """Each state's label, a value that has it, and its cases, in the largest model."""
        entrant = max(self.entrants, key=lambda each: each.trained.attributes.marginals.case_count)
        attributes, target = entrant.trained.attributes, entrant.asked.target
        index, coded = target.find(attributes)
        coding, counts = cast(DiscreteCoding, coded.coding), attributes.counts_of(index)
        if target.is_existence:
            return [("Missing", False, counts[0]), ("Existing", True, counts[1])]
        values = coding.shown.to_pylist()
        return list(zip(coding.labels, values, counts.tolist(), strict=True))[1:]


def contests_of(models: Sequence[MiningModel], room: SizeBudget) -> list[Leaderboard]:
    """Those with the most entrants come first, and clusterings last."""
    found: dict[object, Leaderboard] = {}
    clusterings = Leaderboard("Clusters")
    for model in models:
        if isinstance(model.trained, Clusterer):
            clusterings.entrants.append(ModelUnderTest(model, model.name))
        if isinstance(model.trained, Predictor):
            own = SizeBudget(0, room.monitor.about(bracket(model.name)))
            for name, target in _targets(model, model.trained.attributes, own):
                contest = found.setdefault(
                    (state_key(name), target.is_existence), Leaderboard(name)
                )
                is_again = any(each.model is model for each in contest.entrants)
                title = f"{model.name}.{target.column.name}" if is_again else model.name
                contest.entrants.append(ModelUnderTest(model, title, Question(target)))
    contests = sorted(found.values(), key=lambda contest: -len(contest.entrants))
    room.leave_out(len(contests) - _MOST_TARGETS, "target", "of the accuracy charts")
    return contests[:_MOST_TARGETS] + [clusterings] * bool(clusterings.entrants)


def _targets(
    model: MiningModel, attributes: Attributes, room: SizeBudget
) -> Iterator[tuple[str, TargetColumn]]:
    """Under the structure's names. Of a predictable table, only the commonest items."""
    for column in model.columns:
        if isinstance(column, ModelColumn):
            if column.is_target:
                yield column.column.name, TargetColumn(column)
            continue
        if column.key.column.content is ContentType.KEY_SEQUENCE:
            continue  # Its rows are steps, not attributes.
        for inner in column.columns:
            if column.is_target if inner is column.key else inner.is_target:
                suffix = "" if inner is column.key else f".{inner.column.name}"
                for key in _commonest_keys(attributes, column, room):
                    name = f"{column.table.name}({spell(key)}){suffix}"
                    yield name, TargetColumn(inner, column, key)


def _commonest_keys(attributes: Attributes, column: ModelTable, room: SizeBudget) -> list[Scalar]:
    table = next(each for each in attributes.tables if each.name == column.name)
    firsts = np.array(table.attributes_of(table.fields[0]), dtype=np.int64)
    absences = attributes.missing_counts[firsts]
    why = f"of the accuracy charts: all but the {_MOST_ITEMS} commonest"
    room.leave_out(len(firsts) - _MOST_ITEMS, "item", why)
    return [table.keys.values[key] for key in np.argsort(absences, kind="stable")[:_MOST_ITEMS]]
