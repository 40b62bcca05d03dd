"""What EXPORT with a FORMAT refuses, and which files it replaces."""

import pyarrow as pa
import pytest

import dmxlite
from tests.interop.models import exported

FORMATS = ["PMML", "SQL 'duckdb'"]
ROWS = pa.table(
    {
        "Id": range(60),
        "x": ["a", "b"] * 30,
        "y": ["c", "d"] * 30,
        "Goods": [[{"Name": "tea"}]] * 60,
    }
)


def trained(algorithm="Microsoft_Naive_Bayes", more="", rows=ROWS):
    db = dmxlite.connect()
    columns = f"Id LONG KEY, x TEXT DISCRETE, y TEXT DISCRETE PREDICT{more}"
    db.execute(f"CREATE MINING MODEL m ({columns}) USING {algorithm}")
    db.execute(
        f"INSERT INTO m (Id, x, y, {'Goods (Name)' if more else 'SKIP'}) @rows", {"rows": rows}
    )
    return db


def with_values(name, *values):
    return ROWS.set_column(ROWS.column_names.index(name), name, pa.array(values * 30, pa.string()))


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"more": ", Goods TABLE (Name TEXT KEY)"}, "it uses the nested table [Goods]"),
        ({"rows": with_values("x", "a\0", "b")}, "cannot spell"),
        ({"rows": with_values("y", None, None)}, "no training case had a value of [y]"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(settings, reason, form, tmp_path):
    with pytest.raises(dmxlite.NotSupportedError) as caught:
        exported(trained(**settings), "m", tmp_path / "m", form)
    assert caught.value.message.startswith(f"model [m] cannot be exported as {form.split()[0]}: ")
    assert reason in caught.value.message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("MINING MODEL m TO @path FORMAT SQL 'oracle'", "no SQL dialect 'oracle'"),
        ("MINING MODEL m TO @path FORMAT SQL 'sqlite'", "it uses Microsoft_Association_Rules"),
        ("MINING MODEL m, m TO @path FORMAT PMML", "exports one model"),
        ("MINING STRUCTURE m_Structure TO @path FORMAT PMML", "exports one model"),
        ("MINING MODEL m TO @path FORMAT PMML WITH DEPENDENCIES", "exports one model"),
    ],
)
def test_a_statement_that_asks_too_much_is_refused(statement, reason, tmp_path):
    with pytest.raises(dmxlite.DatabaseError, match=reason):
        trained("Microsoft_Association_Rules").execute(
            f"EXPORT {statement}", {"path": str(tmp_path / "m")}
        )


@pytest.mark.parametrize("form", FORMATS)
def test_only_an_earlier_export_is_replaced(form, tmp_path):
    db, path = trained(), tmp_path / "m"
    first = exported(db, "m", path, form)
    assert exported(trained("Microsoft_Decision_Trees"), "m", path, form) != first
    path.write_text("SELECT 'mine'")
    with pytest.raises(dmxlite.OperationalError, match="was not replaced"):
        exported(db, "m", path, form)
    assert path.read_text() == "SELECT 'mine'"


@pytest.mark.parametrize("form", FORMATS)
def test_a_connection_that_may_not_name_files_cannot_export(form, tmp_path):
    with pytest.raises(dmxlite.AccessError):
        exported(trained().clone(dmxlite.Access(write=True)), "m", tmp_path / "m", form)
    assert list(tmp_path.iterdir()) == []
