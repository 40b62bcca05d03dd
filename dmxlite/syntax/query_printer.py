"""Printing names, expressions, queries and sources. Only the outermost query is wrapped."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto

from dmxlite.syntax import nodes as n
from dmxlite.syntax.script import RESERVED, WORD, keyword_spelling

WIDTH = 100
INDENT = "  "
KINDS = {
    None: "",
    "MODEL": "MINING MODEL",
    "STRUCTURE": "MINING STRUCTURE",
    "SOURCE": "DATA SOURCE",
}

# The others are ambiguous in a few places, as in CASE When - 1 ... or GO on a line of its own.
_ALWAYS_BRACKETED = RESERVED | {"CALL", "GO", "OPENQUERY", "OPENROWSET", "WHEN"}
_WORD = re.compile(WORD)


class _Level(IntEnum):
    """How tightly an expression binds."""

    OR = auto()
    AND = auto()
    NOT = auto()
    PREDICATE = auto()
    SUM = auto()
    PRODUCT = auto()
    OPERAND = auto()


def words(*parts: str) -> str:
    """Join the parts that are not empty with spaces."""
    return " ".join(filter(None, parts))


def fits(text: str) -> bool:
    """Whether the text is one line, and not too long."""
    return len(text) <= WIDTH and "\n" not in text


def lay_out(parts: Sequence[str], wrap: bool) -> str:
    """Put the parts on one line, or on a line each if `wrap` allows it and they need it."""
    one_line = words(*parts)
    return "\n".join(filter(None, parts)) if wrap and not fits(one_line) else one_line


def clause(keywords: str, expression: n.Expression | None) -> str:
    """Return the keywords and then the expression, or nothing if there is no expression."""
    return words(keywords, format_expression(expression)) if expression else ""


def alias_clause(alias: n.Name | None) -> str:
    """Return `AS alias`, or nothing if there is no alias."""
    return f"AS {format_name(alias)}" if alias else ""


def format_name(name: n.Name) -> str:
    """Return a name, in brackets if it needs them."""
    plain = _WORD.fullmatch(name.text) and keyword_spelling(name.text) not in _ALWAYS_BRACKETED
    text = name.text if plain else str(name)
    return f"{text} {format_version(name)}" if isinstance(name, n.VersionedName) else text


def format_version(name: n.VersionedName) -> str:
    """Return `VERSION 3`, or `VERSION PREVIOUS`."""
    return clause("VERSION", name.number) or "VERSION PREVIOUS"


def _dotted(parts: Iterable[n.Name]) -> str:
    return ".".join(map(format_name, parts))


# Expressions


def format_expression(node: n.Expression, at_least: int = _Level.OR) -> str:
    """Return an expression, in parentheses if it binds less tightly than `at_least`."""
    text, level = _operation(node)
    return text if level >= at_least else f"({text})"


def _list(expressions: Iterable[n.Expression]) -> str:
    return ", ".join(map(format_expression, expressions))


def _operation(node: n.Expression) -> tuple[str, _Level]:
    match node:
        case n.Logical(operator, operands):
            level = _Level[operator]
            texts = [format_expression(operand, level + 1) for operand in operands]
            return f" {operator} ".join(texts), level
        case n.Not(n.IsNull() | n.In() | n.Between() | n.Like() as predicate):
            return _predicate(predicate, "NOT"), _Level.PREDICATE
        case n.Not(operand):
            return f"NOT {format_expression(operand, _Level.NOT)}", _Level.NOT
        case n.IsNull() | n.In() | n.Between() | n.Like():
            return _predicate(node, ""), _Level.PREDICATE
        case n.Comparison(operator, left, right):
            return f"{_sum(left)} {operator} {_sum(right)}", _Level.PREDICATE
        case n.Arithmetic(operands, operators):
            level = _Level.SUM if operators[0] in "+-" else _Level.PRODUCT
            first, *others = [format_expression(operand, level + 1) for operand in operands]
            return " ".join([first, *map(words, operators, others)]), level
    return _operand(node), _Level.OPERAND


def _sum(node: n.Expression) -> str:
    return format_expression(node, _Level.SUM)


def _predicate(node: n.IsNull | n.In | n.Between | n.Like, negation: str) -> str:
    match node:
        case n.IsNull():
            return words(_sum(node.operand), "IS", negation, "NULL")
        case n.In():
            test = f"IN ({_list(node.choices)})"
        case n.Between():
            test = f"BETWEEN {_sum(node.low)} AND {_sum(node.high)}"
        case n.Like():
            test = f"LIKE {_sum(node.pattern)}"
    return words(_sum(node.operand), negation, test)


def _operand(node: n.Expression) -> str:
    match node:
        case n.Literal(str(text)):
            return "'" + text.replace("'", "''") + "'"
        case n.Literal(None):
            return "NULL"
        case n.Literal(value):
            return str(value).upper() if isinstance(value, bool) else repr(value)
        case n.Parameter(name):
            return f"@{name}"
        case n.Reference(parts):
            return _dotted(parts)
        case n.Star(qualifier):
            return f"{format_name(qualifier)}.*" if qualifier else "*"
        case n.Signed(sign, operand):
            text = format_expression(operand, _Level.OPERAND)
            # Touching, a sign would join a number, and two minus signs would start a comment.
            return f"{sign} {text}" if text[0] in "+-0123456789" else sign + text
        case n.Function(name, arguments, library, distinct):
            prefix = f"{format_name(library)}!" if library else ""
            return f"{prefix}{format_name(name)}({words('DISTINCT' * distinct, _list(arguments))})"
        case n.Case(subject, branches, otherwise):
            whens = [words(clause("WHEN", b.condition), clause("THEN", b.result)) for b in branches]
            return words("CASE", clause("", subject), *whens, clause("ELSE", otherwise), "END")
        case n.Exists(n.Reference(parts)):
            return f"EXISTS ({_dotted(parts)})"
        case n.Exists(select):
            return f"EXISTS {_operand(select)}"
        case n.Select() | n.Singleton() | n.Call():
            return format_source(node)
    raise TypeError(f"{type(node).__name__} is not an expression")


# Queries and sources


def format_source(node: n.Source, wrap: bool = False) -> str:
    """Return a source as it stands inside a statement, where a query needs parentheses."""
    if isinstance(node, n.Select | n.Singleton | n.Call):
        return f"({format_rows(node)})"
    return format_rows(node, wrap)


def format_rows(node: n.Source, wrap: bool = False) -> str:
    """Return a source or a query as it stands alone."""
    match node:
        case n.Select():
            return lay_out(_select(node, wrap), wrap)
        case n.Singleton(rows):
            first, *others = [_items("SELECT", row, wrap) for row in rows]
            return lay_out([first, *(f"UNION {row}" for row in others)], wrap)
        case n.Call(name, arguments):
            return f"CALL {_dotted(name)}({', '.join(map(_argument, arguments))})"
        case n.OpenQuery(data_source, sql, options):
            return _with_options(f"OPENQUERY({format_name(data_source)}, {_operand(sql)})", options)
        case n.OpenRowset(provider, connection, sql, options):
            return _with_options(f"OPENROWSET({_list((provider, connection, sql))})", options)
        case n.Shape(parent, children):
            *others, last = map(_shape_child, children)
            first, *others = [*(f"{child}," for child in others), last]
            return lay_out([f"SHAPE {{{format_rows(parent)}}}", f"APPEND {first}", *others], wrap)
        case n.Parameter():
            return _operand(node)


def _shape_child(child: n.ShapeChild) -> str:
    relation = f"RELATE {format_name(child.parent_column)} TO {format_name(child.child_column)}"
    return f"({{{format_rows(child.source)}}} {relation}) {alias_clause(child.name)}"


def _argument(node: n.Expression | n.Source) -> str:
    if isinstance(node, n.Shape):
        return f"({format_rows(node)})"
    return format_source(node) if isinstance(node, n.Source) else format_expression(node)


def _select(node: n.Select, wrap: bool) -> list[str]:
    options = ["FLATTENED" * node.flattened, "DISTINCT" * node.distinct, clause("TOP", node.top)]
    keys = [words(format_expression(k.expression), "DESC" * k.descending) for k in node.order_by]
    return [
        _items(words("SELECT", *options), node.items, wrap),
        *_from(node.table, wrap),
        clause("WHERE", node.where),
        f"GROUP BY {_list(node.group_by)}" if node.group_by else "",
        clause("HAVING", node.having),
        f"ORDER BY {', '.join(keys)}" if keys else "",
    ]


def _items(head: str, items: Iterable[n.SelectItem], wrap: bool) -> str:
    texts = [words(format_expression(item.expression), alias_clause(item.alias)) for item in items]
    one_line = f"{head} {', '.join(texts)}"
    if wrap and not fits(one_line):
        return f"{head}\n" + ",\n".join(INDENT + text for text in texts)
    return one_line


def format_source_option(option: n.SourceOption) -> str:
    """Return `name = value`, or `name = (value, ...)` for several values."""
    values = _list(option.values)
    return f"{format_name(option.name)} = {f'({values})' if option.values[1:] else values}"


def _with_options(text: str, options: tuple[n.SourceOption, ...]) -> str:
    return f"{text} WITH ({', '.join(map(format_source_option, options))})" if options else text


def _from(table: n.NamedTable | n.DerivedTable | n.PredictionJoin, wrap: bool) -> list[str]:
    alias = alias_clause(table.alias)
    match table:
        case n.NamedTable():
            return [words("FROM", KINDS[table.kind], _dotted(table.parts), alias)]
        case n.DerivedTable(rows):
            text = _operand(rows) if isinstance(rows, n.Function) else format_source(rows)
            return [words("FROM", _with_options(text, table.options), alias)]
        case n.PredictionJoin():
            source = format_source(table.source, wrap)
            return [
                f"FROM {format_name(table.model)}",
                words("NATURAL" * table.natural, "PREDICTION JOIN", source, alias),
                clause("ON", table.on),
            ]
