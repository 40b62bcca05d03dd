"""`dmxlite run` on a terminal."""

import re

import pytest

from tests.shell.command import spawn, unstyled


def shown(*words, **settings):
    process = spawn("run", *words, **settings)
    text = process.read()
    process.close()
    return text


def test_long_text_wraps_and_wide_tables_split_so_that_nothing_is_lost():
    words = [f"word{number:02}" for number in range(30)]
    columns = ", ".join(f"{1000 + number} AS Column{number}" for number in range(12))
    script = f"""SELECT '{" ".join(words)}' AS Long, 123456789 AS n;
        SELECT {columns}; SELECT (SELECT {columns}) AS Inside"""
    text = unstyled(shown("-c", script, columns=50))
    assert max(map(len, text.splitlines())) <= 50
    assert re.findall(r"word\d\d", text) == words
    assert "123456789" in text
    assert re.findall(r"\b10\d\d\b", text) == [str(1000 + number) for number in range(12)] * 2


def test_only_the_head_of_a_large_result_is_shown_with_its_count(tmp_path):
    (tmp_path / "t.csv").write_text("Id\n" + "".join(f"{number}\n" for number in range(25_000)))
    nested = " UNION ".join(f"SELECT 'item{number}' AS k" for number in range(25))
    script = f"""CREATE MINING STRUCTURE S (Id LONG KEY);
        INSERT INTO S (Id) OPENQUERY(Here, 'SELECT Id FROM t');
        SELECT Id FROM S.CASES ORDER BY Id; SELECT ({nested}) AS n; SELECT '{"z" * 999}' AS t"""
    text = unstyled(shown("-c", script, "--source", f"Here={tmp_path}"))
    assert re.findall(r"(?m)^ *(\d+)$", text) == [str(number) for number in range(100)]
    assert re.search(r"first 100 of 25,000 rows.* \(\d+\.\d\d s\)", text)
    assert text.count("item") == 20
    assert "... 5 more" in text
    assert text.count("z") == 400 - len("...")


@pytest.mark.parametrize("format_name", ["table", "csv"])
def test_data_and_errors_cannot_steer_the_terminal(format_name):
    script = "SELECT '\x1b]0;title\x07 [red]x[/red]' AS [\x9b2J]; SELECT [\x1b[2J [b]]]"
    text = shown("-c", script, "--format", format_name)
    assert r"\x1b]0;title\x07 [red]x[/red]" in text
    assert r"\x9b2J" in text
    assert r"\x1b[2J [b]]" in text
    assert not set(unstyled(text)) & set("\x1b\x07\x9b")


def test_an_errors_carets_stay_under_the_fault_on_a_narrow_screen():
    script = f"SELECT {'1 + ' * 15}nope{' + 1' * 15}"
    lines = unstyled(shown("-c", script, columns=40)).splitlines()
    *_, line, carets = (each for each in lines if each.startswith("  "))
    assert len(line) < 40
    assert line.index("nope") == carets.index("^^^^")


def test_no_color_turns_all_styling_off():
    script = "SELECT 1 AS a; SELECT nope"
    assert "\x1b[31merror" in shown("-c", script)
    assert "\x1b" not in shown("-c", script, NO_COLOR="1")


def test_messages_break_between_words():
    text = unstyled(shown("-c", "load people", columns=30))
    assert max(map(len, text.splitlines())) <= 30
    assert "expected a statement such as SELECT, CREATE, INSERT" in " ".join(text.split())
    assert "name the file's folder with CREATE DATA SOURCE" in " ".join(text.split())


def test_a_misspelt_catalog_is_not_made_in_silence(tmp_path):
    call = "-c", "SELECT 1", "--catalog", tmp_path / "new"
    assert "started a new catalog" in shown(*call)
    assert "started a new catalog" not in shown(*call)
