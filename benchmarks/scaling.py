"""How the time of each algorithm follows from the cores, the cases and the size of its input."""

import os
from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks import baskets, clustering, sequences, timeseries
from benchmarks.races import Entry, Reading, best_time, job, one_read
from benchmarks.supervised import LEARNERS, Learner
from benchmarks.synthetic import mixed_cases

_CASES = 2 * 10**6


def scaling(
    make: Callable[[int], pd.DataFrame], train: Callable[[pd.DataFrame], object], count: int
) -> dict[str, Reading]:
    many, few = make(count), make(count // 10)
    seconds = best_time(Entry(partial(train, many))).seconds
    tenth = best_time(Entry(partial(train, few))).seconds
    once = one_read([many])
    os.environ["DMXLITE_THREADS"] = "1"
    alone = best_time(Entry(partial(train, many))).seconds
    return {
        "two cores over one": Reading(alone / seconds, 1.7, "x", is_floor=True),
        "time for ten times the cases": Reading(seconds / tenth, 12, "x"),
        "time over that of reading the input once": Reading(seconds / once, None, "x"),
    }


def _rules(items: pd.DataFrame) -> object:
    tables = baskets.tables_of(items)
    return baskets.trained(tables, support=len(tables["baskets"]) // 1000)


def _learning(learner: Learner) -> dict[str, Reading]:
    return scaling(lambda count: learner.cases(mixed_cases(count)), learner.train, _CASES)


for _learner in LEARNERS:
    job(f"Scaling: {_learner.name}")(partial(_learning, _learner))
for _name, _make, _train, _count in (
    ("Clustering", clustering.blobs, partial(clustering.train, using=clustering.EM), _CASES),
    ("Rules", partial(baskets.Shop().items, seed=0), _rules, _CASES // 2),
    (
        "Sequence clustering",
        partial(sequences.synthetic_clicks, seed=0),
        sequences.trained,
        2 * _CASES,
    ),
    ("Time series", lambda count: timeseries.synthetic(count)[0], timeseries.train, 300_000),
):
    job(f"Scaling: {_name}")(partial(scaling, _make, _train, _count))
