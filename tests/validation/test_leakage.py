"""Changing held-out cases changes no model, in a fold either."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from dmxlite.validation import partitions
from tests.engine.members import MODELS, club, members

EVERY_MODEL = MODELS | {
    "Logistic": "Area, Income, Spend5, Tier PREDICT) USING Microsoft_Logistic_Regression",
    "Groups": "Area, Income, Tier PREDICT) USING Microsoft_Clustering (CLUSTER_COUNT = 2)",
}
FRAME = members(500)


def spoilt(keys):
    """New states, another spelling of an old one, and numbers far out of range."""
    frame, chosen = FRAME.copy(), FRAME.Id.isin(keys)
    frame.loc[chosen, ["Visits", "Income", "Tier", "Spend"]] = [99, 1e6, "GOLD", -1e6]
    frame.loc[chosen & (FRAME.Area == "west"), ["Area", "Tier"]] = ["moon", "tin"]
    return frame


def learnt(part):
    """All that a model holds, but for how its states are spelt, which the structure decides."""
    if is_dataclass(part):
        return [learnt(getattr(part, field.name)) for field in fields(part)]
    if isinstance(part, tuple):
        return list(map(learnt, part))
    return part.tobytes() if isinstance(part, np.ndarray) else repr(part).lower()


def contents(db):
    return [db.execute(f"SELECT * FROM {name}.CONTENT").fetchall() for name in EVERY_MODEL]


def test_test_and_validation_cases_reach_no_model_and_no_fold():
    db = club(FRAME, EVERY_MODEL)
    held_out = db.execute("SELECT Id FROM S.CASES WHERE NOT IsTrainingCase()").to_pandas().Id
    changed = club(spoilt(held_out), EVERY_MODEL)
    assert contents(changed) == contents(db)
    for call, is_same in ("CrossValidationResults(S, 3, 0", True), ("AccuracyResults(S, 10", False):
        first, second = (each.execute(f"CALL SystemGet{call}, 'Tier')") for each in (db, changed))
        assert (first.fetchall() == second.fetchall()) == is_same


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("Tree", "Tier"),
        ("Logistic", "Tier"),
        ("Groups", "Tier"),
        ("Fifths", "Band"),
        ("Line", "Spend"),
    ],
)
def test_a_folds_cases_do_not_reach_the_model_that_scores_them(monkeypatch, name, target):
    fit = partitions.fit_model

    def models_by_training_keys(frame):
        db, found = club(frame, {name: EVERY_MODEL[name]}), {}

        def noting(model, sample, unfiltered_rows, monitor):
            trained = fit(model, sample, unfiltered_rows, monitor)
            found[frozenset(sample.values("Id").to_pylist())] = learnt(trained)
            return trained

        with monkeypatch.context() as patch:
            patch.setattr(partitions, "fit_model", noting)
            db.execute(
                f"CALL SystemGetCrossValidationResults(S, {name}, 3, 0, '{target}')"
            ).fetchall()
        return found

    before = models_by_training_keys(FRAME)
    others = min(before, key=sorted)
    after = models_by_training_keys(spoilt(frozenset.union(*before) - others))
    assert len(before) == 3
    assert [keys for keys in before if after[keys] == before[keys]] == [others]
