"""What common sense asks of any model, whether its data is synthetic or real."""

import numpy as np

from tests.common_sense.models import EXTRAPOLATING, guessing_losses


def assert_no_worse_than_guessing(model):
    """By a paired test, at three standard errors."""
    guessed = guessing_losses(model.problem)
    excess = model.losses - guessed
    allowed = 3 * excess.std() / np.sqrt(len(excess))
    assert excess.mean() <= allowed + 0.005 * guessed.mean(), (
        f"its loss is {model.losses.mean() / guessed.mean():.3f} times that of guessing"
    )


def relative_loss(model):
    """1 is no better than guessing. Units cancel, as guessing is by the held-out cases alone."""
    test = model.problem.test
    return model.losses.mean() / guessing_losses(type(model.problem)(test, test)).mean()


def assert_nearly_as_good(messy, clean, margin):
    assert relative_loss(messy) < relative_loss(clean) + margin


def assert_deviations_cover(model):
    test = model.problem.test
    answers = model.ask("y, PredictStdev(y) AS Deviation", test)
    errors, deviations = abs(answers["y"] - test["y"].to_numpy()), answers["Deviation"]
    assert (deviations > 0).all()
    assert (errors <= 1.96 * deviations).mean() > 0.92
    assert (errors > 10 * deviations).sum() <= max(1, 0.001 * len(test))
    # A wide enough band would cover anything.
    assert deviations.median() < 2 * np.sqrt(model.losses.mean())


def far_cases(problem):
    """Held-out cases with one number, or all of them, a thousand ranges off to either side."""
    train, test = problem.train, problem.test.head(40)
    varying = [name for name in problem.numbers if train[name].nunique() > 1]
    for names in [*([name] for name in varying[:6]), varying]:
        for side in -1000, 1000:
            spans = train[names].max() - train[names].min()
            yield test.assign(**{name: test[name] + side * spans[name] for name in names})


def assert_far_estimates_stay_in_range(model):
    """Within the target's range of what was seen, unless the algorithm is meant to extrapolate."""
    low, high = model.problem.train["y"].agg(["min", "max"])
    farthest = max(
        abs(model.outcome(cases) - (low + high) / 2).max() for cases in far_cases(model.problem)
    )
    is_in_range = farthest <= 1.5 * (high - low)
    assert is_in_range != (model.algorithm in EXTRAPOLATING)


def assert_far_cases_are_unlikely(model):
    item = "PredictCaseLikelihood() AS Chance"
    assert model.ask(item, model.problem.test)["Chance"].median() > 0.3
    assert max(model.ask(item, far)["Chance"].max() for far in far_cases(model.problem)) < 1e-6
