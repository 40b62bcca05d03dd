"""The arguments that the viewers' procedures share: a model, its nodes, attributes and states."""

from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.attributes import UNSEEN, Attribute, Numbers
from dmxlite.cases.schema import DataType, Scalar, spell, state_key
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Mask
from dmxlite.engine.binder.context import converted, trained
from dmxlite.engine.procedures.arguments import Argument, Arguments, mining_model, number
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.reports.viewers.attributes import ShownValue
from dmxlite.reports.viewers.content import ContentNodes

# The kinds that go with a value. They say which cases are meant.
MISSING, THAT_STATE, OTHER_STATES = range(3)


class WrittenChoice(NamedTuple):
    """A value and its kind as a call gives them, before the value is looked up."""

    value: Scalar
    span: Span
    kind: int


def _take_choice(arguments: Arguments) -> WrittenChoice:
    value, span = arguments.take_value("the value"), arguments.span
    return WrittenChoice(value, span, arguments.take_whole("the kind", MISSING, OTHER_STATES))


MODEL = mining_model("'model'", called="the model's name")
CHOICE = Argument("value, kind", _take_choice)
FIRST_CHOICE = Argument("value1, kind", _take_choice)
SECOND_CHOICE = Argument("value2, kind", _take_choice)
MIN_PROBABILITY = number("min_probability", (0, 1))


class StateChoice(NamedTuple):
    """A value of an attribute, and the kind that says whether it or all the others are meant."""

    value: ShownValue
    kind: int

    def among(self, count: int, position: int) -> Mask:
        """Mark the chosen ones of `count` outcomes, of which the value is at `position`."""
        return np.asarray((np.arange(count) == position) != (self.kind == OTHER_STATES))


def read_content(arguments: Arguments, needs: str = "", *types: NodeType) -> ContentNodes:
    """Return the content of the model that a call names.

    With `types`, a model that has no such node is refused. The error calls those nodes `needs`.
    """
    model = arguments.read(MODEL)
    content = ContentNodes(model, trained(model, arguments.span))
    if types and not content.of_type(*types):
        raise BindError(
            f"{model}, which uses {model.algorithm.name}, has no {needs}", span=arguments.span
        )
    return content


def find_node(content: ContentNodes, node_id: str, kind: NodeType, what: str, span: Span) -> int:
    """Return the position of the node with this id. It must be of the `kind` that `what` names."""
    node = content.find(node_id)
    if node is None or content.types[node] != kind:
        ids = [f"'{content.id(each)}'" for each in content.of_type(kind)]
        raise BindError(
            f"{node_id!r} is not the node id of {what} of {content.model}",
            span=span,
            hint=f"choose from {', '.join(ids[:8])}{', ...' if len(ids) > 8 else ''}",
        )
    return node


def find_attribute(content: ContentNodes, name: str, is_target: bool, span: Span) -> Attribute:
    """Find one of a model's targets or inputs by name, in any case."""
    known = [
        each
        for each in content.attributes.values()
        if (each.field.is_target if is_target else each.field.is_input)
    ]
    for attribute in known:
        if attribute.name.lower() == name.lower():
            return attribute
    raise BindError(
        f"{content.model} has no {'predictable' if is_target else 'input'} attribute "
        f"{bracket(name)}",
        span=span,
        hint=did_you_mean(name, (each.name for each in known)),
    )


def find_value(attribute: Attribute, value: Scalar, span: Span) -> ShownValue:
    """Find a state by its caption or by a value in it.

    A continuous attribute's number is taken as it stands.
    """
    coding, text = attribute.field.coding, spell(value)
    if value is None:
        return ShownValue(text, 0)
    if isinstance(coding, Numbers):
        data_type = DataType.DATE if coding.data_type is DataType.DATE else DataType.DOUBLE
        number = converted(value, data_type, span)
        return ShownValue(text, int(number is not None), to_number(number))
    labels = list(map(state_key, attribute.labels))
    if state_key(text) in labels:
        return ShownValue(text, len(labels) - 1 - labels[::-1].index(state_key(text)))
    if (state := coding.code(converted(value, coding.data_type, span))) == UNSEEN:
        hint = did_you_mean(text, attribute.labels)
        raise BindError(f"{bracket(attribute.name)} has no state {text!r}", span=span, hint=hint)
    return ShownValue(text, state)


def find_choice(written: WrittenChoice, attribute: Attribute) -> StateChoice:
    """Look up a chosen value among an attribute's. With the kind MISSING, the value is ignored."""
    value = None if written.kind == MISSING else written.value
    return StateChoice(find_value(attribute, value, written.span), written.kind)


def read_two_choices(arguments: Arguments, attribute: Attribute) -> tuple[StateChoice, StateChoice]:
    """Read the two sides of a comparison.

    With the kind for all other states, a blank second value stands for the first.
    """
    first = find_choice(arguments.read(FIRST_CHOICE), attribute)
    second = arguments.read(SECOND_CHOICE)
    if second.kind == OTHER_STATES and second.value in (None, ""):
        return first, StateChoice(first.value, second.kind)
    return first, find_choice(second, attribute)
