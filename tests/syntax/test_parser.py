import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dmxlite.errors import ParseError
from dmxlite.limits import MOST_NESTING
from dmxlite.syntax import nodes as n
from dmxlite.syntax.parser import parse_expression, parse_statement
from dmxlite.syntax.printer import format_node
from tests.syntax.trees import CORPUS, children, walk


def ref(*parts):
    return n.Reference(tuple(map(n.Name, parts)))


A, B, C = ref("a"), ref("b"), ref("c")
ONE = n.Literal(1)
M, S = n.Name("m"), n.Name("s")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("[a]]b[ -- 'c'.d]", ref("a]b[ -- 'c'.d")),
        ("a . [b c].Größe", ref("a", "b c", "Größe")),
        ("$Support", ref("$Support")),
        ("[$Support]", ref("$Support")),
        ("'it''s \\ \"\n'", n.Literal("it's \\ \"\n")),
        ('"say ""it\'s"""', n.Literal('say "it\'s"')),
        (".25", n.Literal(0.25)),
        ("7.", n.Literal(7.0)),
        ("1E3", n.Literal(1000.0)),
        ("true", n.Literal(True)),
        ("Null", n.Literal(None)),
        ("@Age", n.Parameter("Age")),
        ("9223372036854775807", n.Literal(2**63 - 1)),
        ("-9223372036854775808", n.Literal(-(2**63))),
        ("9223372036854775808", n.Literal(2.0**63)),
        pytest.param("0" * 5000 + "7", n.Literal(7), id="leading zeros"),
        ("/* /* */ a // b\r+ 1 -- c", n.Arithmetic((A, ONE), ("+",))),
        ("\ufeffa\u00a0", A),
    ],
)
def test_tokens(text, tree):
    assert parse_expression(text) == tree


def test_literals_of_different_types_differ():
    literals = [parse_expression(text) for text in ("1", "1.0", "TRUE", "'1'")]
    assert [literals.count(literal) for literal in literals] == [1, 1, 1, 1]
    assert len({*literals, n.Literal(1)}) == 4


def test_nodes_of_different_classes_differ():
    assert n.Not(A) != n.IsNull(A)


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a OR b AND c", n.Logical("OR", (A, n.Logical("AND", (B, C))))),
        ("a OR b OR c", n.Logical("OR", (A, B, C))),
        ("NOT a = b AND c", n.Logical("AND", (n.Not(n.Comparison("=", A, B)), C))),
        ("!a != b", n.Not(n.Comparison("<>", A, B))),
        ("a - b + c", n.Arithmetic((A, B, C), ("-", "+"))),
        ("a + b / c", n.Arithmetic((A, n.Arithmetic((B, C), ("/",))), ("+",))),
        ("((a + b)) * c", n.Arithmetic((n.Arithmetic((A, B), ("+",)), C), ("*",))),
        ("-a * b", n.Arithmetic((n.Signed("-", A), B), ("*",))),
        ("a -1", n.Arithmetic((A, ONE), ("-",))),
        ("a*-1", n.Arithmetic((A, n.Literal(-1)), ("*",))),
        ("- 1", n.Signed("-", ONE)),
        ("-+1", n.Signed("-", ONE)),
        ("a + b IS NOT NULL", n.Not(n.IsNull(n.Arithmetic((A, B), ("+",))))),
        ("a NOT IN (b, 1)", n.Not(n.In(A, (B, ONE)))),
        ("a BETWEEN 1 AND b AND c", n.Logical("AND", (n.Between(A, ONE, B), C))),
        ("a LIKE b", n.Like(A, B)),
        ("CASE a WHEN 1 THEN b ELSE c END", n.Case(A, (n.When(ONE, B),), C)),
        ("EXISTS (a)", n.Exists(A)),
        ("Count(*)", n.Function(n.Name("Count"), (n.Star(),))),
        ("Count(DISTINCT a)", n.Function(n.Name("Count"), (A,), distinct=True)),
    ],
)
def test_operators(text, tree):
    assert parse_expression(text) == tree


@pytest.mark.parametrize("text", ["VBA!Format(a)", "[VBA!Format](a)", "[VBA] ! [Format](a)"])
def test_library_prefix(text):
    function = parse_expression(text)
    assert function == n.Function(n.Name("Format"), (A,), library=n.Name("VBA"))
    assert text[slice(*function.library.span)].strip("[]") == "VBA"
    assert text[slice(*function.name.span)].strip("[]") == "Format"


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        (
            "SELECT TOP 5 -a AS s FROM MINING MODEL m.s ORDER BY a ASC, b DESC;",
            n.Select(
                (n.SelectItem(n.Signed("-", A), S),),
                n.NamedTable((M, S), "MODEL"),
                top=n.Literal(5),
                order_by=(n.SortKey(A), n.SortKey(B, descending=True)),
            ),
        ),
        (
            "SELECT TOP 1 * FROM m NATURAL PREDICTION JOIN (SELECT 1 UNION SELECT a) AS s",
            n.Select(
                (n.SelectItem(n.Star()),),
                n.PredictionJoin(
                    M, n.Singleton(((n.SelectItem(ONE),), (n.SelectItem(A),))), True, S
                ),
                top=ONE,
            ),
        ),
        (
            "CREATE MINING STRUCTURE s (m DATE KEY TIME NOT_NULL)"
            " WITH HOLDOUT (1 CASES) VALIDATION (2 PERCENT) REPEATABLE(3)",
            n.CreateStructure(
                S,
                (n.ColumnDefinition(M, "DATE", (n.Modifier("KEY TIME"), n.Modifier("NOT NULL"))),),
                n.Holdout(
                    (n.Limit(ONE, "CASES"),), (n.Limit(n.Literal(2), "PERCENT"),), n.Literal(3)
                ),
            ),
        ),
        (
            "INSERT INTO s (m (SKIP)) SHAPE {@p} APPEND ({@c} RELATE s TO m) AS t",
            n.Insert(
                S,
                columns=(n.InsertColumn(M, (n.InsertColumn(None),)),),
                source=n.Shape(
                    n.Parameter("p"), (n.ShapeChild(n.Parameter("c"), S, M, n.Name("t")),)
                ),
            ),
        ),
        (
            "EXPORT MINING MODEL m MINING STRUCTURE s, m TO 'f'",
            n.Export(
                tuple(map(n.MiningObject, ["MODEL", "STRUCTURE", "STRUCTURE"], [M, S, M])),
                n.Literal("f"),
            ),
        ),
        ("RENAME MINING MODEL m TO s", n.Rename("MODEL", name=M, new_name=S)),
        ("DROP DATA SOURCE IF EXISTS s", n.Drop("SOURCE", S, if_exists=True)),
    ],
)
def test_statements(text, tree):
    assert parse_statement(text) == tree


ADD = "ALTER MINING STRUCTURE s ADD MINING MODEL m"


@pytest.mark.parametrize(
    ("variant", "usual"),
    [
        ("SELECT'x'AS[b],80as[n],1e3as c", "SELECT 'x' AS b, 80 AS n, 1000.0 AS c"),
        ("SELECT TOP (3) DISTINCT FLATTENED a FROM m", "SELECT FLATTENED DISTINCT TOP 3 a FROM m"),
        ("SELECT 1 UNION ALL SELECT 2", "SELECT 1 UNION SELECT 2"),
        ("SELECT * INTO m USING a FROM s", "SELECT INTO m USING a FROM s"),
        ("SELECT a FROM m PREDICTION JOIN ((@r)) t", "SELECT a FROM m PREDICTION JOIN @r AS t"),
        (f"{ADD} FILTER(a) USING x", f"{ADD} USING x WITH FILTER(a)"),
        (
            f"{ADD} USING x WITH FILTER(a), DRILLTHROUGH",
            f"{ADD} USING x WITH DRILLTHROUGH FILTER(a)",
        ),
        (f"{ADD} (t TABLE PREDICT ONLY (k)) USING x", f"{ADD} (t PREDICT_ONLY (k)) USING x"),
        ("-- first\nUSE d; /* last */ ;", "USE d"),
    ],
)
def test_other_spellings(variant, usual):
    assert parse_statement(variant) == parse_statement(usual)


def test_name_length():
    assert parse_expression(f"[{']]' * 100}]") == ref("]" * 100)
    for text in ("a" * 101, f"[{'a' * 101}]", "[]"):
        with pytest.raises(ParseError, match="1 to 100 characters"):
            parse_expression(text)


@pytest.mark.parametrize("text", CORPUS)
def test_spans_nest_and_hold_their_own_text(text):
    statement = parse_statement(text)
    assert statement.span == (0, len(text))
    for node in walk(statement):
        start, end = node.span
        spans = sorted(child.span for child in children(node))
        edges = [start, *(edge for span in spans for edge in span), end]
        assert start < end
        assert edges == sorted(edges)
        if isinstance(node, n.VersionedName):
            assert text[start:end].startswith(node.text) and "VERSION" in text[start:end]
        elif isinstance(node, n.Name):
            assert text[start:end] in (node.text, str(node))
        elif isinstance(node, n.Select | n.Singleton | n.Call):
            assert parse_statement(text[start:end]) == node
        elif "VERSION" in text[start:end] and isinstance(statement, n.Call):
            assert parse_statement(f"CALL p({text[start:end]})").arguments == (node,)
        elif isinstance(node, n.Expression) and not isinstance(node, n.Star):
            # In IS NOT NULL, NOT IN and their like, two nodes share one text.
            assert parse_expression(text[start:end]) in (node, n.Not(node))


def test_span_of_a_literal_is_its_token():
    text = "SELECT ( -5 ), +.5, - 2, 'a''b'"
    literals = [node for node in walk(parse_statement(text)) if isinstance(node, n.Literal)]
    assert [text[slice(*node.span)] for node in literals] == ["-5", "+.5", "2", "'a''b'"]


def test_long_chains_are_flat():
    count = 5000
    assert len(parse_expression(" OR ".join(["a = 1"] * count)).operands) == count
    assert len(parse_expression(" + ".join(["1"] * count)).operands) == count
    union = parse_statement(" UNION ".join(["SELECT 1 AS Key"] * count))
    assert len(union.rows) == count
    assert format_node(union).count("UNION") == count - 1


NESTINGS = [
    ("(", ")"),
    ("f(", ")"),
    ("NOT ", ""),
    ("- ", ""),
    ("(1 + ", ")"),
    ("CASE WHEN a THEN ", " END"),
    ("(SELECT a FROM m WHERE a GROUP BY a HAVING a ORDER BY a, ", ")"),
]


@pytest.mark.parametrize(("opening", "closing"), NESTINGS)
def test_nesting_is_limited_to_what_recursive_code_can_walk(opening, closing):
    def nested(depth):
        return parse_expression(opening * depth + "a" + closing * depth)

    for depth in (MOST_NESTING + 1, 5000):
        with pytest.raises(ParseError, match="more than 100 levels"):
            nested(depth)
    two_nodes_a_level = "CASE" in opening or "SELECT" in opening
    tree = nested(MOST_NESTING // (1 + two_nodes_a_level) - 1)
    assert {parse_expression(f"({format_node(tree)})")} == {tree}
    assert "Name(text='a')" in repr(tree)


def test_threads_share_the_parser():
    expected = [parse_statement(text) for text in CORPUS]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(parse_statement, CORPUS * 4)) == expected * 4
    finally:
        sys.setswitchinterval(interval)
