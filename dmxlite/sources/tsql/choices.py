"""CASE, and the functions that pick one of their arguments."""

from collections.abc import Sequence

from dmxlite.sources.tsql.conversions import as_condition, coerced, converted, unified
from dmxlite.sources.tsql.operators import comparable
from dmxlite.sources.tsql.types import Family
from dmxlite.sources.tsql.values import Value, fill


def case(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """There is one result more than there are conditions."""
    *chosen, otherwise = unified(results)
    branches = " ".join(
        f"WHEN {as_condition(condition).sql} THEN {result.sql}"
        for condition, result in zip(conditions, chosen, strict=True)
    )
    return Value(f"CASE {branches} ELSE {otherwise.sql} END", otherwise.type)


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
    if value.file_text and value.file_text.is_guessed and _is_word(other):
        # NULLIF(Age, 'NA'): the column has been read as numbers or dates, so it holds no such word.
        return value
    # Only constants keep their SQL, since their conversions depend on them.
    sides = [
        side if side.is_constant and "$" not in side.sql else Value(f"${place}", side.type)
        for place, side in enumerate((value, other))
    ]
    left, right = comparable(sides)
    return Value(
        fill(f"CASE WHEN {left} = {right} THEN NULL ELSE $0 END", value, other), value.type
    )


def _is_word(value: Value) -> bool:
    text = value.constant
    return (
        isinstance(text, str)
        and not any(map(str.isdigit, text))
        and text.lower() not in ("true", "false", "")
    )


def extreme(function: str, *choices: Value) -> Value:
    """GREATEST or LEAST, which pass over NULL."""
    results = unified(choices)
    if not results[0].type.is_text:
        return Value(f"{function}({', '.join(result.sql for result in results)})", results[0].type)
    pair = f"CASE WHEN $0 IS NOT NULL THEN [{Value('$0', results[0].type).key}, $0] END"
    pairs = ", ".join(fill(pair, result) for result in results)
    return Value(f"{function}({pairs})[2]", results[0].type)
