"""Putting off the shuffle of many cases, for models that only add them up.

Such a model reads its samples from the first cases, so only those are put in hash order. The rest
are shuffled when anything else first reads a column. The model is the same, but for rounding.
"""

from collections.abc import Iterator, Mapping, Sequence
from threading import Lock

import numpy as np
import pyarrow as pa

from dmxlite.cases.hashing import case_order, hash_keys
from dmxlite.cases.missing import are_many_numbers
from dmxlite.cases.moments import FIRST_VALUES
from dmxlite.cases.schema import Column, ContentType, Table
from dmxlite.cases.store import Stored, take
from dmxlite.common.arrays import CACHED_NUMBERS, Indices
from dmxlite.runtime.threads import ordered_map

# The largest sample that such a model may read: one chunk of `Cases`.
SAMPLED_CASES = 2**15
# Fewer fit the processor's cache, where shuffling them costs little more than copying them.
FEWEST_CASES = 750_000
_SPARE = 1.05  # How many hashes fall under a bound is a matter of chance.
_SHUFFLING = Lock()  # Not one for each store, which could then not be sent to a cluster.


class LateColumns(Mapping[str, Stored]):
    """A store's columns, which shuffle themselves when one is first looked up."""

    def __init__(self, columns: Mapping[str, Stored], key: str, seed: int) -> None:
        self.as_they_stand = columns  # The first `SAMPLED_CASES` are in order, and perhaps all.
        self._key, self._seed = key, seed
        self._is_shuffled = False

    def __getitem__(self, name: str) -> Stored:
        with _SHUFFLING:
            if not self._is_shuffled:
                columns = self.as_they_stand
                rows = case_order({self._key: columns[self._key]}, self._seed, int).rows
                # Not on the pool, whose threads may all be waiting for this lock.
                self.as_they_stand = {name: take(own, rows) for name, own in columns.items()}
                self._is_shuffled = True
        return self.as_they_stand[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_they_stand)

    def __len__(self) -> int:
        return len(self.as_they_stand)


def key_among_numbers(columns: Sequence[Column | Table]) -> str | None:
    """Return the key's name if all the other columns are continuous, and otherwise None."""
    contents = {own.name: own.content if isinstance(own, Column) else None for own in columns}
    others = [name for name, content in contents.items() if content is not ContentType.CONTINUOUS]
    return others[0] if len(others) == 1 and contents[others[0]] is ContentType.KEY else None


def sample_moves(
    drafts: Mapping[str, pa.Array], key: str, seed: int
) -> tuple[Indices, Indices] | None:
    """Return the rows to move and their new places, so that an ordered sample comes first.

    Return None if all must be shuffled now. They must if the keys do not rise, since only sorting
    then shows that none repeats, or if a column has so few values that its sample reaches further.
    """
    if not all(map(are_many_numbers, drafts.values())):
        return None
    keys = drafts[key].to_numpy()
    if not (keys[1:] > keys[:-1]).all():
        return None
    first = _first_in_order(drafts[key], seed)
    gaps = (own.take(first).null_count for own in drafts.values() if own.null_count)
    if len(first) < max(SAMPLED_CASES, FIRST_VALUES + max(gaps, default=0)):
        return None
    # The cases that make way for the sample take the places that it leaves.
    makes_way = np.ones(len(first), dtype=np.bool_)
    makes_way[first[first < len(first)]] = False
    sources = np.append(first, np.flatnonzero(makes_way))
    places = np.append(np.arange(len(first)), np.sort(first[first >= len(first)]))
    return sources, places


def _first_in_order(keys: pa.Array, seed: int) -> Indices:
    """Return the rows of about the first `SAMPLED_CASES` in hash order, sorting no others."""
    bound = np.uint64(2**64 * _SPARE * SAMPLED_CASES / len(keys))

    def under_bound(start: int) -> Indices:
        return start + np.flatnonzero(hash_keys([keys.slice(start, CACHED_NUMBERS)], seed) < bound)

    rows = np.concatenate(list(ordered_map(under_bound, range(0, len(keys), CACHED_NUMBERS))))
    return np.asarray(rows[case_order({"": keys.take(rows)}, seed, int).rows])
