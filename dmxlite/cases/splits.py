"""Dividing cases as their structure asks: at random, by whole groups, or in time order.

A *unit* is the cases that no division parts: a group, or those of one time. Whatever sets cases
aside to judge a model asks a `Split`, so that the judgement is as honest as the structure's own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.hashing import hash_keys
from dmxlite.cases.store import CaseStore, Coded, HoldoutSizes, SplitKind, Stored, take
from dmxlite.common.arrays import Indices, Mask, Selection, as_indices, offsets_of, pieces_of

_NO_TIME = np.iinfo(np.int64).min


class Fold(NamedTuple):
    """The rising positions of the cases to fit a model to, and of those to judge it on."""

    fitted: Indices
    held_out: Indices


@dataclass(frozen=True, eq=False)
class Split:
    """The way to divide some cases, which go by their positions from 0."""

    case_count: int
    kind: SplitKind = SplitKind.RANDOM
    # Equal within a unit. They rise with time, and put groups in random order. None if RANDOM.
    labels: Indices | None = None

    def __getitem__(self, chosen: Indices | Mask) -> "Split":
        """Return the way to divide some of the cases, which are numbered afresh."""
        if self.labels is None:
            return Split(int(chosen.sum()) if chosen.dtype == np.bool_ else len(chosen))
        labels = self.labels[chosen]
        return Split(len(labels), self.kind, labels)

    @cached_property
    def units(self) -> Indices:
        """Each case's unit, numbered from 0 in order. At random, each case is a unit."""
        if self.labels is None:
            return np.arange(self.case_count)
        return np.unique(self.labels, return_inverse=True)[1]

    @cached_property
    def sizes(self) -> Indices:
        """The number of cases in each unit."""
        return np.bincount(self.units)

    @property
    def is_random(self) -> bool:
        """Whether `folds` and `holdout` take cases singly: by choice, or as there is one unit."""
        return self.labels is None or len(self.sizes) < 2

    @property
    def is_ordered(self) -> bool:
        """Whether the latest cases are held out. A finished model should then learn them too."""
        return self.kind is SplitKind.ORDER and not self.is_random

    @property
    def unit_count(self) -> int:
        return self.case_count if self.labels is None else len(self.sizes)

    @property
    def most_folds(self) -> int:
        """The number of folds that can be made without parting a unit."""
        return self.unit_count - (self.kind is SplitKind.ORDER)

    def folds(self, count: int) -> list[Fold]:
        """Return `count` folds, or fewer if the units are too few.

        In time order there is one more part than folds. The earliest part is never held out, and
        each fold is fitted to the parts before its own.
        """
        parts = self.fold_parts(count)
        return [self.fold(parts, number) for number in range(parts.max(initial=-1) + 1)]

    def fold_parts(self, count: int) -> Indices:
        """Return the fold that holds out each case, from 0; or -1 if none does."""
        return self.parts(count + self.is_ordered) - self.is_ordered

    def fold(self, parts: Indices, number: int) -> Fold:
        """Return one of the folds that `fold_parts` marked."""
        is_fitted = parts < number if self.is_ordered else parts != number
        return Fold(np.flatnonzero(is_fitted), np.flatnonzero(parts == number))

    def parts(self, count: int) -> Indices:
        """Number each case's part, of up to `count` that are as even as the units allow."""
        if self.is_random:
            size, extra = divmod(self.case_count, count)
            return np.arange(count).repeat(size + (np.arange(count) < extra))
        order = np.arange(len(self.sizes))
        if self.kind is SplitKind.GROUP:  # Any that fills a part goes first, and has it alone.
            order = np.argsort(self.sizes * count < self.case_count, kind="stable")
        parts = np.empty_like(order)
        parts[order] = _even_parts(self.sizes[order], min(count, len(order)))
        return parts[self.units]

    def holdout(self, size: int) -> Fold:
        """Hold out about `size` cases, and leave some to fit: whole groups, or the latest."""
        if self.is_random:
            is_held = np.arange(self.case_count) >= max(1, self.case_count - size)
        else:
            is_held = self.drawn(size, np.ones(len(self.sizes), dtype=np.bool_))[self.units]
        return Fold(np.flatnonzero(~is_held), np.flatnonzero(is_held))

    def apart_from(self, held_out: Indices) -> Indices:
        """Return the cases that a model may learn from, if it is to be judged on `held_out`."""
        if self.labels is None:
            return np.delete(np.arange(self.case_count), held_out)
        if self.kind is SplitKind.ORDER:
            return np.flatnonzero(self.labels < self.labels[held_out].min())
        return np.flatnonzero(~np.isin(self.labels, self.labels[held_out]))

    def drawn(self, size: int, is_free: Mask, spared: int = 1) -> Mask:
        """Mark some of the free units, which come to about `size` cases.

        They are at least one if any case is wanted, and leave at least `spared` free.
        """
        free, is_drawn = np.flatnonzero(is_free), np.zeros_like(is_free)
        if size and len(free) > spared:
            draw = _latest if self.kind is SplitKind.ORDER else _first_that_fit
            is_drawn[free[draw(self.sizes[free], size)[: len(free) - spared]]] = True
        return is_drawn


@dataclass(frozen=True, eq=False)
class SplitColumn:
    """The stored column by which a structure's cases are grouped or ordered."""

    values: Stored
    holdout: HoldoutSizes

    def split(self, rows: Selection) -> Split:
        """Return the way to divide these cases."""
        pieces = [np.zeros(0, dtype=np.int64), *map(self._labels, pieces_of(rows))]
        return Split(len(rows), self.holdout.kind, np.concatenate(pieces))

    def _labels(self, rows: Selection) -> Indices:
        """Label cases. One without a group is alone, and one without a time is earliest."""
        values = take(self.values, rows)
        if isinstance(values, Coded):
            labels, is_missing = self._state_labels[values.codes], values.codes == 0
        else:
            labels, is_missing = self._value_labels(values), np.asarray(values.is_null())
        if self.holdout.kind is SplitKind.ORDER:
            return np.where(is_missing, _NO_TIME, labels)
        alone = pa.array(as_indices(rows)[is_missing], pa.int64())
        labels[is_missing] = hash_keys([alone, alone], self.holdout.seed).view(np.int64)
        return np.asarray(labels)

    @cached_property
    def _state_labels(self) -> Indices:
        assert isinstance(self.values, Coded)
        return self._value_labels(self.values.dictionary)

    def _value_labels(self, values: pa.Array) -> Indices:
        if pa.types.is_string(values.type):
            values = pc.utf8_lower(values).fill_null("")
        elif pa.types.is_floating(values.type):
            # A negative double's bits fall as it rises. Adding 0 turns -0.0 into 0.0.
            bits = (values.fill_null(0).to_numpy() + 0.0).view(np.int64)
            values = pa.array(np.where(bits < 0, bits ^ ~_NO_TIME, bits))
        else:
            values = values.cast(pa.int64()).fill_null(0)
        if self.holdout.kind is SplitKind.ORDER:
            return np.asarray(values)
        return hash_keys([values], self.holdout.seed).view(np.int64)


def split_column(store: CaseStore) -> SplitColumn | None:
    """Return the column that divides a store's cases, or None if they are divided at random."""
    name = store.holdout.column
    return None if name is None else SplitColumn(store.columns[name], store.holdout)


def split_of(column: SplitColumn | None, rows: Selection) -> Split:
    """Return the way to divide some cases, by a column or else at random."""
    return column.split(rows) if column else Split(len(rows))


def _even_parts(sizes: Indices, count: int) -> Indices:
    """Cut units, as they stand, into `count` runs of about as many cases. Return each one's run."""
    totals, cuts = offsets_of(sizes), [0]
    for left in range(count, 1, -1):
        done = totals[cuts[-1]]
        nearest = _nearest(totals, done + (totals[-1] - done) / left)
        cuts.append(min(max(nearest, cuts[-1] + 1), len(sizes) - left + 1))
    return np.arange(count).repeat(np.diff([*cuts, len(sizes)]))


def _nearest(totals: Indices, wanted: float) -> int:
    """Return the position of the rising total that is nearest, the lower of two as near."""
    above = min(max(int(totals.searchsorted(np.int64(np.ceil(wanted)))), 1), len(totals) - 1)
    return above - bool(wanted - totals[above - 1] <= totals[above] - wanted)


def _latest(sizes: Indices, wanted: int) -> Indices:
    """Take times from the last one backwards."""
    return len(sizes) - 1 - np.arange(max(1, _nearest(offsets_of(sizes[::-1]), wanted)))


def _first_that_fit(sizes: Indices, wanted: int) -> Indices:
    """Take groups in their order, passing over any that is too large for the room that is left.

    The smallest of the rest is then added, if that comes nearer or none was taken.
    """
    is_taken, rest = np.zeros(len(sizes), dtype=np.bool_), np.arange(len(sizes))
    while len(rest := rest[sizes[rest] <= wanted]):
        taken, rest = np.split(rest, [sizes[rest].cumsum().searchsorted(wanted, "right")])
        is_taken[taken], wanted = True, wanted - int(sizes[taken].sum())
    smallest = np.where(is_taken, sizes.sum(), sizes).argmin()
    is_taken[smallest] |= sizes[smallest] < 2 * wanted or not is_taken.any()
    return np.flatnonzero(is_taken)
