"""Microsoft_Association_Rules, as the registry knows it."""

from dmxlite.algorithms.algorithm import DISCRETE_CONTENT, Algorithm, Example
from dmxlite.algorithms.association.parameters import AssociationParameters
from dmxlite.algorithms.model import Model
from dmxlite.cases.blocks import Cases
from dmxlite.runtime.monitor import Monitor


def _train(cases: Cases, parameters: AssociationParameters, monitor: Monitor) -> Model:
    from dmxlite.algorithms.association.training import train

    return train(cases, parameters, monitor)


ASSOCIATION_RULES = Algorithm(
    name="Microsoft_Association_Rules",
    other_names=("Microsoft_Association",),
    description="Finds items that occur together, and rules that recommend one from others.",
    parameters=AssociationParameters,
    content_types=DISCRETE_CONTENT,
    train=_train,
    finds_rules=True,
    example=Example("DemoOrders", "Id, Products PREDICT (Model)", "Predict(Products, 3)"),
)


SAVED_CLASSES = {
    "association.Items": "items.Items",
    "association.Itemsets": "itemsets.Itemsets",
    "association.MinedRules": "states.MinedRules",
    "association.Model": "model.AssociationModel",
    "association.Parameters": "parameters.AssociationParameters",
    "association.Rules": "rules.Rules",
}
