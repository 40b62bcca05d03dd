"""The functions that turn a regression's sum into a number or a probability."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from dmxlite.algorithms.forms.expressions import Definitions, Expression, Operator
from dmxlite.algorithms.forms.scorings import Link, Scores, Sum, Term
from dmxlite.interop.pmml.read.functions import negated, power

_add, _subtract, _divide, _exp = Operator.ADD, Operator.SUBTRACT, Operator.DIVIDE, Operator.EXP


def logistic(value: Expression) -> Expression:
    """Turn log odds into a probability."""
    return _divide(1.0, _add(1.0, _exp(negated(value))))


# The inverses of the links, by PMML's names for those.
TO_PROBABILITY: Mapping[str, Callable[[Expression], Expression]] = {
    "logit": logistic,
    "probit": Operator.NORMAL,
    "cloglog": lambda value: _subtract(1.0, _exp(negated(_exp(value)))),
    "loglog": lambda value: _exp(negated(_exp(negated(value)))),
    "cauchit": lambda value: _add(0.5, _divide(Operator.ATAN(value), math.pi)),
}
TO_NUMBER: Mapping[str, Callable[[Expression], Expression]] = {
    **TO_PROBABILITY,
    "softmax": logistic,
    "exp": _exp,
    "log": _exp,
    "logc": lambda value: _subtract(1.0, _exp(value)),
}


def with_parameter(link: str, parameter: float, value: Expression) -> Expression:
    """Invert `negbin`, `power` or `oddspower`. With a parameter of 0, the last two are logs."""
    if link == "negbin":
        return _divide(1.0, Operator.MULTIPLY(parameter, _subtract(_exp(negated(value)), 1.0)))
    if link == "power":
        return power(value, 1 / parameter) if parameter else _exp(value)
    if not parameter:
        return logistic(value)
    base = _add(1.0, Operator.MULTIPLY(parameter, value))
    return _divide(1.0, _add(1.0, power(base, -1 / parameter)))


def alone(value: Expression, definitions: Definitions) -> Sum:
    """Make a sum of one value."""
    return Sum(0.0, (Term(definitions.define("value", value), 1.0),))


def stated_shares(shares: Sequence[Expression], definitions: Definitions) -> Scores:
    """Make scores that are probabilities already."""
    return Scores(tuple(alone(share, definitions) for share in shares), Link.IDENTITY)


def cumulative_shares(reached: Sequence[Expression], definitions: Definitions) -> Scores:
    """Make scores from the chance of each state or an earlier one, for all but the last."""
    ends = [0.0, *(definitions.define("cumulative", chance) for chance in reached), 1.0]
    return stated_shares([_subtract(high, low) for low, high in pairwise(ends)], definitions)
