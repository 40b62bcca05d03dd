"""The report's cross-validation page: each model's measures, fold by fold."""

from collections.abc import Sequence
from typing import NamedTuple

from dmxlite.cases.store import CaseStore
from dmxlite.reports.budget import Data
from dmxlite.reports.leaderboards import Leaderboard
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.partitions import cross_validate, sample_to_fold, summarise
from dmxlite.validation.rivals import Evaluation, group_numbers, rival_groups


class Folding(NamedTuple):
    """How to cross-validate: in how many folds, and on how many cases."""

    fold_count: int
    most_cases: int  # 0 is all.


def fold_pages(
    leaderboards: Sequence[Leaderboard], store: CaseStore, folding: Folding, monitor: Monitor
) -> list[Data]:
    """Cross-validate each leaderboard's models, and return a page for each leaderboard."""
    pages = []
    leaderboards = [leaderboard for leaderboard in leaderboards if not leaderboard.is_of_baskets]
    count = len(store.training[: folding.most_cases or None])
    why = "left out of cross-validation by max_cases"
    monitor.count(len(store.training) - count, "training case", why, loss=None)
    for leaderboard in leaderboards:
        about = leaderboard.monitor_among(leaderboards, monitor)
        scores = list(cross_validate(leaderboard.tested_models, store, *folding, about))
        values = {
            (score.tested, measure.name, score.partition): measure.value
            for score in scores
            for measure in score.measures
        }
        evaluations = [
            Evaluation(tested, sample_to_fold(tested, store, folding.most_cases))
            for tested in leaderboard.tested_models
        ]
        numbers = group_numbers(rival_groups(evaluations))
        folds = range(1, folding.fold_count + 1)
        rows = [
            {
                "name": summary.tested.name,
                "model": summary.tested.model.name,
                "group": numbers[summary.tested],
                "measure": summary.name,
                "average": summary.average,
                "deviation": summary.deviation,
                "values": [values[summary.tested, summary.name, fold] for fold in folds],
            }
            for summary in summarise(scores)
        ]
        pages.append(
            {"name": leaderboard.name, "kind": leaderboard.kind, "rows": rows, "cases": count}
        )
    return pages
