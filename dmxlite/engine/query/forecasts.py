"""Queries of a forecasting model, which have a row for each series key, with or without a join."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import FLOORED, Forecast, limit_forecast_size
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable
from dmxlite.cases.series.inputs import RECENT_VALUES
from dmxlite.cases.series.joining import encode_new_points
from dmxlite.cases.series.panels import NO_POINTS, NewPoints, Panel
from dmxlite.cases.series.roles import SeriesColumns, find_series_columns
from dmxlite.cases.store import SourceColumn, count_capped, from_numbers
from dmxlite.common.arrays import Indices
from dmxlite.engine.binder.scopes import Named, Scope
from dmxlite.engine.evaluator.frames import Frame, TableColumn, Value
from dmxlite.engine.evaluator.queries import Arguments, FrameSource
from dmxlite.engine.evaluator.values import (
    Bound,
    Heading,
    TableType,
    computed,
    equal_tables,
)
from dmxlite.engine.evaluator.written import WrittenRows
from dmxlite.engine.query.encoding import read_mapped
from dmxlite.engine.query.mapping import NONE_UNMAPPED, ColumnMap, Unmapped
from dmxlite.engine.query.prediction_scope import PredictionScope
from dmxlite.errors import BindError, Span, bracket, did_you_mean
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes

# What a step answers of a column besides its estimate.
STEP_FUNCTIONS = {
    "PredictStdev": DataType.DOUBLE,
    "PredictVariance": DataType.DOUBLE,
    "PredictNodeId": DataType.TEXT,
}
QUANTILE = "PredictQuantile"
_STOPPED = "given NULL where the forecast is too uncertain; see INSTABILITY_SENSITIVITY"
_TIME_TYPES = (DataType.LONG, DataType.DOUBLE, DataType.DATE)


@dataclass(kw_only=True)
class ForecastScope(PredictionScope):
    """The scope of a forecasting query, in which a predictable column stands for its next step.

    Its frame's subject is a `SharedForecasts`.
    """

    forecaster: Forecaster
    joined: ColumnMap | None = None

    def __post_init__(self) -> None:
        self.calls = dict(self._next_step_calls())

    @cached_property
    def roles(self) -> SeriesColumns:
        """Which of the model's columns hold the series keys, the time and the values."""
        return find_series_columns(self.model.columns)

    def find(self, reference: nodes.Reference) -> Bound | None:
        name = self._own_name(reference)
        if name in self._keys:
            return self._keys[name].bound
        if name in self._targets:
            return self._next_step(name)
        if (in_source := Scope.find(self, reference)) is None:
            return None
        for key in self.roles.keys:
            if in_source is self._source_of(key):
                return self._keys[key.name.lower()].bound
        raise self._no_source_values(reference.span)

    def unknown(self, reference: nodes.Reference) -> BindError:
        if self._own_name(reference) == self.roles.time.name.lower():
            return BindError(
                f"{reference.parts[-1]} has a value for each step, not for each series",
                span=reference.span,
                hint="it is the $TIME column of PredictTimeSeries",
            )
        if any(self._own_name(reference) == known.name.lower() for known in self.roles.inputs):
            return BindError(
                f"{reference.parts[-1]} is a known input, so it is not forecast",
                span=reference.span,
                hint="give its future values in a PREDICTION JOIN",
            )
        return super().unknown(reference)

    def star(self, qualifier: nodes.Name | None) -> Sequence[Named]:
        if qualifier and qualifier.key != self.model.name.lower():
            super().star(qualifier)
            raise self._no_source_values(qualifier.span)
        table = self.roles.table
        names = [table.name] if table else [name for name, _ in self._columns]
        shown = [Named(name, self._next_step(name.lower())) for name in names]
        return [*self._keys.values(), *shown]

    def predictable(self, node: nodes.Expression) -> NoReturn:
        """Refuse the call: the functions that predict a case's column do not apply to series."""
        self.series_columns(node)
        raise BindError(
            f"this function does not apply to {self.model}, which forecasts series",
            span=node.span,
            hint="use PredictTimeSeries; PredictQuantile, PredictStdev, PredictVariance and "
            "PredictNodeId take one of its columns",
        )

    def series_columns(self, node: nodes.Expression) -> Sequence[tuple[str, int]]:
        """Return the columns that a function's first argument names, as `StepTable` takes them."""
        if not isinstance(node, nodes.Reference):
            hint = self._choices("", [])
            raise BindError("a predictable column is needed here", span=node.span, hint=hint)
        if (name := self._own_name(node)) not in self._targets:
            raise self._not_predictable(node, [])
        if self._is_table(name):
            return self._targets[name]
        return [(node.parts[-1].text, self._targets[name][0][1])]

    def _choices(self, name: str, others: Sequence[Named]) -> str:
        keys = [key.name for key in self.roles.keys if name]
        return did_you_mean(name, [*keys, *(column for column, _ in self._columns)]) or ""

    @cached_property
    def _columns(self) -> list[tuple[str, int]]:
        columns = self.forecaster.panel.names.columns
        return [
            (column.name, position) for position, column in enumerate(columns) if column.is_target
        ]

    @cached_property
    def _targets(self) -> dict[str, list[tuple[str, int]]]:
        table = {self.roles.table.name.lower(): self._columns} if self.roles.table else {}
        return {name.lower(): [(name, position)] for name, position in self._columns} | table

    @cached_property
    def _keys(self) -> dict[str, Named]:
        def bound(position: int, key: ModelColumn) -> Bound:
            shown = partial(SharedForecasts.keys, position=position)
            return computed(key.column.data_type, SharedForecasts, shown)

        keys = enumerate(self.roles.keys)
        return {key.name.lower(): Named(key.name, bound(position, key)) for position, key in keys}

    def _source_of(self, key: ModelColumn) -> Bound | None:
        """Return the source's column that is mapped to a key.

        No other kind has a single value for each series.
        """
        path = self.joined.pairs.get((key.name,)) if self.joined else None
        return self.columns[path[0]].bound if path else None

    def _is_table(self, name: str) -> bool:
        return self.roles.table is not None and name == self.roles.table.name.lower()

    def _own_name(self, reference: nodes.Reference) -> str:
        """Return the last name in lower case, or "" if its qualifiers are not the model's."""
        *qualifiers, name = (part.key for part in reference.parts)
        is_own = all(part == self.model.name.lower() or self._is_table(part) for part in qualifiers)
        return name if is_own else ""

    def _next_step(self, name: str) -> Bound:
        table = StepTable(self.forecaster, self._targets[name], range(1))
        return (
            computed(table.type, SharedForecasts, table.rows)
            if self._is_table(name)
            else table.only_row(1)
        )

    def _next_step_calls(self) -> Iterator[tuple[tuple[str, str], Bound]]:
        for column in self._columns:
            table = StepTable(self.forecaster, [column], range(1))
            for function, name, position in table.type.calls:
                yield (function.lower(), name.lower()), table.only_row(position)

    def _no_source_values(self, span: Span) -> BindError:
        return BindError(
            "a forecast has a row for each series, so the source's rows cannot be selected",
            span=span,
            hint="EXTEND_MODEL_CASES shows the new values as the first steps",
        )


@dataclass(frozen=True)
class NewRows:
    """The source of a forecasting model's join, whose rows are new points of the series."""

    roles: SeriesColumns
    source: Rows
    mapped_columns: Sequence[tuple[ModelColumn | ModelTable, SourceColumn]]
    unmapped: Unmapped = NONE_UNMAPPED

    def read(self, model: Forecaster, monitor: Monitor, arguments: Arguments) -> NewPoints:
        """Read all the rows at once, since together they continue the series, and encode them."""
        self.unmapped.report(monitor)
        batches = list(self._batches(monitor, arguments))
        if not (row_count := sum(len(columns[0]) for columns in batches)):
            monitor.notice("the source has no rows, so no series has new points", loss=None)
            return NO_POINTS
        stored = {
            used.name: read_mapped(
                used, source_column, (columns[position] for columns in batches), monitor
            )
            for position, (used, source_column) in enumerate(self.mapped_columns)
        }
        points = self.roles.points(Sample(stored, range(row_count)))
        return encode_new_points(model.panel, points, monitor)

    def _batches(self, monitor: Monitor, arguments: Arguments) -> Iterator[list[pa.Array]]:
        if isinstance(self.source, WrittenRows):
            yield [
                self.source.array(source_column.position, arguments)
                for _, source_column in self.mapped_columns
            ]
            return
        for batch in self.source.batches(monitor):
            monitor.check()
            yield [batch.column(source_column.position) for _, source_column in self.mapped_columns]


class SharedForecasts:
    """The forecasts made for one run of a query, which its expressions share.

    It is the subject of the query's frame.
    """

    def __init__(self, model: Forecaster, new: NewPoints, monitor: Monitor) -> None:
        self.model = model
        self._new = new
        self.monitor = monitor
        self._ahead: dict[bool, Forecast] = {}
        self._examples: dict[str, str] = {}  # By known input, so that each gets one notice.
        self._noticed: dict[str, set[int]] = {}

    def keys(self, position: int) -> pa.Array:
        """Return the values of one KEY column, which are one for each row."""
        return self.model.panel.names.keys[position].shown

    def at(self, series: Indices, steps: Indices, replacing: bool) -> Forecast:
        """Return the forecast for pairs of a series and a step.

        Step 0 is the next slice, and -1 is the last known one. With `replacing`, the new points
        replace the model's own, rather than extend them.
        """
        back = max(0, -int(steps.min()))
        parts = [self.model.hindcast(back, self.monitor)] if back else []
        if steps.max() >= 0:
            parts.append(self._forecast(int(steps.max()) + 1, replacing))
        whole = parts[0] if len(parts) == 1 else Forecast(*map(np.hstack, zip(*parts, strict=True)))
        cells = series * whole.means.shape[1] + (steps + back)
        return Forecast(*(field.take(cells) for field in whole))

    def count_series(self, series: Indices, text: str, *, loss: Loss | None) -> None:
        """Add some series to a notice, unless another part of the query has added them."""
        fresh = set(series.tolist()) - (noticed := self._noticed.setdefault(text, set()))
        noticed |= fresh
        self.monitor.count(len(fresh), "series", text, loss=loss)

    def _forecast(self, step_count: int, replacing: bool) -> Forecast:
        known = self._ahead.get(replacing)
        if known is None or known.means.shape[1] < step_count:
            model, new = self.model, self._new
            limit_forecast_size(len(model.panel), step_count)
            if replacing:
                model, new = model.replacing(new, self.monitor), NO_POINTS
            known = self._ahead[replacing] = model.forecast(step_count, self.monitor, new)
            self._report_assumptions(model.panel, step_count, new)
        return known

    def _report_assumptions(self, panel: Panel, step_count: int, new: NewPoints) -> None:
        """Say which known inputs lack a value at steps that are forecast, and what was assumed."""
        if not panel.inputs.columns:
            return
        is_forecast = np.isnan(new.as_matrix(len(panel), step_count))
        is_forecast &= panel.names.is_target[:, None]
        lacks = np.isnan(panel.given_inputs(step_count, new)) & is_forecast[..., None]
        for position, column in enumerate(panel.inputs.columns):
            if len(series := np.flatnonzero(lacks[..., position].any(axis=1))):
                first = int(series[0]), position
                example = self._examples.setdefault(column.name, _assumed_in(panel, *first))
                text = (
                    f"forecast without some future values of {bracket(column.name)}: the "
                    f"{column.usual_name} of the last {RECENT_VALUES} is assumed, {example}"
                )
                self.count_series(series, text, loss=Loss.FUTURE)


def _assumed_in(panel: Panel, series: int, position: int) -> str:
    """Spell the value that is assumed for one series' known input."""
    value, states = panel.assumed_inputs[series, position], panel.inputs.columns[position].states
    shown = repr(states.labels[int(value)]) if states else f"{value:.6g}"
    return f"which is {shown} for {bracket(panel.names[series])}"


@dataclass(frozen=True)
class SeriesFrames(FrameSource):
    """The plan of a forecasting query's FROM: one frame, with a row for each series key."""

    model: Forecaster
    new_rows: NewRows | None

    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterator[Frame]:
        model = self.model
        new = self.new_rows.read(model, monitor, arguments) if self.new_rows else NO_POINTS
        yield Frame.over(model.panel.names.key_count, SharedForecasts(model, new, monitor))


class StepCells(NamedTuple):
    """One column's forecast at each row of a `StepTable`, with each row's series."""

    model: Forecaster
    forecast: Forecast
    series: Indices


@dataclass(frozen=True, eq=False)
class StepTable:
    """The nested table of a forecast: `$TIME`, and an estimate of each column.

    Hidden columns answer `STEP_FUNCTIONS` for each of those. PredictQuantile takes a further
    argument, so its hidden column holds a table of one row, whose subject is a `StepCells`.
    """

    model: Forecaster
    columns: Sequence[tuple[str, int]]  # Each one's name, and its position in the panel.
    steps: range  # 0 is the next slice.
    replacing: bool = False

    @cached_property
    def type(self) -> TableType:
        """The table's columns, and the calls that they answer."""
        panel = self.model.panel
        shown = [
            Heading(name, panel.names.columns[position].data_type)
            for name, position in self.columns
        ]
        table = TableType((Heading("$TIME", panel.timeline.data_type), *shown))
        for heading in shown:
            table = table.answering("Predict", heading.name, heading)
        for function, answer in STEP_FUNCTIONS.items():
            for heading in shown:
                table = table.answering(function, heading.name, answer)
        for heading in shown:
            table = table.answering(QUANTILE, heading.name, TableType((heading,)))
        return table

    def rows(self, forecasts: SharedForecasts) -> TableColumn:
        """Return the table of each series key."""
        panel = self.model.panel
        series = [panel.names.of_column(position) for _, position in self.columns]
        keys = np.repeat(np.arange(panel.names.key_count), len(self.steps))
        # Columns that share a row count their steps from whichever ends last.
        ends = np.max([panel.ends[own] for own in series], axis=0)
        slices = (ends[:, None] + np.arange(self.steps.start, self.steps.stop)).ravel()

        def load(position: int) -> Value:
            if position == 0:
                return panel.timeline.times(keys, slices)
            kind, index = divmod(position - 1, len(series))
            of_row = series[index][keys]
            forecast = forecasts.at(of_row, slices - panel.ends[of_row], self.replacing)
            if kind == 0 and forecast.is_floored.any():
                forecasts.count_series(of_row[forecast.is_floored], FLOORED, loss=None)
            if kind == 0 and (is_null := np.isnan(forecast.means)).any():
                unanswered = of_row[is_null & (slices >= panel.ends[of_row])]
                is_empty = panel.lengths[unanswered] == 0
                forecasts.count_series(unanswered[~is_empty], _STOPPED, loss=None)
                forecasts.count_series(
                    unanswered[is_empty], "given NULL for having no values", loss=None
                )
            function = (None, *STEP_FUNCTIONS, QUANTILE)[kind]
            if function != QUANTILE:
                return self._answer(forecast, function, index, forecasts.monitor)
            estimates = Frame.of(
                len(of_row), lambda _: load(1 + index), StepCells(self.model, forecast, of_row)
            )
            return TableColumn(np.arange(len(of_row) + 1), estimates)

        return equal_tables(len(self.steps), panel.names.key_count, load)

    def only_row(self, position: int) -> Bound:
        """Make an expression of single values from one column of a table that has a single step."""
        heading = (self.type.columns + self.type.hidden)[position]
        return computed(
            heading.type,
            SharedForecasts,
            lambda forecasts: self.rows(forecasts).rows.read(position),
        )

    def _answer(
        self, forecast: Forecast, function: str | None, index: int, monitor: Monitor
    ) -> pa.Array:
        if function == "PredictNodeId":
            return self.model.node_ids.take(pa.array(forecast.nodes, mask=forecast.nodes < 0))
        if function is None:
            name, position = self.columns[index]
            data_type = self.model.panel.names.columns[position].data_type
            count_capped(forecast.means, data_type, name, monitor)
            return from_numbers(forecast.means, data_type)
        power = 2 if function == "PredictVariance" else 1
        return from_numbers(forecast.deviations**power, DataType.DOUBLE)


def bind_new_rows(columns: ColumnMap, model: Forecaster, source: Rows, span: Span) -> NewRows:
    """Check that a join maps a time, a value or input, and the keys it needs; plan its source."""
    roles = find_series_columns(columns.model.columns)
    if roles.path(roles.time) not in columns.pairs:
        hint = "give each a time, or just number them"
        if roles.table and roles.time is roles.table.key:
            hint += f", in a nested table {bracket(roles.table.name)}, such as SHAPE makes"
        raise BindError(
            f"nothing is mapped to {bracket(roles.time.name)}, so the new points have no order",
            span=span,
            hint=hint,
        )
    mapped = {
        used.name for used in (*roles.values, *roles.inputs) if roles.path(used) in columns.pairs
    }
    if not mapped:
        names = ", ".join(bracket(used.name) for used in (*roles.values, *roles.inputs))
        what = "a series or a known input" if roles.inputs else "a series"
        raise BindError(
            f"no column of the source is mapped to {what} of {columns.model}",
            span=span,
            hint=f"map at least one of {names}, with AS and NATURAL, or with ON",
        )
    # Known inputs can be shared by many series, but a value belongs to one.
    has_values = any(column.name in mapped for column in model.panel.names.columns)
    for key, trained in zip(roles.keys, model.panel.names.keys, strict=True):
        if has_values and roles.path(key) not in columns.pairs and len(set(trained.values)) > 1:
            raise BindError(
                f"nothing is mapped to {bracket(key.name)}, so the new points have no series",
                span=span,
                hint="add a column that names it",
            )
    _accept_any_times(columns, roles)
    roles = find_series_columns(columns.model.columns)
    return NewRows(roles, source.expecting(columns.expected()), columns.mapped_columns())


def _accept_any_times(columns: ColumnMap, roles: SeriesColumns) -> None:
    """Let numbers stand for the model's dates, and dates for its numbers.

    Times need only put the new points in order. This retypes the time column of `columns.model`.
    """
    given = columns.heading(columns.pairs[roles.path(roles.time)]).type
    declared = roles.time.column
    if given not in _TIME_TYPES or DataType.DATE not in (given, declared.data_type):
        return
    assert isinstance(given, DataType)
    time = replace(roles.time, column=replace(declared, data_type=given))

    def retyped(used: ModelColumn | ModelTable) -> ModelColumn | ModelTable:
        if isinstance(used, ModelTable):
            inner = tuple(time if column is roles.time else column for column in used.columns)
            return replace(used, columns=inner)
        return time if used is roles.time else used

    columns.model = replace(columns.model, columns=tuple(map(retyped, columns.model.columns)))
