"""Turning any form into plain expressions, which SQL can spell and NumPy can evaluate."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dmxlite.algorithms.forms.building import define_odds, define_scores
from dmxlite.algorithms.forms.expressions import (
    Apply,
    BucketNumber,
    Choice,
    Definition,
    Definitions,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
    parts_of,
)
from dmxlite.algorithms.forms.scorings import (
    NOWHERE,
    Estimate,
    Fallback,
    Link,
    Scores,
    Scoring,
    Shares,
    TreeForm,
)
from dmxlite.algorithms.thresholds import CodedThreshold
from dmxlite.cases.schema import DataType, Scalar

# A tree is walked this many levels at a time, since databases limit how deep CASE may nest.
_LEVELS = 4
_UNRANKED = 1e18


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A prediction's figures as expressions. All are missing for a case that gets no prediction."""

    value: Expression  # The number of the predicted state, or the estimate.
    probability: Expression  # Of `value`.
    probabilities: tuple[Expression, ...] = ()  # Of each state.
    variance: Expression = None
    node: Expression = None
    definitions: tuple[Definition, ...] = ()

    @property
    def results(self) -> tuple[Expression, ...]:
        """All of those expressions, without the definitions that they refer to."""
        return self.value, self.probability, self.variance, self.node, *self.probabilities


def answer_of(scoring: Scoring) -> Answer:
    """Write out a scoring as an expression for each figure of its prediction."""
    definitions = Definitions(scoring.definitions)
    return replace(answer_within(scoring, definitions), definitions=definitions.listed)


def answer_within(scoring: Scoring, definitions: Definitions) -> Answer:
    """Do as `answer_of`, but add to definitions that hold the scoring's own already."""
    if isinstance(scoring.form, Scores):
        answer = _of_scores(scoring.form, scoring.requirement, definitions)
        if scoring.threshold:
            answer = _by_threshold(answer, scoring.threshold, definitions)
    else:
        node = _given(scoring.requirement, _walk(scoring.form, definitions))
        node = definitions.define("node", node, DataType.LONG)
        of_tree = _of_shares if scoring.states else _of_estimates
        answer = replace(of_tree(node, scoring.form, definitions), node=node)
    return _with_fallback(answer, scoring.fallback, definitions) if scoring.fallback else answer


def _with_fallback(answer: Answer, fallback: Fallback, definitions: Definitions) -> Answer:
    applies = Operator.AND(fallback.condition, Operator.IS_MISSING(answer.value))
    value = Choice((applies,), (fallback.value,), answer.value)
    by_state = zip(fallback.probabilities, answer.probabilities, strict=True)
    best = max(fallback.probabilities, default=1.0)
    return replace(
        answer,
        value=definitions.define("state", value, DataType.LONG) if answer.probabilities else value,
        probability=Choice((applies,), (best,), answer.probability),
        probabilities=tuple(Choice((applies,), (prior,), own) for prior, own in by_state),
    )


def _given(requirement: Expression, value: Expression) -> Expression:
    return value if requirement is True else Choice((requirement,), (value,))


def _of_scores(form: Scores, requirement: Expression, definitions: Definitions) -> Answer:
    scores, best = define_scores(form.sums, definitions)
    are_logs = form.link in (Link.SOFTMAX, Link.WINNER)
    odds = define_odds(scores, best, definitions) if are_logs else scores
    total = Operator.ADD(*odds)
    if form.link is Link.IDENTITY:
        total = _given(Operator.IS_PRESENT(total), 1.0)
    total = definitions.define("total", _given(requirement, total))
    wins = [Operator.AT_LEAST(score, best) for score in scores]
    if form.tie_ranks:
        ranks = [
            definitions.define("rank", Choice((is_best,), (rank,), _UNRANKED))
            for is_best, rank in zip(wins, form.tie_ranks, strict=True)
        ]
        lowest = definitions.define("lowest", Operator.MIN(*ranks))
        wins = [Operator.AT_MOST(rank, lowest) for rank in ranks]
    numbers = range(1, len(scores) + 1)
    winner = Choice((Operator.IS_MISSING(total), *wins), (None, *numbers))
    state = definitions.define("state", winner, DataType.LONG)
    if form.link is Link.WINNER:
        wholly = tuple(Operator.IF(Operator.EQUAL(state, number), 1.0, 0.0) for number in numbers)
        return Answer(value=state, probability=1.0, probabilities=wholly)

    def probability(own_odds: Expression) -> Expression:
        share = Operator.DIVIDE(own_odds, total)
        if (form.scale, form.floor) == (1, 0):
            return share
        return Operator.ADD(Operator.MULTIPLY(share, form.scale), form.floor)

    return Answer(
        value=state,
        probability=probability(1.0 if are_logs else best),
        probabilities=tuple(map(probability, odds)),
    )


def _by_threshold(answer: Answer, threshold: CodedThreshold, definitions: Definitions) -> Answer:
    """Choose the state as `predicted_states` does."""
    chances = {
        number: definitions.define("chance", probability)
        for number, probability in enumerate(answer.probabilities, start=1)
    }
    least: Expression = threshold.least
    if threshold.if_known:
        least = Operator.MULTIPLY(least, Operator.ADD(*chances.values()))
    others = {number: chance for number, chance in chances.items() if number != threshold.state}
    best = definitions.define("best", Operator.MAX(*others.values()))
    tests = (
        Operator.AT_LEAST(chances[threshold.state], least),
        *(Operator.AT_LEAST(chance, best) for chance in others.values()),
    )
    state = definitions.define("state", Choice(tests, (threshold.state, *others)), DataType.LONG)
    probabilities = tuple(chances.values())
    probability = Lookup(state, tuple(chances), probabilities)
    return Answer(value=state, probability=probability, probabilities=probabilities)


def _walk(tree: TreeForm, definitions: Definitions) -> Expression:
    """Return an expression for the number of the node at which a case ends."""
    waiting: list[int] = []

    def descend(node: int, levels: int) -> Expression:
        if not (routes := tree.nodes[node].routes):
            return node
        if not levels:
            waiting.append(node)
            return node
        conditions, nodes = zip(*routes, strict=True)
        ends = {
            to: None if to == NOWHERE else to if to == node else descend(to, levels - 1)
            for to in dict.fromkeys(nodes)
        }
        children = [to for to in nodes if to > node]
        if len(set(children)) == len(children):
            return _first(conditions, [ends[to] for to in nodes], node)
        # Two routes to one child must not spell out its subtree twice.
        return Lookup(_first(conditions, nodes, node), tuple(ends), tuple(ends.values()), node)

    reached = descend(0, _LEVELS)
    while waiting:
        starts, reached = tuple(waiting), definitions.define("node", reached, DataType.LONG)
        waiting.clear()
        reached = Lookup(
            reached, starts, tuple(descend(start, _LEVELS) for start in starts), reached
        )
    return reached


def _first(
    conditions: Sequence[Expression], values: Sequence[Expression], otherwise: Expression
) -> Expression:
    count = next(
        (position for position, condition in enumerate(conditions) if condition is True),
        len(conditions),
    )
    otherwise = (*values, otherwise)[count]
    if not count:
        return otherwise
    return Choice(tuple(conditions[:count]), tuple(values[:count]), otherwise)


def _by_node(node: Expression, values: Mapping[int, Expression]) -> Expression:
    if isinstance(node, int):
        return values.get(node)
    return Lookup(node, tuple(values), tuple(values.values())) if values else None


def _of_shares(node: Expression, tree: TreeForm, definitions: Definitions) -> Answer:
    ends = {end: shares for end, shares in tree.ends() if isinstance(shares, Shares)}
    by_state = zip(*(shares.probabilities for shares in ends.values()), strict=True)
    state = _by_node(node, {end: shares.state for end, shares in ends.items()})
    best = {end: shares.probabilities[shares.state - 1] for end, shares in ends.items()}
    return Answer(
        value=definitions.define("state", state, DataType.LONG),
        probability=_by_node(node, best),
        probabilities=tuple(_by_node(node, dict(zip(ends, row, strict=True))) for row in by_state),
    )


def _of_estimates(node: Expression, tree: TreeForm, definitions: Definitions) -> Answer:
    ends = {end: estimate for end, estimate in tree.ends() if isinstance(estimate, Estimate)}
    sums = _by_node(node, {end: estimate.sum.expression for end, estimate in ends.items()})
    value = definitions.define("estimate", sums)
    lows = {end: estimate.low for end, estimate in ends.items() if math.isfinite(estimate.low)}
    highs = {end: estimate.high for end, estimate in ends.items() if math.isfinite(estimate.high)}
    for limits, exceeds in (lows, Operator.LESS), (highs, Operator.GREATER):
        if (limit := definitions.define("limit", _by_node(node, limits))) is not None:
            value = definitions.define("held", Choice((exceeds(value, limit),), (limit,), value))
    probability = _by_node(node, {end: estimate.probability for end, estimate in ends.items()})
    return Answer(
        value=value,
        probability=Choice((Operator.IS_PRESENT(value),), (probability,)),
        variance=_by_node(node, {end: estimate.variance for end, estimate in ends.items()}),
    )


@dataclass
class Uses:
    """What some answers do with their inputs."""

    keys: dict[str, dict[Scalar, None]] = field(default_factory=dict)  # What each is matched with.
    computed: set[str] = field(default_factory=set)  # Those that are not only matched.
    texts: dict[str, None] = field(default_factory=dict)  # All the text that they hold.

    def add(self, answer: Answer) -> None:
        """Note every input and text in the answer's expressions."""
        waiting = [*answer.results, *(expression for _, expression in answer.definitions)]
        while waiting:
            waiting += self._note(waiting.pop())

    def values_of(self, name: str, data_type: DataType) -> list[Scalar]:
        """List the values of an input that the answers can tell from any other."""
        is_passed_on = data_type is DataType.TEXT and name in self.computed
        return [*self.keys.get(name, ()), *(self.texts if is_passed_on else ())]

    def _note(self, expression: Expression) -> Iterator[Expression]:
        parts = parts_of(expression)
        match expression:
            case str():
                self.texts[expression] = None
            case Input():
                self.computed.add(expression.name)
            case BucketNumber():
                parts += expression.cuts
            case Apply(Operator.IS_MISSING | Operator.IS_PRESENT, (Input(),)):
                parts = ()
            case IsIn(subject, keys) | Lookup(subject, keys):
                parts += tuple(key for key in keys if isinstance(key, str))
                if isinstance(subject, Input):
                    self.keys.setdefault(subject.name, {}).update(dict.fromkeys(keys))
                    parts = parts[1:]
        return iter(parts)
