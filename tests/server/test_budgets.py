"""What a client can make the server hold: memory, and connections."""

import os
import re
import socket
import subprocess
import sys
import tracemalloc
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from time import monotonic, sleep

import psutil
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.runtime.spill import spilled_bytes
from dmxlite.server import connections, listening
from dmxlite.server.cell_types import types_of_rowset
from dmxlite.server.replies import rowset_writer
from dmxlite.sources.batches import set_aside
from tests.server.serving import (
    PREDICT,
    Answer,
    Client,
    execution,
    posting,
    serving,
    session_header,
    until,
)
from tests.wine import UNDER_WINE

PAIRS = "OPENQUERY(Shop, 'SELECT a.id * 400 + b.id AS id FROM people a, people b') AS t"
MANY = "OPENQUERY(Shop, 'SELECT a.id FROM people a, people b, people c') AS t"
LARGE_REPLY = f"SELECT TOP 2000 Space(8000) FROM {PAIRS}"  # More than the sockets' buffers hold.


def load_megabytes(client, header, name, megabytes):
    create = f"CREATE SESSION MINING STRUCTURE {name} (Id LONG KEY, Note TEXT DISCRETE)"
    assert client.execute(create, header).fault is None
    notes = f"SELECT TOP {megabytes * 125} id, CStr(id) + Space(8000) + '.' FROM {PAIRS}"
    return client.execute(f"INSERT INTO MINING STRUCTURE {name} (Id, Note) ({notes})", header).fault


def is_hung_up(connection):
    """Reads to the end. A connection that stays open fails the test by its timeout."""
    connection.settimeout(30)
    size = 0
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            size += len(part)
    return size < 16_000_000


def open_connections(client):
    """The server's own ends."""
    return sum(
        end.laddr.port == client.address[1] and end.status != psutil.CONN_LISTEN
        for end in psutil.Process().net_connections("tcp")
    )


@pytest.mark.parametrize("spill_mb", ["512", "0.2"])
def test_a_session_keeps_within_its_budget_in_memory_and_on_disk(db, monkeypatch, spill_mb):
    monkeypatch.setenv("DMXLITE_SPILL_MB", spill_mb)
    with serving(db, max_session_mb=5) as client:
        header = session_header(client.begin())
        assert load_megabytes(client, header, "A", 3) is None
        assert re.search(r"6\.\d MB.* limit of 5 MB", load_megabytes(client, header, "B", 3))
        count = "SELECT COUNT(*) FROM MINING STRUCTURE {}.CASES"
        assert client.execute(count.format("A"), header).rows == [["375"]]
        assert client.execute(count.format("B"), header).fault
        assert client.execute("DROP MINING STRUCTURE A", header).fault is None
        assert load_megabytes(client, header, "C", 3) is None


def test_sessions_share_a_budget_that_an_ended_one_gives_back(db):
    with serving(db, max_all_sessions_mb=5) as client:
        first, second = client.begin(), session_header(client.begin())
        assert load_megabytes(client, session_header(first), "A", 3) is None
        assert "--max-all-sessions-mb" in load_megabytes(client, second, "A", 3)
        client.execute("", session_header(first, "EndSession"))
        assert load_megabytes(client, second, "B", 3) is None


def test_a_model_on_a_shared_structure_counts_and_the_structure_does_not(db):
    sizes = []
    session = db.clone(dmxlite.Access(), on_session_size=sizes.append)
    add = """ALTER MINING STRUCTURE Buyers_Structure ADD SESSION MINING MODEL {}
        (Id, [Home Town], Bought PREDICT) USING Microsoft_Naive_Bayes {}"""
    session.execute(add.format("A", ""))
    session.execute("INSERT INTO MINING MODEL A")
    session.execute(add.format("B", f"WITH FILTER ({' OR '.join(['Bought = 1'] * 500)})"))
    session.executescript("DROP MINING MODEL A; DROP MINING MODEL B")
    assert 0 < sizes[0] < sizes[1] < 50_000 < 500_000 < sizes[2]
    assert sizes[-1] == 0


def test_work_that_outgrows_the_budget_is_stopped(db):
    with serving(db, max_work_mb=100) as client:
        fault = client.execute(f"SELECT id, Space(100) FROM {MANY} ORDER BY id").fault
        assert "over 100 MB of memory" in fault
        assert client.execute(PREDICT).rows == [["1"]]


def test_spilled_rows_count_for_as_long_as_they_are_kept():
    before = spilled_bytes()
    batches = set_aside([pa.record_batch({"n": range(1000)})] * 11, most_bytes=0)
    assert 80_000 <= spilled_bytes() - before < 90_000
    del batches
    assert spilled_bytes() == before


def peak_bytes(pid):
    if sys.platform == "win32":  # What was started may be only a launcher.
        family = [psutil.Process(pid), *psutil.Process(pid).children()]
        return max(process.memory_info().peak_wset for process in family)
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no limit on a process's memory")
@pytest.mark.skipif(UNDER_WINE, reason="Wine does not enforce a job's limit on memory")
def test_one_step_cannot_take_gigabytes(tmp_path):
    (tmp_path / "people.csv").write_text("\n".join(["id", *map(str, range(400))]))
    command = [sys.executable, "-m", "dmxlite", "serve", "--port=0", "--max-work-mb=300"]
    command += ["--catalog", tmp_path / "catalog"]
    dmxlite.connect(tmp_path / "catalog").execute("CREATE MINING STRUCTURE S (Id LONG KEY)")
    with subprocess.Popen(
        [*command, "--source", f"Shop={tmp_path}"], stderr=subprocess.PIPE
    ) as run:
        try:
            client = Client(re.search(r"http\S+", run.stderr.readline().decode())[0])
            count = f"SELECT COUNT(*) FROM {PAIRS}"
            assert client.execute(count).rows == [["160000"]]
            # One batch of this text is over 1.5 GB.
            wide = f"SELECT Len('{'x' * 30_000}' + CStr(id)) FROM {PAIRS}"
            assert "memory" in client.execute(wide).fault
            assert client.execute(count).rows == [["160000"]]
            assert peak_bytes(run.pid) >> 20 < 1000 + 64 * os.cpu_count()
        finally:
            run.terminate()


def test_remembered_plans_and_layouts_stay_small(db):
    session = db.clone()
    text = PREDICT.replace("Bought", "Len(@note)")
    session.execute(text, {"note": ""})
    tracemalloc.start()
    for number in range(20):
        session.execute(text, {"note": "x" * (400_000 + number)})
        schema = pa.schema((f"{number}.{at}", pa.int64()) for at in range(500))
        rowset_writer(schema, nil=True, types=types_of_rowset("", schema))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000


@pytest.fixture
def impatient(db, monkeypatch):
    monkeypatch.setattr(connections, "MOST_SILENT_SECONDS", 0.3)
    with serving(db) as client:
        yield client


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHost: loc"])
def test_a_client_that_never_finishes_its_headers_is_hung_up_on(impatient, sent):
    with socket.create_connection(impatient.address) as connection:
        connection.sendall(sent)
        assert is_hung_up(connection)


@pytest.mark.parametrize("first", [b"", posting(execution(PREDICT))])
def test_trickled_headers_buy_no_time(impatient, first):
    with socket.create_connection(impatient.address) as connection:
        connection.sendall(first + b"POST /")
        with pytest.raises(ConnectionError):
            for _ in range(400):
                connection.sendall(b"a")
                sleep(0.05)


def test_a_connection_may_rest_between_requests(impatient):
    with closing(HTTPConnection(*impatient.address)) as connection:
        for rest in 0.7, 0:
            connection.request("POST", "/", execution(PREDICT), {"Content-Type": "text/xml"})
            assert Answer(connection.getresponse()).rows == [["1"]]
            sleep(rest)


def test_a_reply_that_is_never_read_is_dropped(impatient):
    with socket.create_connection(impatient.address) as connection:
        connection.sendall(posting(execution(LARGE_REPLY)))
        connection.recv(1)
        until(lambda: not open_connections(impatient))
        assert is_hung_up(connection)


def test_a_reply_that_is_read_too_slowly_is_dropped_and_a_brisk_one_is_whole(db):
    with serving(db, max_seconds=1.5) as client:
        until(lambda: client.execute(LARGE_REPLY).fault is None)
        assert len(client.execute(LARGE_REPLY).rows) == 2000
        with socket.create_connection(client.address) as connection:
            connection.sendall(posting(execution(LARGE_REPLY)))
            connection.recv(1)
            start = monotonic()
            while open_connections(client) and monotonic() - start < 30:
                connection.recv(100_000)
                sleep(0.05)
            assert not open_connections(client)


@pytest.mark.parametrize("sent", [b"", b"POST", posting("<Envelope/>")[:-3], posting("")])
def test_waiting_clients_make_room_for_one_that_asks(db, monkeypatch, sent):
    for module in connections, listening:
        monkeypatch.setattr(module, "MOST_CONNECTIONS", 8)
    with serving(db) as client, ExitStack() as stack:
        for _ in range(12):
            stack.enter_context(socket.create_connection(client.address)).sendall(sent)
            sleep(0.01)
        assert client.execute(PREDICT).rows == [["1"]]
        assert open_connections(client) <= 8
