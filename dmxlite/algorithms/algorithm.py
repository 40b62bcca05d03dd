"""What an algorithm declares, and the one function through which every model is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, TypeVar

from dmxlite.algorithms.model import (
    AnomalyScorer,
    Clusterer,
    Forecaster,
    Model,
    NodeSorter,
    RuleBook,
)
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.blocks import Cases
from dmxlite.cases.count_tables import with_counts_repeated
from dmxlite.cases.fitting import Sample, fit_attributes
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.cases.series.loading import encode_series
from dmxlite.cases.series.panels import SeriesCases
from dmxlite.cases.series.roles import find_series_columns
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor

_Parameters = TypeVar("_Parameters", bound=Parameters)
DISCRETE_CONTENT = frozenset(
    {
        ContentType.KEY,
        ContentType.DISCRETE,
        ContentType.DISCRETIZED,
        ContentType.ORDERED,
        ContentType.CYCLICAL,
    }
)
MIXED_CONTENT = DISCRETE_CONTENT | {ContentType.CONTINUOUS}
# An algorithm adds this to its content types if its trainer honours `Cases.weights`.
WEIGHTS = frozenset({ContentType.WEIGHT})


class Example(NamedTuple):
    """What the help shows of an algorithm: a model of a demo structure, and an item to select."""

    structure: str
    columns: str
    item: str


_CLASSIFYING = Example("Demo", "Id, Age, Cars, Bought PREDICT", "PredictHistogram(Bought)")


@dataclass(frozen=True, kw_only=True)
class Algorithm(Generic[_Parameters]):
    """The declaration of an algorithm: all that is known of it before a model is trained.

    Every declaration is imported at start-up, so it names its trainer instead of importing it.
    """

    name: str
    description: str
    parameters: type[_Parameters]
    content_types: frozenset[ContentType]
    # The classes of `algorithms/model.py` that its models inherit.
    capabilities: tuple[type[Model], ...]
    # `module:function`. The function takes the cases, the parameters and a monitor, and returns
    # the model. The cases are `SeriesCases` if the algorithm forecasts, and otherwise `Cases`.
    trainer: str
    example: Example = _CLASSIFYING
    other_names: tuple[str, ...] = ()
    predicts_tables: bool = True
    gives_node_ids: bool = True  # Whether a prediction says which node of the content made it.
    is_built_in: bool = True  # If not, a cluster's workers cannot run it.

    def offers(self, capability: type[Model]) -> bool:
        """Say whether its models have this capability, in itself or as part of another."""
        return any(issubclass(declared, capability) for declared in self.capabilities)

    def skips(self, used: ModelColumn | ModelTable) -> bool:
        """Say whether a column is an input of WORDS, which this algorithm cannot read."""
        is_words = isinstance(used, ModelColumn) and used.column.is_words and used.is_attribute
        return is_words and ContentType.WORDS not in self.content_types

    @property
    def finds_clusters(self) -> bool:
        """Whether its models group the cases, and so need no target."""
        return self.offers(Clusterer)

    @property
    def finds_anomalies(self) -> bool:
        """Whether its models score how odd a case is, and so predict no column."""
        return self.offers(AnomalyScorer)

    @property
    def finds_rules(self) -> bool:
        """Whether its models hold itemsets and rules."""
        return self.offers(RuleBook)

    @cached_property
    def forecasts(self) -> bool:
        """Whether its models continue series."""
        return self.offers(Forecaster)

    @property
    def functions_lacked(self) -> list[str]:
        """The DMX functions that most predictors answer, but its models do not."""
        answered = {"IsInNode": self.offers(NodeSorter), "PredictNodeId": self.gives_node_ids}
        of_columns = "Predict", "PredictStdev", "PredictVariance"
        answered |= dict.fromkeys(of_columns, not self.finds_anomalies)
        return [name for name, is_answered in answered.items() if not is_answered]


def train_model(
    algorithm: Algorithm[Any],
    parameters: Parameters,
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    monitor: Monitor,
) -> Model:
    """Learn the codings from `sample`, encode its cases, and hand them to the algorithm's trainer.

    INSERT and cross-validation both come through here.
    """
    sample = with_counts_repeated(sample, columns, monitor).weighed_for_training(monitor)
    for used in filter(algorithm.skips, columns):
        why = f"{algorithm.name} cannot read WORDS, as Automatic can"
        monitor.notice(f"{bracket(used.name)} skipped: {why}", loss=None)
    columns = [used for used in columns if not algorithm.skips(used)]
    limit, sequence_limit = parameters.state_limit, parameters.sequence_state_limit
    # A panel's series each have a scale of their own, so no value is wild among all of them.
    attributes = fit_attributes(
        columns,
        sample,
        unfiltered,
        limit,
        monitor,
        sequence_limit,
        keeps_wild=algorithm.forecasts,
        notes_wild=not algorithm.finds_anomalies,
    )
    cases: Cases | SeriesCases
    if algorithm.forecasts:
        cases = SeriesCases(
            attributes,
            encode_series(find_series_columns(columns), sample, parameters.spacing, monitor),
        )
    else:
        cases = sample.encoded(attributes)
    model: Model = resolve_name(algorithm.trainer)(cases, parameters, monitor)
    return model
