import os
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dmxlite.cases.attributes import Buckets
from dmxlite.cases.discretization import Ranks
from dmxlite.cases.encoder import code_numbers
from dmxlite.cases.schema import DataType

NUMBERS = st.floats(-1e100, 1e100) | st.sampled_from([np.nan, 0.0, 1.0, 1 + 2**-52])


@given(st.lists(st.lists(NUMBERS, max_size=12), max_size=6))
def test_ranks_over_runs_are_those_of_one_sorted_array(tmp_path_factory, pieces):
    folder = str(tmp_path_factory.getbasetemp())
    with patch.dict(os.environ, DMXLITE_SPILL_MB="0.0005", DMXLITE_SPILL_FOLDER=folder):
        ranks = Ranks(map(np.array, [*pieces, [2.0]]))
    whole = np.sort([each for piece in [*pieces, [2.0]] for each in piece if each == each])
    assert ranks.at(np.arange(ranks.count)).tolist() == whole.tolist()
    padded = np.array([-np.inf, *whole, np.inf])
    for side in "left", "right":
        at = whole.searchsorted(whole, side)
        assert ranks.count_before(whole, side).tolist() == at.tolist()
        assert ranks.before(whole, side).tolist() == padded[at].tolist()
        assert ranks.after(whole, side).tolist() == padded[at + 1].tolist()


def test_many_numbers_fall_in_the_buckets_that_each_would_alone():
    buckets = Buckets(DataType.DOUBLE, (0.0, 1.0, 2.5, 4.0))
    numbers = np.tile([np.nan, -1, 0.5, 1, 2, 2.5, 9], 1000)
    assert code_numbers(buckets, numbers).tolist() == [0, 1, 1, 2, 2, 3, 3] * 1000
