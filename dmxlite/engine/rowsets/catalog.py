"""Models as PMML: all of them under $SYSTEM, or one as `model.PMML`.

Rowsets that describe the catalog as a whole.
"""

from collections.abc import Iterator

from dmxlite.catalog.content import CATALOG_NAME, ContentColumns
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, source_names, trained
from dmxlite.engine.binder.scopes import Scope, table_scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.query.content import CONTENT, content_frame
from dmxlite.engine.rowsets.registry import ROWSETS, Row, Rowset, frames_of_rows, rowset
from dmxlite.errors import NotSupportedError
from dmxlite.syntax import nodes

_NAME = "DMSCHEMA_MINING_MODEL_CONTENT_PMML"


def _content(context: Context) -> Iterator[Frame]:
    # All are read first: once rows have been given, a file that a writer removes is past retrying.
    models = [(each, each.trained) for _, each in sorted(context.snapshot.models.items())]
    return (content_frame(ContentColumns(model, trained)) for model, trained in models if trained)


ROWSETS["dmschema_mining_model_content"] = Rowset(
    "DMSCHEMA_MINING_MODEL_CONTENT", "The `.CONTENT` of every trained model.", CONTENT, _content
)


@rowset("DBSCHEMA_TABLES", "These rowsets.", "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE")
def _tables(context: Context) -> Iterator[Row]:
    for _, each in sorted(ROWSETS.items()):
        yield {
            "TABLE_CATALOG": CATALOG_NAME,
            "TABLE_SCHEMA": "$SYSTEM",
            "TABLE_NAME": each.name,
            "TABLE_TYPE": "SCHEMA",
        }


@rowset("DBSCHEMA_CATALOGS", "The one catalog.", "CATALOG_NAME DESCRIPTION")
def _catalogs(context: Context) -> Iterator[Row]:
    yield {"CATALOG_NAME": CATALOG_NAME}


@rowset(
    "MDSCHEMA_INPUT_DATASOURCES",
    "The data sources and their options, without their locations, which may hold passwords.",
    "CATALOG_NAME SCHEMA_NAME DATASOURCE_NAME DATASOURCE_TYPE DESCRIPTION",
)
def _data_sources(context: Context) -> Iterator[Row]:
    for name in source_names(context.snapshot, context.sources):
        options = context.source_options(name.lower())
        yield {
            "CATALOG_NAME": CATALOG_NAME,
            "DATASOURCE_NAME": name,
            "DATASOURCE_TYPE": "Relational",
            "DESCRIPTION": f"WITH ({options})" if options.given() else None,
        }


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
            context.monitor.notice(error.message)


def model_pmml(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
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
