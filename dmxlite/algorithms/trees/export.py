"""A decision tree as a form, from which SQL and PMML are written."""

import math
from collections.abc import Mapping, Sequence

from dmxlite.algorithms.deviations import Ageing, aged_estimate
from dmxlite.algorithms.forms import scorings
from dmxlite.algorithms.forms.building import describe_targets, fixed_shares, read_states
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Input, IsIn, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Route, Scoring, Shares, Sum, Term, TreeNode
from dmxlite.algorithms.trees.conditions import InRange, InState, conditions_of
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.attributes import Attributes, Field
from dmxlite.cases.schema import Scalar


def scorings_of(
    attributes: Attributes, trees: Mapping[int, Tree], ageings: Mapping[int, Sequence[Ageing]]
) -> list[Scoring]:
    """Describe each target's tree, node for node."""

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
    """Return a split's routes. The child for missing values is last, and takes whatever is left."""
    if tree.inputs[node] < 0:
        return ()
    field, default = attributes.dense[tree.inputs[node]], int(tree.defaults[node])
    conditions = conditions_of(attributes, tree, node).items()
    if field.is_continuous:
        ranges = [(child, own) for child, own in conditions if isinstance(own, InRange)]
        routes, last = [Route(_in_range(field, own), child) for child, own in ranges], default
    else:
        children = {own.state: child for child, own in conditions if isinstance(own, InState)}
        routes, last = _states(field, children, default, definitions), children.get(0, default)
    return *(route for route in routes if route.node != last), Route(True, last)


def _in_range(field: Field, condition: InRange) -> Expression:
    value = Input(field.name)
    ends = (Operator.AT_LEAST, condition.low), (Operator.LESS, condition.high)
    tests = [compare(value, end) for compare, end in ends if math.isfinite(end)]
    return Operator.AND(*tests) if tests else Operator.IS_PRESENT(value)


def _states(
    field: Field, children: Mapping[int, int], default: int, definitions: Definitions
) -> list[Route]:
    subject, keys = read_states(field, definitions)
    grouped: dict[int, list[Scalar]] = {}
    for state, key in enumerate(keys, start=1):
        grouped.setdefault(children.get(state, default), []).append(key)
    return [Route(IsIn(subject, tuple(keys)), child) for child, keys in grouped.items()]


def _outcome(
    attributes: Attributes, tree: Tree, node: int, ageings: Sequence[Ageing]
) -> Shares | Estimate:
    """Describe a node's shares or, following `walk.estimate`, its formula."""
    if not tree.formulas:
        return fixed_shares(tree.probabilities[node], tree.counts[node])
    formulas, terms, shifts = tree.formulas, [], []
    formula, first = formulas[node], formulas.offsets[node]
    for term, regressor in enumerate(formula.regressors.tolist()):
        mean, slope = float(formula.means[term]), float(formula.coefficients[term])
        value = Operator.COALESCE(Input(attributes.dense[regressor].name), mean)
        low, high = (float(ends[first + term]) - mean for ends in (formulas.lows, formulas.highs))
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
