"""Each model's most important inputs."""

from collections.abc import Sequence

from dmxlite.cases.fitting import Sample
from dmxlite.errors import bracket
from dmxlite.reports.contests import Leaderboard
from dmxlite.reports.datasets import CaseSet
from dmxlite.reports.room import Data
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.importance import importances
from dmxlite.validation.partitions import ModelUnderTest

_REPEATS = 5
# Each column costs a prediction of every case in every repeat, and each of those reads them all.
_MOST_CASES, _MOST_CELLS = 5000, 2_000_000
_MOST_COLUMNS = 100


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
