"""EXPORT with a FORMAT: one model, for another tool to score with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from dmxlite.binding.context import Context, trained
from dmxlite.catalog.catalog import Outcome
from dmxlite.errors import BindError, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes


def bind_formatted_export(
    node: nodes.Export, path: Path, context: Context
) -> Callable[[Monitor], Outcome]:
    from dmxlite.interop.exporting import write_export

    named, *others = node.objects
    if others or named.kind != "MODEL" or node.dependencies:
        raise BindError(
            f"FORMAT {node.format} exports one model, and nothing with it",
            span=node.span,
            hint="write EXPORT MINING MODEL name TO 'file' FORMAT ... for each model",
        )
    model = context.model(named.name)
    trained(model, named.name.span)
    write: Callable[[Monitor], str]
    if node.dialect is None:
        from dmxlite.interop.pmml.writing import MARK, pmml_of

        write, title = lambda _: pmml_of(model), "PMML"
    else:
        from dmxlite.interop.sql.dialects import find_dialect
        from dmxlite.interop.sql.query import MARK, sql_of

        with placed_at(node.dialect.span):
            dialect = find_dialect(context.text_value(node.dialect))
        write, title = partial(sql_of, model, dialect), f"SQL for {dialect.title}"

    def export(monitor: Monitor) -> Outcome:
        text = write(monitor)
        monitor.check()
        write_export(path, text, MARK, monitor)
        return Outcome(context.snapshot, f"exported {model} as {title}")

    return export
