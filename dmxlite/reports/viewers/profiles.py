"""How attributes are distributed within groups of cases: a target's states, or clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Clusterer, Sequencer, StateCounter
from dmxlite.algorithms.scores import log_gamma
from dmxlite.algorithms.viewer_data import ClusterHistogram
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import DataType
from dmxlite.cases.store import SECONDS_A_DAY
from dmxlite.common.arrays import Floats, Mask, table_of
from dmxlite.reports.viewers.attributes import Ranges
from dmxlite.reports.viewers.chains import chains_of
from dmxlite.reports.viewers.content import ContentNodes


@dataclass(frozen=True, eq=False)
class Profile:
    """One attribute's counts in each group. A number has ranges as its values, and moments too."""

    name: str
    values: Sequence[str]
    counts: Floats  # [value, group]
    moments: Floats | None = None  # [mean or variance, all cases and then each group]


@dataclass(frozen=True, eq=False)
class Profiles:
    """The profiles of some attributes, over groups that share out the cases.

    A *row* is one value of one attribute.
    """

    groups: Sequence[str]
    sizes: Floats
    attributes: Sequence[Profile]

    @cached_property
    def counts(self) -> Floats:
        """The counts of all the attributes, as [row, group]."""
        nothing = np.zeros((0, len(self.groups)))
        return np.concatenate([nothing, *(profile.counts for profile in self.attributes)])

    def only(self, group: int) -> Mask:
        """Return a mask of the groups that marks just this one."""
        return np.asarray(np.arange(len(self.groups)) == group)

    def characteristics(self, groups: Mask, least_share: float) -> pa.Table:
        """List the values that these groups' cases have, the commonest first."""
        counts, size = self._pooled(groups)
        shares = counts / (size or 1)
        rows = np.flatnonzero((shares >= least_share) & (counts > 0))
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        return self._labelled({"Frequency": shares, "Support": counts}).take(rows)

    def discrimination(
        self, first: Mask, second: Mask, least_share: float, rescale: bool
    ) -> pa.Table:
        """List the values that tell two sets of groups apart, the most telling first.

        With `rescale`, the first score is 100 or -100.
        """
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
        """Return [group, group]: the share that two histograms have in common, on average."""
        shares = self.counts / np.where(self.sizes > 0, self.sizes, 1)
        common = [np.minimum(shares, one[:, None]).sum(axis=0) for one in shares.T]
        return np.asarray(np.array(common) / max(1, len(self.attributes)))

    def _pooled(self, groups: Mask) -> tuple[Floats, float]:
        return self.counts[:, groups].sum(axis=1), float(self.sizes[groups].sum())

    def _labelled(self, columns: dict[str, Floats]) -> pa.Table:
        return pa.table({**self._labels, **columns})

    @cached_property
    def _labels(self) -> dict[str, pa.Array]:
        names = [profile.name for profile in self.attributes for _ in profile.values]
        values = [value for profile in self.attributes for value in profile.values]
        return {"Attributes": pa.array(names, pa.string()), "Values": pa.array(values, pa.string())}


def discrimination_scores(in1: Floats, in2: Floats, out1: Floats, out2: Floats) -> Floats:
    """Return the log evidence that having a value and being in a group are related, or 0 for none.

    `in1` counts the first group's cases with the value, and `out1` those without. A score is
    positive where the value is commoner in the first group.
    """
    sizes = _evidence(in1, in2, 1) + _evidence(out1, out2, 1) - _evidence(in1 + out1, in2 + out2, 2)
    return np.asarray(np.maximum(sizes, 0) * np.sign(in1 * out2 - in2 * out1))


def _evidence(first: Floats, second: Floats, prior: float) -> Floats:
    total = log_gamma(2 * prior) - log_gamma(2 * prior + first + second)
    return total + log_gamma(prior + first) + log_gamma(prior + second) - 2 * log_gamma(prior)


def state_profiles(content: ContentNodes, target_node: int) -> Profiles:
    """Profile the inputs within each state of a target. The strongest input comes first."""
    attributes, target = (
        content.trained.attributes,
        content.attribute(target_node),
    )
    profiles = [
        Profile(attributes[index].name, attributes[index].labels, counts)
        for index, counts in content.trained_as(StateCounter).counts_by_input(target.index).items()
    ]
    return Profiles(target.labels, attributes.counts_of(target.index), profiles)


def cluster_profiles(content: ContentNodes) -> Profiles:
    """Profile the attributes within each cluster."""
    clusters, model = content.of_type(NodeType.CLUSTER), content.trained_as(Clusterer)
    # The clusters' supports are rounded.
    sizes = content.support(0) * content.column("NODE_PROBABILITY").to_numpy()[clusters]
    profiles = [
        _cluster_profile(model.attributes, histogram, sizes)
        for histogram in model.cluster_histograms()
    ]
    return Profiles([content.caption(node) for node in clusters], sizes, profiles)


def profiles_with_steps(content: ContentNodes) -> Profiles:
    """Profile the attributes within each cluster, and also the steps of a sequence, if any."""
    profiles, model = cluster_profiles(content), content.trained
    if not (isinstance(model, Sequencer) and (sequence := model.attributes.sequence)):
        return profiles
    overall, *chains = chains_of(model)
    seen = np.nonzero(overall.steps)
    sources, ends = (("[Start]", *overall.states[1:]), ("[End]", *overall.states[1:]))
    steps = Profile(
        f"{sequence.field.name}.Transitions",
        [f"{sources[source]} -> {ends[end]}" for source, end in zip(*seen, strict=True)],
        np.column_stack([chain.step_shares()[seen] for chain in chains]) * profiles.sizes,
    )
    return replace(profiles, attributes=[*profiles.attributes, steps])


def profile_table(content: ContentNodes, attributes: slice) -> pa.Table:
    """List some attributes' histograms side by side, in a column per cluster named by its id."""
    model = content.trained_as(Clusterer)
    labels = {
        "AttributeName": pa.string(),
        "AttributeValue": pa.string(),
        "AttributeValueType": pa.int64(),
        "ValueTag": pa.string(),
    }
    schema = pa.schema(labels | dict.fromkeys(["Marginal", *model.cluster_ids], pa.float64()))
    rows = [
        (row.attribute_name, row.attribute_value, row.value_type, tag, *figures.tolist())
        for histogram in model.cluster_histograms()[attributes]
        for state, row in enumerate(histogram.rows(0))
        for tag, figures in _tagged_figures(histogram, state)
    ]
    return table_of(rows, schema)


def _tagged_figures(histogram: ClusterHistogram, state: int) -> Iterator[tuple[str, Floats]]:
    yield "Probability", histogram.shares[state]
    yield "Support", histogram.counts[state]
    if state and histogram.attribute.field.is_continuous:
        yield from zip(("Mean", "Variance"), _moments(histogram), strict=True)


def _cluster_profile(attributes: Attributes, histogram: ClusterHistogram, sizes: Floats) -> Profile:
    """Scale a histogram to the clusters' sizes, and cut a number into ranges."""
    attribute, counts = histogram.attribute, histogram.shares[:, 1:] * sizes
    if not attribute.field.is_continuous:
        return Profile(attribute.name, attribute.labels, counts)
    if not histogram.counts[1, 0]:  # No training case has a value.
        return Profile(attribute.name, attribute.labels[:1], counts[:1])
    moments, ranges = _moments(histogram), Ranges(attributes, attribute)
    return Profile(
        attribute.name,
        [attribute.labels[0], *(shown.label for shown in ranges.shown_values)],
        np.vstack([counts[0], ranges.shares(*moments[:, 1:]) * counts[1]]),
        moments,
    )


def _moments(histogram: ClusterHistogram) -> Floats:
    """Return the means and variances. Dates are days, to the second as the content has them."""
    means, variances = histogram.moments
    if histogram.attribute.field.coding.data_type is DataType.DATE:
        means = np.floor(means * SECONDS_A_DAY + 0.5) / SECONDS_A_DAY
    return np.array([means, variances])
