"""A project's text stays text, and its credentials stay behind."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import dmxlite
from tests.interop.projects.assl import (
    BUYERS,
    COLUMNS,
    PEOPLE,
    bayes,
    column,
    data_source,
    major,
    model,
    nested,
    rows,
    run,
    structure,
    tags,
    use,
    view,
    view_table,
    within,
)

PIECES = ["]", "[", "'", '"', "`", ";", "--", "/*", "*/", "\nGO\n", "{}", "${HOME}", "é", "\u2028", " ", ")", "x", "SKIP", "KEY"]  # fmt: skip
NAMES = (
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5)
    .map("".join)
    .map(str.strip)
    .filter(bool)
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=NAMES)
@example(name="x]; DROP MINING STRUCTURE [y")
@example(name="SKIP")
def test_any_name_stays_a_name(convert, name):
    table = view_table("T", {"a": "Id", "b": name}, DbTableName=name, DbSchemaName=name)
    inner = column(name, "Text", "Key", "T.b")
    columns = [column("Id", "Long", "Key", "T.a"), column(name, "Text", "Discrete", "T.b")]
    columns.append(nested("Rows", {"T.a": "Long"}, inner))
    groups = model(name, "Microsoft_Naive_Bayes", use("Id", "Key"), use(name, "Predict"))
    odd = model(f"{name}\nSELECT 1;", name, use("Id"))
    done = convert(data_source(name, id="Shop"), view(table), structure(name, columns, groups, odd))
    assert len(done.omissions) == 1 and done.omissions[0].isprintable()
    kinds = [type(each).__name__ for each in dmxlite.parse(done.script)]
    assert kinds == ["CreateDataSource", "CreateStructure", "AddModel", "Insert"]
    db = run(done, **{name: {name: pd.DataFrame({"Id": [1], name: ["v"]})}})
    cases = db.execute(f"SELECT * FROM MINING STRUCTURE [{name.replace(']', ']]')}].CASES")
    assert cases.to_arrow().to_pylist() == [{"Id": 1, name: "v", "Rows": [{name: "v"}]}]


def with_age(sql):
    return view(view_table("People", "Id Town Bought", {"Age": sql}))


@pytest.mark.parametrize(
    "sql",
    [
        "1) FROM People; DROP TABLE People --",
        "1) AS a, (2",
        "1; EXEC x",
        "(1",
        "'1",
        "1 /* 2",
        "-- 1",
        "[a",
    ],
)
def test_sql_cannot_leave_its_place(convert, sql):
    done = convert(with_age(sql), BUYERS)
    [line] = done.omissions
    assert "its INSERT: left out: the calculated column [People].[Age]" in line
    assert "OPENQUERY" not in done.script


def test_what_looks_like_a_comment_within_text_is_kept(convert, data):
    db = run(convert(with_age("LEN('--;\n)/*''') -/**/- 1"), BUYERS), Shop=data)
    assert rows(db, "SELECT MAX(Age) FROM Buyers.CASES") == [(len("--;\n)/*'") + 1,)]


SECRETS = ("wren", "hunter2", "sw0rdfish", "finch", "tr0ub4dor")
GUARDED = data_source(
    "Shop",
    within("ImpersonationInfo", tags(Account="CORP\\finch", Password="sw0rdfish")),
    tags(Description="log in as wren with tr0ub4dor"),
    connection='Data Source=WREN-PC;AttachDbFilename=C:\\Users\\wren\\a.mdf;User ID=wren;Password="hunter2"',
)


def queried(sql):
    return view(view_table("People", "Id Age Town Bought", QueryDefinition=sql)), BUYERS


@pytest.mark.parametrize(
    ("documents", "listed"),
    [
        ((view(PEOPLE), BUYERS), None),
        ((view(PEOPLE), BUYERS, major("Role", "Finch")), "role [***]"),
        ((with_age("LEN('ftp://x:tr0ub4dor@host')"), BUYERS), "calculated column"),
        ((view(), BUYERS.replace(">People<", ">wren_People<")), "no table [***]"),
        (queried("SELECT /*+ tr0ub4dor */ * FROM People -- wren/tr0ub4dor"), None),
        (
            queried("SELECT * FROM OPENROWSET('MSDASQL', 'dsn';'x';'tr0ub4dor', 'q') AS a"),
            "OPENROWSET",
        ),
        (
            queried("SELECT * FROM opendatasource('p', 'Password=tr0ub4dor').a.b.c"),
            "OPENDATASOURCE",
        ),
        (queried("SELECT DecryptByPassphrase('tr0ub4dor', a) FROM People"), "named query [People]"),
        (
            queried("SELECT * FROM People WHERE Link = N'Server=a;Pwd=tr0ub4dor'"),
            "named query [People]",
        ),
        (queried("SELECT * FROM People WHERE Owner = 'corp\\FINCH'"), "named query [People]"),
        (queried("SELECT * FROM [CORP\\finch].People"), "named query [People]"),
        ((with_age("dbo.Unlock(Age, 'hunter2')"), BUYERS), "calculated column [People].[Age]"),
        (
            (view(view_table("People", "Id Age Town Bought", DbSchemaName="CORP\\finch")), BUYERS),
            "schema",
        ),
        ((view(view_table("People", "Id Age Town Bought", DbSchemaName="wren")), BUYERS), "schema"),
        ((view(PEOPLE), structure("S", COLUMNS, Description="pw tr0ub4dor")), "Description"),
        (
            (view(PEOPLE), structure("S", COLUMNS, bayes(Filter="Town = 'sw0rdfish'"))),
            "filter of [Bayes]",
        ),
        (
            (view(PEOPLE), structure("S", COLUMNS, bayes(Filter="Town 'hunter2'"))),
            "filter of [Bayes]",
        ),
        (
            (
                view(PEOPLE),
                structure("S", COLUMNS, bayes(parameters={"MAXIMUM_STATES": "hunter2"})),
            ),
            "STATES",
        ),
    ],
    ids=range(18),
)
def test_no_account_or_password_is_copied(convert, documents, listed):
    done = convert(GUARDED, *documents)
    everything = "".join([done.script, *done.omissions]).lower()
    assert [secret for secret in SECRETS if secret in everything] == []
    assert [listed in line for line in done.omissions] == ([True] if listed else [])


def test_a_table_may_share_its_name_with_a_login(convert, data):
    done = convert(
        data_source(connection="Uid=People;Pwd=Age"), *queried("SELECT * FROM People WHERE Age > 0")
    )
    assert rows(run(done, Shop=data), "SELECT COUNT(*) FROM Buyers.CASES") == [(100,)]


def test_a_given_location_may_name_a_variable_but_not_a_password(convert):
    with pytest.raises(dmxlite.InterfaceError, match="never written") as raised:
        convert(view(PEOPLE), BUYERS, Shop="mssql://ann:hunter2@host/shop")
    assert "hunter2" not in str(raised.value)
    url = "mssql://ann:${PASSWORD}@host/shop"
    assert f"FROM '{url}';" in convert(view(PEOPLE), BUYERS, Shop=url).script
