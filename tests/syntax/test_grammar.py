import re
from typing import get_args

import pytest
from lark import Lark

from dmxlite.errors import ParseError
from dmxlite.syntax import nodes as n
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.script import RESERVED
from dmxlite.syntax.tables import GRAMMAR, dmx_parser
from tests.syntax.trees import CONTEXTUAL, CORPUS, KEYWORDS, walk

# Each ? is a place for a name.
NAME_PLACES = [
    "SELECT ? FROM ?",
    "SELECT ?, ? AS ?, ?.?, ?.*, ?(?), ?(), ?!?(1) FROM ?.? AS ? WHERE ? ORDER BY ?, ? DESC",
    "SELECT TOP 1 ? + ? * -? FROM ? GROUP BY ? HAVING ? IS NULL",
    "SELECT ? IN (?), ? NOT LIKE ?, ? BETWEEN ? AND ?, EXISTS (?), NOT ? FROM ?(?) AS ?",
    "SELECT CASE ? WHEN ? THEN ? ELSE ? END, CASE WHEN ? THEN ? END FROM m",
    "SELECT (SELECT ? FROM ?) ?, 1 FROM ? NATURAL PREDICTION JOIN (SELECT 1 AS ?) ? WHERE ?",
    "SELECT 1 FROM ? PREDICTION JOIN OPENQUERY(?, '') AS ? ON ?.? = ?.?",
    "CREATE MINING MODEL ? (? LONG KEY, ? DATE DISCRETIZED(?) RELATED TO ? PREDICT,"
    " ? TABLE (? TEXT KEY)) USING ? (? = 1)",
    "ALTER MINING STRUCTURE ? ADD MINING MODEL ? (?, ? PREDICT, ? AS ?, ? (?) FILTER(?))"
    " USING ? WITH FILTER(?)",
    "INSERT INTO ?.? (a) SHAPE {@a} APPEND ({@b} RELATE ? TO ?) AS ?",
    "INSERT INTO ?",
    "DELETE FROM ?",
    "DROP MINING MODEL ?",
    "RENAME MINING MODEL ? TO ?",
    "UPDATE ?.? SET ? = ?",
    "EXPORT MINING MODEL ?, ? TO 'f'",
    "COPY (CALL ?.?(?, (?))) TO ?.?",
]


def test_grammar_has_no_conflicts():
    text = GRAMMAR.read_text(encoding="utf-8")
    parser = Lark(text, parser="lalr", strict=True, start=["start", "expression"])
    # Strict mode lets a priority settle a conflict between two reductions.
    assert not any(rule.options.priority for rule in parser.rules)


def test_corpus_uses_every_keyword_and_every_node():
    runs = [dmx_parser().parse_interactive(text, "start") for text in CORPUS]
    assert {token.type for run in runs for token in run.exhaust_lexer()} >= set(KEYWORDS)
    seen = {type(node) for text in CORPUS for node in walk(parse_statement(text))}
    assert seen == {*n.Node.__subclasses__(), n.VersionedName} >= set(get_args(n.Statement))


@pytest.mark.parametrize("word", CONTEXTUAL)
def test_other_keywords_are_names(word):
    word = word.title()
    for place in NAME_PLACES:
        bracketed = parse_statement(place.replace("?", f"[{word}]"))
        assert parse_statement(place.replace("?", word)) == bracketed


@pytest.mark.parametrize("word", sorted(RESERVED))
def test_reserved_words_need_brackets(word):
    with pytest.raises(ParseError) as raised:
        parse_statement(f"CREATE MINING STRUCTURE s ({word} LONG KEY)")
    assert raised.value.hint == f"{word} is a reserved word; as a name, write it [{word}]"


def test_skip_is_reserved_only_in_an_insert_list():
    names = [word for word in CONTEXTUAL if word != "SKIP"]
    insert = parse_statement(f"INSERT INTO s (skip, [skip], {', '.join(names)}) @rows")
    assert [column.name for column in insert.columns] == [None, *map(n.Name, ["skip", *names])]


def test_letters_of_other_alphabets_do_not_spell_keywords():
    dotless_is = "\u0131s"
    assert dotless_is.upper() == "IS"
    select = parse_statement(f"SELECT {dotless_is} FROM m")
    assert select.items[0].expression == n.Reference((n.Name(dotless_is),))


@pytest.mark.parametrize(
    ("prefix", "terminals", "rule"),
    [
        ("DROP", {"MINING", "DATA"}, "kind"),
        ("SELECT * FROM m NATURAL PREDICTION JOIN OPENQUERY(", {"NAME"}, "data_source"),
        ("CREATE MINING MODEL m (Key LONG KEY) USING", {"NAME"}, "algorithm"),
    ],
)
def test_interactive_parser_tells_what_fits_next(prefix, terminals, rule):
    run = dmx_parser().parse_interactive(prefix, "start")
    run.exhaust_lexer()
    assert run.accepts() == terminals
    assert rule in run.choices()


def test_interactive_parser_tells_keywords_from_names():
    tokens = dmx_parser().parse_interactive("DROP MINING MODEL Model", "start").exhaust_lexer()
    assert [token.type for token in tokens] == ["DROP", "MINING", "MODEL", "NAME"]


def test_keywords_ignore_case():
    text = "SELECT FLATTENED TOP 1 x FROM MINING STRUCTURE s.c WHERE x IS NOT NULL ORDER BY x DESC"
    lower = re.sub("[A-Z]+", lambda word: word[0].lower(), text)
    assert parse_statement(lower) == parse_statement(text)
