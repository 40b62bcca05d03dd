"""Answering XMLA's Discover: the engine's schema rowsets, and three that describe the server."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

import dmxlite
from dmxlite.errors import bracket, did_you_mean
from dmxlite.server.cell_types import ROWSET_GUIDS, CellTypes, types_of_rowset
from dmxlite.server.requests import Request, text_of
from dmxlite.server.values import qualified, type_of

# Microsoft's clients choose their dialect of the protocol by this: the last SSAS with mining.
_SSAS_VERSION = "15.0.0.0"
_PROPERTIES = {
    "Catalog": "dmxlite",
    "DBMSVersion": _SSAS_VERSION,
    "ProviderName": "dmxlite",
    "ProviderVersion": _SSAS_VERSION,
    "ServerName": "dmxlite",
    "StateSupport": "Sessions",
    "Content": "SchemaData",
    "Format": "Tabular",
    "Timeout": "0",
}
_WRITABLE_PROPERTIES = ("Catalog", "Content", "Format", "Timeout")
_CHILDREN, _SIBLINGS, _PARENT, _SELF, _DESCENDANTS, _ANCESTORS = (1 << bit for bit in range(6))
_CONTENT = "DMSCHEMA_MINING_MODEL_CONTENT"
_LIGHT_COLUMNS = "MODEL_CATALOG MODEL_NAME NODE_UNIQUE_NAME PARENT_UNIQUE_NAME NODE_TYPE".split()
_FEW_NODES = 50
# ADOMD.NET's objects throw on a NULL in these columns. The date stands for never.
_FOR_NULL = {
    "HOLDOUT_ACTUAL_SIZE": 0,
    "LAST_PROCESSED": datetime(1699, 12, 30),
    "PREDICTION_SCORE": 0,
    "TRAINING_SET_SIZE": 0,
}
_Restrictions: TypeAlias = Mapping[str, list[str]]
_MODEL = "MODEL_CATALOG MODEL_SCHEMA MODEL_NAME"
# The documented order of restrictions, where it is not that of the columns.
_FIRST_RESTRICTIONS = {
    "DMSCHEMA_MINING_MODELS": f"{_MODEL} MODEL_TYPE SERVICE_NAME SERVICE_TYPE_ID MINING_STRUCTURE",
    _CONTENT: f"""{_MODEL} ATTRIBUTE_NAME NODE_NAME NODE_UNIQUE_NAME NODE_TYPE NODE_GUID
        NODE_CAPTION TREE_OPERATION""",
}
_RESTRICTIONS = pa.list_(pa.struct({"Name": pa.string(), "Type": pa.string()}))


def discover(request: Request, connection: dmxlite.Connection) -> tuple[pa.Table, CellTypes]:
    """Return the rowset that a Discover names, with its restrictions applied, and its types."""
    if not (name := text_of(request.parts.get("RequestType")).upper()):
        raise dmxlite.InterfaceError("a Discover needs a RequestType")
    restrictions = {key.upper(): values for key, values in request.restrictions.items()}
    if name in _OWN_ROWSETS:
        table = _all_restricted(_OWN_ROWSETS[name](request, connection), restrictions)
    elif name == _CONTENT:
        table = _content(restrictions, connection)
    else:
        table = connection.execute(f"SELECT * FROM $SYSTEM.{bracket(name)}").to_arrow()
        table = _all_restricted(table, restrictions)
        table = _for_object_model(table) if name in ROWSET_GUIDS else table
    return table, types_of_rowset(name, table.schema)


def _content(restrictions: _Restrictions, connection: dmxlite.Connection) -> pa.Table:
    """Read the content. A client that walks a tree asks for a few nodes of one model at a time.

    Those are found by their light columns, and only they are then built in full.
    """
    query = f"SELECT * FROM $SYSTEM.{_CONTENT}"
    if len(models := restrictions.get("MODEL_NAME", [])) != 1:
        return _all_restricted(connection.execute(query).to_arrow(), restrictions)
    trained = "SELECT MODEL_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS WHERE IS_POPULATED"
    if models[0].lower() not in (name.lower() for (name,) in connection.execute(trained)):
        return _all_restricted(connection.execute(f"{query} WHERE FALSE").to_arrow(), restrictions)
    content = f"FROM {bracket(models[0])}.CONTENT"
    if restrictions.keys() <= {*_LIGHT_COLUMNS, "TREE_OPERATION"}:
        light = connection.execute(f"SELECT {', '.join(_LIGHT_COLUMNS)} {content}").to_arrow()
        ids = _all_restricted(light, restrictions)["NODE_UNIQUE_NAME"].to_pylist()
        if len(ids) <= _FEW_NODES:
            named = {f"id{number}": node for number, node in enumerate(ids)}
            listed = ", ".join(f"@{name}" for name in named) or "NULL"
            chosen = f"SELECT * {content} WHERE NODE_UNIQUE_NAME IN ({listed})"
            return connection.execute(chosen, named).to_arrow()
    return _all_restricted(connection.execute(f"SELECT * {content}").to_arrow(), restrictions)


def _for_object_model(table: pa.Table) -> pa.Table:
    """Give a rowset what ADOMD.NET's objects need, beyond what Microsoft documents."""
    for position, name in enumerate(table.column_names):
        if name in _FOR_NULL:
            table = table.set_column(position, name, table[name].fill_null(_FOR_NULL[name]))
    if "SERVICE_GUID" in table.column_names:
        table = table.append_column("GUID", table["SERVICE_GUID"])
    if "DISTRIBUTION_FLAG" in table.column_names:  # LOG_NORMAL is LogNormal here.
        words = pc.utf8_title(table["DISTRIBUTION_FLAG"])
        table = table.append_column("DISTRIBUTION", pc.replace_substring(words, "_", ""))
    return table


def _all_restricted(table: pa.Table, restrictions: _Restrictions) -> pa.Table:
    left = dict(restrictions)
    if "TREE_OPERATION" in left and "PARENT_UNIQUE_NAME" in table.column_names:
        operations = left.pop("TREE_OPERATION")[0]
        table = _relatives(table, left.pop("NODE_UNIQUE_NAME", []), operations)
    for column, values in left.items():
        table = _restricted(table, column, values)
    return table


def _restricted(table: pa.Table, column: str, values: list[str]) -> pa.Table:
    names = [name.upper() for name in table.column_names]
    if column not in names:
        hint = did_you_mean(column, table.column_names)
        raise dmxlite.ProgrammingError(f"the rowset has no column {column} to restrict", hint=hint)
    if column.endswith("_CATALOG") or column == "CATALOG_NAME":
        return table  # The one catalog answers to any name.
    cells = table.column(names.index(column))
    kind = type_of(cells.type)
    wanted = {str(kind.read(value, f"restriction {column}")).lower() for value in values}
    kept = [cell is not None and str(cell).lower() in wanted for cell in cells.to_pylist()]
    return table.filter(pa.array(kept, pa.bool_()))


def _relatives(content: pa.Table, names: list[str], operations: str) -> pa.Table:
    """Keep the nodes that TREE_OPERATION's bits choose around those named, in each model."""
    if not (names and operations.isdecimal() and len(operations) < 3):
        raise dmxlite.ProgrammingError("TREE_OPERATION needs a NODE_UNIQUE_NAME, and is 0 to 63")
    models, ids, parent_ids = (
        content[name].to_pylist()
        for name in ("MODEL_NAME", "NODE_UNIQUE_NAME", "PARENT_UNIQUE_NAME")
    )
    positions = {key: node for node, key in enumerate(zip(models, ids, strict=True))}
    parents = [positions.get(key) for key in zip(models, parent_ids, strict=True)]
    wanted = set(names)
    named = {node for node, name in enumerate(ids) if name in wanted}
    their_parents = {parents[node] for node in named} - {None}
    their_ancestors = {ancestor for node in named for ancestor in _ancestors(node, parents)}

    def relations(node: int) -> int:
        return (
            _CHILDREN * (parents[node] in named)
            | _SIBLINGS * (parents[node] in their_parents and node not in named)
            | _PARENT * (node in their_parents)
            | _SELF * (node in named)
            | _DESCENDANTS * (not named.isdisjoint(_ancestors(node, parents)))
            | _ANCESTORS * (node in their_ancestors)
        )

    kept = [bool(relations(node) & int(operations)) for node in range(len(content))]
    return content.filter(pa.array(kept, pa.bool_()))


def _ancestors(node: int, parents: list[int | None]) -> Iterator[int]:
    while (parent := parents[node]) is not None:
        yield (node := parent)


def _properties(request: Request, _: dmxlite.Connection) -> pa.Table:
    rows = []
    for name, value in _PROPERTIES.items():
        is_writable = name in _WRITABLE_PROPERTIES
        rows.append(
            {
                "PropertyName": name,
                "PropertyDescription": name,
                "PropertyType": "int" if name == "Timeout" else "string",
                "PropertyAccessType": "ReadWrite" if is_writable else "Read",
                "IsRequired": False,
                "Value": (is_writable and request.properties.get(name)) or value,
            }
        )
    return pa.Table.from_pylist(rows)


def _data_sources(*_: object) -> pa.Table:
    row = {
        "DataSourceName": "dmxlite",
        "DataSourceDescription": f"dmxlite {dmxlite.__version__}",
        "URL": "",
        "DataSourceInfo": "dmxlite",
        "ProviderName": "dmxlite",
        "ProviderType": "DMP",
        "AuthenticationMode": "Authenticated",
    }
    return pa.Table.from_pylist([row])


def _schema_rowsets(request: Request, connection: dmxlite.Connection) -> pa.Table:
    own = {
        "DISCOVER_DATASOURCES": _data_sources(),
        "DISCOVER_PROPERTIES": _properties(request, connection),
    }
    schemas = {name: table.schema for name, table in own.items()}
    schemas["DISCOVER_SCHEMA_ROWSETS"] = pa.schema({"SchemaName": pa.string()})
    for (name,) in connection.execute("SELECT TABLE_NAME FROM $SYSTEM.DBSCHEMA_TABLES"):
        schemas[name] = connection.execute(f"SELECT TOP 0 * FROM $SYSTEM.{name}").schema
    restrictions = [_restrictions_of(name, schema) for name, schema in schemas.items()]
    return pa.table(
        {
            "SchemaName": list(schemas),
            "SchemaGuid": list(map(ROWSET_GUIDS.get, schemas)),
            "Restrictions": pa.array(restrictions, _RESTRICTIONS),
        }
    )


def _restrictions_of(rowset: str, schema: pa.Schema) -> list[dict[str, str]]:
    """List the columns that can be restricted. A client may give restrictions by position."""
    plain = pa.schema(field for field in schema if not pa.types.is_list(field.type))
    types = {field.name: type_of(field.type).name for field in plain}
    types |= {declared.column: declared.name for declared in types_of_rowset(rowset, plain)}
    if rowset == _CONTENT:
        types["TREE_OPERATION"] = "unsignedInt"
    names = dict.fromkeys([*_FIRST_RESTRICTIONS.get(rowset, "").split(), *types])
    return [{"Name": name, "Type": qualified(types[name])} for name in names]


_OWN_ROWSETS: Mapping[str, Callable[[Request, dmxlite.Connection], pa.Table]] = {
    "DISCOVER_DATASOURCES": _data_sources,
    "DISCOVER_PROPERTIES": _properties,
    "DISCOVER_SCHEMA_ROWSETS": _schema_rowsets,
}
