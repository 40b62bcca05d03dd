import math

import numpy as np
import pytest

from dmxlite.algorithms.formulas import RegressorNames, fit_formula, gram_matrix


def fit(inputs, target, forced=(), penalty=0.5, **options):
    variables = np.vstack([inputs, target])
    centres = variables.mean(axis=1)
    halves = np.array_split(variables, 2, axis=1)
    gram = sum(gram_matrix(half, centres) for half in halves)
    candidates = np.arange(len(inputs))
    return fit_formula(gram, centres, candidates, np.isin(candidates, forced), penalty, **options)


def least_squares(inputs, target):
    design = np.vstack([np.ones(len(target)), inputs]).T
    solution = np.linalg.lstsq(design, target)[0]
    return solution, ((target - design @ solution) ** 2).sum()


def score(inputs, target, penalty=0.5):
    count, residual = len(target), least_squares(inputs, target)[1]
    cost = math.log(count) / 2 - math.log(1 - penalty)
    return -count / 2 * math.log(residual / count) - (len(inputs) + 2) * cost


@pytest.fixture
def synthetic():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(5, 400)) * [[1], [100], [1], [0.01], [1]] + 7
    return inputs, 3 + 2 * inputs[0] - 0.05 * inputs[1] + 80 * inputs[3] + random.normal(size=400)


def test_fit_is_least_squares_on_the_useful_regressors(synthetic):
    inputs, target = synthetic
    formula, used = fit(inputs, target), inputs[[0, 1, 3]]
    solution, residual = least_squares(used, target)
    assert formula.regressors.tolist() == [0, 1, 3]
    assert [formula.intercept, *formula.coefficients] == pytest.approx(solution)
    assert formula.residual_variance == pytest.approx(residual / 400 * 400.01 / 401)
    assert (formula.mean, formula.variance) == pytest.approx((target.mean(), target.var()))
    assert formula.means == pytest.approx(used.mean(axis=1))
    assert formula.variances == pytest.approx(used.var(axis=1))
    falls = [score(used, target) - score(np.delete(used, at, 0), target) for at in range(3)]
    assert formula.gains == pytest.approx(falls)


@pytest.mark.parametrize("seed", range(20))
def test_no_single_step_improves_the_chosen_regressors(seed):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(6, 6)) @ random.normal(size=(6, 80))
    target = random.normal(size=6) * 0.3 @ inputs + random.normal(size=80)
    chosen = set(fit(inputs, target, penalty=0.9).regressors.tolist())
    neighbours = [score(inputs[sorted(chosen ^ {at})], target, 0.9) for at in range(6)]
    assert max(neighbours) <= score(inputs[sorted(chosen)], target, 0.9)


def test_a_regressor_leaves_once_others_explain_it():
    random = np.random.default_rng(1)
    first, second, blur, noise = random.normal(size=(4, 500))
    inputs = np.array([first + second + 0.5 * blur, first, second])
    assert fit(inputs, first + second + 0.1 * noise).regressors.tolist() == [1, 2]


def test_forced_regressors_stay_and_the_number_of_others_can_be_capped(synthetic):
    inputs, target = synthetic
    formula = fit(inputs, target, forced=[4])
    assert formula.regressors.tolist() == [0, 1, 3, 4]
    assert formula.coefficients == pytest.approx(least_squares(inputs[[0, 1, 3, 4]], target)[0][1:])
    assert fit(inputs, target, most_regressors=1).regressors.tolist() == [1]


def test_constant_and_collinear_regressors_explain_nothing():
    x = np.arange(50.0)
    inputs = np.array([x, 3 * x + 1, np.full(50, 0.1)])
    assert len(fit(inputs, 2 * x + 5).regressors) == 1
    formula = fit(inputs, 2 * x + 5, forced=[0, 1, 2])
    assert [formula.intercept, *formula.coefficients] == pytest.approx([5, 2, 0, 0])
    assert formula.residual_variance == pytest.approx(0, abs=1e-9)
    assert len(fit(inputs, np.full(50, 0.7)).regressors) == 0


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ()),
        ("Age", ("Age",)),
        (" Age , Yearly Income ", ("Age", "Yearly Income")),
        ("{[Age], [a, b]]c]}", ("Age", "a, b]c")),
    ],
)
def test_force_regressor_is_a_list_of_names(text, names):
    assert RegressorNames().read(text) == names


@pytest.mark.parametrize("value", [3, None, "[Age", "a,,b", "[a] [b]", "{a"])
def test_force_regressor_refuses_anything_else(value):
    with pytest.raises(ValueError):
        RegressorNames().read(value)
