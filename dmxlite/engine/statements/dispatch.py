"""A statement that changes the catalog, bound to the work that makes the next version.

Which statements leave the shared catalog alone, and so need no turn at writing to it.
"""

from collections.abc import Callable
from typing import TypeAlias

from dmxlite.catalog.versions import CatalogObject, Outcome, Snapshot
from dmxlite.engine.binder.context import Context
from dmxlite.engine.statements import create as definitions
from dmxlite.engine.statements import create as models
from dmxlite.engine.statements import delete as housekeeping
from dmxlite.engine.statements.column_values import bind_column_values
from dmxlite.engine.statements.export import bind_export, bind_import
from dmxlite.engine.statements.insert import bind_insert
from dmxlite.engine.statements.update import update
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes

Change: TypeAlias = Callable[[Monitor], Outcome]


def is_private(node: nodes.Statement, snapshot: Snapshot) -> bool:
    """Whether it changes SESSION objects at most."""

    def names_session(name: nodes.Name, kind: str | None) -> bool:
        found: CatalogObject | None = None
        if kind in ("MODEL", None):
            found = snapshot.models.get(name.key)
        if kind in ("STRUCTURE", None):
            found = found or snapshot.structures.get(name.key)
        return found is not None and snapshot.is_session(found)

    match node:
        case nodes.Export() | nodes.Use():
            return True
        case nodes.CreateStructure() | nodes.CreateModel() | nodes.CreateModelFromPmml():
            return node.session
        case nodes.AddModel():
            return node.session or names_session(node.structure, "STRUCTURE")
        case nodes.SelectInto():
            return names_session(node.original, "MODEL")
        case nodes.Update():
            return names_session(node.model, "MODEL")
        case nodes.Insert() | nodes.Delete() | nodes.Drop() | nodes.Rename():
            return names_session(node.name, node.kind)
    return False


def bind_change(node: nodes.Statement, context: Context) -> Change:
    match node:
        case nodes.SelectInto():
            return models.select_into(node, context)
        case nodes.Insert(suffix=nodes.Name(key="column_values")):
            return bind_column_values(node, context)
        case nodes.Insert():
            return bind_insert(node, context)
        case nodes.Export():
            return bind_export(node, context)
        case nodes.Import():
            return bind_import(node, context)
        case nodes.CreateDataSource():
            outcome = definitions.create_data_source(node, context)
        case nodes.CreateStructure():
            outcome = definitions.create_structure(node, context)
        case nodes.CreateModel():
            outcome = models.create_model(node, context)
        case nodes.AddModel():
            outcome = models.add_model(node, context)
        case nodes.Delete():
            outcome = housekeeping.delete(node, context)
        case nodes.Drop():
            outcome = housekeeping.drop(node, context)
        case nodes.Rename():
            outcome = housekeeping.rename(node, context)
        case nodes.Update():
            outcome = update(node, context)
        case nodes.Use():
            outcome = Outcome(context.snapshot, "a connection has one catalog, so USE does nothing")
        case _:
            assert isinstance(node, nodes.CreateModelFromPmml)  # Queries and COPY never come here.
            outcome = models.create_model_from_pmml(node, context)
    return lambda _: outcome
