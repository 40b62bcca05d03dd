"""Gather everything that a report shows, and make it into one HTML page."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from dmxlite.cases.fitting import Sample
from dmxlite.cases.holdouts import describe_split
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.catalog.training import FilterMasks
from dmxlite.errors import bracket
from dmxlite.reports.accuracy import accuracy_pages
from dmxlite.reports.budget import Data, SizeBudget, dumps, plain
from dmxlite.reports.case_sets import CaseSet, Samples, read_once, stored_sets
from dmxlite.reports.cross_validation import Folding, fold_pages
from dmxlite.reports.files import SIGNATURE
from dmxlite.reports.importance import importance_pages
from dmxlite.reports.leaderboards import leaderboards_of
from dmxlite.reports.models import model_page
from dmxlite.runtime.monitor import Monitor

# Bytes. With the charts and their library, a report stays under 15 MB.
_ALL_VIEWERS = 5_500_000


def structure_html(
    structure: Structure,
    models: Sequence[MiningModel],
    masks: Mapping[str, FilterMasks],
    monitor: Monitor,
    external: Samples | None = None,
    folding: Folding | None = None,
) -> str:
    """Return the report on some of a structure's models: overview, accuracy charts and viewers.

    `external` adds cases from outside the structure, and `folding` adds cross-validation.
    """
    budget, store = SizeBudget(0, monitor), structure.store
    outdated = [model for model in models if model.is_outdated]
    outcome = "only external ones can score it"
    if external:
        outcome = "all models are scored on the external cases alone"
    for model in outdated:
        monitor.notice(
            f"{model} learnt from other cases than the structure's, so {outcome}", loss=None
        )
    scored = [model for model in models if external or not model.is_outdated]
    leaderboards = leaderboards_of(scored, masks, budget)
    sets = [read_once(CaseSet("External cases", external))] if external else []
    if leaderboards and store and not (external and outdated):
        sets += stored_sets(store, scored, budget)
    elif leaderboards and not external:
        monitor.notice(f"there are no accuracy charts, since {structure} holds no cases", loss=None)
    report: Data = {
        "title": structure.name,
        "cases": store and [len(store.training), len(store.test), len(store.validation)],
        "splitKind": structure.holdout.kind.name,
        "split": describe_split(structure.holdout) if store else None,
        "accuracy": accuracy_pages(leaderboards, sets, budget) if sets else [],
        "importance": importance_pages(leaderboards, sets[0], monitor) if sets else [],
        "folds": fold_pages(leaderboards, store, folding, monitor) if folding and store else [],
        "models": _model_pages(models, store, masks, monitor),
    }
    return render(report | {"notices": monitor.notices})


def model_html(
    model: MiningModel, store: CaseStore | None, masks: FilterMasks, monitor: Monitor
) -> str:
    """Return a page with one model's viewers, and nothing else. `store` is its structure's."""
    pages = _model_pages([model], store, {model.name: masks}, monitor)
    return render({"title": model.name, "models": pages})


def _model_pages(
    models: Sequence[MiningModel],
    store: CaseStore | None,
    masks: Mapping[str, FilterMasks],
    monitor: Monitor,
) -> list[Data]:
    def training(model: MiningModel) -> Sample | None:
        if store is None or model.is_outdated:
            return None
        return masks[model.name].sample(model, store, store.training)

    pages = []
    for done, model in enumerate(models):
        monitor.progress("drawing the viewers", done / len(models))
        budget = SizeBudget(_ALL_VIEWERS / len(models), monitor.about(bracket(model.name)))
        pages.append(model_page(model, partial(training, model), budget))
    return pages


def render(report: Data) -> str:
    """Put a report's data in one page, with the styles and scripts that draw it."""
    environment = Environment(
        loader=PackageLoader(__package__, "page"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies.update({"json.dumps_function": dumps, "json.dumps_kwargs": {}})
    has_charts = any(page["kind"] != "clusters" for page in report.get("accuracy", ())) or any(
        "forecasts" in model["views"] for model in report["models"]
    )
    return SIGNATURE + environment.get_template("report.html").render(
        title=report["title"],
        report=plain(report),
        styles=_joined("styles"),
        scripts=_joined("scripts"),
        charting=get_plotlyjs() if has_charts else "",
    )


def _joined(folder: str) -> str:
    """Join a folder's files in order of name. The scripts therefore share one scope."""
    parts = sorted((files(__package__) / "page" / folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text("utf-8") for part in parts)
