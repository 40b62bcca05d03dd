"""Counts candidate itemsets in one chunk of cases.

A candidate joins an itemset with an earlier sibling. Its *root* is its rarest item. Where the root
is common, so are the other items, and their bitsets over the chunk are intersected. Where it is
rare, only the baskets that hold it are read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.association.itemsets import Baskets, Unsigned
from dmxlite.common.arrays import Codes, Indices
from dmxlite.runtime.kernels import kernel

Bits: TypeAlias = NDArray[np.uint64]

# An item is common if one case in this many holds it.
COMMON_ONE_IN = 32
# Baskets are read this many items at a time, and what lies past the end is masked out. Short loops
# of varying length would spend most of their time on mispredicted branches.
_STRIDE = np.uint64(8)


class BasketChunk(NamedTuple):
    """One chunk's baskets, indexed so that those which hold an item are quick to find."""

    bits: Bits  # [common item, word]: the cases that hold it.
    items: Unsigned  # Basket after basket, each from its commonest item; then padding.
    # Item i occurs in the baskets `spans[occurrences[i]:occurrences[i + 1]]`.
    occurrences: Unsigned
    spans: Unsigned  # [occurrence, 2]: where in `items` its basket starts, and where it stands.

    @property
    def item_count(self) -> int:
        return len(self.occurrences) - 2


class ItemsetLevel(NamedTuple):
    """The itemsets of one size, whose joins are the next size's candidates."""

    members: Codes  # [itemset, position], the root first.
    support: Indices
    # Itemset s joins as many of those just before it as it has candidates, which are numbered
    # from `candidates[s]` to `candidates[s + 1]`.
    candidates: Indices


def index_baskets(baskets: Baskets, item_count: int, common_count: int) -> BasketChunk:
    """Index some baskets. The first `common_count` items also get bitsets."""
    offsets, items = baskets
    chunk = BasketChunk(
        bits=np.zeros((common_count, (len(offsets) + 62) // 64), dtype=np.uint64),
        items=np.zeros(len(items) + int(_STRIDE), dtype=np.uint32),
        occurrences=np.zeros(item_count + 2, dtype=np.uint32),
        spans=np.empty((len(items), 2), dtype=np.uint32),
    )
    _index_baskets(offsets, items, offsets.copy(), *chunk)
    return chunk


class CandidateCounter:
    """Sums, over chunks, the supports of the candidates that a run of a level's itemsets give.

    A candidate may stay at 0 if it joins an itemset of less than `least_support`.
    """

    def __init__(
        self, level: ItemsetLevel, run: range, least_support: int, item_count: int
    ) -> None:
        self._level, self._run, self._least_support = level, run, least_support
        candidate_count = level.candidates[run.stop] - level.candidates[run.start]
        # Masked items add 0, but may do so past the last candidate.
        self._padded = np.zeros(candidate_count + item_count, dtype=np.int32)
        self.counts = self._padded[:candidate_count]

    def add(self, chunk: BasketChunk) -> None:
        """Add one chunk's cases to `counts`."""
        level, first, stop = self._level, self._run.start, self._run.stop
        common_count, words = chunk.bits.shape
        if level.members.shape[1] == 1:
            rare = min(max(first, common_count), stop)
            counts = self._padded[level.candidates[rare] - level.candidates[first] :]
            _count_pairs(*chunk[1:], level.candidates, rare, stop, counts)
            stop = rare
        if first < stop:
            row_count = min(chunk.item_count, level.members.size)
            _count_joins(
                *chunk,
                *level,
                first,
                stop,
                self._least_support,
                held=np.empty(words, dtype=np.uint64),
                root_bits=np.empty(row_count * words, dtype=np.uint64),
                word_of=np.empty(chunk.item_count, dtype=np.uint64),
                row_of=np.zeros(chunk.item_count, dtype=np.int64),
                wanted=np.empty(row_count, dtype=np.int64),
                counts=self.counts,
            )


@kernel
def _index_baskets(
    offsets: Unsigned,
    unsorted: Unsigned,
    ends: Unsigned,
    bits: Bits,
    items: Unsigned,
    occurrences: Unsigned,
    spans: Unsigned,
) -> None:
    # A counting sort by item. Dealing the result back to the baskets sorts each of them.
    for item in unsorted:
        occurrences[item + 2] += 1
    for item in range(2, len(occurrences)):
        occurrences[item] += occurrences[item - 1]
    for case in range(len(offsets) - 1):
        for entry in range(offsets[case], offsets[case + 1]):
            item = unsorted[entry]
            spans[occurrences[item + 1], 0] = case
            occurrences[item + 1] += 1
    for item in range(len(occurrences) - 2):
        for occurrence in range(occurrences[item], occurrences[item + 1]):
            holder = spans[occurrence, 0]
            place = ends[holder]
            ends[holder] = place + 1
            items[place] = item
            spans[occurrence, 0] = offsets[holder]
            spans[occurrence, 1] = place
            if item < len(bits):
                bits[item, holder >> 6] |= np.uint64(1 << (holder & 63))


@kernel
def _count_pairs(
    items: Unsigned,
    occurrences: Unsigned,
    spans: Unsigned,
    candidates: Indices,
    first: int,
    stop: int,
    counts: Codes,
) -> None:
    """Count the pairs whose root is rare, by reading the baskets that hold the root."""
    for root in range(first, stop):
        with_root = counts[candidates[root] - candidates[first] :]
        for occurrence in range(occurrences[root], occurrences[root + 1]):
            entry, end = np.uint64(spans[occurrence, 0]), spans[occurrence, 1]
            while entry < end:
                for step in range(_STRIDE):
                    with_root[items[entry + step]] += entry + step < end
                entry += _STRIDE


@kernel
def _count_joins(
    bits: Bits,
    items: Unsigned,
    occurrences: Unsigned,
    spans: Unsigned,
    members: Codes,
    support: Indices,
    candidates: Indices,
    first: int,
    stop: int,
    least_support: int,
    held: Bits,
    root_bits: Bits,
    word_of: Bits,
    row_of: Indices,
    wanted: Indices,
    counts: Codes,
) -> None:
    """Count candidates by intersecting their items' bitsets.

    Item i's bitset is row `row_of[i]` of `rows`. Common roots come first, and use `bits`.
    """
    size = members.shape[1]
    rows, words, projected = bits.ravel(), bits.shape[1], -1
    for item in range(len(bits)):
        row_of[item] = item
    for itemset in range(first, stop):
        width = candidates[itemset + 1] - candidates[itemset]
        if width == 0 or support[itemset] < least_support:
            continue
        root = members[itemset, 0]
        if root >= len(bits) and root != projected:
            holders = spans[occurrences[root] : occurrences[root + 1]]
            rows, words, projected = root_bits, (len(holders) + 63) // 64, root
            count = _number_members(members, itemset - width, stop, row_of, wanted)
            _project(items, holders, wanted[:count], word_of, root_bits)
        held[:words] = ~np.uint64(0)
        for position in range(size):
            start = np.uint64(row_of[members[itemset, position]] * words)
            for word in range(np.uint64(words)):
                held[word] &= rows[start + word]
        for step in range(width):
            sibling = itemset - width + step
            if support[sibling] >= least_support:
                start, total = np.uint64(row_of[members[sibling, size - 1]] * words), 0
                for word in range(np.uint64(words)):
                    total += _count_bits(held[word] & rows[start + word])
                counts[candidates[itemset] - candidates[first] + step] += total


@kernel
def _number_members(members: Codes, first: int, stop: int, row_of: Indices, wanted: Indices) -> int:
    """List in `wanted` the items of the itemsets that share a root, and give each its place."""
    count = 0
    for itemset in range(first, stop):
        if members[itemset, 0] != members[first, 0]:
            break
        for position in range(members.shape[1]):
            item = members[itemset, position]
            if row_of[item] >= count or wanted[row_of[item]] != item:
                row_of[item], wanted[count] = count, item
                count += 1
    return count


@kernel
def _project(
    items: Unsigned, holders: Unsigned, wanted: Indices, word_of: Bits, rows: Bits
) -> None:
    """Make a bitset over the root's baskets for each wanted item. The root is the first."""
    words, rarest = (len(holders) + 63) // 64, 0
    for row in range(1, len(wanted)):
        rarest = max(rarest, wanted[row])
    for word in range(words):
        for item in wanted:
            word_of[item] = 0
        word_of[wanted[0]] = ~np.uint64(0)
        for bit in range(min(64, len(holders) - word * 64)):
            entry, end = np.uint64(holders[word * 64 + bit, 0]), holders[word * 64 + bit, 1]
            while entry < end and items[entry] <= rarest:
                for step in range(_STRIDE):
                    word_of[items[entry + step]] |= np.uint64(entry + step < end) << np.uint64(bit)
                entry += _STRIDE
        for row in range(len(wanted)):
            rows[row * words + word] = word_of[wanted[row]]


def _population_count(context: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
    return numba.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


# Numba has no `int.bit_count`.
_count_bits = numba.extending.intrinsic(_population_count)
