"""Measure how far new cases have moved from the training cases, attribute by attribute."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.cases.baselines import UNSEEN_BIN, Baseline, count_presence, rowless_share
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import spell
from dmxlite.cases.store import Coded, NestedRows, Stored, to_numbers
from dmxlite.common.arrays import Indices
from dmxlite.runtime.monitor import Monitor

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
    """New values' counts in a baseline's bins."""

    counts: Indices
    unseen_count: int = 0
    unseen_states: Sequence[tuple[str, int]] = ()


def drifts(baselines: Sequence[Baseline], new: Sample, monitor: Monitor) -> list[Drift]:
    """Compare new cases with each baseline. The largest drift is first, and what they lack last."""
    found = [
        _drift(baseline, new, monitor)
        for baseline in monitor.tracked("comparing", baselines, len(baselines))
    ]
    return sorted(
        found, key=lambda drift: 1 if drift.stability_index is None else -drift.stability_index
    )


def _drift(old: Baseline, new: Sample, monitor: Monitor) -> Drift:
    if old.nested is None:
        is_given, name = old.column in new.columns, old.column
    else:
        rows = new.columns.get(old.column)
        is_given = isinstance(rows, NestedRows) and old.nested in rows.columns
        name = f"{old.column}.{old.nested}" if old.rowless_share is None else old.column
    drift = Drift(name, None, _share(old.counts[0], old.counts.sum()), 1.0)
    if is_given:
        drift = _compared(drift, old, new.values(old.column, old.nested), monitor)
    if old.rowless_share is None:
        return drift
    missing = rowless_share(new, old.column)
    return drift._replace(training_missing_share=old.rowless_share, missing_share=missing)


def _compared(drift: Drift, old: Baseline, new: Stored, monitor: Monitor) -> Drift:
    if old.digests is not None and isinstance(new, Coded):
        binned = _bin_states(old, new)
    elif old.bounds is not None:
        numbers = to_numbers(new)
        is_outside = (numbers < old.bounds[0]) | (numbers > old.bounds[-1])
        binned = _Binned(old.count_numbers(numbers), int(is_outside.sum()))
    else:
        binned = _Binned(count_presence(new))
    total, unlisted = binned.counts.sum(), max(0, len(binned.unseen_states) - _MOST_LISTED)
    monitor.count(unlisted, "rarer unseen state", f"of {drift.attribute} not listed", loss=None)
    if 0 < _STABLE * total < np.count_nonzero(old.counts) - 1:
        why = f"with so few new values that chance alone gives an index above {_STABLE}"
        monitor.count(1, "attribute", why, loss=None)
    return drift._replace(
        stability_index=_stability_index(old.counts, binned.counts),
        missing_share=_share(binned.counts[0], total),
        unseen_share=_share(binned.unseen_count, total),
        unseen_states=binned.unseen_states[:_MOST_LISTED],
    )


def _bin_states(old: Baseline, new: Coded) -> _Binned:
    bins = old.bins_of(new.states)
    tally = np.bincount(new.codes, minlength=len(bins))
    unseen = np.flatnonzero((bins == UNSEEN_BIN) & (tally > 0)).tolist()
    listed = [(spell(new.states[code - 1]), int(tally[code])) for code in unseen]
    listed.sort(key=lambda state: (-state[1], state[0]))
    counts = np.bincount(bins, tally, len(old.counts)).astype(np.int64)
    return _Binned(counts, int(counts[UNSEEN_BIN]), listed)


def _stability_index(old: Indices, new: Indices) -> float | None:
    """Return the population stability index, or None if either side has no counts."""
    if not old.any() or not new.any():
        return None
    before, after = (np.maximum(counts / counts.sum(), _LEAST_SHARE) for counts in (old, new))
    return float(((after - before) * np.log(after / before)).sum())


def _share(part: int | np.integer, whole: int | np.integer) -> float | None:
    return float(part / whole) if whole else None
