"""COPY: a query's rows go to a file or a table, a batch at a time."""

from collections.abc import Iterator

import pyarrow as pa

from dmxlite.cases.datatypes import DataType
from dmxlite.execution.queries import sliced
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.sources.tables import unique_names
from dmxlite.sources.targets import Mode, Target

# Few enough for the slowest writer to see a cancellation within a second or so.
_BATCH_CELLS = 1 << 18


def copy_rows(rows: Rows, target: Target, mode: Mode, monitor: Monitor) -> int:
    """Returns how many rows were written."""
    schema = pa.schema(_stored_fields(list(rows.schema), monitor))
    count = 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal count
        for batch in sliced(rows.batches(monitor), max(1, _BATCH_CELLS // len(schema))):
            monitor.check()
            count += len(batch)
            yield pa.record_batch(list(map(_stored, batch.columns, schema.types)), schema=schema)

    target(schema, batches(), mode, monitor)
    return count


def _stored_fields(fields: list[pa.Field], monitor: Monitor) -> list[pa.Field]:
    """With names that differ, and with DMX's own types."""
    stored = []
    for field, name in zip(fields, unique_names([each.name for each in fields]), strict=True):
        if name != field.name:
            monitor.notice(f"a repeated column name, [{field.name}], is written as [{name}]")
        if pa.types.is_list(field.type):
            kind = pa.list_(pa.struct(_stored_fields(list(field.type.value_type), monitor)))
        else:
            kind = DataType.of_arrow(field.type).arrow
        stored.append(pa.field(name, kind))
    return stored


def _stored(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind or not pa.types.is_list(kind):
        return values.cast(kind)
    fields = list(kind.value_type)
    columns = map(_stored, values.values.flatten(), (field.type for field in fields))
    return pa.ListArray.from_arrays(
        values.offsets, pa.StructArray.from_arrays(list(columns), fields=fields)
    )
