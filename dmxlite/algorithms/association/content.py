"""Builds the content: a root, with every listed itemset and rule as its child.

There can be millions of nodes, so they are built a column at a time, and only when read.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.algorithms.association.itemsets import Items, Itemsets
from dmxlite.algorithms.association.rules import Rules
from dmxlite.algorithms.content import DISTRIBUTION_ROW, Content, NodeType, ValueType, xml_text
from dmxlite.algorithms.viewer_data import Item, ItemLists
from dmxlite.cases.attributes import Attributes, Buckets
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.errors import OperationalError
from dmxlite.limits import MOST_TEXT_BYTES

_CAPTION = "Association Rules Model"


class ItemNames(NamedTuple):
    """The text for each item: its attribute's short and long names, and its state."""

    short: pa.Array
    long: pa.Array
    state: pa.Array

    def attribute(self, long_names: bool) -> pa.Array:
        """Return each item's attribute name, long or short."""
        return self.long if long_names else self.short

    def conditions(self, long_names: bool) -> pa.Array:
        """Return each item as `attribute = state`."""
        return pc.binary_join_element_wise(self.attribute(long_names), self.state, " = ")


@dataclass(frozen=True, eq=False)
class RuleNodes:
    """The itemsets and rules, numbered and captioned as content nodes.

    Node 0 is the root. The listed itemsets follow, and then the rules. As in SSAS, the content
    does not list them by number, but has the commonest itemsets and the likeliest rules first.
    """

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

    @cached_property
    def commonest(self) -> Indices:
        """The listed itemsets by falling support. Ties stay in node order."""
        return self.listed[_falling(self.itemsets.support[self.listed])]

    @cached_property
    def likeliest(self) -> Indices:
        """The rules by falling probability. Ties stay in node order."""
        return _falling(self.rules.probability)

    @property
    def first_rule(self) -> int:
        """The number of the first rule's node."""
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
        """List the items of a node. A rule's right side comes last."""
        if node < self.first_rule:
            itemset, right = self.listed[node - 1] if node else 0, []
        else:
            rule = node - self.first_rule
            itemset, right = self.rules.left[rule], [int(self.rules.right[rule])]
        return [*self.itemsets.members(np.array([itemset]))[1].tolist(), *right]

    def itemset_ids(self, itemsets: Indices) -> pa.Array:
        """Return the node ids of some itemsets. A hidden itemset has an empty id."""
        return as_text(self._node_of[itemsets], ~self.is_listed[itemsets]).fill_null("")

    @cached_property
    def _node_of(self) -> Indices:
        node = np.zeros(len(self.itemsets), dtype=np.int64)
        node[self.listed] = np.arange(1, self.first_rule)
        return node

    def rule_ids(self, rules: Indices) -> pa.Array:
        """Return the node ids of some rules. The number -1 gives null."""
        return as_text(rules + self.first_rule, rules < 0)

    def rule_members(self, rules: Indices) -> tuple[Indices, Codes]:
        """Return the offsets and items of some rules, each with its right side last."""
        offsets, members = self.itemsets.members(self.rules.left[rules], spare=1)
        members[offsets[1:] - 1] = self.rules.right[rules]
        return offsets, members

    def itemset_captions(self, itemsets: Indices, conditions: pa.Array) -> pa.Array:
        """Caption some itemsets as `A, B`, given the text of each item."""
        return _captions(*self.itemsets.members(itemsets), conditions, [""])

    def rule_captions(self, rules: Indices, conditions: pa.Array) -> pa.Array:
        """Caption some rules as `A, B -> C`, given the text of each item."""
        return _captions(*self.rule_members(rules), conditions, ["", " -> "])

    def all_rules(self) -> ItemLists:
        """Return the rules as arrays, the likeliest first. Ties stay in node order."""
        rules = self.rules
        # A rule from PMML has no importance if the document's supports contradict each other.
        shown = self.likeliest[~np.isnan(rules.importance[self.likeliest])]
        return ItemLists(
            self._named_items(),
            self.rule_ids(shown),
            *self.rule_members(shown),
            support=rules.support[shown].astype(np.float64),
            probability=rules.probability[shown],
            importance=rules.importance[shown],
        )

    def all_itemsets(self) -> ItemLists:
        """Return the listed itemsets as arrays, the commonest first. Ties stay in node order."""
        support, shown = self.itemsets.support.astype(np.float64), self.commonest
        return ItemLists(
            self._named_items(),
            self.itemset_ids(shown),
            *self.itemsets.members(shown),
            support=support[shown],
            probability=support[shown] / support[0],
            importance=np.full(len(shown), np.nan),
        )

    def _named_items(self) -> list[Item]:
        return list(map(Item, *(texts.to_pylist() for texts in self.names)))

    def ranges(self) -> dict[str, tuple[float, float]]:
        """Return the least and greatest of each measure, or zeros if it has no values."""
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


def content_of(nodes: RuleNodes) -> Content:
    """Return the content, whose columns can be built for all nodes or for just some."""
    everything = cache(lambda: _Columns(nodes, np.arange(len(nodes))))

    def of_all(name: str) -> pa.Array:
        return _BUILDERS[name](everything())

    def of_some(name: str, positions: Indices) -> pa.Array:
        return _BUILDERS[name](_Columns(nodes, positions))

    return Content(
        len(nodes),
        {name: partial(of_all, name) for name in _BUILDERS},
        {name: partial(of_some, name) for name in _BUILDERS},
    )


class _Columns:
    """Builds the content's columns for the nodes at some rising positions."""

    def __init__(self, nodes: RuleNodes, positions: Indices) -> None:
        self.nodes = nodes
        self._positions = np.split(positions, positions.searchsorted([1, nodes.first_rule]))
        self.counts = tuple(map(len, self._positions))  # Of roots, itemsets and rules.

    @cached_property
    def itemsets(self) -> Indices:
        rows = self._positions[1] - 1
        return self.nodes.commonest[rows] if len(rows) else rows

    @cached_property
    def rules(self) -> Indices:
        rows = self._positions[2] - self.nodes.first_rule
        return self.nodes.likeliest[rows] if len(rows) else rows

    def text(
        self, root: str | None, itemsets: pa.Array | str = "", rules: pa.Array | str = ""
    ) -> pa.Array:
        """Join a text column from its three parts. A plain string is repeated for each node."""
        parts = [
            part if isinstance(part, pa.Array) else pa.repeat(pa.scalar(part, pa.string()), count)
            for part, count in zip((root, itemsets, rules), self.counts, strict=True)
            if count
        ]
        check_text_size(sum(part.nbytes for part in parts))
        return parts[0] if len(parts) == 1 else pa.concat_arrays([pa.nulls(0, pa.string()), *parts])

    def numbers(self, root: float, itemsets: NDArray[Any], rules: NDArray[Any]) -> Floats:
        """Join a column of numbers from its three parts.

        `rules` has a value for every rule of the model, but `itemsets` only for those wanted here.
        """
        parts = np.full(self.counts[0], root), itemsets, rules[self.rules]
        return np.concatenate(parts, dtype=np.float64)

    def ids(self) -> pa.Array:
        nodes = self.nodes
        return self.text("0", nodes.itemset_ids(self.itemsets), nodes.rule_ids(self.rules))

    def types(self) -> pa.Array:
        kinds = np.array([NodeType.MODEL, NodeType.ITEMSET, NodeType.ASSOCIATION_RULE], np.int64)
        return pa.array(kinds.repeat(self.counts))

    def captions(self, root: str = _CAPTION) -> pa.Array:
        nodes, conditions = self.nodes, self.nodes.names.conditions(long_names=False)
        itemsets = nodes.itemset_captions(self.itemsets, conditions)
        return self.text(root, itemsets, nodes.rule_captions(self.rules, conditions))

    def left_ids(self) -> pa.Array:
        return self.nodes.itemset_ids(self.nodes.rules.left[self.rules])

    def summary(self) -> str:
        figures = [f"ITEMSET_COUNT={len(self.nodes.listed)}", f"RULE_COUNT={len(self.nodes.rules)}"]
        for name, (least, greatest) in self.nodes.ranges().items():
            figures += [f"MIN_{name}={least:.15g}", f"MAX_{name}={greatest:.15g}"]
        return "; ".join([_CAPTION, *figures])

    def supports(self) -> Floats:
        support = self.nodes.itemsets.support
        return self.numbers(support[0], support[self.itemsets], self.nodes.rules.support)

    def probabilities(self) -> Floats:
        support = self.nodes.itemsets.support
        return self.numbers(0, support[self.itemsets] / support[0], self.nodes.rules.probability)

    def scores(self) -> pa.Array:
        """Return MSOLAP_NODE_SCORE, which for a rule is its importance.

        For an itemset, it is the probability that independent items would give, over its real one.
        """
        itemsets, listed = self.nodes.itemsets, self.itemsets
        shares = itemsets.support / itemsets.support[0]
        independent = np.ones(len(itemsets))
        for level in map(itemsets.of_size, range(1, itemsets.largest_size + 1)):
            independent[level] = (
                independent[itemsets.parent[level]] * shares[itemsets.item[level] + 1]
            )
        scores = independent[listed] / shares[listed]
        return pa.array(self.numbers(0, scores, self.nodes.rules.importance))

    def rule_xml(self) -> pa.Array:
        nodes, rules, chosen = self.nodes, self.nodes.rules, self.rules
        conditions = nodes.names.conditions(long_names=False).to_pylist()
        escaped = pa.array([xml_text(condition) for condition in conditions], pa.string())
        return join_text(
            *('<AssocRule support="', as_text(rules.support[chosen])),
            *('" confidence="', as_text(rules.probability[chosen].round(6))),
            *('" length="', as_text(nodes.itemsets.size[rules.left[chosen]] + 1)),
            *('" LHS_ID="', self.left_ids()),
            *('" rule="', nodes.rule_captions(chosen, escaped)),
            '"/>',
        )

    def distributions(self) -> pa.Array:
        """Return NODE_DISTRIBUTION.

        An itemset has a row per item. A rule has its right side, and then that item's node id.
        """
        nodes, rights, names = self.nodes, self.nodes.rules.right[self.rules], self.nodes.names
        item_count = len(nodes.items)
        offsets, members = nodes.itemsets.members(self.itemsets)
        lengths = np.repeat([0, 0, 2], self.counts)
        lengths[self.counts[0] :][: len(self.itemsets)] = np.diff(offsets)
        # The rows that give an item's node id are numbered after all the items.
        rows = np.concatenate([members, (rights[:, None] + [0, item_count]).ravel()])
        is_item = rows < item_count
        name = pa.concat_arrays([names.long, pa.repeat("", item_count)])
        value = pa.concat_arrays([names.state, nodes.itemset_ids(np.arange(item_count) + 1)])
        kinds = np.concatenate(
            [self._value_types(), np.full(item_count, ValueType.NODE_UNIQUE_NAME)]
        )
        fields = [
            take_text(name, rows),
            take_text(value, rows),
            self.supports().repeat(lengths) * is_item,
            self.probabilities().repeat(lengths) * is_item,
            np.zeros(len(rows)),
            kinds[rows],
        ]
        structs = pa.StructArray.from_arrays(fields, fields=list(DISTRIBUTION_ROW))
        return pa.ListArray.from_arrays(offsets_of(lengths), structs)

    def _value_types(self) -> NDArray[np.int64]:
        attributes = self.nodes.attributes
        in_buckets = attributes.each(lambda field: isinstance(field.coding, Buckets), np.bool_)
        kinds = ValueType.DISCRETIZED, ValueType.DISCRETE
        return np.where(in_buckets[self.nodes.items.attribute], *kinds)


_BUILDERS: dict[str, Callable[[_Columns], pa.Array]] = {
    "NODE_UNIQUE_NAME": _Columns.ids,
    "PARENT_UNIQUE_NAME": lambda columns: columns.text(None, "0", "0"),
    "NODE_TYPE": _Columns.types,
    "ATTRIBUTE_NAME": lambda columns: columns.text(""),
    "NODE_CAPTION": _Columns.captions,
    "NODE_DESCRIPTION": lambda columns: columns.captions(columns.summary()),
    "NODE_RULE": lambda columns: columns.text("", "", columns.rule_xml()),
    "MARGINAL_RULE": lambda columns: columns.text(""),
    "NODE_PROBABILITY": lambda columns: pa.array(columns.probabilities()),
    "MARGINAL_PROBABILITY": lambda columns: pa.array(columns.probabilities()),
    "NODE_DISTRIBUTION": _Columns.distributions,
    "NODE_SUPPORT": lambda columns: pa.array(columns.supports()),
    "MSOLAP_MODEL_COLUMN": lambda columns: columns.text("", "", columns.left_ids()),
    "MSOLAP_NODE_SCORE": _Columns.scores,
    "MSOLAP_NODE_SHORT_CAPTION": _Columns.captions,
}


def _falling(values: NDArray[Any]) -> Indices:
    """Return the positions of numbers from 0 up, the largest first. Ties stay in order."""
    # Sorting is far quicker than argsort, so each position rides in its number's low bits. That
    # leaves them nearly in order, and the stable sort that finishes the job has little to do.
    low_bits = (1 << len(values).bit_length()) - 1
    packed = ~values.astype(np.float64).view(np.int64) & ~low_bits | np.arange(len(values))
    order = np.sort(packed) & low_bits
    return np.asarray(order[np.argsort(-values[order], kind="stable")])


def as_text(numbers: NDArray[Any], is_null: Mask | None = None) -> pa.Array:
    """Spell numbers as Arrow text."""
    return pa.array(numbers, mask=is_null).cast(pa.string())


def _captions(
    offsets: Indices, members: Codes, conditions: pa.Array, endings: list[str]
) -> pa.Array:
    """Join each list of members into one caption.

    A comma follows each member, except the last few, which get `endings` from the last back. Taken
    texts lie end to end in memory, so joining them needs only new offsets.
    """
    pieces = pa.concat_arrays([join_text(conditions, ending) for ending in (", ", *endings)])
    for back in range(1, len(endings) + 1):
        members[offsets[1:] - back] += back * len(conditions)
    _, starts, letters = take_text(pieces, members).buffers()
    bounds = np.frombuffer(starts, np.int32)[offsets]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(bounds), letters)


def take_text(texts: pa.Array, positions: NDArray[Any]) -> pa.Array:
    """Take the texts at some positions, after checking that the result is not too large."""
    sizes = pc.binary_length(texts).to_numpy()
    if int(sizes.max(initial=0)) * len(positions) > MOST_TEXT_BYTES:
        check_text_size(sizes[positions].sum(dtype=np.int64))
    return texts.take(positions)


def join_text(*parts: pa.Array | str) -> pa.Array:
    """Join columns and constant strings row by row, after checking the result's size."""
    rows = next(len(part) for part in parts if not isinstance(part, str))
    check_text_size(
        sum(len(part) * rows if isinstance(part, str) else part.nbytes for part in parts)
    )
    return pc.binary_join_element_wise(*parts, "")


def check_text_size(size: int) -> None:
    """Raise OperationalError if a column of this many bytes is too large for Arrow's text."""
    if size > MOST_TEXT_BYTES:
        raise OperationalError(
            "this column of the model's content would hold over 2 GB of text",
            hint="page through GetRules or GetItemsets, or lower MAXIMUM_ITEMSET_COUNT",
        )
