"""Declaring a procedure, and reading the arguments of a call to it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, cast

from dmxlite.cases.schema import DataType, Scalar
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, converted, whole_number
from dmxlite.engine.binder.parameters import is_scalar
from dmxlite.errors import BindError, NotSupportedError, Span, did_you_mean
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes

Evaluator: TypeAlias = Callable[[nodes.Expression, Context], Scalar]
SourceBinder: TypeAlias = Callable[[nodes.Source, Context], Rows]
_Binder: TypeAlias = Callable[["Arguments"], Rows]


@dataclass(frozen=True)
class Procedure:
    name: str
    signature: str
    doc: str
    example: str
    bind: _Binder


PROCEDURES: dict[str, Procedure] = {}


def procedure(name: str, arguments: str, doc: str, *, example: str) -> Callable[[_Binder], _Binder]:
    """Declare a procedure. The help shows `example`, which is what follows CALL."""

    def register(bind: _Binder) -> _Binder:
        signature = f"{name}({arguments})"
        PROCEDURES[name.lower()] = Procedure(name, signature, doc, f"CALL {example};", bind)
        return bind

    return register


class Arguments:
    """A call's arguments, taken from the left. `span` is that of the one last taken."""

    def __init__(
        self,
        declared: Procedure,
        call: nodes.Call,
        context: Context,
        evaluate: Evaluator,
        bind_rows: SourceBinder,
    ) -> None:
        self.context = context
        self.span: Span = call.span
        self._declared = declared
        self._call = call
        self._evaluate = evaluate
        self._bind_rows = bind_rows
        self._left = deque(call.arguments)

    def __bool__(self) -> bool:
        return bool(self._left)

    @property
    def upcoming(self) -> nodes.Expression | nodes.Source | None:
        return self._left[0] if self._left else None

    @property
    def next_is_name(self) -> bool:
        return isinstance(self.upcoming, nodes.Reference)

    @property
    def next_is_source(self) -> bool:
        if isinstance(node := self.upcoming, nodes.Parameter):
            return not is_scalar(self.context.parameter(node))
        return isinstance(node, nodes.Source)

    @property
    def next_text(self) -> str:
        """The next argument if it is text that does not spell a number; else empty."""
        match self.upcoming:
            case nodes.Literal() | nodes.Parameter() as node if not self.next_is_source:
                value = self.context.value(node)
                return value if isinstance(value, str) and not value.strip().isdecimal() else ""
        return ""

    def name(self, what: str) -> nodes.Name:
        """An object's name, bare or quoted."""
        if self.next_is_name:
            return cast(nodes.Reference, self.take(what)).parts[-1]
        return nodes.Name(self.text(what), span=self.span)

    def model(self, what: str) -> MiningModel:
        return self.context.model(self.name(what))

    def value(self, what: str) -> Scalar:
        is_source, node = self.next_is_source, self.take(what)
        if isinstance(node, nodes.Reference):
            raise self.error(f"{what} must be a value, such as '{node.parts[-1].text}'")
        if is_source:
            raise self.error(f"{what} must be a single value, not rows")
        return self._evaluate(cast(nodes.Expression, node), self.context)

    def source(self) -> tuple[nodes.Source, Rows] | None:
        """The next argument and its rows, if it is a source."""
        if not self.next_is_source:
            return None
        node = cast(nodes.Source, self.take("the source"))
        return node, self.rows_of(node)

    def rows_of(self, source: nodes.Source) -> Rows:
        return self._bind_rows(source, self.context)

    def text(self, what: str) -> str:
        if not isinstance(value := self.value(what), str):
            raise self.error(f"{what} must be text")
        return value

    def whole(self, what: str, low: int = 0, high: int | None = None) -> int:
        value = self.value(what)
        try:
            return whole_number(value, what, self.span, low, high)
        except BindError as error:
            raise self.error(error.message) from None

    def typed(self, what: str, data_type: DataType) -> Scalar:
        return converted(self.value(what), data_type, self.span)

    def text_or_blank(self, what: str) -> str:
        """Any value as text, and NULL as none."""
        return str(self.typed(what, DataType.TEXT) or "")

    def flag(self, what: str) -> bool:
        return bool(self.typed(what, DataType.BOOLEAN))

    def number(self, what: str) -> float:
        if not isinstance(number := self.typed(what, DataType.DOUBLE), float):
            raise self.error(f"{what} must be a number")
        return number

    def finish(self) -> None:
        if self._left:
            self.take("")
            raise self.error("there are too many arguments")

    def error(self, message: str) -> BindError:
        return BindError(message, span=self.span, hint=f"write {self._declared.signature}")

    def take(self, what: str) -> nodes.Expression | nodes.Source:
        if not self._left:
            self.span = self._call.span
            raise self.error(f"{what} is missing")
        node = self._left.popleft()
        self.span = node.span
        return node


def bind_procedure(
    call: nodes.Call, context: Context, evaluate: Evaluator, bind_rows: SourceBinder
) -> Rows:
    """A procedure is known by the last part of its name."""
    name = call.name[-1]
    if declared := PROCEDURES.get(name.key):
        arguments = Arguments(declared, call, context, evaluate, bind_rows)
        rows = declared.bind(arguments)
        arguments.finish()
        return rows
    hint = did_you_mean(name.text, (each.name for each in PROCEDURES.values()))
    if len(call.name) > 1 and call.name[0].key not in ("system", "associationrules"):
        message = f"there is no procedure {name}, and dmxlite cannot load .NET assemblies"
        raise NotSupportedError(message, span=name.span, hint=hint)
    raise BindError(f"there is no procedure {name}", span=name.span, hint=hint)
