"""Sort a report's models into those that can be compared: by target, table, or as clusterings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from dmxlite.algorithms.model import Clusterer, Predictor
from dmxlite.cases.attributes import Attributes, DiscreteCoding
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar, spell, state_key
from dmxlite.catalog.objects import MiningModel
from dmxlite.catalog.training import FilterMasks
from dmxlite.errors import bracket
from dmxlite.reports.budget import SizeBudget
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.measures import Question
from dmxlite.validation.outcomes import TargetColumn
from dmxlite.validation.partitions import ModelUnderTest

_MOST_TARGETS = 12
_MOST_ITEMS = 3


@dataclass(frozen=True)
class Leaderboard:
    """The models that predict one thing, or recommend from one table, or all the clusterings.

    Models that alias one column of the structure share a leaderboard.
    """

    name: str
    tested_models: list[ModelUnderTest] = field(default_factory=list)
    is_of_baskets: bool = False

    @property
    def kind(self) -> str:
        """What is predicted: `states`, `number`, `baskets` or `clusters`."""
        if self.is_of_baskets:
            return "baskets"
        if (question := self.tested_models[0].question) is None:
            return "clusters"
        return "number" if question.target.is_continuous else "states"

    @property
    def has_target(self) -> bool:
        """Whether its models predict one column or item, and so have charts and importances."""
        return self.kind in ("states", "number")

    def enter(
        self, model: MiningModel, alias: str, question: Question, masks: Mapping[str, FilterMasks]
    ) -> None:
        """Add a model. If it is here already, the alias of its column tells the two apart."""
        is_again = any(rival.model is model for rival in self.tested_models)
        title = f"{model.name}.{alias}" if is_again else model.name
        self.tested_models.append(ModelUnderTest(model, title, question, masks=masks[model.name]))

    def monitor_among(self, leaderboards: Sequence["Leaderboard"], monitor: Monitor) -> Monitor:
        """Return a monitor for scoring this leaderboard's models.

        Its notices name the leaderboard if a model is in another too, where its cases count again.
        """
        others = {
            tested.name
            for board in leaderboards
            if board is not self
            for tested in board.tested_models
        }
        is_shared = any(tested.name in others for tested in self.tested_models)
        return monitor.about(self.name) if is_shared else monitor

    def states(self) -> list[tuple[str, Scalar, float]]:
        """List each state's label, a value that has it, and its cases, in the largest model."""
        tested = max(
            self.tested_models, key=lambda tested: tested.trained.attributes.marginals.case_count
        )
        attributes, target = tested.trained.attributes, tested.asked.target
        index, coded = target.find(attributes)
        coding, counts = cast(DiscreteCoding, coded.coding), attributes.counts_of(index)
        if target.is_existence:
            return [("Missing", False, counts[0]), ("Existing", True, counts[1])]
        values = coding.shown.to_pylist()
        return list(zip(coding.labels, values, counts.tolist(), strict=True))[1:]


def leaderboards_of(
    models: Sequence[MiningModel], masks: Mapping[str, FilterMasks], budget: SizeBudget
) -> list[Leaderboard]:
    """Group the models by target. Tables come first, then the fullest targets, clusterings last."""
    found: dict[object, Leaderboard] = {}
    clusterings = Leaderboard("Clusters")
    for model in models:
        if isinstance(model.trained, Clusterer):
            clusterings.tested_models.append(
                ModelUnderTest(model, model.name, masks=masks[model.name])
            )
        if isinstance(model.trained, Predictor):
            own = SizeBudget(0, budget.monitor.about(bracket(model.name)))
            for name, target in _targets(model, model.trained.attributes, own):
                leaderboard = found.setdefault(
                    (state_key(name), target.is_existence), Leaderboard(name)
                )
                leaderboard.enter(model, target.column.name, Question(target), masks)
    leaderboards = sorted(found.values(), key=lambda leaderboard: -len(leaderboard.tested_models))
    budget.leave_out(len(leaderboards) - _MOST_TARGETS, "target", "of the accuracy charts")
    shown = _basket_leaderboards(models, masks) + leaderboards[:_MOST_TARGETS]
    if clusterings.tested_models:
        shown.append(clusterings)
    return shown


def _basket_leaderboards(
    models: Sequence[MiningModel], masks: Mapping[str, FilterMasks]
) -> list[Leaderboard]:
    """Group the models by the nested tables whose items they recommend."""
    found: dict[str, Leaderboard] = {}
    for model in models:
        for used in model.columns if isinstance(model.trained, Predictor) else ():
            if isinstance(used, ModelTable) and used.is_target and not used.is_sequence:
                name, question = used.table.name, Question(TargetColumn(used.key, used))
                leaderboard = found.setdefault(name, Leaderboard(name, is_of_baskets=True))
                leaderboard.enter(model, used.name, question, masks)
    return list(found.values())


def _targets(
    model: MiningModel, attributes: Attributes, budget: SizeBudget
) -> Iterator[tuple[str, TargetColumn]]:
    """Yield a model's targets under the structure's names; of a table, only the commonest items."""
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
                for key in _commonest_keys(attributes, column, budget):
                    name = f"{column.table.name}({spell(key)}){suffix}"
                    yield name, TargetColumn(inner, column, key)


def _commonest_keys(attributes: Attributes, column: ModelTable, budget: SizeBudget) -> list[Scalar]:
    table = next(table for table in attributes.tables if table.name == column.name)
    firsts = np.array(table.attributes_of(table.fields[0]), dtype=np.int64)
    absences = attributes.missing_counts[firsts]
    why = f"of the accuracy charts: all but the {_MOST_ITEMS} commonest"
    budget.leave_out(len(firsts) - _MOST_ITEMS, "item", why)
    return [table.keys.values[key] for key in np.argsort(absences, kind="stable")[:_MOST_ITEMS]]
