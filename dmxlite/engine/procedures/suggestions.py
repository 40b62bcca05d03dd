"""The procedures that take a bare table to a model."""

from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.options import bind_source_options
from dmxlite.engine.binder.scopes import position_of
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments, text
from dmxlite.engine.procedures.drafts import Draft, masking_select, with_missing
from dmxlite.engine.procedures.forecast_drafts import ForecastDraft
from dmxlite.engine.procedures.models_under_test import TARGET
from dmxlite.engine.procedures.registry import procedure
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.files.decoding import uncompressed
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.validation.profiling.columns import profile_of
from dmxlite.validation.profiling.placeholders import find_placeholders, without_words
from dmxlite.validation.profiling.reading import NUMBER_COLUMN, NumberedRows, typed
from dmxlite.validation.profiling.series import profile_series

_SCHEMA = pa.schema({"Statement": pa.string()})
_FEWEST_TO_SCORE = 10


def _take_source(arguments: Arguments) -> tuple[nodes.Source, Rows]:
    """Take a source, or the name of a file, which stands for all of that file's rows."""
    if source := arguments.take_source():
        return source
    if not Path(file := arguments.next_text).suffix:
        arguments.take("the source")
        raise arguments.error(
            "a source is needed here, such as 'people.csv' or OPENQUERY(Shop, 'SELECT * FROM t')"
        )
    span = arguments.take("the source").span
    table = bracket(uncompressed(Path(file)).stem)
    provider, location, sql = (
        nodes.Literal(word, span=span) for word in ("File", file, f"SELECT * FROM {table}")
    )
    node = nodes.OpenRowset(provider, location, sql, span=span)
    return node, arguments.rows_of(node)


_SOURCE = Argument("source", _take_source)
_SOURCE_OR_FILE = Argument("source | 'file'", _take_source)
_TIME = text("'time'", called="the time column").optional(None)


@procedure(
    "SystemSuggestStructure",
    [_SOURCE_OR_FILE, TARGET, _TIME],
    "The statements that create, train and score a model of a table. "
    "Given its time column, the model is a forecast.",
    example="SystemSuggestStructure(\n"
    "  OPENQUERY(DemoData, 'SELECT * FROM vTargetMail'), 'BikeBuyer')",
)
def _suggest_structure(arguments: Arguments) -> Rows:
    node, rows = arguments.read(_SOURCE_OR_FILE)
    name = nodes.Name(arguments.read(TARGET), span=arguments.span)
    target = position_of(name, rows.schema.names, "the source")
    if pa.types.is_list(rows.schema.types[target]):
        raise arguments.error(f"{name} is a nested table, so it cannot be the target")
    time = None
    if (time_name := arguments.read(_TIME)) is not None:
        name = nodes.Name(time_name, span=arguments.span)
        if (time := position_of(name, rows.schema.names, "the source")) == target:
            raise arguments.error(f"{name} cannot be both the target and the time")

    def compute(monitor: Monitor) -> pa.Table:
        monitor.progress("reading rows", 0)
        source, table = _read_table(node, rows, target, arguments, monitor)
        options = _options_of(node, arguments.context)
        snapshot = arguments.context.snapshot
        if time is None:
            profile = profile_of(table, target, options, monitor)
            draft = Draft(source, table.schema, profile, target, len(table))
            state = _rarer_of_two(typed(table[target].combine_chunks(), options))
            notices, statements = draft.notices(), draft.statements(snapshot, state)
        else:
            series = profile_series(table, target, time, options, monitor)
            forecast = ForecastDraft(source, table.schema, series, target)
            notices, statements = forecast.notices(), forecast.statements(snapshot)
        for notice in notices:
            monitor.notice(notice, loss=None)
        return pa.table([statements], schema=_SCHEMA)

    return ComputedRows(_SCHEMA, compute)


@procedure(
    "SystemNumberRows",
    [_SOURCE],
    f"A source's rows and a `{NUMBER_COLUMN}`, as a key for a table that has none.",
    example="SystemNumberRows(\n  OPENQUERY(DemoData, 'SELECT TOP 3 Age FROM vTargetMail'))",
)
def _number_rows(arguments: Arguments) -> Rows:
    return NumberedRows(arguments.read(_SOURCE)[1])


def _read_table(
    node: nodes.Source, rows: Rows, target: int, arguments: Arguments, monitor: Monitor
) -> tuple[nodes.Source, pa.Table]:
    """Read the source, with its placeholders as missing.

    Gives the source as it is to be written, and its rows.
    """
    first_reading = monitor.apart()
    table = pa.Table.from_batches(rows.batches(first_reading), rows.schema)
    names, words = table.column_names, find_placeholders(table, target)
    if words and isinstance(node, nodes.OpenQuery | nodes.OpenRowset):
        masked = with_missing(node, chain(*words.values()), _options_of(node, arguments.context))
        rows = arguments.rows_of(masked)
        return masked, pa.Table.from_batches(rows.batches(monitor), rows.schema)
    monitor.add_notices(first_reading.counts)
    select = masking_select(node, names, words) if words else None
    for position, own in words.items():
        fate = "read as missing" if select else "kept as text, though it may mean missing"
        monitor.notice(
            f"{', '.join(map(repr, own))} in {bracket(names[position])} is {fate}", loss=None
        )
    return select or node, without_words(table, words) if select else table


def _options_of(node: nodes.Source, context: Context) -> SourceOptions:
    """Return the options that a source is read with: its own, over those of its data source."""
    if isinstance(node, nodes.Shape):
        return _options_of(node.parent, context)
    if not isinstance(node, nodes.OpenQuery | nodes.OpenRowset):
        return NO_OPTIONS
    own = bind_source_options(node.options, context)
    if isinstance(node, nodes.OpenRowset):
        return own
    return own.over(context.source_options(node.data_source.key))


def _rarer_of_two(target: pa.Array) -> str | float | None:
    """Return the rarer state of a target that has just two, which is usually the one sought."""
    if pa.types.is_temporal(target.type) or pc.count_distinct(target).as_py() != 2:
        return None
    counts = pc.value_counts(target.drop_null()).to_pylist()
    rarer = max(counts, key=lambda state: (-state["counts"], state["values"]))
    return rarer["values"] if rarer["counts"] >= _FEWEST_TO_SCORE else None
