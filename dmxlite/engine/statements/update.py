"""UPDATE model.CONTENT, which gives nodes new captions."""

from dataclasses import replace

import numpy as np

from dmxlite.cases.schema import DataType
from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.expressions import bind_condition, bind_expression
from dmxlite.engine.evaluator.operators import is_true
from dmxlite.engine.query.content import content_frame, content_scope
from dmxlite.engine.statements.registry import is_session_object, statement
from dmxlite.errors import BindError, counted
from dmxlite.syntax import nodes


@statement(
    nodes.Update, is_private=lambda node, snapshot: is_session_object(node.model, "MODEL", snapshot)
)
def _update(node: nodes.Update, context: Context) -> Outcome:
    model = context.model(node.model)
    for name, only in (node.suffix, "CONTENT"), (node.column, "NODE_CAPTION"):
        if name.text.upper() != only:
            hint = "write UPDATE model.CONTENT SET NODE_CAPTION = 'text' WHERE ..."
            raise BindError(f"{name} cannot be updated", span=name.span, hint=hint)
    scope = content_scope(model, [node.model, node.suffix], node.model.span, context)
    frame = content_frame(scope.nodes)
    if node.where:
        frame = frame.take(np.flatnonzero(is_true(bind_condition(node.where, scope).array(frame))))
    captions = (
        Operand(bind_expression(node.value, scope), node.value.span).to(DataType.TEXT).array(frame)
    )
    if captions.null_count:
        raise BindError("a caption cannot be NULL", span=node.value.span)
    ids = scope.nodes.column("NODE_UNIQUE_NAME").take(frame.positions)
    changed = dict(zip(ids.to_pylist(), captions.to_pylist(), strict=True))
    relabelled = replace(model, captions={**model.captions, **changed})
    return Outcome(
        context.snapshot.putting(relabelled), f"relabelled {counted(len(changed), 'node')}"
    )
