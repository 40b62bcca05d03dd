"""Saved catalogs and exports, damaged behind checksums that are then put right.

An input is a byte that picks an object, a byte that picks the way in, and four bytes for each edit.
"""

import json
import re
import shutil
import zlib
from io import BytesIO
from random import Random
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

import dmxlite
from tests.catalog.releases import save_shop
from tests.catalog.shop import resealed
from tests.fuzzing.verdicts import attempt

_NUMBERS = [0, 1, -1, 2, 3, 7, 100, 255, 30_000, 2**31 - 1, -(2**31)]
_VALUES = [*_NUMBERS, 10**30, 0.5, None, True, "", "Id", [], [0], {}]
_TYPES = [pa.bool_(), pa.uint8(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.string()]
_CASES = pa.table(
    {
        "Id": [1, 2, 3],
        "Colour": ["red", "blue", None],
        "Age": [20, 70, None],
        "Size": [-1.0, 3.0, None],
        "Bought": [True, False, None],
        "Basket": [[{"Item": "tea"}, {"Item": "jam"}], [{"Item": "bread"}], []],
        "Path": [[{"Step": 1, "Page": "home"}, {"Step": 2, "Page": "cart"}], [], []],
    }
)
_ITEMS = {
    "Trees": "PredictHistogram(Bought), PredictNodeId(Bought), Spent, PredictExplanation(Bought)",
    "Bayes": "PredictHistogram(Bought), PredictExplanation(Bought)",
    "Clusters": "PredictHistogram(Cluster()), PredictHistogram(Bought), PredictCaseLikelihood()",
    "Rules": "Predict(Basket, INCLUDE_STATISTICS, INCLUDE_NODE_ID, 2)",
    "Line": "PredictHistogram(Spent), PredictExplanation(Spent)",
    "Logistic": "PredictHistogram(Bought), PredictExplanation(Bought)",
    "Network": "PredictHistogram(Bought), PredictHistogram(Spent)",
    "Boosted": "PredictHistogram(Bought), Spent, PredictExplanation(Bought)",
    "Forest": "PredictHistogram(Bought), Spent, PredictExplanation(Spent)",
    "Paths": "ClusterProbability(), PredictSequence(Path, 2), PredictCaseLikelihood()",
}
_USES = {
    **{
        model: [
            f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN @cases AS t",
            f"SELECT * FROM {model}.CONTENT",
        ]
        for model, items in _ITEMS.items()
    },
    "Sales": ["SELECT PredictTimeSeries(Amount, -2, 3) FROM Sales", "SELECT * FROM Sales.CONTENT"],
    "Shop": ["SELECT * FROM Shop.CASES", "DELETE FROM Bayes; INSERT INTO Bayes"],
}


class Catalogs:
    watched = ("catalog",)

    def __init__(self, folder):
        self.seeds = [bytes([at, way]) for at in range(len(_USES)) for way in (0, 1)]
        self._folder = folder
        save_shop(dmxlite.connect((sound := folder / "sound") / "catalog"))
        self._manifest = (sound / "catalog" / "catalog.json").read_text("utf-8")
        self._files = {at.name: at.read_bytes() for at in sound.glob("catalog/objects/*")}

    def mutate(self, data, random):
        kept = data[2 : 2 + 4 * random.choice([0, 0, 0, 1, 2])]
        return random.choice([data[:2], random.randbytes(2)]) + kept + random.randbytes(4)

    def run(self, data):
        which, way = data[:2].ljust(2, b"\0")
        name = list(_USES)[which % len(_USES)]
        edits = [Random(data[at : at + 4]) for at in range(2, min(len(data), 14), 4)]
        members = self._members(name, edits)
        db = self._imported(members, edits) if way % 2 else self._opened(members)
        for script in "SELECT * FROM $SYSTEM.DMSCHEMA_MINING_COLUMNS", *_USES[name][1:]:
            attempt(db, script, {"cases": _CASES})
        db.execute(_USES[name][0], {"cases": _CASES}).fetchall()

    def _members(self, name, edits):
        """The object's files, and those that it needs."""
        manifest = json.loads(self._manifest)
        entries = {each["name"]: each for each in manifest["objects"]}
        needed = [entries[name], entries[entries[name]["structure"] or "Bayes"]]
        listed = [each[part] for each in needed for part in ("definition", "content")]
        files = {each["name"]: self._files[each["name"]] for each in listed}
        manifest["objects"] = needed
        for random in edits:
            file = listed[random.random() < 0.8]
            data = files[file["name"]] = _damaged_file(files[file["name"]], random)
            file.update(size=len(data), crc32=zlib.crc32(data))
        if edits and edits[0].random() < 0.1:
            manifest = json.loads(json.dumps(manifest))
            _damage_json(manifest["objects"], edits[0])
        objects = {f"objects/{name}": data for name, data in files.items()}
        return {"catalog.json": resealed(manifest).encode(), **objects}

    def _opened(self, members):
        folder = self._folder / "catalog"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "objects").mkdir(parents=True)
        for name, data in members.items():
            (folder / name).write_bytes(data)
        return dmxlite.connect(folder)

    def _imported(self, members, edits):
        stream, path, db = BytesIO(), self._folder / "export.dmb", dmxlite.connect()
        with ZipFile(stream, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        data = stream.getvalue()
        if edits and edits[0].random() < 0.2:
            data = _damaged_archive(data, edits[0])
        path.write_bytes(data)
        db.execute("IMPORT FROM @file", {"file": str(path)})
        return db


def _damaged_archive(data, random):
    """In a header, since anywhere else only a checksum would be tried."""
    start = random.choice([at.start() for at in re.finditer(b"PK(\1\2|\3\4|\5\6)", data)])
    header = _damaged_bytes(data[start : start + 50], random)
    return data[:start] + header + data[start + 50 :] * (random.random() < 0.9)


def _damaged_file(data, random):
    try:
        batch = pa.ipc.open_stream(data).read_next_batch()
        batch.validate(full=True)
        document = [json.loads(batch["json"][0].as_py())]
        arrays = [column.values for column in batch.columns[:-1]]
        way = random.random()
        if way < 0.1:
            return _damaged_bytes(data, random)
        if way < 0.55 or not arrays:
            _damage_json(document, random)
        else:
            _damage_array(arrays, document, random)
        return _stream(document, arrays)
    except (ValueError, LookupError, TypeError, AttributeError, OSError, pa.ArrowException):
        return _damaged_bytes(data, random)  # It is past being taken apart.


def _stream(document, arrays):
    columns = {
        str(at): pa.LargeListArray.from_arrays([0, len(each)], each)
        for at, each in enumerate(arrays)
    }
    batch, sink = pa.record_batch(columns | {"json": [json.dumps(*document)]}), BytesIO()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def _damaged_bytes(data, random):
    at = random.randrange(len(data))
    return data[:at] + bytes([random.choice([0, 1, 127, 255, data[at] ^ 8])]) + data[at + 1 :]


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _damage_json(document, random):
    places = list(_places(document))
    holder, key = random.choice(places)
    old = holder[key]
    akin = [at[k] for at, k in places if k == key or type(at[k]) is type(old)]
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1 | 2:
            holder[key] = json.loads(json.dumps(random.choice(akin)))
        case 3 | 4 if type(old) is int:
            holder[key] = random.choice([old - 1, old + 1, *_NUMBERS])
        case 3 if isinstance(old, list):
            holder[key] = old[::-1] if random.random() < 0.5 else old + old[-1:]
        case _:
            holder[key] = json.loads(json.dumps(random.choice(_VALUES)))


def _damage_array(arrays, document, random):
    at = random.randrange(len(arrays))
    array, kind = arrays[at], arrays[at].type
    [layout] = (of for of, key in _places(document) if key == "column" and of[key] == at)
    shape = layout.get("shape", [len(array)])
    match random.randrange(6):
        case 0:
            arrays[at] = array.cast(random.choice(_TYPES), safe=False)
        case 1 | 2:
            axis = random.randrange(len(shape))
            shape[axis] = max(0, random.choice([0, shape[axis] - 1, shape[axis] + 1]))
            arrays[at] = array.take(np.arange(np.prod(shape)) % len(array))
        case _:
            values = array.to_pylist()
            place = random.randrange(len(values))
            if pa.types.is_floating(kind):
                values[place] = random.choice([0.0, -1.0, 1e30, np.inf, np.nan])
            elif pa.types.is_integer(kind):
                values[place] = random.choice([values[place] + 1, max(values) + 1, *_NUMBERS])
            else:
                values[place] = random.choice([None, *values])
            arrays[at] = pa.array(values).cast(kind, safe=False)
