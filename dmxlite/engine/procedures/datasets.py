"""The cases that models are scored on: a data set of their structure, or an external source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import pyarrow as pa

from dmxlite.cases.fitting import Sample
from dmxlite.cases.reading import ColumnReader
from dmxlite.cases.schema import Column, ModelColumn, ModelTable, weight_column
from dmxlite.cases.splits import SplitColumn
from dmxlite.cases.store import CaseStore, NestedRows, Stored
from dmxlite.cases.weights import stored_weights
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import cached_cases, require_present_cases
from dmxlite.engine.binder.scopes import loosely
from dmxlite.engine.evaluator.values import TableType
from dmxlite.engine.procedures.arguments import Arguments
from dmxlite.engine.procedures.targets import declared_name
from dmxlite.engine.query.encoding import read_mapped
from dmxlite.engine.query.joins import blank_columns
from dmxlite.engine.query.mapping import ColumnMap
from dmxlite.errors import BindError, DataError, Span, bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.partitions import DataSet, ModelUnderTest, cases_in, sample_of

# Gives a sample for each model, in order.
Sampler: TypeAlias = Callable[[Monitor], Iterator[Sample]]
ONLY_EXTERNAL = "today's holdout may have trained it, so give external cases, such as an OPENQUERY"
_Used = TypeVar("_Used", bound=ModelColumn | ModelTable)


@dataclass(frozen=True)
class StoredCases:
    """A data set of a structure's own cases, such as its test cases."""

    store: CaseStore
    data_set: DataSet
    span: Span

    def sampler(self, tested_models: Sequence[ModelUnderTest]) -> Sampler:
        """Return the work that gives each model its sample of these cases."""
        for tested in tested_models:
            require_present_cases(tested.model, self.span, ONLY_EXTERNAL)
        return lambda _: (sample_of(each, self.store, self.data_set) for each in tested_models)


class _SplitSource(NamedTuple):
    column: Column
    position: int  # In the source.


@dataclass(frozen=True)
class ExternalCases:
    """Cases from a source. They are mapped to columns by name, and read once for all models.

    As in a prediction join, no filter applies to them.
    """

    rows: Rows
    blank: frozenset[int]
    span: Span
    structure: Structure

    def sampler(self, tested_models: Sequence[ModelUnderTest]) -> Sampler:
        """Check that the source suits each model, and return the work that gives their samples."""
        if not tested_models:  # As in a report on anomaly models, which have no measures.
            return lambda _: iter(())
        maps = list(map(self._map, tested_models))
        expected = {path: kind for columns in maps for path, kind in columns.expected().items()}
        if splitting := self._split_source():
            expected.setdefault((splitting.position,), splitting.column.data_type)
        # Models of two structures may give one column two types, and then it is read as each.
        readings = [tuple({**expected, **columns.expected()}.items()) for columns in maps]
        typed = {reading: self.rows.expecting(dict(reading)) for reading in readings}

        def samples(monitor: Monitor) -> Iterator[Sample]:
            sources = {
                reading: _ReadSource(list(rows.batches(monitor)), monitor)
                for reading, rows in typed.items()
            }
            source = sources[readings[0]]
            if not (count := sum(map(len, source.batches))):
                hint = "check the source query's WHERE clause"
                raise DataError("the source has no rows", span=self.span, hint=hint)
            split_column = None
            if splitting:
                split_column = SplitColumn(source.column(*splitting), self.structure.holdout)
            for tested, columns, reading in zip(tested_models, maps, readings, strict=True):
                model, source = tested.model, sources[reading]
                if sum(map(len, source.batches)) != count:
                    message = "the source gave other rows when it was read again"
                    hint = "it is read once if the models give each column the same type"
                    raise DataError(message, span=self.span, hint=hint)
                about = monitor.about(bracket(model.name))
                columns.unmapped().report(about)
                if model.is_filtered:
                    about.notice("its filter does not apply to external cases", loss=None)
                view = source.view(model, columns)
                if (weight := weight_column(model.columns)) and weight.name not in view:
                    text = f"the source lacks {bracket(weight.name)}, so its cases weigh the same"
                    about.notice(text, loss=Loss.INPUT)
                weights = stored_weights(model.columns, view)
                yield Sample(view, range(count), split_column, weights, is_external=True)

        return samples

    def _split_source(self) -> _SplitSource | None:
        """Find the column that the structure's holdout goes by, if the source has it too."""
        names = list(map(loosely, self.rows.schema.names))
        for column in self.structure.columns:
            is_wanted = column.name == self.structure.holdout.column
            if isinstance(column, Column) and is_wanted and loosely(column.name) in names:
                return _SplitSource(column, names.index(loosely(column.name)))
        return None

    def _map(self, tested: ModelUnderTest) -> ColumnMap:
        """Pair the source's columns with a model's. They must include its target and an input."""
        model, target = tested.model, tested.question and tested.question.target
        source = TableType.of_arrow(self.rows.schema)
        named = replace(model, columns=_named_as_in(source, model.columns))
        columns = _ScoringMap(named, source, self.blank)
        columns.pair_by_name(self.span)
        if target:
            path = [_named_as_in(source, [target.table or target.column])[0].name]
            if target.table:
                path.append(_named_as_in(_nested(source, path[0]), [target.column])[0].name)
            if tuple(path) not in columns.pairs:
                raise BindError(
                    f"the source has no column for {'.'.join(map(bracket, path))}, "
                    f"the target of {model}",
                    span=self.span,
                    hint="a prediction is scored against the actual value; name that with AS",
                )
        columns.require_an_input(self.span)
        return columns


CasesToScore: TypeAlias = StoredCases | ExternalCases


def take_cases(arguments: Arguments, structure: Structure, span: Span) -> CasesToScore:
    """Take the next argument, which is a data set's number or any source.

    `span` is the structure's.
    """
    if source := arguments.take_source():
        node, rows = source
        return ExternalCases(
            rows, blank_columns(node, rows, arguments.context), node.span, structure
        )
    store = cached_cases(structure, span)
    data_set = DataSet(arguments.take_whole("data_set", 1, 15))
    if not data_set & ~DataSet.FILTERED:
        raise arguments.error("data_set 4 names no cases: add 1 for training, 2 for test")
    lacks_validation = data_set & DataSet.VALIDATION and not store.validation
    if lacks_validation or not len(cases_in(store, data_set)):
        raise BindError(
            f"{structure} has no {'validation' if lacks_validation else 'test'} cases",
            span=arguments.span,
            hint="create it WITH HOLDOUT (30 PERCENT) [VALIDATION (10 PERCENT)], or cross-validate",
        )
    return StoredCases(store, data_set, arguments.span)


class _ScoringMap(ColumnMap):
    def reads(self, used: ModelColumn) -> bool:
        """Read weights and targets as well as inputs, even targets that are PREDICT_ONLY."""
        return used.is_attribute or used.column.is_weight


class _ReadSource:
    """A source's rows. A column that several models read alike is converted once."""

    def __init__(self, batches: Sequence[pa.RecordBatch], monitor: Monitor) -> None:
        self.batches = batches
        self._monitor = monitor
        self._read: dict[tuple[int, object], Stored | NestedRows] = {}

    def column(self, column: Column, position: int) -> Stored:
        """Return one of the source's columns, read as a structure's."""
        reader = ColumnReader(column)
        for batch in self.batches:
            reader.add(batch.column(position))
        return reader.finish()

    def view(self, model: MiningModel, columns: ColumnMap) -> Mapping[str, Stored | NestedRows]:
        """Return the mapped columns under the model's own names, which those in `columns` may not
        be.
        """
        own = dict(zip(columns.model.columns, model.columns, strict=True))
        view: dict[str, Stored | NestedRows] = {}
        for named, mapped in columns.mapped_columns():
            used = own[named]
            if isinstance(named, ModelTable) and isinstance(used, ModelTable):
                pairs = zip(named.columns, used.columns, strict=True)
                fields = {
                    b.name: mapped.fields[a.name] for a, b in pairs if a.name in mapped.fields
                }
                mapped = replace(mapped, fields=fields)
            key = mapped.position, used if isinstance(used, ModelTable) else used.renamed
            if key not in self._read:
                parts = (batch.column(mapped.position) for batch in self.batches)
                self._read[key] = read_mapped(used, mapped, parts, self._monitor)
            view[used.name] = self._read[key]
        return view


def _named_as_in(source: TableType, columns: Sequence[_Used]) -> tuple[_Used, ...]:
    """Give an aliased column the structure's name for it, if the source has only that name."""
    offered = {loosely(each.name) for each in source.columns}

    def renamed(used: _Used) -> _Used:
        declared = declared_name(used)
        is_declared = loosely(used.name) not in offered and loosely(declared) in offered
        named = replace(used, name=declared) if is_declared else used
        if isinstance(named, ModelTable):
            return replace(named, columns=_named_as_in(_nested(source, named.name), named.columns))
        return named

    return tuple(map(renamed, columns))


def _nested(source: TableType, name: str) -> TableType:
    tables = (
        each.type
        for each in source.columns
        if isinstance(each.type, TableType) and loosely(each.name) == loosely(name)
    )
    return next(tables, TableType(()))
