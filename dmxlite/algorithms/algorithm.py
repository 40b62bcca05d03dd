"""Training one model on chosen cases. INSERT and cross-validation both come through here.

What an algorithm declares. Importing a declaration must stay cheap: `train` loads the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.blocks import Cases
from dmxlite.cases.fitting import Sample, fit_attributes
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.cases.series.loading import encode_series
from dmxlite.cases.series.panels import SeriesCases
from dmxlite.cases.series.roles import find_series_columns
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


class Example(NamedTuple):
    """The help makes a model of these columns of a demo structure, and selects `item` from it."""

    structure: str
    columns: str
    item: str


_CLASSIFYING = Example("Demo", "Id, Age, Cars, Bought PREDICT", "PredictHistogram(Bought)")


@dataclass(frozen=True, kw_only=True)
class Algorithm(Generic[_Parameters]):
    name: str
    description: str
    parameters: type[_Parameters]
    content_types: frozenset[ContentType]
    # An algorithm that `forecasts` is given series; any other, cases.
    train: (
        Callable[[Cases, _Parameters, Monitor], Model]
        | Callable[[SeriesCases, _Parameters, Monitor], Model]
    )
    example: Example = _CLASSIFYING
    other_names: tuple[str, ...] = ()
    finds_clusters: bool = False  # Then its models are Clusterers, and need no target.
    finds_rules: bool = False  # Then its models are RuleBooks.
    predicts_tables: bool = True
    is_built_in: bool = True  # If not, a cluster's workers cannot run it.
    functions_lacked: tuple[str, ...] = ()  # Of those that its kind usually answers.

    @property
    def forecasts(self) -> bool:
        """Then its models are Forecasters."""
        return ContentType.KEY_TIME in self.content_types


def train_model(
    algorithm: Algorithm[Any],
    parameters: Parameters,
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    monitor: Monitor,
) -> Model:
    limit, sequence_limit = parameters.state_limit, parameters.sequence_state_limit
    # A panel's series each have a scale of their own, so no value is wild among all of them.
    attributes = fit_attributes(
        columns, sample, unfiltered, limit, monitor, sequence_limit, keeps_wild=algorithm.forecasts
    )
    cases: Any
    if algorithm.forecasts:
        cases = SeriesCases(
            attributes, encode_series(find_series_columns(columns), sample, monitor)
        )
    else:
        cases = sample.encoded(attributes)
    return algorithm.train(cases, parameters, monitor)
