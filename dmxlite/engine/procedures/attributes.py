"""GetModelAttributes, from which ADOMD.NET builds a model's `Attributes`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Clusterer, Forecaster, Model, Predictor
from dmxlite.common.arrays import table_of
from dmxlite.engine.binder.context import trained
from dmxlite.engine.procedures.arguments import Arguments
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.viewer_arguments import MODEL
from dmxlite.errors import bracket
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows

# ADOMD.NET reads the first eight by position, and they may not be NULL.
_SCHEMA = pa.schema(
    {
        "ATTRIBUTE_ID": pa.int64(),
        "ATTRIBUTE_NAME": pa.string(),
        "SHORT_NAME": pa.string(),
        "IS_INPUT": pa.bool_(),
        "IS_PREDICTABLE": pa.bool_(),
        "FEATURE_SELECTION": pa.int64(),
        "KEY_COLUMN": pa.string(),
        "VALUE_COLUMN": pa.string(),
        "IS_CONTINUOUS": pa.bool_(),
        "STATE_COUNT": pa.int64(),
    }
)
# The flags of its MiningFeatureSelection.
_NOT_SELECTED, _INPUT, _OUTPUT = 1, 4, 8
_Row = tuple[object, ...]


@procedure(
    "GetModelAttributes",
    [MODEL],
    "Each attribute's number, name, usage and state count.",
    example="GetModelAttributes('DemoTree')",
)
def _attributes(arguments: Arguments) -> Rows:
    model = trained(arguments.read(MODEL), arguments.span)
    rows = _series(model) if isinstance(model, Forecaster) else _of_cases(model)
    return frame_rows(table_of([(number, *row) for number, row in enumerate(rows)], _SCHEMA))


def _of_cases(model: Model) -> Iterator[_Row]:
    """Yield a row for each attribute, and then one for the states of any sequence."""
    attributes, selections = model.attributes, _selections(model)
    key_names = {table.name: table.key_name for table in attributes.tables}
    for attribute, selection in zip(attributes, selections, strict=True):
        field, key = attribute.field, key_names.get(attribute.column)
        if key is None:
            columns = "", _path(field.name)
        else:
            value = "" if field.name == key else _path(attribute.column, field.name)
            columns = _path(attribute.column, key), value
        usage = field.is_input, field.is_target, selection
        states = field.is_continuous, field.coding.state_count
        yield attribute.name, attribute.short_name, *usage, *columns, *states
    if sequence := attributes.sequence:
        field = sequence.field
        usage = True, field.is_target, _selection(True, field.is_target)
        columns = _path(sequence.name, sequence.key_name), _path(sequence.name, field.name)
        states = False, sequence.coding.state_count
        yield f"{sequence.name}.{field.name}", field.name, *usage, *columns, *states


def _series(model: Forecaster) -> Iterator[_Row]:
    names = model.panel.names
    for series in range(len(names)):
        column = names.column(series)
        usage = column.is_input, column.is_target, _selection(column.is_input, column.is_target)
        yield names[series], names[series], *usage, "", "", True, 2


def _selections(model: Model) -> Iterator[int]:
    """Flag the attributes that the model reads, and those that it has learnt to predict."""
    attributes = model.attributes
    is_read, is_learnt = attributes.is_input.copy(), attributes.is_target.copy()
    if isinstance(model, Predictor):
        targets = np.flatnonzero(is_learnt)
        is_learnt[targets] = model.learnt(targets)
        if not isinstance(model, Clusterer):
            is_read[:] = False
            for target in np.flatnonzero(is_learnt).tolist():
                is_read[model.inputs_read(target)] = True
    return map(_selection, is_read.tolist(), is_learnt.tolist())


def _selection(is_read: bool, is_learnt: bool) -> int:
    return is_read * _INPUT + is_learnt * _OUTPUT or _NOT_SELECTED


def _path(*names: str) -> str:
    return ".".join(map(bracket, names))
