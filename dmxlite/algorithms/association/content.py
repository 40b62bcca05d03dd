"""The content: a root, with every itemset and rule as its child."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.algorithms.association.nodes import (
    Nodes,
    as_text,
    check_text_size,
    join_text,
    take_text,
)
from dmxlite.algorithms.content import DISTRIBUTION_ROW, Content, NodeType, ValueType
from dmxlite.algorithms.predicates import xml_text
from dmxlite.cases.arrays import Floats, offsets_of
from dmxlite.cases.codings import Buckets

_CAPTION = "Association Rules Model"


def content_of(nodes: Nodes) -> Content:
    columns = _Columns(nodes)
    captions = cache(columns.captions)
    blank: Callable[[], pa.Array] = partial(columns.text, "")
    return Content(
        len(nodes),
        {
            "NODE_UNIQUE_NAME": lambda: as_text(np.arange(len(nodes))),
            "PARENT_UNIQUE_NAME": lambda: columns.text(None, "0", "0"),
            "NODE_TYPE": columns.types,
            "ATTRIBUTE_NAME": blank,
            "NODE_CAPTION": lambda: columns.text(_CAPTION, *captions()),
            "NODE_DESCRIPTION": lambda: columns.text(columns.summary(), *captions()),
            "NODE_RULE": lambda: columns.text("", "", columns.rule_xml()),
            "MARGINAL_RULE": blank,
            "NODE_PROBABILITY": lambda: pa.array(columns.probabilities()),
            "MARGINAL_PROBABILITY": lambda: pa.array(columns.probabilities()),
            "NODE_DISTRIBUTION": columns.distributions,
            "NODE_SUPPORT": lambda: pa.array(columns.supports()),
            "MSOLAP_MODEL_COLUMN": lambda: columns.text(
                "", "", nodes.itemset_ids(nodes.rules.left)
            ),
            "MSOLAP_NODE_SCORE": columns.scores,
            "MSOLAP_NODE_SHORT_CAPTION": lambda: columns.text(_CAPTION, *captions()),
        },
    )


@dataclass(frozen=True)
class _Columns:
    nodes: Nodes

    def text(
        self, root: str | None, itemsets: pa.Array | str = "", rules: pa.Array | str = ""
    ) -> pa.Array:
        parts = [pa.array([root], pa.string())]
        for part, count in ((itemsets, len(self.nodes.listed)), (rules, len(self.nodes.rules))):
            parts.append(pa.repeat(part, count) if isinstance(part, str) else part)
        check_text_size(sum(part.nbytes for part in parts))
        return pa.concat_arrays(parts)

    def types(self) -> pa.Array:
        kinds = np.array([NodeType.MODEL, NodeType.ITEMSET, NodeType.ASSOCIATION_RULE], np.int64)
        return pa.array(kinds.repeat([1, len(self.nodes.listed), len(self.nodes.rules)]))

    def captions(self) -> tuple[pa.Array, pa.Array]:
        nodes = self.nodes
        conditions = nodes.names.conditions(long_names=False)
        return (
            nodes.itemset_captions(nodes.listed, conditions),
            nodes.rule_captions(np.arange(len(nodes.rules)), conditions),
        )

    def summary(self) -> str:
        figures = [f"ITEMSET_COUNT={len(self.nodes.listed)}", f"RULE_COUNT={len(self.nodes.rules)}"]
        for name, (least, greatest) in self.nodes.ranges().items():
            figures += [f"MIN_{name}={least:.15g}", f"MAX_{name}={greatest:.15g}"]
        return "; ".join([_CAPTION, *figures])

    def supports(self) -> Floats:
        support = self.nodes.itemsets.support
        return _numbers(support[0], support[self.nodes.listed], self.nodes.rules.support)

    def probabilities(self) -> Floats:
        support = self.nodes.itemsets.support
        return _numbers(0, support[self.nodes.listed] / support[0], self.nodes.rules.probability)

    def scores(self) -> pa.Array:
        """An itemset's is its probability were its items independent, over its real one."""
        itemsets, listed = self.nodes.itemsets, self.nodes.listed
        shares = itemsets.support / itemsets.support[0]
        independent = np.ones(len(itemsets))
        for level in map(itemsets.of_size, range(1, itemsets.largest_size + 1)):
            independent[level] = (
                independent[itemsets.parent[level]] * shares[itemsets.item[level] + 1]
            )
        scores = independent[listed] / shares[listed]
        return pa.array(_numbers(0, scores, self.nodes.rules.importance))

    def rule_xml(self) -> pa.Array:
        nodes, rules = self.nodes, self.nodes.rules
        conditions = nodes.names.conditions(long_names=False).to_pylist()
        escaped = pa.array([xml_text(condition) for condition in conditions], pa.string())
        return join_text(
            *('<AssocRule support="', as_text(rules.support)),
            *('" confidence="', as_text(rules.probability.round(6))),
            *('" length="', as_text(nodes.itemsets.size[rules.left] + 1)),
            *('" LHS_ID="', nodes.itemset_ids(rules.left)),
            *('" rule="', nodes.rule_captions(np.arange(len(rules)), escaped)),
            '"/>',
        )

    def distributions(self) -> pa.Array:
        """An itemset has a row per item. A rule has its right side, then that item's node id."""
        nodes, rules, names = self.nodes, self.nodes.rules, self.nodes.names
        item_count = len(nodes.items)
        offsets, members = nodes.itemsets.members(nodes.listed)
        lengths = np.concatenate([[0], np.diff(offsets), np.full(len(rules), 2)])
        # The rows that give an item's node id are numbered after all the items.
        rows = np.concatenate([members, (rules.right[:, None] + [0, item_count]).ravel()])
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
        attributes = map(self.nodes.attributes.__getitem__, self.nodes.items.attribute)
        in_buckets = [isinstance(attribute.field.coding, Buckets) for attribute in attributes]
        return np.where(in_buckets, ValueType.DISCRETIZED, ValueType.DISCRETE)


def _numbers(root: float, itemsets: NDArray[Any], rules: NDArray[Any]) -> Floats:
    return np.concatenate([[root], itemsets, rules], dtype=np.float64)
