"""Making names unique, by putting a number after those that are taken."""

from collections import Counter
from collections.abc import Iterable, Sequence


class UniqueNames:
    """Hands out names, no two of which are alike. The second `Age` is `Age_2`.

    `separator` stands before the number. A name is cut so that it has at most `longest`
    characters, number and all. Unless `match_case` is set, `Age` and `age` are alike.
    """

    def __init__(
        self,
        taken: Iterable[str] = (),
        *,
        separator: str = "_",
        longest: int | None = None,
        match_case: bool = False,
    ) -> None:
        self._separator = separator
        self._longest = longest
        self._match_case = match_case
        self._taken = set(map(self.key, taken))
        self._repeats: Counter[str] = Counter()

    def take(self, wanted: str) -> str:
        """Return `wanted`, or its first numbered form that is free, and mark that as taken."""
        name = wanted[: self._longest]
        while self.key(name) in self._taken:
            self._repeats[wanted] += 1
            ending = f"{self._separator}{self._repeats[wanted] + 1}"
            name = wanted[: self._longest and self._longest - len(ending)] + ending
        self._taken.add(self.key(name))
        return name

    def key(self, name: str) -> str:
        """Return the form in which names are compared."""
        return name if self._match_case else name.lower()


def unique_names(names: Sequence[str], *, as_keys: bool = False) -> list[str]:
    """Number the repeats among column names, without taking a name that another column has.

    A query ignores letter case and cannot write an empty name, so that is numbered too. With
    `as_keys` the names are for a dict or a JSON object, where case counts and empty is allowed.
    """
    free = UniqueNames(names, match_case=as_keys)
    seen = set() if as_keys else {""}
    unique = []
    for name in names:
        key = free.key(name)
        unique.append(free.take(name) if key in seen else name)
        seen.add(key)
    return unique
