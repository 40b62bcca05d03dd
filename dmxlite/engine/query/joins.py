"""Binds a prediction query: a model that is joined to a source, or a model alone."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.schema import DataType
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.binder.expressions import bind_clauses
from dmxlite.engine.binder.scopes import loosely, table_scope
from dmxlite.engine.evaluator.queries import Query
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.evaluator.written import WrittenRows
from dmxlite.engine.query.batches import Join
from dmxlite.engine.query.encoding import JoinEncoder
from dmxlite.engine.query.forecasts import ForecastScope, NewRows, SeriesFrames, bind_new_rows
from dmxlite.engine.query.mapping import ColumnMap, Unmapped
from dmxlite.engine.query.prediction_scope import PredictionScope
from dmxlite.engine.query.singletons import check_singleton
from dmxlite.errors import BindError, Span
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.syntax.walking import find_all


def bind_join(
    select: nodes.Select,
    join: nodes.PredictionJoin,
    model: MiningModel,
    source: Rows,
    context: Context,
) -> Query:
    """Bind a SELECT from a PREDICTION JOIN, whose source is already bound."""
    columns = ColumnMap(
        model, TableType.of_arrow(source.schema), blank_columns(join.source, source, context)
    )
    if join.natural and join.on:
        raise BindError("a join takes NATURAL or ON, not both", span=join.on.span)
    if join.on:
        columns.pair_on(join.on, join.alias)
    elif join.natural:
        columns.pair_by_name(join.source.span)
    else:
        raise BindError(
            "the join does not say which source column feeds which model column",
            span=join.span,
            hint="write NATURAL PREDICTION JOIN, or add ON model.column = source.column",
        )
    if isinstance(model.trained, Forecaster):
        return _bind_series_join(select, join, model.trained, columns, source, context)
    columns.require_an_input(join.source.span)
    given, source = source.schema, source.expecting(columns.expected())
    table = columns.source if source.schema.equals(given) else TableType.of_arrow(source.schema)
    scope = _scope(model, table, join.alias, join.model.span, context)
    clauses, headings = bind_clauses(select, scope)

    # What ON or written values leave out is plain to see, so only strictness minds it.
    is_chosen = isinstance(join.source, nodes.Singleton) or not join.natural
    unmapped = columns.unmapped(is_chosen)._replace(spare=_spare_values(join, columns, scope))
    attributes = trained(model, join.model.span).attributes
    width = max(scope.cells_per_case, attributes.dense_count)
    # Whoever writes a value out is told of a mistake in it, whether the model uses it or not.
    is_written = isinstance(join.source, nodes.Singleton)
    unread = frozenset(() if is_written else _unread_columns(model, context))
    encoder = JoinEncoder(attributes, columns.mapped_columns(unread), columns.paired_among(unread))
    plan = Join(
        source, table, encoder, width, unmapped, can_use_cluster=model.algorithm.is_built_in
    )
    return Query(plan, clauses, TableType(tuple(headings)), select.flattened)


def wanted_columns(
    select: nodes.Select, model: MiningModel, context: Context
) -> Callable[[str], bool]:
    """Return a test of whether a join may look at the source's column of some name."""
    if any(find_all(select, nodes.Star)):
        return lambda _: True
    unread = _unread_columns(model, context)
    names = [used.name for used in model.columns if used.name not in unread]
    names += [name.text for name in find_all(select, nodes.Name)]
    wanted = set(map(loosely, names))
    return lambda name: loosely(name) in wanted


def _unread_columns(model: MiningModel, context: Context) -> frozenset[str]:
    """Name the columns that a join does not look at. A strict one checks every value."""
    learnt = model.trained
    if learnt is None or isinstance(learnt, Forecaster) or context.monitor.is_strict:
        return frozenset()
    return learnt.unused_columns


def bind_without_inputs(select: nodes.Select, model: MiningModel, context: Context) -> Query:
    """Bind `SELECT ... FROM model`, which forecasts, or predicts one case with no known inputs."""
    attributes = trained(model, select.table.span).attributes
    scope = _scope(model, TableType(()), None, select.table.span, context)
    if isinstance(model.trained, Forecaster):
        return _forecast(select, ForecastScope(**vars(scope), forecaster=model.trained), None)
    clauses, headings = bind_clauses(select, scope)
    one_case = WrittenRows(TableType((Heading("", DataType.TEXT),)), [[None]])
    plan = Join(one_case, one_case.table, JoinEncoder(attributes, ()), cells_per_case=1)
    return Query(plan, clauses, TableType(tuple(headings)), select.flattened)


def _bind_series_join(
    select: nodes.Select,
    join: nodes.PredictionJoin,
    model: Forecaster,
    columns: ColumnMap,
    source: Rows,
    context: Context,
) -> Query:
    plain = _scope(columns.model, columns.source, join.alias, join.model.span, context)
    scope = ForecastScope(**vars(plain), forecaster=model, joined=columns)
    new_rows = bind_new_rows(columns, model, source, join.source.span)
    unmapped = Unmapped(spare=_spare_values(join, columns, scope))
    return _forecast(select, scope, replace(new_rows, unmapped=unmapped))


def _spare_values(
    join: nodes.PredictionJoin, columns: ColumnMap, scope: PredictionScope
) -> list[str]:
    source = join.source
    return check_singleton(source, columns, scope) if isinstance(source, nodes.Singleton) else []


def _forecast(select: nodes.Select, scope: ForecastScope, new_rows: NewRows | None) -> Query:
    clauses, headings = bind_clauses(select, scope)
    frames = SeriesFrames(scope.forecaster, new_rows)
    return Query(frames, clauses, TableType(tuple(headings)), select.flattened)


def blank_columns(node: nodes.Source, source: Rows, context: Context) -> frozenset[int]:
    """Return the positions of the source's columns that have neither a value nor a type.

    A DataFrame's empty lists and a written NULL are such columns, and count as empty nested tables.
    """

    def is_null(item: nodes.SelectItem) -> bool:
        value = item.expression
        return isinstance(value, nodes.Literal | nodes.Parameter) and context.value(value) is None

    def is_untyped(kind: pa.DataType) -> bool:
        if not kind.num_fields:
            return bool(pa.types.is_null(kind))
        return all(is_untyped(kind.field(position).type) for position in range(kind.num_fields))

    if isinstance(node, nodes.Singleton):
        blanks = [all(map(is_null, items)) for items in zip(*node.rows, strict=True)]
    else:
        blanks = [is_untyped(kind) for kind in source.schema.types]
    return frozenset(position for position, is_blank in enumerate(blanks) if is_blank)


def _scope(
    model: MiningModel, table: TableType, alias: nodes.Name | None, span: Span, context: Context
) -> PredictionScope:
    source = table_scope(table, "the source", context, [alias])
    return PredictionScope(**vars(source), model=model, span=span)
