"""Setting aside a structure's test and validation cases, as it is loaded."""

from dataclasses import replace

import numpy as np

from dmxlite.cases.spilling import reordered
from dmxlite.cases.splits import Split, split_column
from dmxlite.cases.store import CaseStore, Coded, HoldoutSizes, SplitKind
from dmxlite.common.arrays import Mask
from dmxlite.errors import DataError, bracket, counted
from dmxlite.runtime.monitor import Monitor

# Whole groups or times seldom come to just what was asked. Further off than this share is news.
_NEAR_ENOUGH = 0.25


def describe_split(holdout: HoldoutSizes) -> str:
    """Say in a sentence how a structure's cases are set aside."""
    name = bracket(holdout.column or "")
    return {
        SplitKind.RANDOM: "Cases are held out and put in folds at random.",
        SplitKind.GROUP: f"Cases that share a value of {name} are held out together, in folds too.",
        SplitKind.ORDER: f"The latest cases by {name} are held out; folds learn from the past.",
    }[holdout.kind]


def holdout_ranges(
    case_count: int, holdout: HoldoutSizes, monitor: Monitor
) -> tuple[range, range, range]:
    """Return the ranges of the test, validation and training cases, at the sizes asked for."""
    if case_count == 0:
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    test_end = holdout.test.of(case_count)
    held_out = test_end + holdout.validation.of(case_count)
    if held_out >= case_count:
        raise DataError(
            f"holding out {counted(held_out, 'case')} of {case_count:,} leaves none to train on",
            hint="create the structure with a smaller HOLDOUT",
        )
    for name, share in ("test", holdout.test), ("validation", holdout.validation):
        if share.percent and share.cases != 0 and not share.of(case_count):
            few = f"{share.percent}% of {counted(case_count, 'case')}"
            monitor.notice(f"there are no {name} cases: {few} is less than one", loss=None)
    if 2 * held_out > case_count:
        monitor.notice(
            f"over half of the cases are held out ({held_out:,} of {case_count:,})", loss=None
        )
    return range(test_end), range(test_end, held_out), range(held_out, case_count)


def divided_by_column(store: CaseStore, is_spilled: bool, monitor: Monitor) -> CaseStore:
    """Draw a store's sets again, by whole groups or latest first, if its holdout names a column."""
    if not (column := split_column(store)):
        return store
    name, values = bracket(str(store.holdout.column)), column.values
    split = column.split(store.everything)
    missing = values.null_count if not isinstance(values, Coded) else np.sum(values.codes == 0)
    is_grouped = split.kind is SplitKind.GROUP
    if missing == split.case_count:
        hint = "list it in the INSERT, or split by another column"
        raise DataError(f"the holdout goes by {name}, but no case has a value for it", hint=hint)
    taken_as = "taken as a group of one" if is_grouped else "taken as earlier than all others"
    monitor.count(missing, "case", f"without a value for {name} {taken_as}", loss=None)
    if not store.training.start:
        return store
    sets = _draw_sets(split, store, name, monitor)
    order = np.concatenate([np.flatnonzero(is_in[split.units]) for is_in in sets])
    first, second = np.cumsum([split.sizes[is_in].sum() for is_in in sets[:2]]).tolist()
    return replace(
        store,
        columns=reordered(store.columns, order, is_spilled, monitor),
        test=range(first),
        validation=range(first, second),
        training=range(second, len(order)),
    )


def _draw_sets(split: Split, store: CaseStore, name: str, monitor: Monitor) -> list[Mask]:
    """Mark the units of the test, validation and training sets."""
    wanted = {"test": len(store.test), "validation": len(store.validation)}
    is_free, sets = np.ones(len(split.sizes), dtype=np.bool_), []
    if len(is_free) < (needed := 1 + sum(map(bool, wanted.values()))):
        raise DataError(
            f"{name} has {counted(len(is_free), 'distinct value')}, and the holdout needs {needed}",
            hint="cases that share a value stay together; split by a column that has more",
        )
    for kind, size in wanted.items():
        # The test set leaves a unit for validation, as well as one for training.
        spared = 1 + (kind == "test" and bool(store.validation))
        sets.append(split.drawn(size, is_free, spared))
        is_free = is_free & ~sets[-1]
        if abs((drawn := int(split.sizes[sets[-1]].sum())) - size) > _NEAR_ENOUGH * size:
            why = f"those that share a value of {name} stay together"
            monitor.notice(f"the {kind} cases are {drawn:,}, and not {size:,}: {why}", loss=None)
    return [*sets, is_free]
