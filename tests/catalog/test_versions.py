"""A model's versions: numbering, reading, restoring, comparing, and what keeps them."""

import json

import numpy as np
import pytest

from dmxlite import DataError, OperationalError, ProgrammingError, connect
from tests.catalog.shop import LOAD, add_model, answer, cases, contents, file_of, resealed, shop

STRUCTURE = """CREATE OR REPLACE MINING STRUCTURE S (Id LONG KEY, Colour TEXT DISCRETE,
    Size DOUBLE CONTINUOUS, Bought TEXT DISCRETE {}) WITH HOLDOUT (20 PERCENT)"""
ALONE = """CREATE OR REPLACE MINING MODEL A (Id LONG KEY, Colour TEXT DISCRETE,
    Bought TEXT DISCRETE PREDICT {}) USING {};
    INSERT OR REPLACE INTO A (Id, Colour, SKIP, Bought) @rows"""
BAYES, TREES = "Microsoft_Naive_Bayes", "Microsoft_Decision_Trees"


@pytest.fixture
def db(folder):
    """Version n of M answers 'vn' for red cases. It is opened anew, so that files are read."""
    for number in 2, 3, 4:
        connect(folder).execute(LOAD, cases(f"v{number}"))
    return connect(folder)


def versions(db, model="M"):
    """The numbers that are kept. The one in use is negative."""
    rows = db.execute(
        """SELECT VERSION, IS_CURRENT FROM $SYSTEM.DMSCHEMA_MINING_MODEL_VERSIONS
        WHERE MODEL_NAME = @model""",
        {"model": model},
    )
    return [-number if is_current else number for number, is_current in rows]


def test_the_last_three_are_kept_without_their_cases(db, folder):
    assert versions(db) == [2, 3, -4]
    names = "M", "M VERSION 4", "M VERSION 3", "M VERSION 2", "M VERSION PREVIOUS", "[m version 2]"
    assert [answer(db, name) for name in names] == ["v4", "v4", "v3", "v2", "v3", "v2"]
    assert len(contents(folder)) == 1 + 2 + 2 * 3 * 2
    with pytest.raises(ProgrammingError, match=r"(?s)no version 1.*2, 3, 4"):
        answer(db, "M VERSION 1")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT Bought FROM M VERSION 2",
        "SELECT NODE_DISTRIBUTION FROM M VERSION 2.CONTENT",
        "SELECT NODE_DISTRIBUTION FROM MINING MODEL M VERSION @two.CONTENT",
        "SELECT PredictHistogram(M.Bought) FROM M VERSION @two",
        "SELECT M.Bought FROM M VERSION 2 PREDICTION JOIN @rows AS t ON M.Colour = t.Colour",
        "SELECT * FROM M VERSION 2.PMML",
        "CALL SystemGetClassificationMatrix(S, M VERSION 2, @rows, 'Bought')",
        "CALL SystemGetClassificationMatrix(S, 'M VERSION 2', @rows, 'Bought')",
        "CALL SystemGetClassificationMatrix('[M] version 2', @rows, 'Bought')",
        "CALL SystemGetScores(S, M VERSION 2.Bought = 'v2', @rows, 'Bought')",
    ],
)
def test_a_version_stands_wherever_a_model_is_read(db, query):
    found = str(db.execute(query, cases("other") | {"two": 2}).fetchall())
    assert "v2" in found
    assert "v4" not in found


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE [M VERSION 2].CONTENT SET NODE_CAPTION = 'x'",
        "DELETE FROM M VERSION 2",
        "DROP MINING MODEL [M VERSION 2]",
        "SELECT * FROM S VERSION 2.CASES",
        "SELECT * FROM MINING STRUCTURE S VERSION 2.CASES",
        "SELECT Bought FROM M VERSION 2.5",
        "ALTER MINING MODEL M RESTORE VERSION 1",
        "EXPORT MINING MODEL M VERSION 2, M VERSION 3 TO 'm.dmb'",
    ],
)
def test_what_cannot_be_done_to_a_version_is_refused(db, statement):
    with pytest.raises(ProgrammingError):
        db.execute(statement)
    assert versions(db) == [2, 3, -4]


def test_a_restored_version_is_in_use_and_no_number_comes_twice(db, folder):
    db.executescript("ALTER MINING MODEL M RESTORE VERSION 2; RENAME MINING STRUCTURE S TO T")
    db.executescript("RENAME MINING MODEL M TO R; RENAME MINING MODEL N TO M")
    db = connect(folder)
    assert (answer(db, "R"), answer(db, "R VERSION 4"), versions(db, "R")) == (
        "v2",
        "v4",
        [-2, 3, 4],
    )
    assert "as version 5" in db.execute(LOAD.replace(" S ", " T "), cases("v5")).status
    assert versions(db, "R") == [2, 4, -5]
    assert answer(connect(folder), "R VERSION PREVIOUS") == "v2"


def test_old_versions_are_never_scored_on_the_holdout(db):
    def refused(call):
        with pytest.raises(ProgrammingError, match="external cases"):
            db.execute(f"CALL {call}")

    refused("SystemGetScores(S, M VERSION 3, 2, 'Bought')")
    refused("SystemGetLiftTable(S, 'M VERSION 3', 2, 'Bought')")
    refused("SystemGetCrossValidationResults(S, M VERSION 3, 2, 0, 'Bought')")
    db.execute("ALTER MINING MODEL M RESTORE VERSION 3")
    refused("SystemGetScores(S, M, 2, 'Bought')")
    refused("SystemGetScores(S, 2, 'Bought')")
    assert "only external ones can score it" in db.report_html("S")
    db.execute("ALTER MINING MODEL M RESTORE VERSION 4")
    assert db.execute("CALL SystemGetScores(S, M VERSION 4, 2, 'Bought')").fetchall()


def test_any_models_with_the_target_compare_on_external_cases(db):
    db.executescript(ALONE.format("", BAYES), cases("v3"))
    call = "CALL SystemGetScores(S, M, M VERSION 3, A, {}, 'Bought')"
    query = f"SELECT ModelName, Value FROM ({call}) WHERE Measure = 'Accuracy'"
    result = db.execute(query.format("@rows"), cases("v3"))
    assert result.fetchall() == [("M", 0.5), ("M VERSION 3", 1), ("A", 1)]
    assert not any("compare" in notice for notice in result.notices)
    with pytest.raises(ProgrammingError, match="not a model of"):
        db.execute(query.format(2))


def test_each_structure_reads_an_external_column_as_its_own_type(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Id,Code,y\n" + "".join(f"{n},0{n % 2},{n % 2}\n" for n in range(40))
    )
    db, source = connect(sources={"D": tmp_path}), "OPENQUERY(D, 'SELECT * FROM t')"
    for kind in "TEXT", "LONG":
        db.executescript(
            f"""CREATE MINING MODEL {kind}s (Id LONG KEY, Code {kind} DISCRETE,
              y LONG DISCRETE PREDICT) USING {BAYES}; INSERT INTO {kind}s (Id, Code, y) {source}"""
        )
    call = f"CALL SystemGetScores(Texts, Longs, {source}, 'y')"
    query = f"SELECT Value FROM ({call}) WHERE Measure = 'Accuracy'"
    assert db.execute(query).fetchall() == [(1,), (1,)]


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("DELETE FROM S.CASES", [3, 4, -5]),
        (f"{STRUCTURE.format('')}; {add_model('M')}", [3, 4, -5]),
        (f"{STRUCTURE.format('')}; {STRUCTURE.format('')}; {add_model('M')}", [3, 4, -5]),
        (f"{STRUCTURE.format(', More LONG DISCRETE')}; {add_model('M')}", [-1]),
        (f"{STRUCTURE.format('')}; DELETE FROM S; {add_model('M')}", [-1]),
        ("DELETE FROM M", [-1]),
        ("DELETE FROM S", [-1]),
        (f"DROP MINING MODEL M; {add_model('M')}", [-1]),
    ],
)
def test_what_keeps_versions_and_what_removes_them(db, folder, script, kept):
    for statement in script.split(";"):
        connect(folder).execute(statement)
    db.execute(LOAD, cases("v5"))
    assert versions(db) == kept
    assert [answer(db, f"M VERSION {old}") for old in kept[:-1]] == [f"v{n}" for n in kept[:-1]]
    db.execute("DROP MINING STRUCTURE S")
    assert list(contents(folder)) == ["catalog.json"]


def test_a_replaced_model_keeps_versions_with_their_own_algorithms():
    db = connect()
    db.executescript(ALONE.format("", BAYES), cases("bayes"))
    db.executescript(ALONE.format("", TREES), cases("trees"))
    db.execute("ALTER MINING MODEL A RESTORE VERSION PREVIOUS")
    [(algorithm,)] = db.execute("SELECT SERVICE_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS")
    assert (algorithm, answer(db, "A"), answer(db, "A VERSION 2")) == (BAYES, "bayes", "trees")
    db.executescript(ALONE.format(", More LONG DISCRETE", BAYES), cases())
    assert versions(db, "A") == [-1]


def test_a_target_that_has_lost_its_states_replaces_nothing(db):
    with pytest.raises(DataError, match=r"(?s)had 2 states.*only 'no'.*DELETE FROM"):
        db.execute(LOAD, cases("no"))
    assert (answer(db), versions(db)) == ("v4", [2, 3, -4])
    db.executescript(f"DELETE FROM S; {LOAD}; {LOAD}", cases("no"))
    assert answer(db) == "no"


def test_exports_hold_all_versions_or_the_one_that_is_named(db):
    db.executescript(
        """EXPORT MINING MODEL M TO 'all'; EXPORT MINING MODEL M VERSION 2 TO 'one';
        EXPORT MINING STRUCTURE S TO 'whole'; EXPORT MINING MODEL M, N TO 'two';
        IMPORT FROM 'all' AS Copy; IMPORT FROM 'one' AS Old; IMPORT FROM 'whole' AS T;
        IMPORT FROM 'one' AS MINING STRUCTURE U"""
    )
    assert versions(db, "Copy") == versions(db, "T_N") == [2, 3, -4]
    assert versions(db, "Old") == versions(db, "U_M") == [-2]
    assert (answer(db, "Copy VERSION 3"), answer(db, "Old")) == ("v3", "v2")
    assert db.execute("SELECT COUNT(*) FROM T.CASES").fetchall() == [(60,)]
    for statement in "IMPORT FROM 'one' AS Old", "IMPORT FROM 'two' AS MINING MODEL X":
        with pytest.raises(ProgrammingError, match=r"exists already|names one model"):
            db.execute(statement)


def test_drift_is_the_same_once_the_cases_are_gone(folder):
    new = cases("other", 500)
    new["rows"]["Size"] = np.where(np.arange(500) % 9, np.sqrt(np.arange(500)) * 2, np.nan)

    def drift(subject):
        return connect(folder).execute(f"CALL SystemGetDrift({subject}, @rows)", new).fetchall()

    whole, own = drift("S"), drift("S, M")
    connect(folder).executescript("EXPORT MINING MODEL M TO 'm'; IMPORT FROM 'm' AS Copy")
    connect(folder).execute("DELETE FROM S.CASES")
    assert (drift("S"), drift("S, M"), drift("Copy")) == (whole, own, own)
    connect(folder).execute(LOAD, cases("other"))
    assert drift("S, M VERSION 1") == own != drift("S, M")
    connect(folder).execute("DELETE FROM S")
    with pytest.raises(ProgrammingError, match="holds no cases"):
        drift("S")


def test_the_baseline_of_many_cases_is_sampled_but_its_blanks_and_extremes_are_exact(monkeypatch):
    old, db = cases(count=5000), shop()
    old["rows"].loc[:499, "Size"] = np.nan
    db.executescript(f"{STRUCTURE.format('').partition('WITH')[0]}; {LOAD}", old)
    monkeypatch.setattr("dmxlite.cases.baselines._MOST_CASES_SORTED", 1000)
    query = "SELECT * FROM (CALL SystemGetDrift(S, @rows)) WHERE Attribute = 'Size'"
    [(_, index, missing, _, unseen, _)] = db.execute(query, old)
    assert 0 < index < 0.03  # Chance alone gives about 9 / 900.
    assert (missing, unseen) == (0.1, 0)


def test_nested_tables_and_words_have_baselines_too():
    rows, db = cases()["rows"], connect()
    rows["Note"] = [f"note {n}" if n % 3 else None for n in rows["Id"]]
    rows["Items"] = [[{"Item": "ab"[k], "Price": n / 7} for k in range(n % 3)] for n in rows["Id"]]
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Note TEXT WORDS,
          Items TABLE (Item TEXT KEY, Price DOUBLE CONTINUOUS));
        INSERT INTO S (Id, SKIP, SKIP, SKIP, Note, Items (Item, Price)) @rows;
        DELETE FROM S.CASES""",
        {"rows": rows},
    )
    query = "SELECT Attribute, StabilityIndex, MissingShare FROM (CALL SystemGetDrift(S, @rows))"
    found = db.execute(query, {"rows": rows}).fetchall()
    assert found == [("Note", 0, 1 / 3), ("Items", 0, 1 / 3), ("Items.Price", 0, 0)]


def test_a_version_completes_and_each_has_a_plan_of_its_own(db):
    assert "CONTENT" in [found.text for found in db.complete("SELECT * FROM M VERSION 2.CO")]
    assert [answer(db, f"M VERSION {n}") for n in (2, 3, 2, 3)] == ["v2", "v3", "v2", "v3"]


def test_old_versions_are_neither_read_nor_written_again(db, folder):
    manifest = json.loads((folder / "catalog.json").read_text())
    for entry in manifest["objects"]:
        for listed in entry["earlier"].split():
            (folder / "objects" / listed.split(",")[0]).unlink()
    db.execute("RENAME MINING MODEL M TO R")
    assert answer(connect(folder), "R") == "v4"
    with pytest.raises(OperationalError, match="cannot read"):
        answer(db, "R VERSION 3")


def test_damaged_cases_can_still_be_replaced_or_deleted(db, folder):
    file_of(folder, "S", "content").write_bytes(b"damaged")
    assert "drift" in db.execute(LOAD, cases("v5")).notices[0]
    assert answer(db, "M VERSION 4") == "v4"
    file_of(folder, "S", "content").write_bytes(b"damaged")
    assert connect(folder).execute("DELETE FROM S.CASES").notices


def test_a_version_cannot_name_a_file_elsewhere(db, folder):
    manifest = json.loads((folder / "catalog.json").read_text())
    manifest["objects"][1]["earlier"] = "../catalog.json,1,1 ../catalog.json,1,1"
    (folder / "catalog.json").write_text(resealed(manifest | {"revision": "0"}))
    with pytest.raises(OperationalError, match="not the catalog's own"):
        answer(db, "M VERSION 3")
    db.execute("DROP MINING MODEL M")
    assert answer(connect(folder), "N") == "v4"


@pytest.mark.parametrize("subject", ["A_Structure", "A"])
@pytest.mark.parametrize(("states", "unseen"), [(54, 0), (25, 0.9)])
def test_deleted_identifiers_cannot_be_told_from_strangers(folder, subject, states, unseen):
    def rows(prefix):
        colours = [None] * 6 + [f"{prefix} {n % states}" for n in range(54)]
        return {"rows": cases()["rows"].assign(Colour=colours)}

    script = f"{ALONE.format('', BAYES)}; DELETE FROM A_Structure.CASES"
    connect(folder).executescript(script, rows("customer"))
    query = f"""SELECT StabilityIndex > 0, TrainingMissingShare, UnseenShare
        FROM (CALL SystemGetDrift({subject}, @rows)) WHERE Attribute = 'Colour'"""
    assert connect(folder).execute(query, rows("stranger")).fetchone() == (unseen > 0, 0.1, unseen)


def test_a_replacement_says_what_it_does_not_keep(db):
    db.execute("ALTER MINING MODEL M SET THRESHOLD 0.9 FOR 'v4'")
    _, added = db.executescript(f"{STRUCTURE.format('')}; {add_model('M')}")
    assert added.notices == ["the threshold of [Bought] is not kept: it was 0.9 for 'v4'"]
    assert db.execute(STRUCTURE.format(", More LONG DISCRETE")).notices == [
        "the versions of model [M] are not kept, since the columns are not the same"
    ]


def test_a_strict_job_that_creates_its_model_anew_cannot_lose_the_targets_states(db, folder):
    job = f"BEGIN; {STRUCTURE.format('')}; {add_model('M')}; INSERT INTO S BY NAME @rows; COMMIT"
    with pytest.raises(DataError, match=r"(?s)strict mode.*only 'no'.*DELETE FROM"):
        connect(folder, strict=True).executescript(job, cases("no"))
    assert answer(db) == "v4"
    assert "only 'no'" in " ".join(db.executescript(job, cases("no"))[-2].notices)


def test_a_report_scores_a_version_on_external_cases(db, tmp_path):
    call = "CALL SystemWriteReport(S, M, M VERSION 3, @path, @rows)"
    notice, *_ = db.execute(call, cases("v3") | {"path": str(tmp_path / "r.html")}).notices
    assert notice.endswith("so all models are scored on the external cases alone")


def test_a_version_has_a_page_of_its_own(db):
    page = db.report_html("M VERSION 2")
    assert ('"v2"' in page, '"v4"' in page) == (True, False)


@pytest.mark.parametrize(
    ("statement", "hint"),
    [
        ("DELETE FROM M VERSION 2", "can only be read"),
        ("DROP MINING MODEL M VERSION 2", "can only be read"),
        ("ASSERT EXISTS (CALL SystemGetDrift(S, 2))", r"FROM \(CALL"),
        ("ASSERT (SELECT COUNT(*) FROM CALL SystemGetDrift(S, 2)) > 0", r"FROM \(CALL"),
    ],
)
def test_a_likely_slip_has_a_hint(statement, hint):
    with pytest.raises(ProgrammingError, match=hint):
        connect().execute(statement)
