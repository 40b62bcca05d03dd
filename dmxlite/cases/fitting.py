"""Learning a model's attributes (states, buckets, marginals) from its training cases alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow.compute as pc

from dmxlite.cases.arrays import CACHED_NUMBERS, Codes, Floats, Selection, select_lists
from dmxlite.cases.attributes import Attributes, Field, Marginals, SequenceField, TableField
from dmxlite.cases.blocks import Cases
from dmxlite.cases.codings import Coding, DiscreteCoding, Existence, Numbers, States
from dmxlite.cases.columns import ContentType, ModelColumn, ModelTable
from dmxlite.cases.discretization import fit_buckets
from dmxlite.cases.encoder import Encoder, code_numbers, count_lost_steps, recoding
from dmxlite.cases.stored import Coded, NestedRows, Stored, take, to_numbers
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map


@dataclass(frozen=True)
class Sample:
    """Chosen cases of some stored columns, which are named as a model names them."""

    columns: Mapping[str, Stored | NestedRows]
    rows: Selection

    def values(self, name: str, nested_name: str | None = None) -> Stored:
        stored = self.columns[name]
        if not isinstance(stored, NestedRows):
            return take(stored, self.rows)
        assert nested_name is not None
        return take(stored.columns[nested_name], select_lists(stored.offsets, self.rows)[1])

    def encoded(self, attributes: Attributes) -> Cases:
        return Cases(attributes, Encoder(attributes, self.columns), self.rows)


class _Tally(NamedTuple):
    """One field's marginals, with a row for each of its attributes."""

    counts: Floats
    means: Floats
    variances: Floats


def fit_attributes(
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    state_limit: int,
    monitor: Monitor,
    sequence_state_limit: int = 0,
) -> Attributes:
    """Buckets come from `unfiltered`, so that all models of a structure share them."""
    fitter = _Fitter(sample, unfiltered, monitor, state_limit, "MAXIMUM_STATES")
    scalars = [each for each in columns if isinstance(each, ModelColumn) and each.is_attribute]
    dense = sorted(ordered_map(fitter.scalar, scalars), key=lambda fitted: fitted[0].is_continuous)
    tallies = [tally for _, tally in dense]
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
    sample: Sample
    unfiltered: Sample
    monitor: Monitor
    state_limit: int
    limit_name: str

    def scalar(self, column: ModelColumn) -> tuple[Field, _Tally]:
        values = self.sample.values(column.name)
        stored_counts = _count_stored(values) if isinstance(values, Coded) else None
        coding = self._coding(column, values, stored_counts, (column.name,))
        if isinstance(coding, Numbers):
            coding, tally = _summarise(coding, to_numbers(values))
        else:
            # Stored states are already counted, so recode the counts rather than the cases.
            coded = _recode(coding, values) if stored_counts is not None else _code(coding, values)
            counts = np.bincount(coded, stored_counts, minlength=coding.state_count)
            tally = _Tally(counts.astype(np.float64), np.zeros(1), np.zeros(1))
        return _field(column, coding), tally

    def table(self, table: ModelTable, first: int) -> tuple[TableField, _Tally]:
        stored_keys = cast(Coded, self.sample.values(table.name, table.key.name))
        stored_counts = _count_stored(stored_keys)
        keys = _states(stored_keys, stored_counts > 0)
        value_columns = [column for column in table.columns if column.is_attribute]
        fields, tallies = [], []
        if table.is_target or not value_columns:
            usage = replace(table.key, is_input=table.is_input, is_target=table.is_target)
            fields.append(_field(usage, Existence()))
            present = stored_counts[stored_counts > 0]
            zeros = np.zeros(len(present))
            tallies.append(_Tally(np.column_stack([zeros, present]), zeros, zeros))
        for column in value_columns:
            values = self.sample.values(table.name, column.name)
            counts = _count_stored(values) if isinstance(values, Coded) else None
            coding = self._coding(column, values, counts, (table.name, column.name))
            if isinstance(coding, Numbers):
                coding, _ = _summarise(coding, to_numbers(values))
            fields.append(_field(column, coding))
            tallies.append(
                _tally_by_key(coding, values, _code(keys, stored_keys) - 1, len(keys.values))
            )
        for tally in tallies:
            tally.counts[:, 0] = len(self.sample.rows) - tally.counts[:, 1:].sum(axis=1)
        return (
            TableField(table.name, table.key.name, keys, tuple(fields), first, table.table.name),
            _Tally(*(np.column_stack(parts) for parts in zip(*tallies, strict=True))),
        )

    def sequence(self, table: ModelTable) -> SequenceField:
        [column] = (each for each in table.columns if each.is_attribute)
        values = self.sample.values(table.name, column.name)
        counts = _count_stored(values) if isinstance(values, Coded) else None
        field = _field(column, self._coding(column, values, counts, (table.name, column.name)))
        sequence = SequenceField(table.name, table.key.name, table.key.column.data_type, field)
        count_lost_steps(_code(sequence.coding, values), table.name, self.monitor)
        return sequence

    def _coding(
        self, column: ModelColumn, values: Stored, counts: Floats | None, path: tuple[str, ...]
    ) -> Coding:
        if column.column.existence_only:
            return Existence()
        if column.column.content is ContentType.DISCRETIZED:
            return fit_buckets(column.column, self.unfiltered.values(*path))
        if counts is None:
            return Numbers(column.column.data_type, np.nan, np.nan)
        kept = counts > 0
        kept[0] = False
        if self.state_limit and (excess := int(kept.sum()) - self.state_limit) > 0:
            commonest_first = np.argsort(-np.where(kept, counts, 0), kind="stable")
            kept[commonest_first[self.state_limit :]] = False
            text = f"of {bracket(column.name)} read as missing, past {self.limit_name}"
            self.monitor.count(excess, "rare state", text)
        return _states(values, kept)


def _field(column: ModelColumn, coding: Coding) -> Field:
    declared = column.column
    is_input = column.is_input and declared.related_to is None
    flags = declared.is_regressor, declared.not_null
    return Field(column.name, coding, is_input, column.is_target, *flags, declared.name)


def _count_stored(values: Coded) -> Floats:
    counts = np.zeros(len(values.states) + 1)
    if values.codes.itemsize > 1:
        return counts + np.bincount(values.codes, minlength=len(counts))
    # Arrow counts bytes without widening them first, which halves the time.
    codes, found = pc.value_counts(values.codes).flatten()
    counts[codes.to_numpy()] = found.to_numpy()
    return counts


def _states(values: Coded, kept: np.ndarray) -> States:
    if kept[1:].all():
        return States(values.data_type, values.states)
    return States(values.data_type, tuple(values.states[at] for at in np.flatnonzero(kept[1:])))


def _recode(coding: DiscreteCoding, values: Coded) -> Codes:
    return np.maximum(recoding(coding, values), 0)


def _code(coding: DiscreteCoding, values: Stored) -> Codes:
    if isinstance(values, Coded):
        return _recode(coding, values).take(values.codes)
    return code_numbers(coding, to_numbers(values))


def _summarise(coding: Numbers, numbers: Floats) -> tuple[Numbers, _Tally]:
    starts = range(0, len(numbers), CACHED_NUMBERS)
    pieces = [
        piece for start in starts if (piece := _moments(numbers[start : start + CACHED_NUMBERS]))
    ]
    count = mean = variance = 0.0
    if pieces:
        sizes, lows, highs, means, squares = np.array(pieces).T
        coding = replace(coding, low=float(lows.min()), high=float(highs.max()))
        count = sizes.sum()
        mean = np.clip(sizes @ means / count, coding.low, coding.high)
        variance = (squares.sum() + sizes @ (means - mean) ** 2) / count
    counts = np.array([len(numbers) - count, count])
    return coding, _Tally(counts, np.array([mean]), np.array([variance]))


def _moments(numbers: Floats) -> tuple[float, ...]:
    """Count, extremes, mean and summed squared deviations; nothing if all are missing."""
    if np.isnan(low := numbers.min()):
        present = numbers[~np.isnan(numbers)]
        return _moments(present) if len(present) else ()
    high = numbers.max()
    mean = min(max(numbers.sum() / len(numbers), low), high)
    centred = numbers - mean
    return len(numbers), low, high, mean, np.einsum("i,i", centred, centred)


def _tally_by_key(coding: Coding, values: Stored, keys: Codes, key_count: int) -> _Tally:
    means, variances = np.zeros(key_count), np.zeros(key_count)
    states = _code(Existence() if isinstance(coding, Numbers) else coding, values)
    cells = keys.astype(np.int64) * coding.state_count + states
    counts = np.bincount(cells, minlength=key_count * coding.state_count).astype(np.float64)
    counts = counts.reshape(key_count, coding.state_count)
    if isinstance(coding, Numbers):
        numbers, keys = to_numbers(values)[states > 0], keys[states > 0]
        sizes = np.maximum(counts[:, 1], 1)
        means = np.bincount(keys, numbers, key_count) / sizes
        variances = np.bincount(keys, (numbers - means[keys]) ** 2, key_count) / sizes
    return _Tally(counts, means, variances)
