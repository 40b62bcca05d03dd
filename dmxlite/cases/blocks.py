"""Encoded cases, which are the only form in which algorithms see data.

A `Block` holds some cases, and `Cases` makes blocks a chunk at a time. The functions below them
pick cases from a block, or put made-up cases together from the attributes of others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.splits import Split, SplitColumn, split_of
from dmxlite.cases.weights import weights_at
from dmxlite.common.arrays import (
    Codes,
    Floats,
    Indices,
    Mask,
    Selection,
    as_indices,
    offsets_of,
    owners_of,
    select,
    select_lists,
)
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor

Texts: TypeAlias = NDArray[np.object_]  # Strings, with None for Missing.
_Result = TypeVar("_Result")
_CELLS_PER_CHUNK = 2**19


class Sequences(NamedTuple):
    """The states of each case's KEY SEQUENCE table, in order.

    Case c has the steps from `offsets[c]` to `offsets[c + 1]`. No step is Missing.
    """

    offsets: Indices
    states: Codes


@dataclass(frozen=True, eq=False)
class Block:
    """Some cases, encoded as attributes.

    It holds every attribute, targets included, so an algorithm must read only `inputs_for` its
    target. Arrays are C-contiguous and writable, so that a kernel compiles once.
    """

    attributes: Attributes
    codes: Codes  # [discrete attribute, case]; 0 is Missing.
    numbers: Floats  # [continuous attribute - len(codes), case]; NaN is Missing.
    # Nested attributes that are not Missing: case c has entries offsets[c] to offsets[c + 1].
    offsets: Indices
    items: Codes  # Each entry's attribute, rising within a case.
    values: Floats  # Each entry's state (1 for Existing) or number.
    supplied: Mask  # Per attribute: False where a prediction query did not map its column.
    sequences: Sequences | None = None  # If the model has a sequence, and it is mapped.
    has_wild: Mask | None = None  # Per case: whether a wild input was read as Missing.
    weights: Floats | None = None  # Per case, in training; None if all cases weigh the same.
    texts: Texts | None = None  # [position in `attributes.worded`, case], if there is any.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def states_of(self, attribute: int) -> Codes:
        """Return an attribute's state in each case. A continuous one is Missing or Existing."""
        if attribute < len(self.codes):
            return np.asarray(self.codes[attribute])
        values = self.numbers_of(attribute)
        if self.attributes.is_continuous[attribute]:
            return np.asarray(~np.isnan(values), dtype=np.int32)
        return np.fmax(values, 0).astype(np.int32)

    def numbers_of(self, attribute: int) -> Floats:
        """Return a continuous attribute's value in each case, with NaN for Missing."""
        if attribute < self.attributes.dense_count:
            return np.asarray(self.numbers[attribute - len(self.codes)])
        entries = np.flatnonzero(self.items == attribute)
        numbers = np.full(len(self), np.nan)
        numbers[np.searchsorted(self.offsets, entries, side="right") - 1] = self.values[entries]
        return numbers

    def texts_of(self, attribute: int) -> Texts:
        """Return the text of a WORDS column in each case."""
        if self.texts is None:
            return np.full(len(self), None)
        return np.asarray(self.texts[self.attributes.worded.index(attribute)])


@dataclass(frozen=True, eq=False)
class Cases:
    """Cases to train on or to score, encoded a chunk at a time, afresh on each pass.

    Their order is random and fixed by their keys, so any slice of them is a fair sample. But
    cases that are to judge a model must come from `split`, which keeps groups and times apart.
    """

    attributes: Attributes
    encode: Callable[[Selection], Block]
    rows: Selection
    split_column: SplitColumn | None = None
    row_weights: Floats | None = None  # At the positions that `rows` lists.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def weights(self) -> Floats | None:
        """Each case's weight, or None if all weigh the same.

        Those of all the training cases are positive and add up to exactly their number.
        """
        return None if self.row_weights is None else np.array(select(self.row_weights, self.rows))

    def split(self) -> Split:
        """Return the way to make folds of these cases, or to set some aside."""
        return split_of(self.split_column, self.rows)

    def __getitem__(self, part: slice | Indices) -> "Cases":
        """Return some of the cases, chosen by positions or by a slice without a step."""
        if isinstance(part, slice):
            return replace(self, rows=self.rows[part])
        rows = part + self.rows.start if isinstance(self.rows, range) else self.rows[part]
        return replace(self, rows=rows)

    def block(self) -> Block:
        """Encode all the cases as one block."""
        block = self.encode(self.rows)
        return block if self.row_weights is None else replace(block, weights=self.weights)

    def chunks(self, most_cases: int = 2**15) -> list[slice]:
        """Cut the cases into chunks, whose boundaries do not depend on the number of threads."""
        size = min(most_cases, max(256, _CELLS_PER_CHUNK // max(1, self.attributes.dense_count)))
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def spread(self, monitor: Monitor, most_cases: int = 2**15) -> Chunks[Block]:
        """Return the cases as chunks whose passes run on the statement's cluster, if it has one."""
        return Chunks(self.chunks(most_cases), self._block_of, monitor.cluster)

    def map(
        self,
        work: Callable[[Block], _Result],
        monitor: Monitor,
        stage: str,
        most_cases: int = 2**15,
    ) -> Iterator[_Result]:
        """Run `work` on each chunk, on the thread pool. Results come in chunk order."""
        return Chunks(self.chunks(most_cases), self._block_of, None).map(work, monitor, stage)

    def _block_of(self, chunk: slice) -> Block:
        return self[chunk].block()


def take_cases(block: Block, cases: Indices) -> Block:
    """Return a block of the cases at these positions, which may repeat."""
    offsets, entries = select_lists(block.offsets, cases)
    if sequences := block.sequences:
        step_offsets, steps = select_lists(sequences.offsets, cases)
        sequences = Sequences(step_offsets, sequences.states[as_indices(steps)])
    return replace(
        block,
        codes=block.codes.take(cases, axis=1),
        numbers=block.numbers.take(cases, axis=1),
        offsets=offsets,
        items=block.items[as_indices(entries)],
        values=block.values[as_indices(entries)],
        sequences=sequences,
        has_wild=None if block.has_wild is None else block.has_wild[cases],
        weights=weights_at(block.weights, cases),
        texts=None if block.texts is None else block.texts[:, cases],
    )


def values_of(block: Block, chosen: Indices) -> Floats:
    """Return the chosen attributes' values, as [attribute, case].

    `chosen` must be in rising order. A value is a state, or a number with NaN for Missing.
    """
    attributes, discrete_count = block.attributes, len(block.codes)
    first, nested = chosen.searchsorted([discrete_count, attributes.dense_count])
    values = np.empty((len(chosen), len(block)))
    values[:first] = block.codes[chosen[:first]]
    values[first:nested] = block.numbers[chosen[first:nested] - discrete_count]
    if nested < len(chosen):
        values[nested:] = np.where(attributes.is_continuous[chosen[nested:], None], np.nan, 0)
        rows = np.minimum(chosen.searchsorted(block.items), len(chosen) - 1)
        kept = chosen[rows] == block.items
        values[rows[kept], owners_of(block.offsets)[kept]] = block.values[kept]
    return values


def block_of(like: Block, chosen: Indices, values: Floats) -> Block:
    """Build a block from values laid out as `values_of` gives them.

    All other attributes are Missing, and there is no sequence.
    """
    attributes, discrete_count, case_count = like.attributes, len(like.codes), values.shape[1]
    first, nested = chosen.searchsorted([discrete_count, attributes.dense_count])
    codes = np.zeros((discrete_count, case_count), dtype=np.int32)
    numbers = np.full((len(like.numbers), case_count), np.nan)
    codes[chosen[:first]] = values[:first]
    numbers[chosen[first:nested] - discrete_count] = values[first:nested]
    entries, items = values[nested:].T, chosen[nested:]
    held = np.where(attributes.is_continuous[items], ~np.isnan(entries), entries != 0)
    found = items[held.nonzero()[1]].astype(np.int32)
    offsets = offsets_of(held.sum(axis=1))
    return Block(attributes, codes, numbers, offsets, found, entries[held], like.supplied)


def swapped(block: Block, donors: Block, taken: Mask) -> Block:
    """Return a block in which each case has the `taken` attributes of the donor at its position."""
    discrete, continuous, nested = np.split(taken, [len(block.codes), block.attributes.dense_count])
    if discrete.any():
        block = replace(block, codes=np.where(discrete[:, None], donors.codes, block.codes))
    if block.texts is not None and donors.texts is not None:
        is_taken = taken[list(block.attributes.worded), None]
        block = replace(block, texts=np.where(is_taken, donors.texts, block.texts))
    if continuous.any():
        block = replace(block, numbers=np.where(continuous[:, None], donors.numbers, block.numbers))
    if not nested.any():
        return block
    kept, given = ~taken[block.items], taken[donors.items]
    owners = np.concatenate([owners_of(block.offsets)[kept], owners_of(donors.offsets)[given]])
    items = np.concatenate([block.items[kept], donors.items[given]])
    values = np.concatenate([block.values[kept], donors.values[given]])
    order = np.argsort(owners * len(taken) + items, kind="stable")
    offsets = offsets_of(np.bincount(owners, minlength=len(block)))
    return replace(block, offsets=offsets, items=items[order], values=values[order])
