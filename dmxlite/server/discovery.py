"""Answering XMLA's Discover: the engine's schema rowsets, and three that describe the server."""

from collections.abc import Callable, Iterator, Mapping

import pyarrow as pa

import dmxlite
from dmxlite.errors import bracket, did_you_mean
from dmxlite.server.requests import Request, text_of
from dmxlite.server.values import type_of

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
_RESTRICTIONS = pa.list_(pa.struct({"Name": pa.string(), "Type": pa.string()}))


def discover(request: Request, connection: dmxlite.Connection) -> pa.Table:
    """Return the rowset that a Discover names, with its restrictions applied."""
    if not (name := text_of(request.parts.get("RequestType")).upper()):
        raise dmxlite.InterfaceError("a Discover needs a RequestType")
    if name in _OWN_ROWSETS:
        table = _OWN_ROWSETS[name](request, connection)
    else:
        table = connection.execute(f"SELECT * FROM $SYSTEM.{bracket(name)}").to_arrow()
    restrictions = {key.upper(): values for key, values in request.restrictions.items()}
    if "TREE_OPERATION" in restrictions and "PARENT_UNIQUE_NAME" in table.column_names:
        operations = restrictions.pop("TREE_OPERATION")[0]
        table = _relatives(table, restrictions.pop("NODE_UNIQUE_NAME", []), operations)
    for column, values in restrictions.items():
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
    restrictions = [
        [
            {"Name": field.name, "Type": f"xsd:{type_of(field.type).name}"}
            for field in schema
            if not pa.types.is_list(field.type)
        ]
        for schema in schemas.values()
    ]
    return pa.table(
        {"SchemaName": list(schemas), "Restrictions": pa.array(restrictions, _RESTRICTIONS)}
    )


_OWN_ROWSETS: Mapping[str, Callable[[Request, dmxlite.Connection], pa.Table]] = {
    "DISCOVER_DATASOURCES": _data_sources,
    "DISCOVER_PROPERTIES": _properties,
    "DISCOVER_SCHEMA_ROWSETS": _schema_rowsets,
}
