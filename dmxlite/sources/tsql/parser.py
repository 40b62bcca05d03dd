"""Parses one T-SQL SELECT. It knows only the clauses that can be translated."""

from dmxlite.errors import Error, ProgrammingError
from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.expression_parser import ExpressionParser
from dmxlite.sources.tsql.tokens import refusal

_JOIN_HINTS = ("LOOP", "HASH", "MERGE", "REMOTE")


def parse(sql: str) -> nodes.Statement:
    """Parse the text of a source's query, which must be exactly one SELECT."""
    return _Parser(sql).statement()


def _not_one_select() -> Error:
    return ProgrammingError("the source query must be exactly one SELECT, without INTO")


class _Parser(ExpressionParser):
    def statement(self) -> nodes.Statement:
        self._skip_semicolons()
        if keyword := self.accept_one_of("DECLARE", "SET", "USE"):
            raise refusal(keyword, "write exactly one SELECT, and give it values as @parameters")
        if self.peek().keyword not in ("SELECT", "WITH", "("):
            raise _not_one_select()
        query = self.query()
        most_recursions = self._skip_hints() if self.accept("OPTION") else None
        is_ended = self._skip_semicolons()
        if self.peek().kind != "end":
            raise _not_one_select() if is_ended or self.is_at("SELECT") else self.unexpected()
        return nodes.Statement(query, most_recursions)

    def query(self) -> nodes.SqlQuery:
        common_tables = self.listed(self._common_table) if self.accept("WITH") else ()
        body, order = self._set_operation(), self.sort_keys()
        offset = fetch = None
        if order and self.accept("OFFSET"):
            offset = self._row_count()
            if self.accept("FETCH"):
                self.accept_one_of("FIRST", "NEXT")
                fetch = self._row_count()
                self.expect("ONLY")
        return nodes.SqlQuery(common_tables, body, order, offset, fetch)

    def _skip_semicolons(self) -> bool:
        start = self.position
        while self.accept(";"):
            pass
        return self.position > start

    def _skip_hints(self) -> int | None:
        """Pass over hints in parentheses. Only MAXRECURSION changes a result, so it is returned."""
        self.expect("(")
        depth, most_recursions = 1, None
        while depth:
            keyword = self.take().keyword
            depth += {"(": 1, ")": -1}.get(keyword, 0)
            if keyword == "MAXRECURSION":
                most_recursions = self.whole_number()
        return most_recursions

    def _row_count(self) -> nodes.Expression:
        count = self.expression()
        if not self.accept_one_of("ROW", "ROWS"):
            raise self.unexpected("ROWS")
        return count

    def _common_table(self) -> nodes.CommonTable:
        if self.is_at("RECURSIVE") and self.peek(1).is_name:
            raise refusal("WITH RECURSIVE", "write WITH alone")
        alias = nodes.Alias(self.name(), self._column_names())
        self.expect("AS")
        return nodes.CommonTable(alias, self.enclosed_query())

    def _column_names(self) -> tuple[str, ...]:
        return self.enclosed(self.name) if self.is_at("(") else ()

    def _set_operation(self) -> nodes.Body:
        branches, operator = [self._intersection()], ""
        while following := self.accept_one_of("UNION", "EXCEPT"):
            if following == "UNION" and self.accept("ALL"):
                following = "UNION ALL"
            if operator not in ("", following):
                branches = [nodes.SetOperation(operator, tuple(branches))]
            operator = following
            branches.append(self._intersection())
        return nodes.SetOperation(operator, tuple(branches)) if operator else branches[0]

    def _intersection(self) -> nodes.Body:
        branches: list[nodes.Body] = []
        while not branches or self.accept("INTERSECT"):
            branches.append(self.enclosed_query() if self.is_at("(") else self._select())
        return nodes.SetOperation("INTERSECT", tuple(branches)) if branches[1:] else branches[0]

    def _select(self) -> nodes.SqlSelect:
        if self.peek().keyword in ("INSERT", "UPDATE", "DELETE", "MERGE"):
            raise _not_one_select()
        self.expect("SELECT")
        is_distinct = self.accept_one_of("DISTINCT", "ALL") == "DISTINCT"
        top = None
        if self.accept("TOP"):
            top = nodes.Top(self.primary(), self.accept("PERCENT"), self.accept("WITH", "TIES"))
        if self.is_at("FROM"):
            raise ProgrammingError("the source query selects no columns")
        items = self.listed(self._selected)
        if self.is_at("INTO"):
            raise _not_one_select()
        source = self._from() if self.accept("FROM") else None
        where = self.expression() if self.accept("WHERE") else None
        group = self._group() if self.accept("GROUP", "BY") else ()
        having = self.expression() if self.accept("HAVING") else None
        windows = self.listed(self._named_window) if self.accept("WINDOW") else ()
        return nodes.SqlSelect(is_distinct, top, items, source, where, group, having, windows)

    def _named_window(self) -> tuple[str, nodes.Window]:
        name = self.name().lower()
        self.expect("AS")
        return name, self.window()

    def _selected(self) -> nodes.SqlSelectItem:
        def is_at_alias() -> bool:
            return self.peek().is_bare_alias or self.peek().kind == "text"

        if self.peek(1).keyword == "=" and (self.peek().is_name or is_at_alias()):
            alias = self.take().unquoted
            self.take()
            return nodes.SqlSelectItem(self.expression(), alias)
        value = self.expression()
        if not isinstance(value, nodes.SqlStar) and (self.accept("AS") or is_at_alias()):
            if self.peek().kind not in ("word", "name", "text") or self.is_at("FROM"):
                raise self.unexpected("a name")
            return nodes.SqlSelectItem(value, self.take().unquoted)
        return nodes.SqlSelectItem(value, "")

    def _group(self) -> tuple[nodes.Expression | nodes.GroupingSets, ...]:
        if self.is_at("ALL"):
            raise refusal("GROUP BY ALL", "list the columns to group by")
        members = self.listed(self._group_member)
        for keyword in "ROLLUP", "CUBE":
            if self.accept("WITH", keyword):
                return (nodes.GroupingSets(keyword, members),)
        return members

    def _group_member(self) -> nodes.Expression | nodes.GroupingSets:
        for keyword in "ROLLUP", "CUBE", "GROUPING SETS":
            if self.is_at(*keyword.split(), "("):
                self.expect(*keyword.split())
                return nodes.GroupingSets(keyword, self.enclosed(self._group_member))
        if self.accept("(", ")"):
            return nodes.GroupingSets("", ())
        if self.is_at("("):  # Either several keys, or the start of one.
            start = self.position
            if len(keys := self.enclosed(self.expression)) > 1:
                return nodes.GroupingSets("", keys)
            self.position = start
        return self.expression()

    def _from(self) -> nodes.From:
        source = self._joins()
        while self.accept(","):
            source = nodes.Joined("CROSS", source, self._joins())
        return source

    def _joins(self) -> nodes.From:
        source = self._table()
        while True:
            if self.accept("CROSS", "JOIN"):
                source = nodes.Joined("CROSS", source, self._table())
            elif side := self.accept_one_of("CROSS", "OUTER"):
                self.expect("APPLY")
                source = nodes.Joined(f"{side} APPLY", source, self._table())
            elif kind := self._join_kind():
                right = self._joins()  # As designers write: a JOIN b JOIN c ON ... ON ...
                self.expect("ON")
                source = nodes.Joined(kind, source, right, self.expression())
            elif self.is_at("PIVOT") or self.is_at("UNPIVOT"):
                source = self._pivot(source)
            else:
                return source

    def _join_kind(self) -> str:
        if kind := self.accept_one_of("INNER", "LEFT", "RIGHT", "FULL"):
            self.accept("OUTER")
            self.accept_one_of(*_JOIN_HINTS)
            self.expect("JOIN")
            return kind
        return "INNER" if self.accept("JOIN") else ""

    def _table(self) -> nodes.From:
        if self.accept("("):
            return self._enclosed_table()
        if self.peek().kind in ("text", "parameter"):
            raise ProgrammingError(
                f"the source query can read only the source's tables, not {self.peek().text}"
            )
        *prefixes, name = self.dotted_name()
        if self.is_at("(") and not self._is_at_hint():
            call = self.call(".".join([*prefixes, name]).upper())
            return nodes.TableCall(call, self._alias(name))
        alias = self._alias(name)
        table = nodes.TableName(prefixes[-1] if prefixes else "", name, alias)
        source = self._sample(table) if self.accept("TABLESAMPLE") else table
        if self._is_at_hint() or self.accept("WITH"):
            self._skip_hints()
        return source

    def _sample(self, table: nodes.TableName) -> nodes.SqlDerivedTable:
        """Parse TABLESAMPLE, as a query for the first rows of the shuffled table."""
        self.accept("SYSTEM")
        self.expect("(")
        top = nodes.Top(self.primary(), self.accept_one_of("PERCENT", "ROWS") != "ROWS")
        self.expect(")")
        select = nodes.SqlSelect(
            False, top, (nodes.SqlSelectItem(nodes.SqlStar(""), ""),), table, None, (), None
        )
        shuffled = nodes.SqlSortKey(nodes.SqlCall("NEWID", ()), False)
        return nodes.SqlDerivedTable(nodes.SqlQuery((), select, (shuffled,)), table.alias)

    def _is_at_hint(self) -> bool:
        return self.is_at("(", "NOLOCK", ")")

    def _enclosed_table(self) -> nodes.From:
        if self.accept("VALUES"):
            rows = self.listed(lambda: self.enclosed(self.expression))
            self.expect(")")
            return nodes.ValueRows(rows, self._alias())
        if self.is_at_query():
            query = self.query()
            self.expect(")")
            return nodes.SqlDerivedTable(query, self._alias())
        source = self._joins()
        self.expect(")")
        return source

    def _alias(self, default: str = "") -> nodes.Alias:
        if not (self.accept("AS") or self.peek().is_bare_alias):
            return nodes.Alias(default)
        return nodes.Alias(self.name(), () if self._is_at_hint() else self._column_names())

    def _pivot(self, source: nodes.From) -> nodes.From:
        is_pivot = self.take().keyword == "PIVOT"
        self.expect("(")
        name = self.name()
        aggregate = self.call(name.upper()) if is_pivot else None
        self.expect("FOR")
        column = self.dotted_name()[-1]
        self.expect("IN")
        headings = self.enclosed(self.name)
        self.expect(")")
        if aggregate is None:
            return nodes.Unpivot(source, name, column, headings, self._alias())
        return nodes.Pivot(source, aggregate, column, headings, self._alias())
