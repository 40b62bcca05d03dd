"""What each rule of the grammar becomes. Lark calls this as it parses, so no other tree is built.

A rule's maker is called with the values of the rule's children, less keywords and punctuation,
and with its span. The value of a rule in `_FIELDS` is passed by that field's name, so that
optional clauses need no code and most makers are the node classes themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lark import Token

from dmxlite.errors import ParseError, Span, bracket
from dmxlite.limits import MOST_NAME_CHARACTERS, MOST_NESTING
from dmxlite.syntax import nodes as n
from dmxlite.syntax.lexer import span_of
from dmxlite.syntax.script import literal_value, too_deep

Maker = Callable[..., Any]


@dataclass(slots=True)
class Built:
    """A rule's value. The span includes any parentheses around it, which the node's does not."""

    value: Any
    span: Span
    depth: int = 0
    field: str | None = None


class NodeBuilder:
    """Gives Lark the function that builds each rule's value. Lark looks it up as an attribute."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Built]:
        if rule in _WORD_RULES:
            return partial(_spell, _FIELDS.get(rule))
        if rule in _MAKERS:
            return partial(_build, _MAKERS[rule], _FIELDS.get(rule))
        raise AttributeError(rule)


def value_of(result: Built | Token) -> Any:
    """Return the node or other value that a rule or a token stands for."""
    return _LEAVES[result.type](result) if isinstance(result, Token) else result.value


def _build(make: Maker, field: str | None, children: list[Built | Token]) -> Built:
    values = []
    fields = {}
    depth = 0
    for child in children:
        if isinstance(child, Token):
            if leaf := _LEAVES.get(child.type):
                values.append(leaf(child))
            continue
        depth = max(depth, child.depth)
        if child.field is None:
            values.append(child.value)
        elif child.field in fields:
            raise ParseError(f"{child.field.upper()} is given twice", span=child.span)
        else:
            fields[child.field] = child.value
    span = _extent(children)
    value = make(*values, **fields, span=span)
    if make is not _child and isinstance(value, n.Node):
        depth += 1
    if depth > MOST_NESTING:
        raise too_deep().at(span)
    return Built(value, span, depth, field)


def _spell(field: str | None, tokens: list[Any]) -> Built:
    words = " ".join(tokens).upper()
    return Built(_SPELLINGS.get(words, words), _extent(tokens), 0, field)


def _extent(children: list[Built | Token]) -> Span:
    first, last = children[0], children[-1]
    return Span(
        (span_of(first) if isinstance(first, Token) else first.span).start,
        (span_of(last) if isinstance(last, Token) else last.span).end,
    )


# Tokens


def _name(token: Token) -> n.Name:
    text = token[1:-1].replace("]]", "]") if token[0] == "[" else token.value
    if not 1 <= len(text) <= MOST_NAME_CHARACTERS:
        raise ParseError(
            f"this name has {len(text):,} characters",
            span=span_of(token),
            hint=f"a name has 1 to {MOST_NAME_CHARACTERS} characters; is a ] missing or misplaced?",
        )
    return n.Name(text, span=span_of(token))


def _literal(token: Token) -> n.Literal:
    try:
        return n.Literal(literal_value(token.value), span=span_of(token))
    except ParseError as error:
        raise error.at(span_of(token)) from None


def _parameter(token: Token) -> n.Parameter:
    return n.Parameter(token[1:], span=span_of(token))


# Makers for any rule


def _child(value: Any, span: Span) -> Any:
    return value


def _children(*values: Any, span: Span) -> tuple[Any, ...]:
    return values


def _absent(span: Span) -> None:
    return None


def _present(span: Span) -> bool:
    return True


def _gathering(make: Maker, after: int = 0) -> Maker:
    """Wrap a maker so that its children, past the first few, reach it as one tuple."""
    return lambda *values, **fields: make(*values[:after], values[after:], **fields)


def _negatable(make: Maker) -> Maker:
    def make_predicate(*values: Any, negated: bool = False, span: Span) -> Any:
        predicate = make(*values, span=span)
        return n.Not(predicate, span=span) if negated else predicate

    return make_predicate


# Makers for one rule


def _arithmetic(*chain: Any, span: Span) -> n.Arithmetic:
    return n.Arithmetic(chain[::2], chain[1::2], span=span)


def _comparison(left: n.Expression, operator: str, right: n.Expression, span: Span) -> n.Comparison:
    return n.Comparison(operator, left, right, span=span)


def _case(*branches: n.When, subject: Any = None, otherwise: Any = None, span: Span) -> n.Case:
    return n.Case(subject, branches, otherwise, span=span)


def _function(name: n.Name, *arguments: n.Expression, **fields: Any) -> n.Function:
    library, _, function = name.text.partition("!")
    if library and function and "library" not in fields:  # [VBA!Format]
        start, end = name.span
        mark = start + len(bracket(library)) - 1
        fields["library"] = n.Name(library, span=Span(start + 1, mark))
        name = n.Name(function, span=Span(mark + 1, end - 1))
    return n.Function(name, arguments, **fields)


def _row(items: tuple[n.SelectItem, ...], span: Span) -> tuple[n.SelectItem, ...]:
    for item in items:
        if isinstance(item.expression, n.Star):
            raise ParseError("* needs a FROM clause", span=item.span)
    return items


def _column_definition(
    name: n.Name, data_type: str, *modifiers: n.Modifier, **fields: Any
) -> n.ColumnDefinition:
    joined: list[n.Modifier] = []
    for modifier in modifiers:
        if modifier.word in ("TIME", "SEQUENCE") and joined and joined[-1].word == "KEY":
            span = Span(joined[-1].span.start, modifier.span.end)
            joined[-1] = n.Modifier(f"KEY {modifier.word}", span=span)
        else:
            joined.append(modifier)
    return n.ColumnDefinition(name, data_type, tuple(joined), **fields)


def _column_use(
    name: n.Name, *modifiers: n.Modifier, columns: Any = (), **fields: Any
) -> n.ColumnUse:
    return n.ColumnUse(name, modifiers=modifiers, nested=columns, **fields)


def _add_model(
    structure: n.Name, name: n.Name, using: n.Using, columns: Any = (), **fields: Any
) -> n.AddModel:
    return n.AddModel(structure, name, columns, using, **fields)


def _insert_column(name: n.Name, columns: Any = (), *, span: Span) -> n.InsertColumn:
    return n.InsertColumn(name, columns, span=span)


def _by_name(word: n.Name, span: Span) -> bool:
    if word.key != "name":
        raise ParseError(f"expected NAME, but found {word.text}", span=word.span)
    return True


def _exported(*entries: n.MiningObject | n.Name, span: Span) -> tuple[n.MiningObject, ...]:
    """Return the objects of an EXPORT. A bare name has the kind of the object before it."""
    objects: list[n.MiningObject] = []
    for entry in entries:
        if isinstance(entry, n.Name):
            entry = n.MiningObject(objects[-1].kind, entry, span=entry.span)
        objects.append(entry)
    return tuple(objects)


def _versioned(name: n.Name, number: Any, span: Span) -> n.VersionedName:
    return n.VersionedName(name.text, number, span=span)


def _restore(name: n.Name, number: Any, span: Span) -> n.Restore:
    return n.Restore(_versioned(name, number, span=Span(name.span.start, span.end)), span=span)


def _kind_first(make: Maker) -> Maker:
    return lambda *names, kind, **fields: make(kind, *names, **fields)


_LEAVES: dict[str, Callable[[Token], n.Node]] = {
    "NAME": _name,
    "NUMBER": _literal,
    "STRING": _literal,
    "PARAMETER": _parameter,
}

# Rules whose value is their own words, in upper case and in one spelling.
_WORD_RULES = {
    "comparator", "content_type", "data_type", "discretized", "distribution", "flag", "key",
    "kind", "mode", "multiplier", "pmml_format", "related_to", "sign", "source_kind", "sql_format",
    "split_kind", "statistic", "table_type", "usage",
}  # fmt: skip
_SPELLINGS = {
    "!=": "<>",
    "DATA SOURCE": "SOURCE",
    "LOG NORMAL": "LOG_NORMAL",
    "MINING MODEL": "MODEL",
    "MINING STRUCTURE": "STRUCTURE",
    "NOT_NULL": "NOT NULL",
    "PREDICT ONLY": "PREDICT_ONLY",
}

# Rules that set the field of the same name: to True, to their one child, or to all of them.
_FLAGS = (
    "dependencies", "descending", "distinct", "drillthrough", "flattened", "if_exists", "natural",
    "negated", "or_replace", "raw", "session",
)  # fmt: skip
_CLAUSES = (
    "alias", "buckets", "dialect", "filter", "having", "library", "method", "on", "otherwise",
    "password", "seed", "subject", "suffix", "top", "validation", "where", "new_name",
)  # fmt: skip
_LIST_CLAUSES = ("group_by", "order_by", "settings")

_FIELDS = {
    **{rule: rule for rule in (*_FLAGS, *_CLAUSES, *_LIST_CLAUSES, "kind", "mode")},
    "bare_alias": "alias",
    "by_name": "by_name",
    "column_uses": "columns",
    "holdout": "holdout",
    "insert_columns": "columns",
    "insert_source": "source",
    "nested_definitions": "nested",
    "pmml_format": "format",
    "source_kind": "kind",
    "source_options": "options",
    "split": "split",
    "sql_format": "format",
    "threshold_column": "column",
}

_WRAPPERS = (
    "bare_alias", "insert_source", "nested_definitions", "parenthesised", "start", "subquery",
)  # fmt: skip
_LISTS = (
    "choices", "column_uses", "definitions", "dotted_name", "insert_columns", "limits",
    "select_items", "source_options",
)  # fmt: skip

_MAKERS: dict[str, Maker] = {
    **dict.fromkeys(_FLAGS, _present),
    **dict.fromkeys(_CLAUSES + _WRAPPERS, _child),
    **dict.fromkeys(_LIST_CLAUSES + _LISTS, _children),
    # Definitions
    "create_structure": n.CreateStructure,
    "create_model": n.CreateModel,
    "create_model_from_pmml": n.CreateModelFromPmml,
    "create_data_source": n.CreateDataSource,
    "source_option": _gathering(n.SourceOption, after=1),
    "column_definition": _column_definition,
    "modifier": n.Modifier,
    "table_modifier": n.Modifier,
    "use_modifier": n.Modifier,
    "holdout": n.Holdout,
    "split": n.SplitBy,
    "percent": partial(n.Limit, unit="PERCENT"),
    "cases": partial(n.Limit, unit="CASES"),
    "using": n.Using,
    "setting": n.Setting,
    "add_model": _add_model,
    "select_into": n.SelectInto,
    "column_use": _column_use,
    # Training and housekeeping
    "insert": n.Insert,
    "insert_column": _insert_column,
    "by_name": _by_name,
    "skip": partial(n.InsertColumn, None),
    "delete": n.Delete,
    "drop": _kind_first(n.Drop),
    "update": n.Update,
    "set_threshold": n.SetThreshold,
    "threshold_column": lambda name, span: name,
    "rename": _kind_first(n.Rename),
    "use": n.Use,
    "restore": _restore,
    "begin": partial(n.TransactionStep, "BEGIN"),
    "commit": partial(n.TransactionStep, "COMMIT"),
    "rollback": partial(n.TransactionStep, "ROLLBACK"),
    "assert_": n.Assert,
    "export": n.Export,
    "exported": _exported,
    "object_group": _kind_first(n.MiningObject),
    "import_": n.Import,
    "copy": n.Copy,
    # Sources
    "open_query": n.OpenQuery,
    "open_rowset": n.OpenRowset,
    "shape": _gathering(n.Shape, after=1),
    "shape_child": n.ShapeChild,
    "call": _gathering(n.Call, after=1),
    # Queries
    "singleton": _gathering(n.Singleton),
    "row": _row,
    "select": n.Select,
    "select_item": n.SelectItem,
    "star": n.Star,
    "qualified_star": n.Star,
    "named_table": n.NamedTable,
    "derived_table": n.DerivedTable,
    "prediction_join": n.PredictionJoin,
    "versioned": _versioned,
    "previous": _absent,
    "dotted_version": _children,
    "version_reference": _gathering(n.Reference),
    "sort_key": n.SortKey,
    # Expressions
    "expression": _gathering(partial(n.Logical, "OR")),
    "conjunction": _gathering(partial(n.Logical, "AND")),
    "not_": n.Not,
    "comparison": _comparison,
    "is_null": _negatable(n.IsNull),
    "in_": _negatable(n.In),
    "between": _negatable(n.Between),
    "like": _negatable(n.Like),
    "sum": _arithmetic,
    "product": _arithmetic,
    "signed": n.Signed,
    "true": partial(n.Literal, True),
    "false": partial(n.Literal, False),
    "null": partial(n.Literal, None),
    "reference": _gathering(n.Reference),
    "function": _function,
    "case": _case,
    "when": n.When,
    "exists": n.Exists,
}
