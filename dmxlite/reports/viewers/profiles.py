"""The Markov chains in a model's content.

The profiles of clusters, from the histograms in their content.

The profiles of a target's states, from content that counts them within each input's states.

How attributes are distributed within groups of cases: a target's states, or clusters.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import DistributionRow, NodeType, ValueType
from dmxlite.algorithms.scores import log_gamma
from dmxlite.cases.conversion import convert_value
from dmxlite.cases.schema import DataType
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Floats, Mask, table_of
from dmxlite.reports.viewers.attributes import Ranges
from dmxlite.reports.viewers.content import ContentNodes

# One row of the histograms: over all cases, and then in each cluster.
_Across: TypeAlias = Sequence[DistributionRow]
_MOST_STEPS_SEARCHED = 20_000


@dataclass(frozen=True, eq=False)
class Profile:
    """One attribute. A continuous one has ranges as its values, and moments."""

    name: str
    values: Sequence[str]
    counts: Floats  # [value, group]
    moments: Floats | None = None  # [mean or variance, all cases and then each group]


@dataclass(frozen=True, eq=False)
class Profiles:
    """Groups that share out the cases. A *row* is one value of one attribute."""

    groups: Sequence[str]
    sizes: Floats
    attributes: Sequence[Profile]

    @cached_property
    def counts(self) -> Floats:
        """[row, group]"""
        nothing = np.zeros((0, len(self.groups)))
        return np.concatenate([nothing, *(each.counts for each in self.attributes)])

    def only(self, group: int) -> Mask:
        return np.asarray(np.arange(len(self.groups)) == group)

    def characteristics(self, groups: Mask, least_share: float) -> pa.Table:
        """The values that the groups' cases have, the commonest first."""
        counts, size = self._pooled(groups)
        shares = counts / (size or 1)
        rows = np.flatnonzero((shares >= least_share) & (counts > 0))
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        return self._labelled({"Frequency": shares, "Support": counts}).take(rows)

    def discrimination(
        self, first: Mask, second: Mask, least_share: float, rescale: bool
    ) -> pa.Table:
        """The values that tell two sets of groups apart, the most telling first."""
        (in1, size1), (in2, size2) = self._pooled(first), self._pooled(second)
        out1, out2 = np.maximum(size1 - in1, 0), np.maximum(size2 - in2, 0)
        scores = discrimination_scores(in1, in2, out1, out2)
        is_common = (in1 >= least_share * size1) | (in2 >= least_share * size2)
        rows = np.flatnonzero((scores != 0) & is_common)
        # The two values of an attribute tie, and rounding error must not decide their order.
        rows = rows[np.argsort(-np.abs(scores[rows]).astype(np.float32), kind="stable")]
        if rescale and len(rows):
            scores = scores / abs(scores[rows[0]]) * 100
        counts = {"InState1": in1, "InState2": in2, "OutState1": out1, "OutState2": out2}
        return self._labelled({"Score": scores, **counts}).take(rows)

    def overlaps(self) -> Floats:
        """[group, group]: the share that two histograms have in common, on average."""
        shares = self.counts / np.where(self.sizes > 0, self.sizes, 1)
        common = [np.minimum(shares, one[:, None]).sum(axis=0) for one in shares.T]
        return np.asarray(np.array(common) / max(1, len(self.attributes)))

    def _pooled(self, groups: Mask) -> tuple[Floats, float]:
        return self.counts[:, groups].sum(axis=1), float(self.sizes[groups].sum())

    def _labelled(self, columns: dict[str, Floats]) -> pa.Table:
        return pa.table({**self._labels, **columns})

    @cached_property
    def _labels(self) -> dict[str, pa.Array]:
        names = [each.name for each in self.attributes for _ in each.values]
        values = [value for each in self.attributes for value in each.values]
        return {"Attributes": pa.array(names, pa.string()), "Values": pa.array(values, pa.string())}


def discrimination_scores(in1: Floats, in2: Floats, out1: Floats, out2: Floats) -> Floats:
    """The log evidence that having a value and being in a group are related; 0 if there is none.

    It is positive where the value is commoner in the first group.
    """
    sizes = _evidence(in1, in2, 1) + _evidence(out1, out2, 1) - _evidence(in1 + out1, in2 + out2, 2)
    return np.asarray(np.maximum(sizes, 0) * np.sign(in1 * out2 - in2 * out1))


def _evidence(first: Floats, second: Floats, prior: float) -> Floats:
    total = log_gamma(2 * prior) - log_gamma(2 * prior + first + second)
    return total + log_gamma(prior + first) + log_gamma(prior + second) - 2 * log_gamma(prior)


def state_profiles(content: ContentNodes, target_node: int) -> Profiles:
    """The groups are the target's states, Missing first; the strongest input comes first."""
    target = content.attributes[content.attribute_name(target_node)]
    inputs = sorted(
        content.children(target_node), key=lambda node: -content.number("MSOLAP_NODE_SCORE", node)
    )
    sizes = content.trained.attributes.counts_of(target.index)
    return Profiles(target.labels, sizes, [_state_profile(content, node) for node in inputs])


def _state_profile(content: ContentNodes, input_node: int) -> Profile:
    name, states = content.attribute_name(input_node), content.children(input_node)
    rows = content.column("NODE_DISTRIBUTION").take(states).flatten()
    counts = np.reshape(rows.field("SUPPORT").to_numpy(), (len(states), -1))
    return Profile(name, content.attributes[name].labels, counts)


def cluster_profiles(content: ContentNodes) -> Profiles:
    clusters = content.of_type(NodeType.CLUSTER)
    sizes = np.array([content.support(node) for node in clusters])
    profiles = [_cluster_profile(content, rows, sizes) for rows in _histograms(content)]
    return Profiles([content.caption(node) for node in clusters], sizes, profiles)


def profile_table(content: ContentNodes, attributes: slice) -> pa.Table:
    """The histograms side by side, with a column for each cluster, named by its id."""
    names = ["Marginal", *map(content.id, content.of_type(NodeType.CLUSTER))]
    labels = {
        "AttributeName": pa.string(),
        "AttributeValue": pa.string(),
        "AttributeValueType": pa.int64(),
        "ValueTag": pa.string(),
    }
    schema = pa.schema(labels | dict.fromkeys(names, pa.float64()))
    rows = [
        (across[0].attribute_name, across[0].attribute_value, across[0].value_type, tag, *figures)
        for histogram in _histograms(content)[attributes]
        for across in histogram
        for tag, figures in _tagged(content, across)
    ]
    return table_of(rows, schema)


def _histograms(content: ContentNodes) -> list[list[_Across]]:
    nodes = [0, *content.of_type(NodeType.CLUSTER)]
    rows = zip(*map(content.distribution, nodes), strict=True)
    return [list(group) for _, group in groupby(rows, lambda across: across[0].attribute_name)]


def _tagged(content: ContentNodes, across: _Across) -> Iterator[tuple[str, list[float]]]:
    yield "Probability", [row.probability for row in across]
    yield "Support", [row.support for row in across]
    if across[0].value_type == ValueType.CONTINUOUS:
        yield from zip(("Mean", "Variance"), _moments(content, across).tolist(), strict=True)


def _cluster_profile(content: ContentNodes, histogram: Sequence[_Across], sizes: Floats) -> Profile:
    values = [across[0].attribute_value for across in histogram]
    counts = np.array([[row.probability for row in across[1:]] for across in histogram]) * sizes
    overall = histogram[-1][0]
    if overall.value_type != ValueType.CONTINUOUS:
        return Profile(overall.attribute_name, values, counts)
    if not overall.support:
        return Profile(overall.attribute_name, values[:1], counts[:1])
    moments = _moments(content, histogram[-1])
    ranges = Ranges(content.trained.attributes, content.attributes[overall.attribute_name])
    return Profile(
        overall.attribute_name,
        [values[0], *(level.label for level in ranges.levels)],
        np.vstack([counts[0], ranges.shares(*moments[:, 1:]) * counts[1]]),
        moments,
    )


def _moments(content: ContentNodes, across: _Across) -> Floats:
    """Dates count as days."""
    is_date = content.attributes[across[0].attribute_name].field.coding.data_type is DataType.DATE
    data_type = DataType.DATE if is_date else DataType.DOUBLE
    means = [to_number(convert_value(row.attribute_value, data_type)) for row in across]
    return np.array([means, [row.variance for row in across]])


@dataclass(frozen=True, eq=False)
class Chain:
    """State 0 is no state: row 0 holds the chances of starting, and column 0 those of ending."""

    states: Sequence[str]
    steps: Floats  # [from, to]

    def visits(self) -> Floats:
        """How often a sequence has each state, on average."""
        # A slight leak keeps the sum finite where a chain never ends.
        onward = self.steps[1:, 1:] * (1 - 1e-9)
        visits = np.linalg.solve(np.eye(len(onward)) - onward.T, self.steps[0, 1:])
        return np.concatenate([[0.0], visits.clip(0)])

    def likeliest_sequences(self, count: int) -> list[tuple[list[int], float]]:
        """Whole sequences with their probabilities, by a search from the likeliest beginning."""
        found: list[tuple[list[int], float]] = []
        followers = np.argsort(-self.steps, axis=1, kind="stable")[:, :count].tolist()
        beginnings: list[tuple[float, tuple[int, ...]]] = [(-1.0, (0,))]
        for _ in range(_MOST_STEPS_SEARCHED):
            if not beginnings or len(found) == count:
                break
            negated, path = heapq.heappop(beginnings)
            if len(path) > 1 and path[-1] == 0:
                found.append((list(path[1:-1]), -negated))
                continue
            for state in followers[path[-1]]:
                if chance := float(self.steps[path[-1], state]):
                    heapq.heappush(beginnings, (negated * chance, (*path, state)))
        return found


def chain_of(content: ContentNodes, sequence_node: int) -> Chain:
    starts = content.distribution(sequence_node)
    steps = np.zeros((len(starts), len(starts)))
    first_id = int(content.id(sequence_node)) + 1
    for node in content.children(sequence_node):
        rows = content.column("NODE_DISTRIBUTION")[node].values
        steps[int(content.id(node)) - first_id] = rows.field("PROBABILITY").to_numpy()
    steps[0] = [row.probability for row in starts]
    return Chain([row.attribute_value for row in starts], steps)
