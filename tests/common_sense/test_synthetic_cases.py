"""Every algorithm that predicts cases, against common sense, on small synthetic problems."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from tests.common_sense import checks
from tests.common_sense.models import ALGORITHM_NAMES, Trained, each_algorithm, predicts
from tests.common_sense.problems import CLASSES, MESSES, NUMBER, SHAPES, synthetic

pytestmark = pytest.mark.usefixtures("with_added_estimator")
each_mess = pytest.mark.parametrize("mess", MESSES, ids=lambda mess: mess.__name__)


@cache
def trained(algorithm, kind, shape="plain", mess=None):
    problem = synthetic(shape, kind)
    return Trained(algorithm, mess(problem) if mess else problem)


@pytest.mark.parametrize("shape", SHAPES)
@each_algorithm()
def test_it_is_no_worse_than_guessing(algorithm, kind, shape):
    checks.assert_no_worse_than_guessing(trained(algorithm, kind, shape))


@each_algorithm()
def test_it_is_better_than_guessing_where_there_is_a_plain_signal(algorithm, kind):
    assert checks.relative_loss(trained(algorithm, kind)) < 0.92


@each_mess
@each_algorithm()
def test_a_mess_leaves_its_quality_nearly_as_it_was(algorithm, kind, mess):
    checks.assert_nearly_as_good(
        trained(algorithm, kind, mess=mess), trained(algorithm, kind), 0.06
    )


@each_mess
@pytest.mark.parametrize("kind", [CLASSES, NUMBER])
def test_a_mess_leaves_the_ranking_nearly_as_it_was(kind, mess):
    """Of two models that were well apart, the better stays so, by the product's own measure."""
    names = [name for name in ALGORITHM_NAMES if predicts(name, kind)]
    clean = {name: checks.relative_loss(trained(name, kind)) for name in names}
    measure, sign = ("Log Score", -1) if kind == CLASSES else ("Root Mean Square Error", 1)
    messy = {name: sign * trained(name, kind, mess=mess).measures()[measure] for name in names}
    apart = [pair for pair in permutations(names, 2) if clean[pair[0]] + 0.06 < clean[pair[1]]]
    assert apart
    assert [(better, worse) for better, worse in apart if messy[better] >= messy[worse]] == []


@each_algorithm([CLASSES])
def test_blank_targets_are_scored_as_if_their_cases_were_not_there(algorithm, kind):
    model = trained(algorithm, kind, mess=MESSES[0])
    assert -model.measures()["Log Score"] == pytest.approx(model.losses.mean(), rel=1e-3)


@pytest.mark.parametrize("shape", ["plain", "skewed"])
@each_algorithm([NUMBER])
def test_far_outside_the_data_its_estimates_stay_in_range(algorithm, kind, shape):
    checks.assert_far_estimates_stay_in_range(trained(algorithm, kind, shape))


@pytest.mark.parametrize("mess", [None, MESSES[1]], ids=["clean", "sentinels"])
@pytest.mark.parametrize("algorithm", [each.name for each in ALGORITHMS if each.finds_clusters])
def test_far_outside_the_data_likelihoods_fall(algorithm, mess):
    checks.assert_far_cases_are_unlikely(trained(algorithm, NUMBER, mess=mess))


@pytest.mark.parametrize("shape", ["plain", "pure noise", "many states", "skewed"])
@each_algorithm([NUMBER])
def test_its_deviations_cover_held_out_values(algorithm, kind, shape):
    checks.assert_deviations_cover(trained(algorithm, kind, shape))


@each_algorithm()
def test_explanations_point_the_way_that_predictions_do(algorithm, kind):
    model = trained(algorithm, kind)
    cases = model.problem.test.head(150)
    state = ", 'yes'" * (kind == CLASSES)
    explained = model.ask(f"PredictExplanation(y, 0{state})", cases).iloc[:, 0]
    parts = pd.DataFrame(
        [{row["Attribute"]: row["Contribution"] for row in it} for it in explained]
    )
    for name, low, high in ("Up", 35, 65), ("Down", 0.1, 0.9):
        effect = model.outcome(cases.assign(**{name: high})) - model.outcome(
            cases.assign(**{name: low})
        )
        assert np.sign(effect.mean()) == (1 if name == "Up" else -1)
        assert np.corrcoef(parts[name].fillna(0), cases[name])[0, 1] * np.sign(effect.mean()) > 0.4


@each_algorithm()
def test_importance_puts_what_matters_above_noise(algorithm, kind):
    model = trained(algorithm, kind, mess=MESSES[4])
    call = "CALL SystemGetAttributeImportance(M, @rows, 'y')"
    rows = model.db.execute(call, {"rows": model.problem.test}).to_pandas()
    importance = dict(zip(rows["Attribute"], rows["Importance"], strict=True))
    assert min(importance["Up"], importance["Down"]) > max(0, importance.get("Random", 0))


def _viewers_scores(db):
    """Each viewer that says which states favour `yes`, as far as it takes the model."""
    [(node,)] = db.execute("SELECT NODE_UNIQUE_NAME FROM (CALL GetPredictableAttributes('M'))")
    for column, call in (
        ("Scores", "GetAttributeScores('M', '', 'y', 'yes', 1, 'no', 1, 0)"),
        ("Score", f"GetAttributeDiscrimination('M', '{node}', 'yes', 1, 'no', 1, 0, TRUE)"),
    ):
        query = f"SELECT [Values], {column} FROM (CALL {call}) WHERE Attributes = 'Group'"
        try:
            yield dict(db.execute(query).fetchall())
        except dmxlite.ProgrammingError:
            continue


def test_viewers_point_the_way_that_predictions_do():
    """The class is rare, so that a prediction at average inputs is far from its share."""
    models = [
        trained(name, CLASSES, "skewed") for name in ALGORITHM_NAMES if predicts(name, CLASSES)
    ]
    viewed = [(model, scores) for model in models for scores in _viewers_scores(model.db)]
    assert len(viewed) >= 3
    for model, scores in viewed:
        high, low = (model.outcome(model.problem.test.assign(Group=it)) for it in ("high", "low"))
        assert high.mean() > low.mean()
        assert scores["high"] > 0 > scores["low"], model.algorithm
