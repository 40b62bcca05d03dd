"""A structure's cases, converted once and shuffled by a seeded hash of their keys.

That order owes nothing to the source's, so the holdout, each fold and any sample is a plain range.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

from dmxlite.cases.columns import Table
from dmxlite.cases.stored import NestedRows, Stored

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Share:
    """How many cases to set aside. With both limits, the smaller number."""

    percent: int | None = None
    cases: int | None = None

    def of(self, case_count: int) -> int:
        by_percent = None if self.percent is None else case_count * self.percent // 100
        return min((size for size in (by_percent, self.cases) if size is not None), default=0)


@dataclass(frozen=True)
class HoldoutSizes:
    test: Share = Share()
    validation: Share = Share()
    seed: int = 0


@dataclass(frozen=True)
class SourceColumn:
    """The source column that fills a column; for a table, also the field for each nested one."""

    position: int
    fields: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CaseStore:
    columns: Mapping[str, Stored | NestedRows]
    test: range
    validation: range
    training: range

    def nested(self, table: Table) -> NestedRows:
        return cast(NestedRows, self.columns[table.name])

    @property
    def everything(self) -> range:
        return range(self.training.stop)


def once_per_store(work: Callable[[CaseStore], _Result]) -> Callable[[CaseStore], _Result]:
    """`work`, remembered for as long as each store lives."""
    results: WeakKeyDictionary[CaseStore, _Result] = WeakKeyDictionary()

    def result(store: CaseStore) -> _Result:
        if store not in results:
            results[store] = work(store)
        return results[store]

    return result
