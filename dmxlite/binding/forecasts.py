"""A query of a forecasting model. It has a row for each series key, with or without a join."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

from dmxlite.algorithms.model import Forecaster
from dmxlite.binding.mapping import ColumnMap
from dmxlite.binding.prediction_scope import PredictionScope
from dmxlite.binding.scopes import Named, Scope
from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.layouts import SeriesColumns, find_layout
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.execution.forecasts import NewRows, Outlook, StepTable
from dmxlite.execution.values import Bound, column
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes

_TIME_TYPES = (DataType.LONG, DataType.DOUBLE, DataType.DATE)


@dataclass(kw_only=True)
class ForecastScope(PredictionScope):
    """Its frame is over an `Outlook`. A predictable column stands for its next step."""

    forecaster: Forecaster
    joined: ColumnMap | None = None

    def __post_init__(self) -> None:
        self.calls = dict(self._next_step_calls())

    @cached_property
    def layout(self) -> SeriesColumns:
        return find_layout(self.model.columns)

    def find(self, reference: nodes.Reference) -> Bound | None:
        name = self._own_name(reference)
        if self.layout.key and name == self.layout.key.name.lower():
            return self._key
        if name in self._targets:
            return self._next_step(name)
        if (in_source := Scope.find(self, reference)) is None:
            return None
        if in_source is self._source_key:
            return self._key
        raise self._no_source_values(reference.span)

    def unknown(self, reference: nodes.Reference) -> BindError:
        if self._own_name(reference) == self.layout.time.name.lower():
            return BindError(
                f"{reference.parts[-1]} has a value for each step, not for each series",
                span=reference.span,
                hint="it is the $TIME column of PredictTimeSeries",
            )
        return super().unknown(reference)

    def star(self, qualifier: nodes.Name | None) -> Sequence[Named]:
        if qualifier and qualifier.key != self.model.name.lower():
            super().star(qualifier)
            raise self._no_source_values(qualifier.span)
        key, table = self.layout.key, self.layout.table
        names = [table.name] if table else [name for name, _ in self._columns]
        shown = [Named(name, self._next_step(name.lower())) for name in names]
        return [Named(key.name, self._key), *shown] if key else shown

    def predictable(self, node: nodes.Expression) -> NoReturn:
        self.series_columns(node)
        raise BindError(
            f"this function does not apply to {self.model}, which forecasts series",
            span=node.span,
            hint="use PredictTimeSeries; PredictStdev, PredictVariance and PredictNodeId take "
            "one of its columns",
        )

    def series_columns(self, node: nodes.Expression) -> Sequence[tuple[str, int]]:
        """What a function's first argument names, as `StepTable` takes it."""
        if not isinstance(node, nodes.Reference):
            hint = self._choices("", [])
            raise BindError("a predictable column is needed here", span=node.span, hint=hint)
        if (name := self._own_name(node)) not in self._targets:
            raise self._not_predictable(node, [])
        if self._is_table(name):
            return self._targets[name]
        return [(node.parts[-1].text, self._targets[name][0][1])]

    def _choices(self, name: str, others: Sequence[Named]) -> str:
        key = [self.layout.key.name] if self.layout.key and name else []
        return did_you_mean(name, [*key, *(each for each, _ in self._columns)]) or ""

    @cached_property
    def _columns(self) -> list[tuple[str, int]]:
        columns = self.forecaster.panel.names.columns
        return [(each.name, at) for at, each in enumerate(columns) if each.is_target]

    @cached_property
    def _targets(self) -> dict[str, list[tuple[str, int]]]:
        table = {self.layout.table.name.lower(): self._columns} if self.layout.table else {}
        return {name.lower(): [(name, at)] for name, at in self._columns} | table

    @property
    def _key(self) -> Bound:
        assert self.layout.key
        return column(self.layout.key.column.data_type, Outlook.keys)

    @property
    def _source_key(self) -> Bound | None:
        """The source's column that names the series, which is the one that has a single value."""
        key = self.layout.key
        path = self.joined.pairs.get((key.name,)) if key and self.joined else None
        return self.columns[path[0]].bound if path else None

    def _is_table(self, name: str) -> bool:
        return self.layout.table is not None and name == self.layout.table.name.lower()

    def _own_name(self, reference: nodes.Reference) -> str:
        """The last name in lower case, unless it is qualified as something not the model's."""
        *qualifiers, name = (each.key for each in reference.parts)
        is_own = all(each == self.model.name.lower() or self._is_table(each) for each in qualifiers)
        return name if is_own else ""

    def _next_step(self, name: str) -> Bound:
        table = StepTable(self.forecaster, self._targets[name], range(1))
        return column(table.type, table.rows) if self._is_table(name) else table.only_row(1)

    def _next_step_calls(self) -> Iterator[tuple[tuple[str, str], Bound]]:
        for each in self._columns:
            table = StepTable(self.forecaster, [each], range(1))
            for function, name, position in table.type.calls:
                yield (function.lower(), name.lower()), table.only_row(position)

    def _no_source_values(self, span: Span) -> BindError:
        return BindError(
            "a forecast has a row for each series, so the source's rows cannot be selected",
            span=span,
            hint="EXTEND_MODEL_CASES shows the new values as the first steps",
        )


def bind_new_rows(columns: ColumnMap, model: Forecaster, source: Rows, span: Span) -> NewRows:
    """A join's source as points in time."""
    layout = find_layout(columns.model.columns)
    if layout.path(layout.time) not in columns.pairs:
        raise BindError(
            f"nothing is mapped to {bracket(layout.time.name)}, so the new points have no order",
            span=span,
            hint="give each a time, or just number them",
        )
    if not any(layout.path(each) in columns.pairs for each in layout.values):
        names = ", ".join(bracket(each.name) for each in layout.values)
        raise BindError(
            f"no column of the source is mapped to a series of {columns.model}",
            span=span,
            hint=f"map at least one of {names}, with AS and NATURAL, or with ON",
        )
    several = model.panel.names.key_count > 1
    if layout.key and several and layout.path(layout.key) not in columns.pairs:
        raise BindError(
            f"nothing is mapped to {bracket(layout.key.name)}, so the new points have no series",
            span=span,
            hint="add a column that names it",
        )
    _accept_any_times(columns, layout)
    layout = find_layout(columns.model.columns)
    return NewRows(layout, source.expecting(columns.expected()), columns.feeds())


def _accept_any_times(columns: ColumnMap, layout: SeriesColumns) -> None:
    """Times need only order new points, so numbers may stand for dates, and dates for numbers."""
    given = columns.heading(columns.pairs[layout.path(layout.time)]).type
    declared = layout.time.column
    if given not in _TIME_TYPES or DataType.DATE not in (given, declared.data_type):
        return
    assert isinstance(given, DataType)
    time = replace(layout.time, column=replace(declared, data_type=given))

    def retyped(used: ModelColumn | ModelTable) -> ModelColumn | ModelTable:
        if isinstance(used, ModelTable):
            inner = tuple(time if each is layout.time else each for each in used.columns)
            return replace(used, columns=inner)
        return time if used is layout.time else used

    columns.model = replace(columns.model, columns=tuple(map(retyped, columns.model.columns)))
