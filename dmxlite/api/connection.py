"""The connection, which takes the text of statements and gives back their results."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Event, RLock
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar
from weakref import WeakSet

import dmxlite.errors as errors
from dmxlite.api.completion import Completion, complete
from dmxlite.api.cursor import Cursor
from dmxlite.api.guard import Guard
from dmxlite.api.plans import CurrentPlans, PlanCache
from dmxlite.api.predicting import Predictions
from dmxlite.api.repetition import ParameterSets, read_parameter_sets, repeat, require_repeatable
from dmxlite.api.reporting import report_html
from dmxlite.api.result import Result
from dmxlite.cases.source_options import NO_OPTIONS
from dmxlite.catalog.session import Session
from dmxlite.catalog.snapshots import Catalog, Outcome, Snapshot, SupersededError
from dmxlite.catalog.transactions import Transaction
from dmxlite.engine.binder.context import Context, GivenSource
from dmxlite.engine.binder.parameters import read_parameters
from dmxlite.engine.select import ReusablePlan, bind_query, bind_rows
from dmxlite.engine.statements import is_private, run_change, run_copy
from dmxlite.errors import Error, InterfaceError, OperationalError, ProgrammingError, require_text
from dmxlite.limits import MOST_STEPS
from dmxlite.runtime.access import FULL_ACCESS, Access, conceal
from dmxlite.runtime.imports import needing
from dmxlite.runtime.monitor import Monitor, ProgressCallback
from dmxlite.sources.locations import open_location
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.script import split_script

if TYPE_CHECKING:
    from dmxlite.runtime.dask.cluster import Cluster

Location: TypeAlias = str | os.PathLike[str] | Mapping[str, object]
Parameters: TypeAlias = Mapping[str, object] | None
_Done = TypeVar("_Done")
_parse_again = lru_cache(maxsize=64)(parse_statement)
_LONGEST_REMEMBERED = 50_000  # A tree takes a hundred times the memory of its text.


class Connection:
    """Runs DMX on a catalog. `dmxlite.connect` makes one, and threads may share it.

    Each statement takes effect as it ends, wholly or not at all. After BEGIN TRANSACTION they
    take effect together, at COMMIT, and any error rolls them all back.
    """

    Warning = errors.Warning
    Error = errors.Error
    InterfaceError = errors.InterfaceError
    DatabaseError = errors.DatabaseError
    DataError = errors.DataError
    OperationalError = errors.OperationalError
    IntegrityError = errors.IntegrityError
    InternalError = errors.InternalError
    ProgrammingError = errors.ProgrammingError
    NotSupportedError = errors.NotSupportedError

    def __init__(
        self,
        catalog: Catalog,
        on_progress: ProgressCallback | None = None,
        access: Access = FULL_ACCESS,
        scheduler: str | None = None,
        strict: bool = False,
    ) -> None:
        if not isinstance(strict, bool):
            raise InterfaceError("strict must be True or False")
        if not (on_progress is None or callable(on_progress)):
            hint = "pass a function of a stage and the share of it that is done, such as print"
            raise InterfaceError("on_progress must be callable", hint=hint)
        self._catalog: Session | None = Session(catalog, access)
        self._access = access
        self._on_progress = on_progress
        self._is_strict = strict
        self._cluster = self._own_cluster = open_cluster(scheduler)  # A clone only borrows it.
        self._sources: Mapping[str, GivenSource] = {}
        self._cancellers: WeakSet[Event] = WeakSet()  # One for each statement under way.
        self._cancelling = RLock()  # A signal handler may interrupt its own thread.
        # Clones share the first. The second serves while there are SESSION objects, and in a
        # transaction.
        self._shared_plans = CurrentPlans()
        self._own_plans = CurrentPlans(is_small=not access.external)

    def clone(
        self, access: Access = FULL_ACCESS, *, on_session_size: Callable[[int], None] | None = None
    ) -> "Connection":
        """Return another connection to this catalog and these sources, with no SESSION objects.

        It may do only what both `access` and this connection allow. Before each change takes
        effect, `on_session_size` is given the bytes that its SESSION objects would take, and may
        raise an error to refuse the change.
        """
        allowed = checked_access(access).within(self._access)
        clone = Connection(self._open_catalog().shared, self._on_progress, allowed)
        clone._open_catalog().on_size = on_session_size
        clone._sources, clone._shared_plans = self._sources, self._shared_plans
        clone._cluster, clone._is_strict = self._cluster, self._is_strict
        return clone

    def add_source(
        self,
        name: str,
        location: Location,
        *,
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        missing: str | float | Sequence[str | float] | None = None,
        skip_rows: int | None = None,
    ) -> None:
        """Name a folder, a file or a mapping of DataFrames. It wins over a script's location.

        The options are those of CREATE DATA SOURCE. A script's count where none is given here.
        """
        require_text(name, "a source's name")
        given_options = {
            "header": header,
            "separator": separator,
            "skip_rows": skip_rows,
            "decimal": decimal,
            "date_order": date_order,
            "missing": missing,
        }
        options = NO_OPTIONS
        for option, value in given_options.items():
            options = options if value is None else options.setting(option, value)
        given = GivenSource(name, open_location(location, Path.cwd(), options))
        self._sources = {**self._sources, name.lower(): given}

    def execute(self, text: str, parameters: Parameters = None) -> Result:
        """Run one statement. `parameters` gives each `@name` a value or a DataFrame."""
        return self._run(text, parameters, self._guard(text))

    def executemany(self, text: str, parameter_sets: Iterable[Parameters]) -> Result:
        """Run an UPDATE for each set, or an INSERT once on the rows of all sets, as one change."""
        with self._rolling_back_on_failure():
            sets = read_parameter_sets(parameter_sets)
        return self._run(text, None, self._guard(text), sets)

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
        with self._rolling_back_on_failure():
            require_text(text, "a statement")
        for piece in split_script(text):
            shown_path = None if path is None else os.fspath(path)
            guard = self._guard(text, piece.offset, shown_path)
            yield self._run(piece.text, parameters, guard)

    def executescript(
        self,
        text: str,
        parameters: Parameters = None,
        *,
        path: str | os.PathLike[str] | None = None,
    ) -> list[Result]:
        """Run every statement, stopping at the first that fails.

        The earlier ones stand, but for those of a transaction that is still open.
        """
        with self._rolling_back_on_failure():
            return [result.completed() for result in self.iterscript(text, parameters, path=path)]

    def predict(
        self, model: str, cases: Sequence[Mapping[str, object]], *, top: int = 10
    ) -> Predictions:
        """Give all that a model predicts for each case, in the form that the JSON API has.

        A case is a dict by the names of the model's columns. `top` is the most items or steps to
        predict of a nested table.
        """
        catalog, guard = self._open_catalog(), self._guard(None)
        _join_transaction(catalog, guard)

        def attempt() -> Predictions:
            snapshot = catalog.snapshot
            plan = self._plans(catalog, snapshot).case_plan(
                model, top, lambda: replace(self._bare_context(), snapshot=snapshot)
            )
            return plan.predict(cases, guard.monitor)

        with guard:
            require_text(model, "a model's name")
            if not isinstance(cases, list | tuple):
                hint = 'write [{"Age": 35}]; for a DataFrame, use a PREDICTION JOIN'
                raise InterfaceError("the cases must be a list of dicts", hint=hint)
            if not (isinstance(top, int) and 1 <= top <= MOST_STEPS):
                raise InterfaceError(f"top must be a whole number from 1 to {MOST_STEPS:,}")
            return _until_current(attempt, guard.monitor.check)

    def report_html(self, name: str) -> str:
        """Return one HTML page with a structure's charts and viewers, or with a model's viewers."""
        require_text(name, "a structure's or a model's name")
        catalog = self._open_catalog()
        return _until_current(lambda: report_html(name, catalog.snapshot, self._guard(name)))

    def cursor(self) -> Cursor:
        """Return a new cursor, for code that is written against PEP 249."""
        self._open_catalog()
        return Cursor(self)

    def complete(self, text: str, cursor: int | None = None) -> list[Completion]:
        """Return what may be typed at an offset in unfinished text, by default at its end."""
        require_text(text, "a script")
        offset = len(text) if cursor is None else len(text[:cursor])
        return _until_current(lambda: complete(text, offset, self._bare_context()))

    def tables(self, source: str) -> list[str]:
        """List the files or DataFrames that OPENQUERY can read in a source.

        A database lists none.
        """
        require_text(source, "a source's name")
        with self._guard(source):
            return self._bare_context().data_source(nodes.Name(source)).tables()

    def interrupt(self) -> None:
        """From any thread, make the statements under way fail, and leave the catalog as it was."""
        with self._cancelling:
            for cancelled in self._cancellers:
                cancelled.set()

    @property
    def in_transaction(self) -> bool:
        """Whether BEGIN TRANSACTION has opened a transaction that has not yet ended."""
        return bool(self._catalog and self._catalog.transaction)

    def commit(self) -> None:
        """Commit the open transaction. Without one, each statement has taken effect already."""
        if self._open_catalog().transaction:
            self.execute("COMMIT")

    def rollback(self) -> None:
        """Roll back the open transaction. Without one, there is nothing to undo."""
        self._step("ROLLBACK", self._open_catalog().transaction, Monitor())

    @property
    def closed(self) -> bool:
        return self._catalog is None

    def close(self) -> None:
        """Let go of the catalog, the sources, the SESSION objects and any cluster of its own.

        An open transaction is rolled back.
        """
        if not self.closed:
            self.rollback()
        if self._own_cluster:
            self._own_cluster.close()
        self._catalog, self._sources = None, {}
        self._shared_plans, self._own_plans = CurrentPlans(), CurrentPlans()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _bare_context(self) -> Context:
        snapshot = self._open_catalog().snapshot
        return Context(
            "", snapshot, {}, self._sources, Path.cwd(), access=self._access, bind_rows=bind_rows
        )

    def _guard(self, script: str | None, offset: int = 0, path: str | None = None) -> Guard:
        """Return a guard for a new statement, with a monitor that `interrupt` can cancel."""
        monitor = Monitor(self._on_progress, cluster=self._cluster, is_strict=self._is_strict)
        with self._cancelling:
            self._cancellers.add(monitor.cancelled)
        concealing = None if self._access.external else self._conceal
        return Guard(monitor, script, offset, path, concealing)

    def _conceal(self, error: errors.Error) -> None:
        folders = [self._catalog.shared.folder] if self._catalog else []
        for given in self._sources.values():
            with suppress(Error, OSError):  # One that cannot be opened has shown no path.
                folders.append(given.source.folder())
        conceal(error, filter(None, folders))

    def _open_catalog(self) -> Session:
        if self._catalog is None:
            raise InterfaceError("the connection is closed")
        return self._catalog

    @contextmanager
    def _rolling_back_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if not self.closed:
                self.rollback()
            raise

    def _plans(self, catalog: Session, snapshot: Snapshot) -> PlanCache:
        is_own = catalog.transaction or catalog.has_own_objects
        return (self._own_plans if is_own else self._shared_plans).of(snapshot)

    def _run(
        self, text: str, given: Parameters, guard: Guard, sets: ParameterSets | None = None
    ) -> Result:
        try:  # Not `_rolling_back_on_failure`, which would slow a singleton query.
            require_text(text, "a statement")
            catalog, parameters = self._open_catalog(), read_parameters(given)
        except BaseException:
            self.rollback()
            raise
        within = _join_transaction(catalog, guard)
        with guard:
            attempt = partial(self._attempt, catalog, within, text, parameters, guard, sets)
            return _until_current(attempt, guard.monitor.check)

    def _attempt(
        self,
        catalog: Session,
        within: Transaction | None,
        text: str,
        parameters: Mapping[str, object],
        guard: Guard,
        sets: ParameterSets | None,
    ) -> Result:
        """Run one statement on the current snapshot, from a cached plan if there is one."""
        snapshot = catalog.snapshot
        plans = self._plans(catalog, snapshot)
        # On an error, bind this very text: the cached plan's spans are another text's.
        with suppress(Error):
            if sets is None and (found := plans.find(text, parameters)):
                plan, arguments = found
                return Result(guard, plan.schema, plan.batches(guard.monitor, arguments))
        statement = (_parse_again if len(text) <= _LONGEST_REMEMBERED else parse_statement)(text)
        if sets is not None:
            require_repeatable(statement)
        if isinstance(statement, nodes.TransactionStep):
            return Result(guard, status=self._step(statement.word, within, guard.monitor))
        folder = Path(guard.path).absolute().parent if guard.path else Path.cwd()
        context = Context(
            text,
            snapshot,
            parameters,
            self._sources,
            folder,
            guard.monitor,
            self._access,
            bind_rows=bind_rows,
        )
        if isinstance(statement, nodes.Select | nodes.Singleton | nodes.Call):
            return _query(statement, context, plans, guard)
        if isinstance(statement, nodes.Copy):
            status, count = run_copy(statement, context)
            return Result(guard, status=status, rowcount=count)

        def change(latest: Snapshot) -> Outcome:
            current = replace(context, snapshot=latest)
            if sets is not None:
                outcome = repeat(statement, current, sets, guard.monitor)
            else:
                outcome = run_change(statement, current)
            guard.monitor.check()  # The last moment at which an interrupt can undo it.
            return outcome

        if is_private(statement, snapshot):
            outcome = catalog.change_own(change, within)
        else:
            outcome = catalog.change(change, within, guard.monitor)
            if not within:
                self._shared_plans.clear()  # Let go of the old snapshot's models.
        self._own_plans.clear()
        return Result(guard, status=outcome.status, rowcount=outcome.cases_loaded)

    def _step(self, word: str, within: Transaction | None, monitor: Monitor) -> str:
        """Run BEGIN TRANSACTION, COMMIT or ROLLBACK, and return its status."""
        catalog = self._open_catalog()
        if word == "BEGIN":
            catalog.begin(monitor)
            return "began a transaction"
        if within is None and word == "COMMIT":
            hint = "an error ends a transaction, and rolls it back"
            raise ProgrammingError("there is no transaction to commit", hint=hint)
        if within is None:
            return "there was no transaction to roll back"
        if word == "COMMIT":
            monitor.check()
            catalog.commit(within)
            self._shared_plans.clear()
        else:
            catalog.roll_back(within)
        self._own_plans.clear()
        return "committed" if word == "COMMIT" else "rolled back"


def _join_transaction(catalog: Session, guard: Guard) -> Transaction | None:
    """Make a failure under the guard roll back the open transaction, if any, and return that."""
    if within := catalog.transaction:
        guard.roll_back = partial(catalog.roll_back, within)
    return within


def _until_current(work: Callable[[], _Done], check: Callable[[], None] = lambda: None) -> _Done:
    """Start again whenever a writer has removed a file that `work` had yet to read."""
    while True:
        try:
            return work()
        except SupersededError:
            check()


def open_catalog(folder: str | os.PathLike[str] | None, may_create: bool) -> Catalog:
    """Open the catalog in a folder, or make one in memory if no folder is given."""
    if folder is None:
        return Catalog()
    name = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
    if not isinstance(name, str) or name in ("", ":memory:") or "\0" in name:
        raise InterfaceError(
            "a catalog must be the name of a folder",
            hint="leave it out for a catalog in memory, and pass sources by name: sources={...}",
        )
    from dmxlite.catalog.folder import FolderCatalog

    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises)
    if os.path.isfile(path):  # noqa: PTH113 (Path's raises)
        raise OperationalError(
            f"cannot open the catalog in {path}: it is a file, not a folder",
            hint="a file of data is a source: pass --source NAME=FILE, or sources={...} in Python",
        )
    if not (may_create or os.path.isdir(path)):  # noqa: PTH112 (Path's raises)
        raise OperationalError(
            f"there is no catalog at {path}",
            hint="a read-only connection makes none; fill one with dmxlite run --catalog FOLDER",
        )
    return FolderCatalog(path)


def open_cluster(address: str | None) -> "Cluster | None":
    """Connect to the Dask scheduler at an address, if one is given. Only then is Dask loaded."""
    if address is None:
        return None
    require_text(address, "a scheduler's address")
    with needing("dask", "a scheduler"):
        from dmxlite.runtime.dask.cluster import Cluster
    return Cluster(address)


def checked_access(access: object) -> Access:
    """Return a user's `access` argument, or refuse it if it is not an Access of Booleans."""
    if not (isinstance(access, Access) and all(isinstance(each, bool) for each in access)):
        raise InterfaceError(
            "access must be a dmxlite.Access of Booleans", hint="write Access(write=True)"
        )
    return access


def _query(node: nodes.Source, context: Context, plans: PlanCache, guard: Guard) -> Result:
    """Bind and start a query, and cache its plan if that can serve again."""
    plan = bind_query(node, context)
    if not isinstance(plan, ReusablePlan):
        return Result(guard, plan.schema, plan.batches(guard.monitor))
    plans.keep(plan, context)
    arguments = [context.value(argument) for argument in plan.arguments]
    return Result(guard, plan.query.schema, plan.query.batches(guard.monitor, arguments))
