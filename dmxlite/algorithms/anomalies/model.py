"""A trained anomaly model, which combines four signs of oddness into one score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.anomalies.inputs import InputScales, ScaledCases
from dmxlite.algorithms.anomalies.neighbours import Nearest, Neighbours
from dmxlite.algorithms.anomalies.pairs import Pairs
from dmxlite.algorithms.content import Content, ContentNode, NodeType, overall_histogram
from dmxlite.algorithms.explain.explainer import Explainer, Explanation, Scale
from dmxlite.algorithms.learners import input_node
from dmxlite.algorithms.model import AnomalyScorer
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import bracket

# The signs are the distance from the mass of the cases, that from close neighbours, the isolation
# from those, and the surprise. Each has a weight, and a least spread for data that hardly varies.
_WEIGHTS = np.array([0.5, 0.125, 0.125, 0.25])[:, None]
_LEAST_SPREADS = np.array([0.1, 0.05, 0.1, 0.5])
# A sign is counted in spreads, from so many below its median.
_ORIGIN = 2.0
_MIDDLE_HEIGHT = 4.5  # A case whose signs are all so high scores 0.5.
_OWN_SHARE = 2 / 3  # Of an input's surprise. Its partner is credited with the rest.
_CASES_AT_ONCE = 2**10
_ROOT_ID = "0"


class Signs(NamedTuple):
    """What was measured of some cases."""

    wide: Nearest
    close: Nearest
    surprises: Floats  # [input, case]
    sizes: Floats  # [sign, case]

    @staticmethod
    def of(cases: ScaledCases, neighbours: Neighbours, pairs: Pairs) -> "Signs":
        """Measure the four signs."""
        (wide, close), surprises = neighbours.nearest(cases), pairs.surprises(cases)
        distances = wide.distances.mean(axis=1), close.distances.mean(axis=1)
        sizes = *distances, neighbours.isolation(close), np.sqrt((surprises**2).sum(axis=0))
        return Signs(wide, close, surprises, np.array(sizes))


def usual_sizes(sizes: Floats) -> tuple[Floats, Floats]:
    """Return each sign's median, and its spread: how far above that its ninth decile is."""
    medians, deciles = np.quantile(sizes, [0.5, 0.9], axis=1)
    return medians, np.maximum(deciles - medians, _LEAST_SPREADS)


@dataclass(frozen=True, eq=False)
class AnomalyModel(AnomalyScorer):
    """Scores a case by how far its signs are above those of the training cases."""

    inputs: Indices
    neighbours: Neighbours
    pairs: Pairs
    medians: Floats  # Per sign.
    spreads: Floats

    def anomaly(self, block: Block) -> Floats:
        scores = (_score(self._terms(signs)) for _, signs in self._measured(block))
        return np.concatenate([np.zeros(0), *scores])

    def anomaly_explainer(self) -> Explainer:
        return _AnomalyExplainer(self)

    def contributions(self, block: Block) -> Floats:
        """Share each case's score among the inputs, as [input, case].

        Each sign's part of the score goes to the inputs that make up that sign.
        """
        parts = [np.zeros((len(self.inputs), 0))]
        for cases, signs in self._measured(block):
            wide, close = (self.neighbours.parts(cases, own) for own in (signs.wide, signs.close))
            squares, is_known = signs.surprises**2, ~np.isnan(cases.values)
            passed_on = (1 - _OWN_SHARE) * squares * is_known[self.pairs.partners]
            surprises = squares - passed_on
            np.add.at(surprises, self.pairs.partners, passed_on)
            terms = self._terms(signs)
            by_sign = zip(terms, (wide, close, close, surprises), strict=True)
            credits = np.sum([term * _shares(own) for term, own in by_sign], axis=0)
            # A case with nothing odd about it still has a small score.
            credits[:, ~credits.any(axis=0)] = 1
            parts.append(_score(terms) * _shares(credits))
        return np.concatenate(parts, axis=1)

    def content(self) -> Content:
        attributes = self.attributes
        root = ContentNode(
            node_unique_name=_ROOT_ID,
            parent_unique_name=None,
            node_type=NodeType.MODEL,
            node_description=f"Compares a case with {len(self.neighbours.reaches):,} others",
            node_probability=1,
            node_support=attributes.marginals.case_count,
        )
        nodes = [root]
        partners = self.inputs[self.pairs.partners].tolist()
        for index, partner in zip(self.inputs.tolist(), partners, strict=True):
            beside = "alone" if partner == index else f"beside {bracket(attributes[partner].name)}"
            node = input_node(attributes, index, _ROOT_ID, f"Judged {beside}")
            nodes.append(replace(node, node_distribution=overall_histogram(attributes, index)))
        return Content.of_nodes(nodes)

    def validate(self) -> None:
        require_rising(self.inputs, len(self.attributes))
        require(all(self.attributes.counts_of(index)[1:].any() for index in self.inputs.tolist()))
        self.neighbours.validate(self._scales.is_number)
        self.pairs.validate(self._scales.is_number)
        require_counts(_LEAST_SPREADS.shape, self.medians, self.spreads)
        require(self.spreads.all())

    @cached_property
    def _scales(self) -> InputScales:
        return InputScales(self.attributes, self.inputs)

    def _measured(self, block: Block) -> Iterator[tuple[ScaledCases, Signs]]:
        for cases in in_pieces(self._scales.read(block)):
            yield cases, Signs.of(cases, self.neighbours, self.pairs)

    def _terms(self, signs: Signs) -> Floats:
        """Return what each sign adds to a case's oddness. Cubes let one strong sign decide."""
        heights = (signs.sizes - self.medians[:, None]) / self.spreads[:, None] + _ORIGIN
        return np.asarray(_WEIGHTS * np.maximum(heights, 0) ** 3)


def in_pieces(cases: ScaledCases) -> Iterator[ScaledCases]:
    """Yield a few cases at a time, so that their distances stay in the processor's cache."""
    for start in range(0, cases.values.shape[1], _CASES_AT_ONCE):
        yield ScaledCases(*(own[:, start : start + _CASES_AT_ONCE] for own in cases))


class _AnomalyExplainer(Explainer):
    """Gives contributions that add up to the score from a baseline of 0."""

    def __init__(self, model: AnomalyModel) -> None:
        self._scorer, self.inputs, self.scale = model, model.inputs, Scale.VALUE

    def explain(self, block: Block, state: int) -> Explanation:
        return Explanation(0.0, self._scorer.contributions(block))


def _score(terms: Floats) -> Floats:
    odds = (np.cbrt(terms.sum(axis=0)) / _MIDDLE_HEIGHT) ** 4
    return np.asarray(odds / (1 + odds))


def _shares(parts: Floats) -> Floats:
    totals = parts.sum(axis=0)
    return np.asarray(parts / np.where(totals, totals, 1))
