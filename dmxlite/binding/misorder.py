"""Finding the columns of an INSERT's list whose names say that they are in the wrong order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dmxlite.binding.names import loosely
from dmxlite.cases.store import SourceColumn
from dmxlite.errors import BindError, bracket
from dmxlite.execution.values import Heading, TableType
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes


class _Misfit(NamedTuple):
    """A listed column that gets one source column while another has its name."""

    name: nodes.Name
    given: str
    is_swapped: bool  # It is one of two or more that have each other's.

    def __str__(self) -> str:
        return f"{self.name} gets the source's {bracket(self.given)}"


def check_order(
    listed: Sequence[nodes.InsertColumn],
    feeds: Mapping[str, SourceColumn],
    source: Sequence[Heading],
    monitor: Monitor,
    is_repeat: bool = False,
) -> None:
    """Refuse columns that have each other's data, and give a notice of lesser misfits.

    A saved INSERT that `is_repeat`ed cannot be corrected, so it gets only notices.
    """
    misfits = list(_misfits(listed, feeds, source))
    if not is_repeat and (swapped := [each for each in misfits if each.is_swapped]):
        first = swapped[0]
        raise BindError(
            f"columns go by position, so {' and '.join(map(str, swapped))}",
            span=first.name.span,
            hint="list them in the source's order; if this is meant, rename them in the source, "
            f"as in SELECT {bracket(first.given)} AS {first.name}",
        )
    for each in misfits:
        monitor.notice(f"columns go by position, so {each} and not the one of its own name")


def _misfits(
    listed: Sequence[nodes.InsertColumn],
    feeds: Mapping[str, SourceColumn],
    source: Sequence[Heading],
) -> Iterator[_Misfit]:
    offered = [loosely(heading.name) for heading in source]
    positions = {name: position for position, name in enumerate(offered)}
    wanted: dict[int, int] = {}  # By a misfit's position, that of its namesake in the source.
    for declared, feed in feeds.items():
        entry, heading = listed[feed.position], source[feed.position]
        assert entry.name is not None
        own = [loosely(entry.name.text), loosely(declared)]  # A model may have aliased it.
        namesakes = [positions[name] for name in own if name in positions]
        if namesakes and offered[feed.position] not in own:
            wanted[feed.position] = namesakes[0]
        if isinstance(heading.type, TableType):
            inner = {name: SourceColumn(position, {}) for name, position in feed.fields.items()}
            yield from _misfits(entry.nested, inner, heading.type.columns)
    swapped = _in_cycles(wanted)
    for position in wanted:
        name = listed[position].name
        assert name is not None
        yield _Misfit(name, source[position].name, position in swapped)


def _in_cycles(following: Mapping[int, int]) -> set[int]:
    """The positions to which `following` leads back."""
    cyclic: set[int] = set()
    seen: set[int] = set()
    for position in following:
        path = []
        while position in following and position not in seen:
            seen.add(position)
            path.append(position)
            position = following[position]
        if position in path:
            cyclic.update(path[path.index(position) :])
    return cyclic
