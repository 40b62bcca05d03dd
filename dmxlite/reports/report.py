"""Everything that a report shows, gathered and made into one page."""

from collections.abc import Sequence

from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.errors import bracket
from dmxlite.reports.accuracy import accuracy_pages
from dmxlite.reports.contests import contests_of
from dmxlite.reports.datasets import CaseSet, Samples, read_once, stored_sets
from dmxlite.reports.folds import Folding, fold_pages
from dmxlite.reports.html import render
from dmxlite.reports.importance import importance_pages
from dmxlite.reports.models import model_page
from dmxlite.reports.room import Data, SizeBudget
from dmxlite.runtime.monitor import Monitor

# Bytes. With the charts and their library, a report stays under 15 MB.
_ALL_VIEWERS = 5_500_000


def structure_html(
    structure: Structure,
    models: Sequence[MiningModel],
    monitor: Monitor,
    external: Samples | None = None,
    folding: Folding | None = None,
) -> str:
    """The overview, the accuracy charts, and the viewers of some of a structure's models."""
    room, store = SizeBudget(0, monitor), structure.store
    contests = contests_of(models, room)
    sets = [read_once(CaseSet("External cases", external))] if external else []
    if contests and store:
        sets += stored_sets(store, models, room)
    elif contests and not external:
        monitor.notice(f"there are no accuracy charts, since {structure} holds no cases")
    report: Data = {
        "title": structure.name,
        "cases": store and [len(store.training), len(store.test), len(store.validation)],
        "accuracy": accuracy_pages(contests, sets, room) if sets else [],
        "importance": importance_pages(contests, sets[0], monitor) if sets else [],
        "folds": fold_pages(contests, store, folding, monitor) if folding and store else [],
        "models": _model_pages(models, monitor),
    }
    return render(report | {"notices": monitor.notices})


def model_html(model: MiningModel, monitor: Monitor) -> str:
    """One model's viewers, and nothing else."""
    return render({"title": model.name, "models": _model_pages([model], monitor)})


def _model_pages(models: Sequence[MiningModel], monitor: Monitor) -> list[Data]:
    pages = []
    for done, model in enumerate(models):
        monitor.progress("drawing the viewers", done / len(models))
        room = SizeBudget(_ALL_VIEWERS / len(models), monitor.about(bracket(model.name)))
        pages.append(model_page(model, room))
    return pages
