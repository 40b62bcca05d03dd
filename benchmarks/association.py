"""Microsoft_Association_Rules against pyfim, from rows of baskets and of items to the results."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import dmxlite
from benchmarks.races import Entry, Race, job, real_data

_RULE_TYPE = 8


def _ours(baskets: pd.DataFrame, items: pd.DataFrame, support: int, size: int) -> pa.Table:
    item_type = "LONG" if pd.api.types.is_integer_dtype(items["item"]) else "TEXT"
    *_, nodes = dmxlite.connect().executescript(
        f"""
        CREATE MINING MODEL M (basket LONG KEY, Items TABLE PREDICT (item {item_type} KEY))
          USING Microsoft_Association_Rules
            (MINIMUM_SUPPORT = @support, MAXIMUM_ITEMSET_SIZE = @size);
        INSERT INTO M (basket, Items (SKIP, item))
          SHAPE {{@baskets}} APPEND ({{@items}} RELATE basket TO basket) AS Items;
        SELECT NODE_TYPE, NODE_CAPTION, NODE_SUPPORT, NODE_PROBABILITY FROM M.CONTENT""",
        {"baskets": baskets, "items": items, "support": support, "size": size},
    )
    return nodes.to_arrow()


def _grouped_by_numpy(items: pd.DataFrame) -> list[list[Any]]:
    """The quickest way found, and it leans on each basket's rows being together."""
    keys, values = items["basket"].to_numpy(), items["item"].tolist()
    bounds = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return [values[start:stop] for start, stop in pairwise(bounds)]


def _pyfim(
    mine: Callable[..., list[Any]], items: pd.DataFrame, support: int, size: int
) -> list[Any]:
    """Rules alone, which spares the peer a second run for the itemsets that we also return."""
    baskets = _grouped_by_numpy(items)
    # Mode "o" counts a rule's support over both sides, as DMX does.
    return mine(
        baskets, target="r", supp=-support, conf=40, zmin=2, zmax=size, report="ac", mode="o"
    )


def _race(file: str, support: int, size: int) -> Race:
    import fim

    items = pd.read_csv(real_data(file))
    baskets = items[["basket"]].drop_duplicates().reset_index(drop=True)
    ours = Entry(
        partial(_ours, baskets, items, support, size),
        lambda nodes: nodes["NODE_TYPE"].to_pylist().count(_RULE_TYPE),
    )
    peers = {
        f"pyfim {mine.__name__}": Entry(partial(_pyfim, mine, items, support, size), len)
        for mine in (fim.apriori, fim.eclat, fim.fpgrowth)
    }
    return Race(ours, peers, "rules")


job("Rules: retail, support 44, size 3", 2)(partial(_race, "public/retail.csv.gz", 44, 3))
