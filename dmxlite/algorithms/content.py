"""A model's content: the tree of nodes that `.CONTENT` lists, and helpers that fill its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, unique
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from dmxlite.cases.attributes import Attribute, Attributes, Buckets, Numbers, spell_bound
from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.store import SECONDS_A_DAY
from dmxlite.common.arrays import Floats, Indices

# XML has no way to write most control characters, and a parser would turn the others into spaces.
_ESCAPES = {
    **dict.fromkeys([*range(32), 0xFFFE, 0xFFFF], "\ufffd"),
    **{ord(character): f"&#{ord(character)};" for character in "\t\n\r"},
    **str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}),
}
DISTRIBUTION_ROW = pa.struct(
    [
        ("ATTRIBUTE_NAME", pa.string()),
        ("ATTRIBUTE_VALUE", pa.string()),
        ("SUPPORT", pa.float64()),
        ("PROBABILITY", pa.float64()),
        ("VARIANCE", pa.float64()),
        ("VALUETYPE", pa.int64()),
    ]
)
NODE_COLUMNS: Mapping[str, pa.DataType] = {
    "NODE_UNIQUE_NAME": pa.string(),
    "PARENT_UNIQUE_NAME": pa.string(),
    "NODE_TYPE": pa.int64(),
    "ATTRIBUTE_NAME": pa.string(),
    "NODE_CAPTION": pa.string(),
    "NODE_DESCRIPTION": pa.string(),
    "NODE_RULE": pa.string(),
    "MARGINAL_RULE": pa.string(),
    "NODE_PROBABILITY": pa.float64(),
    "MARGINAL_PROBABILITY": pa.float64(),
    "NODE_DISTRIBUTION": pa.list_(DISTRIBUTION_ROW),
    "NODE_SUPPORT": pa.float64(),
    "MSOLAP_MODEL_COLUMN": pa.string(),
    "MSOLAP_NODE_SCORE": pa.float64(),
    "MSOLAP_NODE_SHORT_CAPTION": pa.string(),
}


@unique
class NodeType(IntEnum):
    """The codes of NODE_TYPE. Those below 1000 are SSAS's."""

    MODEL = 1
    TREE = 2
    INTERIOR = 3
    DISTRIBUTION = 4
    CLUSTER = 5
    ITEMSET = 7
    ASSOCIATION_RULE = 8
    PREDICTABLE_ATTRIBUTE = 9
    INPUT_ATTRIBUTE = 10
    INPUT_ATTRIBUTE_STATE = 11
    SEQUENCE = 13
    TRANSITION = 14
    TIME_SERIES = 15
    TIME_SERIES_TREE = 16
    NETWORK = 17
    INPUT_LAYER = 18
    HIDDEN_LAYER = 19
    OUTPUT_LAYER = 20
    INPUT_NODE = 21
    HIDDEN_NODE = 22
    OUTPUT_NODE = 23
    NETWORK_MARGINALS = 24
    REGRESSION_TREE = 25
    BAYES_MARGINALS = 26
    ARIMA = 27
    ARIMA_PERIOD = 28
    ARIMA_AUTOREGRESSIVE = 29
    ARIMA_MOVING_AVERAGE = 30
    SMOOTHING = 1000  # SSAS leaves the codes from here on to other algorithms.
    LEARNER = 1001
    ENSEMBLE_TREE = 1002
    SERIES_BLEND = 1010
    SERIES_EFFECTS = 1011
    BLEND_MEMBER = 1020


class ValueType(IntEnum):
    """The codes of VALUETYPE, which say what a row of NODE_DISTRIBUTION holds."""

    MISSING = 1
    EXISTING = 2
    CONTINUOUS = 3
    DISCRETE = 4
    DISCRETIZED = 5
    COEFFICIENT = 7
    SCORE_GAIN = 8
    REGRESSOR_STATISTICS = 9
    NODE_UNIQUE_NAME = 10
    INTERCEPT = 11
    PERIODICITY = 12
    AUTOREGRESSIVE_ORDER = 13
    MOVING_AVERAGE_ORDER = 14
    DIFFERENCE_ORDER = 15


class DistributionRow(NamedTuple):
    """A row of NODE_DISTRIBUTION. The value is text, numbers included."""

    attribute_name: str
    attribute_value: str
    support: float
    probability: float
    variance: float
    value_type: ValueType


@dataclass(frozen=True, kw_only=True, slots=True)
class ContentNode:
    """One node of the content. Each field is the column of that name."""

    node_unique_name: str
    parent_unique_name: str | None
    node_type: NodeType
    attribute_name: str = ""
    node_caption: str = ""
    node_description: str = ""
    node_rule: str = ""
    marginal_rule: str = ""
    node_probability: float = 0.0
    marginal_probability: float = 0.0
    node_distribution: Sequence[DistributionRow] = ()
    node_support: float = 0.0
    msolap_model_column: str = ""
    msolap_node_score: float = 0.0
    msolap_node_short_caption: str = ""


@dataclass(frozen=True)
class Content:
    """A model's content, as a function for each of `NODE_COLUMNS` that builds that column.

    A query calls only those that it reads.
    """

    node_count: int
    columns: Mapping[str, Callable[[], pa.Array]]
    # Costly columns again, for some nodes alone. They are given rising positions.
    of_some: Mapping[str, Callable[[Indices], pa.Array]] = field(default_factory=dict)

    @staticmethod
    def of_nodes(nodes: Sequence[ContentNode], **costly: Callable[[], pa.Array]) -> "Content":
        """Make the content from a list of nodes.

        `costly` builds some columns apart, in place of what the nodes hold.
        """

        def build(name: str) -> pa.Array:
            return pa.array([getattr(node, name.lower()) for node in nodes], NODE_COLUMNS[name])

        return Content(len(nodes), {name: partial(build, name) for name in NODE_COLUMNS} | costly)


def histogram(
    attribute: Attribute, support: Floats, probability: Floats, mean: float = 0, variance: float = 0
) -> list[DistributionRow]:
    """Return NODE_DISTRIBUTION's rows: Missing, then each state or, for a number, its mean."""
    coding = attribute.field.coding
    labels, variances = attribute.labels, [0.0] * len(attribute.labels)
    kind = ValueType.DISCRETIZED if isinstance(coding, Buckets) else ValueType.DISCRETE
    if isinstance(coding, Numbers):
        kind, labels = ValueType.CONTINUOUS, ("Missing", spell_mean(attribute, mean))
        variances[1] = float(variance)
    rows = zip(labels, support.tolist(), probability.tolist(), variances, strict=True)
    return [
        DistributionRow(attribute.name, *row, kind if state else ValueType.MISSING)
        for state, row in enumerate(rows)
    ]


def overall_histogram(attributes: Attributes, index: int) -> list[DistributionRow]:
    """Return the histogram of an attribute's raw counts among all the training cases."""
    counts, marginals = attributes.counts_of(index), attributes.marginals
    moments = marginals.means[index], marginals.variances[index]
    return histogram(attributes[index], counts, counts / marginals.case_count, *moments)


def spell_mean(attribute: Attribute, mean: float) -> str:
    """Write an attribute's mean as text. That of a date is a date, to the nearest second."""
    if attribute.field.coding.data_type is not DataType.DATE:
        return spell(float(mean))
    # Fractions of a second are cut off, so add half of one.
    return spell_bound(mean + 0.5 / SECONDS_A_DAY, DataType.DATE)


def xml_text(text: str) -> str:
    """Escape text to go between the double quotes of an XML attribute."""
    return text.translate(_ESCAPES)


def simple_predicate(field: str, operator: str, value: str | None = None) -> str:
    """Write one comparison as the XML of NODE_RULE, which follows PMML's predicates."""
    compared = "" if value is None else f' value="{xml_text(value)}"'
    return f'<SimplePredicate field="{xml_text(field)}" operator="{operator}"{compared}/>'


def join_predicates(predicates: Sequence[str], operator: str = "and") -> str:
    """Join predicates into one. A lone one stays as it is, and none give empty text."""
    inner = "".join(predicates)
    if len(predicates) < 2:
        return inner
    return f'<CompoundPredicate booleanOperator="{operator}">{inner}</CompoundPredicate>'
