"""Listed itemsets and rules as numbered nodes with captions, a column at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.algorithms.association.items import Items
from dmxlite.algorithms.association.itemsets import Itemsets
from dmxlite.algorithms.association.rules import Rules
from dmxlite.cases.arrays import Codes, Indices, Mask
from dmxlite.cases.attributes import Attributes
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_TEXT_BYTES


class ItemNames(NamedTuple):
    """Text per item."""

    short: pa.Array
    long: pa.Array
    state: pa.Array

    def attribute(self, long_names: bool) -> pa.Array:
        return self.long if long_names else self.short

    def conditions(self, long_names: bool) -> pa.Array:
        return pc.binary_join_element_wise(self.attribute(long_names), self.state, " = ")


@dataclass(frozen=True, eq=False)
class RuleNodes:
    """Node 0 is the root. The itemsets follow, then the rules."""

    attributes: Attributes
    items: Items
    itemsets: Itemsets
    is_listed: Mask
    rules: Rules

    @cached_property
    def listed(self) -> Indices:
        """The itemsets in node order: by size, and from the rarest item."""
        rarest_first = np.flatnonzero(self.is_listed)[::-1]
        sizes = self.itemsets.size[rarest_first].astype(np.uint8)
        return rarest_first[np.argsort(sizes, kind="stable")]

    @property
    def first_rule(self) -> int:
        return len(self.listed) + 1

    def __len__(self) -> int:
        return self.first_rule + len(self.rules)

    @cached_property
    def names(self) -> ItemNames:
        attributes = [self.attributes[index] for index in self.items.attribute.tolist()]
        states = zip(attributes, self.items.state.tolist(), strict=True)
        return ItemNames(
            short=pa.array([attribute.short_name for attribute in attributes], pa.string()),
            long=pa.array([attribute.name for attribute in attributes], pa.string()),
            state=pa.array([attribute.labels[state] for attribute, state in states], pa.string()),
        )

    def items_in(self, node: int) -> list[int]:
        if node < self.first_rule:
            itemset, right = self.listed[node - 1] if node else 0, []
        else:
            rule = node - self.first_rule
            itemset, right = self.rules.left[rule], [int(self.rules.right[rule])]
        return [*self.itemsets.members(np.array([itemset]))[1].tolist(), *right]

    def itemset_ids(self, itemsets: Indices) -> pa.Array:
        """Empty for a hidden one."""
        return as_text(self._node_of[itemsets], ~self.is_listed[itemsets]).fill_null("")

    @cached_property
    def _node_of(self) -> Indices:
        node = np.zeros(len(self.itemsets), dtype=np.int64)
        node[self.listed] = np.arange(1, self.first_rule)
        return node

    def rule_ids(self, rules: Indices) -> pa.Array:
        """Null for -1."""
        return as_text(rules + self.first_rule, rules < 0)

    def rule_members(self, rules: Indices) -> tuple[Indices, Codes]:
        """The offsets and items of some rules, each with its right side last."""
        offsets, members = self.itemsets.members(self.rules.left[rules], spare=1)
        members[offsets[1:] - 1] = self.rules.right[rules]
        return offsets, members

    def itemset_captions(self, itemsets: Indices, conditions: pa.Array) -> pa.Array:
        return _captions(*self.itemsets.members(itemsets), conditions, [""])

    def rule_captions(self, rules: Indices, conditions: pa.Array) -> pa.Array:
        return _captions(*self.rule_members(rules), conditions, ["", " -> "])

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest of each measure; zeros where there is nothing to measure."""
        measures = {
            "SUPPORT": self.itemsets.support[self.is_listed],
            "ITEMSET_SIZE": self.itemsets.size[self.is_listed],
            "PROBABILITY": self.rules.probability,
            "LIFT": self.rules.importance,
        }
        return {
            name: (float(values.min()), float(values.max())) if len(values) else (0, 0)
            for name, values in measures.items()
        }


def as_text(numbers: NDArray[Any], is_null: Mask | None = None) -> pa.Array:
    return pa.array(numbers, mask=is_null).cast(pa.string())


def _captions(
    offsets: Indices, members: Codes, conditions: pa.Array, endings: list[str]
) -> pa.Array:
    """A comma follows each member, but for the last few, which get `endings` from the last back.

    Taken texts lie end to end, so joining them takes only new offsets.
    """
    pieces = pa.concat_arrays([join_text(conditions, ending) for ending in (", ", *endings)])
    for back in range(1, len(endings) + 1):
        members[offsets[1:] - back] += back * len(conditions)
    _, starts, letters = take_text(pieces, members).buffers()
    bounds = np.frombuffer(starts, np.int32)[offsets]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(bounds), letters)


def take_text(texts: pa.Array, positions: NDArray[Any]) -> pa.Array:
    sizes = pc.binary_length(texts).to_numpy()
    if int(sizes.max(initial=0)) * len(positions) > MOST_TEXT_BYTES:
        check_text_size(sizes[positions].sum(dtype=np.int64))
    return texts.take(positions)


def join_text(*parts: pa.Array | str) -> pa.Array:
    rows = next(len(part) for part in parts if not isinstance(part, str))
    check_text_size(
        sum(len(part) * rows if isinstance(part, str) else part.nbytes for part in parts)
    )
    return pc.binary_join_element_wise(*parts, "")


def check_text_size(size: int) -> None:
    if size > MOST_TEXT_BYTES:
        raise OperationalError(
            "this column of the model's content would hold over 2 GB of text",
            hint="page through GetRules or GetItemsets, or lower MAXIMUM_ITEMSET_COUNT",
        )
