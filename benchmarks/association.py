"""Microsoft_Association_Rules against pyfim, from rows of baskets and of items to the results."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.baskets import Shop, tables_of, trained
from benchmarks.races import Entry, Race, job, real_data
from benchmarks.shapes import spell_count

_RULE_TYPE = 8
_NODES = "SELECT NODE_TYPE, NODE_CAPTION, NODE_SUPPORT, NODE_PROBABILITY FROM M.CONTENT"


def _ours(tables: dict[str, pd.DataFrame], support: int, size: int) -> pa.Table:
    return trained(tables, support, size).execute(_NODES).to_arrow()


def _grouped_by_numpy(items: pd.DataFrame) -> list[list[int]]:
    """The quickest way found, and it leans on each basket's rows being together."""
    keys, values = items["basket"].to_numpy(), items["item"]
    numbers = (values if values.dtype.kind == "i" else pd.factorize(values)[0]).tolist()
    bounds = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return [numbers[start:stop] for start, stop in pairwise(bounds)]


def pyfim_rules(miner: str, items: pd.DataFrame, support: int, size: int = 3) -> list[Any]:
    """Rules alone, which spares the peer a second run for the itemsets that we also return.

    Each is its right side, its left side, its support and its probability.
    """
    import fim

    baskets = _grouped_by_numpy(items)
    # Mode "o" counts a rule's support over both sides, as DMX does.
    return getattr(fim, miner)(
        baskets, target="r", supp=-support, conf=40, zmin=2, zmax=size, report="ac", mode="o"
    )


def _race(make: Callable[[], pd.DataFrame], support: int, size: int = 3) -> Race:
    import fim  # noqa: F401  Not to be timed.

    items = make()
    ours = Entry(
        partial(_ours, tables_of(items), support, size),
        lambda nodes: nodes["NODE_TYPE"].to_pylist().count(_RULE_TYPE),
    )
    peers = {
        f"pyfim {miner}": Entry(partial(pyfim_rules, miner, items, support, size), len)
        for miner in ("apriori", "eclat", "fpgrowth")
    }
    return Race(ours, peers, "rules")


def _public(name: str) -> pd.DataFrame:
    return pd.read_csv(real_data(f"public/{name}.csv.gz"))


for _shop, _count, _support, _oddity in (
    (Shop(), 1000, 5, ""),
    (Shop(), 100_000, 100, ""),
    (Shop(), 10**6, 1000, ""),
    (Shop(item_count=50_000), 100_000, 20, ", 50,000 items"),
    (Shop(item_count=100, bundles_each=12), 100_000, 5000, ", dense"),
):
    job(f"Rules: train on {spell_count(_count)} baskets{_oddity}")(
        partial(_race, partial(_shop.items, _count, 0), _support)
    )
job("Rules: train on retail")(partial(_race, partial(_public, "retail"), 44))
job("Rules: train on mushroom")(partial(_race, partial(_public, "mushroom"), 812, 4))
