"""A text file's columns have guessed types, so a query that takes one as text gets the file's."""

import pytest

from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError
from tests.sources.helpers import query, tuples

FILES = {
    "t": "Id,Day,At,Price,Age,Month,Items\n"
    "1,2020-01-31,2020-01-31 13:45,$12345.670,41,2020-01,7\n"
    "2,2021-06-01,2021-06-01 00:00,$2.50,?,2020-02,8\n",
    "codes": "Code\nA1\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, text in FILES.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT Id FROM t WHERE Day LIKE '2020-%'", [1]),
        ("SELECT LEFT(Day, 7) FROM t GROUP BY LEFT(Day, 7) ORDER BY 1", ["2020-01", "2021-06"]),
        ("SELECT LEFT(d, 4) FROM (SELECT DISTINCT Day AS d FROM t) u ORDER BY 1", ["2020", "2021"]),
        ("SELECT CAST(Day AS varchar(10)) FROM t", ["2020-01-31", "2021-06-01"]),
        ("SELECT CAST(At AS varchar) FROM t", ["Jan 31 2020  1:45PM", "Jun  1 2021 12:00AM"]),
        ("SELECT REPLACE(Price, '$', '') FROM t", ["12345.670", "2.50"]),
        ("SELECT CAST(Price AS varchar) FROM t", ["12345.67", "2.5"]),
        ("SELECT LEFT(MAX(Day), 7) FROM t", ["2021-06"]),
        ("SELECT CAST(DATEADD(day, 1, Day) AS varchar(10)) FROM t", ["2020-02-01", "2021-06-02"]),
        ("SELECT CAST(ISNULL(Day, 0) + 1 AS varchar(10)) FROM t", ["2020-02-01", "2021-06-02"]),
        ("SELECT CAST(MIN(At) AS varchar) FROM t", ["Jan 31 2020  1:45PM"]),
        ("SELECT CAST(SUM(Price * 100) AS varchar) FROM t", ["1234817"]),
        ("SELECT CAST(AVG(Price) AS varchar) FROM t", ["6174.085"]),
        ("SELECT CAST(AVG(CAST(Price AS money)) AS varchar) FROM t", ["6174.085"]),
        ("SELECT CAST(CAST(SUM(Price) AS float) AS varchar) FROM t", ["12348.2"]),
        ("SELECT Code + ', ' + Id + ' ' + Day FROM t, codes WHERE Id = 1", ["A1, 1 2020-01-31"]),
        ("SELECT Id + '-' + Items FROM t", ["1-7", "2-8"]),
        ("SELECT Id + '10' FROM t", [11, 12]),
        ("SELECT CONCAT(Age, '!') FROM t", ["41!", "!"]),
        ("SELECT value FROM t CROSS APPLY STRING_SPLIT(Items, ',')", ["7", "8"]),
        ("SELECT Id FROM t WHERE Age <> '?'", [1]),
        ("SELECT Id FROM t WHERE Age IN ('?', 'NA')", [2]),
        ("SELECT NULLIF(Age, '?') + 1 FROM t", [42, None]),
        ("SELECT Id FROM t WHERE Month >= '2020-02'", [2]),
        ("SELECT Id FROM t UNION ALL SELECT Code FROM codes", ["1", "2", "A1"]),
    ],
)
def test_a_guessed_column_is_still_what_the_file_spells(folder, sql, expected):
    assert [row[0] for row in tuples(query(folder, sql))] == expected


def test_other_words_are_not_numbers(folder):
    with pytest.raises(DataError, match="cannot convert 'old' to a number"):
        tuples(query(folder, "SELECT Id FROM t WHERE Age = 'old'"))


def test_unpivoted_values_keep_their_spelling_as_text(folder):
    sql = "SELECT v FROM (SELECT Price, Items FROM t WHERE Id = 2) s UNPIVOT (v FOR k IN (Price, Items)) u"
    assert tuples(query(folder, sql, DataType.TEXT)) == [("$2.50",), ("8",)]
