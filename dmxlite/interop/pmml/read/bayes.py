"""Read a <NaiveBayesModel>, as sums of logarithms."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from dmxlite.algorithms.forms.expressions import Operator
from dmxlite.algorithms.forms.scorings import Link, Scores, Scoring, Sum, Term, WeightTable
from dmxlite.common.arrays import Floats
from dmxlite.interop.pmml.read.elements import attribute, children, count, fault, number, only
from dmxlite.interop.pmml.read.fields import Fields
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget

# Stands for a probability of 0, which has no logarithm.
_LEAST = 1e-300


def read_bayes(model: Element, fields: Fields) -> Scoring:
    """Return a softmax over one sum for each state: its log prior, and each input's log chance."""
    children(model, [*MODEL_PARTS, "BayesInputs", "BayesOutput"])
    target, output = PmmlTarget(model, fields), only(model, ["BayesOutput"])
    target.learn(attribute(row, "value") for row in output.iter("TargetValueCount"))
    priors = _counts(output, target)
    threshold = max(count(model, "threshold"), _LEAST)
    columns = [
        _gaussians(given, fields, target, threshold)
        if given.find("TargetValueStats") is not None
        else _tables(given, fields, target, threshold)
        for given in children(only(model, ["BayesInputs"]), ["BayesInput"])
    ]
    sums = tuple(
        Sum(math.log(max(prior, _LEAST)), tuple(column[state] for column in columns))
        for state, prior in enumerate(priors[1:].tolist())
    )
    return target.scoring(Scores(sums, Link.SOFTMAX), priors.tolist())


def _counts(owner: Element, target: PmmlTarget) -> Floats:
    counts = np.zeros(target.state_count + 1)
    for row in children(only(owner, ["TargetValueCounts"]), ["TargetValueCount"]):
        counts[target.state(attribute(row, "value"))] += count(row, "count")
    return counts


def _tables(
    given: Element, fields: Fields, target: PmmlTarget, threshold: float
) -> list[Term | WeightTable]:
    """Return a discrete input's table of log chances, for each state of the target."""
    children(given, ["DerivedField", "PairCounts"])
    name, pairs = attribute(given, "fieldName"), given.findall("PairCounts")
    subject, kind = fields.value(name)
    if (derived := given.find("DerivedField")) is not None:
        binned, kind = fields.derived(derived)
        subject = Operator.IF(Operator.IS_MISSING(subject), None, binned)
    keys = fields.keys(name, kind, [attribute(pair, "value") for pair in pairs])
    counts = np.array([_counts(pair, target) for pair in pairs]).reshape(-1, target.state_count + 1)
    shares = counts / counts.sum(axis=0).clip(_LEAST)
    weights = np.log(np.where(counts > 0, shares, threshold))
    return [WeightTable(subject, keys, tuple(own)) for own in weights.T[1:].tolist()]


def _gaussians(
    given: Element, fields: Fields, target: PmmlTarget, threshold: float
) -> list[Term | WeightTable]:
    """Return a continuous input's log density, for each state of the target."""
    children(given, ["TargetValueStats"])
    name = attribute(given, "fieldName")
    value = fields.value(name).as_number("<GaussianDistribution>")
    terms = {}
    for statistics in children(only(given, ["TargetValueStats"]), ["TargetValueStat"]):
        children(statistics, ["GaussianDistribution"])
        curve = only(statistics, ["GaussianDistribution"])
        if not (variance := count(curve, "variance")):
            raise fault(f"a variance of {name!r} is 0")
        gap = Operator.SUBTRACT(value, number(curve, "mean"))
        fall = Operator.DIVIDE(Operator.MULTIPLY(gap, gap), 2 * variance)
        log = Operator.SUBTRACT(-0.5 * math.log(2 * math.pi * variance), fall)
        held = Operator.MAX(Operator.COALESCE(log, 0.0), math.log(threshold))
        terms[target.state(attribute(statistics, "value"))] = Term(held, 1.0)
    states = range(1, target.state_count + 1)
    if not all(state in terms for state in states):
        raise fault(f"{name!r} lacks the statistics of a category")
    return [terms[state] for state in states]
