"""The syntax tree. A node is immutable and knows only what was written.

Equality ignores position. Keywords are held in upper case, in one spelling.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar, dataclass_transform

from dmxlite.errors import NOWHERE, Span, bracket

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(cls: type[_T]) -> type[_T]:
    """Make a class a frozen dataclass that uses the comparison and the printing of `Node`."""
    # Generating methods is most of this module's import time, so Node has those that can be shared.
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@node
class Node:
    """Any part of a statement. `span` is its place in the text."""

    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)

    def _field_names(self) -> tuple[str, ...]:
        """Every field but the span, which is keyword-only."""
        return self.__match_args__

    def _identity(self) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in self._field_names()])

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._field_names())
        return f"{type(self).__name__}({fields})"


@node
class Name(Node):
    """An identifier, without its brackets."""

    text: str

    @property
    def key(self) -> str:
        return self.text.lower()

    def __str__(self) -> str:
        return bracket(self.text)


@node
class VersionedName(Name):
    """`model VERSION number`, or `model VERSION PREVIOUS`, where a model is read."""

    number: Literal | Parameter | None  # None: PREVIOUS


# Expressions


@node
class Literal(Node):
    """A number, a string, TRUE, FALSE or NULL.

    A sign written straight before a number is part of the literal and of its span.
    """

    value: bool | int | float | str | None

    def _identity(self) -> tuple[object, ...]:
        return type(self.value), self.value  # To Python, 1, 1.0 and True are equal.


@node
class Parameter(Node):
    """`@name`, a value or a rowset."""

    name: str


@node
class Reference(Node):
    """`a`, `a.b`, `a.b.c`: a column, or a bare option such as INCLUDE_NULL."""

    parts: tuple[Name, ...]


@node
class Star(Node):
    """`*` or `alias.*` in a select list, and the `*` of `COUNT(*)`."""

    qualifier: Name | None = None


@node
class Signed(Node):
    """`+operand` or `-operand`"""

    operator: str  # + -
    operand: Expression


@node
class Arithmetic(Node):
    """A left-to-right chain of operators of one precedence: `+ -` or `* /`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@node
class Comparison(Node):
    """`left operator right`"""

    operator: str  # = <> < <= > >=
    left: Expression
    right: Expression


@node
class Logical(Node):
    """A chain of conditions, joined all by AND or all by OR."""

    operator: str  # AND, OR
    operands: tuple[Expression, ...]


@node
class Not(Node):
    """`NOT operand`, and the NOT of `IS NOT NULL`, `NOT IN`, `NOT BETWEEN` and `NOT LIKE`."""

    operand: Expression


@node
class IsNull(Node):
    """`operand IS NULL`"""

    operand: Expression


@node
class In(Node):
    """`operand IN (choices)`"""

    operand: Expression
    choices: tuple[Expression, ...]


@node
class Between(Node):
    """`operand BETWEEN low AND high`"""

    operand: Expression
    low: Expression
    high: Expression


@node
class Like(Node):
    """`operand LIKE pattern`"""

    operand: Expression
    pattern: Expression


@node
class When(Node):
    """`WHEN condition THEN result`, one branch of a CASE."""

    condition: Expression
    result: Expression


@node
class Case(Node):
    """`CASE [subject] WHEN ... THEN ... [ELSE otherwise] END`"""

    subject: Expression | None
    branches: tuple[When, ...]
    otherwise: Expression | None


@node
class Exists(Node):
    """`EXISTS (table)`"""

    table: Select | Reference


@node
class Function(Node):
    """`[library!]name([DISTINCT] arguments)`"""

    name: Name
    arguments: tuple[Expression, ...]
    library: Name | None = None
    distinct: bool = False


# Sources


@node
class OpenQuery(Node):
    """`OPENQUERY(data_source, sql) [WITH (options)]`"""

    data_source: Name
    sql: Literal | Parameter
    options: tuple[SourceOption, ...] = ()


@node
class OpenRowset(Node):
    """`OPENROWSET(provider, connection, sql) [WITH (options)]`"""

    provider: Literal | Parameter
    connection: Literal | Parameter
    sql: Literal | Parameter
    options: tuple[SourceOption, ...] = ()


@node
class ShapeChild(Node):
    """`({source} RELATE parent_column TO child_column) AS name`"""

    source: Source
    parent_column: Name
    child_column: Name
    name: Name


@node
class Shape(Node):
    """`SHAPE {parent} APPEND children`, which gives each row nested tables."""

    parent: Source
    children: tuple[ShapeChild, ...]


@node
class SelectItem(Node):
    """`expression [AS alias]`"""

    expression: Expression
    alias: Name | None = None


@node
class Singleton(Node):
    """`SELECT ... {UNION SELECT ...}` with no FROM: one row per SELECT."""

    rows: tuple[tuple[SelectItem, ...], ...]


# Queries


@node
class NamedTable(Node):
    """`model`, `model.CONTENT`, `MINING STRUCTURE s.CASES`, `$SYSTEM.x`, or a nested column."""

    parts: tuple[Name, ...]
    kind: str | None = None  # MODEL, STRUCTURE
    alias: Name | None = None


@node
class DerivedTable(Node):
    """A table function, a rowset parameter, or a parenthesised SELECT or CALL after FROM."""

    table: Function | Select | Call | Parameter
    alias: Name | None = None
    options: tuple[SourceOption, ...] = ()  # Of an OPENQUERY or OPENROWSET.


@node
class PredictionJoin(Node):
    """`model [NATURAL] PREDICTION JOIN source [AS alias] [ON condition]`"""

    model: Name
    source: Source
    natural: bool = False
    alias: Name | None = None
    on: Expression | None = None


@node
class SortKey(Node):
    """`expression [DESC]`, in an ORDER BY."""

    expression: Expression
    descending: bool = False


@node
class Select(Node):
    """`SELECT ... FROM table`, with its other clauses."""

    items: tuple[SelectItem, ...]
    table: NamedTable | DerivedTable | PredictionJoin
    flattened: bool = False
    distinct: bool = False
    top: Literal | Parameter | None = None
    where: Expression | None = None
    group_by: tuple[Expression, ...] = ()
    having: Expression | None = None
    order_by: tuple[SortKey, ...] = ()


@node
class Call(Node):
    """`CALL a.b.c(arguments)`"""

    name: tuple[Name, ...]
    arguments: tuple[Expression | Source, ...]


# Definitions


@node
class Modifier(Node):
    """One word of a column's definition after its type.

    `word` is a content type (KEY, KEY TIME, KEY SEQUENCE, DISCRETE, CONTINUOUS, DISCRETIZED,
    ORDERED, CYCLICAL, PROBABILITY, ...), a distribution (NORMAL, LOG_NORMAL, UNIFORM), a flag
    (NOT NULL, MODEL_EXISTENCE_ONLY, REGRESSOR), a usage (PREDICT, PREDICT_ONLY) or RELATED TO.
    """

    word: str
    column: Name | None = None  # RELATED TO column, PROBABILITY OF column
    method: Name | None = None  # DISCRETIZED(method, buckets)
    buckets: Literal | Parameter | None = None


@node
class ColumnDefinition(Node):
    """A column in a CREATE: its name, its type, its modifiers and any nested columns."""

    name: Name
    data_type: str  # LONG, DOUBLE, TEXT, DATE, BOOLEAN, TABLE
    modifiers: tuple[Modifier, ...] = ()
    nested: tuple[ColumnDefinition, ...] = ()


@node
class ColumnUse(Node):
    """A structure's column in ALTER ... ADD MINING MODEL."""

    name: Name
    alias: Name | None = None
    modifiers: tuple[Modifier, ...] = ()
    nested: tuple[ColumnUse, ...] = ()
    filter: Expression | None = None


@node
class Limit(Node):
    """`amount PERCENT` or `amount CASES`, in a holdout."""

    amount: Literal | Parameter
    unit: str  # PERCENT, CASES


@node
class SplitBy(Node):
    """`GROUP BY column` or `ORDER BY column`, in a holdout."""

    kind: str  # GROUP, ORDER
    column: Name


@node
class Holdout(Node):
    """`WITH HOLDOUT (test) [VALIDATION (validation)] [REPEATABLE(seed)] [split]`"""

    test: tuple[Limit, ...]
    validation: tuple[Limit, ...] = ()
    seed: Literal | Parameter | None = None
    split: SplitBy | None = None


@node
class Setting(Node):
    """`name = value`, which sets an algorithm's parameter."""

    name: Name
    value: Literal | Parameter


@node
class Using(Node):
    """`USING algorithm [(settings)]`"""

    algorithm: Name
    settings: tuple[Setting, ...] = ()


@node
class CreateStructure(Node):
    """`CREATE [OR REPLACE] [SESSION] MINING STRUCTURE name (columns) [holdout]`"""

    name: Name
    columns: tuple[ColumnDefinition, ...]
    holdout: Holdout | None = None
    session: bool = False
    or_replace: bool = False


@node
class CreateModel(Node):
    """`CREATE [OR REPLACE] [SESSION] MINING MODEL name (columns) USING ...`"""

    name: Name
    columns: tuple[ColumnDefinition, ...]
    using: Using
    drillthrough: bool = False
    session: bool = False
    or_replace: bool = False
    holdout: Holdout | None = None


@node
class CreateModelFromPmml(Node):
    """`CREATE [OR REPLACE] [SESSION] MINING MODEL name FROM PMML pmml`"""

    name: Name
    pmml: Literal | Parameter
    session: bool = False
    or_replace: bool = False


@node
class SourceOption(Node):
    """`name = value`, or `name = (value, ...)`"""

    name: Name
    values: tuple[Literal | Parameter, ...]


@node
class CreateDataSource(Node):
    """`CREATE [OR REPLACE] DATA SOURCE name FROM location [WITH (options)]`"""

    name: Name
    location: Literal | Parameter
    or_replace: bool = False
    options: tuple[SourceOption, ...] = ()


@node
class AddModel(Node):
    """`ALTER MINING STRUCTURE structure ADD MINING MODEL name ...`; no columns means all."""

    structure: Name
    name: Name
    columns: tuple[ColumnUse, ...]
    using: Using
    drillthrough: bool = False
    filter: Expression | None = None
    session: bool = False


@node
class SelectInto(Node):
    """`SELECT * INTO name USING ... FROM original`, which makes a model like another."""

    name: Name
    using: Using
    original: Name
    drillthrough: bool = False
    filter: Expression | None = None


@node
class InsertColumn(Node):
    """An entry in the column list of an INSERT: a column, a nested table, or SKIP."""

    name: Name | None  # None: SKIP
    nested: tuple[InsertColumn, ...] = ()


@node
class Insert(Node):
    """`INSERT [OR REPLACE] INTO [MINING kind] name[.suffix]
    [{(columns) | BY NAME} [WITH (options)] source]`
    """

    name: Name
    kind: str | None = None  # MODEL, STRUCTURE
    suffix: Name | None = None
    columns: tuple[InsertColumn, ...] = ()
    source: Source | None = None
    or_replace: bool = False
    by_name: bool = False
    options: tuple[SourceOption, ...] = ()


@node
class Delete(Node):
    """`DELETE FROM [MINING kind] name[.suffix]`"""

    name: Name
    kind: str | None = None  # MODEL, STRUCTURE
    suffix: Name | None = None


@node
class Drop(Node):
    """`DROP kind [IF EXISTS] name`"""

    kind: str  # MODEL, STRUCTURE, SOURCE
    name: Name
    if_exists: bool = False


@node
class Update(Node):
    """`UPDATE model.suffix SET column = value [WHERE condition]`"""

    model: Name
    suffix: Name
    column: Name
    value: Expression
    where: Expression | None = None


@node
class SetThreshold(Node):
    """`ALTER MINING MODEL model SET THRESHOLD probability [FOR [column =] state]`"""

    model: Name
    probability: Expression  # A literal, a parameter or a sub-select.
    state: Literal | Parameter | None = None
    column: Name | None = None


@node
class Rename(Node):
    """`RENAME MINING kind name TO new_name`"""

    kind: str  # MODEL, STRUCTURE
    name: Name
    new_name: Name


@node
class MiningObject(Node):
    """A model or a structure that an EXPORT names."""

    kind: str  # MODEL, STRUCTURE
    name: Name


@node
class Export(Node):
    """`EXPORT objects TO file [FORMAT format [dialect]] [WITH ...]`"""

    objects: tuple[MiningObject, ...]
    file: Literal | Parameter
    dependencies: bool = False
    password: Literal | Parameter | None = None
    format: str | None = None  # PMML, SQL
    dialect: Literal | Parameter | None = None


@node
class Import(Node):
    """`IMPORT FROM file [AS [MINING kind] new_name] [WITH PASSWORD = password]`"""

    file: Literal | Parameter
    password: Literal | Parameter | None = None
    new_name: Name | None = None
    kind: str | None = None  # MODEL, STRUCTURE


@node
class Restore(Node):
    """`ALTER MINING MODEL model RESTORE VERSION number`"""

    model: VersionedName


@node
class TransactionStep(Node):
    """`BEGIN TRANSACTION`, `COMMIT` or `ROLLBACK`"""

    word: str  # BEGIN, COMMIT, ROLLBACK


@node
class Assert(Node):
    """`ASSERT condition [, message]`"""

    condition: Expression
    message: Expression | None = None


@node
class Copy(Node):
    """`COPY (query) TO 'file' | source.table [WITH OVERWRITE | WITH APPEND] [WITH RAW]`"""

    query: Select | Call
    target: Literal | Parameter | Reference
    mode: str | None = None  # OVERWRITE, APPEND
    raw: bool = False  # Text that could run as a formula gets no guard.


@node
class Use(Node):
    """T-SQL's `USE database`, which scripts saved from Management Studio open with."""

    database: Name


Expression: TypeAlias = (
    Literal
    | Parameter
    | Reference
    | Star
    | Signed
    | Arithmetic
    | Comparison
    | Logical
    | Not
    | IsNull
    | In
    | Between
    | Like
    | Case
    | Exists
    | Function
    | Select
    | Singleton
    | Call
)
Source: TypeAlias = OpenQuery | OpenRowset | Shape | Singleton | Select | Call | Parameter
Statement: TypeAlias = (
    Select
    | Singleton
    | Call
    | CreateStructure
    | CreateModel
    | CreateModelFromPmml
    | CreateDataSource
    | AddModel
    | SelectInto
    | Insert
    | Delete
    | Drop
    | Update
    | SetThreshold
    | Rename
    | Export
    | Import
    | Copy
    | Use
    | Restore
    | TransactionStep
    | Assert
)
