"""Read what a model predicts, and what its <Targets> and <Output> do to the raw result.

A plain output only reports a prediction, but a transformed one changes it.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from xml.etree.ElementTree import Element, tostring

from dmxlite.algorithms.forms.expressions import Expression, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Fallback, Scores, Scoring, Sum, TreeForm
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    as_number,
    attribute,
    children,
    count,
    extension_numbers,
    fault,
    find_extension,
    kind_of,
    number,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.expressions import EXPRESSIONS
from dmxlite.interop.pmml.read.fields import Fields, listed

MODEL_PARTS = "MiningSchema", "Output", "Targets", "LocalTransformations"
_COMPUTED = "transformedValue", "decision"


class PmmlTarget:
    """A model's one target. It numbers the states as a reader meets them; 0 is Missing."""

    def __init__(self, model: Element, fields: Fields) -> None:
        naming = fields  # A segment need not name its target.
        while naming.outer and not naming.targets:
            naming = naming.outer
        if len(naming.targets) != 1:
            raise refusal(f"a <{model.tag}> with {len(naming.targets)} targets")
        self._model, self._fields, self._use = model, fields, naming.targets[0]
        self.name = attribute(self._use, "name")
        self.is_number = model.get("functionName") == "regression"
        declared = fields.data_field(self.name)
        if naming is not fields and declared.get("optype") == "continuous":
            declared = Element("DataField", dataType="string")
        self.is_ordinal = self._use.get("optype", declared.get("optype")) == "ordinal"
        self._kind = (
            "integer" if find_extension(self._use, "whole") is not None else kind_of(declared)
        )
        self._missing = set(listed(declared, "missing"))
        self._declared = [] if self.is_number else listed(declared, "valid")
        self._numbers: dict[Scalar, int] = {}

    @property
    def state_count(self) -> int:
        return len(self._numbers)

    @property
    def kind(self) -> str:
        """The PMML type of what is predicted."""
        return "double" if self.is_number else self._kind

    def learn_states(
        self, states: Iterable[Scalar], with_declared: bool = True
    ) -> tuple[Scalar, ...]:
        """Do as `learn` with states that a segment has read, and return all that are known."""
        self.learn((), with_declared)
        for state in states:
            self._numbers.setdefault(state, len(self._numbers) + 1)
        return tuple(self._numbers)

    def learn(self, texts: Iterable[str], with_declared: bool = False) -> None:
        """Number the new states in order, after the declared ones if `with_declared`."""
        for text in (*self._declared, *texts) if with_declared else texts:
            if text not in self._missing:
                self._numbers.setdefault(self._key(text), len(self._numbers) + 1)

    def state(self, text: str) -> int:
        """Return the number of a state that has been learnt."""
        if text not in self._missing and self._key(text) not in self._numbers:
            raise fault(f"{text!r} is not a category of {self.name!r}")
        return 0 if text in self._missing else self._numbers[self._key(text)]

    def learn_each(self, texts: list[str]) -> None:
        """Number one state for each of a model's scores, refusing repeats."""
        self.learn(texts)
        if self.state_count != len(texts):
            raise refusal(f"a category of {self.name!r} that is repeated, or stands for missing")

    def estimate(self, total: Sum, owner: Element) -> Estimate:
        """Make a sum into an estimate, with `owner`'s statistics and the model's <Targets>."""
        probability, variance = (
            self._in_extension(owner, name) for name in ("probability", "variance")
        )
        estimate = Estimate(total, 1.0 if probability is None else probability, variance)
        settings = _settings(self._model if owner.tag == "Node" else owner)
        return estimate if settings is None else _rescaled(estimate, settings)

    def scoring(self, form: TreeForm | Scores, counts: Iterable[float] = ()) -> Scoring:
        """Return the scoring that predicts this target by `form`."""
        is_rounded = self._model.find("Targets/Target[@castInteger]") is not None
        if not self.is_number and not self._numbers:
            raise fault(f"{self.name!r} has no categories")
        estimated = DataType.LONG if is_rounded else DataType.DOUBLE
        return build_scoring(
            self._fields,
            name=self.name,
            data_type=estimated if self.is_number else DATA_TYPES[self._kind],
            states=tuple(self._numbers),
            form=form,
            counts=extension_numbers(self._use, "counts") or tuple(counts),
            finds_clusters=find_extension(self._use, "clusters") is not None,
            fallback=self._fallback(),
        )

    def _fallback(self) -> Fallback | None:
        """Read the default value or the priors, for valid cases that the model cannot score."""
        stated = "defaultValue" if self.is_number else "priorProbability"
        if not (values := self._model.findall(f"Targets/Target/TargetValue[@{stated}]")):
            return None
        is_valid = Operator.AND(True, *self._fields.validity)
        if self.is_number:
            default = self.estimate(Sum(number(values[0], stated)), self._model)
            return Fallback(is_valid, min(max(default.sum.constant, default.low), default.high))
        by_state = {self._key(attribute(value, "value")): count(value, stated) for value in values}
        priors = tuple(by_state.get(state, 0.0) for state in self._numbers)
        return Fallback(is_valid, priors.index(max(priors)) + 1, priors)

    def _key(self, text: str) -> Scalar:
        return self._fields.keys(self.name, self._kind, [text])[0]

    def _in_extension(self, owner: Element, name: str) -> Expression:
        if (found := find_extension(owner, name)) is None:
            return None
        return self._fields.expression(only(found, EXPRESSIONS)).as_number(f"the {name}")


def build_scoring(
    fields: Fields,
    *,
    name: str,
    data_type: DataType,
    states: tuple[Scalar, ...],
    form: TreeForm | Scores,
    counts: tuple[float, ...],
    finds_clusters: bool,
    fallback: Fallback | None = None,
) -> Scoring:
    """Make a scoring with all that `fields` gathered. Counts that make no sense are dropped."""
    is_sound = len(counts) == max(1, len(states)) + 1 and min(counts) >= 0 and sum(counts) >= 1
    return Scoring(
        name=name,
        data_type=data_type,
        states=states,
        form=form,
        definitions=() if fields.outer else fields.definitions.listed,  # The outermost has all.
        counts=counts if is_sound else (),
        finds_clusters=finds_clusters and bool(states),
        requirement=Operator.AND(*fields.requirements) if fields.requirements else True,
        fallback=fallback,
    )


def _settings(model: Element) -> Element | None:
    if (targets := model.find("Targets")) is None:
        return None
    settings = only(targets, ["Target"])
    option(settings, "castInteger", ["round"], "round")
    children(settings, ["TargetValue"])
    return settings


def _rescaled(estimate: Estimate, settings: Element) -> Estimate:
    """Apply a <Target>'s limits and scale. The limits come first, and so are rescaled too."""
    factor, shift = number(settings, "rescaleFactor", 1.0), number(settings, "rescaleConstant", 0.0)
    least, most = number(settings, "min", -math.inf), number(settings, "max", math.inf)
    if not factor:
        raise refusal('rescaleFactor="0" in <Target>')
    ends = (min(max(end, least), most) * factor + shift for end in (estimate.low, estimate.high))
    low, high = sorted(ends)
    return replace(estimate, sum=estimate.sum.rescaled(factor, shift), low=low, high=high)


def check_outputs(model: Element) -> None:
    """Refuse any computed output, but for the smoothing of probabilities that dmxlite writes."""
    outputs = _computed(model)
    is_scores = model.tag == "RegressionModel" and model.get("functionName") == "classification"
    if outputs and not (is_scores and _smoothing(model)):
        name, feature = outputs[0].get("name"), outputs[0].get("feature")
        raise refusal(f'the output {name!r}, with feature="{feature}"')


def smoothing_of(model: Element, fields: Fields) -> tuple[Expression, float]:
    """Return the scale and the floor that outputs apply to every probability; else 1 and 0."""
    if (found := _smoothing(model)) is None:
        return 1.0, 0.0
    scale = fields.expression(found[0]).as_number("a probability")
    return scale, as_number(found[1], "a probability's floor")


def _computed(model: Element) -> list[Element]:
    outputs = (
        field for output in model.findall("Output") for field in children(output, ["OutputField"])
    )
    return [output for output in outputs if output.get("feature") in _COMPUTED]


def _smoothing(model: Element) -> tuple[Element, str] | None:
    """Find the scale and the floor, if each category's output is `share * scale + floor`."""
    shares = {
        output.get("name"): output.get("value")
        for output in model.findall("Output/OutputField[@feature='probability']")
    }
    found, smoothed = {}, []
    for output in _computed(model):
        product = output.find("Apply[@function='+']/Apply[@function='*']")
        floor = output.findtext("Apply/Constant")
        if product is None or floor is None or len(product) != 2 or len(product[1]):
            return None
        smoothed.append(shares.get(product[0].get("field")))
        found[tostring(product[1]).strip(), floor] = product[1], floor
    categories = [table.get("targetCategory") for table in model.findall("RegressionTable")]
    return found.popitem()[1] if len(found) == 1 and smoothed == categories else None
