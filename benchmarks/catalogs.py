"""What a saved catalog adds to a prediction."""

import tempfile
from pathlib import Path

import dmxlite
from benchmarks.races import Entry, Reading, best_time, job
from benchmarks.synthetic import DISCRETE, INPUTS, mixed_cases

_PREDICT = "SELECT y FROM M0 NATURAL PREDICTION JOIN (SELECT 0.5 AS c0) AS t"
_CALLS = 2000


def _filled(folder: Path | None, case_count: int, model_count: int) -> dmxlite.Connection:
    kinds = {name: "TEXT DISCRETE" if name in DISCRETE else "DOUBLE CONTINUOUS" for name in INPUTS}
    declared = ", ".join(f"{name} {kind}" for name, kind in kinds.items())
    inputs, db = ", ".join(INPUTS), dmxlite.connect(folder)
    db.execute(f"CREATE MINING STRUCTURE S (id LONG KEY, {declared}, y TEXT DISCRETE)")
    for number in range(model_count):
        # Each learns from a slice of the cases, so that preparing takes seconds.
        db.execute(
            f"""ALTER MINING STRUCTURE S ADD MINING MODEL M{number} (id, {inputs}, y PREDICT)
            USING Microsoft_Decision_Trees WITH FILTER (c1 > 2)"""
        )
    rows = mixed_cases(case_count)[["id", *INPUTS, "y"]]
    db.execute(f"INSERT INTO S (id, {inputs}, y) @rows", {"rows": rows})
    return db


def _first_prediction(case_count: int, model_count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        _filled(Path(folder), case_count, model_count)
        return best_time(
            Entry(lambda: dmxlite.connect(folder).execute(_PREDICT).fetchall())
        ).seconds


def _later_prediction(folder: Path | None) -> float:
    db = _filled(folder, 2000, 1)
    run = Entry(lambda: [db.execute(_PREDICT).fetchall() for _ in range(_CALLS)])
    return best_time(run, _CALLS).seconds


@job("Catalogs: opening and predicting, 1M cases and 100 models over a tiny catalog")
def _opening() -> Reading:
    return Reading(
        1e3 * (_first_prediction(1_000_000, 100) - _first_prediction(2000, 1)), 50, " ms"
    )


@job("Catalogs: each later prediction, saved over in memory")
def _watching() -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        return Reading(1e6 * (_later_prediction(Path(folder)) - _later_prediction(None)), 20, " µs")
