"""The JSON API is under the server's access rules and limits, and its requests are logged."""

import json
import logging
import re
import socket
from contextlib import closing
from http.client import HTTPResponse
from itertools import count
from threading import Event

import pytest

import dmxlite
from tests.server.asking import JsonClient, predict_path
from tests.server.serving import PREDICT, serving, until
from tests.server.test_safety import COUNTING, PASSWORD, basic, threads_in_the_engine

BUYERS = predict_path("Buyers")
ELY = {"cases": [{"Home Town": "Ely"}]}
ENDLESS = f"SELECT * FROM OPENQUERY(Memory, '{COUNTING}')"


@pytest.fixture
def api(client):
    return JsonClient(client)


def raw(path, body, more=""):
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{more}"
    return f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode()


def received(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.read()


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        (BUYERS, ELY, {"Content-Type": "application/JSON; charset=utf-8"}, 200),
        (BUYERS, ELY, {"Content-Type": "text/plain"}, 415),
        (BUYERS, ELY, {"Content-Encoding": "gzip"}, 415),
        (BUYERS, ELY, {"Host": "other.example"}, 400),
        ("/v1/models", None, {"Host": "localhost:1@other.example"}, 400),
        ("/v1/models", None, {"Origin": "https://other.example"}, 403),
        (f"{BUYERS}?version=1", ELY, {}, 400),
        ("/v1/model", None, {}, 404),
        ("/v1/", ELY, {}, 404),
        (BUYERS, None, {}, 405),
        ("/v1/health", ELY, {}, 405),
    ],
)
def test_refusals_are_json(api, path, body, headers, status):
    assert api.send(path, body, headers)[0] == status
    assert ("Allow" in api.last.headers) == (status == 405)


def test_every_path_needs_the_password(db):
    with serving(db, password=PASSWORD) as client:
        api = JsonClient(client)
        asked = {BUYERS: ELY, "/v1/query": {"statement": PREDICT}}
        for path in *asked, "/v1/models", "/v1/health", "/v1/openapi.json":
            assert api.send(path, asked.get(path), basic("wrong"))[0] == 401
            assert api.last.headers["WWW-Authenticate"].startswith("Basic")
            assert api.send(path, asked.get(path), basic(PASSWORD))[0] == 200


def test_the_limits_on_size_hold(db):
    with serving(db, max_request_mb=0.01, max_result_mb=0.002) as client:
        api = JsonClient(client)
        assert api.send(BUYERS, {"cases": ELY["cases"] * 1000})[0] == 413
        everything = {"statement": "SELECT * FROM OPENQUERY(Shop, 'SELECT * FROM people')"}
        status, reply = api.send(BUYERS, {"cases": ELY["cases"] * 100})
        assert (status, "--max-result-mb" in reply["error"]["hint"]) == (422, True)
        assert api.send("/v1/query", everything)[0] == 422


def test_the_time_limit_holds():
    db = dmxlite.connect(sources={"Memory": "sqlite://"})
    with serving(db, max_seconds=1.5) as client, socket.create_connection(client.address) as slow:
        slow.sendall(raw(BUYERS, ELY)[:-1])
        status, reply = JsonClient(client).send("/v1/query", {"statement": ENDLESS})
        assert status == 504, reply
        assert received(slow)[0] == 408


def test_work_stops_when_the_client_leaves():
    with serving(dmxlite.connect(sources={"Memory": "sqlite://"}), max_seconds=600) as client:
        with socket.create_connection(client.address) as leaving:
            leaving.sendall(raw("/v1/query", {"statement": ENDLESS}))
            until(threads_in_the_engine)
        until(lambda: not threads_in_the_engine())


def test_the_memory_limit_holds(monkeypatch):
    sizes = count(step=300_000_000)
    monkeypatch.setattr("dmxlite.server.memory.MemoryWatch._measured", lambda _: next(sizes))
    with serving(dmxlite.connect(sources={"Memory": "sqlite://"})) as client:
        status, reply = JsonClient(client).send("/v1/query", {"statement": ENDLESS})
    assert (status, "--max-work-mb" in reply["error"]["hint"]) == (503, True)


def test_a_strict_server_refuses_lost_data():
    db = dmxlite.connect(strict=True)
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, a TEXT DISCRETE, y TEXT DISCRETE PREDICT)
            USING Microsoft_Naive_Bayes;
        INSERT INTO M (Id, a, y) (SELECT 1, 'x', 'p' UNION SELECT 2, 'z', 'q')"""
    )
    with serving(db) as client:
        cases = {"a": "x"}, {"a": None}, {}, {"a": "new"}
        replies = [JsonClient(client).send(predict_path("M"), {"cases": [it]}) for it in cases]
        assert [status for status, _ in replies] == [200, 200, 422, 422]
        text = "SELECT y FROM M NATURAL PREDICTION JOIN (SELECT 'new' AS a) AS t"
        assert "strict mode" in client.execute(text).fault


def test_health_fails_when_the_catalog_is_gone(tmp_path):
    with serving(dmxlite.connect(tmp_path)) as client:
        api = JsonClient(client)
        assert api.ask("/v1/health") == {"status": "ok", "version": dmxlite.__version__}
        assert client.post(None, method="HEAD", path="/v1/health").status == 200
        (tmp_path / "catalog.json").unlink()
        status, reply = api.send("/v1/health")
        assert (status, reply["error"]["message"][:24]) == (503, "cannot read catalog.json")


@pytest.fixture
def own_client(db):
    """Its log has no other test's lines still to write."""
    with serving(db) as client:
        yield client


def test_each_request_is_logged_without_its_values(own_client, caplog, monkeypatch):
    client, api = own_client, JsonClient(own_client)

    def fail(_, value, *__):
        raise KeyError(value)

    caplog.set_level(logging.INFO, "dmxlite")
    api.send(BUYERS, {"cases": [{"Home Town": "SECRET"}]})
    api.send(BUYERS, {"cases": [{"/SECRET/name/": 1}]})
    api.send("/v1/query", {"statement": "SELECT 1 + @a", "parameters": {"a": "/SECRET/a/b"}})
    api.send("/v1/health?who=SECRET")
    client.execute("SELECT 'SECRET' FROM")
    monkeypatch.setattr("dmxlite.cases.attributes.States.code", fail)
    assert "SECRET" not in str(api.send(BUYERS, {"cases": [{"Home Town": "SECRET"}]}))
    line = r"\d{4}-\S+ 127.0.0.1 (\w+ \S+ \d+) \d+ B [\d.]+ ms"
    until(lambda: len(re.findall(line, caplog.text)) == 6)
    assert re.findall(line, caplog.text) == [
        f"POST {BUYERS} 200",
        f"POST {BUYERS} 400",
        "POST /v1/query 400",
        "GET /v1/health 200",
        "POST /olap/msmdpump.dll 500",
        f"POST {BUYERS} 500",
    ]
    assert "KeyError at " in caplog.text
    assert "SECRET" not in caplog.text


def test_a_log_that_is_not_read_holds_up_no_request(db, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "dmxlite")
    is_read, is_stuck = Event(), Event()
    blocking = [lambda _: is_stuck.set() or is_read.wait(60)]
    monkeypatch.setattr(logging.getLogger("dmxlite.requests"), "filters", blocking)
    monkeypatch.setattr("dmxlite.server.request_log.MOST_UNWRITTEN_LOG_LINES", 2)
    with serving(db) as client:
        api = JsonClient(client)
        for _ in range(6):
            api.ask(BUYERS, ELY)
            is_stuck.wait(60)
        is_read.set()
        until(lambda: caplog.text.count(" 200 ") == 3)
        api.ask(BUYERS, ELY)
    assert "3 requests not logged" in caplog.text


def test_an_offer_of_http_2_is_passed_over(api):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    request = raw(BUYERS, ELY, offer)
    with socket.create_connection(api.address) as connection:
        for cut in len(request), request.index(b"{"), 30:
            connection.sendall(request[:cut])
            connection.sendall(request[cut:])
            status, body = received(connection)
            assert (status, json.loads(body)) == (200, api.ask(BUYERS, ELY))


def test_requests_sent_ahead_are_answered_in_order(api):
    with socket.create_connection(api.address) as connection:
        last = raw("/v1/none", {}, "Connection: close\r\n")
        connection.sendall(raw(BUYERS, ELY) + raw(BUYERS, {}) + last)
        with connection.makefile("rb") as replies:
            assert re.findall(rb"HTTP/1.1 (\d+)", replies.read()) == [b"200", b"400", b"404"]


@pytest.mark.parametrize(
    "sent",
    [b"GET /v1/health HTTP/1.1\r\nX: " + b"a" * 70_000, raw(BUYERS, ELY) * 150],
    ids=["endless headers", "too many ahead"],
)
def test_a_client_that_sends_too_much_is_dropped(api, sent):
    with socket.create_connection(api.address, timeout=10) as connection:
        connection.sendall(sent)
        try:
            with connection.makefile("rb") as replies:
                assert replies.read().count(b" 200 OK") < 50
        except ConnectionError:
            pass
    assert api.send(BUYERS, ELY)[0] == 200
