import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dmxlite.errors import ParseError
from dmxlite.syntax import nodes as n
from dmxlite.syntax.lexer import DmxLexer
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.printer import format_node
from dmxlite.syntax.script import is_complete, literal_value, mask_literals, split_script
from dmxlite.syntax.tables import dmx_parser
from tests.syntax import trees

scraps = st.lists(
    st.sampled_from([*"'\"[]-+/*.,(;@$ \n\re15x\u0663", "--", "/*", "*/", "OR", "''"]), max_size=14
).map("".join)


def scan(text):
    return DmxLexer(dmx_parser().lexer_conf).scan(text)[:-1]


@pytest.mark.parametrize(
    ("script", "statements"),
    [
        ("a;b ; ;c", ["a", "b", "c"]),
        ("a\nGO\nb\r\n  go \t\r\nc\rGo -- done\rd\nGO", ["a", "b", "c", "d"]),
        ("GO\na go\nGO b\nGOTO\n/**/GO\n", ["a go\nGO b\nGOTO\n/**/GO"]),
        ("a ';\nGO\n' \";\" [;]];] b", ["a ';\nGO\n' \";\" [;]];] b"]),
        ("-- it's;\n a /* ;\nGO\n */ b // ;\n; /* only this */\nGO\n-- end", ["a /* ;\nGO\n */ b"]),
        ("\ufeffGO\n a - b / c", ["a - b / c"]),
        ("a; 'b; c", ["a", "'b; c"]),
        ("a; /* b; c", ["a", "/* b; c"]),
        (" \n", []),
    ],
)
def test_split_script(script, statements):
    pieces = list(split_script(script))
    assert [piece.text for piece in pieces] == statements
    assert all(script.startswith(piece.text, piece.offset) for piece in pieces)


@settings(max_examples=500)
@given(scraps)
def test_pieces_hold_the_lexers_tokens(text):
    expected = [(token.start_pos, token.value) for token in scan(text) if token != ";"]
    assert expected == [
        (piece.offset + token.start_pos, token.value)
        for piece in split_script(text)
        for token in scan(piece.text)
    ]


@pytest.mark.parametrize("text", ["a;", "a; -- done\n", "a\n go ", "a\nGO\n\n", "a; /* b */", ";"])
def test_complete(text):
    assert is_complete(text)


@pytest.mark.parametrize("text", ["", "a", "a; b", "a ';", "a [;", "a -- ;", "a; /* ;", "a go"])
def test_incomplete(text):
    assert not is_complete(text)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("SELECT -5 AS x, -2.5 AS y, +.5e-3, f(-1), 'a''b'", "-5 -2.5 +.5e-3 -1 'a''b'"),
        ("a1 [2] @3 $a4 -- 5\n/* '6' */ // 7\n_8", ""),
        ("a -1 + (b) -2 -3 - -4 * -5 <-6 or -7 Color -8", "1 2 3 -4 -5 -6 -7 8"),
        ("a -- ,\n -1, --2\n 3", "1 3"),
        ("80as[n],\"x\"'y'", "80 \"x\" 'y'"),
        ("1 'never closed 2", "1"),
    ],
)
def test_mask_literals(text, tokens):
    assert mask_literals(text)[1] == tokens.split()


def test_fresh_literals_leave_the_same_fragments():
    first, second = (mask_literals(f"SELECT {a} AS a,{b}") for a, b in [(-1, "'x'"), (2.5, "''")])
    assert first[0] == second[0] == ("SELECT ", " AS a,", "")


def masked_spans(text):
    fragments, tokens = mask_literals(text)
    rebuilt, spans = fragments[0], []
    for token, fragment in zip(tokens, fragments[1:], strict=True):
        spans.append((len(rebuilt), len(rebuilt) + len(token)))
        rebuilt += token + fragment
    assert rebuilt == text
    return spans


def assert_mask_agrees_with_parser(text):
    literals = [
        node
        for node in trees.walk(parse_statement(text))
        if isinstance(node, n.Literal) and type(node.value) in (int, float, str)
    ]
    literals.sort(key=lambda literal: literal.span)
    for literal, (start, end) in zip(literals, masked_spans(text), strict=True):
        if (start, end) != literal.span:  # The sign stayed in the fragment.
            assert (start - 1, end) == literal.span
            assert text[start - 1] in "+-"
            assert not text[: start - 1].rstrip().endswith((",", "(", "=", "SELECT"))
        assert n.Literal(literal_value(text[slice(*literal.span)])) == literal


@pytest.mark.parametrize("text", trees.CORPUS)
def test_mask_agrees_with_parser_on_the_corpus(text):
    assert_mask_agrees_with_parser(text)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(trees.statements | st.builds(n.Singleton, st.tuples(st.tuples(trees.select_items))))
def test_mask_agrees_with_parser_on_generated_statements(tree):
    assert_mask_agrees_with_parser(format_node(tree))


@settings(max_examples=500)
@given(scraps)
def test_mask_agrees_with_lexer_on_any_text(text):
    literals = [token for token in scan(text) if token.type in ("NUMBER", "STRING")]
    assert [end for _, end in masked_spans(text)] == [t.start_pos + len(t) for t in literals]


def test_literal_value_refuses_what_a_double_cannot_hold():
    for token in ("1e999", "-1e999", "9" * 5000):
        with pytest.raises(ParseError, match="too large"):
            literal_value(token)


def test_scripts_are_split_without_loading_the_parser():
    program = "import sys, dmxlite.syntax.script; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    loaded = set(run.stdout.split())
    assert "dmxlite.syntax.script" in loaded
    assert not loaded & {"lark", "dmxlite.syntax.nodes"}
