"""Which of a structure's cases a mining model sees, and how it is trained on them.

A model's filters are DMX text, which only the engine can evaluate. Code below the engine is given
the result, as `FilterMasks`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dmxlite.algorithms.algorithm import train_model
from dmxlite.algorithms.model import Model
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import ModelTable
from dmxlite.cases.spilling import kept_rows
from dmxlite.cases.splits import split_column
from dmxlite.cases.store import CaseStore, NestedRows, Stored
from dmxlite.cases.weights import stored_weights
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Mask, Selection, compress, select
from dmxlite.errors import DataError
from dmxlite.runtime.monitor import Monitor


@dataclass(frozen=True, eq=False)
class FilterMasks:
    """Which cases and nested rows of one store pass one model's filters."""

    cases: Mask | None = None  # None: every case passes.
    rows: Mapping[str, Mask] = field(default_factory=dict)  # By the model's table names.

    def passing(self, cases: Selection) -> Selection:
        """Return those of `cases` that pass the case filter."""
        return cases if self.cases is None else compress(cases, select(self.cases, cases))

    def nested_rows(self, store: CaseStore, table: ModelTable) -> NestedRows:
        """Return a table's rows that pass, with all the structure's columns under their names."""
        rows, mask = store.nested(table.table), self.rows.get(table.name)
        return rows if mask is None else kept_rows(rows, mask)

    def sample(self, model: MiningModel, store: CaseStore, cases: Selection) -> Sample:
        """Return what passes of `cases`, with the model's columns under the model's names."""
        columns: dict[str, Stored | NestedRows] = {}
        for used in model.columns:
            if isinstance(used, ModelTable):
                rows = self.nested_rows(store, used)
                inner = {each.name: rows.columns[each.column.name] for each in used.columns}
                columns[used.name] = NestedRows(rows.offsets, inner)
            else:
                columns[used.name] = store.columns[used.column.name]
        weights = stored_weights(model.columns, columns)
        return Sample(columns, self.passing(cases), split_column(store), weights)


UNFILTERED = FilterMasks()


def fit_model(
    model: MiningModel, sample: Sample, unfiltered_rows: Selection, monitor: Monitor
) -> Model:
    """Run a mining model's algorithm on `sample`: what its filter left of `unfiltered_rows`."""
    if model.is_imported:
        raise DataError(
            f"{model} came from PMML, so it cannot be trained",
            hint="create a model of your own with the same columns",
        )
    if not len(sample.rows):
        raise DataError(
            f"no training case passes the filter of {model}",
            hint=f"the filter is {model.case_filter or ''}",
        )
    unfiltered = Sample(sample.columns, unfiltered_rows)
    return train_model(
        model.algorithm, model.parameters, model.columns, sample, unfiltered, monitor
    )
