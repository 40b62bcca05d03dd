"""Declares Microsoft_Clustering: its parameters, its capabilities and its saved classes."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm, Example
from dmxlite.algorithms.model import Clusterer, Portable, Predictor
from dmxlite.algorithms.parameters import OneOf, Real, SearchRange, StateLimit, Whole, parameter
from dmxlite.algorithms.selection import InputLimit


@dataclass(frozen=True, kw_only=True)
class ClusteringParameters(StateLimit, InputLimit):
    """The parameters of Microsoft_Clustering."""

    clustering_method: int = parameter(
        default=1,
        allowed=OneOf((1, 2, 3, 4)),
        doc="1 scalable EM, 2 plain EM, 3 scalable K-means, 4 plain K-means.",
        search=(1, 3),
        example=3,
    )
    cluster_count: int = parameter(
        default=10,
        allowed=Whole(),
        doc="Most clusters to find; 0 lets the data decide, up to 20.",
        search=SearchRange(2, 40, log=True),
        example=3,
    )
    cluster_seed: int = parameter(default=0, allowed=Whole(), doc="Seeds the starting points.")
    minimum_support: float = parameter(
        default=1,
        allowed=Real(0),
        doc="Fewest cases in a cluster. A smaller one is started afresh, or else dropped.",
    )
    modelling_cardinality: int = parameter(
        default=10,
        allowed=Whole(1),
        doc="Candidate models to try, each from its own starting points.",
    )
    stopping_tolerance: float = parameter(
        default=10,
        allowed=Real(0, exclusive=True),
        doc="How little a round may change before fitting stops. Lower fits more closely.",
    )
    sample_size: int = parameter(
        default=50_000,
        allowed=Whole(),
        doc="Cases in which the scalable methods search for clusters; 0 is all.",
    )
    normalization: int = parameter(
        default=1,
        allowed=OneOf((0, 1)),
        doc="1 measures distances between z-scores, 0 between the values as they are.",
    )

    @property
    def is_k_means(self) -> bool:
        return self.clustering_method in (3, 4)

    @property
    def is_scalable(self) -> bool:
        """Whether clusters are sought in SAMPLE_SIZE cases, rather than in all of them."""
        return self.clustering_method in (1, 3)


CLUSTERING = Algorithm(
    name="Microsoft_Clustering",
    description="Groups of similar cases, found by expectation maximization or K-means.",
    parameters=ClusteringParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, Clusterer, Portable),
    trainer="dmxlite.algorithms.clustering.train:train",
    example=Example("Demo", "Id, Age, Income, Cars", "Cluster()"),
)


SAVED_CLASSES = {
    "clustering.Model": "model.ClusteringModel",
    "clustering.Parameters": "declaration.ClusteringParameters",
}
