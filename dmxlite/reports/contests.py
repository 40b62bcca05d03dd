"""Which of a report's models can be compared: those that predict one thing, and clusterings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from dmxlite.algorithms.model import Clusterer, Predictor
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.codings import DiscreteCoding
from dmxlite.cases.columns import ContentType, ModelColumn, ModelTable
from dmxlite.cases.datatypes import Scalar, spell, state_key
from dmxlite.catalog.objects import MiningModel
from dmxlite.errors import bracket
from dmxlite.reports.room import SizeBudget
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.measures import Question
from dmxlite.validation.partitions import ModelUnderTest
from dmxlite.validation.targets import TargetColumn

_MOST_TARGETS = 12
_MOST_ITEMS = 3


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
