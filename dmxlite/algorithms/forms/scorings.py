"""The forms that a model's scoring takes: a tree of conditions, a score per state, or rules.

They describe a query that maps every input. States count from 1, since 0 is Missing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from dmxlite.algorithms.forms.expressions import Definition, Expression, Lookup, Operator
from dmxlite.algorithms.thresholds import CodedThreshold
from dmxlite.cases.schema import DataType, Scalar

NOWHERE = -1


class Term(NamedTuple):
    """An expression times a weight."""

    subject: Expression
    weight: float


class WeightTable(NamedTuple):
    """A weight per key. Any other value adds nothing, and neither does a missing one."""

    subject: Expression
    keys: tuple[Scalar, ...]
    weights: tuple[float, ...]


@dataclass(frozen=True)
class Sum:
    """A constant plus some weighted terms."""

    constant: float
    terms: tuple[Term | WeightTable, ...] = ()

    @property
    def expression(self) -> Expression:
        """The sum as one expression."""
        parts = (
            Operator.MULTIPLY(term.weight, term.subject)
            if isinstance(term, Term)
            else Lookup(*term, 0.0)
            for term in self.terms
        )
        return Operator.ADD(self.constant, *parts)

    def rescaled(self, factor: float, shift: float) -> "Sum":
        """Return the sum that is this one times `factor`, plus `shift`."""
        terms = tuple(
            term._replace(weights=tuple(weight * factor for weight in term.weights))
            if isinstance(term, WeightTable)
            else term._replace(weight=term.weight * factor)
            for term in self.terms
        )
        return Sum(self.constant * factor + shift, terms)


@dataclass(frozen=True)
class Shares:
    """A fixed answer for a discrete target. Both tuples leave out Missing, which has the rest."""

    state: int
    probabilities: tuple[float, ...]
    counts: tuple[float, ...]


@dataclass(frozen=True)
class Estimate:
    """A number, held between `low` and `high`. `probability` is that of there being one."""

    sum: Sum
    probability: Expression = 1.0
    variance: Expression = None
    low: float = -math.inf
    high: float = math.inf


class Route(NamedTuple):
    """A way on from a tree's node, for the cases that meet a condition."""

    condition: Expression
    node: int  # A later node; the node itself, to stay there; or NOWHERE, for no prediction.


@dataclass(frozen=True)
class TreeNode:
    """A node of a tree. A case takes the first route whose condition holds, or else stays."""

    outcome: Shares | Estimate | None
    routes: tuple[Route, ...] = ()
    support: float = 0.0
    name: str = ""
    caption: str = ""


@dataclass(frozen=True)
class TreeForm:
    """A tree of conditions, the root first. A plain formula is a tree of one node."""

    nodes: tuple[TreeNode, ...]

    def ends(self) -> Iterator[tuple[int, Shares | Estimate]]:
        """Yield the number and outcome of each node at which a case can end with a prediction."""
        for number, node in enumerate(self.nodes):
            passes_on = any(route.condition is True for route in node.routes)
            if node.outcome and (not passes_on or number in (to for _, to in node.routes)):
                yield number, node.outcome


class Link(Enum):
    """How scores become shares that add up to 1."""

    SOFTMAX = "softmax"
    PROPORTION = "proportion"
    IDENTITY = "identity"  # They are the shares already.
    WINNER = "winner"  # The highest takes all.


@dataclass(frozen=True)
class Scores:
    """A score for each state. The highest wins. On a tie, the lowest rank does, or else the first.

    `link` turns the scores into shares, and a probability is `share * scale + floor`.
    """

    sums: tuple[Sum, ...]
    link: Link
    scale: Expression = 1.0
    floor: float = 0.0
    tie_ranks: tuple[Expression, ...] = ()


class Fallback(NamedTuple):
    """What a case gets if it meets `condition` and would otherwise have no prediction."""

    condition: Expression
    value: float  # The number of a state, or an estimate.
    probabilities: tuple[float, ...] = ()  # Of each state.


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How one column is predicted, or how a case's cluster is found."""

    name: str
    data_type: DataType
    states: tuple[Scalar, ...]  # What a prediction of each returns. A number has none.
    form: TreeForm | Scores
    definitions: tuple[Definition, ...] = ()
    counts: tuple[float, ...] = ()  # Training cases per state, Missing first; if they are known.
    finds_clusters: bool = False
    requirement: Expression = True  # A case that fails it gets no prediction.
    fallback: Fallback | None = None
    threshold: CodedThreshold | None = None  # For `Scores`. A tree's nodes name their own states.


class Rule(NamedTuple):
    """An association rule: cases that hold the items on the left also hold the one on the right."""

    left: tuple[int, ...]
    right: int
    support: int
    probability: float


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    """Rules over numbered items. Supports count cases."""

    table: str
    key: str
    data_type: DataType
    case_count: int
    items: tuple[Scalar, ...]
    supports: dict[tuple[int, ...], int]  # Of itemsets, whose items rise.
    rules: tuple[Rule, ...]
    most_predicted: int = 0
