"""A column's states in queries: checking one that a statement names, and the ranges of buckets."""

from collections.abc import Sequence

import pyarrow as pa

from dmxlite.cases.attributes import UNSEEN, Buckets, Coding, Existence, Field, Numbers, States
from dmxlite.cases.schema import DataType, Scalar, spell, state_key
from dmxlite.cases.store import Coded
from dmxlite.catalog.objects import Structure
from dmxlite.engine.evaluator.values import TableType
from dmxlite.errors import BindError, Span, bracket, did_you_mean

RANGE_FUNCTIONS = ("RangeMin", "RangeMid", "RangeMax")


def require_state(state: Scalar, field: Field, structure: Structure, span: Span) -> None:
    """Refuse a state that neither a case-level field nor its structure's column has.

    Such a state is usually a misspelling.
    """
    coding = field.coding
    if isinstance(coding, Existence):
        own: Sequence[Scalar] = coding.labels
    elif isinstance(coding, States) and coding.code(state) == UNSEEN:
        own = coding.values
    else:
        return
    stored = structure.store.columns.get(field.structure_column) if structure.store else None
    others = stored.states if isinstance(stored, Coded) else ()
    if coding.data_type is DataType.TEXT:  # Existence is asked for in text, whatever the column.
        others = tuple(map(spell, others))
    require_among(state, (*own, *others), f"{bracket(field.name)} has no state", span)


def require_among(value: Scalar, states: Sequence[Scalar], complaint: str, span: Span) -> None:
    """Refuse a value that is not one of `states`, with a message that starts with `complaint`.

    TRUE and FALSE always pass, because neither can be a misspelling.
    """
    if not isinstance(value, bool) and state_key(value) not in map(state_key, states):
        hint = did_you_mean(spell(value), map(spell, states))
        raise BindError(f"{complaint} {spell(value)!r}", span=span, hint=hint)


def bucket_ranges(coding: Coding) -> tuple[pa.Array, ...]:
    """Return each state's lower bound, midpoint and upper bound, or nothing if it has none.

    A continuous column counts as one bucket.
    """
    if isinstance(coding, Numbers):
        coding = Buckets(coding.data_type, (coding.low, coding.high))
    return (coding.lows, coding.shown, coding.highs) if isinstance(coding, Buckets) else ()


def with_ranges(table: TableType, coding: Coding) -> TableType:
    """Add `bucket_ranges` as hidden columns to a table whose first column lists states."""
    for function in RANGE_FUNCTIONS if isinstance(coding, Buckets | Numbers) else ():
        table = table.answering(function, table.columns[0].name, coding.data_type)
    return table
