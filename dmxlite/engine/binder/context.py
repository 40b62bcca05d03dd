"""What a statement is bound against, and the checks that binders make on what they find there."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from dmxlite.algorithms.model import Model
from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import CatalogObject, MiningModel, Structure
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.engine.binder.parameters import is_scalar
from dmxlite.engine.evaluator.values import Constant
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.limits import MOST_NAME_CHARACTERS
from dmxlite.runtime.access import FULL_ACCESS, Access
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.data_source import Confined, DataSource
from dmxlite.sources.locations import open_location
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.syntax.script import unbracketed

_Object = TypeVar("_Object", bound=CatalogObject)
_Capability = TypeVar("_Capability", bound=Model)
_VERSION_IN_TEXT = re.compile(r"(.*\S)\s+VERSION\s+([0-9]{1,18}|PREVIOUS)", re.IGNORECASE)


class GivenSource(NamedTuple):
    """A data source that the caller gave to the connection, rather than one in the catalog."""

    name: str
    source: DataSource


def source_names(snapshot: Snapshot, given: Mapping[str, GivenSource]) -> list[str]:
    """List the names of the catalog's data sources and the given ones, in order."""
    names = {key: each.name for key, each in given.items()}
    names |= {key: each.name for key, each in snapshot.sources.items()}
    return [names[key] for key in sorted(names)]


@dataclass(frozen=True)
class Context:
    """All that a statement can refer to: a snapshot, parameters and the connection's sources.

    Binding only reads it. Its look-ups raise a `BindError` that points at the name and gives a
    hint.
    """

    text: str
    snapshot: Snapshot
    parameters: Mapping[str, object]
    sources: Mapping[str, GivenSource]  # By name in lower case. These win over the catalog's.
    script_folder: Path  # Only to be recorded. Whatever opens a location goes through `folder`.
    monitor: Monitor = field(default_factory=Monitor)  # Checking a source can take long.
    access: Access = FULL_ACCESS
    # `select.bind_rows`, for the layers below it: an expression may hold a query of any kind.
    bind_rows: Callable[[nodes.Source, "Context"], Rows] = field(kw_only=True)

    @property
    def folder(self) -> Path:
        """The folder that locations in the statement are relative to.

        Reading it fails unless the statement may name a file, a folder or a URL.
        """
        self.access.require_external("name a file, a folder or a URL")
        return self.script_folder

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """Become None in a plan that is sent to a cluster, so that no password goes with it."""
        return type(None), ()

    @cached_property
    def now(self) -> datetime:
        """The one time that the whole statement sees.

        A function that reads it must be declared `is_volatile`, or a cached plan would keep the
        time.
        """
        return datetime.now()

    @cached_property
    def subquery_values(self) -> dict[tuple[nodes.Node, str], Constant]:
        """What the statement's stand-alone sub-selects gave, so that each runs only once."""
        return {}

    def parameter(self, node: nodes.Parameter) -> object:
        """Return what was passed for a parameter: a single value, or rows."""
        if node.name.lower() not in self.parameters:
            raise BindError(
                f"no value was given for @{node.name}",
                span=node.span,
                hint=did_you_mean(node.name, self.parameters, most_listed=0)
                or f"pass --param {node.name}=VALUE, or {{'{node.name}': value}} in Python",
            )
        return self.parameters[node.name.lower()]

    def value(self, node: nodes.Literal | nodes.Parameter) -> Scalar:
        """Return the single value of a literal or a parameter."""
        value = node.value if isinstance(node, nodes.Literal) else self.parameter(node)
        if not is_scalar(value):
            raise BindError("a single value is needed here, not a rowset", span=node.span)
        return cast(Scalar, value)

    def text_value(self, node: nodes.Literal | nodes.Parameter) -> str:
        """Return the value of a literal or a parameter, which must be text."""
        if not isinstance(value := self.value(node), str):
            raise BindError("quoted text is needed here", span=node.span)
        return value

    def whole_value(
        self,
        node: nodes.Literal | nodes.Parameter,
        what: str,
        low: int = 0,
        high: int | None = None,
    ) -> int:
        """Return the value of a literal or a parameter, which must be a whole number in range."""
        return whole_number(self.value(node), what, node.span, low, high)

    def model(self, name: nodes.Name) -> MiningModel:
        """Find a mining model by name."""
        return self.find(name, self.snapshot.models, "model")

    def model_to_read(self, name: nodes.Name) -> MiningModel:
        """Find a mining model, or the version of it that is named. That is not to be changed."""
        name = self.with_version(name)
        model = self.model(name)
        if not isinstance(name, nodes.VersionedName):
            return model
        number = name.number and self.whole_value(name.number, "a version", 1)
        if number == model.version and model.trained:
            return model
        for kept in model.earlier:
            if number in (None, kept.version):
                return replace(
                    kept, name=model.name, structure=model.structure, is_session=model.is_session
                )
        numbers = ", ".join(map(str, sorted(kept.version for kept in model.versions)))
        raise BindError(
            f"{model} has no {f'version {number}' if number else 'previous version'}",
            span=name.span,
            hint=f"the versions that it keeps are: {numbers}" if numbers else "it is not trained",
        )

    def with_version(self, name: nodes.Name) -> nodes.Name:
        """Read text such as 'Churn VERSION 3' as that version, unless a model has such a name."""
        if name.key in self.snapshot.models or len(name.text) > 2 * MOST_NAME_CHARACTERS:
            return name
        if isinstance(name, nodes.VersionedName) or not (
            found := _VERSION_IN_TEXT.fullmatch(name.text)
        ):
            return name
        number = nodes.Literal(int(found[2]), span=name.span) if found[2].isdigit() else None
        return nodes.VersionedName(unbracketed(found[1]), number, span=name.span)

    def is_model(self, name: nodes.Name) -> bool:
        """Say whether a name is a model's, with a version or without."""
        return self.with_version(name).key in self.snapshot.models

    def structure(self, name: nodes.Name) -> Structure:
        """Find a structure by name."""
        if isinstance(name, nodes.VersionedName):
            raise BindError("only a model has versions", span=name.span)
        return self.find(name, self.snapshot.structures, "structure")

    def model_or_structure(self, name: nodes.Name, kind: str | None) -> MiningModel | Structure:
        """Find a model or a structure. With no `kind`, a name that both have is refused."""
        if kind is not None:
            return self.model(name) if kind == "MODEL" else self.structure(name)
        if name.key in self.snapshot.models and name.key in self.snapshot.structures:
            raise BindError(
                f"{name} names both a model and a structure",
                span=name.span,
                hint=f"write MINING MODEL {name} or MINING STRUCTURE {name}",
            )
        both: dict[str, MiningModel | Structure] = {
            **self.snapshot.structures,
            **self.snapshot.models,
        }
        return self.find(name, both, "model or structure")

    def source_options(self, key: str) -> SourceOptions:
        """Return a source's options. Those given with its location win over its definition's."""
        defined = self.snapshot.sources[key].options if key in self.snapshot.sources else NO_OPTIONS
        return self.sources[key].source.options.over(defined) if key in self.sources else defined

    def data_source(self, name: nodes.Name) -> DataSource:
        """Open a data source by name. One given to the connection wins over the catalog's."""
        if name.key in self.sources:
            source = self.sources[name.key].source.with_options(self.source_options(name.key))
            return source if self.access.external else Confined(source)
        if definition := self.snapshot.sources.get(name.key):
            self.access.require_external(f"open the catalog's data source {name}")
            return open_location(definition.location, definition.folder, definition.options)
        known = source_names(self.snapshot, self.sources)
        raise BindError(
            f"there is no data source {name}",
            span=name.span,
            hint=did_you_mean(name.text, known)
            or f"run CREATE DATA SOURCE {name} FROM 'folder', or pass --source {name.text}=folder",
        )

    def find(self, name: nodes.Name, known: Mapping[str, _Object], kind: str) -> _Object:
        """Find a name among some of the catalog's objects. `kind` is what an error calls them."""
        if name.key in known:
            return known[name.key]
        hint = did_you_mean(name.text, (each.name for each in known.values()))
        if structure := self.snapshot.structures.get(name.key):
            models = (model.name for model in self.snapshot.models_of(structure))
            hint = (
                f"{name} is a structure; {did_you_mean(name.text, models) or 'add a model to it'}"
            )
        elif model := self.snapshot.models.get(name.key):
            hint = f"{name} is a model; its structure is {bracket(model.structure)}"
        raise BindError(
            f"there is no {kind} {name}", span=name.span, hint=hint or "create it first"
        )


def converted(value: Scalar, data_type: DataType, span: Span) -> Scalar:
    """Convert a value that a statement gives. If it does not convert, the error is at `span`."""
    try:
        return convert_value(value, data_type)
    except ConversionError as error:
        raise BindError(error.message, span=span) from None


def whole_number(
    value: Scalar, what: str, span: Span, low: int = 0, high: int | None = None
) -> int:
    """Return a value as a whole number from `low` to `high`. An error calls it `what`."""
    try:
        number = convert_value(value, DataType.LONG)
    except ConversionError:
        number = None
    if not isinstance(number, int) or number < low or (high is not None and number > high):
        limits = f"from {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise BindError(f"{what} must be a whole number {limits}", span=span)
    return number


def trained(model: MiningModel, span: Span) -> Model:
    """Return what a mining model has learnt, or refuse one that is not trained."""
    if model.trained is None:
        raise BindError(
            f"{model} is not trained",
            span=span,
            hint=f"train it with INSERT INTO MINING MODEL {bracket(model.name)}",
        )
    return model.trained


def require_present_cases(model: MiningModel, span: Span, hint: str) -> None:
    """Refuse a version that learnt from other cases than its structure now holds."""
    if model.is_outdated:
        message = f"{model} learnt from cases that its structure no longer holds"
        raise BindError(message, span=span, hint=hint)


def capability(model: MiningModel, kind: type[_Capability], asker: str, span: Span) -> _Capability:
    """Return the trained model if it is a `kind`, or say that `asker` does not apply to it."""
    if not isinstance(found := trained(model, span), kind):
        raise BindError(
            f"{asker} does not apply to {model}, which uses {model.algorithm.name}", span=span
        )
    return found


def cached_cases(structure: Structure, span: Span) -> CaseStore:
    """Return a structure's stored cases, or refuse one that holds none."""
    if structure.store is None:
        raise BindError(
            f"{structure} holds no cases",
            span=span,
            hint=f"load it with INSERT INTO MINING STRUCTURE {bracket(structure.name)}",
        )
    return structure.store
