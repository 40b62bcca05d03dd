"""Keeps a spreadsheet from running the text of a CSV file as a formula.

The guard is one leading apostrophe. A formula that already has apostrophes before it gets another,
so that taking one away always gives the text back. The shell may import this module, as it may
`errors`.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.errors import counted

_BRACKET_OR_OPERATOR = r"[-+*/^&=<>|!%()\[\]{}]"
# Some spreadsheets skip white space before a formula. Phone numbers have no letter, and handles
# no operator.
_FORMULA = rf"(?s)^['\s]*(=|[-+@].*(\pL.*{_BRACKET_OR_OPERATOR}|{_BRACKET_OR_OPERATOR}.*\pL))"
_FIRST_BYTES = np.isin(np.arange(256), list(b"=+-@' \t\n\f\r"))


class FormulaGuard:
    """Guards the text of one result, unless it is to stay raw, and counts what it changes."""

    def __init__(self, is_raw: bool) -> None:
        self._is_raw = is_raw
        self._count = 0

    def rows(self, rows: pa.Table) -> pa.Table:
        """Return the rows with a guard on each text that looks like a formula."""
        for position, column in enumerate(rows.columns):
            if _is_text(column.type):
                texts = self._guarded(column.cast(pa.large_string()).combine_chunks())
                rows = rows.set_column(position, rows.field(position).name, texts)
        return rows

    def names(self, names: Sequence[str]) -> list[str]:
        """Return the column names with a guard on each that looks like a formula."""
        return list(self._guarded(pa.array(names, pa.large_string())).to_pylist())

    def notice(self, raw_option: str) -> str | None:
        """Return what to tell the user, or None if no value was changed."""
        if not self._count:
            return None
        return (
            f"{counted(self._count, 'value')} that a spreadsheet could run as a formula got a "
            f"leading apostrophe; {raw_option} leaves it out"
        )

    def _guarded(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        if self._is_raw or not _may_hold_formulas(texts):
            return texts
        is_formula = pc.match_substring_regex(texts, _FORMULA)
        self._count += is_formula.true_count
        return pc.if_else(is_formula, pc.binary_replace_slice(texts, 0, 0, "'"), texts)


def remove_guards(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Return rows that were read from a file, with their text as it was before it was guarded."""
    columns = [_unguarded(column) if _is_text(column.type) else column for column in rows.columns]
    return pa.record_batch(columns, schema=rows.schema)


def remove_name_guards(names: Sequence[str]) -> list[str]:
    """Return the names in a header as they were before they were guarded."""
    return list(_unguarded(pa.array(names, pa.string())).to_pylist())


def _is_text(datatype: pa.DataType) -> bool:
    if pa.types.is_dictionary(datatype):
        datatype = datatype.value_type
    return datatype in (pa.string(), pa.large_string(), pa.string_view())


def _may_hold_formulas(texts: pa.LargeStringArray) -> bool:
    """Rule out most columns by their values' first bytes, which is far quicker than the pattern."""
    _, offsets, utf8 = texts.buffers()
    if not (len(texts) and utf8):
        return False
    starts = np.frombuffer(offsets, np.int64, len(texts), texts.offset * 8)
    return bool(_FIRST_BYTES[np.frombuffer(utf8, np.uint8).take(starts, mode="clip")].any())


def _unguarded(texts: pa.Array) -> pa.Array:
    has_apostrophe = pc.starts_with(texts, "'")
    if not has_apostrophe.true_count:
        return texts
    is_guarded = pc.and_(has_apostrophe, pc.match_substring_regex(texts, _FORMULA))
    return pc.if_else(is_guarded, pc.binary_replace_slice(texts, 0, 1, ""), texts)
