"""What a catalog holds. Each object is immutable; a statement replaces it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import time
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm, train_model
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Column, ModelColumn, ModelTable, Table
from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.cases.spilling import kept_rows
from dmxlite.cases.store import CaseStore, HoldoutSizes, NestedRows, SourceColumn, Stored
from dmxlite.common.arrays import Mask, Selection, compress, select
from dmxlite.errors import DataError, bracket
from dmxlite.runtime.monitor import Monitor


@dataclass(frozen=True)
class SourceDefinition:
    name: str
    location: str
    folder: Path  # What a relative location is relative to.
    options: SourceOptions = NO_OPTIONS


@dataclass(frozen=True)
class Origin:
    """The INSERT that last loaded a structure, kept so that it can be run again."""

    statement: str  # Empty if it held a password, and so was not saved.
    folder: Path
    feeds: Mapping[str, SourceColumn]


@dataclass(frozen=True)
class ValueList:
    """Values that go together, as `spell` writes them, under the structure's column names."""

    table: str | None  # None: the columns are at case level.
    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]


@dataclass(frozen=True)
class Structure:
    name: str
    columns: tuple[Column | Table, ...]
    holdout: HoldoutSizes = field(default_factory=HoldoutSizes)
    is_session: bool = False
    store: CaseStore | None = None
    origin: Origin | None = None
    registered: tuple[ValueList, ...] = ()  # By INSERT INTO .COLUMN_VALUES.
    created: float = field(default_factory=time)  # Seconds since 1970, as is `processed`.
    processed: float | None = None

    def __str__(self) -> str:
        return f"structure {bracket(self.name)}"


@dataclass(frozen=True)
class Filter:
    """`test` answers for each of a store's cases, or for each row of one nested table."""

    text: str
    test: Callable[[CaseStore], Mask]


@dataclass(frozen=True)
class MiningModel:
    name: str
    structure: str
    columns: tuple[ModelColumn | ModelTable, ...]
    algorithm: Algorithm[Any]
    parameters: Parameters
    drillthrough: bool = False
    is_session: bool = False
    case_filter: Filter | None = None
    row_filters: Mapping[str, Filter] = field(default_factory=dict)  # By the model's table names.
    trained: Model | None = None
    captions: Mapping[str, str] = field(default_factory=dict)  # Set by UPDATE, by node id.
    # The parameters that USING named, by name in upper case, with their values as written.
    settings: Mapping[str, bool | int | float | str | None] = field(default_factory=dict)
    # Learnt in training: for each RELATED TO column, its value for each state that it describes.
    relations: tuple[ValueList, ...] = ()
    is_imported: bool = False  # From PMML, so that its algorithm only says what kind it is.
    created: float = field(default_factory=time)  # Seconds since 1970, as is `processed`.
    processed: float | None = None

    def __str__(self) -> str:
        return f"model {bracket(self.name)}"

    @cached_property
    def columns_by_key(self) -> Mapping[str, ModelColumn | ModelTable]:
        """By their names in lower case."""
        return {each.name.lower(): each for each in self.columns}

    @property
    def is_filtered(self) -> bool:
        return bool(self.case_filter or self.row_filters)

    def holding(self, trained: Model | None) -> "MiningModel":
        """Captions go with the nodes that they were given to."""
        processed = time() if trained else None
        return replace(self, trained=trained, captions={}, relations=(), processed=processed)

    def passing(self, store: CaseStore, rows: Selection) -> Selection:
        """Those of `rows` that pass the case filter."""
        if self.case_filter is None:
            return rows
        return compress(rows, select(self.case_filter.test(store), rows))

    def nested_rows(self, store: CaseStore, table: ModelTable, filtered: bool = True) -> NestedRows:
        """A table's rows, with all the structure's columns under the structure's names."""
        rows = store.nested(table.table)
        row_filter = self.row_filters.get(table.name)
        return kept_rows(rows, row_filter.test(store)) if row_filter and filtered else rows

    def view(self, store: CaseStore, filtered: bool = True) -> Mapping[str, Stored | NestedRows]:
        """The model's columns of all cases, under the model's names."""
        view: dict[str, Stored | NestedRows] = {}
        for column in self.columns:
            if isinstance(column, ModelTable):
                rows = self.nested_rows(store, column, filtered)
                inner = {each.name: rows.columns[each.column.name] for each in column.columns}
                view[column.name] = NestedRows(rows.offsets, inner)
            else:
                view[column.name] = store.columns[column.column.name]
        return view

    def fit(self, sample: Sample, unfiltered_rows: Selection, monitor: Monitor) -> Model:
        """Train on `sample`, which is what the filter left of `unfiltered_rows`."""
        if self.is_imported:
            raise DataError(
                f"{self} came from PMML, so it cannot be trained",
                hint="create a model of your own with the same columns",
            )
        if not len(sample.rows):
            text = self.case_filter.text if self.case_filter else ""
            raise DataError(
                f"no training case passes the filter of {self}", hint=f"the filter is {text}"
            )
        unfiltered = Sample(sample.columns, unfiltered_rows)
        return train_model(
            self.algorithm, self.parameters, self.columns, sample, unfiltered, monitor
        )
