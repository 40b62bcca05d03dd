"""Each model's most important inputs.

The cross-validation report.

Each model's measures and curves, on each set of cases.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Scalar
from dmxlite.cases.store import CaseStore
from dmxlite.common.arrays import Indices
from dmxlite.errors import bracket
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.contests import CaseSet, Leaderboard
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation import curves, measures
from dmxlite.validation.comparisons import (
    Exam,
    compare,
    group_numbers,
    rival_groups,
    shares_of_cases,
)
from dmxlite.validation.importance import importances
from dmxlite.validation.outcomes import Classified, Estimated, Outcomes, Ranking, score
from dmxlite.validation.partitions import ModelUnderTest, cross_validate, sample_to_fold, summarise

_MOST_STATES = 12
_MOST_MATRIX_STATES = 20
# Over the whole report. These two keep its charts within about 3 MB.
_MOST_CURVES = 300
_MOST_SCATTERED = 50_000
_MOST_SCATTERED_EACH = 2000
_CURVE_POINTS = 100
_CONFIDENCE = 0.95
_RANKED_BY = {
    "states": ("Log Score", -1),
    "number": ("Root Mean Square Error", 1),
    "clusters": ("Case Likelihood", -1),
}
_REPEATS = 5
# Each column costs a prediction of every case in every repeat, and each of those reads them all.
_MOST_CASES, _MOST_CELLS = 5000, 2_000_000
_MOST_COLUMNS = 100


class _Scored(NamedTuple):
    entry: Data
    outcomes: Outcomes | None = None


def accuracy_pages(
    contests: Sequence[Leaderboard], sets: Sequence[CaseSet], room: SizeBudget
) -> list[Data]:
    entrants = [entrant for contest in contests for entrant in contest.entrants]
    scorings = max(1, len(entrants) * len(sets))
    most_states = min(_MOST_STATES, max(2, _MOST_CURVES // scorings - 1))
    most_points = min(_MOST_SCATTERED_EACH, _MOST_SCATTERED // scorings + 2)
    states = [_charted_states(contest, most_states, room) for contest in contests]
    pages: list[Data] = [
        {"name": contest.name, "kind": contest.kind, "states": list(shown), "sets": []}
        | {"isBinary": bool(shown) and len(contest.states()) == 2}
        for contest, shown in zip(contests, states, strict=True)
    ]
    for case_set in sets:
        monitor = room.monitor.about(case_set.name.lower())
        samples = case_set.samples(entrants, monitor)
        for contest, shown, page in zip(contests, states, pages, strict=True):
            about = contest.monitor_among(contests, monitor)
            exams = [Exam(each, next(samples)) for each in contest.entrants]
            scored = {
                exam: _entry(exam, list(shown.values()), most_points, about) for exam in exams
            }
            groups = rival_groups(exams)
            _rank([scored[exam] for exam in groups[0]], *_RANKED_BY[contest.kind])
            numbers = group_numbers(groups)
            entries = [
                scored[exam].entry | {"group": numbers[exam.entrant], "share": share}
                for exam, share in zip(exams, shares_of_cases(exams), strict=True)
            ]
            page["sets"].append(
                {"name": case_set.name, "isTraining": case_set.is_training, "entries": entries}
            )
    return pages


def _charted_states(contest: Leaderboard, most: int, room: SizeBudget) -> dict[str, Scalar]:
    if contest.kind != "states":
        return {}
    states = contest.states()
    commonest = sorted(range(len(states)), key=lambda at: -states[at][2])[:most]
    why = f"of the charts of {bracket(contest.name)}: the rarest"
    room.leave_out(len(states) - len(commonest), "state", why)
    return dict(states[at][:2] for at in sorted(commonest))


def _entry(exam: Exam, states: Sequence[Scalar], most_points: int, monitor: Monitor) -> _Scored:
    entrant, sample = exam.entrant, exam.sample
    trained, about = entrant.trained, monitor.about(bracket(entrant.name))
    entry: Data = {"name": entrant.name, "model": entrant.model.name, "cases": len(sample.rows)}
    if entrant.question is None:
        entry["measures"] = _named(entrant.measure(trained, sample, about))
        return _Scored(entry)
    outcomes = score(trained, entrant.question.target, sample, about, states)
    entry["cases"] = len(outcomes.cases)
    entry["measures"] = _named([*measures.accuracy(outcomes), *measures.scores(outcomes)])
    if isinstance(outcomes, Estimated):
        entry["scatter"] = points = curves.scatter(outcomes, most_points)
        about.count(len(outcomes.cases) - len(points), "point", "left out of the scatter plot")
        return _Scored(entry, outcomes)
    entry["hadUnknowns"] = entrant.had_unknown_targets
    entry["matrix"] = _matrix(outcomes, about)
    entry["curves"] = [_curves(outcomes, at) for at in (*range(len(states)), None)]
    stateless = replace(outcomes, asked=(), chances=outcomes.chances[:0].copy())
    return _Scored(entry, stateless)


def _named(measured: Iterable[measures.Measure]) -> dict[str, float | None]:
    return {each.name: each.value for each in measured}


def _rank(scored: Sequence[_Scored], measure: str, sign: int) -> None:
    """Give rivals their ranks, and each its gap to the best."""
    rivals = [each for each in scored if each.entry["measures"][measure] is not None]
    rivals.sort(key=lambda each: sign * each.entry["measures"][measure])
    for rank, (entry, outcomes) in enumerate(rivals, start=1):
        entry["rank"] = rank
        if rank > 1 and outcomes and (best := rivals[0].outcomes):
            row = next(row for row in compare(outcomes, best, _CONFIDENCE) if row[0] == measure)
            entry["gap"] = row[4:7]  # The difference, and its interval.


def _curves(outcomes: Classified, position: int | None) -> Data:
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
    """The corners of the lift curve's convex hull. Whatever the costs, profit peaks at one."""
    steps = np.arange(len(ranking.taken))
    while True:
        across, up = np.diff(ranking.taken[steps]), np.diff(ranking.hits[steps])
        bends_down = up[:-1] * across[1:] > up[1:] * across[:-1]
        if bends_down.all():
            return steps
        steps = steps[np.r_[True, bends_down, True]]


def _matrix(outcomes: Classified, monitor: Monitor) -> Data:
    """[predicted, actual], over the states that the most cases have or were given."""
    both = np.concatenate([outcomes.actual, outcomes.predicted])
    uses = np.bincount(both, minlength=len(outcomes.labels))
    states = np.sort(
        np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)][:_MOST_MATRIX_STATES]
    )
    monitor.count(np.count_nonzero(uses) - len(states), "state", "left out of the matrix")
    places = np.full(len(uses), len(states))
    places[states] = np.arange(len(states))
    counts = np.zeros((len(states) + 1,) * 2, dtype=np.int64)
    np.add.at(counts, (places[outcomes.predicted], places[outcomes.actual]), 1)
    return {"states": [outcomes.labels[state] for state in states], "counts": counts[:-1, :-1]}


class Folding(NamedTuple):
    fold_count: int
    most_cases: int  # 0 is all.


def fold_pages(
    contests: Sequence[Leaderboard], store: CaseStore, folding: Folding, monitor: Monitor
) -> list[Data]:
    pages = []
    for contest in contests:
        about = contest.monitor_among(contests, monitor)
        scores = list(cross_validate(contest.entrants, store, *folding, about))
        values = {
            (score.entrant, measure.name, score.partition): measure.value
            for score in scores
            for measure in score.measures
        }
        exams = [
            Exam(entrant, sample_to_fold(entrant.model, store, folding.most_cases))
            for entrant in contest.entrants
        ]
        numbers = group_numbers(rival_groups(exams))
        folds = range(1, folding.fold_count + 1)
        rows = [
            {
                "name": summary.entrant.name,
                "model": summary.entrant.model.name,
                "group": numbers[summary.entrant],
                "measure": summary.name,
                "average": summary.average,
                "deviation": summary.deviation,
                "values": [values[summary.entrant, summary.name, fold] for fold in folds],
            }
            for summary in summarise(scores)
        ]
        pages.append({"name": contest.name, "kind": contest.kind, "rows": rows})
    return pages


def importance_pages(
    contests: Sequence[Leaderboard], cases: CaseSet, monitor: Monitor
) -> list[Data]:
    predicting = [contest for contest in contests if contest.kind != "clusters"]
    samples = cases.samples([each for it in predicting for each in it.entrants], monitor)
    pages = []
    for contest in predicting:
        about = contest.monitor_among(contests, monitor)
        entries = [_importance_entry(each, next(samples), about) for each in contest.entrants]
        pages.append(
            {"name": contest.name, "kind": contest.kind, "entries": entries}
            | {"set": cases.name, "isTraining": cases.is_training, "repeats": _REPEATS}
        )
    return pages


def _importance_entry(entrant: ModelUnderTest, sample: Sample, monitor: Monitor) -> Data:
    trained, own, found = entrant.trained, monitor.apart(), []
    if (column_count := max(1, trained.attributes.dense_count)) > _MOST_COLUMNS:
        own.notice(f"a model of over {_MOST_COLUMNS} columns gets no importance chart")
    else:
        # The accuracy charts have already counted what scoring leaves out.
        outcomes = entrant.asked.outcomes(trained, sample, monitor.apart())
        most_cases = min(_MOST_CASES, _MOST_CELLS // column_count**2)
        found = importances(entrant, sample, outcomes, _REPEATS, most_cases, own)
    for notice in own.notices:
        monitor.about(bracket(entrant.name)).notice(notice)
    return {
        "name": entrant.name,
        "model": entrant.model.name,
        "inputs": [each._asdict() for each in found if each.average is not None],
        "notes": own.notices,
    }
