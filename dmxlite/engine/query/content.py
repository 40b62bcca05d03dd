"""SELECT FROM model.CONTENT and model.DIMENSION_CONTENT: a row for each of a model's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NODE_COLUMNS
from dmxlite.catalog.content import ContentColumns
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.binder.scopes import Scope, table_scope
from dmxlite.engine.evaluator.frames import Deferred, Frame, Value
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.evaluator.values import TableType, from_arrow
from dmxlite.errors import Span
from dmxlite.syntax import nodes

CONTENT = TableType.of_arrow(
    [
        pa.field(name, NODE_COLUMNS.get(name, pa.int64() if "CARDINALITY" in name else pa.string()))
        for name in """
        MODEL_CATALOG MODEL_SCHEMA MODEL_NAME ATTRIBUTE_NAME NODE_NAME NODE_UNIQUE_NAME
        NODE_TYPE NODE_GUID NODE_CAPTION CHILDREN_CARDINALITY PARENT_UNIQUE_NAME
        NODE_DESCRIPTION NODE_RULE MARGINAL_RULE NODE_PROBABILITY MARGINAL_PROBABILITY
        NODE_DISTRIBUTION NODE_SUPPORT MSOLAP_MODEL_COLUMN MSOLAP_NODE_SCORE
        MSOLAP_NODE_SHORT_CAPTION
        """.split()
    ]
)


_DIMENSION_COLUMNS = """
    ATTRIBUTE_NAME NODE_NAME NODE_UNIQUE_NAME NODE_TYPE NODE_CAPTION CHILDREN_CARDINALITY
    PARENT_UNIQUE_NAME NODE_DESCRIPTION NODE_RULE MARGINAL_RULE NODE_PROBABILITY
    MARGINAL_PROBABILITY NODE_SUPPORT
    """.split()


@dataclass(kw_only=True)
class ContentScope(Scope):
    """The scope of a model's content."""

    model: MiningModel
    nodes: ContentColumns


def content_scope(
    model: MiningModel, names: Sequence[nodes.Name | None], span: Span, context: Context
) -> ContentScope:
    """Make the scope of a trained model's content. `names` may qualify its columns."""
    plain = table_scope(CONTENT, f"the content of {model}", context, names)
    return ContentScope(
        **vars(plain), model=model, nodes=ContentColumns(model, trained(model, span))
    )


def model_content(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `model.CONTENT`."""
    scope = content_scope(model, [*table.parts, table.alias], table.span, context)
    return scope, CatalogFrames(lambda: [content_frame(scope.nodes)])


def dimension_content(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `model.DIMENSION_CONTENT`, which is the content with fewer columns."""
    scope, frames = model_content(model, table, context)
    kept = [column for column in scope.columns if column.name in _DIMENSION_COLUMNS]
    return replace(scope, columns=kept), frames


def content_frame(content: ContentColumns) -> Frame:
    """Return a frame with a row for each node. A column is built only if a query reads it."""
    return Frame.of(content.node_count, lambda position: _value(content, position))


def _value(content: ContentColumns, position: int) -> Value:
    """Load a column. One that can be built for some nodes alone waits to see which are read."""
    heading = CONTENT.columns[position]
    everything = cache(lambda: from_arrow(content.column(heading.name), heading))
    if not (build := content.of_some.get(heading.name)):
        return everything()

    def take(rows: Indices) -> Value:
        if (rows[1:] > rows[:-1]).all():
            return from_arrow(build(rows), heading)
        nodes, places = np.unique(rows, return_inverse=True)
        return take(nodes).take(places)

    return Deferred(everything, take)
