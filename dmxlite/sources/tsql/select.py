"""Runs the text of an OPENQUERY over files or DataFrames: one T-SQL SELECT, checked against its
tables.
"""

from collections.abc import Mapping

from dmxlite.errors import ProgrammingError
from dmxlite.sources.rows import NO_PARAMETERS, QueryParameters, Rows
from dmxlite.sources.tsql.inputs import Inputs, TableOpener
from dmxlite.sources.tsql.parser import parse
from dmxlite.sources.tsql.plain import plain_rows


def select(
    sql: str,
    open_table: TableOpener,
    schemas: Mapping[str, TableOpener] | None = None,
    parameters: QueryParameters = NO_PARAMETERS,
) -> Rows:
    """Run `sql` over the tables that `open_table` finds by name.

    `schemas`, by their names in lower case, have tables of their own. Other prefixes are ignored.
    """
    try:
        statement = parse(sql)
        inputs = Inputs(statement.query, {"": open_table, **(schemas or {})})
        if (rows := plain_rows(statement.query, inputs)) is not None:
            return rows
        from dmxlite.sources.tsql.computed import DuckRows

        return DuckRows(statement, inputs, parameters)
    except RecursionError:
        raise ProgrammingError("the source query is nested too deeply") from None
