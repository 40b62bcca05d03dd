"""Rowsets that describe the algorithms, which the schema calls services."""

from collections.abc import Iterable, Iterator
from typing import Any

from dmxlite.algorithms import registry
from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.parameters import AlgorithmParameter, Real, Whole
from dmxlite.cases.schema import ContentType, spell
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.functions import FUNCTIONS, DeclaredFunction
from dmxlite.engine.rowsets.registry import Row, rowset
from dmxlite.interop.pmml.kinds import ALGORITHM_NAMES

_CLASSIFICATION, _CLUSTERING, _ASSOCIATION, _DENSITY, _SEQUENCE = 1, 2, 4, 8, 16
_TRAINING = 1
_MEDIUM, _CAN_CANCEL = 1, 1
# ADOMD.NET fails on a NULL in these. The algorithms are not graded, so all are in the middle.
_GRADES = dict.fromkeys(
    ("TRAINING_COMPLEXITY", "PREDICTION_COMPLEXITY", "EXPECTED_QUALITY", "SCALING"), _MEDIUM
)


def service_type(algorithm: Algorithm[Any]) -> int:
    """Return the schema's number for an algorithm's kind, which is its SERVICE_TYPE_ID."""
    if ContentType.KEY_SEQUENCE in algorithm.content_types:
        return _SEQUENCE
    if algorithm.finds_clusters:
        return _CLUSTERING
    if algorithm.finds_rules:
        return _ASSOCIATION
    return _DENSITY if algorithm.forecasts else _CLASSIFICATION


def functions_of(algorithm: Algorithm[Any]) -> list[DeclaredFunction]:
    """List the functions that an algorithm's models answer, in order of name."""
    return [
        each
        for _, each in sorted(FUNCTIONS.items())
        if each.applies_to(algorithm) and each.name not in algorithm.functions_lacked
    ]


def spell_default(parameter: AlgorithmParameter) -> str:
    """Write a parameter's default. It is empty if there is none, or it depends on the data."""
    default: Any = parameter.default
    return "" if default in (None, ()) else spell(default)


@rowset(
    "DMSCHEMA_MINING_SERVICES",
    "The algorithms.",
    """
    SERVICE_NAME SERVICE_TYPE_ID# SERVICE_DISPLAY_NAME SERVICE_GUID DESCRIPTION PREDICTION_LIMIT#
    SUPPORTED_DISTRIBUTION_FLAGS SUPPORTED_INPUT_CONTENT_TYPES SUPPORTED_PREDICTION_CONTENT_TYPES
    SUPPORTED_MODELING_FLAGS SUPPORTED_SOURCE_QUERY TRAINING_COMPLEXITY# PREDICTION_COMPLEXITY#
    EXPECTED_QUALITY# SCALING# ALLOW_INCREMENTAL_INSERT? ALLOW_PMML_INITIALIZATION? CONTROL#
    ALLOW_DUPLICATE_KEY? VIEWER_TYPE HELP_FILE HELP_CONTEXT# MSOLAP_SUPPORTS_ANALYSIS_SERVICES_DDL?
    MSOLAP_SUPPORTS_OLAP_MINING_MODELS? MSOLAP_SUPPORTS_DATA_MINING_DIMENSIONS?
    MSOLAP_SUPPORTS_DRILLTHROUGH?
    """,
)
def _services(context: Context) -> Iterator[Row]:
    for algorithm in registry.all_algorithms():
        inputs = [each for each in ContentType if each in algorithm.content_types]
        unpredictable = ContentType.WEIGHT, ContentType.WORDS
        targets = [each for each in inputs if not each.is_key and each not in unpredictable]
        regressor = ",REGRESSOR" if ContentType.CONTINUOUS in inputs else ""
        yield {
            "SERVICE_NAME": algorithm.name,
            "SERVICE_TYPE_ID": service_type(algorithm),
            "SERVICE_DISPLAY_NAME": algorithm.name.replace("_", " "),
            "DESCRIPTION": algorithm.description,
            "PREDICTION_LIMIT": 0,
            "SUPPORTED_DISTRIBUTION_FLAGS": "Normal,LogNormal,Uniform",
            "SUPPORTED_INPUT_CONTENT_TYPES": _content_list(inputs, with_table=True),
            "SUPPORTED_PREDICTION_CONTENT_TYPES": _content_list(targets, algorithm.predicts_tables),
            "SUPPORTED_MODELING_FLAGS": f"NOT NULL,MODEL_EXISTENCE_ONLY{regressor}",
            **_GRADES,
            "CONTROL": _CAN_CANCEL * algorithm.is_built_in,
            "ALLOW_INCREMENTAL_INSERT": False,
            "ALLOW_PMML_INITIALIZATION": algorithm.name in ALGORITHM_NAMES.values(),
            "ALLOW_DUPLICATE_KEY": False,
            "MSOLAP_SUPPORTS_OLAP_MINING_MODELS": False,
            "MSOLAP_SUPPORTS_DATA_MINING_DIMENSIONS": False,
            "MSOLAP_SUPPORTS_DRILLTHROUGH": True,
        }


@rowset(
    "DMSCHEMA_MINING_SERVICE_PARAMETERS",
    "Each algorithm's parameters, with their defaults and allowed values.",
    """
    SERVICE_NAME PARAMETER_NAME PARAMETER_TYPE IS_REQUIRED? PARAMETER_FLAGS# DESCRIPTION
    DEFAULT_VALUE VALUE_ENUMERATION HELP_FILE HELP_CONTEXT#
    """,
)
def _parameters(context: Context) -> Iterator[Row]:
    for algorithm in registry.all_algorithms():
        for name, parameter in sorted(algorithm.parameters.declared().items()):
            yield {
                "SERVICE_NAME": algorithm.name,
                "PARAMETER_NAME": name,
                "PARAMETER_TYPE": _parameter_type(parameter),
                "IS_REQUIRED": False,
                "PARAMETER_FLAGS": _TRAINING,
                "DESCRIPTION": parameter.doc,
                "DEFAULT_VALUE": spell_default(parameter) or None,
                "VALUE_ENUMERATION": str(parameter.allowed),
            }


@rowset(
    "DMSCHEMA_MINING_FUNCTIONS",
    "The DMX functions that each algorithm answers.",
    """
    SERVICE_NAME FUNCTION_NAME FUNCTION_SIGNATURE RETURNS_TABLE? DESCRIPTION HELP_FILE HELP_CONTEXT#
    """,
)
def _functions(context: Context) -> Iterator[Row]:
    for algorithm in registry.all_algorithms():
        for function in functions_of(algorithm):
            yield {
                "SERVICE_NAME": algorithm.name,
                "FUNCTION_NAME": function.name,
                "FUNCTION_SIGNATURE": function.signature,
                "RETURNS_TABLE": function.gives_table,
                "DESCRIPTION": function.doc,
            }


def _content_list(kinds: Iterable[ContentType], with_table: bool) -> str:
    return ",".join([*(each.value for each in kinds), *["TABLE"] * with_table])


def _parameter_type(parameter: AlgorithmParameter) -> str:
    if isinstance(parameter.allowed, Real) or isinstance(parameter.default, float):
        return "DOUBLE"
    is_whole = isinstance(parameter.allowed, Whole) or isinstance(parameter.default, int)
    return "LONG" if is_whole else "TEXT"
