"""A small synthetic catalog, and ways to look at a folder from outside."""

import dataclasses
import json
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

import dmxlite

LOAD = "INSERT OR REPLACE INTO S (Id, Colour, Size, Bought) @rows"
PREDICT = "SELECT Bought FROM {} NATURAL PREDICTION JOIN (SELECT 'red' AS Colour) AS t"


def cases(answer="yes", count=60):
    """Red cases have the given answer, and no others do."""
    ids = np.arange(count)
    colours = np.where(ids % 2, "red", "blue")
    bought = np.where(ids % 2, answer, "no")
    return {"rows": pd.DataFrame({"Id": ids, "Colour": colours, "Size": ids / 2, "Bought": bought})}


def add_model(name, session=""):
    return f"""ALTER MINING STRUCTURE S ADD {session} MINING MODEL {name}
        (Id, Colour, Bought PREDICT) USING Microsoft_Naive_Bayes"""


def shop(folder=None):
    db = dmxlite.connect(folder)
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, Colour TEXT DISCRETE, Size DOUBLE CONTINUOUS,
          Bought TEXT DISCRETE) WITH HOLDOUT (20 PERCENT);
        {add_model("M")}; {add_model("N")}; {LOAD}""",
        cases(),
    )
    return db


def answer(db, model="M"):
    return db.execute(PREDICT.format(model)).fetchone()[0]


def state(db):
    """What each model answers, and what the cases hold. A whole catalog gives one value."""
    cached = db.execute("SELECT DISTINCT Bought FROM S.CASES WHERE Colour = 'red'").fetchall()
    return {answer(db), answer(db, "N"), *(row[0] for row in cached)}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def file_of(folder, name, part):
    objects = json.loads((folder / "catalog.json").read_text())["objects"]
    return next(folder / "objects" / each[part]["name"] for each in objects if each["name"] == name)


def resealed(manifest):
    """An edited manifest, with the checksum that it now needs."""
    return json.dumps(manifest | {"crc32": zlib.crc32(json.dumps(manifest["objects"]).encode())})


def assert_identical(saved, loaded):
    """Down to what a kernel is compiled for: dtype, layout and the writable flag."""
    if isinstance(saved, float):
        assert repr(float(saved)) == repr(loaded)
        return
    assert type(loaded) is type(saved)
    if dataclasses.is_dataclass(saved) and not isinstance(saved, type):
        for field in dataclasses.fields(saved):
            assert_identical(getattr(saved, field.name), getattr(loaded, field.name))
    elif isinstance(saved, tuple):
        for pair in zip(saved, loaded, strict=True):
            assert_identical(*pair)
    elif isinstance(saved, dict):
        assert_identical(tuple(saved.items()), tuple(loaded.items()))
    elif isinstance(saved, np.ndarray):
        np.testing.assert_array_equal(loaded, saved, strict=True)
        for flag in "C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE", "ALIGNED":
            assert loaded.flags[flag] == saved.flags[flag], flag
    elif isinstance(saved, pa.Array):
        assert loaded.equals(saved)
    else:
        assert loaded == saved


def saved_and_loaded(db, folder):
    """The model M and its structure, by way of an export and a catalog that is reopened."""
    model, names = db._catalog.snapshot.models["m"], {"file": str(folder / "m.dmb")}
    db.execute(f"EXPORT MINING STRUCTURE [{model.structure}] TO @file", names)
    dmxlite.connect(folder / "catalog").execute("IMPORT FROM @file", names)
    reopened = dmxlite.connect(folder / "catalog")
    loaded = reopened._catalog.snapshot.models["m"]
    for field in dataclasses.fields(model):
        assert_identical(getattr(model, field.name), getattr(loaded, field.name))
    return reopened
