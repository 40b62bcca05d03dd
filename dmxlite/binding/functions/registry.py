"""Declaring a function, and binding a call to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from dmxlite.binding.coercion import Operand
from dmxlite.binding.context import not_yet
from dmxlite.binding.scopes import Scope
from dmxlite.errors import BindError, counted, did_you_mean
from dmxlite.execution.values import Bound, Constant, from_outer
from dmxlite.syntax import nodes

Binder: TypeAlias = Callable[[nodes.Expression, Scope], Bound]
_Scope = TypeVar("_Scope", bound=Scope)
_NOT_YET = frozenset(
    """
    count sum avg min max abs atn cos exp fix int log rnd
    round sgn sin sqr tan asc ascw chr format hex instr lcase left len ltrim mid oct right rtrim
    space str strcomp strconv string trim ucase val cbool cbyte ccur cdate cdbl cdec cint clng
    csng cstr cvar date dateadd datediff datepart dateserial datevalue day hour minute month now
    second timer timeserial timevalue weekday year choose iif switch isarray isdate isempty
    iserror ismissing isnull isnumeric typename ceiling floor ln power sqrt
    """.split()
)


@dataclass(frozen=True)
class Function:
    name: str
    signature: str
    argument_counts: range
    doc: str
    bind: Callable[["Call"], Bound]


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str, arguments: str, doc: str
) -> Callable[[Callable[["Call"], Bound]], Callable[["Call"], Bound]]:
    """Declare a function. In `arguments`, square brackets mark the optional and `...` repeats."""
    required = arguments.partition("[")[0].strip()
    least = len(required.split(",")) if required else 0
    most = 100 if "..." in arguments else len(arguments.split(",")) if arguments else 0

    def register(bind: Callable[[Call], Bound]) -> Callable[[Call], Bound]:
        signature = f"{name}({arguments})"
        FUNCTIONS[name.lower()] = Function(name, signature, range(least, most + 1), doc, bind)
        return bind

    return register


@dataclass(frozen=True)
class Call:
    function: Function
    node: nodes.Function
    scope: Scope
    bind: Binder

    @property
    def arguments(self) -> Sequence[nodes.Expression]:
        return self.node.arguments

    def operand(self, node: nodes.Expression) -> Operand:
        return Operand(self.bind(node, self.scope), node.span)

    def text(self, node: nodes.Expression, what: str) -> str:
        bound = (
            self.bind(node, self.scope)
            if isinstance(node, nodes.Literal | nodes.Parameter)
            else None
        )
        if not isinstance(bound, Constant) or bound.value is None:
            raise self.error(f"{self.function.name} needs {what} in quotes", node)
        return str(bound.value)

    def domain(self, kind: type[_Scope], where: str) -> _Scope:
        """The outermost query's scope, which must be of the kind that the function works in."""
        if (found := self.scope.enclosing(kind)) is None:
            raise BindError(f"{self.function.name} works only in {where}", span=self.node.span)
        return found

    def per_case(self, bound: Bound) -> Bound:
        """A value of the outermost query's rows, as seen from where the call stands."""
        return from_outer(bound, self.scope.depth)

    def error(self, message: str, node: nodes.Node | None = None) -> BindError:
        span = (node or self.node).span
        return BindError(message, span=span, hint=f"write {self.function.signature}")


def option_of(node: nodes.Expression) -> str | None:
    """A bare word such as INCLUDE_NULL, in upper case."""
    is_word = isinstance(node, nodes.Reference) and len(node.parts) == 1
    return node.parts[0].text.upper() if is_word and isinstance(node, nodes.Reference) else None


def bind_call(node: nodes.Function, scope: Scope, bind: Binder) -> Bound:
    declared = None if node.library else FUNCTIONS.get(node.name.key)
    if declared is None:
        if node.library or node.name.key in _NOT_YET:
            raise not_yet(f"the function {node.name.text}", node.name.span)
        hint = did_you_mean(node.name.text, (each.name for each in FUNCTIONS.values()))
        raise BindError(f"there is no function {node.name}", span=node.name.span, hint=hint)
    call = Call(declared, node, scope, bind)
    if len(node.arguments) not in declared.argument_counts or node.distinct:
        given = "DISTINCT" if node.distinct else counted(len(node.arguments), "argument")
        raise call.error(f"{declared.name} cannot take {given}")
    return _answered_by_rows(call) or declared.bind(call)


def without_predict(node: nodes.Expression) -> nodes.Expression:
    """As the column argument of another function, `Predict(c)` stands for `c`."""
    match node:
        case nodes.Function(name, (inner, *_)) if name.key == "predict":
            return inner
    return node


def _answered_by_rows(call: Call) -> Bound | None:
    """Such as PredictProbability(item) over recommendations, where each row has its own."""
    match [without_predict(each) for each in call.arguments]:
        case [nodes.Reference(parts=(*_, nodes.Name(text=subject))) | nodes.Literal(str(subject))]:
            for depth, scope in enumerate(call.scope.chain()):
                if answer := scope.calls.get((call.node.name.key, subject.lower())):
                    return from_outer(answer, depth)
    return None
