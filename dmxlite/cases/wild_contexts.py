"""What a model's other columns say of one column's far values, before those are called wild."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dmxlite.cases.arrays import Floats
from dmxlite.cases.codings import Fences
from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.cases.moments import moments_of
from dmxlite.cases.stored import Coded, Stored, to_numbers
from dmxlite.cases.wild import WildContext

# Reads a column of the training cases by its name, in pieces that line up with any other's.
_ReadColumn: TypeAlias = Callable[[str], Iterator[Stored]]
# A value outside these quantiles of its column is unusual.
_USUAL_SHARES = 0.05, 0.95
# Fewer far cases than this, such as one customer's, are no kind of case.
_FEWEST_OF_A_KIND = 3


@dataclass(frozen=True)
class CaseContext(WildContext):
    """For a case-level column, among all of the model's `columns`.

    An input that reads as Missing still marks its cases, but a target's values are lost to every
    estimate. So a target keeps more.
    """

    column: ModelColumn
    columns: Sequence[ModelColumn]
    read: _ReadColumn

    @property
    def fewest_in_group(self) -> int:
        """A model with no target is there to find groups, small ones too."""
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
        if not len(some := moments_of(self._numbers(name)).first_values):
            return False
        usual = Fences(*np.quantile(some, _USUAL_SHARES).tolist())
        pairs = zip(self._numbers(self.column.name), self._numbers(name), strict=True)
        beside = np.concatenate([others[fences.shut_out(own)] for own, others in pairs])
        return bool(2 * usual.shut_out(beside).sum() > (~np.isnan(beside)).sum())

    def _numbers(self, name: str) -> Iterator[Floats]:
        return map(to_numbers, self.read(name))


@dataclass(frozen=True)
class RowContext(WildContext):
    """For a nested column. Its keys may differ in scale, as the prices of milk and cars do."""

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
