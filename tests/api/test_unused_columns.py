"""A prediction join looks only at the columns that its model uses."""

import pandas as pd
import polars as pl
import pytest

import dmxlite
from dmxlite.engine.query import batches
from tests.api.people import CREATE, INSERT, JOIN, people

TOWNS = ["Ely", "Ely", "Bath"]
ROWS = pd.DataFrame({"Id": [1, 2, 3], "Age": [20.0, 50.0, 30.0], "Town": TOWNS})
ANSWERS = [(1, "yes"), (2, "no"), (3, "yes")]


def tree_of_age(**options):
    db = dmxlite.connect(**options)
    db.execute(CREATE)
    db.execute(INSERT, {"rows": people()})
    return db


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas])
def test_an_unused_input_gives_no_notice_and_can_still_be_selected(make):
    db, given = tree_of_age(), {"rows": make(ROWS)}
    result = db.execute(JOIN, given)
    assert result.fetchall() == ANSWERS and result.notices == []
    assert db.execute(JOIN.replace("t.Id", "t.TOWN"), given).to_arrow()[0].to_pylist() == TOWNS
    assert db.execute(JOIN.replace("t.Id", "t.*"), given).to_arrow()[2].to_pylist() == TOWNS
    assert db.execute(f"{JOIN} WHERE Town = 'Bath'", given).fetchall() == ANSWERS[2:]


def test_a_column_that_cannot_be_read_matters_only_if_it_is_named():
    db, given = tree_of_age(), {"rows": ROWS.assign(Notes=[[1], 2, [3]])}
    assert db.execute(JOIN, given).fetchall() == ANSWERS
    with pytest.raises(dmxlite.DataError, match="2 is not a list"):
        db.execute(JOIN.replace("t.Id", "t.Notes"), given)


def test_strict_mode_and_singletons_still_check_every_input():
    with pytest.raises(dmxlite.DataError, match=r"2 values of \[Town\] read as missing"):
        tree_of_age(strict=True).execute(JOIN, {"rows": ROWS})
    written = JOIN.replace("@rows", "(SELECT 1 AS Id, 20 AS Age, 'Ely' AS Town)")
    assert "1 value of [Town]" in tree_of_age().execute(written).notices[0]


def test_an_unused_input_still_counts_as_mapped():
    db = tree_of_age()
    only_town = db.execute(JOIN, {"rows": ROWS.drop(columns="Age")})
    assert only_town.notices[0].endswith("no such column: [Age]")
    assert "[Town]" in db.execute(JOIN, {"rows": ROWS.drop(columns="Town")}).notices[0]


def test_the_parts_of_a_batch_share_its_conversion(monkeypatch):
    monkeypatch.setattr(batches, "_CELLS_PER_BATCH", 6)
    monkeypatch.setattr(batches, "_COLUMNS_PER_PART", 1)
    monkeypatch.setenv("DMXLITE_THREADS", "3")
    db, rows = tree_of_age(), people(40)
    answers = db.execute(JOIN, {"rows": rows}).to_pandas()
    assert list(answers["Bought"]) == list(rows["Bought"])
    rows.loc[32, "Age"] = -1e200
    with pytest.raises(dmxlite.DataError, match=r"\[Age\], row 33: -1e\+200 is too large"):
        db.execute(JOIN, {"rows": rows}).fetchall()
