"""Transactions and models' versions, through the server."""

import pytest

import dmxlite
from tests.server.asking import JsonClient, predict_path
from tests.server.serving import serving, session_header, until

RETRAIN = "INSERT OR REPLACE INTO M (Id, a, y) (SELECT 1, 'x', '{}' UNION SELECT 2, 'z', 'other')"


@pytest.fixture
def db(tmp_path):
    with dmxlite.connect(tmp_path) as db:
        db.execute(
            """CREATE MINING MODEL M (Id LONG KEY, a TEXT DISCRETE, y TEXT DISCRETE PREDICT)
            USING Microsoft_Logistic_Regression"""
        )
        db.execute(RETRAIN.format("first"))
        yield db


def states(client, model="M"):
    (prediction,) = JsonClient(client).predict(model, {"a": "x"})
    return set(prediction["y"]["probabilities"]) - {"other"}


def test_a_version_can_be_named(db):
    with serving(db) as client:
        api = JsonClient(client)
        assert states(client) == {"first"}
        db.execute(RETRAIN.format("second"))
        assert states(client) == states(client, "M VERSION 2") == {"second"}
        assert states(client, "m version 1") == {"first"}
        assert api.send(predict_path("M VERSION 3"), {"cases": []})[0] == 404
        db.execute("ALTER MINING MODEL M RESTORE VERSION 1")
        assert states(client) == {"first"}
        (model,) = api.ask("/v1/models")["models"]
        assert (model["version"], model["versions"]) == (1, [1, 2])


def test_a_stored_threshold_changes_the_value_alone(db):
    with serving(db) as client:
        (before,) = JsonClient(client).predict("M", {"a": "x"})
        (rarer,) = set(before["y"]["probabilities"]) - {before["y"]["value"]}
        db.execute(f"ALTER MINING MODEL M SET THRESHOLD 0.01 FOR '{rarer}'")
        assert JsonClient(client).predict("M", {"a": "x"}) == [
            {"y": before["y"] | {"value": rarer}}
        ]


def test_a_transaction_does_not_outlast_a_request_without_a_session(db):
    with serving(db, allow_writes=True, max_seconds=20) as client:
        api = JsonClient(client)
        status, reply = api.send("/v1/query", {"statement": "BEGIN TRANSACTION"})
        assert (status, "cannot outlast" in reply["error"]["message"]) == (422, True)
        assert "cannot outlast" in client.execute("BEGIN TRANSACTION").fault
        api.query(RETRAIN.format("second"))
        assert states(client) == {"second"}


def begun(client):
    key = client.begin()
    for statement in "BEGIN TRANSACTION", RETRAIN.format("second"):
        assert client.execute(statement, session_header(key)).fault is None
    return key


def test_a_session_commits_for_all_at_once(db):
    with serving(db, allow_writes=True) as client:
        key = begun(client)
        assert states(client) == {"first"}
        assert client.execute("COMMIT", session_header(key)).fault is None
        assert states(client) == {"second"}


@pytest.mark.parametrize("ending", ["error", "oversized result", "end", "silence"])
def test_a_sessions_transaction_is_rolled_back(db, monkeypatch, ending):
    with serving(db, allow_writes=True, max_result_mb=0.002, max_seconds=20) as client:
        key = begun(client)
        header = session_header(key)
        if ending == "end":
            client.execute("", session_header(key, "EndSession"))
        elif ending == "silence":
            monkeypatch.setattr("dmxlite.server.sessions.MOST_SECONDS_IN_IDLE_TRANSACTION", 0)
            client.execute("SELECT 1", header)
            until(lambda: "no such session" in (client.execute("", header).fault or ""))
        else:
            text = "SELECT nothing" if ending == "error" else "SELECT * FROM M.CONTENT"
            assert client.execute(text, header).fault
        client.execute("COMMIT", header)
        assert states(client) == {"first"}
        JsonClient(client).query(RETRAIN.format("third"))
