"""How running work talks to whoever started it: notices, progress and cancellation."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import TYPE_CHECKING, SupportsInt, TypeAlias, TypeVar

from dmxlite.errors import OperationalError, counted

if TYPE_CHECKING:
    from dmxlite.runtime.dask.cluster import Cluster

ProgressCallback: TypeAlias = Callable[[str, float], None]
_COUNTING = Lock()
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Monitor:
    """Collects one statement's notices, reports its progress, and says if it is cancelled.

    Any thread may call it.
    """

    on_progress: ProgressCallback | None = None
    cancelled: Event = field(default_factory=Event)
    cluster: "Cluster | None" = None  # Where work that can leave this machine is to run.
    subject: str = ""
    counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def about(self, subject: str) -> "Monitor":
        """Return this monitor with `subject` put before each notice and stage."""
        return replace(self, subject=f"{self.subject}{subject}: ")

    def apart(self) -> "Monitor":
        """Return this monitor with notices of its own, which the statement does not show."""
        return replace(self, subject="", counts=Counter())

    def notice(self, text: str) -> None:
        """Add a notice. It is shown once, however often it is added."""
        self.count(1, "", text)

    def count(self, number: SupportsInt, noun: str, text: str) -> None:
        """Add to the notice `<total> <noun>s <text>`. Adding 0 says nothing."""
        if int(number):
            with _COUNTING:
                self.counts[self.subject, noun, text] += int(number)

    def add_notices(self, counts: Counter[tuple[str, str, str]]) -> None:
        """Take in what a monitor in another process has counted."""
        with _COUNTING:
            self.counts.update(counts)

    @property
    def notices(self) -> list[str]:
        return [
            f"{subject}{counted(total, noun)} {text}" if noun else f"{subject}{text}"
            for (subject, noun, text), total in sorted(self.counts.items())
        ]

    def check(self) -> None:
        """Stop here if the statement was cancelled. Call it between chunks."""
        if self.cancelled.is_set():
            raise OperationalError("the statement was cancelled")

    def progress(self, stage: str, share_done: float) -> None:
        """Report how much of a stage is done, and stop here if the statement was cancelled."""
        self.check()
        if self.on_progress:
            self.on_progress(f"{self.subject}{stage}", share_done)

    def tracked(
        self,
        stage: str,
        items: Iterable[_Item],
        total: int,
        size: Callable[[_Item], int] = lambda _: 1,
    ) -> Iterator[_Item]:
        """Yield the items and report progress. Each counts as done once the next is asked for."""
        done = 0
        self.progress(stage, 0)
        for item in items:
            yield item
            done += size(item)
            self.progress(stage, done / max(total, done, 1))
