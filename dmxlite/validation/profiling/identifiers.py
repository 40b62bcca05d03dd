"""Recognise columns that name rows, or groups of rows, rather than describe them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.validation.profiling.reading import NUMBER, is_whole, row_hashes

MOST_STATES = 100  # The default of MAXIMUM_STATES.
_FEW_STATES = 10
_ID_WORDS = frozenset({"id", "key", "guid", "uuid"})
_CODE_WORDS = frozenset({"code", "zip", "postcode", "zipcode"})
_NUMBER_WORDS = frozenset({"code", "no", "nr", "nbr", "num", "number"})
# Those who usually have several rows each, and about whom a model is later asked afresh.
_SUBJECT = re.compile(
    "account|client|cust|customer|employee|household|member|participant|patient|person|player|"
    "policy|respondent|student|subject|user|visitor"
)
# A name that is run together may end in `id`, as `caseid` does. These only seem to.
_NO_ID = re.compile(
    r"(paid|said|caid|braid|acid|valid|solid|liquid|fluid|lipid|humid|rapid|hybrid|grid|covid|void"
    r"|roid|noid|loid|morbid|pyramid|madrid|orchid)$|^(aid|arid|bid|did|kid|lid|mid|raid)$"
)
_TIME_WORDS = frozenset({"date", "year", "week", "period", "timestamp"})
_BIRTH_WORDS = frozenset({"birth", "birthdate", "birthday", "born", "dob"})
_PERSONAL = re.compile(r"(address(line)?|email|phone(number)?|(first|middle|last|sur|full)name)$")
_LONGEST_ADDRESS = 80  # On average. A column of longer texts holds messages.
_TWO_WORDS, _FOUR_WORDS = (rf"(\pL\pL\S*\s+.*?){{{gaps}}}\pL\pL" for gaps in (1, 3))
_ROWS_PER_STATE = 10  # With so many rows each, a short phrase is better learnt whole.


def find_key(names: Sequence[str], columns: Mapping[int, pa.Array]) -> int | None:
    """Return the position of a column that can be the key, preferring an identifier's name.

    A measure or a remark that happens to be unique is no key.
    """
    for position in sorted(columns, key=lambda column: not is_named_as_id(names[column])):
        name, values = names[position], columns[position]
        if values.type == pa.string():
            is_key = _is_unique(values) and not is_free_text(name, values)
        elif is_named_as_id(name) and is_whole(values):
            is_key = _is_unique(values)
        else:
            is_key = _counts_rows(name, values)
        if is_key:
            return position
    return None


def names_rows(name: str, values: pa.Array, sample: pa.Array) -> str | None:
    """Say why a column's values are too seldom repeated to learn from, or return None."""
    is_label = is_named_as_id(name) or name.lower().endswith("name")
    if _counts_rows(name, values) or (is_label and _is_mostly_unique(sample, MOST_STATES)):
        return "it looks like an identifier"
    if sample.type != pa.string():
        return None
    if _is_varied(sample) and (reason := _mixed_numbers(sample)):
        return reason
    return "it looks like an identifier" if _is_mostly_unique(sample, _FEW_STATES) else None


def too_varied(values: pa.Array) -> str | None:
    """Say why a column of text has too many states to be predicted, or return None."""
    if values.type != pa.string() or not _is_varied(values):
        return None
    return _mixed_numbers(values) or "it looks like an identifier or free text"


def is_free_text(name: str, values: pa.Array) -> bool:
    """Say whether a column is better read as words than as states."""
    if values.type != pa.string() or is_named_as_id(name):
        return False
    present = values.drop_null()
    count = len(present.unique())

    def share(pattern: str) -> float:
        return int(pc.match_substring_regex(present, pattern).true_count) / max(1, len(present))

    if (count > MOST_STATES or _is_varied(values)) and share(_FOUR_WORDS) > 1 / 2:
        return True
    if name.lower().endswith("name") or count * _ROWS_PER_STATE <= len(present):
        return False
    return _is_varied(values) and share(_TWO_WORDS) > 1 / 3


def is_named_as_id(name: str) -> bool:
    """Say whether a name is one such as `CustomerId`, `caseid` or `ZipCode`."""
    return is_named_as_group(name) or bool(_CODE_WORDS.intersection(words_of(name)[-1:]))


def is_named_as_group(name: str) -> bool:
    """Say whether a name is an identifier's, and not that of a code for a category."""
    if not (words := words_of(name)) or is_named_as_time(name):
        return False
    if words[-1] in _NUMBER_WORDS:
        return len(words) > 1 and bool(_SUBJECT.fullmatch(words[-2]))
    is_run_together = words[-1].endswith("id") and not _NO_ID.search(words[-1])
    return is_run_together or words[-1] in _ID_WORDS or words[0] == "id"


def is_named_as_subject(name: str) -> bool:
    """Say whether a name is one such as `Patient` or `userid`, and not `PatientAge`."""
    words = [word for word in words_of(name) if word not in {"name", *_ID_WORDS, *_NUMBER_WORDS}]
    return bool(words and _SUBJECT.fullmatch(words[-1].removesuffix("id")))


def is_named_as_time(name: str) -> bool:
    """Say whether a name is one such as `FiscalYear` or `OrderDateKey`, and not `HoursPerWeek`."""
    words = [word for word in words_of(name) if word not in _ID_WORDS]
    return bool(words) and words[-1] in _TIME_WORDS and "per" not in words


def is_time(name: str, values: pa.Array) -> bool:
    """Say whether a column may tell when each row happened, as a birth date does not."""
    fits = pa.types.is_temporal(values.type) or (is_named_as_time(name) and is_whole(values))
    return fits and not _BIRTH_WORDS.intersection(words_of(name))


def is_personal(name: str, values: pa.Array) -> bool:
    """Say whether a column holds many people's names, or ways to reach them."""
    if values.type != pa.string() or not _PERSONAL.search("".join(words_of(name))):
        return False
    is_short = (pc.mean(pc.utf8_length(values)).as_py() or 0) < _LONGEST_ADDRESS
    return bool(is_short) and len(values.unique()) > MOST_STATES


def words_of(name: str) -> list[str]:
    """Return the words of a column's name, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_mostly_unique(values: pa.Array, few: int) -> bool:
    return bool(pc.count_distinct(values).as_py() > max(few, (len(values) - values.null_count) / 2))


def _is_varied(texts: pa.Array) -> bool:
    """Whether most values differ, or the commonest states cover under half of them."""
    counts = np.sort(texts.drop_null().value_counts().field("counts").to_numpy())[::-1]
    return _is_mostly_unique(texts, _FEW_STATES) or 2 * counts[:MOST_STATES].sum() < counts.sum()


def _mixed_numbers(texts: pa.Array) -> str | None:
    present = texts.drop_null()
    words = present.filter(pc.invert(pc.match_substring_regex(present, NUMBER)))
    if 0 < len(words) < len(present) / 2 and len(words.unique()) <= _FEW_STATES:
        return f"it is mostly numbers, but also text such as {pc.min(words).as_py()[:40]!r}"
    return None


def _counts_rows(name: str, values: pa.Array) -> bool:
    """Whether it gives each row its own whole number, with hardly a gap, and is no year or week."""
    if values.type != pa.int64() or is_named_as_time(name):
        return False
    ends = pc.min_max(values).as_py()
    return ends["max"] - ends["min"] < 1.1 * len(values) and _is_unique(values)


def _is_unique(values: pa.Array) -> bool:
    if values.null_count or len(first := values[:1000]) > len(first.unique()):
        return False
    hashes = np.sort(row_hashes([values]))
    return bool((hashes[1:] != hashes[:-1]).all())
