"""Naive Bayes as a form, from which SQL and PMML are written."""

from collections.abc import Mapping, Sequence

import numpy as np

from dmxlite.algorithms.bayes.classifier import Classifier, log_likelihoods
from dmxlite.algorithms.forms.building import Sums, describe_targets, softmax_scores
from dmxlite.algorithms.forms.expressions import Definitions, Operator
from dmxlite.algorithms.forms.scorings import Scores, Scoring, Sum, Term
from dmxlite.cases.attributes import Attributes, Existence
from dmxlite.common.arrays import offsets_of


def scorings_of(attributes: Attributes, classifiers: Mapping[int, Classifier]) -> list[Scoring]:
    """Describe each target as a softmax of its log prior plus its inputs' evidence."""

    def describe(target: int, definitions: Definitions) -> Scores | None:
        """Follow the arithmetic of `Evidence`."""
        if (classifier := classifiers.get(target)) is None:
            return None
        seen = np.flatnonzero(attributes.counts_of(target))
        prior = np.log(attributes.counts_of(target)[seen])
        evidence = log_likelihoods(attributes, classifier, seen).T
        # The last sum counts the inputs that a case has.
        evidence = np.column_stack([evidence, np.ones(len(evidence))])
        sums = Sums(np.zeros(len(seen) + 1), definitions)
        offsets = offsets_of(attributes.state_counts[classifier.inputs])
        for position, index in enumerate(classifier.inputs.tolist()):
            field = attributes.dense[index]
            weights = evidence[offsets[position] : offsets[position + 1]]
            weights[0] *= isinstance(field.coding, Existence)
            sums.add_states(field, weights)
        field, case_count = attributes.dense[target], attributes.marginals.case_count
        *totals, input_count = sums.built
        if classifier.overlap:
            totals = _scaled(totals, input_count, classifier.overlap, definitions)
        scores = tuple(
            Sum(start + total.constant, total.terms)
            for start, total in zip(prior.tolist(), totals, strict=True)
        )
        return softmax_scores(field, case_count, scores, seen.tolist(), definitions)

    return describe_targets(attributes, describe)


def _scaled(
    totals: Sequence[Sum], input_count: Sum, overlap: float, definitions: Definitions
) -> list[Sum]:
    """Scale the evidence down as `evidence_share` does."""
    count = definitions.define("inputs", input_count.expression)
    others = Operator.MAX(Operator.SUBTRACT(count, 1.0), 0.0)
    repeats = definitions.define("repeats", Operator.ADD(1.0, Operator.MULTIPLY(overlap, others)))
    shares = (Operator.DIVIDE(total.expression, repeats) for total in totals)
    return [Sum(0.0, (Term(definitions.define("evidence", share), 1.0),)) for share in shares]
