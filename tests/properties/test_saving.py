"""Whatever training makes passes the checks that a saved file must. A refusal would lose a model."""

import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.catalog.format.packing import pack, unpack
from dmxlite.catalog.format.validation import check_content, check_definition
from tests.properties.rounds import rounds, seeded
from tests.properties.worlds import make_world


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda each: each.name)
@pytest.mark.parametrize("number", rounds())
def test_even_a_model_of_next_to_nothing_is_sound(algorithm, number):
    random, trained = seeded("saving", algorithm.name, number), 0
    for _ in range(5):
        world = make_world(algorithm, random)
        try:
            db = world.trained(world.table(world.rows[: random.choice([1, 2, 3, 8, 40])]))
        except (dmxlite.DataError, dmxlite.ProgrammingError):
            continue
        structure, model = db._catalog.snapshot.objects
        for defined, content in (structure, structure.store), (model, model.trained):
            check_definition(defined)
            check_content(unpack(b"".join(pack(content))), defined)
        trained += 1
    assert trained
