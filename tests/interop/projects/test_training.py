"""The INSERTs: each converted script is run, and its cases are compared with the data."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import dmxlite
from tests.interop.projects.assl import (
    BUYERS,
    COLUMNS,
    PEOPLE,
    column,
    data_source,
    item,
    model,
    nested,
    rows,
    run,
    structure,
    use,
    view,
    view_table,
)
from tests.sources.conftest import (  # noqa: F401
    database,
    mariadb,
    mariadb_login,
    postgres,
    postgres_url,
    sqlite,
)

SHOP = Path(__file__).resolve().parents[3] / "samples" / "data"
ORDERS = view(
    view_table("Orders", "OrderNumber Region", DbTableName="vAssocSeqOrders"),
    view_table("Lines", "OrderNumber LineNumber Model", DbTableName="vAssocSeqLineItems"),
)
ORDER = column("Order", "Text", "Key", "Orders.OrderNumber")
OF_ORDER = {"Lines.OrderNumber": "Text"}


def test_nested_tables_and_their_filters(convert):
    products = nested(
        "Products",
        OF_ORDER,
        column("Model", "Text", "Key", "Lines.Model"),
        column("Line", "Long", "Continuous", "Lines.LineNumber"),
    )
    rules = model(
        "Rules",
        "Microsoft_Association_Rules",
        use("Order", "Key"),
        use("Products", "Predict", name="Items", inner=[use("Model", "Key")], Filter="[Line] <= 2"),
        AllowDrillThrough="true",
        Filter="EXISTS(SELECT * FROM [Products] WHERE [Model] = 'Water Bottle')",
    )
    region = column("Region", "Text", "Discrete", "Orders.Region")
    done = convert(data_source(), ORDERS, structure("Baskets", [products, ORDER, region], rules))
    assert done.omissions == []
    lines = pd.read_csv(SHOP / "vAssocSeqLineItems.csv")
    chosen = lines.OrderNumber.isin(lines.OrderNumber[lines.Model == "Water Bottle"])
    expected = lines[chosen & (lines.LineNumber <= 2)]
    found = rows(run(done, Shop=SHOP), "SELECT FLATTENED [Order], Items FROM Rules.CASES")
    assert set(found) == set(zip(expected.OrderNumber, expected.Model, strict=True))


def test_a_sequence_keeps_its_order(convert):
    steps = nested(
        "Steps",
        OF_ORDER,
        column("Line", "Long", "Key Sequence", "Lines.LineNumber"),
        column("Model", "Text", "Discrete", "Lines.Model"),
    )
    inner = [use("Line", "Key"), use("Model", "Predict")]
    paths = model(
        "Paths",
        "Microsoft_Sequence_Clustering",
        use("Order", "Key"),
        use("Steps", "Predict", inner=inner),
        parameters={"CLUSTER_COUNT": 1},
    )
    db = run(convert(ORDERS, structure("Visits", [ORDER, steps], paths)), Shop=SHOP)
    lines = pd.read_csv(SHOP / "vAssocSeqLineItems.csv")
    following = lines.groupby("OrderNumber").Model.shift(-1)[lines.Model == "HL Mountain Tire"]
    query = """SELECT FLATTENED (SELECT Model FROM PredictSequence(Steps, 1)) FROM Paths
        NATURAL PREDICTION JOIN (SELECT (SELECT 1 AS Line, 'HL Mountain Tire' AS Model) AS Steps) AS t"""
    assert rows(db, query) == [(following.mode()[0],)]


def test_a_time_series_forecasts_and_has_no_holdout(convert):
    columns = [
        column("Amount", "Double", "Continuous", "Sales.Amount"),
        column("Shop", "Text", "Key", "Sales.Shop"),
        column("Month", "Long", "Key Time", "Sales.Month"),
    ]
    uses = use("Amount", "Predict"), use("Shop", "Key"), use("Month", "Key")
    ahead = model("Ahead", "Microsoft_Time_Series", *uses, parameters={"PERIODICITY_HINT": "{4}"})
    sales = structure("Sales", columns, ahead, holdout={"MaxPercent": 30})
    done = convert(view(view_table("Sales", "Shop Month Amount")), sales)
    assert done.omissions == [
        "structure [Sales]: its holdout is left out: a time series cannot have one"
    ]
    assert "PERIODICITY_HINT = '{4}'" in done.script
    months = range(40)
    frame = pd.DataFrame(
        {"Shop": "A", "Month": months, "Amount": [10.0 * (1 + m % 4) for m in months]}
    )
    query = "SELECT FLATTENED PredictTimeSeries(Amount, 4) FROM Ahead"
    forecast = [row[-1] for row in rows(run(done, Shop={"Sales": frame}), query)]
    assert forecast == pytest.approx([10, 20, 30, 40], abs=1)


def test_a_state_is_known_by_its_name_column(convert):
    def named(name, content, key, shown):
        return column(name, "Long", content, key, item("NameColumn", shown, "Text"))

    columns = [
        named("Id", "Key", "People.Id", "People.Town"),
        named("Town", "Discrete", "People.Age", "People.Town"),
        named("Bought", "Discrete", "People.Bought", "People.Bought"),
        nested("Items", {"Sold.Id": "Long"}, named("Item", "Key", "Sold.Code", "Sold.Title")),
    ]
    done = convert(view(PEOPLE, view_table("Sold", "Id Code Title")), structure("S", columns))
    assert [line.partition(",")[2].split(", so")[0] for line in done.omissions] == [
        " column [Id]: its NameColumn is not converted",
        " column [Town]: it holds the text of its NameColumn, [Town]",
        " column [Items], column [Item]: it holds the text of its NameColumn, [Title]",
    ]
    people = pd.DataFrame({"Id": [1], "Age": [7], "Town": ["Ely "], "Bought": [1]})
    sold = pd.DataFrame({"Id": [1], "Code": [5], "Title": ["Tea"]})
    db = run(done, Shop={"People": people, "Sold": sold})
    assert rows(db, "SELECT FLATTENED * FROM S.CASES") == [(1, "Ely", 1, "Tea")]


def test_named_queries_and_calculated_columns_are_t_sql(convert, data):
    query = "SELECT Id, Age, Town -- it's (odd\r\nFROM dbo.People /* a /* b */ ) */ WHERE Town = N'bath';\r\n"
    calculated = {
        "Label": "Town + '/' + CONVERT(varchar(9), Age / 10) -- decade",
        "Age": "CASE WHEN Id < 2 THEN ISNULL(NULL, 0) ELSE Id END",
    }
    table = view_table(
        "Locals", {"Id": "Id", "Home_x0020_Town": "Town"}, calculated, QueryDefinition=query
    )
    columns = [
        column("Id", "Long", "Key", "Locals.Id"),
        column("Age", "Long", "Continuous", "Locals.Age"),
        column("Town", "Text", "Discrete", "Locals.Home_x0020_Town"),
        column("Label", "Text", "Discrete", "Locals.Label"),
    ]
    db = run(convert(view(table), structure("S", columns)), Shop=data)
    expected = [(n, n * (n > 1), "Bath", f"Bath/{(20 + n % 50) // 10}") for n in range(1, 100, 2)]
    assert rows(db, "SELECT * FROM S.CASES") == expected


def test_text_is_right_trimmed_and_nulls_are_kept_unless_told_otherwise(convert):
    columns = [
        COLUMNS[0],
        column("Usual", "Text", "Discrete", "People.Town"),
        *(
            column(way, "Text", "Discrete", "People.Town", cleaning={"Trimming": way})
            for way in ("None", "Left", "LeftRight")
        ),
        column(
            "Blank", "Text", "Discrete", "People.Town", cleaning={"NullProcessing": "ZeroOrBlank"}
        ),
        column(
            "Zero", "Long", "Discrete", "People.Age", cleaning={"NullProcessing": "ZeroOrBlank"}
        ),
    ]
    people = pd.DataFrame({"Id": [1, 2], "Town": [" a ", None], "Age": [5, None]})
    db = run(convert(view(PEOPLE), structure("S", columns)), Shop={"People": people})
    assert rows(db, "SELECT * FROM S.CASES") == [
        (1, " a", " a ", "a ", "a", " a", 5),
        (2, None, None, None, None, "", 0),
    ]


def test_codes_in_a_file_stay_as_they_are_written(convert, data):
    (data / "vAssocSeqOrders.csv").write_text("OrderNumber\n1.1\n1.10\n")
    (data / "vAssocSeqLineItems.csv").write_text("OrderNumber,Model\n1.1,2.50\n1.10,2.5\n")
    items = nested("Items", OF_ORDER, column("Order", "Text", "Key", "Lines.Model"))
    db = run(convert(ORDERS, structure("S", [ORDER, items])), Shop=data)
    assert rows(db, "SELECT FLATTENED * FROM S.CASES") == [("1.1", "2.50"), ("1.10", "2.5")]


def test_tables_of_several_sources_under_a_key_of_two_columns(convert):
    tables = view(
        view_table("Visits", "Shop Day"),
        view_table("Sold", "Shop Day Item", DataSourceID="second"),
        source="first",
    )
    columns = [
        column("Day", "Long", "Key", "Visits.Day"),
        column("Shop", "Long", "Key", "Visits.Shop"),
        nested(
            "Sold",
            {"Sold.Shop": "Long", "Sold.Day": "Long"},
            column("Item", "Text", "Key", "Sold.Item"),
        ),
    ]
    sources = data_source("Old Shop", id="first"), data_source("Old-Shop", id="second")
    done = convert(*sources, tables, structure("S", columns))
    assert "'${DMXLITE_SOURCE_OLD_SHOP}'" in done.script
    assert "'${DMXLITE_SOURCE_OLD_SHOP_2}'" in done.script
    sold = pd.DataFrame({"Day": [1, 11], "Shop": [11, 1], "Item": ["a", "b"]})
    db = run(done, **{"Old Shop": {"Visits": sold[["Day", "Shop"]]}, "Old-Shop": {"Sold": sold}})
    assert rows(db, "SELECT FLATTENED * FROM S.CASES") == [(1, 11, "a"), (11, 1, "b")]


TOWNS = view_table("Towns", "Name Age", {"Old": "CASE WHEN Age > 1000 THEN 1 ELSE 0 END"})
WITH_TOWNS = structure("S", [*COLUMNS[:2], column("Old Town", "Long", "Discrete", "Towns.Old")])


@pytest.mark.parametrize(
    "relationship",
    [
        {
            "constraints": '<xs:unique name="K"><xs:selector xpath=".//Towns"/><xs:field xpath="Name"/></xs:unique>'
            '<xs:keyref name="F" refer="K"><xs:selector xpath=".//People"/><xs:field xpath="Town"/></xs:keyref>'
        },
        {
            "annotations": '<xs:annotation><xs:appinfo><msdata:Relationship msdata:parent="Towns" msdata:child="People" '
            'msdata:parentkey="Name" msdata:childkey="Town"/></xs:appinfo></xs:annotation>'
        },
    ],
)
def test_a_column_of_a_related_table_is_looked_up(convert, data, relationship):
    (data / "Towns.csv").write_text("Name,Age\nBath,1900\n")
    db = run(convert(view(PEOPLE, TOWNS, **relationship), WITH_TOWNS), Shop=data)
    assert rows(db, "SELECT * FROM S.CASES") == [
        (n, 20 + n % 50, n % 2 or None) for n in range(100)
    ]


@pytest.mark.parametrize(
    ("support", "reason"),
    [
        (data_source(), "the data source view [Shop View] is missing"),
        (view(PEOPLE), "[Old Town] cannot be read: the view [Shop View] has no table [Towns]"),
        (view(PEOPLE, view_table("Towns", "Name")), "[Towns] has no column [Old]"),
        (view(PEOPLE, TOWNS), "exactly one many-to-one relationship"),
    ],
    ids=range(4),
)
def test_a_structure_that_cannot_be_loaded_is_still_defined(convert, support, reason):
    done = convert(support, WITH_TOWNS)
    [line] = done.omissions
    assert line.startswith("structure [S], its INSERT: left out: ") and reason in line
    assert rows(run(done), "SELECT STRUCTURE_NAME FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURES") == [
        ("S",)
    ]


CASES = "SELECT * FROM Buyers.CASES"


def test_t_sql_keeps_its_meaning_on_another_database(convert, database):  # noqa: F811
    database.run(
        "CREATE TABLE people (id int, age real, town char(9), bought int)",
        "INSERT INTO people VALUES (1, 30.7, 'Bath     ', 1), (2, 40.7, 'Leek     ', 0)",
    )
    query = "SELECT * FROM [dbo].[People] WHERE RTRIM(Town) = N'BATH'"
    calculated = {"Town": "RTRIM(Town) + '/' + CONVERT(varchar, Id)", "Age": "CAST(Age AS int)"}
    table = view_table("People", "Id Bought", calculated, QueryDefinition=query)
    done = convert(view(table), BUYERS)
    assert done.omissions == []
    assert rows(run(done, Shop=database.url), CASES) == [(1, 30, "Bath/1", 1)]


def test_a_given_sqlite_file_is_found_from_anywhere(convert, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE People AS SELECT 1 Id, 30 Age, 'Bath' Town, 1 Bought")
    monkeypatch.chdir(tmp_path)
    in_schema = view_table("People", "Id Age Town Bought", DbSchemaName="crm")
    done = convert(view(in_schema), BUYERS, shop="sqlite:///shop.db")
    monkeypatch.chdir(tmp_path / "project")
    assert rows(run(done), CASES) == [(1, 30, "Bath", 1)]


def test_without_a_location_the_script_reads_only_its_own_variable(convert, data, monkeypatch):
    done = convert(data_source(), view(PEOPLE), BUYERS)
    with pytest.raises(dmxlite.OperationalError, match="DMXLITE_SOURCE_SHOP, which is not set"):
        run(done)
    monkeypatch.setenv("DMXLITE_SOURCE_SHOP", str(data))
    assert len(rows(run(done), CASES)) == 100
