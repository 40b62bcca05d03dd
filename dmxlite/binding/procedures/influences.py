"""The procedure behind the viewer of networks."""

from bisect import bisect_right

import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Predictor
from dmxlite.binding.context import capability
from dmxlite.binding.procedures.registry import Arguments, procedure
from dmxlite.binding.procedures.viewing import (
    MISSING,
    StateChoice,
    find_attribute,
    find_level,
    read_choice,
    read_listing,
    read_share,
)
from dmxlite.cases.arrays import Mask
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.errors import BindError, DataError, bracket
from dmxlite.execution.rows import ComputedRows
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.viewers.attributes import Ranges
from dmxlite.viewers.influences import INFLUENCES, Inputs, influence_table
from dmxlite.viewers.listing import ContentNodes

_XML_HINT = (
    "write '' or '<NewDataSet><Table1><InputName>Age</InputName><InputValue>30</InputValue>"
    "</Table1></NewDataSet>'"
)


@procedure(
    "GetAttributeScores",
    "'model', 'xml', 'target', value1, kind, value2, kind, min_probability",
    "Which of two outcomes each input value favours, with the inputs in the XML held fixed.",
    example="GetAttributeScores('DemoLogistic', '', 'Bought', 1, 1, 0, 1, 0)",
)
def _attribute_scores(arguments: Arguments) -> Rows:
    listing = read_listing(arguments, "network", NodeType.NETWORK)
    model = capability(listing.model, Predictor, "scoring inputs", arguments.span)
    fixed = _read_fixed(arguments, listing)
    target = find_attribute(listing, arguments.text("the target"), True, arguments.span)
    if not model.attributes.counts_of(target.index)[1:].any():
        raise BindError(f"no training case has a {bracket(target.name)}", span=arguments.span)
    first = read_choice(arguments, target)
    second = read_choice(arguments, target, first)
    sides = _side(model.attributes, target, first), _side(model.attributes, target, second)
    least_probability = read_share(arguments)
    usable = model.attributes.inputs_for(target.index)
    names = dict.fromkeys(map(listing.attribute_name, listing.of_type(NodeType.INPUT_NODE)))
    inputs = [each for each in map(listing.attributes.__getitem__, names) if usable[each.index]]

    def compute(monitor: Monitor) -> pa.Table:
        return influence_table(
            model, listing, target, sides, inputs, fixed, least_probability, monitor
        )

    return ComputedRows(INFLUENCES, compute)


def _side(attributes: Attributes, target: Attribute, choice: StateChoice) -> Mask:
    """A number stands for the range that holds it."""
    if not target.field.is_continuous:
        return choice.among(len(target.labels), choice.level.state)
    cuts = Ranges(attributes, target).cuts
    position = choice.level.state and bisect_right(cuts, choice.level.number) + 1
    return choice.among(len(cuts) + 2, position)


def _read_fixed(arguments: Arguments, listing: ContentNodes) -> Inputs:
    from dmxlite.runtime.markup import local_name, parse_xml

    text, span = arguments.text_or_blank("the XML").strip(), arguments.span
    try:
        elements = parse_xml(text, "the list of inputs").iter() if text else iter(())
    except DataError as error:
        raise BindError(error.message, span=span, hint=_XML_HINT) from None
    fixed = {}
    for row in (each for each in elements if local_name(each) == "Table1"):
        attribute = find_attribute(listing, row.findtext("{*}InputName", ""), False, span)
        is_missing = row.findtext("{*}InputValueType", "").strip() == str(MISSING)
        value = None if is_missing else row.findtext("{*}InputValue")
        fixed[attribute.index] = find_level(attribute, value, span)
    return fixed
