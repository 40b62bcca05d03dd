"""The report as text, for a caller that shows it rather than saves it."""

from pathlib import Path

from dmxlite.api.guard import Guard
from dmxlite.catalog.objects import CatalogObject, Structure
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.query.filters import filter_masks
from dmxlite.engine.select import bind_rows
from dmxlite.errors import BindError, Span, bracket
from dmxlite.syntax import nodes


def report_html(text: str, snapshot: Snapshot, guard: Guard) -> str:
    """Return the report on the structure, model or version that `text` names.

    A structure wins over a model of the same name, since its report has that model too.
    """
    from dmxlite.reports.report import model_html, structure_html

    name = nodes.Name(text, span=Span(0, len(text)))
    with guard:
        context = Context(text, snapshot, {}, {}, Path(), bind_rows=bind_rows)
        if name.key not in snapshot.structures and context.is_model(name):
            model = context.model_to_read(name)
            trained(model, name.span)
            structure = snapshot.structure_of(model)
            own = filter_masks(model, structure, context)
            return model_html(model, structure.store, own, guard.monitor)
        both: dict[str, CatalogObject] = {**snapshot.models, **snapshot.structures}
        found = context.find(name, both, "model or structure")
        assert isinstance(found, Structure)
        models = snapshot.models_of(found)
        if all(model.trained is None for model in models):
            hint = f"add a model, and train it with INSERT INTO {bracket(found.name)}"
            raise BindError(f"{found} has no trained model", hint=hint)
        masks = {model.name: filter_masks(model, found, context) for model in models}
        return structure_html(found, models, masks, guard.monitor)
