"""A forecasting query's frame, which has a row for each series key, and its tables of steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.forecasts import FLOORED, Forecast, require_room
from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.arrays import Indices
from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.fitting import Sample
from dmxlite.cases.layouts import SeriesColumns
from dmxlite.cases.panels import NO_POINTS, NewPoints
from dmxlite.cases.series import encode_new_points
from dmxlite.cases.store import SourceColumn
from dmxlite.cases.stored import count_capped, from_numbers
from dmxlite.execution.frames import Frame, TableColumn
from dmxlite.execution.mapped import read_mapped
from dmxlite.execution.queries import Arguments
from dmxlite.execution.singletons import WrittenRows
from dmxlite.execution.values import Bound, Heading, TableType, column, equal_tables
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

# What a step answers of a column besides its estimate.
STEP_FUNCTIONS = {
    "PredictStdev": DataType.DOUBLE,
    "PredictVariance": DataType.DOUBLE,
    "PredictNodeId": DataType.TEXT,
}
_STOPPED = "given NULL where the forecast is too uncertain; see INSTABILITY_SENSITIVITY"


@dataclass(frozen=True)
class NewRows:
    """A prediction join's source. Its rows continue the series, so all are read at once."""

    layout: SeriesColumns
    source: Rows
    feeds: Sequence[tuple[ModelColumn | ModelTable, SourceColumn]]

    def read(self, model: Forecaster, monitor: Monitor, arguments: Arguments) -> NewPoints:
        batches = list(self._batches(monitor, arguments))
        if not (row_count := sum(len(columns[0]) for columns in batches)):
            monitor.notice("the source has no rows, so no series has new points")
            return NO_POINTS
        stored = {
            used.name: read_mapped(used, feed, (columns[at] for columns in batches), monitor)
            for at, (used, feed) in enumerate(self.feeds)
        }
        points = self.layout.points(Sample(stored, range(row_count)))
        return encode_new_points(model.panel, points, monitor)

    def _batches(self, monitor: Monitor, arguments: Arguments) -> Iterator[list[pa.Array]]:
        if isinstance(self.source, WrittenRows):
            yield [self.source.array(feed.position, arguments) for _, feed in self.feeds]
            return
        for batch in self.source.batches(monitor):
            monitor.check()
            yield [batch.column(feed.position) for _, feed in self.feeds]


class Outlook:
    """What the keys of the frame are functions of. Expressions share the forecasts they can."""

    def __init__(self, model: Forecaster, new: NewPoints, monitor: Monitor) -> None:
        self.model = model
        self._new = new
        self.monitor = monitor
        self._ahead: dict[bool, Forecast] = {}
        self._noticed: dict[str, set[int]] = {}

    def keys(self) -> pa.Array:
        assert self.model.panel.names.keys
        return self.model.panel.names.keys.shown[1:]

    def at(self, series: Indices, steps: Indices, replacing: bool) -> Forecast:
        """For pairs of a series and a step, where 0 is the next slice and -1 the last known."""
        back = max(0, -int(steps.min()))
        parts = [self.model.hindcast(back, self.monitor)] if back else []
        if steps.max() >= 0:
            parts.append(self._forecast(int(steps.max()) + 1, replacing))
        whole = parts[0] if len(parts) == 1 else Forecast(*map(np.hstack, zip(*parts, strict=True)))
        cells = series * whole.means.shape[1] + (steps + back)
        return Forecast(*(each.take(cells) for each in whole))

    def count_series(self, series: Indices, text: str) -> None:
        """Add some series to a notice, unless another part of the query has added them."""
        fresh = set(series.tolist()) - (noticed := self._noticed.setdefault(text, set()))
        noticed |= fresh
        self.monitor.count(len(fresh), "series", text)

    def _forecast(self, step_count: int, replacing: bool) -> Forecast:
        known = self._ahead.get(replacing)
        if known is None or known.means.shape[1] < step_count:
            model, new = self.model, self._new
            require_room(len(model.panel), step_count)
            if replacing:
                model, new = model.replacing(new, self.monitor), NO_POINTS
            known = self._ahead[replacing] = model.forecast(step_count, self.monitor, new)
        return known


def series_frames(
    model: Forecaster, new_rows: NewRows | None, monitor: Monitor, arguments: Arguments
) -> Iterator[Frame]:
    new = new_rows.read(model, monitor, arguments) if new_rows else NO_POINTS
    yield Frame.over(model.panel.names.key_count, Outlook(model, new, monitor))


@dataclass(frozen=True, eq=False)
class StepTable:
    """`$TIME` and an estimate of each column, with `STEP_FUNCTIONS` of each hidden behind them."""

    model: Forecaster
    columns: Sequence[tuple[str, int]]  # Each one's name, and its position in the panel.
    steps: range  # 0 is the next slice.
    replacing: bool = False

    @cached_property
    def type(self) -> TableType:
        panel = self.model.panel
        shown = [Heading(name, panel.names.columns[at].data_type) for name, at in self.columns]
        table = TableType((Heading("$TIME", panel.timeline.data_type), *shown))
        for heading in shown:
            table = table.answering("Predict", heading.name, heading)
        for function, answer in STEP_FUNCTIONS.items():
            for heading in shown:
                table = table.answering(function, heading.name, answer)
        return table

    def rows(self, outlook: Outlook) -> TableColumn:
        panel = self.model.panel
        series = [panel.names.of_column(position) for _, position in self.columns]
        keys = np.repeat(np.arange(panel.names.key_count), len(self.steps))
        # Columns that share a row count their steps from whichever ends last.
        ends = np.max([panel.ends[each] for each in series], axis=0)
        slices = (ends[:, None] + np.arange(self.steps.start, self.steps.stop)).ravel()

        def load(position: int) -> pa.Array:
            if position == 0:
                return panel.timeline.times(keys, slices)
            kind, at = divmod(position - 1, len(series))
            each = series[at][keys]
            forecast = outlook.at(each, slices - panel.ends[each], self.replacing)
            if kind == 0 and forecast.is_floored.any():
                outlook.count_series(each[forecast.is_floored], FLOORED)
            if kind == 0 and (is_null := np.isnan(forecast.means)).any():
                outlook.count_series(each[is_null & (slices >= panel.ends[each])], _STOPPED)
            return self._answer(forecast, (None, *STEP_FUNCTIONS)[kind], at, outlook.monitor)

        return equal_tables(len(self.steps), panel.names.key_count, load)

    def only_row(self, position: int) -> Bound:
        """One column of a table that has a single step, as a plain value."""
        heading = (self.type.columns + self.type.hidden)[position]
        return column(heading.type, lambda outlook: self.rows(outlook).rows.read(position))

    def _answer(
        self, forecast: Forecast, function: str | None, at: int, monitor: Monitor
    ) -> pa.Array:
        if function == "PredictNodeId":
            return self.model.node_ids.take(pa.array(forecast.nodes, mask=forecast.nodes < 0))
        if function is None:
            name, position = self.columns[at]
            data_type = self.model.panel.names.columns[position].data_type
            count_capped(forecast.means, data_type, name, monitor)
            return from_numbers(forecast.means, data_type)
        power = 2 if function == "PredictVariance" else 1
        return from_numbers(forecast.deviations**power, DataType.DOUBLE)
