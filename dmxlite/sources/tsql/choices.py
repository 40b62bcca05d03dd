"""CASE, and the functions that pick one of their arguments."""

from collections.abc import Sequence

from dmxlite.sources.tsql.conversions import as_condition, coerced, converted, unified
from dmxlite.sources.tsql.operators import comparable
from dmxlite.sources.tsql.types import Family
from dmxlite.sources.tsql.values import Value, fill, is_costly


def case(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """There is one result more than there are conditions."""
    *chosen, otherwise = unified(results)
    branches = " ".join(
        f"WHEN {as_condition(condition).sql} THEN {result.sql}"
        for condition, result in zip(conditions, chosen, strict=True)
    )
    return Value(f"CASE {branches} ELSE {otherwise.sql} END", otherwise.type)


def simple_case(subject: Value, candidates: Sequence[Value], results: Sequence[Value]) -> Value:
    """`CASE subject WHEN candidate THEN result ...`, with one result more for ELSE."""
    tests, sides = _equalities(subject, candidates)
    results = unified(results)
    *places, otherwise = (f"${len(sides) + number}" for number in range(len(results)))
    branches = " ".join(map("WHEN {} THEN {}".format, tests, places))
    return Value(fill(f"CASE {branches} ELSE {otherwise} END", *sides, *results), results[0].type)


def _equalities(subject: Value, candidates: Sequence[Value]) -> tuple[list[str], list[str]]:
    """Templates for whether `subject` equals each candidate, and what fills them, itself first."""
    tests, sides = [], [subject.sql]
    for candidate in candidates:
        if is_costly(subject.sql):
            left, right = comparable([Value("$0", subject.type), candidate])
            tests.append(f"{left} = ${len(sides)}")
            sides.append(right)
        else:
            tests.append(f"${len(sides)}")
            sides.append(" = ".join(comparable([subject, candidate])))
    return tests, sides


def choose(position: Value, *choices: Value) -> Value:
    results = unified(choices)
    branches = " ".join(f"WHEN {place} THEN ${place}" for place in range(1, len(results) + 1))
    return Value(fill(f"CASE $0 {branches} END", position, *results), results[0].type)


def coalesce(*choices: Value) -> Value:
    results = unified(choices)
    return Value(f"coalesce({', '.join(result.sql for result in results)})", results[0].type)


def as_type_of(value: Value, stand_in: Value) -> Value:
    """What stands in for a missing value, in that value's type."""
    is_cut = value.type.is_text and value.type.length
    return converted(stand_in, value.type) if is_cut else coerced(stand_in, value.type)


def is_null(value: Value, stand_in: Value) -> Value:
    if value.type.family is Family.NULL:
        return Value(stand_in.sql, stand_in.type)
    return Value(f"coalesce({value.sql}, {as_type_of(value, stand_in).sql})", value.type)


def null_if(value: Value, other: Value) -> Value:
    (test,), sides = _equalities(value, [other])
    return Value(fill(f"CASE WHEN {test} THEN NULL ELSE $0 END", *sides), value.type)


def extreme(function: str, *choices: Value) -> Value:
    """GREATEST or LEAST, which pass over NULL."""
    results = unified(choices)
    if not results[0].type.is_text:
        return Value(f"{function}({', '.join(result.sql for result in results)})", results[0].type)
    pair = f"CASE WHEN $0 IS NOT NULL THEN [{Value('$0', results[0].type).key}, $0] END"
    pairs = ", ".join(fill(pair, result) for result in results)
    return Value(f"{function}({pairs})[2]", results[0].type)
