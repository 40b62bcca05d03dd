"""ASSERT, which fails unless its condition is true."""

from dmxlite.cases.schema import spell
from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.expressions import bind_condition, constant_value
from dmxlite.engine.binder.scopes import Scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.statements.registry import statement
from dmxlite.errors import IntegrityError
from dmxlite.syntax import nodes

_MOST_SHOWN = 10


@statement(nodes.Assert, is_private=lambda node, snapshot: True)
def _assert(node: nodes.Assert, context: Context) -> Outcome:
    one_row = Frame({}, 1)
    condition = bind_condition(node.condition, Scope(context=context, description="an ASSERT"))
    found = [
        value.array(one_row)[0].as_py()
        for (_, use), value in context.subquery_values.items()
        if use == "value"
    ]
    # Even when all is well, so that a faulty message does not wait for the day that it is needed.
    message = constant_value(node.message, context) if node.message else None
    if holds := condition.array(one_row)[0].as_py():
        return Outcome(context.snapshot, "the assertion holds")
    shown = ", ".join("NULL" if value is None else spell(value) for value in found[:_MOST_SHOWN])
    reasons = ["its condition is NULL"] if holds is None else []
    if found:
        reasons.append(f"its {'query' if len(found) == 1 else 'queries'} gave {shown}")
    raise IntegrityError(
        "the assertion failed" + ("" if message is None else f": {spell(message)}"),
        span=node.condition.span,
        hint="; ".join(reasons) or None,
    )
