"""Lay a query out as common table expressions, each adding columns to the one before."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dmxlite.errors import NotSupportedError
from dmxlite.interop.sql.dialects import Dialect

SOURCE = "cases"
STEP_PREFIX = "dmxlite_"
# A step takes no more new columns, so that a forest's thousands are never all held at once.
_MOST_ADDED = 200


@dataclass
class _Column:
    value: exp.Expr
    step: int
    needs: set[str]
    last_step: int = 0  # The last that has to hold it.


class Steps:
    """The columns that a query works out on its way, each placed in the earliest step it can be."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns: dict[str, _Column] = {}
        self._added: Counter[int] = Counter()
        self._first_open = 1

    def add(self, label: str, value: exp.Expr) -> str:
        """Add a column in the first open step that can work it out, and return its name."""
        name = "_".join([*re.findall("[a-z]+", label.lower()[:30]), str(len(self._columns) + 1)])
        name = name if name[0].isalpha() else f"value_{name}"
        needs = _needs(value)
        step = 1 + max((self._columns[needed].step for needed in needs), default=0)
        if needs:  # Only the first step sees the source.
            step = max(step, self._first_open)
            self._added[step] += 1
            if self._added[step] >= _MOST_ADDED:
                self._first_open = step + 1
        self._columns[name] = _Column(value, step, needs)
        return name

    def select(self, results: dict[str, exp.Expr]) -> exp.Select:
        """Build the query, keeping each column only for as long as the results need it."""
        needs = set().union(*map(_needs, results.values()))
        count = max(self._columns[name].step for name in needs)
        for name in needs:
            self._columns[name].last_step = count
        for column in reversed(self._columns.values()):
            for name in column.needs if column.last_step else ():
                needed = self._columns[name]
                needed.last_step = max(needed.last_step, column.step - 1)
        named = [_named(value, name, quoted=True) for name, value in results.items()]
        query = _select(named, count)
        query.set("with_", exp.With(expressions=[*map(self._step, range(1, count + 1))]))
        return query

    def _step(self, step: int) -> exp.CTE:
        held = [
            _named(column.value, name) if column.step == step else exp.column(name)
            for name, column in self._columns.items()
            if column.step <= step <= column.last_step
        ]
        if len(held) > self._dialect.most_columns:
            raise NotSupportedError(
                f"it needs {len(held):,} columns at once, "
                f"and the limit for {self._dialect.title} is {self._dialect.most_columns:,}",
                hint="lower MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_STATES, or predict fewer columns",
            )
        query = _select(held, step - 1)
        if self._dialect.needs_offset:
            query.offset(0, copy=False)
        return exp.CTE(this=query, alias=exp.TableAlias(this=_table(step).this))


def _needs(value: exp.Expr) -> set[str]:
    """Return the steps' columns that a value reads. The source's columns are the qualified ones."""
    return {column.name for column in value.find_all(exp.Column) if not column.table}


def _named(value: exp.Expr, name: str, quoted: bool = False) -> exp.Alias:
    return exp.Alias(this=value, alias=exp.to_identifier(name, quoted))


def _select(columns: Sequence[exp.Expr], step: int) -> exp.Select:
    return exp.Select(expressions=list(columns)).from_(_table(step), copy=False)


def _table(step: int) -> exp.Table:
    return exp.table_(f"{STEP_PREFIX}{step}" if step else SOURCE)
