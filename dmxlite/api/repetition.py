"""`executemany`: one statement with many sets of parameters, as one change to the catalog."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeAlias

import pyarrow as pa

from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.parameters import read_parameters
from dmxlite.engine.evaluator.values import TableType
from dmxlite.engine.select import bind_rows
from dmxlite.engine.statements import run_change
from dmxlite.errors import BindError, Error, InterfaceError, ProgrammingError, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Rows
from dmxlite.syntax import nodes

ParameterSets: TypeAlias = Sequence[Mapping[str, object]]
_FEW_ROWS = 100


def read_parameter_sets(given: Iterable[Mapping[str, object] | None]) -> ParameterSets:
    """Check the sets that were given to `executemany`, and return them as a list."""
    if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
        raise InterfaceError(
            "executemany takes a sequence of parameter sets",
            hint='pass [{"age": 35}, {"age": 60}], or call execute',
        )
    return [read_parameters(each) for each in given]


def require_repeatable(node: nodes.Statement) -> None:
    """Refuse a statement that is neither an UPDATE nor an INSERT with a source."""
    if not (isinstance(node, nodes.Update) or (isinstance(node, nodes.Insert) and node.source)):
        raise ProgrammingError(
            "executemany runs only an UPDATE, or an INSERT with a source",
            hint="to predict many cases, pass them as one DataFrame: PREDICTION JOIN @rows",
        )


def repeat(
    node: nodes.Statement, context: Context, sets: ParameterSets, monitor: Monitor
) -> Outcome:
    """Run a statement for all the parameter sets, and return the one change that they make.

    Training is never incremental, so an INSERT trains once, on the rows of all the sets.
    """
    if not sets:
        return Outcome(context.snapshot, "there are no parameter sets, so nothing was done", 0)
    if isinstance(node, nodes.Insert) and node.source:
        gathered = {"rows": _Gathered(list(_sources(node.source, context, sets, monitor)))}
        once = replace(node, source=nodes.Parameter("rows", span=node.source.span))
        return run_change(once, replace(context, parameters=gathered))
    snapshot = context.snapshot
    for parameters in sets:
        current = replace(context, snapshot=snapshot, parameters=parameters)
        snapshot = run_change(node, current).snapshot
    return Outcome(snapshot, f"ran {counted(len(sets), 'update')}")


def _sources(
    source: nodes.Source, context: Context, sets: ParameterSets, monitor: Monitor
) -> Iterator[Rows]:
    first = None
    for number, parameters in enumerate(sets, 1):
        monitor.check()
        try:
            rows = bind_rows(source, replace(context, parameters=parameters))
            names = _names(TableType.of_arrow(rows.schema))
            if names != (first := first or names):
                raise BindError(
                    f"its columns are ({names}), but those of the first are ({first})",
                    span=source.span,
                    hint="give every set the same columns, in the same order",
                )
        except Error as error:
            message = f"parameter set {number:,}: {error.message}"
            raise type(error)(message, span=error.span, hint=error.hint) from None
        yield rows


def _names(table: TableType) -> str:
    return ", ".join(
        f"{name} ({_names(kind)})" if isinstance(kind, TableType) else name
        for name, kind in table.columns
    ).lower()


class _Gathered(Rows):
    """The rows of all the sets, end to end.

    Types may differ from part to part, so only INSERT, which converts batch by batch, can read
    them.
    """

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.schema = parts[0].schema
        self._parts = parts

    def expecting(self, types: Expected) -> Rows:
        return _Gathered([part.expecting(types) for part in self._parts])

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = (batch for part in self._parts for batch in part.batches(monitor))
        # Each batch has a fixed cost to load, so runs of small ones are joined.
        for (is_small, _), run in groupby(batches, lambda it: (len(it) < _FEW_ROWS, it.schema)):
            if is_small:
                yield pa.concat_batches(run)
            else:
                yield from run
