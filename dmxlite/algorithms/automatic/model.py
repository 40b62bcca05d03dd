"""A trained blend.

A case's scores are `baseline + Σ weight * (member's scores - baseline)`. The members read a block
of derived inputs, and `output` turns the scores into probabilities or into an estimate.

A blend may have a *gate*: a column such as a customer, whose states mark out groups of cases. What
holds for the groups seen in training may not for a new one. So a case whose state there is new, or
Missing, gets only the members that were validated on unseen groups, and other cases only the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.automatic.derivations import Derivation, derived_block, sources_of
from dmxlite.algorithms.automatic.members import Member
from dmxlite.algorithms.content import ContentNode, NodeType
from dmxlite.algorithms.deviations import Ageing
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.learners import Learner, LearnersModel, input_node
from dmxlite.algorithms.model import Portable
from dmxlite.algorithms.network.outputs import NumberOutput, Output, StateOutput
from dmxlite.algorithms.predictions import Prediction
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.cases.validation import require, require_counts, require_shape, require_within
from dmxlite.common.arrays import Floats, Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True)
class Verdict:
    """What cross-validation found of one learner. A weight of 0 leaves it out of the blend."""

    name: str
    loss: float  # The mean log loss, or the root mean square error.
    weight: float
    is_for_new: bool = False  # Whether it answers the cases whose state of the `gate` is new.


@dataclass(frozen=True, eq=False, kw_only=True)
class Blend(Learner):
    """The weighted members that predict one target."""

    derivations: tuple[Derivation, ...]  # They give the attributes of `derived`, in order.
    derived: Attributes
    output: Output
    members: tuple[Member, ...]  # One for each of the verdicts that has a weight.
    verdicts: tuple[Verdict, ...]
    loss: float  # Of the blend, as in a verdict.
    guessing_loss: float
    validation: str  # How the cases were held out, in words.
    shares: Floats  # Per source: its share of the contributions to some training cases' scores.
    gate: int | None = None
    new_widening: float = 1.0  # Multiplies the variance of a case whose state of the gate is new.

    def outputs(self, block: Block) -> Floats:
        return self.from_scores(self.scores(block))

    def prediction(self, block: Block, ageings: Sequence[Ageing]) -> Prediction:
        prediction = super().prediction(block, ageings)
        if self.gate is None or prediction.variance is None:
            return prediction
        widening = np.where(block.states_of(self.gate), 1, self.new_widening)
        return replace(prediction, variance=prediction.variance * widening)

    def scores(self, block: Block) -> Floats:
        """Blend the members' scores, as [case, score]."""
        baseline = self.output.baseline
        scores = np.tile(baseline, (len(block), 1))
        for is_new, cases, derived in self.sides(block):
            for weight, member in self.members_for(is_new):
                scores[cases] += weight * (member.scores(derived) - baseline)
        return scores

    def sides(self, block: Block) -> Iterator[tuple[bool, Indices | slice, Block]]:
        """Yield the cases on each side of the gate that has any, with their derived inputs."""
        derived = derived_block(self.derivations, self.derived, block, self._is_read)
        if self.gate is None:
            yield False, slice(None), derived
            return
        for is_new in False, True:
            if len(cases := np.flatnonzero((block.states_of(self.gate) == 0) == is_new)):
                yield is_new, cases, take_cases(derived, cases)

    def members_for(self, is_new: bool) -> list[tuple[float, Member]]:
        """Return the members for one side of the gate, each after its weight."""
        pairs = zip((it for it in self.verdicts if it.weight), self.members, strict=True)
        return [(it.weight, member) for it, member in pairs if it.is_for_new == is_new]

    def from_scores(self, scores: Floats) -> Floats:
        """Turn scores into what `outputs` returns."""
        if isinstance(self.output, NumberOutput):
            return self.output.estimates(scores)[:, None]
        assert isinstance(self.output, StateOutput)
        chances = self.output.chances(scores)
        return np.hstack([1 - chances, chances]) if self.output.width == 1 else chances

    @cached_property
    def sources(self) -> Indices:
        """The model's attributes from which the members' inputs are derived, rising."""
        sources = sources_of(self.derivations)
        return np.unique(sources[self._is_read | (sources == self.gate)])

    def describe(self) -> str:
        kept = (it for it in self.verdicts if it.weight and not it.is_for_new)
        parts = [f"{it.weight:.2f} of {it.name}" for it in kept]
        return (
            f"{' + '.join(parts) or 'Guessing, since no learner did clearly better'}; "
            f"{self._measure} {self.loss:.4g} {self.validation}, "
            f"where guessing has {self.guessing_loss:.4g}"
        )

    def nodes(self, attributes: Attributes, parent: str) -> Iterator[ContentNode]:
        """List the inputs, the most used first; then each learner that was tried."""
        for position in np.argsort(-self.shares, kind="stable").tolist():
            source = int(self.sources[position])
            readings = [*self._readings(source), *["whether it is new"] * (source == self.gate)]
            text = f"Read by {', '.join(readings)}"
            yield input_node(attributes, source, parent, text, self.shares[position])
        target, members = attributes[self.target], iter(self.members)
        for number, verdict in enumerate(self.verdicts):
            size = next(members).describe() if verdict.weight else "left out"
            caption = verdict.name.removeprefix("a ").capitalize()
            if verdict.is_for_new and self.gate is not None:
                caption += f", for a new {attributes[self.gate].name}"
            total = sum(weight for weight, _ in self.members_for(verdict.is_for_new))
            yield ContentNode(
                node_unique_name=f"{parent}1{number:08x}",
                parent_unique_name=parent,
                node_type=NodeType.BLEND_MEMBER,
                attribute_name=target.name,
                node_caption=caption,
                node_description=f"{self._measure} {verdict.loss:.4g}; {size}",
                node_probability=verdict.weight / (total or 1),
                node_support=self.case_count,
                msolap_model_column=target.column,
                msolap_node_score=verdict.loss,
                msolap_node_short_caption=caption,
            )

    def validate(self, attributes: Attributes) -> None:
        super().validate(attributes)
        derived, class_count = self.derived, len(self.classes)
        require_within(sources_of(self.derivations), len(attributes))
        for derivation in self.derivations:
            derivation.validate(attributes)
        state_counts = [it.state_count for it in self.derivations for _ in range(it.width)]
        require(not derived.tables and len(derived) == len(state_counts))
        require((np.where(derived.is_continuous, 0, derived.state_counts) == state_counts).all())
        require(not any(field.is_continuous for field in derived.discrete))
        require(all(field.is_continuous for field in derived.continuous))
        require(derived.marginals.case_count > 0)
        require_counts((derived.state_offsets[-1],), derived.marginals.counts)
        require_shape((len(derived),), derived.marginals.means, derived.marginals.variances)
        require(isinstance(self.output, StateOutput if class_count else NumberOutput))
        require_shape((class_count if class_count > 2 else 1,), self.output.baseline)
        require(len(self.members) == sum(bool(it.weight) for it in self.verdicts))
        require(self.gate in (None, *range(len(attributes.discrete))) and self.new_widening > 0)
        for member in self.members:
            member.validate(derived, self.output.width)
        require_shape(self.sources.shape, self.shares)

    @property
    def _measure(self) -> str:
        return "log loss" if len(self.classes) else "RMSE"

    def _readings(self, source: int) -> dict[str, None]:
        """Say what is read of a source, without repeats."""
        ends = np.cumsum([derivation.width for derivation in self.derivations]).tolist()
        return dict.fromkeys(
            derivation.describe()
            for derivation, end in zip(self.derivations, ends, strict=True)
            if derivation.source == source and self._is_read[end - derivation.width : end].any()
        )

    @cached_property
    def _is_read(self) -> Mask:
        is_read = np.zeros(len(self.derived), dtype=np.bool_)
        for member in self.members:
            is_read[member.inputs_read] = True
        return is_read


@dataclass(frozen=True, eq=False)
class BlendModel(LearnersModel[Blend], Portable):
    """A blend for each target."""

    learners: tuple[Blend, ...]

    def inputs_of(self, blend: Blend) -> Indices:
        return blend.sources

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.automatic.export import scorings_of

        return scorings_of(self.attributes, self.by_target, self.ageings)

    def exact_explainer(self, blend: Blend) -> Explainer:
        from dmxlite.algorithms.automatic.explain import BlendExplainer

        return BlendExplainer(self, blend)

    def validate(self) -> None:
        for blend in self.learners:
            blend.validate(self.attributes)
