"""How running work talks to whoever started it: notices, progress and cancellation."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import TYPE_CHECKING, NamedTuple, SupportsInt, TypeAlias, TypeVar

from dmxlite.errors import DataError, OperationalError, counted
from dmxlite.runtime.losses import Loss

if TYPE_CHECKING:
    from dmxlite.runtime.dask.cluster import Cluster

ProgressCallback: TypeAlias = Callable[[str, float], None]
_COUNTING = Lock()
_Item = TypeVar("_Item")


class Notice(NamedTuple):
    """A notice without its count, which is spelt only if there is a `noun`."""

    subject: str
    noun: str
    text: str
    loss: Loss | None

    def spelt(self, total: int) -> str:
        """Return the notice as users read it."""
        amount = f"{counted(total, self.noun)} " if self.noun else ""
        return f"{self.subject}{amount}{self.text}"


@dataclass(frozen=True)
class Monitor:
    """Collects one statement's notices, reports its progress, and says if it is cancelled.

    Any thread may call it. If it `is_strict`, a notice about lost data fails the statement.
    """

    on_progress: ProgressCallback | None = None
    cancelled: Event = field(default_factory=Event)
    cluster: "Cluster | None" = None  # Where work that can leave this machine is to run.
    subject: str = ""
    counts: Counter[Notice] = field(default_factory=Counter)
    is_strict: bool = False

    def about(self, subject: str) -> "Monitor":
        """Return this monitor with `subject` put before each notice and stage."""
        return replace(self, subject=f"{self.subject}{subject}: ")

    def apart(self) -> "Monitor":
        """Return this monitor with notices of its own, which the statement does not show."""
        return replace(self, subject="", counts=Counter(), is_strict=False)

    def notice(self, text: str, *, loss: Loss | None) -> None:
        """Add a notice, and say what data it reports as lost, if any. Repeats are shown once."""
        self.count(1, "", text, loss=loss)

    def count(self, number: SupportsInt, noun: str, text: str, *, loss: Loss | None) -> None:
        """Add to the notice `<total> <noun>s <text>`. Adding 0 says nothing."""
        if not int(number):
            return
        notice = Notice(self.subject, noun, text, loss)
        if loss and self.is_strict:
            message = f"strict mode allows no lost data: {notice.spelt(int(number))}"
            raise DataError(message, hint=loss.remedy)
        with _COUNTING:
            self.counts[notice] += int(number)

    def add_notices(self, counts: Counter[Notice]) -> None:
        """Take in what another monitor has counted, apart from this one or in another process."""
        for (subject, noun, text, loss), total in counts.items():
            replace(self, subject=subject).count(total, noun, text, loss=loss)

    @property
    def notices(self) -> list[str]:
        ordered = sorted(self.counts, key=lambda notice: notice[:3])
        return [notice.spelt(self.counts[notice]) for notice in ordered]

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
