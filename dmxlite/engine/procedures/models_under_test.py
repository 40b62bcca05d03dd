"""The arguments that say which models of a structure a call measures, and what each is asked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.training import FilterMasks
from dmxlite.engine.binder.context import Context, cached_cases, require_present_cases, trained
from dmxlite.engine.procedures.arguments import Argument, Arguments, text, value
from dmxlite.engine.procedures.datasets import ONLY_EXTERNAL, CasesToScore, Sampler, take_cases
from dmxlite.engine.procedures.targets import check_key, find_target, read_state, target_names
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.limits import MOST_FOLDS, MOST_SESSION_FOLDS
from dmxlite.syntax import nodes
from dmxlite.validation.measures import Question
from dmxlite.validation.partitions import ModelUnderTest


@dataclass(frozen=True)
class _Listed:
    """A model as a call lists it: `model`, `model.target` or `model.target = state`."""

    model: MiningModel
    span: Span
    target: str | None = None
    state: Scalar = None


@dataclass(frozen=True)
class ModelChoice:
    """The structure that a call names, and the models that it lists."""

    structure: Structure
    span: Span
    listed: Sequence[_Listed]
    models: Sequence[MiningModel]  # All of the structure's that can be scored case by case.

    def sampler(self, cases: CasesToScore, tested_models: Sequence[ModelUnderTest]) -> Sampler:
        """Check that the models are trained, and return the work that gives each its cases."""
        for tested in tested_models:
            trained(tested.model, self.span)
        return cases.sampler(tested_models)


class NamedStructure(NamedTuple):
    """The structure that a call names. A model may stand in its place, as the first one listed."""

    structure: Structure
    span: Span
    model: MiningModel | None = None


def _take_structure(arguments: Arguments) -> NamedStructure:
    context, name = arguments.context, arguments.take_name("the structure")
    is_version = isinstance(name, nodes.VersionedName)
    if context.is_model(name) and (is_version or name.key not in context.snapshot.structures):
        model = arguments.model_named(name)
        return NamedStructure(context.snapshot.structure_of(model), name.span, model)
    return NamedStructure(context.structure(name), name.span)


def _take_models(arguments: Arguments) -> ModelChoice:
    structure, span, first = arguments.read(STRUCTURE)
    if first:
        _refuse_series(first, span)
    listed = [_Listed(first, span)] if first else []
    while entry := _take_listed(arguments):
        _refuse_series(entry.model, entry.span)
        listed.append(entry)
    if not arguments.next_is_source:
        for entry in listed:
            require_model_of(structure, entry.model, entry.span)
    models = arguments.context.snapshot.models_of(structure)
    scored = [model for model in models if not model.algorithm.forecasts]
    if models and not scored:
        _refuse_series(models[0], span)
    return ModelChoice(structure, span, listed, scored)


def _take_data_set(arguments: Arguments) -> CasesToScore:
    structure, span, _ = arguments.read(STRUCTURE)
    return take_cases(arguments, structure, span)


def _take_folds(arguments: Arguments) -> int:
    is_session = arguments.read(STRUCTURE).structure.is_session
    most_folds = MOST_SESSION_FOLDS if is_session else MOST_FOLDS
    return arguments.take_whole("the number of folds", 2, most_folds)


def _take_max_cases(arguments: Arguments) -> int:
    """Take max_cases, where 0 stands for all. It may be left out, even when a target follows."""
    is_given = arguments.upcoming is not None and not arguments.next_text
    return arguments.take_whole("max_cases") if is_given else 0


def _take_threshold(arguments: Arguments) -> float | None:
    threshold = arguments.take_as("the threshold", DataType.DOUBLE)
    if not (threshold is None or (isinstance(threshold, float) and 0 <= threshold <= 1)):
        raise arguments.error("the threshold must be from 0 to 1")
    return threshold


def _take_confidence(arguments: Arguments) -> float:
    if not 0 < (confidence := arguments.take_number("the confidence")) < 1:
        raise arguments.error("the confidence must be between 0 and 1, such as 0.95")
    return confidence


STRUCTURE = Argument("structure", _take_structure)
MODELS = Argument("model ...", _take_models, is_skippable=True)
DATA_SET = Argument("data_set", _take_data_set)
FOLDS = Argument("folds", _take_folds)
MAX_CASES = Argument("max_cases", _take_max_cases)
OPTIONAL_MAX_CASES = MAX_CASES.optional(0)
TARGET = text("'target'", called="the target")
STATE = value("state", called="the state").optional(None)
CONFIDENCE = Argument("confidence", _take_confidence).optional(0.95)
THRESHOLD = Argument("threshold", _take_threshold).optional(None)


def store_to_fold(arguments: Arguments) -> CaseStore:
    """Return the cases that the listed models are to be cross-validated on."""
    choice = arguments.read(MODELS)
    for listed in choice.listed:
        # One that was restored is let through: the folds train its definition afresh.
        if listed.model.name.lower() not in arguments.context.snapshot.models:
            require_present_cases(listed.model, listed.span, ONLY_EXTERNAL)
    return cached_cases(choice.structure, choice.span)


def require_model_of(structure: Structure, model: MiningModel, span: Span) -> None:
    """Refuse a model that belongs to another structure."""
    if model.structure.lower() != structure.name.lower():
        raise BindError(
            f"{model} is not a model of {structure}",
            span=span,
            hint=f"it belongs to {bracket(model.structure)}; only external cases can compare them",
        )


def clusterings_under_test(choice: ModelChoice, context: Context) -> list[ModelUnderTest]:
    """Return the listed clustering models, or all of the structure's if none is listed."""
    for listed in choice.listed:
        if not listed.model.algorithm.finds_clusters:
            hint = "SystemGetAccuracyResults and SystemGetCrossValidationResults measure it"
            raise BindError(
                f"{listed.model} is not a clustering model", span=listed.span, hint=hint
            )
        if listed.target:
            hint = f"write {bracket(listed.model.name)} alone"
            raise BindError("clusters are measured without a target", span=listed.span, hint=hint)
    models = [each.model for each in choice.listed] or [
        model for model in choice.models if model.algorithm.finds_clusters
    ]
    if not models:
        raise BindError(f"{choice.structure} has no clustering model", span=choice.span)
    return [ModelUnderTest(model, model.name, masks=masks_of(model, context)) for model in models]


def read_models_under_test(
    arguments: Arguments, choice: ModelChoice, state_argument: Argument[Scalar] | None = None
) -> list[ModelUnderTest]:
    """Read the target, and the state if the procedure has one, and pose them to each model.

    A model that was listed with its own target or state keeps that. If none is listed, the models
    are those that predict the target, other than clusterings.
    """
    name, name_span = arguments.read(TARGET), arguments.span_of(TARGET)
    state = arguments.read(state_argument) if state_argument else None
    tested_models = []
    for listed in choice.listed or _predicting(choice, name, name_span):
        model, attribute = listed.model, listed.target or name
        if not (target := find_target(model, attribute)):
            hint = did_you_mean(attribute, target_names(model))
            message = f"{model} does not predict {bracket(attribute)}"
            raise BindError(message, span=listed.span, hint=hint)
        store = None if model.is_outdated else arguments.context.snapshot.structure_of(model).store
        check_key(target, store, listed.span if listed.target else name_span)
        has_own_state = listed.state is not None
        given, span = (listed.state, listed.span) if has_own_state else (state, arguments.span)
        question = Question(target, read_state(given, target, model, store, span))
        spelt = None if question.state is None else spell(given)
        masks = masks_of(model, arguments.context)
        tested_models.append(ModelUnderTest(model, model.name, question, attribute, spelt, masks))
    return _told_apart(tested_models)


def masks_of(model: MiningModel, context: Context) -> FilterMasks:
    """Return what passes a model's filters, of its own structure's cases."""
    return filter_masks(model, context.snapshot.structure_of(model), context)


def _take_listed(arguments: Arguments) -> _Listed | None:
    """Take the next argument if it names a model."""
    context = arguments.context
    state: Scalar = None
    match arguments.upcoming:
        case nodes.Reference((name, *rest)) if len(rest) < 2:
            target = rest[0].text if rest else None
        case nodes.Comparison(
            "=", nodes.Reference((name, column)), nodes.Literal() | nodes.Parameter() as value
        ):
            target, state = column.text, context.value(value)
        case _ if arguments.next_is_quoted_model:
            return _Listed(arguments.take_model("a model"), arguments.span)
        case _:
            return None
    return _Listed(arguments.model_named(name), arguments.take("a model").span, target, state)


def _predicting(choice: ModelChoice, name: str, span: Span) -> list[_Listed]:
    eligible = [model for model in choice.models if not model.algorithm.finds_clusters]
    if found := [_Listed(model, span) for model in eligible if find_target(model, name)]:
        return found
    if any(find_target(model, name) for model in choice.models):
        message = f"only clustering models of {choice.structure} predict {bracket(name)}"
        raise BindError(message, span=span, hint="list them after the structure")
    raise BindError(
        f"no model of {choice.structure} predicts {bracket(name)}",
        span=span,
        hint=did_you_mean(name, (each for model in eligible for each in target_names(model))),
    )


def _told_apart(tested_models: Sequence[ModelUnderTest]) -> list[ModelUnderTest]:
    """Drop repeats, and add the question to the name of a model that is asked several."""
    distinct = {(each.name, each.question): each for each in tested_models}.values()
    uses = Counter(each.name for each in distinct)

    def full_name(tested: ModelUnderTest) -> str:
        return f"{tested.name}.{tested.attribute}" + (f" = {tested.state}" if tested.state else "")

    return [
        replace(each, name=full_name(each)) if uses[each.name] > 1 else each for each in distinct
    ]


def _refuse_series(model: MiningModel, span: Span) -> None:
    if model.algorithm.forecasts:
        raise BindError(
            f"{model} is a time series, whose cases cannot be scored one by one",
            span=span,
            hint=f"back-test it with SystemGetForecastAccuracy({bracket(model.name)}, 6, 3)",
        )
