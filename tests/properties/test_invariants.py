"""On generated data and settings, a model's answers depend on nothing but the cases."""

import math
from datetime import datetime

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases import blocks
from dmxlite.cases.store import to_number
from dmxlite.engine.evaluator import queries
from tests.algorithms.test_contract import leaves
from tests.properties.columns import literal
from tests.properties.rounds import rounds, seeded
from tests.properties.worlds import make_world

_ATTEMPTS = 10
_LARGE_BATCH = 1500
_CONTENT = """SELECT NODE_UNIQUE_NAME, PARENT_UNIQUE_NAME, NODE_CAPTION, NODE_PROBABILITY,
    NODE_SUPPORT, MSOLAP_NODE_SCORE, NODE_DISTRIBUTION FROM M.CONTENT"""


@pytest.fixture(
    scope="module",
    params=[(each, at) for at in rounds() for each in ALGORITHMS],
    ids=lambda pair: f"{pair[0].name}-{pair[1]}",
)
def subject(request, record_testsuite_property):
    """A world whose model trains. Others must be refused cleanly."""
    algorithm, number = request.param
    random = seeded(algorithm.name, number)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_CELLS_PER_CHUNK", 1)  # Several chunks, even of few cases.
        patch.setenv("DMXLITE_THREADS", "1")
        for _ in range(_ATTEMPTS):
            world = make_world(algorithm, random)
            try:
                db = world.trained()
            except (dmxlite.DataError, dmxlite.ProgrammingError) as error:
                record_testsuite_property("refused", error.message)
                continue
            print(world.script, len(world.rows))
            yield Subject(world, db, items_for(world, world.functions(db), random))
            return
    pytest.fail("no generated model trains")


class Subject:
    def __init__(self, world, db, items):
        self.world, self.db, self.items = world, db, items
        self.expected = self.answers(db)

    def joined(self, db, items, source="@rows", values=None):
        query = f"SELECT {items} FROM M NATURAL PREDICTION JOIN {source} AS t"
        return db.execute(query, values or {"rows": self.world.table(self.world.probes)}).fetchall()

    def answers(self, db):
        found = {each: self.joined(db, each) for each in self.items}
        return found | {
            each: db.execute(each).fetchall() for each in (_CONTENT, "SELECT * FROM S.CASES")
        }

    def assert_answers(self, db):
        for query, rows in self.answers(db).items():
            assert_close(rows, self.expected[query], query)


def items_for(world, offered, random):
    """Lists for a SELECT. Many differ only in a literal, and so share an entry of the plan cache."""
    algorithm, items = world.algorithm, []
    for target in world.targets:
        name = target.name
        if algorithm.forecasts:
            ways = "EXTEND_MODEL_CASES", "REPLACE_MODEL_CASES"
            steps = f"(SELECT *, PredictStdev({name}) FROM PredictTimeSeries({name}, {{}}, {{}}))"
            items += [steps.format(most, way) for most in (1, 4) for way in ways]
        elif name == "Path":
            items += [f"PredictSequence(Path, {most}, INCLUDE_STATISTICS)" for most in (1, 3)]
        elif target.inner:
            ways = random.choice(["INCLUSIVE", "EXCLUSIVE", "INPUT_ONLY"])
            items += [f"Predict({name}, INCLUDE_STATISTICS, {ways}, {most})" for most in (1, 3, 50)]
        else:
            items += [f"{name}, PredictHistogram({name})"]
            extras = offered & {"PredictExplanation", "PredictNodeId"}
            items += [f"{each}({name})" for each in sorted(extras) if target is world.targets[0]]
            if target.content != "CONTINUOUS":
                states = (literal(each[name]) for each in world.rows[:2])
                items += [f"PredictProbability({name}, {each}) AS Chance" for each in states]
    if algorithm.finds_clusters:
        items += ["Cluster(), PredictHistogram(Cluster())", "PredictCaseLikelihood() AS Chance"]
    if algorithm.finds_anomalies:
        items += ["PredictAnomaly()", "PredictExplanation(3)"]
    return items


def assert_close(found, expected, query):
    def is_close(one, other):
        if isinstance(one, datetime) and isinstance(other, datetime):  # Estimates, in days.
            one, other = to_number(one), to_number(other)
        are_numbers = isinstance(one, float) and isinstance(other, float)
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9) if are_numbers else one == other

    found, expected = leaves(found), leaves(expected)
    assert len(found) == len(expected), query
    assert not [pair for pair in zip(found, expected, strict=True) if not is_close(*pair)], query


def test_row_order_changes_nothing(subject):
    random = seeded("order")

    def shuffled(value):
        if isinstance(value, dict):
            return {name: shuffled(each) for name, each in value.items()}
        return (
            random.sample([*map(shuffled, value)], len(value)) if isinstance(value, list) else value
        )

    subject.assert_answers(subject.world.trained(subject.world.table(shuffled(subject.world.rows))))


def test_threads_small_batches_and_spilling_change_nothing(subject, monkeypatch):
    monkeypatch.setenv("DMXLITE_THREADS", "3")
    monkeypatch.setenv("DMXLITE_SPILL_MB", "0.002")
    monkeypatch.setattr(queries, "BATCH_ROWS", 2)
    pieces = subject.world.table(subject.world.rows).to_batches(max_chunksize=17)
    subject.assert_answers(subject.world.trained(pa.Table.from_batches(pieces)))


def test_the_layout_of_the_source_changes_nothing(subject):
    """Text comes dictionary-encoded, and each column as a slice of a longer one."""

    def laid_out(rows):
        table = subject.world.table([rows[-1], *rows, rows[0]])
        columns = [at.dictionary_encode() if at.type == pa.string() else at for at in table.columns]
        return pa.table(columns, table.column_names).slice(1, len(rows))

    db = subject.world.trained(laid_out(subject.world.rows))
    for items in subject.items:
        found = subject.joined(db, items, values={"rows": laid_out(subject.world.probes)})
        assert_close(found, subject.expected[items], items)


def test_a_large_batch_equals_a_small_one(subject):
    world = subject.world
    if world.algorithm.forecasts:
        pytest.skip("all the rows of a forecast's source are one case")
    places = seeded("large").choices(range(len(world.probes)), k=_LARGE_BATCH)
    rows, watched = world.table(world.probes).take(places), slice(0, None, 97)
    for items in (each for each in subject.items if "Explanation" not in each):
        found = subject.joined(subject.db, items, values={"rows": rows})
        assert_close(found[watched], [subject.expected[items][at] for at in places[watched]], items)


def test_saved_equals_loaded(subject, tmp_path):
    values = {"file": str(tmp_path / "s.dmb")}
    subject.db.execute("EXPORT MINING STRUCTURE S TO @file", values)
    dmxlite.connect(tmp_path / "catalog").execute("IMPORT FROM @file", values)
    assert subject.answers(dmxlite.connect(tmp_path / "catalog")) == subject.expected


def test_singletons_equal_the_batch_in_any_order(subject):
    world, random = subject.world, seeded("singletons")
    parts = (
        [slice(None)]
        if world.algorithm.forecasts
        else [*map(slice, range(7), range(1, 8)), slice(1, 4)]
    )
    asked = [
        (items, part, by_name) for items in subject.items for part in parts for by_name in (0, 1)
    ]
    for items, part, by_name in random.sample(asked, len(asked)):
        values = {}

        def parameter(value, values=values):
            values[name := f"p{len(values)}"] = value
            return f"@{name}"

        source = world.singleton(world.probes[part], parameter if by_name else literal)
        found = subject.joined(subject.db, items, source, values)
        assert_close(found, subject.expected[items][part], f"{items} {source} {values}")


def test_probabilities_are_valid(subject):
    for items in subject.items:
        cells = [cell for row in subject.expected[items] for cell in row]
        assert all(math.isfinite(each) for each in leaves(cells) if isinstance(each, float)), items
        if items.endswith("Chance"):
            assert all(each is None or 0 <= each <= 1 for each in cells), items
        for table in (cell for cell in cells if isinstance(cell, list)):
            chances = [row["$PROBABILITY"] for row in table if "$PROBABILITY" in row]
            assert all(0 <= each <= 1 for each in chances), items
            assert all(row.get(name, 0) >= 0 for row in table for name in ("$SUPPORT", "$STDEV")), (
                items
            )
            if "Histogram" in items:
                assert sum(chances) == pytest.approx(1, abs=1e-9), items


def test_the_content_has_valid_probabilities(subject):
    for name, _, _, chance, support, _, states in subject.expected[_CONTENT]:
        shares = [(each["PROBABILITY"], each["SUPPORT"]) for each in states]
        for share, cases in (chance, support), *shares:
            assert 0 <= (share or 0) <= 1 and 0 <= (cases or 0) < math.inf, name
