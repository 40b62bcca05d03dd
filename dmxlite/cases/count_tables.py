"""Tables of counts, in which each row stands for as many cases as its weight says.

Other weights add no evidence, and by that rule such a table would be a handful of cases.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ModelColumn, ModelTable
from dmxlite.cases.store import Coded, Stored, to_numbers
from dmxlite.common.arrays import Indices, as_indices
from dmxlite.limits import MOST_COUNT_ROWS, MOST_COUNTED_CASES
from dmxlite.runtime.monitor import Monitor


def with_counts_repeated(
    sample: Sample, columns: Sequence[ModelColumn | ModelTable], monitor: Monitor
) -> Sample:
    """Repeat each row of a table of counts, in place of its weight. Leave other cases alone."""
    counts = sample.weights if len(sample.rows) <= MOST_COUNT_ROWS else None
    if counts is None or not (counts > 1).any() or (counts % 1).any():
        return sample
    if not _lists_combinations(sample, columns):
        return sample
    repeats = np.ceil(counts * min(1, MOST_COUNTED_CASES / counts.sum())).astype(np.int64)
    rows = as_indices(sample.rows).repeat(repeats)
    monitor.notice(
        f"the weights are read as counts, so {len(counts):,} rows stand for {len(rows):,} cases",
        loss=None,
    )
    # Algorithms set aside a run of cases, trusting them to be in no order.
    return replace(sample, rows=np.random.default_rng(0).permutation(rows), row_weights=None)


def _lists_combinations(sample: Sample, columns: Sequence[ModelColumn | ModelTable]) -> bool:
    """Say whether over half of the combinations of values have a row, and none has two.

    Single cases would hardly fall like that by chance.
    """
    if any(isinstance(used, ModelTable) for used in columns):
        return False
    names = [used.name for used in columns if isinstance(used, ModelColumn) and used.is_attribute]
    varying = [codes for name in names if (codes := _codes(sample.values(name))).any()]
    combinations, count = math.prod(int(codes.max()) + 1 for codes in varying), len(sample.rows)
    if len(varying) < 2 or 2 * count <= combinations:
        return False
    return bool(np.unique(varying, axis=1).shape[1] == count)


def _codes(values: Stored) -> Indices:
    """Number the different values from 0. Missing is one of them."""
    plain = values.codes if isinstance(values, Coded) else to_numbers(values)
    return np.unique(plain, return_inverse=True)[1]
