"""The declaration of an added algorithm. Its models know it by name alone.

So a saved model can be read, listed, copied and dropped while nothing is registered by that name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dmxlite.algorithms.algorithm import MIXED_CONTENT, Algorithm
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import AlgorithmParameter, StateLimit
from dmxlite.algorithms.selection import AttributeLimits
from dmxlite.cases.blocks import Cases
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar
from dmxlite.runtime.monitor import Monitor


@dataclass(frozen=True)
class EstimatorArgument:
    """A value for the estimator to judge. Text could name a file, so it replaces only text."""

    takes_text: bool
    offered: tuple[str, ...] = ()  # Texts that the registration lists, and so vouches for.

    def read(self, value: Scalar) -> Scalar:
        if isinstance(value, int | float | None) or value in self.offered:
            return value
        if self.takes_text and isinstance(value, str):
            return value
        raise ValueError

    def __str__(self) -> str:
        texts = ["text"] if self.takes_text else map(repr, self.offered)
        return ", ".join([*texts, "a number, TRUE, FALSE or NULL"])


@dataclass(frozen=True, kw_only=True)
class EstimatorParameters(StateLimit, AttributeLimits):
    algorithm: str
    arguments: tuple[tuple[str, Scalar], ...] = ()  # For the estimators, named in lower case.

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        from dmxlite.algorithms.estimators.registration import registration_of

        registration = registration_of(self.algorithm)
        for column in columns:
            if isinstance(column, ModelTable) and column.is_target:
                registration.estimator_for(column.name, is_continuous=False)
            for used in column.columns if isinstance(column, ModelTable) else [column]:
                if used.is_target:
                    own = used.renamed
                    is_number = own.content is ContentType.CONTINUOUS and not own.existence_only
                    registration.estimator_for(used.name, is_number)

    @classmethod
    def declared(cls) -> Mapping[str, AlgorithmParameter]:
        return {**AttributeLimits.declared(), **StateLimit.declared()}


def declare(
    name: str, description: str, arguments: Mapping[str, AlgorithmParameter]
) -> Algorithm[Any]:
    limits = EstimatorParameters.declared()

    class Declared(EstimatorParameters):
        """Never made: what is made instead is of a class that a catalog can name."""

        def __new__(cls, **values: Any) -> Any:
            own = {key: values.pop(key) for key in list(values) if key.upper() in limits}
            return EstimatorParameters(algorithm=name, arguments=tuple(values.items()), **own)

        @classmethod
        def declared(cls) -> Mapping[str, AlgorithmParameter]:
            return {**arguments, **limits}

    return Algorithm(
        name=name,
        description=description,
        parameters=Declared,
        content_types=MIXED_CONTENT,
        train=_train,
        is_built_in=False,
        functions_lacked=("IsInNode", "PredictNodeId"),
    )


def _train(cases: Cases, parameters: EstimatorParameters, monitor: Monitor) -> Model:
    from dmxlite.algorithms.estimators.train import train

    return train(cases, parameters, monitor)


SAVED_CLASSES = {
    "estimators.Archive": "archive.Archive",
    "estimators.Columns": "model.Columns",
    "estimators.Fitted": "model.Fitted",
    "estimators.Model": "model.EstimatorModel",
    "estimators.Parameters": "declaration.EstimatorParameters",
}
