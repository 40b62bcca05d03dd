"""Saving and opening, and what a saved catalog adds to a prediction."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job
from benchmarks.sources import scratch_file
from benchmarks.supervised import TREE, leaf_count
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


def _change(model_count: int, trainings: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        db = _filled(Path(folder), 2000, model_count)
        for _ in range(trainings - 1):
            db.execute(
                "INSERT OR REPLACE INTO S", {"rows": mixed_cases(2000)[["id", *INPUTS, "y"]]}
            )
        relabel = "UPDATE M0.CONTENT SET NODE_CAPTION = 'x'"
        return best_time(Entry(lambda: [db.execute(relabel) for _ in range(50)]), 50).seconds


@job("Catalogs: a change among 300 models of three versions, over one among 30 of one")
def _changing() -> Reading:
    return Reading(_change(300, 3) / _change(30, 1), 2, "x")


def _saving_and_opening(with_cases: bool) -> Race:
    import lightgbm

    cases = TREE.cases(mixed_cases(10**6))
    db, ours, theirs = TREE.train(cases), scratch_file("tree.dmb"), scratch_file("tree.txt")
    settings = {"num_leaves": leaf_count(db), "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(cases[INPUTS], cases["y"]), 1)

    def export_and_import() -> None:
        db.execute(
            f"EXPORT MINING {'STRUCTURE M_Structure' if with_cases else 'MODEL M'} TO '{ours}'"
        )
        dmxlite.connect().execute(f"IMPORT FROM '{ours}'")

    def save_and_load() -> None:
        booster.save_model(theirs)
        lightgbm.Booster(model_file=theirs)
        if with_cases:
            cases.to_feather(theirs.with_suffix(".arrow"), compression="uncompressed")
            pd.read_feather(theirs.with_suffix(".arrow"))

    peer = "LightGBM, Feather" if with_cases else "LightGBM"
    return Race(Entry(export_and_import), {peer: Entry(save_and_load)})


job("Catalogs: save and open a tree")(partial(_saving_and_opening, False))
job("Catalogs: save and open a tree and its 1M cases")(partial(_saving_and_opening, True))
