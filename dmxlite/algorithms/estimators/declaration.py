"""Added algorithms: scikit-learn estimators that a call or an installed package has registered.

Each gets its declaration as it is registered. Its models know it by name alone, so a saved one can
be read, listed, copied and dropped while nothing is registered by that name.
"""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm
from dmxlite.algorithms.estimators.arguments import arguments_of, with_search
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.parameters import AlgorithmParameter, StateLimit
from dmxlite.algorithms.selection import AttributeLimits
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable, Scalar
from dmxlite.errors import BindError, Error, InterfaceError, OperationalError, bracket

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "dmxlite.algorithms"
_NAME = re.compile(r"[A-Za-z]\w{0,99}", re.ASCII)
_CLASSIFIER, _REGRESSOR = "classifier", "regressor"


SAVED_CLASSES = {
    "estimators.Archive": "archive.Archive",
    "estimators.Columns": "model.MatrixColumns",
    "estimators.Fitted": "model.FittedEstimator",
    "estimators.Model": "model.EstimatorModel",
    "estimators.Parameters": "declaration.EstimatorParameters",
}


@dataclass(frozen=True, kw_only=True)
class EstimatorParameters(StateLimit, AttributeLimits):
    """The parameters of any added algorithm, with the name by which it is registered."""

    algorithm: str
    arguments: tuple[tuple[str, Scalar], ...] = ()  # For the estimators, named in lower case.

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        """Raise BindError if a target needs a classifier or regressor that is not registered."""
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


@dataclass(frozen=True)
class Registration:
    """An added algorithm: its declaration, its estimators, and what its saved models may hold."""

    algorithm: Algorithm[Any]
    estimators: Mapping[str, Any]  # Unfitted, by kind.
    trusted: tuple[Any, ...]

    def estimator_for(self, target: str, is_continuous: bool) -> Any:
        """Return the classifier or regressor for a target. Raise BindError if there is none."""
        kind = _REGRESSOR if is_continuous else _CLASSIFIER
        if kind not in self.estimators:
            raise BindError(
                f"{self.algorithm.name} cannot predict {bracket(target)}: it has no {kind}",
                hint="register it with both: register_algorithm(name, classifier, regressor)",
            )
        return self.estimators[kind]


REGISTERED: dict[str, Registration] = {}  # By name in lower case.


def register(
    name: str,
    estimator: Any,
    regressor: Any = None,
    description: str = "",
    trusted: Collection[Any] = (),
    search: Mapping[str, Collection[Any]] | None = None,
) -> Registration:
    """Check the arguments of `dmxlite.register_algorithm`, and add the algorithm."""
    if not _NAME.fullmatch(name):
        raise InterfaceError(
            f"{name!r} cannot name an algorithm",
            hint="begin with a letter, and use at most 100 letters, digits and underscores",
        )
    given = [estimator] if regressor is None else [estimator, regressor]
    estimators = dict(map(_kind_and_copy, given))
    if len(estimators) < len(given):
        raise InterfaceError("of two estimators, one must be a classifier and one a regressor")
    if not isinstance(trusted, Collection) or not all(hasattr(t, "__name__") for t in trusted):
        raise InterfaceError("trusted must list classes and functions", hint="not their names")
    description = str(description) or f"{' and '.join(type(each).__name__ for each in given)}."
    arguments = {each.name: each for one in estimators.values() for each in arguments_of(one)}
    if not isinstance(search, Mapping | None):
        raise InterfaceError("search must be a dict of lists", hint='such as {"alpha": [0.1, 1]}')
    for key, values in (search or {}).items():
        searched = with_search(arguments, str(key), values)
        arguments[searched.name] = searched
    algorithm = _declare(name, description, arguments, all(map(weight_arguments, given)))
    registration = Registration(algorithm, estimators, tuple(trusted))
    REGISTERED[name.lower()] = registration
    return registration


def entry_points() -> dict[str, "EntryPoint"]:
    """Return the algorithms that packages offer, by name in lower case, without importing any."""
    from importlib import metadata

    return {each.name.lower(): each for each in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def find_registration(name: str) -> Registration | None:
    """Return the registration of this name, or None.

    A call wins over a package. Only the package that offers this name is imported.
    """
    if name.lower() in REGISTERED:
        return REGISTERED[name.lower()]
    if not (offer := entry_points().get(name.lower())):
        return None
    try:
        found = offer.load()
        found = found() if inspect.isclass(found) or inspect.isfunction(found) else found
        return register(offer.name, **found if isinstance(found, Mapping) else {"estimator": found})
    except Exception as error:
        raise OperationalError(
            f"cannot load the algorithm {offer.name} from {offer.value}: {_error_text(error)}",
            hint="repair or uninstall the package that offers it",
        ) from error


def registration_of(name: str) -> Registration:
    """Return the registration that a model needs. Raise OperationalError if there is none."""
    if registration := find_registration(name):
        return registration
    raise OperationalError(
        f"a model uses the algorithm {name}, which is not registered",
        hint=f'call dmxlite.register_algorithm("{name}", estimator), or install the package '
        "that offers it; the model has been kept as it was",
    )


def saved_algorithm(name: str) -> Algorithm[Any]:
    """Return the declaration for a model that is being read from a file, importing nothing.

    If the name is not registered, a stand-in is declared.
    """
    registration = REGISTERED.get(name.lower())
    return registration.algorithm if registration else _declare(name, "", {})


@contextmanager
def wrapping_errors(algorithm: str, action: str) -> Iterator[None]:
    """Report what an estimator raises as its own failure, and not as a fault of dmxlite's."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise OperationalError(
            f"{algorithm} failed to {action}: {_error_text(error)}",
            hint="the estimator raised this; its traceback is the error's __cause__",
        ) from error


def weight_arguments(estimator: Any) -> list[str]:
    """Name the arguments through which `fit` takes the cases' weights; none if it cannot.

    A pipeline takes them if its last step does, and hands them to each step that does.
    """
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if not isinstance(estimator, Pipeline):
        takes = hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")
        return ["sample_weight"] if takes else []
    if not weight_arguments(estimator[-1]):
        return []
    return [f"{name}__{own}" for name, step in estimator.steps for own in weight_arguments(step)]


def _declare(
    name: str, description: str, arguments: Mapping[str, AlgorithmParameter], weighs: bool = False
) -> Algorithm[Any]:
    """Make the declaration of an added algorithm that takes these arguments."""
    limits = EstimatorParameters.declared()

    class Declared(EstimatorParameters):
        """Lists the parameters.

        Calling it makes `EstimatorParameters`, which a catalog can name.
        """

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
        content_types=MIXED_CONTENT | WEIGHTS if weighs else MIXED_CONTENT,
        capabilities=(Predictor,),
        trainer="dmxlite.algorithms.estimators.train:train",
        is_built_in=False,
        gives_node_ids=False,
    )


def _error_text(error: Exception) -> str:
    return error.message if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _kind_and_copy(estimator: Any) -> tuple[str, Any]:
    """Return an estimator's kind and an unfitted copy, seeded so that training repeats exactly."""
    from sklearn import clone  # The package first: begun at a part, two threads' imports collide.
    from sklearn.utils import get_tags

    try:
        copy = clone(estimator)
        unset = (key for key, value in copy.get_params().items() if value is None)
        copy.set_params(**{key: 0 for key in unset if key.rpartition("__")[2] == "random_state"})
        kind = get_tags(copy).estimator_type if hasattr(copy, "__sklearn_tags__") else None
    except Exception as error:
        raise InterfaceError(
            f"{estimator!r:.80} is not a complete scikit-learn estimator",
            hint="give an instance, such as KNeighborsClassifier(), that sklearn.clone can copy",
        ) from error
    kind = kind or (_CLASSIFIER if hasattr(copy, "predict_proba") else _REGRESSOR)
    if kind not in (_CLASSIFIER, _REGRESSOR) or not hasattr(copy, "predict"):
        raise InterfaceError(
            f"{type(copy).__name__} is neither a classifier nor a regressor",
            hint="an added algorithm predicts a target; a transformer can precede it in a Pipeline",
        )
    return kind, copy
