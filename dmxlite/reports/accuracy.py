"""The report's accuracy pages: each model's measures and curves, on each set of cases."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.cases.schema import Scalar
from dmxlite.common.arrays import Indices
from dmxlite.errors import bracket
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.case_sets import CaseSet
from dmxlite.reports.leaderboards import Leaderboard
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation import curves, measures
from dmxlite.validation.leaderboards import ClusterEntry, LeaderboardEntry, TargetEntry, placings
from dmxlite.validation.outcomes import Classified, Estimated, Ranking, score
from dmxlite.validation.rivals import Evaluation, group_numbers, rival_groups, shares_of_cases

_MOST_STATES = 12
_MOST_MATRIX_STATES = 20
# Over the whole report. These two keep its charts within about 3 MB.
_MOST_CURVES = 300
_MOST_SCATTERED = 50_000
_MOST_SCATTERED_EACH = 2000
_CURVE_POINTS = 100


class _Scored(NamedTuple):
    entry: Data
    ranked: LeaderboardEntry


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
        | {"isBinary": bool(shown) and len(leaderboard.states()) == 2}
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
            scored = {
                evaluation: _entry(evaluation, list(shown.values()), most_points, about)
                for evaluation in evaluations
            }
            groups = rival_groups(evaluations)
            _rank([scored[evaluation] for evaluation in groups[0]], leaderboard.kind)
            numbers = group_numbers(groups)
            entries = [
                scored[evaluation].entry | {"group": numbers[evaluation.tested], "share": share}
                for evaluation, share in zip(evaluations, shares_of_cases(evaluations), strict=True)
            ]
            page["sets"].append(
                {"name": case_set.name, "isTraining": case_set.is_training, "entries": entries}
            )
    return pages


def _charted_states(leaderboard: Leaderboard, most: int, budget: SizeBudget) -> dict[str, Scalar]:
    """Choose the commonest states to draw curves for. Returns a value of each, by label."""
    if leaderboard.kind != "states":
        return {}
    states = leaderboard.states()
    commonest = sorted(range(len(states)), key=lambda state: -states[state][2])[:most]
    why = f"of the charts of {bracket(leaderboard.name)}: the rarest"
    budget.leave_out(len(states) - len(commonest), "state", why)
    return dict(states[state][:2] for state in sorted(commonest))


def _entry(
    evaluation: Evaluation, states: Sequence[Scalar], most_points: int, monitor: Monitor
) -> _Scored:
    """Score one model on one set of cases. The outcomes are kept for comparing it with the best."""
    tested, sample = evaluation.tested, evaluation.sample
    trained, about = tested.trained, monitor.about(bracket(tested.name))
    entry: Data = {"name": tested.name, "model": tested.model.name, "cases": len(sample.rows)}
    if tested.question is None:
        entry["measures"] = _named(tested.measure(trained, sample, about))
        return _Scored(entry, ClusterEntry.of(len(sample.rows), entry["measures"]))
    outcomes = score(trained, tested.question.target, sample, about, states)
    entry["cases"] = len(outcomes.cases)
    entry["measures"] = _named([*measures.accuracy(outcomes), *measures.scores(outcomes)])
    scored = _Scored(entry, TargetEntry.of(outcomes, entry["measures"]))
    if isinstance(outcomes, Estimated):
        entry["scatter"] = points = curves.scatter(outcomes, most_points)
        about.count(
            len(outcomes.cases) - len(points), "point", "left out of the scatter plot", loss=None
        )
        return scored
    entry["hadUnknowns"] = tested.had_unknown_targets
    entry["matrix"] = _matrix(outcomes, about)
    entry["curves"] = [_curves(outcomes, position) for position in (*range(len(states)), None)]
    return scored


def _named(measured: Iterable[measures.Measure]) -> dict[str, float | None]:
    return {measure.name: measure.value for measure in measured}


def _rank(rivals: Sequence[_Scored], kind: str) -> None:
    """Give rivals their ranks, and each its gap to the best, as the leaderboard procedure does."""
    for place, (rank, gap) in placings([rival.ranked for rival in rivals]).items():
        entry = rivals[place].entry
        entry["rank"] = rank
        if rank > 1 and kind != "clusters":
            # The page shows log scores, which are losses with their signs changed.
            falls = [None if size is None else -size for size in (gap.size, gap.upper, gap.lower)]
            entry["gap"] = falls if kind == "states" else list(gap)


def _curves(outcomes: Classified, position: int | None) -> Data:
    """Return every curve for one of the asked states or, for None, for predicting any rightly."""
    ranking, lift = outcomes.ranking(position), curves.lift(outcomes, position)
    drawn: Data = {
        "score": curves.lift_score(ranking, of_all_cases=position is None),
        "hits": ranking.hit_count,
        "lift": lift["Value"],
        "thresholds": lift["Threshold"],
        "randomEnd": curves.random_lift(outcomes, position)["Value"][-1].as_py(),
        "calibration": curves.calibration(ranking),
        "calibrationError": curves.calibration_error(ranking),
    }
    if position is None:
        return drawn
    peaks = _possible_peaks(ranking)
    return drawn | {
        "peaks": [ranking.taken[peaks], ranking.hits[peaks], ranking.thresholds[peaks]],
        "roc": curves.roc(ranking, _CURVE_POINTS),
        "auc": curves.area_under_roc(ranking),
        "precisionRecall": curves.precision_recall(ranking, _CURVE_POINTS),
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
    return {"states": [outcomes.labels[state] for state in states], "counts": counts[:-1, :-1]}
