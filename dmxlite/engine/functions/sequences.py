"""Predicting how a sequence goes on."""

from dmxlite.cases.attributes import SequenceField
from dmxlite.cases.schema import ContentType
from dmxlite.engine.binder.context import whole_number
from dmxlite.engine.binder.functions import FunctionCall, function, option_of
from dmxlite.engine.evaluator.values import Bound
from dmxlite.errors import BindError, did_you_mean
from dmxlite.limits import MOST_STEPS
from dmxlite.syntax import nodes

_OPTIONS = ("INCLUDE_STATISTICS", "EXCLUSIVE")


@function(
    "PredictSequence",
    "table [, n | first, last] [, INCLUDE_STATISTICS]",
    "The likeliest next n steps of a sequence, or a range of them. In a sub-select, "
    "PredictProbability(column) gives each step's chance, and PredictHistogram(column) "
    "that of every state.",
    example="PredictSequence(Path, 2)",
    query="SELECT {} AS Next\nFROM DemoPaths NATURAL PREDICTION JOIN\n"
    "  (SELECT (SELECT 1 AS Step, 'Road-750' AS Model) AS Path) AS t",
    gives_table=True,
    applies_to=lambda algorithm: ContentType.KEY_SEQUENCE in algorithm.content_types,
)
def predict_sequence(call: FunctionCall) -> Bound:
    scope = call.predictions
    if not isinstance(sequence := scope.predictable(call.arguments[0]), SequenceField):
        raise call.error("this is not a nested table with a KEY SEQUENCE", call.arguments[0])
    options: list[str | None] = []
    numbers: list[int] = []
    for argument in call.arguments[1:]:
        if (option := option_of(argument)) in _OPTIONS:
            options.append(option)
        elif option:
            hint = did_you_mean(option, _OPTIONS)
            raise BindError(f"a sequence has no option {option}", span=argument.span, hint=hint)
        elif isinstance(argument, nodes.Literal | nodes.Parameter) and len(numbers) < 2:
            value = scope.context.value(argument)
            numbers.append(whole_number(value, "a step", argument.span, 1, MOST_STEPS))
        else:
            raise call.error("steps are given as one whole number or two", argument)
    first, last = [1, 1, *numbers][-2:]
    if last < first:
        raise call.error("the last step cannot come before the first")
    steps = scope.next_steps(sequence, range(first, last + 1), "INCLUDE_STATISTICS" in options)
    return call.per_case(steps)
