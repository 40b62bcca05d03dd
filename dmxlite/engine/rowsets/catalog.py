"""Rowsets that describe the catalog as a whole."""

from collections.abc import Iterator

from dmxlite.catalog.content import CATALOG_NAME, ContentColumns
from dmxlite.engine.binder.context import Context, source_names
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.query.content import CONTENT, content_frame
from dmxlite.engine.rowsets.registry import ROWSETS, Row, Rowset, rowset


def _content(context: Context) -> Iterator[Frame]:
    # All are read first: once rows have been given, a file that a writer removes is past retrying.
    models = [(each, each.trained) for _, each in sorted(context.snapshot.models.items())]
    return (content_frame(ContentColumns(model, trained)) for model, trained in models if trained)


ROWSETS["dmschema_mining_model_content"] = Rowset(
    "DMSCHEMA_MINING_MODEL_CONTENT", "The `.CONTENT` of every trained model.", CONTENT, _content
)


@rowset("DBSCHEMA_TABLES", "These rowsets.", "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE")
def _tables(context: Context) -> Iterator[Row]:
    for _, declared in sorted(ROWSETS.items()):
        yield {
            "TABLE_CATALOG": CATALOG_NAME,
            "TABLE_SCHEMA": "$SYSTEM",
            "TABLE_NAME": declared.name,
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
