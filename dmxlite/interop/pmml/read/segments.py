"""Read any kind of model. A <MiningModel> picks, combines or chains the models in its segments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.answers import Answer, answer_within
from dmxlite.algorithms.forms.building import define_total, formula
from dmxlite.algorithms.forms.expressions import Choice, Expression, Lookup, Operator, truth
from dmxlite.algorithms.forms.scorings import (
    NOWHERE,
    Estimate,
    Route,
    Scoring,
    Shares,
    TreeForm,
    TreeNode,
)
from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.interop.pmml.kinds import ALGORITHM_NAMES
from dmxlite.interop.pmml.read.bayes import read_bayes
from dmxlite.interop.pmml.read.clusters import read_centres
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    PmmlValue,
    attribute,
    children,
    count,
    fault,
    forbid,
    literal,
    number,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.expressions import EXPRESSIONS
from dmxlite.interop.pmml.read.fields import Fields
from dmxlite.interop.pmml.read.functions import rounded
from dmxlite.interop.pmml.read.links import alone, stated_shares
from dmxlite.interop.pmml.read.networks import read_network
from dmxlite.interop.pmml.read.regressions import read_general, read_regression
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget, check_outputs
from dmxlite.interop.pmml.read.trees import PREDICATES, caption_of, condition_of, read_tree

_OF_NUMBERS = "sum", "weightedSum", "average", "weightedAverage", "median"
_OF_STATES = "majorityVote", "weightedMajorityVote", "average", "weightedAverage"


def check_model(model: Element) -> None:
    """Refuse a model element whose function or settings cannot be scored."""
    functions = [function for kind, function in ALGORITHM_NAMES if kind == model.tag]
    option(model, "functionName", functions)
    option(model, "isScorable", ["true", "1"], "true")
    option(model, "x-mathContext", ["double", "float"], "double")


@dataclass(frozen=True, eq=False)
class _Segment:
    """A segment, with its model read."""

    source: Element
    model: Element
    fields: Fields
    condition: Expression
    scoring: Scoring

    @cached_property
    def answer(self) -> Answer:
        return answer_within(self.scoring, self.fields.definitions)

    @cached_property
    def value(self) -> Expression:
        """The estimate, or the number of the predicted state among the model's own."""
        value = self.answer.value
        is_rounded = self.scoring.data_type is DataType.LONG and not self.scoring.states
        return self.fields.definitions.define("value", rounded(value) if is_rounded else value)

    def probability(self, state: Scalar) -> Expression:
        """The model's probability of a state, which is 0 if it never predicts that."""
        by_state = dict(zip(self.scoring.states, self.answer.probabilities, strict=True))
        return by_state.get(state, Operator.MULTIPLY(self.value, 0.0))

    def predicts(self, state: Scalar) -> Expression:
        """The condition that the model predicts this state."""
        return Operator.EQUAL(self.value, (*self.scoring.states, state).index(state) + 1)

    def vote(self, state: Scalar) -> Expression:
        """1 if the model predicts this state, and otherwise 0."""
        return Choice((self.predicts(state),), (1.0,), 0.0)


def _read_segments(model: Element, fields: Fields) -> Scoring:
    children(model, [*MODEL_PARTS, "Segmentation"])
    segmentation, target = only(model, ["Segmentation"]), PmmlTarget(model, fields)
    methods = "selectFirst", "modelChain", *(_OF_NUMBERS if target.is_number else _OF_STATES)
    method = option(segmentation, "multipleModelMethod", methods)
    treatments = "continue", "returnMissing", "skipSegment"
    treatment = option(segmentation, "missingPredictionTreatment", treatments, "continue")
    if number(segmentation, "missingThreshold", 1.0) != 1:
        raise refusal("missingThreshold in <Segmentation>")
    segments = []
    for source in children(segmentation, ["Segment"]):
        segments.append(segment := _read_segment(source, fields))
        if method == "modelChain":
            _offer_outputs(segment, fields)
    if not segments:
        raise fault("<Segmentation> is empty")
    if method == "modelChain":
        segments = _chain_ends(segments, treatment, fields)
    for segment in segments:
        option(segment.model, "functionName", [model.attrib["functionName"]])
    if treatment == "skipSegment":
        segments = [*map(_if_answering, segments)]
    if method in ("selectFirst", "modelChain"):
        if model.find("Targets") is not None:  # Scorers disagree on whether they apply.
            raise refusal(f"<Targets> in a <MiningModel> with {method}")
        return _first(segments, target, fields)
    if method.endswith("Vote"):
        return _voted(segments, method, treatment, target, fields)
    return _combined(segments, method, target, model, fields)


READERS: Mapping[str, Callable[[Element, Fields], Scoring]] = {
    "ClusteringModel": read_centres,
    "GeneralRegressionModel": read_general,
    "MiningModel": _read_segments,
    "NaiveBayesModel": read_bayes,
    "NeuralNetwork": read_network,
    "RegressionModel": read_regression,
    "TreeModel": read_tree,
}
_IN_SEGMENTS = [kind for kind in READERS if kind != "ClusteringModel"]


def _read_segment(source: Element, outer: Fields) -> _Segment:
    children(source, [*PREDICATES, *_IN_SEGMENTS])
    condition, model = condition_of(only(source, PREDICATES), outer), only(source, _IN_SEGMENTS)
    check_model(model)
    with outer.nested():
        fields = outer.within(model)
        for name in fields.inputs:  # Read now, lest a long chain be followed by recursion.
            if name in outer.outputs:
                outer.value(name)
        return _Segment(source, model, fields, condition, READERS[model.tag](model, fields))


def _and(condition: Expression, other: Expression) -> Expression:
    return other if condition is True else Operator.AND(condition, other)


def _if_answering(segment: _Segment) -> _Segment:
    return replace(segment, condition=_and(segment.condition, Operator.IS_PRESENT(segment.value)))


def _if(condition: Expression, value: Expression, otherwise: Expression = None) -> Expression:
    return value if condition is True else Choice((condition,), (value,), otherwise)


def _offer_outputs(segment: _Segment, outer: Fields) -> None:
    """Let later segments read this one's outputs, and those of the chain inside it."""

    def offered(name: str, earlier: Callable[[], PmmlValue] | None) -> PmmlValue:
        value, otherwise = segment.fields.value(name), None
        if earlier and segment.condition is not True:  # Each gives it for cases of its own.
            with outer.nested():
                otherwise = outer.typed(name, earlier(), value.kind).expression
        return value._replace(expression=_if(segment.condition, value.expression, otherwise))

    for output in segment.model.iterfind("Output/OutputField"):
        segment.fields.outputs[attribute(output, "name")] = partial(_output, output, segment)
    for name in segment.fields.outputs:
        outer.offer(name, partial(offered, name, outer.outputs.get(name)))


def _output(output: Element, segment: _Segment) -> PmmlValue:
    forbid(output, "segmentId")
    fields, states = segment.fields, segment.scoring.states
    target = PmmlTarget(segment.model, fields)
    features = "predictedValue", "transformedValue", *(("probability",) if states else ())
    feature = option(output, "feature", features, "predictedValue")
    if feature == "transformedValue":
        value = fields.expression(only(output, EXPRESSIONS))
    elif feature == "probability" and "value" in output.attrib:
        (state,) = fields.keys(target.name, target.kind, [output.attrib["value"]])
        value = PmmlValue(segment.probability(state), "double")
    elif feature == "probability":
        value = PmmlValue(segment.answer.probability, "double")
    elif states:
        kind = option(output, "dataType", DATA_TYPES, target.kind)
        results = (literal(spell(state), kind) for state in states)
        numbers = tuple(range(1, len(states) + 1))
        value = PmmlValue(Lookup(segment.answer.value, numbers, tuple(results)), kind)
    else:
        value = PmmlValue(segment.value, "double")
    kind = option(output, "dataType", DATA_TYPES, value.kind)
    return fields.typed(attribute(output, "name"), value, kind)


def _chain_ends(segments: Sequence[_Segment], treatment: str, fields: Fields) -> list[_Segment]:
    """Return the segments that can end a chain, the last first: the last that applies answers."""
    if treatment == "skipSegment":
        raise refusal('missingPredictionTreatment="skipSegment" in a modelChain')
    for segment in segments if treatment == "returnMissing" else ():
        fields.requirements.append(Operator.IS_PRESENT(_if(segment.condition, segment.value, 0.0)))
    sure = [position for position, segment in enumerate(segments) if segment.condition is True]
    return [*reversed(segments[max(sure, default=0) :])]


def _first(segments: Sequence[_Segment], target: PmmlTarget, fields: Fields) -> Scoring:
    """Score by the first segment that applies."""
    for segment in segments:
        check_outputs(segment.model)
    first = segments[0]
    if len(segments) == 1 and first.condition is True and not first.scoring.fallback:
        fields.requirements += first.fields.requirements
        own = first.scoring
        target.learn_states(own.states, with_declared=False)
        return replace(target.scoring(own.form, own.counts), data_type=own.data_type)
    if not target.is_number:
        return target.scoring(stated_shares(_first_shares(segments, target), fields.definitions))
    if len(data_types := {segment.scoring.data_type for segment in segments}) > 1:
        raise refusal("castInteger in only some <Segment>s")
    routes = (Route(segment.condition, leaf) for leaf, segment in enumerate(segments, start=1))
    root = TreeNode(None, (*routes, Route(True, NOWHERE)))
    scoring = target.scoring(TreeForm((root, *map(_leaf, segments))))
    return replace(scoring, data_type=data_types.pop())


def _leaf(segment: _Segment) -> TreeNode:
    form, caption = segment.scoring.form, caption_of(only(segment.source, PREDICATES))
    if isinstance(form, TreeForm) and len(form.nodes) == 1 and not segment.fields.requirements:
        return TreeNode(form.nodes[0].outcome, caption=caption)
    return TreeNode(Estimate(alone(segment.value, segment.fields.definitions)), caption=caption)


def _first_shares(segments: Sequence[_Segment], target: PmmlTarget) -> list[Expression]:
    for form in (segment.scoring.form for segment in segments):
        for _, end in form.ends() if isinstance(form, TreeForm) else ():
            if isinstance(end, Shares) and end.probabilities[end.state - 1] < max(
                end.probabilities
            ):
                raise refusal("a segment's tree that predicts a category other than its likeliest")
    conditions = tuple(segment.condition for segment in segments)
    return [
        Choice(conditions, tuple(segment.probability(state) for segment in segments))
        for state in _states(segments, target)
    ]


def _states(segments: Sequence[_Segment], target: PmmlTarget) -> tuple[Scalar, ...]:
    return target.learn_states(state for segment in segments for state in segment.scoring.states)


def _total(
    segments: Sequence[_Segment],
    method: str,
    fields: Fields,
    value_of: Callable[[_Segment], Expression],
) -> Expression:
    """Add up a value of each segment that applies, by its weight if the method has weights."""

    def term(segment: _Segment) -> Expression:
        weight = count(segment.source, "weight", 1.0) if method.startswith("weighted") else 1.0
        return _if(segment.condition, Operator.MULTIPLY(weight, value_of(segment)), 0.0)

    return define_total("total", map(term, segments), fields.definitions)


def _voted(
    segments: Sequence[_Segment], method: str, treatment: str, target: PmmlTarget, fields: Fields
) -> Scoring:
    """Score by a vote. Of states that tie, the one that was voted for first wins."""
    total, states = partial(_total, segments, method, fields), _states(segments, target)
    votes = [total(partial(_Segment.vote, state=state)) for state in states]
    blanks = total(lambda segment: truth(Operator.IS_MISSING(segment.value)))
    # Under `continue`, having no prediction is one more candidate, which loses a tie.
    allowed = Operator.MAX(*votes) if treatment == "continue" else 0.0
    fields.requirements.append(Operator.AT_MOST(blanks, allowed))
    cast = fields.definitions.define("cast", Operator.ADD(*votes))
    scores = stated_shares([Operator.DIVIDE(own, cast) for own in votes], fields.definitions)
    places = tuple(range(len(segments)))
    ranks = (
        Choice(tuple(_and(own.condition, own.predicts(state)) for own in segments), places)
        for state in states
    )
    return target.scoring(replace(scores, tie_ranks=tuple(ranks)))


def _combined(
    segments: Sequence[_Segment], method: str, target: PmmlTarget, model: Element, fields: Fields
) -> Scoring:
    """Score by a sum, a mean or a median of all the segments that apply."""
    definitions, total = fields.definitions, partial(_total, segments, method, fields)
    weight = total(lambda _: 1.0)
    if not target.is_number:
        states = _states(segments, target)
        totals = (total(partial(_Segment.probability, state=state)) for state in states)
        shares = [Operator.DIVIDE(own, weight) for own in totals]
        return target.scoring(stated_shares(shares, definitions))
    value = total(lambda segment: segment.value)
    if method == "median":
        median = Operator.MEDIAN(*(_if(segment.condition, segment.value) for segment in segments))
        value = _if(Operator.IS_PRESENT(value), median)
    elif method.lower().endswith("average"):
        value = Operator.DIVIDE(value, weight)
    if not any(segment.condition is True for segment in segments):
        fields.requirements.append(Operator.OR(*(segment.condition for segment in segments)))
    return target.scoring(formula(target.estimate(alone(value, definitions), model)))
