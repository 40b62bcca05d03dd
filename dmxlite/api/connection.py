"""A connection: text in, results out."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeAlias

from dmxlite.api.failures import Guard
from dmxlite.api.plans import PlanCache
from dmxlite.api.result import Result
from dmxlite.binding.arguments import read_parameters
from dmxlite.binding.context import Context
from dmxlite.binding.queries import bind_rows
from dmxlite.binding.statements import bind_change
from dmxlite.catalog.catalog import Catalog, Outcome
from dmxlite.catalog.snapshot import Snapshot
from dmxlite.errors import Error, InterfaceError, require_text
from dmxlite.execution.queries import Query
from dmxlite.runtime.monitor import Monitor, ProgressCallback
from dmxlite.sources.locations import DataSource, open_location
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.script import split_script

Location: TypeAlias = str | os.PathLike[str] | Mapping[str, object]
Parameters: TypeAlias = Mapping[str, object] | None

_parse_again = lru_cache(maxsize=64)(parse_statement)


class Connection:
    """Each statement takes effect as it ends, wholly or not at all. Threads may share it."""

    def __init__(self, catalog: Catalog, on_progress: ProgressCallback | None = None) -> None:
        self._catalog: Catalog | None = catalog
        self._on_progress = on_progress
        self._sources: Mapping[str, DataSource] = {}
        self._plans = catalog.snapshot, PlanCache()

    def add_source(self, name: str, location: Location) -> None:
        """Name a folder, a file or a mapping of DataFrames. It wins over a script's definition."""
        require_text(name, "a source's name")
        self._sources = {**self._sources, name.lower(): open_location(location, Path.cwd())}

    def execute(self, text: str, parameters: Parameters = None) -> Result:
        """Run one statement. `parameters` gives each `@name` a value or a DataFrame."""
        require_text(text, "a statement")
        return self._run(text, parameters, Guard(Monitor(self._on_progress), text))

    def iterscript(
        self,
        text: str,
        parameters: Parameters = None,
        *,
        path: str | os.PathLike[str] | None = None,
    ) -> Iterator[Result]:
        """Run a statement each time the iterator advances.

        `path` names the script in errors, and paths in the script are relative to it.
        """
        require_text(text, "a statement")
        for piece in split_script(text):
            shown_path = None if path is None else os.fspath(path)
            guard = Guard(Monitor(self._on_progress), text, piece.offset, shown_path)
            yield self._run(piece.text, parameters, guard)

    def executescript(
        self,
        text: str,
        parameters: Parameters = None,
        *,
        path: str | os.PathLike[str] | None = None,
    ) -> list[Result]:
        """Run every statement, stopping at the first that fails. The earlier ones stand."""
        return [result.completed() for result in self.iterscript(text, parameters, path=path)]

    def commit(self) -> None:
        """Nothing is ever pending."""
        self._open_catalog()

    def close(self) -> None:
        self._catalog, self._sources, self._plans = None, {}, (Snapshot(), PlanCache())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_catalog(self) -> Catalog:
        if self._catalog is None:
            raise InterfaceError("the connection is closed")
        return self._catalog

    def _run(self, text: str, given: Parameters, guard: Guard) -> Result:
        catalog, parameters = self._open_catalog(), read_parameters(given)
        snapshot = catalog.snapshot
        plans = self._plans_of(snapshot)
        with guard:
            # On an error, bind this very text: the cached plan's spans are another text's.
            with suppress(Error):
                if found := plans.find(text, parameters):
                    plan, arguments = found
                    return Result(guard, plan.schema, plan.batches(guard.monitor, arguments))
            statement = _parse_again(text)
            folder = Path(guard.path).absolute().parent if guard.path else Path.cwd()
            context = Context(text, snapshot, parameters, self._sources, folder)
            if isinstance(statement, nodes.Select | nodes.Singleton | nodes.Call):
                return _query(statement, context, plans, guard)

            def change(latest: Snapshot) -> Outcome:
                return bind_change(statement, replace(context, snapshot=latest))(guard.monitor)

            status = catalog.change(change)
            self._plans_of(catalog.snapshot)  # Let go of the old version's models.
            return Result(guard, status=status)

    def _plans_of(self, snapshot: Snapshot) -> PlanCache:
        current = self._plans
        if current[0] is not snapshot:
            current = self._plans = snapshot, PlanCache()
        return current[1]


def _query(node: nodes.Source, context: Context, plans: PlanCache, guard: Guard) -> Result:
    rows = bind_rows(node, context, outermost=True)
    if not (context.is_reusable and isinstance(rows, Query)):
        return Result(guard, rows.schema, rows.batches(guard.monitor))
    plans.keep(rows, context)
    arguments = [context.peek(each) for each in context.arguments]
    return Result(guard, rows.schema, rows.batches(guard.monitor, arguments))
