"""What crosses the network to a Dask cluster of two workers, for 1M cases."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import dmxlite
from benchmarks.races import Reading, job
from benchmarks.synthetic import CONTINUOUS, DISCRETE, mixed_cases

_DISCRETE = [f"{name} TEXT DISCRETE" for name in DISCRETE]
_NUMBERS = [f"{name} DOUBLE CONTINUOUS" for name in CONTINUOUS]
_BUCKETS = [f"{name} DOUBLE DISCRETIZED" for name in CONTINUOUS]
_MODELS = {
    "Microsoft_Naive_Bayes": [*_DISCRETE, *_BUCKETS, "y LONG DISCRETE PREDICT"],
    "Microsoft_Linear_Regression": [*_NUMBERS, "z DOUBLE CONTINUOUS PREDICT"],
    "Microsoft_Clustering": [*_DISCRETE, *_NUMBERS],
    "Microsoft_Decision_Trees": [*_DISCRETE, *_NUMBERS, "y LONG DISCRETE PREDICT"],
}
_QUERIES = {
    "prediction": "SELECT t.id, PredictProbability(y, 1) FROM M "
    "NATURAL PREDICTION JOIN OPENQUERY(Lake, 'SELECT * FROM cases') AS t",
    "4 folds": "CALL SystemGetCrossValidationResults(M_Structure, M, 4, 0, 'y')",
}


@job("Dask: traffic", on_request=True)
def _traffic() -> dict[str, Reading]:
    from tests.runtime.processes import Processes

    frame, readings = mixed_cases(10**6), {}
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as cluster:
        cluster.fill(2)
        (table := Path(folder, "cases")).mkdir()
        for start in range(0, len(frame), 250_000):
            frame[start : start + 250_000].to_parquet(table / f"{start:07}.parquet")
        with dmxlite.connect(sources={"Lake": folder}, scheduler=cluster.address) as db:
            for using in _MODELS:
                readings |= _measured(using, lambda using=using: _train(db, using, frame))
            for name, query in _QUERIES.items():
                readings |= _measured(name, lambda query=query: db.execute(query).completed())
    return readings


def _train(db: dmxlite.Connection, using: str, frame: pd.DataFrame) -> None:
    columns = ["id LONG KEY", *_MODELS[using]]
    names = [column.split()[0] for column in columns]
    db.execute(f"CREATE OR REPLACE MINING MODEL M ({', '.join(columns)}) USING {using}")
    db.execute(f"INSERT INTO M ({', '.join(names)}) @rows", {"rows": frame[names]})


def _measured(name: str, run: Callable[[], object]) -> dict[str, Reading]:
    from dmxlite.runtime.dask.parcels import Outgoing, Packed
    from dmxlite.runtime.dask.remote import _Pass

    with (
        patch.object(_Pass, "end", autospec=True, side_effect=_Pass.end) as passes,
        patch.object(_Pass, "_send", autospec=True, side_effect=_Pass._send) as sendings,
        patch.object(Packed, "open", autospec=True, side_effect=Packed.open) as replies,
    ):
        run()
    sizes = Counter({"back": sum(len(call.args[0].data) for call in replies.call_args_list)})
    for _, value, _ in (call.args for call in sendings.call_args_list):
        is_cases = isinstance(value, Outgoing)
        sizes["once" if is_cases else "out"] += len((value.packed if is_cases else value).data)
    count = passes.call_count
    return {
        f"{name}, passes": Reading(count, None, ""),
        f"{name}, chunks, once": Reading(sizes["once"] / 1e3, None, "kB"),
        f"{name}, out per pass": Reading(sizes["out"] / count / 1e3, None, "kB"),
        f"{name}, back per pass": Reading(sizes["back"] / count / 1e3, None, "kB"),
    }
