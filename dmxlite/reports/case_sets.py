"""The sets of cases that a report scores its models on: test, validation, training, external."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from dmxlite.cases.fitting import Sample
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel
from dmxlite.reports.budget import SizeBudget
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import DataSet, ModelUnderTest, cases_in, sample_of

# Gives a sample for each model under test, in order.
Samples: TypeAlias = Callable[[Sequence[ModelUnderTest], Monitor], Iterator[Sample]]
# With the most cases that a model is scored on.
_PARTS = (
    ("Test", DataSet.TEST, 500_000),
    ("Validation", DataSet.VALIDATION, 500_000),
    ("Training", DataSet.TRAINING, 100_000),
)


class CaseSet(NamedTuple):
    """A named set of cases, from which each model under test gets its own sample."""

    name: str
    samples: Samples
    is_training: bool = False


def stored_sets(
    store: CaseStore, models: Sequence[MiningModel], budget: SizeBudget
) -> list[CaseSet]:
    """Return those of a structure's test, validation and training sets that have cases.

    If any model is filtered, each held-out set comes a second time, ignoring filters.
    """
    sets, has_filters = [], any(model.is_filtered for model in models)
    for name, flag, most in _PARTS:
        count, is_training = len(cases_in(store, flag)), flag is DataSet.TRAINING
        why = f"of the accuracy charts, which use a random {most:,}"
        budget.leave_out(count - most, f"{name.lower()} case", why)
        if count:
            samples = partial(_samples, store, flag | DataSet.FILTERED, most)
            sets.append(CaseSet(f"{name} cases", samples, is_training))
        if count and has_filters and not is_training:
            samples = partial(_samples, store, flag, most)
            sets.append(CaseSet(f"{name} cases, ignoring filters", samples))
    return sets


def _samples(
    store: CaseStore,
    data_set: DataSet,
    most: int,
    tested_models: Sequence[ModelUnderTest],
    _: Monitor,
) -> Iterator[Sample]:
    """Yield each model's first `most` cases. They are a fair sample, as the store is shuffled."""
    for tested in tested_models:
        sample = sample_of(tested, store, data_set)
        yield replace(sample, rows=sample.rows[:most])


def read_once(cases: CaseSet) -> CaseSet:
    """Return the set with its samples remembered, since a source cannot always be read again.

    Later calls may ask only for models that the first call asked for.
    """
    kept: dict[ModelUnderTest, Sample] = {}

    def samples(tested_models: Sequence[ModelUnderTest], monitor: Monitor) -> Iterator[Sample]:
        if not kept:
            kept.update(zip(tested_models, cases.samples(tested_models, monitor), strict=True))
        return (kept[tested] for tested in tested_models)

    return cases._replace(samples=samples)
