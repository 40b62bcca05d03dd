"""The report's accuracy pages: each model's measures and curves, on each set of cases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.common.arrays import Indices
from dmxlite.errors import bracket
from dmxlite.reports.budget import Data, SizeBudget, rounded
from dmxlite.reports.case_sets import CaseSet
from dmxlite.reports.leaderboards import Leaderboard
from dmxlite.reports.standings import basket_standings, cluster_standings, target_standings
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation import curves
from dmxlite.validation.leaderboards import LeaderboardEntry, TargetContest
from dmxlite.validation.outcomes import Classified, Estimated, Ranking, score
from dmxlite.validation.rivals import Evaluation, group_numbers, rival_groups, shares_of_cases

_MOST_STATES = 12
_MOST_MATRIX_STATES = 20
# Over the whole report. These two keep its charts within about 4.5 MB.
_MOST_CURVES = 300
_MOST_SCATTERED = 50_000
_MOST_SCATTERED_EACH = 2000
_CURVE_POINTS = 100


class _Scored(NamedTuple):
    charts: Data
    entry: LeaderboardEntry


def accuracy_pages(
    leaderboards: Sequence[Leaderboard], sets: Sequence[CaseSet], budget: SizeBudget
) -> list[Data]:
    """Score every model on every set of cases, and return a page for each leaderboard.

    The more scorings there are, the fewer states and scattered points each may draw.
    """
    tested_models = [tested for leaderboard in leaderboards for tested in leaderboard.tested_models]
    scorings = max(1, len(tested_models) * len(sets))
    most_states = min(_MOST_STATES, max(2, _MOST_CURVES // scorings - 1))
    most_points = min(_MOST_SCATTERED_EACH, _MOST_SCATTERED // scorings + 2)
    states = [_charted_states(leaderboard, most_states, budget) for leaderboard in leaderboards]
    pages: list[Data] = [
        {"name": leaderboard.name, "kind": leaderboard.kind, "states": list(shown), "sets": []}
        | {"isDate": _predicts_dates(leaderboard)}
        for leaderboard, shown in zip(leaderboards, states, strict=True)
    ]
    for case_set in sets:
        monitor = budget.monitor.about(case_set.name.lower())
        samples = case_set.samples(tested_models, monitor)
        for leaderboard, shown, page in zip(leaderboards, states, pages, strict=True):
            about = leaderboard.monitor_among(leaderboards, monitor)
            evaluations = [
                Evaluation(tested, next(samples)) for tested in leaderboard.tested_models
            ]
            if leaderboard.has_target:
                scores = _target_scores(evaluations, list(shown.values()), most_points, about)
            elif leaderboard.is_of_baskets:
                scores = basket_standings(evaluations, case_set.is_training, about)
            else:
                scores = cluster_standings(evaluations, about)
            page["sets"].append(
                {"name": case_set.name, "isTraining": case_set.is_training} | scores
            )
    return pages


def _predicts_dates(leaderboard: Leaderboard) -> bool:
    question = leaderboard.tested_models[0].question
    return question is not None and question.target.column.column.data_type is DataType.DATE


def _target_scores(
    evaluations: Sequence[Evaluation], states: Sequence[Scalar], most_points: int, monitor: Monitor
) -> Data:
    """Return the standings and the charts of one target's models, on one set of cases."""
    contest = TargetContest([evaluation.tested.asked for evaluation in evaluations])
    scored = {
        evaluation.tested: _scored(contest, evaluation, states, most_points, monitor)
        for evaluation in evaluations
    }
    groups = rival_groups(evaluations)
    numbers, entries = group_numbers(groups), {tested: own.entry for tested, own in scored.items()}
    return target_standings(contest, entries, groups[0], monitor) | {
        "entries": [
            own.charts | {"group": numbers[tested], "share": share}
            for (tested, own), share in zip(
                scored.items(), shares_of_cases(evaluations), strict=True
            )
        ]
    }


def _charted_states(leaderboard: Leaderboard, most: int, budget: SizeBudget) -> dict[str, Scalar]:
    """Choose the commonest states to draw curves for. Returns a value of each, by label."""
    if leaderboard.kind != "states":
        return {}
    states = leaderboard.states()
    commonest = sorted(range(len(states)), key=lambda state: -states[state][2])[:most]
    why = f"of the charts of {bracket(leaderboard.name)}: the rarest"
    budget.leave_out(len(states) - len(commonest), "state", why)
    return dict(states[state][:2] for state in sorted(commonest))


def _scored(
    contest: TargetContest,
    evaluation: Evaluation,
    states: Sequence[Scalar],
    most_points: int,
    monitor: Monitor,
) -> _Scored:
    """Score one model on one set of cases, for its charts and for its place on the leaderboard."""
    tested, sample = evaluation.tested, evaluation.sample
    about = monitor.about(bracket(tested.name))
    outcomes = score(tested.trained, tested.asked.target, sample, about, states)
    if isinstance(outcomes, Classified) and not set(outcomes.possible) <= set(outcomes.asked):
        # The leaderboard's AUC needs the chances of states that are not charted.
        entry = contest.enter(tested, tested.trained, sample, monitor.apart())
    else:
        entry = contest.entry_of(tested.asked, outcomes)
    charts: Data = {
        "name": tested.name,
        "model": tested.model.name,
        "cases": len(outcomes.cases),
        "figures": entry.figures,
        "weight": evaluation.weight_name,
    }
    if isinstance(outcomes, Estimated):
        points = curves.scatter(outcomes, most_points)
        about.count(
            len(outcomes.cases) - len(points), "point", "left out of the scatter plot", loss=None
        )
        return _Scored(charts | {"scatter": points, "score": curves.scatter_score(outcomes)}, entry)
    threshold = tested.asked.target.column.threshold
    charts |= {
        "hadUnknowns": tested.had_unknown_targets,
        "threshold": threshold and [spell(threshold.state), threshold.probability],
        "unseen": _unseen(outcomes),
        "matrix": _matrix(outcomes, about),
        "curves": [_curves(outcomes, position) for position in (*range(len(states)), None)],
    }
    return _Scored(charts, entry)


def _unseen(outcomes: Classified) -> Data | None:
    """Count the cases in a state that the model lacks, and give the log loss of the rest."""
    is_unseen = outcomes.actual >= outcomes.possible.stop
    if not is_unseen.any():
        return None
    rest = outcomes.taking(np.flatnonzero(~is_unseen))
    loss = -np.average(rest.log_scores, weights=rest.weights) if len(rest.cases) else None
    return {"cases": np.count_nonzero(is_unseen), "lossOfRest": loss}


def _points(curve: pa.Table) -> Data:
    """Return a curve's columns. Thresholds keep every digit, since readers put them in queries."""
    return {
        name: curve[name] if name == "Threshold" else rounded(curve[name])
        for name in curve.column_names
    }


def _curves(outcomes: Classified, position: int | None) -> Data:
    """Return every curve for one of the asked states or, for None, for predicting any rightly."""
    ranking, lift = outcomes.ranking(position), curves.lift(outcomes, position)
    drawn: Data = {
        "score": curves.lift_score(ranking, of_all_cases=position is None),
        "hits": ranking.hit_count,
        "lift": rounded(lift["Value"]),
        "thresholds": lift["Threshold"],
        "randomEnd": curves.random_lift(outcomes, position)["Value"][-1].as_py(),
        "calibration": curves.calibration(ranking),
        "calibrationError": curves.calibration_error(ranking),
    }
    if position is None:
        return drawn
    peaks = _possible_peaks(ranking)
    return drawn | {
        "peaks": {
            "taken": ranking.taken[peaks],
            "hits": ranking.hits[peaks],
            "thresholds": ranking.thresholds[peaks],
            "below": np.r_[ranking.thresholds, np.nan][peaks + 1],  # The next lower chances.
        },
        "roc": _points(curves.roc(ranking, _CURVE_POINTS)),
        "auc": curves.area_under_roc(ranking),
        "precisionRecall": _points(curves.precision_recall(ranking, _CURVE_POINTS)),
        "averagePrecision": curves.average_precision(ranking),
    }


def _possible_peaks(ranking: Ranking) -> Indices:
    """Return the steps at the corners of the lift curve's convex hull.

    Whatever costs the reader enters, profit peaks at one of them.
    """
    steps = np.arange(len(ranking.taken))
    while True:
        across, up = np.diff(ranking.taken[steps]), np.diff(ranking.hits[steps])
        bends_down = up[:-1] * across[1:] > up[1:] * across[:-1]
        if bends_down.all():
            return steps
        steps = steps[np.r_[True, bends_down, True]]


def _matrix(outcomes: Classified, monitor: Monitor) -> Data:
    """Count the cases [predicted, actual], over the states that most cases have or were given."""
    both = np.concatenate([outcomes.actual, outcomes.predicted])
    uses = np.bincount(both, minlength=len(outcomes.labels))
    states = np.sort(
        np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)][:_MOST_MATRIX_STATES]
    )
    monitor.count(
        np.count_nonzero(uses) - len(states), "state", "left out of the matrix", loss=None
    )
    places = np.full(len(uses), len(states))
    places[states] = np.arange(len(states))
    weights = 1 if outcomes.weights is None else outcomes.weights
    counts = np.zeros((len(states) + 1,) * 2, dtype=np.result_type(weights))
    np.add.at(counts, (places[outcomes.predicted], places[outcomes.actual]), weights)
    labels = [outcomes.labels[state] for state in states]
    if has_others := len(states) < np.count_nonzero(uses):
        labels.append("(Others)")
    shown = counts[: len(labels), : len(labels)]
    return {"states": labels, "counts": shown, "hasOthers": has_others}
