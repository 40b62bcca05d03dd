"""A model's filters: checking them as they are written, and finding the cases that pass them.

A filter is a condition on the structure's columns, of a narrower kind than WHERE takes. A mining
model keeps it as text, which is bound again at each use.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TypeAlias

from dmxlite.cases.schema import Column, ContentType, ModelTable, Table, spell
from dmxlite.cases.spilling import kept_rows
from dmxlite.cases.store import CaseStore, NestedRows
from dmxlite.catalog.format.manifest import reading
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.training import UNFILTERED, FilterMasks
from dmxlite.common.arrays import Mask
from dmxlite.engine.binder.context import Context, converted
from dmxlite.engine.binder.expressions import bind_condition, has_rows
from dmxlite.engine.binder.grouping import is_grouped
from dmxlite.engine.binder.parameters import type_of
from dmxlite.engine.binder.scopes import ColumnNames, Scope, position_of, table_scope
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.frames import Frame, Value
from dmxlite.engine.evaluator.tables import Clauses, sub_select
from dmxlite.engine.evaluator.values import Bound, TableType, from_outer
from dmxlite.engine.query.cases import in_same_bucket, model_table, passing, structure_scope
from dmxlite.errors import BindError
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_expression
from dmxlite.syntax.printer import format_node
from dmxlite.syntax.walking import replace_all

_Test: TypeAlias = Callable[[CaseStore], Mask]


def case_filter_text(
    condition: nodes.Expression, model: MiningModel, structure: Structure, context: Context
) -> str:
    """Check a condition on a model's cases, and return the text that the model keeps."""
    condition = _with_values(condition, context)
    _bind_case_test(condition, model, structure, context)
    return format_node(condition)


def row_filter_text(
    condition: nodes.Expression, table: Table, structure: Structure, context: Context
) -> str:
    """Check a condition on a nested table's rows, and return the text that the model keeps."""
    condition = _with_values(condition, context)
    _bind_row_test(condition, table, structure, context)
    return format_node(condition)


def filter_masks(model: MiningModel, structure: Structure, context: Context) -> FilterMasks:
    """Find which of the structure's cases and nested rows pass the model's filters."""
    if (store := structure.store) is None or not model.is_filtered:
        return UNFILTERED
    row_tests = _row_tests(model, structure, context)
    case_test = _case_test(model, structure, context)
    rows = {table: test(store) for table, test in row_tests.items()}
    return FilterMasks(case_test(store) if case_test else None, rows)


def check_filters(model: MiningModel, structure: Structure, context: Context) -> None:
    """Refuse a model, read from a file, whose filters cannot be bound."""
    _row_tests(model, structure, context)
    _case_test(model, structure, context)


def _case_test(model: MiningModel, structure: Structure, context: Context) -> _Test | None:
    if model.case_filter is None:
        return None
    with reading(f"the filter of {model}"):
        return _bind_case_test(parse_expression(model.case_filter), model, structure, context)


def _row_tests(model: MiningModel, structure: Structure, context: Context) -> dict[str, _Test]:
    with reading(f"the filter of {model}"):
        return {
            used.name: _bind_row_test(parse_expression(text), used.table, structure, context)
            for used in model.columns
            if isinstance(used, ModelTable) and (text := model.row_filters.get(used.name))
        }


def _bind_case_test(
    condition: nodes.Expression, model: MiningModel, structure: Structure, context: Context
) -> _Test:
    row_tests = _row_tests(model, structure, context)
    level = _Level(structure_scope(structure, context), structure.columns, model, row_tests)
    return partial(passing, level.bind(condition).evaluate)


def _bind_row_test(
    condition: nodes.Expression, table: Table, structure: Structure, context: Context
) -> _Test:
    cases = _Level(structure_scope(structure, context), structure.columns)
    rows, level = cases.nested(nodes.Name(table.name))
    test = replace(level, cases=cases).bind(condition)

    def evaluate(frame: Frame) -> Value:
        return test.evaluate(rows.tables(frame).within(frame))

    return partial(passing, evaluate)


def _with_values(condition: nodes.Expression, context: Context) -> nodes.Expression:
    """Write the values of @parameters into a filter, which outlives its statement."""

    def literal(parameter: nodes.Parameter) -> nodes.Literal:
        given = context.value(parameter)
        value = converted(given, type_of(given), parameter.span)
        written = spell(value) if isinstance(value, datetime) else value
        return nodes.Literal(written, span=parameter.span)

    rewritten: nodes.Expression = replace_all(condition, nodes.Parameter, literal)
    return rewritten


@dataclass(frozen=True)
class _Level:
    """Binds conditions on the cases, or on the rows of the nested table named `table`."""

    scope: Scope
    columns: Sequence[Column | Table]
    model: MiningModel | None = None  # Only at case level, as is `row_tests`.
    row_tests: Mapping[str, _Test] = field(default_factory=dict)
    table: str | None = None
    cases: "_Level | None" = None  # In a nested table's filter, EXISTS asks about the row's case.

    def bind(self, node: nodes.Expression) -> Bound:
        """Bind a condition, and refuse what a filter may not hold."""
        match node:
            case nodes.Logical(operator, operands):
                return operators.combine(operator, [self.bind(each) for each in operands])
            case nodes.Not(operand):
                return operators.negate(self.bind(operand))
            case nodes.Exists(table) if self.table is None:
                return self._exists(table)
            case nodes.Exists(table) if self.cases:
                return from_outer(self.cases._exists(table), 1)
            case nodes.Exists():
                raise BindError("one EXISTS cannot hold another", span=node.span)
            case nodes.Reference() | nodes.IsNull(nodes.Reference()):
                return bind_condition(node, self.scope)
            case nodes.Comparison(
                operator, nodes.Reference() as name, nodes.Literal() | nodes.Parameter() as value
            ):
                return self._compare(node, operator, name, value)
            case nodes.Comparison(
                operator, nodes.Literal() | nodes.Parameter() as value, nodes.Reference() as name
            ):
                return self._compare(node, operator, name, value)
            case nodes.In(operand, choices):
                tests = (nodes.Comparison("=", operand, each, span=node.span) for each in choices)
                return self.bind(nodes.Logical("OR", tuple(tests)))
            case nodes.Between(operand, low, high):
                ends = (">=", low), ("<=", high)
                tests = (nodes.Comparison(sign, operand, end, span=node.span) for sign, end in ends)
                return self.bind(nodes.Logical("AND", tuple(tests)))
        raise BindError(
            "a filter can only compare a structure's column with a value",
            span=node.span,
            hint="compute what you need as a column of the source query",
        )

    def nested(self, name: nodes.Name) -> tuple[Bound, "_Level"]:
        """Return a nested table's rows, and the level that binds conditions on them."""
        declared = self._declared(name)
        rows = self.scope.resolve(nodes.Reference((name,)))
        if not isinstance(declared, Table) or not isinstance(rows.type, TableType):
            raise BindError(f"{name} is not a nested table", span=name.span)
        scope = table_scope(rows.type, f"table {name}", self.scope.context, [name])
        return rows, _Level(scope, declared.columns, table=declared.name)

    def _declared(self, name: nodes.Name) -> Column | Table:
        return self.columns[self._names.position(name)]

    @cached_property
    def _names(self) -> ColumnNames:
        return ColumnNames((each.name for each in self.columns), self.scope.description)

    def _compare(
        self,
        node: nodes.Comparison,
        operator: str,
        name: nodes.Reference,
        value: nodes.Literal | nodes.Parameter,
    ) -> Bound:
        """Bind a comparison. For a DISCRETIZED column, equal means in the same bucket."""
        test, declared = bind_condition(node, self.scope), self._declared(name.parts[-1])
        assert isinstance(declared, Column)
        if operator not in ("=", "<>") and declared.content is not ContentType.CONTINUOUS:
            raise BindError(
                f"a filter's {operator} needs a CONTINUOUS column, but {name.parts[-1]} is "
                f"{declared.content.value}",
                span=node.span,
                hint="use = or <>, or add a CONTINUOUS copy of the column to the structure",
            )
        given = self.scope.context.value(value)
        if declared.content is not ContentType.DISCRETIZED or given is None:
            return test
        given = converted(given, declared.data_type, value.span)
        same = in_same_bucket(self.scope.resolve(name), given, declared, self.table)
        return same if operator == "=" else operators.negate(same)

    def _exists(self, table: nodes.Select | nodes.Reference) -> Bound:
        if isinstance(table, nodes.Reference):
            if (model := self.model) is None:
                return has_rows(self.nested(table.parts[-1])[0])
            # The short form sees the model's table, after that table's own filter.
            tables = [each for each in model.columns if isinstance(each, ModelTable)]
            used = tables[position_of(table.parts[-1], [each.name for each in tables], str(model))]
            test = self.row_tests.get(used.name)

            def kept(store: CaseStore) -> NestedRows:
                rows = store.nested(used.table)
                return kept_rows(rows, test(store)) if test else rows

            return has_rows(model_table(used, kept))
        if not isinstance(table.table, nodes.NamedTable) or table.top or is_grouped(table):
            hint = "write EXISTS (SELECT * FROM table WHERE ...)"
            raise BindError("a filter's EXISTS reads one nested table", span=table.span, hint=hint)
        rows, level = self.nested(table.table.parts[-1])
        clauses = Clauses((), where=level.bind(table.where) if table.where else None)
        return has_rows(
            replace(rows, evaluate=lambda frame: sub_select(rows.tables(frame), frame, clauses))
        )
