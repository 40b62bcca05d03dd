"""Running passes over chunks of data, on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import iadd
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from dmxlite.runtime.dask.cluster import Cluster

_Chunk = TypeVar("_Chunk")
_Result = TypeVar("_Result")
_Sum = TypeVar("_Sum", bound="NDArray[Any]")


class Chunks(Generic[_Chunk]):
    """Data in chunks, on which passes can be run. `load` makes a chunk from each item.

    With no cluster, each pass loads them afresh. A cluster's workers are sent each chunk once, in
    parcels of up to `most_together`, and keep it for as long as this object lives.
    """

    def __init__(
        self,
        items: Sequence[Any],
        load: Callable[[Any], _Chunk],
        cluster: Cluster | None,
        most_together: int = 16,
    ) -> None:
        self._items, self._load = items, load
        self._remote = None
        if cluster:
            from dmxlite.runtime.dask.remote import RemoteChunks

            self._remote = RemoteChunks.of(cluster, items, load, most_together)

    @staticmethod
    def of(
        chunks: Sequence[_Result], cluster: Cluster | None, most_together: int = 16
    ) -> Chunks[_Result]:
        """Wrap chunks that are already in memory."""
        return Chunks(chunks, lambda chunk: chunk, cluster, most_together)

    def map(
        self, work: Callable[[_Chunk], _Result], monitor: Monitor, stage: str | None = None
    ) -> Iterator[_Result]:
        """Yield the result of `work` on each chunk, in order.

        It may run twice on a chunk, or on a copy. All that it refers to goes to the workers with
        it, so it must not refer to the data.
        """
        if self._remote:
            results = self._remote.map(work, monitor)
        else:
            results = ordered_map(lambda item: work(self._load(item)), self._items)
        for done, result in enumerate(results, start=1):
            if stage is None:
                monitor.check()
            else:
                monitor.progress(stage, done / len(self._items))
            yield result


def summed(results: Iterator[list[_Sum]], add: Callable[[Any, Any], Any] = iadd) -> list[_Sum]:
    """Add up the chunks' arrays by position.

    Those of the first chunk are changed into the totals.
    """
    totals = next(results)
    for sums in results:
        for total, own in zip(totals, sums, strict=True):
            add(total, own)
    return totals
