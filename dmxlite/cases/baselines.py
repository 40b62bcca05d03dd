"""Summaries of training cases, against which drift is measured. They outlast the cases."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from math import ceil

import numpy as np

from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import (
    Column,
    ContentType,
    ModelColumn,
    ModelTable,
    Scalar,
    Table,
    spell,
    state_keys,
)
from dmxlite.cases.store import Coded, NestedRows, Stored, to_numbers
from dmxlite.cases.validation import require
from dmxlite.common.arrays import Floats, Indices, as_indices
from dmxlite.runtime.monitor import Monitor

_QUANTILES = np.arange(1, 10) / 10
# Each bin adds noise to the stability index, so rarer states share one.
_MOST_STATES = 20
_MOST_CASES_SORTED = 250_000  # Deciles from so many add under 0.0001 to an index.
UNSEEN_BIN = _MOST_STATES + 2


@dataclass(frozen=True, eq=False)
class Baseline:
    """How one column's training values fall into bins, of which the first is Missing.

    Numbers have `bounds`, and states have `digests`. With neither, only presence counts.
    """

    column: str
    nested: str | None  # Its own name, if `column` is its table.
    counts: Indices
    bounds: Floats | None = None  # The least value, the cuts between bins, and the greatest.
    # One for each state, the commonest first. The text of a deleted case is not kept.
    digests: Indices | None = None
    rowless_share: float | None = None  # For a table's key: the cases that have no row.

    def validate(self) -> None:
        """Check that the counts fit the bins."""
        require(self.bounds is None or (self.bounds.ndim == 1 and len(self.bounds) >= 2))
        require(self.digests is None or self.digests.ndim == 1)
        bins = UNSEEN_BIN + 1 if self.digests is not None else 2
        require(self.counts.shape == (bins if self.bounds is None else len(self.bounds),))
        require(bool((self.counts >= 0).all()))

    def bins_of(self, states: Sequence[Scalar]) -> Indices:
        """Return the bins of Missing and these states: a common one's, the rare or the unseen."""
        assert self.digests is not None
        ranks = dict(zip(self.digests.tolist(), range(len(self.digests)), strict=True))
        found = np.array([ranks.get(digest, -1) for digest in _digests(states)], dtype=np.int64)
        return np.append(0, np.where(found < 0, UNSEEN_BIN, np.minimum(found, _MOST_STATES) + 1))

    def count_numbers(self, numbers: Floats) -> Indices:
        """Count how many of these numbers fall into each bin."""
        assert self.bounds is not None
        return _counts_between(self.bounds[1:-1], np.sort(numbers))


def baselines_of(
    columns: Sequence[ModelColumn | ModelTable], sample: Sample, monitor: Monitor
) -> tuple[Baseline, ...]:
    """Summarise each attribute of a sample, and the key of each nested table."""
    tracked = monitor.tracked("summarising the training cases", columns, len(columns))
    return tuple(baseline for column in tracked for baseline in _of_column(column, sample))


def without_identifiers(baselines: Iterable[Baseline]) -> tuple[Baseline, ...]:
    """Count only presence in a column such as of e-mail addresses, whose values mostly differ.

    Its digests would let anyone with the files test whether a person was among deleted cases.
    """

    def kept(baseline: Baseline) -> Baseline:
        missing, present = baseline.counts[0], baseline.counts[1:].sum()
        if baseline.digests is None or len(baseline.digests) <= max(_MOST_STATES, present / 2):
            return baseline
        return replace(baseline, counts=np.array([missing, present]), digests=None)

    return tuple(map(kept, baselines))


def as_inputs(columns: Sequence[Column | Table]) -> tuple[ModelColumn | ModelTable, ...]:
    """Return a structure's columns as a model that reads them all would have them."""

    def used(declared: Column) -> ModelColumn:
        return ModelColumn(declared.name, replace(declared, related_to=None))

    return tuple(
        ModelTable(column.name, column, tuple(map(used, column.columns)))
        if isinstance(column, Table)
        else used(column)
        for column in columns
    )


def count_presence(values: Stored) -> Indices:
    """Count the missing values, and the others."""
    is_there = values.codes > 0 if isinstance(values, Coded) else ~np.isnan(to_numbers(values))
    return np.bincount(is_there, minlength=2)


def rowless_share(sample: Sample, table: str) -> float | None:
    """Return the share of the cases that have no row in a nested table."""
    if not isinstance(rows := sample.columns.get(table), NestedRows):
        return 1.0
    lengths = np.diff(rows.offsets)[as_indices(sample.rows)]
    return float(np.mean(lengths == 0)) if len(lengths) else None


def _of_column(column: ModelColumn | ModelTable, sample: Sample) -> Iterator[Baseline]:
    if isinstance(column, ModelColumn):
        if column.is_attribute:
            yield _baseline(column.name, None, column, sample)
        return
    for inner in column.columns:
        if inner.is_attribute:
            yield _baseline(column.name, inner.name, inner, sample)
        elif inner.column.content is ContentType.KEY:
            keys = _baseline(column.name, inner.name, inner, sample)
            yield replace(keys, rowless_share=rowless_share(sample, column.name))


def _baseline(column: str, nested: str | None, used: ModelColumn, sample: Sample) -> Baseline:
    pieces, declared = sample.pieces(column, nested), used.column
    if (used.is_attribute and declared.existence_only) or declared.is_words:
        return Baseline(column, nested, np.sum(list(map(count_presence, pieces)), axis=0))
    if isinstance(like := Sample(sample.columns, range(0)).values(column, nested), Coded):
        return Baseline(column, nested, *_of_states(like.states, pieces))
    step = max(1, ceil(len(sample.rows) / _MOST_CASES_SORTED))
    return Baseline(column, nested, *_of_numbers(map(to_numbers, pieces), step))


def _of_states(states: Sequence[Scalar], pieces: Iterable[Coded]) -> tuple[Indices, None, Indices]:
    tally = np.zeros(len(states) + 1, dtype=np.int64)
    for piece in pieces:
        tally += np.bincount(piece.codes, minlength=len(tally))
    seen = np.argsort(-tally[1:], kind="stable")[: np.count_nonzero(tally[1:])]
    bins = np.minimum(np.arange(len(seen) + 1), _MOST_STATES + 1)
    counts = np.bincount(bins, np.append(tally[0], tally[seen + 1]), UNSEEN_BIN + 1)
    digests = _digests([states[state] for state in seen.tolist()])
    return counts.astype(np.int64), None, np.array(digests, dtype=np.int64)


def _of_numbers(pieces: Iterable[Floats], step: int) -> tuple[Indices, Floats]:
    """Cut at the deciles of every `step`th value. A value that spans several gets its own bin."""
    drawn, missing, present, low, high = [], 0, 0, np.inf, -np.inf
    for numbers in pieces:
        known = numbers[~np.isnan(numbers)]
        missing, present = missing + len(numbers) - len(known), present + len(known)
        low, high = known.min(initial=low), known.max(initial=high)
        drawn.append(known[::step].copy())
    if not present:
        return np.array([missing, 0]), np.array([low, high])
    ordered = np.sort(np.concatenate(drawn))
    cuts = ordered[np.ceil(len(ordered) * _QUANTILES).astype(np.int64) - 1]
    cuts = np.union1d(cuts, np.nextafter(cuts[1:][np.diff(cuts) == 0], -np.inf))
    ends = np.cumsum(_counts_between(cuts, ordered)) * present // len(ordered)
    return np.append(missing, np.diff(ends)), np.concatenate([[low], cuts, [high]])


def _counts_between(cuts: Floats, ordered: Floats) -> Indices:
    known = np.searchsorted(ordered, np.nan)
    ends = np.searchsorted(ordered, cuts, side="right")
    return np.append(len(ordered) - known, np.diff(ends, prepend=0, append=known))


def _digests(states: Sequence[Scalar]) -> list[int]:
    texts = (spell(key).encode(errors="replace") for key in state_keys(states))
    return [int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True) for text in texts]
