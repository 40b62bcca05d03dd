"""The rows of the overview's leaderboards, which are those that the procedures give."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dmxlite.errors import bracket
from dmxlite.reports.budget import Data
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation.baskets import BasketContest
from dmxlite.validation.leaderboards import (
    ClusterEntry,
    LeaderboardEntry,
    Standing,
    TargetContest,
    beside_guessing,
    leaderboard,
    standings,
)
from dmxlite.validation.partitions import ModelUnderTest
from dmxlite.validation.rivals import Evaluation, rival_groups

_RECOMMENDED = 10
# Each item of a basket costs a recommendation, and scores on training cases say little.
_MOST_BASKETS, _MOST_TRAINING_BASKETS = 10_000, 500


def target_standings(
    contest: TargetContest,
    entries: Mapping[ModelUnderTest, LeaderboardEntry],
    rivals: Sequence[Evaluation],
    monitor: Monitor,
) -> Data:
    """Rank the models of one target beside guessing."""
    return _rows(beside_guessing(contest, entries, rivals, monitor), contest.guess_name)


def basket_standings(
    evaluations: Sequence[Evaluation], is_training: bool, monitor: Monitor
) -> Data:
    """Rank the models' recommendations beside the best sellers."""
    most, contest = (
        _MOST_TRAINING_BASKETS if is_training else _MOST_BASKETS,
        BasketContest(_RECOMMENDED),
    )
    samples = [replace(own.sample, rows=own.sample.rows[:most]) for own in evaluations]
    beyond = max(0, *(len(own.sample.rows) - most for own in evaluations))
    monitor.count(beyond, "basket", f"left out of the scores, which use {most:,}", loss=None)
    ranked = leaderboard(contest, [own.tested for own in evaluations], samples, monitor)
    return _rows(ranked, contest.guess_name) | {"recommended": _RECOMMENDED, "leftOut": beyond}


def cluster_standings(evaluations: Sequence[Evaluation], monitor: Monitor) -> Data:
    """Rank clusterings by how likely they find the cases."""
    entries = {}
    for evaluation in evaluations:
        tested, sample = evaluation.tested, evaluation.sample
        measures = tested.measure(tested.trained, sample, monitor.about(bracket(tested.name)))
        figures = {measure.name: measure.value for measure in measures}
        entries[tested] = ClusterEntry.of(len(sample.rows), figures)
    return _rows(standings(entries, rival_groups(evaluations)[0], None), None)


def _rows(ranked: Sequence[Standing], guess_name: str | None) -> Data:
    return {
        "standings": [
            {
                "name": tested.name if tested else guess_name,
                "model": tested and tested.model.name,
                "rank": rank,
                "cases": entry.case_count,
                "figures": entry.figures,
                "gap": gap._asdict(),
                "beatsGuessing": beats_guessing,
            }
            for tested, entry, rank, gap, beats_guessing in ranked
        ]
    }
