from datetime import datetime

import pytest

from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError
from tests.sources.helpers import query, read, tuples

LINES = (
    '{"id": 1, "zip": "01234", "day": "2020-01-31", "at": {"town": "Ås"}, "items": [{"n": 1.5}]}\n'
    '\n{"zip": "NA", "id": 2, "day": null, "items": null}\n'
)
ROWS = [(1, "01234", "2020-01-31", "Ås", [{"n": 1.5}]), (2, "NA", None, None, [])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_values_keep_their_types_and_lists_are_nested_tables(tmp_path, encoding):
    (tmp_path / "t.jsonl").write_text(LINES, encoding, newline="\r\n")
    rows = query(tmp_path, "SELECT * FROM t")
    assert rows.schema.names == ["id", "zip", "day", "at.town", "items"]
    assert tuples(rows) == ROWS
    assert tuples(query(tmp_path, "SELECT * FROM t WHERE [at.town] = 'ås'")) == ROWS[:1]


def test_a_key_of_mixed_types_changes_no_other_column(tmp_path):
    (tmp_path / "t.ndjson").write_text(LINES.replace('"id": 2', '"id": "2"'), "utf-8")
    assert tuples(query(tmp_path, "SELECT * FROM t", DataType.LONG)) == ROWS


def test_text_is_read_as_declared_and_long_numbers_keep_their_digits(tmp_path):
    (tmp_path / "t.jsonl").write_text(
        '{"a": "31/01/2020", "b": 12345678901234567890123, "c": "03/04/2020"}'
    )
    rows = query(tmp_path, "SELECT a, b FROM t", DataType.DATE, DataType.TEXT)
    assert tuples(rows) == [(datetime(2020, 1, 31), "12345678901234567890123")]
    with pytest.raises(DataError, match="day or the month first"):
        read(query(tmp_path, "SELECT c FROM t", DataType.DATE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n\n{"a": \n', "line 3: not valid JSON"),
        ('[{"a": 1}]', "line 1: not a JSON object"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    (tmp_path / "t.jsonl").write_text(text)
    with pytest.raises(DataError, match=message):
        query(tmp_path, "SELECT a FROM t")
