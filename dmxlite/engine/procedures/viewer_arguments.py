"""The arguments that the viewers' procedures share: a model, its nodes, attributes and states.

Microsoft never documented these calls, so people copied them from traces and guessed at the rest.
They are read as loosely as SSAS read them.
"""

import math
import re
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.attributes import UNSEEN, Attribute, Attributes, Numbers
from dmxlite.cases.schema import DataType, Scalar, spell, state_key
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Mask
from dmxlite.engine.binder.context import converted, trained
from dmxlite.engine.procedures.arguments import Argument, Arguments, mining_model, number
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.reports.viewers.attributes import Ranges, ShownValue
from dmxlite.reports.viewers.content import ContentNodes

# The kinds that go with a value. They say which cases are meant.
MISSING, THAT_STATE, OTHER_STATES = range(3)
# What SSAS's viewers send as the value before OTHER_STATES.
_NO_VALUES = "", "all other states"
_LARGEST_COUNT = 2**62  # Any count above this means "all" just as well.
_RANGE = re.compile(r"(?P<low>.+?) - (?P<high>.+)|<=? *(?P<below>.+)|>=? *(?P<above>.+)")


def rounded(shown: str, high: int = _LARGEST_COUNT, *, called: str = "") -> Argument[int]:
    """Declare a count or a code, which may be written as any number that rounds to one."""

    def take(arguments: Arguments) -> int:
        given = min(arguments.take_number(called or shown), _LARGEST_COUNT)
        if given < -0.5 or round(given) > high:
            limits = "from 0" if high == _LARGEST_COUNT else f"from 0 to {high}"
            raise arguments.error(f"{called or shown} must be a whole number {limits}")
        return round(given)

    return Argument(shown, take)


class WrittenChoice(NamedTuple):
    """A value and its kind as a call gives them, before the value is looked up."""

    value: Scalar
    span: Span
    kind: int


def _take_choice(arguments: Arguments) -> WrittenChoice:
    value, span = arguments.take_value("the value"), arguments.span
    return WrittenChoice(value, span, rounded("the kind", OTHER_STATES).take(arguments))


MODEL = mining_model("'model'", called="the model's name")
CHOICE = Argument("value, kind", _take_choice)
FIRST_CHOICE = Argument("value1, kind", _take_choice)
SECOND_CHOICE = Argument("value2, kind", _take_choice)
MIN_PROBABILITY = number("min_probability")


class ScoreLimits(NamedTuple):
    """What a row of scores needs in order to be listed."""

    probability: float
    score: float | None

    def applied(self, table: pa.Table, scores: str) -> pa.Table:
        """Keep the rows whose scores are large enough."""
        if self.score is None:
            return table
        return table.filter(pc.greater(pc.abs(table[scores]), self.score))


def read_score_limits(arguments: Arguments) -> ScoreLimits:
    """Read `min_probability`. Above 1, it is the size that a score must exceed instead."""
    least = arguments.read(MIN_PROBABILITY)
    return ScoreLimits(0, least) if least > 1 else ScoreLimits(least, None)


class StateChoice(NamedTuple):
    """A value of an attribute, and the kind that says whether it or all the others are meant."""

    value: ShownValue
    kind: int
    ends: tuple[float, float] | None = None  # Of the range, if the value is of a number.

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


def read_cluster(arguments: Arguments, argument: Argument[str], content: ContentNodes) -> int:
    """Return the position of the cluster that an argument names. A blank gives the root's, 0."""
    node_id = arguments.read(argument).strip()
    if not node_id or content.find(node_id) == 0:
        return 0
    return find_node(content, node_id, NodeType.CLUSTER, "a cluster", arguments.span)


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


def find_choice(written: WrittenChoice, attribute: Attribute, among: Attributes) -> StateChoice:
    """Look up a chosen value among an attribute's. With the kind MISSING, the value is ignored."""
    value, span, kind = written
    is_blank = kind == OTHER_STATES and spell(value).lower() in _NO_VALUES
    if value is None or kind == MISSING or is_blank:
        return StateChoice(ShownValue(attribute.labels[0], 0), kind)
    if attribute.field.is_continuous:
        shown, ends = _find_range(value, attribute, among, span)
        return StateChoice(shown, kind, ends)
    return StateChoice(_find_state(value, attribute, span), kind)


def read_two_choices(
    arguments: Arguments, attribute: Attribute, among: Attributes
) -> tuple[StateChoice, StateChoice]:
    """Read the two sides of a comparison.

    If just one has the kind for all other states, its value is ignored: it is all but the other.
    """
    first, second = arguments.read(FIRST_CHOICE), arguments.read(SECOND_CHOICE)
    if (first.kind == OTHER_STATES) == (second.kind == OTHER_STATES):
        return find_choice(first, attribute, among), find_choice(second, attribute, among)
    named = find_choice(first if second.kind == OTHER_STATES else second, attribute, among)
    return named._replace(kind=first.kind), named._replace(kind=second.kind)


def _find_state(value: Scalar, attribute: Attribute, span: Span) -> ShownValue:
    """Find a state by its caption or by a value in it."""
    coding, text = attribute.field.coding, spell(value)
    assert not isinstance(coding, Numbers)
    labels = list(map(state_key, attribute.labels))
    if state_key(text) in labels:
        return ShownValue(text, len(labels) - 1 - labels[::-1].index(state_key(text)))
    if (state := coding.code(converted(value, coding.data_type, span))) == UNSEEN:
        hint = did_you_mean(text, attribute.labels)
        raise BindError(f"{bracket(attribute.name)} has no state {text!r}", span=span, hint=hint)
    return ShownValue(text, state)


def _find_range(
    value: Scalar, attribute: Attribute, among: Attributes, span: Span
) -> tuple[ShownValue, tuple[float, float] | None]:
    """Read a number, or a range such as `3 - 7` or `< 3`. Return it with its range's ends.

    A number is in one of the ranges that viewers show. A range has its middle as its number.
    """
    coding, text, ranges = attribute.field.coding, spell(value).strip(), Ranges(among, attribute)
    assert isinstance(coding, Numbers)
    data_type = DataType.DATE if coding.data_type is DataType.DATE else DataType.DOUBLE

    def read(written: Scalar, default: float = math.nan) -> float:
        number = converted(written, data_type, span)
        return default if number is None else to_number(number)

    for position, shown in enumerate(ranges.shown_values):
        if isinstance(value, str) and shown.label == text:
            return shown, ranges.ends_of(position)
    if ends := _RANGE.fullmatch(text):
        low = read(ends["low"] or ends["above"], -math.inf)
        high = read(ends["high"] or ends["below"], math.inf)
        if low >= high:
            raise BindError(f"the range {text!r} must start below its end", span=span)
        seen = np.clip([coding.low, coding.high], low, high)
        middle = np.where(np.isinf([low, high]), seen, [low, high]).mean()
        return ShownValue(text, 1, float(middle)), (low, high)
    if text.lower() == attribute.labels[0].lower() or math.isnan(number := read(value)):
        return ShownValue(text, 0), None
    return ShownValue(text, 1, number), ranges.ends_of(bisect_right(ranges.cuts, number))
