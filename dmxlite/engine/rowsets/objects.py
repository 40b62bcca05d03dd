"""Rowsets that describe the catalog's structures and models, in the order of their names."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from dmxlite.cases.schema import (
    Column,
    ContentType,
    DataType,
    ModelColumn,
    ModelTable,
    Table,
    is_predictable,
    spell,
)
from dmxlite.catalog.content import CATALOG_NAME
from dmxlite.catalog.objects import MiningModel, Structure, default_seed
from dmxlite.engine.binder.context import Context
from dmxlite.engine.rowsets.creation import creation_statement
from dmxlite.engine.rowsets.registry import Row, rowset
from dmxlite.engine.rowsets.services import functions_of, service_type, spell_default

_OLE_DB_TYPES = {
    DataType.LONG: 20,
    DataType.DOUBLE: 5,
    DataType.DATE: 7,
    DataType.BOOLEAN: 11,
    DataType.TEXT: 130,
}
_OLE_DB_TABLE = 136
_COLUMN_BLOCK = """
    COLUMN_NAME COLUMN_GUID COLUMN_PROPID# ORDINAL_POSITION# COLUMN_HASDEFAULT? COLUMN_DEFAULT
    COLUMN_FLAGS# IS_NULLABLE? DATA_TYPE# TYPE_GUID CHARACTER_MAXIMUM_LENGTH#
    CHARACTER_OCTET_LENGTH# NUMERIC_PRECISION# NUMERIC_SCALE# DATETIME_PRECISION#
    CHARACTER_SET_CATALOG CHARACTER_SET_SCHEMA CHARACTER_SET_NAME COLLATION_CATALOG
    COLLATION_SCHEMA COLLATION_NAME DOMAIN_CATALOG DOMAIN_SCHEMA DOMAIN_NAME DESCRIPTION
    DISTRIBUTION_FLAG CONTENT_TYPE MODELING_FLAG IS_RELATED_TO_KEY? RELATED_ATTRIBUTE
    """


@rowset(
    "DMSCHEMA_MINING_MODELS",
    "The models, with their algorithms, parameters, filters and training sizes.",
    """
    MODEL_CATALOG MODEL_SCHEMA MODEL_NAME MODEL_TYPE MODEL_GUID DESCRIPTION MODEL_PROPID#
    DATE_CREATED@ DATE_MODIFIED@ SERVICE_TYPE_ID# SERVICE_NAME CREATION_STATEMENT PREDICTION_ENTITY
    IS_POPULATED? MINING_PARAMETERS MINING_STRUCTURE LAST_PROCESSED@
    MSOLAP_IS_DRILLTHROUGH_ENABLED? FILTER TRAINING_SET_SIZE#
    """,
)
def _models(context: Context) -> Iterator[Row]:
    for _, model in sorted(context.snapshot.models.items()):
        trained = model.trained
        yield {
            **_identity(model),
            **_times(model),
            "CREATION_STATEMENT": creation_statement(model),
            "SERVICE_TYPE_ID": service_type(model.algorithm),
            "SERVICE_NAME": model.algorithm.name,
            "PREDICTION_ENTITY": ",".join(c.name for c in model.columns if is_predictable(c)),
            "MINING_PARAMETERS": parameter_list(model),
            "MINING_STRUCTURE": model.structure,
            "MSOLAP_IS_DRILLTHROUGH_ENABLED": model.drillthrough,
            "FILTER": model.case_filter,
            "TRAINING_SET_SIZE": trained.attributes.marginals.case_count if trained else None,
        }


@rowset(
    "DMSCHEMA_MINING_STRUCTURES",
    "The structures, with their holdouts.",
    """
    STRUCTURE_CATALOG STRUCTURE_SCHEMA STRUCTURE_NAME STRUCTURE_GUID DESCRIPTION STRUCTURE_PROPID#
    DATE_CREATED@ DATE_MODIFIED@ CREATION_STATEMENT IS_POPULATED? LAST_PROCESSED@
    HOLDOUT_MAXPERCENT# HOLDOUT_MAXCASES# HOLDOUT_SEED# HOLDOUT_ACTUAL_SIZE#
    """,
)
def _structures(context: Context) -> Iterator[Row]:
    for _, structure in sorted(context.snapshot.structures.items()):
        seed = structure.holdout.seed
        yield {
            **_identity(structure),
            **_times(structure),
            "CREATION_STATEMENT": creation_statement(structure),
            "HOLDOUT_MAXPERCENT": structure.holdout.test.percent or 0,
            "HOLDOUT_MAXCASES": structure.holdout.test.cases or 0,
            "HOLDOUT_SEED": 0 if seed == default_seed(structure.name) else seed,
            "HOLDOUT_ACTUAL_SIZE": len(structure.store.test) if structure.store else None,
        }


@rowset(
    "DMSCHEMA_MINING_COLUMNS",
    "The models' columns, nested ones included, with their usage.",
    f"""
    MODEL_CATALOG MODEL_SCHEMA MODEL_NAME {_COLUMN_BLOCK} IS_INPUT? IS_PREDICTABLE?
    CONTAINING_COLUMN PREDICTION_SCALAR_FUNCTIONS PREDICTION_TABLE_FUNCTIONS IS_POPULATED?
    PREDICTION_SCORE% SOURCE_COLUMN FILTER
    """,
)
def _model_columns(context: Context) -> Iterator[Row]:
    for _, model in sorted(context.snapshot.models.items()):
        yield from _used_columns(model, model.columns)


@rowset(
    "DMSCHEMA_MINING_THRESHOLDS",
    "The thresholds that SET THRESHOLD has given to models.",
    "MODEL_NAME COLUMN_NAME THRESHOLD% STATE",
)
def _thresholds(context: Context) -> Iterator[Row]:
    for _, model in sorted(context.snapshot.models.items()):
        for used in model.columns:
            if isinstance(used, ModelColumn) and used.threshold:
                yield {
                    "MODEL_NAME": model.name,
                    "COLUMN_NAME": used.name,
                    "THRESHOLD": used.threshold.probability,
                    "STATE": spell(used.threshold.state),
                }


@rowset(
    "DMSCHEMA_MINING_STRUCTURE_COLUMNS",
    "The structures' columns, nested ones included.",
    f"""
    STRUCTURE_CATALOG STRUCTURE_SCHEMA STRUCTURE_NAME {_COLUMN_BLOCK} CONTAINING_COLUMN
    IS_POPULATED?
    """,
)
def _structure_columns(context: Context) -> Iterator[Row]:
    for _, structure in sorted(context.snapshot.structures.items()):
        for column, row in zip(structure.columns, _columns(structure.columns), strict=True):
            yield {**_identity(structure), **row}
            for row in _columns(column.columns if isinstance(column, Table) else ()):
                yield {**_identity(structure), **row, "CONTAINING_COLUMN": column.name}


def _identity(found: MiningModel | Structure) -> Row:
    kind, content = (
        ("MODEL", found.trained) if isinstance(found, MiningModel) else ("STRUCTURE", found.store)
    )
    return {
        f"{kind}_CATALOG": CATALOG_NAME,
        f"{kind}_NAME": found.name,
        "IS_POPULATED": content is not None,
    }


def _times(found: MiningModel | Structure) -> Row:
    seconds = {
        "DATE_CREATED": found.created,
        "DATE_MODIFIED": found.processed or found.created,
        "LAST_PROCESSED": found.processed,
    }
    return {name: datetime.fromtimestamp(each, UTC) for name, each in seconds.items() if each}


def parameter_list(model: MiningModel) -> str:
    """Spell out all of a model's parameters, with the defaults of those that it does not set."""
    return ",".join(
        f"{name}={spell(model.settings[name]) if name in model.settings else spell_default(each)}"
        for name, each in sorted(model.algorithm.parameters.declared().items())
    )


def _used_columns(
    model: MiningModel, columns: Sequence[ModelColumn | ModelTable], table: ModelTable | None = None
) -> Iterator[Row]:
    siblings = [each.table if isinstance(each, ModelTable) else each.column for each in columns]
    asked = [each for each in functions_of(model.algorithm) if each.name.startswith("Predict")]
    functions = {
        f"PREDICTION_{kind}_FUNCTIONS": ",".join(f.name for f in asked if f.gives_table == tables)
        for kind, tables in (("SCALAR", False), ("TABLE", True))
    }
    for used, declared, row in zip(columns, siblings, _columns(siblings), strict=True):
        # A nested key stands for its row, so it shares its table's usage.
        is_target = is_predictable(used) or bool(table and used is table.key and table.is_target)
        yield {
            **_identity(model),
            **row,
            **(functions if is_target else {}),
            "COLUMN_NAME": used.name,
            "IS_INPUT": used.is_input
            and not (isinstance(declared, Column) and declared.related_to),
            "IS_PREDICTABLE": is_target,
            "CONTAINING_COLUMN": table.name if table else None,
            "SOURCE_COLUMN": declared.name,
            "FILTER": model.row_filters.get(used.name) if isinstance(used, ModelTable) else None,
        }
        if isinstance(used, ModelTable):
            yield from _used_columns(model, used.columns, used)


def _columns(siblings: Sequence[Column | Table]) -> list[Row]:
    keys = {
        each.name.lower() for each in siblings if isinstance(each, Column) and each.content.is_key
    }
    return [_column(each, position, keys) for position, each in enumerate(siblings, 1)]


def _column(column: Column | Table, position: int, keys: set[str]) -> Row:
    common = {"COLUMN_NAME": column.name, "ORDINAL_POSITION": position, "COLUMN_HASDEFAULT": False}
    if isinstance(column, Table):
        return {
            **common,
            "DATA_TYPE": _OLE_DB_TABLE,
            "IS_NULLABLE": True,
            "IS_RELATED_TO_KEY": False,
        }
    content = column.content.value
    if column.content is ContentType.DISCRETIZED:
        content += f"({column.bucket_method.value},{column.bucket_count})"
    flags = {
        "NOT NULL": column.not_null,
        "MODEL_EXISTENCE_ONLY": column.existence_only,
        "REGRESSOR": column.is_regressor,
    }
    return {
        **common,
        "IS_NULLABLE": not (column.not_null or column.content.is_key),
        "DATA_TYPE": _OLE_DB_TYPES[column.data_type],
        "DISTRIBUTION_FLAG": column.distribution,
        "CONTENT_TYPE": content,
        "MODELING_FLAG": ",".join(flag for flag, is_set in flags.items() if is_set) or None,
        "IS_RELATED_TO_KEY": (column.related_to or "").lower() in keys,
        "RELATED_ATTRIBUTE": column.related_to,
    }
