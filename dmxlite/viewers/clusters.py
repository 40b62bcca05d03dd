"""The profiles of clusters, from the histograms in their content."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import DistributionRow, NodeType, ValueType
from dmxlite.cases.arrays import Floats
from dmxlite.cases.conversion import convert_value
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.stored import to_number
from dmxlite.execution.values import table_of
from dmxlite.viewers.attributes import Ranges
from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.profiles import Profile, Profiles

# One row of the histograms: over all cases, and then in each cluster.
_Across: TypeAlias = Sequence[DistributionRow]


def cluster_profiles(listing: ContentNodes) -> Profiles:
    clusters = listing.of_type(NodeType.CLUSTER)
    sizes = np.array([listing.support(node) for node in clusters])
    profiles = [_cluster_profile(listing, rows, sizes) for rows in _histograms(listing)]
    return Profiles([listing.caption(node) for node in clusters], sizes, profiles)


def profile_table(listing: ContentNodes, attributes: slice) -> pa.Table:
    """The histograms side by side, with a column for each cluster, named by its id."""
    names = ["Marginal", *map(listing.id, listing.of_type(NodeType.CLUSTER))]
    labels = {
        "AttributeName": pa.string(),
        "AttributeValue": pa.string(),
        "AttributeValueType": pa.int64(),
        "ValueTag": pa.string(),
    }
    schema = pa.schema(labels | dict.fromkeys(names, pa.float64()))
    rows = [
        (across[0].attribute_name, across[0].attribute_value, across[0].value_type, tag, *figures)
        for histogram in _histograms(listing)[attributes]
        for across in histogram
        for tag, figures in _tagged(listing, across)
    ]
    return table_of(rows, schema)


def _histograms(listing: ContentNodes) -> list[list[_Across]]:
    nodes = [0, *listing.of_type(NodeType.CLUSTER)]
    rows = zip(*map(listing.distribution, nodes), strict=True)
    return [list(group) for _, group in groupby(rows, lambda across: across[0].attribute_name)]


def _tagged(listing: ContentNodes, across: _Across) -> Iterator[tuple[str, list[float]]]:
    yield "Probability", [row.probability for row in across]
    yield "Support", [row.support for row in across]
    if across[0].value_type == ValueType.CONTINUOUS:
        yield from zip(("Mean", "Variance"), _moments(listing, across).tolist(), strict=True)


def _cluster_profile(listing: ContentNodes, histogram: Sequence[_Across], sizes: Floats) -> Profile:
    values = [across[0].attribute_value for across in histogram]
    counts = np.array([[row.probability for row in across[1:]] for across in histogram]) * sizes
    overall = histogram[-1][0]
    if overall.value_type != ValueType.CONTINUOUS:
        return Profile(overall.attribute_name, values, counts)
    if not overall.support:
        return Profile(overall.attribute_name, values[:1], counts[:1])
    moments = _moments(listing, histogram[-1])
    ranges = Ranges(listing.trained.attributes, listing.attributes[overall.attribute_name])
    return Profile(
        overall.attribute_name,
        [values[0], *(level.label for level in ranges.levels)],
        np.vstack([counts[0], ranges.shares(*moments[:, 1:]) * counts[1]]),
        moments,
    )


def _moments(listing: ContentNodes, across: _Across) -> Floats:
    """Dates count as days."""
    is_date = listing.attributes[across[0].attribute_name].field.coding.data_type is DataType.DATE
    data_type = DataType.DATE if is_date else DataType.DOUBLE
    means = [to_number(convert_value(row.attribute_value, data_type)) for row in across]
    return np.array([means, [row.variance for row in across]])
