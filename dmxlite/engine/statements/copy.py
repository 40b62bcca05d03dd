"""COPY: write a query's rows to a file or a table, a batch at a time. The catalog is unchanged."""

import os
from collections.abc import Iterator

import pyarrow as pa

from dmxlite.cases.schema import DataType
from dmxlite.common.names import unique_names
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.queries import sliced
from dmxlite.engine.select import bind_rows
from dmxlite.errors import BindError, counted, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.sources.writers.files import file_target
from dmxlite.sources.writers.targets import Mode, Target
from dmxlite.syntax import nodes

# Few enough for the slowest writer to see a cancellation within a second or so.
_BATCH_CELLS = 1 << 18
_TARGETS_HINT = "write TO 'file.csv' in quotes, TO source.table or TO source.schema.table"


def run_copy(node: nodes.Copy, context: Context) -> tuple[str, int]:
    """Run a COPY, and return its status and the number of rows written."""
    with placed_at(node.target.span):
        target, label = _target(node.target, node.raw, context)
    count = _write_rows(bind_rows(node.query, context), target, Mode(node.mode), context.monitor)
    return f"copied {counted(count, 'row')} to {label}", count


def _target(
    node: nodes.Literal | nodes.Parameter | nodes.Reference, is_raw: bool, context: Context
) -> tuple[Target, str]:
    if not isinstance(node, nodes.Reference):
        name = context.text_value(node)
        if "://" in name or "\0" in name:
            raise BindError("COPY cannot write to a file of this name", hint=_TARGETS_HINT)
        return file_target(context.folder / os.path.expanduser(name), is_raw), name  # noqa: PTH111
    if len(node.parts) not in (2, 3):
        raise BindError("COPY needs a file, or a data source's table", hint=_TARGETS_HINT)
    source, *owner, table = node.parts
    target = context.data_source(source).target(table.text, owner[0].text if owner else None)
    return target, ".".join(map(str, node.parts))


def _write_rows(rows: Rows, target: Target, mode: Mode, monitor: Monitor) -> int:
    """Write rows to a target, and return how many there were."""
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
    """Return the fields as they are written: with names that differ, and with DMX's own types."""
    stored = []
    for field, name in zip(fields, unique_names([each.name for each in fields]), strict=True):
        if name != field.name:
            monitor.notice(
                f"a repeated column name, [{field.name}], is written as [{name}]", loss=None
            )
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
