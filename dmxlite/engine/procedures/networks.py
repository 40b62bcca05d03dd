"""The procedure behind the viewer of neural networks and logistic regressions."""

from bisect import bisect_right

import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.common.arrays import Mask
from dmxlite.engine.binder.context import capability
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import (
    Arguments,
    text,
    text_or_blank,
)
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.viewer_arguments import (
    FIRST_CHOICE,
    MIN_PROBABILITY,
    MISSING,
    MODEL,
    SECOND_CHOICE,
    StateChoice,
    find_attribute,
    find_value,
    read_content,
    read_two_choices,
)
from dmxlite.errors import BindError, DataError, bracket
from dmxlite.reports.viewers.attributes import Ranges
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.influences import INFLUENCES, Inputs, influence_table
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

_FIXED_INPUTS = text_or_blank("'xml'", called="the XML")
_TARGET = text("'target'", called="the target")
_XML_HINT = (
    "write '' or '<NewDataSet><Table1><InputName>Age</InputName><InputValue>30</InputValue>"
    "</Table1></NewDataSet>'"
)


@procedure(
    "GetAttributeScores",
    [MODEL, _FIXED_INPUTS, _TARGET, FIRST_CHOICE, SECOND_CHOICE, MIN_PROBABILITY],
    "Which of two outcomes each input value favours, with the inputs in the XML held fixed.",
    example="GetAttributeScores('DemoLogistic', '', 'Bought', 1, 1, 0, 1, 0)",
)
def _attribute_scores(arguments: Arguments) -> Rows:
    content = read_content(arguments, "network", NodeType.NETWORK)
    model = capability(content.model, Predictor, "scoring inputs", arguments.span)
    fixed = _read_fixed(arguments, content)
    target = find_attribute(content, arguments.read(_TARGET), True, arguments.span)
    if not model.attributes.counts_of(target.index)[1:].any():
        raise BindError(f"no training case has a {bracket(target.name)}", span=arguments.span)
    first, second = read_two_choices(arguments, target)
    sides = _side(model.attributes, target, first), _side(model.attributes, target, second)
    least_probability = arguments.read(MIN_PROBABILITY)
    usable = model.attributes.inputs_for(target.index)
    names = dict.fromkeys(map(content.attribute_name, content.of_type(NodeType.INPUT_NODE)))
    inputs = [each for each in map(content.attributes.__getitem__, names) if usable[each.index]]

    def compute(monitor: Monitor) -> pa.Table:
        return influence_table(
            model, content, target, sides, inputs, fixed, least_probability, monitor
        )

    return ComputedRows(INFLUENCES, compute)


def _side(attributes: Attributes, target: Attribute, choice: StateChoice) -> Mask:
    """Mark the target's outcomes that a choice stands for.

    A number stands for the range that holds it.
    """
    if not target.field.is_continuous:
        return choice.among(len(target.labels), choice.value.state)
    cuts = Ranges(attributes, target).cuts
    position = choice.value.state and bisect_right(cuts, choice.value.number) + 1
    return choice.among(len(cuts) + 2, position)


def _read_fixed(arguments: Arguments, content: ContentNodes) -> Inputs:
    """Read the XML that lists the inputs to hold fixed, and their values."""
    from dmxlite.common.markup import local_name, parse_xml

    xml, span = arguments.read(_FIXED_INPUTS).strip(), arguments.span
    try:
        elements = parse_xml(xml, "the list of inputs").iter() if xml else iter(())
    except DataError as error:
        raise BindError(error.message, span=span, hint=_XML_HINT) from None
    fixed = {}
    for row in (each for each in elements if local_name(each) == "Table1"):
        attribute = find_attribute(content, row.findtext("{*}InputName", ""), False, span)
        is_missing = row.findtext("{*}InputValueType", "").strip() == str(MISSING)
        value = None if is_missing else row.findtext("{*}InputValue")
        fixed[attribute.index] = find_value(attribute, value, span)
    return fixed
