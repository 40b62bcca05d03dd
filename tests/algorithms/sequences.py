"""Synthetic visits from planted chains, and the statements that the sequence tests share."""

import numpy as np
import pandas as pd

import dmxlite

PAGES = ["a", "b", "c", "d"]
JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
CLICKS = "Clicks TABLE PREDICT (Step LONG KEY SEQUENCE, Page TEXT DISCRETE PREDICT)"
WEIGHTS = np.array([0.5, 0.3, 0.2])


def planted_chain(shift):
    """[from, to], with 0 for the start and the end. It mostly moves `shift` pages on."""
    chain = np.zeros((5, 5))
    chain[0, 1:] = np.roll([0.7, 0.1, 0.1, 0.1], shift)
    chain[1:, 0] = 0.1
    chain[1:, 1:] = 0.05 + 0.7 * np.roll(np.eye(4), shift, axis=1)
    return chain


def frame_of(paths, **columns):
    """A path is a string of one-letter pages, or a list of pages."""
    clicks = [[{"Step": at, "Page": page} for at, page in enumerate(path)] for path in paths]
    return pd.DataFrame({"Id": range(len(paths)), **columns, "Clicks": clicks})


def planted_visits(count, seed=1):
    random = np.random.default_rng(seed)
    kinds = random.choice(3, count, p=WEIGHTS)
    running, paths = [planted_chain(kind).cumsum(axis=1) for kind in range(3)], []
    for kind in kinds:
        path, state = "", 0
        while state := np.searchsorted(running[kind][state, :-1], random.random(), side="right"):
            path += PAGES[state - 1]
        paths.append(path)
    return paths, kinds


def train(frame, settings="", columns="", clicks=CLICKS, **options):
    """The connection, and the notices of training."""
    names = ", ".join(frame.columns).replace("Clicks", "Clicks (Step, Page)")
    db = dmxlite.connect(**options)
    db.execute(
        f"""CREATE MINING MODEL M (Id LONG KEY, {columns} {clicks})
        USING Microsoft_Sequence_Clustering ({settings}) WITH DRILLTHROUGH"""
    )
    return db, db.execute(f"INSERT INTO M ({names}) @rows", {"rows": frame}).notices


def ask(db, items, paths, **columns):
    return db.execute(f"SELECT {items} {JOIN}", {"rows": frame_of(paths, **columns)}).fetchall()


def content(db):
    return db.execute("SELECT * FROM M.CONTENT").to_pandas().set_index("NODE_UNIQUE_NAME")


def chain_of(nodes, parent, figure="PROBABILITY"):
    """The transition rows below a cluster or the root, as [from, to]."""
    parents = nodes.PARENT_UNIQUE_NAME
    [level] = nodes.index[(parents == parent) & (nodes.NODE_TYPE == 13)]
    rows = nodes.NODE_DISTRIBUTION[parents == level]
    return np.array([[entry[figure] for entry in row] for row in rows])


def steps_of(path):
    states = [0, *(PAGES.index(page) + 1 for page in path), 0]
    return states[:-1], states[1:]


def counts_of(paths):
    counts = np.zeros((5, 5))
    for path in paths:
        np.add.at(counts, steps_of(path), 1)
    return counts
