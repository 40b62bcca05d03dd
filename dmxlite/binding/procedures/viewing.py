"""Reading the arguments that the viewers' procedures share."""

from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.binding.context import converted, trained
from dmxlite.binding.procedures.registry import Arguments
from dmxlite.cases.arrays import Mask
from dmxlite.cases.attributes import Attribute
from dmxlite.cases.codings import UNSEEN, Numbers
from dmxlite.cases.datatypes import DataType, Scalar, spell, state_key
from dmxlite.cases.stored import to_number
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.viewers.attributes import ShownValue
from dmxlite.viewers.listing import ContentNodes

MISSING, THAT_STATE, OTHER_STATES = range(3)


class StateChoice(NamedTuple):
    """A value, and the kind that says how to read it."""

    level: ShownValue
    kind: int

    def among(self, count: int, position: int) -> Mask:
        """The chosen ones of `count` outcomes, of which the value is at `position`."""
        return np.asarray((np.arange(count) == position) != (self.kind == OTHER_STATES))


def read_listing(arguments: Arguments, needs: str = "", *types: NodeType) -> ContentNodes:
    """A trained model's content. With `types`, it must have such nodes, which `needs` names."""
    model = arguments.model("the model's name")
    listing = ContentNodes(model, trained(model, arguments.span))
    if types and not listing.of_type(*types):
        raise BindError(
            f"{model}, which uses {model.algorithm.name}, has no {needs}", span=arguments.span
        )
    return listing


def find_node(listing: ContentNodes, node_id: str, kind: NodeType, what: str, span: Span) -> int:
    node = listing.find(node_id)
    if node is None or listing.types[node] != kind:
        ids = [f"'{listing.id(each)}'" for each in listing.of_type(kind)]
        raise BindError(
            f"{node_id!r} is not the node id of {what} of {listing.model}",
            span=span,
            hint=f"choose from {', '.join(ids[:8])}{', ...' if len(ids) > 8 else ''}",
        )
    return node


def find_attribute(listing: ContentNodes, name: str, is_target: bool, span: Span) -> Attribute:
    known = [
        each
        for each in listing.attributes.values()
        if (each.field.is_target if is_target else each.field.is_input)
    ]
    for attribute in known:
        if attribute.name.lower() == name.lower():
            return attribute
    raise BindError(
        f"{listing.model} has no {'predictable' if is_target else 'input'} attribute "
        f"{bracket(name)}",
        span=span,
        hint=did_you_mean(name, (each.name for each in known)),
    )


def find_level(attribute: Attribute, value: Scalar, span: Span) -> ShownValue:
    """A state by its caption or by a value in it; a number as it stands."""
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


def read_choice(
    arguments: Arguments, attribute: Attribute, first: StateChoice | None = None
) -> StateChoice:
    """With the kind for all other states, a blank second value stands for the `first`."""
    value, span = arguments.value("the value"), arguments.span
    kind = arguments.whole("the kind", MISSING, OTHER_STATES)
    if first and kind == OTHER_STATES and value in (None, ""):
        return StateChoice(first.level, kind)
    return StateChoice(find_level(attribute, None if kind == MISSING else value, span), kind)


def read_share(arguments: Arguments) -> float:
    if not 0 <= (share := arguments.number("min_probability")) <= 1:
        raise arguments.error("min_probability must be from 0 to 1")
    return share
