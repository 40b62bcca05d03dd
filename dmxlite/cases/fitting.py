"""Learning a model's attributes (states, buckets, marginals) from its training cases alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from dmxlite.cases.attributes import (
    Attributes,
    Coding,
    DiscreteCoding,
    Existence,
    Field,
    Marginals,
    Numbers,
    SequenceField,
    States,
    TableField,
    Words,
    fences_of,
)
from dmxlite.cases.blocks import Cases
from dmxlite.cases.discretization import fit_buckets
from dmxlite.cases.encoder import Encoder, code_numbers, count_lost_steps, find_wild, recoding
from dmxlite.cases.moments import moments_of, weighed_moments
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.cases.splits import Split, SplitColumn, split_of
from dmxlite.cases.store import Coded, NestedRows, Stored, take, to_numbers
from dmxlite.cases.weights import effective_count, scaled_weights, weighed, weights_at
from dmxlite.cases.wild import CaseContext, RowContext, WildContext, find_fences
from dmxlite.common.arrays import (
    THREADED_CASES,
    Codes,
    Floats,
    Selection,
    as_indices,
    pieces_of,
    select,
    select_lists,
)
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_MODEL_STATES
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# A column's name, after its table's if it is nested.
_Path: TypeAlias = tuple[str, ...]
# So few states are counted quickest by comparing all codes with each state in turn. With
# `np.bincount` alone, training Naive Bayes on a million cases takes a fifth longer.
_FEW_STATES = 16
_MANY_CODES = 2**13
_UNEVEN_SHARE = 0.02


@dataclass(frozen=True)
class Sample:
    """Chosen cases of some stored columns, which are named as a model names them."""

    columns: Mapping[str, Stored | NestedRows]
    rows: Selection
    split_column: SplitColumn | None = None
    row_weights: Floats | None = None  # Laid out as a column is; None without a WEIGHT column.
    is_external: bool = False  # Read from a source to be scored, and not from a structure.

    @property
    def weights(self) -> Floats | None:
        """The weight of each chosen case, or None if all weigh the same."""
        return None if self.row_weights is None else select(self.row_weights, self.rows)

    def without_weightless(self, monitor: Monitor) -> "Sample":
        """Leave out the cases whose weight is 0, and count them in a notice."""
        if (weights := self.weights) is None or weights.all():
            return self
        kept = as_indices(self.rows)[weights > 0]
        monitor.count(len(weights) - len(kept), "case", "left out for a weight of 0", loss=None)
        return replace(self, rows=kept)

    def weighed_for_training(self, monitor: Monitor) -> "Sample":
        """Return the cases that have any weight, with their weights scaled to average 1."""
        sample = self.without_weightless(monitor)
        if self.row_weights is None or (weights := sample.weights) is None:
            return self
        if not len(weights):
            raise DataError("every training case has a weight of 0", hint="give some a weight")
        if weights.min() == weights.max():
            return replace(sample, row_weights=None)
        if (effective := effective_count(weights)) < _UNEVEN_SHARE * len(weights):
            monitor.notice(
                f"the weights are so uneven that {len(weights):,} cases "
                f"tell as much as {effective:,.0f} would",
                loss=None,
            )
        scaled = np.zeros(len(self.row_weights))
        scaled[as_indices(sample.rows)] = scaled_weights(weights)
        return replace(sample, row_weights=scaled)

    def weight_pieces(self, name: str) -> Iterator[Floats | None]:
        """Yield the weight of each value that `pieces` yields. A nested row has its case's."""
        stored = self.columns[name]
        for rows in pieces_of(self.rows):
            weights = None if self.row_weights is None else select(self.row_weights, rows)
            if weights is not None and isinstance(stored, NestedRows):
                weights = weights.repeat(np.diff(select_lists(stored.offsets, rows)[0]))
            yield weights

    def split(self) -> Split:
        """Return the way to make folds of these cases, or to set some aside."""
        return split_of(self.split_column, self.rows)

    def values(self, name: str, nested_name: str | None = None) -> Stored:
        """Return a column's values in the chosen cases, or a nested column's in their rows."""
        stored = self.columns[name]
        if not isinstance(stored, NestedRows):
            return take(stored, self.rows)
        assert nested_name is not None
        return take(stored.columns[nested_name], select_lists(stored.offsets, self.rows)[1])

    def pieces(self, name: str, nested_name: str | None = None) -> Iterator[Stored]:
        """Yield `values` a few cases at a time, so that a large column is never copied whole."""
        for rows in pieces_of(self.rows):
            yield Sample(self.columns, rows).values(name, nested_name)

    def scoring_monitor(self, monitor: Monitor) -> Monitor:
        """Return the monitor that is to hear what a model reads as missing in these cases.

        A rare state may be in a structure's test cases alone. That is chance and no loss of data,
        so only external cases can fail a strict statement.
        """
        return monitor if self.is_external else replace(monitor, is_strict=False)

    def encoded(self, attributes: Attributes) -> Cases:
        """Return these cases as an algorithm reads them."""
        encoder = Encoder(attributes, self.columns)
        return Cases(attributes, encoder, self.rows, self.split_column, self.row_weights)


class _FieldMarginals(NamedTuple):
    """One field's marginals, with a row for each of its attributes."""

    counts: Floats
    means: Floats
    variances: Floats


class _Counted(NamedTuple):
    """How often each stored state of a column occurs in the sample."""

    like: Coded  # The column's stored states.
    counts: Floats  # By stored code.


def fit_attributes(
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    state_limit: int,
    monitor: Monitor,
    sequence_state_limit: int = 0,
    keeps_wild: bool = False,
    notes_wild: bool = True,
) -> Attributes:
    """Learn each column's coding and marginals from `sample`.

    Buckets come from `unfiltered`, so that all models of a structure share them. A limit of 0 keeps
    every state.
    """
    scalars = [used for used in columns if isinstance(used, ModelColumn) and used.is_attribute]
    limit = state_limit, "MAXIMUM_STATES"
    fitter = _Fitter(sample, unfiltered, monitor, *limit, scalars, keeps_wild, notes_wild)
    apply = ordered_map if len(sample.rows) >= THREADED_CASES else map
    dense = sorted(apply(fitter.scalar, scalars), key=lambda fitted: fitted[0].is_continuous)
    tallies = [tally for _, tally in dense]
    for field, tally in dense:
        if not tally.counts[1:].any():
            monitor.notice(
                f"{bracket(field.name)} has no value in any training case", loss=Loss.INPUT
            )
    tables: list[TableField] = []
    sequence = None
    for column in columns:
        if isinstance(column, ModelTable) and column.is_sequence:
            limit = sequence_state_limit, "MAXIMUM_SEQUENCE_STATES"
            sequence = _Fitter(sample, unfiltered, monitor, *limit).sequence(column)
        elif isinstance(column, ModelTable):
            table, tally = fitter.table(column, tables[-1].span.stop if tables else len(dense))
            tables.append(table)
            tallies.append(tally)
            _require_few_states(sum(each.counts.size for each in tallies), "the model")
    counts, means, variances = (
        np.concatenate([np.zeros(0), *(tally[part].ravel() for tally in tallies)])
        for part in range(3)
    )
    return Attributes(
        discrete=tuple(field for field, _ in dense if not field.is_continuous),
        continuous=tuple(field for field, _ in dense if field.is_continuous),
        tables=tuple(tables),
        marginals=Marginals(len(sample.rows), counts, means, variances),
        sequence=sequence,
    )


@dataclass(frozen=True)
class _Fitter:
    """Learns the coding and the marginals of one column at a time."""

    sample: Sample
    unfiltered: Sample
    monitor: Monitor
    state_limit: int
    limit_name: str
    scalars: Sequence[ModelColumn] = ()
    keeps_wild: bool = False
    notes_wild: bool = True  # Whether a notice counts the wild values as lost.

    def scalar(self, column: ModelColumn) -> tuple[Field, _FieldMarginals]:
        path = (column.name,)
        counted = self._counted(path)
        coding = self._coding(column, counted, path)
        if isinstance(coding, Numbers):
            context = CaseContext(column, self.scalars, lambda name: self._pieces((name,)))
            coding, tally = self._summarise(column, path, context)
            return self._field(column, coding, path), tally
        counts = np.zeros(coding.state_count)
        if counted and isinstance(coding, States) and coding.values is counted.like.states:
            counts = counted.counts
        elif counted:  # Recode the counts rather than the cases.
            counts += np.bincount(_recode(coding, counted.like), counted.counts, len(counts))
        else:
            for codes, weights in self._with_weights(_codes(coding, self._pieces(path)), path):
                counts += np.bincount(codes, weights, len(counts))
        is_capped = bool(counted and isinstance(coding, States) and counts[0] > counted.counts[0])
        field = self._field(column, coding, path, is_capped)
        return field, _FieldMarginals(counts, np.zeros(1), np.zeros(1))

    def table(self, table: ModelTable, first: int) -> tuple[TableField, _FieldMarginals]:
        key_path = table.name, table.key.name
        stored_keys, stored_counts = cast(_Counted, self._counted(key_path))
        keys = _states(stored_keys, stored_counts > 0)
        value_columns = [column for column in table.columns if column.is_attribute]
        fields, tallies = [], []
        if table.is_target or not value_columns:
            usage = replace(table.key, is_input=table.is_input, is_target=table.is_target)
            fields.append(self._field(usage, Existence(), key_path))
            present = stored_counts[stored_counts > 0]
            zeros = np.zeros(len(present))
            tallies.append(_FieldMarginals(np.column_stack([zeros, present]), zeros, zeros))
        for column in value_columns:
            path = table.name, column.name
            coding = self._coding(column, self._counted(path), path)
            if isinstance(coding, Numbers):
                context = RowContext(column, table, lambda name: self._pieces((table.name, name)))
                coding, _ = self._summarise(column, path, context)
            fields.append(self._field(column, coding, path))
            tallies.append(self._marginals_by_key(coding, path, keys, key_path))
        for tally in tallies:
            tally.counts[:, 0] = len(self.sample.rows) - tally.counts[:, 1:].sum(axis=1)
        return (
            TableField(table.name, table.key.name, keys, tuple(fields), first, table.table.name),
            _FieldMarginals(*(np.column_stack(parts) for parts in zip(*tallies, strict=True))),
        )

    def sequence(self, table: ModelTable) -> SequenceField:
        [column] = (each for each in table.columns if each.is_attribute)
        path = table.name, column.name
        field = self._field(column, self._coding(column, self._counted(path), path), path)
        sequence = SequenceField(table.name, table.key.name, table.key.column.data_type, field)
        for states in _codes(sequence.coding, self._pieces(path)):
            count_lost_steps(states, table.name, self.monitor)
        return sequence

    def _pieces(self, path: _Path, sample: Sample | None = None) -> Iterator[Stored]:
        for piece in (sample or self.sample).pieces(*path):
            self.monitor.check()
            yield piece

    def _with_weights(
        self, pieces: Iterable[Any], path: _Path
    ) -> Iterator[tuple[Any, Floats | None]]:
        if self.sample.row_weights is None:
            return zip(pieces, repeat(None))
        return zip(pieces, self.sample.weight_pieces(path[0]), strict=True)

    def _numbers(self, path: _Path) -> Iterator[Floats]:
        return map(to_numbers, self._pieces(path))

    def _summarise(
        self, column: ModelColumn, path: _Path, context: WildContext
    ) -> tuple[Numbers, _FieldMarginals]:
        """Return a continuous column's coding and marginals, leaving its wild values out."""
        moments, read = moments_of(self._numbers(path)), partial(self._numbers, path)
        fences = None if self.keeps_wild else find_fences(column.column, moments, read, context)
        if fences:
            moments = moments_of(map(fences.tamed, read()))
        counts = np.array([moments.missing, moments.size], dtype=np.float64)
        mean, variance = moments.mean, moments.squares / max(moments.size, 1)
        if self.sample.row_weights is not None:
            tamed = map(fences.tamed, read()) if fences else read()
            counts, mean, variance = weighed_moments(moments, self._with_weights(tamed, path))
        tally = _FieldMarginals(counts, np.array([mean]), np.array([variance]))
        return Numbers(column.column.data_type, moments.low, moments.high, fences), tally

    def _field(
        self, column: ModelColumn, coding: Coding, path: _Path, is_capped: bool = False
    ) -> Field:
        """Return the column's field, and count any wild values that it has in a notice."""
        declared = column.column
        is_input = column.is_input and declared.related_to is None
        flags = is_input, column.is_target, declared.is_regressor, declared.not_null
        field = Field(column.name, coding, *flags, declared.name, is_capped)
        for numbers in self._numbers(path) if self.notes_wild and fences_of(coding) else ():
            find_wild(field, numbers, self.monitor)
        return field

    def _counted(self, path: _Path) -> _Counted | None:
        """Count a column's stored states, or return None if it holds numbers."""
        stored = self.sample.columns[path[0]]
        like = stored.columns[path[1]] if isinstance(stored, NestedRows) else stored
        if not isinstance(like, Coded):
            return None
        counts = np.zeros(len(like.states) + 1)
        for piece, weights in self._with_weights(self._pieces(path), path):
            _count_stored(piece, weights, counts)
        return _Counted(like, counts)

    def _marginals_by_key(
        self, coding: Coding, path: _Path, keys: States, key_path: _Path
    ) -> _FieldMarginals:
        """Return a nested column's marginals for each key. The caller fills in Missing's count."""
        key_count, width = len(keys.values), coding.state_count
        _require_few_states(key_count * width, ".".join(map(bracket, path)))
        counts, sums, squares = np.zeros(key_count * width), *np.zeros((2, key_count))

        def with_keys(values: Iterable[Any]) -> Iterator[tuple[Codes, Any, Floats | None]]:
            owners = (codes - 1 for codes in _codes(keys, self._pieces(key_path)))
            return zip(owners, values, self.sample.weight_pieces(path[0]), strict=True)

        def numbers_by_key() -> Iterator[tuple[Codes, Floats, Floats | None]]:
            tamed = (code_numbers(coding, numbers) for numbers in self._numbers(path))
            for owners, numbers, weights in with_keys(tamed):
                present = ~np.isnan(numbers)
                yield owners[present], numbers[present], weights_at(weights, present)

        if not isinstance(coding, Numbers):
            for owners, states, weights in with_keys(_codes(coding, self._pieces(path))):
                counts += np.bincount(
                    owners.astype(np.int64) * width + states, weights, len(counts)
                )
            return _FieldMarginals(counts.reshape(key_count, width), sums, squares)
        for owners, numbers, weights in numbers_by_key():
            counts[1::2] += np.bincount(owners, weights, key_count)
            sums += np.bincount(owners, weighed(numbers, weights), key_count)
        sizes = np.where(counts[1::2] > 0, counts[1::2], 1)
        means = sums / sizes
        for owners, numbers, weights in numbers_by_key():
            gaps = numbers - means[owners]
            squares += np.bincount(owners, weighed(gaps**2, weights), key_count)
        return _FieldMarginals(counts.reshape(key_count, width), means, squares / sizes)

    def _coding(self, column: ModelColumn, counted: _Counted | None, path: _Path) -> Coding:
        """Choose a column's coding.

        That of numbers has no extremes yet: `_summarise` finds them.
        """
        if column.column.existence_only:
            return Existence()
        if column.column.is_words:
            return Words()
        if column.column.content is ContentType.DISCRETIZED:
            read = partial(self._pieces, path, self.unfiltered)
            return fit_buckets(column.column, read, is_nested=len(path) > 1)
        if counted is None:
            return Numbers(column.column.data_type, np.nan, np.nan)
        values, counts = counted
        kept = counts > 0
        kept[0] = False
        if self.state_limit and (excess := int(kept.sum()) - self.state_limit) > 0:
            commonest_first = np.argsort(-np.where(kept, counts, 0), kind="stable")
            kept[commonest_first[self.state_limit :]] = False
            text = f"of {bracket(column.name)} read as missing, past {self.limit_name}"
            self.monitor.count(excess, "rare state", text, loss=Loss.STATE)
        return _states(values, kept)


def _require_few_states(state_count: int, subject: str) -> None:
    if state_count > MOST_MODEL_STATES:
        raise DataError(
            f"{subject} has {state_count:,} states over all its keys, "
            f"and the limit is {MOST_MODEL_STATES:,}",
            hint="each key of a nested table has every state of its other columns; "
            "leave one out, or declare it CONTINUOUS or DISCRETIZED",
        )


def _count_stored(values: Coded, weights: Floats | None, counts: Floats) -> None:
    """Add to `counts` how often each stored code occurs."""
    codes = values.codes
    if weights is None and len(values.states) <= _FEW_STATES and len(codes) >= _MANY_CODES:
        found = [np.count_nonzero(codes == code) for code in range(1, len(counts))]
        counts += np.array([len(codes) - sum(found), *found])
    else:
        counts += np.bincount(codes, weights, len(counts))


def _states(values: Coded, kept: np.ndarray) -> States:
    if kept[1:].all():
        return States(values.data_type, values.states)
    return States(values.data_type, tuple(compress(values.states, kept[1:].tolist())))


def _recode(coding: DiscreteCoding, values: Coded) -> Codes:
    return np.maximum(recoding(coding, values), 0)


def _codes(coding: DiscreteCoding, pieces: Iterable[Stored]) -> Iterator[Codes]:
    recode = None
    for values in pieces:
        if isinstance(values, Coded):
            recode = _recode(coding, values) if recode is None else recode
            yield recode.take(values.codes)
        else:
            yield code_numbers(coding, to_numbers(values))
