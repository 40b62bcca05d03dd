"""What a connection's access allows, and what its errors keep to themselves."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import dmxlite
from dmxlite import Access, AccessError
from dmxlite.algorithms.estimators.declaration import REGISTERED
from dmxlite.runtime.access import conceal

WRITER = Access(write=True)
MODEL = "MINING MODEL {} (id LONG KEY, town TEXT DISCRETE, y TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes"
LOAD = "INSERT OR REPLACE INTO {} (id, town, y) OPENQUERY({}, 'SELECT * FROM people')"
PREDICT = "SELECT y FROM {} NATURAL PREDICTION JOIN (SELECT 'Ely' AS town) AS t"


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my data").mkdir()
    Path("my data/people.csv").write_text("id,town,y\n1,Ely,a\n2,Leek,b\n3,Leek,b\n4,Ely,a\n")
    db = dmxlite.connect("catalog", sources={"Shop": "my data"})
    db.executescript(
        f"""CREATE DATA SOURCE Saved FROM 'my data'; CREATE {MODEL.format("M")};
        {LOAD.format("M", "Saved")}; EXPORT MINING MODEL M TO 'm.dmb'"""
    )
    return db


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "text",
    [
        f"CREATE {MODEL.format('N')}",
        LOAD.format("M", "Shop"),
        "DROP MINING MODEL M",
        "DELETE FROM MINING MODEL M",
        "DROP DATA SOURCE Saved",
        "RENAME MINING MODEL M TO N",
    ],
)
def test_only_a_writer_changes_the_catalog(db, tmp_path, text):
    before = files_in(tmp_path)
    with pytest.raises(AccessError, match="read-only"):
        db.clone(Access()).execute(text)
    assert files_in(tmp_path) == before
    db.clone(WRITER).execute(text)
    assert files_in(tmp_path) != before


@pytest.mark.parametrize(
    "text",
    [
        "CREATE DATA SOURCE Mine FROM 'my data'",
        "CREATE OR REPLACE DATA SOURCE Shop FROM '${FOLDER}'",
        "SELECT * FROM OPENROWSET('', 'my data', 'SELECT * FROM people')",
        "SELECT * FROM OPENROWSET('', '${FOLDER}', 'SELECT * FROM people')",
        "SELECT * FROM OPENROWSET('', 'sqlite://', 'SELECT 1')",
        "SELECT * FROM OPENQUERY(Saved, 'SELECT * FROM people')",
        "DELETE FROM MINING STRUCTURE M_Structure; INSERT INTO M",  # It was loaded from Saved.
        "COPY (SELECT y FROM M) TO 'a.csv'",
        "EXPORT MINING MODEL M TO 'again.dmb'",
        "DROP MINING STRUCTURE M_Structure; IMPORT FROM 'm.dmb'",
        "CALL SystemWriteReport(M, 'm.html')",
    ],
)
def test_a_writer_cannot_reach_past_the_given_sources(db, monkeypatch, text):
    monkeypatch.setenv("FOLDER", "my data")
    *preparations, last = text.split(";")
    db.executescript(";".join(preparations))
    with pytest.raises(AccessError):
        db.clone(WRITER).execute(last).fetchall()
    db.execute(last)


def test_no_example_in_the_manual_leaves_a_file(tmp_path, monkeypatch):
    """Every statement has an example, so this covers those yet to be written."""
    monkeypatch.chdir(tmp_path)
    data = Path(__file__).resolve().parents[2] / "samples" / "data"
    db = dmxlite.connect(sources={"DemoData": data, "Shop": data})
    db.executescript(dmxlite.help_topics("demo")[0].example)
    refused = 0
    for topic in dmxlite.help_topics():
        if topic.kind in ("statement", "procedure") and "'" in topic.example:
            try:
                db.clone(WRITER).executescript(topic.example)
            except AccessError:
                refused += 1
    assert refused >= 4
    assert list(tmp_path.iterdir()) == []


def test_a_reader_has_session_models_of_its_own(db, tmp_path):
    before, reader = files_in(tmp_path), db.clone(Access())
    reader.executescript(f"CREATE SESSION {MODEL.format('N')}; {LOAD.format('N', 'Shop')}")
    assert reader.execute(PREDICT.format("N")).fetchall() == [("a",)]
    with pytest.raises(dmxlite.ProgrammingError, match="no model"):
        reader.clone().execute(PREDICT.format("N"))
    assert files_in(tmp_path) == before


def test_a_reader_may_import_pmml_as_a_session_model(db):
    reader = db.clone(Access())
    ((document,),) = reader.execute("SELECT MODEL_PMML FROM M.PMML")
    reader.execute("CREATE SESSION MINING MODEL N FROM PMML @d", {"d": document})
    assert reader.execute(PREDICT.format("N")).fetchall() == [("a",)]


def test_an_estimator_is_given_no_text_that_could_name_a_file(db, monkeypatch):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    monkeypatch.setitem(REGISTERED, "cached", None)  # So that it is forgotten afterwards.
    pipeline = make_pipeline(LogisticRegression(), memory="a")
    dmxlite.register_algorithm("Cached", pipeline, search={"memory": ["b"]})
    create = f"CREATE SESSION {MODEL.format('N')}".replace("Microsoft_Naive_Bayes", "Cached")
    for folder in "a", "b":
        db.clone(Access()).execute(f"{create} (MEMORY = '{folder}')")
    with pytest.raises(AccessError, match="text for MEMORY"):
        db.clone(WRITER).execute(f"{create} (memory = @folder)", {"folder": "c"})
    db.execute(f"{create} (MEMORY = 'c')")


def test_a_clone_never_gains_access(db):
    with pytest.raises(AccessError):
        db.clone(Access()).clone(WRITER).execute("DROP MINING MODEL M")


def test_a_clone_of_a_catalog_in_memory_shares_it():
    with dmxlite.connect() as db:
        clone = db.clone()
        db.execute(f"CREATE {MODEL.format('M')}")
    assert clone.execute("DROP MINING MODEL M").status == "dropped model [M]"


def test_a_reader_makes_no_catalog(tmp_path):
    with pytest.raises(dmxlite.OperationalError, match="there is no catalog"):
        dmxlite.connect(tmp_path / "misspelt", access=Access())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("access", ["read", None, Access(write="no")])
def test_access_is_checked(access):
    with pytest.raises(dmxlite.InterfaceError, match="access must be"):
        dmxlite.connect(access=access)


@pytest.mark.parametrize(
    ("damage", "text", "said"),
    [
        (lambda: Path("my data/people.csv").write_text(""), LOAD, "people.csv is empty"),
        (lambda: shutil.rmtree("my data"), LOAD, "cannot open the data source"),
        (lambda: Path("catalog/catalog.json").unlink(), PREDICT, "cannot read catalog.json"),
    ],
)
def test_errors_show_no_path_but_the_log_does(db, tmp_path, caplog, damage, text, said):
    damage()
    with pytest.raises(dmxlite.Error) as caught:
        db.clone(WRITER).execute(text.format("M", "Shop"))
    assert caught.value.message.startswith(said)
    assert tmp_path.name not in f"{caught.value} {caught.value!r}"
    assert str(tmp_path) in caplog.text


@pytest.mark.parametrize(
    "path", ["/var/cache/rows.tmp", r"C:\Users\ann\rows.tmp", r"\\nas\d\rows.tmp"]
)
def test_any_other_folder_is_left_out_too(path):
    conceal(error := dmxlite.OperationalError(f"cannot write {path}: 1/2 is not a/b/c"), [])
    assert error.message == "cannot write rows.tmp: 1/2 is not a/b/c"


def test_an_environment_variable_is_not_named(db):
    db.add_source("Shop", "${DMXLITE_UNSET}")
    with pytest.raises(dmxlite.OperationalError) as caught:
        db.clone(WRITER).execute(LOAD.format("M", "Shop"))
    assert "UNSET" not in str(caught.value)


def test_no_rowset_shows_a_path(db):
    reader, shown = db.clone(Access()), ""
    for (name,) in reader.execute("SELECT TABLE_NAME FROM $SYSTEM.DBSCHEMA_TABLES"):
        with suppress(dmxlite.NotSupportedError):
            shown += str(reader.execute(f"SELECT * FROM $SYSTEM.{name}").fetchall())
    assert "Saved" in shown
    assert "my data" not in shown
    assert Path.cwd().name not in shown
