"""What each format writes to a pipe, read back by an independent parser where there is one."""

import csv
import io
import json
from datetime import datetime
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dmxlite.cli import main
from dmxlite.common.display.cells import rounded
from dmxlite.shell.arguments import FORMAT_NAMES
from dmxlite.shell.formats import FORMATS, PAGE_ROWS, PagedRows
from dmxlite.shell.settings import ShellSettings
from dmxlite.shell.terminal import Terminal

NESTED = """SELECT 1 AS Id,
    (SELECT 'Cap' AS Item, 0.25 AS Share UNION SELECT 'Bottle' AS Item, 0.126 AS Share) AS Items"""
TWO_RESULTS = "SELECT 1 AS a; CREATE MINING STRUCTURE S (Id LONG KEY); SELECT 'x' AS b"

TEXTS = st.text() | st.text("\"',\\\r\n a")
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
INNER = pa.struct([("t", pa.string()), ("f", pa.float64())])
SCHEMA = pa.schema(
    [("t", pa.string()), ("i", pa.int64()), ("f", pa.float64()), ("n", pa.list_(INNER))]
)
NESTED_ROWS = st.lists(st.fixed_dictionaries({"t": st.none() | TEXTS, "f": FLOATS}), max_size=3)
VALUES = {"t": TEXTS, "i": st.integers(-(2**63), 2**63 - 1), "f": FLOATS, "n": NESTED_ROWS}
RECORDS = st.lists(
    st.fixed_dictionaries({name: st.none() | values for name, values in VALUES.items()}), max_size=5
)


@pytest.fixture
def run(capsys):
    def run(script, format_name):
        assert main(["run", "-c", script, "--format", format_name]) == 0
        return capsys.readouterr().out

    return run


def written(table, format_name, batch_rows=2):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n")
    output = FORMATS[format_name](
        Terminal(stream, io.StringIO()), ShellSettings(format_name, False)
    )
    assert output.write(PagedRows(table.schema, table.to_batches(batch_rows))) == table.num_rows
    output.finish()
    return stream.buffer.getvalue().decode()


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def with_floats(record):
    """JSON does not tell 1e20 from the whole number."""
    nested = record.get("n") and [with_floats(row) for row in record["n"]]
    exact = {"f": record["f"] and float(record["f"]), "n": nested}
    return {name: exact.get(name, value) for name, value in record.items()}


def test_every_format_can_be_chosen():
    assert tuple(FORMATS) == FORMAT_NAMES


@given(RECORDS)
def test_json_and_jsonl_read_back_exactly(records):
    table = pa.Table.from_pylist(records, SCHEMA)
    lines = written(table, "jsonl").splitlines()
    assert [with_floats(strict_json(line)) for line in lines] == records
    assert [with_floats(row) for row in strict_json(written(table, "json"))] == records


@given(RECORDS)
def test_csv_reads_back_exactly(records):
    text = written(pa.Table.from_pylist(records, SCHEMA), "csv")
    readers = {"t": str, "i": int, "f": float, "n": strict_json}
    rows = [
        with_floats({name: readers[name](field) if field else None for name, field in row.items()})
        for row in csv.DictReader(io.StringIO(text, newline=""))
    ]
    assert rows == [record | {"t": record["t"] or None} for record in records]


def test_csv_tells_empty_text_from_null_and_guards_formulas():
    table = pa.table({"a,b": ["", None, "=1+1"], "c": [True, False, None]})
    assert written(table, "csv") == '"a,b",c\n"",true\n,false\n\'=1+1,\n'
    assert written(pa.table({"a": [None, 1]}), "csv") == 'a\n""\n1\n'


def test_dates_are_iso_8601():
    moments = [
        datetime(2020, 1, 2),
        datetime(1, 1, 2, 3, 4, 50),
        datetime(9999, 1, 2, 0, 0, 0, 600),
    ]
    table = pa.table({"d": moments})
    expected = [moment.isoformat() for moment in moments]
    assert written(table, "csv").split()[1:] == expected
    assert [row["d"] for row in strict_json(written(table, "json"))] == expected
    assert written(table, "table").splitlines()[2:4] == ["2020-01-02", "0001-01-02 03:04:50"]


def test_json_has_no_nan():
    table = pa.table({"f": [float("nan"), float("inf"), float("-inf")]})
    assert strict_json(written(table, "json")) == [{"f": None}] * 3


def test_json_loses_no_column_when_names_repeat(run):
    inner = "(SELECT 4 AS b, 5 AS b) AS n"
    assert strict_json(run(f"SELECT 1, 2, 3 AS Expression_2, {inner}", "json")) == [
        {"Expression": 1, "Expression_3": 2, "Expression_2": 3, "n": [{"b": 4, "b_2": 5}]}
    ]


@pytest.mark.parametrize(
    ("format_name", "expected"),
    [
        ("table", "a\n-\n1\n\nb\n-\nx\n"),
        ("markdown", "| a |\n| --: |\n| 1 |\n\n| b |\n| --- |\n| x |\n"),
        ("csv", "a\n1\n\nb\nx\n"),
        ("jsonl", '{"a": 1}\n{"b": "x"}\n'),
    ],
)
def test_several_results(run, format_name, expected):
    assert run(TWO_RESULTS, format_name) == expected


def test_json_is_one_document_for_any_number_of_results(run):
    assert strict_json(run(TWO_RESULTS, "json")) == [[{"a": 1}], [{"b": "x"}]]
    assert strict_json(run("-- nothing here", "json")) == []


def test_a_result_without_rows_keeps_its_header():
    empty = SCHEMA.empty_table()
    assert written(empty, "csv") == "t,i,f,n\n"
    assert written(empty, "table") == "t | i | f | n\n  |   |   | t  f\n--+---+---+-----\n"
    assert written(empty, "markdown").splitlines()[0] == "| t | i | f | n.t | n.f |"


def test_a_table_shows_nested_rows_under_their_own_header(run):
    assert run(NESTED, "table").splitlines() == [
        "Id | Items",
        "   | Item     Share",
        "---+---------------",
        " 1 | Cap     0.2500",
        "   | Bottle  0.1260",
    ]
    assert run(NESTED, "markdown").splitlines()[2] == "| 1 | Cap<br>Bottle | 0.2500<br>0.1260 |"


def test_a_table_aligns_tables_within_nested_tables():
    deep = [[{"a": [{"b": 1}, {"b": 2}], "c": "x"}, {"a": [], "c": "y"}], [], None]
    assert written(pa.table({"n": deep, "z": [7, 8, None]}), "table").splitlines()[4:] == [
        "1  x |    7",
        "2    |",
        "   y |",
        "     |    8",
        "     | NULL",
    ]


def test_a_table_aligns_wide_characters_and_disarms_escapes():
    table = pa.table({"a": ["日本語", "\x1b[2J", "a\nb", "\u202e"], "b": [1, 2, 3, 4]})
    assert written(table, "table").splitlines()[2:] == [
        "日本語  | 1",
        r"\x1b[2J | 2",
        r"a\nb    | 3",
        r"\u202e  | 4",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (605.0, "605"),
        (-0.0, "0"),
        (2 / 3, "0.6667"),
        (0.99999, "1.0000"),
        (-45227.349, "-45227.35"),
        (0.000166583, "1.67e-04"),
        (1.5e100, "1.5e+100"),
        (float("nan"), "nan"),
        (float("-inf"), "-inf"),
    ],
)
def test_tables_round_floats(value, text):
    assert rounded(value) == text


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_pipe_gets_everything_whatever_the_batch_size(format_name):
    count = 2 * PAGE_ROWS + 1
    words = ["y" * 900] + ["x"] * (count - 1)
    nested = [[{"k": f"key{key}"} for key in range(50)]] + [[]] * (count - 1)
    table = pa.table({"n": nested, "id": [f"row{row}" for row in range(count)], "w": words})
    text = written(table, format_name, batch_rows=777)
    assert (text.count("row"), text.count("key"), "y" * 900 in text) == (count, 50, True)
    assert text == written(table, format_name, batch_rows=count)


def test_later_pages_of_a_table_keep_the_widths():
    table = pa.table({"a": [123456] + [1] * PAGE_ROWS})
    assert {len(line) for line in written(table, "table", PAGE_ROWS).splitlines()} == {6}


MARKUP = [
    "<b>",
    "*",
    "_",
    "`",
    "|",
    "\\",
    "[a](b)",
    "![",
    "&amp;",
    "~~",
    "#",
    "<br>",
    "a",
    " a",
    "é",
]


@given(st.lists(st.sampled_from(MARKUP), min_size=1).map("".join))
def test_markdown_renders_data_as_the_text_that_it_is(text):
    source = written(pa.table({text: [text]}), "markdown")
    page = ElementTree.fromstring(MarkdownIt().enable(["table", "strikethrough"]).render(source))
    cells = [*page.iter("th"), *page.iter("td")]
    assert [(cell.text, len(cell)) for cell in cells] == [(text.strip(), 0)] * 2


def test_markdown_starts_no_bare_link_and_keeps_plain_names_plain():
    table = pa.table({"NODE_TYPE": ["http://a.example www.a.example"]})
    lines = written(table, "markdown").splitlines()
    assert lines[::2] == ["| NODE_TYPE |", r"| http\://a.example www\.a.example |"]
