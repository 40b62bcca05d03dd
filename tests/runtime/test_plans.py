"""Every prediction in the golden scripts still works once packed, and takes only its model."""

import pytest

from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import Origin, SourceDefinition
from dmxlite.engine.evaluator.queries import Query
from dmxlite.engine.query.batches import Join
from dmxlite.runtime.dask.parcels import Packed
from dmxlite.runtime.monitor import Monitor
from tests.test_golden import FOLDER, transcript


@pytest.mark.parametrize("name", ["predictions", "related"])
def test_a_join_that_was_packed_for_a_worker_answers_alike(name, monkeypatch):
    select, packed = Query._select, []

    def as_on_a_worker(query, frame):
        if isinstance(query._source, Join) and query._source.can_use_cluster:
            packed.append(Packed.of(query))
            query = packed[-1].open(Monitor())
        return select(query, frame)

    monkeypatch.setattr(Query, "_select", as_on_a_worker)
    for private in CaseStore, Origin, SourceDefinition:  # The last two may hold passwords.
        monkeypatch.setattr(private, "__reduce_ex__", lambda it, _: pytest.fail(f"sent {type(it)}"))
    monkeypatch.chdir(FOLDER)
    expected = (FOLDER / f"{name}.txt").read_text("utf-8")
    assert transcript(expected) == expected
    assert packed
