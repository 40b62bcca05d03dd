"""The members of a blend. Each gives scores for a block of derived inputs.

A member may stand for the models of several folds. Their trees are listed together and their hidden
nodes stand side by side, with the values divided so that the sum is their mean.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.ensembles.model import Ensemble, validate_trees
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import counted

# Sums of trees that are logs are held below this, where no training case comes near.
HIGHEST_LOG = 50.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Member(ABC):
    """One learner of a blend."""

    @property
    @abstractmethod
    def inputs_read(self) -> Indices:
        """The derived inputs that it reads, rising."""

    @abstractmethod
    def scores(self, derived: Block) -> Floats:
        """Return its scores as [case, score]: log odds, or the target's z-score."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words how large it is."""

    @abstractmethod
    def validate(self, derived: Attributes, width: int) -> None:
        """Raise ValueError unless this saved member reads those inputs and gives `width` scores."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TreesMember(Member):
    """Boosted trees. With a `log_shift`, the score is the exponential of their sum, less that."""

    ensemble: Ensemble
    log_shift: float | None = None

    @property
    def inputs_read(self) -> Indices:
        return self.ensemble.bins.inputs

    def scores(self, derived: Block) -> Floats:
        return self.from_sums(self.ensemble.scores_of(derived).T)

    def from_sums(self, sums: Floats) -> Floats:
        """Turn the sums of the trees into scores."""
        if self.log_shift is None:
            return sums
        return np.asarray(np.exp(np.minimum(sums, HIGHEST_LOG)) - self.log_shift)

    def describe(self) -> str:
        return self.ensemble.describe()

    def validate(self, derived: Attributes, width: int) -> None:
        require_shape((width,), self.ensemble.baseline)
        validate_trees(self.ensemble, derived)


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkMember(Member):
    """A network, or without a hidden layer a linear model, of `Features.of(derived, inputs)`."""

    inputs: Indices
    network: Network

    @property
    def inputs_read(self) -> Indices:
        return self.inputs

    def scores(self, derived: Block) -> Floats:
        return self.network.scores(self.features(derived.attributes), derived)

    def features(self, derived: Attributes) -> Features:
        """Return the features that the network reads. They are worked out once."""
        if derived not in self._features:
            self._features[derived] = Features.of(derived, self.inputs)
        return self._features[derived]

    def describe(self) -> str:
        if hidden_count := self.network.hidden_count:
            return counted(hidden_count, "hidden node")
        return counted(len(self.network.first_layer) - 1, "term")

    def validate(self, derived: Attributes, width: int) -> None:
        require_rising(self.inputs, len(derived))
        hidden = self.network.hidden_count
        require_shape((len(self.features(derived)), hidden or width), self.network.first_layer)
        if self.network.second_layer is not None:
            require(hidden)
            require_shape((width, hidden + 1), self.network.second_layer)

    @cached_property
    def _features(self) -> dict[Attributes, Features]:
        return {}
