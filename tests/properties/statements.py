"""Statements about a world, each with a label. Files are named only within the current folder."""

from collections import defaultdict
from pathlib import Path

from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.engine.binder.functions import FUNCTIONS
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.engine.rowsets import ROWSETS
from tests.properties.columns import AWKWARD, literal
from tests.properties.expressions import SCALAR_FUNCTIONS, Expressions
from tests.properties.worlds import using

_OF_CASES = (
    "IsInNode",
    "IsTestCase",
    "IsTrainingCase",
    "IsValidationCase",
    "Lag",
    "StructureColumn",
)
_OF_TABLES = ("Predict", "PredictAssociation")
_OF_SCALES = ("PredictStdev", "PredictVariance", "SystemGetScatterTable")
# The algorithms that a procedure is meant for, by a part of its name and a part of theirs.
_MEANT_FOR = {
    "Forecast": "Time",
    "Cluster": "Clustering",
    "GetNodeGraph": "Clustering|Trees|Rules",
    "AR|Rules|Itemsets|Statistics": "Rules",
    "DT|TreeDepths": "Decision",
    "AttributeScores": "Neural|Logistic",
    "AttributeHistogram|AttributeChar|AttributeDisc": "Bayes",
}
_STRAYS = 0.1  # How often a model is asked for what it is not meant for.


class Statements:
    def __init__(self, world, db, random):
        self.world, self.random = world, random
        self._pick = random.choice
        self._offered = world.functions(db)
        nodes = db.execute("SELECT NODE_UNIQUE_NAME, NODE_TYPE FROM M.CONTENT").fetchall()
        self._nodes = [literal(node) for node, _ in nodes]
        self._main_nodes = [literal(node) for node, kind in nodes if kind in (5, 9)] or self._nodes

    def __iter__(self):
        """A rival model comes first, and other changes to the catalog last."""
        yield "change", f"SELECT * INTO O USING {using(self.world.algorithm, self.random)} FROM M"
        for library, function in self.random.sample(SCALAR_FUNCTIONS, len(SCALAR_FUNCTIONS) // 2):
            call = self._scope("t.").call(function.signature, 2, f"{library}!")
            yield f"{library}!{function.name}", f"SELECT {call} FROM @probes AS t"
        for each in FUNCTIONS.values():
            if each.name in self._offered or self.random.random() < _STRAYS:
                yield each.name, self._using_function(each)
        for each in PROCEDURES.values():
            if self._is_meant(each.name) or self.random.random() < _STRAYS:
                yield each.name, f"CALL {self._scope('', each.name).call(each.signature)}"
        for name in self.random.sample(list(ROWSETS), 6):
            yield name, f"SELECT * FROM $SYSTEM.{name}"
        for _ in range(12):
            yield "query", self._query()
        yield from (("change", each) for each in self._changes())

    def _is_meant(self, procedure):
        for names, algorithms in _MEANT_FOR.items():
            if any(part in procedure for part in names.split("|")):
                return any(part in self.world.algorithm.name for part in algorithms.split("|"))
        return not self.world.algorithm.forecasts

    def _scope(self, prefix, name=""):
        world, by_type = self.world, defaultdict(list)
        for each in world.columns:
            by_type[each.type].append(prefix + each.name)
        scalars = [each for each in world.targets if not each.inner]
        scales = [each for each in scalars if each.content == "CONTINUOUS"]
        states = [each for each in scalars if each not in scales]
        buckets = [each for each in world.columns if "DISCRETIZED" in each.content]
        apt = buckets if name.startswith("Range") else scales if name in _OF_SCALES else states
        target = self._pick(apt or scalars or world.columns)
        tables = [each.name for each in world.targets if each.inner] or [target.name]
        values = [literal(row.get(target.name)) for row in world.rows]
        ranked = [f"PredictHistogram({target.name})"]
        named = {
            "column": [target.name] + tables * (name in _OF_TABLES),
            "table": tables if name in _OF_TABLES else ["Path"] if "Sequence" in name else ranked,
            **dict.fromkeys(["state", "value1", "value2"], values),
            **({"value": values} if name.startswith("Get") else {}),
            "rank": ["$PROBABILITY", "$SUPPORT"],
            "percent": ["0", "50", "100"],
            "total": ["0.5", "20"],
            "caption": ["'Cluster 1'"],
            "name": [literal(each.name) for each in world.columns],
            "node id": self._nodes,
            "node": self._main_nodes,
            **({"other": [*self._main_nodes, "''"]} if name.startswith("Get") else {}),
            "structure": ["S", "S, M"] if name.endswith(("Results", "Summary")) else ["S"],
            "data_set": ["1", "@rows", *["2", "3"] * bool(world.holdout)],
            "model": ["M" if name.startswith("System") else "'M'"],
            "target": [literal(target.name)],
            **dict.fromkeys(["source", "file"], ("@rows", "@probes")),
            "file.html": ["'report.html'"],
            "seconds": ["1, 2"],
        }
        return Expressions(self.random, by_type, named)

    def _join(self):
        world = self.world
        source = self._pick(
            [
                "@probes",
                "@rows",
                world.singleton(world.probes[:1]),
                world.singleton(world.probes[:3]),
            ]
        )
        if self.random.random() < 0.8:
            return f"M NATURAL PREDICTION JOIN {source} AS t"
        paths = [
            path
            for at in world.columns
            for path in ([f"{at.name}.{i.name}" for i in at.inner] or [at.name])
        ]
        kept = [each for each in paths if self.random.random() < 0.85] or paths
        return f"M PREDICTION JOIN {source} AS t ON " + " AND ".join(
            f"M.{at} = t.{at}" for at in kept
        )

    def _using_function(self, function):
        call = self._scope("t.", function.name).call(function.signature)
        if function.name == "IsDescendant":
            return f"SELECT NODE_CAPTION FROM M.CONTENT WHERE {call}"
        if function.name in _OF_CASES:
            return f"SELECT Id, {call} FROM M.CASES"
        is_joined = self.random.random() < (0.2 if self.world.algorithm.forecasts else 0.9)
        return f"SELECT {self._pick(['', 'FLATTENED'])} {call} FROM {self._join() if is_joined else 'M'}"

    def _query(self):
        pick, world = self._pick, self.world
        table, prefix = pick(
            [("S.CASES", ""), ("M.CASES", ""), ("@rows AS t", "t."), (self._join(), "t.")]
        )
        scope = self._scope(prefix)
        first, second = (scope.of(pick(list(AWKWARD))) for _ in range(2))
        where = pick(["", f"WHERE {scope.of('BOOLEAN')}"])
        if self.random.random() < 0.35:
            total = pick(
                [
                    "COUNT(*)",
                    f"COUNT(DISTINCT {second})",
                    f"MIN({second})",
                    f"SUM({scope.of('LONG')})",
                    f"AVG({scope.of('DOUBLE')})",
                ]
            )
            having = pick(["", "HAVING COUNT(*) > 1"])
            return f"SELECT {first} AS k, {total} FROM {table} {where} GROUP BY k {having}"
        nested = [
            pick(
                [
                    f"{prefix}{at.name}",
                    f"(SELECT TOP 2 * FROM {prefix}{at.name} ORDER BY {at.inner[-1].name} DESC)",
                    f"(SELECT COUNT(*) FROM {prefix}{at.name})",
                ]
            )
            for at in world.columns
            if at.inner
        ]
        option = pick(["", "FLATTENED", "TOP 3", "TOP 0", "DISTINCT"])
        items = ", ".join([f"{first} AS a", f"{second} AS b", *nested * (option != "DISTINCT")])
        query = f"SELECT {option} {items} FROM {table} {where} {pick(['', 'ORDER BY 2 DESC, 1'])}"
        return pick([query, query, f"SELECT COUNT(a), MAX(b) FROM ({query}) AS q"])

    def _filter(self):
        column = self._pick(self.world.columns[1:])
        if column.inner:
            return f"EXISTS (SELECT * FROM {column.name} WHERE {column.inner[-1].name} IS NOT NULL)"
        operator = self._pick(["<>", "=", *["<=", ">"] * (column.content == "CONTINUOUS")])
        return f"{column.name} {operator} {literal(self._pick(self.world.rows).get(column.name))}"

    def _changes(self):
        pick, world = self._pick, self.world
        algorithm, column = pick([world.algorithm] * 30 + list(ALGORITHMS)), pick(world.columns)
        file, session = (
            f"'out.{pick(['csv', 'parquet', 'jsonl', 'xlsx'])}'",
            pick(["", "", "SESSION"]),
        )
        options = using(algorithm, self.random)
        yield f"SELECT DISTINCT {column.name}{'.' + column.inner[-1].name if column.inner else ''} FROM M"
        yield f"SELECT * FROM M.{pick(['CONTENT', 'DIMENSION_CONTENT', 'SAMPLE_CASES', 'PMML'])}"
        yield world.singleton(world.probes[:2])[1:-1]
        yield "USE Anything"
        yield f"COPY (SELECT FLATTENED * FROM S.CASES) TO {file} {pick(['', 'WITH OVERWRITE'])}"
        yield f"CREATE DATA SOURCE Out FROM {file}"
        yield "SELECT * FROM OPENQUERY(Out, 'SELECT * FROM [out]') AS t"
        state = literal(world.rows[0].get((world.targets or world.columns)[0].name))
        yield f"ALTER MINING MODEL M SET THRESHOLD {pick([0, 0.3, 0.3, 1, 'NULL'])} FOR {state}"
        yield f"EXPORT MINING MODEL M TO 'm.sql' FORMAT SQL '{pick(['duckdb', 'sqlite', 'tsql'])}'"
        yield "EXPORT MINING MODEL M TO 'm.pmml' FORMAT PMML"
        if Path("m.pmml").exists():
            yield f"CREATE MINING MODEL P FROM PMML {literal(Path('m.pmml').read_text('utf-8'))}"
            yield f"SELECT {(world.targets or world.columns)[0].name} FROM P NATURAL PREDICTION JOIN @probes AS t"
        yield f"ALTER MINING STRUCTURE S ADD {session} MINING MODEL N ({world.uses}) USING {options} WITH FILTER ({self._filter()})"
        yield "INSERT INTO N"
        yield f"UPDATE M.CONTENT SET NODE_CAPTION = {literal(pick(AWKWARD['TEXT']))} WHERE NODE_UNIQUE_NAME = {pick(self._main_nodes)}"
        yield f"EXPORT MINING {pick(['STRUCTURE S', 'MODEL M'])} TO 's.dmb' WITH DEPENDENCIES"
        yield f"INSERT OR REPLACE INTO S ({world.listed}) {pick(['@probes', '@rows', world.singleton(world.probes), world.singleton(world.probes[:1] * 2)])}"
        yield "BEGIN TRANSACTION"
        yield "ALTER MINING MODEL M RESTORE VERSION 1"
        yield f"ASSERT (SELECT COUNT(*) FROM M VERSION 1.CONTENT) > {pick([0, 0, 10**6])}, 'Empty'"
        yield pick(["COMMIT", "COMMIT", "ROLLBACK"])
        yield f"CREATE {session} MINING STRUCTURE S2 ({world.declared}) {world.holdout}"
        yield f"INSERT INTO S2 ({world.listed}) (SELECT * FROM S.CASES)"
        yield f"CREATE OR REPLACE {session} MINING MODEL Q (Id LONG KEY, X TEXT DISCRETE PREDICT) USING {options}"
        yield f"DELETE FROM {pick(['M', 'S', 'S.CASES'])}"
        yield pick(
            ["INSERT INTO S", "SELECT * FROM M.CASES", "CALL SystemWriteReport(S, 'r.html')"]
        )
        yield f"RENAME MINING {pick(['MODEL M TO M2', 'MODEL M TO O', 'MODEL O TO [a]]b]'])}"
        yield f"DROP {pick(['MINING STRUCTURE S'] * 4 + ['MINING MODEL IF EXISTS M', 'DATA SOURCE Out'])}"
        yield "IMPORT FROM 's.dmb'"
