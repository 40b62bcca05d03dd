"""The rowset that lists the versions of each model."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from dmxlite.catalog.content import CATALOG_NAME
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context
from dmxlite.engine.rowsets.creation import creation_statement
from dmxlite.engine.rowsets.objects import parameter_list
from dmxlite.engine.rowsets.registry import Row, rowset


@rowset(
    "DMSCHEMA_MINING_MODEL_VERSIONS",
    "The versions that each model keeps, and which of them is in use.",
    """
    MODEL_CATALOG MODEL_NAME VERSION# IS_CURRENT? LAST_PROCESSED@ TRAINING_SET_SIZE# SERVICE_NAME
    MINING_PARAMETERS MINING_STRUCTURE CREATION_STATEMENT
    """,
)
def _versions(context: Context) -> Iterator[Row]:
    rows = [
        _row(kept, model.name, model.structure, kept.version == model.version)
        for model in context.snapshot.models.values()
        for kept in model.versions
    ]
    rows += [
        _row(kept, kept.name, structure.name, is_current=False)
        for structure in context.snapshot.structures.values()
        for kept in structure.earlier
    ]
    yield from sorted(rows, key=lambda row: (str(row["MODEL_NAME"]).lower(), row["VERSION"]))


def _row(kept: MiningModel, name: str, structure: str, is_current: bool) -> Row:
    return {
        "MODEL_CATALOG": CATALOG_NAME,
        "MODEL_NAME": name,
        "VERSION": kept.version,
        "IS_CURRENT": is_current,
        "LAST_PROCESSED": kept.processed and datetime.fromtimestamp(kept.processed, UTC),
        "TRAINING_SET_SIZE": kept.trained and kept.trained.attributes.marginals.case_count,
        "SERVICE_NAME": kept.algorithm.name,
        "MINING_PARAMETERS": parameter_list(kept),
        "MINING_STRUCTURE": structure,
        "CREATION_STATEMENT": creation_statement(replace(kept, name=name, structure=structure)),
    }
