"""A synthetic structure S, a model M of it, its training rows, and other rows to ask about."""

import math
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

import dmxlite
from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.parameters import OneOf, Real, Whole
from dmxlite.cases.schema import ContentType
from tests.properties.columns import (
    Column,
    literal,
    scalar_column,
    sequence_column,
    table_column,
    typed,
)

_CONTENTS = ["DISCRETE", "DISCRETE", "CONTINUOUS", "CONTINUOUS", "DISCRETIZED", "ORDERED"]
_TEXT_SETTINGS = {
    "PERIODICITY_HINT": ["{4}", "{3, 12}"],
    "MISSING_VALUE_SUBSTITUTION": ["Previous", "Mean", 0],
}


@dataclass
class World:
    algorithm: Algorithm
    columns: list[Column]
    rows: list[dict]
    probes: list[dict]
    using: str
    holdout: str = ""

    @property
    def targets(self):
        return [each for each in self.columns if each.usage]

    @property
    def uses(self):
        return ", ".join(map(Column.used, self.columns))

    @property
    def declared(self):
        return ", ".join(map(Column.declared, self.columns))

    @property
    def listed(self):
        return ", ".join(map(Column.listed, self.columns))

    @property
    def script(self):
        return f"""CREATE MINING STRUCTURE S ({self.declared}) {self.holdout};
            ALTER MINING STRUCTURE S ADD MINING MODEL M ({self.uses})
            USING {self.using} WITH DRILLTHROUGH;
            INSERT INTO S ({self.listed}) @rows"""

    def table(self, rows):
        return pa.Table.from_pylist(rows, pa.schema({at.name: at.arrow for at in self.columns}))

    def trained(self, table=None, folder=None):
        db = dmxlite.connect(folder)
        db.executescript(self.script, {"rows": table or self.table(self.rows)})
        return db

    def functions(self, db):
        query = (
            "SELECT FUNCTION_NAME FROM $SYSTEM.DMSCHEMA_MINING_FUNCTIONS WHERE SERVICE_NAME = @a"
        )
        return {name for [name] in db.execute(query, {"a": self.algorithm.name})}

    def singleton(self, rows, spell=literal):
        return _written(self.columns, rows, spell)


def _written(columns, rows, spell):
    """A nested row without a key is left out, which is how to write an empty table."""

    def cell(column, value):
        return _written(column.inner, value or [{}], spell) if column.inner else spell(value)

    selects = (
        ", ".join(f"{cell(at, row.get(at.name))} AS {at.name}" for at in columns) for row in rows
    )
    return f"(SELECT {' UNION SELECT '.join(selects)})"


def make_world(algorithm, random):
    if algorithm.forecasts:
        return _series(algorithm, random)
    columns = _columns(algorithm, random)
    key = Column("Id", random.choice(["LONG", "LONG", "TEXT", "DATE", "DOUBLE"]), "KEY")

    def case(number):
        kind = random.randrange(3)
        return {"Id": typed(number, key.type)} | {at.name: at.draw(random, kind) for at in columns}

    count = random.choice([1, 2, 5, 30, 60, 60, 120, 120, 120, 300, 600])
    holdout = random.choice(
        [
            "",
            *["WITH HOLDOUT (25 PERCENT)"] * 2,
            "WITH HOLDOUT (9 PERCENT OR 20 CASES) VALIDATION (10 PERCENT)",
        ]
    )
    rows, probes = list(map(case, range(count))), list(map(case, range(7)))
    return World(algorithm, [key, *columns], rows, probes, using(algorithm, random), holdout)


def _columns(algorithm, random):
    contents = [each for each in _CONTENTS if ContentType(each) in algorithm.content_types]
    columns = [scalar_column(f"C{at}", contents, random) for at in range(random.randint(2, 5))]
    for at, column in enumerate([] if algorithm.finds_anomalies else columns):
        if not at or random.random() < 0.25:
            column.usage = (
                random.choice(["PREDICT", "PREDICT", "PREDICT_ONLY"]) if at else "PREDICT"
            )
    for name in ["T", "U"][: random.choice([algorithm.finds_rules, 1, 1, 0, 2])]:
        columns.append(table := table_column(name, contents, random))
        if algorithm.predicts_tables and random.random() < 0.6:
            table.usage = "PREDICT"
            for inner in table.inner[1:]:
                inner.usage = random.choice(["", "PREDICT"])
    if ContentType.KEY_SEQUENCE in algorithm.content_types:
        columns.append(sequence_column("Path", random))
    return columns


def _series(algorithm, random):
    time_type = random.choice(["LONG", "DOUBLE", "DATE", "DATE"])
    by_month, keys = (
        time_type == "DATE" and random.random() < 0.5,
        random.choice(["a", "ab", "abc"]),
    )
    values = [scalar_column(f"C{at}", ["CONTINUOUS"], random) for at in range(random.randint(1, 2))]
    for at, column in enumerate(values):
        column.type, column.flags = random.choice(["DOUBLE", "DOUBLE", "LONG"]), ""
        column.usage = random.choice(["PREDICT", "PREDICT_ONLY", ""]) if at else "PREDICT"
    length, period = random.choice([2, 3, 5, 12, 30, 30, 60, 60]), random.choice([3, 4, 12])
    scale, noise = random.choice([1, 1, 1, 1e-9, 1e15]), random.choice([0, 1, 1, 20])
    gaps = random.choice([0, 0, 0, 0.1])

    def row(key, step):
        level = 50 + step * keys.index(key) + 9 * math.sin(2 * math.pi * step / period)
        time = datetime(2000 + step // 12, step % 12 + 1, 1) if by_month else typed(step, time_type)
        numbers = {at.name: typed(scale * random.gauss(level, noise), at.type) for at in values}
        return {"Region": key, "Id": time} | ({} if random.random() < gaps else numbers)

    rows = [row(key, step) for key in keys for step in range(random.choice([0, 0, 1]), length)]
    probes = [row(key, step) for key in keys for step in range(length, length + 2)]
    columns = [Column("Id", time_type, "KEY TIME"), Column("Region", "TEXT", "KEY"), *values]
    given = {"MISSING_VALUE_SUBSTITUTION": "Previous"} if gaps else {}
    return World(algorithm, columns, rows, probes, using(algorithm, random, **given))


def using(algorithm, random, **settings):
    """Some of its parameters, at their ends or at values that suit little data."""
    for name, declared in algorithm.parameters.declared().items():
        if name == "TREE_COUNT":
            settings[name] = random.randint(1, 6)
        elif name == "EFFORT":
            settings[name] = 1
        elif random.random() < 0.15 and (
            values := _TEXT_SETTINGS.get(name) or _allowed(declared.allowed)
        ):
            settings[name] = random.choice(values)
    if algorithm.finds_rules:
        settings.setdefault("MAXIMUM_ITEMSET_COUNT", 2000)
    listed = ", ".join(f"{name} = {literal(value)}" for name, value in settings.items())
    return f"{algorithm.name} ({listed})"


def _allowed(allowed):
    match allowed:
        case OneOf():
            return allowed.choices
        case Whole():
            return [min(allowed.low + more, allowed.high) for more in (0, 1, 2, 5, 20)]
        case Real():
            near = [0, 1e-9, 0.01, 0.3, 0.5, 0.99, 1, 3, 10]
            ends = (allowed.low, allowed.high) if allowed.exclusive else ()
            return [
                each for each in near if allowed.low <= each <= allowed.high and each not in ends
            ]
    return []
