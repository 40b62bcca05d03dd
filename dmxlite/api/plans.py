"""The cache of singleton queries' plans, which are reused when only their values differ.

Most applications build each query by pasting values into the same text. With those literals masked
the text is a key, so that such a query costs neither parsing nor binding.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from threading import Lock
from typing import Any, Generic, TypeVar

from dmxlite.api.predicting import CasePlan
from dmxlite.catalog.snapshots import Snapshot
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.queries import Arguments, Query
from dmxlite.engine.select import ReusablePlan
from dmxlite.errors import Span
from dmxlite.syntax import nodes
from dmxlite.syntax.script import literal_value, mask_literals

_Value = TypeVar("_Value")
_MOST_PLANS = 256
_LONGEST_TEXT = 50_000
_MOST_CHARACTERS = 500_000  # A plan takes up to 250 bytes for each.
_FEW_CHARACTERS = 5_000  # For a cache of which a server has one for each session.
_mask_again = lru_cache(maxsize=16)(mask_literals)


class _Recent(Generic[_Value]):
    """Keeps the values that were last used, up to a count and to a total length of their texts."""

    def __init__(self, most_characters: int) -> None:
        self._entries: OrderedDict[Hashable, tuple[_Value, int]] = OrderedDict()
        self._characters_left = most_characters
        self._lock = Lock()

    def get(self, key: Hashable) -> _Value | None:
        with self._lock:
            if (found := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return found[0]

    def put(self, key: Hashable, value: _Value, characters: int) -> None:
        with self._lock:
            self._characters_left += self._entries.pop(key, (value, 0))[1] - characters
            self._entries[key] = value, characters
            while len(self._entries) > _MOST_PLANS or self._characters_left < 0:
                self._characters_left += self._entries.popitem(last=False)[1][1]


@dataclass(frozen=True)
class _Template:
    """Says which of a text's values are the plan's arguments, and which are built into the plan."""

    fragments: tuple[str, ...]  # Other texts have the same values in the same places.
    # A literal's number, a parameter's name, or a literal that is not masked, such as NULL.
    arguments: tuple[int | str | nodes.Literal, ...]
    fixed_literals: tuple[int, ...]
    fixed_parameters: tuple[str, ...]

    def read(
        self, literals: list[str], parameters: Mapping[str, Any]
    ) -> tuple[Hashable, Arguments]:
        """Return the key of the plan for these values, and the arguments to run it with."""
        values = [
            parameters[argument]
            if isinstance(argument, str)
            else (
                literal_value(literals[argument]) if isinstance(argument, int) else argument.value
            )
            for argument in self.arguments
        ]
        fixed = [literals[position] for position in self.fixed_literals]
        fixed += [repr(parameters[name]) for name in self.fixed_parameters]
        return (self, *map(type, values), *fixed), values


class PlanCache:
    """The plans that were bound against one snapshot of the catalog. Threads may share it."""

    def __init__(self, most_characters: int) -> None:
        self._templates: _Recent[_Template] = _Recent(most_characters)
        self._plans: _Recent[Query] = _Recent(most_characters)
        self._case_plans: _Recent[CasePlan] = _Recent(most_characters)

    def case_plan(self, name: str, top: int, context: Callable[[], Context]) -> CasePlan:
        """Return the plan of `Connection.predict` for a model, and bind it if there is none."""
        if (plan := self._case_plans.get((name, top))) is None:
            plan = CasePlan(name, top, context())
            self._case_plans.put((name, top), plan, _FEW_CHARACTERS)
        return plan

    def find(self, text: str, parameters: Mapping[str, object]) -> tuple[Query, Arguments] | None:
        """Return a plan that fits a statement, and the arguments to run it with; or None."""
        if len(text) > _LONGEST_TEXT:
            return None
        fragments, literals = _mask_again(text)
        if (template := self._templates.get(fragments)) is None:
            return None
        try:
            key, arguments = template.read(literals, parameters)
        except KeyError:  # A parameter is missing, which binding will explain.
            return None
        plan = self._plans.get(key)
        return (plan, arguments) if plan else None

    def keep(self, plan: ReusablePlan, context: Context) -> None:
        """Remember a plan, unless it is volatile, holds a sub-select's value or has a long text."""
        if len(context.text) > _LONGEST_TEXT or plan.is_volatile or context.subquery_values:
            return
        fragments, literals = mask_literals(context.text)
        template = _template(fragments, literals, plan, context)
        fixed = (context.parameters[name] for name in template.fixed_parameters)
        characters = len(context.text) + sum(len(repr(value)) for value in fixed)
        self._templates.put(fragments, template, len(context.text))
        self._plans.put(template.read(literals, context.parameters)[0], plan.query, characters)


class CurrentPlans:
    """Holds the `PlanCache` of the snapshot that was last asked for."""

    def __init__(self, is_small: bool = False) -> None:
        self._most_characters = _FEW_CHARACTERS if is_small else _MOST_CHARACTERS
        self._current: tuple[Snapshot, PlanCache] | None = None

    def of(self, snapshot: Snapshot) -> PlanCache:
        """Return a snapshot's cache. Another snapshot's plans are dropped."""
        current = self._current
        if current is None or current[0] is not snapshot:
            current = self._current = snapshot, PlanCache(self._most_characters)
        return current[1]

    def clear(self) -> None:
        """Drop all the plans, and with them their hold on the snapshot's models."""
        self._current = None


def _template(
    fragments: tuple[str, ...], literals: list[str], plan: ReusablePlan, context: Context
) -> _Template:
    pieces = [piece for pair in zip(fragments, literals, strict=False) for piece in pair]
    ends = list(accumulate(map(len, pieces)))
    numbers = {
        Span(*span): position
        for position, span in enumerate(zip(ends[::2], ends[1::2], strict=True))
    }
    arguments = tuple(
        node.name.lower() if isinstance(node, nodes.Parameter) else numbers.get(node.span, node)
        for node in plan.arguments
    )
    free = {argument for argument in arguments if isinstance(argument, int)}
    fixed_literals = tuple(position for position in range(len(literals)) if position not in free)
    fixed_parameters = tuple(sorted(plan.fixed_parameters & context.parameters.keys()))
    return _Template(fragments, arguments, fixed_literals, fixed_parameters)
