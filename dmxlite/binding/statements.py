"""A statement that changes the catalog, bound to the work that makes the next version."""

from collections.abc import Callable
from typing import TypeAlias

from dmxlite.binding import definitions, removals
from dmxlite.binding.context import Context, not_yet
from dmxlite.binding.inserts import bind_insert
from dmxlite.binding.updates import update
from dmxlite.catalog.catalog import Outcome
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes

Change: TypeAlias = Callable[[Monitor], Outcome]
_NOT_YET = {
    nodes.CreateModelFromPmml: "CREATE MINING MODEL FROM PMML",
    nodes.SelectInto: "SELECT INTO",
}


def bind_change(node: nodes.Statement, context: Context) -> Change:
    match node:
        case nodes.Insert():
            return bind_insert(node, context)
        case nodes.CreateDataSource():
            outcome = definitions.create_data_source(node, context)
        case nodes.CreateStructure():
            outcome = definitions.create_structure(node, context)
        case nodes.CreateModel():
            outcome = definitions.create_model(node, context)
        case nodes.AddModel():
            outcome = definitions.add_model(node, context)
        case nodes.Delete():
            outcome = removals.delete(node, context)
        case nodes.Drop():
            outcome = removals.drop(node, context)
        case nodes.Update():
            outcome = update(node, context)
        case nodes.Use():
            outcome = Outcome(context.snapshot, "a connection has one catalog, so USE does nothing")
        case _:
            raise not_yet(_NOT_YET.get(type(node), type(node).__name__.upper()), node.span)
    return lambda _: outcome
