"""T-SQL's functions and operators in plain Python, written from its rules and not from dmxlite's.

A form is its text, its result's kind, its operands' kinds, and a function of their values. The
kinds are i (int), f (float), m (decimal(19, 2)), s (varchar), d (datetime) and c (a condition).
A function raises ArithmeticError or ValueError where T-SQL has an error.
"""

import calendar
import math
import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from fractions import Fraction

ZERO = datetime(1900, 1, 1)
FORMS = []


def form(text, kinds, function, takes_null=False):
    """`kinds` is like `si>s`. Unless the function takes NULL, a NULL operand gives NULL."""
    operands, result = kinds.split(">")
    strict = lambda *values: None if None in values else function(*values)  # noqa: E731
    FORMS.append((text, result, operands, function if takes_null else strict))


def checked(value, is_valid):
    if not is_valid:
        raise ValueError(value)
    return value


def key(value):
    return value.rstrip(" ").lower() if isinstance(value, str) else value


def cents(number, rounding=ROUND_HALF_UP, places=2):
    return Decimal(number).quantize(Decimal(10) ** -places, rounding)


def quotient(a, b):
    return math.trunc(Fraction(a) / Fraction(b))


def whole_in(text):
    if not text.strip(" "):
        return 0
    return int(checked(text, re.fullmatch(r" *[+-]?\d+ *", text)))


def attempt(function, *values):
    try:
        return function(*values)
    except ValueError:
        return None


def matches(text, pattern):
    """LIKE, for patterns without classes."""
    if not pattern:
        return not text.strip(" ")
    if pattern[0] == "%":
        return any(matches(text[skipped:], pattern[1:]) for skipped in range(len(text) + 1))
    return (
        bool(text)
        and pattern[0].lower() in ("_", text[0].lower())
        and matches(text[1:], pattern[1:])
    )


def replaced(text, old, new):
    at = text.lower().find(old.lower()) if old else -1
    return text if at < 0 else text[:at] + new + replaced(text[at + len(old) :], old, new)


def found(sought, text, start=1):
    return text.lower().find(sought.lower(), max(start - 1, 0)) + 1 if sought else 0


def stuffed(text, start, length, new):
    if None in (text, start, length) or not 1 <= start <= len(text) or length < 0:
        return None
    return text[: start - 1] + (new or "") + text[start - 1 + length :]


def months_on(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    last = calendar.monthrange(checked(year, 0 < year < 10000), month + 1)[1]
    return day.replace(year, month + 1, min(day.day, last))


def sunday(day):
    return midnight(day) - timedelta(day.isoweekday() % 7)


def midnight(day):
    return datetime(day.year, day.month, day.day)


def present(*values):
    return [value for value in values if value is not None]


def logic(decisive):
    return lambda *sides: decisive if decisive in sides else None if None in sides else not decisive


def compared(test):
    return lambda a, b: None if None in (a, b) else test(key(a), key(b))


# Numbers
for sign, function in {"+": operator.add, "-": operator.sub, "*": operator.mul}.items():
    for kinds in "ii>i", "ff>f", "if>f":
        form(f"({{}} {sign} {{}})", kinds, function)
    form(
        f"CAST({{}} {sign} {{}} AS decimal(19, 2))", "mm>m", lambda a, b, f=function: cents(f(a, b))
    )
    form(f"(7 {sign} {{}})", "s>i", lambda text, f=function: f(7, whole_in(text)))
form("({} / {})", "ii>i", quotient)
form("({} / {})", "fi>f", operator.truediv)
form("CAST({} / {} AS decimal(19, 2))", "mm>m", lambda a, b: cents(a / b))
form("CAST({} / 3.0 * 1000000 AS bigint)", "i>i", lambda a: quotient(a * 10**6, 3))
form("({} % {})", "ii>i", lambda a, b: a - b * quotient(a, b))
form("CAST({} % {} AS decimal(19, 2))", "mi>m", lambda a, b: a - b * quotient(a, b))
for sign, function in {"&": operator.and_, "|": operator.or_, "^": operator.xor}.items():
    form(f"({{}} {sign} {{}})", "ii>i", function)
form("(~ {})", "i>i", operator.invert)
for kind in "ifm":
    form("(- {})", f"{kind}>{kind}", operator.neg)
    form("ABS({})", f"{kind}>{kind}", abs)
    form("SIGN({})", f"{kind}>{kind}", lambda a: type(a)((a > 0) - (a < 0)))
    form("CAST({} AS bigint)", f"{kind}>i", math.trunc)
    form("CONVERT(float, {})", f"{kind}>f", float)
    form("CAST({} AS bit)", f"{kind}>c", bool)
form("FLOOR({})", "f>f", lambda a: float(math.floor(a)))
form("CAST(CEILING({}) AS bigint)", "m>i", math.ceil)
form("ROUND({}, -1)", "i>i", lambda a: int(cents(Decimal(a) / 10, places=0)) * 10)
form("ROUND({}, 0)", "f>f", lambda a: float(cents(a, places=0)))
form("ROUND({}, 1)", "m>m", lambda a: cents(a, places=1))
form("ROUND({}, 1, 1)", "m>m", lambda a: cents(a, ROUND_DOWN, 1))
form(
    "CAST(CAST({} AS money) AS bigint)",
    "m>i",
    lambda a: int(cents(checked(a, abs(a) < 9e14), places=0)),
)
form("CAST({} AS tinyint)", "i>i", lambda a: checked(a, 0 <= a < 256))
for name in "acos asin atan cos exp log log10 sin sqrt tan degrees radians".split():
    form(f"{name.upper()}({{}})", "f>f", getattr(math, name))
form("ATN2({}, {})", "ii>f", math.atan2)
form("COT({})", "i>f", lambda a: 1 / math.tan(a))
form("SQUARE({})", "f>f", lambda a: a * a)
form("POWER({}, {})", "fi>f", math.pow)
form("PI()", ">f", lambda: math.pi)

# Text
form("({} + {})", "ss>s", operator.add)
form("({} || {})", "ss>s", operator.add)
form("JSON_VALUE('[' + CAST({} AS varchar) + ']', '$[0]')", "i>s", str)
form("CONCAT({}, {})", "si>s", lambda *all: "".join(map(str, present(*all))), True)
form("CONCAT_WS('-', {}, {})", "ss>s", lambda *all: "-".join(present(*all)), True)
form("LEN({})", "s>i", lambda s: len(s.rstrip(" ")))
form("DATALENGTH(CAST({} AS varchar(max)))", "s>i", len)
form("LEFT({}, {})", "si>s", lambda s, n: s[: checked(n, n >= 0)])
form("RIGHT({}, {})", "si>s", lambda s, n: s[max(len(s) - checked(n, n >= 0), 0) :])
form(
    "SUBSTRING({}, {}, {})",
    "sii>s",
    lambda s, at, n: checked(s[max(at - 1, 0) : max(at + n - 1, 0)], n >= 0),
)
form("STUFF({}, {}, {}, {})", "siis>s", stuffed, True)
form("REPLACE({}, {}, {})", "sss>s", replaced)
form("TRANSLATE({}, 'a1', '_b')", "s>s", lambda s: s.translate(str.maketrans("aA1", "__b")))
form("CHARINDEX({}, {})", "ss>i", found)
form("CHARINDEX({}, {}, {})", "ssi>i", found)
form(
    "PATINDEX('%[0-9]%', {})",
    "s>i",
    lambda s: next((n for n, c in enumerate(s, 1) if c.isdigit()), 0),
)
form(
    "REPLICATE({}, {} % 4)", "si>s", lambda s, n: s * (abs(n) % 4) if n >= 0 or n % 4 == 0 else None
)
form("SPACE(ABS({}) % 3)", "i>s", lambda n: " " * (abs(n) % 3))
form("REVERSE({})", "s>s", lambda s: s[::-1])
form("QUOTENAME({})", "s>s", lambda s: f"[{s.replace(']', ']]')}]")
for name, method in {"UPPER": str.upper, "LOWER": str.lower}.items():
    form(f"{name}({{}})", "s>s", method)
for name, method in {"TRIM": str.strip, "LTRIM": str.lstrip, "RTRIM": str.rstrip}.items():
    form(f"{name}({{}})", "s>s", lambda s, method=method: method(s, " "))
for name in "ASCII", "UNICODE":
    form(f"{name}({{}})", "s>i", lambda s: ord(s[0]) if s else None)
for name in "CHAR", "NCHAR":
    form(f"{name}(65 + ABS({{}}) % 26)", "i>s", lambda n: chr(65 + abs(n) % 26))
form("CAST({} AS varchar(2))", "i>s", lambda n: str(n) if len(str(n)) <= 2 else "*")
form("CAST({} AS char(3))", "s>s", lambda s: s[:3].ljust(3))
form("CAST(CAST({} AS decimal(19, 2)) AS varchar)", "m>s", lambda m: str(cents(m) + 0))
form("CAST({} AS bigint)", "s>i", whole_in)
form("TRY_CAST({} AS bigint)", "s>i", lambda s: attempt(whole_in, s))
form("STR({}, 4)", "i>s", lambda n: f"{n:4}" if len(str(n)) <= 4 else "****")
form("FORMAT({}, 'N0')", "i>s", "{:,}".format)
form("ISNUMERIC(CAST({} AS varchar))", "i>i", lambda n: int(n is not None), True)

# Dates
for part, months in {"year": 12, "qq": 3, "m": 1}.items():
    begun = lambda d, months=months: (d.year * 12 + d.month - 1) // months  # noqa: E731
    form(
        f"DATEADD({part}, {{}}, {{}})", "id>d", lambda n, d, months=months: months_on(d, n * months)
    )
    form(f"DATEDIFF({part}, {{}}, {{}})", "dd>i", lambda a, b, begun=begun: begun(b) - begun(a))
for part, size in {"dy": 86400, "dd": 86400, "hh": 3600, "mi": 60, "ss": 1}.items():
    span = timedelta(seconds=size)
    form(f"DATEADD({part}, {{}}, {{}})", "id>d", lambda n, d, span=span: d + n * span)
    form(
        f"DATEDIFF_BIG({part}, {{}}, {{}})",
        "dd>i",
        lambda a, b, span=span: (b - ZERO) // span - (a - ZERO) // span,
    )
    form(f"DATETRUNC({part}, {{}})", "d>d", lambda d, span=span: d - (d - ZERO) % span)
form("DATEDIFF(week, {}, {})", "dd>i", lambda a, b: (sunday(b) - sunday(a)).days // 7)
form("DATETRUNC(week, {})", "d>d", sunday)
form(
    "DATEPART(week, {})",
    "d>i",
    lambda d: (sunday(d) - sunday(datetime(d.year, 1, 1))).days // 7 + 1,
)
form("DATEPART(isowk, {})", "d>i", lambda d: d.isocalendar().week)
form("DATEPART(weekday, {})", "d>i", lambda d: d.isoweekday() % 7 + 1)
form("DATEPART(ms, {})", "d>i", lambda d: d.microsecond // 1000)
form("DATENAME(month, {})", "d>s", lambda d: calendar.month_name[d.month])
for name in "year", "month", "day":
    form(f"{name.upper()}({{}})", "d>i", operator.attrgetter(name))
form("({} - {} % 1000)", "di>d", lambda d, n: d - timedelta(math.fmod(n, 1000)))
form("({} - {})", "dd>d", lambda a, b: ZERO + (a - b))
form("CAST({} AS int)", "d>i", lambda d: (d + timedelta(hours=12) - ZERO).days)
form("CAST(CAST({} AS date) AS datetime)", "d>d", midnight)
form(
    "CAST(EOMONTH({}) AS datetime)",
    "d>d",
    lambda d: datetime(d.year, d.month, calendar.monthrange(d.year, d.month)[1]),
)
form(
    "CAST(DATEFROMPARTS(2020, {}, {}) AS datetime)",
    "ii>d",
    lambda month, day: datetime(2020, month, day),
)
form(
    "DATETIMEFROMPARTS(1999, 12, 31, {}, 0, 0, 0)", "i>d", lambda hour: datetime(1999, 12, 31, hour)
)
form("CONVERT(varchar, {}, 103)", "d>s", lambda d: f"{d.day:02}/{d.month:02}/{d.year:04}")
form(
    "CONVERT(datetime, CONVERT(varchar, {}, 104), 104)",
    "d>d",
    lambda d: checked(midnight(d), d.year >= 1753),
)
form(
    "CAST(CAST({} AS varchar) AS datetime)",
    "d>d",
    lambda d: checked(d.replace(second=0, microsecond=0), d.year >= 1753),
)
form(
    "ISDATE(CONVERT(varchar, {}, 103))",
    "d>i",
    lambda d: int(bool(d and d.day <= 12 and d.year >= 1753)),
    True,
)

# Conditions and choices. Floats are left out of comparisons, where the last digit would decide.
COMPARISONS = {"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
for kinds in "ii", "im", "ss", "dd":
    for sign, name in COMPARISONS.items():
        if kinds != "ss" or sign in ("=", "<>"):
            form(f"({{}} {sign} {{}})", f"{kinds}>c", compared(getattr(operator, name)), True)
    form("({} IS DISTINCT FROM {})", f"{kinds}>c", lambda a, b: key(a) != key(b), True)
equal, at_most = compared(operator.eq), compared(operator.le)
form(
    "({} BETWEEN {} AND {})",
    "iii>c",
    lambda a, b, c: logic(False)(at_most(b, a), at_most(a, c)),
    True,
)
form("({} IN ({}, {}))", "sss>c", lambda a, b, c: logic(True)(equal(a, b), equal(a, c)), True)
form(
    "({} LIKE REPLACE({}, '[', ''))",
    "ss>c",
    lambda s, pattern: matches(s, pattern.replace("[", "")),
)
form("({} AND {})", "cc>c", logic(False), True)
form("({} OR {})", "cc>c", logic(True), True)
form("(NOT {})", "c>c", operator.not_)
for kind in "ifmsd":
    form("({} IS NULL)", f"{kind}>c", lambda a: a is None, True)
    form("IIF({}, {}, {})", f"c{kind * 2}>{kind}", lambda test, a, b: a if test else b, True)
    form("CASE WHEN {} THEN {} END", f"c{kind}>{kind}", lambda test, a: a if test else None, True)
    form("COALESCE({}, {})", f"{kind * 2}>{kind}", lambda a, b: b if a is None else a, True)
    form("CHOOSE({}, {}, {})", f"i{kind * 2}>{kind}", lambda n, a, b: {1: a, 2: b}.get(n), True)
for kind in "imd":
    form(
        "GREATEST({}, {})",
        f"{kind * 2}>{kind}",
        lambda *all: max(present(*all), default=None),
        True,
    )
    form("LEAST({}, {})", f"{kind * 2}>{kind}", lambda *all: min(present(*all), default=None), True)
for kind in "imsd":
    form(
        "CASE {} WHEN {} THEN 1 WHEN {} THEN 2 ELSE 0 END",
        f"{kind * 3}>i",
        lambda a, b, c: 1 if equal(a, b) else 2 if equal(a, c) else 0,
        True,
    )
    form("NULLIF({}, {})", f"{kind * 2}>{kind}", lambda a, b: None if equal(a, b) else a, True)
form(
    "ISNULL({}, {})", "im>i", lambda a, b: math.trunc(b) if a is None and b is not None else a, True
)
