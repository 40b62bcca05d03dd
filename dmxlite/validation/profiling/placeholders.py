"""Find words that stand for a missing value, but that a source keeps as text unless it is told."""

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType
from dmxlite.sources.values.arrays import is_text
from dmxlite.sources.values.notation import apparent_type, is_missing_mark
from dmxlite.validation.profiling.identifiers import is_named_as_id
from dmxlite.validation.profiling.reading import NUMBER

# Not NA, which may be Namibia.
_NULL_WORDS = ("null", "n/a", "#n/a")
# With no more different numbers than this, a word is as good a state as they are: 2, 4, more.
_FEW_VALUES = 10


def find_placeholders(table: pa.Table, target: int) -> dict[int, list[str]]:
    """Return, by column, the few words among many numbers or dates, or else NULL and its like.

    A state of the target is never one, since a source's MISSING option holds for every column.
    """
    texts = {
        position: column.unique().cast(pa.string()).drop_null()
        for position, column in enumerate(table.columns)
        if is_text(column.type)
    }
    among_values = {
        position: words
        for position, distinct in texts.items()
        if not is_named_as_id(table.column_names[position])
        and (words := _words_among_values(distinct)) is not None
    }
    found = {
        position: among_values.get(position, _among(distinct, _NULL_WORDS))
        for position, distinct in texts.items()
    }
    if target in texts and target not in among_values:
        states = {_key(state) for state in texts[target].to_pylist()} - set(_NULL_WORDS)
        found = {n: words for n, words in found.items() if states.isdisjoint(map(_key, words))}
    return {position: sorted(words) for position, words in found.items() if words}


def without_words(table: pa.Table, words: dict[int, list[str]]) -> pa.Table:
    """Return the table with null in place of each column's words."""
    for position, own in words.items():
        text = table[position].cast(pa.string())
        kept = pc.if_else(pc.is_in(text, pa.array(own)), None, text)
        table = table.set_column(position, table.column_names[position], kept)
    return table


def _words_among_values(distinct: pa.Array) -> list[str] | None:
    """Return the words in a column of many numbers, or many dates; None if it is not one."""
    others = distinct.filter(pc.invert(pc.match_substring_regex(distinct, NUMBER)))
    value_count, words = len(distinct) - len(others), []
    types = {DataType.DOUBLE} if value_count else set()
    for scalar in others:
        cell = scalar.as_py().strip()
        if is_missing_mark(cell):
            continue
        if (apparent := apparent_type(cell)) is DataType.TEXT:
            words.append(scalar.as_py())
        else:
            types.add(apparent)
            value_count += 1
        if len(words) > _FEW_VALUES:
            return None
    return words if value_count > _FEW_VALUES and len(types) == 1 else None


def _among(distinct: pa.Array, words: tuple[str, ...]) -> list[str]:
    keys = pc.ascii_lower(pc.utf8_trim_whitespace(distinct))
    return list(distinct.filter(pc.is_in(keys, pa.array(words))).to_pylist())


def _key(word: str) -> str:
    return word.strip().lower()
