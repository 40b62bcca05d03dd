"""Read a <ClusteringModel>, in which the nearest centre wins."""

from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import Expression, Operator
from dmxlite.algorithms.forms.scorings import Link, Scores, Scoring, Sum, Term
from dmxlite.algorithms.model import cluster_caption
from dmxlite.cases.schema import DataType
from dmxlite.interop.pmml.read.elements import (
    array,
    as_number,
    attribute,
    children,
    count,
    fault,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.fields import Fields
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, build_scoring

_PARTS = "ComparisonMeasure", "ClusteringField", "MissingValueWeights", "Cluster"
_MEASURES = "squaredEuclidean", "euclidean", "cityBlock"


def read_centres(model: Element, fields: Fields) -> Scoring:
    """Return a scoring in which each cluster's score is minus its distance.

    Roots, and the adjustment for missing values, are left out: they keep distances in order.
    """
    if model.get("modelClass") == "distributionBased":
        hint = "for a model of SSAS, run dmxlite convert on its project, and train it anew"
        raise refusal('modelClass="distributionBased" clusters', hint)
    option(model, "modelClass", ["centerBased"])
    children(model, [*MODEL_PARTS, *_PARTS])
    measure = only(model, ["ComparisonMeasure"])
    option(measure, "kind", ["distance"])
    children(measure, _MEASURES)
    is_squared = only(measure, _MEASURES).tag != "cityBlock"
    axes = [
        field for field in model.findall("ClusteringField") if field.get("isCenterField") != "false"
    ]
    for axis in axes:
        option(axis, "compareFunction", ["absDiff"], measure.get("compareFunction", "absDiff"))
    if not (clusters := model.findall("Cluster")):
        raise fault("<ClusteringModel> has no <Cluster>")
    sums = tuple(_nearness(cluster, axes, fields, is_squared) for cluster in clusters)
    return build_scoring(
        fields,
        name="Cluster",
        data_type=DataType.TEXT,
        states=tuple(
            cluster.get("name") or cluster_caption(position)
            for position, cluster in enumerate(clusters)
        ),
        form=Scores(sums, Link.WINNER),
        counts=(0.0, *(count(cluster, "size", 0.0) for cluster in clusters)),
        finds_clusters=True,
    )


def _nearness(cluster: Element, axes: list[Element], fields: Fields, is_squared: bool) -> Sum:
    def distance(axis: Element, coordinate: str) -> Expression:
        value = fields.value(attribute(axis, "field")).as_number("a distance")
        gap = Operator.SUBTRACT(value, as_number(coordinate, "a coordinate of a <Cluster>"))
        size = Operator.MULTIPLY(gap, gap) if is_squared else Operator.ABS(gap)
        return Operator.COALESCE(size, 0.0)

    if len(centre := array(cluster)) != len(axes):
        raise fault("a <Cluster> needs a coordinate for each <ClusteringField>")
    weights = (-count(axis, "fieldWeight", 1.0) for axis in axes)
    return Sum(0.0, tuple(map(Term, map(distance, axes, centre), weights)))
