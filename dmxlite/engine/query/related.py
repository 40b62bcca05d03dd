"""RELATED TO columns, each of which describes the states of another column.

Training learns which value goes with which state. A prediction query then looks up the value for
the state that is predicted.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import convert_column
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Column, ModelColumn, ModelTable, spell
from dmxlite.cases.store import CaseStore, Coded, Stored, to_arrow
from dmxlite.catalog.objects import MiningModel, Structure, ValueList
from dmxlite.catalog.training import FilterMasks
from dmxlite.common.arrays import Floats
from dmxlite.engine.evaluator.frames import Frame, TableColumn, Value
from dmxlite.engine.evaluator.operators import unsigned_zero, without_case
from dmxlite.engine.evaluator.ordering import combinations, first_of_each, sort_order
from dmxlite.engine.evaluator.values import Bound, Heading, TableType
from dmxlite.errors import bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor


class Hierarchy:
    """The RELATED TO links among a structure's case-level columns, or those of one table.

    It goes to a cluster with a query, so it keeps neither the structure's cases nor its source.
    """

    def __init__(
        self, structure: Structure, table: str | None, learnt: Sequence[ValueList] = ()
    ) -> None:
        tables = {it.name: it.columns for it in structure.columns if not isinstance(it, Column)}
        flat = [it for it in structure.columns if isinstance(it, Column)]
        self._table, self._columns = table, tables[table] if table else flat
        self._registered, self._learnt = structure.registered, learnt

    def path(self, column: Column) -> list[Column]:
        """List the column, the one that it is related to, and so on upwards.

        The list stops before a case's key, which has no states.
        """
        by_key = {each.name.lower(): each for each in self._columns}
        path = [by_key.pop(column.name.lower())]
        while (above := by_key.pop((path[-1].related_to or "").lower(), None)) and (
            self._table or not above.content.is_key
        ):
            path.append(above)
        return path

    def describes(self, column: Column, subject: Column) -> bool:
        """Whether `column` is related to `subject`, directly or through other columns."""
        return subject.name in (each.name for each in self.path(column)[1:])

    def look_up(self, column: Column, subject: Column, states: pa.Array) -> pa.Array:
        """Return `column`'s value for each of `subject`'s states, or NULL where none is known."""
        if column.name == subject.name:
            return states
        above = self.path(column)[1]
        known, values = self.listed([above, column])
        states = self.look_up(above, subject, states)
        sought, listed = (unsigned_zero(without_case(each)) for each in (states, known))
        return values.take(pc.index_in(sought, listed))

    def listed(self, columns: Sequence[Column], only_registered: bool = False) -> list[pa.Array]:
        """Return the known rows that have a value in all these columns, as an array for each.

        Rows registered by COLUMN_VALUES come before those that were learnt.
        """
        texts: list[list[str | None]] = [[] for _ in columns]
        for known in (*self._registered, *(() if only_registered else self._learnt)):
            if known.table == self._table and all(one.name in known.columns for one in columns):
                places = [known.columns.index(one.name) for one in columns]
                rows = [
                    row
                    for row in known.rows
                    if all(row[position] is not None for position in places)
                ]
                for text, position in zip(texts, places, strict=True):
                    text += [row[position] for row in rows]
        return [
            convert_column(pa.array(text, pa.string()), column.data_type)
            for text, column in zip(texts, columns, strict=True)
        ]


def value_list(table: str | None, names: Sequence[str], columns: Sequence[pa.Array]) -> ValueList:
    """Turn Arrow columns into the rows of text in which the catalog keeps known values."""
    texts = (
        [None if one is None else spell(one) for one in column.to_pylist()] for column in columns
    )
    return ValueList(table, tuple(names), tuple(zip(*texts, strict=True)))


def learn_relations(
    model: MiningModel, structure: Structure, store: CaseStore, masks: FilterMasks, monitor: Monitor
) -> tuple[ValueList, ...]:
    """Find, for each RELATED TO link of a model, each state's commonest value in training."""
    relations = []
    for table, above, column in _links(model, structure):
        rows = masks.passing(store.training)
        names = above.name, column.name
        if table:
            sample = Sample({table.name: masks.nested_rows(store, table)}, rows)
            pieces = [sample.pieces(table.name, name) for name in names]
        else:
            pieces = [Sample(store.columns, rows).pieces(name) for name in names]
        states, values, others = _commonest(zip(*pieces, strict=True))
        text = f"of {bracket(column.name)} left out, as each {bracket(above.name)} has only one"
        monitor.count(others, "value", text, loss=Loss.ROW)
        relations.append(value_list(table.table.name if table else None, names, [states, values]))
    return tuple(relations)


def _links(
    model: MiningModel, structure: Structure
) -> Iterator[tuple[ModelTable | None, Column, Column]]:
    """Yield each link that one of the model's columns depends on: its table, and its two ends."""
    for table in None, *(used for used in model.columns if isinstance(used, ModelTable)):
        hierarchy = Hierarchy(structure, table.table.name if table else None)
        used = [
            used.column for used in (table or model).columns if not isinstance(used, ModelTable)
        ]
        paths = [hierarchy.path(each) for each in used if each.related_to]
        links = {link: None for path in paths for link in zip(path[1:], path, strict=False)}
        yield from ((table, *link) for link in links)


def _commonest(pieces: Iterable[tuple[Stored, Stored]]) -> tuple[pa.Array, pa.Array, int]:
    """Return the states, each one's commonest value, and how many other values were left out.

    The lowest value wins a tie.
    """
    parts = [_distinct_pairs(*map(_shown, piece)) for piece in pieces]
    all_states, all_values, all_counts = zip(*parts, strict=True)
    states, values, sums = _distinct_pairs(
        pa.concat_arrays(all_states), pa.concat_arrays(all_values), np.concatenate(all_counts)
    )
    counts = pa.array(sums)
    order = sort_order([(states, False), (counts, True), (values, False)])
    winners = order[first_of_each([states.take(order)], len(order))]
    return states.take(winners), values.take(winners), len(order) - len(winners)


def _distinct_pairs(
    states: pa.Array, values: pa.Array, weights: Floats | None = None
) -> tuple[pa.Array, pa.Array, Floats]:
    """Return the distinct pairs that have no NULL, and how often each occurs."""
    pairs, firsts = combinations([states, values])
    states, values = states.take(firsts), values.take(firsts)
    known = np.asarray(pc.and_(states.is_valid(), values.is_valid()))
    counts = np.bincount(pairs, weights).astype(np.float64)
    return states.filter(known), values.filter(known), counts[known]


def _shown(values: Stored) -> pa.Array:
    return to_arrow(values, range(len(values.codes))) if isinstance(values, Coded) else values


def predictable_subject(
    model: MiningModel, structure: Structure, used: ModelColumn
) -> ModelColumn | None:
    """Return the nearest predictable column that a case-level column is related to, if any."""
    if used.column.related_to is None:
        return None
    targets = [each for each in model.columns if isinstance(each, ModelColumn) and each.is_target]
    path = Hierarchy(structure, None).path(used.column)[1:]
    return next(
        (target for up in path for target in targets if target.column.name == up.name), None
    )


def related_value(
    model: MiningModel, structure: Structure, used: ModelColumn, subject: ModelColumn, state: Bound
) -> Bound:
    """Make the expression for the value of `used` at each predicted `state` of `subject`."""
    look_up = partial(
        Hierarchy(structure, None, model.relations).look_up, used.column, subject.column
    )
    return Bound(used.column.data_type, lambda frame: look_up(state.array(frame)))


def with_related_columns(
    model: MiningModel, structure: Structure, name: str, items: Bound
) -> Bound:
    """Add to a predicted table the columns that are related to its key, straight after the key."""
    table = next(used for used in model.columns if used.name == name)
    assert isinstance(table, ModelTable) and isinstance(items.type, TableType)
    hierarchy, key = Hierarchy(structure, table.table.name, model.relations), table.key.column
    related = [
        column
        for column in table.columns
        if not column.is_attribute and hierarchy.describes(column.column, key)
    ]
    if not related:
        return items

    def load(rows: Frame, at: int) -> Value:
        if 0 < at <= len(related):
            return hierarchy.look_up(related[at - 1].column, key, rows.read(0))
        return rows.read(at and at - len(related))

    def evaluate(frame: Frame) -> TableColumn:
        nested = items.tables(frame)
        return TableColumn(nested.offsets, Frame.of(nested.rows.length, partial(load, nested.rows)))

    first, *others = items.type.columns
    added = [Heading(used.name, used.column.data_type) for used in related]
    calls = tuple(
        (function, of, position and position + len(related))
        for function, of, position in items.type.calls
    )
    return Bound(replace(items.type, columns=(first, *added, *others), calls=calls), evaluate)
