"""The registry of functions: declaring one, and binding a call to it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.engine.binder.coercion import Operand, operand_of
from dmxlite.engine.binder.scopes import Scope
from dmxlite.engine.evaluator.values import Bound, Constant, from_outer
from dmxlite.errors import BindError, Error, NotSupportedError, counted, did_you_mean
from dmxlite.syntax import nodes
from dmxlite.syntax.walking import find_all

Binder: TypeAlias = Callable[[nodes.Expression, Scope], Bound]
_Scope = TypeVar("_Scope", bound=Scope)
# The query around most examples.
ASKING_A_TREE = (
    "SELECT {} AS Answer\nFROM DemoTree NATURAL PREDICTION JOIN (SELECT 35 AS Age, 0 AS Cars) AS t"
)
_AGGREGATES = ("count", "sum", "avg", "min", "max")
_LEFT_OUT = frozenset(
    """
    replace split join instrrev strreverse monthname weekdayname dir environ curdir filelen shell
    ddb fv ipmt irr mirr nper npv pmt ppmt pv rate sln syd partition qbcolor rgb
    """.split()
)


@dataclass(frozen=True)
class DeclaredFunction:
    """A function's entry in the registry, as the `function` decorator makes it."""

    name: str
    signature: str
    argument_counts: range
    doc: str
    example: str
    gives_table: bool
    is_volatile: bool
    applies_to: Callable[[Algorithm[Any]], bool]
    bind: Callable[["FunctionCall"], Bound]


FUNCTIONS: dict[str, DeclaredFunction] = {}
# In the order in which a name without a prefix is looked up.
LIBRARIES: dict[str, dict[str, DeclaredFunction]] = {"dmx": FUNCTIONS, "vba": {}, "excel": {}}


def function(
    name: str,
    arguments: str,
    doc: str,
    *,
    example: str,
    query: str = "SELECT {} AS Answer",
    library: str = "DMX",
    gives_table: bool = False,
    is_volatile: bool = False,
    applies_to: Callable[[Algorithm[Any]], bool] = lambda _: True,
) -> Callable[[Callable[["FunctionCall"], Bound]], Callable[["FunctionCall"], Bound]]:
    """Declare a function. The decorated function binds a call to it.

    In `arguments`, square brackets mark the optional ones, and `...` allows more. The help shows
    `example`, which is a call, in place of the {} of `query`. `gives_table` and `applies_to` are
    what the schema rowsets say of the function. `is_volatile` marks one that reads the time or
    draws random numbers: a plan that calls it is never cached.
    """
    required = re.sub(r"\[.*?\]+", "", arguments).strip()
    least = len(required.split(",")) if required else 0
    most = 100 if "..." in arguments else len(arguments.split(",")) if arguments else 0

    def register(bind: Callable[[FunctionCall], Bound]) -> Callable[[FunctionCall], Bound]:
        signature, counts = f"{name}({arguments})", range(least, most + 1)
        shown = f"{query.format(example)};"
        declared = DeclaredFunction(
            name, signature, counts, doc, shown, gives_table, is_volatile, applies_to, bind
        )
        LIBRARIES[library.lower()][name.lower()] = declared
        return bind

    return register


def scores_cases(algorithm: Algorithm[Any]) -> bool:
    """Whether an algorithm's models predict the columns of cases."""
    return not (algorithm.forecasts or algorithm.finds_anomalies)


@dataclass(frozen=True)
class FunctionCall:
    """One call in a statement, with the means to bind its arguments."""

    function: DeclaredFunction
    node: nodes.Function
    scope: Scope
    bind: Binder

    @property
    def arguments(self) -> Sequence[nodes.Expression]:
        """The arguments as they were written, not yet bound."""
        return self.node.arguments

    def operand(self, node: nodes.Expression) -> Operand:
        """Bind an argument that must give single values."""
        return operand_of(self.bind(node, self.scope), node.span)

    def text(self, node: nodes.Expression, what: str) -> str:
        """Return the text of an argument that must be a literal or a parameter."""
        bound = (
            self.bind(node, self.scope)
            if isinstance(node, nodes.Literal | nodes.Parameter)
            else None
        )
        if not isinstance(bound, Constant) or bound.value is None:
            raise self.error(f"{self.function.name} needs {what} in quotes", node)
        return str(bound.value)

    def require_scope(self, kind: type[_Scope], where: str) -> _Scope:
        """Return the enclosing scope of a class, or say that the call works only in `where`."""
        if (found := self.scope.enclosing(kind)) is None:
            raise BindError(f"{self.function.name} works only in {where}", span=self.node.span)
        return found

    def per_case(self, bound: Bound) -> Bound:
        """Make an expression of the outermost query's rows usable where the call stands.

        The call may be inside a sub-select, whose rows are nested ones.
        """
        return from_outer(bound, self.scope.depth)

    def error(self, message: str, node: nodes.Node | None = None) -> BindError:
        """Make an error at `node`, or at the whole call, with the signature as its hint."""
        span = (node or self.node).span
        return BindError(message, span=span, hint=f"write {self.function.signature}")


def bind_call(node: nodes.Function, scope: Scope, bind: Binder) -> Bound:
    """Find the function that a call names, check its number of arguments, and bind it."""
    declared = _declared(node)
    call = FunctionCall(declared, node, scope, bind)
    if len(node.arguments) not in declared.argument_counts or node.distinct:
        given = "DISTINCT" if node.distinct else counted(len(node.arguments), "argument")
        raise call.error(f"{declared.name} cannot take {given}")
    return _answered_by_rows(call) or declared.bind(call)


def option_of(node: nodes.Expression) -> str | None:
    """Return a bare word such as INCLUDE_NULL in upper case, or None for any other argument."""
    if isinstance(node, nodes.Reference) and len(node.parts) == 1:
        return node.parts[0].text.upper()
    return None


def without_predict(node: nodes.Expression) -> nodes.Expression:
    """Return `c` for `Predict(c)`, which stands for `c` as another function's column argument."""
    match node:
        case nodes.Function(name, (inner, *_)) if name.key == "predict":
            return inner
    return node


def is_aggregate(node: nodes.Function) -> bool:
    """Whether a call is to an aggregate. MIN and MAX of several arguments are Excel's functions."""
    of_several = node.name.key in ("min", "max") and len(node.arguments) > 1
    return node.name.key in _AGGREGATES and not node.library and not of_several


def calls_volatile(tree: object) -> bool:
    """Whether any call in a syntax tree is to a function that is declared volatile."""
    return any(
        _is_volatile(call) or calls_volatile(call.arguments)
        for call in find_all(tree, nodes.Function)
    )


def _is_volatile(node: nodes.Function) -> bool:
    key = _key_of(node)
    return any(key in library and library[key].is_volatile for library in LIBRARIES.values())


def _key_of(node: nodes.Function) -> str:
    return node.name.key.removesuffix("$")  # VBA also spells Left as Left$.


def _declared(node: nodes.Function) -> DeclaredFunction:
    if is_aggregate(node):
        raise BindError(
            f"{node.name.text.upper()} is an aggregate, which cannot stand here",
            span=node.span,
            hint="it goes in the list, HAVING or ORDER BY of a SELECT with FROM, not in another",
        )
    if node.library and node.library.key not in LIBRARIES:
        raise NotSupportedError(
            f"there is no library {node.library}, and dmxlite cannot load .NET assemblies",
            span=node.library.span,
            hint="the libraries are VBA and Excel",
        )
    libraries = [LIBRARIES[node.library.key]] if node.library else list(LIBRARIES.values())
    key = _key_of(node)
    for library in libraries:
        if key in library:
            return library[key]
    raise _unknown(
        node.name, [declared.name for library in libraries for declared in library.values()]
    )


def _unknown(name: nodes.Name, known: Sequence[str]) -> Error:
    if name.key in _LEFT_OUT:
        return NotSupportedError(
            f"dmxlite leaves out VBA's {name.text}",
            span=name.span,
            hint="compute the value in the SQL of the source query",
        )
    hint = did_you_mean(name.text, [*known, *map(str.upper, _AGGREGATES)])
    return BindError(f"there is no function {name}", span=name.span, hint=hint)


def _answered_by_rows(call: FunctionCall) -> Bound | None:
    """Bind a call that the rows in scope have a column for, if they do.

    An example is PredictProbability(item) over recommendations, where each row has its own.
    """
    match [without_predict(argument) for argument in call.arguments]:
        case [nodes.Reference(parts=(*_, nodes.Name(text=subject))) | nodes.Literal(str(subject))]:
            for depth, scope in enumerate(call.scope.chain()):
                if answer := scope.calls.get((call.node.name.key, subject.lower())):
                    return from_outer(answer, depth)
    return None
