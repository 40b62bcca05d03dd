"""The condition that leads to each child of a split, as a caption and as PMML predicates."""

import math
from typing import NamedTuple

from dmxlite.algorithms.predicates import join_predicates, simple_predicate
from dmxlite.algorithms.trees.cuts import spell_cut
from dmxlite.cases.attributes import Attribute
from dmxlite.cases.codings import Buckets, Existence, Numbers, spell_bound
from dmxlite.cases.datatypes import DataType


class Condition(NamedTuple):
    caption: str
    predicates: tuple[str, ...]  # All of them hold.


def conditions_of(
    attribute: Attribute, bounds: list[float], default: int, has_missing: bool
) -> list[Condition]:
    """The children's conditions, which tell exactly where the training cases went."""
    if isinstance(attribute.field.coding, Numbers):
        conditions = _ranges(attribute, bounds)
        names_missing = math.isnan(bounds[-1])
    else:
        conditions = _states(attribute, bounds)
        names_missing = bounds[0] == 0 or isinstance(attribute.field.coding, Existence)
    if has_missing and not names_missing:
        caption, predicates = conditions[default]
        either = join_predicates(predicates), _predicate(attribute, "isMissing")
        caption += "" if caption.startswith("not ") else " or Missing"
        conditions[default] = Condition(caption, (join_predicates(either, "or"),))
    return [each._replace(caption=f"{attribute.short_name} {each.caption}") for each in conditions]


def _ranges(attribute: Attribute, bounds: list[float]) -> list[Condition]:
    data_type = attribute.field.coding.data_type
    cuts = [spell_cut(bound, data_type) for bound in bounds if math.isfinite(bound)]
    conditions = []
    for low, high in zip([None, *cuts], [*cuts, None], strict=True):
        terms = [f"{sign} {cut}" for sign, cut in ((">=", low), ("<", high)) if cut is not None]
        conditions.append(Condition(" and ".join(terms), _between(attribute, low, high)))
    conditions = conditions if cuts else [_other_than(attribute, 0)]
    return [*conditions, _state(attribute, 0)] if math.isnan(bounds[-1]) else conditions


def _states(attribute: Attribute, bounds: list[float]) -> list[Condition]:
    states = [int(bound) for bound in bounds if not math.isnan(bound)]
    conditions = [_state(attribute, state) for state in states]
    if len(states) == len(bounds):
        return conditions
    if isinstance(attribute.field.coding, Existence):
        return [*conditions, _state(attribute, 1 - states[0])]
    captions, predicates = zip(*(_other_than(attribute, state) for state in states), strict=True)
    return [*conditions, Condition(" and ".join(captions), tuple(each for (each,) in predicates))]


def _state(attribute: Attribute, state: int) -> Condition:
    coding, label = attribute.field.coding, attribute.labels[state]
    if not state or isinstance(coding, Existence):
        operator = "isNotMissing" if state else "isMissing"
        return Condition(f"= {label}", (_predicate(attribute, operator),))
    if isinstance(coding, Buckets):
        low, high = _bucket_ends(coding, state)
        caption = label if (low is None) != (high is None) else f"= {label}"
        return Condition(caption, _between(attribute, low, high))
    quoted = "'" + label.replace("'", "''") + "'" if coding.data_type is DataType.TEXT else label
    return Condition(f"= {quoted}", (_predicate(attribute, "equal", label),))


def _other_than(attribute: Attribute, state: int) -> Condition:
    coding = attribute.field.coding
    if not state:
        predicate = _predicate(attribute, "isNotMissing")
    elif isinstance(coding, Buckets):
        low, high = _bucket_ends(coding, state)
        outside = _between(attribute, high, low) if low or high else ()
        predicate = join_predicates(outside, "or") or _predicate(attribute, "isMissing")
        if (low is None) != (high is None):
            return Condition(f"< {low}" if low else f">= {high}", (predicate,))
    else:
        predicate = _predicate(attribute, "notEqual", attribute.labels[state])
    return Condition(f"not {_state(attribute, state).caption}", (predicate,))


def _bucket_ends(coding: Buckets, state: int) -> tuple[str | None, str | None]:
    """The first and the last bucket are open at their outer ends."""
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
