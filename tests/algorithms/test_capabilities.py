"""A trained model has exactly the capabilities that its algorithm declares."""

import pytest

import dmxlite
from dmxlite.algorithms import model
from dmxlite.algorithms.registry import ALGORITHMS

CAPABILITIES = [
    kind
    for kind in vars(model).values()
    if isinstance(kind, type) and issubclass(kind, model.Model)
]


@pytest.fixture(scope="module")
def demo():
    db = dmxlite.connect()
    db.executescript(dmxlite.help_topics("demo")[0].example)
    return db


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.name)
def test_a_model_has_the_declared_capabilities_and_no_others(demo, algorithm):
    structure, columns, _ = algorithm.example
    demo.executescript(
        f"""ALTER MINING STRUCTURE {structure} ADD MINING MODEL {algorithm.name} ({columns})
          USING {algorithm.name};
        INSERT INTO {algorithm.name}"""
    )
    trained = demo._catalog.snapshot.models[algorithm.name.lower()].trained
    declared = [kind for kind in CAPABILITIES if algorithm.offers(kind)]
    assert [kind for kind in CAPABILITIES if isinstance(trained, kind)] == declared
