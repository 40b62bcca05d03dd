"""A fitted estimator in skops's format, which names classes and functions but holds no code.

It is read only to predict, and only if every name in it is one that the registration vouches for.
"""

import inspect
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.estimators.declaration import Registration, registration_of
from dmxlite.errors import NotSupportedError, OperationalError
from dmxlite.runtime.imports import needing

# Containers that fitted estimators hold, and that skops does not trust by itself.
_CONTAINERS = frozenset(
    """builtins.object collections.OrderedDict numpy.dtype scipy.sparse._csr.csr_array
    scipy.sparse._csr.csr_matrix sklearn.utils._bunch.Bunch""".split()
)
_UNSAVED = "use a SESSION model or a catalog in memory"


@dataclass(frozen=True, eq=False, repr=False)
class Archive:
    """A fitted estimator that can be saved.

    It has either its `data` or its `estimator`, and makes the other when that is first needed.
    """

    algorithm: str
    data: NDArray[np.uint8]

    @staticmethod
    def of(algorithm: str, estimator: Any) -> "Archive":
        """Wrap a fitted estimator.

        Nothing is written yet, so one that cannot be saved still works.
        """
        archive = object.__new__(Archive)
        vars(archive).update(algorithm=algorithm, estimator=estimator)
        return archive

    @cached_property
    def estimator(self) -> Any:
        """The estimator, read from `data` if the registration vouches for every name in that."""
        registration, data = registration_of(self.algorithm), self.data.tobytes()
        skops = _skops()
        try:
            if untrusted := _untrusted_names(
                names := skops.get_untrusted_types(data=data), registration
            ):
                raise OperationalError(
                    f"a saved model of {self.algorithm} holds {untrusted}, which the estimator "
                    "that is registered by that name does not",
                    hint="register the estimator that trained it, with the same trusted=[...]",
                )
            return skops.loads(data, trusted=names)
        except (OperationalError, MemoryError):
            raise
        except Exception as error:
            raise OperationalError(
                f"cannot read a saved model of {self.algorithm}: {error}",
                hint="install the versions of the packages that saved it, or train it again",
            ) from error

    def __getattr__(self, name: str) -> NDArray[np.uint8]:
        if name != "data":
            raise AttributeError(name)
        return np.frombuffer(_serialized(self.algorithm, self.estimator), dtype=np.uint8)


def _skops() -> Any:
    with needing("estimators", "saving or reading a model of an added algorithm"):
        import skops.io

    return skops.io


def _serialized(algorithm: str, estimator: Any) -> bytes:
    """Write the estimator, and refuse it unless it can be read back."""
    skops, refusal = _skops(), f"a model of {algorithm} cannot be saved safely"
    try:
        data: bytes = skops.dumps(estimator)
        skops.loads(data, trusted=(names := skops.get_untrusted_types(data=data)))
        untrusted = _untrusted_names(names, registration_of(algorithm))
    except MemoryError:
        raise
    except Exception as error:
        raise NotSupportedError(
            f"{refusal}: {error}",
            hint=f"its classes and functions must be importable by name; or {_UNSAVED}",
        ) from error
    if untrusted:
        raise NotSupportedError(
            f"{refusal}: once fitted, it holds {untrusted}",
            hint=f"if a catalog may make those, register it with trusted=[...]; or {_UNSAVED}",
        )
    return data


def _untrusted_names(names: list[str], registration: Registration) -> str:
    """List, as text, those of the names that nothing vouches for."""
    skops = _skops()
    given = skops.dumps([*registration.estimators.values(), *registration.trusted])
    vouched = _CONTAINERS.union(skops.get_untrusted_types(data=given))
    return ", ".join(name for name in names if name not in vouched and not _is_sklearns(name))


def _is_sklearns(name: str) -> bool:
    """Say whether this is one of scikit-learn's classes or measures, from a loaded module."""
    module, _, attribute = name.rpartition(".")
    if _package_of(module) not in _modelling_packages() or module not in sys.modules:
        return False
    found = vars(sys.modules[module]).get(attribute)
    is_part = inspect.isclass(found) or name.startswith("sklearn.metrics.")
    return is_part and getattr(found, "__module__", None) == module


@cache
def _modelling_packages() -> set[str]:
    """Return the packages of scikit-learn that hold models and measures.

    Its utilities and callbacks are left out: some touch files or sockets as they are made.
    """
    from sklearn.utils import all_estimators

    packages = {_package_of(each.__module__) for _, each in all_estimators()}
    return packages | {"sklearn._loss", "sklearn.metrics"}


def _package_of(module: str) -> str:
    return ".".join(module.split(".")[:2])
