"""Translates CASE, and the functions that pick one of their arguments."""

from collections.abc import Sequence

from dmxlite.sources.tsql.conversions import as_condition, coerced, converted, unified
from dmxlite.sources.tsql.operators import comparable
from dmxlite.sources.tsql.types import TypeFamily
from dmxlite.sources.tsql.values import SqlValue, fill, is_costly


def case(conditions: Sequence[SqlValue], results: Sequence[SqlValue]) -> SqlValue:
    """Translate `CASE WHEN condition THEN result ...`, with one result more for ELSE."""
    *chosen, otherwise = unified(results)
    branches = " ".join(
        f"WHEN {as_condition(condition).sql} THEN {result.sql}"
        for condition, result in zip(conditions, chosen, strict=True)
    )
    return SqlValue(f"CASE {branches} ELSE {otherwise.sql} END", otherwise.type)


def simple_case(
    subject: SqlValue, candidates: Sequence[SqlValue], results: Sequence[SqlValue]
) -> SqlValue:
    """Translate `CASE subject WHEN candidate THEN result ...`, with one result more for ELSE."""
    tests, sides = _equalities(subject, candidates)
    results = unified(results)
    *places, otherwise = (f"${len(sides) + number}" for number in range(len(results)))
    branches = " ".join(map("WHEN {} THEN {}".format, tests, places))
    return SqlValue(
        fill(f"CASE {branches} ELSE {otherwise} END", *sides, *results), results[0].type
    )


def _equalities(subject: SqlValue, candidates: Sequence[SqlValue]) -> tuple[list[str], list[str]]:
    """Return templates for whether `subject` equals each candidate, and the SQL that fills them,
    its own first.
    """
    tests, sides = [], [subject.sql]
    for candidate in candidates:
        if is_costly(subject.sql):
            left, right = comparable([SqlValue("$0", subject.type), candidate])
            tests.append(f"{left} = ${len(sides)}")
            sides.append(right)
        else:
            tests.append(f"${len(sides)}")
            sides.append(" = ".join(comparable([subject, candidate])))
    return tests, sides


def choose(position: SqlValue, *choices: SqlValue) -> SqlValue:
    """Translate CHOOSE."""
    results = unified(choices)
    branches = " ".join(f"WHEN {place} THEN ${place}" for place in range(1, len(results) + 1))
    return SqlValue(fill(f"CASE $0 {branches} END", position, *results), results[0].type)


def coalesce(*choices: SqlValue) -> SqlValue:
    """Translate COALESCE, whose result has the highest of its arguments' types."""
    results = unified(choices)
    return SqlValue(f"coalesce({', '.join(result.sql for result in results)})", results[0].type)


def as_type_of(value: SqlValue, stand_in: SqlValue) -> SqlValue:
    """Convert the stand-in for a missing value to that value's type."""
    is_cut = value.type.is_text and value.type.length
    return converted(stand_in, value.type) if is_cut else coerced(stand_in, value.type)


def is_null(value: SqlValue, stand_in: SqlValue) -> SqlValue:
    """Translate ISNULL, whose result has its first argument's type."""
    if value.type.family is TypeFamily.NULL:
        return SqlValue(stand_in.sql, stand_in.type)
    return SqlValue(f"coalesce({value.sql}, {as_type_of(value, stand_in).sql})", value.type)


def null_if(value: SqlValue, other: SqlValue) -> SqlValue:
    """Translate NULLIF."""
    (test,), sides = _equalities(value, [other])
    return SqlValue(fill(f"CASE WHEN {test} THEN NULL ELSE $0 END", *sides), value.type)


def extreme(function: str, *choices: SqlValue) -> SqlValue:
    """Translate GREATEST or LEAST, which pass over NULL."""
    results = unified(choices)
    if not results[0].type.is_text:
        return SqlValue(
            f"{function}({', '.join(result.sql for result in results)})", results[0].type
        )
    pair = f"CASE WHEN $0 IS NOT NULL THEN [{SqlValue('$0', results[0].type).key}, $0] END"
    pairs = ", ".join(fill(pair, result) for result in results)
    return SqlValue(f"{function}({pairs})[2]", results[0].type)
