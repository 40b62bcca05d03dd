"""The records that a catalog holds. Each is immutable: a statement replaces it with another."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import time
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.baselines import Baseline
from dmxlite.cases.schema import Column, ModelColumn, ModelTable, Table
from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.cases.store import CaseStore, HoldoutSizes, SourceColumn
from dmxlite.errors import bracket


@dataclass(frozen=True)
class SourceDefinition:
    """A data source, as CREATE DATA SOURCE defines it."""

    name: str
    location: str
    folder: Path  # What a relative location is relative to.
    options: SourceOptions = NO_OPTIONS


@dataclass(frozen=True)
class Origin:
    """The INSERT that last loaded a structure, kept so that it can be run again."""

    statement: str  # Empty if it held a password, and so was not saved.
    folder: Path
    feeds: Mapping[str, SourceColumn]  # Where the source has each column, by the column's name.


@dataclass(frozen=True)
class ValueList:
    """Values that go together, as `spell` writes them, under the structure's column names."""

    table: str | None  # None: the columns are at case level.
    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]


@dataclass(frozen=True)
class Structure:
    """A mining structure: its columns and holdout, and its cases once they are loaded."""

    name: str
    columns: tuple[Column | Table, ...]
    holdout: HoldoutSizes = field(default_factory=HoldoutSizes)
    is_session: bool = False
    store: CaseStore | None = None
    origin: Origin | None = None
    registered: tuple[ValueList, ...] = ()  # By INSERT INTO .COLUMN_VALUES.
    created: float = field(default_factory=time)  # Seconds since 1970, as is `processed`.
    processed: float | None = None
    baselines: tuple[Baseline, ...] = ()  # What is left of cases that were deleted.
    # The versions of the models that went with CREATE OR REPLACE, until those are added again.
    earlier: tuple["MiningModel", ...] = ()

    def __str__(self) -> str:
        return f"structure {bracket(self.name)}"


@dataclass(frozen=True)
class MiningModel:
    """A mining model: some of a structure's columns, an algorithm and its parameters.

    Once it is trained, `trained` holds what was learnt.
    """

    name: str
    structure: str
    columns: tuple[ModelColumn | ModelTable, ...]
    algorithm: Algorithm[Any]
    parameters: Parameters
    drillthrough: bool = False
    is_session: bool = False
    # Filters are DMX conditions, as text. The engine binds them each time that it needs them.
    case_filter: str | None = None
    row_filters: Mapping[str, str] = field(default_factory=dict)  # By the model's table names.
    trained: Model | None = None
    captions: Mapping[str, str] = field(default_factory=dict)  # Set by UPDATE, by node id.
    # The parameters that USING named, by name in upper case, with their values as written.
    settings: Mapping[str, bool | int | float | str | None] = field(default_factory=dict)
    # Learnt in training: for each RELATED TO column, its value for each state that it describes.
    relations: tuple[ValueList, ...] = ()
    is_imported: bool = False  # From PMML, so that its algorithm only says what kind it is.
    created: float = field(default_factory=time)  # Seconds since 1970, as is `processed`.
    processed: float | None = None
    version: int = 1  # The number of this training, or of the next if there is none.
    is_outdated: bool = False  # It learnt from cases that have since been replaced.
    baselines: tuple[Baseline, ...] = ()  # What is left of its training cases, once they are gone.
    # Its other versions, the last in use first. They go by this model's name and structure.
    earlier: tuple["MiningModel", ...] = ()

    def __str__(self) -> str:
        return f"model {bracket(self.name)}"

    @cached_property
    def columns_by_key(self) -> Mapping[str, ModelColumn | ModelTable]:
        """The model's columns, by their names in lower case."""
        return {each.name.lower(): each for each in self.columns}

    @property
    def columns_without_thresholds(self) -> tuple[ModelColumn | ModelTable, ...]:
        """The model's columns as they were before any SET THRESHOLD."""
        return tuple(
            replace(used, threshold=None) if isinstance(used, ModelColumn) else used
            for used in self.columns
        )

    @property
    def is_filtered(self) -> bool:
        return bool(self.case_filter or self.row_filters)

    @property
    def versions(self) -> tuple["MiningModel", ...]:
        """The trainings that are kept, each on its own. The one in use, if any, is first."""
        return (replace(self, earlier=()), *self.earlier) if self.trained else self.earlier

    def with_training(self, trained: Model | None) -> "MiningModel":
        """Return a copy with this trained model as its only version.

        Captions are dropped, because node ids change.
        """
        processed = time() if trained else None
        first = replace(
            self, trained=trained, version=1, is_outdated=False, baselines=(), earlier=()
        )
        return replace(first, captions={}, relations=(), processed=processed)


CatalogObject = Structure | MiningModel | SourceDefinition


def default_seed(structure_name: str) -> int:
    """Return the holdout seed that 0 stands for, which depends on the structure's name."""
    return zlib.crc32(structure_name.lower().encode(errors="replace"))
