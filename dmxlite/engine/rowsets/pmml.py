"""Models as PMML: all of them under $SYSTEM, or one as `model.PMML`."""

from collections.abc import Iterator

from dmxlite.catalog.content import CATALOG_NAME
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.binder.scopes import Scope, table_scope
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.rowsets.registry import ROWSETS, Row, frames_of_rows, rowset
from dmxlite.errors import NotSupportedError
from dmxlite.syntax import nodes

_NAME = "DMSCHEMA_MINING_MODEL_CONTENT_PMML"


@rowset(
    _NAME,
    "The PMML of every trained model that has one.",
    "MODEL_CATALOG MODEL_SCHEMA MODEL_NAME MODEL_TYPE MODEL_GUID MODEL_PMML SIZE# LOCATION",
)
def _documents(context: Context) -> Iterator[Row]:
    for _, model in sorted(context.snapshot.models.items()):
        context.monitor.check()
        try:
            if model.trained:
                yield _row(model)
        except NotSupportedError as error:
            context.monitor.notice(error.message, loss=None)


def model_pmml(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `model.PMML`, which is one row that holds the model's document."""
    trained(model, table.span)
    columns = ROWSETS[_NAME.lower()].table
    scope = table_scope(columns, f"the PMML of {model}", context, [*table.parts, table.alias])
    frames = frames_of_rows([_row(model)], columns)
    return scope, CatalogFrames(lambda: frames)


def _row(model: MiningModel) -> Row:
    from dmxlite.interop.pmml.write.document import pmml_of

    document = pmml_of(model)
    return {
        "MODEL_CATALOG": CATALOG_NAME,
        "MODEL_NAME": model.name,
        "MODEL_PMML": document,
        "SIZE": len(document.encode()),
    }
