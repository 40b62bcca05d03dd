"""The types that Microsoft documents for the columns of SSAS's rowsets and procedures.

The engine has one type of whole number, but .NET programs cast each cell to its exact type.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import pyarrow as pa

import dmxlite
from dmxlite.server.values import DOUBLE, STRING, XsdType

ANY_TYPE = "anyType"
_VALUE_TYPE = "NODE_DISTRIBUTION.VALUETYPE"
# The VALUETYPEs of means, coefficients and other figures. The rest are of states and node ids.
_FIGURES = frozenset({3, 7, 8, 9, 11, 12, 13, 14, 15})
_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?(e[-+]?[0-9]+)?"
)  # As the engine spells one.


class CellType(NamedTuple):
    """The type of XML Schema that a column is declared as, in place of its Arrow field's."""

    column: str  # A nested one is `table.column`.
    name: str
    value_types: str | None = None  # For ANY_TYPE: the column beside it that has its VALUETYPE.

    def within(self, table: str) -> "CellType":
        """Return this type with its columns named as they are inside a nested table."""
        value_types = self.value_types and self.value_types.removeprefix(f"{table}.")
        return CellType(self.column.removeprefix(f"{table}."), self.name, value_types)


CellTypes: TypeAlias = tuple[CellType, ...]


def _by_column(**columns_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in columns_by_type.items() for name in names.split()}


_OF_ROWSETS = _by_column(
    int="""NODE_TYPE NODE_DISTRIBUTION.VALUETYPE TRAINING_COMPLEXITY PREDICTION_COMPLEXITY
        EXPECTED_QUALITY SCALING CONTROL HELP_CONTEXT""",
    short="NUMERIC_SCALE",
    unsignedByte="HOLDOUT_MAXPERCENT",
    unsignedShort="DATA_TYPE NUMERIC_PRECISION",
    unsignedInt="""CHILDREN_CARDINALITY MODEL_PROPID STRUCTURE_PROPID COLUMN_PROPID SERVICE_TYPE_ID
        ORDINAL_POSITION COLUMN_FLAGS CHARACTER_MAXIMUM_LENGTH CHARACTER_OCTET_LENGTH
        DATETIME_PRECISION PREDICTION_LIMIT PARAMETER_FLAGS SIZE""",
    unsignedLong="TRAINING_SET_SIZE HOLDOUT_MAXCASES HOLDOUT_SEED HOLDOUT_ACTUAL_SIZE",
    uuid="NODE_GUID MODEL_GUID STRUCTURE_GUID COLUMN_GUID TYPE_GUID SERVICE_GUID SCHEMAGUID",
    anyType="NODE_DISTRIBUTION.ATTRIBUTE_VALUE",
    string="MSOLAP_SUPPORTS_ANALYSIS_SERVICES_DDL",
)
# Microsoft calls these integers, if it describes them at all.
_OF_PROCEDURES = _by_column(
    int="""PARTITIONINDEX PARTITIONSIZE ATTRIBUTE_ID FEATURE_SELECTION NODE_TYPE NODE_SIZE
        TREE_DEPTH ATTRIBUTEVALUETYPE MAX_PAGE_SIZE MIN_SUPPORT MAX_SUPPORT MIN_ITEMSET_SIZE
        MAX_ITEMSET_SIZE"""
)
# The rowsets that SSAS has too, with the ids by which a client may ask for them.
ROWSET_GUIDS = {
    "DBSCHEMA_CATALOGS": "c8b52211-5cf3-11ce-ade5-00aa0044773d",
    "DBSCHEMA_TABLES": "c8b52229-5cf3-11ce-ade5-00aa0044773d",
    "DISCOVER_DATASOURCES": "06c03d41-f66d-49f3-b1b8-987f7af4cf18",
    "DISCOVER_PROPERTIES": "4b40adfb-8b09-4758-97bb-636e8ae97bcf",
    "DISCOVER_SCHEMA_ROWSETS": "eea0302b-7922-4992-8991-0e605d0e5593",
    "DMSCHEMA_MINING_COLUMNS": "3add8a78-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_FUNCTIONS": "3add8a79-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_MODELS": "3add8a77-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_MODEL_CONTENT": "3add8a76-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_MODEL_CONTENT_PMML": "4290b2d5-0e9c-4aa7-9369-98c95cfd9d13",
    "DMSCHEMA_MINING_SERVICES": "3add8a95-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_SERVICE_PARAMETERS": "3add8a75-d8b9-11d2-8d2a-00e029154fde",
    "DMSCHEMA_MINING_STRUCTURES": "883269f3-0cad-462f-b6f5-e88a72418c4b",
    "DMSCHEMA_MINING_STRUCTURE_COLUMNS": "9952e836-bfbf-4d1f-8535-9b67dbd9ddfe",
    "MDSCHEMA_INPUT_DATASOURCES": "a07ccd32-8148-11d0-87bb-00c04fc33942",
}
# A statement with none of these has no such column, and need not be parsed again.
_MAY_HAVE_ORIGINS = re.compile(r"content|\$system|pmml|\bcall\b", re.IGNORECASE)


def types_of_rowset(name: str, schema: pa.Schema) -> CellTypes:
    """Return the documented types of a schema rowset's columns."""
    return _types(schema, lambda column: (name, column.upper()))


def types_of_result(statement: str, schema: pa.Schema) -> CellTypes:
    """Return the documented types of those columns that a statement shows unchanged."""
    if not _MAY_HAVE_ORIGINS.search(statement):
        return ()
    [parsed] = dmxlite.parse(statement)
    return _types(schema, lambda column: dmxlite.column_origin(parsed, column))


def type_of_value(value: str, value_type: int | None) -> XsdType:
    """Return the type of one ATTRIBUTE_VALUE, which the engine holds as text.

    If the query leaves its VALUETYPE out, only a number with a fraction is taken for a figure.
    """
    is_figure = "." in value if value_type is None else value_type in _FIGURES
    return DOUBLE if is_figure and _NUMBER.fullmatch(value) else STRING  # Or a date's mean.


def _types(schema: pa.Schema, origin_of: Callable[[str], tuple[str, str] | None]) -> CellTypes:
    origins = {column: found for column in _columns(schema, "") if (found := origin_of(column))}
    value_types = {
        column.rpartition(".")[0]: column
        for column, (_, name) in origins.items()
        if name == _VALUE_TYPE
    }
    return tuple(
        CellType(column, kind, value_types.get(column.rpartition(".")[0]))
        for column, (owner, name) in origins.items()
        if (kind := (_OF_ROWSETS if owner in ROWSET_GUIDS else _OF_PROCEDURES).get(name))
    )


def _columns(fields: Iterable[pa.Field], prefix: str) -> Iterator[str]:
    """Yield the names of the plain columns. One that two columns share could mean either."""
    fields = list(fields)
    counts = Counter(field.name for field in fields)
    for field in fields:
        if pa.types.is_list(field.type):
            yield from _columns(field.type.value_type, f"{prefix}{field.name}.")
        elif counts[field.name] == 1:
            yield prefix + field.name
