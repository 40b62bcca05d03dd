"""Declares Microsoft_Sequence_Clustering: its parameters, capabilities and saved classes."""

from collections.abc import Sequence
from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, Algorithm, Example
from dmxlite.algorithms.model import Portable, Predictor, Sequencer
from dmxlite.algorithms.parameters import Real, SearchRange, StateLimit, Whole, parameter
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.errors import BindError, bracket

_EXAMPLE = "Clicks TABLE PREDICT (Position LONG KEY SEQUENCE, Page TEXT DISCRETE PREDICT)"


@dataclass(frozen=True, kw_only=True)
class SequenceParameters(StateLimit):
    """The parameters of Microsoft_Sequence_Clustering."""

    cluster_count: int = parameter(
        default=10,
        allowed=Whole(),
        doc="Most clusters to find; 0 lets the data decide, up to 20.",
        search=SearchRange(2, 40, log=True),
        example=3,
    )
    minimum_support: float = parameter(
        default=10,
        allowed=Real(0),
        doc="Fewest cases in a cluster. A smaller one is started afresh, or else dropped.",
    )
    maximum_sequence_states: int = parameter(
        default=64,
        allowed=Whole(2, or_zero=True),
        doc="Most different states to keep in sequences; steps in rarer ones are left out. "
        "0 is no limit.",
    )
    cluster_seed: int = parameter(default=0, allowed=Whole(), doc="Seeds the starting points.")

    @property
    def sequence_state_limit(self) -> int:
        return self.maximum_sequence_states

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        """Allow at most one sequence, which must be nested and have one discrete column."""
        for member in columns:
            if (
                isinstance(member, ModelColumn)
                and member.column.content is ContentType.KEY_SEQUENCE
            ):
                raise BindError(
                    f"{bracket(member.name)} is a KEY SEQUENCE, so it belongs in a nested table",
                    hint=f"write, for example, {_EXAMPLE}",
                )
        tables = [
            member for member in columns if isinstance(member, ModelTable) and member.is_sequence
        ]
        if len(tables) > 1:
            raise BindError(
                f"{bracket(tables[0].name)} and {bracket(tables[1].name)} are both sequences",
                hint="a model takes one; add another model to the structure for the other",
            )
        for table in tables:
            _check_states(table)


def _check_states(table: ModelTable) -> None:
    states = [member.column for member in table.columns if member.is_attribute]
    if len(states) != 1 or states[0].content is ContentType.CONTINUOUS:
        raise BindError(
            f"{bracket(table.name)} needs exactly one column beside its KEY SEQUENCE, "
            "a discrete one that holds the states",
            hint=f"write, for example, {_EXAMPLE}",
        )


SEQUENCE_CLUSTERING = Algorithm(
    name="Microsoft_Sequence_Clustering",
    description="Groups of cases that take similar paths, each group with its own Markov chain.",
    parameters=SequenceParameters,
    content_types=MIXED_CONTENT | {ContentType.KEY_SEQUENCE},
    capabilities=(Predictor, Sequencer, Portable),
    trainer="dmxlite.algorithms.sequences.train:train",
    example=Example(
        "DemoOrders", "Id, Path PREDICT (Step, Model PREDICT)", "PredictSequence(Path, 2)"
    ),
)


SAVED_CLASSES = {
    "sequences.Model": "model.SequenceModel",
    "sequences.Parameters": "declaration.SequenceParameters",
}
