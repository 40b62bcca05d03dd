"""The nodes of `.CONTENT`: the marginals, then each target with its inputs and their states."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.bayes.classifier import Classifier
from dmxlite.algorithms.content import (
    DISTRIBUTION_ROW,
    Content,
    ContentNode,
    NodeType,
    histogram,
    overall_histogram,
)
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.common.arrays import Indices, offsets_of

_ROOT_ID = "0"
_MARGINALS_ID = "400000000"


def content_of(attributes: Attributes, classifiers: Sequence[Classifier]) -> Content:
    """Build the content. Its distributions, which can be huge, are made only if they are read."""
    nodes = [
        ContentNode(
            node_unique_name=_ROOT_ID,
            parent_unique_name=None,
            node_type=NodeType.MODEL,
            node_support=attributes.marginals.case_count,
        ),
        ContentNode(
            node_unique_name=_MARGINALS_ID,
            parent_unique_name=_ROOT_ID,
            node_type=NodeType.BAYES_MARGINALS,
        ),
        *(node for classifier in classifiers for node in _nodes(attributes, classifier)),
    ]

    def distributions() -> pa.Array:
        marginals = _marginal_rows(attributes)
        rows = [marginals, *(_target_rows(attributes, classifier) for classifier in classifiers)]
        lengths = np.hstack(
            [
                0,
                len(marginals),
                *(_row_counts(attributes, classifier) for classifier in classifiers),
            ]
        )
        return pa.ListArray.from_arrays(offsets_of(lengths), pa.concat_arrays(rows))

    return Content.of_nodes(nodes, NODE_DISTRIBUTION=distributions)


def _nodes(attributes: Attributes, classifier: Classifier) -> Iterator[ContentNode]:
    case_count, target = attributes.marginals.case_count, attributes[classifier.target]

    def node(
        ids: tuple[str, str],
        kind: NodeType,
        attribute: Attribute,
        captions: tuple[str, str],
        support: float = case_count,
        score: float = 0.0,
    ) -> ContentNode:
        return ContentNode(
            node_unique_name=ids[0],
            parent_unique_name=ids[1],
            node_type=kind,
            attribute_name=attribute.name,
            node_caption=captions[0],
            node_description=captions[0],
            node_probability=support / case_count,
            marginal_probability=support / case_count,
            node_support=support,
            msolap_model_column=attribute.column,
            msolap_node_score=score,
            msolap_node_short_caption=captions[1],
        )

    name = target.short_name
    ids = classifier.node_id, _ROOT_ID
    yield node(ids, NodeType.PREDICTABLE_ATTRIBUTE, target, (name, name), score=classifier.overlap)
    for index, score in zip(classifier.inputs.tolist(), classifier.scores.tolist(), strict=True):
        given, pair = attributes[index], f"{target.index:08x}{index:08x}"
        caption = f"{name} -> {given.short_name}"
        ids, captions = (f"2{pair}", classifier.node_id), (caption, given.short_name)
        yield node(ids, NodeType.INPUT_ATTRIBUTE, given, captions, score=score)
        for state, support in enumerate(attributes.counts_of(index).tolist()):
            label = given.labels[state]
            ids, captions = (f"3{pair}{state:08x}", f"2{pair}"), (f"{caption} = {label}", label)
            yield node(ids, NodeType.INPUT_ATTRIBUTE_STATE, given, captions, support)


def _marginal_rows(attributes: Attributes) -> pa.Array:
    rows = [row for index in range(len(attributes)) for row in overall_histogram(attributes, index)]
    return pa.array(rows, DISTRIBUTION_ROW)


def _target_rows(attributes: Attributes, classifier: Classifier) -> pa.Array:
    """The target's histogram within each state of each input. There can be millions of rows."""
    counts, target = classifier.counts, attributes[classifier.target]
    blank = np.zeros(counts.shape[1])
    one_histogram = pa.array(histogram(target, blank, blank), DISTRIBUTION_ROW)
    repeated = one_histogram.take(np.arange(counts.size) % len(blank))
    columns = dict(zip(DISTRIBUTION_ROW.names, repeated.flatten(), strict=True))
    columns["SUPPORT"] = counts.ravel()
    columns["PROBABILITY"] = (counts / counts.sum(axis=1, keepdims=True).clip(1)).ravel()
    return pa.StructArray.from_arrays(columns.values(), fields=DISTRIBUTION_ROW)


def _row_counts(attributes: Attributes, classifier: Classifier) -> Indices:
    """For each of `_nodes`, the length of its distribution. Only a state's node has one."""
    state_count, target_states = classifier.counts.shape
    firsts = offsets_of(attributes.state_counts[classifier.inputs])[:-1]
    return np.insert(np.full(state_count, target_states), [0, *firsts], 0)
