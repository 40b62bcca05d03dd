"""The shell's backslash commands, on a screen that records what it is sent."""

import io
import json
import pydoc
import re
import webbrowser
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

import dmxlite
from dmxlite.shell.commands import COMMANDS
from dmxlite.shell.engine import BackgroundEngine
from dmxlite.shell.prompt import answer
from dmxlite.shell.session import ShellSession
from dmxlite.shell.settings import ShellSettings
from dmxlite.shell.terminal import Terminal

DATA = Path(__file__).resolve().parents[2] / "samples" / "data"
# Y is 'a' just where X is 1, in 30 cases of 40.
SMALL = f"""CREATE MINING MODEL [My Tree] (Id LONG KEY, X LONG DISCRETE, Y TEXT DISCRETE PREDICT)
    USING Microsoft_Decision_Trees (MINIMUM_SUPPORT = 2, SPLIT_METHOD = 2);
    INSERT INTO [My Tree] (Id, X, Y)
    ({" UNION ".join(f"SELECT {n}, {1 + n // 30}, '{'ab'[n // 30]}'" for n in range(40))});"""


class Screen(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture
def ask(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"NO_COLOR": "1", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    screen = Screen(io.BytesIO(), encoding="utf-8", newline="")
    messages = io.TextIOWrapper(screen.buffer, encoding="utf-8", newline="")
    engine = BackgroundEngine(lambda: dmxlite.connect(sources={"DemoData": DATA}))
    session = ShellSession(
        engine, Terminal(screen, messages), ShellSettings("table", False, True), {}
    )

    def ask(text):
        start = screen.buffer.tell()
        answer(session, text)
        shown = screen.buffer.getvalue()[start:].decode()
        assert "a fault in dmxlite" not in shown
        return shown

    return ask


def cells(text):
    return [[cell.strip() for cell in line.split("│")] for line in text.splitlines()]


def test_objects_are_listed_and_described(ask):
    ask(SMALL)
    model = ["My Tree", "My Tree_Structure", "Decision_Trees", "Y", "40"]
    assert model in cells(ask(r"\d"))
    for name in "[My Tree]", "my tree;", "'My Tree'":
        assert ["Y", "TEXT", "DISCRETE", "", "true", "true"] in cells(ask(rf"\describe {name}"))
    assert ["X", "LONG", "DISCRETE", ""] in cells(ask(r"\d My Tree_Structure"))


def test_a_tree_prints_as_a_tree(ask):
    ask(SMALL)
    top, *branches = ask(r"\tree My Tree").splitlines()
    chance = float(ask("SELECT PredictProbability(Y) FROM [My Tree];").split()[-1])
    assert top == f"Y: 40 cases -> a ({chance:.0%}), b ({1 - chance:.0%})"
    assert [line.partition(" (")[0] for line in branches] == [
        "├─ X = 1: 30 cases -> a",
        "└─ X = 2: 10 cases -> b",
    ]
    assert ask(r"\tree [My Tree] 0") == f"{top} [+]\n\\tree [My Tree] 2 goes deeper\n"


def test_an_objects_dmx_makes_it_again(ask):
    written = """
        CREATE MINING STRUCTURE [S]]1] (Id LONG KEY, [Order] TEXT NOT NULL DISCRETE,
            Age DOUBLE NORMAL REGRESSOR CONTINUOUS, Band LONG DISCRETIZED(CLUSTERS, 3),
            Kind TEXT DISCRETE RELATED TO [Order], Items TABLE (Item TEXT KEY, Many LONG CONTINUOUS))
        WITH HOLDOUT (20 PERCENT OR 5 CASES) VALIDATION (0 CASES) REPEATABLE(-7);
        ALTER MINING STRUCTURE [S]]1] ADD MINING MODEL M
            (Id, [Order] AS O PREDICT_ONLY, Band MODEL_EXISTENCE_ONLY,
            Items AS Bag PREDICT (Item, Many PREDICT) WITH FILTER(Many > 1))
        USING Microsoft_Decision_Trees (COMPLEXITY_PENALTY = 0.9)
        WITH DRILLTHROUGH, FILTER([Order] = 'it''s');"""
    assert "error" not in ask(written)
    assert dmxlite.parse(ask(r"\dmx m")) == dmxlite.parse(written)
    ask("RENAME MINING MODEL M TO N;")
    assert "ADD MINING MODEL N " in ask(r"\dmx n")


def test_suggested_statements_are_shown_whole_and_can_be_run(ask):
    rows = "OPENQUERY(DemoData, 'SELECT CustomerKey, Age, Region, BikeBuyer FROM vTargetMail')"
    shown = ask(f"CALL SystemSuggestStructure({rows}, 'BikeBuyer');")
    assert "\\n" not in shown
    assert r"\run runs these" in shown
    assert "loaded 5,000 cases" in ask(r"\run")
    assert ["Statement"] in cells(ask("SELECT 'no DMX' AS Statement;"))


def test_every_command_and_every_list_is_in_the_help(ask):
    overview = ask("help")
    assert all(command.names[0] in overview for command in COMMANDS)
    for kind in {topic.kind for topic in dmxlite.help_topics()} - {"guide"}:
        listed = ask(rf"\help {kind}s")
        assert all(each.name in listed for each in dmxlite.help_topics() if each.kind == kind)
        assert max(map(len, listed.splitlines())) <= 80
    assert "(CLUSTER_COUNT = 3)" in ask(r"\h cluster_count")


def test_the_demo_serves_the_examples_and_the_report(ask, monkeypatch, tmp_path):
    assert "error" not in ask(r"\demo")
    example = "".join(re.findall(r"(?m)^  (.+\n)", ask(r"\help PredictHistogram")))
    assert "$PROBABILITY" in ask(example)
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    ask(r"\report DemoBayes")
    assert "DemoBayes" in Path(url2pathname(urlparse(opened[0]).path)).read_text("utf-8")


def test_settings_files_and_output(ask):
    Path("a b.dmx").write_text("SELECT @n AS a;\nSELECT nope")
    shown = ask("\\set N = 7\n\\format csv\n\\timing\n\\i 'a b.dmx'")
    assert re.search(r"a\n7\n\(\d+\.\d\d s\)\nerror at a b.dmx:2:8", shown)
    assert "7" not in ask("\\timing off\n\\o out.json\nSELECT @n AS a;")
    ask("SELECT 8 AS b;")
    assert "9" in ask("\\o\nSELECT 9 AS c;")
    assert json.loads(Path("out.json").read_text()) == [[{"a": 7}], [{"b": 8}]]
    assert "cannot create out.json" in ask(r"\o out.json")


def test_vertical_layout(ask):
    query = "SELECT 1 AS a, (SELECT 'x' AS k, 2 AS v UNION SELECT 'y', 30) AS Inside;"
    listed = "\nrow 1\na      │ 1\nInside │ k   v\n       │ x   2\n       │ y  30\n"
    assert ask(query) != listed
    ask(r"\x")
    assert ask(query) == listed
    wide = "SELECT " + ", ".join(f"{n} AS Column{n}" for n in range(12)) + ";"
    assert ["Column11", "11"] in cells(ask(f"\\x auto\n{wide}"))
    assert "row 1" not in ask(f"\\x off\n{wide}")


def test_the_pager_gets_what_is_taller_than_the_screen(ask, monkeypatch):
    paged = []
    monkeypatch.setattr(pydoc, "pager", paged.append)
    many = " UNION ".join(f"SELECT {n} AS a" for n in range(150)) + ";"
    assert "first 100 of 150 rows" in ask(many)
    ask(f"\\pager on\n{many}")
    assert re.findall(r"\d+", paged.pop()) == list(map(str, range(150)))
    assert "42" in ask("SELECT 42 AS a;")
    assert not paged


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (r"\tre", r"did you mean \tree?"),
        (r"\tree", r"write \tree MODEL [DEPTH]"),
        (r"\tree a]; DROP", "there is no model [a]]; DROP]"),
        (r"\format xml", "cannot take xml"),
        (r"\quit now", "cannot take now"),
        (r"\d nope", "no model or structure [nope]"),
        (r"\d DemoData.nope", "has no table [nope]"),
        (r"\save", r"see \help save"),
        (r"\report nope", "there is no structure [nope]"),
        (r"\i nope.dmx", "cannot read nope.dmx"),
        (r"\set x", r"write \set age=35"),
        (r"\help predcit", "did you mean [Predict]?"),
        ("SELECT 1;\n\\d", "work only at the shell's prompt"),
    ],
)
def test_mistakes_are_explained(line, expected, ask):
    assert expected in ask(line)
    assert not list(Path().iterdir())


def test_a_sources_tables_and_their_columns_are_described(ask):
    Path("my pets.csv").write_text("Name,Legs\nRex,4\n")
    Path("notes.md").touch()
    ask("CREATE DATA SOURCE Gone FROM 'nowhere'; CREATE DATA SOURCE Here FROM '.';")
    assert ask(r"\d here").splitlines()[3:-1] == ["my pets"]
    for name in "Here.[my pets]", "MY PETS":
        assert cells(ask(rf"\d {name}"))[3:] == [["Name", "TEXT", "Rex"], ["Legs", "LONG", "4"]]


def test_columns_that_never_vary_make_way_so_that_scores_fit(ask):
    ask(SMALL)
    shown = ask("CALL SystemGetScores([My Tree], 1, 'Y', 'b');")
    assert "AttributeState=b" in shown
    assert "#" not in shown
    assert ["Ranking", "AUC", "1"] in cells(shown)


def test_prices_share_their_decimals(ask):
    shown = ask("SELECT 29.85 AS p, 0.125 AS q UNION SELECT 1889.5, 0.5 UNION SELECT 97.0, 1.0;")
    assert cells(shown)[3:] == [["29.85", "0.1250"], ["1889.50", "0.5000"], ["97.00", "1"]]


def test_other_models_are_drawn_without_nameless_nodes(ask):
    ask(SMALL)
    for name, algorithm in ("N", "Neural_Network"), ("B", "Naive_Bayes"), ("C", "Clustering"):
        ask(f"SELECT * INTO {name} USING Microsoft_{algorithm} FROM [My Tree];")
    assert r"\report N shows it" in ask(r"\tree N")
    assert "node" not in ask(r"\tree B")
    assert re.search(r"Cluster 1: \d+ cases -> .*X=", ask(r"\tree C"))
    ask(SMALL.replace("My Tree", "R").replace("X LONG DISCRETE", "X LONG CONTINUOUS PREDICT"))
    assert "X: 40 cases -> mean 1.25" in ask(r"\tree R").splitlines()


def test_help_fits_the_screen_and_its_examples_survive_the_line_breaks(ask, monkeypatch):
    for topic in dmxlite.help_topics():
        if topic.kind in ("procedure", "statement"):
            lines = ask(rf"\help {topic.name}").splitlines()
            assert max(map(len, lines)) <= 80
    monkeypatch.setenv("COLUMNS", "40")
    example = ask(r"\help SystemGetProfitTable").split("\n\n")[2]
    assert len(example.splitlines()) > 1
    assert dmxlite.parse(example) == dmxlite.parse(dmxlite.help_topics("ProfitTable")[0].example)


def test_a_value_that_is_set_in_quotes_is_text(ask):
    assert ask("\\set a='it''s'\n\\set b='7'\nSELECT @a + @b AS c;").split()[-1] == "it's7"
