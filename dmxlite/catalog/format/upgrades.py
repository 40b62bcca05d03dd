"""Bringing what an earlier version of the format saved up to the current one.

An upgrade edits a file's JSON and arrays before any class is built from them, so a model needs no
branch for old versions. It must not use the saved classes, which go on changing after it.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from dmxlite.algorithms.model import Model
from dmxlite.catalog.format.codec import FileArrays
from dmxlite.catalog.format.manifest import VERSION
from dmxlite.catalog.format.tree_upgrades import upgrade_trees

# Edits the JSON of one saved value in place. The values inside it have been upgraded already.
Upgrade: TypeAlias = Callable[[dict[str, Any], FileArrays], None]


def _upgrade_series_names(saved: dict[str, Any], _: FileArrays) -> None:
    """Turn a panel's only key column, if it has one, into a list of them."""
    saved["keys"] = [saved["keys"] | {"$": "series.KeyColumn"}] if saved["keys"] else []


# By the version that they read, then by the name under which a class is saved.
UPGRADES: Mapping[int, Mapping[str, Upgrade]] = {
    1: {"trees.Model": upgrade_trees},
    2: {
        "series.Names": _upgrade_series_names,
    },
}


def upgrade(saved: Any, arrays: list[pa.Array], version: int) -> None:
    """Edit a file's JSON and arrays in place, one version at a time."""
    for old in range(version, VERSION):
        _upgrade_within(saved, UPGRADES[old], FileArrays(arrays))


def mended(content: object, version: int) -> object:
    """Train again the parts of a model that an earlier version trained wrongly.

    No edit of the data can do that, so it comes last, once the model is built and checked.
    """
    return content.mended() if version == 1 and isinstance(content, Model) else content


def _upgrade_within(saved: Any, upgrades: Mapping[str, Upgrade], arrays: FileArrays) -> None:
    if isinstance(saved, list):
        for inner in saved:
            _upgrade_within(inner, upgrades, arrays)
    elif isinstance(saved, dict):
        # A mapping's keys are users' names, so its items are not a saved value of their own.
        fields = saved["items"] if saved["$"] == "mapping" else saved
        _upgrade_within([*fields.values()], upgrades, arrays)
        if change := upgrades.get(saved["$"]):
            change(saved, arrays)
