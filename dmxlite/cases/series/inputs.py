"""Known inputs: columns such as a price or a promotion, whose future values a user can give."""

from dataclasses import dataclass, replace

import numpy as np

from dmxlite.cases.attributes import States
from dmxlite.cases.validation import require, require_shape, require_values, require_within
from dmxlite.common.arrays import Floats, Indices, offsets_of

RECENT_VALUES = 25  # The last of a series, from which an unknown future value is assumed.


@dataclass(frozen=True)
class KnownColumn:
    """A REGRESSOR column that is not predicted. A discrete one's values are codes of `states`."""

    name: str
    states: States | None = None

    @property
    def usual_name(self) -> str:
        """What notices call the value that stands in for a blank."""
        return "commonest state" if self.states else "median"


@dataclass(frozen=True, eq=False)
class KnownInputs:
    """The values that were given for a panel's known inputs, past or future.

    Each row belongs to one position of one series, where 0 is the series' first slice. If two rows
    give the same value, the later one holds.
    """

    columns: tuple[KnownColumn, ...]
    series: Indices
    positions: Indices
    values: Floats  # [row, column], with NaN where none was given.

    def overlaid(self, other: "KnownInputs | None") -> "KnownInputs":
        """Return these inputs together with others, which win where both have a value."""
        if other is None:
            return self
        return KnownInputs(
            self.columns,
            np.concatenate([self.series, other.series]),
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.values, other.values]),
        )

    def without_first(self, counts: Indices) -> "KnownInputs":
        """Return the inputs as they stand once each series has lost so many of its first slices."""
        return replace(self, positions=self.positions - counts[self.series])

    def between(self, firsts: Indices, counts: Indices) -> Floats:
        """Return `counts` positions of each series from `firsts` on, end to end, as [row, column].

        A value that was not given is NaN.
        """
        offsets, places = offsets_of(counts), self.positions - firsts[self.series]
        is_inside = (places >= 0) & (places < counts[self.series])
        result = np.full((offsets[-1], len(self.columns)), np.nan)
        for column, values in enumerate(self.values.T):
            rows = is_inside & ~np.isnan(values)
            result[offsets[self.series[rows]] + places[rows], column] = values[rows]
        return result

    def usual(self, lengths: Indices, recent: int | None = None) -> Floats:
        """Return each series' median value or commonest state, as [series, column].

        It looks at the first `lengths` positions, or only at the `recent` last values among them.
        A series that has none takes what is usual in the whole panel.
        """
        past = self.between(np.zeros_like(lengths), lengths)
        all_owners = np.repeat(np.arange(len(lengths)), lengths)
        result = np.zeros((len(lengths), len(self.columns)))
        for position, column in enumerate(self.columns):
            is_given = ~np.isnan(past[:, position])
            owners, values = all_owners[is_given], past[is_given, position]
            if not len(values):
                result[:, position] = 1 if column.states else 0
                continue
            if recent:
                later = np.searchsorted(owners, owners, side="right") - np.arange(len(owners))
                owners, values = owners[later <= recent], values[later <= recent]
            typical = _commonest if column.states else _medians
            result[:, position] = typical(np.zeros_like(owners), values)[0]
            result[np.unique(owners), position] = typical(owners, values)
        return result

    def validate(self, series_count: int) -> None:
        """Raise ValueError unless the parts that were read from a file fit together."""
        require_shape((len(self.series),), self.series, self.positions)
        require_shape((len(self.series), len(self.columns)), self.values)
        require_within(self.series, series_count)
        require(not np.isinf(self.values).any())
        for column, values in zip(self.columns, self.values.T, strict=True):
            if states := column.states:
                require_values(states.values, states.data_type)
                require(np.isin(values[~np.isnan(values)], range(1, states.state_count)).all())


NO_INPUTS = KnownInputs((), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 0)))


def _medians(owners: Indices, values: Floats) -> Floats:
    """Return the lower median of each owner's values, so that it is one of them."""
    _, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
    return np.asarray(values[np.lexsort((values, owners))[firsts + (counts - 1) // 2]])


def _commonest(owners: Indices, codes: Floats) -> Floats:
    """Return each owner's commonest code, and the lowest of those that tie."""
    base = int(codes.max()) + 1
    pairs, counts = np.unique(owners * base + codes.astype(np.int64), return_counts=True)
    ranked = pairs[np.lexsort((-counts, pairs // base))]
    return np.asarray(ranked[np.diff(ranked // base, prepend=-1) != 0] % base, dtype=np.float64)
