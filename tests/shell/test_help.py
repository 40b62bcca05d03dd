"""The built-in manual: nothing lacks an example, and every example runs."""

from typing import get_args

import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.engine.binder.functions import LIBRARIES
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.syntax import nodes

TOPICS = dmxlite.help_topics()


def of_kind(kind):
    return [topic for topic in TOPICS if topic.kind == kind]


@pytest.fixture(scope="module")
def db():
    with dmxlite.connect() as db:
        db.executescript(dmxlite.help_topics("demo")[0].example)
        yield db


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: f"{topic.kind}-{topic.name}")
def test_the_example_shows_its_topic_and_runs(topic, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert topic.example, "its declaration needs an example"
    assert topic.doc
    if topic.kind != "guide":
        assert all(word in topic.example for word in topic.name.split())
    for result in db.executescript(topic.example):
        assert result.fetchall() if result.description else result.status


def test_every_kind_of_statement_has_an_example():
    shown = {type(node) for topic in of_kind("statement") for node in dmxlite.parse(topic.example)}
    assert set(get_args(nodes.Statement)) <= shown


def test_all_that_is_declared_has_a_topic():
    def names(kind):
        return sorted(topic.name for topic in of_kind(kind))

    functions = [each for library in LIBRARIES.values() for each in library.values()]
    assert names("function") == sorted(each.name for each in functions)
    assert names("procedure") == sorted(each.name for each in PROCEDURES.values())
    assert names("algorithm") == sorted(each.name for each in ALGORITHMS)
    assert names("parameter") == sorted(
        name for each in ALGORITHMS for name in each.parameters.declared()
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("predict", {"Predict"}),
        ("decision trees", {"Microsoft_Decision_Trees"}),
        ("predict probability", {"PredictProbability"}),
        ("insert", {"INSERT INTO"}),
        ("create mining", {"CREATE MINING MODEL", "CREATE MINING STRUCTURE"}),
        ("having", {"SELECT", "GROUP BY"}),
        ("xyzzy", set()),
    ],
)
def test_topics_are_found_by_name_and_then_by_text(words, expected):
    assert {topic.name for topic in dmxlite.help_topics(words)} == expected


def test_the_demo_finds_its_data_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = dmxlite.connect()
    next(db.iterscript(dmxlite.help_topics("demo")[0].example))
    assert "vTargetMail" in db.tables("DemoData")
