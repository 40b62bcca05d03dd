"""Synthetic columns. A case has a hidden kind, 0 to 2, which most of its values hint at."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pyarrow as pa

from dmxlite.cases.schema import DataType

AWKWARD = {
    "LONG": [0, -1, 1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63) + 1],
    "DOUBLE": [0.0, -0.0, 1e-300, 5e-324, 0.1, 0.1 + 1e-16, 1e15, -1e100, 1e100],
    "TEXT": ["", " ", "a", "A", "a ", "1", "01", "Missing", "it's", "<&>", "İ", "ß", "[x]", "%\n"],
    "DATE": [
        datetime(1, 1, 1),
        datetime(1899, 12, 30),
        datetime(2020, 2, 29, 1, 2, 3, 4),
        datetime(9999, 12, 31, 23, 59, 59),
    ],
    "BOOLEAN": [True, False],
}
_OF_NUMBER = {
    "LONG": round,
    "DOUBLE": float,
    "TEXT": lambda number: f"v{round(number)}",
    "DATE": lambda number: datetime(2020, 1, 1) + timedelta(days=round(number)),
    "BOOLEAN": lambda number: number > 0.5,
}


@dataclass
class Column:
    name: str
    type: str
    content: str
    draw: Callable = None  # Of a Random and a kind.
    flags: str = ""
    usage: str = ""
    inner: list["Column"] = field(default_factory=list)  # A table's; the first is its key.

    @property
    def arrow(self):
        if self.inner:
            return pa.list_(pa.struct({each.name: each.arrow for each in self.inner}))
        return DataType(self.type).arrow

    def declared(self):
        return f"{self.name} {self.type} {self.content} {self.flags}" + self._within(
            Column.declared
        )

    def used(self):
        return f"{self.name} {self.usage}" + self._within(Column.used)

    def listed(self):
        return self.name + self._within(Column.listed)

    def _within(self, spell):
        return f" ({', '.join(map(spell, self.inner))})" if self.inner else ""


def typed(number, data_type):
    return _OF_NUMBER[data_type](number)


def scalar_column(name, contents, random):
    content = random.choice(contents)
    is_scale = content in ("CONTINUOUS", "DISCRETIZED")
    types = ["DOUBLE", "DOUBLE", "LONG", "DATE"] if is_scale else [*AWKWARD, "TEXT"]
    data_type = random.choice(types + ["TEXT"] * (content == "DISCRETIZED"))
    column = Column(name, data_type, content, _values(data_type, is_scale, random))
    if content == "DISCRETIZED" and data_type != "TEXT" and random.random() < 0.5:
        column.content += f"({random.choice(['EQUAL_AREAS', 'CLUSTERS'])}, {random.randint(2, 7)})"
    if content == "CONTINUOUS" and random.random() < 0.1:
        column.flags = "REGRESSOR"
    elif "DISCRETE" in contents and random.random() < 0.06:
        column.flags = "MODEL_EXISTENCE_ONLY"
    return column


def _values(data_type, is_scale, random):
    slope = random.choice([1, 1, 1, 10, 10, 0] if is_scale else [1, 1, 1, 1, 0])
    noise = random.choice([0, 0.3, 0.3, 1, 5] if is_scale else [0, 0.3, 0.3, 0.3, 1, 30])
    missing = random.choice([0] * 8 + [0.1] * 5 + [0.8, 1])
    awkward = random.choice([0] * 8 + [0.05, 0.05, 1])

    def draw(random, kind):
        if random.random() < missing:
            return None
        if random.random() < awkward:
            return random.choice(AWKWARD[data_type])
        number = slope * kind + random.gauss(0, noise)
        return typed(number if is_scale else round(number), data_type)

    return draw


def table_column(name, contents, random):
    key_type, most = random.choice(["TEXT", "TEXT", "LONG", "DATE"]), random.choice([1, 4, 4, 7])
    key = Column(
        f"{name}Key", key_type, "KEY", lambda r, kind: typed(2 * kind + r.randrange(4), key_type)
    )
    values = [
        scalar_column(f"{name}V{at}", contents, random) for at in range(random.choice([0, 0, 1, 2]))
    ]
    inner = [key, *values]

    def draw(random, kind):
        rows = range(random.randint(0, most))
        return [{each.name: each.draw(random, kind) for each in inner} for _ in rows]

    return Column(name, "TABLE", "", draw, inner=inner)


def sequence_column(name, random):
    step_type = random.choice(["LONG", "DOUBLE", "DATE"])
    state = scalar_column("Page", ["DISCRETE"], random)
    state.flags, state.usage = "", "PREDICT"

    def draw(random, kind):
        steps = range(random.randint(0, 6))
        return [
            {"Step": typed(at, step_type), "Page": state.draw(random, at * kind % 3)}
            for at in steps
        ]

    inner = [Column("Step", step_type, "KEY SEQUENCE"), state]
    return Column(name, "TABLE", "", draw, usage="PREDICT", inner=inner)


def literal(value):
    if isinstance(value, str | datetime):
        return "'" + str(value).replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)
