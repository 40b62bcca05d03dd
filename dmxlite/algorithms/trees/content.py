"""The trees as `.CONTENT` lists them, depth first. A column is built only if a query reads it.

The condition that leads to each child of a split, as a caption and as PMML predicates.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import (
    NODE_COLUMNS,
    Content,
    ContentNode,
    DistributionRow,
    NodeType,
    histogram,
    join_predicates,
    simple_predicate,
)
from dmxlite.algorithms.formulas import formula_rows
from dmxlite.algorithms.trees.tree import Tree, spell_cut
from dmxlite.cases.attributes import Attribute, Attributes, Buckets, Existence, Numbers, spell_bound
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats

ROOT_ID = "0"
_ROOT = ContentNode(node_unique_name=ROOT_ID, parent_unique_name=None, node_type=NodeType.MODEL)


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


def content_of(attributes: Attributes, trees: Sequence[Tree]) -> Content:
    listings = [_Listing(attributes, tree) for tree in trees]

    def build(name: str) -> pa.Array:
        parts = [pa.array([getattr(_ROOT, name.lower())], NODE_COLUMNS[name])]
        for listing in listings:
            values = pa.array(_COLUMNS[name](listing), NODE_COLUMNS[name])
            parts.append(values.take(listing.depth_first))
        return pa.concat_arrays(parts)

    return Content(1 + sum(map(len, trees)), {name: partial(build, name) for name in NODE_COLUMNS})


@dataclass(frozen=True)
class _Listing:
    """One tree's columns, in the order of its node numbers."""

    attributes: Attributes
    tree: Tree

    @cached_property
    def depth_first(self) -> pa.Array:
        order, stack = [], [0]
        while stack:
            order.append(stack.pop())
            stack += reversed(self.tree.children(order[-1]))
        return pa.array(order)

    @cached_property
    def supports(self) -> Floats:
        return np.asarray(self.tree.counts.sum(axis=1))

    @cached_property
    def conditions(self) -> list[Condition]:
        tree, conditions = self.tree, [Condition("All", ())]
        for node in np.flatnonzero(tree.inputs >= 0).tolist():
            children = tree.children(node)
            conditions += conditions_of(
                self.attributes[tree.inputs[node]],
                tree.bounds[children.start : children.stop].tolist(),
                tree.defaults[node] - children.start,
                tree.has_missing[node],
            )
        return conditions

    def paths(self, step: Callable[[Condition], tuple[str, ...]]) -> list[tuple[str, ...]]:
        paths: list[tuple[str, ...]] = [()]
        for parent, condition in zip(self.tree.parents[1:], self.conditions[1:], strict=True):
            paths.append(paths[parent] + step(condition))
        return paths

    def captions(self) -> list[str]:
        return [condition.caption for condition in self.conditions]

    def descriptions(self) -> list[str]:
        return [" and ".join(path) or "All" for path in self.paths(lambda step: (step.caption,))]

    def rules(self) -> list[str]:
        return [join_predicates(path) for path in self.paths(lambda step: step.predicates)]

    def parent_ids(self) -> list[str]:
        return [ROOT_ID, *self.tree.ids.take(self.tree.parents[1:]).to_pylist()]

    def types(self) -> list[int]:
        root = NodeType.REGRESSION_TREE if self.tree.formulas else NodeType.TREE
        below = np.where(self.tree.inputs[1:] < 0, NodeType.DISTRIBUTION, NodeType.INTERIOR)
        return [root, *below.tolist()]

    def distributions(self) -> list[list[DistributionRow]]:
        tree, target = self.tree, self.attributes[self.tree.target]
        nodes = enumerate(zip(tree.counts, tree.probabilities, strict=True))
        if not tree.formulas:
            return [histogram(target, *states) for _, states in nodes]
        return [
            formula_rows(self.attributes, tree.target, tree.formulas[node], *states)
            for node, states in nodes
        ]


_COLUMNS: dict[str, Callable[[_Listing], Any]] = {
    "NODE_UNIQUE_NAME": lambda each: each.tree.ids,
    "PARENT_UNIQUE_NAME": _Listing.parent_ids,
    "NODE_TYPE": _Listing.types,
    "ATTRIBUTE_NAME": lambda each: [each.attributes[each.tree.target].name] * len(each.tree),
    "NODE_CAPTION": _Listing.captions,
    "NODE_DESCRIPTION": _Listing.descriptions,
    "NODE_RULE": _Listing.rules,
    "MARGINAL_RULE": lambda each: [join_predicates(step.predicates) for step in each.conditions],
    "NODE_PROBABILITY": lambda each: each.supports / each.supports[0],
    "MARGINAL_PROBABILITY": lambda each: each.supports / each.supports[each.tree.parents.clip(0)],
    "NODE_DISTRIBUTION": _Listing.distributions,
    "NODE_SUPPORT": lambda each: each.supports,
    "MSOLAP_MODEL_COLUMN": lambda each: [each.attributes[each.tree.target].column] * len(each.tree),
    "MSOLAP_NODE_SCORE": lambda each: each.tree.gains,
    "MSOLAP_NODE_SHORT_CAPTION": _Listing.captions,
}
