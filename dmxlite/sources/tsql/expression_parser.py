"""Parses T-SQL's expressions. A condition is an expression too."""

import math
import re
from abc import ABC, abstractmethod
from decimal import Decimal

from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.nodes import Expression, Operation
from dmxlite.sources.tsql.tokens import REFUSED, TokenReader, invalid, refusal

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT = range(6)
_COMPARISONS = {sign: sign for sign in "= <> < <= > >=".split()} | {
    "!=": "<>",
    "!<": ">=",
    "!>": "<=",
}
_LEVELS = {
    "OR": _OR,
    "AND": _AND,
    **dict.fromkeys([*_COMPARISONS, "IS", "IN", "LIKE", "BETWEEN", "NOT"], _COMPARISON),
    **dict.fromkeys([*"+-&|^", "||"], _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
}
_TRIMS = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}
# Other ODBC functions differ from T-SQL's of the same name, or have no such twin.
_ODBC_FUNCTIONS = {
    "NOW": "GETDATE",
    "UCASE": "UPPER",
    "LCASE": "LOWER",
    "LENGTH": "LEN",
    "IFNULL": "ISNULL",
    "DAYOFMONTH": "DAY",
    **{name: name for name in "ABS LEFT LTRIM MONTH RIGHT ROUND RTRIM SUBSTRING YEAR".split()},
}
_LARGEST_INT = 2**31 - 1
# Those under which text compares as it does here.
_OWN_COLLATION = re.compile(r"DATABASE_DEFAULT|(SQL_)?LATIN1_GENERAL\w*_CI_AS")


class ExpressionParser(TokenReader, ABC):
    """Parses expressions by their operators' precedence.

    A subclass parses the queries within them.
    """

    @abstractmethod
    def query(self) -> nodes.SqlQuery: ...

    def expression(self, lowest: int = _OR) -> Expression:
        """Parse an expression whose operators bind at least as tightly as `lowest`."""
        left = self._operand()
        while (level := _LEVELS.get(operator := self.peek().keyword, -1)) >= lowest:
            if level == _COMPARISON:
                left = self._comparison(left)
            elif level in (_OR, _AND):  # Programs write chains of thousands, so these are flat.
                operands = [left]
                while self.accept(operator):
                    operands.append(self.expression(level + 1))
                left = Operation(operator, tuple(operands))
            else:
                self.take()
                left = Operation(operator, (left, self.expression(level + 1)))
        return left

    def is_at_query(self) -> bool:
        """Whether a query comes next, and not a value or a join that starts with one."""
        depth = 0
        while self.peek(depth).keyword == "(":
            depth += 1
        if self.peek(depth).keyword not in ("SELECT", "WITH"):
            return False
        ahead = depth
        while depth and (token := self.peek(ahead)).kind != "end":
            depth += {"(": 1, ")": -1}.get(token.keyword, 0)
            ahead += 1
        follower = self.peek(ahead).keyword
        return not ahead or follower in (")", "UNION", "EXCEPT", "INTERSECT", "ORDER")

    def enclosed_query(self) -> nodes.SqlQuery:
        self.expect("(")
        query = self.query()
        self.expect(")")
        return query

    def sort_keys(self) -> tuple[nodes.SqlSortKey, ...]:
        """Parse ORDER BY, if it comes next."""

        def key() -> nodes.SqlSortKey:
            return nodes.SqlSortKey(self.expression(), self.accept_one_of("ASC", "DESC") == "DESC")

        return self.listed(key) if self.accept("ORDER", "BY") else ()

    def dotted_name(self) -> list[str]:
        """Parse the parts of `db..table` or `dbo.table.column`. It stops before `.*`."""
        parts = [self.name()]
        while not self.is_at(".", "*") and self.accept("."):
            if self.is_at("."):
                parts.append("")
            else:  # After a dot, a keyword is a name too.
                parts.append(self.take().text if self.peek().kind == "word" else self.name())
        return parts

    def call(self, name: str) -> nodes.SqlCall:
        """Parse what follows a function's name."""
        self.expect("(")
        is_distinct = self.accept_one_of("DISTINCT", "ALL") == "DISTINCT"
        if name == "TRIM":
            return self._trim()
        arguments = () if self.is_at(")") else self.listed(self.expression)
        if not self.accept(")"):
            raise refusal(f"this form of {name}") if self.peek().keyword else self.unexpected(")")
        within_group: tuple[nodes.SqlSortKey, ...] = ()
        if self.accept("WITHIN", "GROUP", "("):
            within_group = self.sort_keys()
            self.expect(")")
        ignores_nulls = not self.accept("RESPECT", "NULLS") and self.accept("IGNORE", "NULLS")
        window = self.window() if self.accept("OVER") else None
        return nodes.SqlCall(name, arguments, is_distinct, within_group, ignores_nulls, window)

    def primary(self) -> Expression:
        """Parse a value without operators around it."""
        token = self.peek()
        if token.kind == "number":
            return _number(self.take().text)
        if token.kind == "text":
            return nodes.SqlLiteral(
                self.take().unquoted, "" if token.text[0] == "'" else "nvarchar"
            )
        if token.kind == "binary" or token.text.startswith("@@"):
            raise refusal(
                f"the {'binary' if token.kind == 'binary' else 'system'} value {token.text}"
            )
        if token.kind == "parameter":
            return nodes.SqlParameter(self.take().text[1:])
        if self.accept("("):
            inner = nodes.Subquery(self.query()) if self.is_at_query() else self.expression()
            self.expect(")")
            return inner
        if self.accept("NULL"):
            return nodes.SqlLiteral(None)
        if self.accept("*"):
            return nodes.SqlStar("")
        if self.accept("CASE"):
            return self._case()
        if self.accept("EXISTS"):
            return nodes.SqlExists(self.enclosed_query())
        if self.accept("CURRENT_TIMESTAMP"):
            return nodes.SqlCall("GETDATE", ())
        if self.accept("CURRENT_DATE"):
            return nodes.Cast(nodes.SqlCall("GETDATE", ()), "date", (), None, False)
        if self.accept("{"):
            escaped = self._odbc_escape()
            self.expect("}")
            return escaped
        if not token.is_name:
            raise self.unexpected("a value")
        parts = self.dotted_name()
        if self.accept(".", "*"):
            return nodes.SqlStar(parts[-1])
        if not self.is_at("("):
            return nodes.ColumnName(parts[-2] if len(parts) > 1 else "", parts[-1])
        name = ".".join(parts).upper()
        is_cast = name.removeprefix("TRY_") in ("CAST", "CONVERT")
        return self._cast(name) if is_cast else self.call(name)

    def _operand(self) -> Expression:
        if self.accept("NOT"):
            return Operation("NOT", (self.expression(_NOT),))
        if sign := self.accept_one_of("+", "-"):
            # In T-SQL a sign binds as loosely as a sum does: 8 / -2 * 2 is -2.
            operand = self.expression(_PRODUCT)
            return operand if sign == "+" else Operation("NEGATIVE", (operand,))
        if self.accept("~"):
            return Operation("~", (self._operand(),))
        value = self.primary()
        if self.accept("COLLATE") and not _OWN_COLLATION.fullmatch((name := self.name()).upper()):
            raise refusal(f"the collation {name}", "text always ignores case, and never accents")
        while self.accept("AT", "TIME", "ZONE"):
            if (zone := self.take()).kind != "text" or zone.unquoted.upper() != "UTC":
                hint = "times are in UTC; shift them with DATEADD"
                raise refusal("AT TIME ZONE with any zone but 'UTC'", hint)
            value = nodes.Cast(value, "datetimeoffset", (), None, False)
        return value

    def _odbc_escape(self) -> Expression:
        """Parse what stands in braces, as query designers write it."""
        if self.accept_one_of("D", "TS"):
            return nodes.Cast(self.primary(), "datetime", (), None, False)
        if not self.accept("FN"):
            raise refusal(*REFUSED["{"])
        call = self.call(self.name().upper())
        if call == nodes.SqlCall("CONCAT", call.arguments) and len(call.arguments) == 2:
            return Operation("||", call.arguments)  # Unlike T-SQL's, it gives NULL for NULL.
        if call.name not in _ODBC_FUNCTIONS:
            raise refusal(f"the ODBC function {call.name[:60]}", "write T-SQL's own function")
        return call._replace(name=_ODBC_FUNCTIONS[call.name])

    def _comparison(self, left: Expression) -> Expression:
        if sign := self.accept_one_of(*_COMPARISONS):
            if quantifier := self.accept_one_of("ALL", "ANY", "SOME"):
                quantifier = quantifier.replace("SOME", "ANY")
                return nodes.Quantified(left, _COMPARISONS[sign], quantifier, self.enclosed_query())
            return Operation(_COMPARISONS[sign], (left, self.expression(_SUM)))
        is_after_is, is_negated = self.accept("IS"), self.accept("NOT")
        test = self._identity_test(left) if is_after_is else self._word_test(left)
        return Operation("NOT", (test,)) if is_negated else test

    def _identity_test(self, left: Expression) -> Expression:
        if self.accept("DISTINCT", "FROM"):
            return Operation("IS DISTINCT FROM", (left, self.expression(_SUM)))
        self.expect("NULL")
        return Operation("IS NULL", (left,))

    def _word_test(self, left: Expression) -> Expression:
        if self.accept("BETWEEN"):
            low = self.expression(_SUM)
            self.expect("AND")
            return Operation("BETWEEN", (left, low, self.expression(_SUM)))
        if self.accept("LIKE"):
            pattern = self.expression(_SUM)
            escape = (self.expression(_SUM),) if self.accept("ESCAPE") else ()
            return Operation("LIKE", (left, pattern, *escape))
        self.expect("IN", "(")
        test: Expression
        if self.is_at_query():
            test = nodes.Quantified(left, "=", "ANY", self.query())
        else:
            test = Operation("IN", (left, *self.listed(self.expression)))
        self.expect(")")
        return test

    def _case(self) -> nodes.SqlCase:
        subject = None if self.is_at("WHEN") else self.expression()
        tests: list[Expression] = []
        results = []
        while not tests or self.is_at("WHEN"):
            self.expect("WHEN")
            tests.append(self.expression())
            self.expect("THEN")
            results.append(self.expression())
        results.append(self.expression() if self.accept("ELSE") else nodes.SqlLiteral(None))
        self.expect("END")
        return nodes.SqlCase(tuple(tests), tuple(results), subject)

    def _cast(self, function: str) -> nodes.Cast:
        self.expect("(")
        style = None
        if function.endswith("CAST"):
            value = self.expression()
            self.expect("AS")
            name, sizes = self._type()
        else:
            name, sizes = self._type()
            self.expect(",")
            value = self.expression()
            style = self.expression() if self.accept(",") else None
        self.expect(")")
        return nodes.Cast(value, name, sizes, style, function.startswith("TRY_"))

    def _type(self) -> tuple[str, tuple[str, ...]]:
        name = "float" if self.accept("DOUBLE", "PRECISION") else self.name().lower()
        if name in ("char", "character") and self.accept("VARYING"):
            name = "varchar"
        return name, self.enclosed(lambda: self.take().text.lower()) if self.is_at("(") else ()

    def _trim(self) -> nodes.SqlCall:
        name = _TRIMS.get(self.accept_one_of("BOTH", *_TRIMS), "TRIM")
        arguments = [] if self.is_at("FROM") else [*self.listed(self.expression)]
        if self.accept("FROM"):
            arguments.insert(0, self.expression())
        self.expect(")")
        return nodes.SqlCall(name, tuple(arguments))

    def window(self) -> nodes.Window:
        """Parse what follows OVER: a window's name, or its clauses in parentheses."""
        if self.peek().is_name:
            return nodes.Window((), (), "", self.name().lower())
        self.expect("(")
        is_named = self.peek().is_name and self.peek().keyword not in ("PARTITION", "ROWS", "RANGE")
        base = self.name().lower() if is_named else ""
        partition = self.listed(self.expression) if self.accept("PARTITION", "BY") else ()
        order, frame = self.sort_keys(), ""
        if unit := self.accept_one_of("ROWS", "RANGE"):
            has_end = self.accept("BETWEEN")
            start, end = self._frame_edge(unit), "CURRENT ROW"
            if has_end:
                self.expect("AND")
                end = self._frame_edge(unit)
            frame = f"{unit} BETWEEN {start} AND {end}"
            if re.search(r"FOLLOWING AND (CURRENT|.*PRECEDING)|ROW AND .*PRECEDING", frame) or (
                start == "UNBOUNDED FOLLOWING" or end == "UNBOUNDED PRECEDING"
            ):
                raise invalid(f"the window {frame} ends before it starts")
        self.expect(")")
        return nodes.Window(partition, order, frame, base)

    def _frame_edge(self, unit: str) -> str:
        if self.accept("CURRENT", "ROW"):
            return "CURRENT ROW"
        distance = self.accept_one_of("UNBOUNDED") or str(self.whole_number())
        if unit == "RANGE" and distance != "UNBOUNDED":
            raise refusal("RANGE with a distance", "count rows with ROWS")
        if not (side := self.accept_one_of("PRECEDING", "FOLLOWING")):
            raise self.unexpected("PRECEDING or FOLLOWING")
        return f"{distance} {side}"


def _number(text: str) -> nodes.SqlLiteral:
    if text.startswith("$"):
        return nodes.SqlLiteral(Decimal(text[1:]), "money")
    if "e" in text.lower():
        if math.isinf(float(text)):
            raise invalid(f"the number {text[:40]} is too large")
        return nodes.SqlLiteral(float(text))
    number = Decimal(text)
    return nodes.SqlLiteral(int(number) if "." not in text and number <= _LARGEST_INT else number)
