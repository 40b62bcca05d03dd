"""The functions of a model's content and of stored cases, such as IsDescendant and IsTestCase."""

from functools import partial

import pyarrow as pa

from dmxlite.algorithms.model import NodeSorter
from dmxlite.cases.schema import DataType
from dmxlite.catalog.content import ContentColumns
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import capability
from dmxlite.engine.binder.functions import FunctionCall, function, scores_cases
from dmxlite.engine.evaluator.values import Bound, computed
from dmxlite.engine.query.cases import CaseBatch, CasesScope
from dmxlite.engine.query.content import ContentScope
from dmxlite.engine.query.samples import DrawnCases, SampleScope
from dmxlite.errors import BindError, bracket, did_you_mean

_MODEL_CASES = "a query of model.CASES"


@function(
    "IsDescendant",
    "'node id'",
    "Whether a content node lies anywhere below the given one.",
    example="IsDescendant('000000001')",
    query="SELECT TOP 3 NODE_CAPTION FROM DemoTree.CONTENT WHERE {}",
)
def _is_descendant(call: FunctionCall) -> Bound:
    scope = call.require_scope(ContentScope, "a query of model.CONTENT")
    below = pa.array(scope.nodes.descendants(_node_position(call, scope.model, scope.nodes)))
    return call.per_case(Bound(DataType.BOOLEAN, lambda frame: below.take(frame.positions)))


@function(
    "IsInNode",
    "'node id'",
    "Whether a case falls in the given node or below it.",
    example="IsInNode('000000001')",
    query="SELECT TOP 3 * FROM DemoTree.CASES WHERE {}",
    applies_to=scores_cases,
)
def _is_in_node(call: FunctionCall) -> Bound:
    samples = call.scope.enclosing(SampleScope)
    model = samples.model if samples else model_of_cases(call)
    sorter = capability(model, NodeSorter, "IsInNode", call.node.span)
    content = ContentColumns(model, sorter)
    node_id = content.column("NODE_UNIQUE_NAME")[_node_position(call, model, content)].as_py()
    if samples:
        is_own = pa.array(samples.sequencer.clusters_of(node_id))
        in_cluster = computed(
            DataType.BOOLEAN, DrawnCases, lambda drawn: is_own.take(drawn.clusters)
        )
        return call.per_case(in_cluster)

    masks = call.require_scope(CasesScope, _MODEL_CASES).masks

    def in_node(batch: CaseBatch) -> pa.Array:
        cases = masks.sample(model, batch.store, batch.rows).encoded(sorter.attributes)
        return pa.array(sorter.in_node(cases.block(), node_id))

    return call.per_case(computed(DataType.BOOLEAN, CaseBatch, in_node))


@function(
    "StructureColumn",
    "'name'",
    "A structure's column, even one that the model leaves out.",
    example="StructureColumn('Region')",
    query="SELECT TOP 3 Id, {} AS Region FROM DemoTree.CASES",
)
def _structure_column(call: FunctionCall) -> Bound:
    # The scopes answer for every column that exists, so only mistakes come here.
    structure = call.scope.context.snapshot.structure_of(model_of_cases(call))
    name = call.text(call.arguments[0], "a column's name")
    raise BindError(
        f"{structure} has no column {bracket(name)} here",
        span=call.arguments[0].span,
        hint=did_you_mean(name, (column.name for column in structure.columns)),
    )


def _is_in_set(part: str, call: FunctionCall) -> Bound:
    call.require_scope(CasesScope, "a query of .CASES")
    in_set = computed(
        DataType.BOOLEAN, CaseBatch, lambda batch: batch.within(getattr(batch.store, part))
    )
    return call.per_case(in_set)


for _part in "training", "test", "validation":
    function(
        f"Is{_part.title()}Case",
        "",
        f"Whether a case is in the {_part} set.",
        example=f"Is{_part.title()}Case()",
        query="SELECT TOP 3 * FROM Demo.CASES WHERE {}",
    )(partial(_is_in_set, _part))


def model_of_cases(call: FunctionCall) -> MiningModel:
    """Return the model whose cases the query reads, or refuse a call in any other query."""
    if (model := call.require_scope(CasesScope, _MODEL_CASES).model) is None:
        raise BindError(f"{call.function.name} works only in {_MODEL_CASES}", span=call.node.span)
    return model


def _node_position(call: FunctionCall, model: MiningModel, content: ContentColumns) -> int:
    node_id = call.text(call.arguments[0], "a node's id")
    if (position := content.find(node_id)) is None:
        raise BindError(
            f"{model} has no node {node_id!r}",
            span=call.arguments[0].span,
            hint=f"SELECT NODE_UNIQUE_NAME FROM {bracket(model.name)}.CONTENT lists them",
        )
    return position
