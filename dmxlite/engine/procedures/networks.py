"""The procedure behind the viewer of neural networks and logistic regressions."""

import math

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.attributes import Attribute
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
    OTHER_STATES,
    SECOND_CHOICE,
    THAT_STATE,
    StateChoice,
    WrittenChoice,
    find_attribute,
    find_choice,
    read_content,
    read_score_limits,
    read_two_choices,
)
from dmxlite.errors import BindError, DataError, bracket
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.influences import INFLUENCES, Inputs, Sides, influence_table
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
    sides = _sides(target, read_two_choices(arguments, target, model.attributes))
    limits = read_score_limits(arguments)
    usable = model.attributes.inputs_for(target.index)
    names = dict.fromkeys(map(content.attribute_name, content.of_type(NodeType.INPUT_NODE)))
    inputs = [each for each in map(content.attributes.__getitem__, names) if usable[each.index]]

    def compute(monitor: Monitor) -> pa.Table:
        table = influence_table(
            model, content, target, sides, inputs, fixed, limits.probability, monitor
        )
        return limits.applied(table, "Scores")

    return ComputedRows(INFLUENCES, compute)


def _sides(target: Attribute, choices: tuple[StateChoice, StateChoice]) -> Sides:
    """Mark the target's outcomes that each choice stands for.

    A number's outcomes are the pieces into which the two choices' ranges cut it.
    """
    if not target.field.is_continuous:
        return Sides([choice.among(len(target.labels), choice.value.state) for choice in choices])
    edges = sorted({end for choice in choices for end in choice.ends or () if math.isfinite(end)})
    starts, masks = np.array([math.nan, -math.inf, *edges]), []  # Missing comes first.
    for _, kind, ends in choices:
        inside = (starts >= ends[0]) & (starts < ends[1]) if ends else np.isnan(starts)
        masks.append(inside != (kind == OTHER_STATES))
    return Sides(masks, edges)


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
        kind = MISSING if is_missing else THAT_STATE
        written = WrittenChoice(row.findtext("{*}InputValue"), span, kind)
        fixed[attribute.index] = find_choice(written, attribute, content.trained.attributes).value
    return fixed
