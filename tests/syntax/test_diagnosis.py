import random
import re

import pytest

from dmxlite.errors import ParseError
from dmxlite.syntax.parser import parse_expression, parse_statement
from dmxlite.syntax.printer import format_node
from tests.syntax.trees import CORPUS, KEYWORDS

JOIN = "SELECT a FROM m NATURAL PREDICTION JOIN"
MODEL = "CREATE MINING MODEL m"


def error_of(marked):
    """The error for a text in which « and » enclose the place that it must point at."""
    with pytest.raises(ParseError) as raised:
        parse_statement(marked.replace("«", "").replace("»", ""))
    assert raised.value.span == (marked.index("«"), marked.index("»") - 1)
    return raised.value


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("«» -- nothing", "expected a statement such as SELECT, CREATE, INSERT or CALL, but"),
        ("SELECT a FROM m WHERE«» ", "expected an expression, but found the end of the statement"),
        ("SELECT f(a «FROM» m", "expected ')', ',' or an operator, but found FROM"),
        ("SELECT a BETWEEN 1 «OR» 2", "expected AND, but found OR"),
        ("DROP «[m]»", "expected MINING or DATA, but found [m]"),
        (f"{MODEL} (a LONG «7»)", "a word such as KEY, DISCRETE, CONTINUOUS or PREDICT"),
        ("IMPORT FROM 'f' WITH PASSWORD «'secret'»", "expected '=', but found a string"),
        ("SELECT 'a', «'»b'' FROM m", "this string is never closed"),
        ('SELECT «"»b', "this string is never closed"),
        ("SELECT «[»a]] FROM m", "this name is never closed"),
        ("SELECT a «/»*/ FROM m", "this comment is never closed"),
        ("SELECT f«(»g(a);", "this ( is never closed"),
        ("INSERT INTO s (a) SHAPE «{»@p", "this { is never closed"),
        ("SELECT «\u2019»x\u2019", "typographic quote \u2019 (U+2019 RIGHT SINGLE QUOTATION MARK)"),
        ("SELECT a«\u200b»", "unexpected character U+200B ZERO WIDTH SPACE"),
        ("S«\0»E\0", "unexpected character U+0000"),
        ("SELECT «-1e999»", "this number is too large"),
        ("SELECT TOP 1 «TOP 2» a FROM m", "TOP is given twice"),
        ("SELECT INTO m USING a FILTER(a) «FILTER(b)» FROM m", "FILTER is given twice"),
        ("SELECT 1, «*»", "* needs a FROM clause"),
    ],
)
def test_messages(marked, message):
    assert message in error_of(marked).message


@pytest.mark.parametrize(
    ("marked", "hint"),
    [
        ("«SELCT» a FROM m", "did you mean SELECT?"),
        ("SELECT a «form» 1", "did you mean FROM?"),
        ("SELECT FLATTEND «a» FROM m", "did you mean FLATTENED instead of FLATTEND?"),
        (f"{JOIN} @r WHRE «a» = 1", "did you mean WHERE instead of WHRE?"),
        (f"{MODEL} (a LONG «CONTINOUS») USING x", "did you mean CONTINUOUS?"),
        ("SELECT Case «FROM» m", "write it [Case]"),
        ("SELECT t.«From» FROM m", "write it [From]"),
        ("SELECT Number «Cars» Owned FROM m", "needs brackets: [Number Cars Owned]"),
        (f"{MODEL} (Birth Date «DATE» KEY) USING x", "needs brackets: [Birth Date]"),
        (f"{MODEL} («Order» Number LONG KEY) USING x", "needs brackets: [Order Number]"),
        (f"{MODEL} (a LONG KEY «b» TEXT DISCRETE) USING x", "is a comma missing"),
        (f"{MODEL} (a LONG KEY,«)» USING x", "remove the comma"),
        ("SELECT a, «FROM» m", "remove the comma"),
        (f"{MODEL} (a LONG KEY «USING» x", "is a ) missing"),
        (f"{MODEL} (a LONG KEY)«»", "as in USING Microsoft_Decision_Trees"),
        (f"{MODEL} (a LONG KEY) «Microsoft_Clustering»", "is USING missing"),
        (f"{MODEL} (a «varchar»(9) KEY)", "DMX calls this type TEXT"),
        (f"{MODEL} (a «KEY»)", "the type comes first"),
        (f"{MODEL} (a LONG KEY) USING x WITH «FILTER»(a)", "ADD MINING MODEL"),
        ("ALTER MINING STRUCTURE s ADD MINING MODEL m (a «LONG»)", "from its structure"),
        ("ALTER MINING MODEL m «ADD» a", "replace it"),
        ("SELECT * FROM m.CONTENT «VERSION» 2", "the version comes first"),
        (
            "CREATE MINING STRUCTURE s (a LONG KEY) WITH HOLDOUT (9 CASES) ORDER BY a «DESC»",
            "has no direction",
        ),
        (
            "CREATE MINING STRUCTURE s (a LONG KEY) WITH HOLDOUT (9 CASES) GROUP BY a «REPEATABLE»(1)",
            "in that order",
        ),
        ("CREATE «MODEL» m", "is MINING missing"),
        ("CREATE «TABLE» m", "no tables"),
        ("«DELET» FROM m", "did you mean DELETE?"),
        ("DELETE «m»", "is FROM missing"),
        ("SELECT a FROM m NATURAL «JOIN» @r", "is PREDICTION missing"),
        ("SELECT f(a)«)» FROM m", "no ( is open"),
        ("SELECT [a FROM [m] «WHERE» b", "is a ] missing"),
        ("SELECT 'O'«Brien»'", "write a quote inside it twice"),
        ("USE d; «USE» e", "executescript"),
        ("USE d\n«GO»\nUSE e", "executescript"),
        ("USE d\n«go»\n", "GO belongs to scripts"),
        ("DELETE FROM m\n«DELETE» FROM s", "is a ; missing before DELETE?"),
        (f"{JOIN} @r\nDROP «MINING» MODEL m", "is a ; missing before DROP?"),
        (f"{JOIN} «customers» AS t", "rows come from OPENQUERY"),
        (f"{JOIN} OPENQUERY(«'Shop'», '')", "without quotes"),
        ("INSERT INTO m «OPENQUERY»(a, '')", "list the columns"),
        ("INSERT INTO m (a) «VALUES» (1)", "give rows as (SELECT"),
        ("CALL p(SHAPE «{»@a})", "in parentheses"),
        ("SELECT a FROM m «INNER» JOIN s ON a = b", "only PREDICTION JOIN"),
        ("SELECT a FROM m «JOIN» s ON a = b", "only PREDICTION JOIN"),
        ("SELECT CAST(f(a) + 1 «AS» INT) FROM m", "CLng(x)"),
        ("«WITH» MEMBER [Measures].x AS 1", "MDX"),
        ("SELECT [Measures].x «ON» COLUMNS FROM c", "MDX"),
        ("«WITH» x AS (SELECT 1)", "no common table expressions"),
        ("«DECLARE» @a INT", "no variables"),
        ("«EXEC» p", "CALL"),
        ("SELECT a FROM m «LIMIT» 5", "TOP n"),
        ("SELECT TOP 5 PERCENT «a» FROM m", "not a percentage"),
        ("SELECT a FROM m «UNION» SELECT 1", "no FROM"),
        ("SELECT a IN («SELECT» b FROM t)", "EXISTS"),
        ("SELECT f(«SELECT» b FROM t)", "its own parentheses"),
        ("SELECT a =«=» 1", "compare with ="),
        ("SELECT N«'a'»", "leave out the N"),
        ("SELECT 1 AS «'a'»", "square brackets"),
        ("SELECT «\u2013»1", "plain -"),
        ("SELECT «?»", "@age"),
    ],
)
def test_hints(marked, hint):
    assert hint in error_of(marked).hint


@pytest.mark.parametrize("marked", ["SELECT «FROM» m", f"{JOIN} @r WHERE«»", "SELECT a = b «=» c"])
def test_no_hint_is_better_than_a_wrong_one(marked):
    assert error_of(marked).hint is None


def test_expression_errors():
    with pytest.raises(ParseError, match="expected an expression") as raised:
        parse_expression("a AND )")
    assert raised.value.span == (6, 7)


def test_mistyped_statements_parse_or_fail_with_a_place():
    rng = random.Random(0)
    strays = [*KEYWORDS, *"(){}[],.;'\"-+*!=@$", "", "", "1", "x", "\nGO\n"]
    outcomes = set()
    for text in CORPUS * 20:
        parts = re.findall(r"\w+|\W", text)
        at = rng.randrange(len(parts))
        parts[at : at + rng.randrange(3)] = [f" {rng.choice(strays)} "]
        mistyped = "".join(parts)
        try:
            tree = parse_statement(mistyped)
        except ParseError as error:
            assert 0 <= error.span.start <= error.span.end <= len(mistyped)
            assert not re.search(r"__ANON|\$END|[LR]PAR", str(error))
            outcomes.add("refused")
        else:
            assert parse_statement(format_node(tree)) == tree
            outcomes.add("parsed")
    assert outcomes == {"refused", "parsed"}
