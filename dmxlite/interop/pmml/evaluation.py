"""Work out a form's expressions with NumPy, for a batch of cases at once.

Everything is a float, with NaN for missing: a condition is 0 or 1, and a text has a number.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from dmxlite.algorithms.forms.answers import Answer
from dmxlite.algorithms.forms.expressions import (
    COMPARISONS,
    Apply,
    BucketNumber,
    Choice,
    Derived,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
    is_compound,
)
from dmxlite.cases.schema import Scalar, state_key
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Floats, Indices

_Known: TypeAlias = dict[Input | Derived, Floats]
# Gives a value for each of some rows.
_Compiled: TypeAlias = Callable[[_Known, Indices], Floats]


def _and(left: Floats, right: Floats) -> Floats:
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _median(*values: Floats) -> Floats:
    rising, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    middles = np.take_along_axis(rising, np.stack([(counts - 1) // 2, counts // 2]), axis=0)
    return np.asarray(middles.mean(axis=0))


def _normal(values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(values))


_PAIRWISE: Mapping[Operator, Callable[[Floats, Floats], Any]] = {
    Operator.ADD: np.add,
    Operator.SUBTRACT: np.subtract,
    Operator.MULTIPLY: np.multiply,
    Operator.DIVIDE: lambda left, right: left / np.where(right == 0, np.nan, right),
    Operator.MAX: np.maximum,
    Operator.MIN: np.minimum,
    Operator.COALESCE: lambda left, right: np.where(np.isnan(left), right, left),
    Operator.AND: _and,
    Operator.OR: lambda left, right: 1 - _and(1 - left, 1 - right),
}
_OTHERS: Mapping[Operator, Callable[..., Any]] = {
    Operator.ABS: np.abs,
    Operator.EXP: np.exp,
    Operator.LN: np.log,
    Operator.POWER: np.power,
    Operator.SIN: np.sin,
    Operator.COS: np.cos,
    Operator.ASIN: np.arcsin,
    Operator.ATAN: np.arctan,
    Operator.NORMAL: _normal,
    Operator.MEDIAN: _median,
    Operator.FLOOR: np.floor,
    Operator.CLAMP: np.clip,
    Operator.SINGLE: lambda value: value.astype(np.float32),
    Operator.IF: lambda test, then, other: np.where(test == 1, then, other + test),
    Operator.EQUAL: np.equal,
    Operator.LESS: np.less,
    Operator.AT_MOST: np.less_equal,
    Operator.GREATER: np.greater,
    Operator.AT_LEAST: np.greater_equal,
    Operator.IS_MISSING: np.isnan,
    Operator.IS_PRESENT: lambda value: ~np.isnan(value),
    Operator.NOT: lambda test: 1 - test,
}


class Evaluator:
    """An answer's expressions, compiled once into NumPy functions and called for each batch."""

    def __init__(self, answer: Answer, states: Mapping[str, Sequence[Scalar]]) -> None:
        """`states` has the values that the codes of the discrete inputs stand for."""
        self._texts: dict[Scalar, int] = {}
        self._decoders = {name: self._numbers([None, *own]) for name, own in states.items()}
        self._definitions = [
            (name, self._compile(definition)) for name, definition in answer.definitions
        ]
        self._results = [*map(self._compile, answer.results)]

    def __call__(self, inputs: Mapping[str, Any], count: int) -> list[Floats]:
        """Return the answer's results for `count` cases, from each input's codes or numbers."""
        known: _Known = {
            Input(name): self._decoders[name].take(values) if name in self._decoders else values
            for name, values in inputs.items()
        }
        rows = np.arange(count)
        with np.errstate(all="ignore"):
            for name, compiled in self._definitions:
                known[name] = compiled(known, rows)
            results = [compiled(known, rows) for compiled in self._results]
        return [np.where(np.isinf(result), np.nan, result) for result in results]

    def _numbers(self, values: Sequence[Any]) -> Floats:
        """Turn constants into floats. Each distinct text gets a number of its own."""
        texts = self._texts
        return np.array(
            [
                texts.setdefault(state_key(value), len(texts))
                if isinstance(value, str)
                else to_number(value)
                for value in values
            ],
            dtype=np.float64,
        )

    def _compile(self, expression: Expression) -> _Compiled:
        match expression:
            case Input() | Derived():
                return lambda known, rows: known[expression].take(rows)
            case Apply():
                return _applying(expression.operator, [*map(self._compile, expression.arguments)])
            case IsIn():
                return _finding(self._compile(expression.subject), self._numbers(expression.keys))
            case Lookup():
                pick = _by_key(self._compile(expression.subject), self._numbers(expression.keys))
                return self._picking(pick, (*expression.values, expression.otherwise))
            case Choice():
                pick = _by_condition([*map(self._compile, expression.conditions)])
                return self._picking(pick, (*expression.values, expression.otherwise))
            case BucketNumber():
                return self._compile(expression.as_choice())
        (value,) = self._numbers([expression])
        return lambda _, rows: np.full(len(rows), value)

    def _picking(
        self, pick: Callable[[_Known, Indices], Indices], values: Sequence[Expression]
    ) -> _Compiled:
        """Compile a choice among values. Each is worked out only for the rows that take it."""
        varies = np.array(
            [is_compound(value) or isinstance(value, Input | Derived) for value in values]
        )
        compiled = {
            position: self._compile(values[position])
            for position in np.flatnonzero(varies).tolist()
        }
        constants = self._numbers(
            [None if position in compiled else v for position, v in enumerate(values)]
        )

        def evaluate(known: _Known, rows: Indices) -> Floats:
            picked = pick(known, rows)
            results, places = constants.take(picked), np.flatnonzero(varies.take(picked))
            places = places[np.argsort(picked[places], kind="stable")]
            for group in np.split(places, np.flatnonzero(np.diff(picked[places])) + 1):
                if len(group):
                    results[group] = compiled[picked[group[0]]](known, rows[group])
            return results

        return evaluate


def _applying(operator: Operator, arguments: Sequence[_Compiled]) -> _Compiled:
    def evaluate(known: _Known, rows: Indices) -> Floats:
        values = (argument(known, rows) for argument in arguments)
        if operator in _PAIRWISE:
            return reduce(_PAIRWISE[operator], values)
        given = [*values]
        results = np.asarray(_OTHERS[operator](*given), dtype=np.float64)
        if operator in COMPARISONS:
            results[np.isnan(given[0]) | np.isnan(given[1])] = np.nan
        return results

    return evaluate


def _finding(subject: _Compiled, keys: Floats) -> _Compiled:
    def evaluate(known: _Known, rows: Indices) -> Floats:
        values = subject(known, rows)
        is_found = values == keys[0] if len(keys) == 1 else np.isin(values, keys)
        return np.where(np.isnan(values), np.nan, is_found)

    return evaluate


def _by_key(subject: _Compiled, keys: Floats) -> Callable[[_Known, Indices], Indices]:
    """Compile a search for the first equal key's position, or else one past the last."""
    padded = np.append(keys, np.nan)
    order = np.argsort(padded, kind="stable")
    rising = padded[order]

    def pick(known: _Known, rows: Indices) -> Indices:
        places = rising.searchsorted(values := subject(known, rows))
        return np.where(rising[places] == values, order[places], len(keys))

    return pick


def _by_condition(conditions: Sequence[_Compiled]) -> Callable[[_Known, Indices], Indices]:
    """Compile a search for the first true condition's position, or else one past the last."""

    def pick(known: _Known, rows: Indices) -> Indices:
        picked, waiting = np.full(len(rows), len(conditions)), np.arange(len(rows))
        for position, condition in enumerate(conditions):
            if not len(waiting):
                break
            holds = condition(known, rows[waiting]) == 1
            picked[waiting[holds]], waiting = position, waiting[~holds]
        return picked

    return pick
