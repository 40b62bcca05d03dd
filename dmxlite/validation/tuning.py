"""Search for a model's best parameters, by cross-validation within the training cases."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from dmxlite.algorithms.parameters import Parameters, Search, SearchRange
from dmxlite.algorithms.registry import find_algorithm
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel
from dmxlite.errors import BindError, DataError, OperationalError, bracket
from dmxlite.runtime.imports import needing
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import ModelUnderTest, cross_validate, summarise

if TYPE_CHECKING:
    import optuna

_Settings: TypeAlias = Mapping[str, int | float | str | None]
# After so many proposals in a row that were all tried before, little is left to try.
_MOST_REPEATS = 100


class Trial(NamedTuple):
    """One set of parameters, and how well it did."""

    number: int  # From 1, which is the model as it stands.
    model: MiningModel  # Untrained.
    average: float  # Of the measure, over the folds.
    deviation: float
    seconds: float


def searched(model: MiningModel) -> dict[str, Search]:
    """Return the parameters that tuning varies, each with the values to try."""
    declared = _parameters_of(model).declared()
    return {name: parameter.search for name, parameter in declared.items() if parameter.search}


def _parameters_of(model: MiningModel) -> type[Parameters]:
    """Return the model's class of parameters, as USING would find it now.

    An added algorithm may have been registered since the model was read.
    """
    return (find_algorithm(model.algorithm.name) or model.algorithm).parameters


@dataclass(frozen=True)
class Tuning:
    """A search of one model's parameters, limited by time and by the number of trials."""

    tested: ModelUnderTest
    store: CaseStore
    seconds: float
    most_trials: int  # 0 is no limit, as it is for cases.
    fold_count: int
    most_cases: int

    def run(self, monitor: Monitor) -> list[Trial]:
        """Run the trials, and return them with the best first.

        Time decides only how many trials there are, never what each tries.
        """
        study, start = _new_study(), monotonic()
        monitor.progress("scoring the model as it stands", 0)
        trials = [self._trial(1, self.tested.model.with_training(None), monitor)]
        others = self._others(study, trials[0], _Deadline(start + self.seconds, monitor), monitor)
        while len(trials) != self.most_trials:
            best = min(trials, key=self._loss).average
            spent = (monotonic() - start) / self.seconds
            share = min(1, max(spent, len(trials) / self.most_trials if self.most_trials else 0))
            monitor.progress(f"tuning: trial {len(trials) + 1}, best so far {best:.4g}", share)
            if (trial := next(others, None)) is None:
                break
            trials.append(trial)
        monitor.check()
        return sorted(trials, key=self._loss)

    def _others(
        self, study: "optuna.Study", first: Trial, deadline: Event, monitor: Monitor
    ) -> Iterator[Trial]:
        """Yield the trials that Optuna proposes, skipping repeats and any that fail."""
        from optuna.trial import TrialState

        space, numbers, repeats = searched(first.model), count(2), 0
        timed = replace(monitor.apart(), cancelled=deadline)
        losses: dict[object, float | None] = {first.model.parameters: self._loss(first)}
        while repeats < _MOST_REPEATS and not deadline.is_set():
            asked = study.ask()
            model = _with(first.model, {name: _propose(asked, name, space[name]) for name in space})
            repeats = repeats + 1 if model.parameters in losses else 0
            if not repeats:
                losses[model.parameters] = None
                try:
                    model.parameters.check(model.columns)
                    trial = self._trial(next(numbers), model, timed)
                except (BindError, DataError, OperationalError) as error:
                    monitor.count(
                        not deadline.is_set(), "trial", f"left out: {error.message}", loss=None
                    )
                else:
                    losses[model.parameters] = self._loss(trial)
                    yield trial
            loss = losses[model.parameters]
            study.tell(asked, loss, TrialState.FAIL if loss is None else TrialState.COMPLETE)

    def _trial(self, number: int, model: MiningModel, monitor: Monitor) -> Trial:
        start, tested = monotonic(), replace(self.tested, model=model)
        quiet, measure = replace(monitor, on_progress=None), tested.asked.deciding_measure
        scores = cross_validate([tested], self.store, self.fold_count, self.most_cases, quiet)
        [summary] = (summary for summary in summarise(scores) if summary.name == measure)
        if summary.average is None or summary.deviation is None:
            raise DataError(
                f"no training case of {model} has a value for {bracket(str(tested.attribute))}"
            )
        return Trial(number, model, summary.average, summary.deviation, monotonic() - start)

    def _loss(self, trial: Trial) -> float:
        return trial.average if self.tested.asked.target.is_continuous else -trial.average


class _Deadline(Event):
    """Stops a trial when the time is up, as cancelling the statement does."""

    def __init__(self, end: float, monitor: Monitor) -> None:
        super().__init__()
        self._end, self._cancelled = end, monitor.cancelled

    def is_set(self) -> bool:
        return self._cancelled.is_set() or monotonic() >= self._end


def _new_study() -> "optuna.Study":
    with needing("tuning", "SystemTuneModel"):
        import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces each study on stderr.
    try:
        return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    finally:
        optuna.logging.set_verbosity(verbosity)


def _propose(trial: "optuna.Trial", name: str, search: Search) -> int | float | str | None:
    if not isinstance(search, SearchRange):
        return search[trial.suggest_categorical(name, range(len(search)))]
    if isinstance(search.low, int) and isinstance(search.high, int):
        return trial.suggest_int(name, search.low, search.high, log=search.log)
    # Rounded before it is tried, so that the DMX is both short and exact.
    return float(f"{trial.suggest_float(name, search.low, search.high, log=search.log):.3g}")


def _with(model: MiningModel, settings: _Settings) -> MiningModel:
    """Return the model with these settings added, read as USING would read them."""
    kind, settings = _parameters_of(model), {**model.settings, **settings}
    read = {name.lower(): kind.read(name, value) for name, value in settings.items()}
    return replace(model, parameters=kind(**read), settings=settings)
