"""Declaring a procedure's arguments, and reading them from a call.

A procedure lists its `Argument`s once. The signature in the help is printed from that list, and a
call is read by it.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

from dmxlite.cases.schema import DataType, Scalar
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, converted, whole_number
from dmxlite.engine.binder.parameters import is_scalar
from dmxlite.errors import BindError, Span
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes

Evaluator: TypeAlias = Callable[[nodes.Expression, Context], Scalar]
SourceBinder: TypeAlias = Callable[[nodes.Source, Context], Rows]
_Value = TypeVar("_Value")
_Default = TypeVar("_Default")


@dataclass(frozen=True, eq=False)
class Argument(Generic[_Value]):
    """One argument of a procedure: how the help shows it, and how its value is read.

    `whole`, `number` and the other functions below make the common kinds. For any other, write a
    `take` that uses the `take_` methods of `Arguments`. It may read earlier arguments.
    """

    shown: str  # As the signature has it. If this is empty, the signature leaves it out.
    take: Callable[["Arguments"], _Value]
    is_optional: bool = False  # The call may end before it. `optional` sets this.
    is_skippable: bool = False  # Later arguments may follow without it, and `take` sees to that.

    def optional(self, default: _Default) -> "Argument[_Value | _Default]":
        """Return this argument as one that is `default` when the call ends before it."""

        def take(arguments: "Arguments") -> _Value | _Default:
            return default if arguments.upcoming is None else self.take(arguments)

        return Argument(self.shown, take, is_optional=True)


Declaration: TypeAlias = Sequence[Argument[Any]]


# In each of these, `called` is what errors call the argument, if that is not as it is shown.


def whole(shown: str, low: int = 0, high: int | None = None, *, called: str = "") -> Argument[int]:
    """Declare a whole number from `low` to `high`."""
    return Argument(shown, lambda arguments: arguments.take_whole(called or shown, low, high))


def number(
    shown: str, within: tuple[float, float] | None = None, *, called: str = ""
) -> Argument[float]:
    """Declare a number. `within` gives the least and the greatest that it may be."""

    def take(arguments: Arguments) -> float:
        given = arguments.take_number(called or shown)
        if within and not within[0] <= given <= within[1]:
            raise arguments.error(f"{called or shown} must be from {within[0]} to {within[1]}")
        return given

    return Argument(shown, take)


def flag(shown: str) -> Argument[bool]:
    """Declare a Boolean. NULL is read as FALSE."""
    return Argument(shown, lambda arguments: bool(arguments.take_as(shown, DataType.BOOLEAN)))


def value(shown: str, *, called: str = "") -> Argument[Scalar]:
    """Declare a single value of any type."""
    return Argument(shown, lambda arguments: arguments.take_value(called or shown))


def text(shown: str, *, called: str = "") -> Argument[str]:
    """Declare text. A value of another type is refused."""
    return Argument(shown, lambda arguments: arguments.take_text(called or shown))


def text_or_blank(shown: str, *, called: str = "") -> Argument[str]:
    """Declare text. A value of another type is converted, and NULL is read as ''."""
    return Argument(
        shown, lambda arguments: str(arguments.take_as(called or shown, DataType.TEXT) or "")
    )


def mining_model(shown: str, *, called: str = "the model") -> Argument[MiningModel]:
    """Declare a mining model, given by its name, which may be quoted."""
    return Argument(shown, lambda arguments: arguments.take_model(called))


def signature_of(name: str, declared: Declaration) -> str:
    """Write a procedure's signature, such as `Name(model [, state [, bins]])`."""
    written, open_brackets = "", 0
    for argument in (argument for argument in declared if argument.shown):
        comma, bracket = (", ", " [, ") if written else ("", "[")
        if argument.is_skippable:
            written += f"{bracket}{argument.shown}]"
        elif argument.is_optional:
            written += f"{bracket}{argument.shown}"
            open_brackets += 1
        else:
            written += f"{comma}{argument.shown}"
    return f"{name}({written}{']' * open_brackets})"


class _Taken(NamedTuple):
    value: object
    span: Span


class Arguments:
    """The arguments of one call. A procedure asks for each with `read`.

    They are taken from the left, and only as far as has been asked. So a procedure can check one
    before the next is looked at, and the first fault in a call is the one that is reported.
    """

    def __init__(
        self,
        declared: Declaration,
        signature: str,
        call: nodes.Call,
        context: Context,
        evaluate: Evaluator,
        bind_rows: SourceBinder,
    ) -> None:
        self.context = context
        self.span: Span = call.span  # That of the argument last taken.
        self._declared = declared
        self._signature = signature
        self._call = call
        self._evaluate = evaluate
        self._bind_rows = bind_rows
        self._left = deque(call.arguments)
        self._taken: dict[Argument[Any], _Taken] = {}

    def read(self, argument: Argument[_Value]) -> _Value:
        """Return the value of one of the declared arguments."""
        return cast(_Value, self._take_up_to(argument).value)

    def span_of(self, argument: Argument[Any]) -> Span:
        """Return where an argument is written; if it is left out, where the one before it is."""
        return self._take_up_to(argument).span

    def error(self, message: str) -> BindError:
        """Make an error that points at the argument last taken, and shows the signature."""
        return BindError(message, span=self.span, hint=f"write {self._signature}")

    def rows_of(self, source: nodes.Source) -> Rows:
        """Bind a source in this call's context."""
        return self._bind_rows(source, self.context)

    def finish(self) -> None:
        """Check the arguments that the procedure did not ask for, and refuse any beyond them."""
        for argument in self._declared:
            self.read(argument)
        if self._left:
            self.take("")
            raise self.error("there are too many arguments")

    def _take_up_to(self, wanted: Argument[Any]) -> _Taken:
        assert wanted in self._declared, f"{self._signature} does not declare {wanted.shown}"
        while wanted not in self._taken:
            following = self._declared[len(self._taken)]
            self._taken[following] = _Taken(following.take(self), self.span)
        return self._taken[wanted]

    # The rest is for an `Argument`'s `take`. `what` is what errors call the argument.

    @property
    def upcoming(self) -> nodes.Expression | nodes.Source | None:
        """The next argument as it is written, or None at the end of the call."""
        return self._left[0] if self._left else None

    @property
    def count_left(self) -> int:
        """How many arguments of the call have not been taken."""
        return len(self._left)

    @property
    def next_is_name(self) -> bool:
        return isinstance(self.upcoming, nodes.Reference)

    @property
    def next_is_quoted_model(self) -> bool:
        return self.context.is_model(nodes.Name(self.next_text))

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
                given = self.context.value(node)
                return given if isinstance(given, str) and not given.strip().isdecimal() else ""
        return ""

    def take(self, what: str) -> nodes.Expression | nodes.Source:
        """Take the next argument as it is written."""
        if not self._left:
            self.span = self._call.span
            raise self.error(f"{what} is missing")
        node = self._left.popleft()
        self.span = node.span
        return node

    def take_name(self, what: str) -> nodes.Name:
        """Take an object's name, bare or quoted."""
        if self.next_is_name:
            return cast(nodes.Reference, self.take(what)).parts[-1]
        return nodes.Name(self.take_text(what), span=self.span)

    def take_model(self, what: str) -> MiningModel:
        return self.model_named(self.take_name(what))

    def model_named(self, name: nodes.Name) -> MiningModel:
        """Find a model. A version is called `Churn VERSION 3`, so that results tell them apart."""
        model = self.context.model_to_read(name)
        if isinstance(self.context.with_version(name), nodes.VersionedName):
            return replace(model, name=f"{model.name} VERSION {model.version}")
        return model

    def take_source(self) -> tuple[nodes.Source, Rows] | None:
        """Take the next argument and bind its rows, if it is a source."""
        if not self.next_is_source:
            return None
        node = cast(nodes.Source, self.take("the source"))
        return node, self.rows_of(node)

    def take_value(self, what: str) -> Scalar:
        is_source, node = self.next_is_source, self.take(what)
        if isinstance(node, nodes.Reference):
            raise self.error(f"{what} must be a value, such as '{node.parts[-1].text}'")
        if is_source and not isinstance(node, nodes.Select | nodes.Singleton | nodes.Call):
            raise self.error(f"{what} must be a single value, not rows")
        return self._evaluate(cast(nodes.Expression, node), self.context)

    def take_as(self, what: str, data_type: DataType) -> Scalar:
        return converted(self.take_value(what), data_type, self.span)

    def take_text(self, what: str) -> str:
        if not isinstance(given := self.take_value(what), str):
            raise self.error(f"{what} must be text")
        return given

    def take_whole(self, what: str, low: int = 0, high: int | None = None) -> int:
        given = self.take_value(what)
        try:
            return whole_number(given, what, self.span, low, high)
        except BindError as error:
            raise self.error(error.message) from None

    def take_number(self, what: str) -> float:
        if not isinstance(given := self.take_as(what, DataType.DOUBLE), float):
            raise self.error(f"{what} must be a number")
        return given
