"""Reports on large models: the time to write one, its size, and the time until it is drawn."""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import MissingDataError, Reading, job
from benchmarks.synthetic import CONTINUOUS, DISCRETE, mixed_cases, trained


def _million_cases() -> dmxlite.Connection:
    db, cases = dmxlite.connect(), mixed_cases(1_000_000)
    discrete, continuous = ", ".join(DISCRETE), ", ".join(CONTINUOUS)
    declared = [f"{name} TEXT DISCRETE" for name in DISCRETE]
    declared += [f"{name} DOUBLE CONTINUOUS" for name in CONTINUOUS]
    db.execute(
        f"CREATE MINING STRUCTURE M (id LONG KEY, {', '.join(declared)}, y LONG DISCRETE, "
        "z DOUBLE CONTINUOUS) WITH HOLDOUT (30 PERCENT) VALIDATION (10 PERCENT)"
    )
    for algorithm, columns in {
        "Decision_Trees": f"{discrete}, {continuous}, y PREDICT",
        "Naive_Bayes": f"{discrete}, y PREDICT",
        "Logistic_Regression": f"{discrete}, {continuous}, y PREDICT",
        "Linear_Regression": f"{continuous}, z PREDICT",
        "Clustering": f"{discrete}, {continuous}",
    }.items():
        model = f"{algorithm} (id, {columns}) USING Microsoft_{algorithm}"
        db.execute(f"ALTER MINING STRUCTURE M ADD MINING MODEL {model}")
    db.execute(f"INSERT INTO M ({', '.join(cases.columns)}) @rows", {"rows": cases})
    return db


def _large_tree() -> dmxlite.Connection:
    """Each mix of three inputs' states has a target of its own, so that each gets a leaf."""
    random = np.random.default_rng(0)
    inputs = random.integers(0, 18, (3, 400_000))
    target = random.integers(0, 4, (18, 18, 18))[tuple(inputs)]
    cases = pd.DataFrame({"id": np.arange(len(target)), **dict(zip("abc", inputs, strict=True))})
    db = trained(cases.assign(y=target), "Microsoft_Decision_Trees (SPLIT_METHOD = 2)")
    _require(db, "NODE_TYPE > 1", 5000)
    return db


def _many_rules() -> dmxlite.Connection:
    baskets, items = np.nonzero(np.random.default_rng(0).random((20_000, 60)) < 0.25)
    db = dmxlite.connect()
    db.executescript(
        """
        CREATE MINING MODEL M (id LONG KEY, Items TABLE PREDICT (Item TEXT KEY))
        USING Microsoft_Association_Rules (MINIMUM_SUPPORT = 0.01, MINIMUM_PROBABILITY = 0.1);
        INSERT INTO M (id, Items (SKIP, Item))
        SHAPE { @baskets } APPEND ({ @items } RELATE id TO id) AS Items""",
        {
            "baskets": pd.DataFrame({"id": np.arange(20_000)}),
            "items": pd.DataFrame({"id": baskets, "item": [f"Product {item}" for item in items]}),
        },
    )
    _require(db, "NODE_TYPE = 8", 100_000)
    return db


def _require(db: dmxlite.Connection, condition: str, least: int) -> None:
    found = len(db.execute(f"SELECT NODE_TYPE FROM M.CONTENT WHERE {condition}").to_arrow())
    assert found >= least, f"the model has only {found} nodes"


def _seconds_to_open(path: Path, chromium: str) -> float:
    """From asking for the file until the first model's viewer is painted."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("nav .model").first.click()
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def _readings(train: Callable[[], dmxlite.Connection]) -> dict[str, Reading]:
    if not (chromium := shutil.which("chromium")):
        raise MissingDataError("needs chromium on PATH")
    with tempfile.TemporaryDirectory() as folder:
        db, path, start = train(), Path(folder) / "report.html", time.perf_counter()
        db.execute("CALL SystemWriteReport(M, @path)", {"path": str(path)})
        return {
            "writing": Reading(time.perf_counter() - start, 10, " s"),
            "size": Reading(path.stat().st_size / 1e6, 15, " MB"),
            "opening": Reading(_seconds_to_open(path, chromium), 3, " s"),
        }


_SUBJECTS = {
    "five models of 1M cases": _million_cases,
    "a 5,000-node tree": _large_tree,
    "100,000 rules": _many_rules,
}
for _subject, _train in _SUBJECTS.items():
    job(f"Report on {_subject}")(partial(_readings, _train))
