"""Printing syntax trees as text that parses back to the same tree."""

from collections.abc import Iterable, Sequence

from dmxlite.syntax import nodes as n
from dmxlite.syntax.query_printer import (
    INDENT,
    KINDS,
    alias_clause,
    clause,
    fits,
    format_expression,
    format_name,
    format_rows,
    format_source,
    format_source_option,
    format_version,
    lay_out,
    words,
)

_Column = n.ColumnDefinition | n.ColumnUse | n.InsertColumn


def format_node(node: n.Statement | n.Source | n.Expression) -> str:
    """Return the DMX for a statement (without a final `;`), a source or an expression."""
    if isinstance(node, n.Source):
        return format_rows(node, wrap=True)
    if isinstance(node, n.Expression):
        return format_expression(node)
    return lay_out(_clauses(node), wrap=True)


def _clauses(node: n.Statement) -> Sequence[str]:
    """Return the parts of a statement, which each start a line if they do not fit on one."""
    match node:
        case n.CreateStructure():
            head = _create(node, "MINING STRUCTURE", node.session)
            return [_with_columns(head, node.columns), _holdout(node.holdout)]
        case n.CreateModel():
            head = _with_columns(_create(node, "MINING MODEL", node.session), node.columns)
            options = _options(node.drillthrough, None)
            return [head, _using(node.using), options, _holdout(node.holdout)]
        case n.CreateModelFromPmml():
            return [_create(node, "MINING MODEL", node.session), clause("FROM PMML", node.pmml)]
        case n.CreateDataSource():
            head = _create(node, "DATA SOURCE", session=False)
            return [head, clause("FROM", node.location), _option_list(node.options)]
        case n.AddModel():
            add = words("ADD", "SESSION" * node.session, _object("MODEL", node.name))
            return [
                f"ALTER {_object('STRUCTURE', node.structure)}",
                _with_columns(add, node.columns),
                _using(node.using),
                _options(node.drillthrough, node.filter),
            ]
        case n.SelectInto():
            return [
                f"SELECT INTO {format_name(node.name)}",
                _using(node.using),
                _options(node.drillthrough, node.filter),
                f"FROM {format_name(node.original)}",
            ]
        case n.Insert():
            target = _object(node.kind, node.name, node.suffix)
            head = words(
                "INSERT", "OR REPLACE" * node.or_replace, "INTO", target, "BY NAME" * node.by_name
            )
            source = format_source(node.source, wrap=True) if node.source else ""
            return [_with_columns(head, node.columns), _option_list(node.options), source]
        case n.Delete():
            return [f"DELETE FROM {_object(node.kind, node.name, node.suffix)}"]
        case n.Drop():
            condition = "IF EXISTS" * node.if_exists
            return [words("DROP", KINDS[node.kind], condition, format_name(node.name))]
        case n.Update():
            return [
                f"UPDATE {_object(None, node.model, node.suffix)}",
                clause(f"SET {format_name(node.column)} =", node.value),
                clause("WHERE", node.where),
            ]
        case n.SetThreshold():
            column = f"{format_name(node.column)} =" if node.column else ""
            return [
                f"ALTER {_object('MODEL', node.model)}",
                clause("SET THRESHOLD", node.probability),
                clause(words("FOR", column), node.state),
            ]
        case n.Rename():
            return [f"RENAME {_object(node.kind, node.name)}", f"TO {format_name(node.new_name)}"]
        case n.Export():
            return [
                "EXPORT " + ", ".join(_object(each.kind, each.name) for each in node.objects),
                clause("TO", node.file),
                words(f"FORMAT {node.format}" if node.format else "", clause("", node.dialect)),
                "WITH DEPENDENCIES" * node.dependencies,
                clause("WITH PASSWORD =", node.password),
            ]
        case n.Import():
            return [
                clause("IMPORT FROM", node.file),
                f"AS {_object(node.kind, node.new_name)}" if node.new_name else "",
                clause("WITH PASSWORD =", node.password),
            ]
        case n.Restore():
            model = _object("MODEL", n.Name(node.model.text))
            return [f"ALTER {model}", f"RESTORE {format_version(node.model)}"]
        case n.TransactionStep():
            return ["BEGIN TRANSACTION" if node.word == "BEGIN" else node.word]
        case n.Assert():
            asserted = filter(None, (node.condition, node.message))
            return ["ASSERT " + ", ".join(map(format_expression, asserted))]
        case n.Copy():
            endings = (f"WITH {option}" for option in (node.mode, node.raw and "RAW") if option)
            return [f"COPY {format_source(node.query)}", words(clause("TO", node.target), *endings)]
        case n.Use():
            return [f"USE {format_name(node.database)}"]
        case _:
            raise TypeError(f"{type(node).__name__} is not a statement, source or expression")


def _object(kind: str | None, name: n.Name, suffix: n.Name | None = None) -> str:
    return words(KINDS[kind], format_name(name) + (f".{format_name(suffix)}" if suffix else ""))


def _create(
    node: n.CreateStructure | n.CreateModel | n.CreateModelFromPmml | n.CreateDataSource,
    kind: str,
    session: bool,
) -> str:
    replace = "OR REPLACE" * node.or_replace
    return words("CREATE", replace, "SESSION" * session, kind, format_name(node.name))


def _with_list(head: str, entries: Sequence[str], indent: str = "") -> str:
    """Return `head (a, b)`, or one entry to a line if that is too long."""
    if not entries:
        return head
    one_line = f"{head} ({', '.join(entries)})"
    if fits(indent + one_line):
        return one_line
    lines = ",\n".join(indent + INDENT + entry for entry in entries)
    return f"{head} (\n{lines}\n{indent})"


def _with_columns(head: str, columns: Iterable[_Column], indent: str = "") -> str:
    return _with_list(head, [_column(column, indent + INDENT) for column in columns], indent)


def _column(column: _Column, indent: str) -> str:
    match column:
        case n.ColumnDefinition():
            modifiers = map(_modifier, column.modifiers)
            head = words(format_name(column.name), column.data_type, *modifiers)
            return _with_columns(head, column.nested, indent)
        case n.ColumnUse():
            modifiers = map(_modifier, column.modifiers)
            head = words(format_name(column.name), alias_clause(column.alias), *modifiers)
            return words(_with_columns(head, column.nested, indent), _options(False, column.filter))
        case n.InsertColumn(name=n.Name() as name):
            head = str(name) if name.key == "skip" else format_name(name)
            return _with_columns(head, column.nested, indent)
    return "SKIP"


def _modifier(modifier: n.Modifier) -> str:
    if modifier.method:
        buckets = f", {format_expression(modifier.buckets)}" if modifier.buckets else ""
        return f"{modifier.word}({format_name(modifier.method)}{buckets})"
    if modifier.column:
        link = "" if modifier.word == "RELATED TO" else "OF"
        return words(modifier.word, link, format_name(modifier.column))
    return modifier.word


def _holdout(holdout: n.Holdout | None) -> str:
    if holdout is None:
        return ""
    seed = f"REPEATABLE({format_expression(holdout.seed)})" if holdout.seed else ""
    test = _limits("WITH HOLDOUT", holdout.test)
    split = f"{holdout.split.kind} BY {format_name(holdout.split.column)}" if holdout.split else ""
    return words(test, _limits("VALIDATION", holdout.validation), seed, split)


def _limits(head: str, limits: Sequence[n.Limit]) -> str:
    either = " OR ".join(f"{format_expression(limit.amount)} {limit.unit}" for limit in limits)
    return f"{head} ({either})" if limits else ""


def _using(using: n.Using) -> str:
    settings = [clause(f"{format_name(each.name)} =", each.value) for each in using.settings]
    return _with_list(f"USING {format_name(using.algorithm)}", settings)


def _option_list(options: Sequence[n.SourceOption]) -> str:
    return _with_list("WITH", list(map(format_source_option, options))) if options else ""


def _options(drillthrough: bool, condition: n.Expression | None) -> str:
    options = ["DRILLTHROUGH"] if drillthrough else []
    if condition:
        options.append(f"FILTER({format_expression(condition)})")
    return f"WITH {', '.join(options)}" if options else ""
