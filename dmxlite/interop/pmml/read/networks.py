"""Read a <NeuralNetwork>."""

import math
from collections.abc import Callable, Mapping
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.building import define_shares, define_tanh, formula
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Operator, truth
from dmxlite.algorithms.forms.scorings import Scoring, Sum, Term
from dmxlite.interop.pmml.read.elements import (
    attribute,
    children,
    fault,
    number,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.expressions import EXPRESSIONS, normalised
from dmxlite.interop.pmml.read.fields import Fields
from dmxlite.interop.pmml.read.functions import negated
from dmxlite.interop.pmml.read.links import alone, logistic, stated_shares
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget

_ACTIVATIONS: Mapping[str, Callable[[Expression], Expression]] = {
    "identity": lambda z: z,
    "logistic": logistic,
    "rectifier": lambda z: Operator.IF(Operator.LESS(z, 0.0), 0.0, z),
    "exponential": Operator.EXP,
    "reciprocal": lambda z: Operator.DIVIDE(1.0, z),
    "square": lambda z: Operator.MULTIPLY(z, z),
    "Gauss": lambda z: Operator.EXP(negated(Operator.MULTIPLY(z, z))),
    "sine": Operator.SIN,
    "cosine": Operator.COS,
    "Elliott": lambda z: Operator.DIVIDE(z, Operator.ADD(1.0, Operator.ABS(z))),
    "arctan": lambda z: Operator.MULTIPLY(2 / math.pi, Operator.ATAN(z)),
}


def read_network(model: Element, fields: Fields) -> Scoring:
    """Read a <NeuralNetwork>, with a definition for each neuron."""
    children(model, [*MODEL_PARTS, "NeuralInputs", "NeuralLayer", "NeuralOutputs"])
    target, definitions = PmmlTarget(model, fields), fields.definitions
    neurons: dict[str, Expression] = {}
    for given in children(only(model, ["NeuralInputs"]), ["NeuralInput"]):
        value = fields.derived(only(given, ["DerivedField"]))
        neurons[attribute(given, "id")] = value.as_number("<NeuralInput>")
    # A neuron that no output needs would hide a missing input, for which PMML gives no result.
    fields.requirements += map(Operator.IS_PRESENT, neurons.values())
    for layer in model.findall("NeuralLayer"):
        neurons |= _layer(layer, model, neurons, definitions)
    outputs = [
        (_neuron(neurons, attribute(output, "outputNeuron")), _meaning(output, fields))
        for output in children(only(model, ["NeuralOutputs"]), ["NeuralOutput"])
    ]
    wanted = ("FieldRef", "NormContinuous") if target.is_number else ("NormDiscrete",)
    for _, meaning in outputs:
        if meaning.tag not in wanted or meaning.get("field") != target.name:
            raise refusal(f"a <NeuralOutput> that is a <{meaning.tag}> of {meaning.get('field')!r}")
    if not target.is_number:
        target.learn_each([attribute(meaning, "value") for _, meaning in outputs])
        return target.scoring(stated_shares([value for value, _ in outputs], definitions))
    if len(outputs) != 1:
        raise fault("a network that predicts a number needs exactly one <NeuralOutput>")
    ((estimate, meaning),) = outputs
    if meaning.tag == "NormContinuous":
        estimate = normalised(meaning, estimate, is_inverse=True)
    return target.scoring(formula(target.estimate(alone(estimate, definitions), model)))


def _layer(
    layer: Element, model: Element, earlier: Mapping[str, Expression], definitions: Definitions
) -> dict[str, Expression]:
    """Define a layer's neurons, by id. What the layer does not say, the network does."""
    settings = Element(layer.tag, model.attrib | layer.attrib)
    activation = option(settings, "activationFunction", [*_ACTIVATIONS, "tanh", "threshold"])
    neurons, values = children(layer, ["Neuron"]), []
    for neuron in neurons:
        terms = (
            Term(_neuron(earlier, attribute(link, "from")), number(link, "weight"))
            for link in children(neuron, ["Con"])
        )
        total = definitions.define("sum", Sum(number(neuron, "bias", 0.0), (*terms,)).expression)
        if activation == "tanh":
            value = define_tanh(total, definitions)
        elif activation == "threshold":
            value = truth(Operator.GREATER(total, number(settings, "threshold", 0.0)))
        else:
            value = _ACTIVATIONS[activation](total)
        values.append(definitions.define("neuron", value))
    method = option(settings, "normalizationMethod", ("none", "simplemax", "softmax"), "none")
    if method == "softmax" and values:
        values = define_shares([alone(value, definitions) for value in values], definitions)
    elif method == "simplemax" and values:
        total = definitions.define("total", Operator.ADD(*values))
        values = [definitions.define("share", Operator.DIVIDE(value, total)) for value in values]
    return {attribute(neuron, "id"): value for neuron, value in zip(neurons, values, strict=True)}


def _neuron(neurons: Mapping[str, Expression], name: str) -> Expression:
    if name not in neurons:
        raise fault(f"no earlier neuron has the id {name!r}")
    return neurons[name]


def _meaning(output: Element, fields: Fields) -> Element:
    """Return the expression that says how an output neuron relates to the target."""
    meaning = only(only(output, ["DerivedField"]), EXPRESSIONS)
    derived = fields.derived_field(meaning.get("field", "")) if meaning.tag == "FieldRef" else None
    return meaning if derived is None else only(derived, EXPRESSIONS)
