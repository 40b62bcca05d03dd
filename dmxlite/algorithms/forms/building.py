"""Helpers with which each algorithm's `export.py` describes its models as forms."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise
from typing import TypeAlias

import numpy as np

from dmxlite.algorithms.forms.expressions import (
    BucketNumber,
    Choice,
    Definitions,
    Expression,
    Input,
    Operator,
)
from dmxlite.algorithms.forms.scorings import (
    Estimate,
    Link,
    Scores,
    Scoring,
    Shares,
    Sum,
    Term,
    TreeForm,
    TreeNode,
    WeightTable,
)
from dmxlite.cases.attributes import Attributes, Buckets, Field, Numbers, States
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.common.arrays import Floats
from dmxlite.errors import NotSupportedError, bracket

# A target's form; None if the model has not learnt it.
Describer: TypeAlias = Callable[[int, Definitions], TreeForm | Scores | None]
FieldReader: TypeAlias = Callable[[Field], Expression]
# Odds below e to this power change no result, and databases raise an error on underflow.
_NEGLIGIBLE = -200.0
_LARGEST = 1e300
_SATURATED = 40.0  # The hyperbolic tangent of half of this rounds to 1.
_ADDED_AT_ONCE = 16


def describe_targets(attributes: Attributes, describe: Describer) -> list[Scoring]:
    """Return a scoring for each target: what `describe` gives or, failing that, its marginals.

    A model with a nested table is refused, since an export scores one flat row.
    """
    if nested := attributes.sequence or next(iter(attributes.tables), None):
        raise NotSupportedError(
            f"it uses the nested table {bracket(nested.name)}, and an export scores one flat row",
            hint="add a model without it to the structure, and export that",
        )
    targets = np.flatnonzero(attributes.is_target).tolist()
    return [_describe_target(attributes, target, describe) for target in targets]


def _describe_target(attributes: Attributes, target: int, describe: Describer) -> Scoring:
    field, counts = attributes.dense[target], attributes.counts_of(target)
    if not counts[1:].any():
        raise NotSupportedError(f"no training case had a value of {bracket(field.name)}")
    definitions, coding = Definitions(), field.coding
    form = describe(target, definitions) or _marginal(attributes, target)
    return Scoring(
        name=field.name,
        data_type=coding.data_type,
        states=() if isinstance(coding, Numbers) else tuple(coding.shown.to_pylist()[1:]),
        form=form,
        definitions=definitions.listed,
        counts=tuple(counts.tolist()),
    )


def _marginal(attributes: Attributes, target: int) -> TreeForm:
    counts, marginals = attributes.counts_of(target), attributes.marginals
    shares = counts / marginals.case_count
    if not attributes.is_continuous[target]:
        return TreeForm((TreeNode(fixed_shares(shares, counts), support=marginals.case_count),))
    mean, variance = float(marginals.means[target]), float(marginals.variances[target])
    return formula(Estimate(Sum(mean), float(shares[1]), variance))


def formula(estimate: Estimate) -> TreeForm:
    """Make the form of a plain formula, which is a tree of one node."""
    return TreeForm((TreeNode(estimate),))


def fixed_shares(probabilities: Floats, counts: Floats) -> Shares:
    """Make a leaf's answer from arrays that start with Missing."""
    state = int(probabilities[1:].argmax()) + 1
    return Shares(state, tuple(probabilities[1:].tolist()), tuple(counts[1:].tolist()))


def own_column(field: Field) -> Expression:
    """Read a field from the column of its name, as all but a blend's members do."""
    return Input(field.name)


def read_states(
    field: Field, definitions: Definitions, read: FieldReader = own_column
) -> tuple[Expression, tuple[Scalar, ...]]:
    """Return an expression that reads a field, and the value it gives for each state but Missing.

    A number has the one state Existing.
    """
    coding, value = field.coding, read(field)
    if isinstance(coding, States):
        return value, coding.values
    if isinstance(coding, Buckets):
        bucket = BucketNumber(value, coding.bounds[1:-1])
        subject = definitions.define(f"bucket({field.name})", bucket, DataType.LONG)
    else:
        exists = Operator.IF(Operator.IS_MISSING(value), 0, 1)
        subject = definitions.define(f"exists({field.name})", exists, DataType.LONG)
    return subject, tuple(range(1, coding.state_count))


class Sums:
    """Builds several sums at once. Weights end in an axis with an entry for each."""

    def __init__(
        self, constants: Floats, definitions: Definitions, read: FieldReader = own_column
    ) -> None:
        self._read = read
        self._constants = constants.copy()
        self._definitions = definitions
        self._terms: list[list[Term | WeightTable]] = [[] for _ in constants]

    def add_number(self, subject: Expression, weights: Floats) -> None:
        """Add to each sum its weight times the subject."""
        for terms, weight in zip(self._terms, weights.tolist(), strict=True):
            if weight:
                terms.append(Term(subject, weight))

    def add_states(self, field: Field, weights: Floats) -> None:
        """Add to each sum the weight of the field's state.

        `weights` has a row each, Missing first.
        """
        self._constants += weights[0]
        for terms, column in zip(self._terms, (weights[1:] - weights[0]).T, strict=True):
            if column.any():
                subject, keys = read_states(field, self._definitions, self._read)
                terms.append(WeightTable(subject, keys, tuple(column.tolist())))

    @property
    def built(self) -> tuple[Sum, ...]:
        """The sums as they stand."""
        return tuple(map(Sum, self._constants.tolist(), map(tuple, self._terms)))


def z_score(
    field: Field, mean: float, deviation: float, farthest: float, definitions: Definitions
) -> Expression:
    """Define a field's z-score, which is 0 if the value is missing.

    It is held within `farthest` before anything can overflow.
    """
    reach = min(farthest * deviation, _LARGEST)
    gap = Operator.SUBTRACT(Operator.COALESCE(Input(field.name), mean), mean)
    held = Operator.CLAMP(definitions.define(f"gap({field.name})", gap), -reach, reach)
    return definitions.define(f"z({field.name})", Operator.MULTIPLY(held, 1 / deviation))


def through_points(subject: Expression, points: Sequence[tuple[float, float]]) -> Expression:
    """Map a number by straight lines through rising points. The outer two lines run on."""
    *lines, last = (
        Operator.ADD(y, Operator.MULTIPLY(Operator.SUBTRACT(subject, x), (top - y) / (end - x)))
        for (x, y), (end, top) in pairwise(points)
    )
    tests = (Operator.LESS(subject, x) for x, _ in points[1:-1])
    return Choice(tuple(tests), tuple(lines), last) if lines else last


def define_total(label: str, parts: Iterable[Expression], definitions: Definitions) -> Expression:
    """Define the sum of many large parts, a few at a time, so that no definition is vast."""
    waiting = iter(parts)
    groups = iter(lambda: tuple(islice(waiting, _ADDED_AT_ONCE)), ())
    totals = [definitions.define(label, Operator.ADD(*group)) for group in groups] or [0.0]
    return totals[0] if len(totals) == 1 else define_total(label, totals, definitions)


def define_tanh(value: Expression, definitions: Definitions) -> Expression:
    """Define a hyperbolic tangent by the exponential, which every database has."""
    doubled = definitions.define("doubled", Operator.MULTIPLY(2.0, value))
    power = Operator.EXP(Operator.CLAMP(doubled, -_SATURATED, _SATURATED))
    fall = Operator.DIVIDE(2.0, Operator.ADD(power, 1.0))
    return definitions.define("tanh", Operator.SUBTRACT(1.0, fall))


def define_scores(
    sums: Sequence[Sum], definitions: Definitions
) -> tuple[list[Expression], Expression]:
    """Define a score for each sum, and return those and the highest."""
    scores = [definitions.define("score", total.expression) for total in sums]
    return scores, definitions.define("best", Operator.MAX(*scores))


def define_odds(
    scores: Sequence[Expression], best: Expression, definitions: Definitions
) -> list[Expression]:
    """Define each score's odds against the best, whose own are therefore 1."""
    gaps = (Operator.CLAMP(Operator.SUBTRACT(score, best), _NEGLIGIBLE, 0.0) for score in scores)
    return [definitions.define("odds", Operator.EXP(gap)) for gap in gaps]


def define_shares(sums: Sequence[Sum], definitions: Definitions) -> list[Expression]:
    """Define the softmax of the sums."""
    odds = define_odds(*define_scores(sums, definitions), definitions)
    total = definitions.define("total", Operator.ADD(*odds))
    return [definitions.define("share", Operator.DIVIDE(own_odds, total)) for own_odds in odds]


def mix(shares: Sequence[Expression], weights: Floats) -> Sum:
    """Return the weighted sum of some shares, without the terms of weight 0."""
    terms = map(Term, shares, weights.tolist())
    return Sum(0.0, tuple(term for term in terms if term.weight))


def smoothing(field: Field, case_count: float) -> tuple[float, float]:
    """Return the scale and floor by which `smoothed_prediction` turns a posterior into chances."""
    total = case_count + field.coding.state_count - field.not_null
    return case_count / total, 1 / total


def mixed_scores(
    field: Field,
    case_count: float,
    shares: Sequence[Expression],
    posteriors: Floats,
    definitions: Definitions,
) -> Scores:
    """Make the scores of a case that is shared among groups, each with a posterior of its own.

    `posteriors` is [state, group].
    """
    scale, floor = smoothing(field, case_count)
    presence = mix(shares, posteriors[1:].sum(axis=0) * scale).expression
    sums = tuple(mix(shares, row) for row in posteriors[1:])
    return Scores(sums, Link.PROPORTION, definitions.define("presence", presence), floor)


def softmax_scores(
    field: Field,
    case_count: float,
    sums: tuple[Sum, ...],
    states: Sequence[int],
    definitions: Definitions,
) -> Scores:
    """Make scores from the log odds of some of a target's states, among which Missing may be."""
    state_count = field.coding.state_count
    if list(states) == list(range(1, state_count)):
        return Scores(sums, Link.SOFTMAX, *smoothing(field, case_count))
    shares, posteriors = define_shares(sums, definitions), np.eye(state_count)[:, list(states)]
    return mixed_scores(field, case_count, shares, posteriors, definitions)
