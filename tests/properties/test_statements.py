"""A generated statement parses back, and runs or fails with an error of the user's and changes nothing."""

from collections import Counter
from contextlib import chdir
from dataclasses import fields
from typing import get_args

import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.engine.binder.functions import FUNCTIONS
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.engine.rowsets import ROWSETS
from dmxlite.syntax import nodes
from dmxlite.syntax.printer import format_node
from tests.properties.expressions import SCALAR_FUNCTIONS
from tests.properties.rounds import rounds, seeded
from tests.properties.statements import Statements
from tests.properties.worlds import make_world


class Trial:
    def __init__(self):
        self.tried, self.ran, self.refusals, self.faults = Counter(), Counter(), Counter(), []

    def explore(self, world, random, folder):
        catalog = folder / "catalog"
        db = dmxlite.connect(catalog if random.random() < 0.3 else None)
        values = {"rows": world.table(world.rows), "probes": world.table(world.probes)}
        if all(self.run(db, "world", each, values, catalog) for each in world.script.split(";")):
            for label, text in Statements(world, db, random):
                self.run(db, label, text, values, catalog)
        for each in dmxlite.connect(catalog)._catalog.snapshot.objects:
            for field in fields(each):
                getattr(each, field.name)  # What was saved can be read.

    def run(self, db, label, text, values, catalog):
        [statement] = dmxlite.parse(text)
        assert dmxlite.parse(format_node(statement)) == [statement], text
        labels = [label, type(statement).__name__]
        self.tried.update(labels)
        if not db.in_transaction:  # Inside one, an error goes back to its beginning.
            self._kept = db._catalog.snapshot.objects, sorted(catalog.rglob("*.arrows"))
        before, files = self._kept
        try:
            if (result := db.execute(text, values)).description:
                result.fetchall()
        except dmxlite.InternalError as error:
            self.faults.append((text, error))
        except dmxlite.Error as error:
            self.refusals[label, error.message] += 1
            assert db._catalog.snapshot.objects_are(before), text
            assert sorted(catalog.rglob("*.arrows")) == files, text
        else:
            self.ran.update(labels)
            return True
        return False


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    trial = Trial()
    for number in rounds():
        for algorithm in ALGORITHMS:
            random, folder = (
                seeded("statements", algorithm.name, number),
                tmp_path_factory.mktemp("w"),
            )
            with chdir(folder):
                trial.explore(make_world(algorithm, random), random, folder)
    print(f"{trial.ran.total() // 2:,} of {trial.tried.total() // 2:,} statements ran")
    return trial


def test_no_statement_fails_unexpectedly(trial):
    for text, error in trial.faults:
        error.add_note(text)
    if trial.faults:
        raise ExceptionGroup("statements failed", [error for _, error in trial.faults])


def test_everything_is_tried_and_most_of_it_runs(trial):
    known = {
        *(each.__name__ for each in get_args(nodes.Statement)),
        *(each.name for each in (*FUNCTIONS.values(), *PROCEDURES.values())),
        *(f"{library}!{each.name}" for library, each in SCALAR_FUNCTIONS),
        *ROWSETS,
    }
    assert not known - trial.tried.keys()
    assert len(known & trial.ran.keys()) > 0.9 * len(known)
    assert trial.ran.total() > 0.7 * trial.tried.total()
