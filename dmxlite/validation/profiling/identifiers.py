"""Recognise columns that name rows rather than describe them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.validation.profiling.reading import NUMBER, is_whole, row_hashes

MOST_STATES = 100  # The default of MAXIMUM_STATES.
_FEW_STATES = 10
_ID_WORDS = frozenset({"id", "key", "guid", "uuid", "code", "zip", "postcode"})


def find_key(names: Sequence[str], columns: Mapping[int, pa.Array]) -> int | None:
    """Return the position of a column that can be the key, preferring an identifier's name.

    A measure that happens to be unique is no key.
    """
    for position in sorted(columns, key=lambda column: not is_named_as_id(names[column])):
        values = columns[position]
        is_id = values.type == pa.string() or (is_named_as_id(names[position]) and is_whole(values))
        if _is_unique(values) if is_id else _counts_rows(values):
            return position
    return None


def names_rows(name: str, values: pa.Array, sample: pa.Array) -> str | None:
    """Say why a column seems to identify something, or return None."""
    is_label = is_named_as_id(name) or name.lower().endswith("name")
    if (is_label and len(sample.unique()) > MOST_STATES) or _counts_rows(values):
        return "it looks like an identifier"
    return too_varied(sample)


def too_varied(values: pa.Array) -> str | None:
    """Say why a column of text has too many states to learn from, or return None."""
    if values.type != pa.string():
        return None
    present = values.drop_null()
    counts = np.sort(present.value_counts().field("counts").to_numpy())[::-1]
    is_mostly_unique = len(counts) > max(_FEW_STATES, len(present) / 2)
    if not is_mostly_unique and 2 * counts[:MOST_STATES].sum() >= len(present):
        return None
    words = present.filter(pc.invert(pc.match_substring_regex(present, NUMBER)))
    if 0 < len(words) < len(present) / 2 and len(words.unique()) <= _FEW_STATES:
        return f"it is mostly numbers, but also text such as {pc.min(words).as_py()[:40]!r}"
    return "it looks like an identifier or free text"


def is_named_as_id(name: str) -> bool:
    """Say whether a name's last word is one such as `Id`, `Key` or `Code`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return bool(words) and words[-1].lower() in _ID_WORDS


def _counts_rows(values: pa.Array) -> bool:
    """Whether it gives each row its own whole number, with hardly a gap."""
    if values.type != pa.int64():
        return False
    ends = pc.min_max(values).as_py()
    return ends["max"] - ends["min"] < 1.1 * len(values) and _is_unique(values)


def _is_unique(values: pa.Array) -> bool:
    if values.null_count or len(first := values[:1000]) > len(first.unique()):
        return False
    hashes = np.sort(row_hashes([values]))
    return bool((hashes[1:] != hashes[:-1]).all())
