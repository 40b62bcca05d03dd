"""Declares Automatic and its one parameter."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm
from dmxlite.algorithms.model import Portable, Predictor
from dmxlite.algorithms.parameters import Parameters, Whole, parameter
from dmxlite.cases.schema import ContentType
from dmxlite.limits import MOST_AUTOMATIC_STATES


@dataclass(frozen=True, kw_only=True)
class AutomaticParameters(Parameters):
    """The parameters of Automatic."""

    effort: int = parameter(
        default=3,
        allowed=Whole(1, 5),
        doc="How hard to try. Each step up takes two or three times as long, for a smaller gain.",
    )

    @property
    def state_limit(self) -> int:
        return MOST_AUTOMATIC_STATES


AUTOMATIC = Algorithm(
    name="Automatic",
    description="A blend of boosted trees, a network and a linear model, weighed by "
    "cross-validation. It reads words, dates and columns of many states as they come.",
    parameters=AutomaticParameters,
    content_types=MIXED_CONTENT | WEIGHTS | {ContentType.WORDS},
    capabilities=(Predictor, Portable),
    trainer="dmxlite.algorithms.automatic.train:train",
    predicts_tables=False,
    gives_node_ids=False,
)

SAVED_CLASSES = {
    "automatic.Blend": "model.Blend",
    "automatic.Calendar": "derivations.Calendar",
    "automatic.CalendarPart": "derivations.CalendarPart",
    "automatic.Unchanged": "derivations.Unchanged",
    "automatic.Curve": "derivations.Curve",
    "automatic.ByState": "derivations.ByState",
    "automatic.Model": "model.BlendModel",
    "automatic.NetworkMember": "members.NetworkMember",
    "automatic.Parameters": "declaration.AutomaticParameters",
    "automatic.ByRange": "derivations.ByRange",
    "automatic.TreesMember": "members.TreesMember",
    "automatic.Verdict": "model.Verdict",
    "automatic.WordScores": "words.WordScores",
}
