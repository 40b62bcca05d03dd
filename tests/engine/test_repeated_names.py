"""Repeated column names, where a row is to be a dict or a JSON object."""

import dmxlite
from dmxlite.common.names import unique_names


def test_a_nested_column_keeps_the_name_that_it_was_given():
    query = "SELECT (SELECT a, a, b AS a_2 FROM n) FROM @rows"
    rows = dmxlite.connect().execute("SELECT (SELECT 1 AS a, 2 AS b) AS n").to_arrow()
    [(table,)] = dmxlite.connect().execute(query, {"rows": rows})
    assert table == [{"a": 1, "a_3": 1, "a_2": 2}]


def test_thousands_of_repeats_are_numbered():
    assert unique_names(["x"] * 5000) == ["x", *(f"x_{number}" for number in range(2, 5001))]
