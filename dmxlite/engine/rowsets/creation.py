"""Writing the statement that would create a structure or a model as it now stands."""

from dmxlite.cases.schema import Column, ContentType, ModelColumn, ModelTable, Table
from dmxlite.cases.store import HoldoutSizes, Share
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.syntax import nodes as n
from dmxlite.syntax.parser import parse_expression
from dmxlite.syntax.printer import format_node


def creation_statement(found: MiningModel | Structure) -> str:
    """Return a CREATE MINING STRUCTURE or an ADD MINING MODEL, whatever first made the object."""
    return format_node(_add_model(found) if isinstance(found, MiningModel) else _create(found))


def _create(structure: Structure) -> n.CreateStructure:
    columns = tuple(map(_definition, structure.columns))
    holdout = _holdout(structure.holdout)
    return n.CreateStructure(n.Name(structure.name), columns, holdout, structure.is_session)


def _definition(column: Column | Table) -> n.ColumnDefinition:
    name = n.Name(column.name)
    if isinstance(column, Table):
        return n.ColumnDefinition(name, "TABLE", nested=tuple(map(_definition, column.columns)))
    content = n.Modifier(column.content.value)
    if column.content is ContentType.DISCRETIZED:
        method, buckets = n.Name(column.bucket_method.value), n.Literal(column.bucket_count)
        content = n.Modifier(content.word, method=method, buckets=buckets)
    words = _words(column.distribution, column.not_null and "NOT NULL", *_flags(column))
    related = [n.Modifier("RELATED TO", n.Name(column.related_to))] if column.related_to else []
    return n.ColumnDefinition(name, column.data_type.value, (*words, content, *related))


def _holdout(holdout: HoldoutSizes) -> n.Holdout | None:
    if holdout.test == Share():
        return None
    split = n.SplitBy(holdout.kind.value, n.Name(holdout.column)) if holdout.column else None
    limits = _limits(holdout.test), _limits(holdout.validation)
    return n.Holdout(*limits, n.Literal(holdout.seed), split)


def _limits(share: Share) -> tuple[n.Limit, ...]:
    amounts = {"PERCENT": share.percent, "CASES": share.cases}
    return tuple(
        n.Limit(n.Literal(size), unit) for unit, size in amounts.items() if size is not None
    )


def _add_model(model: MiningModel) -> n.AddModel:
    settings = (n.Setting(n.Name(name), n.Literal(value)) for name, value in model.settings.items())
    return n.AddModel(
        n.Name(model.structure),
        n.Name(model.name),
        tuple(_use(each, model.row_filters.get(each.name)) for each in model.columns),
        n.Using(n.Name(model.algorithm.name), tuple(settings)),
        model.drillthrough,
        _condition(model.case_filter),
        model.is_session,
    )


def _use(used: ModelColumn | ModelTable, row_filter: str | None = None) -> n.ColumnUse:
    usage = used.is_target and ("PREDICT" if used.is_input else "PREDICT_ONLY")
    own_name = used.table.name if isinstance(used, ModelTable) else used.column.name
    name, alias = n.Name(own_name), None if used.name == own_name else n.Name(used.name)
    if isinstance(used, ModelColumn):
        return n.ColumnUse(name, alias, _words(*_flags(used.column), usage))
    nested = tuple(map(_use, used.columns))
    return n.ColumnUse(name, alias, _words(usage), nested, _condition(row_filter))


def _flags(column: Column) -> tuple[str | bool, ...]:
    return column.existence_only and "MODEL_EXISTENCE_ONLY", column.is_regressor and "REGRESSOR"


def _words(*words: str | bool | None) -> tuple[n.Modifier, ...]:
    return tuple(n.Modifier(word) for word in words if isinstance(word, str))


def _condition(text: str | None) -> n.Expression | None:
    return parse_expression(text) if text else None
