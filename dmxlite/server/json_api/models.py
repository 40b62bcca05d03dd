"""The list of models, as `GET /v1/models` gives it. It is read from the schema rowsets."""

from collections import defaultdict
from typing import Any

import dmxlite

_TYPES = {20: "LONG", 5: "DOUBLE", 7: "DATE", 11: "BOOLEAN", 130: "TEXT", 136: "TABLE"}  # OLE DB's.
_MODELS = """SELECT MODEL_NAME, SERVICE_NAME, IS_POPULATED, LAST_PROCESSED
    FROM $SYSTEM.DMSCHEMA_MINING_MODELS"""
_COLUMNS = """SELECT MODEL_NAME, CONTAINING_COLUMN, COLUMN_NAME, DATA_TYPE, CONTENT_TYPE, IS_INPUT,
    IS_PREDICTABLE FROM $SYSTEM.DMSCHEMA_MINING_COLUMNS"""
_VERSIONS = "SELECT MODEL_NAME, VERSION, IS_CURRENT FROM $SYSTEM.DMSCHEMA_MINING_MODEL_VERSIONS"


def list_models(connection: dmxlite.Connection) -> list[dict[str, Any]]:
    """Describe each model and its columns, in the order of their names."""
    columns: dict[tuple[str, str | None], list[dict[str, Any]]] = defaultdict(list)
    for model, table, name, kind, content, is_input, is_target in connection.execute(_COLUMNS):
        column = {"name": name, "type": _TYPES[kind], "input": is_input, "predictable": is_target}
        is_table = column["type"] == "TABLE"
        column |= {"columns": columns[model, name]} if is_table else {"content": content}
        columns[model, table].append(column)
    kept: dict[str, list[int]] = defaultdict(list)
    current: dict[str, int] = {}
    for model, version, is_current in connection.execute(_VERSIONS):
        kept[model].append(version)
        if is_current:
            current[model] = version
    return [
        {
            "name": name,
            "algorithm": algorithm,
            "trained": is_trained,
            "trained_at": processed and f"{processed.isoformat(timespec='seconds')}Z",
            "version": current.get(name),
            "versions": kept[name],
            "columns": columns[name, None],
        }
        for name, algorithm, is_trained, processed in connection.execute(_MODELS)
    ]
