"""Finding wild values: the few, such as an age of 999999, that lie far from the rest of a column.

Values are ranked by their distance from the median, and those beyond a wide gap are suspects. A
long tail has no such gap, or has others nearly as wide, and is left whole. Before suspects are
called wild, a `WildContext` asks whether the model's other columns account for them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.cases.attributes import Fences
from dmxlite.cases.moments import Moments, moments_of
from dmxlite.cases.schema import Column, DataType, ModelColumn, ModelTable
from dmxlite.cases.store import Coded, Stored, to_number, to_numbers
from dmxlite.common.arrays import Floats, Indices, Mask

# Reads a column afresh, in pieces.
ReadNumbers: TypeAlias = Callable[[], Iterable[Floats]]
# What systems write where they have no value.
_NUMBER_PLACEHOLDERS = np.concatenate([10.0 ** np.arange(6, 16) - 1, 1 - 10.0 ** np.arange(3, 16)])
_DAYS = (1, 1, 1), (1753, 1, 1), (1899, 12, 30), (1900, 1, 1), (1970, 1, 1), (9999, 12, 31)
_DATE_PLACEHOLDERS = np.array([to_number(datetime(*day)) for day in _DAYS])
# A gap's width is how many times as far from the median its outer side is as its inner side.
_PLACEHOLDER_WIDTH, _WIDE, _ABSURD_WIDTH = 1.25, 5.0, 1000.0
# The most that may lie beyond a gap, as shares of the values.
_PLACEHOLDER_SHARE, _REPEATED_SHARE, _GROUP_SHARE = 1 / 3, 0.05, 0.03
# A column with fewer different values rises in steps, as a price list does. Steps can be wide.
_FEWEST_ON_A_SCALE = 20
_USUAL_STEP, _WIDEST_STEP = 20.0, 200.0
# So many values inside a gap show how long the tail is.
_TAIL_CASES = 50
# Before any is seen, a tail counts as very long, with the weight of so many cases.
_PRIOR_CASES = 2
# A gap is natural if such a tail would have one as wide more often than this.
_CHANCE = 1e-4
# Reads a column of the training cases by its name, in pieces that line up with any other's.
_ReadColumn: TypeAlias = Callable[[str], Iterator[Stored]]
# A value outside these quantiles of its column is unusual.
_USUAL_SHARES = 0.05, 0.95
# Fewer far cases than this, such as one customer's, are no kind of case.
_FEWEST_OF_A_KIND = 3


class WildContext:
    """What the rest of each case says of a column's far values. By default it says nothing."""

    @property
    def fewest_in_group(self) -> int:
        """How many different far values can make a true group, such as wholesale orders."""
        return 6

    def explains(self, fences: Fences) -> bool:
        """Whether the values beyond the fences are the usual ones for some kind of case."""
        return False

    def needs_group(self, fences: Fences) -> bool:
        """Whether to keep far values that are many and varied, and so may be a true group."""
        return True


class PlaceholdersOnly(WildContext):
    """A context that takes any far value for a real one, so that only placeholders are wild."""

    def explains(self, fences: Fences) -> bool:
        return True


class _Ranked(NamedTuple):
    """Values by rising distance from the median. Gap i lies between positions i and i + 1."""

    values: Floats
    distances: Floats
    counts: Indices

    @staticmethod
    def of(values: Floats, counts: Indices, median: float) -> "_Ranked":
        distances = np.abs(values - median)
        order = distances.argsort(kind="stable")
        return _Ranked(values[order], distances[order], counts[order])


def find_fences(
    column: Column, moments: Moments, read: ReadNumbers, context: WildContext
) -> Fences | None:
    """Return the fences that shut a column's wild values out, or None if it has none."""
    if not moments.size:
        return None
    sample = np.concatenate([moments.first_values, (moments.low, moments.high)])
    sample.sort()
    placeholders = _DATE_PLACEHOLDERS if column.data_type is DataType.DATE else _NUMBER_PLACEHOLDERS
    context = PlaceholdersOnly() if column.distribution == "LOG_NORMAL" else context
    fences = _fences_in_gap(sample, moments.size, placeholders, read, context)
    if (fences and fences.low > -np.inf) or moments.low not in placeholders.tolist():
        return fences
    # A long tail above can reach as far from the median as -9999 does, so it is folded away.
    median = sample[len(sample) // 2]

    def read_lower() -> Iterable[Floats]:
        return (np.minimum(numbers, median) for numbers in read())

    lower = np.minimum(sample, median)
    below = _fences_in_gap(lower, moments.size, placeholders, read_lower, PlaceholdersOnly())
    return Fences(below.low, fences.high if fences else np.inf) if below else fences


def _fences_in_gap(
    sample: Floats, size: int, placeholders: Floats, read: ReadNumbers, context: WildContext
) -> Fences | None:
    """Return fences in the gap beyond which values are wild, or None if there is no such gap.

    `sample` holds some of the `size` values and their extremes, in order. A gap among all values is
    also one among some of them, so most columns are cleared by their sample and are not read again.
    """
    median = sample.item(len(sample) // 2)
    distances = np.abs(sample - median)
    distances.sort()
    farthest = distances[-int(2 * _PLACEHOLDER_SHARE * len(sample)) - 1 :]
    if not np.count_nonzero(farthest[1:] > _PLACEHOLDER_WIDTH * farthest[:-1]):
        return None
    ranked = _Ranked.of(sample, np.ones(len(sample), dtype=np.int64), median)
    # These values only estimate the shares, so twice as much is let through.
    gaps = _suspect_gaps(ranked, 2 * len(sample), placeholders)
    if not len(gaps):
        return None
    tail = _tail(read(), median, float(ranked.values[max(gaps[0] - _TAIL_CASES, 0)]), size)
    has_steps = int(np.count_nonzero(np.diff(sample))) < _FEWEST_ON_A_SCALE
    tests = _GapTests(tail, median, size, placeholders, has_steps, context)
    first_wild = len(tail.values)
    for gap in _suspect_gaps(tail, size, placeholders)[::-1].tolist():
        if tests.are_placeholders(gap, first_wild) or tests.are_strays(gap, first_wild):
            first_wild = gap + 1
    return tests.fences(first_wild - 1) if first_wild < len(tail.values) else None


def _suspect_gaps(ranked: _Ranked, size: int, placeholders: Floats) -> Indices:
    """Return the gaps that are wide enough, and have few enough of `size` values beyond them."""
    inner, outer = ranked.distances[:-1], ranked.distances[1:]
    beyond = ranked.counts.sum() - ranked.counts.cumsum()[:-1]
    gaps = np.flatnonzero(
        (outer > _PLACEHOLDER_WIDTH * inner) & (beyond <= _PLACEHOLDER_SHARE * size)
    )
    is_wide = (outer[gaps] >= _WIDE * inner[gaps]) & (beyond[gaps] <= _REPEATED_SHARE * size)
    return np.asarray(gaps[is_wide | _is_among(ranked.values[gaps + 1], placeholders)])


def _is_among(values: Floats, placeholders: Floats) -> Mask:
    return np.asarray((values[:, None] == placeholders).any(axis=1))


def _tail(pieces: Iterable[Floats], median: float, edge: float, size: int) -> _Ranked:
    """Rank each different value farther out than `edge`, which stands for all the others."""
    parts = [
        np.unique(piece.compress(np.abs(piece - median) > abs(edge - median)), return_counts=True)
        for piece in pieces
    ]
    found, times = map(np.concatenate, zip(*parts, strict=True))
    values, positions = np.unique(found, return_inverse=True)
    counts = np.bincount(positions, times, len(values)).astype(np.int64)
    return _Ranked.of(np.append(edge, values), np.append(size - counts.sum(), counts), median)


@dataclass(frozen=True)
class _GapTests:
    """Tests whether the values of a tail are wild, from beyond a gap up to `stop`.

    Those from `stop` on are already known to be wild.
    """

    tail: _Ranked
    median: float
    size: int
    placeholders: Floats
    has_steps: bool
    context: WildContext

    def are_placeholders(self, gap: int, stop: int) -> bool:
        """Whether all are values that systems write when they have none, such as -9999."""
        values = self.tail.values[gap + 1 : stop]
        is_short = len(values) <= len(self.placeholders)
        return is_short and bool(_is_among(values, self.placeholders).all())

    def are_strays(self, gap: int, stop: int) -> bool:
        """Whether they are too few and too far out to be a natural tail or a true group."""
        inner, outer = self.tail.distances[gap : gap + 2].tolist()
        count = int(self.tail.counts[gap + 1 : stop].sum())
        width = outer / inner if inner else 0.0  # With only the median inside, it is a rare flag.
        if width < (_USUAL_STEP if self.has_steps else _WIDE):
            return False
        # Where most values are the same, as 0 is among rare amounts, the others are the rest.
        others = self.tail.counts[: gap + 1].sum(where=self.tail.distances[: gap + 1] > 0)
        if count > _REPEATED_SHARE * self.size or (count > others and width < _ABSURD_WIDTH):
            return False
        if self._chance_of(gap, count) > _CHANCE or self.context.explains(self.fences(gap)):
            return False
        fewest = self.context.fewest_in_group
        is_varied = stop - gap - 1 >= fewest
        is_top_step = self.has_steps and count >= fewest and width <= _WIDEST_STEP
        if width >= _ABSURD_WIDTH or not (is_varied or is_top_step):
            return True
        return count <= _GROUP_SHARE * self.size and not self.context.needs_group(self.fences(gap))

    def fences(self, gap: int) -> Fences:
        """Return fences halfway across the gap, on each side that has a value beyond it."""
        beyond, inner = self.tail.values[gap + 1 :], float(self.tail.distances[gap])
        below = float(beyond[beyond < self.median].max(initial=-np.inf))
        above = float(beyond[beyond > self.median].min(initial=np.inf))
        return Fences((below + self.median - inner) / 2, (above + self.median + inner) / 2)

    def _chance_of(self, gap: int, count: int) -> float:
        """Return the chance that a tail like the one inside the gap has a gap this wide.

        In a power-law tail, the log of the gap under the top k values, times k, is exponential with
        the same mean for every k. The gaps inside estimate that mean, as in Hill's estimator. Here
        k is `count`.
        """
        inside = slice(max(gap - _TAIL_CASES, 0), gap + 1)
        repeats = self.tail.counts[inside].clip(max=_TAIL_CASES + 1)
        distances = self.tail.distances[inside].repeat(repeats)[-_TAIL_CASES - 1 :]
        logs = np.log(distances[distances > 0])
        usual = float((logs - logs[0]).sum()) + _PRIOR_CASES
        width = count * float(np.log(self.tail.distances[gap + 1]) - logs[-1])
        return float((1 + width / usual) ** -(len(logs) - 1 + _PRIOR_CASES))


@dataclass(frozen=True)
class CaseContext(WildContext):
    """The context of a case-level column, which is all of the model's `columns`.

    An input that reads as Missing still marks its cases, but a target's values are lost to every
    estimate. So a target keeps more.
    """

    column: ModelColumn
    columns: Sequence[ModelColumn]
    read: _ReadColumn

    @property
    def fewest_in_group(self) -> int:
        """Fewer in a model with no target, whose purpose is to find groups, small ones too."""
        has_target = any(other.is_target for other in self.columns)
        return super().fewest_in_group if has_target else _FEWEST_OF_A_KIND

    def explains(self, fences: Fences) -> bool:
        kinds = [other.name for other in self.columns if not other.column.is_numeric]
        return self.column.is_target and any(
            _are_usual_for(self.read(kind), self.read(self.column.name), fences, _FEWEST_OF_A_KIND)
            for kind in kinds
        )

    def needs_group(self, fences: Fences) -> bool:
        """An input's group is needed if it is unusual in a target too, or with none, anywhere."""
        targets = [other for other in self.columns if other.is_target]
        return self.column.is_target or any(
            self._is_unusual_too(other.name, fences)
            for other in targets or self.columns
            if other.column.is_numeric and other.column.name != self.column.column.name
        )

    def _is_unusual_too(self, name: str, fences: Fences) -> bool:
        """Whether most of the cases beyond the fences have an unusual value in this column."""
        if not len(sample := moments_of(self._numbers(name)).first_values):
            return False
        usual = Fences(*np.quantile(sample, _USUAL_SHARES).tolist())
        pairs = zip(self._numbers(self.column.name), self._numbers(name), strict=True)
        beside = np.concatenate([others[fences.shut_out(own)] for own, others in pairs])
        return bool(2 * usual.shut_out(beside).sum() > (~np.isnan(beside)).sum())

    def _numbers(self, name: str) -> Iterator[Floats]:
        return map(to_numbers, self.read(name))


@dataclass(frozen=True)
class RowContext(WildContext):
    """The context of a nested column, whose keys may differ in scale, as milk and cars do."""

    column: ModelColumn
    table: ModelTable
    read: _ReadColumn

    def explains(self, fences: Fences) -> bool:
        return _are_usual_for(
            self.read(self.table.key.name), self.read(self.column.name), fences, 1
        )

    def needs_group(self, fences: Fences) -> bool:
        return self.column.is_target


def _are_usual_for(
    states: Iterator[Stored], values: Iterator[Stored], fences: Fences, fewest: int
) -> bool:
    """Whether most values beyond the fences go with states whose values are mostly beyond them."""
    far = present = np.zeros(1)
    for coded, numbers in zip(states, map(to_numbers, values), strict=True):
        assert isinstance(coded, Coded)
        far = far + np.bincount(coded.codes, fences.shut_out(numbers), len(coded.states) + 1)
        present = present + np.bincount(coded.codes, ~np.isnan(numbers), len(far))
    is_usual = (2 * far > present) & (far >= fewest)
    return bool(2 * far[1:][is_usual[1:]].sum() > far.sum())
