"""Finding the target and the state that a call to an accuracy procedure names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

from dmxlite.cases.attributes import States
from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import ContentType, DataType, ModelColumn, ModelTable, Scalar, spell
from dmxlite.cases.store import CaseStore, Coded
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import converted, trained
from dmxlite.engine.query.states import require_among
from dmxlite.errors import BindError, Span, bracket
from dmxlite.validation.outcomes import TargetColumn

_Spelling: TypeAlias = Callable[[ModelColumn | ModelTable], str]


def declared_name(used: ModelColumn | ModelTable) -> str:
    """Return the structure's name for a column, which the model may have aliased."""
    return used.table.name if isinstance(used, ModelTable) else used.column.name


def _own_name(used: ModelColumn | ModelTable) -> str:
    return used.name


_SPELLINGS = _own_name, declared_name


def find_target(model: MiningModel, name: str) -> TargetColumn | None:
    """Find the target that is named `Column`, `Table(key)` or `Table(key).Column`.

    The structure's name for an aliased column also does.
    """
    scalars = [each for each in model.columns if isinstance(each, ModelColumn) and each.is_target]
    for spelling in _SPELLINGS:
        for used in scalars:
            if name.lower() in (spelling(used).lower(), bracket(spelling(used).lower())):
                return TargetColumn(used)
    nested = (each for spelling in _SPELLINGS for each in _nested_targets(model, spelling))
    for target, before, after in nested:
        if name.lower().startswith(before.lower()) and name.lower().endswith(after.lower()):
            assert target.table is not None
            try:
                key = convert_value(
                    name[len(before) : -len(after)], target.table.key.column.data_type
                )
            except ConversionError:
                continue
            return replace(target, key=key)
    return None


def target_names(model: MiningModel) -> list[str]:
    """List the names of a model's targets, for a hint. `item` stands for any nested key."""
    names = [
        each.name for each in model.columns if isinstance(each, ModelColumn) and each.is_target
    ]
    return names + [f"{before}item{after}" for _, before, after in _nested_targets(model)]


def check_key(target: TargetColumn, store: CaseStore | None, span: Span) -> None:
    """Refuse a nested target whose key no case has, if the cases are at hand."""
    if store and (table := target.table):
        keys = store.nested(table.table).columns[table.key.column.name]
        require_among(
            target.key, keys.states, f"nested table {bracket(table.name)} has no row", span
        )


def read_state(
    value: Scalar, target: TargetColumn, model: MiningModel, store: CaseStore | None, span: Span
) -> Scalar:
    """Check a state, and return it in the target's type.

    For an existence target, True is Existing.
    """
    if value is None or (value == "" and target.column.column.data_type is not DataType.TEXT):
        return None
    declared = target.column.column
    if target.is_existence:
        if (word := spell(value).lower()) not in ("existing", "missing"):
            raise BindError("this target's states are 'Existing' and 'Missing'", span=span)
        return word == "existing"
    if target.is_continuous:
        raise BindError(
            "a continuous target has no states", span=span, hint="pass NULL, or nothing"
        )
    if declared.content is ContentType.DISCRETIZED:
        try:
            return convert_value(value, declared.data_type)
        except ConversionError as error:
            hint = "name a bucket by any value in it, not by its caption"
            raise BindError(error.message, span=span, hint=hint) from None
    state = converted(value, declared.data_type, span)
    require_among(state, _states(target, model, store, span), "the target has no state", span)
    return state


def _states(
    target: TargetColumn, model: MiningModel, store: CaseStore | None, span: Span
) -> Sequence[Scalar]:
    """Return a target's states in the structure's cases; once those are deleted, the ones that the
    model learnt.
    """
    if store is None:
        return cast(States, target.find(trained(model, span).attributes)[1].coding).values
    columns = store.nested(target.table.table).columns if target.table else store.columns
    return cast(Coded, columns[target.column.column.name]).states


def _nested_targets(
    model: MiningModel, spelling: _Spelling = _own_name
) -> Iterator[tuple[TargetColumn, str, str]]:
    """Yield each nested target, with the text that goes before and after a key to name it."""
    for table in model.columns:
        if isinstance(table, ModelTable) and not table.is_sequence:
            for inner in table.columns:
                if inner is not table.key and inner.is_target:
                    yield TargetColumn(inner, table), f"{spelling(table)}(", f").{spelling(inner)}"
            if table.is_target:
                yield TargetColumn(table.key, table), f"{spelling(table)}(", ")"
