"""An estimator's own settings, offered as the parameters that USING can set."""

import math
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dmxlite.algorithms.parameters import AlgorithmParameter
from dmxlite.cases.schema import Scalar
from dmxlite.errors import InterfaceError, did_you_mean

_MOST_SEARCHED = 1000
_Setting = int | float | str | None


@dataclass(frozen=True)
class EstimatorArgument:
    """What a setting takes: any value that is safe to hand on, for the estimator to judge.

    Text could name a file, so it replaces only text.
    """

    takes_text: bool
    offered: tuple[str, ...] = ()  # Texts that the registration lists, and so vouches for.

    def read(self, value: Scalar) -> Scalar:
        """Return the value as it is. Raise ValueError for text that is not allowed."""
        if isinstance(value, int | float | None) or value in self.offered:
            return value
        if self.takes_text and isinstance(value, str):
            return value
        raise ValueError

    def __str__(self) -> str:
        texts = ["text"] if self.takes_text else map(repr, self.offered)
        return ", ".join([*texts, "a number, TRUE, FALSE or NULL"])


def arguments_of(estimator: Any) -> Iterator[AlgorithmParameter]:
    """Yield a parameter for each of the estimator's settings that is a number, text or None."""
    for key, value in estimator.get_params().items():
        if isinstance(value := _plain(value), _Setting):
            doc = f"{type(estimator).__name__}'s {key}."
            yield AlgorithmParameter(
                key.upper(), value, EstimatorArgument(isinstance(value, str)), doc
            )


def with_search(
    arguments: Mapping[str, AlgorithmParameter], key: str, values: Any
) -> AlgorithmParameter:
    """Return a parameter with the values that tuning is to try. DMX must be able to spell each."""
    if not (argument := arguments.get(key.upper())):
        hint = did_you_mean(key, arguments, most_listed=20)
        raise InterfaceError(f"search names {key}, which USING cannot set", hint=hint)
    is_list = isinstance(values, Collection) and not isinstance(values, str | bytes | Set | Mapping)
    if not is_list or not 0 < len(values) <= _MOST_SEARCHED:
        raise InterfaceError(f"search must list 1 to {_MOST_SEARCHED:,} values for {key}")
    choices = tuple(map(_plain, values))
    for choice in choices:
        if not (
            math.isfinite(choice) if isinstance(choice, float) else isinstance(choice, _Setting)
        ):
            hint = "give finite numbers, text, True, False or None"
            raise InterfaceError(f"search cannot try {choice!r:.80} for {key}", hint=hint)
    texts = tuple(choice for choice in choices if isinstance(choice, str))
    allowed = EstimatorArgument(isinstance(argument.default, str), texts)
    return replace(argument, allowed=allowed, search=choices)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
