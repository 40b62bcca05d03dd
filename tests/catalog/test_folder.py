"""A catalog in a folder: what it keeps, what it reads, and what it refuses."""

import json
import re
import shutil
from datetime import datetime

import pandas as pd
import pytest

import dmxlite
from dmxlite import OperationalError, connect
from dmxlite.cli import main
from tests.catalog.shop import (
    LOAD,
    PREDICT,
    add_model,
    answer,
    cases,
    contents,
    file_of,
    resealed,
    state,
)

CHANGE = "CREATE DATA SOURCE D FROM 'data'"


def test_the_command_keeps_a_catalog(folder, capsys):
    options = ["--catalog", "new/models", "--format", "csv"]
    connect(folder).execute("EXPORT MINING MODEL M TO 'm.dmb'")
    assert main(["run", "-c", "IMPORT FROM 'm.dmb'", *options]) == 0
    assert main(["run", "-c", PREDICT.format("M"), *options]) == 0
    assert capsys.readouterr().out.split() == ["Bought", "yes"]


def test_a_prediction_reads_no_other_model_and_no_cases(folder):
    for name, part in ("S", "content"), ("N", "content"), ("N", "definition"):
        file_of(folder, name, part).unlink()
    assert answer(connect(folder)) == "yes"


def test_only_what_changed_is_written(folder):
    def written_by(statement):
        before = contents(folder)
        connect(folder).execute(statement)
        return {
            folder / name for name, data in contents(folder).items() if before.get(name) != data
        }

    manifest = folder / "catalog.json"
    assert written_by("DROP MINING MODEL IF EXISTS Other") == set()
    relabel = "UPDATE M.CONTENT SET NODE_CAPTION = 'x'"
    assert written_by(relabel) == {manifest, file_of(folder, "M", "definition")}
    assert written_by(add_model("O")) == {manifest, file_of(folder, "O", "definition")}
    trained = written_by("INSERT INTO MINING MODEL O")
    assert trained == {
        manifest,
        *(file_of(folder, "O", part) for part in ("definition", "content")),
    }
    assert written_by("DROP MINING STRUCTURE S") == {manifest}
    assert list(contents(folder)) == ["catalog.json"]


def test_a_filter_keeps_its_parameters_values(tmp_path):
    connect(tmp_path).executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Name TEXT DISCRETE, Seen DATE CONTINUOUS,
          Items TABLE (Item TEXT KEY, Price DOUBLE CONTINUOUS));
        ALTER MINING STRUCTURE S ADD MINING MODEL M
          (Id, Name PREDICT, Items (Item) WITH FILTER (Price > @low)) USING Microsoft_Naive_Bayes
          WITH DRILLTHROUGH, FILTER (Name <> @name AND Seen > @since AND EXISTS (Items))""",
        {"low": -1e-7, "name": "O'Neil", "since": datetime(2020, 1, 1, 12)},
    )
    rows = pd.DataFrame(
        {
            "Id": [1, 2, 3, 4],
            "Name": ["O'Neil", "a", "b", "c"],
            "Seen": [datetime(2020, 1, 1, hour) for hour in (13, 11, 13, 13)],
            "Items": [[{"Item": "x", "Price": price}] for price in (0.0, 0.0, -1.0, 0.0)],
        }
    )
    load = "INSERT INTO S (Id, Name, Seen, Items (Item, Price)) @rows"
    connect(tmp_path).execute(load, {"rows": rows})
    assert connect(tmp_path).execute("SELECT Id FROM M.CASES").fetchall() == [(4,)]


def test_a_saved_source_and_insert_run_again_from_another_folder(folder, monkeypatch):
    (folder.parent / "data").mkdir()
    cases("old")["rows"].to_csv("data/t.csv", index=False)
    connect(folder).executescript(
        f"{CHANGE}; {LOAD.replace('@rows', '')} OPENQUERY(D, 'SELECT * FROM t')"
    )
    cases("new")["rows"].to_csv("data/t.csv", index=False)
    monkeypatch.chdir(folder)
    connect(".").execute("INSERT OR REPLACE INTO S")
    assert state(connect(folder)) == {"new"}


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://ann:hunter2@db.invalid/shop",
        "postgresql://ann:hunter2/${REST}@db.invalid/shop",
        "postgresql://db.invalid/shop?password=hunter2",
        "host=db.invalid password=hunter2",
        "Server=db.invalid;Pwd={hunter2};",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
        "postgresql://ann:it''s-hunter2@host/shop",
        "mssql+pyodbc://host/shop?api_key=hunter2",
        "Driver=x;AccountKey=hunter2;Server=host",
    ],
)
def test_a_location_with_a_password_is_refused(folder, location):
    before, db = contents(folder), connect(folder)
    with pytest.raises(OperationalError, match=r"(?s)\[D\].*password.*\$\{VAR\}") as raised:
        db.execute(f"CREATE DATA SOURCE D FROM '{location}'")
    assert "hunter2" not in str(raised.value)
    assert contents(folder) == before
    variable = re.sub(r"(it''s-)?hunter2(/\$\{REST\})?", "${PW}", location)
    assert db.execute(f"CREATE DATA SOURCE D FROM '{variable}'").status


def test_an_insert_with_a_password_is_not_remembered(folder):
    connect(folder).execute(
        f"{LOAD} /* was OPENROWSET('p', 'UID=ann;PWD=hunter2', 'q') */", cases()
    )
    assert not any(b"hunter2" in data for data in contents(folder).values())
    with pytest.raises(dmxlite.ProgrammingError, match="held a password"):
        connect(folder).execute("INSERT OR REPLACE INTO S", cases())


DAMAGES = {
    "a bit": lambda data: data[:-90] + bytes([data[-90] ^ 1]) + data[-89:],
    "cut short": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damaged_file_is_named_and_left_alone(folder, damage):
    for name, data in contents(folder).items():
        copy = shutil.copytree(folder, folder.parent / f"copy-{name[-12:]}")
        (copy / name).write_bytes(damaged := DAMAGES[damage](data))
        with pytest.raises(OperationalError, match=f"{(copy / name).name}.* is damaged"):
            db = connect(copy)
            db.execute(CHANGE)
            state(db)
        assert (copy / name).read_bytes() == damaged


@pytest.mark.parametrize("part", ["definition", "content"])
def test_a_model_that_has_lost_a_file_spoils_no_other_and_can_be_dropped(folder, part):
    (lost := file_of(folder, "M", part)).unlink()
    db = connect(folder)
    with pytest.raises(OperationalError, match=lost.name):
        answer(db)
    db.execute("DROP MINING MODEL M")
    assert answer(db, "N") == "yes"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [('"version": 3', '"version": 4', "format 4, which is newer"), ('"N"', '"O"', "damaged")],
)
def test_an_open_connection_overwrites_no_newer_or_damaged_manifest(folder, old, new, complaint):
    db, manifest = connect(folder), folder / "catalog.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    before = contents(folder)
    for attempt in (lambda: db.execute(CHANGE)), (lambda: connect(folder)):
        with pytest.raises(OperationalError, match=f"catalog.json.*{complaint}"):
            attempt()
    assert contents(folder) == before


def test_a_manifest_cannot_name_a_file_elsewhere(folder):
    manifest = json.loads((folder / "catalog.json").read_text())
    manifest["objects"][0]["content"]["name"] = "../catalog.json"
    (folder / "catalog.json").write_text(resealed(manifest))
    with pytest.raises(OperationalError, match="not the catalog's own"):
        connect(folder)


def test_a_folder_that_holds_other_things_is_not_taken_over(folder):
    (folder / "catalog.json").unlink()
    before = contents(folder.parent)
    for place in folder, folder.parent:
        with pytest.raises(OperationalError, match="is not a catalog"):
            connect(place)
    with pytest.raises(OperationalError, match="cannot open the catalog"):
        connect(next((folder / "objects").iterdir()))
    assert contents(folder.parent) == before
    assert not (folder.parent / "catalog.lock").exists()


def test_files_that_someone_adds_are_kept(folder):
    (notes := folder / "objects" / "notes.txt").write_text("mine")
    connect(folder).execute("DROP MINING STRUCTURE S")
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", ["", ":memory:", 7, {"Shop": "data"}, "a\0b"])
def test_a_catalog_is_a_folders_name(name):
    with pytest.raises(dmxlite.InterfaceError, match="name of a folder"):
        connect(name)


def test_a_folder_that_cannot_be_locked_still_serves_queries_and_session_objects(folder):
    # Permissions would not stop an administrator; a folder in the lock's place stops everyone.
    (folder / "catalog.lock").unlink(missing_ok=True)
    (folder / "catalog.lock").mkdir()
    before, db = contents(folder), connect(folder)
    db.executescript(
        f"{add_model('Mine', 'SESSION')}; INSERT INTO Mine; EXPORT MINING MODEL M TO 'm'"
    )
    assert state(db) == {answer(db, "Mine")} == {"yes"}
    with pytest.raises(OperationalError, match="cannot change the catalog"):
        db.execute(CHANGE)
    assert contents(folder) == before
