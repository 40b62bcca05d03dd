import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmxlite
from dmxlite.validation.profiling import columns

COUNT = 2000


def run(source, target, rows=None, sources=None):
    """Suggest, and run what is suggested: the columns' definitions, the notices and the scores."""
    db, parameters = dmxlite.connect(sources=sources), {"rows": rows, "target": target}
    result = db.execute(f"CALL SystemSuggestStructure({source}, @target)", parameters)
    script = result.script.replace("USING Automatic", "USING Automatic (EFFORT = 1)")
    ranked = db.executescript(script, parameters)[-1].to_arrow().to_pylist()
    [scores] = (row for row in ranked if row["ModelName"] != "Guessing")
    definitions = {
        each.name.text: f"{each.data_type} {each.modifiers[0].word if each.modifiers else each.nested[0].name}"
        for each in dmxlite.parse(script)[0].columns
    }
    return definitions, "\n".join(result.notices), scores


def customers():
    """Synthetic. Age is a strong but honest input."""
    random = np.random.default_rng(1)
    age = random.integers(18, 80, COUNT)
    left = random.random(COUNT) < 1 / (1 + np.exp((age - 40) / 8))
    return pd.DataFrame({"Age": age, "Cars": random.integers(0, 4, COUNT), "Left": left})


@pytest.mark.parametrize(
    ("name", "target", "expected", "left_out", "score", "between"),
    [
        # Always answering with the commonest state scores 0.735, 0.761 and 0.506.
        ("telco_churn", "Churn", {"customerID": "TEXT KEY", "TotalCharges": "DOUBLE CONTINUOUS", "SeniorCitizen": "LONG DISCRETE"}, [], "Accuracy", (0.76, 0.83)),
        ("adult", "income", {"id": "LONG KEY", "capital_gain": "LONG CONTINUOUS"}, ["split"], "Accuracy", (0.84, 0.88)),
        ("california_housing", "median_house_value", {"median_house_value": "DOUBLE CONTINUOUS"}, [], "RSquared", (0.7, 0.87)),
        (
            "vTargetMail", "BikeBuyer", {"CustomerKey": "LONG KEY", "BirthDate": "DATE CONTINUOUS"},
            "AddressLine1 AddressLine2 CustomerAlternateKey DateFirstPurchase EmailAddress FirstName LastName NameStyle Phone".split(),
            "Accuracy", (0.7, 0.82),
        ),
    ],
)  # fmt: skip
def test_a_real_csv_becomes_a_validated_model(
    real_data, name, target, expected, left_out, score, between
):
    sources = {"S": next(real_data.glob(f"*/{name}.csv*"))}
    found, notices, scores = run(f"OPENQUERY(S, 'SELECT * FROM {name}')", target, sources=sources)
    assert expected.items() <= found.items()
    assert re.findall(r"\[(\w+)\] is left out", notices) == left_out
    assert ("[DateFirstPurchase] is left out: it may leak" in notices) == (name == "vTargetMail")
    assert between[0] < scores[score] < between[1]


def test_types_and_content_types():
    number = np.arange(COUNT)
    rows = customers().assign(
        Salary=number * 37 + 1000,
        CustomerID=number * 3.0,
        Charge=np.where(number % 9, (number % 300 / 4).astype(str), " "),
        Branch=np.char.add("0", (number % 7).astype(str)),
        Joined=(np.datetime64("2020-01-01") + number % 400).astype(str),
        Seen=pd.to_datetime(number % 90, unit="D", utc=True),
        Plan=pd.Categorical(np.array(["a", "b", None])[number % 3]),
        StoreId=pd.array(np.where(number % 11, number % 40, None), "Int64"),
        Items=[
            [{"Order": n, "Count": n % 3, "Name": x} for x in "abc"[: n % 4]] for n in range(COUNT)
        ],
    )
    found, notices, _ = run("@rows", "left", rows)
    assert notices.startswith("[StoreId] repeats")
    assert "\n" not in notices
    assert found == {
        "Age": "LONG CONTINUOUS",
        "Cars": "LONG DISCRETE",
        "Left": "BOOLEAN DISCRETE",
        "Salary": "LONG CONTINUOUS",
        "CustomerID": "LONG KEY",
        "Charge": "DOUBLE CONTINUOUS",
        "Branch": "TEXT DISCRETE",
        "Joined": "DATE CONTINUOUS",
        "Seen": "DATE CONTINUOUS",
        "Plan": "TEXT DISCRETE",
        "StoreId": "LONG DISCRETE",
        "Items": "TABLE [Name]",
    }


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda t: 7, "it is constant"),
        (lambda t: None, "it is empty"),
        (lambda t: t.index + 500, "like an identifier"),
        (lambda t: [f"n{n * 2 // 3}" for n in t.index], "like an identifier"),
        (lambda t: np.where(t.index % 3, "Train", "Test"), "meant for training"),
        (lambda t: np.where(t.index == 3, np.inf, 1), "in row 4 inf is not a DOUBLE"),
        (lambda t: t.index * 1e200, "too large"),
        (lambda t: [[]] * COUNT, "names an item"),
        (lambda t: np.where(t.Left, "gone", "here"), "explains 100%"),
        (lambda t: pd.to_datetime(t.index, unit="D").where(t.Left), "explains 100%"),
        (lambda t: t.Left * (t.index % 2) * (t.index + 0.5), "of the cases of 'True'"),
    ],
)
def test_unfit_columns_are_left_out(make, reason):
    found, notices, _ = run("@rows", "Left", customers().assign(Id=range(COUNT), X=make))
    assert list(found) == ["Age", "Cars", "Left", "Id"]
    assert notices.startswith("[X] is left out") and reason in notices


def suggest(rows, target="Left"):
    """Return the suggested CREATE, and the notices."""
    result = dmxlite.connect().execute(
        "CALL SystemSuggestStructure(@r, @t)", {"r": rows, "t": target}
    )
    return result.fetchall()[0][0], "\n".join(result.notices)


@pytest.mark.parametrize(
    ("name", "count", "fate"),
    [
        ("CustomerId", 400, "grouped"),
        ("caseid", 400, "grouped"),
        ("ID_CLIENT", 1900, "grouped"),
        ("patient_nbr", 8, "grouped"),
        ("StatusId", 8, "suspected"),
        ("Patient", 30, "suspected"),
        ("ProductName", 400, "suspected"),
        ("ZipCode", 400, "suspected"),
        ("AmountPaid", 30, "plain"),
    ],
)
def test_an_identifier_that_repeats_groups_the_holdout(name, count, fate):
    rows = customers().assign(Id=range(COUNT), **{name: [f"v{n % count}" for n in range(COUNT)]})
    create, notices = suggest(rows)
    assert f"[{name}] TEXT DISCRETE" in create
    assert create.endswith(f"PERCENT) GROUP BY [{name}];") == (fate == "grouped")
    assert (f"GROUP BY [{name}]" in notices) == (fate == "suspected")


def test_a_customer_is_the_group_and_what_describes_one_is_no_leak():
    random, group = np.random.default_rng(0), np.arange(COUNT) // 20
    rows = pd.DataFrame(
        {
            "ProductId": np.arange(COUNT) % 150,
            "CustomerId": group * 7.0,
            "CustomerName": [f"c{own}" for own in group],
            "Income": random.normal(size=100)[group],
            "Left": (random.random(100) < 0.5)[group],
        }
    )
    found, notices, _ = run("@rows", "Left", rows)
    assert list(found.values())[:3] == ["LONG DISCRETE", "LONG DISCRETE", "DOUBLE CONTINUOUS"]
    assert "[CustomerId] repeats" in notices
    assert "[CustomerName] is left out: it is another name" in notices


def test_a_time_is_pointed_out_but_a_birthday_is_not():
    days = pd.to_datetime(np.arange(COUNT) % 300, unit="D")
    rows = customers().assign(BirthDate=days, HoursPerWeek=days.day, Seen=days, DateKey=days.month)
    create, notices = suggest(rows)
    assert create.endswith("PERCENT);")
    assert "a later [Seen] or [DateKey], a random holdout" in notices


def test_free_text_is_read_as_words_and_is_never_the_key():
    rows = customers().assign(Age=40 + np.arange(COUNT) % 2)
    mood = np.where(rows.Left ^ (rows.index % 9 == 0), "angry", "happy")
    rows["Remark"] = [f"caller {n} was {own} about the bill" for n, own in enumerate(mood)]
    rows["LastName"] = [f"N{n % 300}" for n in range(COUNT)]
    found, _, scores = run("@rows", "Left", rows)
    assert (found["Remark"], found["RowNumber"]) == ("TEXT WORDS", "LONG KEY")
    assert "LastName" not in found
    assert scores["Accuracy"] > 0.85


def test_a_size_that_marks_out_one_class_is_kept_but_its_refund_is_not():
    random, kind = np.random.default_rng(0), np.arange(COUNT) % 5
    size = random.normal(size=COUNT) + 8 * (kind == 4)
    rows = pd.DataFrame(
        {"Size": size, "Band": np.where(size > 4, "XL", np.where(size > 0, "M", "S"))}
    )
    rows = rows.assign(Kind=kind, Refund=size * (kind == 4), Closed=rows.Size.where(kind != 4))
    create, notices = suggest(rows, "Kind")
    assert re.findall(r"\[(\w+)\] is left out: it may leak", notices) == ["Closed", "Refund"]
    assert "[Size] DOUBLE CONTINUOUS" in create
    assert "check that [Size] is known before the target" in notices


def test_a_rescaled_copy_of_a_continuous_target_leaks_but_a_good_input_does_not():
    random = np.random.default_rng(2)
    size = random.normal(size=COUNT)
    log_price = 3 * size + random.normal(size=COUNT)  # R² is 0.9.
    rows = pd.DataFrame({"Size": size, "LogPrice": log_price, "Price": np.exp(log_price)})
    assert list(run("@rows", "Price", rows)[0]) == ["Size", "Price", "RowNumber"]


def test_a_rare_target_makes_no_leak_of_inputs_that_rule_it_out():
    rows = customers().assign(Left=lambda t: (t.Age < 30) & (t.index % 3 == 0))
    assert "leak" not in run("@rows", "Left", rows)[1]


def test_without_a_key_row_order_changes_nothing(monkeypatch):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 700)
    rows = customers().assign(Items=lambda t: [list("abc"[: n % 4]) for n in t.index])
    batches = pa.Table.from_pandas(rows[::-1], preserve_index=False).to_batches(300)
    found, notices, scores = run("@rows", "Left", rows)
    assert found["RowNumber"] == "LONG KEY" and "adds a key" in notices
    assert run("@rows", "Left", pa.Table.from_batches(batches)) == (found, notices, scores)


def test_numbered_rows_are_read_as_declared(tmp_path):
    (tmp_path / "t.csv").write_text("Version\n1.10\n1.1\n1.1\n")
    cases = (
        dmxlite.connect(sources={"S": tmp_path})
        .executescript("""
        CREATE MINING STRUCTURE T (Id LONG KEY, Version TEXT DISCRETE);
        INSERT INTO T (Version, Id) (CALL SystemNumberRows(OPENQUERY(S, 'SELECT * FROM t')));
        SELECT Id, Version FROM T.CASES""")[-1]
        .to_pandas()
    )
    assert (list(cases.Id), sorted(cases.Version)) == ([1, 2, 3], ["1.1", "1.1", "1.10"])


PIECES = [
    "]",
    "[",
    "'",
    "*/",
    "--",
    ";",
    "\nGO\n",
    " ",
    "(a)",
    ".",
    "$",
    "É",
    "SKIP",
    "RowNumber",
    "1",
    "x" * 99,
]
NAMES = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@settings(max_examples=15)
@given(
    st.lists(NAMES, min_size=4, max_size=4).filter(
        lambda names: names[2] not in names[:2] + names[3:]
    )
)
def test_any_names_give_statements_that_run(names):
    table = pa.Table.from_pandas(customers()[:60].assign(Same=1)).rename_columns(names)
    found, _, scores = run("@rows", names[2], table)
    assert list(found.values()) == [
        "LONG CONTINUOUS",
        "LONG DISCRETE",
        "BOOLEAN DISCRETE",
        "LONG KEY",
    ]
    assert 0 <= scores["Accuracy"] <= 1


def test_a_tiny_table_works_and_replaces_nothing():
    db = dmxlite.connect()
    for name in ("[Y Model]", "[Y Model 2]"):
        result = db.execute(
            "CALL SystemSuggestStructure((SELECT 'a' AS Y UNION SELECT 'b' AS Y), 'Y')"
        )
        script = "\n".join(row[0] for row in result)
        assert db.executescript(script)[0].status == f"created model {name}"
    assert [notice[:13] for notice in result.notices] == [
        "no column ide",
        "no input is l",
        "there are too",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("@rows, 'Lef'", r"did you mean \[Left\]"),
        ("@rows", "the target is missing"),
        ("'Left', @rows", "a source is needed"),
        ("'nope.csv', 'Left'", "nope.csv: (No such file|.*(not found|cannot find))"),
        ("@rows, 'Same'", "cannot be the target: it is constant"),
        ("@rows, 'Note'", "cannot be the target: it looks like an identifier"),
        ("@rows, 'Items'", "is a nested table"),
        ("@none, 'Left'", "the source has no rows"),
    ],
)
def test_bad_calls_are_explained(arguments, message):
    rows = customers().assign(
        Same=1, Note=lambda t: t.index.map("n{}".format), Items=[["a"]] * COUNT
    )
    with pytest.raises(dmxlite.DatabaseError, match=message):
        dmxlite.connect().execute(
            f"CALL SystemSuggestStructure({arguments})", {"rows": rows, "none": rows[:0]}
        )


def test_a_source_keeps_its_own_column_named_like_the_added_key():
    found, notices, _ = run("@rows", "Left", customers().rename(columns={"Cars": "RowNumber"}))
    assert (found["RowNumber"], found["RowNumber 2"]) == ("LONG DISCRETE", "LONG KEY")
    assert "is named" not in notices


def test_a_file_becomes_a_validated_model_in_three_statements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = customers().assign(Left=lambda t: np.where(t.Left, "it's gone", "here"))
    rows.to_csv("Ann's [people].csv.gz", index=False)
    db = dmxlite.connect()
    suggested = db.execute("CALL SystemSuggestStructure('Ann''s [people].csv.gz', 'Left')")
    _, loaded, scores = db.executescript(str(suggested))  # Its notices are comments.
    assert f"({COUNT * 3 // 10} held out)" in loaded.status
    assert suggested.script.rstrip().endswith("'it''s gone');")  # The rarer state.
    scores = scores.to_pandas()
    assert list(scores.ModelName) == ["Left Model", "Guessing"]
    assert scores.AUC[0] > 0.8


def untidy():
    """Synthetic. Spend decides Bought, and both have placeholders."""
    spend = np.random.default_rng(0).integers(1000, 3000, 400)
    bought = np.where(spend + np.random.default_rng(1).normal(0, 400, 400) > 2000, "Yes", "No")
    frame = pd.DataFrame(
        {"Id": range(400), "Spend": [f"${n:,}.50" for n in spend], "Bought": bought}
    )
    frame.loc[:9, "Spend"] = ["-", "unknown", "?", "-", "-"] * 2
    frame.loc[10:29, "Bought"] = "N/A"
    return frame.assign(Doors=["2", "4", "4", "more"] * 100, Land=["NA", "ZA"] * 200)


@pytest.mark.parametrize(
    "source",
    [
        "'t.csv'",
        "OPENQUERY(Folder, 'SELECT * FROM t')",
        "OPENQUERY(Frames, 'SELECT * FROM t')",
        "@rows",
        "(SHAPE {@rows} APPEND ({OPENQUERY(Frames, 'SELECT Id FROM t')} RELATE Id TO Id) AS Own)",
    ],
)
def test_placeholders_are_read_as_missing_and_named(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    untidy().to_csv("t.csv", index=False)
    db = dmxlite.connect(sources={"Folder": tmp_path, "Frames": {"t": untidy()}})
    rows = {"rows": untidy()}
    result = db.execute(f"CALL SystemSuggestStructure({source}, 'Bought')", rows)
    assert "[Spend] DOUBLE CONTINUOUS" in result.script
    assert all(word in " ".join(result.notices) for word in ("'-'", "'unknown'", "'N/A'"))
    assert ("MISSING = ('-', 'unknown', 'N/A')" in result.script) == bool(
        re.match("'t.csv|OPENQUERY", source)
    )
    db.executescript(result.script, rows)
    counts = "COUNT(Spend), COUNT(Bought), COUNT(Doors), COUNT(Land)"
    assert db.execute(f"SELECT {counts} FROM [Bought Model_Structure].CASES").fetchall() == [
        (390, 380, 400, 400)
    ]
    assert [row[0].split()[0] for row in result.fetchall()] == ["CREATE", "INSERT", "CALL"]


@pytest.mark.parametrize("external_access", [True, False])
def test_a_suggestion_adds_to_the_options_in_force(tmp_path, external_access):
    untidy().to_csv(tmp_path / "t.csv", index=False, sep=":")
    db = dmxlite.connect(access=dmxlite.Access(write=True, external=external_access))
    db.add_source("S", tmp_path, missing="unknown")
    source = "OPENQUERY(S, 'SELECT * FROM t') WITH (SEPARATOR = ':')"
    script = db.execute(f"CALL SystemSuggestStructure({source}, 'Bought')").script
    assert "WITH (SEPARATOR = ':', MISSING = ('unknown', '-', 'N/A'))" in script
    db.executescript(script)
    counted = "SELECT COUNT(Spend) FROM [Bought Model_Structure].CASES"
    assert db.execute(counted).fetchall() == [(390,)]


def test_a_state_of_the_target_is_no_placeholder(tmp_path):
    untidy().assign(Spend=["No", *range(1, 400)]).to_csv(tmp_path / "t.csv", index=False)
    call = "CALL SystemSuggestStructure(OPENQUERY(S, 'SELECT * FROM t'), 'Bought')"
    result = dmxlite.connect(sources={"S": tmp_path}).execute(call)
    assert "MISSING = 'N/A')" in result.script
    assert "mostly numbers, but also text such as 'No'" in " ".join(result.notices)


def test_ambiguous_dates_are_left_out_until_an_option_settles_them():
    frame = untidy().assign(Day=[f"{n % 11 + 1}/{n % 7 + 1}/2020" for n in range(400)])
    db, call = (
        dmxlite.connect(),
        "CALL SystemSuggestStructure(OPENQUERY(S, 'SELECT * FROM t'), 'Land')",
    )
    db.add_source("S", {"t": frame[30:]})
    assert any("[Day] is left out" in n and "DATE_ORDER" in n for n in db.execute(call).notices)
    db.add_source("S", {"t": frame[30:]}, date_order="DMY")
    assert "[Day] DATE CONTINUOUS" in db.execute(call).script


def suggested_for(frame):
    """The suggested CREATE for the target `y`, and the notices."""
    result = dmxlite.connect().execute("CALL SystemSuggestStructure(@rows, 'y')", {"rows": frame})
    return result.fetchone()[0], "\n".join(result.notices)


@pytest.mark.parametrize(
    ("name", "times", "declared"),
    [
        ("Taken", pd.date_range("2001-01-01", periods=400, freq="7D"), "DATE CONTINUOUS"),
        ("Taken", pd.date_range("2001-01-01", periods=400).strftime("%Y-%m-%d"), "DATE CONTINUOUS"),
        ("Year", range(1600, 2000), "LONG CONTINUOUS"),
    ],
)
def test_the_time_of_a_trend_is_neither_a_key_nor_a_leak(name, times, declared):
    steps = np.arange(400)
    create, notices = suggested_for(pd.DataFrame({name: times, "y": steps / 10 + np.sin(steps)}))
    assert f"[{name}] {declared}" in create
    assert f"ORDER BY [{name}]" in notices


def test_a_date_from_which_the_target_was_worked_out_is_a_leak():
    days = np.random.default_rng(0).integers(0, 3000, 400)
    joined = pd.Timestamp("2024-01-01") - pd.to_timedelta(days, "D")
    _, notices = suggested_for(pd.DataFrame({"Joined": joined, "y": days // 30}))
    assert "[Joined] is left out: it may leak" in notices


def test_a_category_may_set_the_level_of_a_number_but_its_bands_leak():
    random = np.random.default_rng(0)
    shops = random.integers(0, 40, COUNT)
    sales = np.exp(shops / 10 + random.normal(0, 0.1, COUNT))
    frame = pd.DataFrame({"Shop": [f"s{shop}" for shop in shops], "y": sales})
    frame["Band"] = pd.qcut(sales, 8, labels=list("hbfdecga")).astype(str)
    create, notices = suggested_for(frame)
    assert "[Shop] TEXT DISCRETE" in create
    assert "check that [Shop] is known" in notices
    assert "[Band] is left out: it may leak" in notices
