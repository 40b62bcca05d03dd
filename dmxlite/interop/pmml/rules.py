"""Association rules as an <AssociationModel>."""

from xml.etree.ElementTree import Element

from dmxlite.algorithms.scoring.forms import RuleSet
from dmxlite.catalog.objects import MiningModel
from dmxlite.interop.exporting import key_of
from dmxlite.interop.names import Names
from dmxlite.interop.pmml.elements import TYPE_NAMES, data_field, element, extension, type_name


def association_parts(model: MiningModel, baskets: RuleSet) -> tuple[list[Element], list[Element]]:
    """The data fields, and the one model."""
    key = key_of(model)
    item = Names([key.name]).take(baskets.key)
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
        name=Names([key.name, item]).take("recommendation"),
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
        minimumSupport=min((at.support for at in baskets.rules), default=0) / baskets.case_count,
        minimumConfidence=min((at.probability for at in baskets.rules), default=0),
        numberOfItems=len(baskets.items),
        numberOfItemsets=len(baskets.supports),
        numberOfRules=len(baskets.rules),
    )
    return fields, [association]


def _content(baskets: RuleSet) -> list[Element]:
    ids = {itemset: at for at, itemset in enumerate(baskets.supports, start=1)}
    shares = {itemset: count / baskets.case_count for itemset, count in baskets.supports.items()}
    items = (element("Item", id=at, value=each) for at, each in enumerate(baskets.items, start=1))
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
