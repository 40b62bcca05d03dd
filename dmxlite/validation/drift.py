"""Measure how far new cases have moved from the training cases, attribute by attribute."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.cases.attributes import States
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.cases.store import Coded, NestedRows, Stored, to_numbers
from dmxlite.common.arrays import Floats, Indices, as_indices
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.outcomes import actual_states

_QUANTILES = np.arange(1, 10) / 10
# Each bin adds noise to the index, so rarer states share one.
_MOST_STATES = 20
_MOST_LISTED = 20
# What an empty bin counts as, which would otherwise make the index infinite.
_LEAST_SHARE = 1e-4
_STABLE = 0.1  # By the usual rule, an index below this is no shift.


class Drift(NamedTuple):
    """How one attribute has moved.

    Shares are of the cases, or for a nested column of the rows; None if there are none.
    """

    attribute: str
    stability_index: float | None
    training_missing_share: float | None
    missing_share: float | None
    unseen_share: float | None = None
    unseen_states: Sequence[tuple[str, int]] = ()


class _Binned(NamedTuple):
    """Counts per bin, Missing first."""

    old: Indices
    new: Indices
    unseen_count: int
    unseen_states: Sequence[tuple[str, int]] = ()


def drifts(
    columns: Sequence[ModelColumn | ModelTable], old: Sample, new: Sample, monitor: Monitor
) -> list[Drift]:
    """Compare each column in two samples. The largest drift is first, and what `new` lacks last."""
    found = [
        drift
        for column in monitor.tracked("comparing", columns, len(columns))
        for drift in _of_column(column, old, new, monitor)
    ]
    return sorted(
        found, key=lambda drift: 1 if drift.stability_index is None else -drift.stability_index
    )


def _of_column(
    column: ModelColumn | ModelTable, old: Sample, new: Sample, monitor: Monitor
) -> Iterator[Drift]:
    name = column.name
    if isinstance(column, ModelColumn):
        if column.is_attribute:
            given = new.values(name) if name in new.columns else None
            yield _drift(name, column, old.values(name), given, monitor)
        return
    rows = new.columns.get(name)
    supplied = rows.columns if isinstance(rows, NestedRows) else {}
    for inner in column.columns:
        given = new.values(name, inner.name) if inner.name in supplied else None
        own = old.values(name, inner.name)
        if inner.is_attribute:
            yield _drift(f"{name}.{inner.name}", inner, own, given, monitor)
        elif inner.column.content is ContentType.KEY:
            yield _drift(name, inner, own, given, monitor)._replace(
                training_missing_share=_share_without_rows(old, name),
                missing_share=_share_without_rows(new, name),
            )


def _share_without_rows(sample: Sample, table: str) -> float | None:
    if not isinstance(rows := sample.columns.get(table), NestedRows):
        return 1.0
    lengths = np.diff(rows.offsets)[as_indices(sample.rows)]
    return _share(len(lengths) - np.count_nonzero(lengths), len(lengths))


def _drift(
    name: str, used: ModelColumn, old: Stored, new: Stored | None, monitor: Monitor
) -> Drift:
    if new is None:
        missing, present = _count_presence(old)
        return Drift(name, None, _share(missing, missing + present), 1.0)
    if used.is_attribute and used.column.existence_only:
        binned = _Binned(_count_presence(old), _count_presence(new), 0)
    elif isinstance(old, Coded):
        binned = _bin_states(old, new)
    else:
        binned = _bin_numbers(to_numbers(old), to_numbers(new))
    unlisted = max(0, len(binned.unseen_states) - _MOST_LISTED)
    monitor.count(unlisted, "rarer unseen state", f"of {name} not listed", loss=None)
    if 0 < _STABLE * binned.new.sum() < np.count_nonzero(binned.old) - 1:
        why = f"with so few new values that chance alone gives an index above {_STABLE}"
        monitor.count(1, "attribute", why, loss=None)
    return Drift(
        name,
        _stability_index(binned.old, binned.new),
        _share(binned.old[0], binned.old.sum()),
        _share(binned.new[0], binned.new.sum()),
        _share(binned.unseen_count, binned.new.sum()),
        binned.unseen_states[:_MOST_LISTED],
    )


def _count_presence(values: Stored) -> Indices:
    is_there = values.codes > 0 if isinstance(values, Coded) else ~np.isnan(to_numbers(values))
    return np.bincount(is_there, minlength=2)


def _bin_states(old: Coded, new: Coded) -> _Binned:
    """Count in bins: Missing; each of the commonest states; the other known ones; the unseen."""
    actual = actual_states(new, States(old.data_type, old.states))
    labels = actual.labels
    before = np.bincount(old.codes, minlength=len(labels))
    after = np.bincount(actual.codes, minlength=len(labels))
    bins = np.full(len(labels), _MOST_STATES + 1)
    commonest = np.argsort(-before[1:], kind="stable")[:_MOST_STATES] + 1
    bins[commonest] = np.arange(len(commonest)) + 1
    bins[before == 0] = _MOST_STATES + 2
    bins[0] = 0
    unseen = np.flatnonzero((before[1:] == 0) & (after[1:] > 0)) + 1
    listed = [(labels[state], int(after[state])) for state in unseen.tolist()]
    listed.sort(key=lambda state: (-state[1], state[0]))
    pooled = (np.bincount(bins, counts).astype(np.int64) for counts in (before, after))
    return _Binned(next(pooled), next(pooled), after[unseen].sum(), listed)


def _bin_numbers(old: Floats, new: Floats) -> _Binned:
    """Count in bins: Missing, and the training deciles. A value that spans several gets its own."""
    known = old[~np.isnan(old)]
    cuts = np.quantile(known, _QUANTILES, method="inverted_cdf") if len(known) else known
    cuts = np.union1d(cuts, np.nextafter(cuts[1:][np.diff(cuts) == 0], -np.inf))

    def counts(numbers: Floats) -> Indices:
        bins = np.where(np.isnan(numbers), 0, np.searchsorted(cuts, numbers) + 1)
        return np.bincount(bins, minlength=len(cuts) + 2)

    is_outside = (new < known.min(initial=np.inf)) | (new > known.max(initial=-np.inf))
    return _Binned(counts(old), counts(new), int(is_outside.sum()))


def _stability_index(old: Indices, new: Indices) -> float | None:
    """Return the population stability index, or None if either side has no counts."""
    if not old.any() or not new.any():
        return None
    before, after = (np.maximum(counts / counts.sum(), _LEAST_SHARE) for counts in (old, new))
    return float(((after - before) * np.log(after / before)).sum())


def _share(part: int | np.integer, whole: int | np.integer) -> float | None:
    return float(part / whole) if whole else None
