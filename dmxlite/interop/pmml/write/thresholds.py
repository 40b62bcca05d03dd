"""Write a threshold as a chain of two models, since a regression always predicts its likeliest.

The first is the model as it would be without a threshold. The second picks a state from its
probabilities.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.scorings import Scoring
from dmxlite.common.names import UniqueNames
from dmxlite.interop.pmml.write.elements import (
    apply,
    constant,
    element,
    extension,
    reference,
    spaced,
)


def with_threshold(
    model: Element, predicted: Element, scoring: Scoring, names: UniqueNames
) -> Element:
    """Chain a model whose outputs give each state's probability to the choice of a state.

    `predicted` is the output for the chosen state.
    """
    assert scoring.threshold
    state, probability, if_known = scoring.threshold
    outputs = [own for own in model.findall("Output/*") if own.get("isFinalResult") != "false"]
    chances = [names.take(f"chance {own.get('name')}") for own in outputs]
    results = [*map(_passed_on, outputs, chances)]
    least = constant(scoring.threshold.least)
    # A state is chosen if its probability is no less than its bar. The threshold's is tried first.
    bars = {state: apply("*", least, apply("sum", *map(reference, chances))) if if_known else least}
    others = [number for number in range(1, len(chances) + 1) if number != state]
    best, rivals = names.take("best other"), (reference(chances[own - 1]) for own in others)
    derived = [_number_field(best, apply("max", *rivals))]
    bars |= {number: reference(best) for number in others}
    choices = []
    for number, bar in bars.items():
        margin = names.take(f"margin {number}")
        derived.append(_number_field(margin, apply("-", reference(chances[number - 1]), bar)))
        test = element("SimplePredicate", field=margin, operator="greaterOrEqual", value=0)
        choices.append(element("Node", test, score=scoring.states[number - 1]))
    chooser = element(
        "TreeModel",
        _schema(scoring.name, chances),
        element("Output", predicted, *results),
        element("LocalTransformations", *derived),
        element("Node", element("True"), *choices),
        functionName="classification",
    )
    segments = (element("Segment", element("True"), own) for own in (model, chooser))
    return element(
        "MiningModel",
        extension("threshold", spaced([state, probability, int(if_known)])),
        *model.findall("MiningSchema"),
        element("Segmentation", *segments, multipleModelMethod="modelChain"),
        **{name: model.get(name) for name in ("modelName", "functionName", "algorithmName")},
    )


def _passed_on(output: Element, inner_name: str) -> Element:
    """Rename an output of the first model, and return one that gives it under its old name.

    A chain's results are those of its last model.
    """
    name = output.attrib["name"]
    output.attrib |= {"name": inner_name, "isFinalResult": "false"}
    kind = {"optype": "continuous", "dataType": "double", "feature": "transformedValue"}
    return element("OutputField", reference(inner_name), name=name, **kind)


def _number_field(name: str, expression: Element) -> Element:
    return element("DerivedField", expression, name=name, optype="continuous", dataType="double")


def _schema(target: str, inputs: Sequence[str]) -> Element:
    fields = (element("MiningField", name=name) for name in inputs)
    return element("MiningSchema", element("MiningField", name=target, usageType="target"), *fields)
