"""EXPORT and IMPORT. Their machinery loads only when one of them runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from dmxlite.catalog.catalog import Outcome
from dmxlite.catalog.snapshot import Snapshot
from dmxlite.errors import ProgrammingError, bracket, counted
from dmxlite.runtime.monitor import Monitor

if TYPE_CHECKING:
    from dmxlite.catalog.records import BindFilters


def export_objects(chosen: Snapshot, path: Path, monitor: Monitor) -> str:
    from dmxlite.catalog.archive import write_archive

    write_archive(path, chosen, monitor)
    return f"exported {_summary(chosen)}"


def import_objects(snapshot: Snapshot, path: Path, bind_filters: "BindFilters") -> Outcome:
    from dmxlite.catalog.archive import read_archive

    found = read_archive(path, bind_filters)
    clashes = [
        *(
            f"MINING STRUCTURE {bracket(each.name)}"
            for key, each in found.structures.items()
            if key in snapshot.structures
        ),
        *(
            f"MINING MODEL {bracket(each.name)}"
            for key, each in found.models.items()
            if key in snapshot.models
        ),
        # Two exports may well depend on the same source.
        *(
            f"DATA SOURCE {bracket(each.name)}"
            for key, each in found.sources.items()
            if (own := snapshot.sources.get(key))
            and (own.location, own.folder.resolve(), own.options)
            != (each.location, each.folder.resolve(), each.options)
        ),
    ]
    if clashes:
        raise ProgrammingError(
            f"{path.name} holds {clashes[0]}, which exists already",
            hint=f"DROP {clashes[0]} first, or import into another catalog",
        )
    return Outcome(snapshot.putting(*found.objects), f"imported {_summary(found)}")


def _summary(objects: Snapshot) -> str:
    groups = {
        "structure": objects.structures,
        "model": objects.models,
        "data source": objects.sources,
    }
    return (
        ", ".join(counted(len(group), noun) for noun, group in groups.items() if group) or "nothing"
    )
