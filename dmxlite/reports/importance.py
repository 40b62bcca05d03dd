"""The report's importance charts: the inputs that each model depends on most."""

from collections.abc import Sequence

from dmxlite.cases.fitting import Sample
from dmxlite.errors import bracket
from dmxlite.reports.budget import Data
from dmxlite.reports.case_sets import CaseSet
from dmxlite.reports.leaderboards import Leaderboard
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.importance import importances
from dmxlite.validation.partitions import ModelUnderTest

_REPEATS = 5
# Each column costs a prediction of every case in every repeat, and each of those reads them all.
_MOST_CASES, _MOST_CELLS = 5000, 2_000_000
_MOST_COLUMNS = 100


def importance_pages(
    leaderboards: Sequence[Leaderboard], cases: CaseSet, monitor: Monitor
) -> list[Data]:
    """Rank the inputs of each model that predicts, and return a page for each leaderboard."""
    predicting = [leaderboard for leaderboard in leaderboards if leaderboard.has_target]
    samples = cases.samples(
        [tested for board in predicting for tested in board.tested_models], monitor
    )
    pages = []
    for leaderboard in predicting:
        about = leaderboard.monitor_among(leaderboards, monitor)
        entries = [
            _importance_entry(tested, next(samples), about) for tested in leaderboard.tested_models
        ]
        pages.append(
            {"name": leaderboard.name, "kind": leaderboard.kind, "entries": entries}
            | {"set": cases.name, "isTraining": cases.is_training, "repeats": _REPEATS}
        )
    return pages


def _importance_entry(tested: ModelUnderTest, sample: Sample, monitor: Monitor) -> Data:
    trained, own, found = tested.trained, monitor.apart(), []
    if (column_count := max(1, trained.attributes.dense_count)) > _MOST_COLUMNS:
        own.notice(f"a model of over {_MOST_COLUMNS} columns gets no importance chart", loss=None)
    else:
        # The accuracy charts have already counted what scoring leaves out.
        outcomes = tested.asked.outcomes(trained, sample, monitor.apart())
        most_cases = min(_MOST_CASES, _MOST_CELLS // column_count**2)
        found = importances(tested, sample, outcomes, _REPEATS, most_cases, own)
    for notice in own.notices:
        monitor.about(bracket(tested.name)).notice(notice, loss=None)
    return {
        "name": tested.name,
        "model": tested.model.name,
        "inputs": [importance._asdict() for importance in found if importance.average is not None],
        "notes": own.notices,
    }
