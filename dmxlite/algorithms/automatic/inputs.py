"""Learning which derived inputs each column gives, and which kind of learner reads each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from itertools import accumulate
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.automatic.averages import StateAverages
from dmxlite.algorithms.automatic.candidates import FOLD_COUNT
from dmxlite.algorithms.automatic.derivations import (
    ByRange,
    ByState,
    Calendar,
    CalendarPart,
    Curve,
    Derivation,
    Unchanged,
    dense_block,
    sources_of,
)
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.words import fit_words
from dmxlite.algorithms.learners import LearningTask
from dmxlite.cases.attributes import Attributes, Buckets, Field, Marginals, Numbers, States
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.cases.schema import DataType
from dmxlite.cases.splits import Fold
from dmxlite.common.arrays import Codes, Floats, Indices, as_indices
from dmxlite.runtime.monitor import Monitor

# A column with more states than this is also read by what each state's cases came to.
FEW_STATES = 24
_MOST_COMMON_STATES, _FEWEST_CASES_OF_COMMON_STATE = 200, 5
_SAMPLED_CASES = 2**16
# A number is evened out if its skewness or its kurtosis is past these.
_SKEWED, _HEAVY_TAILED = 1.0, 6.0
_KNOT_SCORES = np.linspace(-3, 3, 25)
_MOST_STEPS, _CASES_PER_STEP = 16, 100
_DAYS_A_YEAR = 366


class Reader(Flag):
    """The kinds of learner that read a derived input."""

    TREES = auto()
    NETWORK = auto()
    RANGES_NETWORK = auto()  # It also reads each number's range, and so can turn sharply.
    LINEAR = auto()


_NOT_TREES = Reader.NETWORK | Reader.RANGES_NETWORK | Reader.LINEAR
_EVERY_READER = Reader.TREES | _NOT_TREES


class _Learnt(NamedTuple):
    """A derivation, with its values in the training cases."""

    derivation: Derivation
    values: NDArray[Any]
    readers: Reader
    averages: StateAverages | None = None
    is_ordered: bool = False  # Whether its states are ranges.


@dataclass(frozen=True, eq=False)
class DerivedCases:
    """One target's training cases, as derived inputs. The target is one too, which none reads."""

    derivations: tuple[Derivation, ...]
    block: Block
    readers: tuple[Reader, ...]  # Per attribute.
    goal: Goal
    averages: Mapping[int, StateAverages]  # Each under the first attribute that it gives.

    def for_fold(self, fold: Fold) -> "DerivedCases":
        """Return the same cases, with states' averages that owe nothing to those held out."""
        if not self.averages:
            return self
        is_fitted, numbers = np.zeros(len(self.block), np.bool_), self.block.numbers.copy()
        is_fitted[fold.fitted] = True
        for first, averages in self.averages.items():
            values = averages.of_cases(is_fitted)
            numbers[first - len(self.block.codes) :][: len(values)] = values
        return replace(self, block=replace(self.block, numbers=numbers))

    def without(self, source: int) -> "DerivedCases":
        """Return the same cases, in which no learner reads what is derived from one source."""
        pairs = zip(self.readers, sources_of(self.derivations).tolist(), strict=True)
        return replace(self, readers=tuple(Reader(0) if it == source else own for own, it in pairs))

    def inputs_for(self, reader: Reader) -> Indices:
        """Return the derived inputs that a kind of learner reads."""
        return np.flatnonzero([reader in readers for readers in self.readers])

    def taking(self, cases: Indices) -> Cases:
        """Return some of the cases, as an algorithm reads them."""
        block = self.block
        return Cases(block.attributes, lambda rows: take_cases(block, as_indices(rows)), cases)


def derive_cases(
    task: LearningTask, block: Block, goal: Goal, monitor: Monitor
) -> DerivedCases | None:
    """Learn the derivations of a task's inputs, or return None if none of them varies.

    The cases are cut into parts. What is learnt from the answers reaches each case from the other
    parts alone, so that learners trust it no more than it deserves on new cases.
    """
    inputs, parts = task.inputs, task.split.parts(FOLD_COUNT)
    learnt = [
        one
        for source in monitor.tracked("reading the inputs", inputs.tolist(), len(inputs))
        for one in _learn(block, source, goal, parts, monitor)
    ]
    if not learnt:
        return None
    target = _of_target(block.attributes, task)
    learnt.append(_Learnt(target, target.values(block), Reader(0)))
    learnt.sort(key=lambda one: not one.derivation.state_count)
    return _assembled(block, learnt, goal)


def _of_target(attributes: Attributes, task: LearningTask) -> Derivation:
    """Return the target as a network's trainer reads it: its number, or its class from 1."""
    if not len(task.classes):
        return Unchanged(source=task.target)
    table = np.zeros((1, attributes.state_counts[task.target]))
    table[0, task.classes] = 1 + np.arange(len(task.classes))
    return ByState(source=task.target, state_count=len(task.classes) + 1, table=table)


def _learn(
    block: Block, source: int, goal: Goal, parts: Indices, monitor: Monitor
) -> Iterator[_Learnt]:
    attributes = block.attributes
    if source in attributes.worded:
        if words := fit_words(source, block.texts_of(source), goal, parts, monitor):
            yield _Learnt(*words, _EVERY_READER)
    elif not attributes.is_continuous[source]:
        yield from _of_states(block, source, goal, parts)
    elif _varies(numbers := block.numbers_of(source)):
        for derivation, readers in _of_numbers(attributes, source, numbers):
            yield _Learnt(derivation, derivation.values(block), readers)


def _varies(numbers: Floats) -> bool:
    is_missing = np.isnan(numbers)
    return not is_missing.all() and bool(is_missing.any() or np.ptp(numbers))


def _of_states(block: Block, source: int, goal: Goal, parts: Indices) -> Iterator[_Learnt]:
    states, state_count = block.states_of(source), int(block.attributes.state_counts[source])
    counts = np.bincount(states, minlength=state_count)
    if np.count_nonzero(counts) < 2:
        return
    is_ordered = isinstance(block.attributes[source].field.coding, Buckets)
    if state_count <= (_MOST_COMMON_STATES if is_ordered else FEW_STATES + 1):
        copy = Unchanged(source=source, state_count=state_count)
        yield _Learnt(copy, states, _EVERY_READER, is_ordered=is_ordered)
        return
    commonest = 1 + np.argsort(-counts[1:], kind="stable")[:_MOST_COMMON_STATES]
    if len(common := np.sort(commonest[counts[commonest] >= _FEWEST_CASES_OF_COMMON_STATE])):
        table = np.zeros((1, state_count))
        table[0, common] = 1 + np.arange(len(common))
        lookup = ByState(source=source, state_count=len(common) + 1, table=table)
        yield _Learnt(lookup, lookup.values(block), _EVERY_READER)
    averages = StateAverages.of(states, state_count, goal, parts)
    values = averages.of_cases(np.ones(len(states), dtype=np.bool_))
    yield _Learnt(ByState(source=source, table=averages.table()), values, _EVERY_READER, averages)


def _of_numbers(
    attributes: Attributes, source: int, numbers: Floats
) -> Iterator[tuple[Derivation, Reader]]:
    sample = np.sort(numbers[~np.isnan(numbers)][:_SAMPLED_CASES])
    # These come first so that, of two splits that fit alike, trees take the one that recurs.
    if attributes[source].field.coding.data_type is DataType.DATE:
        yield from _of_dates(source, sample)
    if curve := _curve(source, sample):
        yield Unchanged(source=source), Reader.TREES | Reader.LINEAR
        yield curve, _NOT_TREES
    else:
        yield Unchanged(source=source), _EVERY_READER
    if len(cuts := _cuts(sample)) > 1:
        yield ByRange(source=source, state_count=len(cuts) + 2, cuts=cuts), Reader.RANGES_NETWORK


def _curve(source: int, ordered: Floats) -> Curve | None:
    """Return the curve that takes a skewed number to normal scores, or None if it needs none."""
    if not (deviation := ordered.std()):
        return None
    scores = (ordered - ordered.mean()) / deviation
    if abs(np.mean(scores**3)) <= _SKEWED and np.mean(scores**4) <= _HEAVY_TAILED:
        return None
    shares = [NormalDist().cdf(score) for score in _KNOT_SCORES]
    knots, owners = np.unique(np.quantile(ordered, shares, method="nearest"), return_inverse=True)
    heights = np.bincount(owners, _KNOT_SCORES) / np.bincount(owners)
    return Curve(source=source, knots=knots, heights=heights) if len(knots) > 2 else None


def _cuts(ordered: Floats) -> Floats:
    """Cut numbers into ranges of about as many cases, at values that some case has."""
    count = min(_MOST_STEPS, len(ordered) // _CASES_PER_STEP)
    cuts = np.unique(ordered[np.arange(1, count) * len(ordered) // max(count, 1)])
    return np.asarray(cuts[cuts > ordered[0]])


def _of_dates(source: int, ordered: Floats) -> Iterator[tuple[Derivation, Reader]]:
    """Yield the parts of a date that vary. Those of a year must have come round again."""
    for part in CalendarPart:
        is_yearly = part in (CalendarPart.DAY_OF_YEAR, CalendarPart.MONTH)
        if not np.ptp(part.of(ordered)) or (is_yearly and np.ptp(ordered) < _DAYS_A_YEAR):
            continue
        if part is not CalendarPart.MONTH:
            yield Calendar(source=source, part=part), Reader.TREES
        if part not in (CalendarPart.DAY_OF_MONTH, CalendarPart.DAY_OF_YEAR):
            yield Calendar(source=source, state_count=part.most + 1, part=part), _NOT_TREES


def _assembled(block: Block, learnt: Sequence[_Learnt], goal: Goal) -> DerivedCases:
    """Lay the derived inputs out as a block, with the attributes that describe it."""
    rows = [(one, values) for one in learnt for values in np.atleast_2d(one.values)]
    of_states = [(one, values) for one, values in rows if one.derivation.state_count]
    codes = np.array([values for _, values in of_states], np.int32).reshape(-1, len(block))
    of_numbers = [values for _, values in rows[len(codes) :]]
    numbers = np.array(of_numbers, np.float64).reshape(-1, len(block))
    target = [one.readers for one, _ in rows].index(Reader(0))
    names = [block.attributes[one.derivation.source].name for one, _ in rows]
    codings = [*(_state_coding(one) for one, _ in of_states), *map(_number_coding, numbers)]
    fields = tuple(
        Field(name, coding, index != target, index == target, False, False, str(index))
        for index, (name, coding) in enumerate(zip(names, codings, strict=True))
    )
    marginals = _marginals(codes, [one.derivation.state_count for one, _ in of_states], numbers)
    derived = Attributes(fields[: len(codes)], fields[len(codes) :], (), marginals)
    firsts = accumulate((one.derivation.width for one in learnt[:-1]), initial=0)
    return DerivedCases(
        tuple(one.derivation for one in learnt),
        dense_block(block, derived, codes, numbers, np.ones(len(derived), dtype=np.bool_)),
        tuple(one.readers for one, _ in rows),
        replace(goal, output=replace(goal.output, attribute=target)),
        {first: one.averages for first, one in zip(firsts, learnt, strict=True) if one.averages},
    )


def _state_coding(learnt: _Learnt) -> States | Buckets:
    count = learnt.derivation.state_count
    if learnt.is_ordered:
        return Buckets(DataType.DOUBLE, tuple(np.arange(0.5, count).tolist()))
    return States(DataType.LONG, tuple(range(1, count)))


def _number_coding(values: Floats) -> Numbers:
    return Numbers(DataType.DOUBLE, float(np.nanmin(values)), float(np.nanmax(values)))


def _marginals(codes: Codes, state_counts: Sequence[int], numbers: Floats) -> Marginals:
    counts = [
        np.bincount(own, minlength=size) for own, size in zip(codes, state_counts, strict=True)
    ]
    counts += [np.bincount(~np.isnan(values), minlength=2) for values in numbers]
    zeros = [0.0] * len(codes)
    return Marginals(
        numbers.shape[1],
        np.concatenate(counts).astype(np.float64),
        np.array([*zeros, *map(np.nanmean, numbers)]),
        np.array([*zeros, *map(np.nanvar, numbers)]),
    )
