"""Reading which models of a structure a call measures, what each is asked, and in what folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.procedures.datasets import CasesToScore, Sampler
from dmxlite.engine.procedures.registry import Arguments
from dmxlite.engine.procedures.targets import check_key, find_target, read_state, target_names
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.limits import MOST_FOLDS, MOST_SESSION_FOLDS
from dmxlite.syntax import nodes
from dmxlite.validation.measures import Question
from dmxlite.validation.partitions import ModelUnderTest


@dataclass(frozen=True)
class _Listed:
    """`model`, `model.target` or `model.target = state`"""

    model: MiningModel
    span: Span
    target: str | None = None
    state: Scalar = None


@dataclass(frozen=True)
class Subject:
    """The structure that a call names, and the models that it lists."""

    structure: Structure
    span: Span
    listed: Sequence[_Listed]
    models: Sequence[MiningModel]  # All of the structure's that can be scored case by case.

    def sampler(self, cases: CasesToScore, entrants: Sequence[ModelUnderTest]) -> Sampler:
        for entrant in entrants:
            trained(entrant.model, self.span)
        return cases.sampler(entrants)


def read_structure(arguments: Arguments) -> tuple[Structure, MiningModel | None, Span]:
    """A model may stand in the structure's place, as the first of those listed."""
    context, name = arguments.context, arguments.name("the structure")
    if name.key in context.snapshot.models and name.key not in context.snapshot.structures:
        model = context.model(name)
        return context.snapshot.structure_of(model), model, name.span
    return context.structure(name), None, name.span


def read_subject(arguments: Arguments) -> Subject:
    structure, first, span = read_structure(arguments)
    if first:
        _refuse_series(first, span)
    listed = [_Listed(first, span)] if first else []
    while each := _read_listed(arguments):
        require_model_of(structure, each.model, each.span)
        _refuse_series(each.model, each.span)
        listed.append(each)
    models = arguments.context.snapshot.models_of(structure)
    scored = [model for model in models if not model.algorithm.forecasts]
    if models and not scored:
        _refuse_series(models[0], span)
    return Subject(structure, span, listed, scored)


def require_model_of(structure: Structure, model: MiningModel, span: Span) -> None:
    if model.structure.lower() != structure.name.lower():
        raise BindError(
            f"{model} is not a model of {structure}",
            span=span,
            hint=f"it belongs to {bracket(model.structure)}",
        )


def clusterings_under_test(subject: Subject, context: Context) -> list[ModelUnderTest]:
    for each in subject.listed:
        if not each.model.algorithm.finds_clusters:
            hint = "SystemGetAccuracyResults and SystemGetCrossValidationResults measure it"
            raise BindError(f"{each.model} is not a clustering model", span=each.span, hint=hint)
        if each.target:
            hint = f"write {bracket(each.model.name)} alone"
            raise BindError("clusters are measured without a target", span=each.span, hint=hint)
    models = [each.model for each in subject.listed] or [
        model for model in subject.models if model.algorithm.finds_clusters
    ]
    if not models:
        raise BindError(f"{subject.structure} has no clustering model", span=subject.span)
    return [
        ModelUnderTest(model, model.name, masks=filter_masks(model, subject.structure, context))
        for model in models
    ]


def read_models_under_test(
    arguments: Arguments, subject: Subject, with_state: bool = True
) -> list[ModelUnderTest]:
    """Reads `'target' [, state]`, which holds for each model that was not listed with its own."""
    name, name_span = arguments.text("the target"), arguments.span
    state = arguments.value("the state") if with_state and arguments else None
    entrants = []
    for each in subject.listed or _predicting(subject, name, name_span):
        model, attribute = each.model, each.target or name
        if not (target := find_target(model, attribute)):
            hint = did_you_mean(attribute, target_names(model))
            message = f"{model} does not predict {bracket(attribute)}"
            raise BindError(message, span=each.span, hint=hint)
        store = subject.structure.store
        check_key(target, store, each.span if each.target else name_span)
        given, span = (state, arguments.span) if each.state is None else (each.state, each.span)
        question = Question(target, read_state(given, target, model, store, span))
        spelt = None if question.state is None else spell(given)
        masks = filter_masks(model, subject.structure, arguments.context)
        entrants.append(ModelUnderTest(model, model.name, question, attribute, spelt, masks))
    return _told_apart(entrants)


def read_threshold(
    arguments: Arguments, entrants: Sequence[ModelUnderTest]
) -> list[ModelUnderTest]:
    threshold = arguments.typed("the threshold", DataType.DOUBLE) if arguments else None
    if not (threshold is None or (isinstance(threshold, float) and 0 <= threshold <= 1)):
        raise arguments.error("the threshold must be from 0 to 1")
    return [replace(each, question=replace(each.asked, threshold=threshold)) for each in entrants]


def read_folds(arguments: Arguments, structure: Structure) -> tuple[int, int]:
    """`folds [, max_cases]`"""
    most_folds = MOST_SESSION_FOLDS if structure.is_session else MOST_FOLDS
    folds = arguments.whole("the number of folds", 2, most_folds)
    return folds, arguments.whole("max_cases") if arguments and not arguments.next_text else 0


def _read_listed(arguments: Arguments) -> _Listed | None:
    context = arguments.context
    state: Scalar = None
    match arguments.upcoming:
        case nodes.Reference((name, *rest)) if len(rest) < 2:
            target = rest[0].text if rest else None
        case nodes.Comparison(
            "=", nodes.Reference((name, column)), nodes.Literal() | nodes.Parameter() as value
        ):
            target, state = column.text, context.value(value)
        case _ if arguments.next_text.lower() in context.snapshot.models:
            return _Listed(arguments.model("a model"), arguments.span)
        case _:
            return None
    return _Listed(context.model(name), arguments.take("a model").span, target, state)


def _predicting(subject: Subject, name: str, span: Span) -> list[_Listed]:
    eligible = [model for model in subject.models if not model.algorithm.finds_clusters]
    if found := [_Listed(model, span) for model in eligible if find_target(model, name)]:
        return found
    if any(find_target(model, name) for model in subject.models):
        message = f"only clustering models of {subject.structure} predict {bracket(name)}"
        raise BindError(message, span=span, hint="list them after the structure")
    raise BindError(
        f"no model of {subject.structure} predicts {bracket(name)}",
        span=span,
        hint=did_you_mean(name, (each for model in eligible for each in target_names(model))),
    )


def _told_apart(entrants: Sequence[ModelUnderTest]) -> list[ModelUnderTest]:
    """A model that is asked several questions is named with each; a repeated one counts once."""
    distinct = {(each.name, each.question): each for each in entrants}.values()
    uses = Counter(each.name for each in distinct)

    def full_name(each: ModelUnderTest) -> str:
        return f"{each.name}.{each.attribute}" + (f" = {each.state}" if each.state else "")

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
