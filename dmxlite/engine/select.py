"""Binds anything that gives rows: a SELECT, a CALL or a source.

This is where a query starts. It looks at what the rows come from, and hands over to the module that
binds that.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dmxlite.engine.binder.context import Context, source_names, trained
from dmxlite.engine.binder.expressions import bind_clauses, constant_value
from dmxlite.engine.binder.functions import calls_volatile
from dmxlite.engine.binder.options import bind_source_options
from dmxlite.engine.binder.parameters import is_scalar
from dmxlite.engine.binder.scopes import Scope, position_of, table_scope
from dmxlite.engine.evaluator.queries import FrameSource, Query, RowFrames
from dmxlite.engine.evaluator.rows import PlacedRows
from dmxlite.engine.evaluator.values import TableType
from dmxlite.engine.procedures import bind_procedure
from dmxlite.engine.query.cases import structure_cases
from dmxlite.engine.query.content import dimension_content, model_content
from dmxlite.engine.query.distinct import model_states
from dmxlite.engine.query.drillthrough import model_cases
from dmxlite.engine.query.joins import bind_join, bind_without_inputs, wanted_columns
from dmxlite.engine.query.samples import sample_cases
from dmxlite.engine.query.singletons import bind_singleton, written_values
from dmxlite.engine.rowsets import bind_rowset
from dmxlite.engine.rowsets.pmml import model_pmml
from dmxlite.errors import BindError, Error, did_you_mean, placed_at
from dmxlite.sources.data_source import DataSource
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.locations import open_location
from dmxlite.sources.rows import QueryParameters, Rows
from dmxlite.sources.shape import Child, shape
from dmxlite.sources.values.notation import Notation
from dmxlite.sources.values.text_rows import TextRows
from dmxlite.syntax import nodes
from dmxlite.syntax.query_printer import format_name
from dmxlite.syntax.walking import find_all


@dataclass(frozen=True)
class ReusablePlan:
    """The plan of a query that reads only the catalog and values that the statement writes out.

    It can run again with other values of the same types for its `arguments`.
    """

    query: Query
    statement: nodes.Select
    arguments: tuple[nodes.Literal | nodes.Parameter, ...]

    @property
    def is_volatile(self) -> bool:
        """Whether it depends on the time or on chance, and so must not be kept."""
        return calls_volatile(self.statement)

    @property
    def fixed_parameters(self) -> set[str]:
        """The names, in lower case, of the parameters whose values are built into the plan."""
        free = set(map(id, self.arguments))
        parameters = find_all(self.statement, nodes.Parameter)
        return {parameter.name.lower() for parameter in parameters if id(parameter) not in free}


def bind_query(node: nodes.Source, context: Context) -> Rows | ReusablePlan:
    """Bind a whole statement that gives rows. That of a singleton query has a reusable plan."""
    if not isinstance(node, nodes.Select):
        return bind_rows(node, context)
    table = node.table
    try:
        if isinstance(table, nodes.PredictionJoin) and isinstance(table.source, nodes.Singleton):
            arguments = tuple(written_values(table.source))
            return ReusablePlan(_select(node, context, arguments), node, arguments)
        query = _select(node, context)
        return ReusablePlan(query, node, ()) if _predicts_without_inputs(node) else query
    except Error as error:
        error.at(node.span)
        raise


def bind_rows(node: nodes.Source, context: Context) -> Rows:
    """Bind the source of another statement or query. No row is read until the plan runs."""
    try:
        match node:
            case nodes.Select():
                return TextRows(_select(node, context), Notation())
            case nodes.Singleton():
                return bind_singleton(node, context)
            case nodes.Call():
                return bind_procedure(node, context, constant_value, bind_rows)
            case nodes.Shape():
                return _shape(node, context)
            case nodes.Parameter():
                return _rowset(node, context)
            case nodes.OpenQuery():
                return _queried(context.data_source(node.data_source), node, context)
            case nodes.OpenRowset():
                # The location says what it is, so the provider is not needed.
                source = open_location(context.text_value(node.connection), context.folder)
                return _queried(source, node, context)
    except Error as error:
        error.at(node.sql.span if isinstance(node, nodes.OpenQuery) else node.span)
        raise


def _queried(
    source: DataSource, node: nodes.OpenQuery | nodes.OpenRowset, context: Context
) -> Rows:
    if node.options:
        source = source.with_options(
            bind_source_options(node.options, context).over(source.options)
        )
    rows = source.reporting_to(context.monitor).query(
        context.text_value(node.sql), _parameters(node, context)
    )
    return PlacedRows(source.read_result(rows), node.span)


def _parameters(node: nodes.OpenQuery | nodes.OpenRowset, context: Context) -> QueryParameters:
    def value(name: str) -> object:
        return context.value(nodes.Parameter(name, span=node.sql.span))

    return QueryParameters(context.parameters, value)


def _rowset(
    node: nodes.Parameter, context: Context, is_wanted: Callable[[str], bool] | None = None
) -> Rows:
    if is_scalar(value := context.parameter(node)):
        raise BindError(
            f"rows are needed here, but @{node.name} is a single value",
            span=node.span,
            hint="pass a DataFrame from Python",
        )
    return value if isinstance(value, Rows) else TextRows(frame_rows(value, is_wanted), Notation())


def _shape(node: nodes.Shape, context: Context) -> Rows:
    parent = bind_rows(node.parent, context)
    children = []
    for child in node.children:
        rows = bind_rows(child.source, context)
        parent_column = position_of(child.parent_column, parent.schema.names, "the parent query")
        child_column = position_of(child.child_column, rows.schema.names, "the appended query")
        children.append(Child(rows, parent_column, child_column, child.name.text))
    return shape(parent, children)


def _select(
    select: nodes.Select,
    context: Context,
    arguments: Sequence[nodes.Literal | nodes.Parameter] | None = None,
) -> Query:
    """Bind a SELECT that has a FROM. `arguments` are those of a `ReusablePlan`."""
    table = select.table
    if isinstance(table, nodes.PredictionJoin):
        model = context.model_to_read(table.model)
        trained(model, table.model.span)
        if arguments is not None and isinstance(table.source, nodes.Singleton):
            source: Rows = bind_singleton(table.source, context, arguments)
        elif isinstance(table.source, nodes.Parameter):
            with placed_at(table.source.span):
                source = _rowset(table.source, context, wanted_columns(select, model, context))
        else:
            source = bind_rows(table.source, context)
        return bind_join(select, table, model, source, context)
    if isinstance(table, nodes.DerivedTable):
        scope, frames = _derived(table, context)
    elif hint := _table_hint(table, context):
        name = table.parts[0]
        raise BindError(f"there is no model {name}", span=name.span, hint=hint)
    elif _predicts_without_inputs(select):
        return bind_without_inputs(select, context.model_to_read(table.parts[0]), context)
    elif _is_model_alone(table):
        scope, frames = model_states(context.model_to_read(table.parts[0]), select, context)
    else:
        scope, frames = _browsed(table, context)
    clauses, headings = bind_clauses(select, scope)
    return Query(frames, clauses, TableType(tuple(headings)), select.flattened)


def _predicts_without_inputs(select: nodes.Select) -> bool:
    """`SELECT ... FROM model` predicts one empty case, but with DISTINCT it lists states."""
    table = select.table
    return isinstance(table, nodes.NamedTable) and _is_model_alone(table) and not select.distinct


def _is_model_alone(table: nodes.NamedTable) -> bool:
    return len(table.parts) == 1 and table.kind != "STRUCTURE"


def _derived(table: nodes.DerivedTable, context: Context) -> tuple[Scope, FrameSource]:
    inner = table.table
    source = _as_source(inner, table.options) if isinstance(inner, nodes.Function) else inner
    rows = bind_rows(source, context)
    columns = TableType.of_arrow(rows.schema)
    return table_scope(columns, "the inner query", context, [table.alias]), RowFrames(rows, columns)


def _as_source(call: nodes.Function, options: tuple[nodes.SourceOption, ...]) -> nodes.Source:
    """Read a call after FROM as OPENQUERY or OPENROWSET.

    The grammar cannot tell those from a table function there.
    """
    texts = [
        argument
        for argument in call.arguments
        if isinstance(argument, nodes.Literal | nodes.Parameter)
    ]
    match call.name.key, call.arguments:
        case "openquery", [nodes.Reference(parts=(name,)), _] if texts:
            return nodes.OpenQuery(name, texts[0], options, span=call.span)
        case "openrowset", [_, _, _] if len(texts) == len(call.arguments):
            return nodes.OpenRowset(texts[0], texts[1], texts[2], options, span=call.span)
        case "openquery" | "openrowset", _:
            hint = "write OPENQUERY(source, 'sql') or OPENROWSET('provider', 'location', 'sql')"
            raise BindError(f"{call.name.text} has the wrong arguments", span=call.span, hint=hint)
    raise BindError(
        "a function's table belongs to one case, so it can be read only by a sub-select",
        span=call.span,
        hint=f"write SELECT FLATTENED (SELECT * FROM {call.name.text}(...)) FROM model",
    )


def _browsed(table: nodes.NamedTable, context: Context) -> tuple[Scope, FrameSource]:
    """Bind a FROM that has a dot, such as `model.CONTENT`, or that names a structure."""
    name, suffix = table.parts[0], table.parts[-1]
    if name.key == "$system":
        return bind_rowset(table, context)
    is_model = name.key in context.snapshot.models or name.key not in context.snapshot.structures
    is_model = is_model or isinstance(name, nodes.VersionedName)
    if table.kind == "STRUCTURE" or (table.kind is None and not is_model):
        structure = context.structure(name)
        if suffix.key == "cases" and len(table.parts) == 2:
            return structure_cases(structure, table, context)
        raise BindError(
            f"{structure} has only cases to select",
            span=table.span,
            hint=f"write {name}.CASES, or name one of its models",
        )
    model = context.model_to_read(name)
    browse = {
        "cases": model_cases,
        "content": model_content,
        "dimension_content": dimension_content,
        "pmml": model_pmml,
        "sample_cases": sample_cases,
    }.get(suffix.key)
    if browse and len(table.parts) == 2:
        return browse(model, table, context)
    hint = did_you_mean(suffix.text, ("CONTENT", "CASES", "DIMENSION_CONTENT", "SAMPLE_CASES"))
    raise BindError(f"a model has no {suffix} to select from", span=suffix.span, hint=hint)


def _table_hint(table: nodes.NamedTable, context: Context) -> str | None:
    """Say how to select from a name that is a parameter, a data source or a source's table.

    SQL would take such a name after FROM, but DMX takes only a model or a structure.
    """
    first, last, snapshot = table.parts[0], table.parts[-1], context.snapshot
    if first.key in snapshot.models or first.key in snapshot.structures or first.key == "$system":
        return None
    if first.key in context.parameters:
        return f"a parameter is written @{first.text}"
    for source in map(nodes.Name, source_names(snapshot, context.sources)):
        if source.key == first.key:
            return _open_query(source, last if len(table.parts) > 1 else nodes.Name("name"))
        with suppress(Error):
            if first.key in map(str.lower, context.data_source(source).tables()):
                return _open_query(source, first)
    return None


def _open_query(source: nodes.Name, table: nodes.Name) -> str:
    sql = f"SELECT * FROM {format_name(table)}".replace("'", "''")
    return f"a data source's table is read with OPENQUERY({format_name(source)}, '{sql}')"
