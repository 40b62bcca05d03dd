"""Order derived fields, whose chains can be too long to follow by recursion."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item", bound=Hashable)


def needs_first(wanted: _Item, needs: Callable[[_Item], Iterable[_Item]]) -> Iterator[_Item]:
    """Yield, once each, all that `wanted` needs and then itself, each after its own needs."""
    seen, path = {wanted}, [(wanted, iter(needs(wanted)))]
    while path:
        item, waiting = path[-1]
        if (needed := next((need for need in waiting if need not in seen), None)) is None:
            path.pop()
            yield item
        else:
            seen.add(needed)
            path.append((needed, iter(needs(needed))))
