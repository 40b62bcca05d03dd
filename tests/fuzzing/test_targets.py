"""The fuzzers' targets still work: they accept, they refuse, and they would show a fault."""

from random import Random

import pytest

from tests.fuzzing.targets import TARGETS
from tests.fuzzing.verdicts import is_accepted

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A changed weight may give NaN.

# A late step of each target, behind whatever turns errors into replies or omissions.
_LATE_STEPS = {
    "parser": "dmxlite.syntax.diagnosis.diagnose",
    "catalogs": "dmxlite.algorithms.trees.model.TreeModel.content",
    "projects": "dmxlite.catalog.snapshots.Snapshot.putting",
    "xmla": "dmxlite.server.service.read_parameter",
    "json": "dmxlite.api.predicting._plain",
    "pmml": "dmxlite.interop.pmml.model.ImportedModel.content",
    "csv": "dmxlite.catalog.snapshots.Snapshot.putting",
}


@pytest.fixture(scope="module", params=TARGETS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def target(name, tmp_path_factory):
    return TARGETS[name](tmp_path_factory.mktemp(name))


def changed(target, count):
    random = Random(0)
    return (target.mutate(random.choice(target.seeds), random) for _ in range(count))


def test_nearly_all_seeds_are_accepted(target):
    assert sum(is_accepted(target, seed) for seed in target.seeds) > 0.8 * len(target.seeds)


def test_changed_seeds_are_accepted_or_refused(target):
    verdicts = {is_accepted(target, each) for each in (*changed(target, 30), b"<\0")}
    assert verdicts == {True, False}


def test_a_planted_fault_is_seen(name, target, monkeypatch):
    monkeypatch.setattr(_LATE_STEPS[name], lambda *_, **__: 1 / 0)
    with pytest.raises(Exception, match=r"by zero|failed unexpectedly"):
        for each in (*target.seeds, *changed(target, 30)):
            is_accepted(target, each)
