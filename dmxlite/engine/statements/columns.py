"""Checking column definitions, and turning them into a structure's and a model's columns."""

from collections.abc import Sequence
from dataclasses import replace

from dmxlite.cases.schema import (
    BucketMethod,
    Column,
    ContentType,
    DataType,
    ModelColumn,
    ModelTable,
    Table,
    has_key_time,
)
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.scopes import ColumnNames
from dmxlite.errors import BindError, NotSupportedError, Span, bracket, did_you_mean
from dmxlite.limits import MOST_BUCKETS, MOST_COLUMNS
from dmxlite.syntax import nodes

_CONTENT = tuple(each.value for each in ContentType)
_USAGE = ("PREDICT", "PREDICT_ONLY")
_DISTRIBUTION = ("NORMAL", "LOG_NORMAL", "UNIFORM")
_MODEL_FLAGS = ("MODEL_EXISTENCE_ONLY", "REGRESSOR")
_ALL_WORDS = (*_CONTENT, *_USAGE, *_DISTRIBUTION, *_MODEL_FLAGS, "NOT NULL", "RELATED TO")
_ON_A_SCALE = (DataType.LONG, DataType.DOUBLE, DataType.DATE)
_NOT_BOOLEAN = (*_ON_A_SCALE, DataType.TEXT)
_TYPES_OF_CONTENT = {
    ContentType.KEY: _NOT_BOOLEAN,
    ContentType.KEY_SEQUENCE: _NOT_BOOLEAN,
    ContentType.DISCRETIZED: _NOT_BOOLEAN,
    ContentType.KEY_TIME: _ON_A_SCALE,
    ContentType.CONTINUOUS: _ON_A_SCALE,
    ContentType.WEIGHT: (DataType.LONG, DataType.DOUBLE),
    ContentType.WORDS: (DataType.TEXT,),
}


def bind_columns(
    definitions: Sequence[nodes.ColumnDefinition], span: Span, context: Context, for_model: bool
) -> tuple[Column | Table, ...]:
    """Check definitions, and return a structure's columns.

    With `for_model`, PREDICT is allowed too.
    """
    _refuse_too_many(definitions, span)
    columns = tuple(
        _table(each, context, for_model)
        if each.data_type == "TABLE"
        else _column(each, context, for_model)
        for each in definitions
    )
    _check_siblings(definitions, columns)
    _refuse_discrete_regressors(definitions, columns)
    if not any(isinstance(each, Column) and each.content.is_key for each in columns):
        raise BindError(
            "no column is the KEY",
            span=span,
            hint="mark the column that identifies a case, as in CustomerId LONG KEY",
        )
    return columns


def uses_of(definitions: Sequence[nodes.ColumnDefinition]) -> tuple[nodes.ColumnUse, ...]:
    """Return CREATE MINING MODEL's columns as ADD MINING MODEL would list them."""
    return tuple(
        nodes.ColumnUse(
            each.name,
            modifiers=tuple(word for word in each.modifiers if word.word in _USAGE),
            nested=uses_of(each.nested),
            span=each.span,
        )
        for each in definitions
    )


def bind_uses(
    uses: Sequence[nodes.ColumnUse], columns: Sequence[Column | Table], owner: str, span: Span
) -> tuple[ModelColumn | ModelTable, ...]:
    """Return the columns that a model takes from its structure's.

    With no `uses`, all are inputs.
    """
    uses = uses or [nodes.ColumnUse(nodes.Name(each.name), span=span) for each in columns]
    _refuse_repeats([use.alias or use.name for use in uses])
    _refuse_too_many(uses, span)
    names = ColumnNames((each.name for each in columns), owner)
    used = [columns[names.position(use.name)] for use in uses]
    for key in columns:
        if isinstance(key, Column) and key.content.is_key and key not in used:
            raise BindError(
                f"the model must list {bracket(key.name)}, the key of {owner}", span=span
            )
    weights = [
        use
        for use, declared in zip(uses, used, strict=True)
        if isinstance(declared, Column) and declared.is_weight
    ]
    if len(weights) > 1:
        raise BindError(
            f"a model takes one WEIGHT column, but has {weights[0].name} and {weights[1].name}",
            span=weights[1].span,
            hint="list only one of them, or multiply them in the source query",
        )
    return tuple(
        _model_table(use, declared) if isinstance(declared, Table) else _model_column(use, declared)
        for use, declared in zip(uses, used, strict=True)
    )


def _column(definition: nodes.ColumnDefinition, context: Context, for_model: bool) -> Column:
    words = _words(definition, _ALL_WORDS, for_model)
    data_type = DataType(definition.data_type)
    content = _one_of(definition, _CONTENT)
    if content is None:
        raise BindError(
            f"column {definition.name} has no content type",
            span=definition.span,
            hint="add KEY, DISCRETE, CONTINUOUS or DISCRETIZED after its type",
        )
    if content.word == "WEIGHT":
        _refuse_on_weight(definition)
    if data_type not in _TYPES_OF_CONTENT.get(ContentType(content.word), tuple(DataType)):
        raise BindError(
            f"a {data_type.value} column cannot be {content.word}",
            span=content.span,
            hint="declare it DISCRETE, or give it another type",
        )
    distribution, related = _one_of(definition, _DISTRIBUTION), _one_of(definition, ("RELATED TO",))
    column = Column(
        definition.name.text,
        data_type,
        ContentType(content.word),
        not_null="NOT NULL" in words,
        distribution=distribution.word if distribution else None,
        related_to=related.column.text if related and related.column else None,
    )
    return _with_flags(_with_buckets(column, content, context), definition)


def _refuse_on_weight(node: nodes.ColumnDefinition | nodes.ColumnUse) -> None:
    """Refuse the modifiers that would make an attribute of a WEIGHT column."""
    for modifier in node.modifiers:
        if modifier.word in (*_USAGE, *_MODEL_FLAGS, "RELATED TO", "KEY"):
            raise BindError(
                f"{node.name} weighs the cases, so it cannot be {modifier.word}",
                span=modifier.span,
                hint="to model its values too, select it twice and declare the copy CONTINUOUS",
            )


def _with_buckets(column: Column, content: nodes.Modifier, context: Context) -> Column:
    if method := content.method:
        if method.text.upper() not in BucketMethod.__members__:
            hint = did_you_mean(method.text, BucketMethod.__members__)
            raise BindError(f"there is no bucket method {method}", span=method.span, hint=hint)
        column = replace(column, bucket_method=BucketMethod[method.text.upper()])
        if column.bucket_method is BucketMethod.CLUSTERS and column.data_type is DataType.TEXT:
            raise BindError("CLUSTERS cannot cut text", span=method.span, hint="use EQUAL_AREAS")
    if content.buckets:
        count = context.whole_value(content.buckets, "the number of buckets", 0, MOST_BUCKETS)
        column = replace(column, bucket_count=count or column.bucket_count)
    return column


def _with_flags(column: Column, node: nodes.ColumnDefinition | nodes.ColumnUse) -> Column:
    regressor = _one_of(node, ("REGRESSOR",))
    if regressor and column.content not in (ContentType.CONTINUOUS, ContentType.DISCRETE):
        raise _no_regressor(regressor)
    if regressor:
        column = replace(column, is_regressor=True)
    if _one_of(node, ("MODEL_EXISTENCE_ONLY",)):
        column = replace(column, existence_only=True)
    return column


def _refuse_discrete_regressors(
    written: Sequence[nodes.ColumnDefinition | nodes.ColumnUse], columns: Sequence[Column | Table]
) -> None:
    """Refuse REGRESSOR on a DISCRETE column, unless there is a KEY TIME and it is a known input."""
    if has_key_time(columns):
        return
    by_name = {column.name.lower(): column for column in columns}
    for node in written:
        column = by_name[node.name.key]
        if isinstance(column, Table):
            _refuse_discrete_regressors(node.nested, column.columns)
        elif column.content is ContentType.DISCRETE and (flag := _one_of(node, ("REGRESSOR",))):
            raise _no_regressor(flag)


def _no_regressor(flag: nodes.Modifier) -> BindError:
    return BindError("only a CONTINUOUS column can be a REGRESSOR", span=flag.span)


def _table(definition: nodes.ColumnDefinition, context: Context, for_model: bool) -> Table:
    _words(definition, _USAGE, for_model)
    for inner in definition.nested:
        if inner.data_type == "TABLE":
            raise BindError("a nested table cannot hold another", span=inner.name.span)
        if weight := _one_of(inner, ("WEIGHT",)):
            hint = "a WEIGHT column weighs whole cases, so declare it outside the table"
            raise BindError("nested rows cannot have a WEIGHT", span=weight.span, hint=hint)
        if words := _one_of(inner, ("WORDS",)):
            hint = "join each case's texts into one column of the case"
            raise BindError("a nested column cannot be WORDS", span=words.span, hint=hint)
    columns = tuple(_column(inner, context, for_model) for inner in definition.nested)
    _check_siblings(definition.nested, columns)
    if sum(each.content.is_key for each in columns) != 1:
        raise BindError(
            f"nested table {definition.name} needs exactly one KEY column",
            span=definition.name.span,
            hint="its key names the item; the column that points to the case is left out",
        )
    return Table(definition.name.text, columns)


def _model_column(use: nodes.ColumnUse, declared: Column) -> ModelColumn:
    if use.nested or use.filter:
        raise BindError(f"{use.name} is not a nested table", span=use.span)
    _words(use, (*_USAGE, *_MODEL_FLAGS, "NOT NULL", declared.content.value, "KEY"), for_model=True)
    if declared.is_weight:
        _refuse_on_weight(use)
        return ModelColumn((use.alias or use.name).text, declared, is_input=False)
    return ModelColumn((use.alias or use.name).text, _with_flags(declared, use), *_usage(use))


def _model_table(use: nodes.ColumnUse, declared: Table) -> ModelTable:
    _words(use, _USAGE, for_model=True)
    is_input, is_target = _usage(use)
    columns = []
    for inner in bind_uses(use.nested, declared.columns, f"table {use.name}", use.span):
        assert isinstance(inner, ModelColumn)
        if inner.column.content.is_key and inner.is_target:
            # A usage on the nested key is about the row, like one on the table.
            is_input, is_target = is_input and inner.is_input, True
        columns.append(inner)
    # A sequence can be predicted only from itself.
    is_input = is_input or declared.key.content is ContentType.KEY_SEQUENCE
    columns = [
        replace(each, is_input=each.is_input and (is_input or each.is_target)) for each in columns
    ]
    if sum(each.column.content.is_key for each in columns) > 1:
        raise BindError(f"the key of {use.name} is listed twice", span=use.span)
    return ModelTable((use.alias or use.name).text, declared, tuple(columns), is_input, is_target)


def _usage(use: nodes.ColumnUse) -> tuple[bool, bool]:
    """Say whether a column is an input, and whether it is a target."""
    usage = _one_of(use, _USAGE)
    return (usage.word == "PREDICT", True) if usage else (True, False)


def _words(
    node: nodes.ColumnDefinition | nodes.ColumnUse, allowed: Sequence[str], for_model: bool
) -> set[str]:
    """Return a column's modifiers, and refuse any that is not allowed here."""
    for modifier in node.modifiers:
        word, span = modifier.word, modifier.span
        if word not in _ALL_WORDS:
            raise NotSupportedError(f"{word} columns served only third-party algorithms", span=span)
        if word in _USAGE and not for_model:
            hint = "put it on the column in ALTER MINING STRUCTURE ... ADD MINING MODEL"
            raise BindError(f"{word} belongs to a model, not to a structure", span=span, hint=hint)
        if word not in allowed:
            hint = "types and content types are set by the structure's scalar columns"
            raise BindError(f"{word} cannot stand on {node.name} here", span=span, hint=hint)
    return {modifier.word for modifier in node.modifiers}


def _one_of(
    node: nodes.ColumnDefinition | nodes.ColumnUse, words: Sequence[str]
) -> nodes.Modifier | None:
    """Return the column's modifier that is among `words`, if any. Two are refused."""
    found = [modifier for modifier in node.modifiers if modifier.word in words]
    if len(found) > 1:
        message = f"{node.name} is already {found[0].word}, so it cannot be {found[1].word}"
        raise BindError(message, span=found[1].span)
    return found[0] if found else None


def _check_siblings(
    definitions: Sequence[nodes.ColumnDefinition], columns: Sequence[Column | Table]
) -> None:
    _refuse_repeats([each.name for each in definitions])
    names = ColumnNames((each.name for each in columns), "this list")
    for definition in definitions:
        if (related := _one_of(definition, ("RELATED TO",))) and related.column:
            other = columns[names.position(related.column)]
            if isinstance(other, Table) or other.is_numeric or other.name == definition.name.text:
                message = "a column can be RELATED TO only a key or another discrete column"
                raise BindError(message, span=related.span)


def _refuse_too_many(
    columns: Sequence[nodes.ColumnDefinition | nodes.ColumnUse], span: Span
) -> None:
    if (count := sum(1 + len(each.nested) for each in columns)) > MOST_COLUMNS:
        raise BindError(
            f"there are {count:,} columns here, and the limit is {MOST_COLUMNS:,}",
            span=span,
            hint="a nested table can hold any number of attributes, as a row for each",
        )


def _refuse_repeats(names: Sequence[nodes.Name]) -> None:
    seen: set[str] = set()
    for name in names:
        if name.key in seen:
            hint = "a model can use one column twice under another name, with AS"
            raise BindError(f"there is already a column {name}", span=name.span, hint=hint)
        seen.add(name.key)
