"""Describes the clusters, and what they predict, as forms from which SQL and PMML are written."""

from collections.abc import Callable
from typing import cast

import numpy as np

from dmxlite.algorithms.clustering.histograms import ClusterProfiles, HistogramScorer
from dmxlite.algorithms.clustering.kernels import FARTHEST
from dmxlite.algorithms.clustering.mixture import Scorer
from dmxlite.algorithms.deviations import Ageing, aged_estimate
from dmxlite.algorithms.forms.building import (
    Sums,
    define_scores,
    define_shares,
    describe_targets,
    formula,
    mix,
    mixed_scores,
    smoothing,
    z_score,
)
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Link, Scores, Scoring, Sum, Term, TreeForm
from dmxlite.algorithms.model import cluster_caption
from dmxlite.cases.attributes import Existence
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, Mask


def scorings_of(
    placing: Scorer,
    predicting: Scorer,
    profiles: ClusterProfiles,
    ageings_of: Callable[[int], list[Ageing]],
    is_k_means: bool,
) -> list[Scoring]:
    """Describe each target, which goes by `predicting`, and then the clusters, by `placing`."""
    attributes = profiles.histograms.attributes

    def describe(target: int, definitions: Definitions) -> TreeForm | Scores:
        sums = _sums(predicting, attributes.inputs_for(target), definitions)
        if is_k_means:
            shares = _nearest(sums, profiles.weights, definitions)
        else:
            shares = define_shares(sums, definitions)
        if attributes.is_continuous[target]:
            estimate = _estimate(profiles, target, shares, definitions)
            return formula(aged_estimate(estimate, attributes, ageings_of(target)))
        field, case_count = attributes.dense[target], attributes.marginals.case_count
        return mixed_scores(field, case_count, shares, profiles.figures(target), definitions)

    of_targets, definitions = describe_targets(attributes, describe), Definitions()
    sums = _sums(placing, attributes.is_input, definitions)
    of_clusters = Scoring(
        name="Cluster",
        data_type=DataType.TEXT,
        states=tuple(map(cluster_caption, range(len(sums)))),
        form=Scores(sums, Link.WINNER if is_k_means else Link.SOFTMAX),
        definitions=definitions.listed,
        counts=(0.0, *profiles.supports.tolist()),
        finds_clusters=True,
    )
    return [*of_targets, of_clusters]


def _sums(scorer: Scorer, evidence: Mask, definitions: Definitions) -> tuple[Sum, ...]:
    """Express each cluster's score as `HistogramScorer` does, with `(z - mean)²` multiplied out."""
    term, sums = cast(HistogramScorer, scorer.terms[0]), Sums(scorer.start[:, 0], definitions)
    histograms, tables = term.histograms, term.tables
    for index in histograms.chosen[evidence[histograms.chosen]].tolist():
        field, first = histograms.attributes.dense[index], histograms.layout.state_rows[index]
        weights = tables.states[first : first + field.coding.state_count].copy()
        weights[0] *= isinstance(field.coding, Existence)
        if deviation := float(histograms.deviations[index]):
            row, centre = histograms.layout.number_rows[index], histograms.layout.centres[index]
            slopes, means = tables.slopes[row], tables.means[row]
            z = z_score(field, float(centre), deviation, FARTHEST, definitions)
            if histograms.is_clamped:
                ends = float(histograms.layout.lows[index]), float(histograms.layout.highs[index])
                z = definitions.define(f"held({field.name})", Operator.CLAMP(z, *ends))
            sums.add_number(z, 2 * slopes * means)
            sums.add_number(_square(z, field.name, definitions), -slopes)
            weights[1] -= slopes * means**2
        sums.add_states(field, weights)
    return sums.built


def _square(z: Expression, name: str, definitions: Definitions) -> Expression:
    """Express z², kept large enough not to underflow, which is an error in some databases."""
    size = definitions.define(f"size({name})", Operator.MAX(Operator.ABS(z), 1 / FARTHEST))
    return definitions.define(f"square({name})", Operator.MULTIPLY(size, size))


def _nearest(sums: tuple[Sum, ...], weights: Floats, definitions: Definitions) -> list[Expression]:
    """Express K-means memberships: all for the first best cluster, or the weights if all tie."""
    scores, best = define_scores(sums, definitions)
    worst = definitions.define("worst", Operator.MIN(*scores))
    ranks = np.arange(len(scores), 0.0, -1).tolist()
    claims = (
        Operator.IF(Operator.AT_LEAST(score, best), rank, 0.0)
        for score, rank in zip(scores, ranks, strict=True)
    )
    winner = definitions.define("winner", Operator.MAX(*claims))
    wins = (Operator.IF(Operator.EQUAL(winner, rank), 1.0, 0.0) for rank in ranks)
    return [
        definitions.define("share", Operator.IF(Operator.LESS(worst, best), won, weight))
        for won, weight in zip(wins, weights.tolist(), strict=True)
    ]


def _estimate(
    profiles: ClusterProfiles, target: int, shares: list[Expression], definitions: Definitions
) -> Estimate:
    """Express a continuous target's prediction, as `ClusterProfiles.mixed_moments` does."""
    histograms = profiles.histograms
    present, total, square = (
        definitions.define("moment", mix(shares, figure).expression)
        for figure in profiles.figures(target)[1:]
    )
    mean = definitions.define("mean", Operator.DIVIDE(total, present))
    spread = Operator.SUBTRACT(Operator.DIVIDE(square, present), Operator.MULTIPLY(mean, mean))
    attributes, deviation = histograms.attributes, float(histograms.deviations[target])
    scale, floor = smoothing(attributes.dense[target], attributes.marginals.case_count)
    return Estimate(
        Sum(float(histograms.layout.centres[target]), (Term(mean, deviation),)),
        Operator.ADD(Operator.MULTIPLY(present, scale), floor),
        Operator.MULTIPLY(spread, deviation**2),
    )
