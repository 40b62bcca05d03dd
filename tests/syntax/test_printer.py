import pytest
from hypothesis import HealthCheck, given, settings

from dmxlite.syntax import nodes as n
from dmxlite.syntax.parser import parse_expression, parse_statement
from dmxlite.syntax.printer import format_node
from dmxlite.syntax.script import split_script
from tests.syntax import trees

many = settings(max_examples=300, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("text", trees.CORPUS)
def test_corpus_survives_printing(text):
    tree = parse_statement(text)
    assert parse_statement(format_node(tree)) == tree


@many
@given(trees.statements)
def test_generated_statements_survive_printing(tree):
    text = format_node(tree)
    assert parse_statement(text) == tree
    assert list(split_script(text)) == [(text, 0)]


@many
@given(trees.expressions)
def test_generated_expressions_survive_printing(tree):
    assert parse_expression(f"({format_node(tree)})") == tree


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("((a) + (b * c))", "a + b * c"),
        ("(a + b) * c - (d - e)", "(a + b) * c - (d - e)"),
        ("(!(a = 1)) and (b or c)", "NOT a = 1 AND (b OR c)"),
        ("not (a is null)", "a IS NOT NULL"),
        ("-(1) - (-(-a)) - (-2)", "- 1 - - -a - -2"),
        (
            "[Model].[$Support] + [a b] + [Order] + [a]]]",
            "Model.$Support + [a b] + [Order] + [a]]]",
        ),
        ('[VBA!Left]("it\'s", 1.0)', "VBA!Left('it''s', 1.0)"),
        ("CASE [When](1) WHEN 1 THEN [Go] END", "CASE [When](1) WHEN 1 THEN [Go] END"),
    ],
)
def test_only_needed_parentheses_and_brackets(written, printed):
    assert format_node(parse_expression(written)) == printed


@pytest.mark.parametrize("text", ["CALL p([OpenQuery](a, ''))", "CALL p(([Call] IN (1)) + 1)"])
def test_names_that_would_read_as_sources_keep_their_brackets(text):
    assert format_node(parse_statement(text)) == text


LONG_STATEMENTS = """\
CREATE MINING MODEL Renewal (
  [Reader Id] LONG KEY,
  Age LONG DISCRETIZED(EQUAL_AREAS, 4),
  Holds TABLE (Title TEXT KEY),
  Loans TABLE PREDICT (
    Title TEXT KEY,
    [Days Overdue] LONG CONTINUOUS,
    [Borrowed From Another Branch] BOOLEAN DISCRETE
  )
)
USING Microsoft_Decision_Trees (MINIMUM_SUPPORT = 4)
WITH DRILLTHROUGH;
SELECT TOP 3
  t.[Reader Id],
  PredictProbability(Renews) AS [Chance Of Renewal],
  PredictHistogram(Renews) AS Histogram
FROM Renewal
NATURAL PREDICTION JOIN @readers AS t
ORDER BY 2 DESC;
DROP MINING MODEL Renewal"""


def test_long_statements_take_several_lines():
    one_line = " ".join(LONG_STATEMENTS.split())
    printed = [format_node(parse_statement(piece.text)) for piece in split_script(one_line)]
    assert ";\n".join(printed) == LONG_STATEMENTS


def test_a_source_prints_alone():
    assert format_node(n.OpenQuery(n.Name("Shop"), n.Literal("a"))) == "OPENQUERY(Shop, 'a')"
