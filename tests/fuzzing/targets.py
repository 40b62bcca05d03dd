"""What is fuzzed. `run` may raise a `dmxlite.Error`, but no InternalError and nothing else.

Each target has `seeds`, a `mutate` that knows their format, and the packages whose coverage is
`watched`. None opens a connection: scripts are only parsed, and the server's sessions are confined.
"""

import re
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa

import dmxlite
from dmxlite.server.service import Service
from dmxlite.server.sessions import Run
from dmxlite.server.settings import ServerSettings
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.printer import format_node
from tests.fuzzing.catalogs import Catalogs
from tests.fuzzing.json_requests import Json
from tests.fuzzing.mutations import TextMutator, XmlMutator
from tests.fuzzing.seeds import CSV_FILES, project_scripts, xmla_requests
from tests.fuzzing.verdicts import attempt
from tests.interop.documents import FOREIGN

_CORPUS = Path(__file__).parents[1] / "syntax" / "corpus.dmx"


class Parser:
    watched = ("syntax", "api.completion")

    def __init__(self, _):
        self.seeds = [each + b";" for each in _CORPUS.read_bytes().split(b";\n")]
        self.mutate = TextMutator(self.seeds)
        self._db = dmxlite.connect(access=dmxlite.Access())

    def run(self, data):
        text = data.decode(errors="surrogateescape")
        dmxlite.is_complete(text)
        ends = [at for token in dmxlite.tokens(text) for at in (token.start, token.end)]
        assert ends == sorted(ends), "tokens overlap"
        self._db.complete(text, len(text) // 2)
        for error in dmxlite.check(text):
            assert error.line and error.column, "an error has no place"
        for statement in dmxlite.parse(text):
            assert parse_statement(format_node(statement)) == statement, "it does not parse back"


class Projects:
    watched = ("interop.projects",)

    def __init__(self, folder):
        self.seeds = project_scripts()
        self.mutate = XmlMutator(self.seeds)
        self._file = folder / "project.xmla"

    def run(self, data):
        self._file.write_bytes(data)
        conversion = dmxlite.convert(self._file)
        assert not dmxlite.check(conversion.script), "the script does not parse"
        # The converter turns a failed definition into an omission.
        assert "failed unexpectedly" not in "".join(conversion.omissions), conversion.omissions


class Xmla:
    watched = ("server",)

    def __init__(self, _):
        self.seeds = xmla_requests()
        self.mutate = XmlMutator(self.seeds)
        self._db = dmxlite.connect()
        self._db.executescript(
            """CREATE MINING MODEL M (Id LONG KEY, Town TEXT DISCRETE, Bought LONG DISCRETE PREDICT,
                Basket TABLE (Item TEXT KEY)) USING Microsoft_Naive_Bayes;
            INSERT INTO M (Id, Town, Bought, Basket (Item)) @rows""",
            {"rows": pa.Table.from_pylist(list(map(_customer, range(40))))},
        )

    def run(self, data):
        reply = Service(self._db, ServerSettings()).answer(data, Run(10))
        fault = ElementTree.fromstring(reply.body).findtext(".//{*}faultstring")
        if fault is not None:
            raise dmxlite.Error(fault)


def _customer(key):
    return {"Id": key, "Town": "EL"[key % 2], "Bought": key % 2, "Basket": [{"Item": "tea"}]}


class Pmml:
    watched = ("interop.pmml",)

    def __init__(self, folder):
        self.seeds = [each.encode() for each in FOREIGN.values()]
        self.mutate = XmlMutator(self.seeds)
        self._values = {
            "file": str(folder / "model.sql"),
            "rows": pa.table({"a": [None, -1, 2.5], "b": [0.5, None, 2], "c": ["red", "x", None]}),
        }

    def run(self, data):
        db = dmxlite.connect()
        db.execute("CREATE MINING MODEL m FROM PMML @text", {"text": data.decode(errors="replace")})
        for items in "y, PredictHistogram(y)", "Cluster(), ClusterProbability()":
            attempt(db, f"SELECT {items} FROM m NATURAL PREDICTION JOIN @rows AS t", self._values)
        attempt(db, "SELECT * FROM m.CONTENT")
        attempt(db, "EXPORT MINING MODEL m TO @file FORMAT SQL 'duckdb'", self._values)
        Path(self._values["file"]).unlink(missing_ok=True)


class Csv:
    watched = ("sources",)

    def __init__(self, folder):
        self.seeds = CSV_FILES
        self.mutate = TextMutator(self.seeds, re.compile(r"\w+|\W"))
        self._folder = folder

    def run(self, data):
        (self._folder / "t.csv").write_bytes(data)
        db = dmxlite.connect(sources={"Files": self._folder})
        attempt(
            db,
            """CREATE MINING STRUCTURE S (Id LONG KEY, Name TEXT DISCRETE, Size DOUBLE CONTINUOUS,
                Day DATE CONTINUOUS);
            INSERT INTO S (Id, Name, Size, Day) OPENQUERY(Files, 'SELECT Id, Name, Size, Day FROM t');
            SELECT * FROM S.CASES""",
        )
        db.execute(
            "CALL SystemSuggestStructure(OPENQUERY(Files, 'SELECT * FROM t'), 'Size')"
        ).fetchall()


TARGETS = {
    kind.__name__.lower(): kind for kind in (Parser, Catalogs, Projects, Xmla, Json, Pmml, Csv)
}
