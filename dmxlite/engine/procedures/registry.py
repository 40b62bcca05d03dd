"""Declaring a procedure, and binding a CALL to one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from dmxlite.engine.binder.context import Context
from dmxlite.engine.procedures.arguments import (
    Arguments,
    Declaration,
    Evaluator,
    SourceBinder,
    signature_of,
)
from dmxlite.errors import BindError, NotSupportedError, did_you_mean
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes

_Binder: TypeAlias = Callable[[Arguments], Rows]


@dataclass(frozen=True)
class Procedure:
    """A procedure: its help, and the function that binds a call to it."""

    name: str
    arguments: Declaration
    doc: str
    example: str
    bind: _Binder

    @property
    def signature(self) -> str:
        return signature_of(self.name, self.arguments)


PROCEDURES: dict[str, Procedure] = {}  # By name in lower case.


def procedure(
    name: str, arguments: Declaration, doc: str, *, example: str
) -> Callable[[_Binder], _Binder]:
    """Declare a procedure. The help shows `example`, which is what follows CALL."""

    def register(bind: _Binder) -> _Binder:
        PROCEDURES[name.lower()] = Procedure(name, arguments, doc, f"CALL {example};", bind)
        return bind

    return register


def bind_procedure(
    call: nodes.Call, context: Context, evaluate: Evaluator, bind_rows: SourceBinder
) -> Rows:
    """Bind a CALL to its rows. A procedure is known by the last part of its name."""
    name = call.name[-1]
    if declared := PROCEDURES.get(name.key):
        arguments = Arguments(
            declared.arguments, declared.signature, call, context, evaluate, bind_rows
        )
        rows = declared.bind(arguments)
        arguments.finish()
        return rows
    hint = did_you_mean(name.text, (each.name for each in PROCEDURES.values()))
    if len(call.name) > 1 and call.name[0].key not in ("system", "associationrules"):
        message = f"there is no procedure {name}, and dmxlite cannot load .NET assemblies"
        raise NotSupportedError(message, span=name.span, hint=hint)
    raise BindError(f"there is no procedure {name}", span=name.span, hint=hint)
