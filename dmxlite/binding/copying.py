"""COPY, which changes nothing in the catalog."""

import os
from collections.abc import Callable

from dmxlite.binding.context import Context
from dmxlite.binding.queries import bind_rows
from dmxlite.errors import BindError, counted, placed_at
from dmxlite.execution.copying import copy_rows
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.file_targets import file_target
from dmxlite.sources.targets import Mode, Target
from dmxlite.syntax import nodes

_TARGETS_HINT = "write TO 'file.csv' in quotes, TO source.table or TO source.schema.table"


def bind_copy(node: nodes.Copy, context: Context) -> Callable[[Monitor], tuple[str, int]]:
    """The work, which returns the statement's status and the number of rows."""
    with placed_at(node.target.span):
        target, label = _target(node.target, node.raw, context)
    rows = bind_rows(node.query, context)

    def run(monitor: Monitor) -> tuple[str, int]:
        count = copy_rows(rows, target, Mode(node.mode), monitor)
        return f"copied {counted(count, 'row')} to {label}", count

    return run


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
