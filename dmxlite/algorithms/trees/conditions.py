"""The condition that leads to each child of a split, and its wording as a caption and predicates.

The content and the exports both read a split through `conditions_of`.
"""

import math
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import NamedTuple, TypeAlias

from dmxlite.algorithms.content import join_predicates, simple_predicate
from dmxlite.algorithms.trees.cuts import spell_cut
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.attributes import Attribute, Attributes, Buckets, Existence, spell_bound
from dmxlite.cases.schema import DataType


@dataclass(frozen=True)
class InRange:
    """A number from `low` up to, but not including, `high`. Either end may be infinite."""

    low: float
    high: float


@dataclass(frozen=True)
class InState:
    """One state. State 0, Missing, can also be a child of a split on a number."""

    state: int


@dataclass(frozen=True)
class InOtherState:
    """Any state but those that the child's siblings name."""

    named: tuple[int, ...]


Condition: TypeAlias = InRange | InState | InOtherState


class Wording(NamedTuple):
    """A condition as text: a caption for people, and PMML predicates that must all hold."""

    caption: str
    predicates: tuple[str, ...]


def conditions_of(attributes: Attributes, tree: Tree, node: int) -> dict[int, Condition]:
    """Return the condition that leads to each child of a split, under the child's number.

    A value that meets none of them goes to the node's default child.
    """
    children = tree.children(node)
    bounds = tree.bounds[children.start : children.stop].tolist()
    named = [bound for bound in bounds if not math.isnan(bound)]
    conditions: list[Condition]
    if attributes.is_continuous[tree.inputs[node]]:
        conditions = [*starmap(InRange, pairwise([*named, math.inf])), InState(0)]
    else:
        states = tuple(map(int, named))
        conditions = [*map(InState, states), InOtherState(states)]
    # The last condition is used only if there is a child whose bound is NaN.
    return dict(zip(children, conditions, strict=False))


def wordings_of(attributes: Attributes, tree: Tree, node: int) -> list[Wording]:
    """Word the conditions of a split's children so as to tell where every training case went."""
    attribute, conditions = attributes[tree.inputs[node]], conditions_of(attributes, tree, node)
    wordings = {child: _wording(attribute, condition) for child, condition in conditions.items()}
    is_existence = isinstance(attribute.field.coding, Existence)
    if tree.has_missing[node] and not (is_existence or InState(0) in conditions.values()):
        default = int(tree.defaults[node])
        caption, predicates = wordings[default]
        either = join_predicates(predicates), _predicate(attribute, "isMissing")
        caption += "" if caption.startswith("not ") else " or Missing"
        wordings[default] = Wording(caption, (join_predicates(either, "or"),))
    name = attribute.short_name
    return [Wording(f"{name} {caption}", predicates) for caption, predicates in wordings.values()]


def _wording(attribute: Attribute, condition: Condition) -> Wording:
    match condition:
        case InRange():
            return _range(attribute, condition)
        case InState():
            return _state(attribute, condition.state)
        case InOtherState():
            return _other_states(attribute, condition.named)


def _range(attribute: Attribute, condition: InRange) -> Wording:
    data_type = attribute.field.coding.data_type
    low, high = (
        spell_cut(end, data_type) if math.isfinite(end) else None
        for end in (condition.low, condition.high)
    )
    terms = [f"{sign} {cut}" for sign, cut in ((">=", low), ("<", high)) if cut is not None]
    if not terms:
        return _other_than(attribute, 0)
    return Wording(" and ".join(terms), _between(attribute, low, high))


def _other_states(attribute: Attribute, named: tuple[int, ...]) -> Wording:
    if isinstance(attribute.field.coding, Existence):
        return _state(attribute, 1 - named[0])
    captions, predicates = zip(*(_other_than(attribute, state) for state in named), strict=True)
    return Wording(" and ".join(captions), tuple(predicate for (predicate,) in predicates))


def _state(attribute: Attribute, state: int) -> Wording:
    coding, label = attribute.field.coding, attribute.labels[state]
    if not state or isinstance(coding, Existence):
        operator = "isNotMissing" if state else "isMissing"
        return Wording(f"= {label}", (_predicate(attribute, operator),))
    if isinstance(coding, Buckets):
        low, high = _bucket_ends(coding, state)
        caption = label if (low is None) != (high is None) else f"= {label}"
        return Wording(caption, _between(attribute, low, high))
    quoted = "'" + label.replace("'", "''") + "'" if coding.data_type is DataType.TEXT else label
    return Wording(f"= {quoted}", (_predicate(attribute, "equal", label),))


def _other_than(attribute: Attribute, state: int) -> Wording:
    coding = attribute.field.coding
    if not state:
        predicate = _predicate(attribute, "isNotMissing")
    elif isinstance(coding, Buckets):
        low, high = _bucket_ends(coding, state)
        outside = _between(attribute, high, low) if low or high else ()
        predicate = join_predicates(outside, "or") or _predicate(attribute, "isMissing")
        if (low is None) != (high is None):
            return Wording(f"< {low}" if low else f">= {high}", (predicate,))
    else:
        predicate = _predicate(attribute, "notEqual", attribute.labels[state])
    return Wording(f"not {_state(attribute, state).caption}", (predicate,))


def _bucket_ends(coding: Buckets, state: int) -> tuple[str | None, str | None]:
    """Spell a bucket's two ends. The first and the last bucket have None at their outer ends."""
    low, high = (
        spell_bound(bound, coding.data_type) for bound in coding.bounds[state - 1 : state + 1]
    )
    return low if state > 1 else None, high if state < coding.state_count - 1 else None


def _between(attribute: Attribute, low: str | None, high: str | None) -> tuple[str, ...]:
    ends = (("greaterOrEqual", low), ("lessThan", high))
    predicates = tuple(_predicate(attribute, *end) for end in ends if end[1] is not None)
    return predicates or (_predicate(attribute, "isNotMissing"),)


def _predicate(attribute: Attribute, operator: str, value: str | None = None) -> str:
    return simple_predicate(attribute.name, operator, value)
