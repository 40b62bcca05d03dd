"""The cross-validation report."""

from collections.abc import Sequence
from typing import NamedTuple

from dmxlite.cases.store import CaseStore
from dmxlite.reports.contests import Leaderboard
from dmxlite.reports.room import Data
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import cross_validate, sample_to_fold, summarise
from dmxlite.validation.rivals import Exam, group_numbers, rival_groups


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
