"""The nodes of `.CONTENT`: the root, and under it each target's formula."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmxlite.algorithms.content import Content, ContentNode, DistributionRow, NodeType
from dmxlite.algorithms.formulas import formula_rows
from dmxlite.algorithms.linear.regression import Regression
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import spell

_ROOT = ContentNode(node_unique_name="0", parent_unique_name=None, node_type=NodeType.MODEL)


def content_of(attributes: Attributes, regressions: Sequence[Regression]) -> Content:
    """Build the content, with one node for each regression."""
    return Content.of_nodes([_ROOT, *(_node(attributes, regression) for regression in regressions)])


def term_names(attributes: Attributes, regression: Regression) -> list[str]:
    """Name a formula's terms. A nested number can have two, so its presence is named apart."""
    is_presence, regressors = np.divmod(regression.formula.regressors, len(attributes))
    is_apart = is_presence & attributes.is_continuous[regressors]
    return [
        attributes[index].name + (" = Existing" if apart else "")
        for index, apart in zip(regressors, is_apart, strict=True)
    ]


def _node(attributes: Attributes, regression: Regression) -> ContentNode:
    target = attributes[regression.target]
    return ContentNode(
        node_unique_name=regression.node_id,
        parent_unique_name=_ROOT.node_unique_name,
        node_type=NodeType.REGRESSION_TREE,
        attribute_name=target.name,
        node_caption="All",
        node_description="All",
        node_probability=1.0,
        marginal_probability=1.0,
        node_distribution=_rows(attributes, regression),
        node_support=attributes.marginals.case_count,
        msolap_model_column=target.column,
        msolap_node_short_caption="All",
    )


def _rows(attributes: Attributes, regression: Regression) -> list[DistributionRow]:
    is_presence, regressors = np.divmod(regression.formula.regressors, len(attributes))
    formula = replace(regression.formula, regressors=regressors)
    states = regression.counts, regression.probability
    rows = formula_rows(attributes, regression.target, formula, *states)
    names = term_names(attributes, regression)
    # A nested number's presence has a name of its own, and is no date.
    for term in np.flatnonzero(is_presence & attributes.is_continuous[regressors]):
        own = slice(2 + 3 * term, 5 + 3 * term)
        coefficient, gain, mean = (row._replace(attribute_name=names[term]) for row in rows[own])
        rows[own] = coefficient, gain, mean._replace(attribute_value=spell(formula.means[term]))
    return rows
