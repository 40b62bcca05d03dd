"""Who may ask, what they may touch, and the limits."""

import socket
import ssl
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection

import pytest
import trustme

import dmxlite
from dmxlite.server.listening import Listener
from dmxlite.server.settings import ServerSettings
from dmxlite.server.web import Application
from tests.server.serving import (
    PREDICT,
    Answer,
    envelope,
    execution,
    posting,
    serving,
    session_header,
    until,
)

PASSWORD = "pässword: twelve or more"
COUNTING = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
ENDLESS_JOIN = (
    "SELECT * FROM OPENQUERY(Shop, 'SELECT MAX(a.id * b.id + c.id * d.id - e.id) AS m "
    "FROM people a, people b, people c, people d, people e')"
)


def basic(password):
    return {"Authorization": f"Basic {b64encode(f'ann:{password}'.encode()).decode()}"}


def threads_in_the_engine():
    def is_in_engine(frame):
        while frame and not frame.f_globals["__name__"].startswith("dmxlite.api"):
            frame = frame.f_back
        return bool(frame)

    return sum(map(is_in_engine, sys._current_frames().values()))


def test_it_is_read_only_until_told_otherwise(client, db):
    create = "CREATE MINING STRUCTURE New (Id LONG KEY, y TEXT DISCRETE)"
    assert client.address[0] == "127.0.0.1"
    assert "--allow-writes" in client.execute(create).fault
    with serving(db, allow_writes=True) as writer:
        assert writer.execute(create).fault is None
    db.execute("DROP MINING STRUCTURE New")


def test_a_writer_still_cannot_name_a_file(db, tmp_path):
    with serving(db, allow_writes=True) as writer:
        text = "COPY (SELECT Bought FROM Buyers) TO @file"
        answer = writer.execute(text, parameters={"file": f"<Value>{tmp_path / 'a.csv'}</Value>"})
    assert "may not name a file" in answer.fault
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.example"}, 400),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/sx"}, 415),
        ({"Content-Encoding": "deflate"}, 415),
    ],
)
def test_host_origin_and_type_are_checked(client, headers, status):
    assert client.post(execution(PREDICT), headers).status == status


def test_a_browser_is_told_what_this_is(client):
    answer = client.post(None, method="GET")
    assert answer.status == 405
    assert "POST" in answer.fault


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_refused(client, tmp_path, encoding):
    (file := tmp_path / "private.txt").write_text("Bought")
    for definition in '"Bought"', f'SYSTEM "{file.as_uri()}"':
        body = execution("SELECT NAME FROM Buyers").replace("NAME", "&e;")
        answer = client.post(f"<!DOCTYPE e [<!ENTITY e {definition}>]>{body}".encode(encoding))
        assert "DOCTYPE" in answer.fault


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"host": "0.0.0.0"}, "needs a password"),
        ({"host": "::", "tls_cert": "c.pem", "password": "short"}, "needs a password"),
        ({"host": "192.0.2.1", "password": PASSWORD}, "needs TLS"),
        ({"host": "", "password": PASSWORD}, "needs TLS"),
        ({"allow_hosts": ["models.example"]}, "needs a password"),
        ({"behind_tls_proxy": True}, "needs a password"),
        ({"host": "0.0.0.0", "password": PASSWORD, "behind_tls_proxy": True}, "needs the name"),
        ({"allow_hosts": ["*"]}, "wildcard"),
        ({"tls_key": "k.pem"}, "--tls-cert"),
        ({"max_seconds": float("nan")}, "--max-seconds"),
        ({"port": 70000}, "port"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(options, said):
    with pytest.raises(dmxlite.InterfaceError, match=said):
        ServerSettings(**options)


def test_behind_a_proxy_the_password_is_asked_for(db):
    options = {"password": PASSWORD, "behind_tls_proxy": True, "allow_hosts": ["models.example"]}
    with serving(db, **options) as client:
        for given in {}, basic(""), basic(PASSWORD[:-1]), {"Authorization": "Basic é="}:
            answer = client.post(execution(PREDICT), given)
            assert (answer.status, answer.headers["WWW-Authenticate"][:5]) == (401, "Basic")
        headers = basic(PASSWORD) | {"Host": "models.example"}
        assert client.post(execution(PREDICT), headers).rows == [["1"]]


def test_it_speaks_tls(db, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "c")
    with (
        serving(db, tls_cert=str(tmp_path / "c")) as client,
        closing(HTTPSConnection(*client.address, context=context)) as connection,
    ):
        connection.request("POST", "/", execution(PREDICT), {"Content-Type": "text/xml"})
        assert Answer(connection.getresponse()).rows == [["1"]]


def test_a_bad_certificate_or_a_taken_port_is_a_plain_error(db, client, tmp_path):
    (tmp_path / "c").write_text("not PEM")
    for settings, said in [
        (ServerSettings(port=0, tls_cert=str(tmp_path / "c")), "cannot load"),
        (ServerSettings(port=0, tls_cert=str(tmp_path / "absent")), "cannot load"),
        (ServerSettings(port=client.address[1]), "cannot listen .*[Aa]ddress"),
    ]:
        with pytest.raises(dmxlite.OperationalError, match=said):
            Listener(Application(db, settings), settings)


def test_requests_and_results_are_limited_in_size(db):
    with serving(db, max_request_mb=0.002, max_result_mb=0.002) as client:
        fitting = execution(PREDICT).ljust(2000).encode()
        assert client.post(fitting).rows == [["1"]]
        for body in fitting + b" ", iter([fitting, b" "]):
            answer = client.post(body)
            assert answer.status == 413
            assert "0.002 MB" in answer.fault
        many = "SELECT * FROM OPENQUERY(Shop, 'SELECT a.id FROM people a, people b, people c, people d')"
        assert "limit of 0.002 MB" in client.execute(many).fault


def test_a_statement_is_limited_in_length(client):
    assert "250,000 characters" in client.execute(PREDICT.ljust(250_001)).fault
    text = f"SELECT * FROM OPENQUERY(Shop, '{'SELECT id FROM people':<20001}')"
    assert "20,000 characters" in client.execute(text).fault


def test_a_long_wrong_line_is_answered(client):
    """Looking for passwords in it once took minutes, in which nothing else ran."""
    assert "unexpected character" in client.execute(f"SELECT ? {'://:' * 24_000}").fault


def test_a_request_that_never_arrives_is_given_up(db):
    with serving(db, max_seconds=0.1) as client:
        assert client.post(b"<", {"Content-Length": "9"}).status == 408


def test_the_time_limit_stops_the_work(db):
    db = db.clone()
    db.add_source("Memory", "sqlite://")
    for text in ENDLESS_JOIN, f"SELECT * FROM OPENQUERY(Memory, '{COUNTING}')":
        with serving(db, max_seconds=0.3) as client:
            assert "time limit of 0.3 s" in client.execute(text).fault
            assert threads_in_the_engine() == 0


def test_a_clients_timeout_stops_its_own_change_and_nothing_else(client, db):
    source = ENDLESS_JOIN.partition("FROM ")[2].replace("AS m", "AS m, 1 AS b")
    insert = f"INSERT OR REPLACE INTO Buyers (Id, Bought) {source}"
    with serving(db, allow_writes=True) as writer, ThreadPoolExecutor() as pool:
        late = pool.submit(writer.execute, insert, Timeout=1)
        while not late.done():
            assert writer.execute(PREDICT).rows == [["1"]]
        assert "time limit of 1 s" in late.result().fault
    assert client.execute(PREDICT).rows == [["1"]]


def test_cancel_stops_a_sessions_statement(client):
    key = client.begin()
    cancel = f"<Execute><Command><Cancel><SessionID>{key}</SessionID></Cancel></Command></Execute>"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(client.execute, ENDLESS_JOIN, session_header(key))
        until(threads_in_the_engine)
        assert client.post(envelope(cancel)).fault is None
        assert "cancelled" in running.result().fault
    assert client.execute(PREDICT, session_header(key)).rows == [["1"]]


def test_stopping_the_server_cancels_its_work(db):
    with ThreadPoolExecutor() as pool, serving(db) as client:
        running = pool.submit(client.execute, ENDLESS_JOIN)
        until(threads_in_the_engine)
    assert "cancelled" in running.result().fault


def test_the_work_of_a_client_that_left_is_stopped(db):
    with serving(db, max_seconds=600) as client:
        with socket.create_connection(client.address) as connection:
            connection.sendall(posting(execution(ENDLESS_JOIN)))
            until(threads_in_the_engine)
        until(lambda: not threads_in_the_engine())
