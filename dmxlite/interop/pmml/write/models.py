"""Write each form, or a set of rules, as the PMML model that gives exactly its predictions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import Expression, Operator
from dmxlite.algorithms.forms.scorings import (
    Estimate,
    Link,
    RuleSet,
    Scores,
    Scoring,
    Shares,
    Sum,
    Term,
    TreeForm,
    TreeNode,
    WeightTable,
)
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.names import UniqueNames
from dmxlite.errors import NotSupportedError, bracket
from dmxlite.interop.exporting import key_of
from dmxlite.interop.pmml.write.elements import (
    TYPE_NAMES,
    apply,
    constant,
    data_field,
    element,
    extension,
    reference,
    type_name,
    xml_value,
)
from dmxlite.interop.pmml.write.fields import DerivedFields, spellings
from dmxlite.limits import MOST_PMML_TREE_DEPTH


@dataclass
class Body:
    """The parts of a model's element that depend on its form."""

    tag: str
    content: list[Element]
    attributes: dict[str, str] = field(default_factory=dict)
    extensions: list[Element] = field(default_factory=list)
    outputs: list[Element] = field(default_factory=list)
    target: Element | None = None


@dataclass(frozen=True)
class BodyWriter:
    """Writes one scoring's form as the kind of PMML model that fits it."""

    scoring: Scoring
    derived: DerivedFields

    def body(self) -> Body:
        """Write a regression, a tree, or a segment for each leaf if the leaves have formulas."""
        form = self.scoring.form
        if isinstance(form, Scores):
            return self._of_scores(form)
        if not any(
            isinstance(outcome, Estimate) and outcome.sum.terms for _, outcome in form.ends()
        ):
            return self._of_tree(form)
        if isinstance(root := form.nodes[0].outcome, Estimate) and len(form.nodes) == 1:
            return self._of_estimate(root)
        segments = (self._segment(*path) for path in _paths(form))
        segmentation = element("Segmentation", *segments, multipleModelMethod="selectFirst")
        return Body("MiningModel", [segmentation])

    def _of_scores(self, form: Scores) -> Body:
        states = self.scoring.states
        if len(states) == 1 and self.scoring.finds_clusters:
            return self._of_tree(TreeForm((TreeNode(Shares(1, (1.0,), self.scoring.counts[1:])),)))
        if len(states) == 1:
            raise NotSupportedError(f"{bracket(self.scoring.name)} has only one state to predict")
        tables = [*map(self._table, form.sums, states)]
        method = "simplemax" if form.link is Link.PROPORTION else "softmax"
        body = Body("RegressionModel", tables, {"normalizationMethod": method})
        if form.link is Link.WINNER:
            body.extensions.append(extension("link", form.link.value))
        elif (form.scale, form.floor) == (1, 0):
            body.outputs += [self._output("probability", "probability", state) for state in states]
        else:
            body.outputs += [output for state in states for output in self._smoothed(form, state)]
        return body

    def _smoothed(self, form: Scores, state: Scalar) -> tuple[Element, Element]:
        """Write two outputs for a state: its raw share, and that share scaled and raised."""
        share = self._output("share", "probability", state)
        share.set("isFinalResult", "false")
        scaled = apply("*", reference(share.attrib["name"]), self.derived.expression(form.scale))
        probability = self._output("probability", "transformedValue", state)
        del probability.attrib["value"]
        probability.append(apply("+", scaled, constant(form.floor)))
        return share, probability

    def _output(self, label: str, feature: str, state: Scalar) -> Element:
        return element(
            "OutputField",
            name=self.derived.names.take(f"{label}({xml_value(state)})"),
            optype="continuous",
            dataType="double",
            feature=feature,
            value=state,
        )

    def _table(self, total: Sum, state: Scalar = None) -> Element:
        numeric = (
            element("NumericPredictor", name=self.derived.number_field(subject), coefficient=weight)
            for subject, weight in (term for term in total.terms if isinstance(term, Term))
        )
        categorical = (
            element(
                "CategoricalPredictor",
                name=self.derived.field(table.subject),
                value=key,
                coefficient=table.weights[position],
            )
            for table in total.terms
            if isinstance(table, WeightTable)
            for key, position in spellings(table.keys).items()
        )
        return element(
            "RegressionTable",
            *numeric,
            *categorical,
            intercept=total.constant,
            targetCategory=state,
        )

    def _of_estimate(self, estimate: Estimate) -> Body:
        return Body(
            "RegressionModel",
            [self._table(estimate.sum)],
            extensions=self._statistics(estimate),
            target=self._target(estimate),
        )

    def _statistics(self, estimate: Estimate) -> list[Element]:
        """Write the probability and the variance as extensions: PMML has no place for them."""
        statistics = {"probability": estimate.probability, "variance": estimate.variance}
        return [
            extension(name, content=self.derived.expression(value))
            for name, value in statistics.items()
        ]

    def _target(self, estimate: Estimate | None) -> Element | None:
        settings: dict[str, Scalar] = {}
        if estimate and math.isfinite(estimate.low):
            settings |= {"min": estimate.low, "max": estimate.high}
        if self.scoring.data_type is DataType.LONG and not self.scoring.states:
            settings["castInteger"] = "round"
        if not settings:
            return None
        return element("Targets", element("Target", field=self.scoring.name, **settings))

    def _segment(self, node: TreeNode, conditions: list[Expression]) -> Element:
        assert isinstance(node.outcome, Estimate)
        body = self._of_estimate(node.outcome)
        target = element("MiningField", name=self.scoring.name, usageType="target")
        used = (element("MiningField", name=predictor.get("name")) for predictor in body.content[0])
        schema = element("MiningSchema", target, *used)
        parts = *body.extensions, schema, body.target, *body.content
        return element(
            "Segment",
            self.derived.predicate(Operator.AND(*conditions) if conditions else True),
            element(body.tag, *parts, functionName="regression"),
            id=node.name,
        )

    def _of_tree(self, tree: TreeForm) -> Body:
        body = Body(
            "TreeModel",
            [self._node(tree, 0, True, 0)],
            {"missingValueStrategy": "none", "noTrueChildStrategy": "returnLastPrediction"},
            target=self._target(None),
        )
        # PMML's probabilities add up to 1 without Missing. Its confidences need not.
        feature = "confidence" if self._has_missing else "probability"
        body.outputs += [
            self._output("probability", feature, state) for state in self.scoring.states
        ]
        if self._has_missing:
            body.extensions.append(extension("probabilities", feature))
        return body

    @property
    def _has_missing(self) -> bool:
        return bool(self.scoring.states and self.scoring.counts[0])

    def _node(self, tree: TreeForm, number: int, condition: Expression, depth: int) -> Element:
        if depth > MOST_PMML_TREE_DEPTH:
            raise NotSupportedError(f"its tree is over {MOST_PMML_TREE_DEPTH} levels deep")
        node, predicate = tree.nodes[number], self.derived.predicate(condition)
        if isinstance(outcome := node.outcome, Shares):
            score = self.scoring.states[outcome.state - 1]
            parts = [predicate, *self._distribution(outcome)]
        else:
            assert outcome is not None
            score, parts = outcome.sum.constant, [*self._statistics(outcome), predicate]
        for route in node.routes:
            parts.append(self._node(tree, route.node, route.condition, depth + 1))
        return element("Node", *parts, id=node.name or None, score=score, recordCount=node.support)

    def _distribution(self, shares: Shares) -> Iterator[Element]:
        total = sum(shares.probabilities) if self._has_missing else 1.0
        rows = zip(self.scoring.states, shares.counts, shares.probabilities, strict=True)
        for state, count, probability in rows:
            yield element(
                "ScoreDistribution",
                value=state,
                recordCount=count,
                confidence=probability if self._has_missing else None,
                probability=probability / total,
            )


def _paths(tree: TreeForm) -> Iterator[tuple[TreeNode, list[Expression]]]:
    """Yield the leaves in the order that a case tries them, each with the conditions on its way."""
    waiting: list[tuple[int, list[Expression]]] = [(0, [])]
    while waiting:
        number, conditions = waiting.pop()
        if not (node := tree.nodes[number]).routes:
            yield node, conditions
        for condition, child in reversed(node.routes):
            waiting.append((child, conditions if condition is True else [*conditions, condition]))


def association_parts(model: MiningModel, baskets: RuleSet) -> tuple[list[Element], list[Element]]:
    """Return the data fields, and the one <AssociationModel>."""
    key = key_of(model)
    item = UniqueNames([key.name]).take(baskets.key)
    fields = [
        data_field(key.name, "categorical", TYPE_NAMES[key.data_type], extension("key")),
        data_field(item, "categorical", type_name(baskets.data_type, baskets.items)),
    ]
    schema = element(
        "MiningSchema",
        element("MiningField", name=key.name, usageType="group"),
        element("MiningField", extension("table", baskets.table), name=item),
    )
    recommended = element(
        "OutputField",
        name=UniqueNames([key.name, item]).take("recommendation"),
        optype="categorical",
        dataType="string",
        feature="ruleValue",
        ruleFeature="consequent",
        algorithm="exclusiveRecommendation",
        rankBasis="confidence",
    )
    association = element(
        "AssociationModel",
        extension("mostPredicted", baskets.most_predicted) if baskets.most_predicted else None,
        schema,
        element("Output", recommended),
        *_content(baskets),
        modelName=model.name,
        functionName="associationRules",
        algorithmName=model.algorithm.name,
        numberOfTransactions=baskets.case_count,
        minimumSupport=min((rule.support for rule in baskets.rules), default=0)
        / baskets.case_count,
        minimumConfidence=min((rule.probability for rule in baskets.rules), default=0),
        numberOfItems=len(baskets.items),
        numberOfItemsets=len(baskets.supports),
        numberOfRules=len(baskets.rules),
    )
    return fields, [association]


def _content(baskets: RuleSet) -> list[Element]:
    ids = {itemset: number for number, itemset in enumerate(baskets.supports, start=1)}
    shares = {itemset: count / baskets.case_count for itemset, count in baskets.supports.items()}
    items = (
        element("Item", id=number, value=item) for number, item in enumerate(baskets.items, start=1)
    )
    itemsets = (
        element(
            "Itemset",
            *(element("ItemRef", itemRef=item + 1) for item in itemset),
            id=number,
            support=shares[itemset],
            numberOfItems=len(itemset),
        )
        for itemset, number in ids.items()
    )
    rules = (
        element(
            "AssociationRule",
            antecedent=ids[rule.left],
            consequent=ids[rule.right,],
            support=rule.support / baskets.case_count,
            confidence=rule.probability,
            lift=rule.probability / shares[rule.right,],
        )
        for rule in baskets.rules
    )
    return [*items, *itemsets, *rules]
