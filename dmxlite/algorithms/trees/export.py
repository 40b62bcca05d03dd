"""A tree in the neutral form of `algorithms.scoring`."""

import math
from collections.abc import Mapping, Sequence

from dmxlite.algorithms.deviations import Ageing, aged_estimate
from dmxlite.algorithms.forms import scorings
from dmxlite.algorithms.forms.building import describe_targets, fixed_shares, read_states
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Input, IsIn, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Route, Scoring, Shares, Sum, Term, TreeNode
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.attributes import Attributes, Field
from dmxlite.cases.schema import Scalar


def scorings_of(
    attributes: Attributes, trees: Mapping[int, Tree], ageings: Mapping[int, Sequence[Ageing]]
) -> list[Scoring]:
    def describe(target: int, definitions: Definitions) -> scorings.TreeForm | None:
        if (tree := trees.get(target)) is None:
            return None
        nodes = (
            TreeNode(
                _outcome(attributes, tree, node, ageings[target]),
                _routes(attributes, tree, node, definitions),
                float(tree.counts[node].sum()),
                name,
            )
            for node, name in enumerate(tree.ids.to_pylist())
        )
        return scorings.TreeForm(tuple(nodes))

    return describe_targets(attributes, describe)


def _routes(
    attributes: Attributes, tree: Tree, node: int, definitions: Definitions
) -> tuple[Route, ...]:
    """The child that takes missing values comes last, and takes whatever is left."""
    if tree.inputs[node] < 0:
        return ()
    field, default = attributes.dense[tree.inputs[node]], int(tree.defaults[node])
    bounds = {child: float(tree.bounds[child]) for child in tree.children(node)}
    children = {bound: child for child, bound in bounds.items() if not math.isnan(bound)}
    if field.is_continuous:
        routes, last = _ranges(Input(field.name), children), default
    else:
        routes, last = _states(field, children, default, definitions), children.get(0, default)
    return *(route for route in routes if route.node != last), Route(True, last)


def _ranges(value: Input, children: Mapping[float, int]) -> list[Route]:
    def between(low: float, high: float) -> Expression:
        ends = (Operator.AT_LEAST, low), (Operator.LESS, high)
        tests = [compare(value, end) for compare, end in ends if math.isfinite(end)]
        return Operator.AND(*tests) if tests else Operator.IS_PRESENT(value)

    lows = list(children)
    return [*map(Route, map(between, lows, [*lows[1:], math.inf]), children.values())]


def _states(
    field: Field, children: Mapping[float, int], default: int, definitions: Definitions
) -> list[Route]:
    subject, keys = read_states(field, definitions)
    grouped: dict[int, list[Scalar]] = {}
    for state, key in enumerate(keys, start=1):
        grouped.setdefault(children.get(state, default), []).append(key)
    return [Route(IsIn(subject, tuple(keys)), child) for child, keys in grouped.items()]


def _outcome(
    attributes: Attributes, tree: Tree, node: int, ageings: Sequence[Ageing]
) -> Shares | Estimate:
    """As `walk.estimate` has it."""
    if not tree.formulas:
        return fixed_shares(tree.probabilities[node], tree.counts[node])
    formulas, terms, shifts = tree.formulas, [], []
    formula, first = formulas[node], formulas.offsets[node]
    for at, regressor in enumerate(formula.regressors.tolist()):
        mean, slope = float(formula.means[at]), float(formula.coefficients[at])
        value = Operator.COALESCE(Input(attributes.dense[regressor].name), mean)
        low, high = (float(ends[first + at]) - mean for ends in (formulas.lows, formulas.highs))
        offset = Operator.SUBTRACT(value, mean)
        terms.append(Term(Operator.CLAMP(offset, low, high), slope))
        shifts.append(Operator.MULTIPLY(slope, offset))
    total, probability = Sum(formula.mean, tuple(terms)), float(tree.probabilities[node, 1])
    if not terms:
        return aged_estimate(
            Estimate(total, probability, formula.residual_variance), attributes, ageings
        )
    low, high = float(formulas.low[node]), float(formulas.high[node])
    free = Operator.CLAMP(Operator.ADD(*shifts), -tree.greatest_shift, tree.greatest_shift)
    held = Operator.CLAMP(total.expression, low, high)
    held_back = Operator.SUBTRACT(Operator.ADD(formula.mean, free), held)
    variance = Operator.ADD(
        formula.residual_variance,
        Operator.MULTIPLY(formulas.growth, Operator.MULTIPLY(free, free)),
        Operator.MULTIPLY(held_back, held_back),
    )
    return aged_estimate(Estimate(total, probability, variance, low, high), attributes, ageings)
