"""The same statements with and without a scheduler. The local run is the reference."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dmxlite
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.dask import cluster as cluster_module
from dmxlite.runtime.dask.parcels import Outgoing
from dmxlite.runtime.dask.remote import _Pass
from dmxlite.runtime.monitor import Monitor
from tests import series
from tests.runtime.processes import Processes, until

INPUTS = "Id LONG KEY, a DOUBLE CONTINUOUS, b DOUBLE CONTINUOUS"
MIXED = f"{INPUTS}, c TEXT DISCRETE"
MODELS = {
    "tree": f"({MIXED}, y LONG DISCRETE PREDICT) USING Microsoft_Decision_Trees",
    "regression tree": f"({MIXED}, z DOUBLE CONTINUOUS PREDICT) USING Microsoft_Decision_Trees",
    "bayes": """(Id LONG KEY, a DOUBLE DISCRETIZED, b DOUBLE DISCRETIZED, c TEXT DISCRETE,
        y LONG DISCRETE PREDICT) USING Microsoft_Naive_Bayes""",
    "linear": f"({INPUTS}, z DOUBLE CONTINUOUS PREDICT) USING Microsoft_Linear_Regression",
    "em": f"({MIXED}) USING Microsoft_Clustering (CLUSTER_COUNT = 3, CLUSTERING_METHOD = 2)",
}
JOIN = "FROM M NATURAL PREDICTION JOIN OPENQUERY(Lake, 'SELECT * FROM people') AS t"


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def cluster(processes):
    """With two workers, whatever the last test did to them."""
    processes.fill(2)
    return processes


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("dmxlite.algorithms.trees.shards.MOST_CASES", 8000)
    monkeypatch.setattr("dmxlite.cases.blocks._CELLS_PER_CHUNK", 2**14)


@pytest.fixture
def sent(monkeypatch):
    """All that the client sends: whether it is chunks or work, and its bytes, uncompressed."""
    sendings, send = [], _Pass._send

    def spy(self, value, worker):
        packed = value.packed if isinstance(value, Outgoing) else value
        content = pa.decompress(packed.data, packed.size, "zstd", asbytes=True)
        sendings.append(("chunks" if isinstance(value, Outgoing) else "work", content))
        return send(self, value, worker)

    monkeypatch.setattr(_Pass, "_send", spy)
    return sendings


def people(count=24_000):
    random = np.random.default_rng(0)
    kinds = random.integers(0, 3, count)
    a, b = random.normal(size=(2, count)) + 3 * kinds
    z = np.where(kinds == 1, a, -b) + random.normal(size=count)
    frame = pd.DataFrame({"Id": range(count), "a": a, "b": b, "y": 1 * (z > -1), "z": z})
    frame["c"] = np.array(["red", "green", "blue"])[(kinds + (random.random(count) < 0.2)) % 3]
    for name in "az":
        frame.loc[random.random(count) < 0.02, name] = np.nan
    return frame


PEOPLE = people()


def train(db, kind, frame=PEOPLE):
    db.execute(f"CREATE OR REPLACE MINING MODEL M {MODELS[kind]}")
    names = [name for name in frame if f"{name} " in MODELS[kind].partition("USING")[0]]
    notices = db.execute(
        f"INSERT INTO M ({', '.join(names)}) @rows", {"rows": frame[names]}
    ).notices
    return answer(db, "SELECT * FROM M.CONTENT"), notices


def answer(db, query):
    result = db.execute(query)
    return repr(result.fetchall()), result.notices


def write_lake(folder, frame):
    for number, start in enumerate(range(0, len(frame), 500)):
        (part := folder / "people" / f"day={number}").mkdir(parents=True)
        pq.write_table(pa.Table.from_pandas(frame[start : start + 500]), part / "0.parquet")
    return {"Lake": folder}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    frame = PEOPLE[:4000].copy()
    frame.loc[::100, "c"] = "unseen"
    return write_lake(tmp_path_factory.mktemp("lake"), frame)


def on_both(cluster, work, **options):
    """What `work` gives, once it is known that both workers took part and changed nothing."""
    before = cluster.tasks_run()
    with dmxlite.connect(scheduler=cluster.address, **options) as db:
        remote = work(db)
        until(cluster.is_idle)
    assert all(count > before[worker] for worker, count in cluster.tasks_run().items())
    assert remote == work(dmxlite.connect(**options))
    return remote


@pytest.mark.parametrize("kind", MODELS)
def test_training_equals_the_local_run_and_sends_the_cases_once(cluster, sent, kind):
    on_both(cluster, lambda db: train(db, kind))
    chunks = [content for what, content in sent if what == "chunks"]
    assert len(set(chunks)) == len(chunks) > 1
    assert sum(map(len, chunks)) < 36 * len(PEOPLE)  # Three doubles and an offset, at most.
    assert max(len(content) for what, content in sent if what == "work") < len(PEOPLE)


@pytest.mark.parametrize("holdout", ["", "WITH HOLDOUT (0 PERCENT) GROUP BY z"])
def test_cross_validation_equals_the_local_run(cluster, holdout):
    def validate(db):
        db.executescript(
            f"""CREATE MINING STRUCTURE S ({MIXED}, y LONG DISCRETE, z DOUBLE CONTINUOUS) {holdout};
            ALTER MINING STRUCTURE S ADD MINING MODEL T (Id, a, b, y PREDICT)
              USING Microsoft_Decision_Trees WITH FILTER (z < 3);
            ALTER MINING STRUCTURE S ADD MINING MODEL N (Id, c, y PREDICT)
              USING Microsoft_Naive_Bayes (MAXIMUM_STATES = 2);
            INSERT INTO S (Id, a, b, y, z, c) @rows""",
            {"rows": PEOPLE[:2000]},
        )
        return answer(db, "CALL SystemGetCrossValidationResults(S, T, N, 4, 0, 'y')")

    _, notices = on_both(cluster, validate)
    assert any(each.startswith("[N], over all folds: 4 rare states") for each in notices)


def test_many_series_equal_the_local_run(cluster):
    many = {f"s{number}": series.seasonal(48, number) for number in range(10)}
    query = "SELECT * FROM M.CONTENT"
    on_both(cluster, lambda db: answer(series.train(many, db=db), query))


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT t.Id, t.day, Predict(y), PredictHistogram(y) {JOIN} WHERE t.b > 1",
        f"SELECT TOP 7 t.Id {JOIN} ORDER BY PredictProbability(y, 1) * t.b DESC",
        f"SELECT Predict(y), COUNT(*), AVG(t.b) {JOIN} GROUP BY Predict(y)",
    ],
    ids=["rows", "top", "groups"],
)
def test_workers_read_their_own_parquet_and_predict_alike(cluster, lake, sent, query):
    def predict(db):
        train(db, "tree", PEOPLE[:2000])
        sent.clear()
        return answer(db, query)

    before = cluster.tasks_run()
    with dmxlite.connect(sources=lake, scheduler=cluster.address) as db:
        remote = predict(db)
    assert Counter(what for what, _ in sent) == {"chunks": 8, "work": 2}
    assert not any(PEOPLE["b"][3999].tobytes() in content for _, content in sent)
    assert all(count >= before[worker] + 4 for worker, count in cluster.tasks_run().items())
    assert remote == predict(dmxlite.connect(sources=lake))
    assert "values of [c] read as missing" in remote[1][0]


def test_a_model_that_has_answered_here_can_be_sent(cluster, lake):
    def predict(db):
        train(db, "bayes", PEOPLE[:2000])
        answer(db, "SELECT Predict(y) FROM M NATURAL PREDICTION JOIN (SELECT 1 AS a) AS t")
        return answer(db, f"SELECT PredictProbability(y) {JOIN}")

    on_both(cluster, predict, sources=lake)


def test_a_plain_top_stays_here(cluster, lake, sent):
    with dmxlite.connect(sources=lake, scheduler=cluster.address) as db:
        train(db, "bayes", PEOPLE[:2000])
        sent.clear()
        assert db.execute(f"SELECT TOP 2 t.Id {JOIN}").fetchall() == [(0,), (1,)]
    assert not sent


def test_a_reopened_catalog_is_validated_and_predicts_on_the_workers(cluster, lake, tmp_path):
    with dmxlite.connect(tmp_path) as db:
        train(db, "bayes", PEOPLE[:2000])
    folds = "CALL SystemGetCrossValidationResults(M_Structure, M, 4, 0, 'y')"
    for query in folds, f"SELECT PredictProbability(y) {JOIN}":
        with dmxlite.connect(tmp_path, sources=lake, scheduler=cluster.address) as db:
            before, remote = cluster.tasks_run(), answer(db, query)
        assert cluster.tasks_run() != before
        assert remote == answer(dmxlite.connect(tmp_path, sources=lake), query)


def test_several_trees_share_one_copy_of_the_cases(cluster, sent, monkeypatch):
    monkeypatch.setenv("DMXLITE_THREADS", "2")
    columns = f"{INPUTS}, y LONG DISCRETE PREDICT, c TEXT DISCRETE PREDICT"
    monkeypatch.setitem(MODELS, "trees", f"({columns}) USING Microsoft_Decision_Trees")
    on_both(cluster, lambda db: train(db, "trees"))
    assert Counter(what for what, _ in sent)["chunks"] == 4


def test_an_added_algorithm_stays_here(cluster, lake, sent, monkeypatch):
    from sklearn.dummy import DummyClassifier

    monkeypatch.setattr("dmxlite.algorithms.estimators.declaration.REGISTERED", {})
    dmxlite.register_algorithm("Guess", DummyClassifier())
    with dmxlite.connect(sources=lake, scheduler=cluster.address) as db:
        *_, folds = db.executescript(
            f"""CREATE MINING MODEL M ({INPUTS}, y LONG DISCRETE PREDICT) USING Guess;
            INSERT INTO M (Id, a, b, y) @rows;
            CALL SystemGetCrossValidationResults(M_Structure, M, 2, 0, 'y')""",
            {"rows": PEOPLE[:100][["Id", "a", "b", "y"]]},
        )
        assert len(db.execute(f"SELECT Predict(y) {JOIN}").fetchall()) == 4000
    assert folds.fetchall()
    assert not sent


def test_an_error_keeps_its_class_row_and_place(cluster, tmp_path):
    frame = PEOPLE[:2000].assign(b="1.5")
    frame.loc[1233, "b"] = "tall"
    sources = write_lake(tmp_path, frame)

    def fail(db):
        train(db, "tree", PEOPLE[:2000])
        with pytest.raises(dmxlite.DataError, match="row 1,234") as raised:
            answer(db, f"SELECT\n  Predict(y) {JOIN}")
        return type(raised.value), str(raised.value), raised.value.line, raised.value.column

    on_both(cluster, fail, sources=sources)


def test_no_password_is_sent(cluster, lake, sent):
    sources = lake | {"Bank": "postgresql://teller:hunter2@127.0.0.1/bank"}
    with dmxlite.connect(sources=sources, scheduler=cluster.address) as db:
        db.execute("CREATE DATA SOURCE Other FROM 'postgresql://teller:hunter2@127.0.0.1/other'")
        db.executescript(
            f"""CREATE MINING STRUCTURE S ({MIXED}, y LONG DISCRETE);
            ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, a, c, y PREDICT)
              USING Microsoft_Decision_Trees WITH FILTER (b > -1);
            INSERT INTO S (Id, a, b, c, y) -- hunter2
            OPENQUERY(Lake, 'SELECT Id, a, b, c, y FROM people')"""
        )
        items = "TopCount(PredictHistogram(y), $Probability, 1), IIf(t.a > 1, Now(), NULL)"
        db.execute(f"SELECT {items} {JOIN}", {"unused": "hunter2"}).fetchall()
        db.execute("CALL SystemGetCrossValidationResults(S, M, 2, 0, 'y')").fetchall()
    assert sent
    assert not any(b"hunter2" in content for _, content in sent)


def test_the_command_takes_a_scheduler(cluster, lake):
    script = f"""CREATE MINING MODEL M {MODELS["linear"]};
        INSERT INTO M (Id, a, b, z) OPENQUERY(Lake, 'SELECT Id, a, b, z FROM people');
        SELECT COUNT(Predict(z)) AS n {JOIN}"""
    before, source = cluster.tasks_run(), f"Lake={lake['Lake']}"
    words = ["run", "-c", script, "--source", source, "--format", "jsonl"]
    done = subprocess.run(
        [sys.executable, "-m", "dmxlite", *words, "--scheduler", cluster.address],
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout) == {"n": 4000}
    assert cluster.tasks_run() != before


def test_progress_is_reported_and_an_interrupt_changes_nothing(cluster):
    stages = []

    def on_progress(stage, _):
        stages.append(stage)
        if stage == "[M]: growing":
            db.interrupt()

    with dmxlite.connect(scheduler=cluster.address, on_progress=on_progress) as db:
        with pytest.raises(dmxlite.OperationalError, match="cancelled"):
            train(db, "tree")
        with pytest.raises(dmxlite.Error, match="not trained"):
            db.execute("SELECT Predict(y) FROM M")
        until(cluster.is_idle)
    assert "[M]: binning the inputs" in stages


def test_an_interrupt_stops_the_tasks_that_are_running(cluster):
    monitor = Monitor()

    def endless(_):
        while True:
            monitor.check()
            threading.Event().wait(0.01)

    def interrupt():
        running = lambda dask_worker: dask_worker.state.executing_count  # noqa: E731
        until(lambda: all(cluster.client.run(running).values()))
        monitor.cancelled.set()

    with closing(cluster_module.Cluster(cluster.address)) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(dmxlite.OperationalError, match="cancelled"):
            list(Chunks.of(range(4), client).map(endless, monitor))
        until(cluster.is_idle)


def test_closing_ends_the_work_and_nothing_connects_again(cluster, lake):
    def clients(dask_scheduler):
        return [name for name in dask_scheduler.clients if "dmxlite" in name]

    with dmxlite.connect(sources=lake, scheduler=cluster.address) as db:
        train(db, "bayes", PEOPLE[:2000])
        clone, unread = db.clone(), db.execute(f"SELECT Predict(y) {JOIN}")
    for late in unread.fetchall, lambda: train(clone, "bayes"):
        with pytest.raises(dmxlite.InterfaceError, match=r"connection to the Dask .* is closed"):
            late()
    until(lambda: cluster.is_idle() and not cluster.client.run_on_scheduler(clients))


@pytest.mark.parametrize("ending", ["pass", "cluster.close()"])
def test_python_exits_with_results_unread(cluster, ending):
    script = f"""if True:
        import time
        from dmxlite.runtime.chunks import Chunks
        from dmxlite.runtime.dask.cluster import Cluster
        from dmxlite.runtime.monitor import Monitor
        cluster = Cluster({cluster.address!r})
        results = Chunks.of([0, 1, 1], cluster).map(time.sleep, Monitor())
        next(results)
        {ending}"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=90)
    assert (done.returncode, done.stderr) == (0, b"")


def test_chunks_that_a_worker_spills_to_disk_serve_as_well(cluster):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    spilled = []

    def on_progress(stage, _):
        if stage == "[M]: growing":
            spilled.extend(cluster.client.run(spill).values())

    with dmxlite.connect(scheduler=cluster.address, on_progress=on_progress) as db:
        assert train(db, "tree") == train(dmxlite.connect(), "tree")
    assert any(spilled)


@pytest.mark.parametrize(
    ("kind", "stage", "retiring"),
    [("tree", "growing", False), ("em", "finding", False), ("regression tree", "growing", True)],
)
def test_losing_a_worker_midway_changes_nothing(cluster, sent, kind, stage, retiring):
    victim, reports = cluster.workers[0], []

    def on_progress(reported, share):
        if stage in reported and sent and (kind != "em" or share == 1):  # Not in the first pass.
            reports.append(reported)
            if len(reports) == 2:
                sent.clear()
                cluster.client.retire_workers([victim]) if retiring else cluster.kill(victim)

    with dmxlite.connect(scheduler=cluster.address, on_progress=on_progress) as db:
        assert train(db, kind) == train(dmxlite.connect(), kind)
    assert victim not in cluster.workers
    assert any(what == "chunks" for what, _ in sent)  # They had to be sent again.


def test_a_task_that_dies_with_its_worker_runs_again_and_counts_once(cluster):
    monitor, victim = Monitor(), cluster.workers[0]

    def work(number):
        monitor.count(1, "chunk", "seen", loss=None)
        if distributed.get_worker().address == victim:
            os._exit(1)
        return number * number

    with closing(cluster_module.Cluster(cluster.address)) as client:
        assert list(Chunks.of(range(6), client).map(work, monitor)) == [0, 1, 4, 9, 16, 25]
    assert monitor.notices == ["6 chunks seen"]
    assert victim not in cluster.workers


def test_a_worker_with_another_version_is_refused(processes, tmp_path):
    (tmp_path / "dmxlite-9.9.dist-info").mkdir()
    (tmp_path / "dmxlite-9.9.dist-info" / "METADATA").write_text("Name: dmxlite\nVersion: 9.9\n")
    (tmp_path / "dmxlite.py").write_text('__version__ = "9.9"')  # An older Dask looks here.
    processes.fill(len(processes.workers) + 1, PYTHONPATH=str(tmp_path))
    with pytest.raises(dmxlite.OperationalError, match=r"worker at .* has dmxlite 9\.9 on Python"):
        dmxlite.connect(scheduler=processes.address)


def test_a_scheduler_with_no_workers_is_refused(processes, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 2)
    for worker in processes.workers:
        processes.kill(worker)
    until(lambda: not processes.workers)
    with pytest.raises(dmxlite.OperationalError, match="has no workers"):
        dmxlite.connect(scheduler=processes.address)


def test_losing_the_scheduler_midway_is_an_error(tmp_path):
    with Processes(tmp_path) as own:
        own.fill(2)
        with closing(cluster_module.Cluster(own.address)) as client:
            results = Chunks.of([0, 600], client).map(time.sleep, Monitor())
            next(results)
            own.scheduler.kill()
            with pytest.raises(dmxlite.OperationalError, match="cannot reach the Dask scheduler"):
                next(results)


def test_a_scheduler_that_does_not_answer_is_refused(monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(dmxlite.OperationalError, match=f"cannot reach .* at {address}"):
            dmxlite.connect(scheduler=address)


@pytest.mark.parametrize("address", [" ", 8786])
def test_an_address_must_be_text(address):
    with pytest.raises(dmxlite.InterfaceError, match="scheduler's address"):
        dmxlite.connect(scheduler=address)
