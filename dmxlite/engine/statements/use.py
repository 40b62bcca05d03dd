"""USE, which is accepted so that scripts written for SSAS run unchanged."""

from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.statements.registry import statement
from dmxlite.syntax import nodes


@statement(nodes.Use, is_private=lambda node, snapshot: True)
def _use(node: nodes.Use, context: Context) -> Outcome:
    return Outcome(context.snapshot, "a connection has one catalog, so USE does nothing")
