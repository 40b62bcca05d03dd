"""EXPORT and IMPORT."""

import errno
import json
import os
import zipfile
from pathlib import Path

import pytest

from dmxlite import NotSupportedError, OperationalError, ProgrammingError, connect
from tests.catalog.shop import LOAD, add_model, answer, cases, contents, resealed, shop, state

HELD_OUT = "SELECT Id FROM S.CASES WHERE IsTestCase()"


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = shop()
    db.execute("EXPORT MINING STRUCTURE S TO 's.abf'")
    return db


def imported(file):
    db = connect()
    db.execute(f"IMPORT FROM '{file}'")
    return db


def repack(edit, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("s.abf") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["catalog.json"])
    edit(manifest, members)
    with zipfile.ZipFile("s.abf", "w", compression) as archive:
        for name, data in (members | {"catalog.json": resealed(manifest)}).items():
            archive.writestr(name, data)


def test_a_structure_brings_its_models_cases_and_holdout(db):
    other = imported("s.abf")
    assert state(other) == {"yes"}
    assert other.execute(HELD_OUT).fetchall() == db.execute(HELD_OUT).fetchall() != []


def test_a_model_brings_no_sibling_and_cases_only_for_drillthrough(db):
    result = db.execute("EXPORT MINING MODEL M TO 'm.abf'")
    assert result.status == "exported 1 structure, 1 model"
    assert "the cases stay behind" in result.notices[0]
    other = imported("m.abf")
    assert answer(other) == "yes"
    with pytest.raises(ProgrammingError, match="holds no cases"):
        other.execute(HELD_OUT)
    db.executescript(
        f"{add_model('O')} WITH DRILLTHROUGH; INSERT INTO O; EXPORT MINING MODEL O, M TO 'm.abf'"
    )
    assert len(imported("m.abf").execute("SELECT Id FROM O.CASES").fetchall()) == 60


def test_dependencies_are_the_sources_that_were_read(db):
    cases()["rows"].to_csv("t.csv", index=False)
    db.executescript(
        f"""CREATE DATA SOURCE Used FROM 't.csv'; CREATE DATA SOURCE Unused FROM 'x';
        {LOAD.replace("@rows", "OPENQUERY(Used, 'SELECT * FROM t')")};
        EXPORT MINING MODEL M TO 'bare'; EXPORT MINING MODEL M TO 'full' WITH DEPENDENCIES"""
    )
    assert list(imported("bare")._catalog.snapshot.sources) == []
    full = imported("full")
    assert list(full._catalog.snapshot.sources) == ["used"]
    cases("new")["rows"].to_csv("t.csv", index=False)
    full.execute("INSERT OR REPLACE INTO S")
    assert answer(full) == "new"
    Path("t.csv").unlink()
    assert answer(imported("full")) == "yes"

    db.execute("CREATE OR REPLACE DATA SOURCE Used FROM 'postgresql://ann:hunter2@db.invalid/x'")
    with pytest.raises(OperationalError, match="holds a password"):
        db.execute("EXPORT MINING MODEL M TO 'secret' WITH DEPENDENCIES")
    assert set(contents(Path())) == {"s.abf", "bare", "full"}


def test_a_name_clash_imports_nothing(db):
    other = connect()
    other.execute("CREATE MINING MODEL n (k LONG KEY, v LONG DISCRETE) USING Microsoft_Clustering")
    with pytest.raises(ProgrammingError, match=r"MINING MODEL \[N\], which exists already"):
        other.execute("IMPORT FROM 's.abf'")
    assert list(other._catalog.snapshot.models) == ["n"]


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("EXPORT MINING MODEL M TO 'x' WITH PASSWORD = 'hunter2'", "not encrypted"),
        ("IMPORT FROM 's.abf' WITH PASSWORD = 'hunter2'", "not encrypted"),
        ("EXPORT MINING MODEL M TO 'x' FORMAT PMML WITH PASSWORD = 'hunter2'", "not encrypted"),
    ],
)
def test_a_password_is_refused_not_ignored(db, statement, complaint):
    with pytest.raises(NotSupportedError, match=complaint) as raised:
        db.execute(statement)
    assert "hunter2" not in str(raised.value)
    assert not Path("x").exists()


def test_cases_that_stay_behind_are_not_in_the_remembered_insert(db):
    db.execute("""INSERT OR REPLACE INTO S (Id, SKIP, Colour, Bought)
        (SELECT 1, 'Ann Private', 'red', 'yes' UNION SELECT 2, 'Bob Private', 'blue', 'no')""")
    db.execute("EXPORT MINING MODEL M TO 'm.abf'")
    assert b"Private" not in Path("m.abf").read_bytes()
    assert answer(imported("m.abf")) == "yes"


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_a_replaced_export_stays_private(db):
    Path("s.abf").chmod(0o600)
    db.execute("EXPORT MINING MODEL M TO 's.abf'")
    assert Path("s.abf").stat().st_mode & 0o777 == 0o600


def test_paths_are_relative_to_the_script(db):
    Path("scripts").mkdir()
    db.executescript("EXPORT MINING MODEL M TO 'm.abf'", path="scripts/export.dmx")
    assert answer(imported("scripts/m.abf")) == "yes"


@pytest.mark.parametrize("name", ["nowhere/x", ".", ""])
def test_a_path_that_will_not_do_is_an_error(db, name):
    for statement in "EXPORT MINING MODEL M TO @file", "IMPORT FROM @file":
        with pytest.raises((OperationalError, ProgrammingError), match=r"cannot|file's name"):
            db.execute(statement, {"file": name})


def test_a_full_disk_keeps_the_old_export(db, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    before = contents(Path())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OperationalError, match="No space left"):
        db.execute("EXPORT MINING MODEL M TO 's.abf'")
    assert contents(Path()) == before


def rewrite(change):
    Path("s.abf").write_bytes(change(Path("s.abf").read_bytes()))


SPOILT = {
    "not an export": lambda: rewrite(lambda _: b"Id,Name\n"),
    "damaged, or": lambda: rewrite(lambda data: data[:-100]),
    "is damaged": lambda: rewrite(lambda data: data.replace(b"blue", b"glue")),
    "newer": lambda: repack(lambda manifest, _: manifest.update(version=99)),
    "compressed": lambda: repack(lambda *_: None, zipfile.ZIP_DEFLATED),
    "lists more than it holds": lambda: repack(
        lambda manifest, _: manifest.update(objects=manifest["objects"] * 50)
    ),
    "lacks its structure": lambda: repack(lambda manifest, _: manifest["objects"].pop(0)),
    "not the catalog's own": lambda: repack(
        lambda manifest, _: manifest["objects"][0]["content"].update(name="../outside")
    ),
}


@pytest.mark.parametrize("complaint", SPOILT)
def test_a_bad_archive_is_named_and_neither_imported_nor_replaced(db, complaint):
    SPOILT[complaint]()
    other = connect("catalog")
    before = contents(Path())
    for each, statement in (other, "IMPORT FROM 's.abf'"), (db, "EXPORT MINING MODEL M TO 's.abf'"):
        with pytest.raises(OperationalError, match=f"s.abf.*{complaint}"):
            each.execute(statement)
    assert contents(Path()) == before


def test_no_name_in_an_archive_becomes_a_path(db):
    db.executescript(f"{add_model('[../../up]')}; EXPORT MINING STRUCTURE S TO 's.abf'")
    repack(lambda _, members: members.update({"../outside": b"x", "objects/../../up": b"x"}))
    connect("a/b/catalog").execute("IMPORT FROM 's.abf'")
    assert {name for name in contents(Path()) if not name.startswith("a/b/catalog/")} == {"s.abf"}
    assert len(contents(Path("a/b/catalog"))) == 8
