"""PredictAssociation against recommenders over pyfim's rules, which has none of its own.

One item is hidden from each test basket, and a miss is when it is not among the five recommended.
"""

from collections import defaultdict
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.association import pyfim_rules
from benchmarks.baskets import SHAPE, Shop, tables_of, trained
from benchmarks.races import Entry, Race, job
from benchmarks.shapes import spell_count
from benchmarks.singletons import CALLS

_WANTED = 5
_TRAINING_BASKETS = 100_000
_ASK = f"SELECT FLATTENED t.basket, PredictAssociation(Items, {_WANTED}) AS r FROM M"
_NO_ITEM = -1


def _rules(items: pd.DataFrame, support: int) -> pd.DataFrame:
    """Best first. The commonest items are rules with no left side, to fill up short lists."""
    found = [
        (min(left), max(left) if len(left) > 1 else _NO_ITEM, right, chance)
        for right, left, _, chance in pyfim_rules("eclat", items, support)
    ]
    shares = items["item"].value_counts().head(_WANTED + 2) / items["basket"].nunique()
    found += [(_NO_ITEM, _NO_ITEM, item, share) for item, share in shares.items()]
    rules = pd.DataFrame(found, columns=["first", "second", "right", "chance"])
    return rules.sort_values("chance", ascending=False, ignore_index=True)


class _Sparse:
    """A product with [item, left side] finds what fires, and two sorts choose among that."""

    def __init__(self, rules: pd.DataFrame, item_count: int) -> None:
        from scipy import sparse

        lefts, left_of = np.unique(rules[["first", "second"]], axis=0, return_inverse=True)
        columns, places = np.nonzero(lefts != _NO_ITEM)
        ones = np.ones(len(columns), dtype=np.int8)
        self._lefts = sparse.csr_array(
            (ones, (lefts[columns, places], columns)), (item_count, len(lefts))
        )
        self._sizes = (lefts != _NO_ITEM).sum(axis=1).astype(np.int8)
        # Rank 0 stands for an item that the basket holds already.
        self._rights = np.append(0, rules["right"])
        self._rank_bits, self._item_bits = len(self._rights).bit_length(), item_count.bit_length()
        offers = self._rights[1:] << self._rank_bits | np.arange(1, len(rules) + 1)
        self._offers = sparse.csr_array((offers, (left_of, np.arange(len(rules)))))
        self._popular = offers[rules["first"] == _NO_ITEM]

    def __call__(self, keys: Any, items: Any) -> tuple[Any, Any]:
        from scipy import sparse

        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        offsets, ones = np.append(starts, len(keys)), np.ones(len(keys), dtype=np.int8)
        held = sparse.csr_array((ones, items, offsets), (len(starts), self._lefts.shape[0]))
        hits = held @ self._lefts
        fired = np.flatnonzero(hits.data == self._sizes[hits.indices])
        offers = self._offers[hits.indices[fired]]
        rank_bits, rank_mask = self._rank_bits, (1 << self._rank_bits) - 1
        shift = rank_bits + self._item_bits
        rows = np.arange(len(starts)) << shift
        offer_counts = np.diff(offers.indptr[np.searchsorted(fired, hits.indptr)])
        cells = np.concatenate(
            [
                rows.repeat(offer_counts) | offers.data,
                rows.repeat(np.diff(offsets)) | items << rank_bits,
                (rows[:, None] | self._popular).ravel(),
            ]
        )
        cells.sort()
        cells = cells[(np.diff(cells >> rank_bits, prepend=-1) != 0) & (cells & rank_mask != 0)]
        cells = np.sort(cells & (-1 << shift | rank_mask))
        owners = cells >> shift
        kept = np.append([True] * _WANTED, owners[_WANTED:] != owners[:-_WANTED])[: len(cells)]
        return keys[starts][owners[kept]], self._rights[cells[kept] & rank_mask]


def _polars(rules: Any, items: pd.DataFrame) -> tuple[Any, Any]:
    import polars as pl

    held, is_single = pl.from_pandas(items).lazy(), pl.col("second") == _NO_ITEM
    firsts = held.join(rules, left_on="item", right_on="first")
    fired = [
        firsts.filter(is_single),
        firsts.join(held, left_on=["basket", "second"], right_on=["basket", "item"], how="semi"),
        held.select("basket").unique().join(rules.filter(first=_NO_ITEM), how="cross"),
    ]
    best = (
        pl.concat(each.select("basket", "right", "rank") for each in fired)
        .group_by("basket", "right")
        .agg(pl.min("rank"))
        .join(held, left_on=["basket", "right"], right_on=["basket", "item"], how="anti")
        .sort("basket", "rank")
        .filter(pl.col("basket").ne_missing(pl.col("basket").shift(_WANTED)))
        .collect()
    )
    return best["basket"].to_numpy(), best["right"].to_numpy()


def _by_dictionary(rules_of: dict[Any, list[tuple[int, int]]], basket: list[int]) -> list[int]:
    lefts = chain([()], zip(basket), combinations(sorted(basket), 2))
    offers = sorted(offer for left in lefts for offer in rules_of.get(left, ()))
    return [*dict.fromkeys(item for _, item in offers if item not in basket)][:_WANTED]


def _test(shop: Shop, count: int) -> tuple[pd.DataFrame, Any]:
    """The baskets' items, and the one hidden from each basket of several; or else no item."""
    items = shop.items(count, 1)
    is_hidden = ~items["basket"].duplicated() & items["basket"].duplicated(keep="last")
    hidden = np.full(count, _NO_ITEM)
    hidden[items["basket"][is_hidden]] = items["item"][is_hidden]
    return items[~is_hidden].reset_index(drop=True), hidden


def _miss_rate(hidden: Any, recommended: tuple[Any, Any]) -> float:
    baskets, items = recommended
    return float(1 - np.count_nonzero(hidden[baskets] == items) / len(hidden))


def _models(shop: Shop, support: int) -> tuple[dmxlite.Connection, pd.DataFrame]:
    items = shop.items(_TRAINING_BASKETS, 0)
    return trained(tables_of(items), support), _rules(items, support)


def _batch(shop: Shop, count: int, support: int) -> Race:
    import polars as pl

    (db, rules), (items, hidden) = _models(shop, support), _test(shop, count)
    tables, misses = tables_of(items), partial(_miss_rate, hidden)

    def ours() -> list[Any]:
        result = db.execute(f"{_ASK} NATURAL PREDICTION JOIN {SHAPE} AS t", tables).to_arrow()
        return [column.to_numpy() for column in result.columns]

    columns = items["basket"].to_numpy(), items["item"].to_numpy()
    ranked = pl.from_pandas(rules).with_row_index("rank").lazy()
    peers = {
        "SciPy": Entry(partial(_Sparse(rules, shop.item_count), *columns), misses),
        "Polars": Entry(partial(_polars, ranked, items), misses),
    }
    return Race(Entry(ours, misses), peers, "miss rate")


def _singleton(peer: str) -> Race:
    shop = Shop()
    (db, rules), (items, hidden) = _models(shop, 100), _test(shop, CALLS)
    baskets = items.groupby("basket")["item"].agg(list).tolist()
    sparse, rules_of = _Sparse(rules, shop.item_count), defaultdict(list)
    for rank, first, second, right, _ in rules.itertuples():
        rules_of[tuple(item for item in (first, second) if item != _NO_ITEM)].append((rank, right))

    def ours(basket: list[int]) -> list[int]:
        rows = " UNION ".join(f"SELECT {item} AS item" for item in basket)
        query = f"""SELECT FLATTENED PredictAssociation(Items, {_WANTED}) FROM M
            NATURAL PREDICTION JOIN (SELECT ({rows}) AS Items) AS t"""
        return [item for (item,) in db.execute(query).fetchall()]

    def by_sparse(basket: list[int]) -> list[int]:
        return sparse(np.zeros(len(basket)), np.array(basket))[1].tolist()

    def entry(recommend: Any) -> Entry:
        return Entry(
            lambda: [*map(recommend, baskets)],
            lambda lists: 1 - sum(map(list.__contains__, lists, hidden)) / CALLS,
        )

    theirs = by_sparse if peer == "SciPy" else partial(_by_dictionary, rules_of)
    return Race(entry(ours), {peer: entry(theirs)}, "miss rate", CALLS)


for _shop, _count, _support, _oddity in (
    (Shop(), 1000, 100, ""),
    (Shop(), 100_000, 100, ""),
    (Shop(), 10**6, 100, ""),
    (Shop(item_count=50_000), 100_000, 20, ", 50,000 items"),
):
    job(f"Rules: recommend for {spell_count(_count)} baskets{_oddity}")(
        partial(_batch, _shop, _count, _support)
    )
job("Rules: singleton")(partial(_singleton, "SciPy"))
job("Rules: singleton, against a loop written for it")(partial(_singleton, "Python dictionary"))
