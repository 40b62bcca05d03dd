"""What the API gives editors: tokens and completions."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite

SETUP = """
CREATE DATA SOURCE Shop FROM 'nowhere';
CREATE MINING STRUCTURE Mail (Id LONG KEY, [Yearly Income] DOUBLE CONTINUOUS, [Order] TEXT DISCRETE,
    [a]]b] TEXT DISCRETE, Items TABLE (Product TEXT KEY));
ALTER MINING STRUCTURE Mail ADD MINING MODEL [Big Tree]
    (Id, [Yearly Income] AS Pay, [Order] PREDICT, Items (Product)) USING Microsoft_Decision_Trees;
CREATE MINING MODEL Other (K LONG KEY, Size LONG DISCRETE PREDICT) USING Microsoft_Naive_Bayes
"""
JOIN = "FROM [Big Tree] NATURAL PREDICTION JOIN"


@pytest.fixture(scope="module")
def db():
    with dmxlite.connect(sources={"given": "nowhere"}) as db:
        db.executescript(SETUP)
        yield db


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sel|", ["SELECT"]),
        ("SELECT 1; -- next\ncrea|", ["CREATE"]),
        ("SELECT 1\nGO\nalt|", ["ALTER MINING"]),
        ("SELECT * FROM Other nat|", ["NATURAL PREDICTION JOIN"]),
        ("CREATE MINING STRUCTURE S (a DOUBLE disc|", ["DISCRETE", "DISCRETIZED"]),
        ("CREATE MINING STRUCTURE S (a DOUBLE DISCRETIZED(eq|", ["EQUAL_AREAS"]),
        ("CREATE MINING STRUCTURE |", []),
        ("DROP MINING MODEL |", ["[Big Tree]", "Other", "IF EXISTS"]),
        ("DROP MINING STRUCTURE IF EXISTS |", ["Mail", "Other_Structure"]),
        ("ALTER MINING STRUCTURE |", ["Mail", "Other_Structure"]),
        ("SELECT * FROM big|", ["[Big Tree]"]),
        ("SELECT * FROM [big t|", ["[Big Tree]"]),
        ("SELECT * FROM Mail.|", ["CASES"]),
        ("SELECT * FROM Other.con|", ["CONTENT"]),
        (
            "SELECT * FROM $SYSTEM.struc|",
            ["DMSCHEMA_MINING_STRUCTURES", "DMSCHEMA_MINING_STRUCTURE_COLUMNS"],
        ),
        ("SELECT service_n| FROM $SYSTEM.DMSCHEMA_MINING_MODELS", ["SERVICE_NAME"]),
        ("SELECT node_cap| FROM Other.CONTENT", ["NODE_CAPTION"]),
        ("SELECT yearly| FROM Mail.CASES; SELECT 1 FROM Other", ["[Yearly Income]"]),
        ("SELECT yearly| FROM [Big Tree]", []),
        ("SELECT Predict(pa|) FROM [Big Tree] WHERE Pay > -1", ["Pay", "DatePart"]),
        ("SELECT siz|", ["Size"]),
        ("SELECT histo| FROM Other", ["PredictHistogram"]),
        ("SELECT PredictAssociation(Items, include_s|", ["INCLUDE_STATISTICS"]),
        ("SELECT (SELECT * FROM ite|) FROM [Big Tree]", ["Items"]),
        (f"SELECT * {JOIN} (SELECT 1 AS p|", ["Pay", "Product"]),
        (
            f"SELECT * {JOIN} @rows AS t ON [Big Tree].|",
            ["Id", "Pay", "[Order]", "Items", "Product"],
        ),
        (f"SELECT t.| {JOIN} (SELECT 1 AS Pay, 2 AS [My Id]) AS t", ["Pay", "[My Id]"]),
        (
            f"SELECT t.| {JOIN} OPENQUERY(Shop, 'SELECT a, b + 1 AS [c d] FROM e') AS t",
            ["a", "[c d]"],
        ),
        ("INSERT INTO Mail (Id, [a|", ["[a]]b]"]),
        ("INSERT INTO Mail (Id) OPENQUERY(|", ["given", "Shop"]),
        ("ALTER MINING STRUCTURE Mail ADD MINING MODEL M (Id, y|", ["[Yearly Income]"]),
        ("SELECT * INTO M USING bayes|", ["Microsoft_Naive_Bayes"]),
        (
            "SELECT * INTO M USING Microsoft_Clustering (CLUSTER_SEED = -1, cluster_c|",
            ["CLUSTER_COUNT"],
        ),
        ("SELECT * INTO M USING Microsoft_Naive_Bayes (cluster_c|", []),
        ("CALL lift|", ["SystemGetLiftTable"]),
        ("CALL SystemGetLiftTable(mai|", ["Mail"]),
        ("SELECT 'a sel|", []),
        ("SELECT 1 -- fro|", []),
        ("SELECT 1 /* fro|", []),
        ("SELECT ) fro|", []),
    ],
)
def test_completions(text, expected, db):
    assert [each.text for each in db.complete(text.replace("|", ""), text.index("|"))] == expected


def test_a_completion_says_what_it_is_and_what_it_replaces(db):
    assert db.complete("SELECT * FROM [Big") == [("[Big Tree]", "model", len("SELECT * FROM "))]


def test_words_are_coloured_as_the_parser_reads_them():
    text = "SELECT Time, Abs(-1) /* a */ FROM [M] WHERE @x; -- b\nCREATE MINING MODEL Key (Time DATE KEY TIME 'op"
    found = [(text[start:end], kind) for kind, start, end in dmxlite.tokens(text)]
    assert [kind for word, kind in found if word.upper() == "TIME"] == ["name", "name", "keyword"]
    assert set(found) >= {
        ("SELECT", "keyword"), ("Abs", "function"), ("1", "number"), ("/* a */", "comment"),
        ("[M]", "name"), ("@x", "parameter"), ("-- b", "comment"), ("Key", "name"),
        ("KEY", "keyword"), ("'op", "string"), (";", "symbol"),
    }  # fmt: skip


WORDS = """SELECT FROM Other Mail . ( ) , ; \n GO [ ] ' -- /* - 1 AS t USING CALL JOIN PREDICTION DROP
MINING MODEL EXISTS IF INSERT INTO $SYSTEM OPENQUERY é \ufeff @ \\ Microsoft_Clustering""".split(
    " "
)


@given(st.lists(st.sampled_from(WORDS), max_size=10), st.sampled_from(["", " "]), st.data())
def test_any_text_can_be_coloured_and_completed(db, words, gap, data):
    text = gap.join(words)
    covered = "".join(text[token.start : token.end] for token in dmxlite.tokens(text))
    assert "".join(covered.split()) == "".join(text.split())
    cursor = data.draw(st.integers(0, len(text)))
    assert all(0 <= each.start <= cursor for each in db.complete(text, cursor))


def test_every_place_in_the_examples_can_be_completed(db):
    """Wherever a statement has a keyword, that keyword is on offer."""
    for topic in dmxlite.help_topics():
        for kind, start, end in dmxlite.tokens(topic.example) if topic.kind == "statement" else []:
            offered = {each.text.split()[0] for each in db.complete(topic.example, start)}
            if kind == "keyword":
                assert topic.example[start:end] in offered


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM |", ["[my pets]", "vets"]),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM vets v JOIN [my|') AS t", ["[my pets]"]),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT n| FROM [my pets]')", ["Name", "[Owner''s name]"]),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM dbo.vets v WHERE v.|", ["Town"]),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM vets WHERE Town = ''t|", []),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM vets WHERE ''a'' = t|", ["Town"]),
        ("SELECT * FROM OPENQUERY(Frames, 'SELECT | FROM held')", ["Size"]),
        ("SELECT * FROM OPENQUERY(Frames, 'SELECT | FROM once')", []),
        ("SELECT * FROM OPENQUERY(Nope, 'SELECT * FROM |", []),
        ("SELECT * FROM OPENQUERY(Zoo, 'SELECT * FROM vets') wher|", ["WHERE"]),
        (f"SELECT t.| {JOIN} OPENQUERY(Zoo, 'SELECT * FROM vets') AS t", ["Town"]),
    ],
)
def test_completions_inside_a_sources_sql(text, expected, tmp_path):
    (tmp_path / "my pets.csv").write_text("Name,Owner's name\nRex,Ann\n")
    (tmp_path / "vets.csv").write_text("Town\nBath\n")
    held = pa.table({"Size": [1]})
    frames = {"held": held, "once": held.to_reader()}
    db = dmxlite.connect(sources={"Zoo": tmp_path, "Frames": frames})
    assert [each.text for each in db.complete(text.replace("|", ""), text.index("|"))] == expected
    assert frames["once"].read_all() == held
