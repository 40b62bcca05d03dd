import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmxlite.algorithms.scores import (
    ScoreMethod,
    bayesian_dirichlet,
    entropy,
    input_gains,
    log_gamma,
)


def drawn_in_turn(counts, prior):
    """The log chance of the cases, drawn one after another from a Pólya urn."""
    total, drawn = 0.0, 0
    for count in counts:
        for earlier in range(int(count)):
            total += math.log((earlier + prior) / (drawn + prior * len(counts)))
            drawn += 1
    return total


def test_log_gamma_agrees_with_the_standard_library():
    values = np.concatenate([np.geomspace(1e-12, 1e12, 500), np.arange(1, 20) / 2])
    assert log_gamma(values) == pytest.approx(list(map(math.lgamma, values)), rel=1e-13, abs=1e-12)
    assert log_gamma(0.5) == pytest.approx(math.log(math.pi) / 2)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=6), st.floats(1e-4, 50))
def test_bd_is_the_chance_of_the_cases(counts, prior):
    score = bayesian_dirichlet(np.array(counts, dtype=float), prior)
    assert score == pytest.approx(drawn_in_turn(counts, prior), abs=1e-9)


def test_entropy_is_in_nats_and_ignores_empty_states():
    counts = np.array([[5.0, 5, 0], [7, 0, 0], [0, 0, 0], [2, 2, 2]])
    assert entropy(counts) == pytest.approx([math.log(2), 0, 0, math.log(3)])


def test_k2_gain_is_the_published_one():
    counts = np.array([[0.0, 3783, 4216], [0, 5086, 4399]])
    assert input_gains(counts, np.array([0, 2]), ScoreMethod.K2) == pytest.approx([23.13297354])


def test_gains_of_several_inputs():
    first, second = [[9, 1], [0, 0], [2, 8]], [[4, 3], [4, 3], [3, 3]]
    counts, offsets = np.array(first + second, dtype=float), np.array([0, 3, 6])
    undivided = drawn_in_turn([11, 9], 1 / 2)
    assert input_gains(counts, offsets, ScoreMethod.BDEU) == pytest.approx(
        [
            sum(drawn_in_turn(row, 1 / 4) for row in first) - undivided,
            sum(drawn_in_turn(row, 1 / 6) for row in second) - undivided,
        ]
    )
    from sklearn.metrics import mutual_info_score

    assert input_gains(counts, offsets, ScoreMethod.ENTROPY) == pytest.approx(
        [20 * mutual_info_score(None, None, contingency=np.array(each)) for each in (first, second)]
    )
