"""The hints that are made from the registry of file formats."""

import pytest

import dmxlite


def hint_for(folder, statement):
    db = dmxlite.connect()
    db.add_source("S", folder)
    with pytest.raises(dmxlite.Error) as raised:
        db.execute(statement).fetchall()
    return raised.value.hint


def test_a_file_that_is_no_table_gets_the_formats_that_are_read(tmp_path):
    (tmp_path / "t.pdf").touch()
    assert hint_for(tmp_path, "SELECT * FROM OPENQUERY(S, 'SELECT * FROM t')") == (
        "a table is a .csv, .tsv, .txt, .dat, .data, .jsonl, .parquet or .xlsx file, or a folder "
        "of Parquet files; a text file may also end in .gz, .bz2, .zst or .lz4. "
        "A SQLite file is a source of its own: sqlite:///shop.db"
    )


@pytest.mark.parametrize("name", ["t.pdf", "t.txt", "t.xlsm", "t.parquet.gz"])
def test_a_file_that_cannot_be_written_gets_the_formats_that_can(tmp_path, name):
    statement = f"COPY (SELECT * FROM $SYSTEM.DMSCHEMA_MINING_MODELS) TO '{tmp_path / name}'"
    assert hint_for(tmp_path, statement) == (
        "end it in .csv, .tsv, .jsonl, .parquet or .xlsx; "
        "the first three may be followed by .gz, .bz2, .zst or .lz4"
    )


@pytest.mark.parametrize(
    ("ending", "is_told"), [("jsonl", True), ("ndjson", True), ("data", False)]
)
def test_an_extension_in_a_query_is_told_unless_it_may_be_a_name(tmp_path, ending, is_told):
    hint = hint_for(tmp_path, f"SELECT * FROM OPENQUERY(S, 'SELECT * FROM t.{ending}')")
    assert ("without its extension: [t]" in hint) == is_told
